// The key, gathered from the pictures into one strip, and the map of the encoding network beside it.

/** An entry of a picture's legend, on its own. */
function keyEntry(entry) {
  if (entry.children.length === 1 && entry.firstElementChild.localName === "text") {
    return element("span", "", entry.textContent);
  }
  const { x, y, width, height } = entry.getBBox();
  const viewBox = `${x - 1} ${y + height / 2 - 10} ${width + 2} 20`;
  const font = entry.ownerSVGElement.getAttribute("font-family");
  return shape("svg", { viewBox, width: width + 2, height: 20, "font-family": font }, entry.cloneNode(true));
}

/** What the marks of a fitted model mean. */
function readingKeys() {
  const mark = (words, ...parts) =>
    element("span", "", shape("svg", { viewBox: "-3 -3 30 16", width: 30, height: 16 }, ...parts), words);
  const cell = (kind, x, height = 10) => shape("rect", { class: kind, x, y: 10 - height, width: 12, height });
  const ring = shape("rect", { class: "glow", width: 24, height: 10, rx: 5, style: "--strength: 0.4" });
  const entries = [
    [".gradient", mark("gradient size", ring)],
    [".positive, .negative", mark("entries above, below zero", cell("positive", 0), cell("negative", 12))],
    [".bar", mark("probabilities", cell("bar", 0), cell("bar", 12, 4))],
  ];
  return entries.filter(([used]) => one(`#encoding :is(${used})`)).map(([, entry]) => entry);
}

/** A picture may be far larger than its panel, so its legend moves to where it is always in sight. */
function gatherKey() {
  const [marks, ties] = [new Map(), []];
  for (const section of all("#pictures section")) {
    const entries = all(".rn-legend > g", section).map(keyEntry);
    one(".rn-legend", section)?.remove();
    const notes = entries.filter((entry) => entry.localName === "span");
    const edges = entries.filter((entry) => one(".rn-key", entry));
    if (edges.length && drawn.vertices.length) ties.push(notes.pop(), ...edges);
    const words = notes.map((note) => note.textContent).join(" ");
    if (words) section.append(element("p", "notes", (one("h2", section).title = words)));
    for (const entry of entries) {
      if (entry.localName === "svg" && !edges.includes(entry)) marks.set(entry.textContent, entry);
    }
  }
  one("#key").append(...marks.values(), ...readingKeys(), ...ties);
  drawn.edges = all("#recursive .rn-edge, #key .rn-key");
}

/** From afar, where nothing in a card can be read, its label is written large across it. */
function labelFromAfar(viewport) {
  const labels = viewport.landmarks.flatMap((card) => {
    const label = captions.get(card.dataset.node).replace(/^\S+ ?/, "");
    const box = card.getBBox();
    const style = `--most: ${(1.7 * (box.width + 20)) / [...label].length}px`;
    return label ? shape("text", { ...middleOf(box), style, "data-node": card.dataset.node }, label) : [];
  });
  const layer = shape("g", { class: "afar", "aria-hidden": true }, ...labels);
  viewport.svg.append(layer);
  drawn.nodes.push(...labels);
  viewport.onMove.push(() => {
    const far = viewport.svg.classList.toggle("far", viewport.scale < 0.45);
    if (far) layer.style.setProperty("--scale", viewport.scale);
  });
}

/** All the nodes in small, with a frame around those in view. Pressing on it goes there. */
function prepareMap(viewport) {
  const [map, { whole }] = [one("#map"), viewport];
  const boxOf = ({ x, y, width, height }) => ({ x, y, width, height });
  const frame = shape("rect", { class: "frame" });
  const spots = viewport.landmarks.map((card) =>
    shape("rect", { ...boxOf(card.getBBox()), class: "spot", "data-node": card.dataset.node }),
  );
  drawn.nodes.push(...spots);
  map.append(...spots, frame);
  map.setAttribute("viewBox", viewport.svg.getAttribute("viewBox"));
  map.parentElement.hidden = false;
  viewport.onMove.push(() => {
    const { view } = viewport;
    for (const [name, value] of Object.entries(view)) frame.setAttribute(name, value);
    map.classList.toggle("needless", viewport.scale <= viewport.fitting && encloses(view, middleOf(whole)));
  });
  const go = (event) => {
    if (event.buttons !== 1) return;
    if (event.type === "pointerdown") map.setPointerCapture(event.pointerId);
    else if (!map.hasPointerCapture(event.pointerId)) return;
    const { clientX: x, clientY: y } = event;
    const place = new DOMPoint(x, y).matrixTransform(map.getScreenCTM().inverse());
    viewport.goTo(place);
    readersOwn.add(viewport);
  };
  map.addEventListener("pointerdown", go);
  map.addEventListener("pointermove", go);
}

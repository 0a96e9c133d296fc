// The panels' own controls: zooming by buttons and keys, filling the window, and the keyboard's way through.

/** Where the pointer is, if it has moved since the keyboard's focus did. */
let pointer = null;

/** `group` is one stop for Tab. The arrows move among its `items`, and `go` to them. */
function rove(group, items, { shows = () => true, go = () => {} } = {}) {
  let stop = items[0];
  const stopAt = (item) => {
    stop.setAttribute("tabindex", -1);
    (stop = item).setAttribute("tabindex", 0);
  };
  for (const item of items) {
    item.setAttribute("tabindex", item === stop ? 0 : -1);
    item.addEventListener("focus", () => stopAt(item));
  }
  // The browser scrolls to what Tab reaches, so that had better be in view.
  document.addEventListener("keydown", ({ key, target }) => {
    if (key === "Tab" && stop && !group.contains(target) && !shows(stop)) stopAt(items.find(shows) ?? stop);
  });
  group.addEventListener("keydown", (event) => {
    const here = items.indexOf(event.target);
    const next = { ArrowUp: here - 1, ArrowDown: here + 1, Home: 0, End: items.length - 1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    if (!items[next]) return;
    items[next].focus({ preventScroll: true });
    go(items[next]);
  });
}

/** The held item, or what stands for it, if that is in `box` of this picture. */
function heldPoint(viewport, box = viewport.view) {
  const sights = view.held ? sightsIn(viewport.section, about(view.held) ?? NOTHING) : [];
  const seen = sights.filter((item) => encloses(box, middleOf(item.getBBox())));
  return seen.length ? middleOf(viewport.nearest(seen).getBBox()) : null;
}

/** What a reader is looking at: what they hold or point at, or else the node nearest the middle. */
function lookedAt(viewport) {
  const { panel, landmarks, view: box } = viewport;
  const over = pointer && panel.matches(":hover") ? viewport.pointAt(pointer) : null;
  const focused = all(":focus-visible", viewport.svg);
  const seen = [...focused, viewport.nearest(landmarks)]
    .filter(Boolean)
    .map((item) => middleOf(item.getBBox()));
  return heldPoint(viewport) ?? over ?? seen.find((point) => encloses(box, point)) ?? middleOf(box);
}

/** `how` is a factor, "fit", or "actual" for the size at which the picture was drawn. */
function zoom(viewport, how) {
  if (how === "fit") viewport.fit();
  else viewport.zoomTo(how === "actual" ? 1 : viewport.scale * how, lookedAt(viewport));
}

/** The panel that a key is meant for. */
function activeSection(among) {
  const wishes = [one(".filling"), pointer && one("section:hover"), one("section:focus-within")];
  const sections = [...wishes, view.held?.closest("section"), one("#encoding"), one("#recursive")];
  return sections.find((section) => section?.matches(among));
}

function fill(section) {
  const before = one(".filling");
  const change = () => markOnly("filling", section && section !== before ? [section] : []);
  const panel = one(".scroll", before ?? section);
  if (putAt.has(panel)) keepingPlace(panel, () => (change(), fitEquations()));
  else change();
  for (const button of all(".alone")) button.ariaPressed = button.closest("section").matches(".filling");
}

function nameOf({ edge, variable, node, members, source, sourceNode, target, targetNode }) {
  if (members) return members;
  if (targetNode) return `${vertexName(source, sourceNode)} → ${vertexName(target, targetNode)}`;
  if (edge) return edgeName(facts.edges[edge]);
  if (variable) return node ? vertexName(variable, node) : variable;
  return nodeName(node);
}

function preparePicture(section) {
  const viewport = new Viewport(section);
  const { panel, svg } = viewport;
  viewports.set(section, viewport);
  viewport.keep = (box) => heldPoint(viewport, box);
  const button = (how) => one(`[data-zoom="${how}"]`, section);
  viewport.onMove.push(() => {
    button("actual").textContent = `${Math.round(100 * viewport.scale)}%`;
    button(1 / ZOOM_STEP).ariaDisabled = viewport.scale <= viewport.smallest;
    button(ZOOM_STEP).ariaDisabled = viewport.scale >= LARGEST;
  });
  for (const each of all("[data-zoom]", section)) {
    each.addEventListener("click", () => zoom(viewport, each.dataset.zoom));
  }
  for (const input of ["wheel", "pointerdown", "keydown"]) {
    section.addEventListener(input, () => readersOwn.add(viewport), { passive: true });
  }
  rove(one(".tools", section), all(".tools button", section));

  for (const path of all(".rn-edge > path", svg)) {
    path.before(shape("path", { class: "reach", d: path.getAttribute("d") }));
  }
  const kinds = [".rn-edge", ".rn-vertex", "#structure .rn-node", ".rn-clique"];
  const items = kinds.flatMap((kind) => all(kind, svg));
  for (const item of items) {
    item.role = "button";
    item.ariaLabel = nameOf(item.dataset);
  }
  const go = (item) => (viewport.reveal([item]), point(item, "asks"));
  rove(panel, items, { shows: (item) => viewport.shows(item), go });
}

function prepareText(panel, items) {
  const go = (item) => (item.scrollIntoView({ block: "nearest" }), point(item, "asks"));
  rove(panel, items, { shows: (item) => inSight(panel, item), go });
}

function preparePanels() {
  gatherKey();
  all("#pictures section").forEach(preparePicture);
  for (const [{ id }, { whole }] of viewports)
    one("#pictures").style.setProperty(`--${id}`, `${whole.width + 4}px`);
  const encoding = viewports.get(one("#encoding"));
  if (encoding) {
    prepareMap(encoding);
    labelFromAfar(encoding);
    const { width, height } = encoding.whole;
    one("#pictures").classList.toggle("flat", !facts.paired && height < 240 && width > 2 * height);
  }
  for (const button of all(".alone")) button.addEventListener("click", () => fill(button.closest("section")));
  prepareText(
    one("#source .scroll"),
    drawn.source.filter((line) => line.textContent.trim()),
  );
  prepareText(one("#equations .scroll"), drawn.equations);
  prepareText(
    one("#code .scroll"),
    facts.passages.map(({ first }) => drawn.code[first - 1]),
  );
  fitEquations();
  new ResizeObserver(fitEquations).observe(one("#equations"));
}

// A fitted model's numbers: on the vertices, in words, and in a table.

const MOST_CELLS = 16;
const FEWEST_DECADES = 1;
const MOST_DECADES = 6;

const readings = new Map(facts.readings.map((reading) => [keyAt(reading), reading]));
const brief = (number) => {
  const value = Number(Number(number).toPrecision(2));
  return value !== 0 && Math.abs(value) < 0.001 ? value.toExponential() : String(value);
};
const largest = (numbers) =>
  numbers
    .map(Number)
    .filter(Number.isFinite)
    .reduce((a, b) => Math.max(a, Math.abs(b)), 0);
const chance = (reading) => `${Math.round(100 * largest(reading.entries))}%`;

// Colours are comparable across the nodes: each variable has one scale, and all gradients share one.
const ranges = new Map();
for (const { variable, entries } of facts.readings) {
  ranges.set(variable, largest([ranges.get(variable) ?? 0, ...entries]));
}
const logGradients = facts.readings.map(({ gradient }) => Math.log10(gradient)).filter(Number.isFinite);
const steepest = logGradients.reduce((a, b) => Math.max(a, b), -Infinity);
const decades = Math.min(
  MOST_DECADES,
  Math.max(FEWEST_DECADES, largest(logGradients.map((log) => steepest - log))),
);

/** From 0 to 1, on a logarithmic scale that ends at the largest gradient. */
function strength(gradient) {
  if (!(gradient > 0)) return 0;
  return Math.min(1, Math.max(0.12, 1 - (0.88 * (steepest - Math.log10(gradient))) / decades));
}

function valueInWords(reading, most) {
  const { labels, entries, deviations, size, summary } = reading;
  const parts = entries.map((entry, index) => ({ entry, label: labels[index], deviation: deviations[index] }));
  if (labels.length) parts.sort((a, b) => b.entry - a.entry);
  const words = parts
    .slice(0, size === most + 1 ? size : most)
    .map(({ entry, label, deviation }) =>
      deviation
        ? `${Number(Number(entry).toPrecision(4))}\u00a0±\u00a0${brief(deviation)}`
        : (labels.length ? `${label}:\u00a0` : "") + brief(entry),
    );
  if (size > words.length) words.push(`…\u00a0of\u00a0${size}`);
  return words.join(", ") || summary;
}

function readingInWords(key) {
  const reading = readings.get(key);
  if (!reading) return "";
  return [
    `Its ${reading.kind} is ${valueInWords(reading, 6)}.`,
    reading.observed === null ? "" : ` Observed: ${reading.observed}.`,
    reading.gradient === null ? "" : ` Gradient size: ${brief(reading.gradient)}.`,
  ].join("");
}

/** A row of cells from (0, 0): a bar for each probability, or a colour for each entry of a vector. */
function strip(reading, width, height) {
  const bars = reading.labels.length > 0;
  const entries = reading.entries.map(Number).slice(0, bars ? undefined : MOST_CELLS);
  const cell = width / entries.length;
  const cells = entries.map((entry, index) => {
    const share = Math.min(1, Math.abs(entry) / (bars ? 1 : ranges.get(reading.variable))) || 0;
    const place = { x: index * cell, width: cell, y: 0, height };
    if (bars)
      return shape("rect", { ...place, class: "bar", y: height * (1 - share), height: height * share });
    return shape("rect", { ...place, class: entry < 0 ? "negative" : "positive", "fill-opacity": share });
  });
  return [shape("rect", { class: "tray", width, height }), ...cells];
}

/** A long label loses its end, but never the end of a number. */
function shortened(label) {
  const start = /^(.{14}[-+\d.e]*?)(?![-+.e]{0,2}\d).{2,}$/u.exec(label)?.[1];
  return start ? `${start}…` : label;
}

function annotate(vertex, reading, box) {
  const outline = one(".rn-shape", vertex);
  const above = { x: box.x + box.width / 2, y: box.y - 5, "text-anchor": "middle" };
  const marks = shape("g", { class: `reading ${reading.kind}` });
  if (reading.size > 1) {
    const [width, height] = [Math.min(box.width, 36), reading.labels.length ? 9 : 6];
    const corner = `translate(${box.x + (box.width - width) / 2} ${box.y + box.height - 4})`;
    marks.append(shape("g", { transform: corner }, ...strip(reading, width, height)));
  }
  if (reading.summary) {
    const value = shortened(reading.summary);
    const text = reading.labels.length ? `${value} (${chance(reading)})` : value;
    marks.append(shape("text", above, text));
  }
  vertex.append(marks);
  if (reading.gradient === null) return;

  const glow = outline.cloneNode(true);
  glow.setAttribute("class", "reading gradient glow");
  glow.setAttribute("style", `--strength: ${strength(reading.gradient)}`);
  outline.before(glow);
  const size = shape("text", above, brief(reading.gradient));
  vertex.append(shape("g", { class: "reading gradient" }, size));
}

/**
 * Each number is on a patch, so that no edge runs through it. One that would lie on another, or on a vertex,
 * takes the first free place around its own vertex. With none free, it is left to the caption and the table.
 */
function placeNumbers(shapes) {
  const cards = Map.groupBy(drawn.vertices, (vertex) => vertex.dataset.node);
  const sizes = new Map(all("#encoding .reading text").map((text) => [text, text.getBBox()]));
  const taken = new Map([...cards].map(([node, own]) => [node, own.map((vertex) => shapes.get(vertex))]));
  for (const [vertex, texts] of Map.groupBy(sizes.keys(), (text) => text.closest(".rn-vertex"))) {
    const [own, near] = [shapes.get(vertex), taken.get(vertex.dataset.node)];
    for (const text of texts) {
      const box = sizes.get(text);
      const [width, height] = [box.width + 2, 11];
      const [x, y] = [box.x - 1, middleOf(box).y - height / 2];
      const apart = (own.width + width) / 2 + 3;
      const level = middleOf(own).y - middleOf(box).y;
      const moves = [
        [0, 0],
        [apart, level - 9],
        [0, 2 * level + 2],
        [-apart, level - 9],
        [apart, level + 9],
      ];
      const free = moves.find(
        ([dx, dy]) => !near.some((b) => overlaps(b, { x: x + dx, y: y + dy, width, height })),
      );
      if (!free) {
        text.remove();
        continue;
      }
      near.push({ x: x + free[0], y: y + free[1], width, height });
      text.setAttribute("dx", free[0]);
      text.setAttribute("dy", free[1]);
      text.before(shape("rect", { ...near.at(-1), class: "patch", rx: 3 }));
    }
  }
}

function tableRow(reading) {
  const picture =
    reading.size > 1 ? [shape("svg", { width: 48, height: 12 }, ...strip(reading, 48, 12))] : [];
  const observed = reading.observed === null ? "" : ` (observed ${reading.observed})`;
  const value = element("td", "value", ...picture, ...unbroken(valueInWords(reading, 3) + observed));
  value.title = valueInWords(reading, Infinity);
  const gradient = element("td", "size", reading.gradient === null ? "" : brief(reading.gradient));
  gradient.style.setProperty("--strength", strength(reading.gradient));
  const row = element(
    "tr",
    "",
    element("th", "", ...unbroken(`${reading.variable} ${nodeName(reading.node)}${aside(reading.copy)}`)),
    gradient,
    value,
  );
  Object.assign(row.dataset, { variable: reading.variable, node: reading.node }, reading.copy && { copy: reading.copy });
  return row;
}

function showReadings() {
  one("#values").hidden = one("#layers").hidden = readings.size === 0;
  // Measured together, since each measure after a change lays the page out again.
  const shapes = new Map(drawn.vertices.map((vertex) => [vertex, one(".rn-shape", vertex).getBBox()]));
  for (const vertex of drawn.vertices) {
    if (readings.has(keyOf(vertex))) annotate(vertex, readings.get(keyOf(vertex)), shapes.get(vertex));
  }
  placeNumbers(shapes);
  const head = element("tr", "", ...["Vertex", "Gradient", "Value"].map((name) => element("th", "", name)));
  const body = element("tbody", "", ...facts.readings.map(tableRow));
  one("#values").classList.toggle(
    "plain",
    facts.readings.every(({ gradient }) => gradient === null),
  );
  one("#values h2 small").replaceChildren(...unbroken(one("#values h2 small").textContent));
  one("#values .scroll").append(element("table", "", element("thead", "", head), body));
  for (const box of all("#layers input")) {
    box.parentElement.hidden = !one(`.reading.${box.value}`);
    box.addEventListener("change", () => document.body.classList.toggle(`no-${box.value}`, !box.checked));
  }
}

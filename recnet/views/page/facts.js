// What the page knows, and where each thing is drawn. The other scripts share this scope.

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

/** Here the panels stand one under another, and the page scrolls. */
const NARROW = matchMedia("(max-width: 860px)");

const facts = JSON.parse(one("#facts").textContent);
const variables = new Map(facts.variables.map((variable) => [variable.name, variable]));
const captions = new Map(facts.captions.map(([node, caption]) => [String(node), caption]));

// A state has several copies at one node if it has rounds or is per link: "round 1", "to 5, round 1".
const vertexKey = (variable, node, copy) => `${variable} ${node}${copy ? ` ${copy}` : ""}`;
const keyAt = ({ variable, node, copy }) => vertexKey(variable, node, copy);
const keyOf = ({ dataset }) => keyAt(dataset);
const sourceOf = ({ dataset }) => vertexKey(dataset.source, dataset.sourceNode, dataset.sourceCopy);
const targetOf = ({ dataset }) => vertexKey(dataset.target, dataset.targetNode, dataset.targetCopy);

const drawn = {
  vertices: all("#encoding .rn-vertex"),
  arcs: all("#encoding .rn-edge"),
  variables: all("#recursive .rn-vertex"),
  edges: [], // of the recursive network and of the key, once that is gathered
  nodes: all(".rn-node[data-node], .rn-column"),
  links: all("#structure .rn-link"),
  cliques: all("#junction .rn-clique"),
  source: all("#source .line"),
  code: all("#code .line"),
  equations: all("#equations .equation"),
};

const vertexAt = new Map(drawn.vertices.map((vertex) => [keyOf(vertex), vertex]));
const arcsByTarget = Map.groupBy(drawn.arcs, targetOf);
const arcsBySource = Map.groupBy(drawn.arcs, sourceOf);
const arcsInto = (key) => arcsByTarget.get(key) ?? [];
const arcsOutOf = (key) => arcsBySource.get(key) ?? [];

// A frontier vertex is drawn as many small squares, one for each of its edges in their order.
const squares = new Map();
for (const vertex of drawn.vertices.filter(({ dataset }) => dataset.node === "frontier")) {
  const arcs = arcsOutOf(keyOf(vertex));
  all(".rn-shape", vertex).forEach((square, index) => squares.set(arcs[index], square));
}
const squaresOf = (arcs) => arcs.flatMap((arc) => squares.get(arc) ?? []);

const plural = (count, noun, nouns = `${noun}s`) => `${count} ${count === 1 ? noun : nouns}`;
const vertexName = (variable, node, copy) => `(${variable}, ${node}${copy ? `, ${copy}` : ""})`;
const aside = (...notes) => (notes.some(Boolean) ? ` (${notes.filter(Boolean).join(", ")})` : "");
const nodeName = (node) => captions.get(String(node)) ?? `[${node}]`;
const edgeName = ({ source, target, shift, notes }) =>
  `${source} → ${target}${shift === "1" ? "" : ` : ${shift}`}${aside(...notes)}`;
const copiesOf = (edges) => drawn.arcs.filter((arc) => edges.includes(Number(arc.dataset.edge)));

/** A new HTML element. Strings among `children` become text, never markup. */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** `text` for `element`, with no place inside a number where a line could break. */
const unbroken = (text) =>
  text
    .split(/(-?\d[\d.]{0,24}(?:e[-+]?\d+)?%?,?)/)
    .map((piece, index) => (index % 2 ? element("span", "unbroken", piece) : piece));

function shape(tag, attributes, ...children) {
  const made = document.createElementNS(one("svg").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** Give the class `name` to these elements and to no others. */
function markOnly(name, elements) {
  for (const old of all(`.${name}`)) old.classList.remove(name);
  for (const marked of elements) marked.classList.add(name);
}

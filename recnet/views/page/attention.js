// The attention of a generator's target to its source: which weights a selection means, and those in words.

const MOST_ATTENDED = 3;
const attentionMarks = all("#structure :is(.rn-attention, .rn-weight)");
const percent = (weight) => `${Number((100 * weight).toPrecision(weight < 0.1 ? 2 : 3))}%`;

/** The lines and cells between the selected nodes: from those of the target, and to those of the source. */
function attentionAmong(nodes) {
  const isAt = ({ dataset }, end) => nodes.includes(dataset[end]);
  const ends = ["node", "read"].filter((end) => attentionMarks.some((mark) => isAt(mark, end)));
  return ends.length ? attentionMarks.filter((mark) => ends.every((end) => isAt(mark, end))) : [];
}

function attentionInWords(node) {
  const cells = all(`#structure .rn-weight[data-node="${node}"]`).map(({ dataset }) => dataset);
  return [...Map.groupBy(cells, ({ of }) => of)]
    .slice(0, 2)
    .map(([name, own]) => {
      const most = own.sort((a, b) => b.weight - a.weight).slice(0, MOST_ATTENDED);
      const shares = most.map(({ read, weight }) => `${nodeName(read)} ${percent(weight)}`);
      return ` Its attention (${name}) goes to ${shares.join(", ")}.`;
    })
    .join("");
}

function aboutWeight({ node, read, of, weight }) {
  const caption = `Node ${nodeName(node)} gives ${percent(weight)} of its attention (${of}) to ${nodeName(read)}.`;
  const between = ({ dataset }) => dataset.targetNode === node && dataset.sourceNode === read;
  const arcs = drawn.arcs.filter(between);
  const selection = aboutEdges([...new Set(arcs.map((arc) => Number(arc.dataset.edge)))], arcs);
  return { ...selection, nodes: [read, node], caption };
}

// The steps of Algorithm 1 and of the waves. A step lights a selection, and may bring things into view.

const listed = (names) => [...new Set(names)].join(", ");

function exploring() {
  const caption = facts.unfolded
    ? "Point at an edge, a vertex or a line to light up what belongs to it, and click to go there. " +
      "Drag a picture to move it, and turn the wheel to zoom."
    : "Point at an edge or a line to light up its equation and its code. Give a structure to see it unfolded.";
  return [{ select: () => ({ ...NOTHING, caption }) }];
}

function unfolding() {
  const caption =
    "Algorithm 1 starts from the bare structure, and copies the recursive network onto every node.";
  const start = { select: () => ({ ...NOTHING, caption }) };
  const makeVertices = facts.variables.map(({ name, notes }) => {
    const made = drawn.vertices.filter(
      ({ dataset }) => dataset.variable === name && dataset.node !== "frontier",
    );
    const caption = `Add a vertex for each ${name}${aside(...notes)}: ${plural(made.length, "vertex", "vertices")}.`;
    const selection = {
      caption,
      vertices: made.map(keyOf),
      variables: [name],
      lines: linesOf(name).slice(0, 1),
    };
    return { does: "vertices", adds: made, select: () => ({ ...NOTHING, ...selection }) };
  });
  const makeArcs = drawn.arcs.map((arc) => {
    const { shift, source, target, sourceNode: from, targetNode: to, sourceCopy, targetCopy } = arc.dataset;
    const number = Number(arc.dataset.edge);
    const reached = from === "frontier" ? "finds no node" : `leads to ${nodeName(from)}`;
    const stays = from === "structure" ? "there is one for the structure" : "with no shift it stays at this node";
    const caption =
      `Edge ${edgeName(facts.edges[number])}, at ${nodeName(to)}: ` +
      `${shift === "1" ? stays : `${shift} ${reached}`}. ` +
      `Add ${vertexName(source, from, sourceCopy)} → ${vertexName(target, to, targetCopy)}.`;
    return {
      does: from === "frontier" ? "frontier" : "reached",
      adds: [arc, vertexAt.get(sourceOf(arc)), ...squaresOf([arc])], // a frontier comes with its first edge
      select: () => ({ ...aboutEdges([number], [arc]), nodes: [from, to], caption }),
    };
  });
  const size = `${plural(drawn.vertices.length, "vertex", "vertices")} and ${plural(drawn.arcs.length, "edge")}`;
  const end = { select: () => ({ ...NOTHING, caption: `Done: ${size}. Edges of one colour are tied.` }) };
  return [start, ...makeVertices, ...makeArcs, end];
}

function sweeping() {
  const inputs = drawn.vertices.filter(
    ({ dataset }) => dataset.node === "frontier" || variables.get(dataset.variable).role === "input",
  );
  const start = { ...NOTHING, caption: "Before the first wave, only the inputs and the frontier are known." };
  const end = {
    ...NOTHING,
    caption: "Done. The gradient of each tied parameter is the sum over all its copies.",
  };
  return [
    { adds: [...inputs, ...squares.values()], select: () => start },
    ...facts.waves.map((wave) => waveStep(wave, "forward")),
    ...facts.waves.map((wave) => waveStep(wave, "backward")).reverse(),
    { select: () => end },
  ];
}

function waveStep(wave, pass) {
  const keys = new Set(wave.vertices.map(keyAt));
  const vertices = [...keys].map((key) => vertexAt.get(key));
  const names = [...new Set(wave.vertices.map(({ variable }) => variable))];
  const nodes = [...new Set(wave.vertices.map(({ node }) => String(node)))];
  const into = [...keys].flatMap(arcsInto);
  // Data has no gradient, so going backwards only the edges from states carry anything.
  const arcs = into.filter((arc) => pass === "forward" || variables.get(arc.dataset.source).role === "state");
  // A generator's code has waves of its own, in which any node may count as a leaf.
  const idle = facts.generates ? [] : [wave.height === 0 ? "_inner" : "_leaves"];
  const select = () => ({
    ...aboutEdges([...new Set(arcs.map((arc) => Number(arc.dataset.edge)))], arcs),
    caption: waveInWords(wave, pass, names, nodes),
    vertices: [...keys],
    variables: names,
    defines: names,
    nodes,
    attending: wave.direction === "generate" ? nodes : [],
    passages: codeOf(names).filter(
      (p) => p.function.startsWith(pass) && !idle.some((end) => p.function.endsWith(end)),
    ),
    exact: [],
  });
  if (pass === "backward") return { pass, select, returns: vertices };
  const leaving = [...keys].flatMap(arcsOutOf).filter((arc) => !vertexAt.has(targetOf(arc)));
  return { pass, select, adds: [...vertices, ...into, ...leaving] };
}

function waveInWords({ direction, height, when }, pass, names, nodes) {
  const count = nodes.filter((node) => node !== "structure").length;
  const nodesOf = `${plural(count, "node")}${facts.paired ? " of the source" : ""}`;
  const places = [count && `at ${nodesOf}`, count < nodes.length && "for the whole structure"];
  const what = `${listed(names)} ${places.filter(Boolean).join(" and ")}`;
  const hidden = facts.variables.some((variable) => variable.hidden);
  if (direction === "outputs") {
    const message = hidden ? "its evidence" : "a gradient";
    return pass === "forward"
      ? `Forwards, the outputs: ${what}. The observed values give the log-likelihood.`
      : `Backwards, the outputs: each one that is observed sends ${message} to what it read.`;
  }
  if (direction === "generate") {
    const where = `${when} in the target: ${listed(names)} at ${nodeName(nodes[0])}`;
    return pass === "forward"
      ? `Forwards, ${where}. All that they read has been made.${attentionInWords(nodes[0])}`
      : `Backwards, ${where}. They pass back ${hidden ? "the evidence" : "the gradients"} of their outputs and of later nodes.`;
  }
  const verb = names.some((name) => variables.get(name).hidden) ? "can be drawn" : "can be computed";
  const step = [when, height === null ? "" : `height ${height}`].map((part) => part && `, ${part}`).join("");
  if (pass === "forward") {
    const together = `so the whole wave ${verb} at once.`;
    const why = {
      structure: `All that it reads is done, so it ${verb}, once.`,
      up: `Whatever lies below is done, ${together}`,
      down: `Whatever lies above is done, ${together}`,
      flat: `All that they read is done, ${together}`,
      start: "These are the values that the first round reads.",
      next: `The next values read only the present ones, ${together}`,
      rounds: "Each round reads the values that the round before left in these vertices.",
    };
    return `Forwards${step}: ${what}. ${why[direction]}`;
  }
  if (when === "until stable") {
    return `Backwards${step}: ${what}. The gradient goes round the cycle at the fixed point until it settles too.`;
  }
  const sum = hidden ? "gathers the evidence" : "sums the gradients";
  const how = `Each vertex ${sum} from its readers, and passes that on to what it read.`;
  return `Backwards${step}: ${what}. ${how}`;
}

const TOURS = { explore: exploring, unfold: unfolding, waves: sweeping };

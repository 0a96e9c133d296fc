// A selection says what belongs together. This lights it in every panel.

const NOTHING = {
  caption: "",
  edges: [], // of the recursive network, by number
  arcs: [], // their copies, as elements
  vertices: [], // by key
  variables: [],
  nodes: [],
  defines: [], // the variables whose equations are meant
  lines: [],
  passages: [],
  exact: [], // the lines of code that read along `edges`
  links: [],
};

const citing = (lines) => facts.passages.filter((passage) => lines.includes(passage.cites));
const codeOf = (names) => citing(names.flatMap((name) => variables.get(name).cited));
const linesOf = (name) =>
  facts.statements.filter((statement) => statement.variables.includes(name)).flatMap(({ lines }) => lines);
const verticesOf = (names) =>
  drawn.vertices.filter((vertex) => names.includes(vertex.dataset.variable)).map(keyOf);

function aboutEdges(numbers, arcs = copiesOf(numbers)) {
  const edges = numbers.map((number) => facts.edges[number]);
  const defines = [...new Set(edges.map((edge) => edge.target))];
  return {
    ...NOTHING,
    edges: numbers,
    arcs,
    vertices: arcs.flatMap((arc) => [sourceOf(arc), targetOf(arc)]),
    variables: edges.flatMap((edge) => [edge.source, edge.target]),
    defines,
    lines: edges.flatMap((edge) => edge.lines),
    passages: codeOf(defines),
    exact: edges.flatMap((edge) => edge.code),
  };
}

function aboutEdge(number) {
  const selection = aboutEdges([number]);
  const edge = facts.edges[number];
  const copies = plural(selection.arcs.length, "copy", "copies");
  const tied = facts.unfolded ? ` It has ${copies} in this picture, and all copies are tied.` : "";
  const code = edge.code.length
    ? ` ${plural(edge.code.length, "line of code follows", "lines of code follow")} it.`
    : " It needs no code, since nothing depends on what it reads.";
  return { ...selection, caption: `The edge ${edgeName(edge)}, from line ${edge.lines[0]}.${tied}${code}` };
}

function aboutVariable(name) {
  const into = [...facts.edges.keys()].filter((number) => facts.edges[number].target === name);
  const { role, hidden, notes } = variables.get(name);
  const reads = into.map((number) => edgeName(facts.edges[number])).join(", ");
  const selection = aboutEdges(into);
  return {
    ...selection,
    caption: `The ${hidden ? "hidden " : ""}${role} ${name}${aside(...notes)}.${reads && ` It reads along ${reads}.`}`,
    vertices: verticesOf([name]),
    variables: [name],
    defines: [name],
    lines: [...linesOf(name), ...selection.lines],
    passages: codeOf([name]),
    exact: [],
  };
}

function aboutVertex(name, node, copy) {
  const key = vertexKey(name, node, copy);
  const [into, out] = [arcsInto(key), arcsOutOf(key)];
  const arcs = [...into, ...out];
  const around = { arcs, vertices: [key, ...into.map(sourceOf), ...out.map(targetOf)] };
  if (node === "frontier") {
    const times = plural(out.length, "time");
    const caption = `The frontier of ${name} stands in where a shift finds no node: ${times}.`;
    return { ...NOTHING, ...around, variables: [name], lines: linesOf(name), caption };
  }
  const degrees = `${plural(into.length, "edge")} in, ${out.length} out`;
  const where = node === "structure" ? "for the whole structure" : `at node ${nodeName(node)}`;
  const caption = `${name} ${where}${aside(copy)}: ${degrees}. ${readingInWords(key)}`;
  return { ...aboutVariable(name), ...around, nodes: [node], caption };
}

function aboutNode(node) {
  const own = drawn.vertices.filter((vertex) => vertex.dataset.node === node);
  const arcs = drawn.arcs.filter((arc) => arc.dataset.targetNode === node);
  const name = node === "structure" ? "The whole structure" : `Node ${nodeName(node)}`;
  return {
    ...NOTHING,
    caption: `${name}: ${plural(own.length, "vertex", "vertices")}, and what they read.${attentionInWords(node)}`,
    arcs,
    vertices: [...own.map(keyOf), ...arcs.map(sourceOf)],
    nodes: [node],
    links: drawn.links.filter((link) => link.dataset.parent === node),
  };
}

function aboutLine(line) {
  const statement = facts.statements.find(({ lines }) => lines.includes(line));
  if (!statement) return { ...NOTHING, lines: [line], caption: `Line ${line} holds no statement.` };
  const selection = aboutEdges(statement.edges);
  const own = citing(statement.lines);
  const passages = own.length ? own : codeOf(statement.defines);
  const counts = [
    plural(statement.edges.length, "edge"),
    ...(facts.unfolded ? [plural(selection.arcs.length, "copy", "copies")] : []),
    `${plural(passages.length, "passage")} of code`,
  ];
  return {
    ...selection,
    caption: `Line ${line}: ${counts.join(", ")}.`,
    vertices: [...selection.vertices, ...verticesOf(statement.variables)],
    variables: [...selection.variables, ...statement.variables],
    defines: statement.defines,
    lines: statement.lines,
    passages,
  };
}

function aboutCode(line) {
  const passage = facts.passages.find(({ first, last }) => first <= line && line <= last);
  if (!passage) return null;
  const edges = [...facts.edges.keys()].filter((number) => facts.edges[number].code.includes(line));
  if (edges.length === 1) return aboutEdge(edges[0]);
  if (edges.length) {
    const names = edges.map((number) => edgeName(facts.edges[number])).join(", ");
    return { ...aboutEdges(edges), caption: `This line follows ${edges.length} edges: ${names}.` };
  }
  const caption = `This part of ${passage.function} comes from line ${passage.cites}.`;
  return { ...aboutLine(passage.cites), caption };
}

const membersOf = (clique) =>
  [...clique.dataset.members.matchAll(/(\S+)\[(\d+)\]/g)].map(([, variable, node]) => ({ variable, node }));

/** Whether a clique is meant, or holds a vertex that is. */
const holds = (clique, { cliques, variables: names, nodes }) =>
  cliques?.includes(clique) ??
  membersOf(clique).some(({ variable, node }) => names.includes(variable) && nodes.includes(node));

function aboutClique(clique) {
  const members = membersOf(clique);
  const vertices = members.map(({ variable, node }) => vertexKey(variable, node));
  return {
    ...NOTHING,
    caption: `Exact inference keeps one joint table over ${clique.dataset.members}.`,
    cliques: [clique],
    vertices,
    arcs: vertices.flatMap(arcsInto).filter((arc) => vertices.includes(sourceOf(arc))),
    nodes: members.map(({ node }) => node),
  };
}

function light(selection) {
  const vertices = new Set(selection.vertices);
  const lit = [
    ...selection.arcs,
    ...squaresOf(selection.arcs),
    ...selection.links,
    ...attentionAmong(selection.attending ?? selection.nodes),
    ...drawn.vertices.filter((vertex) => vertices.has(keyOf(vertex))),
    ...drawn.cliques.filter((clique) => holds(clique, selection)),
    ...drawn.edges.filter(({ dataset }) => selection.edges.includes(Number(dataset.edge))),
    ...drawn.variables.filter(({ dataset }) => selection.variables.includes(dataset.variable)),
    ...drawn.nodes.filter(({ dataset }) => selection.nodes.includes(dataset.node)),
    ...drawn.equations.filter(({ dataset }) =>
      dataset.defines
        ? dataset.defines.split(" ").some((name) => selection.defines.includes(name))
        : selection.lines.includes(Number(dataset.line)),
    ),
    ...selection.lines.map((line) => drawn.source[line - 1]),
    ...selection.passages.flatMap(({ first, last }) => drawn.code.slice(first - 1, last)),
    ...all("#values tr[data-node]").filter(
      ({ dataset }) =>
        selection.nodes.includes(dataset.node) &&
        (!selection.defines.length || selection.defines.includes(dataset.variable)),
    ),
  ];
  markOnly("lit", lit);
  markOnly(
    "exact",
    selection.exact.map((line) => drawn.code[line - 1]),
  );
  one("#recursive").classList.toggle("dimmed", selection.variables.length > 0);
  one("#encoding")?.classList.toggle("dimmed", selection.variables.length + selection.nodes.length > 0);
  one("#caption").replaceChildren(...unbroken(selection.caption));
}

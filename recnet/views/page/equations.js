// Browsers do not break MathML into lines, so each equation is cut into pieces that wrap like words.

const BREAK_AFTER = new Set("+−,=∼⊙·<>≤≥≠");
const CASE_INDENT = 30;

const formulas = new Map(drawn.equations.map((equation) => [equation, one("math", equation)]));
const blankMath = one("#equations math")?.cloneNode();

function mathElement(tag, ...children) {
  const made = document.createElementNS(blankMath.namespaceURI, tag);
  made.append(...children);
  return made;
}

/** A bracket or a sign that keeps its height. */
function sign(text) {
  const made = mathElement("mo", text);
  made.setAttribute("stretchy", false);
  return made;
}

/**
 * `part` of a formula that is on the page, as a line of atoms: `{node, width, breaks}`.
 * What is too wide for `room` is opened: fractions, roots and matrices are then written on one line.
 */
function atomsOf(part, room) {
  const { width } = part.getBoundingClientRect();
  const [first, second] = part.children;
  const inside = (child) => atomsOf(child, room);
  const mark = (text) => ({ node: sign(text), width: 12, breaks: ",/".includes(text) });
  const bracketed = (atoms, [left, right] = "()") => [mark(left), ...atoms, mark(right)];
  const listed = (lists) => bracketed(lists.flatMap((atoms) => [mark(","), ...atoms]).slice(1), "[]");
  const kind = part.localName;
  const tall = [...part.children].some(
    (child) => child.matches("mo:not([stretchy=false])") && /[[({|⌊]/.test(child.textContent),
  );

  if (kind === "mo") {
    const node = part.cloneNode(true);
    const breaks = BREAK_AFTER.has(part.textContent) && part.previousElementSibling !== null;
    node.setAttribute("stretchy", false);
    if (breaks) node.setAttribute("form", "infix");
    else if (!part.previousElementSibling) node.setAttribute("form", "prefix");
    return [{ node, width: width + 8, breaks }];
  }
  const whole = [{ node: part.cloneNode(true), width }];
  if (["math", "mtd"].includes(kind) || (kind === "mrow" && !tall)) return [...part.children].flatMap(inside);
  if (width <= room) return whole;
  if (kind === "mrow" && second?.localName === "mtable") {
    if (first.textContent === "{") return [{ node: cases(second, room), block: true }];
    return listed([...second.children].map((row) => listed([...row.children].map(inside))));
  }
  if (kind === "mrow") return [...part.children].flatMap(inside);
  if (kind === "mfrac") return [...bracketed(inside(first)), mark("/"), ...bracketed(inside(second))];
  if (kind === "msqrt") return [mark("√"), ...bracketed([...part.children].flatMap(inside))];
  if (["msub", "msup", "msubsup"].includes(kind)) {
    // The scripts go on the last atom of the base, which is its closing bracket.
    const atoms = inside(first);
    const scripts = [...part.children].slice(1).map((script) => script.cloneNode(true));
    const last = atoms.pop();
    const extra = width - first.getBoundingClientRect().width;
    return [...atoms, { node: mathElement(kind, last.node, ...scripts), width: last.width + extra }];
  }
  if (kind !== "mi" && kind !== "mtext") return whole;
  // A name that is longer than a line goes on in the next.
  return part.textContent.match(/.{1,8}[-+\d.e]{0,12}/gu).map((letters) => {
    const node = part.cloneNode();
    node.append(letters);
    return { node, width: (1.15 * width * letters.length) / part.textContent.length };
  });
}

/** Each case wraps by itself, with its condition after it. */
function cases(table, room) {
  const inner = room - CASE_INDENT;
  const rows = [...table.children].map(({ children: [value, condition] }) =>
    element(
      "div",
      "case",
      ...piecesOf(atomsOf(value, inner), inner),
      ...piecesOf(atomsOf(condition, inner), inner).map((piece) => (piece.classList.add("condition"), piece)),
    ),
  );
  return element("div", "cases", ...rows);
}

/** A piece ends at a sign, or where it would outgrow the room. */
function piecesOf(atoms, room) {
  const pieces = [];
  let [open, used] = [null, 0];
  for (const { node, width, breaks, block } of atoms) {
    if (block) pieces.push(node);
    else if (open && used + width <= room) used += width;
    else [open, used] = [pieces[pieces.push(blankMath.cloneNode()) - 1], width];
    if (!block) open.append(node);
    if (breaks || block) open = null;
  }
  return pieces;
}

let fittedTo = null;

function fitEquations() {
  const panel = one("#equations .scroll");
  if (panel.clientWidth === fittedTo || !formulas.size) return;
  fittedTo = panel.clientWidth;
  const { paddingLeft, paddingRight } = getComputedStyle(drawn.equations[0]);
  const room = fittedTo - parseFloat(paddingLeft) - parseFloat(paddingRight);
  const ruler = element("div", "equation ruler", ...formulas.values());
  panel.append(ruler);
  const cut = [...formulas.values()].map((math) => piecesOf(atomsOf(math, room), room));
  ruler.remove();
  for (const [index, equation] of drawn.equations.entries()) equation.replaceChildren(...cut[index]);
}

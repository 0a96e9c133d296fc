// Browsers do not break MathML into lines, so each equation is cut into pieces that can wrap like words.

const BREAK_AFTER = ["+", "−", ",", "=", "∼"];

/** The children of `row`, with inner rows opened unless their brackets must stretch. */
const flattened = (row) =>
  [...row.children].flatMap((part) =>
    part.localName === "mrow" && (row.children.length === 1 || !one("mtable, mfrac, munder", part))
      ? flattened(part)
      : [part],
  );

for (const math of all("#equations math")) {
  const pieces = [math.cloneNode()];
  for (const part of flattened(math)) {
    pieces.at(-1).append(part);
    if (part.localName === "mo" && BREAK_AFTER.includes(part.textContent)) {
      part.setAttribute("form", "infix");
      pieces.push(math.cloneNode());
    }
  }
  math.replaceWith(...pieces);
}

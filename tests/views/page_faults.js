// What a reader would find too small, cut off or out of place on the page as it now stands.
() => {
  const faults = [],
    all = (selector) => [...document.querySelectorAll(selector)];
  const within = (a, b) => a.left >= b.left - 1 && a.right <= b.right + 1;
  const inside = (a, b) => within(a, b) && a.top >= b.top - 1 && a.bottom <= b.bottom + 1;
  const meet = (a, b) =>
    a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
  const boxOf = (item) => item.getBoundingClientRect();
  const room = (panel) => new DOMRect(boxOf(panel).x, boxOf(panel).y, panel.clientWidth, panel.clientHeight);
  const seen = (item) => item.checkVisibility({ opacityProperty: true, visibilityProperty: true });
  const screen = new DOMRect(0, 0, innerWidth, innerHeight);

  for (const part of all("section, #key, button").filter(seen)) {
    const holder = part.parentElement.closest("section");
    if (!inside(boxOf(part), holder ? boxOf(holder) : screen))
      faults.push(`outside: ${part.id || part.title}`);
  }
  for (const panel of all("#texts .scroll").filter(seen)) {
    if (panel.scrollWidth > panel.clientWidth) faults.push(`too wide: ${panel.parentElement.id}`);
  }
  for (const text of all(".rn-picture text").filter(seen)) {
    const [own, view] = [boxOf(text), room(text.closest(".scroll"))];
    const size = parseFloat(getComputedStyle(text).fontSize) * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b);
    const whole = inside(boxOf(text.ownerSVGElement), view);
    const least = text.matches(".rn-vertex > text, [font-weight]") ? 11 : whole ? 8.4 : 9.9;
    if (size < least) faults.push(`small: ${text.textContent}`);
    if (/\d/.test(text.textContent) && meet(own, view) && !inside(own, view))
      faults.push(`cut: ${text.textContent}`);
  }
  const patches = all(".reading .patch");
  for (const [index, patch] of patches.entries()) {
    if (patches.slice(0, index).some((other) => meet(boxOf(other), boxOf(patch))))
      faults.push("numbers overlap");
  }
  // A number may be spread over several elements.
  for (const block of all("h2, #caption, .line, .equation mn, th, td").filter(seen)) {
    const walker = document.createTreeWalker(block, NodeFilter.SHOW_TEXT),
      letters = [];
    while (walker.nextNode())
      for (let i = 0; i < walker.currentNode.length; i++) letters.push([walker.currentNode, i]);
    const holder = block.closest("td, th, .scroll, h2, #caption");
    for (const found of block.textContent.matchAll(/(?<![\w.])-?\d+(\.\d+)?(e[-+]?\d+)?/g)) {
      const range = new Range(),
        [node, last] = letters[found.index + found[0].length - 1];
      range.setStart(...letters[found.index]);
      range.setEnd(node, last + 1);
      const pieces = [...range.getClientRects()];
      const broken = pieces.some((piece) => Math.abs(piece.bottom - pieces[0].bottom) > 6);
      if (broken || !pieces.every((piece) => within(piece, room(holder))))
        faults.push(`in part: ${found[0]}`);
    }
  }
  return faults;
};

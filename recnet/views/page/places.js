// Which panels move to what is lit. A reader's own position stays until they ask for another.

const viewports = new Map();
const textPanels = all("#texts .scroll");

/** Where the page last put each panel of text. One that is anywhere else was put there by the reader. */
const putAt = new Map(textPanels.map((panel) => [panel, 0]));
/** The pictures that the reader has moved since the page last did. */
const readersOwn = new Set();

/** What stands for a selection in a picture, as exactly as that picture can tell. */
function sightsIn(section, selection) {
  const kinds = [".held", `.rn-node.lit[data-node="${selection.nodes.at(-1)}"]`];
  if (selection.nodes.length > 2 || selection.cliques) kinds.pop();
  kinds.push(".rn-clique.lit", ".rn-node.lit", ".rn-edge.lit", ".rn-vertex.lit");
  const found = kinds.map((kind) => all(kind, section)).find((items) => items.length) ?? [];
  // A card may be wider than its panel.
  const within = found.length === 1 && selection.variables.length === 1 ? found[0].dataset.node : null;
  const vertex = section.id === "encoding" && vertexAt.get(vertexKey(selection.variables[0], within));
  return vertex && found[0].getBBox().width > viewports.get(section).view.width ? [vertex] : found;
}

/**
 * Go to what is lit, in each panel but the one that holds `origin`.
 *
 * A reader who `asks` (by a click, a key or a step) moves them all. One who only `points` moves no picture,
 * and no text that they have scrolled. While a tour `plays`, whatever the reader has moved is left alone.
 */
function follow(selection, origin, how) {
  for (const [section, viewport] of viewports) {
    const free = how === "asks" || (how === "plays" && !readersOwn.has(viewport));
    const sights = free && !section.contains(origin) ? sightsIn(section, selection) : [];
    viewport.reveal(sights);
    if (sights.length) readersOwn.delete(viewport);
  }
  for (const panel of textPanels) {
    if (panel.contains(origin) || (how !== "asks" && panel.scrollTop !== putAt.get(panel))) continue;
    // In the model, an equation comes after its declaration and says more.
    const lit = panel.closest("#source") ? all(".lit", panel).slice(-1) : all(".lit", panel);
    const exact = all(".exact", panel);
    scrollToOneOf(panel, exact.length ? exact : lit.slice(0, 1));
  }
}

const coveredIn = (panel) => one("#algorithm, thead", panel)?.offsetHeight ?? 0;

function inSight(panel, item) {
  const [outer, inner] = [panel.getBoundingClientRect(), item.getBoundingClientRect()];
  return inner.top >= outer.top + coveredIn(panel) - 1 && inner.bottom <= outer.bottom + 1;
}

/** Scroll `panel` alone: `scrollIntoView` would move the page from under the pointer. */
function scrollToOneOf(panel, items) {
  if (!items.length || items.some((item) => inSight(panel, item))) return;
  const [outer, inner] = [panel.getBoundingClientRect(), items[0].getBoundingClientRect()];
  const room = outer.height - coveredIn(panel);
  panel.scrollTop += inner.top - outer.top - coveredIn(panel) - clamp(room - inner.height, 0, room / 4);
  putAt.set(panel, panel.scrollTop);
}

/** Do something that wraps the lines of `panel` anew, and keep the same one at its top. */
function keepingPlace(panel, change) {
  const below = (item) => item.getBoundingClientRect().top - panel.getBoundingClientRect().top;
  const top = all(".line, .equation, tbody tr", panel).find((item) => below(item) >= coveredIn(panel) - 1);
  const [before, free] = [top && below(top), panel.scrollTop === putAt.get(panel)];
  change();
  if (top) panel.scrollTop += below(top) - before;
  if (free) putAt.set(panel, panel.scrollTop);
}

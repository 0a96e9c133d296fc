// Mouse and keyboard: pointing, holding, stepping and the theme.

const PLAY_MILLISECONDS = { unfold: 700, waves: 1600 };
const ZOOM_KEYS = {
  "+": ZOOM_STEP,
  "=": ZOOM_STEP,
  "-": 1 / ZOOM_STEP,
  _: 1 / ZOOM_STEP,
  0: "fit",
  1: "actual",
};
const view = { tour: "explore", steps: [], step: 0, held: null, timer: null };

/** The selection that an element stands for, if any. */
function about(target) {
  const { edge, variable, node, copy, line, defines } = target.dataset;
  if (target.dataset.members) return aboutClique(target);
  if (target.dataset.weight) return aboutWeight(target.dataset);
  if (edge) return aboutEdge(Number(edge));
  if (variable && node) return aboutVertex(variable, node, copy);
  if (variable) return aboutVariable(variable);
  if (node) return aboutNode(node);
  if (variables.has(defines)) return aboutVariable(defines);
  return target.closest("#code") ? aboutCode(Number(line)) : aboutLine(Number(line));
}

const pointable = (target) =>
  target.closest?.(
    ".rn-edge, .rn-key[data-edge], .rn-vertex, .rn-node, .rn-weight, .rn-clique, .line, .equation, tbody tr",
  );

/** Show what is held, or else `target`, or else the present step. With a `how`, the panels `follow`. */
function point(target, how = null) {
  const subject = view.held ?? target;
  const selection = subject && about(subject);
  document.body.dataset.pass = (!selection && view.steps[view.step].pass) || "";
  const shown = selection ?? view.steps[view.step].select();
  light(shown);
  if (how && subject === target) follow(shown, target, how);
}

/** Hold `target`, or let go if it is held already or is nothing. */
function hold(target) {
  view.held = target === view.held ? null : target;
  markOnly("held", view.held ? [view.held] : []);
  point(target, view.held && "asks");
}

function goTo(step, how = "asks") {
  view.step = Math.max(0, Math.min(step, view.steps.length - 1));
  const past = view.steps.slice(0, view.step + 1);
  const present = new Set(past.flatMap(({ adds }) => adds ?? []));
  const everything = view.tour === "explore" ? [] : [...drawn.vertices, ...drawn.arcs, ...squares.values()];
  markOnly(
    "to-come",
    everything.filter((part) => !present.has(part)),
  );
  markOnly(
    "returned",
    past.flatMap(({ returns }) => returns ?? []),
  );
  markOnly("running", all(`#algorithm [data-does~="${view.steps[view.step].does}"]`));
  one("#step").value = view.step;
  one("#count").textContent = `${view.step} / ${view.steps.length - 1}`;
  one("#previous").ariaDisabled = view.step === 0;
  one("#next").ariaDisabled = view.step === view.steps.length - 1;
  if (view.step === view.steps.length - 1) play(false);
  view.held = null;
  markOnly("held", []);
  point(null, how);
}

function startTour(tour) {
  play(false);
  view.tour = document.body.dataset.tour = tour;
  view.steps = TOURS[tour]();
  one("#step").max = view.steps.length - 1;
  for (const button of all("#tours button")) button.ariaPressed = button.dataset.tour === tour;
  goTo(0);
}

function play(on) {
  clearInterval(view.timer);
  if (on) goTo(view.step === view.steps.length - 1 ? 0 : view.step);
  view.timer = on ? setInterval(() => goTo(view.step + 1, "plays"), PLAY_MILLISECONDS[view.tour]) : null;
  one("#play").ariaPressed = on;
}

function release(target) {
  hold(null);
  point(target);
}

function stepBy(count) {
  play(false);
  goTo(view.step + count);
}

function onKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const scaling = ZOOM_KEYS[event.key];
  if (direction && view.tour !== "explore") stepBy(direction * (event.shiftKey ? 10 : 1));
  else if (["Enter", " "].includes(event.key) && pointable(event.target)) hold(pointable(event.target));
  else if (scaling && !one("#texts .filling"))
    zoom(viewports.get(activeSection("#pictures section")), scaling);
  else if (event.key.toLowerCase() === "f") fill(activeSection("section"));
  else if (event.key === "Escape" && one(".filling")) fill(null);
  else if (event.key === "Escape") release(pointable(event.target));
  else return;
  event.preventDefault();
}

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  one("#theme").ariaPressed = dark;
}

const darkness = matchMedia("(prefers-color-scheme: dark)");
setTheme(darkness.matches);
darkness.addEventListener("change", () => setTheme(darkness.matches));
one("#theme").addEventListener("click", () => setTheme(one("#theme").ariaPressed !== "true"));

showReadings();
preparePanels();

// Only a pointer that really moves points: a panel that scrolls under a still one must not take over.
let pointed = null;
document.addEventListener("pointermove", (event) => {
  pointer = event;
  if (one(".dragging") || pointable(event.target) === pointed) return;
  pointed = pointable(event.target);
  point(pointed, pointed && "points");
});
for (const part of all("main, #key")) {
  part.addEventListener("click", ({ target }) => target.closest(".heading") || hold(pointable(target)));
}
one("main").addEventListener("focusin", ({ target }) => {
  if (target.matches(":focus-visible")) pointer = null;
  point(pointable(target), pointable(target) && "points");
});
one("main").addEventListener("focusout", () => point(null));
document.addEventListener("keydown", onKey);

for (const button of all("#tours button"))
  button.addEventListener("click", () => startTour(button.dataset.tour));
one("#previous").addEventListener("click", () => stepBy(-1));
one("#next").addEventListener("click", () => stepBy(1));
one("#play").addEventListener("click", () => play(view.timer === null));
one("#step").addEventListener("input", ({ target }) => stepBy(target.valueAsNumber - view.step));
for (const part of all(".stepping")) part.hidden = !facts.unfolded;
startTour("explore");
scrollToOneOf(
  one("#code .scroll"),
  facts.passages.slice(0, 1).map(({ first }) => drawn.code[first - 1]),
);

// Mouse and keyboard: pointing, holding, stepping, zooming and the theme.

const PLAY_MILLISECONDS = { unfold: 700, waves: 1600 };
const view = { tour: "explore", steps: [], step: 0, held: null, timer: null };

/** The selection that an element stands for, if any. */
function about(target) {
  const { edge, variable, node, line, defines } = target.dataset;
  if (target.dataset.members) return aboutClique(target);
  if (edge) return aboutEdge(Number(edge));
  if (variable && node) return aboutVertex(variable, node);
  if (variable) return aboutVariable(variable);
  if (node) return aboutNode(node);
  if (variables.has(defines)) return aboutVariable(defines);
  return target.closest("#code") ? aboutCode(Number(line)) : aboutLine(Number(line));
}

const pointable = (target) =>
  target.closest?.(
    ".rn-edge, .rn-key[data-edge], .rn-vertex, .rn-node, .rn-clique, .line, .equation, tbody tr",
  );

/** Show what is held, or else `target`, or else the present step. */
function point(target) {
  const subject = view.held ?? target;
  const selection = subject && about(subject);
  document.body.dataset.pass = (!selection && view.steps[view.step].pass) || "";
  light(selection ?? view.steps[view.step].select(), target);
}

function hold(target) {
  view.held = target === view.held ? null : target;
  markOnly("held", view.held ? [view.held] : []);
  point(target);
}

function goTo(step) {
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
  hold(null);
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
  if (on && view.step === view.steps.length - 1) goTo(0);
  view.timer = on ? setInterval(() => goTo(view.step + 1), PLAY_MILLISECONDS[view.tour]) : null;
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

/** A panel is one stop for Tab. The arrows move among its `items`. */
function rove(panel, items) {
  for (const [index, item] of items.entries()) {
    item.setAttribute("tabindex", index ? -1 : 0);
    item.addEventListener("focus", () => {
      one('[tabindex="0"]', panel).setAttribute("tabindex", -1);
      item.setAttribute("tabindex", 0);
    });
  }
  panel.addEventListener("keydown", (event) => {
    const here = items.indexOf(event.target);
    const next = { ArrowUp: here - 1, ArrowDown: here + 1, Home: 0, End: items.length - 1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    items[next]?.focus();
  });
}

function onKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (direction && view.tour !== "explore") stepBy(direction * (event.shiftKey ? 10 : 1));
  else if (["Enter", " "].includes(event.key) && pointable(event.target)) hold(pointable(event.target));
  else if (event.key === "Escape") release(pointable(event.target));
  else return;
  event.preventDefault();
}

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  one("#theme").ariaPressed = dark;
}

/** Pictures start fitted to their panels, but never so small that their text cannot be read. */
function preparePicture(section) {
  const [panel, svg] = [one(".scroll", section), one("svg", section)];
  const { width, height } = svg.viewBox.baseVal;
  let zoom = 1;
  const resize = () => {
    const fit = Math.min((panel.offsetWidth - 20) / width, (panel.offsetHeight - 20) / height);
    const scale = Math.min(Math.max(fit, 0.55), 1.6) * zoom;
    Object.assign(svg.style, { width: `${width * scale}px`, height: `${height * scale}px` });
  };
  section.style.setProperty("--share", width / Math.max(height, 250));
  new ResizeObserver(resize).observe(section);
  for (const button of all("[data-zoom]", section)) {
    button.addEventListener("click", () => {
      zoom *= Number(button.dataset.zoom);
      resize();
    });
  }
  one(".alone", section).addEventListener("click", ({ target }) => {
    target.ariaPressed = section.classList.toggle("filling");
  });
  for (const path of all(".rn-edge > path", svg)) {
    path.before(shape("path", { class: "reach", d: path.getAttribute("d") }));
  }
  const items = [".rn-edge", ".rn-vertex", "#structure .rn-node", ".rn-clique"].flatMap((kind) =>
    all(kind, svg),
  );
  for (const item of items) {
    item.role = "button";
    item.ariaLabel = nameOf(item.dataset);
  }
  rove(panel, items);
}

function nameOf({ edge, variable, node, members, source, sourceNode, target, targetNode }) {
  if (members) return members;
  if (targetNode) return `${vertexName(source, sourceNode)} → ${vertexName(target, targetNode)}`;
  if (edge) return edgeName(facts.edges[edge]);
  if (variable) return node ? vertexName(variable, node) : variable;
  return nodeName(node);
}

const darkness = matchMedia("(prefers-color-scheme: dark)");
setTheme(darkness.matches);
darkness.addEventListener("change", () => setTheme(darkness.matches));
one("#theme").addEventListener("click", () => setTheme(one("#theme").ariaPressed !== "true"));

showReadings();
all("#pictures section:has(svg)").forEach(preparePicture);
rove(
  one("#source"),
  drawn.source.filter((line) => line.textContent.trim()),
);
rove(one("#equations"), drawn.equations);
rove(
  one("#code"),
  facts.passages.map(({ first }) => drawn.code[first - 1]),
);

// Only a pointer that really moves points: a panel that scrolls under a still one must not take over.
let pointed = null;
document.addEventListener("pointermove", ({ target }) => {
  if (pointable(target) !== pointed) point((pointed = pointable(target)));
});
one("main").addEventListener("click", ({ target }) => target.closest("button") || hold(pointable(target)));
one("main").addEventListener("focusin", ({ target }) => point(pointable(target)));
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
reveal(one("#code .scroll"), drawn.code[facts.passages[0]?.first - 1]);

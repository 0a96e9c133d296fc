// A picture in its panel: its scale and its place, and the wheel and the drag that change them.

const LARGEST = 4;
const LARGEST_FIT = 1.6;
/** To show all of a picture at the start, its labels may be this much smaller. */
const NEARLY = 0.85;
const ZOOM_STEP = 1.25;
const BORDER = 12;
const SHORTEST_DRAG = 4;

/** Points and boxes are in the picture's own units. `onMove` hears of each change of what is in view. */
class Viewport {
  scale = 1;
  onMove = [];
  /** The point, in a box that was in view, that must stay in view when the panel changes size. */
  keep = () => null;
  #margin = { x: 0, y: 0 };
  #size = null;
  #last = null;
  /** How to place the picture again when the panel changes size, until the reader moves it. */
  #rule = () => this.#start();
  #placed = "";

  constructor(section) {
    this.section = section;
    this.panel = one(".scroll", section);
    this.svg = one(".rn-picture", section);
    this.landmarks = all(".rn-node, .rn-clique, #recursive .rn-vertex", this.svg);
    // The scale at which labels read well. The recursive network has larger ones.
    this.readable = section.id === "recursive" ? 0.87 : 1;
    this.#crop();
    this.numbers = all(":not(.rn-column) > text", this.svg)
      .filter((text) => /\d/.test(text.textContent))
      .map((text) => [text, text.getBBox()]);
    new ResizeObserver(() => this.#resized()).observe(section);
    this.panel.addEventListener("scroll", () => this.#moved());
    this.panel.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    this.#allowDragging();
  }

  /** The part of the picture that the panel shows. */
  get view() {
    const { panel, scale, whole } = this;
    return {
      x: whole.x + (panel.scrollLeft - this.#margin.x) / scale,
      y: whole.y + (panel.scrollTop - this.#margin.y) / scale,
      width: panel.clientWidth / scale,
      height: panel.clientHeight / scale,
    };
  }

  get fitting() {
    const { panel, whole } = this;
    return Math.min(
      (panel.offsetWidth - 1) / whole.width,
      (panel.offsetHeight - 1) / whole.height,
      LARGEST_FIT,
    );
  }

  get smallest() {
    return Math.min(this.fitting, 0.5);
  }

  shows(item) {
    return encloses(this.view, item.getBBox());
  }

  /** The point under the pointer. */
  pointAt({ clientX, clientY }) {
    const [corner, view] = [this.panel.getBoundingClientRect(), this.view];
    return { x: view.x + (clientX - corner.x) / this.scale, y: view.y + (clientY - corner.y) / this.scale };
  }

  /** Of `items`, the one nearest the middle of the view. */
  nearest(items) {
    const middle = middleOf(this.view);
    return least(items, (item) => apart(middleOf(item.getBBox()), middle));
  }

  fit() {
    this.#follow(() => this.#centre(middleOf(this.whole), this.fitting));
  }

  /** Change the scale, while `anchor` stays where it is on the screen. */
  zoomTo(wanted, anchor) {
    const { view, whole } = this;
    const scale = clamp(wanted, Math.min(this.smallest, this.scale), LARGEST);
    const x = clamp(anchor.x, whole.x, whole.x + whole.width);
    const y = clamp(anchor.y, whole.y, whole.y + whole.height);
    const ratio = this.scale / scale;
    this.#place({ x: x - (x - view.x) * ratio, y: y - (y - view.y) * ratio }, scale);
  }

  /** Bring `point` as near the middle as can be done without showing more blank paper. */
  goTo(point) {
    this.#centre(point, this.scale);
  }

  /** Bring one of `items` into view, unless one is there. */
  reveal(items) {
    if (items.length && !items.some((item) => this.shows(item))) {
      this.goTo(middleOf(this.nearest(items).getBBox()));
    }
  }

  /** The key has been taken out, and numbers put in. */
  #crop() {
    one(".rn-paper", this.svg).remove();
    const { x, y, width, height } = this.svg.getBBox();
    this.whole = { x: x - BORDER, y: y - BORDER, width: width + 2 * BORDER, height: height + 2 * BORDER };
    this.svg.setAttribute("viewBox", Object.values(this.whole).join(" "));
  }

  /** The whole, if it can be read so; or else the first node, with as many others as will go in. */
  #start() {
    const scale = this.fitting >= NEARLY * this.readable ? this.fitting : this.readable;
    const [width, height] = [this.panel.offsetWidth / scale, this.panel.offsetHeight / scale];
    const boxes = this.landmarks.map((landmark) => landmark.getBBox());
    const numbers = this.landmarks.map(({ dataset }) =>
      dataset.node === "structure" ? Infinity : Number(dataset.node ?? /\[(\d+)\]/.exec(dataset.members)?.[1]),
    );
    const first = boxes[least([...numbers.keys()], (index) => numbers[index])];
    const { x, y } = middleOf(first ?? this.whole);
    const shares = first ? [0, 0.15, -0.15, 0.3, -0.3] : [0];
    const middles = shares.flatMap((across) =>
      shares.map((down) => ({ x: x + across * width, y: y + down * height })),
    );
    const missing = (middle) => {
      const view = { ...this.#cornerFor(middle, scale), width: width - BORDER, height: height - BORDER };
      if (first && !encloses(view, first)) return 3 * boxes.length;
      // One reads from the left.
      return boxes.reduce((sum, box) => sum + !encloses(view, box) + (box.x < view.x), 0);
    };
    this.#centre(least(middles, missing), scale);
  }

  #cornerFor(middle, scale) {
    const { panel, whole } = this;
    const overflows = scale > this.fitting + 1e-9;
    const room = (outer) => (outer - (overflows ? BORDER : 0)) / scale; // less a scroll bar
    const along = (at, start, length, span) =>
      length <= span ? start + (length - span) / 2 : clamp(at - span / 2, start, start + length - span);
    return {
      x: along(middle.x, whole.x, whole.width, room(panel.offsetWidth)),
      y: along(middle.y, whole.y, whole.height, room(panel.offsetHeight)),
    };
  }

  #centre(middle, scale) {
    this.#place(this.#cornerFor(middle, scale), scale);
  }

  /** Put the point `corner` at the panel's top left. The stage grows until the panel can scroll to there. */
  #place(corner, scale) {
    const { panel, svg, whole } = this;
    const along = (hidden, length, room) => {
      const scroll = Math.max(Math.ceil(hidden), 0);
      const margin = scroll - hidden;
      return { scroll, margin, stage: Math.max(margin + length, scroll && scroll + room) };
    };
    const [width, height] = [whole.width * scale, whole.height * scale];
    const across = along((corner.x - whole.x) * scale, width, panel.offsetWidth);
    const down = along((corner.y - whole.y) * scale, height, panel.offsetHeight);
    const pixels = (target, lengths) =>
      Object.entries(lengths).forEach(([name, length]) => (target.style[name] = `${length}px`));
    pixels(svg, { width, height });
    svg.style.translate = `${across.margin}px ${down.margin}px`;
    pixels(svg.parentElement, { width: across.stage, height: down.stage });
    panel.scrollTo(across.scroll, down.scroll);
    this.scale = scale;
    this.#margin = { x: across.margin, y: down.margin };
    this.#moved();
  }

  #where() {
    return [this.scale, this.panel.scrollLeft, this.panel.scrollTop, this.#margin.x, this.#margin.y].join();
  }

  #follow(rule) {
    rule();
    [this.#rule, this.#placed] = [rule, this.#where()];
  }

  #moved() {
    const { view, panel } = this;
    const size = `${panel.offsetWidth} ${panel.offsetHeight}`;
    // A panel that changes size scrolls by itself. That is not the reader's doing.
    if (size !== this.#size) return;
    if (this.#where() !== this.#placed) this.#rule = null;
    this.#last = view;
    // A number that the panel's edge would cut reads as another number, so it is left out.
    for (const [text, box] of this.numbers) {
      text.classList.toggle("cut-off", overlaps(view, box) && !encloses(view, box));
    }
    for (const listener of this.onMove) listener();
  }

  #resized() {
    const { panel, scale } = this;
    this.#size = `${panel.offsetWidth} ${panel.offsetHeight}`;
    const kept = this.#last && this.keep(this.#last);
    if (this.#rule) this.#follow(this.#rule);
    else this.#centre(kept ?? middleOf(this.#last), scale);
    if (kept && !encloses(this.view, kept)) this.goTo(kept);
  }

  #wheel(event) {
    const { deltaX, deltaY, deltaMode, ctrlKey, shiftKey } = event;
    // Sideways it scrolls. So it does in a narrow window, where the whole page must be scrolled through.
    if (!ctrlKey && (shiftKey || Math.abs(deltaX) >= Math.abs(deltaY) || NARROW.matches)) return;
    event.preventDefault();
    // A pinch comes as a wheel with Ctrl, in small steps.
    const notches = clamp(deltaY / (deltaMode ? 3 : ctrlKey ? 25 : 100), -1, 1);
    this.zoomTo(this.scale * ZOOM_STEP ** -notches, this.pointAt(event));
  }

  #allowDragging() {
    const { panel, whole } = this;
    let grip = null;
    panel.addEventListener("pointerdown", (event) => {
      // A finger scrolls the panel by itself, and a press on a scroll bar is outside the view.
      const grips = event.pointerType !== "touch" && encloses(this.view, this.pointAt(event));
      grip = grips && event.button === 0 ? this.pointAt(event) : null;
    });
    panel.addEventListener("pointermove", (event) => {
      if (!event.buttons) grip = null;
      if (!grip) return;
      const [at, view] = [this.pointAt(event), this.view];
      if (!panel.hasPointerCapture(event.pointerId) && apart(at, grip) * this.scale < SHORTEST_DRAG) return;
      panel.setPointerCapture(event.pointerId);
      panel.classList.add("dragging");
      // The picture's edge stops at the middle of the panel.
      const along = (now, by, start, length, span) =>
        clamp(now + by, Math.min(now, start - span / 2), Math.max(now, start + length - span / 2));
      const x = along(view.x, grip.x - at.x, whole.x, whole.width, view.width);
      const y = along(view.y, grip.y - at.y, whole.y, whole.height, view.height);
      this.#place({ x, y }, this.scale);
    });
    // The click that ends a drag comes after this, and must neither hold nor release.
    panel.addEventListener("lostpointercapture", () => setTimeout(() => panel.classList.remove("dragging")));
    panel.addEventListener("click", (event) => panel.matches(".dragging") && event.stopPropagation());
  }
}

// The viewer: one large view with the others beside it, where they cross, and their controls.

import { add, dot, greatest, minus, times } from "./basics.js";
import { listenTo } from "./gestures.js";
import { Greys } from "./greys.js";
import { imageValues, paintCanvas } from "./painting.js";
import { View } from "./view.js";

const FRAME_MS = 40;

export class Viewer {
  /** It may take a press that would move the picture. @type {(press: Press) => Drag} */
  grab = null;
  /** @type {(press: Press) => Drag} */
  nextDrag = null;
  /** @type {View[]} */
  parts = [];

  constructor(root) {
    this.root = root;
    this.views = root.querySelector(".views");
    this.controls = root.querySelector(".controls").elements;
    const { controls } = this;
    controls.closer.onclick = () => this.zoom(1 / 1.3);
    controls.farther.onclick = () => this.zoom(1.3);
    controls.whole.onclick = () => this.showWhole();
    controls.again.onclick = () => this.show(this.scene);
    controls.play.onclick = () => this.play(!this.playing);
    controls.preset.onchange = () => this.setWindow(this.greys.window(controls.preset.value));
    for (const name of ["level", "window", "shapes"]) controls[name].oninput = () => this.paint();
    root.querySelector(".controls").onsubmit = (event) => event.preventDefault();
    new ResizeObserver(() => this.paint()).observe(this.views);
  }

  /** @param {Scene} scene */
  show(scene) {
    this.play(false);
    if (this.scene?.image) this.scene.image.onArrival = () => {};
    this.scene = scene;
    this.cursor = this.onSlices(scene.start);
    this.middle = scene.middle;
    this.width = scene.width;
    this.ruler = this.greys = null;
    this.lastStep = scene.planes[0].normal;
    this.controls.preset.value = "";
    this.views.replaceChildren();
    this.views.className = `views of-${scene.planes.length}`;
    this.parts = scene.planes.map((plane) => new View(this, plane));
    this.parts.forEach(listenTo);
    this.large = this.parts[0];
    this.large.figure.classList.add("large");
    if (scene.image) scene.image.onArrival = () => this.paint();
    else if (scene.blocks.length) {
      const { low, high } = scene.blocks[0];
      this.takeGreys(new Greys(imageValues(this.large.cut(), scene.blocks), low, high));
    }
    this.offerControls();
    if (scene.opensWhole) this.showWhole();
    else this.paint();
  }

  offerControls() {
    const { scene } = this;
    const shown = {
      image: scene.image || scene.blocks.length,
      clip: scene.hasFrames && this.slicesOf(scene.planes[0]),
      limit: scene.limit,
      kept: scene.kept,
      volume: !scene.isFlat,
      masks: scene.shapes.filter((shape) => shape.mask && shape.role !== "context").length === 2,
      prediction: scene.shapes.some((shape) => shape.side === "prediction"),
      context: scene.shapes.some((shape) => shape.role === "context"),
      ct: this.greys?.isCT,
    };
    for (const part of this.root.querySelectorAll("[data-if]"))
      part.hidden = !shown[part.dataset.if];
  }

  takeGreys(greys) {
    this.greys = greys;
    this.writeWindow(greys.window(""));
    this.offerControls();
  }

  /** @param {number[]} levelAndWindow */
  writeWindow([level, window]) {
    const digits = Math.min(Math.max(0, 2 - Math.floor(Math.log10(window))), 20);
    this.controls.level.value = Number(level.toFixed(digits));
    this.controls.window.value = Number(window.toFixed(digits));
  }

  /** @param {number[]} levelAndWindow */
  setWindow(levelAndWindow) {
    this.writeWindow(levelAndWindow);
    this.paint();
  }

  takeNextDrag(drag) {
    this.nextDrag = drag;
    this.views.classList.toggle("marking", Boolean(drag));
  }

  // The grid whose slices the views step through.
  get grid() {
    return this.scene.image?.grid ?? (this.scene.hasFrames ? this.scene.grid : null);
  }

  axisOf(plane) {
    return greatest([0, 1, 2], (axis) => Math.abs(dot(this.grid.axes[axis], plane.normal)));
  }

  // The first and the last, where that is known.
  slicesOf(plane) {
    return this.grid && !plane.through ? [0, this.grid.size[this.axisOf(plane)] - 1] : null;
  }

  sliceOf(plane) {
    if (!this.grid) return Math.round(this.cursor[2]);
    return Math.round(this.grid.toIndex(this.cursor)[this.axisOf(plane)]);
  }

  // Which way the reader is going along one of the image's axes.
  direction(axis) {
    return Math.sign(dot(this.lastStep, this.grid.axes[axis])) || 1;
  }

  // With the whole image, the views cross in the middle of a voxel. So lines lie on their slice.
  onSlices(point) {
    const { image, isFlat, hasFrames } = this.scene;
    if (!image || (isFlat && !hasFrames)) return point;
    const within = (value, axis) =>
      Math.min(Math.max(Math.round(value), 0), image.grid.size[axis] - 1);
    return image.grid.toWorld(image.grid.toIndex(point).map(within));
  }

  moveCursor(point) {
    const { scene } = this;
    if (scene.isFlat) return;
    const wanted = minus(point, scene.start);
    const whole = (each) =>
      times(each.normal, Math.round(dot(wanted, each.normal) / each.step) * each.step);
    this.cursor = scene.image
      ? this.onSlices(point)
      : scene.planes.slice(0, 3).map(whole).reduce(add, scene.start);
    this.paint();
  }

  // To a lesion. The picture moves only if the lesion would be out of sight.
  goTo(point) {
    this.play(false);
    this.cursor = this.onSlices(point);
    const offset = minus(point, this.middle).slice(0, this.scene.isFlat ? 2 : 3);
    if (offset.some((each) => Math.abs(each) > this.width * 0.45)) this.middle = point;
    this.paint();
  }

  // With the whole image, a positive step goes to the next of its slices.
  step(plane, slices) {
    const [first, last] = this.slicesOf(plane) ?? [this.scene.hasFrames ? 0 : -Infinity, Infinity];
    const now = this.grid || this.scene.hasFrames ? this.sliceOf(plane) : 0;
    const taken = Math.min(Math.max(now + slices, first), last) - now;
    const along = this.grid ? this.grid.steps[this.axisOf(plane)] : times(plane.normal, plane.step);
    this.cursor = add(this.cursor, times(along, taken));
    if (taken) this.lastStep = times(along, taken);
    this.paint();
  }

  // A frame that has not arrived is waited for, and never passed over.
  play(isOn) {
    clearInterval(this.playing);
    this.controls.play.ariaPressed = String(isOn);
    const advance = () => {
      const { plane, frame } = this.large;
      const last = this.slicesOf(plane)?.[1];
      if (!frame.checkVisibility() || !last) return this.play(false);
      if (frame.ariaBusy === "true") return;
      this.step(plane, this.sliceOf(plane) < last ? 1 : -last);
      this.lastStep = this.grid.steps[2];
    };
    this.playing = isOn ? setInterval(advance, FRAME_MS) : null;
  }

  /** @param {Plane} plane @param {Vector} step */
  pan(plane, [across, down]) {
    if (plane.through) return;
    this.middle = add(this.middle, add(times(plane.across, across), times(plane.down, down)));
    this.paint();
  }

  // The point under the pointer stays where it is. Without one, going closer keeps the cursor.
  zoom(factor, fixed = factor < 1 ? this.cursor : this.middle) {
    const width = Math.min(
      Math.max(this.width * factor, Math.min(this.scene.width / 40, 5)),
      Math.max(this.scene.width * 4, 4000),
    );
    this.middle = add(fixed, times(minus(this.middle, fixed), width / this.width));
    this.width = width;
    this.paint();
  }

  showWhole() {
    const grid = this.scene.image?.grid ?? this.scene.blocks[0].grid;
    const { size, steps } = grid;
    const { columns, rows, across, down } = this.large.cut();
    const extent = (along) =>
      steps.reduce((sum, step, axis) => sum + Math.abs(dot(step, along)) * size[axis], 0);
    this.middle = grid.toWorld(size.map((side) => (side - 1) / 2));
    this.width = Math.max(extent(across) / columns, extent(down) / rows) * Math.min(columns, rows);
    this.paint();
  }

  enlarge(view) {
    this.large = view;
    for (const each of this.parts) each.figure.classList.toggle("large", each === view);
    this.paint();
  }

  centreOf(plane) {
    const offset = times(plane.normal, dot(minus(this.cursor, this.middle), plane.normal));
    return plane.through ?? add(this.middle, offset);
  }

  /** @returns {Settings} */
  settings() {
    const { controls, cursor, ruler } = this;
    return {
      level: controls.level.valueAsNumber || 0,
      window: Math.max(controls.window.valueAsNumber || 0, 1e-9),
      showsShapes: controls.shapes.checked,
      cursor,
      ruler,
    };
  }

  paintView(canvas, cut, settings, slice) {
    paintCanvas(canvas, this.scene, cut, settings, slice);
  }

  paint() {
    if (!this.scene) return;
    const { image } = this.scene;
    if (image && !this.greys) {
      const place = image.placeOf(this.large.cut());
      const first = place && image.sliceAt(place);
      if (first) this.takeGreys(new Greys(first.values));
    }
    // The large view asks first, and the others wait for its first slice.
    const views = image && !this.greys ? [this.large] : new Set([this.large, ...this.parts]);
    for (const view of views) view.paint(this.settings());
  }
}

// The viewer's views and controls. Everything that the mouse does, the keyboard does too.

import { add, dot, element, greatest, minus, rounded, say, times } from "./basics.js";
import { paintLines } from "./lines.js";
import { imageValues, PIXELS, paintCanvas } from "./painting.js";
import { sideOfPatient } from "./scene.js";

const CT_WINDOWS = { lung: [-600, 1500], soft: [40, 400], bone: [500, 2000], brain: [40, 80] };
const CT_AIR = -500;

export class Viewer {
  /** Told of each click in a view. @type {(point: Vector) => void} */
  onPoint = null;

  constructor(root) {
    this.views = root.querySelector(".views");
    this.controls = root.querySelector(".controls").elements;
    this.root = root;
    const { controls } = this;
    controls.closer.onclick = () => this.zoom(1 / 1.3);
    controls.farther.onclick = () => this.zoom(1.3);
    controls.again.onclick = () => this.show(this.scene);
    controls.preset.onchange = () =>
      this.setWindow(CT_WINDOWS[controls.preset.value] ?? this.ownWindow());
    controls.level.oninput =
      controls.window.oninput =
      controls.shapes.onchange =
        () => this.paint();
    root.querySelector(".controls").onsubmit = (event) => event.preventDefault();
  }

  /** @param {Scene} scene */
  show(scene) {
    this.scene = scene;
    this.cursor = scene.start;
    this.middle = scene.middle;
    this.width = scene.width;
    this.views.replaceChildren();
    this.views.className = `views of-${scene.planes.length}`;
    this.parts = scene.planes.map((plane) => this.addView(plane));
    const { controls } = this;
    const shown = {
      image: scene.blocks.length,
      limit: scene.limit,
      kept: scene.kept,
      volume: !scene.isFlat,
      masks: scene.shapes.filter((shape) => shape.mask && shape.role !== "context").length === 2,
      prediction: scene.shapes.some((shape) => shape.side === "prediction"),
      context: scene.shapes.some((shape) => shape.role === "context"),
      ct: scene.blocks[0]?.low < CT_AIR,
    };
    for (const part of this.root.querySelectorAll("[data-if]"))
      part.hidden = !shown[part.dataset.if];
    controls.preset.value = "";
    if (!scene.blocks.length) return this.paint();
    const [low, high] = [
      Math.min(...scene.blocks.map((block) => block.low)),
      Math.max(...scene.blocks.map((block) => block.high)),
    ];
    const step = (high - low || 1) / 200;
    Object.assign(controls.level, {
      min: Math.min(low, shown.ct ? -600 : low),
      max: Math.max(high, shown.ct ? 500 : high),
      step: shown.ct ? 10 : step,
    });
    Object.assign(controls.window, {
      min: shown.ct ? 10 : step,
      max: Math.max(2 * (high - low), shown.ct ? 2000 : step),
      step: shown.ct ? 10 : step,
    });
    if (shown.ct) controls.level.min = Math.floor(controls.level.min / 10) * 10;
    this.setWindow(this.ownWindow());
  }

  // On CT, the lung or the soft-tissue window. Otherwise, a little more than the first view holds.
  ownWindow() {
    const values = imageValues(this.cutOf(this.scene.planes[0]), this.scene.blocks)
      .filter((value, at) => at % 7 === 0 && !Number.isNaN(value))
      .sort();
    const { low, high } = this.scene.blocks[0];
    const shareFrom = (least, most) =>
      values.filter((value) => value > least && value < most).length / values.length;
    if (low < CT_AIR && shareFrom(-950, -650) > 0.15) return CT_WINDOWS.lung;
    if (low < CT_AIR && shareFrom(-160, 240) > 0.4) return CT_WINDOWS.soft;
    const [dark, bright] = [
      values[Math.floor(values.length * 0.01)] ?? low,
      values[Math.floor(values.length * 0.995)] ?? high,
    ];
    return [(dark + bright) / 2, Math.max(1.3 * (bright - dark), (high - low) / 2, 1e-6)];
  }

  /** @param {number[]} levelAndWindow */
  setWindow([level, window]) {
    this.controls.level.value = level;
    this.controls.window.value = window;
    this.paint();
  }

  addView(plane) {
    const figure = element(this.views, "figure", "", `view ${plane.name}`);
    const frame = element(figure, "div", "", "frame");
    const canvas = Object.assign(element(frame, "canvas"), { width: PIXELS, height: PIXELS });
    const svg = frame.appendChild(document.createElementNS("http://www.w3.org/2000/svg", "svg"));
    Object.assign(frame, { tabIndex: 0, role: "img", ariaLabel: plane.title });
    const edges = {
      left: times(plane.across, -1),
      right: plane.across,
      top: times(plane.down, -1),
      bottom: plane.down,
    };
    for (const [edge, direction] of plane.hasSides ? Object.entries(edges) : [])
      element(frame, "span", sideOfPatient(direction), `side ${edge}`);
    const scale = element(frame, "span", "", "scale");
    const caption = element(figure, "figcaption");
    element(caption, "b", plane.title);
    const place = element(caption, "span", "", "place");
    const canStep = !plane.through && (!this.scene.isFlat || this.scene.hasFrames);
    for (const [sign, text, title] of canStep
      ? [
          [-1, "‹", say("Previous slice")],
          [1, "›", say("Next slice")],
        ]
      : []) {
      Object.assign(element(caption, "button", text), {
        type: "button",
        title,
        ariaLabel: title,
        onclick: () => this.step(plane, sign),
      });
    }
    frame.onwheel = (event) => {
      event.preventDefault();
      if (event.ctrlKey || !canStep) this.zoom(event.deltaY > 0 ? 1.15 : 1 / 1.15);
      else this.step(plane, Math.sign(event.deltaY));
    };
    frame.onkeydown = (event) => this.onKey(event, plane, canStep);
    frame.onpointerdown = (event) => this.onPress(event, frame, plane);
    return { plane, canvas, svg, scale, place };
  }

  onKey(event, plane, canStep) {
    const arrows = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
    const slices = { ArrowUp: 1, ArrowDown: -1, PageUp: 5, PageDown: -5 };
    if (event.shiftKey && event.key in arrows)
      this.pan(plane, times(arrows[event.key], this.width / 10));
    else if (canStep && event.key in slices) this.step(plane, slices[event.key]);
    else if (["+", "=", "-"].includes(event.key) && !event.ctrlKey)
      this.zoom(event.key === "-" ? 1.3 : 1 / 1.3);
    else return;
    event.preventDefault();
  }

  // A drag moves the picture. A click moves the other views to that point.
  onPress(press, frame, plane) {
    const perPixel = this.width / frame.clientWidth;
    let last = press;
    frame.setPointerCapture(press.pointerId);
    frame.onpointermove = (move) => {
      if (
        last === press &&
        Math.hypot(move.clientX - press.clientX, move.clientY - press.clientY) < 4
      )
        return;
      this.pan(plane, times([last.clientX - move.clientX, last.clientY - move.clientY], perPixel));
      last = move;
    };
    frame.onpointerup = frame.onpointercancel = (release) => {
      frame.onpointermove = null;
      if (last !== press || release.type !== "pointerup") return;
      const [u, v] = [press.offsetX, press.offsetY].map(
        (offset) => offset * perPixel - this.width / 2,
      );
      const point = add(
        this.cutOf(plane).centre,
        add(times(plane.across, u), times(plane.down, v)),
      );
      this.onPoint?.(point);
      if (this.scene.isFlat) return;
      const wanted = minus(point, this.scene.start);
      const whole = (each) =>
        times(each.normal, Math.round(dot(wanted, each.normal) / each.step) * each.step);
      this.cursor = this.scene.planes.slice(0, 3).map(whole).reduce(add, this.scene.start);
      this.paint();
    };
  }

  step(plane, slices) {
    const moved = add(this.cursor, times(plane.normal, slices * plane.step));
    const frame = this.frameAt(moved);
    if (this.scene.hasFrames && (frame < 0 || frame >= (this.scene.grid?.size[2] ?? Infinity)))
      return;
    this.cursor = moved;
    this.paint();
  }

  frameAt(point) {
    return Math.round((this.scene.grid?.toIndex(point) ?? point)[2]);
  }

  /** @param {Plane} plane @param {Vector} step */
  pan(plane, [across, down]) {
    if (plane.through) return;
    this.middle = add(this.middle, add(times(plane.across, across), times(plane.down, down)));
    this.paint();
  }

  // Closer in, the views stay round the place where they cross.
  zoom(factor) {
    const width = Math.min(
      Math.max(this.width * factor, this.scene.width / 40),
      Math.max(this.scene.width * 4, 4000),
    );
    if (factor < 1)
      this.middle = add(this.cursor, times(minus(this.middle, this.cursor), width / this.width));
    this.width = width;
    this.paint();
  }

  cutOf(plane) {
    const offset = times(plane.normal, dot(minus(this.cursor, this.middle), plane.normal));
    return { ...plane, centre: plane.through ?? add(this.middle, offset), width: this.width };
  }

  paintView(canvas, cut, settings) {
    paintCanvas(canvas, this.scene, cut, settings);
  }

  paint() {
    const { scene, controls, cursor } = this;
    const settings = {
      level: controls.level.valueAsNumber,
      window: controls.window.valueAsNumber,
      showsShapes: controls.shapes.checked,
      cursor,
    };
    controls.windowText.value = scene.blocks.length
      ? `${rounded(settings.level)} / ${rounded(settings.window)}`
      : "";
    const power = 10 ** Math.floor(Math.log10(this.width / 4));
    const bar = [5, 2, 1].map((factor) => factor * power).find((each) => each <= this.width / 4);
    for (const { plane, canvas, svg, scale, place } of this.parts) {
      const cut = this.cutOf(plane);
      this.paintView(canvas, cut, settings);
      paintLines(svg, scene, cut, settings);
      scale.textContent = `${Number(bar.toPrecision(1))} ${scene.unit}`;
      scale.style.width = `${(100 * bar) / this.width}%`;
      const axis = greatest([0, 1, 2], (each) => Math.abs(plane.normal[each]));
      if (scene.hasFrames)
        place.textContent = say("frame {number}", { number: this.frameAt(cursor) + 1 });
      else if (!scene.isFlat && !plane.through)
        place.textContent = `${"xyz"[axis]} = ${cursor[axis].toFixed(1)} ${scene.unit}`;
    }
  }
}

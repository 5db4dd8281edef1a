// One view of the viewer: a plane's canvas, the lines over it, and its caption.

import { add, element, greatest, rounded, say, times } from "./basics.js";
import { paintLines } from "./lines.js";
import { blockAt } from "./painting.js";
import { sideOfPatient } from "./scene.js";

const UNSEEN_PIXELS = 384; // of a view that is not on the screen yet
const BLOCK_PIXELS = 480; // a report's own images have no more detail than this

export class View {
  /** @param {import("./viewer.js").Viewer} viewer @param {Plane} plane */
  constructor(viewer, plane) {
    this.viewer = viewer;
    this.plane = plane;
    const { scene } = viewer;
    this.canStep = !plane.through && (!scene.isFlat || scene.hasFrames);
    this.figure = element(viewer.views, "figure", "", `view ${plane.name}`);
    const frame = element(this.figure, "div", "", "frame");
    this.frame = Object.assign(frame, { tabIndex: 0, role: "img", ariaLabel: plane.title });
    this.canvas = element(frame, "canvas");
    this.svg = frame.appendChild(document.createElementNS("http://www.w3.org/2000/svg", "svg"));
    const edges = {
      left: times(plane.across, -1),
      right: plane.across,
      top: times(plane.down, -1),
      bottom: plane.down,
    };
    for (const [edge, direction] of plane.hasSides ? Object.entries(edges) : [])
      element(frame, "span", sideOfPatient(direction), `side ${edge}`);
    this.scale = element(frame, "span", "", "scale");
    this.note = element(frame, "span", "", "note");
    this.readout = element(frame, "span", "", "readout");
    /** @type {MouseEvent} */
    this.pointer = null;
    this.addCaption();
  }

  addCaption() {
    const { viewer, plane } = this;
    const caption = element(this.figure, "figcaption");
    const button = (text, title, onclick, className = "") =>
      Object.assign(element(caption, "button", text, className), {
        type: "button",
        title,
        ariaLabel: title,
        onclick,
      });
    element(caption, "b", plane.title);
    this.place = element(caption, "span", "", "place");
    const [first, last] = viewer.slicesOf(plane) ?? [];
    if (this.canStep && last > first) {
      this.slider = Object.assign(element(caption, "input"), {
        type: "range",
        min: first,
        max: last,
        ariaLabel: plane.title,
        oninput: () => viewer.step(plane, this.slider.valueAsNumber - viewer.sliceOf(plane)),
      });
    }
    if (this.canStep) {
      button("‹", say("Previous slice"), () => viewer.step(plane, -1));
      button("›", say("Next slice"), () => viewer.step(plane, 1));
    }
    button("⤢", say("Make this view large"), () => viewer.enlarge(this), "enlarge");
  }

  // The viewer's `width` is that of a view's shorter side.
  /** @returns {Cut} */
  cut() {
    const { clientWidth, clientHeight } = this.frame;
    const size = clientHeight ? [clientWidth, clientHeight] : [UNSEEN_PIXELS, UNSEEN_PIXELS];
    const sharpness = this.viewer.scene.image
      ? Math.min(devicePixelRatio, 2)
      : Math.min(1, BLOCK_PIXELS / Math.min(...size));
    const [columns, rows] = size.map((side) => Math.max(1, Math.round(side * sharpness)));
    const { width } = this.viewer;
    const centre = this.viewer.centreOf(this.plane);
    return { ...this.plane, centre, width, columns, rows, side: width / Math.min(columns, rows) };
  }

  // How long a pixel of the screen is.
  get pixel() {
    const { clientWidth, clientHeight } = this.frame;
    return this.viewer.width / (Math.min(clientWidth, clientHeight) || UNSEEN_PIXELS);
  }

  /** @param {MouseEvent} event */
  pointAt(event) {
    const { left, top, width, height } = this.frame.getBoundingClientRect();
    const { across, down } = this.plane;
    const [u, v] = [event.clientX - left - width / 2, event.clientY - top - height / 2];
    const centre = this.viewer.centreOf(this.plane);
    return add(centre, add(times(across, u * this.pixel), times(down, v * this.pixel)));
  }

  /** @param {Settings} settings */
  paint(settings) {
    const { scene } = this.viewer;
    const { image } = scene;
    const cut = this.cut();
    const place = image?.placeOf(cut);
    const slice = place ? image.sliceAt(place) : null;
    const isAwaited = Boolean(place && !slice && image.holds(place));
    this.frame.ariaBusy = String(isAwaited);
    if (this.slider) this.slider.value = this.viewer.sliceOf(this.plane);
    this.note.textContent = this.noteOn(cut, isAwaited);
    // The slice before it stays, with its own lines, so that nothing flickers or misleads.
    if (isAwaited && this.slice) return;
    this.slice = slice;
    if (slice && this === this.viewer.large)
      image.fetchAhead(place, this.viewer.direction(place[0]));

    const masks = scene.shapes.filter((shape) => shape.mask).map((shape) => shape.role);
    const { level, window, showsShapes } = settings;
    const key = JSON.stringify([cut, slice?.key, level, window, showsShapes, masks]);
    if (key !== this.painted) this.viewer.paintView(this.canvas, cut, settings, slice);
    this.painted = key;
    paintLines(this.svg, scene, cut, settings);
    this.writeCaption();
    this.read();
  }

  noteOn(cut, isAwaited) {
    const { image, blocks } = this.viewer.scene;
    if (isAwaited && image.hasFailed)
      return say("This slice could not be loaded. You may have to sign in again.");
    if (isAwaited) return this.slice ? "" : say("Loading the image…");
    if (image?.placeOf(cut) || !blocks.length) return "";
    if (blockAt(blocks, cut.centre)?.isReduced) return say("Reduced image");
    const reach = times(add(cut.across, cut.down), cut.width / 2);
    const corners = [reach, times(reach, -1)].map((each) => add(cut.centre, each));
    const isWhole = corners.every((corner) => !blockAt(blocks, corner)?.isReduced);
    return isWhole ? "" : say("Reduced image, except near the lesion");
  }

  writeCaption() {
    const { viewer, plane } = this;
    const { scene, cursor, width } = viewer;
    const power = 10 ** Math.floor(Math.log10(width / 4));
    const bar = [5, 2, 1].map((factor) => factor * power).find((each) => each <= width / 4);
    this.scale.textContent = `${Number(bar.toPrecision(1))} ${scene.unit}`;
    this.scale.style.width = `${bar / this.pixel}px`;
    const axis = greatest([0, 1, 2], (each) => Math.abs(plane.normal[each]));
    const last = viewer.slicesOf(plane)?.[1];
    const number = viewer.sliceOf(plane) + 1;
    if (scene.hasFrames) this.place.textContent = say("frame {number}", { number });
    else if (this.canStep) {
      const count = scene.image ? `${number}/${last + 1} · ` : "";
      this.place.textContent = `${count}${"xyz"[axis]} = ${cursor[axis].toFixed(1)} ${scene.unit}`;
    }
  }

  // The value under the pointer. A report's own images are compressed, so theirs is only near.
  read() {
    const { scene, greys } = this.viewer;
    this.readout.textContent = "";
    if (!this.pointer) return;
    const point = this.pointAt(this.pointer);
    const block = this.slice ? null : blockAt(scene.blocks, point);
    const value = this.slice?.at(point) ?? block?.at(...block.grid.toIndex(point)) ?? NaN;
    const place = point.slice(0, scene.isFlat ? 2 : 3).map((each) => each.toFixed(1));
    const exact = Number.isInteger(value) ? value : Number(value.toPrecision(5));
    const text = `${block ? `≈ ${rounded(value)}` : exact}${greys?.isCT ? " HU" : ""} · `;
    this.readout.textContent = `${Number.isNaN(value) ? "" : text}${place.join(", ")} ${scene.unit}`;
  }
}

// What the mouse and the keyboard do in a view.

import { length, minus, times } from "./basics.js";

const CLICK_PIXELS = 3;
const WINDOW_PIXELS = 250; // a drag this far doubles the width, or moves the level by the width
const WHEEL_PIXELS = 40; // a touchpad sends many small steps
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const SLICES = { ArrowUp: 1, ArrowDown: -1, PageUp: 5, PageDown: -5 };

/** @param {import("./view.js").View} view */
export function listenTo(view) {
  const { viewer, frame, plane } = view;
  let turned = 0;
  frame.onwheel = (event) => {
    event.preventDefault();
    if (event.ctrlKey || !view.canStep)
      return viewer.zoom(event.deltaY > 0 ? 1.15 : 1 / 1.15, view.pointAt(event));
    turned += event.deltaMode ? Math.sign(event.deltaY) * WHEEL_PIXELS : event.deltaY;
    if (Math.abs(turned) < WHEEL_PIXELS) return;
    viewer.step(plane, Math.sign(turned));
    turned = 0;
  };
  frame.onkeydown = (event) => {
    if (event.shiftKey && event.key in ARROWS)
      viewer.pan(plane, times(ARROWS[event.key], viewer.width / 10));
    else if (view.canStep && event.key in SLICES) viewer.step(plane, SLICES[event.key]);
    else if (["+", "=", "-"].includes(event.key) && !event.ctrlKey)
      viewer.zoom(event.key === "-" ? 1.3 : 1 / 1.3);
    else if (event.key === " " && viewer.scene.hasFrames) viewer.play(!viewer.playing);
    else return;
    event.preventDefault();
  };
  frame.oncontextmenu = (event) => event.preventDefault();
  frame.addEventListener("pointermove", (event) => {
    view.pointer = event;
    view.read();
  });
  frame.onpointerleave = () => {
    view.pointer = null;
    view.read();
  };
  frame.onpointerdown = (press) => follow(view, press);
}

// A press that does not move is a click, which moves the other views there.
function follow(view, press) {
  const { viewer, frame } = view;
  const drag = dragOf(view, press);
  let isDragging = false;
  frame.setPointerCapture(press.pointerId);
  frame.onpointermove = (move) => {
    isDragging ||=
      Math.hypot(move.clientX - press.clientX, move.clientY - press.clientY) >= CLICK_PIXELS;
    if (isDragging) drag(view.pointAt(move), false, move);
  };
  frame.onpointerup = frame.onpointercancel = (release) => {
    frame.onpointermove = frame.onpointerup = frame.onpointercancel = null;
    if (release.type !== "pointerup" || (!isDragging && press.button)) return;
    if (!isDragging) return viewer.moveCursor(view.pointAt(release));
    if (!press.button) viewer.takeNextDrag(null);
    drag(view.pointAt(release), true, release);
  };
}

/** @returns {Drag} */
function dragOf(view, event) {
  const { viewer, plane } = view;
  const press = { point: view.pointAt(event), plane, pixel: view.pixel };
  const tool = [viewer.controls.tool.value, "move", "window"][event.button] ?? "move";
  if (!event.button && viewer.nextDrag) return viewer.nextDrag(press);
  if (tool === "window" && viewer.greys) return windowing(viewer, event);
  if (tool === "ruler") return ruling(viewer, press);
  return (!event.button && viewer.grab?.(press)) || panning(view, event);
}

/** @returns {Drag} */
function panning(view, last) {
  return (_point, _isDone, move) => {
    const moved = [last.clientX - move.clientX, last.clientY - move.clientY];
    last = move;
    view.viewer.pan(view.plane, times(moved, view.pixel));
  };
}

// To the right is wider, and down is darker.
/** @returns {Drag} */
function windowing(viewer, press) {
  const { level, window } = viewer.settings();
  return (_point, _isDone, move) => {
    const across = (move.clientX - press.clientX) / WINDOW_PIXELS;
    const down = (move.clientY - press.clientY) / WINDOW_PIXELS;
    viewer.setWindow([level + down * window, window * 2 ** across]);
  };
}

/** @returns {Drag} */
function ruling(viewer, { point: start, plane }) {
  return (end) => {
    viewer.ruler = { start, end, plane: plane.name, length: length(minus(end, start)) };
    viewer.paint();
  };
}

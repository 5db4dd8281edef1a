// The drags that measure a lesion, move it and resize it. An outline has a centre and three sides.

import { add, dot, greatest, length, midway, minus, times } from "./basics.js";

const GRIP_PIXELS = 6;
const AXES = [0, 1, 2];
const rounded = (vector) => vector.map((value) => Math.round(value * 100) / 100);
const toTenths = (value) => Math.round(value * 10) / 10;
const outlineOf = (centre, sides) => ({ centre: rounded(centre), sides: rounded(sides) });
/** @type {(plane: Plane) => number} */
const depthAxis = (plane) => greatest(AXES, (axis) => Math.abs(plane.normal[axis]));

// From end to end of a diameter, or from corner to corner. A box keeps the depth that it had.
export function marking(dimensions, isBox, earlier, take) {
  /** @type {(press: Press) => Drag} */
  return ({ point: start, plane }) =>
    (point, isDone) => {
      const centre = midway(start, point);
      const span = minus(point, start);
      const sides = isBox ? span.map(Math.abs) : AXES.map(() => toTenths(length(span)));
      const axis = depthAxis(plane);
      if (isBox) sides[axis] = earlier?.sides[axis] || Math.max(...sides);
      if (dimensions === 2) sides[2] = centre[2] = 0;
      if (length(span) > 0) take(outlineOf(centre, sides), isDone);
    };
}

/** A press on the edge resizes, and one inside moves. @returns {Drag | null} */
export function adjusting({ centre, sides }, isBox, { point, plane, pixel }, take) {
  const offset = minus(point, centre);
  const axis = depthAxis(plane);
  const grip = Math.min(GRIP_PIXELS * pixel, Math.max(...sides) / 5);
  const height = Math.abs(dot(offset, plane.normal));
  if (sides[axis] && height > Math.max(sides[axis], plane.step) / 2) return null;
  const inPlane = AXES.filter((each) => each !== axis);
  const across = (from) => length(minus(from, times(plane.normal, dot(from, plane.normal))));
  const beyond = isBox
    ? inPlane.map((each) => Math.abs(offset[each]) - sides[each] / 2)
    : [across(offset) - sides[0] / 2];
  if (Math.max(...beyond) > grip) return null;
  if (Math.max(...beyond) < -grip)
    return (to) => take(outlineOf(add(centre, minus(to, point)), sides));
  if (!isBox) {
    const diameter = (to) => toTenths(2 * across(minus(to, centre)));
    return (to) =>
      take(
        outlineOf(
          centre,
          sides.map((side) => side && diameter(to)),
        ),
      );
  }
  const edges = inPlane.filter((_, at) => beyond[at] >= -grip);
  return (to) => {
    const [middle, lengths] = [[...centre], [...sides]];
    for (const each of edges) {
      const fixed = centre[each] - (Math.sign(offset[each]) * sides[each]) / 2;
      middle[each] = (fixed + to[each]) / 2;
      lengths[each] = Math.abs(to[each] - fixed);
    }
    take(outlineOf(middle, lengths));
  };
}

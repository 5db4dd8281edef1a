// What the viewer shows of one row: its shapes, its planes, and where it opens.
//
// A shape has a `side` and a `role` (own, partner or context), and one of: a mask, rings, a box, or a
// centre with or without a radius. Every plane is a true cut, so nothing is drawn where it is not.

import {
  add,
  cross,
  dot,
  greatest,
  length,
  midway,
  minus,
  ofLengthOne,
  say,
  times,
} from "./basics.js";
import { Grid, Mask } from "./volumes.js";

const WORLD = [
  [1, 0, 0],
  [0, 1, 0],
  [0, 0, 1],
];
// `across` points to the right of the screen, and `down` to its bottom.
const anatomicalPlanes = () => [
  { name: "axial", title: say("Axial"), across: [1, 0, 0], down: [0, 1, 0], normal: [0, 0, 1] },
  {
    name: "coronal",
    title: say("Coronal"),
    across: [1, 0, 0],
    down: [0, 0, -1],
    normal: [0, 1, 0],
  },
  {
    name: "sagittal",
    title: say("Sagittal"),
    across: [0, 1, 0],
    down: [0, 0, -1],
    normal: [1, 0, 0],
  },
];

// The side of the patient that a direction points to.
export function sideOfPatient(direction) {
  const axis = greatest([0, 1, 2], (each) => Math.abs(direction[each]));
  const sides = [
    [say("R (right)"), say("L (left)")],
    [say("A (front)"), say("P (back)")],
    [say("I (feet)"), say("S (head)")],
  ];
  return sides[axis][Number(direction[axis] > 0)].split(" ")[0];
}

export async function masksOf(text) {
  const sketch = JSON.parse(text);
  const grid = new Grid(sketch.grid);
  return {
    grid,
    kept: sketch.kept,
    masks: await Promise.all(sketch.masks.map((each) => Mask.decode(grid, each))),
  };
}

// A lesion's shape, from its row's columns. `get` gives one column's value.
/** @returns {Promise<Shape | null>} */
export async function shapeOf(get, sketch, rings) {
  const shape = {
    side: get("side"),
    centre: get("x") === null ? null : [get("x"), get("y"), get("z") ?? 0],
  };
  if (sketch) {
    const { masks, kept } = await masksOf(sketch);
    // A result of format 1 kept one slice, with the partner's part of it.
    return { ...shape, mask: masks[0], beside: masks[1], kept };
  }
  if (rings) return { ...shape, rings };
  if (get("x_min") !== null) {
    const frame = get("frame") === null ? null : get("frame") - 1;
    const depth = get("z_min") === null ? [frame ?? 0, frame ?? 0] : [get("z_min"), get("z_max")];
    const box = [
      [get("x_min"), get("y_min"), depth[0]],
      [get("x_max"), get("y_max"), depth[1]],
    ];
    return { ...shape, box, frame, centre: midway(box[0], box[1]) };
  }
  if (get("geometry") !== "point") return null;
  return { ...shape, radius: shape.side === "reference" ? (get("size") ?? 0) / 2 : 0 };
}

function cornersOf(shape) {
  if (shape.mask) return shape.mask.corners();
  if (shape.rings) return shape.rings.flat().map(([x, y]) => [x, y, 0]);
  return (
    shape.box ?? [-1, 1].map((sign) => add(shape.centre, times([1, 1, 1], sign * shape.radius)))
  );
}

// The least and the greatest coordinate of some points.
function boundsOf(points) {
  return [Math.min, Math.max].map((pick) =>
    points.reduce((bound, point) => bound.map((value, axis) => pick(value, point[axis]))),
  );
}

export function widthOf(shape) {
  const corners = cornersOf(shape);
  if (!corners.length) return 0;
  const [low, high] = boundsOf(corners);
  return Math.max(...minus(high, low));
}

/** @returns {Plane[]} */
function planesOf(grid, task, isFlat) {
  if (!isFlat) {
    const isInPatient = task.unit === "mm" && (grid?.placed ?? true);
    const titles = ["x–y", "x–z", "y–z"];
    return anatomicalPlanes().map((plane, at) => ({
      ...plane,
      hasSides: isInPatient,
      title: isInPatient ? plane.title : titles[at],
    }));
  }
  const [across, down, normal] = grid?.axes ?? WORLD;
  const asStored = { name: "image", title: say("Image"), across, down, normal };
  // A picture that a script saved has the identity of ITK, or that of NIfTI with no origin.
  const isDiagonal = (...signs) =>
    grid.axes.every((along, axis) => along[axis] * signs[axis] > 0.999);
  const isPicture = () =>
    grid.flatAxis === 2 && (isDiagonal(1, 1, 1) || (isDiagonal(-1, -1, 1) && !length(grid.origin)));
  const hasDirection = grid?.placed && !isPicture();
  if (task.frames || !hasDirection) return [asStored];
  // One slice of a volume: its own plane, turned as the nearest anatomical one.
  const flat = grid.axes[grid.flatAxis];
  const nearest = greatest(anatomicalPlanes(), (plane) => Math.abs(dot(plane.normal, flat)));
  const signed = grid.axes.flatMap((along) => [along, times(along, -1)]);
  const along = (wanted) => greatest(signed, (each) => dot(each, wanted));
  return [
    {
      ...nearest,
      hasSides: true,
      across: along(nearest.across),
      down: along(nearest.down),
      normal: flat,
    },
  ];
}

// The plane that holds both centres shows the distance between them at its true length.
function planeThrough(first, second) {
  const across = ofLengthOne(minus(second, first));
  const wanted = Math.abs(across[2]) > 0.7 ? [0, 1, 0] : [0, 0, -1];
  const down = ofLengthOne(minus(wanted, times(across, dot(wanted, across))));
  return {
    name: "centres",
    title: say("Through both centres"),
    across,
    down,
    normal: cross(across, down),
    through: midway(first, second),
  };
}

// Whether each plane through a point cuts the box round a shape.
function surrounds(shape, point) {
  const [low, high] = boundsOf([shape.centre, ...cornersOf(shape)]);
  return point.every((value, axis) => low[axis] <= value && value <= high[axis]);
}

function sharedPoint(reference, mark) {
  if (reference.mask && mark.mask) {
    const shared = reference.mask.without(reference.mask.without(mark.mask));
    return shared.runs.length ? shared.nearest(midway(reference.centre, mark.centre)) : null;
  }
  if (!(reference.box && mark.box)) return null;
  const low = reference.box[0].map((value, axis) => Math.max(value, mark.box[0][axis]));
  const high = reference.box[1].map((value, axis) => Math.min(value, mark.box[1][axis]));
  return low.every((value, axis) => value <= high[axis]) ? midway(low, high) : null;
}

// An image's own planes, each turned and named as the nearest anatomical one. If its slices are
// thick, the plane in which it was taken comes first.
function ownPlanes(planes, grid) {
  const signed = grid.axes.flatMap((along) => [along, times(along, -1)]);
  const own = planes.map((plane) => {
    const nearest = (wanted, among) => greatest(among, (each) => dot(each, wanted));
    const normal = nearest(plane.normal, signed);
    const inPlane = signed.filter((each) => Math.abs(dot(each, normal)) < 0.5);
    const across = nearest(plane.across, inPlane);
    const down = nearest(
      plane.down,
      inPlane.filter((each) => Math.abs(dot(each, across)) < 0.5),
    );
    return { ...plane, normal, across, down };
  });
  const thickness = (plane) => grid.sliceStep(plane.normal);
  const first = greatest(own, thickness);
  const isThick = thickness(first) > 1.5 * thickness(own[0]);
  return isThick ? [first, ...own.filter((plane) => plane !== first)] : own;
}

function settled(scene, task, grid, blocks, image) {
  const { shapes } = scene;
  grid ??= (image ?? blocks[0])?.grid;
  const hasDepth = task.dimensions !== 2 && grid?.flatAxis !== 2;
  const isFlat =
    task.frames || (shapes.some((shape) => shape.mask) ? grid.flatAxis >= 0 : !hasDepth);
  const isOfMasks = shapes.some((shape) => shape.mask);
  let planes = planesOf(isOfMasks || !isFlat || (image && task.frames) ? grid : null, task, isFlat);
  if (image && !isFlat) planes = ownPlanes(planes, image.grid);
  for (const plane of planes)
    plane.step =
      task.frames && !isOfMasks && !image
        ? 1
        : ((image?.grid ?? (isOfMasks ? grid : blocks.at(-1)?.grid))?.sliceStep(plane.normal) ?? 1);
  return Object.assign(scene, {
    grid,
    blocks,
    image,
    planes,
    isFlat,
    hasFrames: task.frames,
    unit: task.unit,
  });
}

// `own` is the row's shape. `other` is its partner or nearest, and `limit` the distance that a hit may have.
export function lesionScene({ own, other, context, limit, isClose, task, blocks, image }) {
  own.role = "own";
  if (own.beside) [other, context] = [other && { ...other, mask: own.beside }, []];
  const apart = other?.centre && own.centre ? length(minus(own.centre, other.centre)) : Infinity;
  // A far one would shrink the lesion to a dot. The text says how far it is.
  const isNear =
    other &&
    (isClose ||
      apart <= Math.max(3 * (limit ?? 0), 1.5 * widthOf(own), (widthOf(own) + widthOf(other)) / 2));
  const partner =
    isNear && (other.frame ?? null) === (own.frame ?? null)
      ? Object.assign(other, { role: "partner" })
      : null;
  const others = [...context, ...(other && !partner ? [other] : [])].map((shape) => ({
    ...shape,
    role: "context",
  }));
  const pair = partner ? [own, partner] : [own];
  const [reference, mark] = ["reference", "prediction"].map((side) =>
    pair.find((shape) => shape.side === side),
  );
  const scene = settled(
    { shapes: [...others, ...pair], kept: own.kept },
    task,
    [...pair, ...others].find((shape) => shape.mask)?.mask.grid,
    blocks,
    image,
  );
  if (reference?.centre && limit !== null)
    scene.limit = { centre: reference.centre, radius: limit };

  // It opens on the reference lesion: at the prediction's centre only if the views there show it.
  const first = reference ?? own;
  const inFirst = first.mask?.runs.length ? first.mask.nearest(first.centre) : first.centre;
  scene.showsCentre = Boolean(partner && task.testsInside && !own.kept);
  const isByCentre = partner && !own.kept && (scene.showsCentre || (scene.limit && !task.frames));
  scene.start =
    (isByCentre && surrounds(reference, mark.centre) && mark.centre) ||
    (partner && !own.kept && sharedPoint(reference, mark)) ||
    inFirst;
  if (partner && !scene.isFlat && !own.kept && apart > 1e-3)
    scene.planes.push(planeThrough(reference.centre, mark.centre));
  const extent = [
    scene.start,
    ...pair.flatMap(cornersOf),
    ...(scene.limit ? cornersOf(scene.limit) : []),
  ];
  return framed(scene, extent, image || blocks.length ? 2.4 : 1.5);
}

// A label's two masks, opened where they differ most: by area, or by distance.
/** @type {(sketch: {masks: Mask[], grid: Grid, kept: Vector[]}, byDistance: boolean, task: any, blocks: ImageBlock[], image?: FullImage) => Scene} */
export function regionScene(
  { masks: [reference, prediction], grid, kept },
  byDistance,
  task,
  blocks,
  image,
) {
  const shapes = [
    { side: "reference", role: "own", mask: reference },
    { side: "prediction", role: "partner", mask: prediction },
  ];
  const scene = settled({ shapes, kept }, task, grid, blocks, image);
  const errors = [
    [reference.without(prediction), prediction],
    [prediction.without(reference), reference],
  ];
  const wrong = new Mask(
    grid,
    errors.flatMap(([mask]) => mask.runs),
  );
  if (byDistance && wrong.runs.length && reference.runs.length && prediction.runs.length) {
    const farthest = errors
      .filter(([mask]) => mask.runs.length)
      .map(([mask, other]) => mask.farthestFrom(other));
    scene.start = greatest(farthest, (each) => each.distance).point;
  } else {
    scene.start = (wrong.runs.length ? wrong : reference).widest(scene.planes[0].normal);
  }
  return framed(scene, shapes.flatMap(cornersOf), image || blocks.length ? 1.8 : 1.25);
}

// A drawn lesion of a case under review, or null for a point or a box.
export async function shapeOfDrawn({ sketch, rings }) {
  if (sketch) return { mask: (await masksOf(sketch)).masks[0] };
  return rings ? { rings } : null;
}

// A whole case for its reviewer, who puts in the shapes.
/** @returns {Scene} */
export function caseScene(drawn, start, task, image) {
  const shapes = drawn.filter(Boolean);
  const grid = shapes.find((shape) => shape.mask)?.mask.grid;
  const scene = settled({ shapes, start, opensWhole: Boolean(image) }, task, grid, [], image);
  const width = image
    ? image.grid.size[0] * image.grid.spacing[0]
    : task.unit === "mm"
      ? 200
      : 1000;
  return Object.assign(scene, { middle: start, width });
}

/** @returns {Scene} */
function framed(scene, extent, margin) {
  const [low, high] = boundsOf(extent);
  const sides = minus(high, low).slice(0, scene.hasFrames ? 2 : 3);
  // An image is shown with enough round the lesion to tell where it is.
  const image = (scene.image ?? scene.blocks[0])?.grid;
  const around = image
    ? Math.min(scene.unit === "px" ? 200 : scene.isFlat ? 90 : 48, image.size[0] * image.spacing[0])
    : 0;
  const least = Math.max(around, scene.unit === "mm" ? 10 : 20);
  return Object.assign(scene, {
    middle: midway(low, high),
    width: Math.max(margin * Math.max(...sides), least),
  });
}

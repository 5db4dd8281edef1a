// The types that the scripts share. Only the type check reads this file.

type Vector = number[];
type Grid = import("./volumes.js").Grid;
type Mask = import("./volumes.js").Mask;
type ImageBlock = import("./volumes.js").ImageBlock;
type FullImage = import("./full_image.js").FullImage;
type Slice = import("./full_image.js").Slice;

/** It has one of: a mask, rings, a box, or a centre with or without a radius. */
interface Shape {
  side: string;
  role?: string;
  centre?: Vector;
  mask?: Mask;
  beside?: Mask;
  rings?: Vector[][];
  box?: Vector[];
  radius?: number;
  frame?: number;
  kept?: Vector[];
  title?: string;
  isGone?: boolean;
}

/** `across` points to the right of the screen, and `down` to its bottom. */
interface Plane {
  name: string;
  title: string;
  across: Vector;
  down: Vector;
  normal: Vector;
  step?: number;
  through?: Vector;
  hasSides?: boolean;
}

/** The part of a plane that a view shows. `width` is its shorter side, and `side` a pixel's. */
interface Cut extends Plane {
  centre: Vector;
  width: number;
  columns: number;
  rows: number;
  side: number;
}

/** Where a drag begins. `pixel` is the length of one on the screen. */
interface Press {
  point: Vector;
  plane: Plane;
  pixel: number;
}

type Drag = (point: Vector, isDone: boolean, event: MouseEvent) => void;

interface Scene {
  shapes: Shape[];
  planes: Plane[];
  blocks: ImageBlock[];
  image?: FullImage;
  opensWhole?: boolean;
  grid?: Grid;
  kept?: Vector[];
  limit?: { centre: Vector; radius: number };
  start: Vector;
  middle: Vector;
  width: number;
  unit: string;
  isFlat: boolean;
  hasFrames: boolean;
  showsCentre?: boolean;
}

interface Settings {
  level: number;
  window: number;
  showsShapes: boolean;
  cursor: Vector;
  ruler?: { start: Vector; end: Vector; plane: string; length: number };
}

type Painter = (picture: ImageData, scene: Scene, cut: Cut) => void;

declare function SwaggerUIBundle(options: object): void;

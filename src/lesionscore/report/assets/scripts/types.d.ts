// The types that the scripts share. Only the type check reads this file.

type Vector = number[];
type Grid = import("./volumes.js").Grid;
type Mask = import("./volumes.js").Mask;
type ImageBlock = import("./volumes.js").ImageBlock;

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
  isClicked?: boolean;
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

/** The square of a plane that a view shows. */
interface Cut extends Plane {
  centre: Vector;
  width: number;
}

interface Scene {
  shapes: Shape[];
  planes: Plane[];
  blocks: ImageBlock[];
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
}

type Painter = (picture: ImageData, scene: Scene, cut: Cut) => void;

declare function SwaggerUIBundle(options: object): void;

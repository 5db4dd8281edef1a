// The few cases that an upload's preview draws.

import { byId } from "./basics.js";
import { IMAGES, Listing, sceneOf } from "./listing.js";
import { Viewer } from "./viewer.js";

const viewer = new Viewer(byId("viewer"));
const buttons = [...byId("drawn").children];
const drawing = await (await fetch(`${location.pathname}/picture`)).json();
const list = new Listing(drawing.name, drawing.listing);
for (const [caseId, blocks] of drawing.images) IMAGES.set(caseId, blocks);

async function show(chosen) {
  for (const button of buttons) button.ariaPressed = String(button === chosen);
  const scene = await sceneOf(list, Number(chosen.dataset.row));
  byId("viewer").hidden = !scene;
  if (scene) viewer.show(scene);
}
for (const button of buttons) button.onclick = () => show(button);
show(buttons[0]);

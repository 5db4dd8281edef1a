// One case of a queue: its image in the viewer, and a card for each lesion, place and mark.

import { byId, PAGE_DATA, say } from "./basics.js";
import { Cards } from "./cards.js";
import { FullImage } from "./full_image.js";
import { adjusting, marking } from "./marking.js";
import { caseScene, shapeOfDrawn } from "./scene.js";
import { Viewer } from "./viewer.js";

const { form: given, keptAs } = PAGE_DATA;
const form = byId("answer");
const isEditable = byId("cards").dataset.editable === "true";
export const viewer = new Viewer(byId("viewer"));
const cards = new Cards(byId("cards"), given, isEditable);
let drawnShapes = [];

function tell(text, kind = "") {
  const said = byId("said");
  Object.assign(said, { textContent: text, hidden: !text, className: `notice ${kind}` });
}

function drawShapes() {
  if (!viewer.scene) return;
  viewer.scene.shapes = cards.shapes(drawnShapes, viewer.scene);
  viewer.paint();
}

// An answer that is not saved outlives a reload, and a sign-in that has expired.
const answer = () => ({ seen: given.seen, cards: cards.all, comment: form.comment.value });

function keep() {
  sessionStorage.setItem(keptAs, JSON.stringify(answer()));
}

function takeUpKept() {
  const kept = JSON.parse(sessionStorage.getItem(keptAs));
  form.comment.value = given.comment;
  if (!kept) return;
  if (kept.seen !== given.seen) {
    sessionStorage.removeItem(keptAs);
    return tell(say("The case has changed since, so your unsaved answer was dropped."));
  }
  cards.restore(kept.cards);
  form.comment.value = kept.comment;
  tell(say("Your unsaved answer is back. Check it, and save it."));
}

// `card` is the one to measure. Without one, the drag marks a new lesion.
function measure(card) {
  const isBox = (card?.geometry ?? given.adds) === "box";
  tell(
    isBox
      ? say("Drag in a view, from one corner of the lesion to the other.")
      : say("Drag in a view, across the lesion's diameter."),
  );
  viewer.takeNextDrag(
    marking(given.dimensions, isBox, card && cards.outlineOf(card), (outline, isDone) => {
      card ??= cards.addMark();
      cards.setOutline(card, outline);
      if (isDone) tell("");
    }),
  );
}

async function save(event) {
  event.preventDefault();
  const open = cards.firstUnanswered();
  if (open) {
    cards.choose(open);
    return tell(say("Answer this question first."), "stop");
  }
  const unchanged = cards.firstUncorrected();
  if (unchanged) {
    cards.choose(unchanged);
    return tell(
      say("Nothing is changed on this card. Change something, or choose “Correct”."),
      "stop",
    );
  }
  keep();
  byId("save").disabled = true;
  try {
    const response = await fetch(location.pathname, {
      method: "POST",
      headers: { "Content-Type": "application/json", "X-CSRF-Token": PAGE_DATA.csrf },
      body: JSON.stringify(answer()),
    });
    // Loading the page again leads through the sign-in, and back to the answer that is kept.
    if (response.redirected || response.status === 403) return location.reload();
    const said = await response.json();
    if (response.ok) {
      sessionStorage.removeItem(keptAs);
      return location.assign(said.next);
    }
    cards.blame(said.card);
    tell(said.message, "stop");
  } catch {
    tell(say("The server did not take your answer. It is kept here: save it again."), "stop");
  }
  byId("save").disabled = false;
}

async function showPicture() {
  const picture = await (await fetch(`${location.pathname}/picture`)).json();
  const image = picture.grid && new FullImage(picture.grid, `${location.pathname}/slice?`);
  drawnShapes = await Promise.all(picture.lesions.map(shapeOfDrawn));
  cards.setUnits(picture.task);
  const scene = caseScene(drawnShapes, cards.placeOf(cards.chosen), picture.task, image);
  scene.shapes = cards.shapes(drawnShapes, scene);
  Object.assign(byId("picture-state"), { hidden: Boolean(image), textContent: picture.problem });
  viewer.show(scene);
}

cards.onChoice = (card) => {
  drawShapes();
  if (viewer.scene) viewer.goTo(cards.placeOf(card, drawnShapes));
};
if (isEditable) {
  takeUpKept();
  cards.onChange = () => {
    keep();
    drawShapes();
  };
  cards.onMeasure = measure;
  byId("mark").onclick = () => measure(null);
  form.comment.oninput = keep;
  form.onsubmit = save;
  viewer.grab = (press) => {
    const card = cards.chosen;
    const outline = cards.isDragged(card) && cards.outlineOf(card);
    const isBox = (card?.geometry ?? given.adds) === "box";
    return outline && adjusting(outline, isBox, press, (moved) => cards.setOutline(card, moved));
  };
}
addEventListener("pageshow", (event) => event.persisted && location.reload());
showPicture().catch(() => {
  byId("picture-state").textContent = say("The picture could not be loaded. Load the page again.");
});

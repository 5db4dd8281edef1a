// One item of a queue: its picture in the viewer, and the fields that its answer needs.

import { byId, PAGE_DATA } from "./basics.js";
import { IMAGES, Listing, sceneOf } from "./listing.js";
import { Viewer } from "./viewer.js";

const viewer = new Viewer(byId("viewer"));
const form = byId("answer");

async function showPicture() {
  const { list, images, problems } = await (await fetch(`${location.pathname}/picture`)).json();
  for (const [caseId, blocks] of images) IMAGES.set(caseId, blocks);
  viewer.show(await sceneOf(new Listing("lesions", list), 0));
  Object.assign(byId("picture-state"), {
    hidden: images.length > 0,
    textContent: problems.join(" ") || PAGE_DATA.absent,
  });
}

function showFields() {
  const { answer, attribute } = form.elements;
  for (const part of form.querySelectorAll("[data-for]"))
    part.hidden = !part.dataset.for.split(" ").includes(answer.value);
  if (answer.value === "missed_lesion" && form.dataset.class) attribute.value = form.dataset.class;
  for (const part of form.querySelectorAll("[data-attribute]"))
    part.hidden = part.dataset.attribute !== attribute.value;
}

const valueField = () => form.querySelector("[data-attribute]:not([hidden]) :is(select, input)");

if (form) {
  showFields();
  const [field, earlier] = [valueField(), form.dataset.value];
  if (field?.options)
    for (const option of field.options) option.selected = earlier.split(";").includes(option.value);
  else if (field) field.value = earlier;
  form.onchange = showFields;
  form.onsubmit = () => {
    const own = valueField();
    form.elements.value.value = !own?.checkVisibility()
      ? ""
      : own.options
        ? [...own.selectedOptions].map((option) => option.value).join(";")
        : own.value;
  };
  viewer.onPoint = (point) => {
    if (!form.elements.x?.checkVisibility()) return;
    ["x", "y", "z"].forEach((axis, at) => {
      if (form.elements[axis]) form.elements[axis].value = point[at].toFixed(1);
    });
    const clicked = { side: "prediction", role: "own", centre: point, radius: 0, isClicked: true };
    viewer.scene.shapes = [...viewer.scene.shapes.filter((shape) => !shape.isClicked), clicked];
    viewer.paint();
  };
}
showPicture().catch(() => (byId("picture-state").textContent = PAGE_DATA.failed));

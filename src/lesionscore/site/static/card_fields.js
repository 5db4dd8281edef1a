// The fields of a card: its choices, and an attribute's value beside its label.

import { element } from "./basics.js";

const NO_CLASS = "None";
const textOf = (value) => [value ?? ""].flat().sort().join(";");
const valuesOf = (card) => ({ ...card.labels, ...card.finding?.values });
const applies = ({ needs }, values) =>
  Object.entries(needs).every(
    ([other, allowed]) => !values[other] || allowed.includes(values[other]),
  );

export function addChoices(parent, name, choices, type = "radio") {
  const row = element(parent, "div", "", "choices");
  for (const { value, title, isChecked, act } of choices) {
    const label = element(row, "label", "", "inline");
    const checked = Boolean(isChecked);
    const id = `${name}-${value}`;
    Object.assign(element(label, "input"), { type, name, id, value, checked, onchange: act });
    label.append(` ${title}`);
  }
}

// A card's changes with one more. What no longer applies, such as a benign lesion's stage, goes.
export function withValue(attributes, card, name, value) {
  const values = { ...valuesOf(card), [name]: value };
  for (const each of attributes)
    if (name in each.needs && !applies(each, values)) values[each.name] = "";
  return Object.fromEntries(
    Object.entries(values).filter(([each, own]) => textOf(own) !== textOf(card.labels?.[each])),
  );
}

function addClasses(parent, id, { title, choices }, chosen, set) {
  const group = element(parent, "fieldset");
  const legend = element(group, "legend", title);
  const toggled = (value) =>
    chosen.includes(value)
      ? chosen.filter((each) => each !== value)
      : [...chosen.filter((each) => each !== NO_CLASS && value !== NO_CLASS), value];
  const boxes = choices.map(([value, title]) => ({
    value,
    title,
    isChecked: chosen.includes(value),
    act: () => set(toggled(value)),
  }));
  addChoices(group, id, boxes, "checkbox");
  return legend;
}

function addField(parent, id, { name, title, kind, choices }, value, set) {
  const label = element(parent, "label", "", "field");
  const caption = element(label, "span", title);
  const field = Object.assign(element(label, choices.length ? "select" : "input"), { id, name });
  for (const [each, title] of choices.length ? [["", ""], ...choices] : [])
    element(field, "option", title).value = each;
  if (kind === "measurement") Object.assign(field, { type: "number", step: "any" });
  field.value = value;
  // What is typed must not draw the cards anew, or the next click would miss its target.
  if (choices.length) field.onchange = () => set(field.value);
  else
    field.oninput = () =>
      set(kind === "measurement" ? Number(field.value) || "" : field.value, true);
  return caption;
}

export function addAttributes(parent, id, attributes, card, set) {
  const values = valuesOf(card);
  for (const attribute of attributes.filter((each) => applies(each, values))) {
    const { name, kind } = attribute;
    const add = kind === "multilabel" ? addClasses : addField;
    const value = values[name] || (kind === "multilabel" ? [] : "");
    const caption = add(parent, `${id}-${name}`, attribute, value, (own, isTyped) =>
      set(name, own, isTyped),
    );
    caption.classList.toggle(
      "differs",
      Boolean(card.labels) && name in (card.finding?.values ?? {}),
    );
  }
}

// A card for each labelled lesion, each place in question, and each lesion that the reviewer marks.
//
// A card's `finding` has only what differs from the label, as review/records.py describes it.

import { add, element, minus, rounded, say, times } from "./basics.js";
import { addAttributes, addChoices, withValue } from "./card_fields.js";

const isLabelled = (card) => card.lesion !== undefined;
const isMark = (card) => !isLabelled(card) && card.item === undefined;
const isChanged = ({ outline, redraw, values, is_primary }) =>
  Boolean(outline || redraw || is_primary || Object.keys(values ?? {}).length);

export class Cards {
  /** @type {(card: any) => void} */
  onChoice = () => {};
  /** @type {(card: any) => void} */
  onMeasure = () => {};
  onChange = () => {};

  constructor(root, given, isEditable) {
    this.root = root;
    this.given = given;
    this.isEditable = isEditable;
    this.task = { unit: "", sizeUnit: "" };
    this.restore(given.cards);
  }

  restore(cards) {
    // The server's questions are today's. Only the findings come from the kept answer.
    const isSame = (a, b) => a.lesion === b.lesion && a.item === b.item;
    const fixed = this.given.cards.filter((card) => !isMark(card));
    this.all = [
      ...fixed.map((card) => ({ ...card, finding: cards.find((it) => isSame(it, card))?.finding })),
      ...cards.filter(isMark),
    ];
    const opened = this.all.find((card) => card.number === this.given.opened);
    this.chosen =
      opened ?? this.firstUnanswered() ?? this.all.find((card) => card.isQuestion) ?? this.all[0];
    this.show();
  }

  setUnits(task) {
    this.task = task;
    this.show();
  }

  firstUnanswered() {
    return this.all.find((card) => card.isQuestion && !card.finding);
  }

  firstUncorrected() {
    return this.all.find(
      (card) => card.isBeingChanged && card.finding?.exists && !isChanged(card.finding),
    );
  }

  outlineOf(card) {
    return card.finding?.outline ?? card.outline ?? null;
  }

  placeOf(card, drawn = []) {
    const centre = this.outlineOf(card)?.centre ?? card.place;
    const mask = drawn[card.lesion]?.mask;
    return mask?.runs.length ? mask.nearest(centre) : centre;
  }

  isDragged(card) {
    if (!card || card.isIgnored) return false;
    return isLabelled(card)
      ? card.isDragged && card.finding?.exists !== false
      : card.finding?.exists;
  }

  choose(card) {
    this.chosen = card;
    this.show();
    this.root.querySelector(".chosen")?.scrollIntoView({ block: "nearest" });
    this.onChoice(card);
  }

  blame(at) {
    if (at === null) return;
    this.choose(this.all[at]);
    this.root.querySelector(".chosen").classList.add("faulty");
  }

  addMark() {
    this.chosen = { finding: { exists: true } };
    this.all.push(this.chosen);
    return this.chosen;
  }

  change(card, finding) {
    card.finding = finding;
    this.chosen = card;
    this.show();
    this.onChange();
  }

  amend(card, changes) {
    this.change(card, { ...card.finding, exists: true, ...changes });
  }

  setOutline(card, outline) {
    this.amend(card, { outline });
  }

  titleOf(card) {
    const kind = (each) => (isLabelled(each) ? 0 : isMark(each) ? 2 : 1);
    const number = this.all.filter((each) => kind(each) === kind(card)).indexOf(card) + 1;
    return [
      say("Lesion {number}", { number }),
      say("Place {number}", { number }),
      say("Missed lesion {number}", { number }),
    ][kind(card)];
  }

  /** @returns {Shape[]} */
  shapes(drawn, scene) {
    return this.all.flatMap((card) => {
      const outline = this.outlineOf(card);
      const isFound = card.finding?.exists && card.finding.outline;
      const shape = {
        side: isFound ? "found" : isLabelled(card) ? "reference" : "prediction",
        role: card === this.chosen ? "own" : "context",
        isGone: card.finding?.exists === false,
        title: this.titleOf(card),
        centre: outline?.centre ?? card.place,
      };
      if (drawn[card.lesion]) return { ...shape, ...drawn[card.lesion] };
      if (!outline?.sides[0]) return { ...shape, radius: 0 };
      if ((card.geometry ?? this.given.adds) !== "box" || scene.hasFrames)
        return { ...shape, radius: outline.sides[0] / 2 };
      const half = times(outline.sides, 0.5);
      return { ...shape, box: [minus(outline.centre, half), add(outline.centre, half)] };
    });
  }

  show() {
    const focused = this.root.contains(document.activeElement) && document.activeElement.id;
    const { scrollTop } = this.root;
    this.root.replaceChildren();
    const urgency = (card) => (card.isQuestion ? 0 : isMark(card) ? 1 : 2);
    for (const card of [...this.all].sort((a, b) => urgency(a) - urgency(b))) this.addCard(card);
    this.root.scrollTop = scrollTop;
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }

  addCard(card) {
    const id = `card-${this.all.indexOf(card)}`;
    const kind = isLabelled(card) ? "labelled" : isMark(card) ? "found" : "place";
    const part = element(this.root, "section", "", `finding ${kind}`);
    part.classList.toggle("chosen", card === this.chosen);
    part.classList.toggle("question", Boolean(card.isQuestion));
    const head = element(part, "p");
    // A link, since a manager's cards are disabled and must still lead to their places.
    Object.assign(element(head, "a", this.titleOf(card), "title"), {
      id,
      href: "#",
      onclick: (event) => {
        event.preventDefault();
        this.choose(card);
      },
    });
    element(head, "span", ` ${this.sizeText(card)} `, "soft size");
    if (card.isIgnored) return element(head, "span", say("Not scored"), "label");
    if (card.isQuestion && !card.finding)
      element(head, "span", say("To be answered"), "label mark");
    if (card.disputed)
      element(part, "p", say("The reviewers differ on: {things}", { things: card.disputed }));
    if (card.agreed) element(part, "p", say("They agree on: {things}", { things: card.agreed }));
    if (!isMark(card)) addChoices(part, id, this.verdicts(card));
    if (isLabelled(card) ? card.finding?.exists !== false : card.finding?.exists)
      this.addDetails(element(part, "div", "", "details"), card, id);
  }

  sizeText(card) {
    const { unit, sizeUnit } = this.task;
    const lengths = ({ sides }) =>
      (card.geometry ?? this.given.adds) === "point"
        ? rounded(sides[0])
        : sides
            .slice(0, this.task.frames ? 2 : 3)
            .filter(Boolean)
            .map(rounded)
            .join(" × ");
    let labelled = card.outline ? `${lengths(card.outline)} ${unit}` : "";
    if (card.outline && !card.isDragged && card.size)
      labelled = say("{size} as scored", { size: `${rounded(card.size)} ${sizeUnit}` });
    const own = card.finding?.outline ? `${lengths(card.finding.outline)} ${unit}` : "";
    return own && own === labelled
      ? `${own} · ${say("moved")}`
      : [labelled, own].filter(Boolean).join(" → ");
  }

  verdicts(card) {
    const { finding } = card;
    const verdict = (value, title, isChecked, act) => ({ value, title, isChecked, act });
    const none = verdict(
      "not_a_lesion",
      isLabelled(card) ? say("Not a lesion") : say("No missed lesion here"),
      finding?.exists === false,
      () => this.change(card, { exists: false }),
    );
    if (!isLabelled(card)) {
      const measure = () => {
        this.amend(card, {});
        this.onChoice(card);
        this.onMeasure(card);
      };
      return [none, verdict("missed_lesion", say("A missed lesion"), finding?.exists, measure)];
    }
    const differs = finding?.exists && (isChanged(finding) || card.isBeingChanged);
    const keep = (isBeingChanged) => () => {
      card.isBeingChanged = isBeingChanged;
      this.change(card, { exists: true });
    };
    return [
      verdict("correct", say("Correct"), finding?.exists && !differs, keep(false)),
      verdict("changed", say("To be corrected"), differs, keep(true)),
      none,
    ];
  }

  addDetails(part, card, id) {
    const button = (name, title, onclick) =>
      this.isEditable &&
      Object.assign(element(part, "button", title, name), {
        type: "button",
        id: `${id}-${name}`,
        onclick,
      });
    if (this.isDragged(card)) {
      const title = this.outlineOf(card) ? say("Measure it again") : say("Measure it");
      button("measure", title, () => this.onMeasure(card));
      if (this.isEditable && this.outlineOf(card))
        element(part, "p", say("Drag its outline to move it, or its edge to resize it."), "soft");
    } else if (isLabelled(card)) {
      const isChecked = card.finding?.redraw;
      const act = () => this.amend(card, { redraw: !isChecked });
      addChoices(
        part,
        `${id}-redraw`,
        [{ value: "redraw", title: say("To be redrawn"), isChecked, act }],
        "checkbox",
      );
    }
    addAttributes(part, id, this.given.attributes, card, (name, value, isTyped) => {
      const values = withValue(this.given.attributes, card, name, value);
      if (!isTyped) return this.amend(card, { values });
      card.finding = { ...card.finding, exists: true, values };
      Object.assign(document.getElementById(`${id}-changed`) ?? {}, { checked: true });
      this.onChange();
    });
    if (this.given.needsPrimary) this.addPrimary(part, card, id);
    if (isMark(card))
      button("remove", say("Remove this mark"), () => {
        this.all.splice(this.all.indexOf(card), 1);
        this.chosen = this.all[0];
        this.show();
        this.onChange();
      });
  }

  addPrimary(part, card, id) {
    const real = this.all.filter(
      (it) => (it.finding ? it.finding.exists : isLabelled(it)) && !it.isIgnored,
    );
    if (real.length < 2) return;
    const primary = real.find((it) => it.finding?.is_primary) ?? real.find((it) => it.isPrimary);
    const act = () => {
      for (const other of this.all.filter((it) => it.finding)) other.finding.is_primary = false;
      this.amend(card, { is_primary: !card.isPrimary });
    };
    const title = say("Primary lesion");
    addChoices(part, `${id}-primary`, [
      { value: "primary", title, isChecked: card === primary, act },
    ]);
  }
}

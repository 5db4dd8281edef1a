"""Reading a draft's label maps: the lesions in them, and their compact form for later steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from lesionscore.errors import Problem, Problems, blaming, refusal
from lesionscore.execution import Runner, content_key
from lesionscore.formats.segment_names import Numbering
from lesionscore.inputs.drafts.draft import ANY, DROP, Draft, DraftMask
from lesionscore.inputs.drafts.label_names import NamedLabels, maps_names, named_labels
from lesionscore.inputs.mask_reading import MaskReading, class_of_label
from lesionscore.messages import COMMA, Message, joined

if TYPE_CHECKING:
    from lesionscore.geometry.mask import LabelMap

LISTED_LABELS = 20


class FoundLesion(msgspec.Struct):
    """One lesion of a label map."""

    number: int
    label: int  # the one that it had
    confidence: float | None


class MaskRecord(msgspec.Struct):
    """What was found in one label map. `key` names its compact form in the runner's cache."""

    key: str
    labels: list[int] = []  # those that the source has
    lesions: list[FoundLesion] = []
    is_unchanged: bool = False
    problems: list[Problem] = []


@dataclass(frozen=True)
class ReadJob:
    """The only reading of one label map."""

    key: str
    mask: DraftMask
    reading: MaskReading
    by_name: Mapping[int, int]  # the changes of label that give one segment name one label

    def run(self) -> tuple[MaskRecord, bytes]:
        """The record, and the chosen labels or the numbered lesions in their compact form."""
        from lesionscore.formats.compact import pack
        from lesionscore.formats.shading import is_white

        problems = Problems()
        with problems.gathering(), blaming(self.mask.name, self.mask.case):
            stored = self._stored()
            named = stored.renumbered(self.by_name)
            record = MaskRecord(self.key, [int(label) for label in named.masks])
            if is_white(named):
                record.labels.append(1)
            labels = self.reading.chosen(named)
            if self.reading.splitting:
                labels, label_of = self.reading.lesions(labels)
                confidences = self._confidences(labels, stored)
                record.lesions = [
                    FoundLesion(int(number), int(label), confidences.get(number))
                    for number, label in label_of.items()
                ]
            record.is_unchanged = labels is stored and self.reading.threshold is None
            return record, pack({self.mask.name: labels})
        return MaskRecord(self.key, problems=list(problems)), b""

    def _stored(self) -> "LabelMap":
        from lesionscore.formats.compact import unpack

        if isinstance(self.mask.content, Path):
            return self.reading.stored(self.mask.content)
        return unpack(self.mask.content)[self.mask.name]

    def _confidences(self, lesions: "LabelMap", stored: "LabelMap") -> Mapping[int, float]:
        from lesionscore.formats.probabilities import confidences_of
        from lesionscore.formats.shading import white_as_one

        source = self.mask.confidences
        if not isinstance(source, Path):
            return source or {}
        assert self.reading.splitting
        own_labels = white_as_one(stored).without(lesions.select().complement())
        with blaming(f"{source.parent.name}/{source.name}", self.mask.case):
            by_class = self.reading.splitting.has_classes
            return confidences_of(lesions, source, own_labels, by_class=by_class)


def must_be_read(draft: Draft) -> bool:
    """Whole label maps that are scored as they are can wait for the scoring, which reads them."""
    reading = draft.mask_reading
    if draft.has_own_masks or not draft.masks:
        return False
    is_in_memory = isinstance(draft.masks[0].content, bytes)
    changes_labels = bool(
        reading.splitting or reading.only or reading.renumbered or maps_names(draft)
    )
    return draft.is_stored or is_in_memory or changes_labels


def read_masks(drafts: Sequence[Draft], runner: Runner) -> list[dict[str, MaskRecord]]:
    """Read the label maps of one draft, or of a reference and its predictions.

    The lesions go into each draft. Returns each draft's records, by the names of its masks.
    """
    names = [
        {mask.name: named_labels(draft, mask) for mask in draft.masks}
        if must_be_read(draft)
        else {}
        for draft in drafts
    ]
    numbering = Numbering(each.names for each in names[0].values())
    for draft, of_predictions in zip(drafts[1:], names[1:], strict=True):
        if _labels_matter(draft):
            with blaming(Message("the prediction")):
                numbering.add_predictions([each.names for each in of_predictions.values()])

    records = [
        _read(draft, by_mask, numbering, runner) if by_mask else {}
        for draft, by_mask in zip(drafts, names, strict=True)
    ]
    if not any(draft.problems for draft in drafts):
        found = [_labels_in(of_draft) for of_draft in records]
        for draft, labels, of_draft in zip(drafts, found, records, strict=True):
            if of_draft:
                _check_threshold(draft, labels)
        if records[0]:
            _check_selection(drafts[0], set[int]().union(*found))
    return records


def _labels_in(records: Mapping[str, MaskRecord]) -> set[int]:
    return {label for record in records.values() for label in record.labels}


def _labels_matter(draft: Draft) -> bool:
    splitting = draft.mask_reading.splitting
    return splitting is None or splitting.has_classes or bool(draft.mask_reading.only)


def _read(
    draft: Draft, names: Mapping[str, NamedLabels], numbering: Numbering, runner: Runner
) -> dict[str, MaskRecord]:
    if numbering.names and any(each.names for each in names.values()):
        listed = joined(
            COMMA,
            (
                Message("{label} is {name}", label=label, name=name)
                for label, name in sorted(numbering.names.items())
            ),
        )
        draft.describe(Message("Labels go by their segments' names: {listed}.", listed=listed))
        changed = {label for pair in draft.mask_reading.renumbered if pair[1] for label in pair}
        if draft.keeps_label_maps_whole and not changed:
            draft.entries["label_names"] = numbering.names
    jobs = [
        ReadJob(
            content_key("read", str(draft.folder), mask.name),
            mask,
            draft.mask_reading,
            names[mask.name].changes(numbering),
        )
        for mask in draft.masks
    ]
    keys = [job.key for job in jobs]
    records = runner.cached(
        ReadJob.run, MaskRecord, keys, jobs.__getitem__, Message("Reading masks")
    )
    for mask, record in zip(draft.masks, records, strict=True):
        draft.problems += record.problems
        with draft.problems.gathering(), blaming(mask.name, mask.case):
            for lesion in record.lesions:
                _add_lesion(draft, mask.case, lesion)
    return {mask.name: record for mask, record in zip(draft.masks, records, strict=True)}


def _add_lesion(draft: Draft, case: str, lesion: FoundLesion) -> None:
    matching = draft.track.rules.matching
    splitting = draft.mask_reading.splitting
    assert splitting
    is_mapped = bool({str(lesion.label), ANY} & draft.names.keys())
    meaning = None
    if matching and matching.classes and not is_mapped:
        meaning = draft.meaning(class_of_label(matching, lesion.label))
    elif draft.names and (splitting.by_label or splitting.has_classes):
        meaning = draft.meaning(str(lesion.label))
    if meaning == DROP:
        return
    # A stored table numbers its lesions from 1. Without one, only the label tells which is meant.
    own_id = {} if draft.is_stored else {"lesion_id": lesion.number}
    draft.add_lesion(case, meaning, **own_id, label=lesion.number, confidence=lesion.confidence)


def _check_threshold(draft: Draft, found: set[int]) -> None:
    reading = draft.mask_reading
    if reading.threshold is not None and not reading.prefers_labels and not found:
        cause = Message("no voxel of any case reaches {threshold:g}", threshold=reading.threshold)
        raise refusal(draft.name, cause, Message("give a threshold within the maps' values"))


def _check_selection(draft: Draft, found: set[int]) -> None:
    """An option that selects nothing is a slip. But a model may never have predicted one label."""
    reading = draft.mask_reading
    selections = {"--only": set(reading.only), "--map": set(dict(reading.renumbered))}
    ignore = draft.reading.get("ignore")
    if ignore is not None and draft.is_reference and draft.is_stored:
        selections["--ignore"] = {ignore}
    for option, labels in selections.items():
        absent = labels - found - {0}
        if absent and (draft.is_reference or (found and absent == labels)):
            cause = Message(
                "no mask has the label {absent}",
                absent=Message(" or ").join(map(str, sorted(absent))),
            )
            present = ", ".join(map(str, sorted(found)[:LISTED_LABELS])) or Message("none")
            fix = Message(
                "correct {option}; the masks have {present}", option=option, present=present
            )
            draft.problems.append(Problem("schema", draft.name, cause, fix))

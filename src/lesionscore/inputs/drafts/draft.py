"""A package or a submission in the making. Every source fills one."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from lesionscore.errors import Problem, Problems, Rejected, refusal
from lesionscore.formats.portable_names import FileStems, file_stem
from lesionscore.formats.tables import Table
from lesionscore.inputs.mask_reading import MaskReading
from lesionscore.inputs.options import Reading, of_one_side
from lesionscore.matching.columns import SPACINGS
from lesionscore.messages import Message
from lesionscore.spelling import folded, spelt
from lesionscore.tracks.base import Track
from lesionscore.tracks.lesions import LesionTrack
from lesionscore.tracks.regions import RegionTrack

if TYPE_CHECKING:
    from lesionscore.geometry.grid import Grid
    from lesionscore.geometry.mask import LabelMap

# A row of a table in the making. A source may fill in any column.
Row = dict[str, object]
DROP = "drop"
IGNORE = "ignore"
ANY = "*"


@dataclass(frozen=True)
class DraftMask:
    """A label map that is read only when it is needed."""

    case: str
    name: str  # for messages, and unique in its draft
    content: Path | bytes  # a file, or an array in its compact form
    structure: str | None = None
    # A map of probabilities, or each lesion's confidence by its number.
    confidences: Path | Mapping[int, float] | None = None
    stored_as: str | None = None  # of one lesion's own mask: its path, without the ending


class Draft:
    """The cases, lesions, masks, notes and problems that a source has collected.

    A draft that `is_stored` becomes a folder in our format. Any other is scored from memory.
    """

    def __init__(
        self,
        track: Track,
        reading: Reading,
        folder: Path,
        *,
        is_reference: bool,
        is_stored: bool,
        is_reviewed: bool = True,
    ) -> None:
        self.track = track
        self.reading = of_one_side(reading, is_reference=is_reference)
        own = reading.get("reference_names") or reading.get("prediction_names") or {}
        self.names_for_both_sides = set() if is_stored else self.names.keys() - own.keys()
        self.folder = folder  # for the masks that the source has to make
        self.file_stems = FileStems()
        self.is_reference = is_reference
        self.is_stored = is_stored
        self.is_reviewed = is_reviewed
        self.name: str = Message("the source")  # for messages
        self.units = "mm"
        self.site: Path | None = None  # the rules folder, beside which a site's layouts lie
        self.left_out: set[str] = set()  # the cases that an earlier try could not read
        self.threshold: float | None = None  # a submission's operating point
        self.entries: dict[str, object] = {}  # for the manifest; each needs its format 2

        self.cases: dict[str, Row] = {}
        self.lists_its_cases = True  # otherwise it names only those that have a row (GEN-6)
        self.case_files: dict[str, str] = {}  # where each case has a file of its own
        self.checked_cases: pl.DataFrame | None = None  # the table that `cases` names
        # Where a table has a row for each case, it stands here whole, in the place of `cases`.
        self.case_rows: pl.DataFrame | None = None
        self.readers: dict[str, Table] = {}  # their own calls of the findings, by their names
        self.lesions: list[Row] | pl.DataFrame = []
        # The user's tables that the two hold rows of. Each row then has its number there as `ROW`.
        self.cases_file: str | None = None
        self.lesions_file: str | None = None

        self.masks: list[DraftMask] = []
        self.mask_reading = MaskReading(is_reference, states_labels=True)
        self.folds = 0  # of a cross-validation, whose masks were joined
        self.has_own_masks = False  # the masks were made here, and need no further reading

        self.grids: dict[str, Grid] = {}  # of each case's image, where the source knows it
        self.grid_of: Callable[[str], Grid | None] = self.grids.get  # it may know more
        self.image_ids: dict[str, float | str] = {}  # where a source has ids beside the names
        self.class_ids: dict[int, str] = {}  # likewise for its classes, in the source's order
        self.class_names: dict[int, str] = {}  # of a source that numbers its classes
        self.class_numbers: dict[str, str] = {}  # what the source wrote for each of these names
        # Where two sides are scored together, the other one may know what this one does not.
        self.grid_of_other_side: Callable[[str], Grid | None] = lambda _: None
        self.class_names_of_other_side: dict[int, str] = {}
        self.class_ids_of_other_side: dict[int, str] = {}
        self.only_case_of_other_side: str | None = None

        self.notes: list[str] = []
        self.counts: dict[str, int] = {}  # of what was left out
        self.problems = Problems()
        self._classes = Counter[tuple[str, str]]()
        self._structures_written = 0
        self._meanings: dict[str, str] = {}
        self._lesions_in_case = Counter[str]()

    @property
    def lists_lesions(self) -> bool:
        """Whether its track has a table of lesions."""
        return isinstance(self.track, LesionTrack)

    @property
    def dimensions(self) -> int:
        """Those of its lesions. It is 3 where a task leaves them open."""
        return self.track.dimensions if isinstance(self.track, LesionTrack) else 3

    @property
    def keeps_label_maps_whole(self) -> bool:
        """Whether its track scores label maps label by label, and never splits them."""
        return isinstance(self.track, RegionTrack)

    @property
    def names(self) -> Mapping[str, str]:
        """The source's class names to ours, `drop` or `ignore`."""
        return self.reading.get("names") or {}

    @property
    def class_column(self) -> str:
        """The column that the source's class names go to."""
        attributes = self.track.rules.attributes
        named = (name for name, attribute in attributes.items() if attribute.kind == "name")
        return self.reading.get("into") or next(named, "source_class")

    def describe(self, text: str) -> None:
        """Say what was inferred, to whoever keeps the result. What is left out goes to `notes`."""
        if self.is_stored:
            self.notes.append(text)

    def add_case(self, case: str, file: object = "") -> None:
        """List a case. Raises `Rejected` if it is already listed."""
        if case in self.cases:
            cause = Message("another file or image has the same name")
            raise Rejected([Problem("schema", str(file), cause, Message("rename one"), case=case)])
        self.cases[case] = {"case_id": case}
        if self.is_reference:
            steps = map(float, self.reading.get("spacing", ()))
            self.cases[case].update(zip(SPACINGS, steps, strict=False))

    def add_case_file(self, case: str, file: str) -> None:
        """List a case that has a file of its own."""
        self.add_case(case, file)
        self.case_files[case] = file

    def as_only_case(self, case: str) -> str:
        """The id of a source's one case. Tools name such a file after a UID, and no case."""
        other = self.only_case_of_other_side or case
        if other != case:
            note = Message(
                "Each side has one case, so {case} is scored with {other}.", case=case, other=other
            )
            self.notes.append(note)
        return other

    def keep_cases(self, kept: set[str]) -> None:
        """Forget the other cases, and all that belongs to them."""
        self.cases = {case: row for case, row in self.cases.items() if case in kept}
        self.case_files = {case: file for case, file in self.case_files.items() if case in kept}
        self.masks = [mask for mask in self.masks if mask.case in kept]
        if isinstance(self.lesions, list):
            self.lesions = [row for row in self.lesions if row["case_id"] in kept]
        else:
            self.lesions = self.lesions.filter(pl.col("case_id").is_in(list(kept)))

    def mapped(self, name: str) -> str:
        """What --map makes of a name. It may give a class by the other side's id."""
        meant = mapped_name(self.names, name, has_two_sides=not self.is_stored)
        ids = self.class_ids_of_other_side
        is_an_id = meant.isdecimal() and (meant != name or name in self.names)
        return ids.get(int(meant), meant) if is_an_id and meant not in ids.values() else meant

    @property
    def mapped_class_ids(self) -> dict[int, str]:
        """The class that each of the source's ids has become."""
        return {key: self.mapped(name) for key, name in self.class_ids.items()}

    @property
    def written_classes(self) -> dict[str, list[str]]:
        """For each folded class, what the source has in its place. A map must name that."""
        written: dict[str, list[str]] = {}
        for name, meant in self._classes:
            # A number that was dropped under the reference's name may mean another class.
            if meant not in (DROP, IGNORE) or name in self.class_numbers:
                written.setdefault(folded(meant), []).append(self.class_numbers.get(name, name))
        return written

    def meaning(self, name: str, count: int = 1) -> str:
        """What a source's class or segment name becomes. Each is counted for the notes."""
        meant = self._meanings.get(name) or self._meanings.setdefault(name, self.mapped(name))
        if meant == IGNORE and not (self.is_reference and self.lists_lesions):
            meant = DROP
        self._classes[name, meant] += count
        return meant

    def add_lesion(self, case: str, meaning: str | None = None, **columns: object) -> None:
        """Add a lesion, numbered from 1 within its case. `meaning` is its class or `ignore`."""
        assert isinstance(self.lesions, list)
        self._lesions_in_case[case] += 1
        if meaning == IGNORE:
            columns["ignore"] = True
        elif meaning is not None:
            columns[self.class_column] = meaning
        self.lesions.append({"case_id": case, "lesion_id": self._lesions_in_case[case], **columns})

    def add_own_mask(self, case: str, labels: "LabelMap") -> str:
        """Write the next lesion's own mask, and give its path."""
        number = self._lesions_in_case[case] + 1
        return write_mask(self.folder, f"lesion_masks/{self.file_stems.of(case)}/{number}", labels)

    def add_label_map(self, case: str, labels: "LabelMap") -> None:
        """Write a label map that the source has made."""
        name = write_mask(self.folder, f"masks/{self.file_stems.of(case)}", labels)
        self.masks.append(DraftMask(case, name, self.folder / name))
        self.has_own_masks = True

    def add_structure(self, case: str, structure: str, labels: "LabelMap") -> None:
        """Add a structure that the source has made. It is never a whole volume in memory."""
        from lesionscore.formats.compact import SUFFIX, pack

        name = f"{file_stem(case)}/{structure}"
        packed = pack({name: labels})
        content: Path | bytes = packed
        if not self.is_stored:
            self._structures_written += 1
            content = self.folder / f"{self._structures_written}{SUFFIX}"
            content.write_bytes(packed)
            self.mask_reading = replace(self.mask_reading, takes_scratch_files=True)
        self.masks.append(DraftMask(case, name, content, structure))
        self.entries["format"] = 2

    def check_classes(self) -> None:
        """Note what each class name became, and add a problem if the track lacks it."""
        attribute = self.track.rules.attributes.get(self.class_column)
        for (name, meant), count in sorted(self._classes.items()):
            if self.is_stored or meant == DROP:
                counted = Message("{name} → {meant}: {count}", name=name, meant=meant, count=count)
                self.notes.append(
                    counted if count else Message("{name} → {meant}", name=name, meant=meant)
                )
            if (
                attribute
                and attribute.classes
                and meant not in (DROP, IGNORE)
                and not spelt(meant, attribute.spellings())
            ):
                fix = Message(
                    "add --map '{name}=CLASS' with {drop}, {ignore} or one of {classes}",
                    name=name,
                    drop=DROP,
                    ignore=IGNORE,
                    classes=", ".join(attribute.classes),
                )
                self.problems.append(
                    Problem(
                        "schema",
                        Message("the source"),
                        Message(
                            "{meant!r} is not a {class_column}",
                            meant=meant,
                            class_column=self.class_column,
                        ),
                        fix,
                    )
                )

    def unused_names(self) -> set[str]:
        """Those of --map that the source lacks. A model may never have predicted that class."""
        seen = {folded(name) for name, _ in self._classes}
        return {name for name in self.names.keys() - {ANY} if folded(name) not in seen}

    def note_unused_names(self, *others: "Draft") -> None:
        """Note each name of --map that neither this source has, nor another that it applies to."""
        used = {name for other in others for name in other.names.keys() - other.unused_names()}
        self.notes += [
            Message("--map names {name!r}, which the source does not have.", name=name)
            for name in sorted(self.unused_names() - used)
        ]

    def raise_problems(self, *others: "Draft") -> None:
        """Raise `Rejected` with all that the source has found."""
        self.check_classes()
        self.note_unused_names(*others)
        self.problems.raise_any()

    def cases_table(self) -> pl.DataFrame:
        """The rows of `cases`."""
        rows = self.case_rows
        if rows is None:
            rows = pl.DataFrame(list(self.cases.values()), infer_schema_length=None)
        if rows.is_empty() and (self.is_reference or self.lists_its_cases):
            raise refusal(self.name, Message("it holds no case"), Message("check the path"))
        if self.is_reference and not self.lists_lesions:
            return rows.with_columns(status=pl.coalesce(pl.col("^status$"), pl.lit(self._status)))
        return rows

    def lesions_table(self) -> pl.DataFrame:
        """The rows of `lesions`, with the status or the confidence that each must have."""
        rows = self.lesions
        if isinstance(rows, list):
            rows = pl.DataFrame(rows, infer_schema_length=None)
        if "case_id" not in rows.columns:
            return pl.DataFrame(schema={"case_id": pl.String, "lesion_id": pl.String})
        constants = self.reading.get("constants") or {}
        rows = rows.with_columns(**{name: pl.lit(value) for name, value in constants.items()})
        if self.is_reference:
            rows = rows.drop("confidence", strict=False)
            if "status" not in rows.columns:
                rows = rows.with_columns(status=pl.lit(self._status))
        elif "confidence" not in rows.columns or (len(rows) and rows["confidence"].is_null().all()):
            rows = rows.with_columns(confidence=1.0)
            self.describe(Message("The source has no confidences, so each is 1."))
        return rows

    @property
    def _status(self) -> str:
        return "reviewed" if self.is_reviewed else "annotated"


def mapped_name(names: Mapping[str, str], name: str, *, has_two_sides: bool = True) -> str:
    """What --map makes of a name, however its case, spaces and underscores are typed."""
    alike = (ours for theirs, ours in names.items() if folded(theirs) == folded(name))
    unmapped = IGNORE if name == "__ignore__" else names.get(ANY, name)
    if name in names:
        return names[name]
    # With two sides, one may have the name already that the other's is mapped to.
    is_a_target = (
        has_two_sides
        and not name.isdecimal()
        and any(folded(ours) == folded(name) for ours in names.values())
    )
    return next(alike, name if is_a_target else unmapped)


def write_mask(folder: Path, stem: str, labels: "LabelMap") -> str:
    """Write a label map in a format that suits its grid. Returns its path within `folder`."""
    from lesionscore.formats.itk_volumes import write_labels

    if labels.grid.placed:
        name = f"{stem}.nii.gz"
    elif labels.grid.size[2] == 1:
        name = f"{stem}.png"
    else:
        name = f"{stem}.tif"
    write_labels(folder / name, labels)
    return name

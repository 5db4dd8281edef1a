"""The one road in: plain files, through their source, to a draft."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from lesionscore.errors import Unusable, WrongUsage
from lesionscore.formats.archives import unpacked
from lesionscore.formats.cells import as_number
from lesionscore.formats.files import is_litter
from lesionscore.formats.tables import SUFFIXES
from lesionscore.inputs.drafts.cases import add_cases_file
from lesionscore.inputs.drafts.draft import Draft
from lesionscore.inputs.options import (
    OF_EVERY_SOURCE,
    OF_FINDINGS,
    OF_POSITIONS,
    Reading,
    flag_of,
    place,
    reading_in,
)
from lesionscore.messages import Message
from lesionscore.rules.case_task import finding_name
from lesionscore.rules.task import Geometry, Units
from lesionscore.sources.base import Source
from lesionscore.sources.registry import source_named, source_of
from lesionscore.tracks.base import Track


@dataclass(frozen=True)
class Given:
    """What a user has given, with the source that reads it."""

    source: Source
    content: Any  # a path, a table or arrays
    name: str

    def takes(self, option: str) -> bool:
        """Whether an option means anything to this source."""
        return option in (*OF_EVERY_SOURCE, *self.source.options)

    def reading(self, options: Mapping[str, Any], without: Collection[str] = ()) -> Reading:
        """Of options that serve two sides, those that apply to this one."""
        kept = {name: options[name] for name in options if self.takes(name) and name not in without}
        if self.takes("coordinates") and "voxel" not in map(kept.get, OF_POSITIONS):
            kept.pop("like", None)
        return reading_in(kept)

    def outline(self, reading: Reading) -> tuple[Geometry, Units]:
        """The geometry and the unit that it has by itself."""
        if self.source.outline:
            return self.source.outline(self.content, reading)
        is_scaled = bool(reading.get("spacing"))
        return cast(Geometry, self.source.geometries[0]), "mm" if is_scaled else self.source.units

    def units(self, track: Track, reading: Reading) -> str:
        """Those of its coordinates, for the manifest."""
        stated = reading.get("units") if self.takes("units") else None
        if stated == "mm" and track.units == "px":
            raise WrongUsage(Message("This task is in pixels, and mm cannot be turned into those."))
        return "px" if track.units == "px" else stated or self.source.units


@contextmanager
def opened_source(
    files: object, reading: Reading, name: str = Message("the table"), scratch: Path | None = None
) -> Iterator[Given]:
    """A folder, a file, a zip of those, or a data frame, which gets the `name`."""
    if isinstance(files, Given):
        yield files
    elif not isinstance(files, Path | str):
        from lesionscore.formats.frames import table_of_frame

        if not hasattr(files, "columns"):
            raise WrongUsage(
                Message("Give a path or a data frame. For arrays, use `api.Accumulator`.")
            )
        yield Given(source_named("table"), table_of_frame(name, files), name)
    elif (path := Path(files).absolute()).suffix.lower() == ".zip" and path.is_file():
        with unpacked(path, reading.get("zip_encoding"), scratch) as folder:
            yield given_at(folder, reading)
    else:
        yield given_at(path, reading)


def given_at(path: Path, reading: Reading) -> Given:
    """A folder that holds one table or JSON file, as a zip of it does, stands for that file."""
    if path.is_dir():
        entries = [entry for entry in path.iterdir() if not is_litter(entry.name)]
        if len(entries) == 1 and entries[0].suffix.lower() in SUFFIXES:
            path = entries[0]
    return Given(source_of(path, reading.get("kind")), path, path.name)


def refuse_unused(reading: Mapping[str, object], *sides: Given) -> None:
    """An option that does nothing is a slip, and may hide a wrong reading."""
    frames = [reading.get(option) for option in OF_POSITIONS]
    serves_indices_alone = {side.takes("coordinates") for side in sides if side.takes("like")} == {
        True
    }
    if "like" in reading and "voxel" not in frames and serves_indices_alone:
        raise WrongUsage(
            Message("Here --like serves voxel indices. Add --coordinates voxel, or leave it out.")
        )
    if "case_columns" in reading and "cases" not in reading:
        raise WrongUsage(Message("--case-column needs the table that --cases names."))
    for option in reading:
        if not any(side.takes(option) for side in sides):
            titles = Message(" or ").join(dict.fromkeys(side.source.title for side in sides))
            raise WrongUsage(
                Message(
                    "{option} does not apply to {titles}. Leave it out.",
                    option=flag_of(option),
                    titles=titles,
                )
            )


def filled(draft: Draft, given: Given) -> Draft:
    """The draft with all that its source reads. Its masks are listed, and not read yet."""
    source = given.source
    track = draft.track
    reading = draft.reading
    has_masks_of_cases = track.rules.findings and track.regions.structures
    if not (
        set(source.geometries) & set(track.geometries)
        or (has_masks_of_cases and source.track == "masks" and source.binarises)
    ):
        raise WrongUsage(
            Message(
                "The {track} track does not take the geometry of {title}. Choose another --track.",
                track=track.name,
                title=source.title,
            )
        )
    draft.name = given.name
    draft.units = given.units(track, reading)
    if unused := [name for name in OF_FINDINGS if name in reading and not track.rules.findings]:
        raise WrongUsage(
            Message(
                "{option} does not apply to {titles}. Leave it out.",
                option=flag_of(unused[0]),
                titles=Message("lesions"),
            )
        )
    if track.rules.findings:
        _take_thresholds_of_findings(draft)
    elif not source.binarises:
        _take_threshold(draft)
    with _images_at_hand(draft):
        source.fill(draft, given.content)
        if draft.reading.get("coordinates"):
            from lesionscore.sources.coordinates import to_world

            to_world(draft)
    if (cases := place(reading, "cases")) and not draft.cases_file:
        if not draft.is_reference:
            raise WrongUsage(
                Message("What is known of the cases belongs to the package. Leave out --cases.")
            )
        add_cases_file(draft, cases)
    return draft


@contextmanager
def _images_at_hand(draft: Draft) -> Iterator[None]:
    """The images may come as a zip, as they do through the site."""
    images = place(draft.reading, "like")
    if images is None or images.suffix.lower() != ".zip":
        yield
        return
    with unpacked(images, draft.reading.get("zip_encoding")) as folder:
        draft.reading["like"] = folder
        yield


def _take_threshold(draft: Draft) -> None:
    threshold = draft.reading.get("threshold")
    if threshold is None:
        return
    if not 0 <= threshold <= 1:
        raise WrongUsage(Message("For lesions with confidences, --threshold is one from 0 to 1."))
    if draft.is_reference and draft.is_stored:
        raise WrongUsage(
            Message("Labels have no confidences. Leave out --threshold, or give --model.")
        )
    if not draft.is_reference:
        draft.threshold = threshold


def _take_thresholds_of_findings(draft: Draft) -> None:
    """Scores may have any scale. Only a threshold from 0 to 1 can stand for all findings."""
    from lesionscore.inputs.tables.finding_cells import threshold_fault

    if draft.is_reference:
        return
    findings = draft.track.rules.findings
    stated = dict[str, object]()
    threshold = draft.reading.get("threshold")
    if threshold is not None and 0 <= threshold <= 1:
        draft.threshold = threshold
    elif threshold is not None:
        stated = {name: threshold for name in findings if findings[name].kind == "binary"}
    stated |= {finding_name(k): v for k, v in (draft.reading.get("thresholds") or {}).items()}
    for fault in filter(None, (threshold_fault(findings, name) for name in stated)):
        raise WrongUsage(str(Unusable(*fault)))
    try:
        thresholds = {name: as_number(value) for name, value in stated.items()}
    except Unusable:
        raise WrongUsage(Message("Write each threshold as a plain number.")) from None
    if thresholds:
        draft.entries["thresholds"] = thresholds

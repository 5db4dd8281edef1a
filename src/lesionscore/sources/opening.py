"""Whatever a user gives, in our format or not, as a folder that the gates can read."""

import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

from lesionscore.errors import Problems, Rejected, WrongUsage, refusal
from lesionscore.execution import Runner
from lesionscore.formats import mask_names, tables
from lesionscore.formats.dicom_files import is_dicom
from lesionscore.formats.files import listing
from lesionscore.inputs.contents import Package, Submission
from lesionscore.inputs.gates.opening import opened, read_pair
from lesionscore.inputs.gates.sealing import SUMS
from lesionscore.inputs.layouts import competition
from lesionscore.inputs.manifests import (
    NAME,
    PACKAGE_FILE,
    UNVERSIONED,
    model_named_after,
    read_fields,
)
from lesionscore.inputs.options import (
    OF_ANY_FILES,
    OF_THE_PREDICTION,
    OF_THE_REFERENCE,
    Naming,
    PlainFiles,
    flag_of,
    reading_in,
)
from lesionscore.messages import Message
from lesionscore.sources.drafting import given_at, refuse_unused
from lesionscore.sources.importing import Imported, import_into
from lesionscore.sources.registry import recognised
from lesionscore.tracks.registry import Rulebook

PLAIN_FILES = (
    *tables.SUFFIXES,
    *mask_names.SUFFIXES,
    ".txt",
    ".xls",
    ".dcm",
    ".xml",
    ".fcsv",
)  # any other is a zip
MANIFEST = re.compile(r"(^|/)(package|submission)\.ya?ml(\.txt)?$", re.IGNORECASE)


def is_plain(path: Path, options: PlainFiles, rulebook: Rulebook) -> bool:
    """Whether a file or a folder needs a source. Our own format and a track's layout do not."""
    if path.is_file() or options.get("kind"):
        return True
    files = listing(path)
    if NAME.fullmatch(path.name) or SUMS in files or any(map(MANIFEST.search, files)):
        return False
    if competition.track_of_layout(files, rulebook.site):
        return False
    is_one_file = len(files) == 1 and recognised(next(iter(files.values()))) is not None
    return is_one_file or "name" in options or recognised(path) is not None


@contextmanager
def opened_anyhow(path: Path, options: PlainFiles, scratch: Path | None = None) -> Iterator[Path]:
    """A folder or a plain file as it is, and a zip unpacked."""
    is_stated = "kind" in options and path.suffix.lower() != ".zip"
    if path.is_file() and (is_stated or path.name.lower().endswith(PLAIN_FILES) or is_dicom(path)):
        yield path.absolute()
        return
    with opened(path, options.get("zip_encoding"), scratch) as root:
        yield root


def converted(
    root: Path, options: PlainFiles, rulebook: Rulebook, scratch: Path, package: Path | None = None
) -> Imported:
    """Plain files in our format, under `scratch`. They are never taken for labels by a guess."""
    is_stated = options.get("track") and (options.get("model") or options.get("reviewed"))
    if not is_stated and (source := recognised(root)) and source.is_final_reference:
        options = {**options, "reviewed": True, "track": options.get("track") or source.track}
    if not options.get("track"):
        cause = Message("it has no package.yaml or submission.yaml, so its track is not known")
        raise refusal(
            root.name, cause, Message("give --track: {names}", names=", ".join(rulebook.names()))
        )
    if not (options.get("model") or options.get("reviewed")):
        fix = Message("give --model NAME for predictions, or --reviewed for labels")
        raise refusal(
            root.name, Message("nothing says whether it holds predictions or labels"), fix
        )
    with Runner(cache=scratch / "cache") as runner:
        imported = import_into(scratch, given_at(root, options), options, rulebook, runner, package)
    Problems(imported.unsettled).raise_any()
    return imported


def refuse_reading_options(root: Path, options: PlainFiles) -> None:
    """Our own format says how it is read, so such an option would do nothing."""
    if unused := [name for name in reading_in(options) if name not in OF_ANY_FILES]:
        raise WrongUsage(
            Message(
                "{option} is for plain files, and {root} is read by its own rules. Leave it out.",
                option=flag_of(unused[0]),
                root=root.name,
            )
        )


@contextmanager
def in_our_format(path: Path, options: PlainFiles, rulebook: Rulebook) -> Iterator[Imported]:
    """A package or a submission as it is, or else one that is made of plain files for now."""
    with opened_anyhow(path, options) as root:
        if not is_plain(root, options, rulebook):
            refuse_reading_options(root, options)
            yield Imported(root)
            return
        with TemporaryDirectory(prefix="lesionscore-") as scratch:
            yield converted(root, options, rulebook, Path(scratch))


@contextmanager
def opened_any_pair(
    package: Path,
    submission: Path,
    options: PlainFiles,
    rulebook: Rulebook,
    runner: Runner,
    stored: Collection[tuple[str, str, str]] = (),
) -> Iterator[tuple[Package, Submission]]:
    """As `read_pair`, where either side may be plain files. Plain labels have no version."""
    with ExitStack() as folders:
        problems = Problems()
        roots = []
        for path in (package, submission):
            with problems.gathering():
                roots.append(folders.enter_context(opened_anyhow(path, options)))
        problems.raise_any()
        plain = [root for root in roots if is_plain(root, PlainFiles(), rulebook)]
        if not plain and options.keys() & {"kind", "name"}:
            plain = [root for root in roots if is_plain(root, options, rulebook)]
        if plain:
            refuse_unused(reading_in(options), *(given_at(root, options) for root in plain))
            scratch = Path(folders.enter_context(TemporaryDirectory(prefix="lesionscore-")))
        else:
            refuse_reading_options(roots[1], options)

        labels, predictions = map(Imported, roots)
        if roots[0] in plain:
            naming = Naming(reviewed=True)
            of_labels = _of_side(roots[0], options, naming, OF_THE_PREDICTION)
            labels = converted(roots[0], of_labels, rulebook, scratch / "labels")
        if roots[1] in plain:
            naming = _naming_for(labels.path, options.get("model") or model_named_after(roots[1]))
            of_others = OF_THE_REFERENCE if roots[0] in plain else ()
            of_model = _of_side(roots[1], options, naming, of_others)
            if roots[0] in plain and given_at(roots[1], options).takes("annotations"):
                of_model.setdefault("annotations", given_at(roots[0], options).content)
            predictions = converted(
                roots[1], of_model, rulebook, scratch / "predictions", labels.path
            )

        with predictions.pointing_to_source():
            reference, delivered = read_pair(
                labels.path, predictions.path, runner, rulebook, stored
            )
        if roots[0] in plain:
            reference = replace(reference, name=UNVERSIONED)
        notes = [*labels.notes, *predictions.notes, *delivered.notes]
        yield (
            reference,
            replace(delivered, notes=notes, voiding=predictions.in_source(delivered.voiding)),
        )


def _naming_for(package: Path, model: str) -> Naming:
    """A submission is for its package's track, rules and split."""
    fields = {}
    with suppress(Rejected):
        fields = read_fields(package / PACKAGE_FILE)
    if not {"track", "rules"} <= fields.keys():
        raise WrongUsage(
            Message("{package} is no package. Run `lesionscore check` on it.", package=package.name)
        )
    return Naming(track=str(fields["track"]), version=str(fields["rules"]), model=model)


def _of_side(
    root: Path, options: PlainFiles, naming: Naming, of_the_other: Collection[str]
) -> PlainFiles:
    if "model" not in naming:
        of_the_other = (*of_the_other, "model", "team", "threshold")
    stated_naming = {
        name: value
        for name, value in options.items()
        if name in Naming.__optional_keys__ and name not in of_the_other
    }
    reading = given_at(root, options).reading(options, of_the_other)
    return cast(PlainFiles, {**reading, **stated_naming, **naming})

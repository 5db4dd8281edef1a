"""`import`: plain files as a folder in our format."""

import glob
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from lesionscore.errors import Problem, Problems, Rejected, WrongUsage
from lesionscore.execution import Runner
from lesionscore.formats.mask_names import suffix_of
from lesionscore.geometry.grid import Grid
from lesionscore.inputs.drafts.draft import Draft
from lesionscore.inputs.drafts.writing import Heading, Origins, in_source, write_draft
from lesionscore.inputs.options import PlainFiles, Reading, reading_in
from lesionscore.messages import Message
from lesionscore.sources.drafting import Given, filled, refuse_unused
from lesionscore.sources.label_maps import grid_of_mask
from lesionscore.tracks.registry import Rulebook


@dataclass(frozen=True)
class Imported:
    """A package or a submission that was made of plain files. `notes` say how they were read."""

    path: Path
    notes: list[str] = field(default_factory=list)
    unsettled: list[Problem] = field(default_factory=list)  # why a package is not sealed yet
    invalid_cases: list[Problem] = field(default_factory=list)  # of a submission (GEN-7)
    origins: Origins = field(default_factory=dict, repr=False)

    def in_source(self, problems: Iterable[Problem]) -> list[Problem]:
        """Some problems of the written tables, each at its row in the user's own table."""
        return [in_source(problem, self.origins) for problem in problems]

    @contextmanager
    def pointing_to_source(self) -> Iterator[None]:
        """A rejection in the block names the user's own table."""
        try:
            yield
        except Rejected as rejected:
            raise Rejected(self.in_source(rejected.problems)) from None


def import_into(
    out: Path,
    given: Given,
    options: PlainFiles,
    rulebook: Rulebook,
    runner: Runner,
    package: Path | None = None,
) -> Imported:
    """Write a new folder in `out`. It appears whole or not at all, and never replaces another.

    Contours without images are filled on the grids of a `package`, which must not be hidden.
    """
    reading = reading_in(options)
    refuse_unused(reading, given)
    if options.get("team") and not options.get("model"):
        raise WrongUsage(Message("A submission needs --model too."))
    name = options.get("track") or given.source.track
    if name is None:
        raise WrongUsage(
            Message(
                "Say what {given} is for with --track: {names}.",
                given=given.name,
                names=", ".join(rulebook.names()),
            )
        )
    track = rulebook.track(rulebook.named(name), options.get("version") or "v1")
    heading = Heading.of(track, options, given.units(track, reading))
    if (target := out / heading.folder).exists():
        raise WrongUsage(
            Message(
                "{target} already exists. Choose another version, model or --out.", target=target
            )
        )

    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".importing-", dir=out) as scratch:
        folder = Path(scratch, heading.folder).resolve()
        left_out: dict[str, Problem] = {}
        while True:
            folder.mkdir()
            draft = Draft(
                track,
                reading,
                folder,
                is_reference=not options.get("model"),
                is_stored=True,
                is_reviewed=options.get("reviewed", False),
            )
            draft.site = rulebook.site
            draft.left_out = set(left_out)
            if package:
                draft.grid_of_other_side = partial(_grid_in, package)
            try:
                origins = write_draft(filled(draft, given), heading, rulebook, runner)
                Problems(draft.problems if given.takes("leave_out") else ()).raise_any()
                break
            except Rejected as rejected:
                left_out |= _faulty_cases(rejected, given, reading, left_out)
                shutil.rmtree(folder)
        draft.notes += [Message("Left out: {problem}", problem=each) for each in left_out.values()]
        folder.rename(target)
    if draft.is_reference:
        return Imported(target, draft.notes, unsettled=draft.problems, origins=origins)
    return Imported(target, draft.notes, invalid_cases=draft.problems, origins=origins)


def _faulty_cases(
    rejected: Rejected, given: Given, reading: Reading, known: Collection[str]
) -> dict[str, Problem]:
    """Those to leave out of the next try. Raises the rejection if that was not asked for."""
    faulty = {each.case: each for each in rejected.problems}
    if not given.takes("leave_out") or "" in faulty or faulty.keys() & set(known):
        raise rejected
    if reading.get("leave_out"):
        return faulty
    raise Rejected(
        replace(each, fix=Message("{fix}; or leave such cases out, with --leave-out", fix=each.fix))
        for each in rejected.problems
    )


def _grid_in(package: Path, case: str) -> Grid | None:
    name = glob.escape(case)
    files = sorted([*package.glob(f"masks/{name}.*"), *package.glob(f"structures/*/{name}.*")])
    return grid_of_mask(
        next((path for path in files if path.name == case + (suffix_of(path.name) or "")), None)
    )

"""The format check of a track's official example, and what changed in it."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from lesionscore.errors import Problem, Rejected, refusal
from lesionscore.execution import Runner
from lesionscore.formats.documents import read_json
from lesionscore.formats.files import listing
from lesionscore.formats.table_files import read_table
from lesionscore.formats.tables import SUFFIXES
from lesionscore.inputs.gates.mask_gates import submitted_mask_problems
from lesionscore.inputs.gates.opening import submission_alone
from lesionscore.inputs.layouts import competition
from lesionscore.inputs.layouts.departures import MISPLACED
from lesionscore.inputs.layouts.layout_coverage import Coverage, fields_of
from lesionscore.inputs.layouts.layout_file import FOLDER, layout_for
from lesionscore.messages import COLON, COMMA, Message, joined
from lesionscore.repository.storage.store import listing_of
from lesionscore.repository.syncing.checkout import Checkout

SHOWN_FIELDS = 20


@dataclass
class Reading:
    """What an example gives, by our names, and what is wrong with it."""

    given: set[str] = field(default_factory=set)
    problems: list[Problem] = field(default_factory=list)
    # Of an example in our own format, which has no layout file in which to accept a change.
    changed_columns: list[Problem] = field(default_factory=list)


def read_example(
    checkout: Checkout, track: str, example: Path, read_before: Collection[str] = ()
) -> Reading:
    """The example must be a submission for its track, with no invalid case and no field amiss."""
    reading = Reading()
    files = listing(example)
    rulebook = checkout.rulebook
    try:
        layout = layout_for(track, files, rulebook.site)
        if layout and competition.case_files(files):
            delivery = competition.read_layout(layout, files)
            name = f"{FOLDER}/{track}.yaml"
            reading.given = delivery.given
            for path in delivery.unknown_fields:
                cause = Message(
                    "the example has the field {path}, which is neither mapped nor ignored",
                    path=path,
                )
                fix = Message("give it to the value that it holds, or list it under `ignore`")
                reading.problems.append(Problem("schema", name, cause, fix))
            for lost in sorted(Coverage(layout).readable & set(read_before) - delivery.given):
                cause = Message("the example no longer has the field that gave `{lost}`", lost=lost)
                fix = Message("correct its path or, if it is gone for good, delete its entry")
                reading.problems.append(Problem("schema", name, cause, fix))
        else:
            reading.given = _columns(files)
            for lost in sorted(set(read_before) - reading.given):
                cause = Message("it no longer has {lost}", lost=lost)
                fix = Message("have it restored, or accept that with --reason")
                reading.changed_columns.append(Problem("schema", "example", cause, fix))
        submission = submission_alone(example, rulebook, {"track": track})
        if submission.manifest.track != track:
            cause = Message("it is for {track}", track=submission.manifest.track)
            raise refusal("example", cause, Message("correct `examples`"), code="rule_mismatch")
        for column in submission.unused_columns if not submission.case_files else ():
            cause = Message("its column {column} is not one of the track's", column=column)
            fix = Message("have it renamed, or accept that with --reason")
            reading.changed_columns.append(Problem("schema", "example", cause, fix))
        with Runner(1) as runner:
            rules = rulebook.track(track, submission.manifest.rules)
            # An example may be one downloaded file, without its folders.
            reading.problems += [each for each in submission.departures if each.cause != MISPLACED]
            reading.problems += submission.voiding + submitted_mask_problems(
                submission, rules, runner
            )
    except Rejected as rejected:
        reading.problems += rejected.problems
    return reading


def _columns(files: dict[str, Path]) -> set[str]:
    columns = set[str]()
    for name, path in files.items():
        stem, dot, suffix = name.lower().partition(".")
        if stem in competition.TABLE_STEMS and dot + suffix in SUFFIXES:
            with suppress(Rejected):
                names = read_table(path, ["case_id"]).frame.columns
                columns.update(f"{stem}.{column}" for column in names if _is_no_id(column))
    return columns


def _is_no_id(name: str) -> bool:
    return re.fullmatch(r"[A-Za-z_.]{1,40}", name) is not None


def describe_change(old: Path | None, new: Path) -> tuple[str, list[str]]:
    """A text that holds no case id, and then each changed file by name."""
    before = listing_of(old) if old else {}
    after = listing_of(new)
    files = {
        Message("added"): after.keys() - before.keys(),
        Message("removed"): before.keys() - after.keys(),
        Message("changed"): {
            name for name in before.keys() & after.keys() if before[name] != after[name]
        },
    }
    counts = (joined(" ", [len(names), what]) for what, names in files.items())
    text = Message("Files: {counts}.", counts=joined(COMMA, counts))
    new_fields = set(_fields(new))
    old_fields = set(_fields(old)) if old else new_fields
    for what, names in (
        (Message("added"), new_fields - old_fields),
        (Message("removed"), old_fields - new_fields),
    ):
        if names:
            text += Message(
                " Fields {what}: {names}.", what=what, names=", ".join(sorted(names)[:SHOWN_FIELDS])
            )
    return text, [
        joined(COLON, [what, name]) for what, names in files.items() for name in sorted(names)
    ]


def _fields(folder: Path) -> Iterator[str]:
    """Keys and columns, without any that could be an id."""
    for path in listing(folder).values():
        with suppress(Rejected, RecursionError):
            if path.suffix.lower() == ".json":
                keys = (key for keys in fields_of(read_json(path)) for key in keys)
                yield from filter(_is_no_id, keys)
            elif path.suffix.lower() in SUFFIXES:
                yield from filter(_is_no_id, read_table(path, ["case_id"]).frame.columns)

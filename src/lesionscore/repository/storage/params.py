"""`params.yaml`: the site's settings, and what is current."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from io import StringIO
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from lesionscore.errors import Failure
from lesionscore.inputs.manifests import FOLDER_NAME, NAME
from lesionscore.language import LANGUAGES
from lesionscore.messages import Message
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.entries import PackagePushed
from lesionscore.repository.storage.places import Board, ResultPlace
from lesionscore.rules.names import BUILT_IN, folder_of, is_task_name

# Format 2 added declared tasks, `overdue_hours` and `alert_language`; 3, `scorer`, `looks` and
# `entry_gates`.
FORMAT = 3
Sha256 = Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{64}$")]
Gate = Annotated[
    str,
    msgspec.Meta(
        pattern="^(not_human|stitched|duplicate)_(recall_at_10_fpr|precision_at_15_recall)$"
    ),
]
DEFAULTS = """\
format: 3
# Only this scorer records results. `lesionscore upgrade` sets it to the installed one.
scorer: null
# How often each team may submit to each test set.
looks: 3
scoring:
  resamples: 1000
  seed: 2026
  # [x, y, z] in mm puts every mask on one spacing, for comparing centres.
  common_spacing_mm: []

execution:
  # Processes for per-case work; null uses every core.
  workers: null
  # The address of a Dask scheduler whose workers see this folder at the same path.
  scheduler: null

# Fetch from and push to the Git remote, if there is one.
git_push: true

# For `lesionscore serve`: a cron line, or a number of seconds.
schedules:
  rescore: "0 * * * *"
  watch_examples: "0 6 * * *"
  timezone: UTC
  # Alert when a scheduled run has not ended so many hours after it was due. null never does.
  overdue_hours: 3

# en or zh
alert_language: en

# A model under any of these limits is scored, and not ranked (TOT-5):
# {lung: {stitched_recall_at_10_fpr: 0.3, duplicate_precision_at_15_recall: 0.5}}
entry_gates: {}

# Each track's official example files, as a folder or a URL: {lung: /mnt/official/lung}
examples: {}

# What is current. `push` and `retire` keep these two lists.
packages: []
submissions: []
"""


class Strict(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A part of the parameters file. An unknown key is an error."""


class Scoring(Strict, frozen=True):
    """The settings that can change a score or its interval."""

    resamples: Annotated[int, msgspec.Meta(ge=0)]
    seed: Annotated[int, msgspec.Meta(ge=0)]
    common_spacing_mm: (
        Annotated[list[Annotated[float, msgspec.Meta(gt=0)]], msgspec.Meta(max_length=3)] | None
    )


class Execution(Strict, frozen=True):
    """Where the work runs, and with how many workers."""

    workers: Annotated[int, msgspec.Meta(ge=1)] | None = None
    scheduler: str | None = None


class Schedules(Strict, frozen=True):
    """When the scheduled jobs run."""

    rescore: str | int
    watch_examples: str | int
    timezone: str = "UTC"
    overdue_hours: Annotated[float, msgspec.Meta(gt=0)] | None = 3


class CurrentPackage(Strict, frozen=True):
    """The package that is in use for one track and set."""

    track: str
    set: str
    name: str
    sha256: Sha256

    @classmethod
    def of(cls, pushed: PackagePushed) -> "CurrentPackage":
        """The package that a ledger entry speaks of."""
        return cls(pushed.track, pushed.set, pushed.name, pushed.sha256)

    @property
    def path(self) -> str:
        return layout.package_path(self.name.partition("_rules-")[0], self.set, self.name)


class CurrentSubmission(Strict, frozen=True):
    """The submission that is in use for one model on one track and set."""

    track: str
    set: str
    team: str
    model: str
    sha256: Sha256
    pushed_for: Sha256  # the package then current, whose gates it must meet
    number: Annotated[int, msgspec.Meta(ge=0)] | None = None  # of a declared task

    @property
    def place(self) -> ResultPlace:
        board = Board(folder_of(self.track, self.number), self.set)
        return ResultPlace(board, self.team, self.model)

    @property
    def result_path(self) -> str:
        """Its folder under `results`, `details` and `work`."""
        return self.place.path

    @property
    def path(self) -> str:
        return layout.submission_path(self.place, self.sha256)


class Params(Strict, frozen=True):
    """The parameters file: the site's settings, and the current packages and submissions."""

    format: Annotated[int, msgspec.Meta(le=FORMAT)]
    scoring: Scoring
    schedules: Schedules
    scorer: Annotated[str, msgspec.Meta(pattern=r"^\w[\w.+-]*$")] | None = None
    looks: Annotated[int, msgspec.Meta(ge=0)] = 3
    execution: Execution = Execution()
    git_push: bool = True
    alert_language: Annotated[str, msgspec.Meta(pattern=f"^({'|'.join(LANGUAGES)})$")] = "en"
    entry_gates: dict[str, dict[Gate, Annotated[float, msgspec.Meta(ge=0, le=1)]]] = {}
    examples: dict[str, str] = {}
    packages: list[CurrentPackage] = []
    submissions: list[CurrentSubmission] = []

    def __post_init__(self) -> None:
        # These become paths, and anyone who can push to Git can write them.
        names = [
            name for entry in self.submissions for name in (entry.set, entry.team, entry.model)
        ]
        bad = [
            name
            for name in names + [entry.set for entry in self.packages]
            if not FOLDER_NAME.fullmatch(name)
        ]
        bad += [entry.name for entry in self.packages if not NAME.fullmatch(entry.name)]
        tracks = {
            *self.examples,
            *self.entry_gates,
            *(entry.track for entry in self.packages),
            *(entry.track for entry in self.submissions),
        }
        bad += [track for track in tracks if track not in BUILT_IN and not is_task_name(track)]
        bad += [
            entry.track
            for entry in self.submissions
            if (entry.track in BUILT_IN) != (entry.number is None)
        ]
        if bad:
            raise ValueError(Message("{bad!r} is not a track, or cannot name a folder", bad=bad[0]))
        if len(self.spacing) not in (0, 3):
            raise ValueError(Message("common_spacing_mm needs x, y and z"))
        if any(
            "@" in source.partition("://")[2].partition("/")[0].replace("}@", "")
            for source in self.examples.values()
        ):
            raise ValueError(
                Message(
                    "an example's URL holds a password; write ${VARIABLE} and set it in the "
                    "environment"
                )
            )

    @property
    def spacing(self) -> tuple[float, ...]:
        return tuple(self.scoring.common_spacing_mm or ())

    @property
    def current_paths(self) -> list[str]:
        """The stored folder of every current package and submission."""
        return [
            *(entry.path for entry in self.packages),
            *(entry.path for entry in self.submissions),
        ]

    def package(self, track: str, set_name: str) -> CurrentPackage | None:
        """The current package of a track and set, or None."""
        return next(
            (entry for entry in self.packages if (entry.track, entry.set) == (track, set_name)),
            None,
        )


@lru_cache(maxsize=16)
def parse_params(data: bytes) -> Params:
    """The parameters in a YAML text. An invalid text raises `Failure`."""
    try:
        return msgspec.convert(YAML(typ="safe").load(data), Params)
    except (YAMLError, msgspec.ValidationError) as error:
        cause = str(error).replace("`$.", "`")
        raise Failure(
            Message(
                "{params} cannot be used: {cause}\nCorrect it, then run the command again.",
                params=layout.PARAMS,
                cause=cause,
            )
        ) from None


def load_params(root: Path) -> Params:
    """Read the parameters file of the repository at `root`."""
    return parse_params((root / layout.PARAMS).read_bytes())


def _rows(entries: Iterable[Strict]) -> list[str]:
    """Text is quoted, so that 1.10 stays 1.10."""
    rows = sorted(map(msgspec.structs.asdict, entries), key=lambda row: list(row.values()))
    return [
        f"  {' ' if place else '-'} {key}: {json.dumps(value, ensure_ascii=False)}\n"
        for row in rows
        for place, (key, value) in enumerate(row.items())
        if value is not None
    ]


def _last_line_of(node: Any) -> int:
    """A block's own end lies at the next key, past that key's comment."""
    if isinstance(node, ScalarNode) or node.flow_style:
        return int(node.end_mark.line)
    last = node.value[-1]
    return _last_line_of(last[1] if isinstance(node, MappingNode) else last)


def _with_lists(data: bytes, lists: Mapping[str, Sequence[Strict]]) -> bytes:
    """As text, since a parser that keeps comments takes seconds for hundreds of entries."""
    lines = data.splitlines(keepends=True)
    absent = dict(lists)
    for key, value in reversed(YAML(typ="safe").compose(data).value):
        if key.value in lists:
            text = _list_text(key.value, absent.pop(key.value))
            lines[key.start_mark.line : _last_line_of(value) + 1] = [text.encode()]
    added = "".join(_list_text(name, entries) for name, entries in absent.items())
    return b"".join(lines).rstrip(b"\n") + b"\n" + added.encode()


def _list_text(name: str, entries: Sequence[Strict]) -> str:
    return "".join([f"{name}:\n", *_rows(entries)]) if entries else f"{name}: []\n"


def _edited(data: bytes, edit: Callable[[Any], None]) -> bytes:
    """The file after an edit of its content, in today's format, with the site's comments kept."""
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 200
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    document: Any = yaml.load(data)
    edit(document)
    document["format"] = FORMAT
    text = StringIO()
    yaml.dump(document, text)
    return text.getvalue().encode()


def with_current(root: Path, **lists: list[CurrentPackage] | list[CurrentSubmission]) -> bytes:
    """The file with new lists."""
    data = (root / layout.PARAMS).read_bytes()
    if parse_params(data).format < FORMAT:
        data = _edited(data, lambda _: None)
    return _with_lists(data, lists)


def with_scorer(data: bytes, scorer: str) -> bytes:
    """The file with another scorer."""

    def edit(document: Any) -> None:
        if "scorer" in document:
            document["scorer"] = DoubleQuotedScalarString(scorer)
        else:
            document.insert(1, "scorer", DoubleQuotedScalarString(scorer))
        if "looks" not in document:
            document.insert(2, "looks", parse_params(data).looks)

    return _edited(data, edit)


def next_due(when: str | int, timezone: str, after: datetime) -> datetime:
    """The first time of a schedule after some moment."""
    if isinstance(when, int):
        return after + timedelta(seconds=when)
    from cronsim import CronSim

    return next(CronSim(when, after.astimezone(ZoneInfo(timezone))))

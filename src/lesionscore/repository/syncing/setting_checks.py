"""What changed settings must meet. A typo must stop the one who made it, and no one else."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from lesionscore.errors import Problem, Problems, WrongUsage, refusal
from lesionscore.formats.documents import read_yaml
from lesionscore.inputs.layouts.layout_file import read_layout_file
from lesionscore.messages import Message
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.entries import PackagePushed, Registration
from lesionscore.repository.storage.git import Changes
from lesionscore.repository.storage.ledger import Ledger
from lesionscore.repository.storage.params import Params, load_params, next_due
from lesionscore.rules.loading import load_rules, parse_rules

SECRET_OPTIONS = (b"secret_access_key", b"session_token", b"password", b"account_key", b"sas_token")
LEAST_SHARED_RESAMPLES = 1000


def check_loadable(root: Path, changes: Changes) -> None:
    """Raise `Failure` unless each changed file, as it lies under `root`, can be read."""
    _check_schedules(load_params(root))
    for name, data in changes.items():
        top = name.partition("/")[0]
        if data is None:
            continue
        if name == layout.DVC_CONFIG and any(option in data for option in SECRET_OPTIONS):
            raise WrongUsage(
                Message(
                    ".dvc/config holds a secret, which must not reach Git. Take it out, and set "
                    "it in the environment."
                )
            )
        if name.endswith(".py"):
            _check_python(name, data)
        elif name == layout.PIPELINE:
            read_yaml(root / name)
        elif top == layout.RULES and name.endswith(".yaml"):
            parse_rules(data, name)
        elif top == layout.LAYOUTS:
            read_layout_file(root / name, name)
    if any(name.startswith(f"{layout.VALIDATIONS}/") for name in changes):
        from lesionscore.repository.acceptance.policy import check_suites

        check_suites(root)


def _check_python(name: str, data: bytes) -> None:
    try:
        compile(data, name, "exec")
    except SyntaxError as error:
        cause = Message("it is not valid Python: {cause}", cause=error.msg)
        raise refusal(name, cause, Message("correct that line"), row=error.lineno or 0) from None


def _check_schedules(params: Params) -> None:
    from cronsim import CronSimError

    for when in (params.schedules.rescore, params.schedules.watch_examples):
        try:
            next_due(when, params.schedules.timezone, datetime.now(UTC))
        except (CronSimError, KeyError, ValueError, StopIteration) as error:
            cause = Message(
                "the schedule {when!r} cannot be used ({error})", when=when, error=error
            )
            fix = Message(
                "write a cron line or a number of seconds, and a zone such as Asia/Shanghai"
            )
            raise refusal(layout.PARAMS, cause, fix) from None


def check_shareable(root: Path, changes: Changes, before: Params, ledger: Ledger) -> None:
    """Raise `Rejected` if the settings under `root` would spoil what others have published."""
    problems = Problems(_params_problems(before, load_params(root)))
    used = {
        (entry.track, entry.rules): entry.rules_sha256
        for entry in ledger
        if isinstance(entry, PackagePushed | Registration)
    }
    paths = (name.split("/") for name in changes)
    touched = {
        (path[1], path[2].removesuffix(".yaml").partition(".cases.")[0])
        for path in paths
        if path[0] == layout.RULES and len(path) == 3
    }
    for track, version in sorted(touched):
        with problems.gathering():
            _check_rules(root / layout.RULES, track, version, used.get((track, version)))
    problems.raise_any()


def _params_problems(before: Params, after: Params) -> Iterator[Problem]:
    resamples = after.scoring.resamples
    if resamples != before.scoring.resamples and resamples < LEAST_SHARED_RESAMPLES:
        cause = Message(
            "{resamples} resamples would make everyone's intervals unsteady", resamples=resamples
        )
        yield Problem(
            "policy",
            layout.PARAMS,
            cause,
            Message(
                "keep at least {least_shared_resamples}",
                least_shared_resamples=LEAST_SHARED_RESAMPLES,
            ),
        )
    if (before.packages, before.submissions) != (after.packages, after.submissions):
        cause = Message("its lists of packages and submissions were edited by hand")
        yield Problem(
            "policy", layout.PARAMS, cause, Message("undo that, and use `push` or `retire`")
        )


def _check_rules(folder: Path, track: str, version: str, used_sha256: str | None) -> None:
    from lesionscore.scoring.examples.rule_cases import CheckedRulebook

    name = f"{layout.RULES}/{track}/{version}.yaml"
    if used_sha256 and load_rules(track, version, folder).sha256 != used_sha256:
        cause = Message("this version is in use, and a used version never changes")
        fix = Message("restore it, and put the change in a new version")
        raise refusal(name, cause, fix, code="rule_mismatch")
    if (folder.parent / name).is_file():
        CheckedRulebook(folder).track(track, version)

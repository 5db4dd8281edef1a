"""`settings publish` and `settings approve`."""

from dataclasses import dataclass, field
from pathlib import Path

from lesionscore.errors import Failure, WrongUsage, refusal
from lesionscore.fingerprint import scorer_version
from lesionscore.messages import Message
from lesionscore.repository.alerts.delivering import deliver_alerts
from lesionscore.repository.operations import flow_loading
from lesionscore.repository.operations.reproduce import scratch_clone
from lesionscore.repository.operations.stage_worker import stage_worker
from lesionscore.repository.records.scorers import (
    approve_scorer,
    fetch_scorer,
    files_of_wheel,
    is_approved,
    package_files,
    store_scorer,
)
from lesionscore.repository.storage import approval, dvc_calls, journal, layout, own_edits
from lesionscore.repository.storage.entries import SettingsPublished
from lesionscore.repository.storage.git import Changes
from lesionscore.repository.storage.params import load_params, parse_params, with_scorer
from lesionscore.repository.storage.remotes import read_config
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.repository.syncing.setting_checks import check_loadable, check_shareable


@dataclass
class SettingsChange:
    """Some changed settings. Without `files`, there was nothing to do."""

    files: list[str] = field(default_factory=list)
    difference: str = ""  # as `git diff` shows it
    commit: str = ""
    scorer: str | None = None  # a stored scorer that is to be approved


def _change(checkout: Checkout, base: str, commit: str, *paths: str) -> SettingsChange:
    files = list(filter(layout.is_setting, checkout.git.changed(base, commit, *paths)))
    options = "--no-ext-diff", "--no-color", "--no-renames"
    difference = checkout.git("diff", *options, base, commit, "--", *files) if files else ""
    return SettingsChange(files, difference, commit)


def publish_settings(checkout: Checkout, reason: str | None, *, dry_run: bool) -> SettingsChange:
    """Check this clone's edits to the settings, and share them."""
    checkout.publishes_settings = True
    change = SettingsChange()
    edits = dict[str, bytes | None]()

    def plan() -> tuple[Changes, str]:
        nonlocal change, edits
        edits = _edits_on_head(checkout)
        base = (checkout.upstream and checkout.upstream.known_head) or checkout.head
        # The scorer is never changed along with another edit, where it could go unseen.
        if not edits and checkout.is_managers and checkout.params.scorer != scorer_version():
            params = (checkout.root / layout.PARAMS).read_bytes()
            edits = {layout.PARAMS: with_scorer(params, scorer_version())}
        change = _change(checkout, base, checkout.git.commit([checkout.head], edits, "Try"))
        if not change.files:
            return {}, ""
        sets_own_scorer = _check(checkout, base, change)
        record = SettingsPublished(files=change.files, reason=reason)
        changes = {**edits, **checkout.ledger.appended(record)}
        if sets_own_scorer and not dry_run:
            versions = checkout.versions
            changes |= versions.changes(versions.editable().plus(store_scorer(checkout)))
        return changes, "Publish settings"

    with checkout.locked():
        checkout.sync()
        if dry_run:
            plan()
            return change
        with approval.approving_own_change(checkout, lambda: change.files):
            checkout.publish(plan)
        own_edits.forget(checkout.git, edits)
        deliver_alerts(checkout)
    return change


def _edits_on_head(checkout: Checkout) -> dict[str, bytes | None]:
    edits = {}
    for name, edit in own_edits.held_edits(checkout.git).items():
        fits, edits[name] = own_edits.applied(checkout.git, name, edit)
        if not fits:
            raise Failure(
                Message(
                    "Someone has published a change to the same lines of {name}. Edit it again.",
                    name=name,
                )
            )
    return edits


def _check(checkout: Checkout, base: str, change: SettingsChange) -> bool:
    """Returns whether the change makes the running scorer the repository's."""
    before = parse_params(checkout.git.output("show", f"{base}:{layout.PARAMS}"))
    with scratch_clone(checkout, change.commit) as root:
        contents = {name: journal.content_of(root / name) for name in change.files}
        check_loadable(root, contents)
        check_shareable(root, contents, before, checkout.ledger)
        read_config(root)
        if code := [name for name in change.files if name.partition("/")[0] in layout.CODE]:
            if waiting := set(approval.unapproved(checkout)) - set(code):
                raise WrongUsage(
                    Message(
                        "A change to {waiting} is waiting here. Run `lesionscore settings "
                        "approve` first.",
                        waiting=", ".join(sorted(waiting)),
                    )
                )
            _try_code(root, code)
        after = load_params(root)
    if (after.scorer, after.looks) != (before.scorer, before.looks) and not checkout.is_managers:
        cause = Message("`scorer` and `looks` bind every team, and this is a team's clone")
        raise refusal(layout.PARAMS, cause, Message("undo that, and ask a manager"), code="policy")
    if after.scorer not in (before.scorer, scorer_version()):
        cause = Message(
            "it names the scorer {scorer}, but {scorer_version} is installed",
            scorer=after.scorer,
            scorer_version=scorer_version(),
        )
        raise refusal(layout.PARAMS, cause, Message("install that scorer first"), code="policy")
    return after.scorer != before.scorer


def _try_code(root: Path, names: list[str]) -> None:
    """Run the pipeline without data, and load the flows, in a clone that has no remote's keys."""
    env = {"DVC_SITE_CACHE_DIR": str(root.parent / "dvc")}
    try:
        if any(not name.startswith(layout.FLOWS) for name in names):
            with stage_worker(root, env) as with_worker:
                dvc_calls.repro(root, "--force", env=with_worker, quiet=True)
        if any(name.startswith(layout.FLOWS) for name in names):
            flow_loading.try_flows(root)
    except dvc_calls.PipelineStopped as stopped:
        cause = Message("a trial run without data stops: {cause}", cause=stopped.cause)
        raise refusal(", ".join(names), cause, Message("correct it"), code="policy") from None


def approve_settings(
    checkout: Checkout, commit: str | None, scorer: str | None = None, *, dry_run: bool
) -> SettingsChange:
    """Let this clone use the code, looks and scorer of a commit; by default, of the latest.

    With `scorer`, only that stored scorer is approved.
    """
    with checkout.locked():
        checkout.sync()
        approved = approval.approved_commit(checkout)
        if approved is None:
            return SettingsChange()
        target = checkout.git.resolve(commit or "HEAD")
        change = SettingsChange()
        if not scorer:
            change = _change(checkout, approved, target, *layout.CODE)
            before, after = (
                parse_params(checkout.git.output("show", f"{each}:{layout.PARAMS}"))
                for each in (approved, target)
            )
            if after.looks > before.looks:
                change.files.append(layout.PARAMS)
                change.difference += f"\n-looks: {before.looks}\n+looks: {after.looks}"
            if not dry_run:
                approval.approve(checkout.git, target)
        _approve_scorer(
            checkout, scorer or after.scorer, change, is_named=bool(scorer), dry_run=dry_run
        )
        return change


def _approve_scorer(
    checkout: Checkout, scorer: str | None, change: SettingsChange, *, is_named: bool, dry_run: bool
) -> None:
    folder = checkout.scratch() / "scorer"
    if not (scorer and fetch_scorer(checkout, scorer, folder)):
        if is_named:
            raise WrongUsage(
                Message(
                    "No scorer {scorer!r} is stored. `lesionscore history --json` names them.",
                    scorer=scorer,
                )
            )
        return
    files = files_of_wheel(next(folder.glob("*.whl")))
    if is_approved(checkout, files):
        return
    installed = package_files()
    differing = sorted(
        name for name in files.keys() | installed if files.get(name) != installed.get(name)
    )
    change.scorer = scorer
    change.files.append(f"{layout.SCORERS}/{scorer}")
    heading = Message(
        "The scorer {scorer} differs from the installed one in these files:", scorer=scorer
    )
    change.difference += "\n".join(["", heading, *differing])
    if not dry_run:
        approve_scorer(checkout, files)

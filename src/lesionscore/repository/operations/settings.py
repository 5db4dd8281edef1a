"""`settings publish` and `settings approve`."""

from dataclasses import dataclass, field
from pathlib import Path

from lesionscore.errors import Failure, WrongUsage, refusal
from lesionscore.repository.operations import flow_loading
from lesionscore.repository.operations.alerts import deliver_alerts
from lesionscore.repository.operations.setting_checks import check_loadable, check_shareable
from lesionscore.repository.operations.stage_worker import stage_worker
from lesionscore.repository.records.entries import SettingsPublished
from lesionscore.repository.records.reproduce import scratch_clone
from lesionscore.repository.storage import approval, dvc_calls, journal, layout, own_edits
from lesionscore.repository.storage.checkout import Checkout
from lesionscore.repository.storage.git import Changes
from lesionscore.repository.storage.params import parse_params
from lesionscore.repository.storage.remotes import read_config


@dataclass
class SettingsChange:
    """Some changed settings. Without `files`, there was nothing to do."""

    files: list[str] = field(default_factory=list)
    difference: str = ""  # as `git diff` shows it
    commit: str = ""


def _change(checkout: Checkout, base: str, commit: str, *paths: str) -> SettingsChange:
    files = list(filter(layout.is_setting, checkout.git.changed(base, commit, *paths)))
    options = "--no-ext-diff", "--no-color", "--no-renames"
    difference = checkout.git("diff", *options, base, commit, "--", *files) if files else ""
    return SettingsChange(files, difference, commit)


def publish_settings(checkout: Checkout, reason: str | None, *, dry_run: bool) -> SettingsChange:
    """Check this clone's edits to the settings, and share them."""
    checkout.publishes_settings = True
    change, edits = SettingsChange(), dict[str, bytes | None]()

    def plan() -> tuple[Changes, str]:
        nonlocal change, edits
        edits = _edits_on_head(checkout)
        base = (checkout.upstream and checkout.upstream.known_head) or checkout.head
        change = _change(checkout, base, checkout.git.commit([checkout.head], edits, "Try"))
        if not change.files:
            return {}, ""
        _check(checkout, base, change)
        record = SettingsPublished(files=change.files, reason=reason)
        return {**edits, **checkout.ledger.appended(record)}, "Publish settings"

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
                f"Someone has published a change to the same lines of {name}. Edit it again."
            )
    return edits


def _check(checkout: Checkout, base: str, change: SettingsChange) -> None:
    before = parse_params(checkout.git.output("show", f"{base}:{layout.PARAMS}"))
    with scratch_clone(checkout, change.commit) as root:
        contents = {name: journal.content_of(root / name) for name in change.files}
        check_loadable(root, contents)
        check_shareable(root, contents, before, checkout.ledger)
        read_config(root)
        if code := [name for name in change.files if name.partition("/")[0] in layout.CODE]:
            if waiting := set(approval.unapproved(checkout)) - set(code):
                raise WrongUsage(
                    f"A change to {', '.join(sorted(waiting))} is waiting here. "
                    "Run `lesionscore settings approve` first."
                )
            _try_code(root, code)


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
        cause = f"a trial run without data stops: {stopped.cause}"
        raise refusal(", ".join(names), cause, "correct it", code="policy") from None


def approve_settings(checkout: Checkout, commit: str | None, *, dry_run: bool) -> SettingsChange:
    """Let this clone run the code of a commit; by default, of the latest."""
    with checkout.locked():
        checkout.sync()
        approved = approval.approved_commit(checkout)
        if approved is None:
            return SettingsChange()
        change = _change(checkout, approved, checkout.git.resolve(commit or "HEAD"), *layout.CODE)
        if not dry_run:
            approval.approve(checkout.git, change.commit)
        return change

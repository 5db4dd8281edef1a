"""`push`: gate a package or a submission, version it, make it current, and upload it."""

import hashlib
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from lesionscore.errors import Frozen, Problem, Problems, Rejected, WrongUsage, refusal
from lesionscore.execution import Runner
from lesionscore.formats.documents import yaml_text
from lesionscore.formats.files import copy_files, file_sha256, folder_sha256, listing
from lesionscore.packages.admission import admit, rule_problems
from lesionscore.packages.contents import Package, Submission
from lesionscore.packages.manifests import (
    NAME,
    PACKAGE_FILE,
    SUBMISSION_FILE,
    is_test,
    parse_name,
    read_fields,
    trained_at,
)
from lesionscore.packages.opening import is_package, opened
from lesionscore.packages.package import read_package
from lesionscore.packages.submission import read_submission, submission_manifest
from lesionscore.repository import policy
from lesionscore.repository.alerts import deliver_alerts
from lesionscore.repository.checkout import Checkout
from lesionscore.repository.fetching import fetch_absent
from lesionscore.repository.git import Changes
from lesionscore.repository.ledger import Ledger
from lesionscore.repository.params import FILE, CurrentPackage, CurrentSubmission, with_current
from lesionscore.repository.store import below, pointer_text, replacing, tracked_for
from lesionscore.scoring.resample import mask_problems
from lesionscore.tracks.names import NUMBERS
from lesionscore.tracks.registry import load_track


@dataclass
class Pushed:
    path: str = ""  # where the repository keeps it
    title: str = ""
    is_new: bool = True
    voiding: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def push(
    checkout: Checkout,
    source: Path,
    *,
    reason: str | None = None,
    defaults: dict[str, str] | None = None,
    zip_encoding: str | None = None,
) -> Pushed:
    """`defaults` stand in for the `submission.yaml` that the competition's layout lacks."""
    if not source.exists():
        raise WrongUsage(f"There is no {source}. Give a package or a submission, as a folder or a zip.")
    with checkout.locked():
        checkout.sync()
        copy, is_a_package = None, bool(NAME.fullmatch(source.name.removesuffix(".zip")))
        try:
            # What is gated is a private copy, so that it is exactly what gets stored.
            with opened(source, zip_encoding) as root:
                is_a_package = is_package(root)
                if checkout.root.is_relative_to(root):
                    raise WrongUsage("That is the repository itself. Give a package or a submission.")
                files, copy = listing(root), checkout.scratch() / root.name
                copy.mkdir()
                copy_files(files, copy)
            with Runner(checkout.params.execution.workers, cache=checkout.state / "cache") as runner:
                pusher = _Pusher(checkout, copy, runner, reason)
                pusher.push_package() if is_a_package else pusher.push_submission(defaults or {})
        except Rejected as rejected:
            _record_rejection(checkout, source, copy, rejected, "package" if is_a_package else "submission")
            raise
        finally:
            deliver_alerts(checkout)
        if not (checkout.root / pusher.pushed.path).exists():
            (checkout.root / pusher.pushed.path).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(copy, checkout.root / pusher.pushed.path)
        return pusher.pushed


def _record_rejection(
    checkout: Checkout, source: Path, copy: Path | None, rejected: Rejected, of: str
) -> None:
    """By its hash alone: a refused name may be a patient's."""
    track = None
    if copy:
        digest = folder_sha256(copy)
        with suppress(Rejected):
            track = (
                read_fields(copy / PACKAGE_FILE).get("track")
                if of == "package"
                else submission_manifest(copy).track
            )
    else:
        digest = (
            file_sha256(source) if source.is_file() else hashlib.sha256(str(rejected).encode()).hexdigest()
        )
    entry = {
        "of": of,
        "sha256": digest,
        "track": track if str(track) in NUMBERS else "unknown",
        "codes": rejected.codes,
    }
    if not checkout.ledger.find("rejection", **entry):
        checkout.record(f"Record a rejected {of}", "rejection", **entry, by="push")


class _Pusher:
    def __init__(self, checkout: Checkout, copy: Path, runner: Runner, reason: str | None) -> None:
        self.checkout, self.copy, self.runner, self.reason = (
            checkout,
            copy,
            runner,
            (reason or "").strip() or None,
        )
        self.rules, self.pushed = checkout.root / "rules", Pushed()

    def _stored(self, path: str) -> dict[str, bytes]:
        """Upload the copy, and give the `.dvc` file that lists it beside all that was there."""
        own, store = tracked_for(path), self.checkout.store
        if not store.reaches(own):
            raise WrongUsage(
                "Test labels need the hidden remote, which this clone lacks. Add it: dvc remote add --local hidden URL"
            )
        before, mine = store.current(own), store.add(self.copy)
        if below(before, own.inner(path)) not in ({}, mine):
            cause = "this version is already published with other content"
            raise refusal(self.copy.name, cause, "seal the change under a new label version", code="policy")
        files = replacing(before, own.inner(path), mine)
        store.upload(own, files, mine, before)
        return {own.pointer: pointer_text(own, files)}

    def _current_package(self, entry: CurrentPackage) -> Package | None:
        """None if this clone may not read it, or if the pipeline will reject it anyway."""
        fetch_absent(self.checkout, [entry.path])
        folder = self.checkout.root / entry.path
        with suppress(Rejected):
            return read_package(folder, self.runner, self.rules) if folder.is_dir() else None
        return None

    def push_package(self) -> None:
        package = read_package(self.copy, self.runner, self.rules)
        entry = CurrentPackage(package.rules.track, package.set, package.name, package.sha256)
        self.pushed = Pushed(entry.path, f"{entry.name} for the {entry.set} set", notes=package.notes)
        self.checkout.publish(lambda: self._plan_package(package, entry))

    def _plan_package(self, package: Package, entry: CurrentPackage) -> tuple[Changes, str]:
        params, ledger, rules, figures = (
            self.checkout.params,
            self.checkout.ledger,
            package.rules,
            policy.figures_of(package),
        )
        problems = Problems()
        if any(pushed["sha256"] != entry.sha256 for pushed in ledger.find("package", name=entry.name)):
            problems.append(
                Problem(
                    "policy",
                    entry.name,
                    "this version is already published with other content",
                    "seal the change under a new label version",
                )
            )
        if any(
            pushed["rules_sha256"] != rules.sha256
            for pushed in ledger.find("package", track=entry.track, rules=rules.version)
        ):
            cause = "it has changed since a package was published under it"
            problems.append(
                Problem(
                    "rule_mismatch",
                    f"rules/{entry.track}/{rules.version}.yaml",
                    cause,
                    "restore it, and put the change in a new version",
                )
            )
        if package.cases["patient_id"].is_not_null().any():
            others = [
                other
                for other in params.packages
                if other.track == entry.track and is_test(other.set) != is_test(entry.set)
            ]
            problems += policy.shared_patients(
                package, list(filter(None, map(self._current_package, others)))
            )
        row = policy.inventory_row(entry, figures, problems, policy.previous_version(ledger, entry))
        problems += policy.judge(self.checkout.root, [row])[0]
        problems.raise_any()
        changes = self._stored(entry.path)
        if entry in params.packages and ledger.find("package", sha256=entry.sha256):
            self.pushed.is_new = False
            return {}, ""
        kept = [other for other in params.packages if (other.track, other.set) != (entry.track, entry.set)]
        changes[FILE] = with_current(self.checkout.root, packages=[*kept, entry])
        facts = {
            "rules": rules.version,
            "rules_sha256": rules.sha256,
            "guideline": package.manifest.guideline,
            "figures": figures,
        }
        return changes | ledger.appended(
            "package", **msgspec.structs.asdict(entry), **facts
        ), f"Push {entry.name}"

    def push_submission(self, defaults: dict[str, str]) -> None:
        manifest = submission_manifest(self.copy, defaults)
        if not (self.copy / SUBMISSION_FILE).exists():
            current = self.checkout.params.package(manifest.track, manifest.set)
            manifest = msgspec.structs.replace(
                manifest, rules=parse_name(current.name).rules if current else manifest.rules
            )
            (self.copy / SUBMISSION_FILE).write_bytes(yaml_text(msgspec.structs.asdict(manifest)).encode())
        _refuse_if_frozen(self.checkout.ledger, manifest.track)
        submission = read_submission(
            self.copy, manifest, load_track(manifest.track, manifest.rules, self.rules)
        )
        self.checkout.publish(lambda: self._plan_submission(submission))

    def _plan_submission(self, submission: Submission) -> tuple[Changes, str]:
        params, ledger, manifest = self.checkout.params, self.checkout.ledger, submission.manifest
        _refuse_if_frozen(ledger, manifest.track)
        current = params.package(manifest.track, manifest.set)
        if current is None:
            cause = f"the {manifest.set} set of {manifest.track} has no package"
            raise refusal(
                SUBMISSION_FILE, cause, "push the package first, or correct `track` and `set`", code="policy"
            )
        entry = CurrentSubmission(
            manifest.track, manifest.set, manifest.team, manifest.model, submission.sha256, current.sha256
        )
        self.pushed = Pushed(
            entry.path,
            f"{entry.team}/{entry.model} for {current.name}",
            voiding=submission.voiding,
            notes=submission.notes,
        )
        known = ledger.find("submission", **_identity(entry), sha256=entry.sha256)
        if known and any(
            (other.unit, other.sha256) == (entry.unit, entry.sha256) for other in params.submissions
        ):
            self.pushed.is_new = False
            self._stored(entry.path)
            return {}, ""
        problems = Problems(rule_problems(manifest, current.track, parse_name(current.name).rules))
        look = _look(ledger, entry, manifest.checkpoint_sha256) if is_test(entry.set) and not known else None
        if not self.reason:
            problems += _needing_a_reason(ledger, submission, look)
        package = (
            None
            if any(problem.code == "rule_mismatch" for problem in problems)
            else self._current_package(current)
        )
        if package:
            with problems.gathering():
                admitted = admit(submission, package)
                self.pushed.voiding = admitted.voiding + mask_problems(
                    admitted, self.runner, package.rules, package
                )
        problems.raise_any()
        changes = self._stored(entry.path)
        changes[FILE] = with_current(
            self.checkout.root,
            submissions=[*(other for other in params.submissions if other.unit != entry.unit), entry],
        )
        facts = {
            "checkpoint_sha256": manifest.checkpoint_sha256,
            "trained_at": manifest.trained_at,
            "look": look,
            "reason": self.reason,
        }
        return changes | ledger.appended(
            "submission", **msgspec.structs.asdict(entry), **facts
        ), f"Push {entry.unit}"


def _identity(entry: CurrentSubmission) -> dict[str, Any]:
    return {"track": entry.track, "set": entry.set, "team": entry.team, "model": entry.model}


def _refuse_if_frozen(ledger: Ledger, track: str) -> None:
    if freeze := ledger.freeze(track):
        raise Frozen(
            f"The {track} track has been frozen since {freeze['time']}: its official example changed. Its lead runs `lesionscore unfreeze {track}`."
        )


def _look(ledger: Ledger, entry: CurrentSubmission, checkpoint: str | None) -> int:
    """Which run on this test set it is for the model. The same checkpoint under a new name is the same model."""
    earlier = ledger.find("submission", track=entry.track, set=entry.set, team=entry.team)
    return 1 + sum(
        bool(other["look"])
        and (other["model"] == entry.model or other["checkpoint_sha256"] == (checkpoint or ""))
        for other in earlier
    )


def _needing_a_reason(ledger: Ledger, submission: Submission, look: int | None) -> list[Problem]:
    manifest, causes = submission.manifest, []
    if look and look > 1:
        causes.append(f"this would be run {look} of the model on the {manifest.set} set")
    if unfreeze := ledger.last("unfreeze", track=manifest.track):
        trained = trained_at(manifest)
        seen = ledger.find(
            "submission", track=manifest.track, checkpoint_sha256=manifest.checkpoint_sha256 or ""
        )
        if (
            trained is None
            or trained < datetime.fromisoformat(unfreeze["time"])
            or (seen and seen[0]["id"] < unfreeze["id"])
        ):
            causes.append(
                f"nothing shows that the checkpoint was trained after the unfreeze of {unfreeze['time']} (trained_at: {manifest.trained_at})"
            )
    return [Problem("policy", SUBMISSION_FILE, cause, "record why with --reason") for cause in causes]

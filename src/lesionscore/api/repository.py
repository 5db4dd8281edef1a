"""One object for all that the commands do in an evaluation repository."""

import re
from collections.abc import Callable, Sequence
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from lesionscore.api.options import DeclaredChoices, PlainFiles
from lesionscore.api.places import Place, optional_path
from lesionscore.errors import Problem, WrongUsage
from lesionscore.inputs.options import stated
from lesionscore.installation import require_whole_product
from lesionscore.language import Language
from lesionscore.messages import Message, joined
from lesionscore.metrics.definition import RESAMPLES
from lesionscore.scoring.results.scores import Scores

if TYPE_CHECKING:
    from lesionscore.api.reviews import Reviews
    from lesionscore.hosting.accounts import Accounts, Login
    from lesionscore.repository.intake.retire import Retired
    from lesionscore.repository.intake.staging import Pushed
    from lesionscore.repository.operations.cleaning import Verified
    from lesionscore.repository.operations.diff import Account
    from lesionscore.repository.operations.erase import Erased
    from lesionscore.repository.operations.reproduce import Reproduction
    from lesionscore.repository.operations.settings import SettingsChange
    from lesionscore.repository.operations.status import TrackStatus
    from lesionscore.repository.records.attempts import Rates
    from lesionscore.repository.records.history import RecordedScore
    from lesionscore.repository.storage.entries import Registration, Unfreeze
    from lesionscore.repository.syncing.checkout import Checkout
    from lesionscore.repository.watch import ExampleCheck
    from lesionscore.rules.model import Rules
    from lesionscore.scoring.results.result import Result
    from lesionscore.study.compare import Comparison
    from lesionscore.study.threshold import ThresholdChoice


class Repository:
    """A clone of an evaluation repository. Each method does what the command of its name does.

    It keeps no state but its `root` and actor, so threads may share it. Methods that write wait for
    each other, and for other processes.
    """

    def __init__(
        self, path: Place = ".", *, actor: str | None = None, patience: float | None = None
    ) -> None:
        """Open the repository that holds `path`. The ledger names the `actor`, or Git's user.

        With a `patience`, a method waits only so many seconds for another, and then fails.
        """
        self._patience = patience
        self.root = Path(path)
        self._actor = actor
        self.root = self._checkout().root

    def _checkout(self) -> "Checkout":
        from lesionscore.repository.syncing.checkout import Checkout

        checkout = Checkout(self.root, actor=self._actor)
        checkout.patience = self._patience
        return checkout

    def _for_reading(self) -> "Checkout":
        checkout = self._checkout()
        checkout.heed_erasures()
        return checkout

    @classmethod
    def init(
        cls, path: Place, *, remote: Place | None = None, hidden_remote: Place | None = None
    ) -> "Repository":
        """Lay down a repository with no data. A remote is a folder or an s3:// URL."""
        from lesionscore.repository.operations import scaffold

        require_whole_product()
        scaffold.init(Path(path), *(str(url) if url else None for url in (remote, hidden_remote)))
        return cls(path)

    @classmethod
    def demo(cls, path: Place, *, direct: bool = False) -> "Repository":
        """Make synthetic data for every track, and score it through the whole pipeline."""
        require_whole_product()
        from lesionscore.api.demo_studies import write_studies
        from lesionscore.demo.walkthrough import run_demo

        run_demo(Path(path), direct=direct)
        write_studies(Path(path))
        return cls(path)

    def upgrade(self) -> dict[str, str]:
        """Refresh the files that `init` laid down, and make the installed scorer the repository's.

        Returns what happened to each file that changed, and the test sets that are exposed.
        """
        from lesionscore.repository.operations.upgrade import upgrade

        return upgrade(self._checkout())

    def publish_settings(
        self, *, reason: str | None = None, dry_run: bool = False
    ) -> "SettingsChange":
        """Check this clone's edits to the settings, and share them. A `dry_run` only checks."""
        require_whole_product()
        from lesionscore.repository.operations.settings import publish_settings

        return publish_settings(self._checkout(), reason, dry_run=dry_run)

    def approve_settings(
        self, commit: str | None = None, *, scorer: str | None = None, dry_run: bool = False
    ) -> "SettingsChange":
        """Let this clone run a commit's code, or a stored `scorer`, beside the test labels.

        A `dry_run` only shows it.
        """
        require_whole_product()
        from lesionscore.repository.operations.settings import approve_settings

        return approve_settings(self._checkout(), commit, scorer, dry_run=dry_run)

    # What enters and leaves.

    def task(self, name: str, **choices: Unpack[DeclaredChoices]) -> "Rules":
        """Declare a lesion task. The `choices` are those of `declare_task`."""
        from lesionscore.api import scoring

        checkout = self._checkout()
        with checkout.locked():
            # The team's own tasks have taken some numbers.
            checkout.sync()
        with checkout.locked():
            return scoring.declare_task(name, rules=self.root / "rules", **choices)

    def push(
        self,
        path: Place,
        *,
        reason: str | None = None,
        confirm_look: Callable[[str], bool] | None = None,
        **options: Unpack[PlainFiles],
    ) -> "Pushed":
        """Gate a package or a submission, version it, make it current and upload it.

        The `options` are for files without a manifest: plain ones, or those in a track's layout.
        `confirm_look` is told what a test submission delivers, and agrees to use a look or not.
        """
        from lesionscore.repository.intake.push import push
        from lesionscore.repository.intake.staging import UsesALook

        require_whole_product()
        send = partial(push, source=Path(path), reason=reason, options=stated(options))
        try:
            return send(self._checkout(), agrees_to_a_look=confirm_look is None)
        except UsesALook as question:
            if not (confirm_look and confirm_look(joined("\n", question.look.sentences))):
                raise WrongUsage(
                    Message("Nothing was pushed, and no look at the test set has been used.")
                ) from None
        return send(self._checkout())

    @staticmethod
    def packages_first(paths: Sequence[Path]) -> list[Path]:
        """The order in which to push: a submission needs its package to be there."""
        from lesionscore.inputs.manifests import NAME

        return sorted(paths, key=lambda path: not NAME.fullmatch(path.name.removesuffix(".zip")))

    def grant_look(self, team: str, *, track: str, set_name: str = "test", reason: str) -> int:
        """Give a team one more look at a test set. Returns how many it has left."""
        require_whole_product()
        from lesionscore.repository.intake.looks import grant_look

        checkout = self._checkout()
        return grant_look(checkout, checkout.rulebook.named(track), set_name, team, reason)

    def pull(self, track: str | None = None, *, team: str | None = None) -> list[str]:
        """Take in what was published, and download this clone's data. Returns what it brought.

        With `team`, the clone works for that team from now on.
        """
        from lesionscore.repository.syncing.fetching import pull

        return pull(self._checkout(), track, team)

    def retire(self, name: str, *, reason: str | None = None) -> "Retired":
        """Stop scoring a model (`team/model`), or take back a package."""
        from lesionscore.repository.intake.retire import retire

        return retire(self._checkout(), name, reason)

    def erase(
        self,
        name: str | None = None,
        *,
        case: str | None = None,
        reason: str,
        track: str | None = None,
        dry_run: bool = False,
    ) -> "Erased":
        """Remove a version, or a `case` from every version, from storage. It cannot be undone.

        A `dry_run` only finds what would go. The next `run` scores what remains.
        """
        require_whole_product()
        from lesionscore.repository.operations.erase import erase

        return erase(self._checkout(), name, case, reason, track, dry_run=dry_run)

    def verify(self) -> "Verified":
        """Hash the stored objects of every revision, and repair what this clone's cache can."""
        from lesionscore.repository.operations.cleaning import verify

        return verify(self._checkout())

    def clean(self) -> int:
        """Free this clone's space, where a remote has a whole copy. Returns the bytes freed."""
        from lesionscore.repository.operations.cleaning import clean

        return clean(self._checkout())

    def team_storage(self, team: str) -> str:
        """The folder or URL under which a team's data lies, also before its first push."""
        from lesionscore.formats.files import composed
        from lesionscore.repository.storage.layout import team_remote

        return self._checkout().store.remotes.address(team_remote(composed(team)))

    def register(
        self,
        track: str,
        *,
        guideline: str,
        test_freeze: date,
        threshold_rule: str | None = None,
        threshold: float | Sequence[str] | None = None,
        targets: Sequence[str] = (),
        max_failed: str | None = None,
        baseline: str | None = None,
        version: str = "v1",
        reason: str | None = None,
    ) -> "Registration":
        """Preregister a track's rules, guideline, test freeze, threshold and targets.

        `threshold` is a vendor's fixed one, or texts such as `nodule=0.4`. Without it, the
        `threshold_rule` chooses one; by default, max_f1. `max_failed` is like `2%`, and `baseline`
        like `date=2026-01`.
        """
        from lesionscore.repository.intake.register import register
        from lesionscore.rules.fixed_thresholds import FixedThresholds
        from lesionscore.study.targets import parsed_targets
        from lesionscore.study.threshold import ThresholdRule

        checkout = self._checkout()
        if threshold is None:
            rule = str(ThresholdRule.parse(threshold_rule or "max_f1"))
        elif threshold_rule:
            raise WrongUsage(Message("Give either a fixed threshold, or a rule that chooses one."))
        else:
            texts = [str(threshold)] if isinstance(threshold, float | int | str) else threshold
            rule = str(FixedThresholds.parse(texts))
        if baseline is not None and not re.fullmatch(r"[^=]+=\d.*", baseline):
            raise WrongUsage(Message("Write it like {example}.", example="date=2026-01"))
        name = checkout.rulebook.named(track)
        parsed = parsed_targets(targets, max_failed)
        return register(
            checkout, name, version, guideline, test_freeze, rule, parsed, reason, baseline
        )

    def threshold(
        self, package: Place, submission: Place, *, rule: str | None = None
    ) -> "ThresholdChoice":
        """Choose a model's operating threshold, and record it if the track is registered."""
        from lesionscore.api import studies

        return studies.chosen_threshold(self._checkout(), package, submission, rule, None, None)

    # The site's records, which stay in this clone.

    @property
    def accounts(self) -> "Accounts":
        """Who may use the site."""
        require_whole_product()
        from lesionscore.hosting.accounts import Accounts

        return Accounts(self.root)

    @property
    def reviews(self) -> "Reviews":
        """The queues of label review."""
        require_whole_product()
        from lesionscore.api.reviews import Reviews

        return Reviews(self._for_reading().root)

    def demo_logins(self) -> "list[Login]":
        """In the demo's repository: a fresh login for each role, and a queue to review."""
        from lesionscore.hosting.demo_logins import fresh_logins

        return fresh_logins(self.root)

    # Running.

    def run(self, *, direct: bool = False) -> dict[str, Scores]:
        """Score what changed, and return the current scores. `direct` leaves Prefect out."""
        from lesionscore.repository.operations.flows import flow_runner
        from lesionscore.repository.records.history import scores_of_last_run
        from lesionscore.repository.run import run_direct

        require_whole_product()
        if direct:
            run_direct(self._checkout())
        else:
            with flow_runner(self._checkout()) as run_flow:
                run_flow()
        return scores_of_last_run(self.root)

    def serve(self, *, port: int = 4200, api_url: str | None = None) -> None:
        """Run the two schedules until interrupted: on a new Prefect server, or on `api_url`."""
        from lesionscore.repository.operations.flows import serve

        require_whole_product()
        serve(self._checkout(), port, api_url)

    def watch(self) -> "list[ExampleCheck]":
        """Check each track's official example files once."""
        require_whole_product()
        from lesionscore.repository.watch import watch

        return watch(self.root)

    def unfreeze(self, track: str, *, reason: str | None = None) -> "Unfreeze":
        """Lift a freeze, once the new example passes the format check."""
        require_whole_product()
        from lesionscore.repository.watch import unfreeze

        checkout = self._checkout()
        return unfreeze(checkout, checkout.rulebook.named(track), reason)

    # Looking back.

    def scores(self) -> dict[str, Scores]:
        """The aggregates that stand now, by each result's path. A new repository has none."""
        from lesionscore.repository.records.history import current_scores

        return current_scores(self.root)

    def problems(self, result: str) -> list[str]:
        """Why the result of that path has no score, if this clone knows."""
        from lesionscore.formats import records
        from lesionscore.repository.storage.layout import problems_path

        path = self.root / problems_path(result)
        if (stored := path.with_suffix(".json")).is_file():
            return list(map(str, records.decode(stored.read_bytes(), list[Problem])))
        return path.read_text("utf-8").splitlines() if path.is_file() else []

    def result(self, name: str) -> "Result":
        """A current result by the end of its path, such as team/model, with its case-level part."""
        from lesionscore.repository.records.results import find_result, result_of

        checkout = self._for_reading()
        return result_of(checkout, find_result(checkout, name))

    def status(self) -> "list[TrackStatus]":
        """Each track's packages, scores, rejections and any freeze."""
        from lesionscore.repository.operations.status import status

        return status(self._for_reading())

    def rejection_rates(self) -> "Rates":
        """How many pushes were rejected: in all, and by week, track, code and sender."""
        from lesionscore.repository.records.attempts import rates_in

        return rates_in(self._checkout().ledger)

    def pending_alerts(self) -> int:
        """How many alerts are still to be delivered."""
        from lesionscore.repository.alerts.delivering import pending

        return len(pending(self._checkout()))

    def history(self) -> "list[RecordedScore]":
        """Every recorded score, newest first."""
        from lesionscore.repository.records.history import history

        return history(self._for_reading().git)

    def reproduce(
        self, revision: str, *, only: str = "", scorer: Place | None = None
    ) -> "Reproduction":
        """Recompute a revision's scores with the scorer that it stores, or with the one given."""
        require_whole_product()
        from lesionscore.repository.operations.reproduce import reproduce

        return reproduce(self._for_reading(), revision, only, optional_path(scorer))

    def diff(self, first: str, second: str, *, only: str = "") -> "list[Account]":
        """Why scores moved between two revisions. It is empty if none did."""
        require_whole_product()
        from lesionscore.repository.operations.diff import diff

        return diff(self._for_reading(), (first, second), only)

    def compare(
        self, names: Sequence[str], *, metrics: Sequence[str] = (), bootstrap: int = RESAMPLES
    ) -> "Comparison":
        """Compare current results, each named by the end of its path."""
        from lesionscore.api import studies

        return studies.compare(
            {name: self.result(name) for name in names}, metrics=metrics, bootstrap=bootstrap
        )

    def report(
        self,
        name: str,
        out: Place,
        *,
        lang: Language = "en",
        images: Place | None = None,
        shareable: bool = False,
    ) -> Path:
        """Write one current result's report."""
        from lesionscore.api import studies
        from lesionscore.repository.records.results import images_of

        result = self.result(name)
        pictures = optional_path(images)
        if pictures is None and result.outcomes and not shareable:
            pictures = images_of(
                self.root, result.summary.track, result.summary.provenance.set or ""
            )
        return studies.write_report(result, self._checkout(), Path(out), lang, pictures, shareable)

    def refresh_reports(self) -> Path | None:
        """Bring `reports/` up to date. Returns its index, or None before the first run."""
        from lesionscore.repository.operations.reports import refresh_reports

        checkout = self._for_reading()
        with checkout.locked():
            return refresh_reports(checkout)

"""The re-scoring run, as steps. Every repository's `flows/rescore.py` imports it.

The flow makes a task of each step, and `run --direct` calls them in a row.
"""

import logging
from contextlib import ExitStack, suppress
from pathlib import Path
from types import TracebackType
from typing import Self

from ruamel.yaml import YAML

from lesionscore.errors import Failure, ModelsFailed, Passing
from lesionscore.formats.documents import write_json
from lesionscore.formats.files import folder_sha256, write_atomically
from lesionscore.messages import Message, joined
from lesionscore.repository.alerts import health
from lesionscore.repository.alerts.delivering import deliver_alerts
from lesionscore.repository.operations.baselines import watch_baselines
from lesionscore.repository.operations.enforcement import terms_of
from lesionscore.repository.operations.idleness import is_idle, remember_run
from lesionscore.repository.operations.stage_worker import REPORTS_JOB, stage_worker
from lesionscore.repository.pipeline.stage_folder import LAST_INPUTS, read_index
from lesionscore.repository.records.history import current_scores, scores_of_last_run
from lesionscore.repository.records.scorers import approve_own_scorer, may_record, other_scorer_text
from lesionscore.repository.stages import WORKER_ADDRESS, run_in_worker
from lesionscore.repository.storage import approval, dvc_calls, journal, layout, own_edits
from lesionscore.repository.storage.ledger_files import has_erasures
from lesionscore.repository.syncing.checkout import ATTEMPTS, Checkout
from lesionscore.repository.syncing.fetching import fetch_current
from lesionscore.scoring.results.words import headline_cells, score_rows

log = logging.getLogger(__name__)

KILLED = Message("Its process was killed while it was scored, most likely for want of memory.")


class Run:
    """It holds the repository's lock while it is open."""

    def __init__(self, root: Path | Checkout) -> None:
        self._checkout = root if isinstance(root, Checkout) else Checkout(root)
        self._root = self._checkout.root
        self._open = ExitStack()
        self._worker = ExitStack()
        self._stage_environment: dict[str, str] | None = None
        self._setbacks: dict[str, str] = {}  # why a stored folder cannot be scored in this run
        self._rounds = 0
        self._is_idle = False
        self._scored_commit: str | None = None  # if the run has left nothing of it to do
        self.published = False

    def __enter__(self) -> Self:
        checkout = self._checkout
        checkout.check_settled()
        self._open.enter_context(checkout.locked())
        self._open.callback(deliver_alerts, checkout)
        self._open.callback(checkout.discard_generated)
        self._open.callback((self._root / layout.SETBACKS).unlink, missing_ok=True)
        self._open.callback((self._root / layout.TERMS).unlink, missing_ok=True)
        self._open.push(self._worker)
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        with suppress(OSError):
            if error is None or isinstance(error, ModelsFailed):
                health.note_success(self._checkout)
            elif isinstance(error, Exception):
                health.note_failure(self._checkout, error)
        self._open.__exit__(kind, error, trace)

    def pull(self) -> None:
        """Take in the team's pushes, and fetch what is to be scored."""
        checkout = self._checkout
        self._rounds += 1
        if self._rounds > ATTEMPTS:
            raise Failure(
                Message(
                    "Other runs published first {attempts} times in a row. Run again.",
                    attempts=ATTEMPTS,
                )
            )
        checkout.sync()
        self._finish_erasures()
        if names := approval.unapproved(checkout):
            log.warning(
                Message(
                    "{names} changed. This clone has the test labels, so it runs the code that "
                    "was last approved, until you run `lesionscore settings approve` here.",
                    names=", ".join(names),
                )
            )
        if approval.has_unapproved_looks(checkout):
            log.warning(
                Message(
                    "Someone has raised `looks`. This clone keeps to the number that was last "
                    "approved, until you run `lesionscore settings approve` here."
                )
            )
        self._is_idle = is_idle(checkout)
        if self._is_idle:
            return
        (self._root / layout.LAST_RUN).unlink(missing_ok=True)
        write_json(self._root / layout.TERMS, terms_of(checkout), keeps_facts=True)
        self._setbacks = fetch_current(checkout)
        write_json(self._root / layout.SETBACKS, self._setbacks, keeps_facts=True)
        self._notice_changed_details()
        # The committed lock may describe another clone's `work`. Our own saves a needless rerun.
        if own_lock := journal.content_of(checkout.state / layout.PIPELINE_LOCK):
            write_atomically(self._root / layout.PIPELINE_LOCK, own_lock)

    def _finish_erasures(self) -> None:
        if self._checkout.holds_test_labels and has_erasures(self._root):
            from lesionscore.repository.operations.erase import (
                erase_what_came_back,
                finish_erasures,
            )

            try:
                finish_erasures(self._checkout)
            except Failure as failure:
                log.warning(str(failure))
            erase_what_came_back(self._checkout)

    def _notice_changed_details(self) -> None:
        """They are no stage's output, so DVC would not see that they were deleted or replaced."""
        for result_path, item in read_index(self._root, "bootstrap").items.items():
            folder = self._root / layout.details_of(result_path)
            is_whole = folder.is_dir() and folder_sha256(folder) == item.files
            if item.status == "ready" and not is_whole:
                (layout.stage_folder(self._root, "bootstrap") / LAST_INPUTS).unlink(missing_ok=True)

    def stages(self) -> list[str]:
        """The names in `dvc.yaml`, in their order."""
        commit = approval.code_in_force(self._checkout)
        pipeline = self._checkout.git.output("show", f"{commit}:{layout.PIPELINE}")
        return list(YAML(typ="safe").load(pipeline)["stages"])

    def repro(self, stage: str | None = None) -> None:
        """One stage, or all in a single call. A model that kills its stage fails alone."""
        if self._is_idle:
            return
        arguments = ["--single-item", stage] if stage else []
        marker = self._root / layout.WORKING_ON
        with approval.with_approved_code(self._checkout):
            while True:
                marker.unlink(missing_ok=True)
                try:
                    dvc_calls.repro(self._root, *arguments, env=self._with_a_worker())
                    return
                except dvc_calls.PipelineStopped:
                    self._worker.close()
                    self._stage_environment = None
                    path = (journal.content_of(marker) or b"").decode()
                    if not path or path in self._setbacks:
                        raise
                log.warning(
                    Message("Scoring {path} was killed. The run goes on without it.", path=path)
                )
                self._setbacks[path] = KILLED
                write_json(self._root / layout.SETBACKS, self._setbacks, keeps_facts=True)
                arguments = [stage] if stage else []

    def _with_a_worker(self) -> dict[str, str]:
        if self._stage_environment is None:
            worker = stage_worker(self._root, self._checkout.git.environment)
            self._stage_environment = self._worker.enter_context(worker)
        return self._stage_environment

    def publish(self) -> None:
        """Record a revision if any result changed. Later pushes wait for the next run."""
        checkout = self._checkout
        # A push of this clone's own commits may have failed before.
        if self._is_idle:
            self.published = checkout.try_publish({}, "")
            log.info(Message("No result changed."))
            return
        from lesionscore.repository.operations.revision import Revision

        lock = (self._root / layout.PIPELINE_LOCK).read_bytes()
        write_atomically(checkout.state / layout.PIPELINE_LOCK, lock)
        if own_edits.edited_settings(checkout.git):
            return  # they were edited during the run, which may have used them
        (self._root / layout.OWN_SCORES).unlink(missing_ok=True)
        if not may_record(checkout):
            self._keep_to_itself()
            return
        if checkout.holds_test_labels:
            approve_own_scorer(checkout)
        revision = Revision(checkout, lock)
        base = checkout.head
        for _ in range(ATTEMPTS):
            checkout.sync()
            if revision.is_overtaken():
                return
            has_no_news = checkout.head == base
            if commit := revision.try_publish():
                self._scored_commit = commit if has_no_news else None
                log.info(
                    Message("Recorded revision {commit}.", commit=commit[:10])
                    if revision.results
                    else Message("No result changed.")
                )
                self.published = True
                return
        raise Passing(
            Message(
                "Others published first {attempts} times in a row. Run again.", attempts=ATTEMPTS
            )
        )

    def _keep_to_itself(self) -> None:
        """Another scorer's figures may differ, so they stay in this clone."""
        write_json(self._root / layout.OWN_SCORES, current_scores(self._root))
        self._checkout.discard_generated()
        log.warning(other_scorer_text(self._checkout))
        self.published = True

    def score_table(self) -> list[dict[str, str]]:
        """One row of text for each current result."""
        return score_rows(scores_of_last_run(self._root))

    def faults(self) -> dict[str, str]:
        """Each rejected package and each model without a score, with its codes."""
        rejected = read_index(self._root, "validate").rejected_packages
        faults: dict[str, str] = {
            entry.name: Message("rejected package: {codes}", codes=", ".join(entry.codes))
            for entry in rejected
        }
        for result_path, scores in current_scores(self._root).items():
            if scores.status in ("rejected", "failed"):
                faults[result_path] = headline_cells(scores)[0]
        return faults

    def report(self) -> None:
        """Watch the baselines and bring the reports up to date, then fail if any model did."""
        if self._is_idle:
            return
        if may_record(self._checkout):
            watch_baselines(self._checkout)
        if error := run_in_worker(self._with_a_worker()[WORKER_ADDRESS], REPORTS_JOB, log.info):
            raise Failure(
                Message(
                    "The results were published, but their reports failed: {error}", error=error
                )
            )
        items = read_index(self._root, "bootstrap").items
        lines = [
            Message(
                "Scoring failed for {result_path}: {error}\n  Its log is {problems_path}. The "
                "next run tries it again.",
                result_path=result_path,
                error=_last_line(item.error or ""),
                problems_path=layout.problems_path(result_path),
            )
            for result_path, item in items.items()
            if item.status == "failed"
        ]
        if lines:
            raise ModelsFailed(joined("\n", [*lines, Message("Every other result was published.")]))
        if self._scored_commit:
            remember_run(self._checkout, self._scored_commit)


def run_direct(checkout: Checkout) -> None:
    """The steps of the flow, without Prefect."""
    with Run(checkout) as run:
        while not run.published:
            run.pull()
            run.repro()
            run.publish()
        run.report()


def _last_line(error: str) -> str:
    """That of a traceback. A message of ours is shown whole."""
    return error if isinstance(error, Message) else error.splitlines()[-1]

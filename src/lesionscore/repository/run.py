"""The re-scoring run, as steps. Every repository's `flows/rescore.py` imports it.

The flow makes a task of each step, and `run --direct` calls them in a row.
"""

import logging
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import Self

from ruamel.yaml import YAML

from lesionscore.errors import Failure
from lesionscore.formats.files import folder_sha256, write_atomically
from lesionscore.repository.operations.alerts import deliver_alerts
from lesionscore.repository.pipeline.stage_folder import LAST_INPUTS, read_index
from lesionscore.repository.records.history import current_scores
from lesionscore.repository.storage import dvc_calls, layout
from lesionscore.repository.storage.checkout import ATTEMPTS, Checkout
from lesionscore.repository.storage.fetching import fetch_absent
from lesionscore.scoring.words import score_rows

log = logging.getLogger(__name__)


class Run:
    """It holds the repository's lock while it is open."""

    def __init__(self, root: Path | Checkout) -> None:
        self._checkout = root if isinstance(root, Checkout) else Checkout(root)
        self._root, self._open, self._attempts = self._checkout.root, ExitStack(), 0
        self.published = False

    def __enter__(self) -> Self:
        self._checkout.check_settled()
        self._open.enter_context(self._checkout.locked())
        self._open.callback(deliver_alerts, self._checkout)
        self._open.callback(self._checkout.discard_generated)
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self._open.__exit__(kind, error, trace)

    def pull(self) -> None:
        """Take in the team's pushes, and fetch what is to be scored."""
        self._attempts += 1
        if self._attempts > ATTEMPTS:
            raise Failure(
                f"Others published first {ATTEMPTS} times in a row. Nothing was lost; run again."
            )
        self._checkout.sync()
        fetch_absent(self._checkout, self._checkout.params.current_paths)
        self._notice_changed_details()
        # The committed lock may describe another clone's `work`. Our own saves a needless rerun.
        own_lock = self._checkout.state / layout.PIPELINE_LOCK
        if own_lock.is_file():
            write_atomically(self._root / layout.PIPELINE_LOCK, own_lock.read_bytes())

    def _notice_changed_details(self) -> None:
        """They are no stage's output, so DVC would not see that they were deleted or replaced."""
        for unit, item in read_index(self._root, "bootstrap").items.items():
            folder = self._root / layout.details_of(unit)
            if item.status == "ready" and not (
                folder.is_dir() and folder_sha256(folder) == item.files
            ):
                (layout.stage_folder(self._root, "bootstrap") / LAST_INPUTS).unlink(missing_ok=True)

    def stages(self) -> list[str]:
        """The names in `dvc.yaml`, in their order."""
        return list(YAML(typ="safe").load(self._root / layout.PIPELINE)["stages"])

    def repro(self, stage: str | None = None) -> None:
        """One stage, or all in a single call."""
        arguments = ["--single-item", stage] if stage else []
        dvc_calls.repro(self._root, *arguments, env=self._checkout.git.environment)

    def publish(self) -> None:
        """Record a revision if any result changed. Data is uploaded before Git points at it."""
        checkout, lock = self._checkout, (self._root / layout.PIPELINE_LOCK).read_bytes()
        write_atomically(checkout.state / layout.PIPELINE_LOCK, lock)
        edited = checkout.uncommitted(layout.RESULTS)
        changes = {
            name: data for name, data in edited.items() if layout.IS_GENERATED.fullmatch(name)
        }
        scored = sum(layout.unit_of(name) is not None for name in changes)
        if changes:
            from lesionscore.repository.records.revision import beside_results

            changes |= beside_results(checkout, changes) | {layout.PIPELINE_LOCK: lock}
        checkout.discard_generated()
        message = f"Record {scored} results" if scored else "Record the quality counts"
        self.published = checkout.try_publish(changes, message)
        if self.published:
            log.info(
                f"Recorded revision {checkout.head[:10]}." if changes else "No result changed."
            )

    def score_table(self) -> list[dict[str, str]]:
        """One row of text for each current result."""
        return score_rows(current_scores(self._root))

    def report(self) -> None:
        """Bring the reports up to date, then fail if any model did."""
        from lesionscore.repository.records.reports import refresh_reports

        refresh_reports(self._checkout)
        failed = [
            unit for unit, scores in current_scores(self._root).items() if scores.status == "failed"
        ]
        if failed:
            raise Failure(
                f"Scoring failed for {', '.join(failed)}. "
                f"The cause is in {layout.problems_path(failed[0])}."
            )


def run_direct(checkout: Checkout, *, reports: bool = True) -> None:
    """The steps of the flow, without Prefect."""
    with Run(checkout) as run:
        while not run.published:
            run.pull()
            run.repro()
            run.publish()
        if reports:
            run.report()

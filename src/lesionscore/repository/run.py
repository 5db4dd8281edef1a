"""The re-scoring run, as steps. The flow makes a task of each; `--direct` calls them in a row."""

import hashlib
import json
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from ruamel.yaml import YAML

from lesionscore.errors import Failure
from lesionscore.formats.files import folder_sha256, write_atomically
from lesionscore.repository.operations.alerts import deliver_alerts
from lesionscore.repository.pipeline.quality import failures_of, pipeline_rejections
from lesionscore.repository.pipeline.stage_folder import LAST_INPUTS, read_index
from lesionscore.repository.records.history import current_scores, score_rows, unit_of
from lesionscore.repository.records.ledger import Ledger
from lesionscore.repository.storage import dvc_calls
from lesionscore.repository.storage.checkout import ATTEMPTS, IS_GENERATED, Checkout
from lesionscore.repository.storage.fetching import current_paths, fetch_absent
from lesionscore.repository.storage.params import details_of
from lesionscore.repository.storage.store import (
    DATA,
    DETAILS,
    TEST_DETAILS,
    Listing,
    below,
    pointer_text,
    replacing,
    tracked_for,
)
from lesionscore.scoring.words import headline


class Run:
    """Holds the repository's lock while it is open."""

    def __init__(self, root: Path) -> None:
        self._checkout, self._open = Checkout(root), ExitStack()
        self._root, self._attempts = self._checkout.root, 0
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
        fetch_absent(self._checkout, current_paths(self._checkout.params))
        self._notice_changed_details()
        # The committed lock may describe another clone's `work`. This clone's own saves a needless rerun.
        if (own := self._checkout.state / "dvc.lock").is_file():
            write_atomically(self._root / "dvc.lock", own.read_bytes())

    def _notice_changed_details(self) -> None:
        """They are no stage's output, so DVC would not see that they were deleted or replaced."""
        for unit, item in read_index(self._root, "bootstrap").items():
            folder = (
                self._root / details_of(unit)
                if "files" in item and item["status"] == "ready"
                else None
            )
            if folder and not (folder.is_dir() and folder_sha256(folder) == item["files"]):
                (self._root / "work" / "bootstrap" / LAST_INPUTS).unlink(missing_ok=True)

    def stages(self) -> list[str]:
        return list(YAML(typ="safe").load(self._root / "dvc.yaml")["stages"])

    def repro(self, stage: str | None = None) -> None:
        """One stage, or all in a single call."""
        dvc_calls.repro(self._root, *(["--single-item", stage] if stage else []))

    def publish(self) -> None:
        """Record a revision if any result changed. The details are uploaded before Git points at them."""
        checkout, lock = self._checkout, (self._root / "dvc.lock").read_bytes()
        write_atomically(checkout.state / "dvc.lock", lock)
        changes = {
            name: data
            for name, data in checkout.uncommitted("results").items()
            if IS_GENERATED.fullmatch(name)
        }
        scored = sum(name.endswith("/scores.json") for name in changes)
        if changes:
            changes |= self._ledger_entries(changes) | self._upload_details() | {"dvc.lock": lock}
        checkout.discard_generated()
        self.published = checkout.try_publish(
            changes, f"Record {scored} results" if scored else "Record the quality counts"
        )
        if self.published:
            print(f"Recorded revision {checkout.head[:10]}." if changes else "No result changed.")

    def _ledger_entries(self, changes: dict[str, bytes | None]) -> dict[str, bytes]:
        ledger, entries = Ledger.read(self._root), dict[str, bytes]()
        for rejection in pipeline_rejections(self._root, self._checkout.params):
            if not ledger.find("rejection", **rejection):
                entries |= ledger.appended("rejection", **rejection, by="the pipeline")
        for name, data in changes.items():
            if data and (scores := json.loads(data)).get("status") == "scored":
                unit, metric = unit_of(name), headline(scores)
                values = {name: figure["value"] for name, figure in scores["metrics"].items()}
                digest, before = (
                    hashlib.sha256(json.dumps(values).encode()).hexdigest(),
                    ledger.last("score", unit=unit),
                )
                entries |= ledger.appended(
                    "score",
                    track=scores["track"],
                    unit=unit,
                    package=scores["provenance"]["package"],
                    submission_sha256=scores["provenance"]["submission_sha256"],
                    values_sha256=digest,
                    changed=before is not None and before["values_sha256"] != digest,
                    metric=metric,
                    value=values.get(metric),
                    before=before["value"] if before and before["metric"] == metric else None,
                    **failures_of(scores["counts"]),
                )
        return entries

    def _upload_details(self) -> dict[str, bytes]:
        store, items = self._checkout.store, read_index(self._root, "bootstrap")
        units, pointers = [entry.unit for entry in self._checkout.params.submissions], {}
        for own in filter(store.reaches, (DETAILS, TEST_DETAILS)):
            before, files, new = store.current(own), Listing(), Listing()
            for unit in (unit for unit in units if tracked_for(details_of(unit)) is own):
                is_here = items[unit]["status"] != "absent"
                part = store.add(self._root / details_of(unit)) if is_here else below(before, unit)
                files, new = (
                    replacing(files, unit, part),
                    replacing(new, unit, part if is_here else {}),
                )
            if files != before:
                store.upload(
                    own, files, new, before or (store.current(DATA) if own is DETAILS else {})
                )
                pointers[own.pointer] = pointer_text(own, files)
        return pointers

    def score_table(self) -> list[dict[str, Any]]:
        return score_rows(current_scores(self._root))

    def report(self) -> None:
        """Bring the reports up to date, then fail if any model did."""
        from lesionscore.repository.records.reports import refresh_reports

        refresh_reports(self._checkout)
        failed = [
            unit
            for unit, scores in current_scores(self._root).items()
            if scores["status"] == "failed"
        ]
        if failed:
            raise Failure(
                f"Scoring failed for {', '.join(failed)}. The cause is in {details_of(failed[0])}/problems.txt."
            )


def run_direct(root: Path, *, reports: bool = True) -> None:
    with Run(root) as run:
        while not run.published:
            run.pull()
            run.repro()
            run.publish()
        if reports:
            run.report()

"""What a run records: its results, ledger entries, case details and the scorer."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from msgspec.structs import replace

from lesionscore.fingerprint import scorer_version
from lesionscore.formats.files import write_atomically
from lesionscore.repository.pipeline.stage_folder import pipeline_rejections, read_index
from lesionscore.repository.records.history import current_scores, parsed
from lesionscore.repository.records.scorers import store_scorer
from lesionscore.repository.storage import approval, entries, layout
from lesionscore.repository.storage.catalog import Stored
from lesionscore.repository.storage.git import Changes
from lesionscore.repository.storage.journal import content_of
from lesionscore.repository.storage.ledger import BY_PIPELINE, Ledger
from lesionscore.repository.storage.store import entry_of, listing_of
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.scoring.privacy.release import release_of
from lesionscore.scoring.results.scores import Scores

CODE_TRAILER = "Pipeline"  # in a commit's message: whose code ran, if not the commit's own


class Revision:
    """What the pipeline has just written, to be committed on the commit that it scored.

    So the revision holds exactly the inputs of its scores, even if pushes arrived meanwhile.
    """

    def __init__(self, checkout: Checkout, lock: bytes) -> None:
        self._checkout = checkout
        self._base = checkout.head
        # The sizes of the stages' outputs would tell of test results. DVC needs only the hashes.
        self._lock = re.sub(rb"(?m)^ +(size|nfiles): \d+\r?\n", b"", lock)
        edited = checkout.git.uncommitted(layout.RESULTS, with_ignored=True)
        self.results = {
            name: edited[name] for name in filter(layout.IS_GENERATED.fullmatch, edited)
        }
        standing = current_scores(checkout.root).values()
        self._scorers = {scores.provenance.scorer or "" for scores in standing}
        self._scorers.add(checkout.params.scorer or "")
        is_stored = checkout.versions.catalog().holding(f"{layout.SCORERS}/{scorer_version()}")
        self._stores_scorer = bool(standing) and not is_stored and checkout.is_managers
        self._items = read_index(checkout.root, "bootstrap").items
        self._rejections = pipeline_rejections(checkout.root)
        scored = sum(layout.result_path_of(name) is not None for name in self.results)
        self._message = f"Record {scored} results" if scored else "Record the quality counts"
        if approval.unapproved(checkout):
            self._message += f"\n\n{CODE_TRAILER}: {approval.code_in_force(checkout)}"

    def is_overtaken(self) -> bool:
        """Whether another run has published since, or something was erased."""
        news = self._checkout.git.changed(self._base, "HEAD", layout.RESULTS, layout.LEDGER)
        return any(name.startswith(layout.RESULTS) or Ledger.is_erasure_file(name) for name in news)

    def try_publish(self) -> str | None:
        """The commit that holds the results, or None if someone else got there first."""
        checkout = self._checkout
        if not (self.results or self._stores_scorer):
            return checkout.head if checkout.try_publish({}, "") else None
        on_top = {**self._files_on(checkout.head), **self._ledger_files()}
        if checkout.head == self._base:
            return checkout.head if checkout.try_publish(on_top, self._message) else None
        recorded = checkout.git.commit([self._base], self._files_on(self._base), self._message)
        is_published = checkout.try_publish(on_top, "Merge a run's results", recorded)
        return recorded if is_published else None

    @cached_property
    def _uploaded(self) -> list[Stored]:
        """Data is uploaded before Git points at it."""
        checkout = self._checkout
        stored = [store_scorer(checkout)] if self._stores_scorer else []
        catalog = checkout.versions.catalog(self._base)
        # Which listing some details have, by their hash, so that the others are not read again.
        memo = checkout.root / layout.LISTINGS
        known = json.loads(content_of(memo) or b"{}")
        listings = {}
        for result_path, item in self._items.items():
            path = layout.details_of(result_path)
            if item.status != "absent" and checkout.versions.reaches(path):
                files = item.files if item.status == "ready" else None
                listing = (
                    known.get(files) or entry_of(path, listing_of(checkout.root / path)).listing
                )
                listings[files or ""] = listing
                if Stored(path, listing, 0, layout.remote_of(path)) != catalog.holding(path):
                    stored.append(checkout.versions.upload(path, checkout.root / path))
        write_atomically(memo, json.dumps(listings))
        return stored

    def _files_on(self, commit: str) -> Changes:
        versions = self._checkout.versions
        needed = {*map(layout.details_of, self._items)}
        needed |= {f"{layout.SCORERS}/{scorer}" for scorer in self._scorers}
        made_by_runs = (layout.DETAILS, layout.TEST_DETAILS, layout.SCORERS)
        catalog = versions.editable(commit)
        unneeded = [
            entry.path
            for entry in catalog
            if layout.area_of(entry.path) in made_by_runs
            and entry.path not in (*needed, *made_by_runs)
        ]
        pointers = versions.changes(catalog.without(*unneeded).plus(*self._uploaded), commit)
        return {**self.results, layout.PIPELINE_LOCK: self._lock, **pointers}

    def _ledger_files(self) -> dict[str, bytes]:
        ledger = self._checkout.ledger
        files = dict[str, bytes]()
        for entry in self._new_entries(ledger):
            files |= ledger.appended(entry)
        return files

    def _new_entries(self, ledger: Ledger) -> Iterator[entries.Entry]:
        for rejection in self._rejections:
            if not ledger.has_rejection(rejection):
                yield _with_its_sender(ledger, replace(rejection, by=BY_PIPELINE))
        committed = self._checkout.git.read([f"{self._base}:{name}" for name in self.results])
        for (name, data), earlier in zip(self.results.items(), committed, strict=True):
            result_path = layout.result_path_of(name)
            scores = parsed(data)
            if result_path and scores and scores.status == "scored":
                last = ledger.last(entries.ScoreRecorded, result_path=result_path)
                yield _score_entry(result_path, scores, last, parsed(earlier))
            elif result_path and scores and scores.status == "failed":
                team = scores.provenance.team or ""
                yield entries.ModelFailed(track=scores.track, result_path=result_path, team=team)


def _with_its_sender(ledger: Ledger, rejection: entries.Rejection) -> entries.Rejection:
    if model := ledger.last(entries.SubmissionPushed, sha256=rejection.sha256):
        name = f"{model.set}/{model.team}/{model.model}"
        return replace(rejection, sender=model.actor, name=name, team=model.team)
    if package := ledger.last(entries.PackagePushed, sha256=rejection.sha256):
        return replace(rejection, sender=package.actor, name=package.name)
    return rejection


def _values_sha256(values: Mapping[str, float | None], names: Iterable[str]) -> str:
    text = json.dumps({name: values.get(name) for name in names})
    return hashlib.sha256(text.encode()).hexdigest()


def _score_entry(
    result_path: str, scores: Scores, last: entries.ScoreRecorded | None, earlier: Scores | None
) -> entries.ScoreRecorded:
    values = scores.values
    delivery_failures, model_failures = entries.failures_of(scores)
    digest = _values_sha256(values, values)
    # A metric that a later scorer adds is no change, and must raise no alert.
    unchanged = {digest, _values_sha256(values, earlier.metrics if earlier else values)}
    if last and earlier and scores.release and not earlier.release:
        # Nor is it a change that an earlier release recorded more decimals.
        rounded = release_of(earlier).values
        if all(rounded[name] == values[name] for name in rounded.keys() & values.keys()):
            unchanged.add(last.values_sha256)
    return entries.ScoreRecorded(
        track=scores.track,
        result_path=result_path,
        package=scores.provenance.package,
        submission_sha256=scores.provenance.submission_sha256,
        values_sha256=digest,
        changed=last is not None and last.values_sha256 not in unchanged,
        metric=scores.headline,
        value=values.get(scores.headline or ""),
        before=last.value if last and last.metric == scores.headline else None,
        delivery_failures=delivery_failures,
        model_failures=model_failures,
    )

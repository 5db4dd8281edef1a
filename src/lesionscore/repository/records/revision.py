"""What a revision records beside its results: ledger entries, case details and the scorer."""

import hashlib
import json
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from lesionscore.repository.pipeline.quality import pipeline_rejections
from lesionscore.repository.pipeline.stage_folder import read_index
from lesionscore.repository.records.entries import ScoreRecorded, failures_of
from lesionscore.repository.records.history import current_scores, parsed
from lesionscore.repository.records.ledger import BY_PIPELINE
from lesionscore.repository.records.scorers import store_scorer
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.checkout import Checkout
from lesionscore.repository.storage.git import Changes
from lesionscore.repository.storage.store import Listing, below, pointer_text, replacing
from lesionscore.scoring.scores import Scores


def beside_results(checkout: Checkout, results: Changes) -> dict[str, bytes]:
    """The files to commit with some changed results. What they point at is uploaded first."""
    in_use = {scores.provenance.scorer or "" for scores in current_scores(checkout.root).values()}
    return (
        _ledger_entries(checkout, results)
        | _uploaded_details(checkout)
        | store_scorer(checkout, in_use)
    )


def _ledger_entries(checkout: Checkout, results: Changes) -> dict[str, bytes]:
    ledger, files = checkout.ledger, dict[str, bytes]()
    for rejection in pipeline_rejections(checkout.root):
        if not ledger.has_rejection(rejection):
            files |= ledger.appended(replace(rejection, by=BY_PIPELINE))
    committed = checkout.git.read([f"HEAD:{name}" for name in results])
    for (name, data), earlier in zip(results.items(), committed, strict=True):
        unit, scores = layout.unit_of(name), parsed(data)
        if unit and scores and scores.status == "scored":
            files |= ledger.appended(
                _score_entry(unit, scores, ledger.last(ScoreRecorded, unit=unit), parsed(earlier))
            )
    return files


def _values_sha256(values: Mapping[str, float | None], names: Iterable[str]) -> str:
    return hashlib.sha256(
        json.dumps({name: values.get(name) for name in names}).encode()
    ).hexdigest()


def _score_entry(
    unit: str, scores: Scores, last: ScoreRecorded | None, earlier: Scores | None
) -> ScoreRecorded:
    values, (delivery_failures, model_failures) = scores.values, failures_of(scores.counts)
    digest = _values_sha256(values, values)
    # A metric that a later scorer adds is no change, and must raise no alert.
    unchanged = {digest, _values_sha256(values, earlier.metrics if earlier else values)}
    return ScoreRecorded(
        track=scores.track,
        unit=unit,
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


def _uploaded_details(checkout: Checkout) -> dict[str, bytes]:
    store, items, pointers = checkout.store, read_index(checkout.root, "bootstrap").items, {}
    for tracked in filter(store.reaches, (layout.DETAILS, layout.TEST_DETAILS)):
        before, files, new = store.current(tracked), Listing(), Listing()
        for unit, item in items.items():
            folder = layout.details_of(unit)
            if layout.tracked_for(folder) is not tracked:
                continue
            if item.status == "absent":
                files = replacing(files, unit, below(before, unit))
            else:
                added = store.add(checkout.root / folder)
                files, new = replacing(files, unit, added), replacing(new, unit, added)
        if files != before:
            # What was pushed before shows that the remote is the right one, and is mounted.
            known = before or (store.current(layout.DATA) if tracked is layout.DETAILS else {})
            store.upload(tracked, files, new, known)
            pointers[tracked.pointer] = pointer_text(tracked, files)
    return pointers

"""Runs on a test set: which count as a further look, and what must be settled before the first."""

import hashlib

import polars as pl

from lesionscore.inputs.contents import Submission
from lesionscore.repository.records.entries import Registration, ThresholdChosen
from lesionscore.repository.records.ledger import Ledger

# These say where a row came from, and nothing of what it predicts.
NOT_PREDICTED = ("row", "file", "lesion_id", "mask")


def predictions_sha256(submission: Submission) -> str:
    """A hash of what is predicted, whatever the names, the kind of table or the order of rows."""
    digest = hashlib.sha256()
    for rows in (*submission.tasks.values(), submission.cases, submission.duplicates):
        values = rows.drop(NOT_PREDICTED, strict=False).select(pl.exclude(pl.List(pl.Int64)))
        values = values.select(column.name for column in values if column.count())
        if values.width:
            digest.update(values.sort(values.columns).write_csv().encode())
    masks = {*submission.masks.values(), *submission.lesions["mask"].drop_nulls()}
    masks.update(name for files in submission.structures.values() for name in files.values())
    hashes = sorted(submission.files[name].sha256 for name in masks & submission.files.keys())
    digest.update("".join(hashes).encode())
    return digest.hexdigest()


def look_of(ledger: Ledger, submission: Submission, predictions: str) -> int:
    """The number of this run of the model on this test set, from 1.

    The same checkpoint, or the same predictions, under a new name are the same model.
    """
    manifest = submission.manifest
    return 1 + sum(
        (other.team, other.model) == (manifest.team, manifest.model)
        or other.checkpoint_sha256 == (manifest.checkpoint_sha256 or "")
        or other.predictions_sha256 == predictions
        for other in ledger.looks(track=manifest.track, set=manifest.set)
    )


def threshold_fault(ledger: Ledger, submission: Submission) -> tuple[str, str] | None:
    """The cause and the fix, if the track is registered and this is not the threshold it chose."""
    manifest = submission.manifest
    registered = ledger.last(Registration, track=manifest.track)
    if registered is None:
        return None
    model = {"track": manifest.track, "team": manifest.team, "model": manifest.model}
    chosen = ledger.last(ThresholdChosen, **model, rule=registered.threshold_rule)
    if chosen is None:
        cause = (
            f"the registered rule {registered.threshold_rule} has not yet chosen a threshold for it"
        )
        return cause, "run `lesionscore threshold` on the validation set, and write what it gives"
    if chosen.threshold != manifest.threshold:
        stated = "missing" if manifest.threshold is None else manifest.threshold
        cause = f"its threshold is {stated}, but the registered rule chose {chosen.threshold}"
        return cause, f"write `threshold: {chosen.threshold}`"
    return None

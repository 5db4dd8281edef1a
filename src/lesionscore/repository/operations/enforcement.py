"""The terms on which a clone with the test labels scores, whatever was pushed (HID-2, HID-4).

A team can write to the ledger. So its looks are counted from the scores that Git's history holds.
"""

from lesionscore.inputs.manifests import is_test
from lesionscore.repository.acceptance import inventory
from lesionscore.repository.intake import looks
from lesionscore.repository.pipeline.terms import FirstLook, Terms
from lesionscore.repository.records.history import RecordedScore, history
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.entries import SubmissionPushed
from lesionscore.repository.storage.ledger import Ledger
from lesionscore.repository.storage.params import CurrentSubmission
from lesionscore.repository.syncing.checkout import Checkout


def terms_of(checkout: Checkout) -> Terms:
    """For the commit that is about to be scored."""
    params = checkout.params
    ledger = checkout.ledger
    terms = Terms()
    if not checkout.holds_test_labels:
        return terms
    for package in (each for each in params.packages if is_test(each.set)):
        if previous := inventory.with_hidden_figures(
            checkout, inventory.previous_version(ledger, package)
        ):
            terms.figures[previous.sha256] = previous.figures

    models = [each for each in params.submissions if is_test(each.set)]
    boards = {f"{layout.RESULTS}/{each.place.board.path}" for each in models}
    released = history(checkout.git, paths=sorted(boards)) if models else []
    pushed_at = {entry.sha256: entry.id for entry in ledger.find(SubmissionPushed)}
    for model in sorted(models, key=lambda each: pushed_at.get(each.sha256, "~")):
        team = model.place.team_path
        of_team = [score for score in released if score.place.team_path == team]
        of_model = _contents(
            ledger, [score for score in of_team if score.result_path == model.result_path]
        )
        if model.sha256 not in of_model:
            allowed = looks.looks_allowed(checkout, ledger, model.track, model.set, model.team)
            terms.looks_left[team] = allowed - len(set(_contents(ledger, of_team)))
            refusal = looks.no_look_left(model.team, model.set, allowed)
            terms.first_looks.append(FirstLook(model.result_path, team, refusal))
        elif model.sha256 != of_model[0] and not _is_restored(checkout, ledger, model):
            terms.refused[model.result_path] = looks.earlier_look()
    return terms


def _contents(ledger: Ledger, scores: list[RecordedScore]) -> list[str]:
    """The hash of each score's submission, newest first."""
    return [ledger.last_hash_of(score.submission_sha256 or "") for score in scores]


def _is_restored(checkout: Checkout, ledger: Ledger, model: CurrentSubmission) -> bool:
    grants = looks.grants(checkout, ledger, track=model.track, set=model.set, team=model.team)
    return any(ledger.last_hash_of(grant.restores) == model.sha256 for grant in grants)

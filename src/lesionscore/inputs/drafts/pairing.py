"""Which cases of a reference's draft and a prediction's are scored. Each other one is named."""

from collections.abc import Collection

from lesionscore.errors import Problem, Problems, refusal
from lesionscore.inputs.drafts.draft import Draft
from lesionscore.inputs.options import place
from lesionscore.inputs.tables.unknown_cases import loosely
from lesionscore.messages import Message
from lesionscore.spelling import folded


def pair_cases(reference: Draft, prediction: Draft, *, predicted_only: bool = False) -> None:
    """Having no pair at all is a mistake, and not a score of 0.

    With `predicted_only`, a reference without a prediction is left out, and not missed.
    """
    if reference.case_rows is not None and prediction.case_rows is not None and predicted_only:
        kept = reference.case_rows.join(prediction.case_rows, "case_id", "semi")
        _note_left_out(reference, len(reference.case_rows) - len(kept))
        reference.case_rows = kept
    if not reference.lists_its_cases:
        _add_predicted_cases(reference, prediction)
    if not prediction.case_files:
        return
    _refuse_without_pairs(reference, prediction)
    if all(any(mask.structure for mask in side.masks) for side in (reference, prediction)):
        if predicted_only:
            _leave_out_unpredicted(reference, prediction)
        _pair_structures(reference, prediction)
    else:
        if predicted_only:
            _leave_out_unpredicted(reference, prediction)
        prediction.notes += [
            Message(
                "{case_files} has no prediction, and counts as missed",
                case_files=reference.case_files.get(case, case),
            )
            for case in reference.cases
            if case not in prediction.cases
        ]
    _leave_out_unreferenced(reference, prediction)


def _add_predicted_cases(reference: Draft, prediction: Draft) -> None:
    """The reference names only the cases with a lesion. So any other is one without."""
    known = set(reference.cases)
    predicted = set(prediction.cases)
    if not known:
        raise refusal(
            reference.name, Message("it names no case"), Message("list every case with --cases")
        )
    if predicted and not known & predicted:
        cause = Message(
            "none of its cases is in the reference (it has {predicted!r}; there is {known!r})",
            predicted=min(predicted),
            known=min(known),
        )
        fix = Message("use the same ids, or list every case with --cases")
        raise refusal(prediction.name, cause, fix, code="unknown_case")
    alike = {loosely(case): case for case in known}
    problems = Problems()
    for case in sorted(predicted - known):
        reference.add_case(case)
        if loosely(case) in alike:
            cause = Message("the reference has {alike!r}", alike=alike[loosely(case)])
            fix = Message("ids are text: make them agree")
            problems.append(Problem("unknown_case", prediction.name, cause, fix, case=case))
    problems.raise_any()


def _refuse_without_pairs(reference: Draft, prediction: Draft) -> None:
    if reference.cases.keys() & prediction.cases.keys():
        return
    cause = Message(
        "no file has a reference's name (it has {cases!r}; a reference is {other_cases!r})",
        cases=next(iter(prediction.cases)),
        other_cases=next(iter(reference.cases)),
    )
    option = _pattern_that_pairs(reference.cases, prediction.cases)
    fix = Message("give each pair one name; or say how they differ: {option}", option=option)
    raise refusal(prediction.name, cause, fix, code="unknown_case")


def _pattern_that_pairs(references: Collection[str], predictions: Collection[str]) -> str:
    """The option that would pair two sides, where one's names hold the other's.

    >>> _pattern_that_pairs(["a1", "a2"], ["pred_a1", "pred_a2"])
    "--prediction-name 'pred_{case}'"
    """
    sides = ("prediction", predictions, references), ("reference", references, predictions)
    for side, longer, shorter in sides:
        name = min(longer)
        if case := max((each for each in shorter if each in name), key=len, default=None):
            return f"--{side}-name '{name.replace(case, '{case}', 1)}'"
    return Message("see --reference-name and --prediction-name")


def _pair_structures(reference: Draft, prediction: Draft) -> None:
    predicted = {(folded(mask.structure or ""), mask.case) for mask in prediction.masks}
    unpredicted = [
        mask
        for mask in reference.masks
        if (folded(mask.structure or ""), mask.case) not in predicted
    ]
    if len(unpredicted) == len(reference.masks):
        example = unpredicted[0].name.partition("/")[2]
        cause = Message(
            "no file has the folder and name of a reference, such as {example}", example=example
        )
        fix = Message("lay out both sides alike, or pair their structures with --map THEIRS=OURS")
        raise refusal(prediction.name, cause, fix, code="unknown_case")
    prediction.notes += [
        Message("{mask} has no prediction, and is scored against an empty one", mask=mask.name)
        for mask in unpredicted
    ]


def _leave_out_unpredicted(reference: Draft, prediction: Draft) -> None:
    if left_out := len(reference.cases.keys() - prediction.cases.keys()):
        reference.keep_cases(set(prediction.cases))
        _note_left_out(reference, left_out)


def _note_left_out(reference: Draft, left_out: int) -> None:
    if left_out:
        reference.counts["references_left_out"] = left_out
        reference.notes.append(
            Message(
                "{left_out} references have no prediction, and are left out.", left_out=left_out
            )
        )


def _leave_out_unreferenced(reference: Draft, prediction: Draft) -> None:
    unreferenced = [case for case in prediction.cases if case not in reference.cases]
    table = place(reference.reading, "cases")
    if table and reference.checked_cases is not None:
        cause = Message("it lists a case that has a prediction but no reference")
        fix = Message(
            "if the case has no lesion, give it an empty reference; otherwise remove its row"
        )
        Problems(
            Problem("unknown_case", table.name, cause, fix, case=case)
            for case in sorted(set(reference.checked_cases["case_id"]).intersection(unreferenced))
        ).raise_any()
    prediction.notes += [
        Message(
            "{case_files} has no reference, and is not scored",
            case_files=prediction.case_files[case],
        )
        for case in unreferenced
    ]
    prediction.counts["predictions_without_reference"] = len(unreferenced)
    prediction.keep_cases(set(reference.cases))

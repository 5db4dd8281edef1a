"""The sentences that explain a row. The page's script adds the row's own figures."""

from collections.abc import Callable, Mapping

from lesionscore.language import Words
from lesionscore.messages import Message
from lesionscore.protocols.registry import scorer_of
from lesionscore.report import vocabulary
from lesionscore.report.graph import MISCALLED, MISSED, UNANSWERED
from lesionscore.report.plain_rules import hit_rule
from lesionscore.rules.model import Rules
from lesionscore.rules.wording import rule_text

WHAT_HAPPENED = {
    "matched": Message("The lesion was found: the prediction is within the limit."),
    "no_prediction": Message(
        "The lesion was missed: the case has no prediction that could match it."
    ),
    "too_far": Message("The lesion was missed: no prediction is within the limit."),
    "taken": Message(
        "The lesion was missed: the prediction within the limit is matched to another lesion."
    ),
    "hit_below_threshold": (
        Message("The lesion was missed: the prediction within the limit is below the threshold.")
    ),
    "hit_suppressed": Message(
        "The lesion was missed: the prediction within the limit was suppressed."
    ),
    "hit_dropped": (
        Message(
            "The lesion was missed: the prediction within the limit was dropped, since it is past "
            "the most that are scored for a case."
        )
    ),
    "misnamed": Message(
        "The lesion was missed: it was marked in the right place, under another name."
    ),
    "missing_case": Message(
        "The lesion counts as missed, because nothing was delivered for the case."
    ),
    "invalid_case": Message("The lesion counts as missed, because what was delivered is invalid."),
    "no_lesion": Message(
        "The prediction is a false positive: the case has no lesion that it could match."
    ),
    "off_target": Message("The prediction is a false positive: it is within no lesion's limit."),
    "spare": Message(
        "The prediction is a false positive: the lesion that it hits has another match."
    ),
    "wrong_name": Message(
        "The prediction is a false positive: it has the right place, but the wrong name."
    ),
    "further_hit": Message(
        "The prediction is ignored: it is a further hit on a lesion that was found."
    ),
    "on_ignored": Message(
        "The prediction is ignored: it hits a finding that the reference marks so."
    ),
    "marked_ignore": Message("The finding is not scored: the reference marks it to be ignored."),
    "small_lesion": Message("The lesion is not scored: it is smaller than the task's least size."),
    "unannotated": Message("The prediction is ignored: it has no pixel on an annotated frame."),
    "on_ignored_voxels": Message(
        "The prediction is ignored: it lies wholly where nothing was annotated."
    ),
    "too_small": Message(
        "The prediction was dropped: it has no match, and is under the least size."
    ),
    "no_free_detection": Message(
        "The object was missed: no free box of its class is within the limit."
    ),
    "no_free_object": (
        Message("The box is a false positive: no free object of its class is within the limit.")
    ),
    "over_the_cap": Message(
        "The prediction was dropped: it is past the most that are scored for a case."
    ),
    "suppressed": Message(
        "The box was suppressed: a more confident box of the same finding covers it."
    ),
    "below_threshold": Message(
        "The prediction is not counted: its confidence is below the threshold."
    ),
    "discarded": Message("The prediction was discarded, because its case is invalid."),
    "forged": Message("It is not scored: the reference marks the image as forged."),
}
PENALTIES = {
    "zero": Message("{attribute}: counts as wrong, because {cause} ({clause})."),
    "chance": Message(
        "{attribute}: counts as a guess with probability 0.5, because {cause} ({clause})."
    ),
    "excluded": Message("{attribute}: is left out of its metric, because {cause} ({clause})."),
}
CAUSES = {
    MISSED: Message("the lesion was missed"),
    MISCALLED: Message("the prediction puts the lesion in another class"),
    UNANSWERED: Message("the prediction gives no value"),
}
# The clauses that every track shares, and that a rule file need not spell out.
SHARED_CLAUSES = {
    "GEN-6": Message("A case with nothing delivered has all its lesions missed."),
    "GEN-7": Message("A bad value or file makes its case invalid, and its lesions are missed."),
    "GEN-10": Message("Counts are taken from the predictions at or above the operating threshold."),
    "GEN-13": Message(
        "A row marked `ignore` is no lesion, and a spare prediction that hits it is ignored."
    ),
    "MET-18": Message("Voxels that the reference marks as unannotated are not scored."),
    "TOT-2": Message("Only the images that are real by the reference are scored clinically."),
}


def clause_text(rules: Rules, clause: str, say: Words) -> str:
    """A public protocol has no clauses, but one rule."""
    if clause in SHARED_CLAUSES:
        return say(SHARED_CLAUSES[clause])
    is_hit_rule = clause == getattr(scorer_of(rules), "limit_clause", None)
    if clause in rules.clauses and not is_hit_rule:
        return rule_text(rules, rules.clauses[clause].text, say)
    return hit_rule(rules, say)


def wording(
    rules: Rules, problems: Mapping[str, str], say: Words
) -> dict[str, Callable[[str], object]]:
    """For each column of codes, what puts one into words."""

    def class_title(name: str) -> str:
        """A row's class is that of the first attribute that its side has."""
        owners = (each for each, field in rules.attributes.items() if name in field.classes)
        return vocabulary.class_title(rules, next(owners, "class"), name, say)

    def answer(attribute: str, truth: str, said: str) -> str:
        if rules.attributes[attribute].kind == "binary":
            truth = say("yes") if truth == "1" else say("no")
            said = say("a probability of {value}", value=said)
        else:
            truth, said = (
                vocabulary.class_title(rules, attribute, name, say) if name else say("nothing")
                for name in (truth, said)
            )
        return say(
            "{attribute}: the reference says {truth}, and the model says {answer}.",
            attribute=vocabulary.subject_title(attribute, say),
            truth=truth,
            answer=said,
        )

    def costs(lines: str) -> list[str]:
        """One sentence for all the attributes that were lost in the same way."""
        groups: dict[tuple[str, ...], list[str]] = {}
        for attribute, *how in (line.split("\t") for line in lines.split("\n")):
            groups.setdefault(tuple(how), []).append(vocabulary.subject_title(attribute, say))
        return [
            say(
                PENALTIES[penalty],
                attribute=say.listed(titles),
                cause=say(CAUSES[cause]),
                clause=clause,
            )
            for (penalty, cause, clause), titles in groups.items()
        ]

    return {
        "side": lambda side: say(vocabulary.SIDE_TITLES[side]),
        "outcome": lambda outcome: say(vocabulary.OUTCOME_TITLES[outcome]),
        "reason": lambda reason: say(WHAT_HAPPENED[reason]),
        "clause": lambda clause: clause_text(rules, clause, say),
        "class": class_title,
        "costs": costs,
        "answers": lambda lines: [answer(*line.split("\t")) for line in lines.split("\n")],
        "problem": lambda text: say.message(problems.get(text, text)),
        "label": lambda label: vocabulary.label_title(label, say),
        "task": lambda task: vocabulary.subject_title(task, say),
    }

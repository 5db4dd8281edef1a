"""An upload's questions as a page shows them: in groups, with their titles."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from lesionscore.api.hosting import Question, Upload
from lesionscore.api.pages import (
    COLUMN_TITLES,
    SETTING_TITLES,
    PageWords,
    class_title,
    known_class_title,
    subject_title,
)
from lesionscore.messages import Message

if TYPE_CHECKING:
    from lesionscore.api.types import Rules

OTHER_SETTINGS = Message("Other settings")
GROUP_TITLES = {
    "column": Message("What is each column of the table?"),
    "value": Message("What does each value mean?"),
    "case-column": Message("What is each column of the table of cases?"),
    "map": Message("What is each name or label?"),
    "": Message("How are the files to be read?"),
}
HINTS = {
    "threshold": Message("From 0 to 1. Without one, every prediction counts."),
    "threshold-of": Message("One on each line, as finding=0.4"),
    "spacing": Message("For pictures, which have none. For example: 0.14"),
    "only": Message("For example: 2, 3"),
    "ignore": Message("Voxels with this value are not scored."),
    "name": Message("With {example} for the case's id, such as {example}_seg", example="{case}"),
    "map": Message("One on each line, as theirs=ours"),
    "colour": Message("One on each line, as #ff0000=1"),
    "reason": Message("It is kept for ever, so it must not name a patient."),
    "patient-ids": Message(
        "Otherwise, each is replaced by a code. Keep them only if they are anonymous, and teams "
        "name their files by them."
    ),
    "as-given": Message("Only if you are sure. They may score very low."),
    "vouch": Message("Only if you are sure. Otherwise, teams would know test cases."),
}


@dataclass(frozen=True)
class Asked:
    """One field of the form. `choices` has each one's value and title."""

    question: Question
    title: str
    hint: str
    choices: list[tuple[str, str]]
    value: str
    is_open: bool  # it still needs its sender

    @property
    def answer(self) -> str:
        return dict(self.choices).get(self.value, self.value)


def _choice_title(question: Question, value: str, rules: "Rules | None", say: PageWords) -> str:
    if question.setting == "value" and rules:
        return class_title(rules, question.id.split(":")[1], value, say)
    if question.setting == "map":
        return (
            say("Label {label}", label=value)
            if value.isdecimal()
            else known_class_title(value, say)
        )
    return subject_title(value, say)


def _asked(question: Question, answer: str, rules: "Rules | None", say: PageWords) -> Asked:
    title = question.subject or say(SETTING_TITLES.get(question.id, question.id))
    hint = say(HINTS.get(question.id, "")) or say.listed(question.examples)
    if question.id == "threshold" and rules and rules.findings:
        hint = say("On the scale of your scores. Without one, probabilities are cut at 0.5.")
    if question.setting == "value":
        column = question.id.split(":")[1]
        hint = say(COLUMN_TITLES[column]) if column in COLUMN_TITLES else subject_title(column, say)
    elif question.setting == "map" and title.isdecimal():
        title = say("Label {label}", label=title)
        hint = "" if question.choices else say("Its name in the reports, if you like.")
    choices = [
        (each.value, say.message(each.title) or _choice_title(question, each.value, rules, say))
        for each in question.choices
    ]
    is_open = question.is_pressing or not (answer or question.is_optional)
    # A problem's own advice goes before an answer that did not work.
    is_advised = question.is_pressing and question.setting in ("map", "threshold")
    value = (is_advised and question.suggested) or answer or question.suggested
    return Asked(question, title, hint, choices, value, is_open)


def grouped(upload: Upload, rules: "Rules | None", say: PageWords) -> dict[str, list[Asked]]:
    """By each group's title. The settings that no one has touched come last, under their own."""
    groups: dict[str, list[Asked]] = {
        title: [] for title in (*GROUP_TITLES.values(), OTHER_SETTINGS)
    }
    for question in upload.questions:
        asked = _asked(question, upload.answers.get(question.id, ""), rules, say)
        is_untouched = question.is_optional and not (
            asked.value or asked.is_open or question.subject
        )
        title = GROUP_TITLES[question.setting if question.subject else ""]
        groups[OTHER_SETTINGS if is_untouched else title].append(asked)
    return {title: questions for title, questions in groups.items() if questions}

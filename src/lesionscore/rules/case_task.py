"""A task that is scored case by case (DIAG): its options, its rule file, and its clauses."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, cast, get_args

from lesionscore.errors import WrongUsage
from lesionscore.messages import Message
from lesionscore.rules.file_text import heading_lines, quoted
from lesionscore.rules.model import FORMAT, SITE_CLAUSE, Clause, Finding, FindingKind, Rules, Value
from lesionscore.rules.task import Fault
from lesionscore.rules.values import SharedValues
from lesionscore.spelling import column_name, folded

CASE_GEOMETRY = "case"
QUICK_NAME = "diagnosis"
KINDS = get_args(FindingKind)
# A cases table uses these names for something else.
RESERVED = (
    *("case_id", "patient_id", "duplicate_of", "perturbed_of", "frames", "not_human", "stitched"),
    *("case", "mean", "duplicate", "case_probability", "spacing_x", "spacing_y", "spacing_z"),
)
FINDING_HELP = """\
# A finding is binary, a class, a grade (its classes in rising order) or a measurement.
# Each class may have a Chinese name: {kind: grade, classes: {low: 低, high: 高}}"""
SCORE_HELP = """\
# Groups of metrics make `clinical_score`:
# score:
#   - {name: diagnosis, weight: 100, metrics: [mean_auc]}"""
CLAUSES = {
    "DIAG-1": Message(
        "A finding is scored on each case that the reference labels for it. An answer that is "
        "absent is wrong."
    ),
    "DIAG-2": Message(
        "Scores may have any scale, and a higher one means positive. Only probabilities get "
        "calibration, and are cut at {binary_cut} unless a threshold is given."
    ),
    "DIAG-3": Message(
        "The sensitivity is also read at a specificity of {specificity_levels}, and the "
        "specificity at a sensitivity of {sensitivity_levels}."
    ),
    "GEN-7": Message("A bad value makes its case invalid, and all its answers are wrong."),
    SITE_CLAUSE: Message("The site's own findings and weights, as this file gives them."),
}
CHECKLIST = {
    "matching": Message(
        "Each case's answer is compared with the reference's, finding by finding. A case is called "
        "positive if its score reaches the threshold, and gets its most probable class (DIAG)."
    ),
    "one_to_one": Message("None. There are no lesions to pair."),
    "false_positives": Message("None. No finding depends on another."),
    "primary": Message("None. A finding belongs to the whole case."),
    "nulls": Message(
        "Any finding. In the reference it leaves the sample; in a prediction it is wrong."
    ),
    "invalid": Message("A bad value (GEN-7)."),
}


def finding_name(header: str) -> str:
    """DIAG-1: a column's name in results.

    >>> finding_name("Pleural Effusion"), finding_name("BI-RADS (final)"), finding_name("肺炎")
    ('pleural_effusion', 'bi_rads_final', '肺炎')
    """
    return re.sub(r"[\W_]+", "_", column_name(header).lower()).strip("_")


class Stated(NamedTuple):
    """A finding as an option states it. `column` is the prediction's, if it has another name."""

    header: str
    column: str | None = None
    kind: FindingKind | None = None
    classes: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Stated":
        """From NAME[=COLUMN][:KIND[:A,B,C]].

        >>> Stated.parse("病理=AI评分")[:2], Stated.parse("grade:grade:low,high")[2:]
        (('病理', 'AI评分'), ('grade', ('low', 'high')))
        """
        names, kind, classes = [*map(str.strip, re.split("[:：]", text, maxsplit=2)), "", ""][:3]
        header, _, column = map(str.strip, names.partition("="))
        listed = tuple(filter(None, map(str.strip, re.split("[,，、]", classes))))
        has_wrong_classes = listed and kind not in ("class", "grade")
        if not finding_name(header) or kind not in ("", *KINDS) or has_wrong_classes:
            raise WrongUsage(
                Message(
                    "{text!r} is not a finding. Write it like pneumonia, type:class:a,b,c, "
                    "stage:grade:1,2,3 or age:measurement.",
                    text=text,
                )
            )
        return cls(header, column or None, cast(FindingKind, kind) if kind else None, listed)

    @property
    def name(self) -> str:
        return finding_name(self.header)


def declared_findings(texts: str | Sequence[str]) -> dict[str, Finding]:
    """Those of `task`. A finding is binary, unless it says otherwise."""
    findings = {}
    for each in map(Stated.parse, [texts] if isinstance(texts, str) else texts):
        if each.column or each.name in findings:
            raise WrongUsage(
                Message("Name the finding {name} once, and without a column.", name=each.name)
            )
        classes = dict.fromkeys(each.classes, "")
        findings[each.name] = Finding(kind=each.kind or "binary", classes=classes)
    if not findings:
        raise WrongUsage(Message("Name at least one finding to score on each case."))
    return findings


def case_values() -> dict[str, Value]:
    """The values of such a task that says nothing else."""
    shared = SharedValues()
    return {
        "binary_cut": Value(value=shared.binary_cut, clause="DIAG-2"),
        "specificity_levels": Value(value=[*shared.specificity_levels], clause="DIAG-3"),
        "sensitivity_levels": Value(value=[*shared.sensitivity_levels], clause="DIAG-3"),
    }


def case_clauses() -> dict[str, Clause]:
    """The clauses of such a task."""
    return {name: Clause("given", text) for name, text in CLAUSES.items()}


def case_task_file(name: str, number: int, findings: Mapping[str, Finding]) -> str:
    """The text of its first rule file."""
    lines = heading_lines(name, number, FORMAT)
    lines += [FINDING_HELP, "findings:"]
    for key, finding in findings.items():
        classes = f", classes: {quoted(finding.classes)}" if finding.classes else ""
        lines.append(f"  {quoted(key)}: {{kind: {finding.kind}{classes}}}")
    lines += ["", "values:"]
    for key, entry in case_values().items():
        lines.append(f"  {key}: {{value: {quoted(entry.value)}, clause: {entry.clause}}}")
    return "\n".join([*lines, "", SCORE_HELP]) + "\n"


def finding_faults(rules: Rules) -> Iterator[Fault]:
    """Each mistake in the `findings` of a rule file, and how to correct it."""
    # Only a stored package has a column for its review.
    reserved = RESERVED if rules.track == QUICK_NAME else (*RESERVED, "status")
    for name, finding in rules.findings.items():
        if name != finding_name(name) or name in reserved:
            yield (
                Message("`{name}` cannot name a finding", name=name),
                Message("choose another name, of lower-case letters of any script, digits and _"),
            )
        if finding.metrics or finding.measure:
            yield (
                Message("the finding `{name}` gets every metric of its kind", name=name),
                Message("remove `metrics`"),
            )
        if finding.kind in ("class", "grade") and len(finding.classes) < 2:
            yield Message("`{name}` has fewer than two classes", name=name), Message("list them")
        if len(set(map(folded, finding.classes))) < len(finding.classes):
            yield (
                Message("two classes of `{name}` differ only in case or spaces", name=name),
                Message("rename one"),
            )
    if rules.findings and (rules.matching or rules.attributes or rules.graph):
        yield (
            Message("a task has either findings or lesions"),
            Message("remove `findings`, or else `matching`, `attributes` and `graph`"),
        )

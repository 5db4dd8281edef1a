"""Whether a rule file makes sense on any track. One that does not never loads."""

import difflib
import math
import re
from collections.abc import Collection, Iterator

from lesionscore.geometry.boxes import BOX_3D, POINT
from lesionscore.messages import Message
from lesionscore.rules.case_task import finding_faults
from lesionscore.rules.model import ROOT, SITE_CLAUSE, Attribute, Condition, Rules
from lesionscore.rules.names import BUILT_IN, FIRST_TASK_NUMBER, is_task_name
from lesionscore.rules.task import CLASS, Fault
from lesionscore.spelling import folded

METRICS_BY_KIND = {
    "binary": ("accuracy", "auc", "auc_pr"),
    "class": ("accuracy", "auc", "auc_pr"),
    "grade": ("accuracy", "auc", "auc_pr", "kappa"),
    "multilabel": ("f1",),
    "measurement": ("error",),
    "keypoint": ("success",),
    "name": (),
    "overlap": (),
}
WITH_PROBABILITIES = ("binary", "class", "grade", "multilabel")
WITH_CLASSES = ("class", "grade", "multilabel", "name")
GEOMETRIES = ("point", "box", "polygon", "mask")
# A lesions table uses these names for something else.
RESERVED = (
    *("case_id", "lesion_id", "status", "primary", "ignore", "confidence", "geometry", ROOT),
    *("label", "mask", "polygon", *POINT, *BOX_3D),
)


def faults(rules: Rules, released: Rules | None) -> Iterator[Fault]:
    """Each cause, with its fix. `released` is a built-in track's v1, which its code relies on."""
    if released:
        yield from _built_in_faults(rules, released)
    else:
        yield from _task_faults(rules)
    for clause in sorted({entry.clause for entry in rules.entries} - rules.clauses.keys()):
        if clause == SITE_CLAUSE:
            yield (
                Message("an entry cites no clause"),
                Message("give every entry its `clause` and `status`"),
            )
        else:
            yield (
                Message("the clause {clause} is cited but not stated", clause=clause),
                Message("add it under `clauses`"),
            )
    for name, attribute in rules.attributes.items():
        yield from _attribute_faults(rules, name, attribute)
    yield from finding_faults(rules)
    yield from _graph_faults(rules)
    for group in rules.score:
        if not 0 < group.weight < math.inf or not group.metrics:
            cause = Message(
                "the score group `{group}` needs a positive weight and a metric", group=group.name
            )
            yield cause, Message("give it both")


def suggestion(name: str, known: Collection[str]) -> str:
    """The fix for a name that is not among the known ones.

    >>> suggestion("sensitivty", ["ppv", "sensitivity"])
    'write `sensitivity`'
    """
    close = difflib.get_close_matches(name, known, 1, 0.8)
    return (
        Message("write `{close}`", close=close[0])
        if close
        else Message("choose from {known}", known=", ".join(known))
    )


def _built_in_faults(rules: Rules, released: Rules) -> Iterator[Fault]:
    if rules.matching or rules.number is not None:
        cause = Message(
            "{track} is a built-in track, with its own matching and number", track=rules.track
        )
        yield (
            cause,
            Message("remove `matching` and `number`, or declare a task with `lesionscore task`"),
        )
    for name, attribute in released.attributes.items():
        if name not in rules.attributes or rules.attributes[name].kind != attribute.kind:
            cause = Message(
                "the {kind} attribute `{name}` is missing", kind=attribute.kind, name=name
            )
            yield cause, Message("keep it; where a package does not label it, it is not tested")
    has_keypoints = any(field.kind == "keypoint" for field in rules.attributes.values())
    if has_keypoints and "keypoint_tolerance_mm" not in rules.values:
        yield (
            Message("a keypoint has no tolerance"),
            Message("add `keypoint_tolerance_mm` under `values`"),
        )


def _task_faults(rules: Rules) -> Iterator[Fault]:
    if not is_task_name(rules.track):
        fix = Message("use lower-case letters of any script, digits, _ and -")
        yield Message("{track!r} cannot name a task", track=rules.track), fix
    if rules.number is None or rules.number < FIRST_TASK_NUMBER:
        yield (
            Message("a declared task needs a number"),
            Message(
                "add `number`, from {first_task_number} up", first_task_number=FIRST_TASK_NUMBER
            ),
        )
    if rules.matching is None and rules.findings:
        return
    if rules.matching is None:
        fix = Message(
            "write the file with `lesionscore task`, or use one of {built_in}",
            built_in=", ".join(BUILT_IN),
        )
        yield Message("it is no built-in track, and it has no `matching` block"), fix
        return
    yield from rules.matching.faults()
    classes = rules.attributes.get(CLASS)
    if rules.matching.classes and (classes is None or classes.kind != "name"):
        yield (
            Message("`classes` needs an attribute `class`"),
            Message("add `class: {kind: name}` under `attributes`"),
        )
    known = classes.classes if classes and rules.matching.classes else {}
    for name in sorted(rules.matching.class_labels.keys() - known.keys()):
        yield (
            Message("`class_labels` names {name!r}, which is no class", name=name),
            Message("add it to the attribute `class`"),
        )
    if rules.matching.authenticity and not rules.score:
        yield (
            Message("the authenticity tasks need a clinical score"),
            Message("add a group under `score`"),
        )
    for name, attribute in rules.attributes.items():
        if attribute.kind == "overlap" and rules.matching.geometry == "point":
            yield (
                Message("points have no overlap for `{name}`", name=name),
                Message("remove the attribute and its edge"),
            )


def _attribute_faults(rules: Rules, name: str, attribute: Attribute) -> Iterator[Fault]:
    if not re.fullmatch("[a-z][a-z0-9_]*", name):
        yield Message("`{name}` cannot be a column", name=name), Message("use a to z, digits and _")
    if name in RESERVED:
        yield (
            Message("`{name}` already has a meaning in a lesions table", name=name),
            Message("give the attribute another name"),
        )
    allowed = METRICS_BY_KIND[attribute.kind]
    for metric in attribute.metrics:
        if metric not in allowed:
            fix = suggestion(metric, allowed) if allowed else Message("remove `metrics`")
            yield (
                Message(
                    "the {kind} `{name}` cannot have the metric `{metric}`",
                    kind=attribute.kind,
                    name=name,
                    metric=metric,
                ),
                fix,
            )
    if rules.matching and allowed and not attribute.metrics:
        yield (
            Message("`{name}` has no metric", name=name),
            Message("add `metrics`, from {allowed}", allowed=", ".join(allowed)),
        )
    takes_any_class = bool(rules.matching) and attribute.kind == "name"
    if attribute.kind in WITH_CLASSES and len(attribute.classes) < 2 and not takes_any_class:
        yield Message("`{name}` has fewer than two classes", name=name), Message("list them")
    if len(set(map(folded, attribute.classes))) < len(attribute.classes):
        yield (
            Message("two classes of `{name}` differ only in case or spaces", name=name),
            Message("rename one"),
        )
    if attribute.kind != "name" and all(edge.end != name for edge in rules.graph):
        yield (
            Message("no edge leads to `{name}`", name=name),
            Message("add one, with its `miss` label"),
        )
    if attribute.kind == "overlap" and attribute.measure is None:
        fix = Message("an overlap is Dice or IoU: add `measure: dice` or `measure: iou`")
        yield Message("nothing says what the overlap `{name}` measures", name=name), fix
    if attribute.kind != "overlap" and attribute.measure:
        yield (
            Message("`{name}` is no overlap, so it has no `measure`", name=name),
            Message("remove `measure`"),
        )


def _graph_faults(rules: Rules) -> Iterator[Fault]:
    label_above = {ROOT: "zero"}
    for edge in rules.graph:
        name = Message("the edge {start} → {end}", start=edge.start, end=edge.end)
        kind = rules.attributes[edge.end].kind if edge.end in rules.attributes else None
        if edge.start not in label_above or edge.end in label_above:
            fix = Message("list edges from detection down, one into each node")
            yield Message("{name} does not extend the graph", name=name), fix
        elif label_above[edge.start] == "excluded" and edge.miss != "excluded":
            cause = Message(
                "{name} says {miss}, but a miss was excluded above it", name=name, miss=edge.miss
            )
            yield cause, Message("make the labels agree")
        if edge.miss == "chance" and kind not in WITH_PROBABILITIES:
            yield (
                Message("{name} says chance, but leads to no probability", name=name),
                Message("use zero or excluded"),
            )
        if kind == "name":
            yield (
                Message("{name} leads to a plain name, which has no metric", name=name),
                Message("remove the edge"),
            )
        if kind is None and all(other.start != edge.end for other in rules.graph):
            cause = Message("{name} leads to nothing that is scored", name=name)
            yield cause, Message("add the attribute, or remove the edge")
        label_above[edge.end] = edge.miss
        unknown = [
            *_unknown_tests(rules, edge.only, of_reference=True),
            *_unknown_tests(rules, edge.called, of_reference=False),
        ]
        if unknown:
            cause = Message(
                "{name} tests {unknown}, which is not in the vocabulary",
                name=name,
                unknown=", ".join(unknown),
            )
            yield cause, Message("correct it")


def _unknown_tests(rules: Rules, condition: Condition, *, of_reference: bool) -> list[str]:
    allowed: dict[str, Collection[object]] = {}
    if of_reference:
        allowed = {"primary": (True, False), "geometry": GEOMETRIES}
    for name, attribute in rules.attributes.items():
        if attribute.kind == "binary":
            allowed[name] = (True, False)
        elif attribute.kind in ("class", "grade", "name"):
            allowed[name] = attribute.classes
    return [
        f"{name} = {value}"
        for name, values in condition.items()
        for value in (values if isinstance(values, list) else [values])
        if value not in allowed.get(name, ())
    ]

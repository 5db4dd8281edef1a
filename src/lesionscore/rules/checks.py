"""Whether a rule file makes sense on any track. One that does not never loads."""

import difflib
import math
import re
from collections.abc import Collection, Iterator

from lesionscore.geometry.boxes import BOX_3D, POINT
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
            yield "an entry cites no clause", "give every entry its `clause` and `status`"
        else:
            yield f"the clause {clause} is cited but not stated", "add it under `clauses`"
    for name, attribute in rules.attributes.items():
        yield from _attribute_faults(rules, name, attribute)
    yield from _graph_faults(rules)
    for group in rules.score:
        if not 0 < group.weight < math.inf or not group.metrics:
            cause = f"the score group `{group.name}` needs a positive weight and a metric"
            yield cause, "give it both"


def suggestion(name: str, known: Collection[str]) -> str:
    """The fix for a name that is not among the known ones.

    >>> suggestion("sensitivty", ["ppv", "sensitivity"])
    'write `sensitivity`'
    """
    close = difflib.get_close_matches(name, known, 1, 0.8)
    return f"write `{close[0]}`" if close else f"choose from {', '.join(known)}"


def _built_in_faults(rules: Rules, released: Rules) -> Iterator[Fault]:
    if rules.matching or rules.number is not None:
        cause = f"{rules.track} is a built-in track, with its own matching and number"
        yield cause, "remove `matching` and `number`, or declare a task with `lesionscore task`"
    for name, attribute in released.attributes.items():
        if name not in rules.attributes or rules.attributes[name].kind != attribute.kind:
            cause = f"the {attribute.kind} attribute `{name}` is missing"
            yield cause, "keep it; where a package does not label it, it is not tested"
    has_keypoints = any(field.kind == "keypoint" for field in rules.attributes.values())
    if has_keypoints and "keypoint_tolerance_mm" not in rules.values:
        yield "a keypoint has no tolerance", "add `keypoint_tolerance_mm` under `values`"


def _task_faults(rules: Rules) -> Iterator[Fault]:
    if not is_task_name(rules.track):
        fix = "use lower-case letters of any script, digits, _ and -"
        yield f"{rules.track!r} cannot name a task", fix
    if rules.number is None or rules.number < FIRST_TASK_NUMBER:
        yield "a declared task needs a number", f"add `number`, from {FIRST_TASK_NUMBER} up"
    if rules.matching is None:
        fix = f"write the file with `lesionscore task`, or use one of {', '.join(BUILT_IN)}"
        yield "it is no built-in track, and it has no `matching` block", fix
        return
    yield from rules.matching.faults()
    classes = rules.attributes.get(CLASS)
    if rules.matching.classes and (classes is None or classes.kind != "name"):
        yield "`classes` needs an attribute `class`", "add `class: {kind: name}` under `attributes`"
    known = classes.classes if classes and rules.matching.classes else {}
    for name in sorted(rules.matching.class_labels.keys() - known.keys()):
        yield f"`class_labels` names {name!r}, which is no class", "add it to the attribute `class`"
    if rules.matching.authenticity and not rules.score:
        yield "the authenticity tasks need a clinical score", "add a group under `score`"
    for name, attribute in rules.attributes.items():
        if attribute.kind == "overlap" and rules.matching.geometry == "point":
            yield f"points have no overlap for `{name}`", "remove the attribute and its edge"


def _attribute_faults(rules: Rules, name: str, attribute: Attribute) -> Iterator[Fault]:
    if not re.fullmatch("[a-z][a-z0-9_]*", name):
        yield f"`{name}` cannot be a column", "use a to z, digits and _"
    if name in RESERVED:
        yield (
            f"`{name}` already has a meaning in a lesions table",
            "give the attribute another name",
        )
    allowed = METRICS_BY_KIND[attribute.kind]
    for metric in attribute.metrics:
        if metric not in allowed:
            fix = suggestion(metric, allowed) if allowed else "remove `metrics`"
            yield f"the {attribute.kind} `{name}` cannot have the metric `{metric}`", fix
    if rules.matching and allowed and not attribute.metrics:
        yield f"`{name}` has no metric", f"add `metrics`, from {', '.join(allowed)}"
    takes_any_class = bool(rules.matching) and attribute.kind == "name"
    if attribute.kind in WITH_CLASSES and len(attribute.classes) < 2 and not takes_any_class:
        yield f"`{name}` has fewer than two classes", "list them"
    if len(set(map(folded, attribute.classes))) < len(attribute.classes):
        yield f"two classes of `{name}` differ only in case or spaces", "rename one"
    if attribute.kind != "name" and all(edge.end != name for edge in rules.graph):
        yield f"no edge leads to `{name}`", "add one, with its `miss` label"
    if attribute.kind == "overlap" and attribute.measure is None:
        fix = "an overlap is Dice or IoU: add `measure: dice` or `measure: iou`"
        yield f"nothing says what the overlap `{name}` measures", fix
    if attribute.kind != "overlap" and attribute.measure:
        yield f"`{name}` is no overlap, so it has no `measure`", "remove `measure`"


def _graph_faults(rules: Rules) -> Iterator[Fault]:
    label_above = {ROOT: "zero"}
    for edge in rules.graph:
        name = f"the edge {edge.start} → {edge.end}"
        kind = rules.attributes[edge.end].kind if edge.end in rules.attributes else None
        if edge.start not in label_above or edge.end in label_above:
            fix = "list edges from detection down, one into each node"
            yield f"{name} does not extend the graph", fix
        elif label_above[edge.start] == "excluded" and edge.miss != "excluded":
            cause = f"{name} says {edge.miss}, but a miss was excluded above it"
            yield cause, "make the labels agree"
        if edge.miss == "chance" and kind not in WITH_PROBABILITIES:
            yield f"{name} says chance, but leads to no probability", "use zero or excluded"
        if kind == "name":
            yield f"{name} leads to a plain name, which has no metric", "remove the edge"
        if kind is None and all(other.start != edge.end for other in rules.graph):
            cause = f"{name} leads to nothing that is scored"
            yield cause, "add the attribute, or remove the edge"
        label_above[edge.end] = edge.miss
        unknown = [
            *_unknown_tests(rules, edge.only, of_reference=True),
            *_unknown_tests(rules, edge.called, of_reference=False),
        ]
        if unknown:
            cause = f"{name} tests {', '.join(unknown)}, which is not in the vocabulary"
            yield cause, "correct it"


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

"""Whether a rule file makes sense. One that does not never loads."""

import math
import re
from collections.abc import Iterator
from typing import Any

from lesionscore.rules.model import FORMAT, ROOT, Condition, Rules

METRICS_BY_KIND = {
    "binary": {"accuracy", "auc", "auc_pr"},
    "class": {"accuracy", "auc", "auc_pr"},
    "grade": {"accuracy", "auc", "auc_pr", "kappa"},
    "multilabel": {"f1"},
    "measurement": {"error"},
    "keypoint": {"success"},
    "name": set(),
    "overlap": set(),
}
CHOICES = {"curve_matching": ("single", "per_threshold"), "tier_combination": ("or", "and")}
GEOMETRIES = ("point", "box", "polygon", "mask")
Fault = tuple[str, str]


def faults(rules: Rules, first: Rules) -> Iterator[Fault]:
    """Each cause with its fix. `first` is the track's released v1, which shows what the code reads."""
    if rules.format != FORMAT:
        yield f"its format is {rules.format}, not {FORMAT}", "upgrade lesionscore"
    for clause in sorted({entry.clause for entry in rules.entries} - rules.clauses.keys()):
        yield f"the clause {clause} is cited but not stated", "add it under `clauses`"
    for item in sorted(first.checklist.keys() - rules.checklist.keys()):
        yield f"the checklist lacks `{item}`", "copy it from v1"
    yield from _value_faults(rules, first)
    yield from _attribute_faults(rules, first)
    yield from _graph_faults(rules)
    for group in rules.score:
        if not 0 < group.weight < math.inf or not group.metrics:
            yield (
                f"the score group `{group.name}` needs a positive weight and a metric",
                "give it both",
            )


def _same_shape(value: Any, model: Any, *, any_length: bool) -> bool:
    if isinstance(model, list):
        return (
            isinstance(value, list)
            and (any_length or len(value) == len(model))
            and all(_same_shape(item, (model or [0.0])[0], any_length=False) for item in value)
        )
    return type(value) is type(model) and (not isinstance(value, float) or 0 <= value < math.inf)


def _value_faults(rules: Rules, first: Rules) -> Iterator[Fault]:
    for name in sorted(rules.values.keys() ^ first.values.keys()):
        yield f"the value `{name}` is missing or unknown", f"give exactly {', '.join(first.values)}"
    for name in sorted(rules.values.keys() & first.values.keys()):
        value, tiered = rules[name], name.startswith("tier_") or name.endswith("_range")
        if not _same_shape(value, first[name], any_length=not tiered) or value not in CHOICES.get(
            name, [value]
        ):
            yield f"`{name}` cannot be {value}", f"write it like {CHOICES.get(name, first[name])}"
        elif name.endswith("iou") and not all(
            0 < item <= 1 for item in (value if tiered else [value])
        ):
            yield f"`{name}` is not above 0 and at most 1", "correct it"
        elif name.endswith(("bounds", "_range")) and value != sorted(set(value)):
            yield f"`{name}` does not rise", "sort it"
        elif name == "fp_levels" and not value:
            yield "`fp_levels` is empty", "give a level"
        elif name == "common_spacing_mm" and (len(value) not in (0, 3) or 0 in value):
            yield "`common_spacing_mm` is not three positive numbers", "give x, y and z, or []"


def _attribute_faults(rules: Rules, first: Rules) -> Iterator[Fault]:
    for name, model in first.attributes.items():
        if name not in rules.attributes or rules.attributes[name].kind != model.kind:
            yield (
                f"the {model.kind} attribute `{name}` is missing",
                "keep it; unlabelled, it is not tested",
            )
    for name, attribute in rules.attributes.items():
        if not re.fullmatch("[a-z][a-z0-9_]*", name):
            yield f"`{name}` cannot be a column", "use lower-case letters, digits and _"
        if unknown := set(attribute.metrics) - METRICS_BY_KIND[attribute.kind]:
            yield (
                f"the {attribute.kind} `{name}` cannot have {', '.join(sorted(unknown))}",
                "remove that metric",
            )
        if (
            attribute.kind in ("class", "grade", "multilabel", "name")
            and len(attribute.classes) < 2
        ):
            yield f"`{name}` has under two classes", "list them"
        if attribute.kind == "keypoint" and "keypoint_tolerance_mm" not in rules.values:
            yield f"this track has no tolerance for the keypoint `{name}`", "remove it"
        if attribute.kind != "name" and all(edge.end != name for edge in rules.graph):
            yield f"no edge leads to `{name}`", "add one, with its `miss` label"


def _graph_faults(rules: Rules) -> Iterator[Fault]:
    above = {ROOT: "zero"}
    for edge in rules.graph:
        name = f"the edge {edge.start} → {edge.end}"
        kind = rules.attributes[edge.end].kind if edge.end in rules.attributes else None
        if edge.start not in above or edge.end in above:
            yield (
                f"{name} does not extend the graph",
                "list edges from detection down, one into each node",
            )
        elif above[edge.start] == "excluded" and edge.miss != "excluded":
            yield (
                f"{name} says {edge.miss}, but a miss was excluded above it",
                "make the labels agree",
            )
        if edge.miss == "chance" and kind not in ("binary", "class", "grade", "multilabel"):
            yield f"{name} says chance, but leads to no probability", "use zero or excluded"
        if kind is None and all(other.start != edge.end for other in rules.graph):
            yield f"{name} leads to nothing that is scored", "add the attribute, or remove the edge"
        above[edge.end] = edge.miss
        for condition, own in ((edge.only, True), (edge.called, False)):
            if unknown := _unknown_in(rules, condition, of_reference=own):
                yield f"{name} tests {unknown}, which is not in the vocabulary", "correct it"


def _unknown_in(rules: Rules, condition: Condition, *, of_reference: bool) -> str:
    allowed: dict[str, Any] = (
        {"primary": (True, False), "geometry": GEOMETRIES} if of_reference else {}
    )
    for name, attribute in rules.attributes.items():
        if attribute.kind in ("binary", "class", "grade", "name"):
            allowed[name] = attribute.classes or (True, False)
    return ", ".join(
        f"{name} = {value}"
        for name, values in condition.items()
        for value in (values if isinstance(values, list) else [values])
        if value not in allowed.get(name, ())
    )

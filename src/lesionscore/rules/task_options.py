"""From TASK's options, as a command or a program gives them, to a task's rule file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import msgspec

from lesionscore.errors import WrongUsage
from lesionscore.messages import Message
from lesionscore.rules.defaults import task_values
from lesionscore.rules.file_text import heading_lines, quoted
from lesionscore.rules.model import FORMAT_WITHOUT_FINDINGS
from lesionscore.rules.task import Geometry, Hit, Matching, geometry_of

HIT_HELP = """\
  # Any one of these is enough. A limit may have size tiers, a floor and a ceiling:
  #   - {measure: iou, limit: [0.1, 0.25, 0.5], tiers: [100, 1000]}
  #   - {measure: radius, limit: 1, floor: 2, ceiling: 15}"""

ATTRIBUTE_HELP = """\
# To score more than detection, list each attribute here, and give it an edge in `graph`:
#   malignant: {kind: binary, metrics: [auc, accuracy]}
#   grade: {kind: grade, metrics: [accuracy, kappa], classes: {low: 低, high: 高}}"""

GRAPH_HELP = """\
# What a missed lesion costs each attribute: zero, chance or excluded.
#   - {from: detection, to: malignant, miss: zero}
#   - {from: malignant, to: grade, only: {malignant: true}, miss: excluded}"""

SCORE_HELP = """\
# Groups of metrics make `clinical_score`:
# score:
#   - {name: detection, weight: 60, metrics: [f1]}
#   - {name: diagnosis, weight: 40, metrics: [malignant_auc, grade_kappa]}"""


@dataclass(frozen=True, kw_only=True)
class TaskOptions:
    """The options of `task` and `quick lesions`. Each is explained in docs/tasks.md."""

    hit: str | Sequence[str]
    geometry: str | None = None
    dimensions: int | None = None
    units: str | None = None
    lesions: str = "component"
    connectivity: int = 26
    pairing: str = "hungarian"
    extra_hits: str = "fp"
    min_size: float = 0.0
    # True takes any class. A name may give its value in a label map, as `cyst=3`.
    classes: bool | Sequence[str] = False

    def stated_geometry(self) -> tuple[Geometry | None, int | None]:
        """The geometry and its dimensions, as far as the options say."""
        if self.geometry is None:
            return None, self.dimensions
        geometry, dimensions = geometry_of(self.geometry)
        return geometry, self.dimensions or dimensions

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> tuple[Self, dict[str, Any]]:
        """The task that some keywords describe, and the keywords that are no part of it."""
        names = cls.__dataclass_fields__
        if "hit" not in options:
            raise WrongUsage(Message("Say when a prediction finds a lesion, as in --hit iou=0.1."))
        task = cls(**{name: value for name, value in options.items() if name in names})
        return task, {name: value for name, value in options.items() if name not in names}

    def class_labels(self) -> dict[str, int]:
        """Each named class, with its value in a label map.

        >>> TaskOptions(hit="overlap", classes=["tumour", "cyst=5", "7"]).class_labels()
        {'tumour': 1, 'cyst': 5, '7': 7}
        """
        labels = {}
        listed = self.classes.split(",") if isinstance(self.classes, str) else self.classes
        for place, text in enumerate(() if isinstance(listed, bool) else listed, 1):
            name, _, label = (part.strip() for part in str(text).partition("="))
            if not name or name in labels or (label and not label.isdecimal()):
                raise WrongUsage(
                    Message(
                        "{text!r} is not a new class. Write them like tumour,cyst=3.", text=text
                    )
                )
            labels[name] = int(label or (name if name.isdecimal() else place))
        return labels

    def matching(
        self, geometry: Geometry, dimensions: int | None, units: Literal["mm", "px"] = "mm"
    ) -> Matching:
        """The matching block. `units` stands where the options give none."""
        texts = [self.hit] if isinstance(self.hit, str) else self.hit
        fields = {
            "geometry": geometry,
            "hit": [Hit.parse(part) for text in texts for part in text.split(",")],
            "dimensions": None if geometry == "mask" else dimensions,
            "units": self.units or units,
            "lesions": self.lesions,
            "connectivity": self.connectivity,
            "pairing": self.pairing,
            "extra_hits": self.extra_hits,
            "min_size": float(self.min_size),
            "classes": bool(self.classes),
            "class_labels": self.class_labels() if geometry == "mask" else {},
        }
        try:
            matching = msgspec.convert(msgspec.to_builtins(fields), Matching)
        except msgspec.ValidationError as error:
            raise WrongUsage(
                Message("An option is wrong: {error}.", error=str(error).replace("`$.", "`"))
            ) from None
        for cause, fix in matching.faults():
            raise WrongUsage(
                Message("The options cannot be used: {cause}. Fix: {fix}.", cause=cause, fix=fix)
            )
        return matching


def task_file(name: str, number: int, matching: Matching, classes: Sequence[str]) -> str:
    """The text of a task's first rule file."""
    lines = heading_lines(name, number, FORMAT_WITHOUT_FINDINGS)
    lines += ["matching:", *_matching_lines(matching), "", "values:"]
    for key, entry in task_values(matching).items():
        lines.append(f"  {key}: {{value: {quoted(entry.value)}, clause: {entry.clause}}}")
    lines.append(f"  headline: {{value: {_headline(matching)}}}")

    attributes = []
    edges = []
    if matching.classes:
        attributes.append(f"  class: {{kind: name, classes: {quoted(dict.fromkeys(classes, ''))}}}")
    if matching.geometry in ("mask", "polygon"):
        attributes.append("  dice: {kind: overlap, measure: dice, clause: MET-1}")
        edges.append("  - {from: detection, to: dice, miss: zero, clause: MET-1}")
    lines += ["", ATTRIBUTE_HELP, "attributes:" if attributes else "# attributes:", *attributes]
    lines += ["", GRAPH_HELP, "graph:" if edges else "# graph:", *edges, "", SCORE_HELP]
    return "\n".join(lines) + "\n"


def _headline(matching: Matching) -> str:
    if matching.classes:
        return "map"
    # Label maps seldom come with confidences, and tables nearly always do.
    return "f1" if matching.geometry == "mask" else "ap"


def _matching_lines(matching: Matching) -> list[str]:
    lines = [f"  geometry: {matching.geometry}"]
    if matching.dimensions:
        lines.append(f"  dimensions: {matching.dimensions}")
    lines.append(f"  units: {matching.units}")
    if matching.geometry == "mask":
        lines.append(f"  lesions: {matching.lesions}  # component or label")
        lines.append(f"  connectivity: {matching.connectivity}  # 6, 18 or 26")
    lines += [HIT_HELP, "  hit:"]
    for hit in matching.hit:
        limit = "" if hit.limit is None else f", limit: {quoted(hit.limit)}"
        lines.append(f"    - {{measure: {hit.measure}{limit}}}")
    lines += [
        f"  pairing: {matching.pairing}  # hungarian, greedy or any",
        f"  extra_hits: {matching.extra_hits}  # fp or ignore",
        f"  min_size: {quoted(matching.min_size)}  # a volume, or in 2-D an area",
        f"  classes: {quoted(matching.classes)}",
    ]
    if matching.class_labels:
        lines.append(f"  class_labels: {quoted(matching.class_labels)}")
    return lines

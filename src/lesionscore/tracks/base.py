"""What every track has. Shared code asks these questions, and never which track it serves.

`lesions.py` and `regions.py` hold the kinds. A further kind needs only `definitions`, `reported`
and `counts`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from lesionscore.matching.outcomes import Outcomes
from lesionscore.messages import Message
from lesionscore.metrics import totals
from lesionscore.metrics.calls import Calls
from lesionscore.metrics.definition import Definition
from lesionscore.metrics.metric import Metric
from lesionscore.rules.model import Rules
from lesionscore.rules.task import Fault
from lesionscore.rules.values import Values
from lesionscore.tracks.mask_rule import MaskRule
from lesionscore.tracks.region_rule import RegionRule

WHOLE_MAPS = "labels"  # stands for the geometry of a track that scores whole label maps


@dataclass(frozen=True)
class Reported:
    """A result's metrics, in the order in which it lists them."""

    by_stratum: list[Metric]  # each stratum of the cases table repeats these
    overall: list[Metric] = field(default_factory=list)

    @property
    def all(self) -> list[Metric]:
        return [*self.by_stratum, *self.overall]


class Track:
    """A rule file, and the metrics that it asks for."""

    values_type: type[Values] = Values  # its own values, beside the shared ones
    mask_rule: type[MaskRule] = MaskRule
    headlines: tuple[str, ...] = ("clinical_score",)  # the first that has a value leads
    units = "mm"  # of its coordinates and limits
    has_authenticity = False
    is_protocol = False  # another scorer's rules, with its own intervals and order of cases

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.values = rules.typed(self.values_type)
        self.masks = self.mask_rule(rules)
        self.regions = RegionRule()

    def __reduce__(self) -> tuple[type["Track"], tuple[Rules]]:
        return type(self), (self.rules,)

    @property
    def name(self) -> str:
        return self.rules.track

    @property
    def geometries(self) -> tuple[str, ...]:
        """The shapes that its labels may have."""
        return ()

    @property
    def takes_label_maps(self) -> bool:
        return "mask" in self.geometries or WHOLE_MAPS in self.geometries

    def faults(self) -> Iterator[Fault]:
        """What is wrong with the rule file for this track in particular."""
        yield from ((cause, Message("correct it")) for cause in self.values.faults())

    def definitions(self) -> list[Definition]:
        """Every metric that a result can hold. It needs no data, so it can check a rule file."""
        raise NotImplementedError

    def reported(self, outcomes: Outcomes) -> Reported:
        """Every metric, over all cases."""
        raise NotImplementedError

    def counts(self, outcomes: Outcomes) -> dict[str, int]:
        """Every count but those of cases."""
        raise NotImplementedError

    def calls(self, outcomes: Outcomes) -> list[Calls]:
        """Each yes-or-no question that is asked of whole cases."""
        return []

    def with_scored_truths(self, cases: pl.DataFrame) -> pl.DataFrame:
        """The cases, without the labels of findings that are not scored on them."""
        return cases

    def size_bounds(self, outcomes: Outcomes) -> tuple[list[float], str]:
        """Where the size strata are cut, and in what unit."""
        return [], self.units

    def of_size(self, outcomes: Outcomes, low: float, high: float) -> list[Metric]:
        """The metrics of one size stratum (MET-12)."""
        return []

    def flags(self, outcomes: Outcomes) -> list[str]:
        """This track's warnings about a result, for a person to review."""
        return []

    def cited_as(self, name: str) -> str:
        """The metric that a rule file means by a name."""
        return name

    def _with_totals(
        self, metrics: list[Metric], levels: list[Metric], outcomes: Outcomes
    ) -> Reported:
        if not self.rules.score:
            return Reported(metrics, levels)

        by_name = {metric.name: metric for metric in metrics + levels}
        cited = {name: self.cited_as(name) for group in self.rules.score for name in group.metrics}
        parts = {name: by_name[meant] for name, meant in cited.items() if meant in by_name}
        clinical = totals.clinical_score(self.rules.score, parts, outcomes.real_cases)
        if self.has_authenticity:
            levels += totals.authenticity_and_total(self.rules.shared, outcomes, clinical)
        return Reported([*metrics, clinical], levels)

"""The kind of track that matches predicted lesions with reference lesions."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Literal

import polars as pl

from lesionscore.errors import WrongUsage
from lesionscore.matching.engine import matched_again
from lesionscore.matching.outcomes import MAIN_TASK, Outcomes, cases_of
from lesionscore.matching.rule import MatchingRule
from lesionscore.messages import Message
from lesionscore.metrics import detection, totals
from lesionscore.metrics.attributes import attribute_figures, attribute_metrics
from lesionscore.metrics.calls import Calls
from lesionscore.metrics.case_level import case_calls, case_definitions, case_metrics, of_size
from lesionscore.metrics.definition import Definition
from lesionscore.metrics.metric import Metric
from lesionscore.metrics.regions import matched_definition
from lesionscore.tracks.base import Reported, Track

LESIONS = "lesions"  # the table of the main task


class LesionTrack(Track, MatchingRule):
    """Each side has a table of lesions. The defaults are those of 3-D masks under GEN-5."""

    subtasks: Mapping[str, "LesionTrack"] = MappingProxyType({})  # by the name of each one's table
    matched_figures: tuple[str, ...] = ("dice", "iou", "hd95_mm", "assd_mm")
    headlines: tuple[str, ...] = ("total_score", "clinical_score", "cpm")
    has_authenticity = True
    size_unit = "mm"
    needs_diameters = True  # of reference points
    repairs_confidence = False

    @property
    def geometries(self) -> tuple[str, ...]:
        return self.reference_geometry

    @property
    def tasks(self) -> dict[str, "LesionTrack"]:
        """The track and its subtasks, as the outcomes name them."""
        return {MAIN_TASK: self, **self.subtasks}

    def size_bounds(self, outcomes: Outcomes) -> tuple[list[float], str]:
        return self.rules.shared.size_bounds, self.size_unit

    def with_dimensions(self, dimensions: Literal[2, 3]) -> "LesionTrack":
        """The track for tables of so many dimensions, if its rule file leaves them open."""
        return self

    def required_keys(self, reference: pl.DataFrame) -> list[str]:
        """The attributes that every predicted lesion must carry, if only as null."""
        return []

    def matched_again(self, outcomes: Outcomes, threshold: float | None) -> Outcomes:
        """Outcomes from other rules or another threshold, as this track would decide them."""
        return matched_again(self, self.subtasks, outcomes, threshold)

    # What the track reports beside the figures that all lesion tracks have.

    def own_definitions(self) -> list[Definition]:
        """Those of `lesion_metrics` and `whole_case_metrics`."""
        return []

    def lesion_metrics(self, outcomes: Outcomes) -> list[Metric]:
        """Those that size strata repeat too."""
        return []

    def whole_case_metrics(self, outcomes: Outcomes) -> list[Metric]:
        """Those that size strata leave out."""
        return []

    def own_counts(self, outcomes: Outcomes) -> dict[str, int]:
        """The counts that only this track reports, by name."""
        return {}

    def size_unit_of(self, outcomes: Outcomes) -> str:
        """The unit of a lesion's `size`."""
        return self.size_bounds(outcomes)[1]

    # The whole of the result.

    def definitions(self) -> list[Definition]:
        """Every metric that a result can hold. It needs no data, so it can check a rule file."""
        found = [*detection.DETECTION, detection.CPM, *self.own_definitions()]
        found += case_definitions(self.rules.shared)
        found += map(matched_definition, self.matched_figures)
        found += [figure.definition for figure in attribute_figures(self.rules)]
        found += detection.level_definitions(self.rules.shared.fp_levels)
        for name in self.subtasks:
            found += [definition.prefixed(f"{name}_") for definition in detection.DETECTION]
        if self.rules.score:
            found += [
                totals.CLINICAL_SCORE,
                *(totals.AUTHENTICITY if self.has_authenticity else ()),
            ]
        return found

    def reported(self, outcomes: Outcomes) -> Reported:
        """Every metric, over all lesions."""
        metrics, levels = self._over_lesions(outcomes)
        metrics += self.whole_case_metrics(outcomes)
        cases = outcomes.real_cases
        for name, matched in outcomes.subtasks.items():
            curve = detection.curve_of(matched.gains, matched.lesions, cases)
            metrics += detection.counted_metrics(matched, cases, f"{name}_")
            metrics.append(detection.average_precision(curve, detection.AP.prefixed(f"{name}_")))
        by_stratum, overall = case_metrics(case_calls(outcomes), self.rules.shared)
        return self._with_totals(metrics + by_stratum, levels + overall, outcomes)

    def of_size(self, outcomes: Outcomes, low: float, high: float) -> list[Metric]:
        """The metrics of one size stratum (MET-12)."""
        within = outcomes.of_size(low, high)
        cases = cases_of(within.main.lesions)
        metrics = self._over_lesions(within)[0]
        metrics = [each for each in metrics if each.definition not in detection.NOT_BY_SIZE]
        return [*metrics, *of_size(case_calls(outcomes), cases)]

    def counts(self, outcomes: Outcomes) -> dict[str, int]:
        """Every count but those of cases."""
        main = outcomes.main
        is_undelivered = main.reference["reason"].is_in(["missing_case", "invalid_case"])
        counts = detection.outcome_counts(main) | {
            "fn_undelivered": int(is_undelivered.sum()),
            "below_threshold": int((main.predictions["outcome"] == "below_threshold").sum()),
            "displaced_matches": detection.displaced_matches(main),
        }
        for name, matched in outcomes.subtasks.items():
            counts |= detection.outcome_counts(matched, f"{name}_")
        return counts | self.own_counts(outcomes)

    def _over_lesions(self, outcomes: Outcomes) -> tuple[list[Metric], list[Metric]]:
        """The metrics that every stratum has, and the levels of the FROC."""
        main = outcomes.main
        cases = outcomes.real_cases
        curve = detection.curve_of(main.gains, main.lesions, cases)
        cpm, levels = detection.froc_metrics(curve, self.rules.shared.fp_levels)
        metrics = [
            *detection.counted_metrics(main, cases),
            detection.average_precision(curve),
            cpm,
            *self.lesion_metrics(outcomes),
            *detection.matched_metrics(main, self.matched_figures, outcomes.unit),
            *attribute_metrics(self.rules, main),
        ]
        return metrics, levels

    def calls(self, outcomes: Outcomes) -> list[Calls]:
        return [case_calls(outcomes)]


def lesion_tasks(track: Track) -> dict[str, LesionTrack]:
    """Each task that has a table of lesions. A track of another kind has none."""
    return track.tasks if isinstance(track, LesionTrack) else {}


def lesion_tables(track: Track) -> dict[str, LesionTrack]:
    """The same tasks, by the names of their tables' files."""
    return {
        LESIONS if name == MAIN_TASK else name: task for name, task in lesion_tasks(track).items()
    }


def as_lesion_track(track: Track) -> LesionTrack:
    """For a feature that works on lesions. Raises `WrongUsage` for a track of another kind."""
    if not isinstance(track, LesionTrack):
        raise WrongUsage(Message("The {track} track has no lesions.", track=track.name))
    return track

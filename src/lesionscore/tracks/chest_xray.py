"""Track 8: chest X-ray boxes. CXR-7 and CXR-9 are the rule file's graph and groups."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import ClassVar

import numpy as np
import polars as pl

from lesionscore.geometry.arrays import Floats, Ints
from lesionscore.geometry.boxes import BOX, extents
from lesionscore.matching.outcomes import Matched, Outcomes, cases_of
from lesionscore.matching.penalties import forbidden_fields
from lesionscore.metrics.attributes import Sample, over_matches, undelivered
from lesionscore.metrics.detection import curve_of, matched_metrics
from lesionscore.metrics.metric import Metric, Weights, not_tested
from lesionscore.metrics.summaries import mean_of_defined, spearman
from lesionscore.tracks.base import Track, by_size, hungarian, left_over, linked


class ChestXray(Track):
    name = "chest_xray"
    limit_clause = pairing_clause = "CXR-2"
    clauses_by_reason: ClassVar[Mapping[str, str]] = {
        "suppressed": "CXR-1",
        "hit_suppressed": "CXR-1",
        "misnamed": "CXR-4",
        "wrong_name": "CXR-4",
    }
    reference_geometry = predicted_geometry = ("box",)
    compared = ("finding",)
    size_unit = "mm²"

    @property
    def _findings(self) -> list[str]:
        return list(self.rules.attributes["finding"].classes)

    @property
    def _is_diffuse(self) -> pl.Expr:
        return pl.col("finding").is_in(self.rules["diffuse_findings"])

    def _numbered(self, rows: pl.DataFrame) -> Ints:
        return rows["finding"].cast(pl.Enum(self._findings)).to_physical().cast(pl.Int64).to_numpy()

    def screen(self, predictions: pl.DataFrame) -> pl.DataFrame:
        """CXR-1: NMS within each finding, before any threshold."""
        from lesionscore.matching.suppression import suppressors

        group = cases_of(predictions) * len(self._findings) + self._numbered(predictions)
        boxes, confidence = predictions.select(BOX).to_numpy(), predictions["confidence"].to_numpy()
        suppressed = pl.Series(suppressors(boxes, confidence, group, self.rules["nms_iou"]) >= 0)
        return predictions.with_columns(reason=pl.when(suppressed).then(pl.lit("suppressed")))

    def limits(self) -> dict[str, pl.Expr]:
        """CXR-2: one limit for diffuse findings; for focal ones, by the reference box's area."""
        focal = by_size(self.rules["tier_bounds"], self.rules["tier_iou"])
        return {
            "iou_limit": pl.when(self._is_diffuse).then(self.rules["diffuse_iou"]).otherwise(focal)
        }

    def match(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """CXR-2 within each finding, then CXR-4 on the leftovers, blind to it."""
        found = hungarian(pairs.filter("hit"))
        misnamed = hungarian(left_over(pairs.filter("within_limit", ~pl.col("on_ignored")), found))
        return pl.concat([linked(found, "matched"), linked(misnamed, "wrong_name")])

    def metrics(self, outcomes: Outcomes) -> list[Metric]:
        return [
            self._mean_ap(outcomes)[0],
            *matched_metrics(outcomes.main, ("iou",), outcomes.unit),
            *self._localisation(outcomes.main.lesions),
            self._diameter_ranking(outcomes.main),
        ]

    def overall_metrics(self, outcomes: Outcomes) -> list[Metric]:
        tiers = zip(
            ("small", "medium", "large"),
            pairwise([0, *self.rules["tier_bounds"], math.inf]),
            strict=True,
        )
        return [
            *(
                replace(self._mean_ap(outcomes.of_size(*tier))[0], name=f"map_{name}")
                for name, tier in tiers
            ),
            *self._coco(outcomes.main),
            *self._mean_ap(outcomes)[1:],
        ]

    def _mean_ap(self, outcomes: Outcomes) -> list[Metric]:
        return outcomes.once("map", lambda: self._areas(outcomes.main, outcomes.real_cases))

    def _areas(self, matched: Matched, cases: Ints) -> list[Metric]:
        """CXR-3: the mean over findings that have a reference lesion, then each one's AP."""
        lesions = matched.lesions.select("case", "finding")
        gains = matched.gains.with_columns(
            matched.predictions["finding"].gather(matched.gains["prediction"])
        )
        parts = []
        for finding in filter(set(lesions["finding"]).__contains__, self._findings):
            curve = curve_of(gains.filter(finding=finding), lesions.filter(finding=finding), cases)
            parts.append(Metric(f"ap_{finding}", curve.average_precision, curve.lesions, "MET-6"))
        return [
            Metric(
                "map", mean_of_defined([part.compute for part in parts]), cases_of(lesions), "CXR-3"
            ),
            *parts,
        ]

    def _localisation(self, lesions: pl.DataFrame) -> list[Metric]:
        """CXR-5."""
        samples = {
            "focal": (lesions.filter(~self._is_diffuse), ["matched"]),
            "diffuse": (lesions.filter(self._is_diffuse), ["matched"]),
            "any_class": (lesions, ["matched", "misnamed"]),
        }
        metrics = []
        for name, (sample, reasons) in samples.items():
            rows = sample.filter(pl.col("reason").is_in(reasons))
            metrics.append(
                over_matches(
                    f"localisation_iou_{name}",
                    "CXR-5",
                    cases_of(rows),
                    rows["iou"].to_numpy(),
                    cases_of(sample),
                )
            )
        return metrics

    def _diameter_ranking(self, matched: Matched) -> Metric:
        """CXR-6: rank correlation over the masses that were correctly found."""
        name, field = "max_diameter_mm_spearman_score", "max_diameter_mm"
        masses = matched.reference.filter(pl.col(f"fate.{field}").is_not_null())
        if masses.is_empty():
            return not_tested(name, "CXR-6")
        if field in undelivered(self.rules, matched):
            return Metric(name, lambda weights: weights.constant(0.0), cases_of(masses), "GEN-11")
        found = Sample(self.rules, field, masses.filter(outcome="tp"), matched.predictions)
        correlation = spearman(found.case, found.truth[:, 0], found.said[:, 0])

        def compute(weights: Weights) -> Floats:
            count, score = (
                weights.total(found.case),
                np.nan_to_num((correlation(weights) + 1) / 2, nan=0.5),
            )
            score = np.where(count < self.rules["spearman_full_sample"], 0.5, score)
            return np.where(count < self.rules["spearman_least_sample"], np.nan, score)

        return Metric(
            name,
            compute,
            found.case,
            "CXR-6",
            undefined="too few masses were found",
            left_out_if_undefined=True,
        )

    def _coco(self, matched: Matched) -> list[Metric]:
        """COCO's own protocol on the boxes as delivered, for comparison with published figures."""
        from lesionscore.metrics.coco_figures import CocoFigures, Detections, Objects

        def sized(rows: pl.DataFrame) -> Floats:
            corners = rows.select(BOX).to_numpy()
            return np.ascontiguousarray(
                np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
            )

        rows, marks = (
            matched.reference.drop_nulls("finding"),
            matched.predictions.sort(BOX, maintain_order=True),
        )
        objects = Objects(
            cases_of(rows),
            self._numbered(rows),
            sized(rows),
            extents(rows.select(BOX).to_numpy()),
            rows["ignore"].to_numpy(),
        )
        detections = Detections(
            cases_of(marks), self._numbered(marks), sized(marks), marks["confidence"].to_numpy()
        )
        return CocoFigures(objects, detections, len(self._findings)).metrics()[:2]

    def counts(self, outcomes: Outcomes) -> dict[str, int]:
        predictions = outcomes.main.predictions
        false = predictions.filter(outcome="fp")["finding"]
        # A finding with no reference lesion is outside `map`, so its false positives are shown here.
        unseen = [
            finding
            for finding in self._findings
            if finding in false and finding not in outcomes.main.lesions["finding"]
        ]
        return {
            "suppressed": int((predictions["reason"] == "suppressed").sum()),
            "misclassified": int((predictions["reason"] == "wrong_name").sum()),
            "forbidden_fields": forbidden_fields(self.rules, predictions, "finding"),  # CXR-8
            **{f"fp_{finding}": int((false == finding).sum()) for finding in unseen},
        }

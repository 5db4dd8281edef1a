"""The numbers behind a manuscript: each model's figures by class, and the tests between models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import msgspec
import polars as pl

from lesionscore.errors import WrongUsage
from lesionscore.geometry.arrays import Bools
from lesionscore.matching.outcomes import Outcomes
from lesionscore.messages import Message, stored_text
from lesionscore.metrics import bootstrap
from lesionscore.metrics.definition import LENGTH, NONEMPTY, PER_CASE, RESAMPLES
from lesionscore.metrics.figure import Figures
from lesionscore.metrics.mask_metrics import with_usual
from lesionscore.metrics.metric import Metric
from lesionscore.protocols.registry import scorer_of
from lesionscore.rules.checks import suggestion
from lesionscore.scoring.groups.patients import patients
from lesionscore.scoring.privacy.sharing import for_outsiders
from lesionscore.scoring.results.result import Result
from lesionscore.scoring.results.scores import shared_metrics
from lesionscore.scoring.steps.estimate import all_metrics
from lesionscore.study.comparable import comparable
from lesionscore.study.compare import Comparison, compare
from lesionscore.tracks.base import Track
from lesionscore.tracks.regions import RegionTrack

MEAN = stored_text("mean over classes")
USUAL_COLUMNS = ("dice", "hd95_mm")
USUAL_METRICS = (
    *("sensitivity", "ppv", "fp_per_case", "ap", "cpm", "map", "case_auc", "auroc"),
    *("coco_map50", "coco_ar100"),
)
OF_MANY_FINDINGS = ("auc", "macro_auc", "sensitivity", "specificity", "kappa", "absolute_error")
OF_A_FINDING = (*OF_MANY_FINDINGS, "ppv", "npv", "accuracy", "balanced_accuracy")
MANY_FINDINGS = 4
SPREAD = ("sd", "median", "q1", "q3")
IS_ONE_SIDED = pl.col("empty").is_in(["reference", "prediction"]).fill_null(False)
TABLE = {
    **dict.fromkeys(("metric", "class", "model", "unit"), pl.String),
    "n": pl.Int64,
    **dict.fromkeys(("mean", *SPREAD, "ci_low", "ci_high"), pl.Float64),
    "penalties": pl.Int64,  # how many of a distance's values stand in for an empty mask
    "mean_without_penalties": pl.Float64,
}


class Entry(NamedTuple):
    """One figure of the table. Where it is a mean over cases, `label` is its class."""

    name: str  # in `scores.json`
    metric: str
    label: str | None = None
    is_mean_of_labels: bool = False

    @property
    def class_name(self) -> str | None:
        return MEAN if self.is_mean_of_labels else self.label


class Choices(NamedTuple):
    """The author's. Each is explained in docs/paper.md."""

    metrics: Sequence[str] = ()
    subgroups: Sequence[str] = ()
    has_percentiles: bool = False


NO_CHOICES = Choices()


@dataclass(frozen=True)
class Manuscript:
    """Results on one reference, by their models' names. Every entry has its interval."""

    results: dict[str, Result]
    outcomes: dict[str, Outcomes]
    track: Track
    entries: list[Entry]
    choices: Choices = NO_CHOICES

    @classmethod
    def of(cls, results: Mapping[str, Result], choices: Choices = NO_CHOICES) -> "Manuscript":
        """A metric is a column of `cases.csv`, such as `dice`, or a metric of `scores.json`."""
        scored = comparable(results)
        outcomes = {model: of_model for model, (_, of_model) in scored.items()}
        track = scorer_of(next(iter(scored.values()))[0])
        entries = _entries(track, results, outcomes, choices.metrics)
        draft = cls(dict(results), outcomes, track, entries, choices)
        return replace(draft, results={model: draft._completed(model) for model in results})

    def without_rare_entries(self) -> "Manuscript":
        """Only the entries that a shareable report of each model shows."""
        shared = [for_outsiders(each.summary).values for each in self.results.values()]
        entries = [
            entry
            for entry in self.entries
            if all(of_model.get(entry.name) is not None for of_model in shared)
        ]
        if not entries:
            raise WrongUsage(Message("No figure is shown: it would rest on too few patients"))
        return replace(self, entries=entries)

    def metrics_of(self, outcomes: Outcomes) -> dict[str, Metric]:
        """The track's metrics, and the means over classes that it does not report."""
        columns = [entry.metric for entry in self.entries if entry.is_mean_of_labels]
        means = []
        if isinstance(self.track, RegionTrack):
            means = self.track.means_over_labels(outcomes, columns)
        return {metric.name: metric for metric in means} | all_metrics(self.track, outcomes)

    def _completed(self, model: str) -> Result:
        result = self.results[model]
        outcomes = self.outcomes[model]
        scores = result.summary
        metrics = self.metrics_of(outcomes)
        source = scores.provenance
        lacking = [
            metrics[entry.name]
            for entry in self.entries
            if entry.name in metrics
            if self.choices.has_percentiles
            or not (entry.name in scores.metrics and source.resamples)
        ]
        source = msgspec.structs.replace(
            source,
            resamples=source.resamples or RESAMPLES,
            seed=bootstrap.SEED if source.seed is None else source.seed,
        )
        added = self.evaluated(model, lacking) if lacking else {}
        summary = msgspec.structs.replace(scores, provenance=source, metrics=scores.metrics | added)
        return replace(result, summary=summary)

    def evaluated(
        self, model: str, metrics: Sequence[Metric], only: Bools | None = None
    ) -> Figures:
        """Over all cases or `only` some, with the resamples of the model's own result."""
        source = self.results[model].summary.provenance
        return bootstrap.evaluate(
            metrics,
            patients(self.track, self.outcomes[model]),
            source.resamples or RESAMPLES,
            bootstrap.SEED if source.seed is None else source.seed,
            only,
            percentiles_only=self.choices.has_percentiles,
        )

    def _is_distance(self, entry: Entry) -> bool:
        definition = self.track.regions.columns().get(entry.metric)
        return definition is not None and definition.unit == LENGTH

    def _penalties(self, entry: Entry, model: str) -> dict[str, object]:
        """Of a mean distance that holds any: how many, and the mean without them."""
        values = self.case_values.filter(metric=entry.metric, model=model)
        if entry.label:
            values = values.filter(pl.col("class") == entry.label)
        if not (count := values["is_penalty"].sum()):
            return {}
        without = self.results[model].values.get(entry.name + NONEMPTY)
        if without is None:
            measured = values.filter(~pl.col("is_penalty")).group_by("class").agg(pl.mean("value"))
            without = measured.select(pl.mean("value")).item()
        return {"penalties": count, "mean_without_penalties": without}

    @cached_property
    def case_values(self) -> pl.DataFrame:
        """Each case's value, for each entry that is a mean over cases."""
        parts = [
            of_model.regions.filter(label=entry.label)
            .drop_nulls(entry.metric)
            .join(of_model.cases.select("case", "case_id"), "case", maintain_order="left")
            .select(
                metric=pl.lit(entry.metric),
                **{"class": "label"},
                model=pl.lit(model),
                case_id="case_id",
                value=entry.metric,
                is_penalty=IS_ONE_SIDED & self._is_distance(entry),
            )
            for entry in self.entries
            for model, of_model in self.outcomes.items()
            if entry.label
        ]
        schema = dict.fromkeys(("metric", "class", "model", "case_id"), pl.String)
        numbers = {"value": pl.Float64, "is_penalty": pl.Boolean}
        return pl.concat(parts) if parts else pl.DataFrame(schema={**schema, **numbers})

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row for each entry and model. A figure that is no mean over cases has no spread."""
        value = pl.col("value")
        spreads = self.case_values.group_by("metric", "class", "model").agg(
            sd=value.std(),
            median=value.median(),
            q1=value.quantile(0.25, "linear"),
            q3=value.quantile(0.75, "linear"),
        )
        of_cases = spreads.rows_by_key(["metric", "class", "model"], named=True, unique=True)
        rows = []
        for entry in self.entries:
            for model, result in self.results.items():
                row: dict[str, object] = {"metric": entry.metric, "class": entry.class_name}
                row |= {"model": model, "n": 0}
                if figure := result.summary.metrics.get(entry.name):
                    row |= {"unit": figure.unit, "n": figure.n, "mean": figure.value}
                    row |= {"ci_low": figure.ci_low, "ci_high": figure.ci_high}
                row |= self._penalties(entry, model)
                rows.append(row | of_cases.get((entry.metric, entry.label, model), {}))
        return pl.DataFrame(rows, TABLE).with_columns(pl.col(pl.Float64).round(12))

    @cached_property
    def leading(self) -> Entry:
        """The entry that models are ranked by, and that the subgroups are shown for."""
        first = [entry for entry in self.entries if entry.metric == self.entries[0].metric]
        return first[-1] if first[-1].is_mean_of_labels else first[0]

    @cached_property
    def comparison(self) -> Comparison | None:
        """Of every entry that all models have. One model has none."""
        shared = shared_metrics(*(result.summary for result in self.results.values()))
        names = [entry.name for entry in (self.leading, *self.entries) if entry.name in shared]
        if len(self.results) < 2 or not names:
            return None
        return compare(self.results, names, metrics_of=self.metrics_of)

    @cached_property
    def tests(self) -> pl.DataFrame:
        """The paired tests, in the table's order."""
        rows = [
            msgspec.structs.asdict(row) | {"metric": entry.metric, "class": entry.class_name}
            for entry in self.entries
            for row in (self.comparison.comparisons if self.comparison else ())
            if row.metric == entry.name
        ]
        schema = {
            **dict.fromkeys(("metric", "class", "first", "second"), pl.String),
            **dict.fromkeys(("difference", "ci_low", "ci_high", "p", "p_adjusted"), pl.Float64),
        }
        others = {"patients": pl.Int64, "verdict": pl.String, "delong_p": pl.Float64}
        return pl.DataFrame(rows, {**schema, **others})


def _entries(
    track: Track,
    results: Mapping[str, Result],
    outcomes: Mapping[str, Outcomes],
    wanted: Sequence[str],
) -> list[Entry]:
    summaries = [result.summary for result in results.values()]
    tested = [n for of_one in summaries for n, figure in of_one.metrics.items() if figure.is_tested]
    regions = [of_one.regions for of_one in outcomes.values() if isinstance(track, RegionTrack)]
    columns = [
        name
        for name in track.regions.columns()
        if regions and all(name in rows.columns for rows in regions)
    ]
    if not wanted and regions:
        wanted = [name for name in columns if _is_usual(name)]
    elif not wanted:
        findings = summaries[0].findings or []
        endings = OF_A_FINDING if len(findings) < MANY_FINDINGS else OF_MANY_FINDINGS
        usual = [*USUAL_METRICS, *(f"{name}_{each}" for name in findings for each in endings)]
        wanted = [name for name in (summaries[0].headline, *usual) if name and name in tested]
    labels = dict.fromkeys(label for rows in regions for label in rows["label"])
    entries = []
    for name in dict.fromkeys(wanted):
        if name in columns:
            of_one = [Entry(track.regions.prefix(label) + name, name, label) for label in labels]
            of_one = [entry for entry in of_one if entry.name in tested]
            has_mean = len(of_one) > 1 and track.regions.columns()[name].unit != PER_CASE
            entries += of_one + [Entry(f"mean_{name}", name, None, True)] * has_mean
        elif name in tested:
            entries.append(Entry(name, name))
        else:
            fix = suggestion(name, columns or list(dict.fromkeys(tested)))
            costly = Message(" A costly metric must be asked for when scoring.") if regions else ""
            raise WrongUsage(
                Message(
                    "These results have no metric {name}: {fix}.{costly}",
                    name=name,
                    fix=fix,
                    costly=costly,
                )
            )
    if not entries:
        raise WrongUsage(
            Message("These results have no figure with a value, so there is no table.")
        )
    return list({entry.name: entry for entry in entries}.values())


def _is_usual(column: str) -> bool:
    """Dice, HD95 and what was asked for; of a challenge, all but its counts of lesions."""
    is_asked_for = column not in with_usual() and column not in ("tp", "fp", "fn")
    return column in USUAL_COLUMNS or is_asked_for

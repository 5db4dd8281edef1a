"""The methods paragraph. Each sentence rests on something that the results hold."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from lesionscore.report.metric_titles import TITLES
from lesionscore.report.rendering import Words
from lesionscore.rules.model import shown
from lesionscore.scoring.patients import patients_by_id
from lesionscore.scoring.scores import Scores
from lesionscore.study.manuscript import Manuscript
from lesionscore.study.subgroups import SHUFFLES
from lesionscore.study.targets import Verdict
from lesionscore.tracks.masks import Masks

MASK_DEFINITIONS = {
    "hd95_mm": "HD95 is the 95th percentile of the distances between boundary voxels, "
    "with both directions pooled.",
    "nsd": "The normalised surface distance counts boundary voxels within the tolerance.",
    "surface_dice": "Surface Dice weights each surface element by its area.",
}
INTERVAL_METHODS = {
    "percentile": "percentiles",
    "beta": "a fitted beta distribution",
    "gamma": "a fitted gamma distribution",
    "student": "Student's t",
}
CASE_COUNTS = {
    "missing_cases": "{model} delivered nothing for {count} cases, which were scored as empty.",
    "invalid_cases": "{count} cases of {model} were invalid, and were scored as empty.",
    "resampled_cases": "{count} cases of {model} were resampled by nearest neighbour.",
    "references_left_out": "{count} cases without a prediction of {model} were left out.",
}


def methods_paragraph(
    study: Manuscript,
    say: Words,
    tested_columns: Sequence[str],
    verdicts: Mapping[str, Sequence[Verdict]],
) -> str:
    """`tested_columns` are those of the cases table whose subgroups were tested."""
    writer = _Writer(study, say)
    parts = (
        writer.data(),
        writer.rules(),
        writer.empty_masks(),
        writer.statistics(tested_columns),
        writer.targets(verdicts),
        writer.gaps(),
    )
    return say.space.join(sentence for part in parts for sentence in part) + "\n"


class _Writer:
    def __init__(self, study: Manuscript, say: Words) -> None:
        self.study, self.say = study, say
        self.scores: dict[str, Scores] = {name: own.summary for name, own in study.results.items()}
        self.first = next(iter(self.scores.values()))
        self.outcomes = next(iter(study.outcomes.values()))
        self.has_patients = bool(self.outcomes.cases["patient_id"].count())

    def listed(self, parts: Iterable[object]) -> str:
        return self.say(", ").join(dict.fromkeys(map(str, parts)))

    def data(self) -> Iterator[str]:
        say, source, counts = self.say, self.first.provenance, self.first.counts
        facts = {"models": self.listed(self.scores), "cases": counts["cases"]}
        if self.has_patients:
            patients = len(set(patients_by_id(self.outcomes)[self.outcomes.real_cases]))
            yield say(
                "We evaluated {models} on {cases} cases of {patients} patients.",
                **facts,
                patients=patients,
            )
        else:
            yield say("We evaluated {models} on {cases} cases.", **facts)
        if self.first.has_lesions:
            yield say("The reference held {count} lesions.", count=counts["tp"] + counts["fn"])
        if source.synthetic:
            yield say("The data are synthetic.")
        if source.versioned:
            yield say(
                "The reference was the {set} set {package} "
                "(guideline {guideline}, SHA-256 {hash}).",
                set=source.set,
                package=source.package,
                guideline=source.guideline,
                hash=(source.package_sha256 or "")[:12],
            )
        else:
            yield say("The reference files had no recorded version.")
        rules = self.study.track.rules
        yield say(
            "Scores were computed with lesionscore {scorer} "
            "under the {track} rules (SHA-256 {hash}).",
            scorer=self.listed(own.provenance.scorer for own in self.scores.values()),
            track=f"{rules.track} {rules.version}" if source.versioned else rules.track,
            hash=rules.sha256[:12],
        )

    def rules(self) -> Iterator[str]:
        say, source, track = self.say, self.first.provenance, self.study.track
        yield say.checklist(track.rules, "matching")
        groups = (source.regions or {}) | (source.groups or {})
        if unions := {name: labels for name, labels in groups.items() if len(labels) > 1}:
            joined = (f"{name} = {' + '.join(map(str, own))}" for name, own in unions.items())
            yield say(
                "These regions joined several labels: {regions}.", regions=self.listed(joined)
            )
        if source.ignore_label is not None:
            yield say("Voxels with the label {label} were not scored.", label=source.ignore_label)
        for model, scores in self.scores.items():
            if (threshold := scores.provenance.threshold) is not None:
                yield say(
                    "The threshold of {model} was {value}.", model=model, value=f"{threshold:g}"
                )
        if source.common_spacing:
            yield say(
                "Both sides were resampled to {spacing} mm.", spacing=shown(source.common_spacing)
            )
        if self.outcomes.unit == "px":
            yield say("Lengths are in pixels.")
        metrics = {entry.metric for entry in self.study.entries}
        if isinstance(track, Masks):
            yield from (say(text) for name, text in MASK_DEFINITIONS.items() if name in metrics)
            if metrics & {"nsd", "surface_dice"}:
                own = track.values.label_tolerances_mm
                facts = {"value": f"{track.values.nsd_tolerance_mm:g}", "unit": self.outcomes.unit}
                if own:
                    yield say(
                        "The tolerance was {own}, and otherwise {value} {unit}.",
                        own=shown(own),
                        **facts,
                    )
                else:
                    yield say("The tolerance was {value} {unit}.", **facts)

    def empty_masks(self) -> Iterator[str]:
        say, track = self.say, self.study.track
        if isinstance(track, Masks):
            yield say(
                "A class that only one side of a case had scored Dice 0, with the image's diagonal "
                "as its distances; one that neither side had was left out."
            )
        elif not track.has_lesions:
            yield say.checklist(track.rules, "nulls")
        if any(entry.is_mean_of_labels for entry in self.study.entries):
            yield say("The mean over classes gives each class of the reference the same weight.")
            if isinstance(track, Masks) and track.values.label_groups:
                yield say("It leaves out {groups}.", groups=self.listed(track.values.label_groups))
        for model, scores in self.scores.items():
            for name, text in CASE_COUNTS.items():
                if count := scores.counts.get(name):
                    yield say(text, model=model, count=count)

    def statistics(self, tested_columns: Sequence[str]) -> Iterator[str]:
        say, study = self.say, self.study
        figures = (own.metrics.get(e.name) for own in self.scores.values() for e in study.entries)
        methods = [say(INTERVAL_METHODS[each.method]) for each in figures if each and each.method]
        unit = say("patients" if self.has_patients else "cases")
        if methods:
            yield say(
                "95% confidence intervals rest on {count} bootstrap resamples of {unit}, "
                "and use {methods}.",
                count=self.listed(own.provenance.resamples for own in self.scores.values()),
                unit=unit,
                methods=say(" or ").join(dict.fromkeys(methods)),
            )
        else:
            yield say("No figure has a confidence interval.")
        if study.comparison:
            yield say(
                "Models were compared by two-sided permutation tests that swap their results "
                "within {unit}, with Holm's correction over {count} comparisons.",
                unit=unit,
                count=len(study.comparison.comparisons),
            )
        if tested_columns:
            yield say(
                "Differences by {columns} were tested with {count} shuffles of {unit} among the "
                "subgroups, without a correction for multiple tests.",
                columns=self.listed(tested_columns),
                count=SHUFFLES,
                unit=unit,
            )

    def targets(self, verdicts: Mapping[str, Sequence[Verdict]]) -> Iterator[str]:
        for model, own in verdicts.items():
            if said := [f"{each.target} {self.say(each.status)}" for each in own]:
                text = "The registered targets of {model}, judged by their intervals: {verdicts}."
                yield self.say(text, model=model, verdicts=self.listed(said))

    def gaps(self) -> Iterator[str]:
        say, every = self.say, self.scores.values()
        untested = [
            say(TITLES.get(name, name))
            for name in self.first.metrics
            if not any(name in own.metrics and own.metrics[name].is_tested for own in every)
        ]
        if self.first.has_lesions and untested:
            yield say(
                "The reference did not allow a test of {metrics}.", metrics=self.listed(untested)
            )
        labels = self.outcomes.regions["label"].unique(maintain_order=True)
        annotated = set(self.outcomes.regions.filter(self.outcomes.regions["size"] > 0)["label"])
        if absent := [label for label in labels if label not in annotated]:
            yield say("No reference held {labels}.", labels=self.listed(absent))
        if not self.has_patients:
            yield say("No patient ids were given, so the cases were taken to be independent.")
        if assumed := self.first.provenance.assumed:
            yield say(
                "These clauses of the rules are assumed: {clauses}.", clauses=self.listed(assumed)
            )

"""The methods paragraph. Each sentence rests on something that the results hold."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import polars as pl

from lesionscore.language import Words
from lesionscore.messages import Message
from lesionscore.report.citations import Citations
from lesionscore.report.documents import Chart
from lesionscore.report.metric_titles import title_of
from lesionscore.report.plain_rules import CLAUSE_CODES
from lesionscore.report.vocabulary import subject_title
from lesionscore.rules.model import shown
from lesionscore.rules.wording import checklist_entry
from lesionscore.scoring.groups.patients import patients_by_id
from lesionscore.scoring.results.scores import Scores, Verdict
from lesionscore.scoring.results.words import FLAGS
from lesionscore.study.manuscript import Manuscript
from lesionscore.study.subgroups import SHUFFLES
from lesionscore.tracks.masks import Masks
from lesionscore.tracks.regions import RegionTrack

MASK_DEFINITIONS = {
    "hd95_mm": Message(
        "HD95 is the 95th percentile of the distances between boundary voxels, with both "
        "directions pooled."
    ),
    "nsd": Message("The normalised surface distance counts boundary voxels within the tolerance."),
    "surface_dice": Message("Surface Dice weights each surface element by its area."),
}
LESIONS = {
    "component": Message("A lesion was a {neighbours}-connected component."),
    "label": Message("A lesion was one label of a label map."),
}
PAIRINGS = {
    "hungarian": Message(
        "Lesions and predictions were paired one to one, by the Hungarian method."
    ),
    "greedy": Message("In falling confidence, each prediction took its best free lesion."),
    "any": Message(
        "A lesion was found if any prediction hit it; a prediction was false if it hit none."
    ),
}
EXTRA_HITS = {
    "fp": Message("A further hit on a lesion was a false positive."),
    "ignore": Message("A further hit on a lesion was ignored."),
}
INTERVAL_METHODS = {
    "percentile": Message("For {metrics}, they are percentiles."),
    "beta": Message(
        "For {metrics}, they come from a beta distribution with the resamples' variance, with "
        "room for one unseen patient at either limit (Gaffke's bound, by moments), so they are "
        "wide in a small sample."
    ),
    "gamma": Message(
        "For {metrics}, they come from a gamma distribution with the resamples' variance, widened "
        "by Student's t."
    ),
    "skewed": Message(
        "For {metrics}, they come from a beta distribution with the resamples' variance, with "
        "room for one unseen patient with a total miss or a very large value (Gaffke's bound, by "
        "moments), so they reach far upwards in a small sample."
    ),
    "student": Message("For {metrics}, they come from Student's t with the resamples' variance."),
}
INTERVAL_WORKS = {
    "beta": ["gaffke"],
    "skewed": ["gaffke"],
    "gamma": ["student"],
    "student": ["student"],
}
# By the name of a metric or of a figure: what the method is called, and the work that gave it.
SOURCES = {
    r"(?<!surface_)dice$": (Message("the Dice coefficient"), "dice"),
    r"hd(95)?_mm": (Message("the Hausdorff distance"), "hausdorff"),
    r"nsd|surface_dice": (Message("the surface Dice"), "surface_dice"),
    r"^bland_altman_": (Message("limits of agreement"), "bland_altman"),
    r"^froc$|_at_.*_fp$": (Message("FROC analysis"), "froc"),
    r"^cpm": (Message("the competition performance metric"), "cpm"),
    r"^m?ap$": (Message("average precision"), "average_precision"),
    r"^coco_": (Message("the COCO protocol"), "coco"),
    r"_auc$|^auroc$|^roc(_|$)": (Message("ROC analysis"), "auc"),
    r"kappa$": (Message("Cohen's kappa"), "kappa"),
    r"calibration_": (Message("calibration"), "calibration"),
    r"^calibration_": (Message("Wilson's interval"), "wilson"),
    r"^decision(_|$)": (Message("decision curves"), "decision"),
    r"^rank_stability$": (Message("the stability of ranks"), "ranking"),
}
OF_WHOLE_CASES = {
    "partly_answered_cases": Message(
        "{model} left an answer empty in {cases}, which counted as wrong."
    ),
    "missing_cases": Message(
        "{model} delivered nothing for {cases}. Such a case counted as wrong."
    ),
    "invalid_cases": Message(
        "The output of {model} was invalid for {cases}, and counted as wrong."
    ),
}
TARGETS = {
    False: Message("The registered targets of {model}: {verdicts}."),
    True: Message("These targets were registered only after the test run of {model}: {verdicts}."),
}
CASE_COUNTS = {
    "missing_cases": Message(
        "{model} delivered nothing for {cases}. Such a case was scored as empty."
    ),
    "invalid_cases": Message(
        "The output of {model} was invalid for {cases}, and was scored as empty."
    ),
    "resampled_cases": Message(
        "The output of {model} was resampled by nearest neighbour for {cases}."
    ),
    "references_left_out": Message("We left out {cases} without a prediction of {model}."),
}


def methods_paragraph(
    study: Manuscript,
    say: Words,
    cite: Citations,
    subgroups: pl.DataFrame,
    charts: Sequence[Chart],
    verdicts: Mapping[str, Sequence[Verdict]],
) -> list[str]:
    """Its sentences. `subgroups` are the rows of `cohort.subgroup_table`."""
    writer = _Writer(study, say, cite)
    parts = (
        writer.data(),
        writer.rules(),
        writer.findings(),
        writer.sources([chart.name for chart in charts]),
        writer.empty_masks(),
        writer.statistics(subgroups),
        writer.targets(verdicts),
        writer.gaps(),
    )
    return [sentence for part in parts for sentence in part]


class _Writer:
    def __init__(self, study: Manuscript, say: Words, cite: Citations) -> None:
        self.cite = cite
        self.study = study
        self.say = say
        self.scores: dict[str, Scores] = {
            name: result.summary for name, result in study.results.items()
        }
        self.first = next(iter(self.scores.values()))
        self.outcomes = next(iter(study.outcomes.values()))
        self.has_patients = bool(self.outcomes.cases["patient_id"].count())

    def listed(self, parts: Iterable[object]) -> str:
        return self.say.listed(dict.fromkeys(map(str, parts)))

    def data(self) -> Iterator[str]:
        say = self.say
        source = self.first.provenance
        counts = self.first.counts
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
            yield say("{count} reference lesions were scored.", count=counts["tp"] + counts["fn"])
            if ignored := len(self.outcomes.main.reference) - len(self.outcomes.main.lesions):
                yield say("{count} further findings were neither hits nor misses.", count=ignored)
        for model, scores in self.scores.items():
            if (folds := scores.provenance.folds or 0) > 1:
                yield say(
                    "The predictions of {model} were joined from the {count} folds of a "
                    "cross-validation, and each case was scored once.",
                    model=model,
                    count=folds,
                )
        if source.synthetic:
            yield say("The data are synthetic.")
        if source.versioned:
            yield say(
                "The reference was the {set} set {package} "
                "(guideline {guideline}, SHA-256 {hash}).",
                set=say(source.set or ""),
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
            scorer=self.listed(of_model.provenance.scorer for of_model in self.scores.values()),
            track=f"{rules.track} {rules.version}" if source.versioned else rules.track,
            hash=rules.sha256[:12],
        )

    def rules(self) -> Iterator[str]:
        say = self.say
        source = self.first.provenance
        track = self.study.track
        yield CLAUSE_CODES.sub("", checklist_entry(track.rules, "matching", say))
        if matching := track.rules.matching:
            if matching.geometry == "mask":
                yield say(LESIONS[matching.lesions], neighbours=matching.connectivity)
            works = ["hungarian"] * (matching.pairing == "hungarian")
            yield self.cite(say(PAIRINGS[matching.pairing]), *works)
            if matching.pairing != "any":
                yield say(EXTRA_HITS[matching.extra_hits])
            if matching.min_size:
                yield say(
                    "Reference lesions under {size} were ignored, and so were unmatched "
                    "predictions that small.",
                    size=f"{matching.min_size:g} {track.size_bounds(self.outcomes)[1]}",
                )
        groups = (source.regions or {}) | (source.groups or {})
        if unions := {name: labels for name, labels in groups.items() if len(labels) > 1}:
            joined = (
                f"{name} = {' + '.join(map(str, by_label))}" for name, by_label in unions.items()
            )
            yield say(
                "These regions joined several labels: {regions}.", regions=self.listed(joined)
            )
        if source.ignore_label is not None:
            yield say("Voxels with the label {label} were not scored.", label=source.ignore_label)
        thresholds: dict[float | None, list[str]] = {}
        for model, scores in self.scores.items():
            thresholds.setdefault(scores.provenance.threshold, []).append(model)
        for value, models in () if self.first.has_findings else thresholds.items():
            facts = {"models": self.listed(models), "value": shown(value)}
            if self.study.outcomes[models[0]].threshold is not None:
                yield say("Predictions of {models} counted from a confidence of {value}.", **facts)
            elif value is not None:
                yield say("The probability maps of {models} were cut at {value}.", **facts)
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
                by_label = track.values.label_tolerances_mm
                facts = {"value": f"{track.values.nsd_tolerance_mm:g}", "unit": self.outcomes.unit}
                if by_label:
                    yield say(
                        "The tolerance was {own}, and otherwise {value} {unit}.",
                        own=shown(by_label),
                        **facts,
                    )
                else:
                    yield say("The tolerance was {value} {unit}.", **facts)

    def findings(self) -> Iterator[str]:
        """The thresholds of a case task."""
        say = self.say
        findings = self.study.track.rules.findings
        if not any(each.kind == "binary" for each in findings.values()):
            return
        for model, scores in self.scores.items():
            source = scores.provenance
            if own := source.thresholds:
                cuts = (f"{subject_title(name, say)} {value:g}" for name, value in own.items())
                yield say(
                    "{model} had these thresholds: {cuts}.", model=model, cuts=self.listed(cuts)
                )
            if source.threshold is not None:
                text = say(
                    "Otherwise, {model} called a finding from a score of {value:g}."
                    if own
                    else "{model} called a finding from a score of {value:g}.",
                    model=model,
                    value=source.threshold,
                )
                yield text
        if any(each.has_default_cut for each in self.scores.values()):
            yield say("Where no threshold was set, a probability counted as positive from 0.5.")

    def sources(self, figures: Sequence[str]) -> Iterator[str]:
        names = [*(entry.metric for entry in self.study.entries), *figures]
        used = [
            self.cite(self.say(title), work)
            for pattern, (title, work) in SOURCES.items()
            if any(re.search(pattern, name) for name in names)
        ]
        if used:
            yield self.say("We used {methods}.", methods=self.listed(used))

    def empty_masks(self) -> Iterator[str]:
        say = self.say
        track = self.study.track
        if isinstance(track, Masks):
            yield say(
                "A class that only one side of a case had scored Dice 0, with the image's diagonal "
                "as its distances; one that neither side had was left out."
            )
        elif isinstance(track, RegionTrack):
            yield checklist_entry(track.rules, "nulls", say)
        if "clean_cases_left_out" in self.first.flags:
            yield say(FLAGS["clean_cases_left_out"])
        if any(entry.is_mean_of_labels for entry in self.study.entries):
            yield say("The mean over classes gives each class of the reference the same weight.")
            if isinstance(track, Masks) and track.values.label_groups:
                yield say("It leaves out {groups}.", groups=self.listed(track.values.label_groups))
        for model, scores in self.scores.items():
            for name, text in (
                CASE_COUNTS | OF_WHOLE_CASES if scores.has_findings else CASE_COUNTS
            ).items():
                if count := scores.counts.get(name):
                    cases = say.counted(count, "{count} case", "{count} cases")
                    yield say(text, model=model, cases=cases)

    def statistics(self, subgroups: pl.DataFrame) -> Iterator[str]:
        say = self.say
        cite = self.cite
        study = self.study
        methods: dict[str, list[str]] = {}
        for entry in study.entries:
            figures = {model: each.metrics.get(entry.name) for model, each in self.scores.items()}
            used = {model: each.method for model, each in figures.items() if each and each.method}
            title = title_of(entry.metric, None, say)
            is_shared = len(set(used.values())) == 1
            for model, its_method in used.items():
                methods.setdefault(its_method, []).append(
                    title if is_shared else f"{title} ({model})"
                )
        unit = say(Message("patients") if self.has_patients else Message("cases"))
        if methods:
            text = say(
                "95% confidence intervals rest on {count} bootstrap resamples of {unit}.",
                count=self.listed(each.provenance.resamples for each in self.scores.values()),
                unit=unit,
            )
            yield cite(text, "bootstrap", *["clusters"] * self.has_patients)
        else:
            yield say("No figure has a confidence interval.")
        if methods and study.choices.has_percentiles:
            yield say(
                "They are plain percentile intervals, which cover less than 95% in a small sample "
                "and near a metric's limit."
            )
            if study.comparison:
                yield say(
                    "The intervals of differences between models are widened for sample size."
                )
        for method, metrics in () if study.choices.has_percentiles else methods.items():
            named = say("all metrics") if len(methods) == 1 else self.listed(metrics)
            yield cite(
                say(INTERVAL_METHODS[method], metrics=named), *INTERVAL_WORKS.get(method, ())
            )
        for method in sorted(set(subgroups["method"].drop_nulls()) - methods.keys()):
            text = say(INTERVAL_METHODS[method], metrics=say("some subgroups"))
            yield cite(text, *INTERVAL_WORKS.get(method, ()))
        if study.comparison:
            text = say(
                "Models were compared by two-sided permutation tests that swap their results "
                "within {unit}, with Holm's correction over {count} comparisons.",
                unit=unit,
                count=len(study.comparison.comparisons),
            )
            yield cite(text, "permutation", "holm")
        if study.tests["delong_p"].count():
            yield cite(
                say("AUCs were also compared by DeLong's test, without a correction."), "delong"
            )
        if tested := subgroups.drop_nulls("p_of_difference")["column"].to_list():
            text = say(
                "Differences by {columns} were tested with {count} shuffles of {unit} among the "
                "subgroups, without a correction for multiple tests.",
                columns=self.listed(tested),
                count=SHUFFLES,
                unit=unit,
            )
            yield cite(text, "permutation")
        for column, left_out in self.first.left_out.items():
            if left_out.cases and column in subgroups["column"]:
                text = say("{count} cases are in no subgroup by {column}.")
                yield say(text, count=left_out.cases, column=column)

    def targets(self, verdicts: Mapping[str, Sequence[Verdict]]) -> Iterator[str]:
        for model, of_model in verdicts.items():
            for is_late, text in TARGETS.items():
                said = [
                    f"{v.target} {self.say(v.status)}" for v in of_model if v.is_late == is_late
                ]
                if said:
                    yield self.say(text, model=model, verdicts=self.listed(said))
            if of_model:
                share = f"{of_model[0].undelivered:.1%}"
                yield self.say(
                    "{model} did not deliver {share} of the cases.", model=model, share=share
                )
        if any(verdicts.values()):
            yield self.say(
                "A target was met if its interval, widened for a one-sided test, cleared it on all "
                "cases, on the delivered cases alone, and with each undelivered case taken as a "
                "false alarm, or as the worst delivered case."
            )

    def gaps(self) -> Iterator[str]:
        say = self.say
        every = self.scores.values()
        untested = [
            name
            for name in self.first.metrics
            if not any(
                name in of_model.metrics and of_model.metrics[name].is_tested for of_model in every
            )
        ]
        if self.first.has_lesions and untested:
            yield say(
                "The reference did not allow a test of {count} further metrics of the rules.",
                count=len(untested),
            )
        labels = self.outcomes.regions["label"].unique(maintain_order=True)
        annotated = set(self.outcomes.regions.filter(self.outcomes.regions["size"] > 0)["label"])
        if absent := [label for label in labels if label not in annotated]:
            yield say("No reference held {labels}.", labels=self.listed(absent))
        for model, scores in self.scores.items():
            for flag in ("no_confidences", "decisions_only"):
                if flag in scores.flags:
                    yield say("{model}: {caution}", model=model, caution=say(FLAGS[flag]))
        if not self.has_patients:
            yield say("No patient ids were given, so the cases were taken to be independent.")
        if assumed := self.first.provenance.assumed:
            yield say(
                "These clauses of the rules are assumed: {clauses}.", clauses=self.listed(assumed)
            )

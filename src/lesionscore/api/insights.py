"""What a site works out when it is asked: comparisons, papers, and why a score moved."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from lesionscore.errors import NotFound, Problem, WrongUsage
from lesionscore.formats import records
from lesionscore.formats.archives import write_zip
from lesionscore.formats.files import listing
from lesionscore.formats.tables import write_csv
from lesionscore.hosting.movement import Movement, movement_of
from lesionscore.hosting.overview import Overviews
from lesionscore.language import Words
from lesionscore.matching.columns import STRATUM
from lesionscore.messages import Message
from lesionscore.report.metric_titles import meaning_of
from lesionscore.repository.records.history import as_released
from lesionscore.repository.records.results import result_of
from lesionscore.repository.records.verdicts import has_targets
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.places import ResultPlace
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.scoring.results.result import Result
from lesionscore.scoring.results.scores import Scores

if TYPE_CHECKING:
    from lesionscore.repository.operations.diff import Account
    from lesionscore.study.compare import Comparison

MOST_COMPARED = 10
Places = tuple[ResultPlace, ...]


class Insights:
    """One for each running site. Long work is done one request at a time, and is kept."""

    def __init__(self, root: Path, overviews: Overviews) -> None:
        self._root = root
        self._overviews = overviews
        self._working = threading.Lock()
        self._compared = lru_cache(maxsize=64)(self._compare)
        self._explained = lru_cache(maxsize=64)(self._explain)

    def _of_one_set(self, places: Sequence[ResultPlace], least: int) -> Places:
        scores = self._overviews.current().scores
        chosen = tuple(sorted(set(places)))
        is_one_board = len({place.board for place in chosen}) == 1
        are_scored = all(each.path in scores and scores[each.path].is_scored for each in chosen)
        if not (least <= len(chosen) <= MOST_COMPARED and is_one_board and are_scored):
            raise WrongUsage(
                Message(
                    "Choose from {least} to {most} scored models of one set.",
                    least=least,
                    most=MOST_COMPARED,
                )
            )
        return chosen

    def compare(
        self, places: Sequence[ResultPlace], *, sees_test_cases: bool
    ) -> "Comparison | None":
        """Current results of one set, by their headline metric.

        The paired test needs the cases, so on a test set others get none (HID-1).
        """
        chosen = self._of_one_set(places, 1)
        if len(chosen) < 2 or (chosen[0].board.is_test and not sees_test_cases):
            return None
        return self._compared(chosen, Checkout(self._root).head)

    def _compare(self, places: Places, _commit: str) -> "Comparison":
        from lesionscore.study.compare import compare

        checkout = Checkout(self._root)
        return compare({place.model_name: result_of(checkout, place.path) for place in places})

    def write_comparison(
        self, places: Sequence[ResultPlace], path: Path, say: Words, *, sees_test_cases: bool
    ) -> None:
        """What its page shows, as CSV: each model's headline, and then each paired difference."""
        found = self.compare(places, sees_test_cases=sees_test_cases)
        rows: list[tuple[object, ...]] = []
        for place in sorted(set(places)):
            scores = self._overviews.current().scores[place.path]
            metric = found.ranked_by if found else scores.headline or ""
            figure = scores.metrics.get(metric)
            values = (figure.value, figure.ci_low, figure.ci_high) if figure else [None] * 3
            rows.append(
                (place.model_name, None, meaning_of(metric, say).title, *values, None, None)
            )
        rows += [
            (
                *(each.first, each.second, meaning_of(each.metric, say).title),
                *(each.difference, each.ci_low, each.ci_high, each.p_adjusted),
                say.message(each.verdict),
            )
            for each in (found.comparisons if found else ())
        ]
        texts = say("Model"), say("Minus the model"), say("Metric")
        numbers = (
            say("Value"),
            say("95% interval, from"),
            say("95% interval, to"),
            say("p, adjusted over these models for this metric"),
        )
        schema = [(name, pl.String) for name in texts]
        frame = pl.DataFrame(
            rows,
            [*schema, *((name, pl.Float64) for name in numbers), (say("Verdict"), pl.String)],
            orient="row",
        )
        write_csv(path, frame)

    def write_paper(
        self, places: Sequence[ResultPlace], path: Path, say: Words, *, is_manager: bool
    ) -> None:
        """The tables and figures as a zip. Only a manager's has cases, subgroups or a test set."""
        from lesionscore.report.paper.writing import write_paper
        from lesionscore.repository.operations.report_context import verdicts_of
        from lesionscore.study.manuscript import Manuscript

        chosen = self._of_one_set(places, 1)
        if chosen[0].board.is_test and not is_manager:
            raise WrongUsage(
                Message("Only a manager can have the tables and figures of a test set.")
            )
        checkout = Checkout(self._root)
        with self._working:
            results = {place.model_name: result_of(checkout, place.path) for place in chosen}
            verdicts = {model: verdicts_of(checkout, result) for model, result in results.items()}
            folder = path.with_suffix("")
            write_paper(Manuscript.of(results), verdicts, folder, say, shareable=not is_manager)
        write_zip(path, folder.name, listing(folder))

    def _scored(self, place: ResultPlace) -> "Scores":
        scores = self._overviews.current().scores.get(place.path)
        if scores is None or not scores.is_scored:
            raise NotFound(Message("There is no such result. It may have been retired."))
        return scores

    def has_targets(self, track: str) -> bool:
        """Whether a track's results have an acceptance document."""
        return has_targets(Checkout(self._root).ledger, track)

    def acceptance(self, place: ResultPlace, say: Words, *, is_manager: bool) -> str:
        """The page that a committee signs. For others, it holds what a shareable report does."""
        from lesionscore.report.page import Parts
        from lesionscore.report.studies.acceptance import acceptance_page
        from lesionscore.repository.operations.report_context import context_of

        recorded = self._scored(place)
        checkout = Checkout(self._root)
        with self._working:
            result = result_of(checkout, place.path)
            if place.board.is_test and not is_manager:
                result = Result(as_released(recorded), result.rules)
            parts = Parts(result.summary, context_of(checkout, result, past=[]), result.rules)
        parts = parts if is_manager else parts.shareable()
        if not parts.context.verdicts:
            raise NotFound(Message("No target is registered for this result."))
        return acceptance_page(parts.scores, parts.rules, parts.context, say, are_registered=True)

    def shift_choices(self, place: ResultPlace) -> dict[str, object]:
        """The columns of a result's cases, and whether it has perturbed copies."""
        self._scored(place)
        outcomes = result_of(Checkout(self._root), place.path).outcomes
        if outcomes is None:
            raise NotFound(Message("This report is not written yet. Try again after the run."))
        names = outcomes.cases.columns
        return {
            "columns": [name.removeprefix(STRATUM) for name in names if name.startswith(STRATUM)],
            "has_copies": bool(outcomes.cases["perturbed_of"].count()),
        }

    def shift(self, place: ResultPlace, say: Words, by: str, within: str, baseline: str) -> str:
        """The page of a shift. It shows small subgroups, so it is for managers."""
        from lesionscore.api.evidence import shift, study_page

        self._scored(place)
        with self._working:
            result = result_of(Checkout(self._root), place.path)
            found = shift(result, by=by or None, within=within or None, baseline=baseline or None)
        return study_page(found, say)

    def movement(self, place: ResultPlace, revision: str = "") -> Movement:
        """To the score of a revision, or to the latest, from the one before it."""
        scores = self._overviews.current().scores_of(place.path)
        ends = [at for at, each in enumerate(scores) if at and each.rev.startswith(revision)]
        if not ends:
            raise NotFound(Message("This model has no earlier score."))
        return movement_of(Checkout(self._root), scores[ends[-1] - 1], scores[ends[-1]])

    def explanation(self, movement: Movement) -> "Account | None":
        """Each input's part, and the lesions that changed. None if no figure moved."""
        erasures = self._overviews.current().erasures
        with self._working:
            return self._explained(
                movement.before.rev, movement.after.rev, movement.after.result_path, erasures
            )

    def _explain(
        self, first: str, second: str, result_path: str, _erasures: int
    ) -> "Account | None":
        from lesionscore.repository.operations.diff import diff

        accounts = diff(Checkout(self._root), (first, second), result_path, is_exact=True)
        return accounts[0] if accounts else None

    def failure_of(self, place: ResultPlace) -> tuple[list[Problem], str]:
        """Why a current model has no score: the gates' problems, or else the error's text."""
        path = self._root / layout.problems_path(place.path)
        scores = self._overviews.current().scores.get(place.path)
        if scores is None or scores.is_scored or not path.is_file():
            raise NotFound(Message("This model has no failure now."))
        if (stored := path.with_suffix(".json")).is_file():
            return records.decode(stored.read_bytes(), list[Problem]), ""
        return [], path.read_text("utf-8")

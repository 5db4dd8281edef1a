"""Two tables of lesions as a package and a submission."""

from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from lesionscore.errors import Problem, Problems, refusal
from lesionscore.execution import Runner
from lesionscore.formats.cells import Cells
from lesionscore.formats.table_files import read_table
from lesionscore.geometry.boxes import POINT
from lesionscore.inputs.admission import admit
from lesionscore.inputs.contents import Package, Submission
from lesionscore.inputs.folders import unused_columns
from lesionscore.inputs.lesion_geometry import GEOMETRY_COLUMNS, fitted_to_table, has_values
from lesionscore.inputs.lesion_table import read_lesions, unreviewed
from lesionscore.inputs.loose import loose_cases, loose_package, loose_submission, read_cases_file
from lesionscore.inputs.package_tables import finished
from lesionscore.inputs.unknown_cases import loosely, unknown_in_table
from lesionscore.matching import columns
from lesionscore.rules.model import Rules
from lesionscore.rules.task import Geometry
from lesionscore.tracks.registry import track_for

COLUMN_OF_GEOMETRY: dict[Geometry, str] = {"polygon": "polygon", "box": "x_min", "point": "x"}
# Detectors name the confidence in these ways too. To take each row for certain would be wrong.
OTHER_CONFIDENCES = ("score", "probability", "prob", "conf", "置信度")


@dataclass(frozen=True)
class LooseTables:
    """A row that has a case and no geometry only lists that case.

    A prediction with such rows lists the cases that it processed. One without delivers them all.
    """

    reference: Cells
    prediction: Cells
    encoding: str | None

    @classmethod
    def read(cls, reference: Path, prediction: Path, encoding: str | None) -> "LooseTables":
        """Read both tables, and report the problems of both together."""
        problems, tables = Problems(), []
        for path in (reference, prediction):
            with problems.gathering():
                tables.append(Cells(read_table(path, ["case_id"], encoding)))
                tables[-1].require("case_id")
        problems.raise_any()
        return cls(tables[0], tables[1], encoding)

    def geometry(self) -> Geometry:
        """What the columns of the reference give."""
        for geometry, column in COLUMN_OF_GEOMETRY.items():
            if has_values(self.reference, column):
                return geometry
        fix = "give x, y (and z); or x_min, y_min, x_max, y_max (and z_min, z_max); or polygon"
        raise refusal(self.reference.table.name, "no column gives a geometry", fix)

    def as_inputs(
        self, rules: Rules, cases_file: Path | None, threshold: float | None, runner: Runner
    ) -> tuple[Package, Submission]:
        """Without a cases table, the cases are those that either table names."""
        track, problems = fitted_to_table(track_for(rules), self.reference), Problems()
        cases = self._cases(cases_file)
        with problems.gathering():
            cells = _lesion_rows(self.reference, {"status": "reviewed"})
            lesions, fatal = read_lesions(cells, track, (), predicted=False)
            problems += [
                *fatal,
                *cells.problems,
                *unreviewed(cells.table.name, lesions.filter(~pl.col("ignore"))),
            ]
            problems += unknown_in_table(cells.table.name, lesions, cases["case_id"])
            notes = unused_columns(cells)
        with problems.gathering():
            cells = _lesion_rows(self._with_confidence(), {"confidence": "1"})
            cells.used.add("case_probability")
            marks, fatal = read_lesions(cells, track, (), predicted=True)
            answers = self._case_answers()
            problems += fatal
        problems.raise_any()

        package = loose_package(track.rules, cases.drop("grid"), lesions)
        package = finished(
            replace(package, notes=notes), runner, problems, self.reference.table.name
        )
        file = pl.lit(cells.table.name)
        submission = replace(
            loose_submission(track.rules, marks.with_columns(file=file), threshold=threshold),
            cases=answers.with_columns(file=file),
            voiding=list(cells.problems),
            lists_its_cases=len(cells.frame) < len(self.prediction.frame)
            or answers["case_probability"].count() > 0,
            notes=unused_columns(cells),
        )
        return package, admit(submission, package)

    def _cases(self, cases_file: Path | None) -> pl.DataFrame:
        if cases_file:
            return columns.with_declared(
                read_cases_file(cases_file, self.encoding), columns.REFERENCE_CASE
            )
        known, predicted = (
            set(cells.ids("case_id").drop_nulls()) for cells in (self.reference, self.prediction)
        )
        name = self.prediction.table.name
        if not known:
            raise refusal(
                self.reference.table.name, "it names no case", "list every case with --cases"
            )
        if predicted and not known & predicted:
            cause = (
                "none of its cases is in the reference "
                f"(it has {min(predicted)!r}; there is {min(known)!r})"
            )
            raise refusal(
                name,
                cause,
                "use the same ids, or list every case with --cases",
                code="unknown_case",
            )
        alike = {loosely(case): case for case in known}
        Problems(
            Problem(
                "unknown_case",
                name,
                f"the reference has {alike[loosely(case)]!r}",
                "ids are text: make them agree",
                case=case,
            )
            for case in sorted(predicted - known)
            if loosely(case) in alike
        ).raise_any()
        return loose_cases(sorted(known | predicted), None)[0]

    def _with_confidence(self) -> Cells:
        cells = Cells(self.prediction.table)
        others = [name for name in OTHER_CONFIDENCES if name in cells]
        if "confidence" not in cells and others:
            cause = f"it has no column confidence, but it has {others[0]}"
            raise refusal(cells.table.name, cause, f"rename {others[0]} to confidence")
        return cells

    def _case_answers(self) -> pl.DataFrame:
        """Each delivered case, with the `case_probability` of its rows (MET-20)."""
        cells = Cells(self.prediction.table)
        probability = cells.numbers("case_probability")
        cells.report(
            ~probability.is_between(0, 1),
            "case_probability",
            "is not between 0 and 1",
            "give a probability",
        )
        rows = pl.DataFrame([cells.frame[:, 0].alias("row"), cells.ids("case_id"), probability])
        differs = rows.select(
            pl.col("case_probability").drop_nulls().n_unique().over("case_id") > 1
        )
        cells.report(
            differs.to_series(), "case_probability", "differs between the case's rows", "give one"
        )
        cells.problems.raise_any()
        answers = rows.drop_nulls("case_id").group_by("case_id", maintain_order=True).min()
        return columns.with_declared(answers, columns.CASE_ANSWERS)


def _lesion_rows(source: Cells, defaults: dict[str, str]) -> Cells:
    """The rows that describe a lesion, with the columns that a loose table may leave out."""
    frame = source.frame
    describing = [name for name in (*GEOMETRY_COLUMNS, "lesion_id", "confidence") if name in source]

    is_lesion = pl.any_horizontal(False, *(pl.col(name).fill_null("") != "" for name in describing))
    frame = frame.filter(is_lesion) if set(describing) & {*POINT, "x_min", "polygon"} else frame
    absent = {name: pl.lit(value) for name, value in defaults.items() if name not in source}
    if "lesion_id" not in source and len(frame):
        absent["lesion_id"] = pl.int_range(1, pl.len() + 1).over("case_id").cast(pl.String)
    return Cells(replace(source.table, frame=frame.with_columns(**absent)))

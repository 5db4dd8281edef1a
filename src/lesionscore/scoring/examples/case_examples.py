"""A rule owner's table of cases, as a package and a submission."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from lesionscore.errors import Problem, Problems, Rejected, refusal
from lesionscore.execution import Runner
from lesionscore.formats.cells import Cells
from lesionscore.formats.documents import write_json, yaml_text
from lesionscore.formats.files import write_atomically
from lesionscore.formats.table_files import read_table
from lesionscore.formats.tables import ROW
from lesionscore.geometry.boxes import BOX_3D
from lesionscore.inputs.contents import Package, Submission
from lesionscore.inputs.gates.admission import admit
from lesionscore.inputs.gates.package import read_package
from lesionscore.inputs.gates.submission import read_submission
from lesionscore.inputs.manifests import PACKAGE_FILE, PackageName, SubmissionManifest
from lesionscore.messages import Message
from lesionscore.spelling import folded
from lesionscore.tracks.base import Track

SIDES = {"reference": "参考", "prediction": "预测"}
EXPECTATIONS = {
    "hit": "命中",
    "missed": "漏检",
    "false_positive": "假阳性",
    "ignored": "忽略",
    "dropped": "丢弃",
    "suppressed": "抑制",
    "invalid": "无效",
}
OWN_COLUMNS = ("example", "side", "expect", "expect_dice", "expect_cost", "note")
MAX_VOXELS = 2**27


def read_examples(path: Path) -> pl.DataFrame:
    """The table's rows, each with its `case_id` and `lesion_id`. Other columns stay as text."""
    cells = Cells(read_table(path, ["example"]), "example")
    cells.require("example", "side", "expect")
    if cells.frame.is_empty():
        raise refusal(
            path.name, Message("it holds no example"), Message("add one, or remove the file")
        )
    words = {}
    for column, meanings in (("side", SIDES), ("expect", EXPECTATIONS)):
        spellings = {
            folded(text): name for pair in meanings.items() for name in pair[:1] for text in pair
        }
        words[column] = cells.classes(column, spellings)
        fix = Message("write one of {meanings}", meanings=", ".join(meanings))
        cells.report(~words[column].is_in(list(meanings)), column, Message("is unknown"), fix)
    for column in ("example", "side"):
        cells.report(
            cells.text(column).is_null(), column, Message("is empty"), Message("fill it in")
        )
    costs = (
        cells.text("expect_cost")
        .str.replace_all(r"\s*[:：]\s*", ": ")
        .str.replace_all(r"\s*[;；]\s*", ";")
    )
    rows = cells.frame.select(pl.exclude(OWN_COLUMNS)).with_columns(
        **words,
        case_id=cells.ids("example"),
        expect_dice=cells.numbers("expect_dice"),
        expect_cost=costs.str.split(";"),
    )
    cells.problems.raise_any()
    # Rows with one label are parts of one mask.
    place = pl.int_range(1, pl.len() + 1).over("case_id", "side").cast(pl.String)
    label = cells.text("label").str.replace(r"\.0+$", "")
    return rows.with_columns(lesion_id=pl.coalesce(label, place))


def as_inputs(
    track: Track, examples: pl.DataFrame, folder: Path, runner: Runner
) -> tuple[Package, Submission]:
    """Write the examples into a scratch `folder`, and take them through the gates."""
    rules = track.rules
    names = examples["case_id"].unique(maintain_order=True).to_list()

    root = folder / str(PackageName(track.name, rules.version, "v1", number=rules.number))
    fields = {"track": track.name, "rules": rules.version}
    manifest = {**fields, "labels": "v1", "guideline": "examples", "split": "validation"}
    write_atomically(root / PACKAGE_FILE, yaml_text(manifest))
    write_json(root / "cases.json", [{"case_id": name, "status": "reviewed"} for name in names])
    write_json(folder / "model" / "cases.json", [{"case_id": name} for name in names])

    source_rows = _write_side(track, examples, "reference", root)
    try:
        package = read_package(root, runner, track, sealed=False)
        source_rows = _write_side(track, examples, "prediction", folder / "model")
        model = SubmissionManifest(
            track=track.name, rules=rules.version, team="rules", model="examples"
        )
        return package, admit(read_submission(folder / "model", model, track), package)
    except Rejected as rejected:
        is_in_table = range(1, len(source_rows) + 1)
        raise Rejected(
            replace(problem, row=source_rows[problem.row - 1] if problem.row in is_in_table else 0)
            for problem in rejected.problems
        ) from None


def _write_side(track: Track, examples: pl.DataFrame, side: str, folder: Path) -> list[int]:
    """Returns the row of the examples that each lesion came from."""
    if track.rules.findings:
        own = examples.filter(side=side)
        answers = own.drop(ROW, *OWN_COLUMNS, "lesion_id", strict=False)
        write_json(
            folder / "cases.json", answers.with_columns(status=pl.lit("reviewed")).to_dicts()
        )
        return own[ROW].to_list()
    takes_boxes = "box" in track.geometries
    takes_masks = track.takes_label_maps
    rows = examples.filter(side=side)
    if takes_masks and not takes_boxes and "x_min" in examples.columns:
        for (case,), both_sides in examples.group_by("case_id"):
            _write_blocks(both_sides, side, folder / "masks" / f"{_file_stem(case)}.nii")
        is_block = pl.col("x_min") != ""
        rows = rows.with_columns(label=pl.when(is_block).then("lesion_id")).drop(
            BOX_3D, strict=False
        )
    rows = rows.unique(["case_id", "lesion_id"], keep="first", maintain_order=True)
    table = rows.drop(ROW, *OWN_COLUMNS, strict=False).with_columns(status=pl.lit("reviewed"))
    if "confidence" not in table.columns:
        table = table.with_columns(confidence=pl.lit("1"))
    write_json(folder / "lesions.json", table.to_dicts())
    return rows[ROW].to_list()


def _file_stem(case: str) -> str:
    if re.search(r'[/\\:*?"<>|\x00-\x1f]|^[.~]', case) or len(case.encode()) > 200:
        cause = Message("the example's name is too long, or holds one of / \\ : * ? \" < > |")
        raise Rejected([Problem("schema", "", cause, Message("rename the example"), case=case)])
    return case


def _write_blocks(rows: pl.DataFrame, side: str, path: Path) -> None:
    """A label map of 1 mm voxels, in which each row fills the block between its two corners."""
    from lesionscore.formats.itk_volumes import write_labels
    from lesionscore.geometry.encoding import Voxels
    from lesionscore.geometry.grid import Grid

    rows = rows.filter(pl.col("x_min") != "")
    # Without z, the example is one slice.
    defaults = {"z_min": "0", "z_max": "1"}
    texts = (
        pl.col(name).replace("", None) if name in rows.columns else pl.lit(None) for name in BOX_3D
    )
    filled = (
        pl.coalesce(text, pl.lit(defaults.get(name))).alias(name)
        for text, name in zip(texts, BOX_3D, strict=True)
    )
    corners = (
        rows.with_columns(filled).select(pl.col(BOX_3D).cast(pl.Float64, strict=False)).to_numpy()
    )
    low = corners[:, :3]
    high = corners[:, 3:]
    is_block = (corners == corners.round()).all(axis=1) & ((low >= 0) & (low < high)).all(axis=1)
    cause = Message("its block is not two corners in whole mm")
    fix = Message("write each from 0 up, the smaller first")
    Problems(
        Problem("schema", "", cause, fix, row, case)
        for row, case in rows.filter(~is_block).select(ROW, "case_id").iter_rows()
    ).raise_any()
    if rows.is_empty():
        return
    size = high.max(axis=0)
    if size.prod() > MAX_VOXELS:
        raise Rejected(
            [
                Problem(
                    "schema",
                    "",
                    Message("its blocks are too large"),
                    Message("keep them under 500 mm"),
                    case=rows["case_id"][0],
                )
            ]
        )

    array = np.zeros(size.astype(int)[::-1], np.uint16)
    for (own_side, label), block in zip(
        rows.select("side", "lesion_id").iter_rows(), corners.astype(int), strict=True
    ):
        if own_side != side:
            continue
        if not re.fullmatch("[1-9][0-9]{0,3}", label):
            # No label map can hold it, so the example stands for a file that cannot be read.
            write_atomically(path, b"")
            return
        x_min, y_min, z_min, x_max, y_max, z_max = block
        array[z_min:z_max, y_min:y_max, x_min:x_max] = int(label)
    write_labels(path, Voxels.of_array(array, Grid(array.shape[::-1])).labels())

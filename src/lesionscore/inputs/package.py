"""The gates that an annotation package must pass. Every problem is listed at once."""

from dataclasses import replace
from pathlib import Path

import msgspec
import polars as pl

from lesionscore.errors import Problem, Problems, Rejected, refusal
from lesionscore.execution import Runner, content_key
from lesionscore.formats.files import composed, file_hashes, listing
from lesionscore.inputs.case_files import CaseFiles, CaseSetting, MaskIndex, case_settings
from lesionscore.inputs.case_table import read_package_cases
from lesionscore.inputs.centres import centre_problems, spot_checks
from lesionscore.inputs.contents import (
    SHAPES,
    Package,
    file_table,
    strangers,
    stray_masks,
    with_shapes,
)
from lesionscore.inputs.folders import Folder, unused_columns
from lesionscore.inputs.lesion_table import read_lesions, unreviewed
from lesionscore.inputs.manifests import (
    PACKAGE_FILE,
    SAYS_TEST,
    PackageManifest,
    as_manifest,
    parse_name,
    read_fields,
    refuse_misnamed,
)
from lesionscore.inputs.sealing import seal_problems, write_seal
from lesionscore.inputs.units import grid_of, in_mm
from lesionscore.matching.penalties import carries, primary_level
from lesionscore.tracks.base import Track
from lesionscore.tracks.registry import load_track, track_for


def seal_package(root: Path, runner: Runner, site_rules: Path | None = None) -> Package:
    """Check a package, then write its checklist and hashes."""
    package = read_package(root, runner, site_rules, sealed=False)
    write_seal(root, package.manifest, package.rules)
    return package


def read_package(
    root: Path,
    runner: Runner,
    site_rules: Path | None = None,
    *,
    sealed: bool = True,
    under: Track | None = None,
) -> Package:
    """With `under`, the tables are read by those rules in place of the package's own, to study a change."""
    if root.parent.name == "readers":
        raise refusal(
            root.name,
            "a reader's version is never the reference",
            "give the package itself",
            code="policy",
        )
    problems, files = Problems(), listing(root)
    hashes = file_hashes(files)
    name = manifest = track = None
    with problems.gathering():
        name = parse_name(root.name)
    with problems.gathering():
        if PACKAGE_FILE not in files:
            refuse_misnamed(files)
            raise refusal(
                PACKAGE_FILE, "it is missing", "add it; `lesionscore template TRACK` writes one"
            )
        manifest = as_manifest(read_fields(files[PACKAGE_FILE]), PackageManifest, PACKAGE_FILE)
        track = under or load_track(manifest.track, manifest.rules, site_rules)
    for key in ("track", "rules", "labels") if name and manifest else ():
        if getattr(name, key) != getattr(manifest, key):
            cause = (
                f"it says {key} {getattr(manifest, key)}, but the name says {getattr(name, key)}"
            )
            problems.append(
                Problem("rule_mismatch", PACKAGE_FILE, cause, "make them agree, then seal again")
            )
    if name and manifest and manifest.split != "test" and SAYS_TEST.search(name.suffix or ""):
        cause = "the name says test, but `split: validation` would hand these labels to every team"
        problems.append(
            Problem("policy", PACKAGE_FILE, cause, "write `split: test`, or choose another suffix")
        )
    if sealed:
        problems.extend(seal_problems(files, hashes, track.rules if track else None))
    if manifest and track:
        with problems.gathering():
            blank = pl.DataFrame()
            package = Package(
                root=root,
                files=file_table(root, files, hashes),
                name=composed(root.name),
                manifest=manifest,
                rules=track.rules,
                cases=blank,
                lesions=blank,
                bone=blank,
                masks={},
                structures={},
                notes=[],
            )
            package = _with_tables(package, track, Folder(files, manifest.encoding), runner)
            if not problems:
                return package
    raise Rejected(problems)


def read_reader(package: Package, reader: str, runner: Runner) -> Package:
    """One reader's lesions and masks in place of the reference's. For agreement only."""
    prefix = f"readers/{reader}/"
    own = {
        name.removeprefix(prefix): entry
        for name, entry in package.files.items()
        if name.startswith(prefix)
    }
    folder = Folder(
        {name: package.root / path for name, (path, _) in own.items()}, package.manifest.encoding
    )
    try:
        return _with_tables(
            replace(package, files=own), track_for(package.rules), folder, runner, package.cases
        )
    except Rejected as rejected:
        raise Rejected(
            replace(problem, file=prefix + problem.file) for problem in rejected.problems
        ) from None


def _with_tables(
    package: Package,
    track: Track,
    folder: Folder,
    runner: Runner,
    readers_cases: pl.DataFrame | None = None,
) -> Package:
    is_reference, problems = readers_cases is None, Problems()
    tables = {} if readers_cases is None else {"cases": readers_cases.drop("grid")}
    names, notes = {"cases": "cases"}, list[str]()
    if is_reference:
        with problems.gathering():
            cells = folder.cells("cases", required=True)
            tables["cases"], fatal = read_package_cases(cells, needs_status=not track.has_lesions)
            names["cases"] = cells.table.name
            problems += [
                *fatal,
                *cells.problems,
                *([] if track.has_lesions else unreviewed(cells.table.name, tables["cases"])),
            ]
    for stem, own in (("lesions", track), ("bone", track.bone or track)):
        with problems.gathering():
            applies = track.has_lesions if stem == "lesions" else track.bone is not None
            cells = (folder if applies else Folder({}, None)).cells(
                stem, required=applies and stem == "lesions"
            )
            if not is_reference:
                cells.frame = cells.frame.with_columns(status=pl.lit("annotated"))
            tables[stem], fatal = read_lesions(cells, own, package.files, predicted=False)
            names[stem], notes = cells.table.name, notes + unused_columns(cells)
            problems += [*fatal, *cells.problems]
            problems += (
                unreviewed(names[stem], tables[stem].filter(~pl.col("ignore")))
                if is_reference
                else []
            )
    if len(tables) < 3:
        raise Rejected(problems)
    cases, known = tables["cases"], tables["cases"]["case_id"].drop_nulls()
    masks = (
        folder.masks("masks", set(tables["lesions"]["mask"]))
        if "mask" in track.reference_geometry or not track.has_lesions
        else {}
    )
    package = replace(
        package, **tables, masks=masks, structures=folder.structures(track.structures)
    )  # type: ignore[arg-type]
    problems += [
        *strangers(names["lesions"], package.lesions, known),
        *strangers(names["bone"], package.bone, known),
    ]
    problems += [
        *strangers(names["cases"], cases, known, "duplicate_of"),
        *stray_masks(masks, package.structures, known),
    ]
    problems += _primary_problems(names["lesions"], track, package.lesions) if is_reference else []
    package = _with_shapes(
        package,
        track,
        runner,
        problems,
        spoilt={problem.case for problem in problems if problem.code == "schema"},
    )
    in_pixels = package.manifest.units == "px"
    problems += centre_problems(
        names["lesions"], package.lesions, package.cases, in_pixels=in_pixels
    )
    problems.raise_any()
    notes += [*package.notes, *spot_checks(package.lesions, package.cases, in_pixels=in_pixels)]
    lesions, bone = (
        in_mm(rows, package.cases, rows) if in_pixels else rows
        for rows in (package.lesions, package.bone)
    )
    alone = (~pl.col("ignore")).sum().over("case_id") == 1  # GEN-8
    return replace(
        package,
        lesions=lesions.with_columns(primary=pl.col("primary") | alone),
        bone=bone,
        notes=notes,
    )


def _primary_problems(file: str, track: Track, lesions: pl.DataFrame) -> list[Problem]:
    real = lesions.filter(~pl.col("ignore"))
    if not any(
        carries(track.rules, real, name, predicted=False).any()
        for name in primary_level(track.rules)
    ):
        return []
    cases = real.group_by("case_id", maintain_order=True).agg(pl.len(), pl.col("primary").sum())
    return [
        Problem(
            "primary_lesion",
            file,
            f"{primaries} of its {count} lesions are primary",
            "mark exactly one",
            case=case or "",
        )
        for case, count, primaries in cases.filter(
            pl.col("len") > 1, pl.col("primary") != 1
        ).iter_rows()
    ]


def _inspect(task: tuple[Track, CaseFiles, CaseSetting]) -> tuple[object, bytes]:
    from lesionscore.inputs.case_masks import inspect_reference

    return inspect_reference(task)


def _with_shapes(
    package: Package, track: Track, runner: Runner, problems: Problems, spoilt: set[str]
) -> Package:
    """Read every mask, and give its lesions their centres and sizes and its case its grid."""
    index = MaskIndex(package, has_lesions=track.has_lesions)
    if not track.has_lesions:
        absent = sorted(set(package.cases["case_id"].drop_nulls()) - index.cases)
        problems += [
            Problem(
                "schema",
                "masks",
                "the case has no label map",
                f"add masks/{case}.nii.gz",
                case=case,
            )
            for case in absent
        ]
    cases = package.cases.filter(pl.col("case_id").is_in(list(index.cases - spoilt)))
    tasks = [(track, index.of(case), setting) for case, setting in case_settings(cases)]
    keys = [
        content_key("inspect", track.rules.sha256, files.case_id, files.content, setting)
        for _, files, setting in tasks
    ]
    shapes, grids, unlisted = [], {}, 0
    for (_, files, _), record in zip(
        tasks, runner.cached(_inspect, keys, tasks.__getitem__, "Reading masks"), strict=True
    ):
        problems += msgspec.convert(record["problems"], list[Problem])
        if not record["problems"]:
            shapes += [
                {"row": row, **shape}
                for row, shape in zip(files.rows, record["shapes"], strict=True)
            ]
            grids[files.case_id] = msgspec.json.encode(record["grid"]).decode()
            unlisted += record["unlisted_labels"]
    in_pixels = [
        case for case, text in grids.items() if (grid := grid_of(text)) and grid.unit == "px"
    ]
    if 0 < len(in_pixels) < len(grids):
        cause = "its mask has no spacing but others have, so pixels would be averaged with mm"
        problems += [
            Problem("schema", "cases", cause, "give its spacing_x and spacing_y", case=case)
            for case in in_pixels
        ]
    exported = {
        f"exported_{axis}": pl.when(pl.col("geometry") == "mask").then(axis) for axis in "xyz"
    }
    lesions = with_shapes(package.lesions.with_columns(**exported), pl.DataFrame(shapes, SHAPES))
    grid_column = pl.Series(
        "grid", [grids.get(case) for case in package.cases["case_id"]], pl.String
    )
    notes = (
        [f"{unlisted} labels in the masks have no row in the lesions table, and are not scored"]
        if unlisted
        else []
    )
    return replace(
        package, lesions=lesions, cases=package.cases.with_columns(grid_column), notes=notes
    )

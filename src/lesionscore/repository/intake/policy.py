"""The acceptance policy: the site's Great Expectations suites, over an inventory of packages."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path
from threading import Lock
from typing import Any, get_args

import msgspec
import polars as pl

from lesionscore.errors import Code, Failure, Problem, Rejected
from lesionscore.execution import content_key
from lesionscore.formats.documents import read_yaml
from lesionscore.formats.files import write_atomically
from lesionscore.inputs.contents import Package
from lesionscore.inputs.manifests import is_test
from lesionscore.matching.columns import STRATUM
from lesionscore.repository.records.entries import PackageFigures, PackagePushed, Retirement
from lesionscore.repository.records.ledger import Ledger
from lesionscore.repository.storage.layout import CACHE, VALIDATIONS
from lesionscore.repository.storage.params import CurrentPackage

COMPARABLE_FROM_LESIONS = 20
CENTRE_COLUMNS = [STRATUM + name for name in ("centre", "center", "site", "hospital")]
_ONE_AT_A_TIME = Lock()  # Great Expectations keeps one context for the whole process
# A row of the inventory. Its columns are named in validations/acceptance.yaml.
Row = dict[str, str | float]


def figures_of(package: Package) -> PackageFigures:
    """What the ledger keeps of a package, to compare its next version with."""
    lesions = package.lesions.filter(~pl.col("ignore"))
    cases = package.cases
    box = (pl.col("x_max") - pl.col("x_min")) * (pl.col("y_max") - pl.col("y_min"))
    box *= (pl.col("z_max") - pl.col("z_min")).fill_null(1)
    size = lesions.select(pl.coalesce("diameter_mm", "size", box).median()).item()
    centre = next(
        (cases[name] for name in CENTRE_COLUMNS if name in cases.columns),
        cases["case_id"].is_null(),
    )
    return PackageFigures(
        cases=len(cases),
        patients=cases.select(pl.coalesce("patient_id", "case_id").n_unique()).item(),
        lesions=len(lesions),
        median_size=round(size or 0.0, 3),
        centres=centre.n_unique(),
        smallest_centre=min(centre.unique_counts()),
        cases_sha256=hashlib.sha256("\n".join(cases["case_id"].sort()).encode()).hexdigest(),
    )


def previous_version(ledger: Ledger, entry: CurrentPackage) -> PackagePushed | None:
    """The version that stood before this one was first pushed."""
    before = None
    for pushed in ledger.find(PackagePushed, track=entry.track, set=entry.set):
        if pushed.name == entry.name:
            break
        if not ledger.find(Retirement, sha256=pushed.sha256):
            before = pushed
    return before


def inventory_row(
    entry: CurrentPackage,
    figures: PackageFigures | None,
    problems: Sequence[Problem],
    previous: PackagePushed | None,
) -> Row:
    """A package's row for the suites: its problems, its figures, and how they changed.

    `figures` is None for a package that the gates could not read.
    """
    row: Row = {"package": entry.name, "track": entry.track, "set": entry.set}
    row |= {code: sum(problem.code == code for problem in problems) for code in get_args(Code)}
    now = figures or PackageFigures()
    before = previous.figures if previous and figures else now
    row |= {
        name: value for name, value in msgspec.structs.asdict(now).items() if name != "cases_sha256"
    }
    for name, key in (
        ("cases_ratio", "cases"),
        ("lesions_ratio", "lesions"),
        ("size_ratio", "median_size"),
    ):
        row[name] = getattr(now, key) / getattr(before, key) if getattr(before, key) else 1.0
    has_same_cases = before is not now and before.cases_sha256 == now.cases_sha256
    return row | {"comparable": has_same_cases and before.lesions >= COMPARABLE_FROM_LESIONS}


def suite_files(root: Path) -> list[Path]:
    """The site's suites. Raises `Failure` if there is none."""
    files = sorted((root / VALIDATIONS).glob("*.yaml"))
    if not files:
        raise Failure(
            "validations/ holds no acceptance suite. Restore it with `lesionscore upgrade`."
        )
    return files


def judge(root: Path, inventory: Sequence[Row]) -> list[list[Problem]]:
    """For each row, the expectations that it fails.

    Great Expectations is slow to load, so verdicts are cached.
    """
    files = suite_files(root)
    suites = [file.read_bytes() for file in files]
    cache_files = [root / CACHE / "verdicts" / content_key(row, suites) for row in inventory]
    if not all(path.is_file() for path in cache_files):
        for path, problems in zip(cache_files, _verdicts(files, inventory), strict=True):
            write_atomically(path, msgspec.json.encode(problems))
    return [msgspec.json.decode(path.read_bytes(), type=list[Problem]) for path in cache_files]


def check_suites(root: Path) -> None:
    """Raise `Failure` if a suite cannot be run."""
    judge(root, [inventory_row(CurrentPackage("lung", "validation", "any", ""), None, [], None)])


def _verdicts(files: Sequence[Path], inventory: Sequence[Row]) -> list[list[Problem]]:
    """The gates have already worded their own codes."""
    verdicts: list[list[Problem]] = [[] for _ in inventory]
    for file in files:
        name = f"validations/{file.name}"
        with _ONE_AT_A_TIME:
            failures = _failures(name, file, inventory)
        for expectation, rows in failures:
            settings = expectation.kwargs
            column = settings.get("column") or settings.get("column_A")
            wanted = ", ".join(
                f"{key} {value}" for key, value in settings.items() if "value" in key
            )
            for row in rows:
                if column not in get_args(Code):
                    cause = (
                        f"{column} is {inventory[row].get(column)}, "
                        f"which fails {expectation.type} ({wanted})"
                    )
                    verdicts[row].append(
                        Problem(
                            "policy", name, cause, "correct the package, or have the policy changed"
                        )
                    )
    return verdicts


def _failures(name: str, file: Path, inventory: Sequence[Row]) -> list[tuple[Any, list[int]]]:
    import great_expectations as gx
    import pandas as pd
    from great_expectations.data_context.types.base import (
        DataContextConfig,
        InMemoryStoreBackendDefaults,
        ProgressBarsConfig,
    )
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

    logging.getLogger("great_expectations").setLevel(logging.CRITICAL)
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        analytics_enabled=False,
        progress_bars=ProgressBarsConfig(globally=False),
    )
    context = gx.get_context(config, mode="ephemeral")
    asset = context.data_sources.add_pandas("repository").add_dataframe_asset("inventory")
    batch = asset.add_batch_definition_whole_dataframe("packages").get_batch(
        {"dataframe": pd.DataFrame(inventory)}
    )
    try:
        wanted = [
            ExpectationConfiguration(**entry).to_domain_obj()
            for entry in read_yaml(file)["expectations"]
        ]
        suite = gx.ExpectationSuite(file.stem, expectations=wanted)
    except Rejected as error:
        raise Failure(str(error)) from None
    except Exception as error:  # Great Expectations raises many kinds for a badly written suite
        raise Failure(
            f"{name} is not a suite of `expectations`, each with `type` and `kwargs`: {error}"
        ) from None
    failures = []
    for result in batch.validate(suite, result_format="COMPLETE").results:
        expectation: Any = result.expectation_config
        if "unexpected_index_list" not in result.result:
            raise Failure(
                f"{name}: {expectation.type} cannot judge rows. "
                "Check its column, and use a column-values expectation."
            )
        if not result.success:
            failures.append((expectation, result.result["unexpected_index_list"]))
    return failures


def shared_patients(package: Package, others: Sequence[Package]) -> list[Problem]:
    """Patients of one split who are in the other too."""
    problems = []
    for other in others:
        if other.rules.track == package.rules.track and is_test(other.set) != is_test(package.set):
            rows = package.cases.filter(
                pl.col("patient_id").is_in(other.cases["patient_id"].drop_nulls().implode())
            )
            cause = f"its patient is in the {other.set} set too"
            fix = "keep each patient in one split"
            problems += [
                Problem("policy", "cases", cause, fix, row, case)
                for row, case in rows.select("row", "case_id").iter_rows()
            ]
    return problems

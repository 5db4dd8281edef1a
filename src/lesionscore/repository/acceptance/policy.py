"""The acceptance policy: the site's Great Expectations suites, over an inventory of packages."""

import logging
from collections.abc import Sequence
from pathlib import Path
from threading import Lock
from typing import Any, get_args

from lesionscore.errors import Code, Failure, Problem, Rejected
from lesionscore.execution import content_key
from lesionscore.formats import records
from lesionscore.formats.checked_files import read_checked, write_checked
from lesionscore.formats.documents import read_yaml
from lesionscore.messages import Message
from lesionscore.repository.acceptance.inventory import Facts, Row, row_of
from lesionscore.repository.storage.layout import CACHE, VALIDATIONS

_ONE_AT_A_TIME = Lock()  # Great Expectations keeps one context for the whole process
DEFAULT_FIX = Message("correct the package, or have the policy changed")


def suite_files(root: Path) -> list[Path]:
    """The site's suites. Raises `Failure` if there is none."""
    files = sorted((root / VALIDATIONS).glob("*.yaml"))
    if not files:
        raise Failure(
            Message(
                "validations/ holds no acceptance suite. Restore it with `lesionscore upgrade`."
            )
        )
    return files


def judge(root: Path, inventory: Sequence[Row]) -> list[list[Problem]]:
    """For each row, a problem for each expectation that it fails.

    Great Expectations is slow to load, so verdicts are cached.
    """
    files = suite_files(root)
    suites = [file.read_bytes() for file in files]
    paths = [root / CACHE / "verdicts" / content_key(row, suites) for row in inventory]
    cached = [data for data in map(read_checked, paths) if data is not None]
    if len(cached) == len(paths):
        return [records.decode(data, list[Problem]) for data in cached]
    verdicts = _verdicts(files, inventory)
    for path, problems in zip(paths, verdicts, strict=True):
        write_checked(path, records.encode(problems))
    return verdicts


def joined(of_gates: Sequence[Problem], of_suites: Sequence[Problem]) -> list[Problem]:
    """The problems of a package that the gates could not read.

    Its figures are all 0, so what the suites say of those is left out.
    """
    return [*of_gates, *(problem for problem in of_suites if problem.code != "policy")]


def check_suites(root: Path) -> None:
    """Raise `Failure` if a suite cannot be run."""
    judge(root, [row_of(Facts(), None, [], None)])


def _verdicts(files: Sequence[Path], inventory: Sequence[Row]) -> list[list[Problem]]:
    verdicts: list[list[Problem]] = [[] for _ in inventory]
    for file in files:
        name = f"{VALIDATIONS}/{file.name}"
        with _ONE_AT_A_TIME:
            failures = _failures(name, file, inventory)
        for expectation, rows in failures:
            for row in rows:
                verdicts[row].append(_problem(name, expectation, inventory[row]))
    return verdicts


def _code_of(name: str, expectation: Any) -> Code:
    """The one that its `meta` names; else that of the column, if it counts a code's problems."""
    column = expectation.kwargs.get("column")
    code: Code = (expectation.meta or {}).get(
        "code", column if column in get_args(Code) else "policy"
    )
    if code not in get_args(Code):
        raise Failure(
            Message(
                "{name}: {code!r} is not a code. Use one of {choices}.",
                name=name,
                code=code,
                choices=", ".join(get_args(Code)),
            )
        )
    return code


def _problem(name: str, expectation: Any, row: Row) -> Problem:
    settings = expectation.kwargs
    columns = [settings[key] for key in ("column", "column_A", "column_B") if key in settings]
    found = Message(" and ").join(
        Message("{column} is {row}", column=column, row=row.get(column)) for column in columns
    )
    wanted = [f"{key} {value}" for key, value in settings.items() if "value" in key]
    cause = Message("{found}, which fails {type}", found=found, type=expectation.type)
    if wanted:
        cause += f" ({', '.join(wanted)})"
    fix = (expectation.meta or {}).get("fix", DEFAULT_FIX)
    return Problem(_code_of(name, expectation), name, cause, str(fix))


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
            Message(
                "{name} is not a suite of `expectations`, each with `type` and `kwargs`: {error}",
                name=name,
                error=error,
            )
        ) from None
    failures = []
    for result in batch.validate(suite, result_format="COMPLETE").results:
        expectation: Any = result.expectation_config
        _code_of(name, expectation)
        if "unexpected_index_list" not in result.result:
            raise Failure(
                Message(
                    "{name}: {type} cannot judge rows. Check its column, and use a column-values "
                    "expectation.",
                    name=name,
                    type=expectation.type,
                )
            )
        if not result.success:
            failures.append((expectation, result.result["unexpected_index_list"]))
    return failures

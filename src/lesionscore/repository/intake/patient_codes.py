"""Codes in place of patients' ids. A score needs only to know which cases share a patient."""

import hmac
import re
from collections.abc import Callable
from pathlib import Path

import polars as pl

from lesionscore.formats.files import composed, listing
from lesionscore.formats.table_files import read_table
from lesionscore.formats.tables import ROW, find_table, write_csv
from lesionscore.inputs.gates.sealing import write_sums
from lesionscore.inputs.tables.case_columns import without_placeholders
from lesionscore.repository.storage.site_database import secret

CODE = re.compile("P[0-9a-f]{12}")


def coder(root: Path) -> Callable[[str], str]:
    """A patient has one code in all sets of a site. Without the site's key, it cannot be undone."""
    key = secret(root, "patients").encode()

    def code_of(patient: str) -> str:
        digest = hmac.new(key, composed(patient).encode(), "sha256").hexdigest()
        return patient if CODE.fullmatch(patient) else f"P{digest[:12]}"

    return code_of


def code_patients(root: Path, package: Path) -> None:
    """Change a package that was just made of plain files."""
    path = find_table(listing(package), "cases")
    cases = read_table(path, ["case_id"]).frame.drop(ROW) if path else pl.DataFrame()
    if path and "patient_id" in cases.columns:
        code_of = coder(root)
        patients = without_placeholders(cases["patient_id"])
        codes = pl.Series([each and code_of(each) for each in patients], dtype=pl.String)
        write_csv(path, cases.with_columns(patient_id=codes))
        write_sums(package)

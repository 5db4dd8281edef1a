"""The small files around a call: writing what the API returns, and reading a map of names."""

from lesionscore.formats.archives import write_zip
from lesionscore.formats.documents import json_text, write_json
from lesionscore.formats.files import listing
from lesionscore.formats.name_maps import read_names
from lesionscore.formats.tables import write_csv
from lesionscore.inputs.manifests import FOLDER_NAME, model_named_after
from lesionscore.scoring.results.result import SCORES

__all__ = [
    "FOLDER_NAME",
    "SCORES",
    "json_text",
    "listing",
    "model_named_after",
    "read_names",
    "write_csv",
    "write_json",
    "write_zip",
]

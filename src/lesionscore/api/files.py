"""Writing what the API returns, as it writes its own results."""

from lesionscore.formats.documents import json_text, write_json
from lesionscore.formats.tables import write_csv
from lesionscore.inputs.manifests import FOLDER_NAME
from lesionscore.scoring.results.result import SCORES

__all__ = ["FOLDER_NAME", "SCORES", "json_text", "write_csv", "write_json"]

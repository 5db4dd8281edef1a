"""The types that the API returns, for annotations. Importing this loads the whole product."""

from lesionscore.hosting.accounts import Login
from lesionscore.repository.intake.staging import Pushed
from lesionscore.repository.operations.diff import Account
from lesionscore.repository.operations.erase import Erased
from lesionscore.repository.operations.reproduce import Reproduced
from lesionscore.repository.operations.settings import SettingsChange
from lesionscore.repository.operations.status import TrackStatus
from lesionscore.rules.model import Rules
from lesionscore.scoring.results.result import Result
from lesionscore.scoring.results.scores import Scores, Verdict
from lesionscore.study.compare import Comparison
from lesionscore.study.fragile import Fragility
from lesionscore.study.readers.results import ReaderStudy
from lesionscore.study.shift.results import Shift

__all__ = [
    "Account",
    "Comparison",
    "Erased",
    "Fragility",
    "Login",
    "Pushed",
    "ReaderStudy",
    "Reproduced",
    "Result",
    "Rules",
    "Scores",
    "SettingsChange",
    "Shift",
    "TrackStatus",
    "Verdict",
]

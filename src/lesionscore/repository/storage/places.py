"""Which result is meant: that of one team's model, on one set of one track."""

from dataclasses import dataclass

from lesionscore.errors import NotFound
from lesionscore.inputs.manifests import is_test
from lesionscore.messages import Message


@dataclass(frozen=True, order=True)
class Board:
    """One set of one track. Its models are ranked together."""

    track_folder: str
    set: str

    @property
    def path(self) -> str:
        return f"{self.track_folder}/{self.set}"

    @property
    def is_test(self) -> bool:
        return is_test(self.set)


@dataclass(frozen=True, order=True)
class ResultPlace:
    """Its `path` names the result in files and addresses. Only `at` takes such a path apart.

    >>> place = ResultPlace.at("t1-lung/test/lab/unet")
    >>> place.team, place.board.is_test, place.model_name
    ('lab', True, 'lab/unet')
    """

    board: Board
    team: str
    model: str

    @classmethod
    def at(cls, path: str) -> "ResultPlace":
        """Raises `NotFound` unless the path is a track's folder, a set, a team and a model."""
        parts = path.split("/")
        if len(parts) != 4 or any(part in ("", ".", "..") for part in parts):
            raise NotFound(Message("There is no such result. It may have been retired."))
        track_folder, set_name, team, model = parts
        return cls(Board(track_folder, set_name), team, model)

    @property
    def path(self) -> str:
        """Its folder under `results`, `details`, `reports` and each stage of `work`."""
        return f"{self.team_path}/{self.model}"

    @property
    def team_path(self) -> str:
        """The folder of all its team's results on the set. Looks are counted by it."""
        return f"{self.board.path}/{self.team}"

    @property
    def model_name(self) -> str:
        return f"{self.team}/{self.model}"

"""What a worker is given. The image code loads only where a job really runs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from lesionscore.execution import content_key
from lesionscore.inputs.case_files import CaseFiles, CaseSetting
from lesionscore.tracks.base import Track


@dataclass(frozen=True)
class ResampleJob:
    track: Track
    reference: CaseFiles
    prediction: CaseFiles
    setting: CaseSetting
    spacing: tuple[float, ...]

    @cached_property
    def key(self) -> str:
        sides = self.reference.case_id, self.reference.content, self.prediction.content
        return content_key("resample", self.track.rules.sha256, *sides, self.setting, self.spacing)

    def run(self) -> tuple[Any, bytes]:
        from lesionscore.scoring.voxel_work import resample_case

        return resample_case(self)


@dataclass(frozen=True)
class MeasureJob:
    """Lesions are numbered by their place in the case's `CaseFiles`."""

    source: ResampleJob
    matches: list[tuple[int, int]]
    nearest: tuple[
        list[int | None], list[int | None]
    ]  # of each reference lesion, and of each prediction
    packed: bytes | None = None

    @property
    def key(self) -> str:
        return content_key("measure", self.source.key, self.matches, self.nearest)

    def run(self) -> tuple[Any, bytes]:
        from lesionscore.scoring.voxel_work import measure_case

        return measure_case(self)

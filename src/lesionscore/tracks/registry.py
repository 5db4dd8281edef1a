"""From a rule file to the track that applies it."""

from pathlib import Path

from lesionscore.rules.loading import load_rules
from lesionscore.rules.model import Rules
from lesionscore.tracks.aneurysm import Aneurysm
from lesionscore.tracks.base import Track
from lesionscore.tracks.breast import Breast
from lesionscore.tracks.chest_xray import ChestXray
from lesionscore.tracks.kidney import Kidney
from lesionscore.tracks.lung import Lung
from lesionscore.tracks.masks import Masks
from lesionscore.tracks.prostate import Prostate
from lesionscore.tracks.thyroid import Thyroid

TRACKS = {
    track.name: track
    for track in (Masks, Lung, Kidney, Aneurysm, Prostate, Breast, Thyroid, ChestXray)
}


def track_for(rules: Rules) -> Track:
    return TRACKS[rules.track](rules)


def load_track(name: str, version: str = "v1", site: Path | None = None) -> Track:
    return track_for(load_rules(name, version, site))

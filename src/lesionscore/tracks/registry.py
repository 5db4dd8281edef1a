"""From a rule file to the track that applies it."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec

from lesionscore.errors import Problem, Problems, WrongUsage, refusal
from lesionscore.messages import Message
from lesionscore.metrics.totals import AUTHENTICITY, CLINICAL_SCORE
from lesionscore.rules.checks import suggestion
from lesionscore.rules.loading import load_rules, track_names
from lesionscore.rules.model import Rules
from lesionscore.rules.names import BUILT_IN, CHALLENGES, folder_of
from lesionscore.rules.task import Fault
from lesionscore.rules.values import SharedValues
from lesionscore.tracks.aneurysm import Aneurysm
from lesionscore.tracks.base import Track
from lesionscore.tracks.breast import Breast
from lesionscore.tracks.cases import CaseTask
from lesionscore.tracks.challenges import Challenge
from lesionscore.tracks.chest_xray import ChestXray
from lesionscore.tracks.declared import DeclaredTask
from lesionscore.tracks.glioma import Glioma
from lesionscore.tracks.kidney import Kidney
from lesionscore.tracks.lesions import LesionTrack
from lesionscore.tracks.lung import Lung
from lesionscore.tracks.masks import Masks
from lesionscore.tracks.prostate import Prostate
from lesionscore.tracks.thyroid import Thyroid

TRACKS: dict[str, type[Track]] = {
    "masks": Masks,
    "lung": Lung,
    "kidney": Kidney,
    "aneurysm": Aneurysm,
    "glioma": Glioma,
    "prostate": Prostate,
    "breast": Breast,
    "thyroid": Thyroid,
    "chest_xray": ChestXray,
    **dict.fromkeys(CHALLENGES, Challenge),
}


def track_for(rules: Rules) -> Track:
    """The track of rules that have passed their checks."""
    if rules.matching:
        return DeclaredTask(rules)
    return TRACKS.get(rules.track, CaseTask)(rules)


def checked_track(rules: Rules) -> Track:
    """The track of some rules, if each value has its type and each metric that they name exists."""
    try:
        track = track_for(rules)
        faults = [*_value_faults(track), *track.faults(), *_metric_faults(track)]
    except msgspec.ValidationError as error:
        cause = Message("a value is wrong: {error}", error=str(error).replace("`$.", "`"))
        raise refusal(
            rules.file, cause, Message("correct that value"), code="rule_mismatch"
        ) from None
    Problems(Problem("rule_mismatch", rules.file, cause, fix) for cause, fix in faults).raise_any()
    return track


def _value_faults(track: Track) -> Iterator[Fault]:
    known = [*track.values_type.__struct_fields__, *SharedValues.__struct_fields__]
    for name in sorted(track.rules.values.keys() - set(known)):
        yield Message("the value `{name}` is unknown", name=name), suggestion(name, known)
    yield from ((cause, Message("correct it")) for cause in track.rules.shared.faults())


def _metric_faults(track: Track) -> Iterator[Fault]:
    definitions = track.definitions()
    for name, count in Counter(definition.name for definition in definitions).items():
        if count > 1:
            yield (
                Message("two metrics would be named `{name}`", name=name),
                Message("rename the attribute, or the level"),
            )
    headline = track.rules.shared.headline
    names = [each.name for each in definitions]
    if headline and isinstance(track, LesionTrack) and headline not in names:
        yield (
            Message("the headline `{headline}` is not a metric of this track", headline=headline),
            suggestion(headline, names),
        )
    totals = (CLINICAL_SCORE, *AUTHENTICITY)
    usable = [each.name for each in definitions if each.fits_a_score and each not in totals]
    for name in (name for group in track.rules.score for name in group.metrics):
        if track.cited_as(name) not in usable:
            fix = (
                Message("name a metric from 0 to 1") if name in names else suggestion(name, usable)
            )
            yield Message("the score cannot use `{name}`", name=name), fix


class Rulebook:
    """The tracks that can be used: the built-in ones, and those in a site's `rules` folder."""

    def __init__(self, site: Path | None = None) -> None:
        self.site = site

    def track(self, name: str, version: str = "v1") -> Track:
        """One version of a track. Raises `Rejected` if its rule file does not load."""
        return checked_track(load_rules(name, version, self.site))

    def names(self) -> list[str]:
        """The names of all known tracks."""
        return track_names(self.site)

    def folder_of(self, name: str) -> str:
        """Where a repository keeps a track's data."""
        return folder_of(name) if name in BUILT_IN else load_rules(name, "v1", self.site).folder

    def named(self, text: str) -> str:
        """A track from how a user may write it.

        >>> [Rulebook().named(text) for text in ("lung", "t1-lung", "chest-xray")]
        ['lung', 'lung', 'chest_xray']
        """
        names = self.names()
        number, _, rest = text.partition("-")
        is_folder = number.startswith("t") and number[1:].isdigit()
        for name in (text, text.replace("-", "_"), rest if is_folder else text):
            if name in names:
                return name
        outside = "" if self.site else Message(" Outside its repository, a task needs --rules.")
        raise WrongUsage(
            Message(
                "There is no track {text!r}. Choose from {names}.{outside}",
                text=text,
                names=", ".join(names),
                outside=outside,
            )
        )

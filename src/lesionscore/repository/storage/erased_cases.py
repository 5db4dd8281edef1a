"""The cases that were erased, each known only by a keyed hash of its id."""

import json
from collections.abc import Collection, Iterable
from functools import cached_property

from lesionscore.repository.storage.clone import Clone
from lesionscore.repository.storage.entries import Erasure
from lesionscore.repository.storage.notes import HiddenNotes

PREFIX = "erased-"


class ErasedCases:
    """It is false if this clone knows of none."""

    def __init__(self, clone: Clone) -> None:
        self._clone = clone

    @cached_property
    def _notes(self) -> HiddenNotes:
        return HiddenNotes(self._clone)

    @cached_property
    def _names(self) -> set[str]:
        if not self._clone.ledger.find(Erasure, name=None):
            return set()
        return {name for name in self._notes.names() if name.startswith(PREFIX)}

    def __bool__(self) -> bool:
        return bool(self._names)

    def _name_of(self, case: str) -> str:
        return PREFIX + self._notes.keyed_hash("case", case)

    def _tracks_of(self, case: str) -> set[str]:
        return set(json.loads(self._notes.read(self._name_of(case)) or b'{"tracks": []}')["tracks"])

    def remember(self, cases: Iterable[str], tracks: Collection[str]) -> None:
        """Another track may use the same id for another patient, so the tracks are kept too."""
        for case in cases:
            note = {"format": 1, "tracks": sorted({*self._tracks_of(case), *tracks})}
            self._notes.write(self._name_of(case), json.dumps(note).encode())

    def among(self, cases: Iterable[str], track: str | None) -> set[str]:
        """Those that were erased from a track or, without one, from any."""
        erased = {case for case in cases if self._names and self._name_of(case) in self._names}
        return {case for case in erased if track is None or track in self._tracks_of(case)}

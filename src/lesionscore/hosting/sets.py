"""What the page of one set says of it, and the files that it gives out."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from lesionscore.errors import NotFound
from lesionscore.formats.archives import write_zip
from lesionscore.formats.files import listing
from lesionscore.formats.tables import write_csv
from lesionscore.inputs.layouts.layout_file import layout_for
from lesionscore.inputs.manifests import (
    PACKAGE_FILE,
    PackageManifest,
    as_manifest,
    is_test,
    parse_name,
    read_fields,
)
from lesionscore.inputs.tables.folders import Folder
from lesionscore.messages import Message
from lesionscore.repository.intake.looks import looks_allowed
from lesionscore.repository.storage.entries import PackagePushed, Registration
from lesionscore.repository.storage.params import CurrentPackage
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.tracks.base import Track
from lesionscore.tracks.lesions import LesionTrack

NO_SUCH_SET = Message("There is no such set. Its labels may have been retired.")


@dataclass(frozen=True)
class Looks:
    """Of one team at one test set."""

    used: int
    allowed: int

    @property
    def left(self) -> int:
        return max(self.allowed - self.used, 0)


class LabelledSet:
    """One set of one track, with the labels that are current."""

    def __init__(self, checkout: Checkout, package: CurrentPackage) -> None:
        self._checkout = checkout
        self.package = package
        self.track_name = package.track
        self.name = package.set
        self.is_test = is_test(package.set)

    @cached_property
    def track(self) -> Track:
        return self._checkout.rulebook.track(self.track_name, parse_name(self.package.name).rules)

    @property
    def layout_file(self) -> str | None:
        """Where the competition keeps each case's file, if the track has a layout."""
        layout = layout_for(self.track_name, {}, self._checkout.rulebook.site)
        return layout.file.replace("{patient}", "…").replace("{case}", "…") if layout else None

    @property
    def has_lesions(self) -> bool:
        return isinstance(self.track, LesionTrack)

    @property
    def predicted_shapes(self) -> tuple[str, ...]:
        if isinstance(self.track, LesionTrack):
            return self.track.predicted_geometry
        return ("mask",) if self.track.takes_label_maps else ()

    @cached_property
    def versions(self) -> list[PackagePushed]:
        """Newest first, without those that were retired."""
        return self._checkout.ledger.standing_packages(track=self.track_name, set=self.name)[::-1]

    @property
    def pushed(self) -> PackagePushed | None:
        """None if the package was listed by hand."""
        return next((each for each in self.versions if each.name == self.package.name), None)

    @cached_property
    def registration(self) -> Registration | None:
        return self._checkout.ledger.last(Registration, track=self.track_name)

    @cached_property
    def frozen_since(self) -> str | None:
        freeze = self._checkout.ledger.freeze(self.track_name)
        return freeze.time if freeze else None

    @cached_property
    def cases(self) -> list[str]:
        """Sorted, so that their order tells nothing. A clone that lacks the files has none."""
        folder = self._checkout.root / self.package.path
        if not folder.is_dir():
            return []
        manifest = as_manifest(read_fields(folder / PACKAGE_FILE), PackageManifest, PACKAGE_FILE)
        cells = Folder(listing(folder), manifest.encoding).cells("cases", required=True)
        return sorted(cells.ids("case_id").drop_nulls())

    def looks_of(self, team: str) -> Looks:
        """HID-2."""
        ledger = self._checkout.ledger
        used = len(ledger.looks(track=self.track_name, set=self.name, team=team))
        return Looks(used, looks_allowed(self._checkout, ledger, self.track_name, self.name, team))

    def write_cases(self, path: Path) -> None:
        """Only their ids, which a team needs on a test set too."""
        write_csv(path, pl.DataFrame({"case_id": self.cases}, {"case_id": pl.String}))

    def write_labels(self, path: Path) -> None:
        """The package as a zip."""
        folder = self._checkout.root / self.package.path
        if not folder.is_dir():
            raise NotFound(Message("The server has not fetched these labels yet. Try again soon."))
        write_zip(path, self.package.name, listing(folder))

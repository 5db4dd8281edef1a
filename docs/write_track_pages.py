"""Writes docs/tracks/ from the rule files. A test fails if the pages are out of date."""

from pathlib import Path

from lesionscore.authoring.templates import example_lines
from lesionscore.rules.names import BUILT_IN
from lesionscore.rules.wording import rules_page
from lesionscore.tracks.lesions import LesionTrack
from lesionscore.tracks.registry import Rulebook

FOLDER = Path(__file__).with_name("tracks")


def page(name):
    track = Rulebook().track(name)
    geometry = (
        f"A lesion is a {' or '.join(track.reference_geometry)}. "
        if isinstance(track, LesionTrack)
        else ""
    )
    lines = [
        "<!-- Written by docs/write_track_pages.py from the rule file. -->",
        f"# Track {BUILT_IN[name]}: {name}",
        "",
        f"{geometry}This is rule version v1, on top of the [shared clauses](../scoring.md).",
        "",
        rules_page(track.rules),
        "## A minimal package and submission",
        "",
        *example_lines(track, predicted=False),
        "",
        *example_lines(track, predicted=True),
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    for track_name in BUILT_IN:
        (FOLDER / f"{track_name}.md").write_text(page(track_name), "utf-8")

"""The tracks' names and numbers. Light enough for `--help`."""

from lesionscore.errors import WrongUsage

NUMBERS = {
    "masks": 0,
    "lung": 1,
    "kidney": 2,
    "aneurysm": 3,
    "prostate": 5,
    "breast": 6,
    "thyroid": 7,
    "chest_xray": 8,
}


def folder_of(track: str) -> str:
    return f"t{NUMBERS[track]}-{track}"


def track_named(text: str) -> str:
    """A track from how a user may write it: `lung`, `t1-lung` or `chest-xray`."""
    for track in NUMBERS:
        if text in (track, track.replace("_", "-"), folder_of(track)):
            return track
    raise WrongUsage(f"There is no track {text!r}. Choose from {', '.join(NUMBERS)}.")

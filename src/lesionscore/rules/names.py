"""The names and numbers of tracks. This module is light, so that `--help` is instant."""

import re

# The public protocols that are rule files. They share one number.
CHALLENGES = ("kits23", "brats23-gli", "brats23-men", "brats23-met", "isles22", "autopet")
BUILT_IN = {
    "masks": 0,
    "lung": 1,
    "kidney": 2,
    "aneurysm": 3,
    "glioma": 4,
    "prostate": 5,
    "breast": 6,
    "thyroid": 7,
    "chest_xray": 8,
    **dict.fromkeys(CHALLENGES, 9),
}
PROTOCOLS = ("luna16", "coco", "picai", *CHALLENGES)
FIRST_TASK_NUMBER = 10
TRACK_NAME = r"[^\W\d_](?:(?!_rules-)[\w-]){0,39}"
VERSION = r"v?\d[0-9A-Za-z.]*"


def folder_of(track: str, number: int | None = None) -> str:
    """The folder that holds a track's data and results. A declared task needs its `number`.

    >>> folder_of("lung"), folder_of("liver", 10)
    ('t1-lung', 't10-liver')
    """
    return f"t{BUILT_IN[track] if number is None else number}-{track}"


def is_task_name(name: str) -> bool:
    """Whether a site may give this name to a task of its own.

    Capitals are left out, since Windows and macOS would take `Liver` and `liver` for one folder.

    >>> [is_task_name(name) for name in ("liver_mets", "肝转移", "Liver", "lung", "../x")]
    [True, True, False, False, False]
    """
    is_taken = name.replace("-", "_") in BUILT_IN or name in (*PROTOCOLS, "unknown")
    return bool(re.fullmatch(TRACK_NAME, name)) and name == name.lower() and not is_taken

"""The usual results file of a detector, straight into arrays. It may hold millions of boxes."""

import re
from collections.abc import Iterator
from pathlib import Path
from struct import Struct
from struct import error as StructError
from typing import BinaryIO

import msgspec
import numpy as np

from lesionscore.formats.coco import MAX_BOX_REACH, MAX_COCO_BYTES
from lesionscore.formats.files import check_file_size

PIECE_BYTES = 2**16  # the objects of so much text stay in the processor's cache
BETWEEN_TWO = re.compile(rb"(?s).*\}(\s*,)\s*\{")
ROW = np.dtype([("image", "i8"), ("category", "i8"), ("score", "f8"), ("box", "f8", 4)])
_as_row = Struct("=qq5d").pack


class _Usual(msgspec.Struct, gc=False):
    image_id: int
    category_id: int
    score: float
    bbox: tuple[float, float, float, float]
    # Either would change how the box is read.
    file_name: None = None
    attributes: None = None


def _short_lists(file: BinaryIO) -> Iterator[bytes]:
    """One JSON list as several. Where a cut falls inside an entry, that piece is not JSON."""
    rest = b""
    while more := file.read(max(PIECE_BYTES, len(rest))):
        rest += more
        if cut := BETWEEN_TWO.match(rest):
            yield rest[: cut.start(1)] + b"]"
            rest = b"[" + rest[cut.end(1) :]
    yield rest


def usual_results(path: Path) -> np.ndarray | None:
    """A `ROW` for each box. None if anything is unusual or wrong: `read_detections` then tells."""
    check_file_size(path, MAX_COCO_BYTES)
    decode = msgspec.json.Decoder(list[_Usual]).decode
    packed = bytearray()
    try:
        with path.open("rb") as file:
            for text in _short_lists(file):
                packed += b"".join(
                    [_as_row(b.image_id, b.category_id, b.score, *b.bbox) for b in decode(text)]
                )
    except (msgspec.DecodeError, RecursionError, UnicodeError, StructError):
        return None
    rows = np.frombuffer(packed, ROW)
    boxes = rows["box"]
    if not len(rows) or 4 * max(boxes.max(), -boxes.min()) >= MAX_BOX_REACH:
        return None
    return rows if min(boxes[:, 2].min(), boxes[:, 3].min()) >= 0 else None

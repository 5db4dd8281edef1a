"""The usual results file of a detector, straight into arrays. It may hold millions of boxes."""

import re
from collections.abc import Iterator
from pathlib import Path
from struct import pack
from typing import BinaryIO

import msgspec
import numpy as np

from lesionscore.formats.coco import MAX_BOX_REACH, MAX_COCO_BYTES
from lesionscore.formats.files import check_file_size
from lesionscore.geometry.arrays import Floats

PIECE_BYTES = 2**16  # the objects of so much text stay in the processor's cache
BETWEEN_TWO = re.compile(rb"(?s).*\}(\s*,)\s*\{")
SHORTEST_ENTRY = len('{"image_id":0,"category_id":0,"score":0,"bbox":[0,0,0,0]}')
MAX_ID = 2**53  # the ids are read as floats, which are exact below this


class _Usual(msgspec.Struct, gc=False, omit_defaults=True):
    image_id: float
    category_id: float
    score: float
    bbox: tuple[float, float, float, float]
    # Either would change how the box is read.
    file_name: None = None
    attributes: None = None


# In MessagePack all entries have one length, so NumPy takes their numbers without a Python loop.
_SAMPLE = msgspec.msgpack.encode(_Usual(1.0, 2.0, 3.0, (4.0, 5.0, 6.0, 7.0)))
_OFFSETS = [_SAMPLE.index(pack(">d", number)) for number in range(1, 8)]


def _short_lists(file: BinaryIO) -> Iterator[bytes]:
    """One JSON list as several. Where a cut falls inside an entry, that piece is not JSON."""
    rest = b""
    while more := file.read(max(PIECE_BYTES, len(rest))):
        rest += more
        if cut := BETWEEN_TWO.match(rest):
            yield rest[: cut.start(1)] + b"]"
            rest = b"[" + rest[cut.end(1) :]
    yield rest


def usual_results(path: Path) -> Floats | None:
    """Seven rows, with a column for each box: image, category, score, x, y, width and height.

    None if anything is unusual or wrong: `read_detections` then tells.
    """
    check_file_size(path, MAX_COCO_BYTES)
    decode = msgspec.json.Decoder(list[_Usual]).decode
    numbers = np.empty((len(_OFFSETS), path.stat().st_size // SHORTEST_ENTRY))
    count = 0
    try:
        with path.open("rb") as file:
            for entries in filter(None, map(decode, _short_lists(file))):
                packed = memoryview(msgspec.msgpack.encode(entries))[-len(entries) * len(_SAMPLE) :]
                for row, offset in zip(numbers, _OFFSETS, strict=True):
                    column = np.ndarray(len(entries), ">f8", packed, offset, len(_SAMPLE))
                    row[count : count + len(entries)] = column
                count += len(entries)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return None
    boxes = numbers[3:, :count]
    if not count or 4 * max(boxes.max(), -boxes.min()) >= MAX_BOX_REACH:
        return None
    return numbers[:, :count] if boxes[2:].min() >= 0 else None

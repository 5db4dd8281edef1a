"""3D Slicer's .seg.nrrd, whose segments may overlap on several layers."""

import re
from contextlib import suppress
from pathlib import Path

from lesionscore.errors import Unusable, blaming
from lesionscore.formats.itk_volumes import grid_of, in_mm, itk_reader, nrrd_header, read_whole
from lesionscore.formats.mask_names import by_case
from lesionscore.formats.masks import naming_damage, read_labels
from lesionscore.geometry.encoding import Voxels
from lesionscore.geometry.grid import Grid
from lesionscore.inputs.drafts.draft import Draft
from lesionscore.messages import Message
from lesionscore.sources.base import Source, files_in, source_files
from lesionscore.sources.segments import Segment, SegmentWriter
from lesionscore.tracks.base import WHOLE_MAPS


def recognises(path: Path) -> bool:
    """A folder whose files have one layer each is also one of label maps, and is read as that."""
    files = files_in(path, ".seg.nrrd")
    return bool(files) and (path.is_file() or any(map(_has_layers, files)))


def _has_layers(path: Path) -> bool:
    with suppress(Unusable, ValueError), path.open("rb") as file:
        return nrrd_header(file).get("dimension") == "4"
    return False


def fill(draft: Draft, source: Path) -> None:
    """Fill the draft from a .seg.nrrd file, or a folder of them. Each file is a case."""
    writer = SegmentWriter(draft)
    paths = {path.name: path for path in source_files(source, ".seg.nrrd")}
    for case, name in by_case(paths).items():
        with draft.problems.gathering(), blaming(name, case):
            draft.add_case_file(case, name)
            with naming_damage(paths[name]):
                grid, segments = _segments(paths[name])
            writer.add(case, grid, segments)
    writer.close()


def _segments(path: Path) -> tuple[Grid, list[Segment]]:
    with path.open("rb") as file:
        fields = {key: value.removeprefix("=") for key, value in nrrd_header(file).items()}
    numbers = sorted(
        int(match[1]) for key in fields if (match := re.fullmatch(r"segment(\d+)_name", key))
    )
    if not numbers and not any(key.startswith("segmentation_") for key in fields):
        raise Unusable(
            Message("it names no segment, so it is a plain label map"),
            Message("use `lesionscore import masks`"),
        )
    with itk_reader(path, "NrrdImageIO") as (reader, dtype):
        grid = in_mm(grid_of(reader), fields)
        grid.refuse_shear()
        if grid.size == (1, 1, 1) and not read_whole(reader, dtype).any():
            return grid, []
        if reader.GetNumberOfComponents() == 1:
            layers = [read_labels(path)]
        else:
            array = read_whole(reader, dtype)
            layers = [
                Voxels.of_array(array[..., layer], grid).labels()
                for layer in range(array.shape[-1])
            ]
    segments = []
    for number in numbers:
        # Before Slicer 4.11, each segment had a layer of its own.
        layer = int(fields.get(f"segment{number}_layer", number))
        value = fields.get(f"segment{number}_labelvalue")
        if not 0 <= layer < len(layers):
            raise ValueError(
                Message("a segment is on layer {layer} of {count}", layer=layer, count=len(layers))
            )
        mask = layers[layer].select([int(value)] if value else None)
        segments.append(
            Segment(
                fields[f"segment{number}_name"],
                int(value) if value and len(layers) == 1 else number + 1,
                mask,
            )
        )
    return grid, segments


SOURCE = Source(
    title=Message("3D Slicer's segments"),
    recognises=recognises,
    fill=fill,
    geometries=("mask", WHOLE_MAPS),
    options=("like",),
    track="masks",
)

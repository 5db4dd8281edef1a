"""Reading and measuring one side of a case."""

from dataclasses import dataclass, field, replace
from typing import Any

from lesionscore.errors import Problem, Problems, Unusable, blaming
from lesionscore.formats.masks import Reading, is_white, read_labels
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.mask import LabelMap, Mask
from lesionscore.geometry.resampling import UNCHANGED, overhangs
from lesionscore.inputs.case_files import CaseFiles, CaseSetting
from lesionscore.tracks.base import Track


@dataclass
class CaseMasks:
    grid: Grid | None = None
    lesions: list[Mask] = field(default_factory=list)
    shapes: list[dict[str, Any]] = field(default_factory=list)
    regions: dict[str, LabelMap] = field(default_factory=dict)
    actions: set[str] = field(default_factory=set)
    own_spacing: str | None = None
    unlisted_labels: int = 0
    clipped: bool = False


def read_case(
    track: Track, files: CaseFiles, setting: CaseSetting, reference: CaseMasks | None = None
) -> CaseMasks:
    """The reference's masks or, given those, the prediction's on their grids. Raises `Rejected`."""
    case, problems = CaseMasks(grid=reference.grid if reference else None), Problems()
    reading, predicted = Reading(spacing=setting.spacing), reference is not None

    def placed(stored: LabelMap, grid: Grid | None) -> LabelMap:
        case.own_spacing = case.own_spacing or stored.grid.spacing_text
        if (
            grid is None
            and predicted
            and setting.in_pixels
            and setting.spacing
            and stored.grid.size[2] == 1
        ):
            return stored.on_grid(Grid.of_picture(stored.grid.size).with_spacing(setting.spacing))
        if grid is None:
            if stored.grid.unit == "px" and track.needs_mm:
                raise Unusable(
                    "a picture has no spacing",
                    "give spacing_x and spacing_y in the package's cases table",
                )
            return stored
        if not predicted and not stored.grid.same_as(grid):
            raise Unusable(
                "its grid differs from that of the case's other masks",
                "save them all on the image's grid",
            )
        labels, action = track.place(stored, grid)
        case.actions.add(action)
        case.clipped |= action != UNCHANGED and overhangs(stored, grid)
        return labels

    read: dict[str, tuple[LabelMap, LabelMap]] = {}
    for name in dict.fromkeys(
        filter(None, [files.label_map, *(mask for _, mask in files.lesions)])
    ):
        with problems.gathering(), blaming(name, files.case_id):
            stored = read_labels(files.path(name), reading)
            wanted = {label for label, mask in files.lesions if (mask or files.label_map) == name}
            if None in wanted or (is_white(stored) and not stored.masks.keys() & wanted):
                stored = _binary(stored)
            if files.is_delivery:
                track.check_submitted(stored)
            read[name] = stored, placed(stored, case.grid)
            case.grid = read[name][1].grid
            case.unlisted_labels += len(stored.masks.keys() - {label or 1 for label in wanted})
    for name, file in files.regions.items():
        if reference is None or name in reference.regions:
            with problems.gathering(), blaming(file, files.case_id):
                stored = read_labels(files.path(file), reading)
                case.regions[name] = placed(
                    stored, reference.regions[name].grid if reference else None
                )
    if files.label_map is None and any(mask is None for _, mask in files.lesions):
        problems.append(
            Problem(
                "schema",
                "masks",
                "its lesions have labels, but it has no label map",
                f"add masks/{files.case_id}.nii.gz",
                case=files.case_id,
            )
        )
    problems.raise_any()
    for label, own_file in files.lesions:
        name = own_file or files.label_map or ""
        with problems.gathering(), blaming(name, files.case_id):
            _add_lesion(case, track, *read[name], label or 1, setting, predicted=predicted)
    problems.raise_any()
    return case


def _binary(labels: LabelMap) -> LabelMap:
    if len(labels.masks) > 1:
        raise Unusable(
            f"a lesion's own mask holds {len(labels.masks)} labels",
            "save it as 0 and 1, or give its `label`",
        )
    return labels.select().labelled()


def _add_lesion(
    case: CaseMasks,
    track: Track,
    stored: LabelMap,
    labels: LabelMap,
    label: int,
    setting: CaseSetting,
    *,
    predicted: bool,
) -> None:
    if label not in stored.masks and not (predicted and track.screens_empty_masks):
        raise Unusable(
            f"the lesions table names label {label}, which no voxel has",
            "correct the table or the mask",
        )
    if not predicted and setting.frames and max(setting.frames) >= labels.grid.size[2]:
        raise Unusable(
            f"it has {labels.grid.size[2]} frames, but frame {max(setting.frames) + 1} is listed",
            "correct `frames`",
        )
    mask = track.scored_part(labels.select([label]), setting.frames)
    if not predicted and not mask.voxels:
        raise Unusable(
            f"label {label} has no pixel on an annotated frame", "correct `frames`, counting from 1"
        )
    # A prediction too small for the reference's grid, or beyond it, still lies somewhere.
    measured = mask if mask.voxels else stored.select([label])
    shape: dict[str, Any] = dict(
        zip("xyz", measured.centre.tolist() if measured.voxels else [0.0] * 3, strict=True)
    )
    shape["volume"] = mask.volume
    if not predicted:
        shape |= {"size": track.size_of(mask), "at_edge": mask.touches_edge}
    if "polygon" in track.reference_geometry and measured.voxels:
        from lesionscore.geometry.polygons import of_mask

        shape["outline"] = of_mask(measured).wkb_hex
    case.lesions.append(mask)
    case.shapes.append(shape)


def inspect_reference(task: tuple[Track, CaseFiles, CaseSetting]) -> tuple[dict[str, Any], bytes]:
    """What the gates need to know of a reference case."""
    problems = Problems()
    with problems.gathering():
        case = read_case(*task)
        grid = case.grid or next(iter(case.regions.values())).grid
        return {
            "grid": grid,
            "shapes": case.shapes,
            "unlisted_labels": case.unlisted_labels,
            "problems": [],
        }, b""
    return {"problems": list(problems)}, b""


def inspect_prediction(task: tuple[Track, CaseFiles]) -> list[Problem]:
    """What is wrong with a submitted case's masks, whatever the reference is."""
    track, files = task
    problems, any_spacing = Problems(), CaseSetting((1.0, 1.0), None)
    with problems.gathering():
        read_case(track, replace(files, regions={}), any_spacing, CaseMasks())
    for name in files.regions.values():
        with problems.gathering(), blaming(name, files.case_id):
            read_labels(files.path(name))
    return list(problems)

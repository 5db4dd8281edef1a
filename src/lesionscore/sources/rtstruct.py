"""DICOM RTSTRUCT: each structure's contours, filled on the grid of the case's image."""

from pathlib import Path

from lesionscore.errors import Unusable, blaming
from lesionscore.formats.dicom_files import naming_dicom_damage, read_header, refuse_name_as_id
from lesionscore.formats.rtstruct import Roi, rois_of
from lesionscore.geometry import contours
from lesionscore.geometry.boxes import POINT
from lesionscore.geometry.grid import Grid
from lesionscore.inputs.drafts.draft import DROP, Draft
from lesionscore.messages import Message
from lesionscore.sources.base import Source
from lesionscore.sources.dicom_cases import DicomCase, dicom_cases, holds, image_of, referenced_uids
from lesionscore.sources.images import Images
from lesionscore.sources.segments import Segment, SegmentWriter
from lesionscore.tracks.base import WHOLE_MAPS

# Around a reference on the fine grid, so that a prediction beside it still lies on that grid.
REFERENCE_MARGIN_MM = 50.0


def fill(draft: Draft, source: Path) -> None:
    """Each file is a case, or else each folder."""
    writer = SegmentWriter(draft, may_overlap=True)
    on_fine_grid = []
    through_centres = []
    for each in dicom_cases(draft, source, "RTSTRUCT"):
        with draft.problems.gathering(), blaming(each.name, each.case):
            dataset = read_header(each.path)
            with naming_dicom_damage():
                refuse_name_as_id(dataset, each.case)
                rois = rois_of(dataset)
                wanted = referenced_uids(dataset, "ReferencedFrameOfReferenceSequence")
            draft.notes += [
                Message(
                    "{case}: the patient's name or id is taken out of the name {name!r}",
                    case=each.case,
                    name=roi.name,
                )
                for roi in rois
                if roi.is_renamed
            ]
            if "point" in draft.track.geometries:
                _add_points(draft, each.case, rois)
                continue
            rois = _with_volumes(draft, each.case, rois)
            grid = _image_grid(draft, each, rois, wanted) or _borrowed_grid(draft, each.case, rois)
            if grid is None:
                grid = _fine_grid(draft, rois)
                on_fine_grid.append(each.case)
            elif any(contours.runs_through_centres(roi.contours, grid) for roi in rois):
                through_centres.append(each.case)
            writer.add_placed(
                each.case, grid, [_segment(draft, each.case, roi, grid) for roi in rois]
            )
    writer.close()
    if through_centres:
        draft.notes.append(
            Message(
                "{name}: in {count} cases, the contours run through the voxels' centres, as those "
                "of rt-utils do. "
                "Those voxels are not inside, so a structure is smaller than the mask that it was "
                "made from.",
                name=draft.name,
                count=len(through_centres),
            )
        )
    if on_fine_grid:
        draft.notes.append(
            Message(
                "{name}: {count} cases have no images, so their contours are filled on a grid of "
                "{size} mm. For the images' own grid, give them with --like.",
                name=draft.name,
                count=len(on_fine_grid),
                size=contours.FINE_MM,
            )
        )
    draft.describe(Message("No patient, study or series attribute was copied."))


def _left_out(draft: Draft, case: str, roi: Roi, reason: str) -> None:
    if draft.meaning(roi.name) != DROP:
        note = Message(
            "{case}: {name!r} is left out: {reason}", case=case, name=roi.name, reason=reason
        )
        draft.notes.append(note)


def _add_points(draft: Draft, case: str, rois: list[Roi]) -> None:
    for roi in rois:
        if not roi.points:
            _left_out(draft, case, roi, Message("it is no point"))
        for point in roi.points:
            if (meaning := draft.meaning(roi.name)) != DROP:
                draft.add_lesion(case, meaning, **dict(zip(POINT, point.tolist(), strict=True)))


def _with_volumes(draft: Draft, case: str, rois: list[Roi]) -> list[Roi]:
    """What is dropped, or encloses nothing, must not shape the grid."""
    kept = []
    for roi in rois:
        if (roi.points or roi.lines) and not roi.contours:
            _left_out(draft, case, roi, Message("points and open lines enclose no volume"))
        elif draft.mapped(roi.name) == DROP:
            draft.meaning(roi.name)
        else:
            kept.append(roi)
            if roi.points or roi.lines:
                note = Message(
                    "{case}: the points and open lines of {name!r} are left out",
                    case=case,
                    name=roi.name,
                )
                draft.notes.append(note)
    if len({roi.frame_of_reference for roi in kept if roi.contours}) > 1:
        cause = Message("its structures were drawn on different scans")
        raise Unusable(cause, Message("export those of one scan"))
    return kept


def _image_grid(draft: Draft, case: DicomCase, rois: list[Roi], wanted: set[str]) -> Grid | None:
    frame = next((roi.frame_of_reference for roi in rois if roi.contours), "")
    series = image_of(draft, case, frame, wanted)
    images = Images.given(draft.reading)
    grid = series.grid if series else images.grid_of(case.case) if images else None
    if grid is None:
        return None
    structures = [roi.contours for roi in rois]
    facing = contours.facing(grid, contours.plane_normal(structures)) if any(structures) else grid
    is_elsewhere = any(structures) and all(
        contours.beyond(each, facing) == len(each) for each in structures if each
    )
    if not grid.placed or is_elsewhere or not contours.lies_on_slices(structures, facing):
        cause = Message("its contours do not lie on the slices of its image")
        raise Unusable(cause, Message("give the images that it was drawn on, as they were scanned"))
    step = contours.plane_step(structures, facing.axes[:, 2])
    if step and step > 1.5 * facing.spacing[2]:
        cause = Message(
            "its contours are {step:g} mm apart, and its image's slices {slices:g} mm",
            step=step,
            slices=facing.spacing[2],
        )
        raise Unusable(
            cause, Message("give the images that it was drawn on; or interpolate the contours")
        )
    return facing


def _borrowed_grid(draft: Draft, case: str, rois: list[Roi]) -> Grid | None:
    """The other side's grid, if it has the contours' slices. It is widened to hold them all."""
    structures = [roi.contours for roi in rois]
    grid = draft.grid_of_other_side(case)
    if grid is None or not grid.placed or grid.size == (1, 1, 1):
        return None
    if not any(structures):
        return grid
    grid = contours.facing(grid, contours.plane_normal(structures))
    step = contours.plane_step(structures, grid.axes[:, 2]) or 0
    if step > 1.5 * grid.spacing[2] or not contours.lies_on_slices(structures, grid):
        return None
    wider = contours.around(structures, grid)
    # Contours far from that grid are in another space. On a grid of their own, that is found.
    return wider if wider.diagonal < 2 * grid.diagonal else None


def _fine_grid(draft: Draft, rois: list[Roi]) -> Grid:
    structures = [roi.contours for roi in rois]
    if not any(structures):
        return Grid((1, 1, 1))
    normal = contours.plane_normal(structures)
    step = contours.plane_step(structures, normal)
    grid = contours.fine_grid(structures, normal, step) if step else None
    if grid is None or not contours.lies_on_slices(structures, grid):
        cause = Message("its contours do not show the step between the slices")
        raise Unusable(cause, Message("give the case's images with --like, or in its folder"))
    return contours.around(structures, grid, REFERENCE_MARGIN_MM if draft.is_reference else 0)


def _segment(draft: Draft, case: str, roi: Roi, grid: Grid) -> Segment:
    if roi.contours and (count := contours.beyond(roi.contours, grid)):
        draft.notes.append(
            Message(
                "{case}: {count} contours of {name!r} reach beyond the image, and are cut off "
                "there",
                case=case,
                count=count,
                name=roi.name,
            )
        )
    return Segment(roi.name, None, contours.filled(roi.contours, grid))


SOURCE = Source(
    title="RTSTRUCT",
    recognises=lambda path: holds(path, "RTSTRUCT"),
    fill=fill,
    geometries=("mask", "point", WHOLE_MAPS),
    options=("like",),
    track="masks",
)

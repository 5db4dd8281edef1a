"""A site's own task in the example: liver metastases as masks, declared by `lesionscore task`."""

from pathlib import Path

from lesionscore.authoring.new_task import declare_task
from lesionscore.demo.anatomy import Anatomy
from lesionscore.demo.cohort import Cohort
from lesionscore.geometry.grid import Grid
from lesionscore.rules.task_choices import DeclaredChoices
from lesionscore.tracks.lesions import as_lesion_track

NAME = "liver_metastases"
OPTIONS = DeclaredChoices(geometry="mask", hit="iou=0.1", extra_hits="ignore", min_size=120)
ANATOMY = Anatomy(
    cases=30,
    sites=[[x, y, 24.0] for x in (20.0, 56.0, 92.0) for y in (20.0, 56.0)],
    diameters=(5, 28),
    lesions=(0, 0, 1, 2, 3, 5),
    grid=Grid((76, 52, 16), (1.5, 1.5, 3.0)),
    false_marks=2.5,
)


def own_cohort(site: Path) -> Cohort:
    """Declare the task in a new rules folder, and make up its patients."""
    return Cohort(as_lesion_track(declare_task(site, NAME, OPTIONS)), ANATOMY)

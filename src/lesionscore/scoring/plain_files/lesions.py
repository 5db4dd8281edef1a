"""Plain files scored lesion by lesion, under TASK's options."""

from lesionscore.errors import WrongUsage
from lesionscore.execution import Runner
from lesionscore.messages import COMMA, Message, joined
from lesionscore.rules.loading import completed, parse_rules
from lesionscore.rules.names import FIRST_TASK_NUMBER
from lesionscore.rules.task import Geometry, Units
from lesionscore.rules.task_options import TaskOptions, task_file
from lesionscore.scoring.plain_files.pair import PlainPair, score_drafts
from lesionscore.scoring.results.result import Result
from lesionscore.tracks.base import Track
from lesionscore.tracks.registry import track_for

NAME = "lesions"


def quick_track(task: TaskOptions, geometry: Geometry, units: Units) -> Track:
    """The rules are those that `lesionscore task` would write from the same options."""
    stated, dimensions = task.stated_geometry()
    if (stated or geometry) == "mask" and dimensions:
        raise WrongUsage(
            Message("A mask's own file says whether it is 2-D or 3-D. Leave out --dimensions.")
        )
    matching = task.matching(stated or geometry, dimensions, units)
    text = task_file(NAME, FIRST_TASK_NUMBER, matching, list(task.class_labels()))
    return track_for(completed(parse_rules(text.encode(), Message("the options"))))


def score_lesions(pair: PlainPair, task: TaskOptions, runner: Runner, resamples: int) -> Result:
    """Unless the options state the geometry, it is the reference's own."""
    stated = task.stated_geometry()[0]
    geometry, units = pair.reference.outline(pair.of_reference)
    for side in (pair.reference, pair.prediction):
        if (stated or geometry) not in side.source.geometries:
            raise WrongUsage(
                Message(
                    "A lesion here is a {stated}, which {title} cannot give. Give both sides in "
                    "one geometry.",
                    stated=stated or geometry,
                    title=side.source.title,
                )
            )
    if pair.prediction.source.binarises and "threshold" in pair.of_prediction and task.classes:
        raise WrongUsage(
            Message(
                "--threshold cuts probability maps, which have no classes. Leave out --classes, "
                "or give label maps without --threshold."
            )
        )
    track = quick_track(task, geometry, units)
    reference, prediction = pair.drafts(track)
    result = score_drafts(reference, prediction, runner, resamples)
    if not reference.lists_its_cases:
        result.summary.flags.append("cases_from_tables")
    if track.rules.matching and (labels := track.rules.matching.class_labels) and reference.masks:
        listed = joined(
            COMMA,
            (
                Message("{label} is {name}", label=label, name=name)
                for name, label in labels.items()
            ),
        )
        result.notes.append(Message("In the label maps, {listed}.", listed=listed))
    return result

"""For a team: the points that a result loses, and its submission in the organiser's form."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from lesionscore.api.places import Place, rulebook_near
from lesionscore.api.studies import read_result
from lesionscore.errors import WrongUsage
from lesionscore.execution import Runner
from lesionscore.inputs.options import stated
from lesionscore.messages import Message
from lesionscore.scoring.results.result import Result

if TYPE_CHECKING:
    from lesionscore.authoring.exporting import Exported
    from lesionscore.study.losses import Losses


def losses(result: Place | Result) -> "Losses":
    """What each metric costs the score, split into not delivered, missed, and wrong (TOT-7)."""
    from lesionscore.protocols.registry import scorer_of
    from lesionscore.study.comparable import comparable
    from lesionscore.study.losses import losses_of

    scored = read_result(result)
    ((rules, outcomes),) = comparable({Message("the result"): scored}).values()
    return losses_of(scorer_of(rules), outcomes, scored.summary)


def export(
    submission: Place,
    out: Place,
    *,
    package: Place | None = None,
    cases: Place | None = None,
    threshold: float | None = None,
    rules: Place | None = None,
    workers: int | None = None,
    **options: Any,
) -> "Exported":
    """Write a submission in its track's layout, without the predictions under its threshold.

    Every case of `cases`, a list or the organiser's folder, or else of `package`, gets a file.
    `threshold` replaces the submission's own. The `options` describe plain files.
    """
    from lesionscore.authoring import exporting
    from lesionscore.inputs.gates.opening import submission_alone
    from lesionscore.inputs.layouts.layout_file import layout_files, layout_for
    from lesionscore.inputs.manifests import model_named_after
    from lesionscore.sources.opening import in_our_format, opened_any_pair

    if threshold is not None and not 0 <= threshold <= 1:
        raise WrongUsage(Message("For lesions with confidences, --threshold is one from 0 to 1."))
    path = Path(submission)
    rulebook = rulebook_near(package or path, rules)
    chosen = stated({"model": model_named_after(path), **options})
    with Runner(workers) as runner, ExitStack() as folders:
        labels = None
        if package:
            pair = opened_any_pair(Path(package), path, chosen, rulebook, runner)
            labels, delivered = folders.enter_context(pair)
        else:
            folder = folders.enter_context(in_our_format(path, chosen, rulebook))
            delivered = submission_alone(folder.path, rulebook)
            delivered = replace(delivered, voiding=folder.in_source(delivered.voiding))
        manifest = delivered.manifest
        if not (layout := layout_for(manifest.track, {}, rulebook.site)):
            raise WrongUsage(
                Message(
                    "The {track} track has no layout. These have one: {names}.",
                    track=manifest.track,
                    names=", ".join(layout_files(rulebook.site)),
                )
            )
        if threshold is not None:
            delivered = replace(
                delivered, manifest=msgspec.structs.replace(manifest, threshold=threshold)
            )
        track = rulebook.track(manifest.track, manifest.rules)
        listed = exporting.listed_cases(Path(cases), layout) if cases else None
        return exporting.export(delivered, track, layout, Path(out), runner, labels, listed)

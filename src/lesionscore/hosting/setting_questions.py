"""Questions about the settings of a reading: those that any files have, and those that a problem
raises."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from lesionscore.hosting.column_roles import unit_in
from lesionscore.hosting.questions import NAME, OPTIONS, YES, Choice, Question
from lesionscore.inputs.drafts.draft import DROP
from lesionscore.messages import Message
from lesionscore.report.page_words import flags_in
from lesionscore.sources.drafting import Given
from lesionscore.tracks.base import Track
from lesionscore.tracks.lesions import LesionTrack

FRAME = "coordinates"
IMAGES = "like"
PATTERN = "name"
SAMPLE_NAMES = 20
OF_MANAGERS = ("reason", "vouch", "seal")
AGREES = [Choice(YES, Message("yes"))]
GBK = Choice("gbk", Message("GBK, as Chinese Windows saves it"))
CHOICES = {
    "encoding": [GBK, Choice("utf-16", "UTF-16"), Choice("utf-8", "UTF-8")],
    "zip-encoding": [GBK, Choice("utf-8", "UTF-8")],
    "by": [
        Choice("component", Message("Each connected part")),
        Choice("label", Message("Each value of the mask")),
    ],
    **dict.fromkeys(("as-given", "leave-out", "vouch", "seal", "patient-ids"), AGREES),
}
FRAMES = {
    2: [Choice("lps", Message("mm")), Choice("voxel", Message("Pixels"))],
    3: [
        Choice("lps", Message("mm in LPS, as DICOM and ITK give them")),
        Choice("ras", Message("mm in RAS, as 3D Slicer, nibabel and MONAI give them")),
        Choice("voxel", Message("Voxel indices, counted from 0")),
    ],
}
IMAGE_CHOICES = [
    Choice(YES, Message("Take those that the server has for this set")),
    Choice("no", Message("Do without the server's")),
]
PIXELS = ("px", "pixel", "pixels", "voxel", "像素", "体素")


def _optional(flag: str) -> Question:
    return Question(id=flag, choices=CHOICES.get(flag, []), is_optional=True)


def about_settings(
    given: Given, track: Track, headers: Iterable[str], *, is_labels: bool
) -> list[Question]:
    """Only the frame must be answered, since nothing in a table tells it."""
    flags = [flag for flag, (option, _) in OPTIONS.items() if given.takes(option)]
    unfit = {FRAME, "encoding", "zip-encoding", "as-given"}  # until a problem points to one
    unfit |= {"threshold"} if is_labels and not given.source.binarises else set()
    unfit |= {"by"} if not isinstance(track, LesionTrack) else set()
    unfit |= {"spacing"} if not is_labels or track.rules.findings else set()
    unfit |= {"threshold-of"} if is_labels or not track.rules.findings else set()
    questions = [_optional(flag) for flag in flags if flag not in unfit]
    questions += [_optional("patient-ids")] * is_labels
    if FRAME in flags and isinstance(track, LesionTrack) and track.units == "mm":
        in_pixels = any(unit_in(header) in PIXELS for header in headers)
        suggested = "voxel" if in_pixels else ""
        questions.append(Question(id=FRAME, choices=FRAMES[track.dimensions], suggested=suggested))
    return questions


def about_pattern(unknown: Collection[str], cases: Sequence[str]) -> list[Question]:
    """The question about the files' names, if one pattern turns most unknown ids into cases.

    >>> about_pattern(["a1_pred", "a12_pred"], ["a1", "a12"])[0].suggested
    '{case}_pred'
    """
    sample = sorted(unknown)[:SAMPLE_NAMES]
    patterns = Counter(
        name.replace(case, "{case}", 1) for name in sample for case in cases if case in name
    )
    return [
        Question(id=PATTERN, suggested=pattern, is_optional=True, is_pressing=True)
        for pattern, count in patterns.most_common(1)
        if 2 * count > len(sample)
    ]


def _messages_in(text: str) -> Iterator[Message]:
    if isinstance(text, Message):
        yield text
        for fact in text.facts.values():
            yield from _messages_in(fact)


def _about_names(text: str) -> Iterator[Question]:
    """A class that the track lacks, and each name that the fit check would change."""
    dropped = Choice(DROP, Message("Leave it out"))
    for message in _messages_in(text):
        facts = message.facts
        if "--map" in message.template and {"name", "classes"} <= facts.keys():
            classes = facts["classes"].split(", ")
            choices = [*map(Choice, classes), dropped]
            only = classes[0] if len(classes) == 1 else ""
            yield Question(id=f"{NAME}:{facts['name']}", choices=choices, suggested=only)
        elif facts.get("option", "").startswith(("--map ", "--prediction-map ")):
            entries = (each for each in shlex.split(facts["option"]) if not each.startswith("--"))
            pairs = dict(each.split("=", 1) for each in entries if "=" in each)
            for theirs, ours in pairs.items():
                names = dict.fromkeys([*pairs.values(), theirs])
                choices = [*map(Choice, names), *[dropped] * (DROP not in names)]
                yield Question(id=f"{NAME}:{theirs}", choices=choices, suggested=ours)


def raised_by(
    texts: Iterable[str], known: Mapping[str, Question], *, is_manager: bool, is_plain: bool
) -> list[Question]:
    """The questions that the fixes of some problems point to."""
    raised: dict[str, Question] = {}
    for text in dict.fromkeys(texts):
        flags = flags_in(text)
        of_names = list(_about_names(text)) if is_plain else []
        raised |= {each.id: each for each in of_names}
        for flag in sorted(flags - {NAME} if of_names else flags):
            pointed_at = [each for each in known.values() if each.setting == flag]
            is_offered = flag in ("as-given", "zip-encoding") or (is_plain and flag == "encoding")
            if is_offered or (is_manager and flag in OF_MANAGERS):
                pointed_at = [_optional(flag)]
            raised |= {each.id: each for each in pointed_at}
            if flag == "threshold" and flag in raised and isinstance(text, Message):
                stated = (each.facts.get(flag) for each in _messages_in(text))
                raised[flag].suggested = next(filter(None, stated), "")
    for question in raised.values():
        question.is_pressing = True
        if question.id.endswith("encoding"):
            question.suggested = GBK.value
    return list(raised.values())

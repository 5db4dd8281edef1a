"""What a manager does to a track or a set."""

import re
from collections.abc import Iterator
from datetime import date
from itertools import zip_longest
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Request
from fastapi.responses import Response
from pydantic import BaseModel, Field

from lesionscore.api.hosting import LabelledSet
from lesionscore.api.options import DeclaredChoices
from lesionscore.api.pages import THRESHOLD_RULES
from lesionscore.errors import WrongUsage
from lesionscore.messages import Message, joined
from lesionscore.site.access import Caller, Host, NamedSet
from lesionscore.site.pages import asking_first, back_to, page, set_address, words_of

router = APIRouter(include_in_schema=False)
Text = Annotated[str, Form(max_length=500)]
Short = Annotated[str, Field(max_length=500)]
Long = Annotated[str, Field(max_length=4000)]
OF_A_SET = "/tracks/{track}/{set_name}"
ERASURE = [
    Message(
        "It leaves every version of this track's labels, submissions and results. The models are "
        "then scored again."
    ),
    Message(
        "Its image on this server goes too. An image in a folder that was only named here, and "
        "what "
        "people have downloaded, must be deleted by hand."
    ),
    Message("This cannot be undone, and the case can never be uploaded again."),
]


class NewTask(BaseModel):
    """The form that declares a task. `limit` is a percentage for an overlap."""

    name: Short
    geometry: Literal["mask", "point", "box", "polygon", "case"]
    dimensions: Annotated[int, Field(ge=2, le=3)] = 3
    units: Literal["mm", "px"] = "mm"
    measure: Literal["iou", "overlap", "distance", "inside"] | None = None
    limit: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0
    classes: Short = ""
    min_size: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0

    binary: Long = ""
    with_classes: Long = ""
    with_grades: Long = ""
    measurements: Long = ""

    def _findings(self) -> Iterator[str]:
        lines = {
            "binary": self.binary,
            "class": self.with_classes,
            "grade": self.with_grades,
            "measurement": self.measurements,
        }
        for kind, text in lines.items():
            for line in filter(str.strip, text.splitlines()):
                name, _, classes = line.replace("：", ":").partition(":")
                yield f"{name}:{kind}:{classes}"

    def choices(self) -> DeclaredChoices:
        """As `task` takes them."""
        if self.geometry == "case":
            return DeclaredChoices(geometry="case", findings=list(self._findings()))
        if self.measure is None:
            raise WrongUsage(Message("Say when a lesion counts as found."))
        limits = {"iou": self.limit / 100, "distance": self.limit}
        hit = f"{self.measure}={limits[self.measure]:g}" if self.measure in limits else self.measure
        lines = (line.replace("＝", "=").strip() for line in self.classes.splitlines())
        return DeclaredChoices(
            geometry=self.geometry,
            dimensions=self.dimensions if self.geometry in ("point", "box") else None,
            units=self.units,
            hit=hit,
            classes=list(filter(None, lines)) or False,
            min_size=self.min_size,
        )


class Study(BaseModel):
    """The form that registers a study. `kept` has the earlier targets that stay."""

    test_freeze: date
    guideline: Short = ""
    labels_follow: bool = False
    rule: Short = "max_f1"
    rule_target: Short = ""
    kept: list[Short] = []
    fixed: Short = ""
    max_failed: Short = ""
    baseline: Short = ""
    metric: list[Short] = []
    subgroup: list[Short] = []
    sign: list[Literal[">=", "<="]] = []
    bound: list[Short] = []
    reason: Short = ""

    def targets(self) -> list[str]:
        """A row that is only half filled in must not be passed over."""
        names = (
            f"{metric}[{subgroup}]" if metric and subgroup.strip() else metric
            for metric, subgroup in zip_longest(self.metric, self.subgroup, fillvalue="")
        )
        rows = list(zip(names, self.sign, self.bound, strict=False))
        if any(bool(metric) != bool(bound) for metric, _, bound in rows):
            raise WrongUsage(Message("Give each target both its metric and its number."))
        return [*self.kept, *("".join(row) for row in rows if row[0])]

    def threshold_rule(self) -> str | None:
        """As `register` takes it."""
        if self.fixed.strip():
            return None
        if self.rule.startswith("max_"):
            return self.rule
        if not self.rule_target:
            raise WrongUsage(Message("Give the number for the threshold's rule."))
        return f"{self.rule}={self.rule_target}"


def _back(request: Request, labelled: LabelledSet, news: str) -> Response:
    return back_to(request, f"{set_address(labelled.track_name, labelled.name)}/manage", news)


@router.get("/tasks/new")
def task_page(request: Request) -> Response:
    """The form."""
    return page(request, "task.html")


@router.post("/tasks/new")
def declare_task(
    request: Request, account: Caller, hosting: Host, task: Annotated[NewTask, Form()]
) -> Response:
    """Its labels come next."""
    name = re.sub(r"[\W_]+", "_", task.name.lower()).strip("_")
    hosting.declare_task(account, name, task.choices())
    news = Message("The task is declared. Now upload its labels.")
    return back_to(request, f"/uploads?{urlencode({'what': 'labels', 'track': name})}", news)


@router.get(f"{OF_A_SET}/manage")
def manage_set(request: Request, labelled: NamedSet, hosting: Host) -> Response:
    """Its versions, images, study, looks and models."""
    teams = hosting.overview.teams if labelled.is_test else []
    return page(
        request,
        "manage.html",
        labelled=labelled,
        with_images=hosting.cases_with_images(labelled),
        looks={team: labelled.looks_of(team) for team in teams},
        board=hosting.overview.board_of(labelled, for_manager=True),
        metrics=[each.name for each in labelled.track.definitions()],
        threshold_rules=THRESHOLD_RULES,
    )


@router.post(f"{OF_A_SET}/images")
def link_images(request: Request, labelled: NamedSet, hosting: Host, folder: Text) -> Response:
    """Take the images from a folder on the server."""
    added = hosting.link_images(labelled, folder)
    unread = Message("Images that could not be read: {count}", count=len(added.problems))
    return _back(request, labelled, joined(" ", [*added.notes, *[unread] * bool(added.problems)]))


@router.post(f"{OF_A_SET}/register")
def register_study(
    request: Request,
    labelled: NamedSet,
    account: Caller,
    hosting: Host,
    study: Annotated[Study, Form()],
) -> Response:
    """Under the rules of the set's labels."""
    current = labelled.pushed.guideline if labelled.pushed else ""
    guideline = study.guideline.strip() or current
    if current and guideline != current and not study.labels_follow:
        raise WrongUsage(
            Message(
                "The current labels have another version of the guideline ({guideline}), so every "
                "result would be marked “Not for release”. Leave the field empty, or say that "
                "labels under the new version will follow.",
                guideline=current,
            )
        )
    hosting.acting_as(account).register(
        labelled.track_name,
        guideline=guideline,
        test_freeze=study.test_freeze,
        threshold_rule=study.threshold_rule(),
        threshold=re.split("[,，]", study.fixed.replace("：", ":"))
        if study.fixed.strip()
        else None,
        targets=study.targets(),
        max_failed=f"{study.max_failed}%" if study.max_failed else None,
        baseline=study.baseline.replace("＝", "=").strip() or None,
        version=labelled.track.rules.version,
        reason=study.reason.strip() or None,
    )
    hosting.ask_for_a_run()
    return _back(request, labelled, Message("The study is registered."))


@router.post(f"{OF_A_SET}/grant")
def grant_look(
    request: Request, labelled: NamedSet, account: Caller, hosting: Host, team: Text, reason: Text
) -> Response:
    """Give a team one more look."""
    hosting.acting_as(account).grant_look(
        team, track=labelled.track_name, set_name=labelled.name, reason=reason
    )
    hosting.ask_for_a_run()
    return _back(request, labelled, Message("The team has one more look."))


@router.post(f"{OF_A_SET}/retire")
def retire(
    request: Request,
    labelled: NamedSet,
    account: Caller,
    hosting: Host,
    name: Text,
    reason: Text,
    sure: Text = "",
) -> Response:
    """Stop scoring a model, or take back the labels. `name` is a path, or the package's."""
    is_model = "/" in name
    if not (is_model or name == labelled.package.name):
        raise WrongUsage(Message("These labels are no longer the current ones."))
    earlier = [each.name for each in labelled.versions if each.name != labelled.package.name]
    if not sure:
        question: str = name.split("/", 2)[-1]
        effect = Message(
            "It leaves the leaderboard. Its history stays, and only a manager can bring it back."
        )
        if not is_model:
            question = Message("{package}", package=name)
            effect = Message("The set is then without labels, and no model of it is scored.")
        if not is_model and earlier:
            effect = Message("The models are then scored on {package} again.", package=earlier[0])
        return asking_first(
            request, question, [effect], Message("Retire"), name=name, reason=reason
        )
    hosting.acting_as(account).retire(
        name if is_model else f"{labelled.name}/{name}", reason=reason
    )
    hosting.ask_for_a_run()
    news = Message("The model is retired.") if is_model else Message("The labels are retired.")
    return (
        _back(request, labelled, news) if is_model or earlier else back_to(request, "/tracks", news)
    )


@router.post(f"{OF_A_SET}/erase")
def erase_case(
    request: Request,
    labelled: NamedSet,
    account: Caller,
    hosting: Host,
    case: Text,
    reason: Text,
    sure: Text = "",
) -> Response:
    """The id travels only in the form, and never in an address, a cookie or the log."""
    repository = hosting.acting_as(account)
    erased = repository.erase(case=case, reason=reason, track=labelled.track_name, dry_run=True)
    if erased.is_only_remembered:
        raise WrongUsage(Message("No stored version has that case. Check the id."))
    if not sure:
        found = Message("Stored folders that hold it: {count}.", count=len(erased.folders))
        copies = Message(
            "Its duplicates go with it: {cases}.", cases=words_of(request).listed(erased.copies)
        )
        sentences = [found, *[copies] * bool(erased.copies), *ERASURE]
        return asking_first(
            request, case, sentences, Message("Erase the case"), case=case, reason=reason
        )
    repository.erase(case=case, reason=reason, track=labelled.track_name)
    hosting.ask_for_a_run()
    return back_to(request, "/tracks", Message("The case is erased."))

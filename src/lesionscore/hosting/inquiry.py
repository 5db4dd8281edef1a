"""A trial that asks its sender what is unclear, and takes remembered answers where it has some."""

import re
from functools import partial

import polars as pl
from msgspec.structs import replace

from lesionscore.errors import Failure, Rejected, Unreadable, Unusable, WrongUsage
from lesionscore.hosting import remembered, setting_questions, table_questions
from lesionscore.hosting.pushing import push_upload
from lesionscore.hosting.questions import CASE_COLUMN, COLUMN, NAME, VALUE, YES, Question
from lesionscore.hosting.sets import LabelledSet
from lesionscore.hosting.setting_questions import FRAME, IMAGE_CHOICES, IMAGES, PATTERN
from lesionscore.hosting.upload_files import files_of
from lesionscore.hosting.upload_record import Upload
from lesionscore.hosting.uploads import Uploads
from lesionscore.inputs.manifests import parse_name
from lesionscore.inputs.options import PlainFiles, place
from lesionscore.messages import Message
from lesionscore.repository.intake.staging import Pushed
from lesionscore.repository.intake.trial import Trial
from lesionscore.repository.records.results import images_of
from lesionscore.repository.storage.entries import PackagePushed
from lesionscore.repository.storage.erased_cases import ErasedCases
from lesionscore.sources.drafting import Given, given_at
from lesionscore.sources.opening import is_plain, opened_anyhow
from lesionscore.sources.registry import source_named
from lesionscore.tracks.base import Track
from lesionscore.tracks.lesions import LesionTrack
from lesionscore.tracks.regions import RegionTrack

ENCODINGS = ("encoding", "zip-encoding")


class Unclear(Failure):
    """The sender has to answer some questions. `error` is what raised them, if anything did."""

    def __init__(self, error: Exception | None = None) -> None:
        super().__init__(error)
        self.error = error


def next_label_version(trial: Trial, track: str, set_name: str) -> str:
    """One above all that the set has ever had."""
    pushes = trial.ledger.find(PackagePushed, track=track, set=set_name)
    numbers = (re.findall(r"\d+", parse_name(each.name).labels)[0] for each in pushes)
    return f"v{max(map(int, numbers), default=0) + 1}"


class Inquiry:
    """It changes its own copy of an upload: the questions, the answers and the label version."""

    def __init__(self, trial: Trial, uploads: Uploads, upload: Upload) -> None:
        self._trial = trial
        self._uploads = uploads
        self._upload = upload
        self._earlier = {each.id: each for each in upload.questions}
        self._questions: dict[str, Question] = {}
        self._recalled = {each.id for each in upload.questions if each.is_remembered}
        self._refuted = set[str]()  # remembered answers that do not fit these files
        self._is_plain = True

    def pushed(self) -> Pushed:
        """Raises `Unclear`, or what `push` raises."""
        upload = self._upload
        if upload.options.plain.get("reviewed"):
            version = next_label_version(self._trial, upload.about.track, upload.about.set)
            plain = upload.options.plain | {"labels": version}
            earlier = self._trial.ledger.standing_packages(
                track=upload.about.track, set=upload.about.set
            )
            if earlier:
                plain.setdefault("guideline", earlier[-1].guideline)
            upload.options = replace(upload.options, plain=plain, drafted_from=None)
        try:
            while True:
                before = dict(upload.answers)
                try:
                    return self._attempt()
                except Unclear:
                    if upload.answers == before:
                        raise
        finally:
            known = self._remembered()
            for id_, question in self._questions.items():
                is_same = upload.answers.get(id_) == known.get(id_, "")
                question.is_remembered = id_ in self._recalled and is_same
            upload.questions = list(self._questions.values())

    def _remembered(self) -> dict[str, str]:
        known = remembered.recall(self._trial.root, self._upload)
        known |= remembered.renamings(self._trial.root, self._upload)
        return {id_: known[id_] for id_ in known if known[id_] and id_ not in self._refuted}

    def _recall(self, ids: list[str]) -> None:
        known = self._remembered()
        for id_ in (each for each in ids if each in known and each not in self._upload.answers):
            choices = self._questions[id_].choices if id_ in self._questions else []
            if not choices or known[id_] in (each.value for each in choices):
                self._upload.answers[id_] = known[id_]
                self._recalled.add(id_)

    def _attempt(self) -> Pushed:
        answers = self._upload.answers
        self._questions = {}
        try:
            try:
                self._ask()
            except (WrongUsage, Unusable) as error:
                raise Unreadable(str(error)) from None
            finally:
                self._keep_answered()
            questions = list(self._questions.values())
            if any(not (each.is_optional or answers.get(each.id)) for each in questions):
                raise Unclear
            table_questions.refuse_other_units(questions, answers)
            return push_upload(self._trial, self._uploads, self._upload, self._trial.scratch())
        except (Rejected, Unreadable) as error:
            texts = [each.fix for each in error.problems] if isinstance(error, Rejected) else []
            raised = setting_questions.raised_by(
                texts or [str(error)],
                self._questions,
                is_manager=not self._upload.sender.team,
                is_plain=self._is_plain,
            )
            raised += self._name_pattern(error)
            if not raised:
                raise
            self._questions |= {each.id: each for each in raised}
            if any(each.setting == NAME for each in raised) and (stale := self._recalled_names()):
                self._refuted |= stale
                self._upload.answers = {id_: answers[id_] for id_ in answers if id_ not in stale}
            else:
                self._recall([each.id for each in raised])
            raise Unclear(error) from None

    def _recalled_names(self) -> set[str]:
        known = self._remembered()
        names = (id_ for id_ in self._recalled if id_.startswith(f"{NAME}:") and id_ in known)
        return {id_ for id_ in names if self._upload.answers.get(id_) == known[id_]}

    def _keep_answered(self) -> None:
        """Whatever was answered stays on the page, so that it can be changed."""
        for id_ in [each for each in self._upload.answers if each not in self._questions]:
            question = self._earlier.get(id_) or Question(id=id_, is_optional=True)
            self._questions[id_] = replace(question, is_pressing=False)

    def _ask(self) -> None:
        upload = self._upload
        # Only the encodings are needed to open it, and a slip in another answer must not hide it.
        for_opening = {id_: upload.answers[id_] for id_ in ENCODINGS if id_ in upload.answers}
        scratch = self._trial.scratch()
        with (
            files_of(self._uploads, replace(upload, answers=for_opening), scratch) as (
                path,
                options,
            ),
            opened_anyhow(path, options, scratch) as root,
        ):
            self._is_plain = is_plain(root, options, self._trial.rulebook)
            if self._is_plain and options.get("track"):
                self._ask_about(given_at(root, options), options)

    def _track(self) -> Track:
        about = self._upload.about
        current = self._trial.params.package(about.track, about.set)
        version = parse_name(current.name).rules if current else "v1"
        return self._trial.rulebook.track(about.track, version)

    def _ask_about(self, given: Given, options: PlainFiles) -> None:
        upload = self._upload
        track = self._track()
        is_labels = not options.get("model")
        is_first_reading = not upload.kind
        upload.kind = str.__str__(given.source.title)
        if is_first_reading:
            renamings = remembered.renamings(self._trial.root, upload)
            upload.answers |= renamings
            self._recalled |= renamings.keys()
        encoding = options.get("encoding")
        headers = []
        if given.source is source_named("table") and not isinstance(track, RegionTrack):
            table = table_questions.top_of(given.content, encoding)
            headers = table.columns
            shown = self._rows_to_show(table)
            for _ in range(2):  # a column's role decides which of its values are unknown
                self._questions = {}
                if isinstance(track, LesionTrack):
                    ask = partial(table_questions.about_lesions, table, shown, track)
                else:
                    ask = partial(table_questions.about_findings, table, shown, track.rules)
                self._add(ask(upload.answers, is_labels=is_labels))
        if cases := place(options, "cases"):
            self._add(
                table_questions.about_cases(
                    self._rows_to_show(table_questions.top_of(cases, encoding))
                )
            )
        self._add(setting_questions.about_settings(given, track, headers, is_labels=is_labels))
        self._ask_for_images(given, options)
        of_tables = (f"{setting}:" for setting in (COLUMN, CASE_COLUMN, VALUE))
        stale = {id_ for start in of_tables for id_ in upload.answers if id_.startswith(start)}
        for id_ in stale - self._questions.keys():
            del upload.answers[id_]
        self._require_ids(headers)

    def _rows_to_show(self, table: pl.DataFrame) -> pl.DataFrame:
        """The site keeps a question's examples, so none may be of an erased case."""
        top = table.head(table_questions.EXAMPLE_ROWS)
        cells = {cell for row in top.rows() for cell in row if cell}
        erased = list(ErasedCases(self._trial).among(cells, None))
        return top.filter(~pl.any_horizontal(pl.all().is_in(erased))) if erased else top

    def _name_pattern(self, error: Exception) -> list[Question]:
        """Masks whose names have more in them than their cases' ids."""
        about = self._upload.about
        current = self._trial.params.package(about.track, about.set)
        is_open = PATTERN in self._questions and not self._upload.answers.get(PATTERN)
        if not (is_open and current and about.model and isinstance(error, Rejected)):
            return []
        unknown = {each.case for each in error.problems if each.code == "unknown_case"}
        return setting_questions.about_pattern(unknown, LabelledSet(self._trial, current).cases)

    def _add(self, questions: list[Question]) -> None:
        self._questions |= {each.id: each for each in questions}
        self._recall([each.id for each in questions if each.id != NAME])
        for question in questions:
            if len(question.choices) == 1 and not question.is_optional:
                self._upload.answers[question.id] = question.choices[0].value

    def _ask_for_images(self, given: Given, options: PlainFiles) -> None:
        upload = self._upload
        has_images = images_of(self._trial.root, upload.about.track, upload.about.set)
        needs_none = given.takes(FRAME) and upload.answers.get(FRAME) != "voxel"
        if given.takes(IMAGES) and has_images and not needs_none and IMAGES not in options:
            self._questions[IMAGES] = Question(id=IMAGES, choices=IMAGE_CHOICES)
            upload.answers.setdefault(IMAGES, YES)
        else:
            upload.answers.pop(IMAGES, None)

    def _require_ids(self, headers: list[str]) -> None:
        for setting in (COLUMN, CASE_COLUMN):
            ids = [each.id for each in self._questions.values() if each.setting == setting]
            roles = [self._upload.answers.get(id_) for id_ in ids]
            has_own = setting == COLUMN and "case_id" in headers
            if ids and all(roles) and not has_own and "case_id" not in roles:
                raise Unreadable(
                    Message(
                        "Say under {option} which one has the cases' ids.", option=f"--{setting}"
                    )
                )

"""Reviewers at work, without a browser."""

from io import BytesIO

import msgspec
import openpyxl

from lesionscore import api
from lesionscore.api.reviews import Form, form_of
from lesionscore.language import Words
from support.commands import new_repository
from support.files import write_submission


def queued(tmp_path, package, marks=(), reviewers=("r",), **options):
    """A queue of what one model misses or marks."""
    repository = api.Repository(new_repository(tmp_path / "study"))
    repository.push(package)
    read = api.check(package)
    cases = [{"case_id": case} for case in read.cases["case_id"]]
    track = read.rules.track
    repository.push(write_submission(tmp_path / "s", track, list(marks), cases=cases, set=read.set))
    options = {"set_name": read.set, "random_share": 0} | options
    repository.reviews.new(track, source="models", reviewers=list(reviewers), **options)
    return repository


def numbers(reviews, queue=1):
    return {(item.case_id, item.lesion_id): item.number for item in reviews.get(queue).items}


def page_of(reviews, queue, number, reviewer):
    review = reviews.get(queue)
    form = form_of(review, review.item(number), reviews.track(review), reviewer, Words("en"))
    return msgspec.to_builtins(form)


def send(reviews, queue, number, reviewer, page):
    reviews.answer_case(queue, number, reviewer, msgspec.convert(page, Form))


def ball(x, size, **more):
    return {"exists": True, "outline": {"centre": [x, 0, 0], "sides": [size] * 3}, **more}


class Book:
    """A workbook, with its cells by their titles."""

    def __init__(self, reviews, queue, reviewer, lang="en"):
        self.book = openpyxl.load_workbook(BytesIO(reviews.workbook(queue, reviewer, lang=lang)))
        self.sheet = self.book.worksheets[0]
        self.titles = [cell.value for cell in self.sheet[1]]
        self.rows = [dict(zip(self.titles, row, strict=True)) for row in self.sheet.iter_rows(2)]

    def fill(self, case, cells):
        (row,) = (row for row in self.rows if row[self.titles[1]].value == case)
        for title, value in cells.items():
            row[title].value = value
        return self

    def add(self, cells):
        self.sheet.append([cells.get(title) for title in self.titles])
        return self

    def save(self, path):
        self.book.save(path)
        return path


def pushed_draft(repository, out, queue=1):
    folder, _ = repository.reviews.draft(queue, out)
    package = api.seal(folder)
    repository.push(folder)
    return package

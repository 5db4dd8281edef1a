"""Law 8 for label review: whatever happens in between, the pushed labels are the decided ones."""

import os
import random
import re

import pytest
from support.files import mark, nodule, write_package
from support.reviewing import Book, ball, page_of, queued, send

from lesionscore import api
from lesionscore.errors import Rejected
from lesionscore.review.queues import Queues

pytestmark = pytest.mark.needs_whole_product
CASES, REVIEWERS, PLACES = "ab", "rst", (0, 40, 80, 120, 160)
# A lesion is its diameter and its density. None is no lesion.
LESIONS = [(size, density) for size in (6, 12) for density in ("Solid", "Calcified")]
OPEN = object()


class Rules:
    """docs/review.md, for lesions at fixed places. A subject is a case and a place."""

    def __init__(self, labels):
        self.labels, self.asked, self.read_by = labels, set(), {}
        self.votes, self.thirds, self.touched, self.step = {}, set(), {}, 0

    def decision(self, subject):
        votes, label = self.votes.get(subject, {}), self.labels.get(subject)
        firsts = [votes[who] for who in votes if (subject, who) not in self.thirds]
        thirds = [votes[who] for who in votes if (subject, who) in self.thirds]
        if subject not in self.asked and (not firsts or [*votes.values()] == [label]):
            return label
        if subject not in self.asked and len(firsts) == 1 and thirds:
            firsts.append(label)
        if len(said := firsts + thirds) < 2:
            return OPEN
        first, second, third = [*said, OPEN][:3]
        if first == second or third is OPEN:
            return first if first == second else OPEN
        if not (first and second):
            return third
        judge = third or label or first
        return tuple(a if a == b else c for a, b, c in zip(first, second, judge, strict=True))

    def readers(self, case):
        votes = (votes for subject, votes in self.votes.items() if subject[0] == case)
        return set().union(*votes, self.read_by.get(case, ()))

    def disputes_for(self, who):
        return {
            subject
            for subject, votes in self.votes.items()
            if subject not in self.asked and who not in votes and self.decision(subject) is OPEN
            if len(readers := self.readers(subject[0])) > 1
            if not (readers - votes.keys() == {who} and len(votes) == 1)
        }

    def vote(self, who, said):
        disputes = self.disputes_for(who)
        for subject, lesion in said.items():
            is_idle = subject not in self.votes and lesion == self.labels.get(subject)
            if is_idle or self.votes.get(subject, {}).get(who, OPEN) == lesion:
                continue
            votes = self.votes.setdefault(subject, {})
            if who not in votes:
                firsts = [each for each in votes if (subject, each) not in self.thirds]
                is_third = subject in disputes or len(firsts) > 1
                (self.thirds.add if is_third else self.thirds.discard)((subject, who))
            votes.pop(who, None)
            votes |= {} if lesion is OPEN else {who: lesion}
            self.touched[subject, who] = self.step

    def changes(self):
        decisions = {subject: self.decision(subject) for subject in self.votes}
        return {it: new for it, new in decisions.items() if new not in (OPEN, self.labels.get(it))}

    def push(self, changes):
        decisions = {subject: self.decision(subject) for subject in self.votes}
        self.read_by = {case: self.readers(case) for case in CASES}
        self.labels = {it: lesion for it, lesion in (self.labels | changes).items() if lesion}
        for subject in (each for each in decisions if decisions[each] == self.labels.get(each)):
            del self.votes[subject]
            self.asked.discard(subject)
            self.touched |= {(subject, who): self.step for who in REVIEWERS}
        self.read_by = {case: self.read_by[case] for case, _ in self.votes}


class Play:
    def __init__(self, tmp_path, seed):
        self.dice, self.folder, self.books, self.drafts = random.Random(seed), tmp_path, [], []
        labels = {(case, x): LESIONS[0] for case in CASES for x in PLACES[:3]}
        rows = [nodule(case, x, 6, density="Solid") for case, x in labels]
        marks = [mark(case, 80) for case in CASES] + [mark("a", 120)]
        package = write_package(tmp_path, rows=rows)
        self.repository = queued(tmp_path, package, marks, REVIEWERS, most=2)
        self.reviews, self.rules = self.repository.reviews, Rules(labels)
        self.reviews.new("lung", source="models", reviewers=list(REVIEWERS), random_share=0)
        for item in (item for review in self.reviews.all() for item in review.items):
            self.rules.asked.add(subject := (item.case_id, item.outline.centre[0]))
            self.rules.votes[subject] = {}

    def opinion(self, subject):
        """Mostly what someone has said before, so that some agree."""
        said = [*self.rules.votes.get(subject, {}).values(), self.rules.labels.get(subject)]
        return self.dice.choice([*said * 4, *LESIONS, None])

    def page(self, queue, who):
        review = self.reviews.get(queue)
        item = self.dice.choice([it for it in review.open_items if review.shows(who, it)] or [None])
        if item is None:
            return None
        page, said, case = page_of(self.reviews, queue, item.number, who), {}, item.case_id
        cards = {
            (card.get("outline") or {"centre": card.get("place")})["centre"][0]: card
            for card in page["cards"]
        }
        for x in PLACES:
            card, subject = cards.setdefault(x, {}), (case, x)
            if not (card.get("isQuestion") or card.get("finding") or self.dice.random() < 0.25):
                continue
            said[subject] = lesion = self.opinion(subject)
            card["finding"] = (
                ball(x, lesion[0], values={"density": lesion[1]}) if lesion else {"exists": False}
            )
            if not (lesion or "lesion" in card or "item" in card):  # a mark is left out
                own = self.rules.votes.get(subject, {}).get(who, OPEN)
                is_own_find = (
                    subject not in self.rules.asked and (subject, who) not in self.rules.thirds
                )
                said[subject] = OPEN if own is OPEN or is_own_find else None
                card["finding"] = None
        said = {it: new for it, new in said.items() if new is not OPEN or it in self.rules.votes}
        return (self.reviews, queue, item.number, who, page | {"cards": [*cards.values()]}), said

    def answer(self, queue, who):
        if made := self.page(queue, who):
            send(*made[0])
            self.rules.vote(who, made[1])

    def kill(self, queue, who):
        """The process dies after its first write. If it had none to make, nothing is new either."""
        if not (made := self.page(queue, who)):
            return
        if not (child := os.fork()):
            append = Queues.append
            Queues.append = lambda *given: (append(*given), os.kill(os.getpid(), 9))
            try:
                send(*made[0])
            finally:
                os._exit(0)
        os.waitpid(child, 0)

    def export(self, queue, who):
        book, said = Book(self.reviews, queue, who), {}
        for row in book.rows:
            subject = row["Case"].value, float(re.match(r"x ([\d.]+)", row["Where"].value)[1])
            said[subject] = lesion = self.opinion(subject)
            row["Answer"].value = None if lesion else "Not a lesion"
            if lesion:
                row["Diameter"].value, row["Density"].value = lesion
                row["Answer"].value = (
                    "Correct" if lesion == self.rules.labels.get(subject) else None
                )
        path = book.save(self.folder / f"{self.rules.step}.xlsx")
        self.books.append((queue, who, path, said, self.rules.step))

    def hand_in(self, *_):
        queue, who, path, said, step = self.dice.choice(self.books or [[None] * 5])
        if queue and self.reviews.is_open(self.reviews.get(queue)):
            self.reviews.read_workbook(queue, who, path, str)
            self.rules.vote(
                who, {it: said[it] for it in said if self.rules.touched.get((it, who), 0) < step}
            )

    def reassign(self, queue, who):
        self.reviews.assign(queue, [who, "someone else"])
        self.reviews.assign(queue, list(REVIEWERS))

    def draft(self, queue, _):
        if changes := self.rules.changes():
            folder, _ = self.reviews.draft(queue, self.folder / str(self.rules.step))
            self.drafts.append((folder, self.rules.labels, changes))

    def push(self, *_):
        if not self.drafts:
            return
        folder, base, changes = self.drafts.pop(self.dice.randrange(len(self.drafts)))
        package = api.seal(folder)
        if package.sha256 == self.reviews.sets()[0].sha256:
            return
        if base is not self.rules.labels or not changes.items() <= self.rules.changes().items():
            with pytest.raises(Rejected, match="make the draft again"):
                self.repository.push(folder)
            return
        self.repository.push(folder)
        self.rules.push(changes)
        self.pushes += 1
        assert len(list(folder.glob("readers/*"))) <= len(REVIEWERS)
        for path in folder.glob("readers/*"):
            cases = (path / "cases.csv").read_text().split()[1:]
            assert len(cases) == len({line[0] for line in cases})
        rows = package.lesions.select("case_id", "x", "diameter_mm", "attribute.density").rows()
        assert sorted(rows) == sorted((*it, *lesion) for it, lesion in self.rules.labels.items())

    pushes = 0

    def step(self, move):
        self.rules.step += 1
        open_queues = [it.queue.id for it in self.reviews.all() if self.reviews.is_open(it)]
        if not open_queues:
            return
        move(self.dice.choice(open_queues), self.dice.choice(REVIEWERS))
        reviews = self.reviews.all()
        changed = {
            (it.item.case_id, it.item.outline.centre[0])
            for each in reviews
            for it in self.reviews.changes(each)
        }
        assert changed == self.rules.changes().keys(), (move.__name__, self.rules.step)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 5))]
)
def test_random_answers_workbooks_drafts_and_kills(tmp_path, seed, monkeypatch):
    monkeypatch.setattr("lesionscore.review.choosing.DICE", random.Random(seed))
    play = Play(tmp_path, seed)
    moves = [play.answer] * 4 + [play.export, play.hand_in] * 2
    moves += [play.kill, play.reassign, play.draft]
    for _ in range(4):
        for move in [*play.dice.choices(moves, k=12), play.push, play.draft, play.push]:
            play.step(move)
    assert play.pushes

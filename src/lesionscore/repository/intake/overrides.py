"""Actions that undo someone's work, or turn scores back. Each needs a reason, and is alerted."""

import re

from lesionscore.inputs.manifests import parse_name
from lesionscore.messages import Message
from lesionscore.repository.storage import membership
from lesionscore.repository.storage.entries import (
    Entry,
    Override,
    PackagePushed,
    Retirement,
    SubmissionPushed,
)
from lesionscore.repository.storage.git import STAND_IN
from lesionscore.repository.storage.layout import LEDGER
from lesionscore.repository.storage.ledger import Ledger
from lesionscore.repository.storage.params import CurrentPackage, CurrentSubmission
from lesionscore.repository.syncing.checkout import Checkout

Causes = dict[Override, str]


def actor_of(checkout: Checkout, entry: Entry) -> str:
    """Who made an entry, or nothing if no one knows. Release 0.1.0 left that to Git alone."""
    if entry.actor:
        return entry.actor
    author = checkout.git("log", "-1", "--format=%an <%ae>", "--", f"{LEDGER}/{entry.id}.json")
    return "" if author == "{NAME} <{EMAIL}>".format_map(STAND_IN) else author


def of_removing(checkout: Checkout, current: CurrentPackage | CurrentSubmission | None) -> Causes:
    """What is overridden by replacing or retiring something that is current."""
    pushed: Entry | None = None
    if isinstance(current, CurrentPackage):
        what = current.name
        pushed = checkout.ledger.last(PackagePushed, set=current.set, name=current.name)
    elif current:
        what = f"{current.team}/{current.model}"
        names = {key: getattr(current, key) for key in ("track", "set", "team", "model")}
        pushed = checkout.ledger.last(SubmissionPushed, **names)
    owner = actor_of(checkout, pushed) if pushed else ""
    if owner and owner != checkout.actor:
        return {
            "someone_elses": Message(
                "{what} was pushed by {owner}, and you are {actor}",
                what=what,
                owner=owner,
                actor=checkout.actor,
            )
        }
    return of_team(checkout, current.team) if isinstance(current, CurrentSubmission) else {}


def of_team(checkout: Checkout, team: str) -> Causes:
    """What is overridden by acting under the name of another clone's team."""
    own_teams = membership.joined_teams(checkout)
    is_taken = checkout.ledger.find(SubmissionPushed, team=team)
    if is_taken and own_teams and team not in own_teams and not checkout.holds_test_labels:
        return {
            "other_team": Message(
                "the team is {team}, but this clone works for {own}",
                team=team,
                own=", ".join(own_teams),
            )
        }
    return {}


def is_by_manager(entry: SubmissionPushed | Retirement) -> bool:
    """Before format 3, the ledger said only that the work was someone else's."""
    return entry.by_manager or (entry.format < 3 and "someone_elses" in entry.overrides)


def undone_decision(ledger: Ledger, model: CurrentSubmission) -> str | None:
    """HID-4: the decision of a manager that this push would undo, if there is one."""
    pushes = ledger.find(
        SubmissionPushed, track=model.track, set=model.set, team=model.team, model=model.model
    )
    retired = ledger.last(Retirement, name=model.result_path)
    if retired and is_by_manager(retired) and not (pushes and pushes[-1].id > retired.id):
        return Message("a manager has retired this model")
    same = [each for each in pushes if ledger.content_now(each) == model.sha256]
    if same and any(is_by_manager(each) for each in pushes if each.id > same[-1].id):
        return Message("a manager has replaced this submission")
    return None


def _order(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def of_going_back(checkout: Checkout, entry: CurrentPackage, current: CurrentPackage) -> Causes:
    """What is overridden if a package's labels or rules are older than the current one's."""
    new = parse_name(entry.name)
    old = parse_name(current.name)
    causes = Causes()
    pushes = checkout.ledger.find(PackagePushed, track=entry.track, set=entry.set)
    names = [pushed.name for pushed in pushes]
    if current.name not in names:
        return causes
    came_first = entry.name in names[: names.index(current.name)]
    if _order(new.rules) < _order(old.rules):
        causes["older_rules"] = Message(
            "it goes back from rules {rules} to {other_rules}",
            rules=old.rules,
            other_rules=new.rules,
        )
    if _order(new.labels) < _order(old.labels) or (came_first and not causes):
        causes["older_labels"] = Message(
            "it goes back from labels {labels} to {other_labels}",
            labels=old.labels,
            other_labels=new.labels,
        )
    return causes

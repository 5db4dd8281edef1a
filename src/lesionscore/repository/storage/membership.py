"""Whose clone this is, and so which stored folders it brings."""

from lesionscore.formats.files import write_atomically
from lesionscore.repository.storage import journal, layout
from lesionscore.repository.storage.clone import Clone
from lesionscore.repository.storage.entries import SubmissionPushed

TEAMS_FILE = f"{layout.STATE}/teams"


def joined_teams(clone: Clone) -> list[str]:
    """The teams that this clone has pushed for, or was given with `pull --team`."""
    return (journal.content_of(clone.root / TEAMS_FILE) or b"").decode().splitlines()


def own_teams(clone: Clone) -> list[str]:
    """As `joined_teams`. A new clone has the team that its Git user has always pushed for."""
    if teams := joined_teams(clone):
        return teams
    pushes = clone.ledger.find(SubmissionPushed, actor=clone.git.configured_user)
    teams = sorted({entry.team for entry in pushes if entry.actor})
    return teams if len(teams) == 1 else []


def join(clone: Clone, team: str) -> None:
    """Remember that this clone works for a team."""
    teams = dict.fromkeys([*joined_teams(clone), team])
    write_atomically(clone.root / TEAMS_FILE, "".join(f"{name}\n" for name in teams))


class Scope:
    """What a clone brings: everything if it holds the test labels, and else its team's part."""

    def __init__(self, clone: Clone, *, is_scoring: bool = False) -> None:
        self._has_hidden = clone.holds_test_labels
        self._teams = own_teams(clone)
        # A clone that is no team's, and is asked to score, is a server.
        self._has_every_team = self._has_hidden or (is_scoring and not self._teams)

    def __contains__(self, path: str) -> bool:
        if team := layout.team_of(path):
            return self._has_every_team or team in self._teams
        return self._has_hidden or not path.startswith(f"{layout.HIDDEN}/")


def guide_plain_dvc(clone: Clone) -> None:
    """Hide from `dvc pull` and `dvc checkout` the `.dvc` files that are not this clone's."""
    hidden = teams = None
    if not clone.holds_test_labels:
        hidden = b"*.dvc\n"
        kept = (f"!{layout.team_key(team)}.dvc\n" for team in own_teams(clone))
        teams = hidden + "".join(kept).encode() if own_teams(clone) else None
    for folder, rules in ((layout.HIDDEN, hidden), (layout.TEAMS, teams)):
        if (clone.root / folder).is_dir():
            journal.write_or_delete(clone.root / folder / ".dvcignore", rules)

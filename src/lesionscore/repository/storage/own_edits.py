"""A clone's own edits to the settings.

In a shared repository they have no effect until they are published. So a command puts them aside
while it works, and gives them back afterwards.
"""

import logging
import re
from collections.abc import Mapping

import msgspec

from lesionscore.errors import Failure
from lesionscore.formats.files import write_atomically
from lesionscore.messages import Message
from lesionscore.repository.storage import journal, layout
from lesionscore.repository.storage.git import Git
from lesionscore.repository.storage.params import parse_params
from lesionscore.repository.storage.remotes import TEAM_REMOTE, team_section

log = logging.getLogger(__name__)

HELD = f"{layout.STATE}/held.json"


class Edit(msgspec.Struct):
    """A file before and after the user's edit. None means that it is absent."""

    before: bytes | None
    after: bytes | None


def edited_settings(git: Git) -> dict[str, bytes | None]:
    """The settings that differ from HEAD."""
    edits = git.uncommitted(*layout.SETTINGS)
    return {name: data for name, data in edits.items() if layout.is_setting(name)}


def _chosen_part(name: str, data: bytes | None) -> object:
    """A file without what `push` writes into it."""
    if data and name == layout.PARAMS:
        try:
            return msgspec.structs.replace(
                parse_params(data), format=1, packages=[], submissions=[]
            )
        except Failure:
            return data
    if data and name == layout.DVC_CONFIG:
        for remote in re.findall(rf'remote "({re.escape(TEAM_REMOTE)}[^"]+)"'.encode(), data):
            data = data.replace(team_section(remote.decode()).encode(), b"")
        return data.strip()
    return data


def changed_settings(git: Git, first: str, second: str) -> list[str]:
    """The settings that differ between two commits."""
    names = [name for name in git.changed(first, second) if layout.is_setting(name)]
    old, new = (git.read([f"{commit}:{name}" for name in names]) for commit in (first, second))
    return [
        name
        for name, before, after in zip(names, old, new, strict=True)
        if _chosen_part(name, before) != _chosen_part(name, after)
    ]


def held_edits(git: Git) -> dict[str, Edit]:
    """The edits that are put aside now."""
    data = journal.content_of(git.root / HELD)
    return msgspec.json.decode(data, type=dict[str, Edit]) if data else {}


def put_aside(git: Git) -> list[str]:
    """Give the settings the content that HEAD has. Returns the files that were newly put aside."""
    if not edited_settings(git):
        return []
    give_back(git)
    edited = edited_settings(git)
    committed = git.read([f"HEAD:{name}" for name in edited])
    edits = {name: Edit(old, edited[name]) for name, old in zip(edited, committed, strict=True)}
    write_atomically(git.root / HELD, msgspec.json.encode(edits))
    journal.restore(git, list(edits))
    git("reset", "--quiet", "HEAD", "--", *edits)
    return list(edits)


def applied(git: Git, name: str, edit: Edit) -> tuple[bool, bytes | None]:
    """Whether an edit fits the file as it is now, and the content that it then gives."""
    now = journal.content_of(git.root / name)
    if now in (edit.before, edit.after):
        return True, edit.after
    merged = git.merged_text(now, edit.before, edit.after) if now and edit.after else None
    return merged is not None, merged


def give_back(git: Git) -> None:
    """Apply the edits again, on top of whatever has been published since."""
    for name, edit in held_edits(git).items():
        fits, content = applied(git, name, edit)
        if fits:
            journal.write_or_delete(git.root / name, content)
        elif edit.after is not None:
            kept = journal.place_to_keep(git.root, name.rpartition("/")[2])
            kept.write_bytes(edit.after)
            log.warning(
                Message(
                    "Your edit to {name} clashes with a published one, which now stands. Yours is "
                    "in {kept}.",
                    name=name,
                    kept=kept.relative_to(git.root),
                )
            )
    (git.root / HELD).unlink(missing_ok=True)


def forget(git: Git, published: Mapping[str, object]) -> None:
    """Stop holding the edits that are now published."""
    rest = {name: edit for name, edit in held_edits(git).items() if name not in published}
    write_atomically(git.root / HELD, msgspec.json.encode(rest))

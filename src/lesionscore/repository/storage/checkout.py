"""One clone of an evaluation repository: its lock, and how it syncs and publishes."""

import json
import logging
import os
import random
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from lesionscore.errors import Failure, Frozen, Rejected, WrongUsage
from lesionscore.formats.files import write_atomically
from lesionscore.installation import require_whole_product
from lesionscore.repository.records.entries import Entry
from lesionscore.repository.records.ledger import Ledger
from lesionscore.repository.storage.git import Changes, Git
from lesionscore.repository.storage.layout import (
    GENERATED,
    IS_GENERATED,
    RULES,
    SITE_FILES,
    SITE_SUFFIXES,
    STATE,
    VALIDATIONS,
)
from lesionscore.repository.storage.params import Params, load_params
from lesionscore.repository.storage.recovery import RUN_MARK, remove_leftovers, stop_orphans
from lesionscore.rules.loading import parse_rules, repository_around

if TYPE_CHECKING:
    from lesionscore.repository.storage.store import Store
    from lesionscore.scoring.rule_cases import CheckedRulebook

log = logging.getLogger(__name__)

SECRET_OPTIONS = (b"secret_access_key", b"session_token", b"password", b"account_key", b"sas_token")
UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
ATTEMPTS = 30
KEEP_LOCAL = "LESIONSCORE_KEEP_LOCAL"  # set, nothing goes to the Git remote; the demo sets it
Plan = Callable[[], tuple[Changes, str]]


def _write_or_delete(path: Path, data: bytes | None) -> None:
    if data is None:
        path.unlink(missing_ok=True)
    else:
        write_atomically(path, data)


class Checkout:
    """It is used by one thread. Other threads and processes are kept out by its lock."""

    def __init__(self, start: Path, *, may_share: bool = True) -> None:
        root = repository_around(start)
        if root is None or not (root / ".git").exists():
            raise WrongUsage(
                "This is not an evaluation repository. Go to one, "
                "or make one with `lesionscore init DIR`."
            )
        self.root = root
        self.git = Git(root)
        self.state = root / STATE
        self.may_share = may_share and KEEP_LOCAL not in os.environ

    @property
    def params(self) -> Params:
        return load_params(self.root)

    @property
    def ledger(self) -> Ledger:
        return Ledger.read(self.root)

    @property
    def head(self) -> str:
        return self.git.resolve("HEAD")

    @cached_property
    def rulebook(self) -> "CheckedRulebook":
        """The rules of this repository."""
        from lesionscore.scoring.rule_cases import CheckedRulebook

        return CheckedRulebook(self.root / RULES)

    @cached_property
    def store(self) -> "Store":
        """The DVC storage of this repository. It needs the full installation."""
        from lesionscore.repository.storage.store import Store

        require_whole_product()
        return Store(self.root)

    def scratch(self) -> Path:
        """A folder on this disk that lasts until the lock is released."""
        (self.state / "scratch").mkdir(parents=True, exist_ok=True)
        return Path(mkdtemp(dir=self.state / "scratch"))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One command at a time. If the last one died, finish or undo what it left."""
        self.state.mkdir(exist_ok=True)
        lock = FileLock(self.state / "lock")
        busy = self.state / "busy"
        try:
            lock.acquire(timeout=1)
        except Timeout:
            log.warning("Waiting for another lesionscore command in this repository…")
            lock.acquire()
        try:
            if busy.exists():
                stop_orphans(self.root)
                shutil.rmtree(self.state / "scratch", ignore_errors=True)
                remove_leftovers(self.root, self.root / self.git("rev-parse", "--git-dir"))
                self._finish_moving()
            busy.touch()
            self.git.environment[RUN_MARK] = str(self.root)
            try:
                yield
            except (Rejected, Frozen, WrongUsage):
                busy.unlink()
                raise
            busy.unlink()
        finally:
            self.git.environment.pop(RUN_MARK, None)
            shutil.rmtree(self.state / "scratch", ignore_errors=True)
            lock.release()

    def keep_aside(self, path: Path) -> None:
        """Move someone's edit out of the way, where they can find it."""
        (self.state / "kept").mkdir(exist_ok=True)
        kept = Path(
            mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=self.state / "kept"), path.name
        )
        path.rename(kept)
        log.warning(
            "%s had been changed by hand. That copy is now %s.",
            path.relative_to(self.root),
            kept.relative_to(self.root),
        )

    def move_to(self, target: str) -> None:
        """Bring the branch and its files to a commit.

        If this command is killed, a journal file lets the next one finish the move.
        """
        base = self.head
        if target == base:
            return
        self.git.call("update-index", "-q", "--refresh")
        self.git("read-tree", "-m", "-u", "--dry-run", base, target)
        write_atomically(self.state / "moving", json.dumps([base, target]))
        self.git("read-tree", "-m", "-u", base, target)
        self.git("update-ref", "HEAD", target, base)
        (self.state / "moving").unlink()

    def _finish_moving(self) -> None:
        journal = self.state / "moving"
        base, target = json.loads(journal.read_bytes()) if journal.exists() else ("", "")
        if base == self.head:
            names = self.git.names("diff", "--name-only", "--no-renames", base, target)
            old = self.git.read([f"{base}:{name}" for name in names])
            new = self.git.read([f"{target}:{name}" for name in names])
            for name, before, after in zip(names, old, new, strict=True):
                path = self.root / name
                if (
                    path.is_file()
                    and path.read_bytes() != before
                    and not (after or b"").startswith(path.read_bytes())
                ):
                    self.keep_aside(path)
                _write_or_delete(path, after)
            self.git("reset", "--quiet", target)
        journal.unlink(missing_ok=True)

    def uncommitted(self, *paths: str) -> dict[str, bytes | None]:
        """What differs from HEAD under some paths, ignored files apart."""
        lines = self.git.names(
            "status", "--porcelain", "--no-renames", "--untracked-files=all", "--", *paths
        )
        contents: dict[str, bytes | None] = {}
        for line in lines:
            name = line[3:]  # after two status letters and a space
            path = self.root / name
            contents[name] = path.read_bytes() if path.is_file() else None
        return contents

    def discard_generated(self) -> None:
        """Restore the generated files from HEAD. Plain DVC or a killed run may change them."""
        names = [name for name in self.uncommitted(*GENERATED) if IS_GENERATED.fullmatch(name)]
        for name, data in zip(
            names, self.git.read([f"HEAD:{name}" for name in names]), strict=True
        ):
            _write_or_delete(self.root / name, data)
        if names:
            self.git("reset", "--quiet", "HEAD", "--", *GENERATED)

    def commit_site_edits(self, message: str = "Record the site's settings") -> None:
        """Commit edited settings, so that a score can be reproduced from its revision."""
        edits = self.uncommitted(*SITE_FILES)
        edits = {
            name: data
            for name, data in edits.items()
            if name in SITE_FILES or name.endswith(SITE_SUFFIXES)
        }
        if not edits:
            return
        self._check_loadable([name for name, data in edits.items() if data is not None])
        if any(option in (edits.get(".dvc/config") or b"") for option in SECRET_OPTIONS):
            raise WrongUsage(
                ".dvc/config holds a secret, which must not reach Git. "
                "Take it out, and set it in the environment."
            )
        self.git("update-ref", "HEAD", self.git.commit(self.head, edits, message))
        self.git("reset", "--quiet", "HEAD", "--", *edits)

    def _check_loadable(self, edited: list[str]) -> None:
        """A typo must stop the one who made it, not the whole team."""
        load_params(self.root)
        for name in edited:
            if name.startswith(f"{RULES}/") and name.endswith(".yaml"):
                parse_rules((self.root / name).read_bytes(), name)
        if any(name.startswith(f"{VALIDATIONS}/") for name in edited):
            from lesionscore.repository.intake.policy import check_suites

            check_suites(self.root)

    @cached_property
    def upstream(self) -> tuple[str, str] | None:
        """The Git remote and branch that the team shares."""
        remotes = self.git("remote").split()
        if not (self.may_share and remotes and self.params.git_push):
            return None
        branch = self.git("symbolic-ref", "--short", "HEAD")
        remote = self.git.answer("config", f"branch.{branch}.remote") or "origin"
        remote_branch = (
            self.git.answer("config", f"branch.{branch}.merge") or branch
        ).removeprefix("refs/heads/")
        return (remote, remote_branch) if remote in remotes else None

    def _fetched(self) -> str | None:
        if self.upstream is None:
            return None
        done = self.git.call("fetch", "--quiet", "--prune", self.upstream[0])
        if done.returncode:
            raise Failure(
                f"Cannot reach the Git remote {self.upstream[0]}: "
                f"{done.stderr.decode(errors='replace').strip()}\nNothing was changed."
            )
        return self.git.commit_of("refs/remotes/" + "/".join(self.upstream))

    def check_settled(self) -> None:
        """Refuse to work during a merge or on a past revision, where work could be lost."""
        folder = self.root / self.git("rev-parse", "--git-dir")
        if any((folder / name).exists() for name in UNFINISHED) or self.git(
            "ls-files", "--unmerged"
        ):
            raise WrongUsage(
                "Git is in the middle of a merge or rebase. Resolve it, commit, and try again."
            )
        if self.may_share and self.git.answer("symbolic-ref", "--quiet", "HEAD") is None:
            raise WrongUsage(
                "Git is on a past revision, not a branch. "
                "Go back with `git switch -`, or use `lesionscore reproduce`."
            )

    def sync(self) -> None:
        """Commit the site's edits, and take in what others have published."""
        self.check_settled()
        self.discard_generated()
        self.commit_site_edits()
        theirs = self._fetched()
        ours = self.head
        if not theirs or self.git.contains(ours, theirs):
            return
        if self.git.contains(theirs, ours):
            self.move_to(theirs)
        else:
            self.move_to(self.git.merged(ours, theirs, self.scratch() / "merge"))

    def try_publish(self, changes: Changes, message: str) -> bool:
        """Commit and share. False if someone else got there first, and then nothing has changed."""
        commit = self.git.commit(self.head, changes, message) if changes else self.head
        remote_head = self.upstream and self.git.commit_of(
            "refs/remotes/" + "/".join(self.upstream)
        )
        if (
            remote_head
            and commit != remote_head
            and self.git.names(
                "diff",
                "--name-only",
                "--diff-filter=DM",
                "--no-renames",
                remote_head,
                commit,
                "--",
                "ledger",
            )
        ):
            raise Failure(
                "Your commits remove or change ledger entries that the team has. "
                "Undo them, and try again."
            )
        if self.upstream and commit != remote_head:
            remote, branch = self.upstream
            # With a folder remote, `git push` holds the remote's lock. It must finish even if
            # this process is killed.
            is_folder = (
                self.root / self.git("remote", "get-url", remote).removeprefix("file://")
            ).is_dir()
            done = self.git.call(
                "push", "--quiet", remote, f"{commit}:refs/heads/{branch}", detached=is_folder
            )
            if done.returncode:
                time.sleep(random.uniform(0.05, 0.5))
                new_remote_head = self._fetched()
                if new_remote_head == remote_head:
                    raise Failure(
                        f"The Git remote refused the push: "
                        f"{done.stderr.decode(errors='replace').strip()}\nNothing was published."
                    )
                if not (new_remote_head and self.git.contains(new_remote_head, commit)):
                    return False
        self.move_to(commit)
        return True

    def publish(self, plan: Plan) -> None:
        """Commit and share `plan`'s changes on top of the team's latest commit.

        If someone else publishes first, `plan` is called again. Its changes are never merged.
        """
        for _ in range(ATTEMPTS):
            self.sync()
            if self.try_publish(*plan()):
                return
        raise Failure(
            f"Others published first {ATTEMPTS} times in a row. "
            "Nothing was lost; run the command again."
        )

    def record(self, message: str, entry: Entry) -> None:
        """Publish one ledger entry."""
        self.publish(lambda: (self.ledger.appended(entry), message))

"""A clone's lock, and how it syncs and publishes."""

import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING

from lesionscore.errors import Busy, Failure, Passing, WrongUsage
from lesionscore.installation import require_whole_product
from lesionscore.messages import Message
from lesionscore.repository.storage import approval, journal, layout, membership, own_edits
from lesionscore.repository.storage.clone import Clone
from lesionscore.repository.storage.entries import Entry
from lesionscore.repository.storage.git import Changes
from lesionscore.repository.storage.ledger import Ledger
from lesionscore.repository.storage.recovery import RUN_MARK, remove_leftovers, stop_orphans

if TYPE_CHECKING:
    from lesionscore.repository.storage.versions import Versions

log = logging.getLogger(__name__)

UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
ATTEMPTS = 30
GLANCE_SECONDS = 5
Plan = Callable[[], tuple[Changes, str]]


class Checkout(Clone):
    """It is used by one thread. Other threads and processes are kept out by its lock."""

    is_trial = False
    patience: float | None = None  # the seconds to wait for the lock; by default, without end

    @cached_property
    def versions(self) -> "Versions":
        """What each revision has in that storage."""
        from lesionscore.repository.storage.versions import Versions

        return Versions(self)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One command at a time. If the last one died, finish or undo what it left."""
        require_whole_product()
        from filelock import FileLock, Timeout

        self.state.mkdir(exist_ok=True)
        lock = FileLock(self.state / "lock")
        busy = self.state / "busy"
        try:
            lock.acquire(timeout=1 if self.patience is None else self.patience)
        except Timeout:
            if self.patience is not None:
                raise Busy(
                    Message("Models are being scored, so nothing was changed. Try again soon.")
                ) from None
            log.warning(Message("Waiting for another lesionscore command in this repository…"))
            lock.acquire()
        try:
            if busy.exists():
                stop_orphans(self.root)
                shutil.rmtree(self.state / "scratch", ignore_errors=True)
                remove_leftovers(self.root, self.root / self.git("rev-parse", "--git-dir"))
            self._put_in_order()
            busy.touch()
            self.git.environment[RUN_MARK] = str(self.root)
            try:
                yield
            except Exception:
                # This command has lived to stop its processes, so any Git lock is someone else's.
                busy.unlink()
                raise
            else:
                busy.unlink()
            finally:
                # On a full disk this fails too, and the next command does it.
                with suppress(OSError, Failure):
                    self._put_in_order()
        finally:
            self.git.environment.pop(RUN_MARK, None)
            shutil.rmtree(self.state / "scratch", ignore_errors=True)
            lock.release()

    def _put_in_order(self) -> None:
        journal.finish_moving(self.git)
        approval.swap_back(self.git)
        own_edits.give_back(self.git)

    def discard_generated(self) -> None:
        """Restore the generated files from HEAD. Plain DVC or a killed run may change them."""
        changed = self.git.uncommitted(*layout.GENERATED, with_ignored=True)
        if names := [name for name in changed if layout.IS_GENERATED.fullmatch(name)]:
            for path in (self.root / name for name in names if name.startswith(layout.LEDGER)):
                if not path.name[0].isdigit() and path.exists():  # an entry is named by its time
                    journal.keep_aside(self.root, path)
            journal.restore(self.git, names)
            self.git("reset", "--quiet", "HEAD", "--", *layout.GENERATED)

    def check_settled(self) -> None:
        """Refuse to work during a merge or on a past revision, where work could be lost."""
        folder = self.root / self.git("rev-parse", "--git-dir")
        is_unfinished = any((folder / name).exists() for name in UNFINISHED)
        if is_unfinished or self.git("ls-files", "--unmerged"):
            raise WrongUsage(
                Message(
                    "Git is in the middle of a merge or rebase. Resolve it, commit, and try again."
                )
            )
        if self.may_share and self.git.answer("symbolic-ref", "--quiet", "HEAD") is None:
            raise WrongUsage(
                Message(
                    "Git is on a past revision, not a branch. Go back with `git switch -`, or use "
                    "`lesionscore reproduce`."
                )
            )

    def sync(self) -> None:
        """Take in what others have published. Until the lock ends, the settings are HEAD's."""
        from lesionscore.repository.storage.purge import purge_erased

        self.check_settled()
        self.discard_generated()
        theirs = self.upstream.fetch() if self.upstream else None
        if theirs:
            self._put_settings_aside(theirs)
            approval.approved_commit(self)
            self._take_in(theirs)
        elif not self.publishes_settings:
            self._commit_settings()
        else:
            own_edits.put_aside(self.git)
        for stale in ("store", "versions"):  # DVC's settings may have changed
            vars(self).pop(stale, None)
        purge_erased(self)
        membership.guide_plain_dvc(self)

    def _commit_settings(self) -> None:
        """With no one to share with, an edit is committed, so that its scores can be reproduced."""
        if edits := own_edits.edited_settings(self.git):
            from lesionscore.repository.syncing.setting_checks import check_loadable

            check_loadable(self.root, edits)
            with approval.approving_own_change(self, edits.keys):
                commit = self.git.commit([self.head], edits, "Record the site's settings")
                self.git("update-ref", "HEAD", commit)
                self.git("reset", "--quiet", "HEAD", "--", *edits)

    def _put_settings_aside(self, theirs: str) -> None:
        base = self.git.answer("merge-base", "HEAD", theirs)
        committed = self.git.changed(base, "HEAD") if base else []
        if base and committed and all(map(layout.is_setting, committed)):
            own_edits.give_back(self.git)
            self.git("reset", "--quiet", base)
            log.warning(Message("Your commits changed only settings, so they are now edits again."))
        names = own_edits.put_aside(self.git)
        if names and not self.publishes_settings:
            log.warning(
                Message(
                    "Your edits to {names} are not used, and stay in this clone, until you run "
                    "`lesionscore settings publish`.",
                    names=", ".join(names),
                )
            )

    def _take_in(self, theirs: str) -> None:
        ours = self.head
        if self.git.contains(ours, theirs):
            return
        if not self.git.contains(theirs, ours):
            theirs = self.git.merged(ours, theirs, self.scratch() / "merge")
        journal.move_to(self.git, theirs)

    def heed_erasures(self) -> None:
        """For a command that only reads: sync if something was erased that this clone may hold."""
        from lesionscore.repository.storage.purge import has_unheeded_erasure, purge_erased

        if has_unheeded_erasure(self.root):
            with self.locked():
                purge_erased(self)
        # Away from the network, or on a past revision, the command goes on with what is here.
        with suppress(Failure):
            theirs = self.upstream.fetch(GLANCE_SECONDS) if self.upstream else None
            news = self.git.changed("HEAD", theirs, layout.LEDGER) if theirs else []
            if any(map(Ledger.is_erasure_file, news)):
                with self.locked():
                    self.sync()

    def try_publish(self, changes: Changes, message: str, merging: str | None = None) -> bool:
        """Commit and share. False if someone else got there first, and then nothing has changed."""
        parents = [self.head, merging] if merging else [self.head]
        commit = self.git.commit(parents, changes, message) if changes else self.head
        if self.upstream:
            self._refuse_what_may_not_leave(self.upstream.known_head, commit)
            if not self.upstream.push(commit):
                return False
        journal.move_to(self.git, commit)
        self.git.pack()
        return True

    def _refuse_what_may_not_leave(self, theirs: str | None, commit: str) -> None:
        if theirs is None or theirs == commit:
            return
        listing = "log", "--format=", "--name-only", "--no-renames", "--diff-filter=AM"
        written = set(self.git.names(*listing, f"{theirs}..{self.head}"))
        if strays := sorted(name for name in written if not layout.belongs_in_git(name)):
            raise WrongUsage(
                Message(
                    "Your commits hold {strays}, which lesionscore does not share: nothing can be "
                    "erased from Git. Undo the commits with `git reset {theirs}`, which keeps the "
                    "files; or, if they hold no patient data, share them with `git push`.",
                    strays=", ".join(strays),
                    theirs=theirs[:12],
                )
            )
        if self.git.changed(theirs, commit, layout.LEDGER, only="DM"):
            raise Failure(
                Message(
                    "Your commits remove or change ledger entries that the team has. Undo them, "
                    "and try again."
                )
            )
        names = own_edits.changed_settings(self.git, theirs, commit)
        if names and not self.publishes_settings:
            raise WrongUsage(
                Message(
                    "Your commits change {names}, which would change everyone's scores. Run "
                    "`lesionscore settings publish` first, or undo them.",
                    names=", ".join(names),
                )
            )

    def publish(self, plan: Plan) -> None:
        """Commit and share `plan`'s changes on top of the team's latest commit.

        If someone else publishes first, `plan` is called again. Its changes are never merged.
        """
        for _ in range(ATTEMPTS):
            self.sync()
            # A plan may upload data, which must not happen for a commit that will be refused.
            if self.upstream:
                self._refuse_what_may_not_leave(self.upstream.known_head, self.head)
            if self.try_publish(*plan()):
                return
        raise Passing(
            Message(
                "Others published first {attempts} times in a row. Run the command again.",
                attempts=ATTEMPTS,
            )
        )

    def record(self, message: str, entry: Entry) -> None:
        """Publish one ledger entry."""
        self.publish(lambda: (self.ledger.appended(entry), message))

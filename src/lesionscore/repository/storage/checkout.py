"""One clone of an evaluation repository: its lock, and how it syncs and publishes."""

import logging
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from lesionscore.errors import Failure, Passing, WrongUsage
from lesionscore.installation import repository_around, require_whole_product
from lesionscore.repository.storage import approval, journal, layout, membership, own_edits
from lesionscore.repository.storage.entries import Entry
from lesionscore.repository.storage.git import Changes, Git
from lesionscore.repository.storage.ledger import Ledger
from lesionscore.repository.storage.params import Params, load_params, parse_params
from lesionscore.repository.storage.recovery import RUN_MARK, remove_leftovers, stop_orphans
from lesionscore.repository.storage.upstream import Upstream

if TYPE_CHECKING:
    from lesionscore.repository.storage.store import Store
    from lesionscore.repository.storage.versions import Versions
    from lesionscore.scoring.rule_cases import CheckedRulebook

log = logging.getLogger(__name__)

UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
ATTEMPTS = 30
GLANCE_SECONDS = 5
KEEP_LOCAL = "LESIONSCORE_KEEP_LOCAL"  # set, nothing goes to the Git remote; the demo sets it
Plan = Callable[[], tuple[Changes, str]]


class Checkout:
    """It is used by one thread. Other threads and processes are kept out by its lock."""

    def __init__(self, start: Path, *, may_share: bool = True, actor: str | None = None) -> None:
        root = repository_around(start)
        if root is None or not (root / ".git").exists():
            raise WrongUsage(
                "This is not an evaluation repository. Go to one, "
                "or make one with `lesionscore init DIR`."
            )
        self.root = root
        self.git = Git(root)
        self.state = root / layout.STATE
        self.may_share = may_share and KEEP_LOCAL not in os.environ
        self.publishes_settings = False  # only `settings publish` and `upgrade` do
        self._actor = actor

    @property
    def params(self) -> Params:
        return load_params(self.root)

    @property
    def ledger(self) -> Ledger:
        return Ledger.read(self.root, self.actor)

    @property
    def head(self) -> str:
        return self.git.resolve("HEAD")

    @cached_property
    def actor(self) -> str:
        """Who is acting, for the ledger."""
        return self._actor or self.git.configured_user or self.git.account

    @cached_property
    def rulebook(self) -> "CheckedRulebook":
        """The rules of this repository."""
        from lesionscore.scoring.rule_cases import CheckedRulebook

        return CheckedRulebook(self.root / layout.RULES)

    @cached_property
    def store(self) -> "Store":
        """The DVC storage of this repository. It needs the full installation."""
        from lesionscore.repository.storage.store import Store

        require_whole_product()
        return Store(self.root)

    @cached_property
    def versions(self) -> "Versions":
        """What each revision has in that storage."""
        from lesionscore.repository.storage.versions import Versions

        return Versions(self)

    @cached_property
    def holds_test_labels(self) -> bool:
        """Whether this clone was given the hidden remote."""
        from lesionscore.repository.storage.remotes import names_hidden_remote

        return names_hidden_remote(self.root)

    @property
    def is_managers(self) -> bool:
        """Whether it is a manager's: it has the hidden remote, or is shared with no one."""
        return self.holds_test_labels or not self.upstream

    @cached_property
    def upstream(self) -> Upstream | None:
        """The Git remote and branch that everyone shares, if there is one."""
        try:
            may_push = self.params.git_push
        except Failure:
            may_push = parse_params(self.git.output("show", f"HEAD:{layout.PARAMS}")).git_push
        return Upstream.of(self.git) if self.may_share and may_push else None

    def scratch(self) -> Path:
        """A folder on this disk that lasts until the lock is released."""
        (self.state / "scratch").mkdir(parents=True, exist_ok=True)
        return Path(mkdtemp(dir=self.state / "scratch"))

    def scratch_beside(self) -> AbstractContextManager[Path]:
        """A folder on this disk that lasts for the block. It needs no lock."""
        return journal.scratch_in(self.root)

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
                "Git is in the middle of a merge or rebase. Resolve it, commit, and try again."
            )
        if self.may_share and self.git.answer("symbolic-ref", "--quiet", "HEAD") is None:
            raise WrongUsage(
                "Git is on a past revision, not a branch. "
                "Go back with `git switch -`, or use `lesionscore reproduce`."
            )

    def sync(self) -> None:
        """Take in what others have published. Until the lock ends, the settings are HEAD's."""
        from lesionscore.repository.storage.cleaning import purge_erased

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
            from lesionscore.repository.operations.setting_checks import check_loadable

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
            log.warning("Your commits changed only settings, so they are now edits again.")
        names = own_edits.put_aside(self.git)
        if names and not self.publishes_settings:
            log.warning(
                "Your edits to %s are not used, and stay in this clone, until you run "
                "`lesionscore settings publish`.",
                ", ".join(names),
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
        from lesionscore.repository.storage.cleaning import has_unheeded_erasure, purge_erased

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
        return True

    def _refuse_what_may_not_leave(self, theirs: str | None, commit: str) -> None:
        if theirs is None or theirs == commit:
            return
        listing = "log", "--format=", "--name-only", "--no-renames", "--diff-filter=AM"
        written = set(self.git.names(*listing, f"{theirs}..{self.head}"))
        if strays := sorted(name for name in written if not layout.belongs_in_git(name)):
            raise WrongUsage(
                f"Your commits hold {', '.join(strays)}, which lesionscore does not share: nothing "
                f"can be erased from Git. Undo the commits with `git reset {theirs[:12]}`, which "
                "keeps the files; or, if they hold no patient data, share them with `git push`."
            )
        if self.git.changed(theirs, commit, layout.LEDGER, only="DM"):
            raise Failure(
                "Your commits remove or change ledger entries that the team has. "
                "Undo them, and try again."
            )
        names = own_edits.changed_settings(self.git, theirs, commit)
        if names and not self.publishes_settings:
            raise WrongUsage(
                f"Your commits change {', '.join(names)}, which would change everyone's scores. "
                "Run `lesionscore settings publish` first, or undo them."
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
        raise Passing(f"Others published first {ATTEMPTS} times in a row. Run the command again.")

    def record(self, message: str, entry: Entry) -> None:
        """Publish one ledger entry."""
        self.publish(lambda: (self.ledger.appended(entry), message))

"""The Git remote and branch that a repository's clones share."""

import random
import time
from dataclasses import dataclass

from lesionscore.errors import Failure, Passing
from lesionscore.messages import Message
from lesionscore.repository.storage.git import Git, words_of

ANSWER_SECONDS = 60  # Git itself would wait for ever on a silent remote


@dataclass(frozen=True)
class Upstream:
    """One branch of one remote."""

    git: Git
    remote: str
    branch: str

    @classmethod
    def of(cls, git: Git) -> "Upstream | None":
        """That of the current branch, or None if the clone has no such remote."""
        remotes = git("remote").split()
        if not remotes:
            return None
        local_branch = git("symbolic-ref", "--short", "HEAD")
        remote = git.answer("config", f"branch.{local_branch}.remote") or "origin"
        branch = (
            git.answer("config", f"branch.{local_branch}.merge") or local_branch
        ).removeprefix("refs/heads/")
        return cls(git, remote, branch) if remote in remotes else None

    @property
    def known_head(self) -> str | None:
        """The shared branch as it was last fetched. None if no one has pushed it."""
        return self.git.commit_of(f"refs/remotes/{self.remote}/{self.branch}")

    def fetch(self, seconds: float | None = None) -> str | None:
        """The shared branch as it is now."""
        arguments = "fetch", "--quiet", "--prune", self.remote
        done = self.git.call(*arguments, seconds=seconds or ANSWER_SECONDS)
        if done.returncode:
            raise Passing(
                Message(
                    "Cannot reach the Git remote {remote}: {words}",
                    remote=self.remote,
                    words=words_of(done),
                )
            )
        return self.known_head

    def push(self, commit: str) -> bool:
        """Move the shared branch to a commit. False if someone else has moved it first."""
        before = self.known_head
        if commit == before:
            return True
        # With a folder remote, `git push` holds the remote's lock. It must finish even if this
        # process is killed.
        url = self.git("remote", "get-url", self.remote)
        is_folder = (self.git.root / url.removeprefix("file://")).is_dir()
        arguments = "push", "--quiet", self.remote, f"{commit}:refs/heads/{self.branch}"
        done = self.git.call(*arguments, detached=is_folder, seconds=ANSWER_SECONDS)
        if not done.returncode:
            return True
        time.sleep(random.uniform(0.05, 0.5))
        try:
            after = self.fetch()
        except Failure:
            raise Passing(
                Message(
                    "The push to the Git remote got no clear answer: {words}\nIt may have "
                    "arrived. Run the command again, which finds out.",
                    words=words_of(done),
                )
            ) from None
        if after == before:
            raise Failure(
                Message("The Git remote did not take the push: {words}", words=words_of(done))
            )
        return bool(after and self.git.contains(after, commit))

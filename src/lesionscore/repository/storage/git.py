"""Git's low-level commands. A commit is built first, and the checkout moves to it later."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from lesionscore.errors import Failure, WrongUsage

Changes = Mapping[str, bytes | None]  # None deletes
SETTINGS = ("core.quotepath=false", "core.autocrlf=false", "gc.auto=0", "maintenance.auto=false")


class Git:
    """Runs Git commands in one repository."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.environment: dict[str, str] = {}  # added for every process that works in this clone

    def call(
        self,
        *arguments: str | Path,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        detached: bool = False,
    ) -> subprocess.CompletedProcess[bytes]:
        """Run Git. The caller checks the exit status."""
        command = ["git", *(part for setting in SETTINGS for part in ("-c", setting)), *arguments]
        environment = {
            key: value
            for key, value in os.environ.items()
            if key not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
        }
        environment |= {
            "GIT_LITERAL_PATHSPECS": "1",
            "LC_ALL": "C",
            **self.environment,
            **(env or {}),
        }
        try:
            return subprocess.run(
                command,
                cwd=self.root,
                input=stdin,
                env=environment,
                capture_output=True,
                start_new_session=detached,
            )
        except FileNotFoundError:
            raise Failure("Git is not installed. Install it, then run the command again.") from None

    def output(
        self, *arguments: str | Path, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> bytes:
        """Run Git and return its output. Raises `Failure` if it fails."""
        done = self.call(*arguments, stdin=stdin, env=env)
        if done.returncode:
            raise Failure(
                f"git {arguments[0]} failed: {done.stderr.decode(errors='replace').strip()}"
            )
        return done.stdout

    def __call__(
        self, *arguments: str | Path, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> str:
        return (
            self.output(*arguments, stdin=stdin, env=env)
            .decode(errors="surrogateescape")
            .rstrip("\n")
        )

    def answer(self, *arguments: str) -> str | None:
        """The output of a question that may have no answer."""
        done = self.call(*arguments)
        return None if done.returncode else done.stdout.decode().strip()

    def names(self, command: str, *arguments: str) -> list[str]:
        """Run a command that lists file names, and return them."""
        return list(filter(None, self(command, "-z", *arguments).split("\0")))

    def commit_of(self, revision: str) -> str | None:
        """The commit id of a revision, or None if there is no such revision."""
        return self.answer(
            "rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}"
        )

    def resolve(self, revision: str) -> str:
        """The commit id of a revision. Raises `WrongUsage` if there is no such revision."""
        commit = self.commit_of(revision)
        if commit is None:
            raise WrongUsage(
                f"There is no revision {revision!r}. `lesionscore history` lists them."
            )
        return commit

    def read(self, objects: Sequence[str]) -> list[bytes | None]:
        """The content of each `revision:path`, or None."""
        stream = self.output(
            "cat-file", "--batch", stdin=os.fsencode("".join(f"{name}\n" for name in objects))
        )
        contents: list[bytes | None] = []
        position = 0
        for _ in objects:
            # Each object has a header line, which ends with its size or with "missing".
            start = stream.index(b"\n", position) + 1
            size = stream[position:start].split()[-1]
            if size.isdigit():
                end = start + int(size)
                contents.append(stream[start:end])
                position = end + 1
            else:
                contents.append(None)
                position = start
        return contents

    def files(self, revision: str, *paths: str) -> dict[str, bytes]:
        """The content of each file under `paths` at a revision."""
        names = self.names("ls-tree", "-r", "--name-only", revision, "--", *paths)
        return {
            name: data or b""
            for name, data in zip(
                names, self.read([f"{revision}:{name}" for name in names]), strict=True
            )
        }

    def contains(self, commit: str, ancestor: str) -> bool:
        """Whether `ancestor` is `commit` or is in its history."""
        return self.answer("merge-base", "--is-ancestor", ancestor, commit) is not None

    @cached_property
    def identity(self) -> dict[str, str]:
        """A server may have no Git identity, and must commit all the same."""
        if self.answer("var", "GIT_COMMITTER_IDENT") and self.answer("var", "GIT_AUTHOR_IDENT"):
            return {}
        stand_in = {"NAME": "lesionscore", "EMAIL": "lesionscore@localhost"}
        return {
            f"GIT_{role}_{part}": value
            for role in ("AUTHOR", "COMMITTER")
            for part, value in stand_in.items()
        }

    def commit(self, parent: str | None, changes: Changes, message: str) -> str:
        """A new commit, which no branch, index or file knows of yet."""
        with TemporaryDirectory(prefix="lesionscore-") as scratch:
            index = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
            kept = {
                name: Path(scratch, str(number))
                for number, (name, data) in enumerate(changes.items())
                if data is not None
            }
            for name, path in kept.items():
                path.write_bytes(changes[name] or b"")
            listed = os.fsencode("".join(f"{path}\n" for path in kept.values()))
            hashes = self("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=listed)
            blobs = dict(zip(kept, hashes.split(), strict=True))
            null_hash = "0" * len(parent or "")
            entries = ""
            for name in changes:
                if name in blobs:
                    entries += f"100644 {blobs[name]}\t{name}\0"
                else:
                    entries += f"0 {null_hash}\t{name}\0"  # mode 0 deletes the file
            self("read-tree", parent or "--empty", env=index)
            self("update-index", "-z", "--index-info", stdin=os.fsencode(entries), env=index)
            tree = self("write-tree", env=index)
        return self(
            "commit-tree",
            tree,
            *(["-p", parent] if parent else []),
            stdin=message.encode(),
            env=self.identity,
        )

    def merged(self, ours: str, theirs: str, scratch: Path) -> str:
        """The merge of two commits, made away from the user's files."""
        self("worktree", "prune")
        self("worktree", "add", "--force", "--detach", scratch, ours)
        aside = Git(scratch)
        try:
            if aside.call(
                "merge", "--no-edit", "-m", "Merge the team's changes", theirs, env=self.identity
            ).returncode:
                clashes = (
                    ", ".join(aside.names("diff", "--name-only", "--diff-filter=U"))
                    or "their whole history"
                )
                raise Failure(
                    f"Your commits and the Git remote's conflict in {clashes}. "
                    "Run `git pull --no-rebase`, "
                    f"resolve it, commit, and try again."
                )
            return aside.resolve("HEAD")
        finally:
            self("worktree", "remove", "--force", scratch)

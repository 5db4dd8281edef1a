"""Git's low-level commands. A commit is built first, and the checkout moves to it later."""

import getpass
import os
import socket
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from lesionscore.errors import Failure, WrongUsage
from lesionscore.messages import Message

Changes = Mapping[str, bytes | None]  # None deletes
UNSHALLOW_SECONDS = 600
MOST_LOOSE_OBJECTS = 512
STAND_IN = {"NAME": "lesionscore", "EMAIL": "lesionscore@localhost"}
SETTINGS = ("core.quotepath=false", "core.autocrlf=false", "gc.auto=0", "maintenance.auto=false")


def words_of(done: subprocess.CompletedProcess[bytes]) -> str:
    """What Git said about a failure."""
    return (done.stderr or done.stdout).decode(errors="replace").strip()


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Git's helpers, such as ssh, would outlive it. Asked to stop, Git removes its locks."""
    import psutil

    with suppress(psutil.Error):
        for member in [*psutil.Process(process.pid).children(recursive=True), process]:
            with suppress(psutil.Error):
                member.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(5)
    process.kill()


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
        seconds: float | None = None,
    ) -> subprocess.CompletedProcess[bytes]:
        """Run Git, for at most so many `seconds`. The caller checks the exit status."""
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
            process = subprocess.Popen(
                command,
                cwd=self.root,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=detached,
            )
        except FileNotFoundError:
            raise Failure(
                Message("Git is not installed. Install it, then run the command again.")
            ) from None
        with process:
            try:
                output, errors = process.communicate(stdin, seconds)
            except subprocess.TimeoutExpired:
                _stop(process)
                silence = Message(
                    "it gave no answer in {seconds:g} seconds", seconds=seconds
                ).encode()
                return subprocess.CompletedProcess(command, 1, b"", silence)
        return subprocess.CompletedProcess(command, process.returncode, output, errors)

    def output(
        self, *arguments: str | Path, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> bytes:
        """Run Git and return its output. Raises `Failure` if it fails."""
        done = self.call(*arguments, stdin=stdin, env=env)
        if done.returncode:
            raise Failure(
                Message(
                    "git {arguments} failed: {words}", arguments=arguments[0], words=words_of(done)
                )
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

    def changed(self, first: str, second: str, *paths: str, only: str = "ACDMT") -> list[str]:
        """The files under `paths` that differ between two commits, in the ways `only` names."""
        options = "--name-only", "--no-renames", f"--diff-filter={only}"
        return self.names("diff", *options, first, second, "--", *paths)

    def uncommitted(self, *paths: str, with_ignored: bool = False) -> dict[str, bytes | None]:
        """What differs from HEAD under some paths.

        A pattern of ignored files may match a team's or a model's name, so results need those too.
        """
        options = ["--porcelain", "--no-renames", "--untracked-files=all"]
        if with_ignored:
            options.append("--ignored")
        contents: dict[str, bytes | None] = {}
        for line in self.names("status", *options, "--", *paths):
            name = line[3:]  # after two status letters and a space
            path = self.root / name
            contents[name] = path.read_bytes() if path.is_file() else None
        return contents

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
                Message(
                    "There is no revision {revision!r}. `lesionscore history` lists them.",
                    revision=revision,
                )
            )
        return commit

    def read(self, objects: Sequence[str]) -> list[bytes | None]:
        """The content of each `revision:path`, or None."""
        if not objects:
            return []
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

    def require_whole_history(self) -> None:
        """A shallow clone shows one revision, as if there had been no other. Fetch the rest."""
        if self("rev-parse", "--is-shallow-repository") != "true":
            return
        done = self.call("fetch", "--quiet", "--unshallow", seconds=UNSHALLOW_SECONDS)
        if self("rev-parse", "--is-shallow-repository") == "true":
            raise Failure(
                Message(
                    "This is a shallow clone, and this command needs every past revision. Run "
                    "`git fetch --unshallow`, or use a whole clone. Git says: {words}",
                    words=words_of(done),
                )
            )

    def pack(self) -> None:
        """If enough has piled up. It is waited for, so that the clone's lock covers it."""
        settings = "-c", f"gc.auto={MOST_LOOSE_OBJECTS}", "-c", "gc.autoDetach=false"
        self.call(*settings, "gc", "--auto", "--quiet")

    @cached_property
    def configured_user(self) -> str | None:
        """The name and e-mail that the user has given Git, if any."""
        identity = self.answer("-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT")
        return identity.rpartition(">")[0] + ">" if identity else None

    @property
    def account(self) -> str:
        """The user's account on this machine."""
        try:
            user = getpass.getuser()
        except (KeyError, OSError):  # a container may run under a number that has no name
            user = str(os.getuid())
        return f"{user}@{socket.gethostname()}"

    @cached_property
    def identity(self) -> dict[str, str]:
        """A server may have no Git identity, and must commit all the same."""
        if self.answer("var", "GIT_COMMITTER_IDENT") and self.answer("var", "GIT_AUTHOR_IDENT"):
            return {}
        return {
            f"GIT_{role}_{part}": value
            for role in ("AUTHOR", "COMMITTER")
            for part, value in STAND_IN.items()
        }

    def commit(self, parents: Sequence[str], changes: Changes, message: str) -> str:
        """The first parent with some changes, as a commit that no branch or file knows of yet."""
        parent = parents[0] if parents else None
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
            *(part for parent in parents for part in ("-p", parent)),
            stdin=message.encode(),
            env=self.identity,
        )

    def merged_text(self, ours: bytes, base: bytes | None, theirs: bytes) -> bytes | None:
        """Two edits of one text together, or None if they clash."""
        with TemporaryDirectory(prefix="lesionscore-") as scratch:
            paths = [Path(scratch, name) for name in ("ours", "base", "theirs")]
            for path, text in zip(paths, (ours, base, theirs), strict=True):
                path.write_bytes(text or b"")
            done = self.call("merge-file", "--stdout", *paths)
        return None if done.returncode else done.stdout

    def merged(self, ours: str, theirs: str, scratch: Path) -> str:
        """The merge of two commits, made away from the user's files, hooks and merge settings."""
        no_hooks = "-c", f"core.hooksPath={os.devnull}"
        self("worktree", "prune")
        self(*no_hooks, "worktree", "add", "--force", "--detach", scratch, ours)
        aside = Git(scratch)
        options = "--no-ff", "--no-gpg-sign", "--no-verify-signatures", "--no-edit"
        message = "Merge the team's changes"
        try:
            done = aside.call(
                *no_hooks, "merge", *options, "-m", message, theirs, env=self.identity
            )
            if not done.returncode:
                return aside.resolve("HEAD")
            if clashes := aside.names("diff", "--name-only", "--diff-filter=U"):
                raise Failure(
                    Message(
                        "Your commits and the Git remote's conflict in {clashes}. Run `git pull "
                        "--no-rebase`, resolve it, commit, and try again.",
                        clashes=", ".join(clashes),
                    )
                )
            raise Failure(
                Message(
                    "Git cannot merge your commits with the remote's: {words}", words=words_of(done)
                )
            )
        finally:
            self("worktree", "remove", "--force", scratch)

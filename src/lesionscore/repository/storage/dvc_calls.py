"""Running DVC's pipeline."""

import os
import subprocess
import sys
from pathlib import Path

from lesionscore.errors import Failure


def repro(
    root: Path, *arguments: str, env: dict[str, str] | None = None, quiet: bool = False
) -> None:
    # The stages say `python`, which must be this one.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    own = {**os.environ, "PATH": path, "SHELL": "/bin/sh", **(env or {})}
    command = [sys.executable, "-m", "dvc", "repro", "--quiet", "--no-run-cache", *arguments]
    sys.stdout.flush()
    if subprocess.run(
        command,
        cwd=root,
        env=own,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL if quiet else None,
    ).returncode:
        raise Failure(
            "The pipeline stopped, and no result was recorded. If no cause stands above, "
            "check the free disk space, or run `dvc repro`."
        )

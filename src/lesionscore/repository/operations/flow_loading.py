"""The repository's flows, from the code that this clone may run.

Prefect finds a scheduled flow as an attribute of this module, and so gets it anew for each run.
"""

import sys
import types
from pathlib import Path
from typing import Any

from lesionscore.formats.files import write_atomically
from lesionscore.repository.storage import approval, dvc_calls, layout, own_edits
from lesionscore.repository.syncing.checkout import Checkout

FLOWS = ("rescore", "watch_examples")


def _folder_in_force(checkout: Checkout) -> Path:
    is_shared = checkout.upstream is not None
    if not (is_shared or approval.unapproved(checkout)):
        return checkout.root / layout.FLOWS  # its own edits are committed when the run begins
    commit = approval.code_in_force(checkout)
    edited = [
        name for name in own_edits.edited_settings(checkout.git) if name.startswith(layout.FLOWS)
    ]
    if not edited and not approval.unapproved(checkout):
        return checkout.root / layout.FLOWS
    copy = checkout.state / "code" / checkout.git("rev-parse", f"{commit}:{layout.FLOWS}")
    for name, data in checkout.git.files(commit, layout.FLOWS).items():
        write_atomically(copy / name, data)
    return copy / layout.FLOWS


def load_flow(checkout: Checkout, name: str) -> Any:
    """Wherever its text comes from, a flow sees itself in the repository's `flows/`."""
    folder = _folder_in_force(checkout)
    module = types.ModuleType(f"lesionscore_flow_{name}")
    module.__file__ = str(checkout.root / layout.FLOWS / f"{name}.py")
    sys.modules[module.__name__] = module
    sys.path.append(str(folder))
    path = folder / f"{name}.py"
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return getattr(module, name)


def __getattr__(name: str) -> Any:
    if name not in FLOWS:
        raise AttributeError(name)
    return load_flow(Checkout(Path.cwd()), name)


def try_flows(root: Path) -> None:
    """Load every flow in a process of its own. Raises `PipelineStopped` if one does not load."""
    env = {"PREFECT_HOME": str(root.parent / "prefect"), "LESIONSCORE_KEEP_LOCAL": "1"}
    with dvc_calls.start(root, __name__, env=env, with_errors=True) as process:
        lines = dvc_calls.follow(process, level=0)
    if process.returncode:
        raise dvc_calls.PipelineStopped(lines, was_shown=False)


if __name__ == "__main__":
    for flow_name in FLOWS:
        __getattr__(flow_name)

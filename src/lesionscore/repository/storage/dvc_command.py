"""DVC's own command, in a process of ours: `python -m … ARGUMENTS`.

DVC reads and writes all of `dvc.lock` after every stage, which is a tenth of its time. Here
it does so once. A run uses the lock only after the last stage.
"""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from lesionscore.errors import describe
from lesionscore.installation import tune_process


def main() -> int:
    """Run the command, and give its exit status."""
    tune_process()
    import dvc.cli
    import dvc.dvcfile

    modify_yaml = dvc.dvcfile.modify_yaml
    documents = dict[str, Any]()
    with ExitStack() as open_files:

        @contextmanager
        def modify_later(path: str, fs: Any = None) -> Iterator[Any]:
            if path not in documents:
                documents[path] = open_files.enter_context(modify_yaml(path, fs=fs))
            yield documents[path]

        dvc.dvcfile.modify_yaml = modify_later
        return int(dvc.cli.main())


if __name__ == "__main__":
    try:
        sys.exit(main())
    except OSError as error:
        sys.exit(describe(error))

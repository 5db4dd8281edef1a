"""What one clone of an evaluation repository holds, and whose it is."""

import os
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING

from lesionscore.errors import Failure, WrongUsage
from lesionscore.installation import repository_around, require_whole_product
from lesionscore.messages import Message
from lesionscore.repository.storage import journal, layout
from lesionscore.repository.storage.git import Git
from lesionscore.repository.storage.ledger import Ledger
from lesionscore.repository.storage.params import Params, load_params, parse_params
from lesionscore.repository.storage.upstream import Upstream

if TYPE_CHECKING:
    from lesionscore.repository.storage.store import Store
    from lesionscore.scoring.examples.rule_cases import CheckedRulebook

KEEP_LOCAL = "LESIONSCORE_KEEP_LOCAL"  # set, nothing goes to the Git remote; the demo sets it


class Clone:
    """It only reads. `syncing.checkout.Checkout` adds the lock, and all that changes the clone."""

    def __init__(self, start: Path, *, may_share: bool = True, actor: str | None = None) -> None:
        root = repository_around(start)
        if root is None or not (root / ".git").exists():
            raise WrongUsage(
                Message(
                    "This is not an evaluation repository. Go to one, or make one with "
                    "`lesionscore init DIR`."
                )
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
        return Ledger.read(self.root, lambda: self.actor)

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
        from lesionscore.scoring.examples.rule_cases import CheckedRulebook

        return CheckedRulebook(self.root / layout.RULES)

    @cached_property
    def store(self) -> "Store":
        """The DVC storage of this repository. It needs the full installation."""
        from lesionscore.repository.storage.store import Store

        require_whole_product()
        return Store(self.root)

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

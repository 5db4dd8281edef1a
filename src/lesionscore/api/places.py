"""Finding the repository and the rules that a path belongs to."""

from pathlib import Path
from typing import TYPE_CHECKING

from lesionscore.inputs.options import Place as Place
from lesionscore.installation import repository_around

if TYPE_CHECKING:
    from lesionscore.repository.syncing.checkout import Checkout
    from lesionscore.scoring.examples.rule_cases import CheckedRulebook


def optional_path(place: Place | None) -> Path | None:
    """The place as a path, or None if there is none."""
    return None if place is None else Path(place)


def rulebook_near(place: Place, rules: Place | None = None) -> "CheckedRulebook":
    """The `rules` folder if given, or else that of the repository.

    The repository is the one around `place` or the working directory.
    """
    from lesionscore.rules.loading import site_rules
    from lesionscore.scoring.examples.rule_cases import CheckedRulebook

    return CheckedRulebook(Path(rules) if rules else site_rules(Path(place), Path()))


def checkout_near(place: Place) -> "Checkout | None":
    """The clone around `place`, or else around the working directory."""
    for root in filter(None, map(repository_around, (Path(place), Path()))):
        if (root / ".git").exists() and (root / "params.yaml").exists():
            from lesionscore.repository.syncing.checkout import Checkout

            return Checkout(root)
    return None


def managed_folder(path: Path) -> Path | None:
    """The folder around a path that a repository's run rewrites and publishes, if there is one."""
    from lesionscore.repository.storage.layout import MANAGED, REPORTS, TEMPLATE_LOCK

    place = path.resolve()
    for folder in (place, *place.parents):
        if (
            folder.name in MANAGED
            and folder.name != REPORTS
            and (folder.parent / TEMPLATE_LOCK).is_file()
        ):
            return folder
    return None


def own_storage(root: Place) -> Path:
    """Where a repository that was given no remote stores its data."""
    from lesionscore.repository.storage.layout import STORAGE

    return Path(root, STORAGE)

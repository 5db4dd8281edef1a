"""`demo`: the example data through the whole pipeline."""

import logging
import shutil
from collections.abc import Iterable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from lesionscore.demo.generator import Example, generate
from lesionscore.demo.images import write_images
from lesionscore.errors import Failure, Rejected, WrongUsage
from lesionscore.formats.files import folder_sha256
from lesionscore.inputs.gates.opening import is_package
from lesionscore.inputs.gates.submission import submission_manifest
from lesionscore.inputs.manifests import parse_name
from lesionscore.language import requested_words
from lesionscore.messages import Message
from lesionscore.repository.intake.push import push
from lesionscore.repository.operations import scaffold
from lesionscore.repository.operations.flows import flow_runner
from lesionscore.repository.records.results import images_of
from lesionscore.repository.run import run_direct
from lesionscore.repository.storage.catalog import Stored
from lesionscore.repository.storage.layout import IMAGES, REPORTS, RULES, is_pushed
from lesionscore.repository.storage.params import CurrentPackage, CurrentSubmission, load_params
from lesionscore.repository.storage.store import entry_of, listing_of
from lesionscore.repository.syncing.checkout import Checkout

log = logging.getLogger(__name__)

FIRST_TRACK = "lung"
FIRST_RESULT = "t1-lung/validation/synthetic/improved"


def stored_entries(folders: list[Path]) -> dict[Path, Stored]:
    """How the catalog names each folder, once it is pushed."""
    entries = {}
    numbers = {
        name.track: name.number
        for name in (parse_name(folder.name) for folder in folders if is_package(folder))
    }
    for folder in folders:
        digest = folder_sha256(folder)
        if is_package(folder):
            path = CurrentPackage(
                parse_name(folder.name).track, "validation", folder.name, digest
            ).path
        else:
            manifest = submission_manifest(folder)
            path = CurrentSubmission(
                manifest.track,
                manifest.set,
                manifest.team,
                manifest.model,
                digest,
                digest,
                numbers[manifest.track],
            ).path
        entries[folder] = entry_of(path, listing_of(folder))
    return entries


def _adopt(checkout: Checkout, folders: list[Path]) -> None:
    """Store the example files that a committed `data.dvc` names. It must name exactly these."""
    entries = stored_entries(folders)
    pushed = {entry for entry in checkout.versions.catalog() if is_pushed(entry.path)}
    if pushed != set(entries.values()):
        raise WrongUsage(
            Message(
                "{root} holds other data than the example. Give the demo a new folder.",
                root=checkout.root,
            )
        )
    for folder, entry in entries.items():
        checkout.store.upload(entry, checkout.store.add(folder))


def run_demo(root: Path, *, direct: bool = False) -> None:
    """Push and score the example data in `root`. With `direct`, Prefect is not used."""
    if not (root / "dvc.yaml").exists():
        scaffold.init(root)
    elif not (root / ".git").exists():
        raise WrongUsage(
            Message("{root} is not a Git clone. Give the demo a new folder.", root=root)
        )
    checkout = Checkout(root, may_share=False)
    with nullcontext(partial(run_direct, checkout)) if direct else flow_runner(checkout) as run:
        _push_example(checkout)
        run()


def _push_example(checkout: Checkout) -> None:
    root = checkout.root
    with TemporaryDirectory(prefix="lesionscore-") as scratch:
        log.info(Message("Making synthetic packages, submissions and images…"))
        example = generate(Path(scratch))
        shutil.copytree(example.rules, root / RULES, dirs_exist_ok=True)
        _add_images(root, example, [FIRST_TRACK])
        if list(checkout.versions.catalog()):
            _adopt(checkout, example.first + example.later)
        # In a repository that has had the demo, the first labels would be a step back.
        if not list(checkout.ledger):
            _push_all(checkout, example.first)
        if len(load_params(root).packages) == 1:
            run_direct(checkout)
            page = root / REPORTS / FIRST_RESULT / requested_words().file_name("report")
            log.info(
                Message(
                    "\nA first report is ready, while the other tracks go on: {path}\n", path=page
                )
            )
        _add_images(root, example, example.lesions.keys() - {FIRST_TRACK})
        _push_all(checkout, example.later)
        try:
            push(checkout, example.rejected)
        except Rejected as rejected:
            log.info(
                Message(
                    "Rejected {rejected}, as intended:\n  {other_rejected}",
                    rejected=example.rejected.name,
                    other_rejected=rejected,
                )
            )
        else:
            raise Failure(
                Message("The example's flawed package was accepted. Check this repository's gates.")
            )


def _add_images(root: Path, example: Example, tracks: Iterable[str]) -> None:
    for track in tracks:
        write_images(root / IMAGES / track / "validation", track, example.lesions[track])
        images_of(root, track, "validation")


def _push_all(checkout: Checkout, folders: list[Path]) -> None:
    for folder in folders:
        log.info(Message("Pushed {title}.", title=push(checkout, folder).title))

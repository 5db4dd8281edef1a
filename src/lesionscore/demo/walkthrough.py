"""`demo`: the example data through the whole pipeline."""

import logging
import shutil
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from lesionscore.demo.generator import generate
from lesionscore.errors import Failure, Rejected, WrongUsage
from lesionscore.formats.files import folder_sha256
from lesionscore.inputs.manifests import parse_name
from lesionscore.inputs.opening import is_package
from lesionscore.inputs.submission import submission_manifest
from lesionscore.repository.intake.push import push
from lesionscore.repository.operations import scaffold
from lesionscore.repository.operations.flows import flow_runner
from lesionscore.repository.run import run_direct
from lesionscore.repository.storage.checkout import Checkout
from lesionscore.repository.storage.layout import DATA, RULES
from lesionscore.repository.storage.params import CurrentPackage, CurrentSubmission, load_params
from lesionscore.repository.storage.store import Listing, listing_of, pointer_text, replacing

log = logging.getLogger(__name__)


def stored_listing(folders: list[Path]) -> Listing:
    """What `data/` holds once the folders are pushed."""
    files: Listing = {}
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
        files = replacing(files, DATA.inner(path), listing_of(folder))
    return files


def _adopt(checkout: Checkout, folders: list[Path]) -> None:
    """Store the example files that a committed `data.dvc` names. It must name exactly these."""
    files = stored_listing(folders)
    committed = checkout.git.read([f"HEAD:{DATA.pointer}"])[0]
    if committed != pointer_text(DATA, files):
        raise WrongUsage(
            f"{checkout.root} holds other data than the example. Give the demo a new folder."
        )
    for folder in folders:
        checkout.store.add(folder)
    checkout.store.upload(DATA, files, files, {})


def run_demo(root: Path, *, direct: bool = False) -> None:
    """Push and score the example data in `root`. With `direct`, Prefect is not used."""
    if not (root / "dvc.yaml").exists():
        scaffold.init(root)
    elif not (root / ".git").exists():
        raise WrongUsage(f"{root} is not a Git clone. Give the demo a new folder.")
    checkout = Checkout(root, may_share=False)
    with nullcontext(partial(run_direct, checkout)) if direct else flow_runner(checkout) as run:
        _push_example(checkout)
        run()


def _push_example(checkout: Checkout) -> None:
    root = checkout.root
    with TemporaryDirectory(prefix="lesionscore-") as scratch:
        log.info("Making synthetic packages and submissions…")
        example = generate(Path(scratch))
        shutil.copytree(example.rules, root / RULES, dirs_exist_ok=True)
        if (root / DATA.pointer).exists():
            _adopt(checkout, example.first + example.later)
        _push_all(checkout, example.first)
        if len(load_params(root).packages) == 1:
            run_direct(checkout, reports=False)
        _push_all(checkout, example.later)
        try:
            push(checkout, example.rejected)
        except Rejected as rejected:
            log.info("Rejected %s, as intended:\n  %s", example.rejected.name, rejected)
        else:
            raise Failure(
                "The example's flawed package was accepted. Check this repository's gates."
            )


def _push_all(checkout: Checkout, folders: list[Path]) -> None:
    for folder in folders:
        log.info("Pushed %s.", push(checkout, folder).title)

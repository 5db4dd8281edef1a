"""The repository's scorer as it is stored: a wheel of its code, and its libraries' versions."""

import base64
import hashlib
import re
from collections.abc import Mapping
from importlib import metadata
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from lesionscore import __version__
from lesionscore.errors import WrongUsage
from lesionscore.fingerprint import imported_version, scorer_version
from lesionscore.formats.archives import inner_path
from lesionscore.formats.files import write_atomically
from lesionscore.installation import SOURCE, template_paths
from lesionscore.messages import Message
from lesionscore.repository.storage.catalog import Stored
from lesionscore.repository.storage.journal import content_of
from lesionscore.repository.storage.layout import SCORERS, STATE
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.rules.names import BUILT_IN

WHEEL = f"lesionscore-{__version__}-py3-none-any.whl"
REQUIREMENTS = "requirements.txt"
PACKAGE = "lesionscore"
APPROVED = f"{STATE}/approved-scorers"
# The `code_sha256` of each published release that stored its scorer. They need no approval.
RELEASES = {"0.2.0": "c308dd93e4bab30f4e3f6348ba3b3378f29ed9aae3401295092f97489de997ab"}


def package_files() -> dict[str, bytes]:
    """This installation's files, by their names in a wheel."""
    paths = {path.relative_to(SOURCE).as_posix(): path for path in sorted(SOURCE.rglob("*"))}
    paths |= {f"template/{name}": path for name, path in template_paths(BUILT_IN).items()}
    return {
        f"{PACKAGE}/{name}": path.read_bytes()
        for name, path in sorted(paths.items())
        if path.is_file() and not re.search(r"(^|/)(__pycache__/|\.)", name)
    }


def wheel_bytes() -> bytes:
    """An installable wheel, made from the running code, since there may be no other copy."""
    about = f"{PACKAGE}-{__version__}.dist-info"
    header = ["Metadata-Version: 2.1", f"Name: {PACKAGE}", f"Version: {__version__}"]
    header += [f"Requires-Dist: {requirement}" for requirement in _requirements_of(PACKAGE)]
    texts = {
        "METADATA": "\n".join(header),
        "WHEEL": "Wheel-Version: 1.0\nGenerator: lesionscore\n"
        "Root-Is-Purelib: true\nTag: py3-none-any",
        "entry_points.txt": "[console_scripts]\nlesionscore = lesionscore.cli.main:main",
    }
    files = package_files() | {
        f"{about}/{name}": f"{text}\n".encode() for name, text in texts.items()
    }
    record = [f"{name},sha256={_record_hash(data)},{len(data)}" for name, data in files.items()]
    files[f"{about}/RECORD"] = "\n".join([*record, f"{about}/RECORD,,\n"]).encode()
    buffer = BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            # A member without a date gives the same bytes on every day.
            archive.writestr(ZipInfo(name), data, ZIP_DEFLATED)
    return buffer.getvalue()


def _record_hash(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")


def _requirements_of(name: str, extra: str = "") -> list[Requirement]:
    try:
        listed = map(Requirement, metadata.requires(name) or [])
    except metadata.PackageNotFoundError:
        return []
    return [
        each for each in listed if each.marker is None or each.marker.evaluate({"extra": extra})
    ]


def library_versions() -> dict[str, str]:
    """The installed version of each library that lesionscore needs, directly or not."""
    seen = set[tuple[str, str]]()
    waiting = [(PACKAGE, "")]
    while waiting:
        for requirement in _requirements_of(*waiting.pop()):
            wanted = {
                (canonicalize_name(requirement.name), extra) for extra in ("", *requirement.extras)
            }
            waiting += wanted - seen
            seen |= wanted
    names = {canonicalize_name(name) for name, _ in seen}
    return {name: version for name in sorted(names) if (version := imported_version(name))}


def differing_libraries(folder: Path) -> list[str]:
    """Each library of a stored scorer that is installed in another version, with both versions."""
    pins = (line.split("==") for line in (folder / REQUIREMENTS).read_text("utf-8").split())
    return [
        Message(
            "{name}: recorded {recorded}, installed {imported_version}",
            name=name,
            recorded=recorded,
            imported_version=imported_version(name) or Message("nothing"),
        )
        for name, recorded in pins
        if imported_version(name) != recorded
    ]


def code_sha256(files: Mapping[str, bytes]) -> str:
    """Of all that a wheel could run. Unlike the fingerprint, no wheel can merely claim it."""
    digest = hashlib.sha256()
    for name in sorted(files):
        digest.update(name.encode() + b"\0" + hashlib.sha256(files[name]).digest())
    return digest.hexdigest()


def files_of_wheel(wheel: Path) -> dict[str, bytes]:
    """Only those of the package. Nothing else of a wheel is ever unpacked."""
    try:
        with ZipFile(wheel) as archive:
            names = [name for name in archive.namelist() if name.startswith(f"{PACKAGE}/")]
            return {name: archive.read(name) for name in names if inner_path(name) == name}
    except BadZipFile:
        raise WrongUsage(
            Message("{wheel} is not a wheel. Give a .whl file, or a checkout.", wheel=wheel)
        ) from None


def _approved(checkout: Checkout) -> set[str]:
    return set((content_of(checkout.root / APPROVED) or b"").decode().split())


def is_approved(checkout: Checkout, files: Mapping[str, bytes]) -> bool:
    """Whether this clone may run some code. One without the test labels may run any."""
    known = {*RELEASES.values(), *_approved(checkout)}
    return not checkout.holds_test_labels or code_sha256(files) in known or files == package_files()


def approve_scorer(checkout: Checkout, files: Mapping[str, bytes]) -> None:
    """Let this clone run some code beside the test labels."""
    hashes = sorted({*_approved(checkout), code_sha256(files)})
    write_atomically(checkout.root / APPROVED, "\n".join(hashes))


def approve_own_scorer(checkout: Checkout) -> None:
    """What has scored beside the test labels may do so again, after an upgrade too."""
    mark = checkout.state / "own-scorer"
    if content_of(mark) != scorer_version().encode():
        approve_scorer(checkout, package_files())
        write_atomically(mark, scorer_version())


def fetch_scorer(checkout: Checkout, scorer: str, target: Path, commit: str | None = None) -> bool:
    """Make the folder `target` from a stored scorer. False if no revision has stored it."""
    path = f"{SCORERS}/{scorer}"
    versions = checkout.versions
    entry = versions.catalog(commit).holding(path)
    entry = entry or next((each for each in versions.still_stored() if each.path == path), None)
    if entry:
        with checkout.scratch_beside() as scratch:
            files = checkout.store.listing(entry, use_cache=False)
            checkout.store.fetch(entry, files, target, scratch, use_cache=False)
    return entry is not None


def may_record(checkout: Checkout) -> bool:
    """Whether this clone runs the repository's scorer. Until one is set, a manager's counts."""
    scorer = checkout.params.scorer
    return scorer == scorer_version() if scorer else checkout.is_managers


def other_scorer_text(checkout: Checkout) -> str:
    """Why a run has recorded nothing, and what to do about it."""
    installed = scorer_version()
    scorer = checkout.params.scorer
    if scorer is None:
        return Message(
            "Nothing was recorded: this repository names no scorer yet. These scores stay in this "
            "clone. A manager names one with `lesionscore upgrade`."
        )
    return Message(
        "Nothing was recorded: this clone's scorer is {own}, and the repository's is {scorer}. "
        "Their code or libraries differ, so these scores stay in this clone. Install that scorer, "
        "or have a manager run `lesionscore upgrade` with this one.",
        own=installed,
        scorer=scorer,
    )


def store_scorer(checkout: Checkout) -> Stored:
    """Upload the running scorer. Git does not name it yet."""
    path = f"{SCORERS}/{scorer_version()}"
    pins = (f"{name}=={version}\n" for name, version in library_versions().items())
    write_atomically(checkout.root / path / WHEEL, wheel_bytes())
    write_atomically(checkout.root / path / REQUIREMENTS, "".join(pins))
    approve_scorer(checkout, package_files())
    return checkout.versions.upload(path, checkout.root / path)


def importable(source: Path, scratch: Path) -> Path | None:
    """The folder to import lesionscore from, for a wheel or a checkout.

    None if that is the code that is running now.
    """
    folder = source.resolve()
    if source.is_file():
        files = files_of_wheel(source)
        folder = scratch
        if files == package_files():
            return None
        for name, data in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
    for candidate in (folder / "src", folder):
        if (candidate / PACKAGE / "__init__.py").is_file():
            return candidate
    raise WrongUsage(
        Message(
            "{source} holds no lesionscore. Give its wheel, or a checkout of its code.",
            source=source,
        )
    )

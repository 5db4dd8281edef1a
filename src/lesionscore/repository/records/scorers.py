"""The scorer that a revision stores: a wheel of the running code, and its libraries' versions."""

import base64
import hashlib
import re
from importlib import metadata
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from lesionscore import __version__
from lesionscore.errors import WrongUsage
from lesionscore.fingerprint import scorer_version
from lesionscore.formats.files import write_atomically
from lesionscore.installation import SOURCE, template_paths
from lesionscore.repository.storage.catalog import Stored
from lesionscore.repository.storage.checkout import Checkout
from lesionscore.repository.storage.layout import SCORERS
from lesionscore.rules.names import BUILT_IN

WHEEL = f"lesionscore-{__version__}-py3-none-any.whl"
REQUIREMENTS = "requirements.txt"
PACKAGE = "lesionscore"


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
    installed = {canonicalize_name(each.name): each.version for each in metadata.distributions()}
    seen, waiting = set[tuple[str, str]](), [(PACKAGE, "")]
    while waiting:
        for requirement in _requirements_of(*waiting.pop()):
            wanted = {
                (canonicalize_name(requirement.name), extra) for extra in ("", *requirement.extras)
            }
            waiting += wanted - seen
            seen |= wanted
    names = {canonicalize_name(name) for name, _ in seen}
    return {name: installed[name] for name in sorted(names & installed.keys())}


def stored_scorer(checkout: Checkout, in_use: set[str]) -> list[Stored]:
    """Upload this scorer, if a result names it and it is not stored yet."""
    catalog = checkout.versions.catalog()
    lacking = {scorer for scorer in in_use if not catalog.holding(f"{SCORERS}/{scorer}")}
    if not lacking - {""} or scorer_version() not in lacking:
        return []
    path = f"{SCORERS}/{scorer_version()}"
    pins = (f"{name}=={version}\n" for name, version in library_versions().items())
    write_atomically(checkout.root / path / WHEEL, wheel_bytes())
    write_atomically(checkout.root / path / REQUIREMENTS, "".join(pins))
    return [checkout.versions.upload(path, checkout.root / path)]


def importable(source: Path, scratch: Path) -> Path | None:
    """The folder to import lesionscore from, for a wheel or a checkout.

    None if that is the code that is running now.
    """
    folder = source.resolve()
    if source.is_file():
        try:
            with ZipFile(source) as archive:
                names = (name for name in archive.namelist() if name.startswith(f"{PACKAGE}/"))
                if {name: archive.read(name) for name in names} == package_files():
                    return None
                archive.extractall(folder := scratch)
        except BadZipFile:
            raise WrongUsage(f"{source} is not a wheel. Give a .whl file, or a checkout.") from None
    for candidate in (folder / "src", folder):
        if (candidate / PACKAGE / "__init__.py").is_file():
            return candidate
    raise WrongUsage(f"{source} holds no lesionscore. Give its wheel, or a checkout of its code.")

"""An upload's files and options, as `push` takes them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from lesionscore.errors import refusal
from lesionscore.formats.archives import inner_path, unpacked
from lesionscore.formats.documents import yaml_text
from lesionscore.formats.files import write_atomically
from lesionscore.hosting.questions import YES, options_in, values_in
from lesionscore.hosting.upload_record import Upload
from lesionscore.hosting.uploads import Uploads
from lesionscore.inputs.manifests import model_named_after
from lesionscore.inputs.options import PLACES, PlainFiles, from_json, stated
from lesionscore.messages import Message
from lesionscore.repository.records.results import images_of


@contextmanager
def files_of(uploads: Uploads, upload: Upload, scratch: Path) -> Iterator[tuple[Path, PlainFiles]]:
    """A path in the options is one inside the upload, and never one of the server's."""
    sent = upload.options
    path = uploads.folder(upload) / upload.name
    beside = {"team": sent.team, "model": sent.model, "set_name": sent.set}
    options = {name: value for name, value in beside.items() if value} | from_json(sent.plain)
    options.setdefault("zip_encoding", sent.zip_encoding)
    if team := upload.sender.team:
        options["team"] = team
    with ExitStack() as unpacking:
        if sent.source or options.keys() & PLACES:
            root = unpacking.enter_context(unpacked(path, parent=scratch))
            path = _inside(root, sent.source or "")
            options |= {name: _inside(root, options[name]) for name in options.keys() & PLACES}
        if upload.answers:
            options |= stated(_answered(uploads.root, upload, scratch))
        yield path, _with_model(stated(options), upload, path)


def _answered(root: Path, upload: Upload, scratch: Path) -> dict[str, Any]:
    options = options_in(upload.answers)
    if values := values_in(upload.answers):
        options["mapping"] = Path(mkdtemp(dir=scratch), "answers.yaml")
        write_atomically(options["mapping"], yaml_text({"values": values}))
    if upload.answers.get("like") == YES:
        options["like"] = images_of(root, upload.about.track, upload.about.set)
    return options


def _with_model(options: PlainFiles, upload: Upload, source: Path) -> PlainFiles:
    """A team sends only predictions, so their file can name the model."""
    if upload.sender.team and options.get("track"):
        return PlainFiles(model=model_named_after(source)) | options
    return options


def _inside(root: Path, name: str) -> Path:
    relative = inner_path(name)
    if relative is None or not (root / relative).exists():
        raise refusal(
            name, Message("it is not part of the upload"), Message("send it with the other files")
        )
    return root / relative

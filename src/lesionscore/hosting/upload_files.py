"""An upload's files and options, as `push` takes them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lesionscore.errors import refusal
from lesionscore.formats.archives import inner_path, unpacked
from lesionscore.hosting.uploads import Upload, Uploads
from lesionscore.inputs.options import PLACES, PlainFiles, from_json, stated
from lesionscore.messages import Message
from lesionscore.sources.opening import model_named_after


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
    if not (sent.source or options.keys() & PLACES):
        yield path, _with_model(stated(options), upload, path)
        return
    with unpacked(path, parent=scratch) as root:
        source = _inside(root, sent.source or "")
        options |= {name: _inside(root, options[name]) for name in options.keys() & PLACES}
        yield source, _with_model(stated(options), upload, source)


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

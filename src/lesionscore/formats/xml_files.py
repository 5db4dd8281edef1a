"""XML documents. Entities are refused, since they can expand without end or read other files."""

import math
import re
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, fromstring

from lesionscore.errors import Unusable, refusal
from lesionscore.formats.files import NAME_THE_ENCODING, read_text
from lesionscore.messages import Message

MAX_XML_BYTES = 2**27
MAX_XML_TAGS = 4_000_000
OPENING_BYTES = 4096


def root_tag(path: Path) -> str:
    """The name of a document's first element, without parsing it."""
    with path.open("rb") as file:
        found = re.search(rb"<([A-Za-z][\w-]*)", file.read(OPENING_BYTES).replace(b"\0", b""))
    return found[1].decode() if found else ""


def read_xml(path: Path, encoding: str | None = None) -> Element:
    """The document's root."""
    text = read_text(path, MAX_XML_BYTES, encoding)
    if text.count("<") > MAX_XML_TAGS:
        cause = Message("it holds over {limit:,} tags, which is past the limit", limit=MAX_XML_TAGS)
        raise refusal(path.name, cause, Message("split it, or check the file"))
    # An entity can only be declared in a DTD. The parser gets this very text, and no bytes.
    if "<!DOCTYPE" in text:
        cause = Message("it declares a DTD or entities, which are not read")
        raise refusal(path.name, cause, Message("delete its DOCTYPE"))
    if "\0" in text:
        raise refusal(
            path.name, Message("it holds NUL bytes: UTF-16 or binary data"), NAME_THE_ENCODING
        )
    try:
        return fromstring(text.lstrip())
    except (ParseError, ValueError) as error:
        cause = Message("it is not valid XML ({error})", error=error)
        raise refusal(path.name, cause, Message("export it again")) from None


def number_in(text: str | None, name: str) -> float:
    """The text of the element or attribute `name`, as a finite number.

    >>> number_in(" 12.5 ", "xmin")
    12.5
    """
    try:
        number = float(text or "")
    except ValueError:
        number = math.nan
    if not abs(number) < 1e7:
        cause = Message("{name} is {text!r}, and not a number", name=name, text=(text or "")[:40])
        raise Unusable(cause, Message("export it again"))
    return number

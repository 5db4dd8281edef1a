"""One value of a per-case JSON file, by its `Source`. Keys are read without regard to case.

Under a strict layout, those in a wrong case have been taken out before.
"""

from typing import Any

from lesionscore.errors import Unusable
from lesionscore.formats.cells import NO, YES, as_number
from lesionscore.inputs.layouts.layout_file import STEP, Source, Sources, sources_of
from lesionscore.messages import Message

LAYOUT_FIX = Message("follow the track's file in layouts/")
MALIGNANT = (*YES, "malignant", "恶性", "positive", "阳性")
BENIGN = (*NO, "benign", "良性", "negative", "阴性")


def _inside(value: Any, key: str) -> Any:
    if value is not None and not isinstance(value, dict):
        raise Unusable(Message("what should hold {key} is not an object", key=key), LAYOUT_FIX)
    matches = (inner for name, inner in (value or {}).items() if name.lower() == key.lower())
    return next(matches, None)


def at(value: Any, path: str) -> Any:
    """What a path names, or None.

    >>> at({"points": [{"type": "edge"}, {"type": "centre", "x": 3}]}, "Points[type=centre].x")
    3
    """
    for step in filter(None, map(STEP.fullmatch, path.split("."))):
        if not step["where"]:
            value = _inside(value, step["key"])
            continue
        chosen = [
            item
            for item in list_at(value, step["key"], LAYOUT_FIX)
            if str(_inside(item, step["where"])).lower() == step["is"].lower()
        ]
        if len(chosen) != 1:
            raise Unusable(
                Message("a lesion has {count} {name} points", count=len(chosen), name=step["is"]),
                Message("give it one"),
            )
        value = chosen[0]
    return value


def list_at(
    value: Any, path: str, fix: str = Message("write [] where nothing was found")
) -> list[Any]:
    """The list that a path names. Anything else is an error."""
    found = at(value, path)
    if not isinstance(found, list):
        raise Unusable(Message("{path} is missing or is not a list", path=path), fix)
    return found


def _first_found(holder: Any, written: Sources) -> tuple[Source, Any]:
    *earlier, last = sources_of(written)
    for source in earlier:
        try:
            if (value := at(holder, source.path)) not in (None, "", {}):
                return source, value
        except Unusable:
            continue
    return last, at(holder, last.path)


def read_values(holder: Any, columns: str, written: Sources) -> dict[str, Any]:
    """The value of a column, or of several that are named with spaces between them."""
    source, value = _first_found(holder, written)
    names = columns.split()
    if len(names) > 1:
        if isinstance(value, dict):
            value = [_inside(value, key) for key in (source.order or columns).split()]
        return _spread(names, value, source)
    if source.order and isinstance(value, list):
        value = _spread(source.order.split(), value, source)
    elif source.confidence:
        value = _positive(value, source.call or "", source.confidence)
    elif source.inner_keys:
        value = _without_prefix(_classes(value, source), source.without_prefix)
    elif source.out_of and value is not None:
        if not 0 <= as_number(value) <= source.out_of:
            raise Unusable(
                Message("{path} is {value}", path=source.path, value=value),
                Message("give it from 0 to {out_of:g}", out_of=source.out_of),
            )
        value = as_number(value) / source.out_of
    return {columns: value}


def _spread(names: list[str], values: Any, source: Source) -> dict[str, Any]:
    if not isinstance(values, list) or len(values) != len(names):
        key = source.path.rpartition(".")[2]
        raise Unusable(
            Message("{key} is not {count} numbers", key=key, count=len(names)),
            Message("write [{names}]", names=", ".join(names)),
        )
    return dict(zip(names, values, strict=True))


def _classes(value: Any, source: Source) -> Any:
    """The probabilities if given, else the plain call. Lobes may nest their segments."""
    if not isinstance(value, dict):
        return value
    given = _inside(value, source.probabilities or "")
    if not isinstance(given, dict) or not given:
        called = _inside(value, source.call or "")
        return "/".join(map(str, called.values())) if isinstance(called, dict) else called
    return flat_shares(given)


def flat_shares(given: dict[str, Any]) -> dict[str, Any]:
    """Each class's probability, where some stand inside their group."""
    nested = {
        outer: inner if isinstance(inner, dict) else {"": inner} for outer, inner in given.items()
    }
    return {
        f"{outer}/{inner}".strip("/"): share
        for outer, parts in nested.items()
        for inner, share in parts.items()
    }


def _without_prefix(value: Any, prefix: str) -> Any:
    if not prefix or value is None:
        return value
    if isinstance(value, dict):
        return {_without_prefix(name, prefix): share for name, share in value.items()}
    text = str(value)
    return text[len(prefix) :] if text.lower().startswith(prefix.lower()) else text


def _positive(value: Any, call: str, confidence: str) -> Any:
    """The probability of the positive class, whatever the call says (THY-9).

    A call without a probability is 1 or 0.
    """
    if isinstance(value, dict) and (probability := _inside(value, confidence)) is not None:
        return as_number(probability)
    stated = str(_inside(value, call) if isinstance(value, dict) else value).lower()
    if stated in (*MALIGNANT, *BENIGN):
        return int(stated in MALIGNANT)
    return None if isinstance(value, dict) else value

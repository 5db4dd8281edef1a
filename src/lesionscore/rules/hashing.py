"""The hash of a rule file's parsed values. A released hash stays the same for ever."""

import hashlib
from collections.abc import Mapping, Sequence

import msgspec

from lesionscore.messages import in_english

# Format 1 hashed these fields even where they held their defaults. Never add to this list.
# Every later field counts only where a file sets it, so a new option changes no earlier hash.
ALWAYS_HASHED = {
    "Rules": ("attributes", "checklist", "clauses", "graph", "score", "source", "values"),
    "Attribute": ("classes", "clause", "metrics", "status"),
    "Edge": ("called", "clause", "only", "status"),
    "Group": ("clause", "status"),
    "Value": ("clause", "status"),
}


def rules_sha256(rules: msgspec.Struct, class_order: Mapping[str, Sequence[str]]) -> str:
    """Comments, layout and the order of keys do not count. The order of classes does."""
    text = msgspec.json.encode(
        [_hashed_part(rules), class_order], order="sorted", enc_hook=in_english
    )
    return hashlib.sha256(text).hexdigest()


def _hashed_part(value: object) -> object:
    if isinstance(value, msgspec.Struct):
        always = ALWAYS_HASHED.get(type(value).__name__, ())
        return {
            field.encode_name: _hashed_part(getattr(value, field.name))
            for field in msgspec.structs.fields(value)
            if field.name in always or getattr(value, field.name) != _default_of(field)
        }
    if isinstance(value, dict):
        return {key: _hashed_part(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_hashed_part(part) for part in value]
    return value


def _default_of(field: msgspec.structs.FieldInfo) -> object:
    if field.default_factory is not msgspec.NODEFAULT:
        return field.default_factory()
    return field.default

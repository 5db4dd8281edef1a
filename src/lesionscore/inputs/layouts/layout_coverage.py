"""Which fields of a per-case JSON file a layout reads, and which it knows nothing of."""

from collections.abc import Iterator
from typing import Any

from lesionscore.inputs.layouts.layout_file import STEP, Layout

Keys = tuple[str, ...]  # a path without its places in lists


def fields_of(value: Any, above: Keys = ()) -> Iterator[Keys]:
    """The path of each value that holds no further key.

    >>> list(fields_of({"a": [{"b": 1}], "c": [1, 2]}))
    [('a', 'b'), ('c',)]
    """
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from fields_of(inner, (*above, key))
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for item in value:
            yield from fields_of(item, above)
    else:
        yield above


class Coverage:
    """A layout's paths, in lower case."""

    def __init__(self, layout: Layout) -> None:
        self._spellings: dict[Keys, str] = {}  # of each path's last key, as the layout has it
        self._selectors: list[Keys] = []  # the keys that choose an item of a list
        self._passed: list[Keys] = [self._keys(path) for path in layout.ignore]
        self._read: list[tuple[Keys, str]] = []
        self._plain: list[tuple[Keys, str]] = []  # a call may stand in place of its object
        for holder, column, source in layout.sources():
            keys = self._keys(f"{holder}.{source.path}")
            for role, inner in source.inner_keys.items():
                self._read.append((self._below(keys, inner), f"{column} {role}"))
            if source.inner_keys:
                self._plain.append((keys, f"{column} call"))
            else:
                self._read.append((keys, column))
            if source.listed_in:
                self._passed.append(self._keys(source.listed_in))

    def _below(self, keys: Keys, key: str) -> Keys:
        self._spellings[(*keys, key.lower())] = key
        return *keys, key.lower()

    def _keys(self, path: str) -> Keys:
        keys: Keys = ()
        for step in filter(None, map(STEP.fullmatch, path.split("."))):
            keys = self._below(keys, step["key"])
            if step["where"]:
                self._selectors.append(self._below(keys, step["where"]))
        return keys

    def with_exact_keys(self, value: Any, miswritten: dict[str, str], above: Keys = ()) -> Any:
        """A document without the keys that are in a wrong case. Those go to `miswritten`."""
        if isinstance(value, list):
            return [self.with_exact_keys(item, miswritten, above) for item in value]
        if not isinstance(value, dict):
            return value
        kept = {}
        for key, inner in value.items():
            keys = (*above, key.lower())
            if keys not in self._spellings:
                kept[key] = inner
            elif self._spellings[keys] == key:
                kept[key] = self.with_exact_keys(inner, miswritten, keys)
            else:
                miswritten[key] = self._spellings[keys]
        return kept

    @property
    def readable(self) -> set[str]:
        """The name of each value that the layout can give."""
        return {name for _, name in self._read}

    def read_from(self, field: Keys) -> set[str]:
        """The names of the values that a field gives."""
        keys = tuple(map(str.lower, field))
        inside = {name for path, name in self._read if keys[: len(path)] == path}
        return inside | {name for path, name in self._plain if keys == path}

    def knows(self, field: Keys) -> bool:
        """Whether a field is read, is ignored on purpose, or is an empty holder of read ones."""
        keys = tuple(map(str.lower, field))
        paths = [*self._passed, *self._selectors, *(path for path, _ in self._read)]
        return any(keys[: len(path)] == path[: len(keys)] for path in paths)

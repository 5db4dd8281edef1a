"""What a repository knows about a result, beyond the result itself."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Context:
    in_repository: bool = False
    versions: list[dict[str, Any]] = field(
        default_factory=list
    )  # the model's recorded scores, oldest first
    rejections: dict[str, int] = field(default_factory=dict)
    registration: dict[str, Any] | None = None
    departures: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    test_runs: list[dict[str, Any]] = field(default_factory=list)

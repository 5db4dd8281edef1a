"""A threshold that a vendor has fixed, as a registration's rule: `fixed=0.4`, `fixed=a:0.4,b:2`."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lesionscore.errors import WrongUsage
from lesionscore.messages import Message
from lesionscore.rules.case_task import finding_name

PREFIX = "fixed="


class FixedThresholds(NamedTuple):
    """`general` holds for all that has none of its own."""

    general: float | None
    of_findings: dict[str, float]

    @classmethod
    def parse(cls, texts: Sequence[str]) -> "FixedThresholds":
        """Each text is a number, or FINDING=NUMBER.

        >>> str(FixedThresholds.parse(["0.40", "Pleural Effusion=2"]))
        'fixed=0.4,pleural_effusion:2.0'
        """
        found = {}
        for text in texts:
            *name, number = re.split("[=:]", text, maxsplit=1)
            try:
                value = float(number)
            except ValueError:
                value = math.nan
            if not math.isfinite(value):
                raise WrongUsage(Message("Write each threshold as a plain number."))
            found[finding_name("".join(name))] = value
        return cls(found.pop("", None), found)

    @classmethod
    def of_rule(cls, rule: str) -> "FixedThresholds | None":
        """None for a rule that chooses its threshold."""
        return cls.parse(rule.removeprefix(PREFIX).split(",")) if rule.startswith(PREFIX) else None

    def __str__(self) -> str:
        general = [] if self.general is None else [repr(self.general)]
        named = (f"{name}:{value!r}" for name, value in sorted(self.of_findings.items()))
        return PREFIX + ",".join([*general, *named])

    def are_kept(self, threshold: float | None, of_findings: Mapping[str, float]) -> bool:
        """Whether a submission states these. One beyond 0 to 1 is stated for each finding."""
        is_spread = bool(of_findings) and not 0 <= (self.general or 0) <= 1
        return (threshold == self.general or (is_spread and threshold is None)) and all(
            of_findings.get(name, threshold) == self.of_findings.get(name, self.general)
            for name in {*of_findings, *self.of_findings}
        )

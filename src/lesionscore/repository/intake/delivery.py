"""What a submission must deliver to use a look at a test set (HID-3)."""

from typing import NamedTuple

from lesionscore.errors import Problem
from lesionscore.inputs.manifests import SUBMISSION_FILE

LEAST_PERCENT = 90


class Delivered(NamedTuple):
    """The numbers that a team may know before it uses a look. A release holds them too."""

    cases: int
    missing: int
    invalid: int

    def __str__(self) -> str:
        return (
            f"Of the {self.cases} cases of the test set, {self.missing} are missing "
            f"and {self.invalid} are invalid."
        )

    def problems(self) -> list[Problem]:
        """One, if too little is delivered.

        >>> [len(Delivered(20, 1, invalid).problems()) for invalid in (1, 2)]
        [0, 1]
        """
        if 100 * (self.cases - self.missing - self.invalid) >= LEAST_PERCENT * self.cases:
            return []
        cause = (
            f"of the {self.cases} cases of the test set, {self.missing} are missing and "
            f"{self.invalid} are invalid, so it delivers under {LEAST_PERCENT}%"
        )
        fix = (
            "deliver every case, also those without a finding, and try the same files on the "
            "validation set, which names each fault; no look has been used"
        )
        return [Problem("policy", SUBMISSION_FILE, cause, fix)]

"""What a submission must deliver to use a look at a test set (HID-3)."""

from typing import NamedTuple

from lesionscore.errors import Problem
from lesionscore.inputs.manifests import SUBMISSION_FILE
from lesionscore.messages import Message

LEAST_PERCENT = 90
NOT_COUNTED = Message(
    "This clone cannot see the test set. Its missing and invalid cases are counted when it is "
    "scored, and no look is used if too many are."
)


class Delivered(NamedTuple):
    """The numbers that a team may know before it uses a look. A release holds them too."""

    cases: int
    missing: int
    invalid: int
    without_rows: int = 0  # in a submission that lists no cases (GEN-6)
    is_counted: bool = True  # otherwise only the length of its list is known
    releases_figures: bool = True

    @property
    def sentences(self) -> list[str]:
        """For the team, before it decides."""
        if not self.is_counted:
            return [NOT_COUNTED]
        sentences: list[str] = [
            Message(
                "Of the {cases} cases of the test set, {missing} are missing and {invalid} are "
                "invalid.",
                cases=self.cases,
                missing=self.missing,
                invalid=self.invalid,
            )
        ]
        if self.without_rows:
            sentences.append(
                Message(
                    "{without_rows} of the cases have no row, and count as having no finding. If "
                    "your model has not processed them all, stop here, and add a cases table.",
                    without_rows=self.without_rows,
                )
            )
        if not self.releases_figures:
            sentences.append(
                Message(
                    "It will get no figure that the team may see: the test set has too few "
                    "patients, or too few of them have a prediction."
                )
            )
        return sentences

    def problems(self) -> list[Problem]:
        """One, if too little is delivered.

        >>> [len(Delivered(20, 1, invalid).problems()) for invalid in (1, 2)]
        [0, 1]
        """
        if 100 * (self.cases - self.missing - self.invalid) >= LEAST_PERCENT * self.cases:
            return []
        cause = Message(
            "of the {cases} cases of the test set, {missing} are missing and {invalid} are "
            "invalid, so it delivers under {least_percent}%",
            cases=self.cases,
            missing=self.missing,
            invalid=self.invalid,
            least_percent=LEAST_PERCENT,
        )
        fix = Message(
            "deliver every case, also those without a finding, and try the same files on the "
            "validation set, which names each fault; no look has been used"
        )
        return [Problem("policy", SUBMISSION_FILE, cause, fix)]

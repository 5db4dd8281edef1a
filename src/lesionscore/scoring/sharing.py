"""What may be shared of a result."""

from typing import Any

LEAST_SHARED_PATIENTS = 5


def without_small_strata(scores: dict[str, Any]) -> dict[str, Any]:
    """A stratum of a few patients is case-level data, and so may be its name."""
    strata = {
        column: {
            value: stratum
            for value, stratum in values.items()
            if stratum["patients"] >= LEAST_SHARED_PATIENTS
        }
        for column, values in scores.get("strata", {}).items()
    }
    return {**scores, "strata": {column: values for column, values in strata.items() if values}}

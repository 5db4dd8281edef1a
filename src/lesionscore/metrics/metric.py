"""A metric is a function of case weights.

The estimate is one column of ones, the bootstrap is many columns of draws, a centre is a column of
zeros and ones, and a paired comparison is one matrix used twice.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lesionscore.geometry.arrays import Bools, Floats, Ints
from lesionscore.metrics.definition import NOT_TESTED, Definition
from lesionscore.metrics.figure import Figure

Result = TypeVar("Result")


class Part:
    """Some of the cases, with what metrics have prepared for those alone."""

    def __init__(self, only: Bools) -> None:
        self.only = only
        self._prepared: dict[Callable[..., Any], Any] = {}

    def once(self, prepare: Callable[[Bools], Result]) -> Result:
        """Share work between the batches of resamples."""
        if prepare not in self._prepared:
            self._prepared[prepare] = prepare(self.only)
        result: Result = self._prepared[prepare]
        return result


class Weights:
    """How often each case counts: one row a case, one column a resample."""

    def __init__(self, cases: Floats, part: Part | None = None) -> None:
        self.cases = cases
        self.part = part  # if there is one, every case outside it has the weight 0
        self._known: dict[Callable[..., Any], Any] = {}
        self._latest: tuple[Any, Any] = None, None

    def once(self, compute: Callable[["Weights"], Result]) -> Result:
        """Share work between metrics, such as a curve between its area and its levels."""
        if compute not in self._known:
            self._known[compute] = compute(self)
        result: Result = self._known[compute]
        return result

    def latest(self, compute: Callable[["Weights"], Result]) -> Result:
        """As `once`, for large arrays: only the latest is kept."""
        if self._latest[0] != compute:
            self._latest = None, None
            self._latest = compute, compute(self)
        result: Result = self._latest[1]
        return result

    def total(self, case: Ints, values: Floats | Bools | None = None) -> Floats:
        """The weighted sum of items' values, or their weighted count."""
        # Not a matrix product: BLAS sums in an order that depends on its threads.
        if len(case) < len(self.cases) // 2:
            amounts = np.ones(len(case)) if values is None else values.astype(np.float64)
            return np.asarray(np.einsum("c,cr->r", amounts, self.cases[case]))
        per_case = np.bincount(case, values, len(self.cases)).astype(np.float64)
        return np.asarray(np.einsum("c,cr->r", per_case, self.cases))

    @classmethod
    def once_each(cls, cases: int) -> "Weights":
        """The weights of the estimate itself."""
        return cls(np.ones((cases, 1)))

    def constant(self, value: float) -> Floats:
        """The same value in every resample."""
        return np.full(self.cases.shape[1], value)


Compute = Callable[[Weights], Floats]


class Ranking(NamedTuple):
    """The items under a ROC curve."""

    case: Ints
    is_positive: Bools
    score: Floats


@dataclass(frozen=True)
class Metric:
    """A definition, bound to the outcomes of one result."""

    definition: Definition
    compute: Compute  # NaN where it is undefined
    sample: Ints  # the case of each item that it rests on; their number is its n
    undefined: str = NOT_TESTED  # the reason to give for a null
    # Where the reference allows a value at all. TOT-1 scores a null as 0 only there.
    testable: Callable[[Weights], Bools] | None = None
    left_out_if_undefined: bool = False
    # Adds what belongs beside the value over all cases, such as a threshold or a curve.
    annotate: Callable[[Figure], None] | None = None
    # An area under a ROC curve is no surer than its smaller class allows: those items' cases.
    rarer_class: Ints | None = None
    # A mean of means is no surer than its smallest parts allow: the cases of each.
    parts: Sequence[Ints] = ()
    mean_of: Sequence[str] = ()  # the names of those parts
    # Of a mean with no upper limit: some cases, and the most that a case like each could score.
    worst: tuple[Ints, Floats] | None = None
    # An error that no resample shows. The interval reaches so much further: down, if negative.
    unshown: Compute | None = None
    ranking: Ranking | None = None  # of an AUC by case, for DeLong's test (DIAG-5)

    @property
    def name(self) -> str:
        return self.definition.name

    def __call__(self, weights: Weights) -> Floats:
        return weights.once(self.compute)


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """A quotient that is NaN where the denominator is 0.

    >>> ratio(np.array([1.0, 1.0]), np.array([4.0, 0.0])).tolist()
    [0.25, nan]
    """
    return np.asarray(numerator / np.where(denominator == 0, np.nan, denominator))


def not_tested(definition: Definition, reason: str = NOT_TESTED) -> Metric:
    """A metric that these labels cannot give."""
    return Metric(
        definition, lambda weights: weights.constant(np.nan), np.empty(0, np.int64), reason
    )


class Tally:
    """Weighted totals of items in ordered bins: one sparse product for all resamples."""

    def __init__(
        self, bins: Ints, count: int, case: Ints, values: Floats | Bools | None = None
    ) -> None:
        amounts = np.ones(len(bins)) if values is None else values.astype(np.float64)
        used = amounts != 0
        places = bins[used].astype(np.int32), case[used].astype(np.int32)
        self._entries: Any = (amounts[used], places)
        self._count = count
        self._matrix: Any = None

    def __call__(self, weights: Weights) -> Floats:
        return np.asarray(self._sparse(len(weights.cases)) @ weights.cases)

    def _sparse(self, cases: int) -> Any:
        if self._matrix is None:
            from scipy.sparse import csr_array

            self._matrix = csr_array(self._entries, shape=(self._count, cases))
            self._entries = None
        return self._matrix

    def items_of(self, only: Bools) -> tuple[Ints, Ints, Floats]:
        """The bin, case and amount of each item of some cases."""
        items = self._sparse(len(only)).tocoo()
        kept = only[items.col]
        return items.row[kept], items.col[kept], items.data[kept]


def rank_bins(values: Floats) -> tuple[Floats, Ints]:
    """The distinct values in rising order, and each item's place. Ties share a bin (GEN-4)."""
    distinct, bins = np.unique(values, return_inverse=True)
    return distinct, bins

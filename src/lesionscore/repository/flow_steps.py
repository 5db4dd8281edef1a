"""A run's steps as Prefect tasks. Every repository's flows import it."""

import logging
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE

from lesionscore.errors import Failure, Passing

Value = TypeVar("Value")
RETRY_AFTER_SECONDS = [2.0, 10.0]


class _ToPrefect(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._logger = get_run_logger()

    def emit(self, record: logging.LogRecord) -> None:
        self._logger.log(record.levelno, "%s", record.getMessage())


def _is_passing(_task: Any, _run: Any, state: Any) -> bool:
    return isinstance(state.data, Passing)


def step(name: str, work: Callable[..., Value], *arguments: object) -> Value:
    """Do some work as a task that shows our log. A failure that may pass is tried again."""

    def logged() -> Value:
        logger = logging.getLogger("lesionscore")
        handler = _ToPrefect()
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
        try:
            return work(*arguments)
        finally:
            logger.removeHandler(handler)

    return task(
        name=name,
        cache_policy=NO_CACHE,
        retries=len(RETRY_AFTER_SECONDS),
        retry_delay_seconds=RETRY_AFTER_SECONDS,
        retry_condition_fn=_is_passing,
    )(logged)()


def show_faults(faults: Mapping[str, str]) -> None:
    """Each becomes a failed task of its own, which stops nothing."""

    def fail(cause: str) -> None:
        raise Failure(cause)

    for name, cause in faults.items():
        task(name="fault", task_run_name=name, cache_policy=NO_CACHE)(fail)(
            cause, return_state=True
        )

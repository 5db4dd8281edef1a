"""Per-case work: here, in local processes or on a Dask cluster, with results cached by content."""

import hashlib
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, wait
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec

from lesionscore.errors import Failure, Passing
from lesionscore.fingerprint import scorer_version
from lesionscore.formats.checked_files import read_checked, write_checked
from lesionscore.formats.records import decode, encode
from lesionscore.installation import tune_process
from lesionscore.messages import Message, in_english
from lesionscore.progress import tracked

Task = TypeVar("Task")
Result = TypeVar("Result")
# A worker takes about a second to start, so shorter jobs are quicker without one.
WORTH_WORKERS_SECONDS = 3.0
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
NO_WORKERS_SECONDS = 60
IN_FLIGHT_PER_WORKER = 8
BULK_IN_MEMORY = 2**24  # bytes. The rest goes to a temporary folder


class WorkerKilled(Failure):
    """One task has killed its worker. Other work may well succeed."""


def content_key(*parts: object) -> str:
    """Names work by everything that it depends on, the scorer included."""
    return hashlib.sha256(
        msgspec.json.encode([scorer_version(), *parts], order="sorted", enc_hook=in_english)
    ).hexdigest()


def end_with(parent: int, clean_up: Callable[[], object] = tuple) -> None:
    """Stop this process if that one is killed, so that no orphan goes on writing."""
    import psutil

    def watch() -> None:
        try:
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.1)
        except psutil.NoSuchProcess:
            pass
        try:
            clean_up()
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _start_worker(parent: int) -> None:
    tune_process()
    end_with(parent)


class Runner:
    """Runs tasks in order. Without `workers`, every core is used once a job proves long enough."""

    def __init__(
        self, workers: int | None = None, scheduler: str | None = None, cache: Path | None = None
    ) -> None:
        self._workers = workers
        self._scheduler = scheduler
        self._cache = cache
        self._executor: Executor | None = None
        self._client: Any = None
        self._in_flight = 0
        self._resources = ExitStack()
        # Without a cache that outlives the runner, records need not go to disk.
        self._in_memory: dict[str, Any] | None = None if cache else {}
        self._bulk: dict[str, bytes] = {}
        self._bulk_bytes = 0
        self.computed = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @property
    def width(self) -> int:
        """How many tasks can run at once."""
        import loky

        if self._scheduler:
            self._start()
            return self._in_flight // IN_FLIGHT_PER_WORKER
        return int(self._workers or loky.cpu_count())

    def map(
        self,
        function: Callable[[Task], Result],
        tasks: Iterable[Task],
        count: int,
        description: str,
    ) -> Iterator[Result]:
        """The result of `function` for each of the `count` tasks, with a progress display."""
        self.computed += count
        try:
            yield from tracked(self._results(function, iter(tasks), count), count, description)
        except Exception as error:
            # Dask is optional, so its error is known by name.
            if not (isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"):
                raise
            self._executor = None
            raise WorkerKilled(
                Message("A worker was killed, perhaps for memory. Run again with fewer --workers.")
            ) from None

    def _results(
        self, function: Callable[[Task], Result], tasks: Iterator[Task], count: int
    ) -> Iterator[Result]:
        pending = deque[Future[Result]]()
        spent = 0.0
        for done, task in enumerate(tasks):
            # The first task pays for imports, so it says nothing about the rest.
            is_long = done > 2 and spent / (done - 1) * (count - done) > WORTH_WORKERS_SECONDS
            if self._scheduler or is_long or (self._workers and count > 1):
                self._start()
            if self._executor is None:
                started = time.perf_counter()
                result = function(task)
                spent += (time.perf_counter() - started) * (done > 0)
                yield result
                continue
            pending.append(self._executor.submit(function, task))
            if len(pending) >= self._in_flight:
                yield self._waited_for(pending.popleft())
        while pending:
            yield self._waited_for(pending.popleft())

    def _waited_for(self, future: Future[Result]) -> Result:
        """Dask waits for ever for a worker, and a run would hold its lock as long."""
        seconds_alone = 0
        while self._client and not wait([future], 1).done:
            try:
                seconds_alone = 0 if self._client.nthreads() else seconds_alone + 1
            except (OSError, RuntimeError):
                seconds_alone = NO_WORKERS_SECONDS
            if seconds_alone >= NO_WORKERS_SECONDS:
                raise Passing(
                    Message(
                        "The Dask scheduler at {scheduler} has no worker left.",
                        scheduler=self._scheduler,
                    )
                )
        return future.result()

    def _start(self) -> None:
        if self._executor or (self._workers == 1 and not self._scheduler):
            return
        if self._scheduler:
            self._executor, workers = self._cluster(self._scheduler)
        else:
            import loky

            workers = self.width
            if workers > 1:
                pool = loky.ProcessPoolExecutor(
                    workers, initializer=_start_worker, initargs=(os.getpid(),), env=ONE_THREAD
                )
                self._executor = self._resources.enter_context(pool)
        self._in_flight = IN_FLIGHT_PER_WORKER * workers

    def _cluster(self, address: str) -> tuple[Executor, int]:
        try:
            from distributed import Client
        except ImportError:
            raise Failure(
                Message("A Dask scheduler needs the `dask` extra: pip install '.[dask]'.")
            ) from None
        try:
            client = self._resources.enter_context(Client(address, set_as_default=False))
            client.wait_for_workers(1, timeout=NO_WORKERS_SECONDS)
            versions = set(client.run(scorer_version, on_error="ignore").values())
        except (OSError, ValueError, ImportError) as error:
            raise Failure(
                Message(
                    "Cannot use the Dask scheduler at {address}: {error}",
                    address=address,
                    error=error,
                )
            ) from None
        if versions != {scorer_version()}:
            raise Failure(
                Message(
                    "Dask's workers run {versions}, not {scorer_version}. Install this release "
                    "there.",
                    versions=versions,
                    scorer_version=scorer_version(),
                )
            )
        self._client = client
        return client.get_executor(pure=False), max(len(client.nthreads()), 1)

    def _folder(self) -> Path:
        if self._cache is None:
            from tempfile import TemporaryDirectory

            self._cache = Path(
                self._resources.enter_context(TemporaryDirectory(prefix="lesionscore-"))
            )
        return self._cache

    def cached(
        self,
        function: Callable[[Task], tuple[Result, bytes]],
        record_type: type[Result],
        keys: Sequence[str],
        task: Callable[[int], Task],
        description: str,
    ) -> list[Result]:
        """Each key's record. `function` gives a small record, and a bulky part for `bulk`."""
        known = ((key, self._record(key, record_type)) for key in keys)
        records = {key: record for key, record in known if record is not None}
        missing = {key: index for index, key in enumerate(keys) if key not in records}
        results = self.map(function, map(task, missing.values()), len(missing), description)
        for (record, bulk), key in zip(results, missing, strict=True):
            if self._in_memory is not None and self._bulk_bytes + len(bulk) <= BULK_IN_MEMORY:
                self._bulk_bytes += len(bulk)
                self._bulk[key] = bulk
            elif bulk:
                write_checked(self._folder() / key[:2] / f"{key}.bulk", bulk)
            if self._in_memory is None:
                write_checked(self._folder() / key[:2] / key, encode(record))
            else:
                self._in_memory[key] = record
            records[key] = record
        return [records[key] for key in keys]

    def _record(self, key: str, record_type: type[Result]) -> Result | None:
        if self._in_memory is not None:
            return self._in_memory.get(key)
        data = read_checked(f"{self._folder()}/{key[:2]}/{key}")
        return None if data is None else decode(data, record_type)

    def bulk(self, key: str) -> bytes | None:
        """The bulky part of a key's work. A cache may be emptied at any time, so it may be gone."""
        if key in self._bulk:
            return self._bulk[key] or None
        return read_checked(self._folder() / key[:2] / f"{key}.bulk")

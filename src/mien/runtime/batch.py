"""One function over many items: in this process, in several, or on a Dask cluster."""

import logging
import multiprocessing
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from threadpoolctl import threadpool_limits

from mien.errors import InputError, MienError, collected_warnings, needs_extra, warn

Item = TypeVar("Item")
Value = TypeVar("Value")
Row = dict[str, Any]
Progress = Callable[[int, int], None]  # gets how many are done, and how many there are

BUNDLE = 16
_MOST_PER_CORE = 4  # processes; a slip such as --jobs 400 must not take all the memory
CRASHED = "its process died, perhaps for want of memory"
PATIENCE = 600.0  # the seconds for which a cluster may have no worker
_POLL = 1.0  # the seconds between two counts of a cluster's workers
_FEWEST_SENT, _SENT_PER_THREAD = 64, 4  # bundles; enough to keep a cluster busy, and to make an adaptive one grow


@dataclass(frozen=True)
class Outcome(Generic[Value]):
    value: Value | None = None
    error: str = ""
    warnings: tuple[str, ...] = ()


def run_batch(
    function: Callable[[Item], Value], items: Sequence[Item], *, jobs: int = 1, scheduler: str | None = None,
    bundle: int = 1,
) -> Iterator[tuple[int, Outcome[Value]]]:  # fmt: skip
    """Yield each item's number and outcome as it finishes. One item's failure or crash never stops another.

    Quick items do best to travel in a `bundle` of several. With several jobs or a scheduler, `function` and the items
    must pickle, and a script must guard its top level with `if __name__ == "__main__"`.
    """
    if jobs < 1:
        raise InputError(f"jobs is {jobs}; it must be 1 or more")
    bundles = deque(range(len(items))[first : first + bundle] for first in range(0, len(items), bundle))
    if scheduler is not None:
        return _on_cluster(function, items, bundles, scheduler)
    if jobs == 1 or len(bundles) <= 1:
        return ((index, _attempt(function, item)) for index, item in enumerate(items))
    return _in_processes(function, items, bundles, min(jobs, len(bundles), _MOST_PER_CORE * (os.cpu_count() or 1)))


def in_order(
    function: Callable[[Item], Value], items: Iterable[Item], *, jobs: int = 1, scheduler: str | None = None,
    bundle: int = BUNDLE,
) -> Iterator[Outcome[Value]]:  # fmt: skip
    """As `run_batch`, with the outcomes in order."""
    early, due = {}, 0
    for index, outcome in run_batch(function, list(items), jobs=jobs, scheduler=scheduler, bundle=bundle):
        early[index] = outcome
        while due in early:
            yield early.pop(due)
            due += 1


def file_outcomes(
    function: Callable[[Path], Value], files: Sequence[Path], *, jobs: int = 1, scheduler: str | None = None,
    progress: Progress | None = None,
) -> Iterator[tuple[Path, Outcome[Value]]]:  # fmt: skip
    """Each file in order, with an outcome whose error does not name it again. Warnings are passed on."""
    # Whole paths, as a cluster's workers may have other working folders.
    outcomes = in_order(function, map(Path.absolute, files), jobs=jobs, scheduler=scheduler)
    for done, (file, outcome) in enumerate(zip(files, outcomes, strict=True), 1):
        for message in outcome.warnings:
            warn(message)
        yield file, Outcome(outcome.value, outcome.error.removeprefix(f"{file.absolute()}: "))
        if progress:
            progress(done, len(files))


def file_rows(
    function: Callable[[Path], Row], files: Sequence[Path], *, jobs: int = 1, scheduler: str | None = None
) -> Iterator[Row]:
    """Each file's row in order, with its `file` and `error`."""
    for file, outcome in file_outcomes(function, files, jobs=jobs, scheduler=scheduler):
        yield (outcome.value or {}) | {"file": str(file), "error": outcome.error}


def _attempt_each(function: Callable[[Item], Value], items: Sequence[Item]) -> list[Outcome[Value]]:
    return [_attempt(function, item) for item in items]


def _attempt(function: Callable[[Item], Value], item: Item) -> Outcome[Value]:
    with collected_warnings() as said:
        try:
            value = function(item)
        except MienError as error:
            return Outcome(error=str(error))
        except Exception as error:  # a fault of ours must not cost the user the rest of the batch
            return Outcome(error=" ".join(f"unexpected {type(error).__name__}: {error}".split()))
    return Outcome(value, warnings=tuple(said))


def _singly(bundle: range) -> list[range]:
    return [range(index, index + 1) for index in bundle]


def _in_processes(
    function: Callable[[Item], Value], items: Sequence[Item], waiting: deque[range], jobs: int
) -> Iterator[tuple[int, Outcome[Value]]]:
    """Each worker has a pool to itself, so a crash names its bundle, whose items are then tried one by one."""
    threads = max(1, (os.cpu_count() or 1) // jobs)

    def worker() -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_worker, (threads,))

    idle = [worker() for _ in range(jobs)]
    running: dict[Future[list[Outcome[Value]]], tuple[range, ProcessPoolExecutor]] = {}
    try:
        while waiting or running:
            while waiting and idle:
                bundle, pool = waiting.popleft(), idle.pop()
                try:
                    running[pool.submit(_attempt_each, function, [items[at] for at in bundle])] = bundle, pool
                except BrokenProcessPool:  # It died while it was idle, which is no item's fault.
                    waiting.appendleft(bundle)
                    idle.append(worker())
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                bundle, pool = running.pop(future)
                crashed = isinstance(future.exception(), BrokenProcessPool)
                idle.append(worker() if crashed else pool)
                if crashed and len(bundle) > 1:
                    waiting.extendleft(reversed(_singly(bundle)))
                else:
                    yield from zip(bundle, [Outcome(error=CRASHED)] if crashed else future.result(), strict=True)
    finally:
        for pool in (*idle, *(pool for _, pool in running.values())):
            pool.shutdown(cancel_futures=True)


def _start_worker(threads: int) -> None:
    """Share the cores, and end with the parent even if that is killed."""
    os.environ.setdefault("MIEN_THREADS", str(threads))
    for library in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):  # for those not yet loaded
        os.environ.setdefault(library, str(threads))
    threadpool_limits(threads)

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()


def _on_cluster(
    function: Callable[[Item], Value], items: Sequence[Item], waiting: deque[range], scheduler: str
) -> Iterator[tuple[int, Outcome[Value]]]:
    """Dask blames every task that a dead worker held, so each of their items is tried again while nothing else runs."""
    with needs_extra("cluster"):
        import distributed
    try:
        client: Any = distributed.Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}; check the address") from error
    running: dict[Future[list[Outcome[Value]]], range] = {}
    suspects, alone = deque[range](), False
    with client:
        pool, counts = client.get_executor(pure=False), _thread_counts(client, scheduler)
        while waiting or suspects or running:
            room = max(_FEWEST_SENT, _SENT_PER_THREAD * next(counts))
            alone = alone if running else bool(suspects)
            queue, most = (suspects, 1) if alone or suspects else (waiting, room)
            while queue and len(running) < most:
                bundle = queue.popleft()
                running[pool.submit(_attempt_each, function, [items[at] for at in bundle])] = bundle
            for future in wait(running, _POLL, FIRST_COMPLETED).done:
                bundle = running.pop(future)
                if future.cancelled():
                    raise _stopped(f"the Dask scheduler at {scheduler} has gone, or has cancelled the work")
                if (failure := future.exception()) is None:
                    yield from zip(bundle, future.result(), strict=True)
                elif (crashed := isinstance(failure, distributed.KilledWorker)) and not alone:
                    suspects += _singly(bundle)
                else:  # The item kills its worker, or the worker lacks mien.
                    cause = CRASHED if crashed else " ".join(f"the cluster failed: {failure}".split())
                    yield from ((index, Outcome(error=cause)) for index in bundle)


def _thread_counts(client: Any, scheduler: str) -> Iterator[int]:
    """The cluster's number of threads, whenever it is asked for. Raises if there have been none for too long."""
    deadline = None
    while True:
        try:
            count = sum(client.nthreads().values()) if client.status == "running" else 0
        except OSError as error:
            raise _stopped(f"the Dask scheduler at {scheduler} has gone") from error
        if count:
            deadline = None
        elif deadline is None:
            deadline = time.monotonic() + PATIENCE
            logging.getLogger("mien").warning(
                f"warning: the Dask cluster at {scheduler} has no worker; waiting up to {PATIENCE:g} seconds for one"
            )
        elif time.monotonic() > deadline:
            raise _stopped(f"the Dask cluster at {scheduler} has had no worker for {PATIENCE:g} seconds")
        counted = time.monotonic()
        yield count
        while count and time.monotonic() < counted + _POLL:
            yield count


def _stopped(cause: str) -> MienError:
    return MienError(f"{cause}; start it again, and repeat the command, with --resume if it has that option")

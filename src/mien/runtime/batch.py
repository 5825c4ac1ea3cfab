"""One function over many items: in this process, in several, or on a Dask cluster."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import partial
from itertools import islice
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


@dataclass(frozen=True)
class Outcome(Generic[Value]):
    value: Value | None = None
    error: str = ""
    warnings: tuple[str, ...] = ()


def run_batch(
    function: Callable[[Item], Value], items: Sequence[Item], *, jobs: int = 1, scheduler: str | None = None
) -> Iterator[tuple[int, Outcome[Value]]]:
    """Yield each item's number and outcome as it finishes. One item's failure never stops another.

    With several jobs or a scheduler, `function` and the items must pickle, and a script must guard
    its top level with `if __name__ == "__main__"`.
    """
    if jobs < 1:
        raise InputError(f"jobs is {jobs}; it must be 1 or more")
    if scheduler is not None:
        return _on_cluster(function, items, scheduler)
    if jobs == 1 or len(items) <= 1:
        return ((index, _attempt(function, item)) for index, item in enumerate(items))
    return _in_processes(function, items, min(jobs, len(items), _MOST_PER_CORE * (os.cpu_count() or 1)))


def in_order(
    function: Callable[[Item], Value], items: Iterable[Item], *, jobs: int = 1, scheduler: str | None = None,
    bundle: int = BUNDLE,
) -> Iterator[Outcome[Value]]:  # fmt: skip
    """As `run_batch`, with the outcomes in order. Quick items do best to travel in bundles."""
    waiting = iter(items)
    bundles, early, due = list(iter(lambda: tuple(islice(waiting, bundle)), ())), {}, 0
    for index, outcome in run_batch(partial(_attempt_each, function), bundles, jobs=jobs, scheduler=scheduler):
        early[index] = outcome.value or [Outcome(error=outcome.error)] * len(bundles[index])
        while due in early:
            yield from early.pop(due)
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


def _in_processes(
    function: Callable[[Item], Value], items: Sequence[Item], jobs: int
) -> Iterator[tuple[int, Outcome[Value]]]:
    """Each worker has a pool to itself, so that a crash names its item and takes no other with it."""
    threads = max(1, (os.cpu_count() or 1) // jobs)

    def worker() -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_worker, (threads,))

    waiting, idle = list(enumerate(items))[::-1], [worker() for _ in range(jobs)]
    running: dict[Future[Outcome[Value]], tuple[int, ProcessPoolExecutor]] = {}
    try:
        while waiting or running:
            while waiting and idle:
                (index, item), pool = waiting.pop(), idle.pop()
                running[pool.submit(_attempt, function, item)] = index, pool
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                index, pool = running.pop(future)
                crashed = isinstance(future.exception(), BrokenProcessPool)
                idle.append(worker() if crashed else pool)
                yield index, Outcome(error=CRASHED) if crashed else future.result()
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
    function: Callable[[Item], Value], items: Sequence[Item], scheduler: str
) -> Iterator[tuple[int, Outcome[Value]]]:
    with needs_extra("cluster"):
        import distributed
    try:
        client: Any = distributed.Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}; check the address") from error
    with client:
        numbers = {client.submit(_attempt, function, item, pure=False): index for index, item in enumerate(items)}
        for future in distributed.as_completed(numbers, loop=client.loop):
            try:
                yield numbers[future], future.result()
            except Exception as error:  # the worker died or lacks mien
                yield numbers[future], Outcome(error=" ".join(f"the cluster failed: {error}".split()))

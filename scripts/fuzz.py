"""Feeds damaged files to our parsers for a span of CPU time, and prints each distinct fault once. Linux only.

    python scripts/fuzz.py gltf ply --seconds 600
    python scripts/fuzz.py gltf --replay 1234 --keep FOLDER

A fault is an exception that is no MienError, a crash, a hang, a great deal of memory, or unsound data that is accepted.
"""

import argparse
import multiprocessing
import resource
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import fuzzing

HANG = 4  # CPU seconds for one input of a few kilobytes
MEMORY = 1 << 30  # bytes of address space, over what the valid files took
NUMBER, ACCEPTED, SECONDS = range(3)


def work(target: str, state, seconds: float, known) -> None:
    """In a process of its own, which a crash or a hang ends."""
    for use, files in fuzzing.seeds(target):  # compiles the kernels, and shows that the seeds are valid
        with tempfile.TemporaryDirectory() as folder:
            fuzzing.run(use, files, Path(folder))
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    for limit, most in ((resource.RLIMIT_AS, used + MEMORY), (resource.RLIMIT_CORE, 0)):
        resource.setrlimit(limit, (most, resource.getrlimit(limit)[1]))
    start = time.process_time() - state[SECONDS]
    while state[SECONDS] < seconds:
        state[NUMBER] += 1
        signal.setitimer(signal.ITIMER_PROF, HANG)
        try:
            with tempfile.TemporaryDirectory() as folder:
                state[ACCEPTED] += fuzzing.attempt(target, int(state[NUMBER]), Path(folder))
        except Exception as error:
            if (place := place_of(error)) not in known:
                known.append(place)
                print(f"{target} {state[NUMBER]:.0f}: {place}: {str(error.__cause__ or error)[:150]!a}", flush=True)
        state[SECONDS] = time.process_time() - start


def place_of(error: Exception) -> str:
    """Its kind, and the last line of ours that it passed."""
    frames = traceback.extract_tb(error.__traceback__)
    last = [frame for frame in frames if "mien" in Path(frame.filename).parts or frame.name.startswith("use_")][-1:]
    return " ".join([type(error).__name__, *(f"{Path(f.filename).name}:{f.lineno} {f.name}" for f in last)])


def fuzz(target: str, first: int, seconds: float) -> int:
    """The number of distinct faults."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager:
        state, known = context.Array("d", [first - 1, 0, 0], lock=False), manager.list()
        while state[SECONDS] < seconds:
            before = state[NUMBER]
            (worker := context.Process(target=work, args=(target, state, seconds, known))).start()
            worker.join()
            if state[NUMBER] == before:
                sys.exit(f"{target}: a valid file was not read")
            if worker.exitcode:
                known.append(kind := "hang" if worker.exitcode == -signal.SIGPROF else f"crash {worker.exitcode}")
                state[SECONDS] += HANG * (kind == "hang")
                print(f"{target} {state[NUMBER]:.0f}: {kind}", flush=True)
        tried, faults = state[NUMBER] + 1 - first, len(set(known))
    print(f"{target}: {tried:.0f} inputs in {seconds:g} s, {state[ACCEPTED]:.0f} accepted, {faults} faults", flush=True)
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("targets", nargs="+", choices=fuzzing.TARGETS)
    parser.add_argument("--seconds", type=float, default=600, help="CPU time for each target")
    parser.add_argument("--first", type=int, default=0, help="the first input's number")
    parser.add_argument("--replay", type=int, help="try only this input, and show its traceback")
    parser.add_argument("--keep", type=Path, help="where a replay leaves its files")
    given = parser.parse_args()
    if given.replay is None:
        sys.exit(bool(sum(fuzz(target, given.first, given.seconds) for target in given.targets)))
    with tempfile.TemporaryDirectory() as folder:
        print("accepted" if fuzzing.attempt(given.targets[0], given.replay, given.keep or Path(folder)) else "refused")


if __name__ == "__main__":
    main()

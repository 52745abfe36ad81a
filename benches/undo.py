"""Measure what undo costs in large repositories and on a large file, against a scripted model. Linux only.

Usage: undo.py BINARY [FILES]...    The default is 10000 and 100000 files.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from speed import BINARY, DONE, Reply, World, call, world

ROUNDS = 5
MIB = 1 << 20

# The replies that the model has yet to give. When there are none, it ends the turn.
pending: deque[Reply] = deque()


@dataclass
class Run:
    """One run of `exec`. Times are in seconds."""

    request_times: list[float]
    started: float
    cpu: float
    peak_mib: float
    stored_mib: float


def replies() -> Iterator[Reply]:
    while True:
        yield pending.popleft() if pending else DONE


def run(place: World, *steps: Reply) -> Run:
    """Run one turn with an empty state folder."""
    pending.extend(steps)
    place.request_times.clear()
    with tempfile.TemporaryDirectory(dir=place.repo.parent) as state:
        env = place.env | {"CODER_TUI_HOME": state}
        quiet = subprocess.DEVNULL
        started = time.monotonic()
        child = subprocess.Popen(
            [BINARY, "exec", "Go."], cwd=place.repo, env=env, stdin=quiet, stdout=quiet, stderr=quiet
        )
        _, child.returncode, usage = os.wait4(child.pid, 0)
        if child.returncode != 0 or pending:
            sys.exit(f"the run failed, with wait status {child.returncode}")
        stored = sum(path.stat().st_blocks * 512 for path in Path(state).rglob("*"))
    return Run(
        list(place.request_times), started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, stored / MIB
    )


def git(place: World, command: str) -> float:
    """Return how long the command took."""
    start = time.monotonic()
    words = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "gc.auto=0", *command.split()]
    subprocess.run(words, cwd=place.repo, env=place.env, check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - start


def edit(path: str, old: str, new: str) -> Reply:
    return call("apply_patch", input=f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch")


def first_read(place: World) -> None:
    runs = [run(place, call("read_file", path="d0/f0.txt")) for _ in range(ROUNDS)]
    launch = statistics.median(one.request_times[0] - one.started for one in runs)
    answer = statistics.median(one.request_times[1] - one.request_times[0] for one in runs)
    print(f"  first request {launch:.3f} s after launch; first read answers in {answer:.3f} s (target 0.1)")
    print(f"  a question stores {max(one.stored_mib for one in runs):.1f} MiB")


def first_write(place: World, label: str) -> None:
    status_times, waits, runs = [], [], []
    for _ in range(ROUNDS):
        git(place, "checkout -q d1/f50.txt")
        git(place, "status")
        status_times.append(git(place, "status"))
        one = run(place, call("shell", command="date +%s.%N > d1/f50.txt"))
        command_started = float((place.repo / "d1/f50.txt").read_text()) - time.time() + time.monotonic()
        waits.append(command_started - one.request_times[0])
        runs.append(one)
    git(place, "checkout -q d1/f50.txt")
    wait = statistics.median(waits)
    status = statistics.median(status_times)
    print(f"  {label}: first writing command starts in {wait:.3f} s; git status takes {status:.3f} s;", end=" ")
    print(f"ratio {wait / status:.1f} (target 3)")
    print(f"    stored {max(one.stored_mib for one in runs):.1f} MiB (target 30),", end=" ")
    print(
        f"CPU {statistics.median(one.cpu for one in runs):.2f} s, peak memory {max(one.peak_mib for one in runs):.0f} MiB"
    )


def later_steps(place: World) -> None:
    commands = [call("shell", command=f"echo {number} > d1/f50.txt") for number in range(31)]
    edits = [edit("d0/f0.txt", str(number), str(number + 1)) for number in range(30)]
    times = run(place, call("read_file", path="d0/f0.txt"), *commands, *edits).request_times
    gaps = [1000 * (later - earlier) for earlier, later in pairwise(times)]
    print(
        f"  later steps: writing command {statistics.median(gaps[2:32]):.1f} ms, edit {statistics.median(gaps[32:]):.1f} ms"
    )
    git(place, "checkout -q d0/f0.txt d1/f50.txt")


def large_repository(files: int) -> None:
    print(f"{files} files")
    with world(files, replies()) as place:
        git(place, "repack -adq")
        os.sync()
        first_read(place)
        first_write(place, "plain")
        later_steps(place)
        (place.repo / ".gitattributes").write_text("* text=auto\n")
        git(place, "add .gitattributes")
        git(place, "commit -qm attributes")
        first_write(place, "with `* text=auto`")


def large_file() -> None:
    with world(1, replies()) as place:
        table = place.repo / "table.py"
        with table.open("w") as file:
            file.writelines(f"v{number} = {number}\n" for number in range(470_000))
        one = run(place, call("read_file", path="table.py"), edit("table.py", "v7 = 7", "v7 = 8"))
        if "v7 = 8\n" not in table.read_text():
            sys.exit("the edit was not made")
        print(f"one-line edit of {table.stat().st_size / 1e6:.1f} MB: peak memory {one.peak_mib:.0f} MiB (target 150)")


if __name__ == "__main__":
    for count in sys.argv[2:] or ["10000", "100000"]:
        large_repository(int(count))
    large_file()

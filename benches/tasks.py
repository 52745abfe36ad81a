"""Time how soon a task sends its first request, and measure the memory that idle tasks take. Linux only.

Usage: tasks.py BINARY
"""

import os
import select
import statistics
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from speed import BINARY, DONE, Reply, World, call, screen, wait_for, world
from views import DEPENDENCY_FILES, PROJECT_FILES, install_dependencies

TASKS = 8


def wait_until(terminal: int, holds: Callable[[], bool]) -> None:
    """Read the screen meanwhile, as the program would otherwise block on it."""
    deadline = time.monotonic() + 120
    while not holds():
        if time.monotonic() > deadline:
            # Closing the terminal ends the program.
            os.close(terminal)
            sys.exit("a task is stuck")
        if select.select([terminal], [], [], 0.005)[0]:
            os.read(terminal, 1 << 16)


def settle(terminal: int) -> None:
    end = time.monotonic() + 3
    wait_until(terminal, lambda: time.monotonic() > end)


def memory_mib(place: World) -> float:
    """Add up the anonymous memory of the program and its helpers. Pages of the binary are shared, and do not count."""
    home = f"CODER_TUI_HOME={place.env['CODER_TUI_HOME']}".encode()
    total = 0
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "exe").samefile(BINARY) and home in (process / "environ").read_bytes():
                total += int((process / "smaps_rollup").read_text().split("Pss_Anon:")[1].split()[0])
        except (OSError, IndexError):
            continue
    return total / 1024


def tasks_with(place: World, file: str, text: str) -> int:
    return sum(text in found.read_text() for found in Path(place.env["CODER_TUI_HOME"], "tasks").glob(f"*/{file}"))


def spawn(place: World, terminal: int, number: int) -> float:
    """Start a task, wait for its whole copy, and return the seconds until its first request."""
    requests = len(place.request_times)
    started = time.monotonic()
    os.write(terminal, f"/spawn Task {number}\r".encode())
    wait_until(terminal, lambda: len(place.request_times) > requests and tasks_with(place, "copy.json", "") > number)
    return place.request_times[requests] - started


def done_tasks(has_dependencies: bool) -> None:
    with world(PROJECT_FILES, [call("shell", command="echo x > new.txt"), DONE] * (1 + TASKS)) as place:
        if has_dependencies:
            install_dependencies(place.repo)
        with screen(place, "--mode", "auto") as terminal:
            wait_for(terminal, "sandbox")
            # The first turn of a process loads what all later ones share, so the main conversation has one.
            os.write(terminal, b"Go.\r")
            wait_for(terminal, "verified")
            (place.repo / "new.txt").unlink()
            settle(terminal)
            before = memory_mib(place)
            waits = []
            for number in range(TASKS):
                waits.append(spawn(place, terminal, number))
                wait_until(terminal, lambda: tasks_with(place, "task.json", '"is_done":true') == len(waits))
            settle(terminal)
            added = memory_mib(place) - before
    files = f"{PROJECT_FILES} files" + (f" and {DEPENDENCY_FILES} of dependencies" if has_dependencies else "")
    print(f"{files}: first request after {statistics.median(waits):.2f} s (slowest {max(waits):.2f} s);", end=" ")
    print(f"{TASKS} tasks that are done add {added:.0f} MiB")


def waiting_tasks() -> None:
    def silence() -> Reply:
        threading.Event().wait()
        yield {}

    with world(PROJECT_FILES, [silence() for _ in range(TASKS)]) as place, screen(place) as terminal:
        wait_for(terminal, "sandbox")
        settle(terminal)
        before = memory_mib(place)
        for number in range(TASKS):
            spawn(place, terminal, number)
        settle(terminal)
        print(f"{TASKS} tasks that wait for the model add {memory_mib(place) - before:.0f} MiB")


if __name__ == "__main__":
    done_tasks(has_dependencies=False)
    done_tasks(has_dependencies=True)
    waiting_tasks()

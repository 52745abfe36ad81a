"""Time a release build from outside, against a scripted model on loopback. Linux only.

Usage: speed.py BINARY [launch | keys | keys_at_rest | output | compress]...
"""

import fcntl
import json
import os
import pty
import random
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import threading
import time
import tty
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import repeat
from pathlib import Path

Reply = Iterable[dict[str, object]]
BINARY = os.path.abspath(sys.argv[1])
KEYS_TIMED = 1000
TARGET_MS = 2
PAGE_UP = "\x1b[5~"
# This follows the cells of every frame.
SHOW_CURSOR = "\x1b[?25h"
MESSAGE = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
DONE: Reply = [{"type": "response.output_item.done", "item": MESSAGE}]


@dataclass
class World:
    repo: Path
    env: dict[str, str]
    request_times: list[float]


def call(tool: str, **arguments: object) -> Reply:
    item = {"type": "function_call", "call_id": str(random.random()), "name": tool, "arguments": json.dumps(arguments)}
    return [{"type": "response.output_item.done", "item": item}]


@contextmanager
def world(files: int, replies: Iterable[Reply]) -> Iterator[World]:
    script, times = iter(replies), list[float]()

    class Handler(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["content-length"]))
            times.append(time.monotonic())
            with suppress(ConnectionError):
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
                for event in next(script, DONE):
                    self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
                self.wfile.write(b'data: {"type": "response.completed"}\n\n')

    with tempfile.TemporaryDirectory() as folder, ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        repo = Path(folder, "repo")
        for number in range(files):
            (repo / f"d{number // 50}").mkdir(parents=True, exist_ok=True)
            (repo / f"d{number // 50}/f{number}.txt").write_text(f"0\nfile {number}\n" + "some text\n" * 100)
        git = "git init -q && git add . && git -c user.name=a -c user.email=a@example.com -c gc.auto=0 commit -qm a"
        subprocess.run(git, shell=True, cwd=repo, check=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {"PATH": os.environ["PATH"], "HOME": folder, "CODER_TUI_HOME": f"{folder}/state", "TERM": "xterm"}
        env |= {"OPENAI_API_KEY": "none", "OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}"}
        yield World(repo, env, times)
        server.shutdown()


def run_exec(place: World) -> int:
    """Return the peak memory in KiB."""
    quiet = subprocess.DEVNULL
    child = subprocess.Popen([BINARY, "exec", "Go."], cwd=place.repo, env=place.env, stdout=quiet, stderr=quiet)
    peak = 0
    while child.poll() is None:
        with suppress(OSError, IndexError):
            peak = int(Path(f"/proc/{child.pid}/status").read_text().split("VmHWM:")[1].split()[0])
        time.sleep(0.05)
    return peak


@contextmanager
def killing(child: subprocess.Popen[bytes]) -> Iterator[subprocess.Popen[bytes]]:
    """Kill `child` however the block ends. `Popen` alone would wait for it for ever."""
    with child:
        try:
            yield child
        finally:
            child.kill()


@contextmanager
def screen(place: World, *args: str, program: Sequence[str] = (BINARY,)) -> Iterator[int]:
    ours, theirs = pty.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 45, 140, 0, 0))
    command = ["setsid", "--ctty", *program, *args]
    with killing(subprocess.Popen(command, cwd=place.repo, env=place.env, stdin=theirs, stdout=theirs)):
        yield ours


def wait_for(terminal: int, text: str) -> None:
    seen = b""
    while text.encode() not in seen:
        if not select.select([terminal], [], [], 60)[0]:
            sys.exit(f"{text} never came to the screen")
        seen = seen[-20:] + os.read(terminal, 1 << 16)


def wait_for_silence(terminal: int, seconds: float) -> None:
    while select.select([terminal], [], [], seconds)[0]:
        os.read(terminal, 1 << 16)


def launch() -> None:
    for files in (5000, 50_000):
        with world(files, []) as place:
            start = time.monotonic()
            with screen(place) as terminal:
                wait_for(terminal, "Conversation")
                print(f"{files} files: first frame {1000 * (time.monotonic() - start):.0f} ms")


def write_session(place: World, messages: int) -> None:
    """Store a session in which every fourth message is followed by an edit and a command with output."""
    folder = Path(place.env["CODER_TUI_HOME"], "sessions/old")
    folder.mkdir(parents=True)
    shown: list[dict[str, object]] = []
    for number in range(messages):
        shown.append({("user_message", "message")[number % 2]: "Some **words** here. " * 12})
        if number % 4 == 3:
            signs = ["context"] * 3 + ["removed"] * 4 + ["added"] * 6 + ["context"] * 3
            code = 'total_{} = round(sum(item.price * {} for item in cart["items"]), 2)  # {}'
            lines = [{"sign": sign, "number": n, "text": code.format(n, number, sign)} for n, sign in enumerate(signs)]
            diff = {"path": "cart.py", "state": "modified", "hunks": [{"lines": lines}], "warnings": []}
            shown.append({"applied": [diff]})
            shown.append({"call_started": {"id": number, "kind": "command", "title": "pytest"}})
            shown.append({"call_finished": {"id": number, "ok": True, "summary": "200 passed", "millis": 900}})
            (folder / f"output-{number}.txt").write_text("tests/test_cart.py::test_total PASSED\n" * 200)
    header: dict[str, object] = {"session": {"format": 1, "id": "old", "root": str(place.repo), "model": "gpt-5.5"}}
    records = [header]
    records.extend({"shown": event} for event in shown)
    (folder / "journal.jsonl").write_text("".join(json.dumps({"at_ms": 0, **record}) + "\n" for record in records))


@contextmanager
def echo_program() -> Iterator[int]:
    """Run `cat` on a terminal of its own. No program can answer a key sooner, so it shows the machine's share."""
    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    with killing(subprocess.Popen(["cat"], stdin=theirs, stdout=theirs)):
        yield ours


@contextmanager
def processors_awake() -> Iterator[None]:
    """Give each processor a loop that yields to all other work. A virtual one that sleeps can take 10 ms to wake."""
    command = [sys.executable, "-c", "import os\nwhile True: os.sched_yield()"]
    with ExitStack() as stack:
        for processor in os.sched_getaffinity(0):
            loop = stack.enter_context(killing(subprocess.Popen(command)))
            os.sched_setaffinity(loop.pid, {processor})
            os.sched_setscheduler(loop.pid, os.SCHED_IDLE, os.sched_param(0))
        yield


def pause_between_keys(terminal: int) -> None:
    deadline = time.monotonic() + random.uniform(0.02, 0.04)
    while select.select([terminal], [], [], max(0, deadline - time.monotonic()))[0]:
        os.read(terminal, 1 << 16)


def time_answer(terminal: int, key: str, answer: str) -> float:
    start = time.monotonic()
    os.write(terminal, key.encode())
    wait_for(terminal, answer)
    return 1000 * (time.monotonic() - start)


def describe(waits: list[float]) -> str:
    percentiles = statistics.quantiles(waits, n=100)
    late = sum(wait >= TARGET_MS for wait in waits)
    return f"median {percentiles[49]:.2f} ms, p99 {percentiles[98]:.2f} ms, {late} late"


def time_keys(terminal: int, label: str, page_up: bool = False) -> None:
    """Time a letter until it is on the screen, or PageUp until the end of its frame. `cat` is timed in turn with it."""
    ours, cats = list[float](), list[float]()
    with echo_program() as cat:
        for number in range(KEYS_TIMED):
            letter = "αβγδ"[number % 4]
            if page_up:
                # The frame that adds syntax colours to the last page must not be taken for the next page's.
                wait_for_silence(terminal, 0.05)
            pause_between_keys(terminal)
            cats.append(time_answer(cat, letter, letter))
            pause_between_keys(terminal)
            key, answer = (PAGE_UP, SHOW_CURSOR) if page_up else (letter, letter)
            ours.append(time_answer(terminal, key, answer))
            os.write(terminal, b"\x15" * (number % 50 == 49))
    print(f"{label}: key to frame, {describe(ours)}; cat, {describe(cats)}")


def keys() -> None:
    print("With the processors kept awake:")
    with processors_awake():
        time_sessions()


def keys_at_rest() -> None:
    print("With the processors free to sleep:")
    time_sessions()


def time_sessions() -> None:
    def stream() -> Reply:
        for number in range(1_000_000):
            time.sleep(0.01)
            yield {"type": "response.output_text.delta", "delta": "streamed " + "\n\n" * (number % 40 == 39)}

    for messages in (0, 10_000):
        with world(1, repeat(stream())) as place:
            write_session(place, messages)
            place.env["COLORTERM"] = "truecolor"
            Path(place.env["CODER_TUI_HOME"], "config.toml").write_text('theme = "dark"\n')
            with screen(place, "resume", "old") as terminal:
                wait_for(terminal, "sandbox")
                if messages:
                    wait_for_silence(terminal, 2)
                    time_keys(terminal, f"{messages} messages, typing below diffs")
                    time_keys(terminal, f"{messages} messages, paging up into unseen diffs", page_up=True)
                os.write(terminal, b"\x15Talk.\r")
                wait_for(terminal, "streamed")
                time_keys(terminal, f"{messages} messages, typing while a reply streams")


def output() -> None:
    for size in (20, 2_000_000_000):
        flood = call("shell", command=f"yes 'a line of output' | head -c {size}; exit 1")
        with world(1, [flood, call("shell", command="sleep 0.2")]) as place:
            print(f"{size} bytes of output: peak memory {run_exec(place) / 1024:.0f} MiB")


def compress() -> None:
    words = ["".join(random.choices("abcdefghijklmnop", k=6)) for _ in range(5000)]
    for megabytes in (1, 10, 20):
        log = "".join(" ".join(random.choices(words, k=10)) + "\n" for _ in range(megabytes * 1_000_000 // 70))
        start = time.monotonic()
        subprocess.run([BINARY, "compress"], input=log.encode(), capture_output=True, check=True)
        print(f"compress {megabytes} MB, no two lines alike: {time.monotonic() - start:.2f} s")


if __name__ == "__main__":
    jobs: list[Callable[[], None]] = [launch, keys, keys_at_rest, output, compress]
    for job in jobs:
        if job.__name__ in sys.argv[2:] or not sys.argv[2:]:
            job()

"""Count the lines that a build masks in published packages, which hold no real secrets.

Usage: masks.py BINARY [--show] PACKAGE_FOLDER...

Each package is the workspace of one `exec` run, in which a scripted model prints all its text files with `cat`.
Private keys are left out, as masking those is right. With --show, the masked lines are printed too.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

MASK = "[MASKED-" + "SECRET]"
# Well within the part of a command's output that is stored whole.
MAX_BYTES_A_COMMAND = 2 << 20


def text_files(package: Path) -> list[Path]:
    found = []
    for path in sorted(package.rglob("*")):
        if path.is_file() and not path.is_symlink() and path.stat().st_size <= MAX_BYTES_A_COMMAND:
            content = path.read_bytes()
            if b"\0" not in content and b"PRIVATE KEY-----\n" not in content:
                found.append(path)
    return found


def write_commands(files: list[Path], folder: Path) -> list[str]:
    """Return commands that together print `files`. The names are in lists, so that no command names a file."""
    batches: list[list[Path]] = [[]]
    size = 0
    for path in files:
        if size > MAX_BYTES_A_COMMAND:
            batches.append([])
            size = 0
        batches[-1].append(path)
        size += path.stat().st_size
    commands = []
    for number, batch in enumerate(batches):
        listing = folder / f"files-{number}"
        listing.write_text("".join(f"{path}\0" for path in batch))
        commands.append(f"xargs -0 cat < {shlex.quote(str(listing))}")
    return commands


def printed_lines(binary: Path, package: Path) -> list[str]:
    """Return the lines of the package as the program stored them, after masking."""
    with tempfile.TemporaryDirectory() as folder:
        commands = iter(write_commands(text_files(package), Path(folder)))

        class Model(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                self.rfile.read(int(self.headers["content-length"]))
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
                if command := next(commands, None):
                    arguments = json.dumps({"command": command})
                    item = {"type": "function_call", "call_id": command, "name": "shell", "arguments": arguments}
                    event = {"type": "response.output_item.done", "item": item}
                    self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
                self.wfile.write(b'data: {"type": "response.completed"}\n\n')

        with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            env = {
                "PATH": os.environ["PATH"],
                "HOME": f"{folder}/home",
                "CODER_TUI_HOME": f"{folder}/state",
                "OPENAI_API_KEY": "none",
                "OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}",
            }
            run = [str(binary), "exec", "Print the files.", "--mode", "bypass"]
            subprocess.run(run, cwd=package, env=env, capture_output=True, check=True)
            server.shutdown()
        outputs = sorted(Path(folder).glob("state/sessions/*/output-*.txt"))
        return [line for output in outputs for line in output.read_text().split("\n")]


def main() -> None:
    binary, *packages = (Path(argument).resolve() for argument in sys.argv[1:] if argument != "--show")
    for package in packages:
        lines = printed_lines(binary, package)
        masked = [line for line in lines if MASK in line]
        print(f"{package.name}: {len(masked)} of {len(lines)} lines masked")
        if "--show" in sys.argv:
            for line in masked:
                print(f"    {line.strip()[:160]}")


if __name__ == "__main__":
    main()

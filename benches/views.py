"""Time how long a copied private view takes to get ready, as the program's log reports it. Linux only.

Usage: views.py BINARY
"""

import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

from speed import BINARY, DONE, Reply, call, world

PROJECT_FILES = 10_000
DEPENDENCY_FILES = 30_000
WARM_TURNS = 9
# The test always fails, so that each turn runs it again on the old code, in a view.
FAILING_TEST = "echo 'not ok 1 - long broken'; exit 1\n"


def install_dependencies(repo: Path) -> None:
    for number in range(DEPENDENCY_FILES):
        folder = repo / f"node_modules/package{number // 40}/lib{number // 10}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"f{number}.js").write_text(f"// file {number}\n" + "exports.value = 1;\n" * 200)


def turn(number: int) -> list[Reply]:
    patch = f"*** Begin Patch\n*** Add File: new{number}.sh\n+echo {number}\n*** End Patch"
    return [call("apply_patch", input=patch), DONE]


def main() -> None:
    turns = range(1 + WARM_TURNS)
    with world(PROJECT_FILES, [reply for number in turns for reply in turn(number)]) as place:
        install_dependencies(place.repo)
        (place.repo / "test.sh").write_text(FAILING_TEST)
        (place.repo / "AGENTS.md").write_text("Test with `sh test.sh`.\n")
        # A file that changed in the last two seconds is copied a second time.
        time.sleep(2.5)
        milliseconds = []
        logged = 0
        for _ in turns:
            command = [BINARY, "exec", "Go.", "--sandbox", "landlock"]
            result = subprocess.run(command, cwd=place.repo, env=place.env, capture_output=True, text=True, check=False)
            logs = "".join(log.read_text() for log in sorted(Path(place.env["CODER_TUI_HOME"], "logs").iterdir()))
            times = re.findall(r"a copied view is ready milliseconds=(\d+)", logs)
            if len(times) == logged:
                sys.exit(f"no view was made:\n{result.stdout}{result.stderr}")
            milliseconds.append(int(times[logged]))
            logged = len(times)
    cold, *warm = milliseconds
    print(f"{PROJECT_FILES} files and {DEPENDENCY_FILES} of dependencies: first view {cold} ms,", end=" ")
    print(f"warm view {statistics.median(warm):.0f} ms (median of {len(warm)}, slowest {max(warm)} ms)")


if __name__ == "__main__":
    main()

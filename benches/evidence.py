"""Compare the hunks that `verify` reports with what each language's coverage tool says, on real changes.

Usage: evidence.py BINARY WORK_FOLDER [PACKAGE...]

A change is the step from one release of a published package to the next. The coverage tools are coverage.py, llvm-cov
and nyc. The PATH must have npm, and llvm-cov and llvm-profdata of rustc's LLVM version. The packages and the other
tools are downloaded into WORK_FOLDER, which must not lie in the system's temp folder.
"""

import ast
import io
import itertools
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tarfile
import time
import urllib.parse
import urllib.request
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Position = tuple[int, int]


@dataclass
class Span:
    """A statement, a block or a function, as a coverage tool counts it. A position is a line and a column."""

    start: Position
    end: Position
    has_run: bool


Coverage = dict[str, list[Span]]


@dataclass
class Ecosystem:
    extension: str
    check: str
    download: Callable[[str, str, Path], None]
    measure: Callable[[Path], Coverage]
    releases: dict[str, str]


def run(command: str, folder: Path) -> str:
    return subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True, check=False).stdout


def unpack(archive: bytes, target: Path) -> None:
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(target.with_name("unpacked"), filter="data")
    next(target.with_name("unpacked").iterdir()).rename(target)


def download_python(name: str, version: str, target: Path) -> None:
    page = f"{os.environ.get('PIP_INDEX_URL', 'https://pypi.org/simple').rstrip('/')}/{name}/"
    links = re.findall(r'href="([^"#]+)', urllib.request.urlopen(page).read().decode())
    link = next(link for link in links if link.endswith(f"-{version}.tar.gz"))
    unpack(urllib.request.urlopen(urllib.parse.urljoin(page, link)).read(), target)


def download_rust(name: str, version: str, target: Path) -> None:
    unpack(urllib.request.urlopen(f"https://static.crates.io/crates/{name}/{name}-{version}.crate").read(), target)
    run("cargo fetch", target)


def download_javascript(name: str, version: str, target: Path) -> None:
    archive = target.with_name(run(f"npm pack --silent {name}@{version}", target.parent).strip())
    unpack(archive.read_bytes(), target)


def measure_python(project: Path) -> Coverage:
    run("PYTHONPATH=src:. coverage run --source . -m pytest -q; coverage json -i -o coverage.json", project)
    coverage: Coverage = {}
    for name, lines in json.loads((project / "coverage.json").read_text())["files"].items():
        known = dict.fromkeys(lines["missing_lines"], False) | dict.fromkeys(lines["executed_lines"], True)
        coverage[name] = []
        for node in ast.walk(ast.parse((project / name).read_text())):
            is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
            if isinstance(node, (ast.stmt, ast.ExceptHandler)) and node.lineno in known:
                span = Span((node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0), True)
                span.has_run = is_docstring or known[node.lineno]
                coverage[name].append(span)
    return coverage


def measure_rust(project: Path) -> Coverage:
    flags = "RUSTFLAGS='-Cinstrument-coverage --cap-lints allow' LLVM_PROFILE_FILE=$PWD/%p.profraw"
    programs = re.findall(r'"executable":"([^"]+)"', run(f"{flags} {CARGO_TEST} --message-format json", project))
    objects = " ".join(f"--object {program}" for program in programs)
    export = f"llvm-profdata merge *.profraw -o all && llvm-cov export --format lcov --instr-profile all {objects}"
    coverage: Coverage = {}
    for record in run(export, project).split("SF:")[1:]:
        coverage[os.path.relpath(record.splitlines()[0], project)] = [
            Span((int(line), 0), (int(line) + 1, 0), int(count) > 0)
            for line, count in re.findall(r"(?m)^DA:(\d+),(\d+)", record)
        ]
    return coverage


def measure_javascript(project: Path) -> Coverage:
    run(f"rm -f .nycrc; nyc --all --reporter json {TAPE}", project)
    coverage: Coverage = {}
    for name, file in json.loads((project / "coverage/coverage-final.json").read_text()).items():
        places = [(place, file["s"][key]) for key, place in file["statementMap"].items()]
        places += [(function["loc"], file["f"][key]) for key, function in file["fnMap"].items()]
        coverage[os.path.relpath(name, project)] = [
            Span((at["start"]["line"], at["start"]["column"]), (at["end"]["line"], at["end"]["column"]), count > 0)
            for at, count in places
        ]
    return coverage


CARGO_TEST = "cargo test --tests"
# What building or packaging adds, and a repository would not hold.
GENERATED = "target Cargo.lock Cargo.toml.orig .cargo_vcs_info.json PKG-INFO *.egg-info"
TAPE = "tape 'test/*.js'"
ECOSYSTEMS = {
    "Python": Ecosystem(
        ".py",
        "PYTHONPATH=src:. python -m pytest -q -p no:cacheprovider",
        download_python,
        measure_python,
        {
            "cachetools": "5.0.0 5.1.0 5.2.0 5.3.0 5.4.0 5.5.0",
            "tabulate": "0.8.7 0.8.9 0.8.10 0.9.0",
            "toolz": "0.11.2 0.12.0 0.12.1",
        },
    ),
    "Rust": Ecosystem(
        ".rs",
        CARGO_TEST,
        download_rust,
        measure_rust,
        {
            "heck": "0.3.1 0.3.3 0.4.0 0.4.1 0.5.0",
            "shlex": "0.1.1 1.0.0 1.1.0 1.2.0",
            "strsim": "0.9.3 0.10.0 0.11.0 0.11.1",
        },
    ),
    "JavaScript": Ecosystem(
        ".js",
        TAPE,
        download_javascript,
        measure_javascript,
        {
            "minimist": "1.1.3 1.2.0 1.2.3 1.2.6 1.2.8",
            "shell-quote": "1.7.2 1.7.4 1.8.0 1.8.1 1.8.2",
            "jsonify": "0.0.0 0.0.1",
            "deep-equal": "1.0.0 1.0.1",
        },
    ),
}


def added_lines(project: Path, name: str) -> set[int]:
    headers = re.findall(r"(?m)^@@ \S+ \+(\d+)(?:,(\d+))?", run(f"git diff --patience -U0 -- '{name}'", project))
    return {int(start) + offset for start, count in headers for offset in range(int(count or 1))}


def state_by_coverage(source: list[str], lines: set[int], spans: list[Span]) -> str | None:
    """Judge each line by the innermost span around its first character. Return None if the tool has nothing to say."""
    results = []
    for number in lines:
        text = source[number - 1]
        if re.match(r"\s*(#|//|/\*|\*|[])};,]*\s*$)", text):
            continue
        position = (number, len(text) - len(text.lstrip()))
        around = [span for span in spans if span.start <= position < span.end]
        if around:
            results.append(max(around, key=lambda span: span.start).has_run)
    if not results:
        return None
    return "exercised" if all(results) else "untested"


def prepare_change(ecosystem: Ecosystem, name: str, old: str, new: str, folder: Path) -> Path:
    """Return a repository with the old release committed and the new one in its working tree."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    ecosystem.download(name, old, folder / "old")
    ecosystem.download(name, new, folder / "new")
    run("git init -q", folder / "old")
    (folder / "old/.git/info/exclude").write_text(GENERATED.replace(" ", "\n"))
    run("git add -A && git -c user.name=B -c user.email=b@example.com commit -qm old", folder / "old")
    run("mv ../old/.git . && git add -AN", folder / "new")
    return folder / "new"


def compare(binary: str, ecosystem: Ecosystem, project: Path, counts: Counter[str], costs: list[float]) -> None:
    started = time.monotonic()
    command = [binary, "verify", "--json", "--check", ecosystem.check]
    report = json.loads(subprocess.run(command, cwd=project, capture_output=True, check=False).stdout)
    with_evidence = time.monotonic() - started
    started = time.monotonic()
    subprocess.run([*command, "--evidence", "false"], cwd=project, capture_output=True, check=False)
    costs.append(with_evidence - (time.monotonic() - started))
    print(f"  {report['verdict']}, {len(report['evidence']['hunks'])} hunks, {with_evidence:.1f} s")

    coverage = ecosystem.measure(project)
    counts["changes"] += 1
    for hunk in report["evidence"]["hunks"]:
        name, state = hunk["path"], hunk["state"]
        if not name.endswith(ecosystem.extension):
            counts[f"other files: {state}"] += 1
            continue
        counts[state] += 1
        expected = None
        if state in ("exercised", "untested") and name in coverage:
            lines = added_lines(project, name) & set(range(hunk["start"], hunk["end"] + 1))
            expected = state_by_coverage((project / name).read_text().split("\n"), lines, coverage[name])
        if expected is not None:
            counts["agree" if state == expected else "disagree"] += 1
        if state == "unknown" or expected not in (None, state):
            print(f"    {name}:{hunk['start']}-{hunk['end']} {state}: {hunk['reason'] or f'the tool says {expected}'}")


def main() -> None:
    binary, work, only = os.path.abspath(sys.argv[1]), Path(sys.argv[2]).resolve(), sys.argv[3:]
    if not work.exists():
        work.mkdir(parents=True)
        run("python3 -m venv python && python/bin/pip install pytest coverage", work)
        run("npm install --prefix . tape@5 nyc@17 garbage", work)
    os.environ["PATH"] = f"{work}/python/bin:{work}/node_modules/.bin:{os.environ['PATH']}"
    os.environ["CODER_TUI_HOME"] = str(work / "state")
    for language, ecosystem in ECOSYSTEMS.items():
        counts: Counter[str] = Counter()
        costs: list[float] = []
        for name, versions in ecosystem.releases.items():
            for old, new in itertools.pairwise(versions.split() if not only or name in only else []):
                print(f"{name} {old} to {new}", flush=True)
                compare(binary, ecosystem, prepare_change(ecosystem, name, old, new, work / "change"), counts, costs)
        if costs:
            print(f"{language}: {dict(sorted(counts.items()))}; median cost {statistics.median(costs):.1f} s")


if __name__ == "__main__":
    main()

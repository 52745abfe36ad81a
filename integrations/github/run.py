"""The GitHub Action's script. It runs `verify` or `exec`, and hands the result to the workflow.

A task, a diff or a test's name may come from anyone. None of them passes through a shell, and all are printed while
the runner's workflow commands are off.
"""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

EXIT_INVALID = 2
# GitHub drops a summary of more than 1 MiB.
MAX_SUMMARY_CHARACTERS = 200_000


class InvalidInput(Exception):
    """Its text is a message for the workflow's author."""


@contextmanager
def plain_log() -> Iterator[None]:
    """Keeps the runner from obeying workflow commands in what is printed meanwhile."""
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    try:
        yield
    finally:
        print(f"\n::{token}::", flush=True)


def install(given: str, scratch: Path) -> Path:
    """Returns a binary that can be run."""
    binary = scratch / "bin/coder-tui"
    if not given:
        if found := shutil.which("coder-tui"):
            return Path(found)
        checkout = Path(__file__).resolve().parents[2]
        manifest = checkout / "Cargo.toml"
        if not manifest.is_file() or 'name = "coder-tui"' not in manifest.read_text().splitlines():
            raise InvalidInput("coder-tui is not on PATH; give a binary or a wheel as the input `binary`.")
        # The build starts in the checkout, so that the project's own Cargo settings and toolchain do not apply.
        build = ["cargo", "install", "--locked", "--path", ".", "--root", str(scratch)]
        subprocess.run(build, cwd=checkout, stderr=sys.stdout, check=True)
        return binary
    binary.parent.mkdir()
    if given.endswith(".whl"):
        with zipfile.ZipFile(given) as wheel:
            names = [name for name in wheel.namelist() if name.endswith(".data/scripts/coder-tui")]
            if not names:
                raise InvalidInput(f"{given} is not a wheel of coder-tui.")
            binary.write_bytes(wheel.read(names[0]))
    else:
        # A file from an artifact has lost its mode.
        shutil.copyfile(given, binary)
    binary.chmod(0o755)
    return binary


def git(folder: Path, *arguments: str, index: Path | None = None) -> bytes:
    variables = {**os.environ, "GIT_INDEX_FILE": str(index)} if index else None
    command = ["git", *arguments]
    return subprocess.run(
        command, cwd=folder, env=variables, stdout=subprocess.PIPE, stderr=sys.stdout, check=True
    ).stdout


def find_base(given: str, folder: Path) -> str:
    """Returns what to verify against, after fetching the history that a shallow checkout lacks."""
    branch = os.environ.get("GITHUB_BASE_REF")
    if not given and not branch:
        raise InvalidInput("Outside a pull request, give `base` to verify against, or a `task`.")
    if git(folder, "rev-parse", "--is-shallow-repository").strip() == b"true":
        head = git(folder, "rev-parse", "HEAD").decode().strip()
        try:
            git(
                folder, "fetch", "-q", "--no-tags", "--unshallow", "origin", "+refs/heads/*:refs/remotes/origin/*", head
            )
        except subprocess.CalledProcessError as error:
            raise InvalidInput("The history cannot be fetched; check out with `fetch-depth: 0`.") from error
    return given or f"origin/{branch}"


def snapshot(folder: Path, scratch: Path) -> str:
    """Returns a tree of the files as they are. The repository's own index is left alone."""
    index = scratch / "index"
    git(folder, "read-tree", "HEAD", index=index)
    git(folder, "add", "--all", index=index)
    return git(folder, "write-tree", index=index).decode().strip()


def flags(inputs: dict[str, str]) -> list[str]:
    def lines(name: str) -> list[str]:
        return [line.strip() for line in inputs.get(name, "").splitlines() if line.strip()]

    result = [f"--{name}={value}" for name in ("check", "model", "max-cost") for value in lines(name)]
    require_tests = inputs.get("require-tests", "").lower()
    if require_tests not in ("true", "false", ""):
        raise InvalidInput("`require-tests` must be true or false.")
    if require_tests == "true":
        result.append("--require-tests")
    return result + lines("arguments")


def append(variable: str, text: str) -> None:
    with open(os.environ[variable], "a", encoding="utf-8") as file:
        file.write(text)


def summarise(text: str) -> None:
    """Puts the end of the text, which has the verdict, on the run's page. Nothing in it can close its code block."""
    if len(text) > MAX_SUMMARY_CHARACTERS:
        text = "…" + text[-MAX_SUMMARY_CHARACTERS:]
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    append("GITHUB_STEP_SUMMARY", f"{fence}text\n{text.rstrip()}\n{fence}\n")


class Run:
    """One run of the program."""

    def __init__(self, inputs: dict[str, str]) -> None:
        self.inputs = inputs
        self.folder = Path(inputs.get("working-directory") or ".")
        self.scratch = Path(tempfile.mkdtemp(prefix="coder-tui-", dir=os.environ["RUNNER_TEMP"]))
        self.text = ""
        self.annotations = ""

    def verify(self) -> int:
        base = find_base(self.inputs.get("base", ""), self.folder)
        exit_code = self.start("verify", f"--base={base}", "--github")
        if parts := re.fullmatch(r"::stop-commands::(\w+)\n(.*)::\1::\n(.*)", self.text, re.DOTALL):
            _, self.text, self.annotations = parts.groups()
        return exit_code

    def carry_out(self, task: str) -> int:
        before = snapshot(self.folder, self.scratch)
        exit_code = self.start("exec", "-", task=task)
        if patch := git(self.folder, "diff-tree", "--patch", "--binary", before, snapshot(self.folder, self.scratch)):
            (self.scratch / "change.patch").write_bytes(patch)
            append("GITHUB_OUTPUT", f"patch={self.scratch / 'change.patch'}\n")
        return exit_code

    def start(self, *arguments: str, task: str = "") -> int:
        path = self.scratch / "report.json"
        options = flags(self.inputs)
        command = [str(install(self.inputs.get("binary", ""), self.scratch)), *arguments, f"--report={path}", *options]
        # The runner reads the two streams apart, so only one of them can be kept in order with `plain_log`.
        result = subprocess.run(
            command, cwd=self.folder, input=task.encode(), stdout=subprocess.PIPE, stderr=sys.stdout, check=False
        )
        self.text = result.stdout.decode(errors="replace")
        if path.is_file() and path.stat().st_size > 0:
            report = json.loads(path.read_bytes())
            append("GITHUB_OUTPUT", f"status={report['status']}\nverdict={report['verdict']}\nreport={path}\n")
        return result.returncode


def main() -> int:
    inputs: dict[str, str] = json.loads(os.environ.pop("CODER_INPUTS"))
    run = Run(inputs)
    task = inputs.get("task", "")
    with plain_log():
        try:
            exit_code = run.carry_out(task) if task.strip() else run.verify()
        except (InvalidInput, OSError, subprocess.CalledProcessError, zipfile.BadZipFile) as error:
            run.text = f"coder-tui: {error}"
            exit_code = EXIT_INVALID
        print(run.text)
    print(run.annotations, end="")
    if run.text:
        summarise(run.text)
    return exit_code


if __name__ == "__main__":
    sys.exit(main())

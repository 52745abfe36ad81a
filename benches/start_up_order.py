"""Print the linker script that puts the code of start-up in one place. docs/packages.md says why.

Usage: start_up_order.py BINARY...

Each BINARY is a release build with its symbols. It is started in a small project, and trace_calls.py notes what runs.
A symbol's name holds hashes that differ from build to build, so the script names functions by a few of their words.
"""

import os
import re
import sys
from collections import defaultdict
from functools import cache, reduce
from itertools import combinations
from operator import and_
from pathlib import Path

import speed
import trace_calls

# Covering one more function of start-up with a pattern is worth taking along this much other code.
BYTES_WORTH_A_FUNCTION = 1000
MAX_WORDS_TRIED = 14
WORDS_IN_SHORT_PATTERN = (1, 2, 3)
PROJECT = {
    ".env": "DB_PASSWORD=plum-orchard-8841\n",
    ".gitignore": ".venv\n",
    ".venv/pyvenv.cfg": "",
    "AGENTS.md": "Be brief.\n",
    "cart.py": "TOTAL = 0\n",
    "shop.toml": "port = 80\n",
}
CLEAR_AND_QUIT = b"\x15\x04"
HEADER = """/* Written by benches/start_up_order.py. It puts the functions that run at start-up side by side. */
SECTIONS {
  .text.start_up : {"""
FOOTER = """    *crt*.o(.text .text.*)
    *blake3*(.text)
  }
} INSERT BEFORE .text;

/* These large tables would otherwise lie among the small constants that start-up reads. */
SECTIONS {
  .rodata.tables : {
    *(.rodata.ts_*)
    *aws_lc*(.rodata .rodata.*)
    *tiktoken_rs*(.rodata .rodata.*)
    *two_face*(.rodata .rodata.*)
  }
} INSERT AFTER .rodata;"""

Words = tuple[str, ...]


def functions_of_start_up(binary: str) -> set[str]:
    """Start twice, as the second start finds the state of the first. It has a config too."""
    names = set[str]()
    with speed.world(3, []) as place:
        for name, text in PROJECT.items():
            (place.repo / name).parent.mkdir(exist_ok=True)
            (place.repo / name).write_text(text)
        tracer, output = os.path.abspath(trace_calls.__file__), place.repo.with_name("names")
        for _ in range(2):
            with speed.screen(place, program=[sys.executable, tracer, str(output), binary]) as terminal:
                speed.wait_for(terminal, "sandbox")
                for keys in (b"Z", CLEAR_AND_QUIT):
                    os.write(terminal, keys)
                    speed.wait_for_silence(terminal, 3)
            names.update(output.read_text().split())
            Path(place.env["CODER_TUI_HOME"], "config.toml").write_text('theme = "dark"\n')
    return names


def words_of(symbol: str) -> Words:
    """Return the identifiers in a name of Rust's v0 mangling, each with the length that stands before it."""
    if not symbol.startswith("_R"):
        return (symbol,)
    words, rest = list[str](), symbol.split(".")[0]
    # Hashes and references to earlier parts of the name have digits too, and end with an underscore.
    while found := re.search(r"[BsLK][0-9a-zA-Z]*_|([1-9]\d*)_?", rest):
        end = found.end() + int(found[1] or 0)
        if found[1]:
            words.append(rest[found.start() : end])
        rest = rest[end:]
    return tuple(words)


class Functions:
    """The functions of the binary. A set of them is an integer with one bit for each, which makes the search quick."""

    def __init__(self, binary: str) -> None:
        rows = trace_calls.functions_in(binary)
        self.names: list[str] = [function.name for function in rows]
        self._with_word = defaultdict[str, int](int)
        self._with_size_bit = [0] * 32
        for index, (_, size, name) in enumerate(rows):
            for word in words_of(name):
                self._with_word[word] |= 1 << index
            for bit in range(32):
                if size >> bit & 1:
                    self._with_size_bit[bit] |= 1 << index

    def matching(self, pattern: Words) -> int:
        return reduce(and_, (self._with_word[word] for word in pattern))

    def total_size(self, functions: int) -> int:
        return sum((functions & having).bit_count() << bit for bit, having in enumerate(self._with_size_bit))


def more_patterns(functions: Functions, wanted_names: set[str], chosen: list[Words]) -> list[Words]:
    """Cover the wanted functions that `chosen` misses, greedily, with few patterns that match little else."""
    indexes = [index for index, name in enumerate(functions.names) if name in wanted_names]
    wanted = uncovered = sum(1 << index for index in indexes)

    @cache
    def cost(pattern: Words) -> float:
        return functions.total_size(functions.matching(pattern) & ~wanted) / BYTES_WORTH_A_FUNCTION

    def worth(pattern: Words) -> float:
        return (functions.matching(pattern) & uncovered).bit_count() - cost(pattern)

    def covered_by(pattern: Words) -> int:
        """`matching` ignores the order of the words, but the linker does not."""
        in_order = re.compile(".*".join(map(re.escape, pattern)))
        ordered = sum(1 << index for index in indexes if in_order.search(functions.names[index]))
        return functions.matching(pattern) & ordered

    for pattern in chosen:
        uncovered &= ~covered_by(pattern)
    patterns = []
    for index in indexes:
        if uncovered >> index & 1 and (words := words_of(functions.names[index])):
            short = [part for count in WORDS_IN_SHORT_PATTERN for part in combinations(words[:MAX_WORDS_TRIED], count)]
            best = max([*short, words], key=worth)
            patterns.append(best)
            uncovered &= ~covered_by(best)
    return patterns


def section_glob(pattern: Words) -> str:
    """The sections of C's functions are named exactly. Only Rust's words begin with a digit."""
    return f".text.*{'*'.join(pattern)}*" if pattern[0][0].isdigit() else f".text.{pattern[0]}"


if __name__ == "__main__":
    patterns = list[Words]()
    for binary in map(os.path.abspath, sys.argv[1:]):
        patterns += more_patterns(Functions(binary), functions_of_start_up(binary), patterns)
    print(HEADER, *(f"    *({glob})" for glob in sorted(map(section_glob, patterns))), FOOTER, sep="\n")

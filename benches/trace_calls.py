"""Run a program, and write down which of its functions ran. Linux on x86-64 only.

Usage: trace_calls.py OUTPUT BINARY

Each function gets a breakpoint that is removed when it is first hit. Valgrind would not do, as the program cannot start
its sandbox under it. OUTPUT gets one name a line, with all the names of a function that has several.
"""

import ctypes
import os
import re
import signal
import struct
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

# These are the kernel's numbers.
TRACEME, PEEKUSER, POKEUSER, CONT, DETACH, SETOPTIONS = 0, 3, 6, 7, 17, 0x4200
FOLLOW_FORK_VFORK_CLONE_AND_EXEC = 0b11110
EVENT_EXEC = 4
ANY_THREAD = 0x40000000
INSTRUCTION_POINTER = 128
AT_ENTRY = 9
BREAKPOINT = b"\xcc"

libc = ctypes.CDLL(None)
libc.ptrace.argtypes = [ctypes.c_long] * 4
libc.ptrace.restype = ctypes.c_long


class Function(NamedTuple):
    address: int
    size: int
    name: str


def functions_in(binary: str) -> list[Function]:
    listing = subprocess.check_output(["nm", "--print-size", binary], text=True)
    rows = re.findall(r"^(\w+) (\w+) [tTwW] (\S+)$", listing, re.MULTILINE)
    return [Function(int(address, 16), int(size, 16), name) for address, size, name in rows]


def swap_byte(thread: int, address: int, byte: bytes) -> bytes:
    with open(f"/proc/{thread}/mem", "r+b", buffering=0) as memory:
        old = os.pread(memory.fileno(), 1, address)
        os.pwrite(memory.fileno(), byte, address)
    return old


def load_offset(process: int, binary: str) -> int:
    """Return how far the program lies from the addresses in its file."""
    facts: dict[int, int] = dict(struct.iter_unpack("QQ", Path(f"/proc/{process}/auxv").read_bytes()))
    with open(binary, "rb") as file:
        entry_in_file: int = struct.unpack("24xQ", file.read(32))[0]
    return facts[AT_ENTRY] - entry_in_file


def trace(binary: str, addresses: set[int]) -> set[int]:
    """Return those of the addresses that were reached."""
    process = os.fork()
    if process == 0:
        libc.ptrace(TRACEME, 0, 0, 0)
        os.execv(binary, [binary])
    os.waitpid(process, 0)
    libc.ptrace(SETOPTIONS, process, 0, FOLLOW_FORK_VFORK_CLONE_AND_EXEC)
    offset = load_offset(process, binary)
    first_bytes = {address + offset: swap_byte(process, address + offset, BREAKPOINT) for address in addresses}
    libc.ptrace(CONT, process, 0, 0)
    reached = set[int]()
    while True:
        thread, status = os.waitpid(-1, ANY_THREAD)
        event = status >> 16
        if not os.WIFSTOPPED(status):
            if thread == process:
                return reached
        elif event == EVENT_EXEC:
            libc.ptrace(DETACH, thread, 0, 0)
        elif event or os.WSTOPSIG(status) == signal.SIGSTOP:
            libc.ptrace(CONT, thread, 0, 0)
        elif os.WSTOPSIG(status) == signal.SIGTRAP:
            address = libc.ptrace(PEEKUSER, thread, INSTRUCTION_POINTER, 0) - len(BREAKPOINT)
            reached.add(address - offset)
            swap_byte(thread, address, first_bytes[address])
            libc.ptrace(POKEUSER, thread, INSTRUCTION_POINTER, address)
            libc.ptrace(CONT, thread, 0, 0)
        else:
            libc.ptrace(CONT, thread, 0, os.WSTOPSIG(status))


if __name__ == "__main__":
    output, binary = sys.argv[1:]
    functions = functions_in(binary)
    reached = trace(binary, {function.address for function in functions})
    Path(output).write_text("".join(f"{function.name}\n" for function in functions if function.address in reached))

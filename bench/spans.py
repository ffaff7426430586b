# SPDX-License-Identifier: BSD-3-Clause
"""How long the Guardian keeps a core, and how long it keeps the others waiting. spans.c does the counting."""

import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypedDict

from bench import OUT, BenchError, guests
from bench.host import make, say
from bench.log import Record
from bench.readers import check_run, expect
from bench.symbols import Elf
from bench.workloads import LOCKING, MODES, SPANNED, WORKLOADS

PLUGIN = OUT / "spans.so"
# The windows in which a workload does the work that it is named for
WINDOWS = ("steady", "return")
FUNCTIONS_KEPT = 5

# Gives the function at an address.
Namer = Callable[[int], str]


class Span(TypedDict):
    """One workload in one mode. Each `_in` gives the instructions of the busiest functions."""

    longest_call: int
    longest_call_from: str
    longest_call_in: dict[str, int]
    # Of the instructions at EL3. Only for the workloads in LOCKING.
    locked_share: float | None
    # By the function that took the lock
    locked_in: dict[str, int]


class Measured(NamedTuple):
    # By workload, then mode
    spans: dict[str, dict[str, Span]]
    failures: list[str]


def _by_function(tallies: Iterable[str], name_of: Namer) -> Counter[str]:
    functions: Counter[str] = Counter()
    for address, count in (tally.split(":") for tally in tallies):
        functions[name_of(int(address, 16))] += int(count)
    return functions


def _locked(lines: list[str], record: Record, name_of: Namer) -> tuple[int, Counter[str]]:
    """The instructions at EL3 in the record's windows: all of them, and those under a machine-wide lock."""
    reports = [number for number, line in enumerate(lines) if line == "report"]
    expect(len(reports) == len(record.windows), f"the plugin saw {len(reports)} of {len(record.windows)} windows")
    total, locked = 0, Counter[str]()
    for report, (label, window) in zip(reports, record.windows, strict=True):
        if label in WINDOWS:
            # A window names its two samples by counting back from its report.
            samples = [line.split()[1:] for line in lines[:report] if line.startswith("sample ")]
            before, after = samples[window["from_mark"]], samples[window["to_mark"]]
            # To start a sensitive process takes the lock of the images. An ordinary one may take no lock.
            expect(record.mode != "sensitive" or len(after) > 1, "the firmware does not mark its locks")
            total += int(after[0]) - int(before[0])
            locked += _by_function(after[1:], name_of) - _by_function(before[1:], name_of)
    expect(total > 0, "nothing ran at EL3")
    return total, locked


def read(lines: list[str], record: Record, name_of: Namer) -> Span:
    """`lines` are what the plugin wrote while the record's workload ran."""
    check_run(record)
    WORKLOADS[record.name].read(record)
    expect("unbalanced" not in lines, "a call ended with a machine-wide lock or a public-key operation open")
    calls = [line.split()[1:] for line in lines if line.startswith("longest ")]
    expect(bool(calls), "the plugin saw no call")
    length, smc, *blocks = calls[-1]
    total, locked = _locked(lines, record, name_of) if record.name in LOCKING else (0, Counter())
    return Span(
        longest_call=int(length),
        longest_call_from=name_of(int(smc, 16)),
        longest_call_in=dict(_by_function(blocks, name_of).most_common(FUNCTIONS_KEPT)),
        locked_share=locked.total() / total if total else None,
        locked_in=dict(locked.most_common(FUNCTIONS_KEPT)),
    )


def compute(boots: dict[str, tuple[list[Record], str]], names: Iterable[str], name_of: Namer) -> Measured:
    """Each mode's boot gave records, and the plugin's output. That has a boundary before and after each workload."""
    measured = Measured({name: {} for name in names}, [])
    for mode, (records, output) in boots.items():
        parts = output.split("boundary\n")[1:-1]
        finished = {record.name: (part.splitlines(), record) for part, record in zip(parts, records, strict=False)}
        for name, spans in measured.spans.items():
            try:
                expect(name in finished, "it did not finish")
                spans[mode] = read(*finished[name], name_of)
            except BenchError as error:
                measured.failures.append(f"spans of {name}, {mode}: {error}")
    return measured


def _boot(guest: guests.Guest) -> tuple[list[Record], str]:
    _, start, size = Elf(guest.bl31).segments[0]
    records = []
    with tempfile.NamedTemporaryFile(dir=OUT) as file:
        for record in guest.run("-plugin", f"{PLUGIN},out={file.name},start={start:#x},end={start + size:#x}"):
            records.append(record)
            say(f"Followed {record.name}, {record.mode}")
        return records, Path(file.name).read_text()


def run() -> Measured:
    planned = [guests.Guest(mode, [WORKLOADS[name] for name in SPANNED]) for mode in MODES[1:]]
    guests.build(planned)
    make(str(PLUGIN))
    say("Following the Guardian's calls and locks")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        boots = dict(zip(MODES[1:], pool.map(_boot, planned), strict=True))
    files = Elf(planned[0].bl31), Elf(planned[0].vmlinux)

    def name_of(address: int) -> str:
        # The only smc outside them is in the vectors of a sensitive thread.
        return next((elf.function(address) for elf in files if elf.holds(address)), "an exception")

    return compute(boots, SPANNED, name_of)

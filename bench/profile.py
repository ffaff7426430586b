# SPDX-License-Identifier: BSD-3-Clause
"""Exact instruction counts by function, for one window of one workload."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from bench import BUILD, OUT, TOP, BenchError, guests, stage
from bench.host import make, say
from bench.log import Fields, Record
from bench.readers import check_run
from bench.symbols import Elf, UserCode
from bench.workloads import Workload

SHOWN = 25
KERNEL_SPACE = 1 << 63

# For each block, by address and code, how often each of its instructions ran
Blocks = dict[tuple[int, bytes], list[int]]


def blocks_in(lines: list[str], report: int, window: Fields) -> Blocks:
    """A window names its two samples by counting back from its report."""
    reports = [number for number, line in enumerate(lines) if line == "report"]
    samples = [number for number, line in enumerate(lines[: reports[report]]) if line == "sample"]
    # A sample is followed by what ran before it.
    samples.append(reports[report])
    blocks: Blocks = {}
    for line in lines[samples[window["from_mark"]] : samples[window["to_mark"]]]:
        if line not in ("sample", "report"):
            address, code, *counts = line.split()
            key = int(address, 16), bytes.fromhex(code)
            earlier = blocks.get(key, [0] * len(counts))
            blocks[key] = [old + int(new) for old, new in zip(earlier, counts, strict=True)]
    return blocks


def _operations(workload: Workload, record: Record, label: str, window: Fields) -> float:
    cost = workload.read(record)["cost"]
    if label == "loop":
        return window["time"] / cost
    # ab's requests are one run of a program.
    return window["server"] / cost if window["server"] else window["operations"]


def _instructions(guest: guests.Guest, blocks: Blocks, user: UserCode) -> Iterator[tuple[str, str, int, int]]:
    """Level, function, address in its file, and count."""
    bl31, linux = Elf(guest.bl31), Elf(guest.vmlinux)
    for (address, code), counts in sorted(blocks.items(), key=lambda block: -len(block[0][1])):
        elf, prefix = None, ""
        if address >= KERNEL_SPACE:
            level, elf = "Kernel", linux if linux.holds(address) else None
        elif bl31.holds(address, code):
            level, elf = "EL3", bl31
        elif found := user.locate(address, code):
            level, (elf, address), prefix = "EL0", found, f"{found[0].path.name}: "
        else:
            level = "Elsewhere"
        for index, count in enumerate(counts):
            at = address + 4 * index
            yield level, prefix + elf.function(at) if elf else f"(page {at >> 12 << 12:#x})", at, count


def _summary(functions: Counter[tuple[str, str]], operations: float, shown: int | None) -> str:
    text = ""
    for level in ("EL3", "Kernel", "EL0", "Elsewhere"):
        rows = [(name, count) for (where, name), count in functions.most_common() if where == level]
        if rows:
            rest = [row for row in rows[:shown] if shown is None or row[1] > functions.total() / 2000]
            for name, count in [(f"== {level}", sum(count for _, count in rows)), *rest]:
                text += f"{count / operations:15,.1f} {count / functions.total():6.1%}  {name[:140]}\n"
            text += "\n"
    return text


def run(workload: Workload, mode: str, label: str) -> str:
    if mode not in workload.modes:
        raise BenchError(f"{workload.name} runs only as sensitive")
    guest = guests.Guest(mode, [workload])
    guests.build([guest])
    make(str(OUT / "profiler.so"))
    say(f"Profiling {workload.name}, {mode}")
    with tempfile.TemporaryDirectory(dir=OUT) as folder:
        counts, tree = Path(folder, "counts"), Path(folder, "files")
        records = list(guest.run("-plugin", f"{OUT}/profiler.so,out={counts}"))
        if not records:
            raise BenchError("the guest ran nothing")
        record = records[0]
        check_run(record)
        labels = [name for name, _ in record.windows]
        label = "loop" if label == "steady" and "loop" in labels else label
        window = record.window(label)
        # Counted from the end, as the suite drops the windows of a warm-up.
        blocks = blocks_in(counts.read_text().splitlines(), -1 - labels[::-1].index(label), window)

        stage.stage(tree, [workload], adapted=False)
        paths = [*tree.rglob("*"), *(BUILD / "trampolines").glob("*")]
        user = UserCode([path for path in paths if _is_elf(path)])
        functions: Counter[tuple[str, str]] = Counter()
        addresses: Counter[tuple[str, str, int]] = Counter()
        for level, function, address, count in _instructions(guest, blocks, user):
            functions[level, function] += count
            addresses[level, function, address] += count

    operations = _operations(workload, record, label, window)
    title = (
        f"{workload.name}, {mode}: {functions.total() / operations:,.1f} instructions a {workload.operation}, over"
        f" {operations:,.0f} ({functions.total():,} counted, {window['time']:,} by the guest's clock)\n\n"
    )
    base = OUT / "profiles" / f"{workload.name}-{mode}"
    base.parent.mkdir(exist_ok=True)
    base.with_suffix(".txt").write_text(title + _summary(functions, operations, None))
    with base.with_suffix(".tsv").open("w") as file:
        for (level, function, address), count in sorted(addresses.items()):
            file.write(f"{level}\t{address:x}\t{count / operations:.3f}\t{function}\n")
    return (
        title
        + _summary(functions, operations, SHOWN)
        + f"Every function is in {base.relative_to(TOP)}.txt, and every instruction in .tsv.\n"
    )


def _is_elf(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"

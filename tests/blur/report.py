#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Reads NAME.trace, from the profiler, and NAME.facts, which the program printed.

Writes NAME.vcd and NAME.png, and prints what the trace gives away. For a picture it also writes NAME-outline.png.
"""

import argparse
import statistics
import struct
import zlib
from collections import Counter
from pathlib import Path

PAGE = 4096
BLACK, GREY, WHITE = 0, 190, 255
PLOT_EVENTS, PLOT_WIDTH, ROW_HEIGHT, BLOCK_SIZE = 300, 1200, 12, 16
FAULTS, PREFETCH = "xrw", "p"

Event = tuple[str, int]


def read_trace(path: Path) -> list[Event]:
    trace = [(kind, int(page, 16)) for kind, page in map(str.split, path.read_text().splitlines())]
    if not trace or any(kind not in FAULTS + PREFETCH for kind, _ in trace):
        raise SystemExit(f"{path} is not a whole record of faults")
    return trace


def write_vcd(path: Path, trace: list[Event]) -> None:
    """A wire for each page, which is high during an event on it. Time counts events."""
    codes = {page: f"p{number}" for number, page in enumerate(sorted({page for _, page in trace}))}
    lines = ["$timescale 1 ns $end", "$scope module pages $end", "$var wire 1 f is_fault $end"]
    lines += [f"$var wire 1 {code} page_{page:x} $end" for page, code in codes.items()]
    lines += ["$upscope $end", "$enddefinitions $end", "#0", "$dumpvars", "0f"]
    lines += [*(f"0{code}" for code in codes.values()), "$end"]
    for time, (kind, page) in enumerate(trace):
        lines += [f"#{2 * time + 1}", f"{int(kind in FAULTS)}f", f"1{codes[page]}"]
        lines += [f"#{2 * time + 2}", f"0{codes[page]}"]
    path.write_text("\n".join(lines) + "\n")


def write_png(path: Path, rows: list[list[int]], across: int, down: int) -> None:
    """Each value is the grey of a rectangle of this size."""

    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">2I5B", len(rows[0]) * across, len(rows) * down, 8, 0, 0, 0, 0)
    pixels = b"".join(bytes([0, *(grey for grey in row for _ in range(across))]) * down for row in rows)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(pixels), b"IEND"]
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks)))


def plot(path: Path, trace: list[Event]) -> None:
    """Pages down, and the first events across. Faults are black, and the Guardian's requests grey."""
    shown = trace[:PLOT_EVENTS]
    rows = {page: [WHITE] * len(shown) for page in sorted({page for _, page in shown})}
    for time, (kind, page) in enumerate(shown):
        rows[page][time] = GREY if kind == PREFETCH else BLACK
    write_png(path, list(rows.values()), PLOT_WIDTH // len(shown), ROW_HEIGHT)


def guess_key(trace: list[Event], square: int, multiply: int) -> str:
    """Each squaring is a bit, which is 1 if a multiplication follows."""
    steps = "".join({square: "s", multiply: "m"}.get(page, "") for kind, page in trace if kind == "x")
    return steps.replace("sm", "1").replace("s", "0").replace("m", "")


def faults_by_block(trace: list[Event], idct: range) -> list[int]:
    """The inverse DCT skips rows and columns of zeros, so a block with detail takes more faults."""
    counts: list[int] = []
    inside = False
    for kind, page in trace:
        if kind == "x":
            counts += [0] * (page in idct and not inside)
            inside = page in idct
        elif inside and kind in FAULTS:
            counts[-1] += 1
    return counts


def score_key(trace: list[Event], facts: dict[str, str]) -> dict[str, int]:
    key = facts["key"]
    guess = guess_key(trace, int(facts["square"], 16), int(facts["multiply"], 16)).ljust(len(key), "0")
    return {"bits": len(key), "bits_right": sum(a == b for a, b in zip(key, guess, strict=False))}


def score_outline(trace: list[Event], facts: dict[str, str], picture: Path) -> dict[str, int]:
    edges, width = [mark == "1" for mark in facts["edges"]], int(facts["width"])
    counts = faults_by_block(trace, range(int(facts["idct"], 16) // PAGE * PAGE, int(facts["idct_end"], 16)))
    # Most blocks are flat.
    flat = statistics.median(counts or [0])
    guess = [count > 1.25 * flat for count in counts[: len(edges)]] + [False] * (len(edges) - len(counts))
    greys = [BLACK if is_edge else WHITE for is_edge in guess]
    write_png(picture, [greys[at : at + width] for at in range(0, len(greys), width)], BLOCK_SIZE, BLOCK_SIZE)
    pairs = Counter(zip(edges, guess, strict=True))
    found, false = pairs[True, True], pairs[False, True]
    return {"blocks": len(edges), "blocks_seen": len(counts), "edges": sum(edges), "found": found, "false": false}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    name = parser.parse_args().name
    trace = read_trace(Path(f"{name}.trace"))
    write_vcd(Path(f"{name}.vcd"), trace)
    plot(Path(f"{name}.png"), trace)
    figures = {
        "faults": sum(kind in FAULTS for kind, _ in trace),
        "requests": sum(kind == PREFETCH for kind, _ in trace),
        "pages": len({page for kind, page in trace if kind in FAULTS}),
    }
    known = Path(f"{name}.facts")
    facts = dict(line.split() for line in known.read_text().splitlines()) if known.exists() else {}
    if "key" in facts:
        figures |= score_key(trace, facts)
    if "edges" in facts:
        figures |= score_outline(trace, facts, Path(f"{name}-outline.png"))
    for title, figure in figures.items():
        print(title, figure)


if __name__ == "__main__":
    main()

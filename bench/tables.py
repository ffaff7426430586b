# SPDX-License-Identifier: BSD-3-Clause
"""The results as Markdown tables, aligned so that they also read well on a terminal."""

from bench.readers import COUNTERS
from bench.results import INSTRUCTIONS, Results
from bench.workloads import BLUR_PAGES, BLUR_TARGET, MODES, PAPER, SEAL_TARGETS, TARGETS, WORKLOADS

PAPER_CAVEAT = "The paper's ratios are times on a Raspberry Pi 4 and ours are instruction counts: not the same measure."
BOARD_CAVEAT = "These are times, and the targets are for instruction counts. The paper's programs differ from ours."


def _table(header: list[str], rows: list[list[str]], note: str) -> str:
    if not rows:
        return ""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    lines = [
        [row[0].ljust(widths[0]), *(cell.rjust(width) for cell, width in zip(row[1:], widths[1:], strict=True))]
        for row in [header, rule, *rows]
    ]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n{note}\n"


def _number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{round(value, 1) + 0:g}"


def _ratio(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _verdict(results: Results, key: str, target: float, measured: bool) -> str:
    if results["unit"] != INSTRUCTIONS or not measured:
        return f"{target:,g}"
    return f"{target:,g} {'MISSED' if key in results['missed'] else 'met'}"


def paper_text(name: str) -> str:
    if name not in PAPER:
        return ""
    low, high = PAPER[name]
    return f"{low:g} to {high:g}" if low != high else "about 1" if low == 1 else f"{low:.2f}"


def targets(results: Results) -> str:
    rows = []
    for name, limits in TARGETS.items():
        if ratios := results["ratios"].get(name):
            row = [name]
            for mode, limit in zip(MODES[1:], limits, strict=True):
                row += [_ratio(ratios.get(mode)), _verdict(results, f"{name} {mode}", limit, mode in ratios)]
            rows.append([*row, paper_text(name)])
    caveat = PAPER_CAVEAT if results["unit"] == INSTRUCTIONS else BOARD_CAVEAT
    return _table(
        ["Ratio to vanilla", "Non-sensitive", "Target", "Sensitive", "Target", "Paper, sensitive"], rows, caveat
    )


def costs(results: Results) -> str:
    rows = [
        [
            name,
            WORKLOADS[name].operation,
            *(_number(readings.get(mode, {}).get("cost")) for mode in MODES),
            *(_ratio(results["ratios"].get(name, {}).get(mode)) for mode in MODES[1:]),
            _number(readings["vanilla"]["client"]) if "client" in readings.get("vanilla", {}) else "",
        ]
        for name, readings in results["workloads"].items()
    ]
    unit = results["unit"].capitalize()
    header = [unit, "Per", "Vanilla", "Non-sensitive", "Sensitive", "Ratio, non-s.", "Ratio, s.", "Client"]
    return _table(
        header, rows, "A server's figures leave out its client, whose share on vanilla is in the last column."
    )


def events(results: Results) -> str:
    columns = dict(zip(COUNTERS, ["Guardian entries", "EL2 traps", "TLB invalidations", "Pages sealed"], strict=True))
    if results["unit"] == INSTRUCTIONS:
        columns["estimated_added_cycles"] = "Added cycles (estimate)"
    rows = [
        [name, *(" / ".join(_number(readings.get(mode, {}).get(key)) for mode in MODES[1:]) for key in columns)]
        for name, readings in results["workloads"].items()
    ]
    return _table(["Per operation", *columns.values()], rows, "Each cell is non-sensitive / sensitive.")


def starts(results: Results) -> str:
    rows = []
    for name, readings in results["workloads"].items():
        vanilla, sensitive = readings.get("vanilla", {}), readings.get("sensitive", {})
        if "first" in vanilla and "first" in sensitive:
            row = [WORKLOADS[name].variant_of or name, WORKLOADS[name].cipher]
            for key in ("first", "cost"):
                row += [_number(sensitive[key]), _ratio(sensitive[key] / vanilla[key])]
            rows.append(row)
    note = f"In {results['unit']}, from fork to exit. Each ratio is to the same start on vanilla."
    return _table(["Sensitive start", "Cipher", "First", "Ratio", "Later", "Ratio"], rows, note)


def seal(results: Results) -> str:
    # A board has the firmware that it has.
    counted = results["unit"] == INSTRUCTIONS
    titles = {"pageout": "AES instructions", "pageout_neon": "NEON"} if counted else {}
    rows = [
        [
            titles.get(name, "This board"),
            _number(cost),
            _verdict(results, f"{name} seal", SEAL_TARGETS[name], True) if counted else "",
        ]
        for name, cost in results["seal"].items()
    ]
    note = "All that protection adds to swapping a page out, in the kernel as well as in the Guardian."
    return _table(["Sealing a page", results["unit"].capitalize(), "Target"], rows, note)


def blur(results: Results) -> str:
    rows = [
        [name, _ratio(ratio), _verdict(results, f"{name} blur", BLUR_TARGET, True)]
        for name, ratio in results["blur"].items()
    ]
    note = f"Each ratio is of the server adapted with `--blur {BLUR_PAGES}` to the same server adapted without."
    return _table(["Blurring", "Ratio", "Target"], rows, note)


def setup(results: Results) -> str:
    return "".join(f"- {name}: {value}\n" for name, value in results["setup"].items())


SECTIONS = {section.__name__: section for section in (setup, costs, events, starts, seal, blur, targets)}


def everything(results: Results) -> str:
    failures = "".join(f"FAILED {failure}\n" for failure in results["failures"])
    return "\n".join(filter(None, [*(section(results) for section in SECTIONS.values()), failures]))

# SPDX-License-Identifier: BSD-3-Clause
"""The commands behind mk/bench.mk's targets."""

import argparse
import json
import os
import re
import sys
from pathlib import Path

from bench import BUILD, OUT, TOP, BenchError, guests, log, profile, spans, stage, tables
from bench.host import make, output_of, say
from bench.results import INSTRUCTIONS, NANOSECONDS, Results, compute, is_complete
from bench.workloads import CHARTED, MODES, WORKLOADS, select

RESULTS = BUILD / "bench.json"
PAGE = TOP / "docs/reference/benchmarks.md"


def draw(results: Path, chart: Path) -> None:
    make(str(OUT / "venv/installed"))
    output_of(OUT / "venv/bin/python", "-B", "-m", "bench.chart", results, chart)


def publish(results: Results, path: Path, chart: bool) -> int:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(results, indent=1) + "\n")
    print(tables.everything(results), end="", flush=True)
    if chart and results["ratios"].keys() & set(CHARTED):
        draw(path, path.with_suffix(".svg"))
        say(f"Drew {path.with_suffix('.svg').relative_to(TOP)}")
    failures = results["failures"] + results["missed"]
    say(f"Wrote {path.relative_to(TOP)}: {len(failures)} failures")
    return 1 if failures else 0


def run(arguments: argparse.Namespace) -> int:
    workloads = select(arguments.names)
    records = guests.run_all(workloads, arguments.reuse) if workloads else []
    qemu = output_of("qemu-system-aarch64", "--version").split()[3]
    setup = {"Machine": f"QEMU {qemu}, one Cortex-A72, counting instructions"}
    if kernels := sorted({record.kernel for record in records} - {""}):
        setup["Linux"] = ", ".join(kernels)
    if extra := os.environ.get("KERNEL_ARGS"):
        setup["Kernel arguments"] = extra
    if arguments.reuse:
        setup["Reused from earlier runs"] = ", ".join(arguments.reuse)
    results = compute(workloads, records, INSTRUCTIONS, setup)
    if not arguments.names or "spans" in arguments.names:
        results["spans"], failures = spans.run()
        results["failures"] += failures
    return publish(results, RESULTS, chart=not arguments.names)


def files(arguments: argparse.Namespace) -> int:
    workloads = [workload for workload in select(arguments.names) if not workload.neon]
    # The applications' roots would add 300 MB to a board's RAM disk.
    workloads = [workload for workload in workloads if arguments.names or not workload.application]
    make("keys", "adapter")
    stage.build(workloads)
    stage.stage(OUT / "files", workloads, adapted=True)
    say(f"Gathered the benchmarks in {(OUT / 'files').relative_to(TOP)}")
    return 0


def report(arguments: argparse.Namespace) -> int:
    records = []
    for path in arguments.logs:
        found = [record for record in log.parse(log.read(path)) if record.name in WORKLOADS]
        if not found:
            raise BenchError(f"{path} has no output of blindfold-bench")
        records += found
    setup = {"Machine": "a board, by its clock"}
    results = compute(select([record.name for record in records]), records, NANOSECONDS, setup)
    return publish(results, BUILD / "bench-board.json", chart=True)


def docs(_: argparse.Namespace) -> int:
    results: Results = json.loads(RESULTS.read_text())
    if not is_complete(results):
        raise BenchError(f"{RESULTS} is of a partial or failed run: run make bench")
    page = PAGE.read_text()
    for name, section in tables.SECTIONS.items():
        if not (old := re.search(f"<!-- {name} -->\n(.*?)<!-- end -->", page, re.DOTALL)):
            raise BenchError(f"{PAGE} has no place for '{name}'")
        page = page[: old.start(1)] + section(results) + page[old.end(1) :]
    draw(RESULTS, PAGE.with_suffix(".svg"))
    PAGE.write_text(page)
    return 0


def show_profile(arguments: argparse.Namespace) -> int:
    if arguments.name not in WORKLOADS:
        raise BenchError(f"ONLY must name one of: {' '.join(WORKLOADS)}")
    print(profile.run(WORKLOADS[arguments.name], arguments.mode, arguments.window), end="")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench", description="See docs/reference/benchmarks.md for the targets.")
    commands = parser.add_subparsers(required=True)
    parsers = {}
    for name, action in {"run": run, "profile": show_profile, "files": files, "report": report, "docs": docs}.items():
        parsers[name] = commands.add_parser(name)
        parsers[name].set_defaults(action=action)
    parsers["run"].add_argument("--reuse", action="append", choices=MODES, default=[])
    parsers["run"].add_argument("names", nargs="*")
    parsers["files"].add_argument("names", nargs="*")
    parsers["report"].add_argument("logs", nargs="+", type=Path)
    parsers["profile"].add_argument("--mode", choices=MODES, default="sensitive")
    parsers["profile"].add_argument("--window", choices=("first", "steady"), default="steady")
    parsers["profile"].add_argument("name", nargs="?")
    arguments = parser.parse_args()
    try:
        return int(arguments.action(arguments))
    except (BenchError, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())

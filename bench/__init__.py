# SPDX-License-Identifier: BSD-3-Clause
"""The host's half of the benchmarks. docs/reference/benchmarks.md describes them."""

from pathlib import Path

TOP = Path(__file__).resolve().parent.parent
BUILD = TOP / "build"
OUT = BUILD / "bench"


class BenchError(Exception):
    """Something that the user can put right, or a workload that went wrong."""

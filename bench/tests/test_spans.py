# SPDX-License-Identifier: BSD-3-Clause
import unittest

from bench import spans, tables
from bench.log import Record
from bench.results import INSTRUCTIONS, compute
from bench.tests.samples import record, window
from bench.workloads import select

CALL = "longest 70 f0 a0:70"
WINDOW = ["sample 0 a0:0", "sample 100 a0:1", "report"]


def name_of(address: int) -> str:
    return f"function_{address >> 4:x}"


def ran(name: str, *labels: str, **end: int) -> Record:
    windows = [window(label, operations=1, time=1, seals=1, from_mark=-2, to_mark=-1) for label in labels]
    return record(name, "sensitive", *windows, **end)


def measure(*runs: tuple[Record, list[str]]) -> spans.Measured:
    """The boot and the shutdown have long calls of their own."""
    parts = [["longest 9000000 f0"], *(lines for _, lines in runs), ["longest 8000000 f0"]]
    output = "boundary\n".join("".join(f"{line}\n" for line in part) for part in parts)
    records = [each for each, _ in runs]
    return spans.compute({"sensitive": (records, output)}, [each.name for each in records], name_of)


def printed(measured: spans.Measured) -> str:
    results = compute([], [], INSTRUCTIONS, {})
    results["spans"] = measured.spans
    return tables.everything(results)


class Spans(unittest.TestCase):
    def test_the_share_is_of_the_measured_windows_alone(self) -> None:
        warm = ["sample 0 a0:0", "sample 1000 a0:900", "report"]
        out = ["sample 2000 a0:900", "sample 2300 b0:6 a4:4 a0:910", "report"]
        back = ["sample 5000 b0:6 a4:4 a0:950", "sample 5100 b0:16 a4:4 a0:950", "report"]
        measured = measure((ran("pageout", "warm", "steady", "return"), [CALL, *warm, *out, *back]))
        span = measured.spans["pageout"]["sensitive"]
        self.assertEqual(span["locked_share"], 30 / 400)
        self.assertEqual(span["locked_in"], {"function_b": 16, "function_a": 14})
        self.assertIn("7.50% (pageout, sensitive), which misses", printed(measured))

    def test_each_workload_has_its_own_longest_call(self) -> None:
        measured = measure(
            (ran("mremap_x10", "steady"), [CALL, "longest 200000 e0 a0:60000 b0:80000 a8:60000"]),
            (ran("page_fault", "steady"), [*WINDOW, CALL]),
        )
        first, second = (modes["sensitive"] for modes in measured.spans.values())
        self.assertEqual((first["longest_call"], second["longest_call"]), (200_000, 70))
        self.assertEqual(first["longest_call_in"], {"function_a": 120_000, "function_b": 80_000})
        self.assertIsNone(first["locked_share"])
        self.assertIn(
            "200,000 instructions (mremap_x10, sensitive, from `function_e`), which misses", printed(measured)
        )
        self.assertIn("1.00% (page_fault, sensitive), which meets", printed(measured))

    def test_a_doubtful_run_gets_no_figure(self) -> None:
        for lines, status, problem in [
            ([CALL, *WINDOW], 1, "ended with status 1"),
            ([CALL, *WINDOW, "unbalanced"], 0, "a call ended with"),
            (WINDOW, 0, "saw no call"),
            ([CALL], 0, "saw 0 of 1 windows"),
            ([CALL, "sample 0", "sample 100", "report"], 0, "does not mark its locks"),
            ([CALL, "sample 5 a0:0", "sample 5 a0:0", "report"], 0, "nothing ran at EL3"),
        ]:
            with self.subTest(problem):
                measured = measure((ran("page_fault", "steady", status=status), lines))
                self.assertEqual(measured.spans, {"page_fault": {}})
                self.assertIn(problem, measured.failures[0])

    def test_an_ordinary_process_may_never_take_a_lock(self) -> None:
        ordinary = record("page_fault", "non_sensitive", window("steady", operations=1, from_mark=-2, to_mark=-1))
        self.assertEqual(spans.read([CALL, "sample 0", "sample 9", "report"], ordinary, name_of)["locked_share"], 0)

    def test_a_guest_that_dies_leaves_a_failure(self) -> None:
        boot = [ran("mremap_x10", "steady")], f"boundary\n{CALL}\n"
        failures = spans.compute({"sensitive": boot}, ["mremap_x10"], name_of).failures
        self.assertEqual(failures, ["spans of mremap_x10, sensitive: it did not finish"])

    def test_its_name_selects_no_other_row(self) -> None:
        self.assertEqual(select(["spans"]), [])

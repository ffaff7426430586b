# SPDX-License-Identifier: BSD-3-Clause
import re
import unittest
from dataclasses import replace

from bench import TOP, BenchError, readers, tables
from bench.log import Record
from bench.results import INSTRUCTIONS, NANOSECONDS, Results, compute, is_complete
from bench.tests.samples import record, window
from bench.workloads import MEANS, MODES, TARGETS, WORKLOADS, select


def three_ways(name: str, *costs: int, **counters: int) -> list[Record]:
    """For a workload that prints only a window."""
    pairs = zip(MODES, costs, strict=True)
    return [record(name, mode, window("steady", operations=1, time=cost, **counters)) for mode, cost in pairs]


def bandwidths(name: str, *rates: int) -> list[Record]:
    pairs = zip(MODES, rates, strict=True)
    return [record(name, mode, f"8.39 {rate}.00", window("loop", time=1)) for mode, rate in pairs]


def results_of(name: str, records: list[Record], unit: str = INSTRUCTIONS) -> Results:
    return compute(select([name]), records, unit, {})


class Arithmetic(unittest.TestCase):
    def test_a_target_is_met_up_to_its_value_and_no_further(self) -> None:
        results = results_of("page_fault", three_ways("page_fault", 10_000, 12_500, 25_001))
        self.assertEqual(results["ratios"], {"page_fault": {"non_sensitive": 1.25, "sensitive": 2.5001}})
        self.assertEqual(results["missed"], ["page_fault sensitive"])
        self.assertRegex(tables.targets(results), r"(?s)1\.25 met.*2\.5 MISSED.*not the same measure")

    def test_times_are_not_judged_by_the_targets(self) -> None:
        results = results_of("page_fault", three_ways("page_fault", 1, 9, 9, entries=1, el2_traps=0), NANOSECONDS)
        self.assertEqual(results["missed"], [])
        self.assertNotRegex(tables.everything(results), "MISSED| met|cycles")

    def test_a_mean_is_geometric_and_needs_every_member(self) -> None:
        records = bandwidths("memory_read", 800, 800, 400) + bandwidths("memory_write", 800, 800, 100)
        self.assertAlmostEqual(results_of("memory_bandwidth", records)["ratios"]["memory_bandwidth"]["sensitive"], 4)
        results = results_of("memory_bandwidth", records[:-1])
        self.assertNotIn("sensitive", results["ratios"]["memory_bandwidth"])
        self.assertEqual(results["failures"], ["memory_write, sensitive: it did not run"])

    def test_the_estimate_prices_a_trap_above_an_smc(self) -> None:
        results = results_of("page_fault", three_ways("page_fault", 100, 100, 150, entries=3, el2_traps=1))
        estimate = results["workloads"]["page_fault"]["sensitive"]["estimated_added_cycles"]
        self.assertEqual(estimate, 50 + 2 * (273 + 58) + (1046 + 307 + 58))

    def test_a_seal_is_what_protection_adds(self) -> None:
        records = three_ways("pageout", 10, 1000, 18_000, seals=1) + three_ways("pageout_neon", 0, 0, 54_000, seals=1)
        results = results_of("seal", records)
        self.assertEqual(results["seal"], {"pageout": 17_000, "pageout_neon": 53_000})
        self.assertEqual(results["missed"], ["pageout_neon seal"])

    def test_blurring_is_compared_with_the_sensitive_server(self) -> None:
        plain = replace(WORKLOADS["redis"], read=readers.silent)
        blurred = replace(WORKLOADS["redis_blur"], read=readers.silent)
        for cost, missed in ((149, []), (150, ["redis_blur blur"])):
            records = three_ways("redis", 80, 80, 100) + three_ways("redis_blur", 0, 0, cost)
            results = compute([plain, blurred], records, INSTRUCTIONS, {})
            self.assertEqual((results["blur"], results["missed"]), ({"redis_blur": cost / 100}, missed))

    def test_a_failure_cannot_look_fast(self) -> None:
        records = [
            record("select", mode, f"Select on 100 fd's: {time} microseconds", window("loop", time=1))
            for mode, time in zip(MODES, ("9.0", "9.0", "1.0"), strict=True)
        ]
        results = results_of("select", records)
        self.assertEqual(results["ratios"], {"select": {"non_sensitive": 1}})
        self.assertIn("FAILED select, sensitive: it did less than vanilla", tables.everything(results))
        self.assertFalse(is_complete(results))


class Names(unittest.TestCase):
    def test_the_guest_and_the_host_know_the_same_workloads(self) -> None:
        in_guest = re.findall(r"^run_(\w+)\(\)", (TOP / "bench/guest/suite").read_text(), re.MULTILINE)
        self.assertCountEqual(in_guest, WORKLOADS)
        self.assertLessEqual(TARGETS.keys(), WORKLOADS.keys() | MEANS.keys())

    def test_a_variant_brings_its_baseline_first(self) -> None:
        self.assertEqual([workload.name for workload in select(["otp_chacha20"])], ["otp", "otp_chacha20"])

    def test_an_unknown_name_lists_the_known(self) -> None:
        self.assertRaisesRegex(BenchError, "no benchmark 'frok'.* fork ", select, ["frok"])

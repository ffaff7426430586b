# SPDX-License-Identifier: BSD-3-Clause
"""Checks a record's output, and reads from it what one operation costs."""

import hmac
import json
import re
from collections.abc import Callable

from bench import OUT, BenchError
from bench.log import Fields, Record

# "cost" is the main figure. The others are counters, "first" (a first start) and "client" (beside a server).
Reading = dict[str, float]
Reader = Callable[[Record], Reading]

COUNTERS = ("entries", "el2_traps", "flushes", "seals")
REFERENCE = OUT / "model/reference.json"
OTP_KEY = b"12345678901234567890"
OTP_TIME = 1234567890
NUMBER = r"(\d+\.\d+)"


def expect(condition: bool, problem: str) -> None:
    if not condition:
        raise BenchError(problem)


def check_run(record: Record) -> None:
    """What every workload must satisfy."""
    end = record.end
    expect(end["status"] == 0, f"it ended with status {end['status']}: {' | '.join(record.output[-5:])}")
    expect(not record.complaints, f"the kernel logged: {' | '.join(record.complaints[:3])}")
    expect(end["refusals"] == 0, f"the Guardian refused {end['refusals']} requests")
    expect((end["starts"] > 0) == (record.mode == "sensitive"), f"{end['starts']} sensitive processes started")


def _match(record: Record, pattern: str) -> list[float]:
    """The whole output must fit, since LMbench reports an error and carries on."""
    text = "\n".join(record.output)
    if not (found := re.fullmatch(pattern, text)):
        raise BenchError(f"unexpected output: {text[:300]!r}")
    return [float(group) for group in found.groups()]


def _counts(window: Fields, operations: float) -> Reading:
    expect(operations > 0, "it did nothing")
    return {name: window[name] / operations for name in COUNTERS if name in window}


def _loop(window: Fields, cost: float) -> Reading:
    """LMbench does not count its operations aloud, so their number is the window's time over their cost."""
    expect(cost > 0, "it took no time")
    return {"cost": cost, **_counts(window, window["time"] / cost)}


def _each(record: Record, label: str = "steady", clock: str = "time") -> Reading:
    window = record.window(label)
    counts = _counts(window, window["operations"])
    return {"cost": window[clock] / window["operations"], **counts}


def _served(record: Record) -> Reading:
    return {**_each(record, clock="server"), "client": _each(record, clock="client")["cost"]}


def _afresh(record: Record) -> Reading:
    starts = record.window("first")["operations"] + record.window("steady")["operations"]
    expect(len(record.output) == starts, f"{starts} starts gave {len(record.output)} answers")
    return {**_each(record), "first": _each(record, "first")["cost"]}


def latency(title: str) -> Reader:
    def read(record: Record) -> Reading:
        (microseconds,) = _match(record, f"{re.escape(title)}: {NUMBER} microseconds")
        return _loop(record.window("loop"), microseconds * 1000)

    return read


def execution(record: Record) -> Reading:
    reading = latency("Hello world\nProcess fork+execve")(record)
    expect(record.mode != "sensitive" or record.window("loop").get("starts", 0) > 0, "its children were not sensitive")
    return reading


def bandwidth(record: Record) -> Reading:
    """An operation is a megabyte."""
    _, megabytes_a_second = _match(record, f"{NUMBER} {NUMBER}")
    expect(megabytes_a_second > 0, "it moved nothing")
    return _loop(record.window("loop"), 1e9 / megabytes_a_second)


def context_switch(record: Record) -> Reading:
    """lat_ctx subtracts the pipe's own cost, which it times first. The counters follow suit."""
    pipe, switch = _match(record, f'"size=0k ovr={NUMBER}\n2 {NUMBER}')
    windows = [window for _, window in record.windows]
    expect(len(windows) == 2, f"it has {len(windows)} windows, not 2")
    alone, both = _loop(windows[0], pipe * 1000), _loop(windows[1], (pipe + switch) * 1000)
    return {name: max(both[name] - alone[name], 0) for name in both}


def silent(record: Record) -> Reading:
    """For a program that checks its own results."""
    _match(record, "")
    return _each(record)


def pageout(record: Record) -> Reading:
    reading = silent(record)
    expect(record.mode != "sensitive" or reading.get("seals", 0) >= 1, "not every page was sealed")
    return reading


def totp(time: int) -> str:
    """RFC 6238, with its defaults."""
    digest = hmac.digest(OTP_KEY, (time // 30).to_bytes(8), "sha1")
    return f"{(int.from_bytes(digest[digest[-1] & 15 :][:4]) & 0x7FFFFFFF) % 10**6:06}"


def otp(record: Record) -> Reading:
    expect(set(record.output) == {totp(OTP_TIME)}, f"wrong passwords: {sorted(set(record.output))[:3]}")
    return _afresh(record)


def otp_daemon(record: Record) -> Reading:
    wanted = [totp(30 * step) for step in range(record.window("steady")["operations"])]
    expect(record.output == wanted, "wrong or missing passwords")
    return _served(record)


def _check_classes(record: Record) -> None:
    expect(REFERENCE.exists(), f"there is no {REFERENCE}: make bench-files writes it")
    wanted = json.loads(REFERENCE.read_text())
    for line in record.output:
        got = re.findall(r"(\d+):(-?\d+\.\d+)", line)
        right = len(got) == len(wanted) and all(
            int(label) == best and abs(float(score) - expected) < 0.01
            for (label, score), (best, expected) in zip(got, wanted, strict=True)
        )
        expect(right, f"the classes are '{line}', not {wanted}")


def dnn(record: Record) -> Reading:
    # TBB looks for optional libraries, which no mode has. Only a sensitive process says so.
    lines = [line for line in record.lines if not re.match(r"output blindfold: lib(tbbmalloc|irml|iomp5)\.", line)]
    record = Record(record.name, record.mode, lines)
    _check_classes(record)
    return _afresh(record)


def dnn_daemon(record: Record) -> Reading:
    _check_classes(record)
    requests = sum(window["operations"] for _, window in record.windows)
    expect(len(record.output) == requests, f"{requests} requests had {len(record.output)} answers")
    return _served(record)


def store(record: Record) -> Reading:
    _match(record, "")
    return _served(record)


def web(kib: int) -> Reader:
    def read(record: Record) -> Reading:
        requests, total = _match(
            record,
            rf"Document Length: +{kib * 1024} bytes\nComplete requests: +(\d+)\n"
            r"Failed requests: +0\nHTML transferred: +(\d+) bytes",
        )
        expect(total == requests * kib * 1024, f"{requests:.0f} requests brought {total:.0f} bytes")
        load, start = record.window("steady"), record.window("client")
        net = {name: max(load[name] - start[name], 0) for name in load.keys() & start.keys()}
        return {**_counts(net, requests), "cost": load["server"] / requests, "client": net["client"] / requests}

    return read


def pgbench(record: Record) -> Reading:
    """The whole machine's cost, for what a long run does beyond a short one. Three runs leave their history."""
    text = "\n".join(record.output)
    runs = re.findall(r"^number of transactions actually processed: (\d+)/\1$", text, re.MULTILINE)
    expect(len(runs) == 2, f"{len(runs)} of 2 runs were complete")
    few, many = map(int, runs)
    expect(record.output[-1] == f"history|{2 * few + many}|t", f"the database is wrong: {record.output[-1]}")
    long, short = record.window("steady"), record.window("short")
    net = {name: max(long[name] - short[name], 0) for name in long.keys() & short.keys()}
    return {**_counts(net, many - few), "cost": net["time"] / (many - few)}


def python(record: Record) -> Reading:
    expect(set(record.output) == {"42"}, f"wrong answers: {sorted(set(record.output))[:3]}")
    return _afresh(record)


def reread(kib: int) -> Reader:
    def read(record: Record) -> Reading:
        _match(record, f"{kib * 1024} bytes")
        return _each(record)

    return read

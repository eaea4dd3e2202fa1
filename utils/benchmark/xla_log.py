"""Reads the log of XLA's pass pipelines, the only place where it times its passes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

START = "The measured compilation starts here."
VARIABLES = {"TF_CPP_MIN_LOG_LEVEL": "0", "TF_CPP_VMODULE": "hlo_pass_pipeline=1"}

LINE = re.compile(r"^I\d+ ([\d:.]+) +(\d+) hlo_pass_pipeline.cc:\d+\] +(.*)", re.MULTILINE)
PIPELINE = re.compile(r"Running HLO pass pipeline on module (\S+):")
PASS_END = re.compile(r"HLO pass: (\S+) time: .*?\((\d+) us\)")


@dataclass(frozen=True)
class PassRun:
    name: str
    seconds: float  # Without the verifier, which XLA runs inside the timer of a pass.
    end: float  # Since the first line.


@dataclass(frozen=True)
class PassLog:
    runs: list[PassRun]
    verifier_seconds: float | None  # Of its first run.

    def first(self, *names: str) -> PassRun | None:
        return next((run for run in self.runs if run.name in names), None)


def messages(text: str) -> Iterator[tuple[float, str]]:
    """With their times, and without those of the modules that passes compile on the side."""
    lines = LINE.findall(text.rpartition(START)[2])
    first_module = None
    is_ours = [True]  # For each pass that is running, and for the whole.
    for clock, thread, message in lines:
        if thread != lines[0][1]:
            continue
        if found := PIPELINE.match(message):
            first_module = first_module or found[1]
            is_ours[-1] = found[1] == first_module
        elif PASS_END.match(message):
            is_ours.pop()
        elif message.startswith("HLO pass "):
            is_ours.append(is_ours[-1])
        if is_ours[-1]:
            yield (seconds_of(clock) - seconds_of(lines[0][0])) % 86400, message


def seconds_of(clock: str) -> float:
    hours, minutes, seconds = map(float, clock.split(":"))
    return 3600 * hours + 60 * minutes + seconds


def read_log(text: str) -> PassLog:
    runs: list[PassRun] = []
    checks: list[tuple[float, float]] = []  # When each run of the verifier starts and ends.
    for now, message in messages(text):
        if message == "Invariant checker hlo-verifier":
            checks.append((now, now))
        elif message == "Invariant checker done hlo-verifier":
            checks[-1] = (checks[-1][0], now)
        elif found := PASS_END.match(message):
            whole = int(found[2]) / 1e6
            checking = sum(end - start for start, end in checks if start >= now - whole)
            runs.append(PassRun(found[1], max(whole - checking, 0), now))
    return PassLog(runs, checks[0][1] - checks[0][0] if checks else None)

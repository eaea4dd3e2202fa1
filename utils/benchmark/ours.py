"""Measures our programs: as whole processes, and step by step through --time-passes."""

import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cost import Cost, Unmeasured

# A command that has taken this many seconds over its runs is not run again.
ENOUGH_SECONDS = 1.0


@dataclass(frozen=True)
class Step:
    cost: Cost
    runs: int  # Of a pass.


@dataclass(frozen=True)
class Ours:
    bin_dir: Path
    runs: int

    def output(self, program: str, *args: object) -> str:
        return self._run(program, args, subprocess.PIPE).stdout

    def cost(self, program: str, *args: object) -> Cost:
        """Of the whole process."""
        seconds = min(seconds for seconds, _ in self._repeat(program, args))
        return Cost(seconds, peak_bytes([str(self.bin_dir / program), *map(str, args)]))

    def process(self, program: str, *args: object) -> Cost:
        """The same, without the run that finds its peak."""
        seconds = min(seconds for seconds, _ in self._repeat(program, args))
        return Cost(seconds, process_seconds=seconds)

    def step(self, name: str, *args: object) -> Cost:
        """A line of --time-passes: a pass, "(parse)", "(verify)", "(write)" or "total"."""
        if step := self.steps(*args).get(name):
            return step.cost
        raise Unmeasured(f"--time-passes does not mention {name}")

    def steps(self, *args: object) -> dict[str, Step]:
        return _steps(self, args)

    def passes(self) -> dict[str, list[str]]:
        """Each pass, with the names that XLA may have for it."""
        listing = self.output("hlo-opt", "--list-passes")
        entries = re.findall(r"^(\S+)\n.*\n(?: +also: (.*))?", listing, re.MULTILINE)
        return {name: [*others.split(), name] for name, others in entries}

    def _run(
        self, program: str, args: tuple[object, ...], stdout: int
    ) -> subprocess.CompletedProcess[str]:
        if not (self.bin_dir / program).exists():
            raise Unmeasured(f"{program} is not built")
        command = [str(self.bin_dir / program), *map(str, args)]
        done = subprocess.run(
            command, stdout=stdout, stderr=subprocess.PIPE, text=True, errors="replace", check=False
        )
        has_found_changes = program == "hlo-diff" and done.returncode == 1 and not done.stderr
        if done.returncode != 0 and not has_found_changes:
            raise Unmeasured(done.stderr.strip() or f"{program} ended with {done.returncode}")
        return done

    def _repeat(self, program: str, args: tuple[object, ...]) -> Iterator[tuple[float, str]]:
        """The seconds and the stderr of each run."""
        spent = 0.0
        for _ in range(self.runs):
            start = time.perf_counter()
            report = self._run(program, args, subprocess.DEVNULL).stderr
            seconds = time.perf_counter() - start
            yield seconds, report
            if (spent := spent + seconds) >= ENOUGH_SECONDS:
                return


@cache
def _steps(ours: Ours, args: tuple[object, ...]) -> dict[str, Step]:
    runs = list(ours._repeat("hlo-opt", (*args, "--time-passes")))
    process = min(seconds for seconds, _ in runs)
    line = re.compile(r"^ *([\d.]+) +(\d*) +\d* +(\S+)$", re.MULTILINE)
    rows = [row for _, report in runs for row in line.findall(report)]
    # The quickest of each step comes last, and stays.
    return {
        name: Step(Cost(float(milliseconds) / 1e3, process_seconds=process), int(count or 1))
        for milliseconds, count, name in sorted(rows, key=lambda row: -float(row[0]))
    }


def peak_bytes(command: list[str]) -> int | None:
    """Needs GNU time. What Python learns of its child is never below Python's own size."""
    if not shutil.which("time"):
        return None
    with tempfile.NamedTemporaryFile("r") as report:
        timed = ["time", "--format=%M", f"--output={report.name}", *command]
        subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
        return 1024 * int(report.read())

"""Puts modules that are large in one direction through every job, and reports what scales badly.

Each job runs on a 512 KB stack, under caps on memory and time. It fails if it crashes, passes a
cap, or costs over twice as much for each unit of size as it does on a module a quarter as large.
Times are CPU seconds in user mode, so the machine need not be idle.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from shapes import SHAPES

HERE = Path(__file__).resolve().parent
STEP = 4  # Between the two sizes.
LEEWAY = 2  # For caches and logarithms.


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    status: int
    message: str

    def is_cheap(self) -> bool:
        """Too cheap to hide a quadratic cost, or to be compared."""
        return self.seconds < 0.3 and self.megabytes < 150

    def outgrew(self, smaller: "Run") -> bool:
        growth = max(self.seconds / max(smaller.seconds, 0.03), self.megabytes / smaller.megabytes)
        return growth > STEP * LEEWAY


def jobs(bin_dir: Path) -> Iterator[tuple[str, list[str]]]:
    """Names and commands, in which {} stands for the module."""
    listing = subprocess.check_output([bin_dir / "hlo-opt", "--list-passes"], text=True)
    for name in re.findall(r"^\S+$", listing, re.MULTILINE):
        yield f"pass:{name}", ["hlo-opt", "{}", f"--passes={name}"]
    yield "optimize", ["hlo-opt", "{}", "-O"]
    yield "check", ["hlo-opt", "{}", "-O", "--check-equivalence"]
    yield "run", ["hlo-run", "{}"]
    yield "diff", ["hlo-diff", "{}", "{}"]
    for extension in ("pb", "pbtxt"):
        yield f"proto:write-{extension}", ["hlo-opt", "{}", "-o", f"{{}}.{extension}"]
        yield f"proto:read-{extension}", ["hlo-opt", f"{{}}.{extension}"]
    for stage in ("html", "dot", "summary"):
        yield f"view:{stage}", ["hlo-opt", "{}", f"--stage={stage}"]
    for stage in ("thunks", "llvm", "ptx"):
        yield f"gpu:{stage}", ["hlo-opt", "{}", "--platform=gpu", f"--stage={stage}"]


def run(command: list[str], module: Path, options: argparse.Namespace) -> Run:
    caps = [f"--stack={512 << 10}", f"--data={options.gigabytes << 30}", f"--cpu={options.seconds}"]
    words = [options.bin / command[0], *(word.replace("{}", str(module)) for word in command[1:])]
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        capped = ["prlimit", *caps, *words]
        child = subprocess.Popen(capped, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        message = errors.readline().strip().removeprefix(str(module))
    return Run(usage.ru_utime, usage.ru_maxrss / 1024, child.returncode, message[:160])


def generate(shape: str, n: int, folder: Path) -> Path:
    module = folder / f"{shape}-{n}.hlo"
    if not module.exists():
        with module.open("w") as out:
            command = [sys.executable, str(HERE / "shapes.py"), shape, str(n)]
            subprocess.run(command, stdout=out, check=True)
    return module


def sweep(shape: str, options: argparse.Namespace, folder: Path) -> int:
    """Prints the jobs that are not cheap, and returns how many of them failed."""
    n = max(int(SHAPES[shape].size * options.scale), 4 * STEP)
    failures = 0
    for name, command in jobs(options.bin):
        if not re.search(options.jobs, name):
            continue
        large = run(command, generate(shape, n, folder), options)
        feeds_next = name.startswith("proto:write")
        if large.status == 0 and large.is_cheap() and not feeds_next:
            continue
        small = run(command, generate(shape, n // STEP, folder), options)
        if large.status == -signal.SIGKILL:
            verdict = "FAIL: out of time"
        elif large.status not in (0, 1) or "out of memory" in large.message:
            verdict = f"FAIL: status {large.status} {large.message}"
        elif not large.is_cheap() and large.outgrew(small):
            verdict = "FAIL: grows too fast"
        else:
            verdict = f"refused{large.message}" if large.status else ""
        failures += verdict.startswith("FAIL")
        if verdict or not large.is_cheap():
            seconds = f"{small.seconds:6.2f} {large.seconds:6.2f} s"
            megabytes = f"{small.megabytes:5.0f} {large.megabytes:5.0f} MB"
            print(f"{shape:17} {name:26} {seconds} {megabytes}  {verdict}", flush=True)
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("shapes", nargs="*", metavar="SHAPE", help=f"default: all of {', '.join(SHAPES)}")
    add("--jobs", default="", metavar="REGEX", help="such as 'pass:while|gpu'; default: all")
    add("--scale", type=float, default=1, help="multiplies the size of every shape")
    add("--seconds", type=int, default=20, help="the cap on each run's time (default: 20)")
    add("--gigabytes", type=int, default=4, help="the cap on each run's memory (default: 4)")
    add("--bin", type=Path, default=HERE.parents[1] / "build" / "bin", help="the programs' folder")
    options = parser.parse_args()
    if unknown := set(options.shapes) - set(SHAPES):
        parser.error(f"there is no shape '{min(unknown)}'")
    failures = 0
    for shape in options.shapes or SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            failures += sweep(shape, options, Path(folder))
    print(f"scaling: {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

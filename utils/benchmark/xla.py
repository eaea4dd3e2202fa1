"""Measures XLA's library calls in a warm process: its start-up and its file I/O are left out."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from cost import Cost, Unmeasured
from xla_log import VARIABLES, PassLog, read_log

WORKER = Path(__file__).with_name("xla_worker.py")
# A job that has taken this many seconds over its runs is not run again.
ENOUGH_SECONDS = 1.0


@dataclass(frozen=True)
class Xla:
    worker: subprocess.Popen[str] | None
    runs: int

    def version(self) -> str:
        return str(self._answer("version"))

    def call(self, file: Path, name: str) -> Cost:
        """One of the calls that xla_worker.time_call knows."""
        return Cost(self._answer("call", file, name, self.runs))

    def verify(self, file: Path) -> Cost:
        return Cost(_verify_seconds(self, file))

    def text(self, file: Path, passes: str = "") -> Cost:
        """Parsing, verifying, the passes and printing. The peak is that of the first and last."""
        before = after = _text_costs(self, file)
        seconds = before["parse"] + self.verify(file).seconds
        if passes:
            seconds += self._passes(file, passes)
            with tempfile.TemporaryDirectory() as folder:
                after = _text_costs(self, self._dump_after(file, passes, Path(folder)))
        return Cost(seconds + after["print"], max(before["peak"], after["peak"]))

    def one_pass(self, file: Path, names: list[str]) -> Cost:
        """The first run, in a whole compilation, of the pass that has one of these names."""
        if run := _logged_compilation(self, file)[0].first(*names):
            return Cost(run.seconds)
        raise Unmeasured("XLA's GPU pipeline runs no such pass on this input")

    def compile_up_to(self, file: Path, last_pass: str | None) -> Cost:
        """From text to the end of a pass, or to a cubin, in the same compilation."""
        log, cost = _logged_compilation(self, file)
        if last_pass is None:
            return cost
        if run := log.first(last_pass):
            return Cost(_text_costs(self, file)["parse"] + run.end)
        raise Unmeasured(f"XLA's GPU pipeline did not reach {last_pass}")

    def write_inputs(self, file: Path, folder: Path) -> list[Path]:
        return [Path(name) for name in self._answer("inputs", file, folder)]

    def compile_and_run(self, file: Path, inputs: list[Path]) -> Cost:
        return self._best("cpu", file, *inputs)

    def compile_for_gpu(self, file: Path) -> Cost:
        return self._best("gpu", file)

    def _best(self, *job: object) -> Cost:
        costs: list[Cost] = []
        while len(costs) < self.runs and sum(cost.seconds for cost in costs) < ENOUGH_SECONDS:
            costs.append(Cost(*self._answer(*job)))
        return min(costs, key=lambda cost: cost.seconds)

    def _start(self, *job: object, **variables: str) -> tuple[Any, str]:
        """The job's answer, which is None if it fails, and its log."""
        if not self.worker or not self.worker.stdin or not self.worker.stdout:
            raise Unmeasured("no XLA")
        request = {"job": [str(word) for word in job], "variables": variables}
        try:
            print(json.dumps(request), file=self.worker.stdin, flush=True)
            reply = json.loads(self.worker.stdout.readline())
        except (OSError, ValueError):
            raise Unmeasured("XLA's process has ended") from None
        return reply["answer"], reply["log"]

    def _answer(self, *job: object) -> Any:
        return _checked(*self._start(*job))

    def _pass_log(self, file: Path, names: str, flags: str = "") -> PassLog:
        """Without the other passes the compilation usually fails later on, which is harmless."""
        flags = f"--xla_enable_hlo_passes_only={names} {flags}"
        return read_log(self._start("passes", file, XLA_FLAGS=flags, **VARIABLES)[1])

    def _passes(self, file: Path, names: str) -> float:
        """The first run of each named pass of XLA's GPU pipeline, with the others switched off."""
        seconds: list[float] = []
        while len(seconds) < self.runs and sum(seconds) < ENOUGH_SECONDS:
            log = self._pass_log(file, names)
            runs = [log.first(name) for name in names.split(",")]
            if None in runs:
                raise Unmeasured(f"XLA's GPU pipeline did not reach {names}")
            seconds.append(sum(run.seconds for run in runs if run))
        return min(seconds)

    def _dump_after(self, file: Path, names: str, folder: Path) -> Path:
        last = names.rpartition(",")[2]
        flags = f"--xla_dump_to={folder} --xla_dump_hlo_pass_re=^{last}$ --xla_dump_large_constants"
        self._pass_log(file, names, flags)
        # A pass that changes nothing leaves no dump.
        return min(folder.glob(f"*.after_{last}.*"), default=file)


@contextmanager
def start_xla(python: str | None, runs: int) -> Iterator[Xla]:
    """`python` must have jax. Without one, nothing of XLA is measured."""
    if python is None:
        yield Xla(None, runs)
        return
    # The worker forks, so it must have no threads.
    variables = {**os.environ, "JAX_PLATFORMS": "cpu", "OPENBLAS_NUM_THREADS": "1"}
    pipe = subprocess.PIPE
    try:
        worker = subprocess.Popen(
            [python, WORKER], env=variables, stdin=pipe, stdout=pipe, text=True
        )
    except OSError as error:
        raise Unmeasured(f"XLA: {error}") from None
    with worker:
        yield Xla(worker, runs)


def _checked(answer: Any, log: str) -> Any:
    if answer is None:
        last_words = log.strip().rpartition("\n")[2]
        raise Unmeasured(f"XLA: {last_words or 'it crashed, or ran out of time'}")
    return answer


@cache
def _text_costs(xla: Xla, file: Path) -> Any:
    return xla._answer("text", file, xla.runs)


@cache
def _verify_seconds(xla: Xla, file: Path) -> float:
    times = [xla._pass_log(file, "cse").verifier_seconds for _ in range(xla.runs)]
    if None in times:
        raise Unmeasured("XLA did not reach its verifier, which needs jaxlib's CUDA plugin")
    return min(time for time in times if time is not None)


@cache
def _compilation(xla: Xla, file: Path) -> tuple[Any, str]:
    return xla._start("gpu", file, **VARIABLES)


@cache
def _logged_compilation(xla: Xla, file: Path) -> tuple[PassLog, Cost]:
    answer, log = _compilation(xla, file)
    return read_log(log), Cost(*_checked(answer, log))

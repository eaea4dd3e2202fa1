"""The tables that the benchmark can print."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import gpu_reports
import jobs
from jobs import Bench
from table import Comparison, Gaps, by_file, by_job

Table = Callable[[Bench, Sequence[Path], Gaps], Iterator[str]]


@dataclass(frozen=True)
class Inputs:
    help: str
    layers: tuple[int, ...]  # Of the models that stand in for them.


@dataclass(frozen=True)
class Suite:
    description: str
    inputs: str  # A key of INPUTS.
    table: Table


def of_each_file(job: Callable[[Bench, Path], Comparison]) -> Table:
    return lambda bench, files, gaps: by_file(((f, job(bench, f)) for f in files), gaps)


def of_hlo_opt(flags: str, xla_passes: str | None) -> Table:
    return of_each_file(partial(jobs.whole, flags=flags, xla_passes=xla_passes))


def of_extremes(job: Callable[[Bench, Path], Iterable[Comparison]]) -> Table:
    """Takes the smallest and the largest file."""

    def table(bench: Bench, files: Sequence[Path], gaps: Gaps) -> Iterator[str]:
        by_size = sorted(files, key=lambda file: file.stat().st_size)
        extremes = dict.fromkeys([by_size[0], by_size[-1]])
        return by_job([(file, job(bench, file)) for file in extremes], gaps)

    return table


INPUTS = {
    "dumps": Inputs("large modules, to go from text to text", (4, 100, 400)),
    "pair": Inputs("a small and a large module that compile for one GPU", (4, 64)),
    "programs": Inputs("modules that are small enough to run on a CPU", (4, 16)),
    "gpu-programs": Inputs("modules at a size for a GPU", (4, 16)),
}

SUITES = {
    "text": Suite("Parse, verify and print.", "dumps", of_hlo_opt("", "")),
    "main-job": Suite(
        "`--passes=call-inline,while-sink`, against XLA's parser, verifier, inliner and printer.",
        "dumps",
        of_hlo_opt("--passes=call-inline,while-sink", "call-inliner"),
    ),
    "optimize": Suite(
        "`-O --fast-math`, against XLA's inliner and its simplification pipeline, text to text.",
        "dumps",
        of_hlo_opt("-O --fast-math", "call-inliner,simplification"),
    ),
    "formats": Suite(
        "Each way to read, write and show a module. Our time is that step of the process.",
        "pair",
        of_extremes(jobs.formats),
    ),
    "passes": Suite("Each pass, by each side's own timer.", "pair", of_extremes(jobs.passes)),
    "stages": Suite(
        "From text to each `--stage` of `--platform=gpu`.", "pair", of_extremes(jobs.stages)
    ),
    "tools": Suite("Tools that have no counterpart in jaxlib.", "pair", of_extremes(jobs.tools)),
    "runs": Suite("Each way to run a module without a GPU.", "programs", of_extremes(jobs.runs)),
    "interpreter": Suite(
        "`hlo-run`, against XLA:CPU compiling the module and running it once on the same inputs.",
        "programs",
        of_each_file(jobs.interpret),
    ),
    "cubin": Suite(
        "Text to a cubin for an H100. XLA does no autotuning, and its peak leaves out `ptxas`.",
        "gpu-programs",
        of_hlo_opt("--platform=gpu --stage=cubin", None),
    ),
    "plans": Suite(
        "Estimated times for an H100, and the kernel report summed over each program's launches.",
        "gpu-programs",
        lambda bench, files, gaps: gpu_reports.plans(bench.ours, files, gaps),
    ),
    "kernels": Suite(
        "The kernel report, with estimated times for an H100.",
        "gpu-programs",
        lambda bench, files, gaps: gpu_reports.each_kernel(bench.ours, files, gaps),
    ),
}

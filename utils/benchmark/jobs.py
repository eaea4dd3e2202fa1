"""What is compared with what. Each function gives the comparisons for one input."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cost import Cost, Unmeasured
from ours import Ours
from table import Comparison
from xla import Xla

# Each stage of the GPU pipeline, and the pass that ends XLA's counterpart of it.
XLA_LAST_PASSES = {"hlo": "propagate-call-metadata", "hlo-backend": "fusion-dispatch-pipeline"}
CODE_STAGES = ("buffer-assignment", "thunks", "llvm", "llvm-after-optimizations", "ptx")


@dataclass(frozen=True)
class Bench:
    ours: Ours
    xla: Xla
    folder: Path  # For the files that jobs derive from their inputs.

    def derive(self, file: Path, suffix: str, *flags: str) -> Path:
        """What hlo-opt makes of the file. If it fails, so will the job that reads the result."""
        result = self.folder / f"{file.stem}{suffix}"
        result.unlink(missing_ok=True)
        with suppress(Unmeasured):
            self.ours.output("hlo-opt", file, *flags, "-o", result)
        return result


def whole(bench: Bench, file: Path, flags: str, xla_passes: str | None) -> Comparison:
    """Text to text through these passes of XLA's, or text to cubin for None."""
    return Comparison(
        file.stem,
        partial(bench.ours.cost, "hlo-opt", file, *flags.split()),
        partial(bench.xla.compile_for_gpu, file)
        if xla_passes is None
        else partial(bench.xla.text, file, xla_passes),
    )


def interpret(bench: Bench, file: Path) -> Comparison:
    try:
        inputs = bench.xla.write_inputs(file, bench.folder)
    except Unmeasured:
        inputs = []  # hlo-run then draws its own.
    flags = [*(f"--input={array}" for array in inputs), f"--output-dir={bench.folder}/results"]
    return Comparison(
        file.stem,
        partial(bench.ours.cost, "hlo-run", file, *flags),
        partial(bench.xla.compile_and_run, file, inputs),
    )


def formats(bench: Bench, file: Path) -> Iterator[Comparison]:
    def job(label: str, step: str, xla_call: str | None, *args: object) -> Comparison:
        theirs = partial(bench.xla.call, file, xla_call) if xla_call else None
        return Comparison(label, partial(bench.ours.step, step, *args), theirs)

    yield job("Read text", "(parse)", "parse", file)
    yield Comparison(
        "Verify", partial(bench.ours.step, "(verify)", file), partial(bench.xla.verify, file)
    )
    yield job("Write text", "(write)", "print", file)
    yield job("Read `pb`", "(parse)", "read-proto", bench.derive(file, ".pb"))
    yield job("Write `pb`", "(write)", "write-proto", file, "--emit-proto=pb")
    yield job("Read `pbtxt`", "(parse)", None, bench.derive(file, ".pbtxt"))
    yield job("Write `pbtxt`", "(write)", None, file, "--emit-proto=pbtxt")
    # XLA draws only the entry.
    flat = bench.derive(file, ".flat.hlo", "--passes=call-inline")
    drawing = partial(bench.ours.step, "(write)", flat, "--stage=dot")
    yield Comparison("`--stage=dot`, inlined", drawing, partial(bench.xla.call, flat, "draw"))
    yield job("`--stage=html`", "(write)", None, file, "--stage=html")
    yield job("`--summary`", "(write)", "costs", file, "--summary")
    yield job("`--summary=json`", "(write)", "costs", file, "--summary=json")


def stages(bench: Bench, file: Path) -> Iterator[Comparison]:
    def ours(stage: str) -> partial[Cost]:
        return partial(bench.ours.step, "total", file, "--platform=gpu", f"--stage={stage}")

    for stage, last_pass in XLA_LAST_PASSES.items():
        yield Comparison(
            f"`{stage}`", ours(stage), partial(bench.xla.compile_up_to, file, last_pass)
        )
    for stage in CODE_STAGES:
        yield Comparison(f"`{stage}`", ours(stage))
    yield Comparison("`cubin`", ours("cubin"), partial(bench.xla.compile_up_to, file, None))


def passes(bench: Bench, file: Path) -> Iterator[Comparison]:
    flat = bench.derive(file, ".flat.hlo", "--passes=call-inline")

    def ours(name: str) -> Cost:
        step = bench.ours.steps(file, "--platform=gpu", "--stage=hlo-backend").get(name)
        if step and step.runs == 1:
            return step.cost
        return bench.ours.step(name, file if name == "call-inline" else flat, f"--passes={name}")

    for name, xla_names in bench.ours.passes().items():
        yield Comparison(
            f"`{name}`", partial(ours, name), partial(bench.xla.one_pass, file, xla_names)
        )


def tools(bench: Bench, file: Path) -> Iterator[Comparison]:
    def job(label: str, program: str, *args: object) -> Comparison:
        return Comparison(label, partial(bench.ours.process, program, *args))

    optimized = bench.derive(file, ".optimized.hlo", "-O")
    yield job("`hlo-diff`, of equal modules", "hlo-diff", file, file)
    yield job("`hlo-diff`, before and after `-O`", "hlo-diff", file, optimized)
    opcodes = Counter(
        re.findall(r"[\]})] ([a-z-]+)\(", bench.derive(file, ".printed.hlo").read_text())
    )
    rarest = min(opcodes, key=lambda opcode: (opcodes[opcode], opcode))
    test = f"--test=grep -q ' {rarest}('"
    reduced = bench.folder / "reduced.hlo"
    yield job("`hlo-reduce`, to its rarest op", "hlo-reduce", file, test, "--quiet", "-o", reduced)
    yield job("`hlo-run --kernel-report`", "hlo-run", file, "--kernel-report")


def runs(bench: Bench, file: Path) -> Iterator[Comparison]:
    def job(label: str, program: str, *flags: str) -> Comparison:
        return Comparison(label, partial(bench.ours.process, program, file, *flags))

    results = f"--output-dir={bench.folder}/results"
    yield job("`hlo-run`", "hlo-run", results)
    yield job("`hlo-run --platform=gpu-sim`", "hlo-run", "--platform=gpu-sim", results)
    yield job("`hlo-opt -O --check-equivalence`", "hlo-opt", "-O", "--check-equivalence")

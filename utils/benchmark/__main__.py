"""Times our programs beside XLA, and prints Markdown tables. docs/benchmark.md has the method."""

import argparse
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from cost import Unmeasured
from jobs import Bench
from model import model_text
from ours import Ours
from suites import INPUTS, SUITES
from table import Gaps
from xla import start_xla

ROOT = Path(__file__).resolve().parents[2]
# A part of a page that --update rewrites: a suite's table, or the description of the machine.
MARKED = re.compile(r"(<!-- benchmark: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def existing_file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is not a file")
    return Path(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 utils/benchmark", description=__doc__)
    add = parser.add_argument
    add("files", nargs="*", type=existing_file, help="for every suite; default: generated models")
    for name, inputs in INPUTS.items():
        add(f"--{name}", dest=name, nargs="+", type=existing_file, metavar="FILE", help=inputs.help)
    add("--suite", action="append", choices=SUITES, help="may be repeated; default: all")
    add("--layers", action="append", type=positive, help="generate a model of this many layers")
    add("--runs", type=positive, default=9, help="of each of our programs (default: 9)")
    add("--xla-runs", type=positive, default=3, help="of each call into XLA (default: 3)")
    add("--xla-python", metavar="PATH", help="a Python that has jax; default: this one")
    add("--no-xla", action="store_true", help="measure our programs alone")
    add("--bin", type=Path, default=ROOT / "build" / "bin", help="where our programs are")
    add("--update", type=existing_file, metavar="PAGE", help="rewrite the tables that it marks")
    options = parser.parse_args()
    if not (options.bin / "hlo-opt").exists():
        parser.error(f"{options.bin} has no hlo-opt; utils/test builds everything")
    return options


def describe_machine(bench: Bench) -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    version = bench.ours.output("hlo-opt", "--version").partition("\n")[0]
    try:
        peer = f" and jaxlib {bench.xla.version()}" if bench.xla.worker else ""
    except Unmeasured as reason:
        raise Unmeasured(
            f"{reason}\nGive --xla-python a Python with jax, or use --no-xla."
        ) from None
    cores = len(os.sched_getaffinity(0))
    return f"{version}{peer}, on {cores} cores of {model[0] if model else os.uname().machine}."


def inputs_of(kind: str, options: argparse.Namespace, folder: Path) -> Iterator[Path]:
    given = [*options.files, *(vars(options)[kind] or [])]
    yield from given
    for layers in options.layers or ([] if given else INPUTS[kind].layers):
        file = folder / f"model-{layers}.hlo"
        file.write_text(model_text(layers))
        yield file


def update(page: Path, name: str, text: str) -> None:
    def replace(part: re.Match[str]) -> str:
        return f"{part[1]}\n{text}\n\n{part[3]}" if part[2] == name else part[0]

    page.write_text(MARKED.sub(replace, page.read_text()))


def run_suites(options: argparse.Namespace, bench: Bench) -> bool:
    """Returns whether our side of every row could be measured."""
    names = options.suite or list(SUITES)
    machine = describe_machine(bench)
    print(machine)
    if options.update:
        marked = {name for _, name, _ in MARKED.findall(options.update.read_text())}
        names = [name for name in names if name in marked]
        update(options.update, "machine", machine)
    complete = True
    for name in names:
        suite, gaps, lines = SUITES[name], Gaps(), []
        print(f"\n## {name}\n\n{suite.description}\n")
        files = list(inputs_of(suite.inputs, options, bench.folder))
        for line in chain(suite.table(bench, files, gaps), gaps.lines()):
            print(line, flush=True)
            lines.append(line)
        complete &= not gaps.has_ours
        if options.update:
            update(options.update, name, "\n".join(lines))
    return complete


def main() -> int:
    options = parse_arguments()
    if not shutil.which("time"):
        print("benchmark: our peak memory needs GNU time, which is not on PATH", file=sys.stderr)
    python = None if options.no_xla else options.xla_python or sys.executable
    with tempfile.TemporaryDirectory() as folder, start_xla(python, options.xla_runs) as xla:
        bench = Bench(Ours(options.bin.resolve(), options.runs), xla, Path(folder))
        return 0 if run_suites(options, bench) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Unmeasured as failure:
        sys.exit(f"benchmark: {failure}")

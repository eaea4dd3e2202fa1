"""Tables of what can be known of GPU code without a GPU. Their times are estimates."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from cost import Unmeasured
from ours import Ours
from table import Gaps, header, milliseconds, row

# Each leaves out more than the one before, so none may give a lower estimate.
VARIANTS = {
    "Estimate, ms": (),
    "No loop kernels": ("--no-loop-kernels",),
    "Nor fusion": ("--no-loop-kernels", "--xla_disable_hlo_passes=fusion,multi-output-fusion"),
}
BOUNDED_FORMS = ("loop", "reduce", "transpose")


@cache
def kernels_of(ours: Ours, file: Path) -> list[dict[str, Any]]:
    return list(json.loads(ours.output("hlo-run", file, "--kernel-report=json")))


def estimates(ours: Ours, file: Path) -> list[float]:
    plans = (ours.output("hlo-opt", file, "--stage=thunks", *flags) for flags in VARIANTS.values())
    seconds = [json.loads(plan)["estimated_us"] / 1e6 for plan in plans]
    if seconds != sorted(seconds):
        raise Unmeasured(
            f"an optimization raises the estimate: {', '.join(map(milliseconds, seconds))}"
        )
    return seconds


def ratio(kernels: Sequence[dict[str, Any]], count: str, least: str) -> str:
    """Over all of their launches."""
    above, below = (sum(k["launches"] * k[key] for k in kernels) for key in (count, least))
    return f"{above / below:.2f}" if below else "-"


def traffic_cells(
    kernels: Sequence[dict[str, Any]], bounded: Sequence[dict[str, Any]]
) -> list[str]:
    return [
        ratio(bounded, "sectors", "least_sectors"),
        ratio(bounded, "wide_bytes", "requested_bytes"),
        ratio(kernels, "shared_turns", "least_shared_turns"),
    ]


def plans(ours: Ours, files: Sequence[Path], gaps: Gaps) -> Iterator[str]:
    yield from header(
        "Input", *VARIANTS, "Kernels", "Most registers", "Sectors", "128-bit", "Banks", "Misses"
    )
    for file in files:
        times = gaps.attempt(file.stem, partial(estimates, ours, file), is_ours=True)
        kernels = gaps.attempt(file.stem, partial(kernels_of, ours, file), is_ours=True) or []
        misses = Counter(miss for kernel in kernels for miss in kernel["misses"])
        yield row(
            file.stem,
            *(map(milliseconds, times) if times else ["-"] * len(VARIANTS)),
            str(len(kernels)),
            str(max((kernel["registers"] for kernel in kernels), default="-")),
            *traffic_cells(kernels, [k for k in kernels if k["form"] in BOUNDED_FORMS]),
            ", ".join(f"{count} {miss}" for miss, count in sorted(misses.items())),
        )


def each_kernel(ours: Ours, files: Sequence[Path], gaps: Gaps) -> Iterator[str]:
    titles = "Registers", "Spills", "Occupancy", "Waves", "Sectors", "128-bit", "Banks", "Misses"
    yield from header("Kernel", "Estimate, ms", *titles)
    for file in files:
        for kernel in gaps.attempt(file.stem, partial(kernels_of, ours, file), is_ours=True) or []:
            yield row(
                f"{file.stem}, `{kernel['name']}` ({kernel['form']})",
                milliseconds(kernel["estimated_us"] / 1e6),
                str(kernel["registers"]),
                str(kernel["spill_bytes"]),
                f"{kernel['occupancy']:.0%}",
                f"{kernel['waves']:.2f}",
                *traffic_cells([kernel], [kernel]),
                ", ".join(kernel["misses"]),
            )

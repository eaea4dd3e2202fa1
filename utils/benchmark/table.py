"""Makes Markdown tables, and gives each line as soon as it is measured."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean
from typing import TypeVar

from cost import Cost, Unmeasured

T = TypeVar("T")

# Both sides' timers count microseconds, so a ratio of two times below this says little.
LEAST_SECONDS = 50e-6


@dataclass(frozen=True)
class Comparison:
    label: str
    ours: Callable[[], Cost]
    theirs: Callable[[], Cost] | None = None  # None if XLA has no counterpart.


@dataclass
class Gaps:
    """What could not be measured, and why."""

    labels: dict[str, list[str]] = field(default_factory=dict)
    has_ours: bool = False

    def attempt(self, label: str, measure: Callable[[], T] | None, is_ours: bool) -> T | None:
        try:
            return measure() if measure else None
        except Unmeasured as reason:
            labels = self.labels.setdefault(str(reason).partition("\n")[0][:200], [])
            labels += [] if label in labels else [label]
            self.has_ours |= is_ours
            return None

    def lines(self) -> Iterator[str]:
        for reason, labels in self.labels.items():
            yield ""
            yield f"Not measured ({reason}): {'; '.join(labels)}."


def row(*cells: str) -> str:
    return f"| {' | '.join(cell.replace('|', '/') for cell in cells)} |"


def header(*titles: str) -> Iterator[str]:
    yield row(*titles)
    yield row("---", *["---:"] * (len(titles) - 1))


def milliseconds(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    value = 1e3 * seconds
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def megabytes(cost: Cost | None) -> str:
    return "-" if cost is None or cost.peak_bytes is None else f"{cost.peak_bytes / 1e6:,.1f}"


def kilobytes(file: Path) -> str:
    return f"{file.stat().st_size / 1e3:,.0f}"


class Ratios:
    def __init__(self) -> None:
        self.pairs: list[tuple[float, float]] = []

    def cells(self, ours: Cost | None, theirs: Cost | None) -> list[str]:
        """Our time, XLA's, and the ratio."""
        times = [milliseconds(cost.seconds if cost else None) for cost in (ours, theirs)]
        if not ours or not theirs or max(ours.seconds, theirs.seconds) < LEAST_SECONDS:
            return [*times, "-"]
        self.pairs.append((max(ours.seconds, 1e-6), max(theirs.seconds, 1e-6)))
        return [*times, f"{self.pairs[-1][1] / self.pairs[-1][0]:,.1f}x"]

    def lines(self) -> Iterator[str]:
        if not self.pairs:
            return
        ratios = [theirs / ours for ours, theirs in self.pairs]
        our_sum, their_sum = (milliseconds(sum(side)) for side in zip(*self.pairs, strict=True))
        yield ""
        yield (
            f"Over {len(ratios)} ratios: geometric mean {geometric_mean(ratios):,.1f}x,"
            f" least {min(ratios):,.1f}x; in all {our_sum} ms against {their_sum} ms."
        )


def measure(comparison: Comparison, gaps: Gaps) -> tuple[Cost | None, Cost | None]:
    return (
        gaps.attempt(comparison.label, comparison.ours, is_ours=True),
        gaps.attempt(comparison.label, comparison.theirs, is_ours=False),
    )


def by_file(comparisons: Iterable[tuple[Path, Comparison]], gaps: Gaps) -> Iterator[str]:
    """One job, with a row for each input."""
    yield from header(
        "Input", "kB", "Ours, ms", "XLA, ms", "Ratio", "Our peak, MB", "XLA's peak, MB"
    )
    ratios = Ratios()
    for file, comparison in comparisons:
        costs = measure(comparison, gaps)
        yield row(comparison.label, kilobytes(file), *ratios.cells(*costs), *map(megabytes, costs))
    yield from ratios.lines()


def by_job(columns: Sequence[tuple[Path, Iterable[Comparison]]], gaps: Gaps) -> Iterator[str]:
    """A row for each job, with the inputs side by side."""
    inputs = ", ".join(f"{file.stem} ({kilobytes(file)} kB)" for file, _ in columns)
    yield f"Left to right: {inputs}."
    yield ""
    yield from header("Job", *["Process, ms", "Ours, ms", "XLA, ms", "Ratio"] * len(columns))
    ratios = Ratios()
    for comparisons in zip(*(comparisons for _, comparisons in columns), strict=True):
        cells = []
        for ours, theirs in (measure(comparison, gaps) for comparison in comparisons):
            cells += [milliseconds(ours.process_seconds if ours else None)]
            cells += ratios.cells(ours, theirs)
        yield row(comparisons[0].label, *cells)
    yield from ratios.lines()

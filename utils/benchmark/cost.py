"""What both sides of a comparison report."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int | None = None
    process_seconds: float | None = None  # Where `seconds` is only one step of our process.


class Unmeasured(Exception):
    """A program refused an input, crashed on it, or is not there."""

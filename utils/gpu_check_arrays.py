"""The inputs that gpu-check gives both compilers, and how it compares their results."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jaxlib import _hlo

# The error allowed in the norm of a result, by the bytes of a real element.
TOLERANCES = {2: 3e-2, 4: 1e-3, 8: 1e-9}
CHUNK = 1 << 20
SAMPLES = 4096


def leaves(shape: Any) -> list[Any]:
    if shape.is_tuple():
        return [leaf for element in shape.tuple_shapes() for leaf in leaves(element)]
    return [shape]


def draw_chunk(dtype: Any, count: int, random: Any) -> Any:
    if dtype.kind == "b" or "int" in dtype.name:
        return random.integers(0, 2 if dtype.kind == "b" else 8, count, np.uint8)
    values = 2 * random.random(count, np.float32) - 1
    if dtype.name == "bfloat16":  # The upper half of an f32. NumPy's own casts are much faster.
        return (values.view("u4") >> 16).astype("u2").view(dtype)
    return values + 1j * random.uniform(-1, 1, count) if dtype.kind == "c" else values


def draw_inputs(text: str) -> list[Any]:
    """One for each parameter leaf, the same every time: floats in [-1, 1), integers in [0, 8)."""
    proto = _hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto()
    random = np.random.default_rng(0)
    arrays = []
    for parameter in _hlo.XlaComputation(proto).program_shape().parameter_shapes():
        for leaf in leaves(parameter):
            flat = np.empty(math.prod(leaf.dimensions()), leaf.numpy_dtype())
            for start in range(0, flat.size, CHUNK):
                part = flat[start : start + CHUNK]
                part[:] = draw_chunk(flat.dtype, part.size, random)
            arrays.append(flat.reshape(leaf.dimensions()))
    return arrays


def as_saved(array: Any) -> Any:
    """Types that NumPy lacks travel as raw items."""
    return array if array.dtype.type.__module__ == "numpy" else array.view(f"V{array.itemsize}")


def save_inputs(text: str, folder: Path) -> list[Path]:
    files = []
    for number, array in enumerate(draw_inputs(text)):
        files.append(folder / f"input{number}.npy")
        np.save(files[-1], as_saved(array))
    return files


def sample(array: Any) -> Any:
    flat = array.reshape(-1)
    return flat[:: flat.size // SAMPLES | 1]


def widen(part: Any) -> Any:
    if part.dtype == np.dtype("V2"):
        part = (np.ascontiguousarray(part).view("u2").astype("u4") << 16).view("f4")
    return part.astype(np.result_type(part.dtype, np.float64))


def relative_error(actual: Any, expected: Any) -> float:
    """The norm of the difference over the norm of `expected`. NaN and infinities must be equal."""
    difference = norm = 0.0
    for start in range(0, expected.size, CHUNK):
        ours, theirs = (widen(array[start : start + CHUNK]) for array in (actual, expected))
        finite = np.isfinite(theirs)
        if not finite.all():
            if not np.array_equal(ours[~finite], theirs[~finite], equal_nan=True):
                return math.inf
            ours, theirs = ours[finite], theirs[finite]
        difference += np.sum(np.square(np.abs(ours - theirs)))
        norm += np.sum(np.square(np.abs(theirs)))
    return math.sqrt(difference / max(norm, 1e-6))


@dataclass(frozen=True)
class Reference:
    """XLA's time for a module, and its results: whole, or a sample of each."""

    milliseconds: float
    results: list[Any]
    is_sample: bool = False

    @staticmethod
    def load(file: Path) -> "Reference":
        with np.load(file) as stored:
            results = [stored[f"arr_{number}"] for number in range(len(stored) - 1)]
            return Reference(float(stored["milliseconds"]), results, is_sample=True)

    def store(self, file: Path) -> None:
        np.savez(file, *map(sample, self.results), milliseconds=self.milliseconds)

    def compare(self, folder: Path, tolerance: float) -> float:
        """Returns the largest error of the .npy files in `folder`, or raises ValueError."""
        count = len(list(folder.iterdir()))
        if count != len(self.results):
            raise ValueError(f"{count} results, but XLA has {len(self.results)}")
        worst, faults = 0.0, []
        for number, result in enumerate(self.results):
            actual = np.load(folder / f"{number}.npy", mmap_mode="r" if result.size else None)
            actual = sample(actual) if self.is_sample else actual
            if (actual.shape, actual.dtype) != (result.shape, result.dtype):
                raise ValueError(f"result {number} has another shape or type")
            actual, expected = actual.reshape(-1), result.reshape(-1)
            allowed = TOLERANCES.get(actual.itemsize // (2 if actual.dtype.kind == "c" else 1))
            if allowed is None or actual.dtype.kind not in "fcV":
                if differing := np.count_nonzero(actual != expected):
                    faults.append(f"result {number} differs in {differing} of {actual.size}")
                continue
            error = relative_error(actual, expected)
            worst = max(worst, error)
            if not error <= max(allowed, tolerance):
                faults.append(f"result {number} is off by {error:.2g} of its norm")
        if faults:
            raise ValueError("; ".join(faults[:3]))
        return worst

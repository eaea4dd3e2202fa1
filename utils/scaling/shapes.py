"""Writes a valid module that is large in one direction: shapes.py SHAPE N.

The text grows in proportion to N, so anything that grows faster is a fault of the reader.
"""

import argparse
import itertools
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TextIO

ROW = "f32[4]"
STATE = f"(s32[], {ROW})"
MATRIX = "f32[64,64]"
TRIPS = 12
STACK = f"f32[{TRIPS},64,64]"
LAYER = "f32[1,64,64]"


class Writer:
    """Writes instructions without their shapes, which hlo-opt infers. The last is the root."""

    def __init__(self, out: TextIO) -> None:
        self.out = out
        self.names = itertools.count()
        self.parameters = itertools.count()

    @contextmanager
    def computation(self, name: str = "ENTRY main") -> Iterator[None]:
        self.out.write(f"\n{name} {{\n")
        self.parameters = itertools.count()
        yield
        self.out.write("}\n")

    def op(self, opcode: str, *operands: object, shape: str = "", **attributes: object) -> str:
        name = f"v{next(self.names)}"
        listed = ", ".join(map(str, operands))
        tail = "".join(f", {key}={value}" for key, value in attributes.items())
        self.out.write(f"  {name} = {shape} {opcode}({listed}){tail}\n")
        return name

    def parameter(self, shape: str = ROW) -> str:
        return self.op("parameter", next(self.parameters), shape=shape)

    def integer(self, value: int) -> str:
        return self.op("constant", value, shape="s32[]")

    def element(self, value: str, index: int) -> str:
        return self.op("get-tuple-element", value, index=index)

    def after(self, predecessors: Iterable[str], opcode: str, *operands: str) -> str:
        edges = {"control-predecessors": braces(predecessors)}
        return self.op(opcode, *operands, shape="", **edges)

    def total(self, values: Iterable[str]) -> str:
        first, *others = values
        for value in others:
            first = self.op("add", first, value)
        return first

    def splat(self, value: float, shape: str) -> str:
        scalar = self.op("constant", value, shape=f"{shape.partition('[')[0]}[]")
        return self.op("broadcast", scalar, shape=shape, dimensions="{}")

    def dot(self, lhs: str, rhs: str, shape: str = "", over: tuple[int, int] = (1, 0)) -> str:
        left, right = (braces([dimension]) for dimension in over)
        return self.op(
            "dot", lhs, rhs, shape=shape, lhs_contracting_dims=left, rhs_contracting_dims=right
        )

    def read_row(self, stack: str, index: str) -> str:
        start = [index, *[self.integer(0)] * 2]
        row = self.op("dynamic-slice", stack, *start, shape=LAYER, dynamic_slice_sizes="{1,64,64}")
        return self.op("reshape", row, shape=MATRIX)

    def write_row(self, stack: str, index: str, value: str) -> str:
        start = [index, *[self.integer(0)] * 2]
        row = self.op("reshape", value, shape=LAYER)
        return self.op("dynamic-update-slice", stack, row, *start, shape=STACK)

    @contextmanager
    def scan(self, suffix: object, slots: list[str], trips: int = TRIPS) -> Iterator[list[str]]:
        """Gives the counter and the slots of a counted loop. The body replaces those it changes."""
        state = f"({', '.join(['s32[]', *slots])})"
        self.condition(f"more{suffix}", state, trips)
        with self.computation(f"step{suffix}"):
            old = self.parameter(state)
            values = [self.element(old, i) for i in range(len(slots) + 1)]
            yield values
            self.next_state(old, *values[1:])

    def function(self, name: str, opcode: str, shape: str = ROW, arity: int = 1) -> None:
        with self.computation(name):
            self.op(opcode, *(self.parameter(shape) for _ in range(arity)))

    def condition(self, name: str, state: str = STATE, trips: int = 2) -> None:
        with self.computation(name):
            counter = self.element(self.parameter(state), 0)
            self.op("compare", counter, self.integer(trips), direction="LT")

    def next_state(self, state: str, *values: str) -> str:
        return self.op("tuple", self.op("add", self.element(state, 0), self.integer(1)), *values)

    def loop(self, *values: str, suffix: object = "") -> str:
        start = self.op("tuple", self.integer(0), *values)
        return self.op("while", start, condition=f"more{suffix}", body=f"step{suffix}")

    def small_loop(self, suffix: object = "", trips: int = 2) -> None:
        self.condition(f"more{suffix}", trips=trips)
        with self.computation(f"step{suffix}"):
            state = self.parameter(STATE)
            self.next_state(state, self.op("sine", self.element(state, 1)))

    def series(self, n: int, step: Callable[[str, int], str], shape: str = ROW) -> str:
        value = self.parameter(shape)
        for i in range(n):
            value = step(value, i)
        return value


def braces(items: Iterable[object]) -> str:
    return "{" + ",".join(map(str, items)) + "}"


def alias_outputs(w: Writer, n: int) -> None:
    w.out.write(f", input_output_alias={braces(f'{{{i}}}: ({i}, {{}})' for i in range(n))}")


def state_of(n: int) -> str:
    return f"(s32[]{f', {ROW}' * n})"


@dataclass(frozen=True)
class Shape:
    write: Callable[[Writer, int], None]
    size: int  # Enough for a quadratic cost to stand out.


SHAPES: dict[str, Shape] = {}


def shape(size: int) -> Callable[[Callable[[Writer, int], None]], None]:
    def add(write: Callable[[Writer, int], None]) -> None:
        SHAPES[write.__name__.replace("_", "-")] = Shape(write, size)

    return add


@shape(60_000)
def chain(w: Writer, n: int) -> None:
    with w.computation():
        w.series(n, lambda value, i: w.op(("tanh", "negate", "sine")[i % 3], value))


@shape(20_000)
def diamonds(w: Writer, n: int) -> None:
    with w.computation():
        w.series(n, lambda value, _: w.op("subtract", w.op("abs", value), w.op("floor", value)))


@shape(40_000)
def fan_out(w: Writer, n: int) -> None:
    with w.computation():
        hub = w.op("negate", w.op("negate", w.parameter()))
        w.series(n, lambda value, i: w.op(("minimum", "subtract")[i % 2], value, hub))


@shape(30_000)
def duplicates(w: Writer, n: int) -> None:
    with w.computation():
        source = w.parameter()
        w.total(w.op("tanh", source) for _ in range(n))


@shape(20_000)
def siblings(w: Writer, n: int) -> None:
    with w.computation():
        shared = w.parameter()
        w.op("tuple", *(w.op("multiply", shared, w.parameter()) for _ in range(n)))


@shape(4_000)
def long_lives(w: Writer, n: int) -> None:
    """As in a gradient: every value of the way down is used on the way back."""
    w.function("sum", "add", "f32[]", arity=2)
    with w.computation():
        zero = w.op("constant", 0, shape="f32[]")
        values = [w.parameter()]
        for _ in range(n // 2):
            norm = w.op("reduce", values[-1], zero, dimensions="{0}", to_apply="sum")
            spread = w.op("broadcast", norm, shape=ROW, dimensions="{}")
            values.append(w.op("subtract", values[-1], spread))
        w.total(reversed(values))


@shape(20_000)
def wide_tuple(w: Writer, n: int) -> None:
    with w.computation():
        packed = w.op("tuple", *(w.parameter() for _ in range(n)))
        w.total(w.element(packed, i) for i in range(n))


@shape(20_000)
def wide_concatenate(w: Writer, n: int) -> None:
    with w.computation():
        whole = w.op("concatenate", *(w.parameter() for _ in range(n)), dimensions="{0}")
        w.total(
            w.op("slice", whole, shape=ROW, slice=f"{{[{4 * i}:{4 * i + 4}]}}") for i in range(n)
        )


@shape(20_000)
def control_edges(w: Writer, n: int) -> None:
    with w.computation():
        source = w.parameter()
        before = [w.op("add", source, w.parameter()) for _ in range(n // 2)]
        hub = w.after(before, "tanh", source)
        w.total([hub, *(w.after([hub], "sine", value) for value in before)])


@shape(15_000)
def updates(w: Writer, n: int) -> None:
    with w.computation():
        at = w.parameter("s32[]")

        def step(value: str, _: int) -> str:
            old = w.op("dynamic-slice", value, at, shape="f32[2]", dynamic_slice_sizes="{2}")
            return w.op("dynamic-update-slice", value, w.op("sine", old), at, shape=ROW)

        w.series(n, step)


@shape(20_000)
def reshapes(w: Writer, n: int) -> None:
    with w.computation():

        def step(value: str, _: int) -> str:
            turned = w.op("transpose", value, dimensions="{1,0}")
            return w.op("sine", w.op("reshape", turned, shape="f32[2,3]"))

        w.series(n, step, "f32[2,3]")


@shape(10_000)
def dots(w: Writer, n: int) -> None:
    with w.computation():
        weights = w.parameter(MATRIX)
        w.series(n, lambda value, _: w.op("tanh", w.dot(value, weights)), MATRIX)


@shape(2_000)
def epilogues(w: Writer, n: int) -> None:
    """Each product is scaled, and has a bias, a residual and a GELU."""
    half = "bf16[64,64]"
    with w.computation():
        weights = w.parameter(half)
        bias = w.op("broadcast", w.parameter("bf16[64]"), shape=half, dimensions="{1}")

        def times(factor: float, value: str) -> str:
            return w.op("multiply", value, w.splat(factor, half))

        def step(value: str, _: int) -> str:
            x = w.total([times(0.5, w.dot(value, weights)), bias, weights])
            cube = w.op("multiply", w.op("multiply", x, x), x)
            tanh = w.op("tanh", times(0.797884583, w.op("add", x, times(0.044715, cube))))
            return w.op("multiply", x, times(0.5, w.op("add", tanh, w.splat(1, half))))

        w.series(n, step, half)


@shape(1_000)
def attentions(w: Writer, n: int) -> None:
    """All share their keys and their causal mask."""
    head, scores = "bf16[256,64]", "f32[256,256]"
    w.function("largest", "maximum", "f32[]", arity=2)
    w.function("sum", "add", "f32[]", arity=2)
    with w.computation():
        keys = w.parameter(head)
        indices = [w.op("iota", shape="s32[256,256]", iota_dimension=i) for i in (0, 1)]
        mask = w.op("compare", *indices, direction="GE")

        def along_rows(value: str, fold: str, initial: str) -> str:
            start = w.op("constant", initial, shape="f32[]")
            folded = w.op("reduce", value, start, dimensions="{1}", to_apply=fold)
            return w.op("broadcast", folded, shape=scores, dimensions="{0}")

        def step(value: str, _: int) -> str:
            products = w.dot(value, keys, scores, over=(1, 1))
            kept = w.op("select", mask, products, w.splat(-1e30, scores))
            powers = w.op(
                "exponential", w.op("subtract", kept, along_rows(kept, "largest", "-inf"))
            )
            weights = w.op("divide", powers, along_rows(powers, "sum", "0"))
            return w.dot(w.op("convert", weights, shape="bf16[256,256]"), value)

        w.series(n, step, head)


@shape(30_000)
def constants(w: Writer, n: int) -> None:
    with w.computation():
        w.series(n, lambda value, i: w.op("xor", value, w.integer(i)), "s32[]")


@shape(200)
def effects(w: Writer, n: int) -> None:
    with w.computation():
        low, high = (w.op("constant", bound, shape="f32[]") for bound in (0, 1))
        w.total(w.op("rng", low, high, shape=ROW, distribution="rng_uniform") for _ in range(n))


@shape(60_000)
def long_fusion(w: Writer, n: int) -> None:
    with w.computation("fused"):
        w.series(n, lambda value, i: w.op(("abs", "negate")[i % 2], value))
    with w.computation():
        w.op("fusion", w.parameter(), shape=ROW, kind="kLoop", calls="fused")


@shape(10_000)
def wide_fusion(w: Writer, n: int) -> None:
    """Each result needs the memory of an operand that the fusion also reads for another."""
    alias_outputs(w, n)
    with w.computation("fused"):
        rows = [w.parameter() for _ in range(n)]
        w.op("tuple", *(w.op("add", rows[i - 1], rows[i]) for i in range(n)))
    with w.computation():
        results = f"({', '.join([ROW] * n)})"
        rows = [w.parameter() for _ in range(n)]
        w.op("fusion", *rows, shape=results, kind="kLoop", calls="fused")


@shape(10_000)
def donated_weights(w: Writer, n: int) -> None:
    """As in a training step: every parameter is read on the way, and replaced at the end."""
    alias_outputs(w, n)
    with w.computation():
        weights = [w.parameter() for _ in range(n)]
        loss = w.total(weights)
        w.op("tuple", *(w.op("subtract", weight, loss) for weight in weights))


@shape(10_000)
def dynamic_sizes(w: Writer, n: int) -> None:
    with w.computation():
        bounded = "f32[<=4]"
        w.series(n, lambda value, _: w.op("add", value, w.parameter(bounded)), bounded)


@shape(10_000)
def async_copies(w: Writer, n: int) -> None:
    """All are in flight at once."""
    w.out.write(", is_scheduled=true")
    with w.computation():
        source = w.parameter()
        starts = [w.op("copy-start", source, shape=f"({ROW}, {ROW}, u32[])") for _ in range(n)]
        w.total([w.op("copy-done", start, shape=ROW) for start in starts])


@shape(20_000)
def wide_loop(w: Writer, n: int) -> None:
    """Of each three slots, one changes, one is invariant and one is a constant."""
    w.condition("more", state_of(n))
    with w.computation("step"):
        state = w.parameter(state_of(n))
        old = [w.element(state, i + 1) for i in range(n)]
        new = [
            old[i] if i % 3 else w.op("add", old[i], w.op("multiply", old[i - 1], old[i - 2]))
            for i in range(n)
        ]
        w.next_state(state, *new)
    with w.computation():
        ones = w.op("constant", "{1,1,1,1}", shape=ROW)
        w.loop(*(ones if i % 3 == 2 else w.parameter() for i in range(n)))


@shape(20_000)
def rotating_loop(w: Writer, n: int) -> None:
    w.condition("more", state_of(n))
    with w.computation("step"):
        state = w.parameter(state_of(n))
        w.next_state(state, *(w.element(state, (i + 1) % n + 1) for i in range(n)))
    with w.computation():
        w.loop(*(w.parameter() for _ in range(n)))


@shape(20_000)
def shifting_loop(w: Writer, n: int) -> None:
    """Each slot takes the value of the one before it, so facts travel one slot in a round."""
    w.condition("more", state_of(n))
    with w.computation("step"):
        state = w.parameter(state_of(n))
        first = w.op("cosine", w.element(state, 1))
        w.next_state(state, first, *(w.op("abs", w.element(state, i)) for i in range(1, n)))
    with w.computation():
        zeros = w.op("constant", "{0,0,0,0}", shape=ROW)
        w.element(w.loop(w.parameter(), *[zeros] * (n - 1)), n // 2)


@shape(4_000)
def many_loops(w: Writer, n: int) -> None:
    for i in range(n):
        w.small_loop(i, trips=2 + i % 7)
    with w.computation():
        w.series(n, lambda value, i: w.element(w.loop(value, suffix=i), 1))


@shape(4_000)
def shared_loops(w: Writer, n: int) -> None:
    w.small_loop()
    with w.computation():
        w.series(n, lambda value, _: w.element(w.loop(value), 1))


def nest_loops(w: Writer, n: int) -> None:
    """All share one counter, so the run is linear too."""
    w.small_loop(0)
    for i in range(1, n):
        w.condition(f"more{i}")
        with w.computation(f"step{i}"):
            inner = w.op("while", w.parameter(STATE), condition=f"more{i - 1}", body=f"step{i - 1}")
            w.next_state(inner, w.op("sine", w.element(inner, 1)))


@shape(3_000)
def nested_loops(w: Writer, n: int) -> None:
    nest_loops(w, n)
    with w.computation():
        w.loop(w.parameter(), suffix=n - 1)


@shape(1_000_000)
def many_trips(w: Writer, n: int) -> None:
    w.small_loop(trips=n)
    with w.computation():
        w.loop(w.op("constant", "{1,2,3,4}", shape=ROW))


@shape(5_000)
def known_branches(w: Writer, n: int) -> None:
    """Each selector is known only once the conditional before it is gone."""
    for name, opcode in (("even", "sine"), ("odd", "abs")):
        with w.computation(name):
            state = w.parameter(STATE)
            w.next_state(state, w.op(opcode, w.element(state, 1)))
    with w.computation():
        state = w.op("tuple", w.integer(0), w.parameter())
        for _ in range(n):
            parity = w.op("and", w.element(state, 0), w.integer(1))
            state = w.op("conditional", parity, state, state, branch_computations="{even,odd}")


@shape(5_000)
def short_loops(w: Writer, n: int) -> None:
    """Each is known to make one trip only once the loop before it is gone."""
    w.small_loop(trips=1)
    with w.computation():
        state = w.op("tuple", w.integer(1), w.parameter())
        for _ in range(n):
            zero = w.op("shift-right-logical", w.element(state, 0), w.integer(1))
            start = w.op("tuple", zero, w.element(state, 1))
            state = w.op("while", start, condition="more", body="step")


@shape(10_000)
def repacking(w: Writer, n: int) -> None:
    """A constant that is folded between one tuple and the next."""
    with w.computation():
        state = w.op("tuple", w.integer(0), w.parameter())
        for _ in range(n):
            state = w.next_state(state, w.op("sine", w.element(state, 1)))


@shape(12_000)  # -O removes all of a nest of 1,500, which would make the smaller run too cheap.
def nested_dead_slot(w: Writer, n: int) -> None:
    """Each loop of a nest hands out a result of the next, and the entry does not read it."""
    for i in range(n):
        w.condition(f"more{i}")
        with w.computation(f"step{i}"):
            state = w.parameter(STATE)
            counter = w.element(state, 0)
            row = w.op(
                "broadcast", w.op("convert", counter, shape="f32[]"), shape=ROW, dimensions="{}"
            )
            if i > 0:
                start = w.op("tuple", counter, row)
                state = w.op("while", start, condition=f"more{i - 1}", body=f"step{i - 1}")
                row = w.element(state, 1)
            w.next_state(state, row)
    with w.computation():
        w.element(w.loop(w.parameter(), suffix=n - 1), 0)


@shape(2_000)
def shared_long_body(w: Writer, n: int) -> None:
    w.condition("more")
    with w.computation("step"):
        state = w.parameter(STATE)
        value = w.element(state, 1)
        for _ in range(5 * n):
            value = w.op("sine", value)
        w.next_state(state, value)
    with w.computation():
        w.series(n, lambda value, _: w.element(w.loop(value), 1))


@shape(2_000)
def kernel_loops(w: Writer, n: int) -> None:
    """Each becomes a kernel of its own."""
    for i in range(n):
        with w.scan(i, [ROW], trips=100 + i) as values:
            values[1] = w.op("sine", w.op("add", values[1], w.splat(i, ROW)))
    with w.computation():
        w.series(n, lambda value, i: w.element(w.loop(value, suffix=i), 1))


@shape(400)
def staged_loop(w: Writer, n: int) -> None:
    """A chain of sums, each of which needs a barrier and is broadcast back."""
    w.function("sum", "add", "f32[]", arity=2)
    with w.scan("", ["f32[256]"], trips=100) as values:
        zero = w.op("constant", 0, shape="f32[]")
        for _ in range(n):
            norm = w.op("reduce", values[1], zero, dimensions="{0}", to_apply="sum")
            spread = w.op("broadcast", norm, shape="f32[256]", dimensions="{}")
            values[1] = w.op("subtract", values[1], spread)
    with w.computation():
        w.loop(w.parameter("f32[256]"))


@shape(2_000)
def counted_nest(w: Writer, n: int) -> None:
    """Each level has its own counter, so the trips in all pass any number."""
    w.small_loop(0, trips=TRIPS)
    for i in range(1, n):
        with w.scan(i, [ROW]) as values:
            values[1] = w.op("sine", w.element(w.loop(values[1], suffix=i - 1), 1))
    with w.computation():
        w.loop(w.parameter(), suffix=n - 1)


@shape(2_000)
def uncounted_loops(w: Writer, n: int) -> None:
    """Each holds a library call, so the host runs it."""
    state = f"(s32[], {MATRIX}, s32[])"
    with w.computation("more"):
        both = w.parameter(state)
        w.op("compare", w.element(both, 0), w.element(both, 2), direction="LT")
    with w.computation("step"):
        old = w.parameter(state)
        spectrum = w.op("convert", w.element(old, 1), shape="c64[64,64]")
        spectrum = w.op("fft", spectrum, fft_type="FFT", fft_length="{64}")
        w.next_state(old, w.op("real", spectrum), w.element(old, 2))
    with w.computation():
        trips = w.op("and", w.parameter("s32[]"), w.integer(1))
        w.series(n, lambda value, _: w.element(w.loop(value, trips), 1), MATRIX)


@shape(1_000)
def many_scans(w: Writer, n: int) -> None:
    """Each multiplies the rows of the two stacks of the scan before it, and writes two more."""
    with w.scan("", [MATRIX, *[STACK] * 4]) as values:
        index, weights, first, second = values[:4]
        row = w.op("tanh", w.dot(w.read_row(first, index), weights))
        row = w.op("add", row, w.read_row(second, index))
        values[4] = w.write_row(values[4], index, row)
        values[5] = w.write_row(values[5], index, w.op("multiply", row, row))
    with w.computation():
        weights, zeros = w.parameter(MATRIX), w.splat(0, STACK)
        stacks = [w.parameter(STACK), w.parameter(STACK)]
        for _ in range(n):
            loop = w.loop(weights, *stacks, zeros, zeros)
            stacks = [w.element(loop, 4), w.element(loop, 5)]
        w.op("tuple", *stacks)


@shape(2_000)
def wide_scan(w: Writer, n: int) -> None:
    """It has N dots that can move before it, and N sums of dots that can move after it."""
    with w.scan("", [MATRIX, MATRIX, *[STACK, MATRIX] * n]) as values:
        index, weights = values[:2]
        for slot in range(3, 2 * n + 3, 2):
            row = w.read_row(values[slot], index)
            values[2] = w.op("tanh", w.op("add", values[2], w.dot(row, weights)))
            values[slot + 1] = w.op("add", values[slot + 1], w.dot(row, values[2]))
    with w.computation():
        loop = w.loop(*map(w.parameter, [MATRIX, MATRIX, *[STACK, MATRIX] * n]))
        w.total(w.element(loop, slot) for slot in range(2, 2 * n + 3, 2))


@shape(4_000)
def wide_stacks(w: Writer, n: int) -> None:
    """One scan saves N stacks for another, and every second one follows from its neighbour."""
    with w.scan("_forward", [MATRIX, *[STACK] * n]) as values:
        for i in range(n):
            values[1] = w.op(("sine", "negate")[i % 2], values[1])
            values[i + 2] = w.write_row(values[i + 2], values[0], values[1])
    with w.scan("_backward", [MATRIX, *[STACK] * n]) as values:
        index = w.op("subtract", w.integer(TRIPS - 1), values[0])
        values[1] = w.total([values[1], *(w.read_row(stack, index) for stack in values[2:])])
    with w.computation():
        forward = w.loop(w.parameter(MATRIX), *[w.splat(0, STACK)] * n, suffix="_forward")
        saved = [w.element(forward, i + 1) for i in range(n + 1)]
        w.element(w.loop(*saved, suffix="_backward"), 1)


@shape(10_000)
def trip_values(w: Writer, n: int) -> None:
    """A chain of integers that follow from the trip, each of which picks a row."""
    with w.scan("", [MATRIX, STACK]) as values:
        index = values[0]
        for _ in range(n):
            index = w.op("subtract", w.integer(TRIPS - 1), index)
            values[1] = w.op("subtract", w.read_row(values[2], index), values[1])
    with w.computation():
        w.loop(w.parameter(MATRIX), w.parameter(STACK))


@shape(5_000)
def cheap_branches(w: Writer, n: int) -> None:
    w.function("then", "sine")
    w.function("otherwise", "abs")
    cases = {"true_computation": "then", "false_computation": "otherwise"}
    with w.computation():
        test = w.parameter("pred[]")
        w.series(n, lambda value, _: w.op("conditional", test, value, value, shape="", **cases))


@shape(10_000)
def many_branches(w: Writer, n: int) -> None:
    for i in range(n):
        w.function(f"case{i}", ("sine", "abs")[i % 2])
    with w.computation():
        cases = braces(f"case{i}" for i in range(n))
        w.op("conditional", w.parameter("s32[]"), *[w.parameter()] * n, branch_computations=cases)


@shape(5_000)
def nested_branches(w: Writer, n: int) -> None:
    pair = f"(pred[], {ROW})"
    for i in range(n + 1):
        with w.computation(f"otherwise{i}"):
            w.op("abs", w.element(w.parameter(pair), 1))
        with w.computation(f"then{i}" if i < n else "ENTRY main"):
            both = w.parameter(pair)
            if i == 0:
                w.element(both, 1)
                continue
            cases = {"true_computation": f"then{i - 1}", "false_computation": f"otherwise{i - 1}"}
            w.op("sine", w.op("conditional", w.element(both, 0), both, both, shape="", **cases))


@shape(15_000)
def nested_calls(w: Writer, n: int) -> None:
    w.function("level0", "tanh")
    for i in range(1, n + 1):
        with w.computation(f"level{i}" if i < n else "ENTRY main"):
            w.op("sine", w.op("call", w.parameter(), to_apply=f"level{i - 1}"))


@shape(30_000)
def many_calls(w: Writer, n: int) -> None:
    w.function("callee", "tanh")
    with w.computation():
        w.series(n, lambda value, _: w.op("call", value, to_apply="callee"))


@shape(400)
def call_tree(w: Writer, n: int) -> None:
    """Each level calls the next twice, so whatever expands it or runs it must refuse."""
    w.function("level0", "tanh")
    for i in range(1, n + 1):
        with w.computation(f"level{i}" if i < n else "ENTRY main"):
            once = w.op("call", w.parameter(), to_apply=f"level{i - 1}")
            w.op("call", once, to_apply=f"level{i - 1}")


@shape(15_000)
def many_reducers(w: Writer, n: int) -> None:
    for i in range(n):
        w.function(f"fold{i}", ("maximum", "add")[i % 2], "f32[]", arity=2)
    with w.computation():
        row = w.parameter()

        def step(value: str, i: int) -> str:
            return w.op("reduce", row, value, dimensions="{0}", to_apply=f"fold{i}")

        w.series(n, step, "f32[]")


@shape(15_000)
def same_names(w: Writer, n: int) -> None:
    for i in range(n):
        with w.computation(f"f.{i}"):
            w.out.write(f"  x = {ROW} parameter(0)\n  x.1 = sine(x)\n  x.2 = add(x, x.1)\n")
    with w.computation():
        w.series(n, lambda value, i: w.op("call", value, to_apply=f"f.{i}"))


@shape(1_000)
def nested_tuple(w: Writer, n: int) -> None:
    deep = "(" * n + ROW + ")" * n
    with w.computation():
        w.op("tuple", w.element(w.op("copy", w.parameter(deep)), 0))


@shape(1_000_000)
def large_constant(w: Writer, n: int) -> None:
    with w.computation():
        table = w.op("constant", braces(i % 9973 / 8 for i in range(n)), shape=f"f32[{n}]")
        w.op("add", w.parameter(f"f32[{n}]"), table)


@shape(100_000_000)
def large_broadcast(w: Writer, n: int) -> None:
    """Whatever folds it must not write it out."""
    array = f"f32[{n}]"
    with w.computation():
        twos = w.splat(2, array)
        ramp = w.op("iota", shape=array, iota_dimension=0)
        w.total([w.op("multiply", twos, twos), ramp, w.parameter(array)])


@shape(1_000_000)
def long_metadata(w: Writer, n: int) -> None:
    with w.computation():
        scopes = r"jit(f)/scan[name=\"a\"]/" * (n // 24)
        w.series(10, lambda value, i: w.op("tanh", value, metadata=f'{{op_name="{scopes}{i}"}}'))


@shape(1_000)
def instruction_dump(w: Writer, n: int) -> None:
    """As JAX writes N layers, each a loop around a call. 1 GB at N = 170,000."""
    array = f"{MATRIX}{{1,0}}"
    state = f"(s32[], {array}, f32[])"

    def op(opcode: str, *operands: object, shape: str = array, **attributes: object) -> str:
        source = f'{{op_name="jit(step)/layer/while/body/{opcode}" stack_frame_id={i % 99 + 1}}}'
        return w.op(opcode, *operands, shape=shape, **attributes, metadata=source)

    for i in range(n):
        with w.computation(f"layer{i}"):
            value, scale = w.parameter(array), w.parameter(array)
            for _ in range(12):
                value = op("add", op("tanh", op("multiply", value, scale)), value)
        with w.scan(i, [array, "f32[]"]) as values:
            scale = op("broadcast", values[2], dimensions="{}")
            values[1] = op("call", values[1], scale, to_apply=f"layer{i}")
    with w.computation():
        value = w.parameter(array)
        for i in range(n):
            start = op("tuple", w.integer(0), value, op("constant", i, shape="f32[]"), shape=state)
            loop = op("while", start, shape=state, condition=f"more{i}", body=f"step{i}")
            value = op("get-tuple-element", loop, index=1)


@shape(4)
def constant_dump(w: Writer, n: int) -> None:
    """N loops, each with a matrix of weights that is invariant. 1 GB at N = 72."""
    array = "f32[1024,1024]"
    generator = random.Random(0)
    rows = [braces(f"{generator.gauss(0, 0.02):.9g}" for _ in range(1024)) for _ in range(1024)]
    for i in range(n):
        with w.computation(f"layer{i}"):
            w.op("tanh", w.dot(w.parameter(array), w.parameter(array)))
        with w.scan(i, [array, array]) as values:
            values[1] = w.op("call", *values[1:], to_apply=f"layer{i}")

    def step(value: str, i: int) -> str:
        weights = w.op("constant", braces(generator.sample(rows, len(rows))), shape=array)
        return w.element(w.loop(value, weights, suffix=i), 1)

    with w.computation():
        w.series(n, step, array)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("n", type=int)
    options = parser.parse_args()
    print(f"HloModule {options.shape}", end="")  # A shape may add to the header.
    SHAPES[options.shape].write(Writer(sys.stdout), options.n)


if __name__ == "__main__":
    main()

"""Prints random nests of loops over a batch, as a split input: random_loops.py FIRST_SEED COUNT.

All arrays are s32, so that every order of a sum gives the same bits. Most ops leave the batch
dimension alone. In some modules a few do not, and the batch elements then depend on each other.
"""

import math
import random
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass

BATCH = 0  # Stands for the size of the batch in a shape.
SIZES = [1, 2, 3, 4, 4, 5, 8, 12, 33, 64]
Dimensions = tuple[int, ...]

REDUCERS = """
sum {
  a = s32[] parameter(0)
  b = s32[] parameter(1)
  ROOT c = s32[] add(a, b)
}
argmax {
  a = s32[] parameter(0)
  i = s32[] parameter(1)
  b = s32[] parameter(2)
  j = s32[] parameter(3)
  above = pred[] compare(a, b), direction=GT
  level = pred[] compare(a, b), direction=EQ
  before = pred[] compare(i, j), direction=LT
  tie = pred[] and(level, before)
  wins = pred[] or(above, tie)
  c = s32[] select(wins, a, b)
  k = s32[] select(wins, i, j)
  ROOT both = (s32[], s32[]) tuple(c, k)
}
"""


@dataclass(frozen=True)
class Value:
    name: str
    dimensions: Dimensions


def listed(items: Iterable[object]) -> str:
    return ",".join(map(str, items))


def replaced(dimensions: Dimensions, index: int, *sizes: int) -> Dimensions:
    return dimensions[:index] + sizes + dimensions[index + 1 :]


class Module:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.batch = self.random.choice([1, 3, 4, 6, 7, 8, 140])
        self.sizes = self.random.sample(SIZES[:6] if self.batch > 100 else SIZES, 3)
        self.mixing = self.random.choice([0, 0, 0.1])
        self.computations = [f"HloModule seed_{seed}", REDUCERS]
        self.count = 0

    def fresh(self) -> str:
        self.count += 1
        return f"v{self.count}"

    def sized(self, dimensions: Dimensions) -> Dimensions:
        return tuple(size or self.batch for size in dimensions)

    def shape(self, dimensions: Dimensions, element: str = "s32") -> str:
        return f"{element}[{listed(self.sized(dimensions))}]"

    def tuple_shape(self, values: list[Value]) -> str:
        return f"({listed(self.shape(value.dimensions) for value in values)})"

    def draw_dimensions(self) -> Dimensions:
        dimensions = self.random.choices(self.sizes, k=self.random.randint(0, 2))
        if self.random.random() < 0.8:
            dimensions.insert(self.random.randint(0, len(dimensions)), BATCH)
        return tuple(dimensions)


class Body:
    def __init__(self, module: Module, depth: int) -> None:
        self.module, self.random, self.depth = module, module.random, depth
        self.lines: list[str] = []
        self.pool: list[Value] = []

    def line(self, text: str) -> str:
        self.lines.append(f"  {(name := self.module.fresh())} = {text}")
        return name

    def op(self, dimensions: Dimensions, text: str) -> Value:
        return Value(self.line(f"{self.module.shape(dimensions)} {text}"), dimensions)

    def pack(self, values: list[Value]) -> str:
        return self.line(
            f"{self.module.tuple_shape(values)} tuple({listed(v.name for v in values)})"
        )

    def unpack(self, source: str, like: list[Value]) -> list[Value]:
        return [
            self.op(v.dimensions, f"get-tuple-element({source}), index={i}")
            for i, v in enumerate(like)
        ]

    def receive(self, like: list[Value]) -> list[Value]:
        self.pool = self.unpack(self.line(f"{self.module.tuple_shape(like)} parameter(0)"), like)
        return list(self.pool)

    def finish(self, prefix: str = "") -> str:
        name = self.module.fresh()
        self.module.computations.append("\n".join([f"{prefix}{name} {{", *self.lines, "}"]))
        return name

    def constant(self, number: int) -> Value:
        return self.op((), f"constant({number})")

    def pick(self) -> Value:
        return self.random.choice(self.pool[-4:] if self.random.random() < 0.5 else self.pool)

    def open_axes(self, dimensions: Dimensions) -> list[int]:
        """Those that an op may read across."""
        mixes = self.random.random() < self.module.mixing
        return [i for i, size in enumerate(dimensions) if size != BATCH or mixes]

    def sum(self, x: Value, axes: list[int]) -> Value:
        kept = tuple(size for i, size in enumerate(x.dimensions) if i not in axes)
        init = self.constant(self.random.choice([0, 5])).name
        return self.op(
            kept, f"reduce({x.name}, {init}), dimensions={{{listed(axes)}}}, to_apply=sum"
        )

    def any_like(self, dimensions: Dimensions) -> Value:
        """Some value, summed, transposed and broadcast as it needs to be."""
        mixes = BATCH in dimensions or self.random.random() < self.module.mixing
        x = self.pick()
        if BATCH in x.dimensions and not mixes:
            x = self.random.choice([v for v in self.pool if BATCH not in v.dimensions])
        free = self.random.sample(range(len(dimensions)), len(dimensions))
        places, extra = [], []
        for axis, size in enumerate(x.dimensions):
            place = next((i for i in free if dimensions[i] == size), None)
            if place is None:
                extra.append(axis)
            else:
                free.remove(place)
                places.append(place)
        if extra:
            x = self.sum(x, extra)
        order = sorted(range(len(places)), key=places.__getitem__)
        if places != sorted(places):
            x = self.op(
                tuple(x.dimensions[i] for i in order),
                f"transpose({x.name}), dimensions={{{listed(order)}}}",
            )
        if not free:
            return x
        return self.op(dimensions, f"broadcast({x.name}), dimensions={{{listed(sorted(places))}}}")

    def below(self, limit: int) -> Value:
        """A scalar that may be slightly out of range."""
        return self.op((), f"remainder({self.any_like(()).name}, {self.constant(limit + 1).name})")

    def starts(self, dimensions: Dimensions, axis: int) -> str:
        size = self.module.sized(dimensions)[axis]
        return listed(
            (self.below(size) if i == axis else self.constant(0)).name
            for i in range(len(dimensions))
        )

    def elementwise(self, x: Value) -> Value:
        opcode = self.random.choice(
            ["add", "subtract", "multiply", "xor", "add", "divide", "maximum"]
        )
        return self.op(x.dimensions, f"{opcode}({x.name}, {self.any_like(x.dimensions).name})")

    def spread(self, x: Value) -> Value:
        dimensions = self.module.draw_dimensions()
        if not dimensions:
            return x
        iota = self.op(
            dimensions, f"iota(), iota_dimension={self.random.randrange(len(dimensions))}"
        )
        return self.elementwise(iota)

    def regroup(self, x: Value) -> Value:
        flat = self.op((math.prod(self.module.sized(x.dimensions)),), f"reshape({x.name})")
        return self.op(
            x.dimensions, f"reshape({self.op(flat.dimensions, f'negate({flat.name})').name})"
        )

    def reduce(self, x: Value, axis: int) -> Value:
        return self.sum(
            x, sorted({axis, self.random.choice([*self.open_axes(x.dimensions), axis])})
        )

    def argmax(self, x: Value, axis: int) -> Value:
        iota = self.op(x.dimensions, f"iota(), iota_dimension={axis}")
        like = [Value("", replaced(x.dimensions, axis))] * 2
        operands = listed(v.name for v in (x, iota, self.constant(-9), self.constant(99)))
        both = f"{self.module.tuple_shape(like)} reduce({operands}), dimensions={{{axis}}}"
        both += ", to_apply=argmax"
        return self.random.choice(self.unpack(self.line(both), like))

    def dot(self, x: Value, axis: int) -> Value:
        columns, side = self.random.choice(self.module.sizes), self.random.randrange(2)
        y = self.any_like(
            (x.dimensions[axis], columns) if side == 0 else (columns, x.dimensions[axis])
        )
        text = f"dot({x.name}, {y.name}), lhs_contracting_dims={{{axis}}}"
        text += f", rhs_contracting_dims={{{side}}}"
        return self.op((*replaced(x.dimensions, axis), columns), text)

    def reverse(self, x: Value, axis: int) -> Value:
        return self.op(x.dimensions, f"reverse({x.name}), dimensions={{{axis}}}")

    def shift(self, x: Value, axis: int) -> Value:
        padding = "x".join("1_-1" if i == axis else "0_0" for i in range(len(x.dimensions)))
        return self.op(x.dimensions, f"pad({x.name}, {self.any_like(()).name}), padding={padding}")

    def rotate(self, x: Value, axis: int) -> Value:
        sizes = self.module.sized(x.dimensions)
        if sizes[axis] == 1:
            return x
        parts = []
        for start, limit in (1, sizes[axis]), (0, 1):
            ranges = listed(
                f"[{start}:{limit}]" if i == axis else f"[0:{n}]" for i, n in enumerate(sizes)
            )
            parts.append(
                self.op(
                    replaced(x.dimensions, axis, limit - start),
                    f"slice({x.name}), slice={{{ranges}}}",
                )
            )
        return self.op(
            x.dimensions, f"concatenate({listed(p.name for p in parts)}), dimensions={{{axis}}}"
        )

    def accumulate(self, x: Value, axis: int) -> Value:
        sizes = "x".join("3" if i == axis else "1" for i in range(len(x.dimensions)))
        padding = "x".join("2_0" if i == axis else "0_0" for i in range(len(x.dimensions)))
        window = f"window={{size={sizes} pad={padding}}}"
        return self.op(
            x.dimensions,
            f"reduce-window({x.name}, {self.constant(0).name}), {window}, to_apply=sum",
        )

    def take(self, x: Value, axis: int) -> Value:
        part = replaced(x.dimensions, axis, 1)
        sizes = f"dynamic_slice_sizes={{{listed(self.module.sized(part))}}}"
        return self.op(part, f"dynamic-slice({x.name}, {self.starts(x.dimensions, axis)}), {sizes}")

    def update(self, x: Value, axis: int) -> Value:
        part = self.any_like(replaced(x.dimensions, axis, 1))
        return self.op(
            x.dimensions,
            f"dynamic-update-slice({x.name}, {part.name}, {self.starts(x.dimensions, axis)})",
        )

    def gather(self, x: Value, axis: int) -> Value:
        kept = replaced(x.dimensions, axis)
        limit = self.op(kept, f"broadcast({self.constant(7).name}), dimensions={{}}")
        indices = self.op(kept, f"and({self.any_like(kept).name}, {limit.name})")
        others = listed(i for i in range(len(x.dimensions)) if i != axis)
        attributes = (
            f"offset_dims={{}}, collapsed_slice_dims={{{axis}}}, start_index_map={{{axis}}}, "
            f"operand_batching_dims={{{others}}}, "
            f"start_indices_batching_dims={{{listed(range(len(kept)))}}}, "
            f"index_vector_dim={len(kept)}, slice_sizes={{{listed([1] * len(x.dimensions))}}}"
        )
        return self.op(kept, f"gather({x.name}, {indices.name}), {attributes}")

    def step(self, x: Value) -> Value:
        along: list[Callable[[Value, int], Value]] = [
            self.reduce,
            self.argmax,
            self.dot,
            self.reverse,
            self.shift,
        ]
        along += [self.rotate, self.accumulate, self.take, self.update, self.gather]
        axes = self.open_axes(x.dimensions)
        if axes and self.random.random() < 0.6:
            return self.random.choice(along)(x, self.random.choice(axes))
        return (
            self.regroup(x)
            if self.random.random() < 0.05
            else self.random.choice([self.elementwise, self.spread])(x)
        )

    def successors(self, slots: list[Value]) -> list[Value]:
        """Fills the body, and returns a value in the shape of each slot."""
        latest = list(slots)
        for _ in range(self.random.randint(2, 7)):
            if self.depth < 3 and self.random.random() < 0.15:
                latest = self.random.choice([self.loop, self.conditional])(latest)
                self.pool += latest
            else:
                self.pool.append(self.step(self.pick()))
        results = []
        for value in latest:
            slot, luck = value, self.random.random()
            while luck < 0.3 and (axes := self.open_axes(slot.dimensions)):
                slot, luck = self.update(slot, self.random.choice(axes)), luck + 0.25
                luck = luck if luck < 0.3 else 0.4
            results.append(
                slot
                if luck < 0.45
                else self.elementwise(slot)
                if luck < 0.8
                else self.any_like(slot.dimensions)
            )
        return results

    def loop(self, slots: list[Value]) -> list[Value]:
        limit = (
            self.below(3)
            if self.random.random() < 0.4
            else self.constant(self.random.randint(0, 4))
        )
        state = [self.constant(0), limit, *slots]
        body, condition = Body(self.module, self.depth + 1), Body(self.module, 3)
        counter, bound, *rest = body.receive(state)
        rest = body.successors(rest)
        body.pack([body.op((), f"add({counter.name}, {body.constant(1).name})"), bound, *rest])
        counter, bound, *_ = condition.receive(state)
        if self.random.random() < 0.3:
            bound = condition.op((), f"add({bound.name}, {condition.below(1).name})")
        condition.line(f"pred[] compare({counter.name}, {bound.name}), direction=LT")
        callees = f"condition={condition.finish()}, body={body.finish()}"
        loop = self.line(f"{self.module.tuple_shape(state)} while({self.pack(state)}), {callees}")
        return self.unpack(loop, state)[2:]

    def conditional(self, slots: list[Value]) -> list[Value]:
        count, operands = self.random.randint(2, 3), [self.any_like(()), *slots]
        selector = self.below(count).name
        if count == 2:
            selector = self.line(
                f"pred[] compare({selector}, {self.constant(0).name}), direction=GT"
            )
        branches = [Body(self.module, self.depth + 1) for _ in range(count)]
        for branch in branches:
            received = branch.receive(operands)[1:]
            branch.pack(branch.successors(received) if self.random.random() < 0.7 else received)
        names = [branch.finish() for branch in branches]
        callees = f"branch_computations={{{listed(names)}}}"
        if count == 2:
            callees = f"true_computation={names[0]}, false_computation={names[1]}"
        arguments = listed([selector, *[self.pack(operands)] * count])
        return self.unpack(
            self.line(f"{self.module.tuple_shape(slots)} conditional({arguments}), {callees}"),
            slots,
        )


def random_module(seed: int) -> str:
    module = Module(seed)
    entry = Body(module, 0)
    shapes = [(), *(module.draw_dimensions() for _ in range(module.random.randint(1, 4)))]
    entry.pool = [entry.op(dimensions, f"parameter({i})") for i, dimensions in enumerate(shapes)]
    entry.pack(entry.loop(entry.pool))
    entry.finish("ENTRY ")
    return "\n".join(module.computations)


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    print("\n// -----\n".join(random_module(seed) for seed in range(first, first + count)))

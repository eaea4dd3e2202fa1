"""Prints modules that compute attention, or its gradients too, each spelled in another way.

    random_attention.py COUNT [SEED]

Dimensions come in random orders, and some modules have NaN, infinities or fully masked rows.
"""

from __future__ import annotations

import random
import sys
from dataclasses import dataclass

REDUCERS = "".join(
    f"{op} {{\n  a = f32[] parameter(0)\n  b = f32[] parameter(1)\n"
    f"  ROOT c = f32[] {op}(a, b)\n}}\n"
    for op in ("add", "maximum")
)


@dataclass(frozen=True)
class Array:
    name: str
    type: str
    axes: str  # batch, head, group, query, key, depth


class Module:
    def __init__(self, rng: random.Random, sizes: dict[str, int]) -> None:
        self.rng = rng
        self.sizes = sizes
        self.lines: list[str] = []
        self.parameters = 0

    def op(self, type: str, axes: str, text: str) -> Array:
        name = f"v{len(self.lines)}"
        self.lines.append(f"  {name} = {type}[{','.join(str(self.sizes[a]) for a in axes)}] {text}")
        return Array(name, type, axes)

    def parameter(self, type: str, axes: str) -> Array:
        self.parameters += 1
        return self.op(type, axes, f"parameter({self.parameters - 1})")

    def shuffled(self, axes: str) -> str:
        return "".join(self.rng.sample(axes, len(axes)))

    def to(self, x: Array, axes: str) -> Array:
        """Transposes and broadcasts."""
        kept = "".join(a for a in axes if a in x.axes)
        if kept != x.axes:
            x = self.op(x.type, kept, f"transpose({x.name}), dimensions={positions(kept, x.axes)}")
        if kept != axes:
            x = self.op(x.type, axes, f"broadcast({x.name}), dimensions={positions(kept, axes)}")
        return x

    def constant(self, type: str, value: object, axes: str = "") -> Array:
        return self.to(self.op(type, "", f"constant({value})"), axes)

    def convert(self, x: Array, type: str) -> Array:
        return x if x.type == type else self.op(type, x.axes, f"convert({x.name})")

    def binary(self, op: str, x: Array, y: Array | float) -> Array:
        y = self.to(y, x.axes) if isinstance(y, Array) else self.constant(x.type, y, x.axes)
        return self.op(x.type, x.axes, f"{op}({x.name}, {y.name})")

    def compare(self, direction: str, x: Array, y: Array) -> Array:
        return self.op("pred", x.axes, f"compare({x.name}, {y.name}), direction={direction}")

    def select(self, mask: Array, x: Array, otherwise: object) -> Array:
        other = self.constant(x.type, otherwise, x.axes)
        return self.op(
            x.type, x.axes, f"select({self.to(mask, x.axes).name}, {x.name}, {other.name})"
        )

    def iota(self, axes: str, axis: str) -> Array:
        return self.op("s32", axes, f"iota(), iota_dimension={axes.index(axis)}")

    def reduce(self, op: str, x: Array) -> Array:
        initial = self.constant("f32", 0 if op == "add" else "-inf")
        text = (
            f"reduce({x.name}, {initial.name}), dimensions={positions('k', x.axes)}, to_apply={op}"
        )
        return self.op("f32", x.axes.replace("k", ""), text)

    def dot(self, x: Array, y: Array, contracted: str) -> Array:
        x, y = self.rng.sample([x, y], 2)
        batch = self.shuffled("".join(a for a in x.axes if a in y.axes and a not in contracted))
        free = "".join(a for a in x.axes + y.axes if a not in batch + contracted)
        numbers = ", ".join(
            f"{side}_batch_dims={positions(batch, z.axes)}, "
            f"{side}_contracting_dims={positions(contracted, z.axes)}"
            for side, z in (("lhs", x), ("rhs", y))
        )
        return self.op("f32", batch + free, f"dot({x.name}, {y.name}), {numbers}")

    def spoil(self, x: Array) -> Array:
        """Makes one element NaN or infinite."""
        kept = self.constant("pred", "false", x.axes)
        for axis in x.axes:
            place = self.constant("s32", self.rng.randrange(self.sizes[axis]), x.axes)
            kept = self.binary("or", kept, self.compare("NE", self.iota(x.axes, axis), place))
        return self.select(kept, x, self.rng.choice(["nan", "inf", "-inf"]))


def positions(axes: str, within: str) -> str:
    return "{" + ",".join(str(within.index(a)) for a in axes) + "}"


def mask_of(m: Module, kind: str) -> Array | None:
    if kind == "causal":
        query, key = m.iota("qk", "q"), m.iota("qk", "k")
        return m.compare("GE", query, key) if m.rng.random() < 0.5 else m.compare("LE", key, query)
    if kind == "given":  # The third query sees no key.
        sees_keys = m.compare("NE", m.iota("bqk", "q"), m.constant("s32", 2, "bqk"))
        return m.binary("and", sees_keys, m.parameter("pred", m.rng.choice(["bk", "kq", "bqk"])))
    return None


def score_gradient(m: Module, powers: Array, total: Array, d_weights: Array) -> Array:
    if m.rng.random() < 0.5:
        weights = m.binary("divide", powers, total)
        mean = m.reduce("add", m.binary("multiply", weights, d_weights))
        return m.binary("multiply", weights, m.binary("subtract", d_weights, mean))
    # As the quotient rule gives it.
    scaled = m.binary("divide", d_weights, m.binary("multiply", total, total))
    mean = m.reduce("add", m.binary("multiply", powers, scaled))
    return m.binary(
        "multiply", powers, m.binary("subtract", m.binary("divide", d_weights, total), mean)
    )


def attention(rng: random.Random, number: int) -> str:
    has_gradients = number % 2 == 1
    kind = ["causal", "given", "none"][number % 3]
    keys = 64 if has_gradients else rng.choice([8, 40])
    queries = keys if kind == "causal" or has_gradients else rng.choice([1, 3, 20])
    heads = rng.choice(
        [(1, 2, 1), (2, 1, 1), (1, 1, 2)] if has_gradients else [(2, 2, 2), (1, 3, 1), (2, 1, 3)]
    )
    m = Module(
        rng,
        dict(
            zip(
                "bhgqkd",
                (*heads, queries, keys, 8 if has_gradients else rng.choice([8, 40])),
                strict=True,
            )
        ),
    )
    type = rng.choice(["f16", "bf16"])
    parts = ["bhgq", "bhk", "bhk"] + ["bhgq"] * has_gradients
    inputs = [
        m.parameter(type, m.shuffled(a) + "d" if rng.random() < 0.8 else m.shuffled(a + "d"))
        for a in parts
    ]
    if number % 4 >= 2:
        spoiled = rng.randrange(len(inputs))
        inputs[spoiled] = m.spoil(inputs[spoiled])
    q, k, v = inputs[:3]

    scores = m.binary("multiply", m.to(m.dot(q, k, "d"), m.shuffled("bhgqk")), 1.5)
    if kind != "given" and rng.random() < 0.4:
        scores = m.binary(
            "add", scores, m.convert(m.parameter(type, rng.choice(["hgqk", "bk"])), "f32")
        )
    if mask := mask_of(m, kind):
        scores = m.select(mask, scores, rng.choice(["-1e30", "-1e9", "-inf"]))
    shifted = m.binary("subtract", scores, m.reduce("maximum", scores))
    powers = m.op("f32", shifted.axes, f"exponential({shifted.name})")
    total = m.reduce("add", powers)
    weights = m.convert(m.binary("divide", powers, total), type)
    results = [m.dot(weights, v, "k")]
    if has_gradients:
        d_scores = score_gradient(m, powers, total, m.to(m.dot(inputs[3], v, "d"), powers.axes))
        d_scores = m.binary("multiply", m.select(mask, d_scores, 0) if mask else d_scores, 1.5)
        results += [
            m.dot(d_scores, m.convert(k, "f32"), "k"),
            m.dot(d_scores, m.convert(q, "f32"), "gq"),
        ]
        results.append(m.dot(weights, inputs[3], "gq"))
    results = [m.convert(m.to(x, m.shuffled(x.axes.replace("d", "")) + "d"), type) for x in results]
    root = f"  ROOT results = tuple({', '.join(x.name for x in results)})"
    return (
        f"HloModule attention_{number}\n{REDUCERS}ENTRY main {{\n"
        + "\n".join([*m.lines, root])
        + "\n}\n"
    )


if __name__ == "__main__":
    generator = random.Random(int(sys.argv[2]) if len(sys.argv) > 2 else 0)
    print("\n// -----\n\n".join(attention(generator, number) for number in range(int(sys.argv[1]))))

"""Prints a module with one fusion that is large in one way: make_fusion.py KIND SIZE."""

import sys


def chain(i: int) -> str:
    return f"v{i + 1} = s32[60] xor(v{i}, v{i // 2})"


def diamonds(i: int) -> str:
    """Reads the last value at two places that share no form, which would double the code."""
    return f"""grid{i} = s32[6,10] reshape(v{i})
  turned{i} = s32[10,6] transpose(grid{i}), dimensions={{1,0}}
  mixed{i} = s32[60] reshape(turned{i})
  part{i} = s32[59] slice(v{i}), slice={{[1:60]}}
  shifted{i} = s32[60] pad(part{i}, one), padding=0_1
  v{i + 1} = s32[60] add(mixed{i}, shifted{i})"""


def sines(i: int) -> str:
    """Each reduction has its own shape, and so its own kernel."""
    return f"""wide{i} = s32[60,{40 + i}] broadcast(v{i}), dimensions={{0}}
  real{i} = f32[60,{40 + i}] convert(wide{i})
  sine{i} = f32[60,{40 + i}] sine(real{i})
  whole{i} = s32[60,{40 + i}] convert(sine{i})
  v{i + 1} = s32[60] reduce(whole{i}, one), dimensions={{1}}, to_apply=sum"""


def waves(i: int) -> str:
    """All in one kernel."""
    return f"""real{i} = f32[60] convert(v{i})
  sine{i} = f32[60] sine(real{i})
  v{i + 1} = s32[60] convert(sine{i})"""


def main() -> None:
    step = {"chain": chain, "diamonds": diamonds, "sines": sines, "waves": waves}[sys.argv[1]]
    size = int(sys.argv[2])
    body = "\n  ".join(map(step, range(size)))
    print(f"""HloModule {sys.argv[1]}, is_scheduled=true
sum {{
  a = s32[] parameter(0)
  b = s32[] parameter(1)
  ROOT c = s32[] add(a, b)
}}
fused {{
  v0 = s32[60] parameter(0)
  one = s32[] constant(1)
  {body}
  ones = s32[60] broadcast(one), dimensions={{}}
  ROOT result = s32[60] add(v{size}, ones)
}}
ENTRY main {{
  x = s32[60] parameter(0)
  ROOT result = s32[60] fusion(x), kind=kLoop, calls=fused
}}""")


if __name__ == "__main__":
    main()

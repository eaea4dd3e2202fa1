"""Checks that the estimated times in the launch plans on stdin add up."""

import json
import math
import sys
from typing import Any


def total(thunks: list[dict[str, Any]]) -> float:
    for thunk in thunks:
        time = thunk["estimated_us"]
        assert time > 0, thunk
        if thunk["kind"] == "for":
            assert math.isclose(time, thunk["trip_count"] * total(thunk["body"]), rel_tol=1e-4)
        elif thunk["kind"] == "conditional":
            times = [total(branch) for branch in thunk["branches"]]
            assert max(times) < time < max(times) + 10, thunk
    return float(sum(thunk["estimated_us"] for thunk in thunks))


for text in sys.stdin.read().split("// -----"):
    plan = json.loads(text)
    assert math.isclose(plan["estimated_us"], total(plan["thunks"]), rel_tol=1e-4), plan["module"]

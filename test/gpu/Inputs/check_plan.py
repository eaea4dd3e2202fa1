"""Checks that each plan in a file is JSON whose slices lie in buffers and whose kernels exist."""

import json
import sys
from pathlib import Path

for text in Path(sys.argv[1]).read_text().split("// -----"):
    plan = json.loads(text)
    assert plan["temp_bytes"] == plan["buffers"][-1]["bytes"]
    kernels = {kernel["name"]: kernel for kernel in plan["kernels"]}
    unused = set(kernels)
    pending = [(plan[key], 1) for key in ("parameters", "results", "thunks")]
    while pending:
        item, trips = pending.pop()
        if isinstance(item, list):
            pending += [(each, trips) for each in item]
        elif isinstance(item, dict):
            pending += [(each, item.get("trip_count", trips)) for each in item.values()]
            if "buffer" in item:
                room = plan["buffers"][item["buffer"]]["bytes"] - item["bytes"]
                last = item["offset"] + item.get("step", 0) * (trips - 1)
                assert item["buffer"] >= 0 and 0 <= item["offset"] <= room, item
                assert 0 <= last <= room, item
            if item.get("kind") == "kernel":
                assert len(item["arguments"]) == kernels[item["kernel"]]["parameters"], item
                unused.discard(item["kernel"])
    assert not unused, unused

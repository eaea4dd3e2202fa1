"""Compiles, runs and times HLO text with JAX's XLA, for gpu-check. JAX has no public way in."""

import os
import statistics
import tempfile
import threading
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import jax
import numpy as np
from gpu_check_arrays import Reference, as_saved, draw_inputs
from jax.extend.backend import get_backend
from jaxlib import _hlo, _jax

# Runs are queued this many at a time, so that XLA's time includes almost no dispatch.
BATCH = 3


class Xla:
    def __init__(self, backend: str) -> None:
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # hlo-run needs memory afterwards.
        jax.config.update("jax_enable_x64", True)
        self._client = get_backend(backend)
        self._device = self._client.devices()[0]
        self._turn = threading.Lock()

    def compile(self, text: str) -> Any:
        """With XLA's default options, and so with autotuning."""
        proto = _hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto()
        devices = _jax.DeviceList((self._device,))
        return self._client.compile_and_load(
            _jax.mlir.hlo_to_stablehlo(proto), devices, _jax.CompileOptions()
        )

    def run(self, text: str, program: Any, repeat: int, log: Path | None) -> Reference:
        """Threads take turns on the device. `log` gets the time of each kernel, and XLA's HLO."""
        inputs = draw_inputs(text)
        with self._turn:

            def start() -> list[Any]:
                done = program.execute_sharded(arguments)
                return [shards[0] for shards in done.disassemble_into_single_device_arrays()]

            arguments = [jax.device_put(array, self._device) for array in inputs]
            results = jax.block_until_ready(start())
            seconds = []
            for _ in range(max(1, repeat // BATCH)):
                begin = time.perf_counter()
                for _ in range(BATCH - 1):
                    start()
                jax.block_until_ready(start())
                seconds.append((time.perf_counter() - begin) / BATCH)
            if log:
                with tempfile.TemporaryDirectory() as trace:
                    with jax.profiler.trace(trace):
                        jax.block_until_ready(start())
                    log.write_text(kernel_table(Path(trace)) + program.hlo_modules()[0].to_string())
        arrays = [as_saved(np.asarray(result)) for result in results]
        return Reference(statistics.median(seconds) * 1e3, arrays)


def kernel_table(trace: Path) -> str:
    times: dict[str, list[float]] = defaultdict(list)
    for file in trace.rglob("*.xplane.pb"):
        for plane in jax.profiler.ProfileData.from_file(str(file)).planes:
            for line in plane.lines:
                if plane.name.startswith("/device:") and line.name.startswith("Stream"):
                    for event in line.events:
                        times[event.name].append(event.duration_ns / 1e6)
    rows = sorted(times.items(), key=lambda row: -sum(row[1]))
    table = [f"{sum(each):12.3f} {len(each):9}  {name[:120]}\n" for name, each in rows]
    return "".join(["    total ms  launches  kernel\n", *table, "\n"])

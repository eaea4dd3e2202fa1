"""Does jobs with XLA, under a Python that has jaxlib: one line of JSON in, one line out.

XLA aborts on some inputs and reads its flags once, so each job runs in a child process.
"""

import ctypes
import json
import os
import re
import signal
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import jaxlib._hlo as hlo
import jaxlib._jax as runtime
import jaxlib.version
import numpy as np
from jax._src import xla_bridge

from xla_log import START

TIME_LIMIT = 600
WARM_UP = "HloModule warm\nENTRY e {\n p = f32[8] parameter(0)\n ROOT r = f32[8] exponential(p)\n}"

H100 = b"""
gpu_device_info {
  cuda_compute_capability { major: 9 feature_extension: ACCELERATED_FEATURES }
  core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98
  threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  registers_per_block_limit: 65536 registers_per_core_limit: 65536
  shared_memory_per_block: 49152 shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472
  l2_cache_size: 52428800 memory_bandwidth: 3352320000000 device_memory_size: 84942979072
}
platform_name: "CUDA" device_description_str: "NVIDIA H100 80GB HBM3"
dnn_version_info { major: 9 minor: 10 }
"""


def peak_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure(job: Callable[[], object]) -> tuple[float, int]:
    """Seconds, and how far the job raised the peak above what the libraries had already taken."""
    before = peak_bytes()
    start = time.perf_counter()
    job()
    return time.perf_counter() - start, peak_bytes() - before


def proto_of(text: str) -> Any:
    return hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto()


def quickest(call: Callable[[], object], runs: int) -> float:
    """Freeing the result is not counted."""
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
        del result
    return min(seconds)


def time_text(text: str, runs: int) -> dict[str, float]:
    hlo.hlo_module_from_text(WARM_UP).to_string()
    _, peak = measure(lambda: hlo.hlo_module_from_text(text).to_string())
    return {
        "parse": time_call(text, "parse", runs),
        "print": time_call(text, "print", runs),
        "peak": peak,
    }


def time_call(text: str, name: str, runs: int) -> float:
    module = hlo.hlo_module_from_text(text)
    proto = module.as_serialized_hlo_module_proto() if name == "read-proto" else b""
    client = xla_bridge.get_backend("cpu") if name == "costs" else None
    calls: dict[str, Callable[[], object]] = {
        "parse": lambda: hlo.hlo_module_from_text(text),
        "print": module.to_string,
        "read-proto": lambda: hlo.HloModule.from_serialized_hlo_module_proto(proto),
        "write-proto": module.as_serialized_hlo_module_proto,
        "draw": lambda: hlo.hlo_module_to_dot_graph(module),
        "costs": lambda: runtime.hlo_module_cost_analysis(client, module),
    }
    return quickest(calls[name], runs)


def leaves(shapes: Any) -> Iterator[Any]:
    for shape in shapes:
        yield from leaves(shape.tuple_shapes()) if shape.is_tuple() else [shape]


def parameter_leaves(text: str) -> list[Any]:
    return list(leaves(hlo.XlaComputation(proto_of(text)).program_shape().parameter_shapes()))


def write_inputs(text: str, folder: Path) -> list[str]:
    """Floats in [-1, 1) and integers in [0, 8). A type that NumPy lacks goes as raw items."""
    random = np.random.default_rng(0)
    files = []
    for number, shape in enumerate(parameter_leaves(text)):
        dtype, sizes = shape.numpy_dtype(), shape.dimensions()
        is_whole = "int" in dtype.name or dtype.name == "bool"
        values = random.integers(0, 8, sizes) if is_whole else random.uniform(-1, 1, sizes)
        array = np.asarray(values).astype(dtype)
        files.append(str(folder / f"{number}.npy"))
        is_native = dtype.type.__module__ == "numpy"
        np.save(files[-1], array if is_native else array.view(f"V{dtype.itemsize}"))
    return files


def time_on_cpu(text: str, files: list[str]) -> tuple[float, int]:
    jax.config.update("jax_enable_x64", True)
    client = xla_bridge.get_backend("cpu")
    device = runtime.DeviceList(tuple(client.devices()[:1]))

    def compile_and_run(source: str, arrays: list[Any]) -> None:
        stablehlo = runtime.mlir.hlo_to_stablehlo(proto_of(source))
        program = client.compile_and_load(stablehlo, device, runtime.CompileOptions())
        results = program.execute_sharded([jax.device_put(array) for array in arrays])
        for shards in results.disassemble_into_single_device_arrays():
            np.array(shards[0])

    compile_and_run(WARM_UP, [np.zeros(8, np.float32)])
    shapes = parameter_leaves(text)
    inputs = [np.load(file).view(s.numpy_dtype()) for file, s in zip(files, shapes, strict=True)]
    return measure(lambda: compile_and_run(text, inputs))


class GpuCompiler:
    """XLA:GPU for an H100 that need not be there, through the C interface of PJRT."""

    # Positions in PJRT_Api's table of functions, counted from its first word.
    ERROR_MESSAGE, PLUGIN_INITIALIZE, TOPOLOGY_CREATE, COMPILE = 6, 8, 87, 94

    def __init__(self) -> None:
        packages = Path(sysconfig.get_paths()["purelib"])
        plugin = next(packages.glob("jax_plugins/xla_cuda*/xla_cuda_plugin.so"), None)
        if plugin is None:
            raise RuntimeError("this jaxlib has no CUDA plugin")
        get_api = ctypes.CDLL(str(plugin)).GetPjrtApi
        get_api.restype = ctypes.POINTER(ctypes.c_void_p)
        self.api = get_api()
        self.call(self.PLUGIN_INITIALIZE)

        settings = [(b"target_config", H100), (b"topology", b"1x1x1")]
        words = [word for key, value in settings for word in struct(*span(key), 0, *span(value))]
        values = (ctypes.c_size_t * len(words))(*words)
        self.topology = self.call(
            self.TOPOLOGY_CREATE, *span(b"h100"), ctypes.addressof(values), len(settings), 0
        )

    def invoke(self, position: int, args: Any) -> Any:
        function = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(self.api[position])
        return function(ctypes.addressof(args))

    def call(self, position: int, *fields: int) -> int:
        """Returns the last field, where PJRT leaves its result."""
        args = struct(*fields)
        if error := self.invoke(position, args):
            message = struct(error, 0, 0)
            self.invoke(self.ERROR_MESSAGE, message)
            raise RuntimeError(ctypes.string_at(message[3], message[4]).decode())
        return int(args[-1])

    def compile(self, text: str) -> None:
        proto, options = proto_of(text), runtime.CompileOptions().SerializeAsString()
        program = struct(*span(proto), *span(b"hlo"))
        self.call(self.COMPILE, self.topology, ctypes.addressof(program), *span(options), 0, 0)


def struct(*fields: int) -> Any:
    """A PJRT argument: its size, a null extension pointer, then fields of one word each."""
    return (ctypes.c_size_t * (len(fields) + 2))(8 * (len(fields) + 2), 0, *fields)


def span(data: bytes) -> tuple[int, int]:
    return ctypes.cast(ctypes.c_char_p(data), ctypes.c_void_p).value or 0, len(data)


def answer(job: str, args: list[str]) -> object:
    if job == "version":
        return jaxlib.version.__version__
    text = Path(args[0]).read_text()
    if job == "text":
        return time_text(text, int(args[1]))
    if job == "call":
        return time_call(text, args[1], int(args[2]))
    if job == "inputs":
        return write_inputs(text, Path(args[1]))
    if job == "cpu":
        return time_on_cpu(text, args[1:])
    compiler = GpuCompiler()
    if job == "gpu":
        compiler.compile(WARM_UP)
    print(START, file=sys.stderr, flush=True)
    return measure(lambda: compiler.compile(text))


def in_child(job: list[str], variables: dict[str, str]) -> dict[str, Any]:
    """The answer is None if the job fails. The log is what it wrote to stderr."""
    with tempfile.TemporaryFile("w+") as result, tempfile.TemporaryFile() as log:
        if (child := os.fork()) == 0:
            try:
                signal.alarm(TIME_LIMIT)
                os.environ.update(variables)
                for stream in (sys.stdout, sys.stderr):
                    os.dup2(log.fileno(), stream.fileno())
                print(json.dumps(answer(job[0], job[1:])), file=result, flush=True)
            except Exception as error:
                print(str(error).partition("\n")[0], file=sys.stderr, flush=True)
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        result.seek(0)
        log.seek(0)
        return {
            "answer": json.loads(result.read() or "null"),
            "log": log.read().decode(errors="replace"),
        }


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(in_child(**json.loads(line))), flush=True)

// A CUDA driver that moves memory but runs no kernel. It prints the work that it is given, and
// refuses what NVIDIA's documentation forbids. It tests how the driver is called, not a GPU.
//
// FAKE_CUDA_VERSION, FAKE_CUDA_SM and FAKE_CUDA_MIB describe it. FAKE_CUDA_FAIL names a call to
// fail.
#include <cuda.h>

#include <bit>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming): the names are cuda.h's.
struct CUfunc_st {
  std::string name;
  unsigned shared_limit = 48 << 10;
};

struct CUgraphNode_st {
  std::string text;
  std::function<void()> run;
  std::vector<CUgraph> bodies;
};

struct CUgraph_st {
  std::deque<CUgraphNode_st> nodes;
  CUgraphNode last = nullptr;  // What the next captured node will follow.
};
// NOLINTEND(readability-identifier-naming)

namespace {

constexpr unsigned kMultiprocessors = 100;

std::deque<CUfunc_st> functions;
std::deque<CUgraph_st> graphs;
CUgraph capturing = nullptr;

int64_t Setting(const char* name, int64_t otherwise) {
  const char* text = std::getenv(name);
  return text ? std::strtoll(text, nullptr, 10) : otherwise;
}

CUresult Outcome(std::string_view call, CUresult failure = CUDA_ERROR_UNKNOWN) {
  const char* failing = std::getenv("FAKE_CUDA_FAIL");
  return failing && call == failing ? failure : CUDA_SUCCESS;
}

template <typename Handle>
CUresult Create(Handle* handle) {
  *handle = reinterpret_cast<Handle>(&graphs);
  return CUDA_SUCCESS;
}

CUresult Enqueue(const std::string& text, const std::function<void()>& run = [] {}) {
  if (!capturing) {
    std::fprintf(stderr, "stream: %s\n", text.c_str());
    run();
    return CUDA_SUCCESS;
  }
  if (!capturing->nodes.empty() && capturing->last != &capturing->nodes.back()) {
    return CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
  }
  capturing->last = &capturing->nodes.emplace_back(text, run);
  return CUDA_SUCCESS;
}

CUresult OutsideCapture() {
  return capturing ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS;
}

void Print(const CUgraph_st& graph, int depth) {
  for (const CUgraphNode_st& node : graph.nodes) {
    std::fprintf(stderr, "graph: %*s%s\n", 2 * depth, "", node.text.c_str());
    for (size_t i = 0; i < node.bodies.size(); ++i) {
      std::fprintf(stderr, "graph: %*sbody %zu\n", 2 * depth + 2, "", i);
      Print(*node.bodies[i], depth + 2);
    }
  }
}

void* HostPointer(CUdeviceptr address) { return std::bit_cast<void*>(address); }

}  // namespace

CUresult cuInit(unsigned) { return Outcome("cuInit", CUDA_ERROR_NO_DEVICE); }

CUresult cuGetErrorString(CUresult error, const char** words) {
  *words = error == CUDA_ERROR_NO_DEVICE ? "no CUDA-capable device is detected" : "fake failure";
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = static_cast<int>(Setting("FAKE_CUDA_VERSION", CUDA_VERSION));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  std::snprintf(name, size, "Fake GPU");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  const auto sm = static_cast<int>(Setting("FAKE_CUDA_SM", 90));
  *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? sm / 10 : sm % 10;
  if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *value = kMultiprocessors;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) { return Create(context); }
CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuCtxGetDevice(CUdevice* device) { return cuDeviceGet(device, 0); }
CUresult cuStreamCreate(CUstream* stream, unsigned) { return Create(stream); }
CUresult cuStreamDestroy(CUstream) { return CUDA_SUCCESS; }
CUresult cuStreamSynchronize(CUstream) { return OutsideCapture(); }
CUresult cuEventCreate(CUevent* event, unsigned) { return Create(event); }
CUresult cuEventDestroy(CUevent) { return CUDA_SUCCESS; }
CUresult cuEventRecord(CUevent, CUstream) { return OutsideCapture(); }
CUresult cuEventSynchronize(CUevent) { return Outcome("cuEventSynchronize"); }

CUresult cuEventElapsedTime(float* milliseconds, CUevent, CUevent) {
  *milliseconds = 2;
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t* available, size_t* total) {
  *available = *total = Setting("FAKE_CUDA_MIB", 64) << 20;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* memory, size_t bytes) {
  if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  if (std::cmp_greater(bytes, Setting("FAKE_CUDA_MIB", 64) << 20)) return CUDA_ERROR_OUT_OF_MEMORY;
  *memory = std::bit_cast<CUdeviceptr>(std::calloc(bytes, 1));
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr memory) {
  std::free(HostPointer(memory));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream) {
  std::memcpy(HostPointer(to), from, bytes);
  return OutsideCapture();
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream) {
  std::memcpy(to, HostPointer(from), bytes);
  return OutsideCapture();
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream) {
  return Enqueue("copy " + std::to_string(bytes),
                 [=] { std::memcpy(HostPointer(to), HostPointer(from), bytes); });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream) {
  return Enqueue("memset " + std::to_string(bytes),
                 [=] { std::memset(HostPointer(to), value, bytes); });
}

// PTX is saved to FAKE_CUDA_PTX, so that a test can assemble it.
CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  const std::string_view start = static_cast<const char*>(image);
  if (!start.starts_with("\177ELF")) {
    if (!start.contains(".entry")) return CUDA_ERROR_INVALID_IMAGE;
    const char* path = std::getenv("FAKE_CUDA_PTX");
    if (std::FILE* file = path ? std::fopen(path, "w") : nullptr) {
      std::fputs(static_cast<const char*>(image), file);
      std::fclose(file);
    }
  }
  return Create(module);
}

CUresult cuModuleUnload(CUmodule) { return CUDA_SUCCESS; }

CUresult cuModuleGetFunction(CUfunction* function, CUmodule, const char* name) {
  *function = &functions.emplace_back(name);
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return CUDA_ERROR_INVALID_VALUE;
  function->shared_limit = value;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned, unsigned, unsigned threads,
                        unsigned, unsigned, unsigned shared_bytes, CUstream, void** arguments,
                        void**) {
  if (const CUresult outcome = Outcome("cuLaunchKernel")) return outcome;
  if (blocks == 0 || threads == 0 || threads > 1024 || shared_bytes > function->shared_limit) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  if (function->name != "hlo_steer") return Enqueue("kernel " + function->name);
  constexpr const char* kSources[] = {"predicate", "index", "first round", "next round"};
  const auto argument = [&](int i) { return *static_cast<const uint64_t*>(arguments[i]); };
  return Enqueue(std::string("steer by ") + kSources[argument(1)] + " " +
                 std::to_string(argument(3)));
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments,
                          void** extra) {
  bool is_early = false;
  bool is_cooperative = false;
  for (const CUlaunchAttribute& attribute : std::span(config->attrs, config->numAttrs)) {
    is_early |= attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    is_cooperative |= attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
  }
  if (is_cooperative && config->gridDimX > kMultiprocessors) {
    return CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
  }
  if (is_early) {
    if (const CUresult outcome = Outcome("early launch")) return outcome;
    // Such a dependency may only join two kernels.
    if (!capturing || !capturing->last || !capturing->last->text.starts_with("kernel ")) {
      return CUDA_ERROR_INVALID_VALUE;
    }
  }
  const CUresult outcome =
      cuLaunchKernel(function, config->gridDimX, 1, 1, config->blockDimX, 1, 1,
                     config->sharedMemBytes, config->hStream, arguments, extra);
  if (outcome != CUDA_SUCCESS || !capturing) return outcome;
  if (is_early) capturing->last->text += ", early";
  if (is_cooperative) capturing->last->text += ", cooperative";
  return CUDA_SUCCESS;
}

CUresult cuGraphCreate(CUgraph* graph, unsigned) {
  *graph = &graphs.emplace_back();
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph) { return CUDA_SUCCESS; }

CUresult cuStreamBeginCaptureToGraph(CUstream, CUgraph graph, const CUgraphNode*,
                                     const CUgraphEdgeData*, size_t, CUstreamCaptureMode) {
  return std::exchange(capturing, graph) ? CUDA_ERROR_ILLEGAL_STATE : CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream, CUgraph* graph) {
  *graph = std::exchange(capturing, nullptr);
  return *graph ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_STATE;
}

CUresult cuStreamGetCaptureInfo_v3(CUstream, CUstreamCaptureStatus* status, cuuint64_t*, CUgraph*,
                                   const CUgraphNode** before, const CUgraphEdgeData**,
                                   size_t* count) {
  if (!capturing) return CUDA_ERROR_ILLEGAL_STATE;
  *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
  *before = &capturing->last;
  *count = capturing->last ? 1 : 0;
  return CUDA_SUCCESS;
}

CUresult cuStreamUpdateCaptureDependencies_v2(CUstream, CUgraphNode* nodes, const CUgraphEdgeData*,
                                              size_t count, unsigned flags) {
  if (!capturing || count != 1 || flags != CU_STREAM_SET_CAPTURE_DEPENDENCIES) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  capturing->last = nodes[0];
  return CUDA_SUCCESS;
}

CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle* handle, CUgraph graph, CUcontext,
                                        unsigned, unsigned) {
  *handle = std::bit_cast<CUgraphConditionalHandle>(graph);
  return CUDA_SUCCESS;
}

CUresult cuGraphAddEmptyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode*, size_t) {
  *node = &graph->nodes.emplace_back("empty");
  return CUDA_SUCCESS;
}

CUresult cuGraphAddNode_v2(CUgraphNode* node, CUgraph graph, const CUgraphNode* before,
                           const CUgraphEdgeData*, size_t count, CUgraphNodeParams* parameters) {
  constexpr const char* kTypes[] = {"if", "while", "switch"};
  constexpr unsigned kMostBodies[] = {2, 1, ~0U};
  CUDA_CONDITIONAL_NODE_PARAMS& conditional = parameters->conditional;
  if (parameters->type != CU_GRAPH_NODE_TYPE_CONDITIONAL || !conditional.ctx ||
      conditional.handle != std::bit_cast<CUgraphConditionalHandle>(graph) ||
      conditional.size > kMostBodies[conditional.type] || count != 1 ||
      before[0] != &graph->nodes.back()) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  *node = &graph->nodes.emplace_back(kTypes[conditional.type]);
  while ((*node)->bodies.size() < conditional.size) {
    (*node)->bodies.push_back(&graphs.emplace_back());
  }
  conditional.phGraph_out = (*node)->bodies.data();
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  if (const CUresult outcome = Outcome("cuGraphInstantiate")) return outcome;
  Print(*graph, 0);
  *executable = reinterpret_cast<CUgraphExec>(graph);
  return OutsideCapture();
}

CUresult cuGraphUpload(CUgraphExec, CUstream) { return CUDA_SUCCESS; }
CUresult cuGraphExecDestroy(CUgraphExec) { return CUDA_SUCCESS; }

CUresult cuGraphLaunch(CUgraphExec executable, CUstream) {
  return Enqueue("launch graph", [=] {
    for (const CUgraphNode_st& node : reinterpret_cast<CUgraph>(executable)->nodes) {
      if (node.run) node.run();
    }
  });
}

// Convolutions through cuDNN's graph API.
#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "lib/runtime/cuda/prepared_call.h"
#include "lib/runtime/cuda/shared_library.h"

#if HLO_HAS_CUDA_HEADERS && __has_include(<cudnn_graph.h>)
#include <cudnn_graph.h>

namespace hlo::gpu {
namespace {

constexpr int64_t kMaxWorkspaceBytes = int64_t{1} << 30;
constexpr int64_t kMaxCandidates = 64;
constexpr std::array<int64_t, 3> kIds = {'x', 'w', 'y'};

SharedLibrary& Cudnn() {
  static auto* library =
      new SharedLibrary(Format("libcudnn.so.{}", CUDNN_MAJOR), [](SharedLibrary& self, int status) {
        auto* explain =
            reinterpret_cast<decltype(&cudnnGetErrorString)>(self.Find("cudnnGetErrorString"));
        return explain ? explain(static_cast<cudnnStatus_t>(status)) : nullptr;
      });
  return *library;
}

absl::Status DestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  return HLO_CALL(Cudnn(), cudnnBackendDestroyDescriptor, descriptor);
}

// An attribute to set. The type that cuDNN is told follows from that of the value.
struct Attribute {
  using Name = cudnnBackendAttributeName_t;

  template <typename T>
  Attribute(Name name, cudnnBackendAttributeType_t type, const T* data, int64_t count = 1)
      : name(name), type(type), data(static_cast<const void*>(data)), count(count) {}
  Attribute(Name name, const int64_t& value) : Attribute(name, CUDNN_TYPE_INT64, &value) {}
  Attribute(Name name, std::span<const int64_t> values)
      : Attribute(name, CUDNN_TYPE_INT64, values.data(), std::ssize(values)) {}
  Attribute(Name name, const cudnnDataType_t& value)
      : Attribute(name, CUDNN_TYPE_DATA_TYPE, &value) {}
  Attribute(Name name, const cudnnHandle_t& value) : Attribute(name, CUDNN_TYPE_HANDLE, &value) {}
  Attribute(Name name, const cudnnBackendDescriptor_t& value)
      : Attribute(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, &value) {}

  Name name;
  cudnnBackendAttributeType_t type;
  const void* data;
  int64_t count;
};

// Keeps descriptors alive, since later ones may point to them.
class Descriptors {
 public:
  absl::StatusOr<cudnnBackendDescriptor_t> Create(cudnnBackendDescriptorType_t type) {
    HLO_CALL_OR_RETURN(Cudnn(), cudnnBackendCreateDescriptor, type, owned_.emplace_back().out());
    return owned_.back().get();
  }

  absl::StatusOr<cudnnBackendDescriptor_t> Make(cudnnBackendDescriptorType_t type,
                                                std::initializer_list<Attribute> attributes) {
    HLO_ASSIGN_OR_RETURN(cudnnBackendDescriptor_t descriptor, Create(type));
    for (const Attribute& attribute : attributes) {
      HLO_CALL_OR_RETURN(Cudnn(), cudnnBackendSetAttribute, descriptor, attribute.name,
                         attribute.type, attribute.count, attribute.data);
    }
    HLO_CALL_OR_RETURN(Cudnn(), cudnnBackendFinalize, descriptor);
    return descriptor;
  }

 private:
  std::vector<Owned<cudnnBackendDescriptor_t, DestroyDescriptor>> owned_;
};

// Returns the part of `values` that was filled.
template <typename T>
absl::StatusOr<std::span<T>> Get(cudnnBackendDescriptor_t descriptor, Attribute::Name name,
                                 cudnnBackendAttributeType_t type, std::span<T> values) {
  int64_t count = 0;
  HLO_CALL_OR_RETURN(Cudnn(), cudnnBackendGetAttribute, descriptor, name, type, std::ssize(values),
                     &count, static_cast<void*>(values.data()));
  return values.first(std::min(count, std::ssize(values)));
}

cudnnDataType_t DataTypeOf(ElementType type) {
  if (type == ElementType::kF16) return CUDNN_DATA_HALF;
  if (type == ElementType::kBF16) return CUDNN_DATA_BFLOAT16;
  return type == ElementType::kF32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
}

struct OperationNames {
  cudnnBackendDescriptorType_t type;
  Attribute::Name x, w, y, convolution, alpha, beta;
};

// By mode.
constexpr OperationNames kOperations[] = {
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA}};

class Convolution final : public PreparedCall {
 public:
  explicit Convolution(const ConvolutionCall& call)
      : mode_(call.mode),
        forbids_tensor_cores_(call.type == ElementType::kF32 && !call.allow_tf32) {}

  absl::Status Plan(const ConvolutionCall& call) {
    HLO_ASSIGN_OR_RETURN(cudnnBackendDescriptor_t operation, DescribeOperation(call));
    if (!handle_) HLO_CALL_OR_RETURN(Cudnn(), cudnnCreate, &handle_);
    HLO_ASSIGN_OR_RETURN(cudnnBackendDescriptor_t graph,
                         descriptors_.Make(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
                                           {{CUDNN_ATTR_OPERATIONGRAPH_OPS, operation},
                                            {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, handle_}}));
    absl::Status status = Error("it offers no engine");
    for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
      const auto candidates = Candidates(graph, mode);
      if (!candidates.ok()) {
        status = candidates.status();
        continue;
      }
      for (cudnnBackendDescriptor_t candidate : *candidates) {
        status = TryEngine(candidate);
        if (status.ok()) return status;
      }
    }
    return Error("cuDNN cannot run it ({}); --no-libraries avoids the call", MessageOf(status));
  }

  absl::Status Launch(const CallContext& context, void* workspace) override {
    void* first = context.operands[0];
    void* second = context.operands[1];
    const std::array<void*, 3> by_mode[] = {{first, second, context.result},
                                            {context.result, second, first},
                                            {first, context.result, second}};
    std::array<void*, 3> pointers = by_mode[std::to_underlying(mode_)];
    Descriptors descriptors;
    HLO_ASSIGN_OR_RETURN(
        cudnnBackendDescriptor_t arguments,
        descriptors.Make(
            CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
            {{CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, kIds},
             {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, &pointers, 3},
             {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, &workspace}}));
    HLO_CALL_OR_RETURN(Cudnn(), cudnnSetStream, handle_, context.stream);
    return HLO_CALL(Cudnn(), cudnnBackendExecute, handle_, plan_, arguments);
  }

 private:
  absl::StatusOr<cudnnBackendDescriptor_t> DescribeOperation(const ConvolutionCall& call) {
    std::array<cudnnBackendDescriptor_t, 3> tensors{};
    for (int i = 0; const Tensor* tensor : {&call.x, &call.w, &call.y}) {
      HLO_ASSIGN_OR_RETURN(tensors[i],
                           descriptors_.Make(CUDNN_BACKEND_TENSOR_DESCRIPTOR,
                                             {{CUDNN_ATTR_TENSOR_DATA_TYPE, DataTypeOf(call.type)},
                                              {CUDNN_ATTR_TENSOR_DIMENSIONS, tensor->sizes},
                                              {CUDNN_ATTR_TENSOR_STRIDES, tensor->strides},
                                              {CUDNN_ATTR_TENSOR_UNIQUE_ID, kIds[i]},
                                              {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, int64_t{32}}}));
      ++i;
    }
    // cuDNN infers the number of groups from the channels of x and w.
    const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    HLO_ASSIGN_OR_RETURN(
        cudnnBackendDescriptor_t convolution,
        descriptors_.Make(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
                          {{CUDNN_ATTR_CONVOLUTION_COMP_TYPE, DataTypeOf(AccumulatorOf(call.type))},
                           {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, &mode},
                           {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, std::ssize(call.padding)},
                           {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, call.padding},
                           {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, call.padding},
                           {CUDNN_ATTR_CONVOLUTION_DILATIONS, call.dilations},
                           {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, call.strides}}));
    const OperationNames& names = kOperations[std::to_underlying(call.mode)];
    // The scales are floats unless the arrays are doubles.
    static constexpr float kFloats[] = {0, 1};
    static constexpr double kDoubles[] = {0, 1};
    const auto scale = [&](Attribute::Name name, int value) {
      return call.type == ElementType::kF64 ? Attribute(name, CUDNN_TYPE_DOUBLE, &kDoubles[value])
                                            : Attribute(name, CUDNN_TYPE_FLOAT, &kFloats[value]);
    };
    return descriptors_.Make(names.type, {{names.x, tensors[0]},
                                          {names.w, tensors[1]},
                                          {names.y, tensors[2]},
                                          {names.convolution, convolution},
                                          scale(names.alpha, 1),
                                          scale(names.beta, 0)});
  }

  // Engine configurations, the most promising first.
  absl::StatusOr<std::vector<cudnnBackendDescriptor_t>> Candidates(cudnnBackendDescriptor_t graph,
                                                                   cudnnBackendHeurMode_t mode) {
    HLO_ASSIGN_OR_RETURN(
        cudnnBackendDescriptor_t heuristics,
        descriptors_.Make(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
                          {{CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph},
                           {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, &mode}}));
    std::vector<cudnnBackendDescriptor_t> candidates(kMaxCandidates);
    for (cudnnBackendDescriptor_t& candidate : candidates) {
      HLO_ASSIGN_OR_RETURN(candidate, descriptors_.Create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR));
    }
    HLO_ASSIGN_OR_RETURN(const auto found,
                         Get(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                             CUDNN_TYPE_BACKEND_DESCRIPTOR, std::span(candidates)));
    candidates.resize(found.size());
    return candidates;
  }

  absl::Status CheckPrecision(cudnnBackendDescriptor_t candidate) {
    HLO_ASSIGN_OR_RETURN(cudnnBackendDescriptor_t engine,
                         descriptors_.Create(CUDNN_BACKEND_ENGINE_DESCRIPTOR));
    HLO_RETURN_IF_ERROR(Get(candidate, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                            std::span(&engine, 1))
                            .status());
    std::vector<cudnnBackendNumericalNote_t> storage(CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
    HLO_ASSIGN_OR_RETURN(const auto notes, Get(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                               CUDNN_TYPE_NUMERICAL_NOTE, std::span(storage)));
    for (const cudnnBackendNumericalNote_t note : notes) {
      if (note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
          note == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION ||
          (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && forbids_tensor_cores_)) {
        return Error("its engines lose precision");
      }
    }
    return absl::OkStatus();
  }

  absl::Status TryEngine(cudnnBackendDescriptor_t candidate) {
    HLO_RETURN_IF_ERROR(CheckPrecision(candidate));
    HLO_ASSIGN_OR_RETURN(plan_,
                         descriptors_.Make(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
                                           {{CUDNN_ATTR_EXECUTION_PLAN_HANDLE, handle_},
                                            {CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, candidate}}));
    int64_t bytes = 0;
    HLO_RETURN_IF_ERROR(
        Get(plan_, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, std::span(&bytes, 1))
            .status());
    if (bytes > kMaxWorkspaceBytes) return Error("its engines need too much workspace");
    workspace_bytes = bytes;
    return absl::OkStatus();
  }

  static inline cudnnHandle_t handle_ = nullptr;  // One serves the process.

  ConvolutionCall::Mode mode_;
  bool forbids_tensor_cores_;
  Descriptors descriptors_;
  cudnnBackendDescriptor_t plan_ = nullptr;
};

}  // namespace

absl::StatusOr<std::unique_ptr<PreparedCall>> Prepare(const ConvolutionCall& call,
                                                      const CallContext&) {
  auto convolution = std::make_unique<Convolution>(call);
  HLO_RETURN_IF_ERROR(convolution->Plan(call));
  return convolution;
}

}  // namespace hlo::gpu

#else

namespace hlo::gpu {

absl::StatusOr<std::unique_ptr<PreparedCall>> Prepare(const ConvolutionCall&, const CallContext&) {
  return BuiltWithout("the headers of cuDNN 9");
}

}  // namespace hlo::gpu

#endif

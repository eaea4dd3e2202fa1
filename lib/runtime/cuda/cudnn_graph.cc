#include "lib/runtime/cuda/cudnn_graph.h"

#if HLO_HAS_CUDNN
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace hlo::gpu::cudnn {
namespace {

constexpr int64_t kMaxCandidates = 64;
constexpr size_t kMaxTimedEngines = 12;

SharedLibrary& Cudnn() {
  static auto* library =
      new SharedLibrary(Format("libcudnn.so.{}", CUDNN_MAJOR), [](SharedLibrary& self, int status) {
        auto* explain =
            reinterpret_cast<decltype(&cudnnGetErrorString)>(self.Find("cudnnGetErrorString"));
        return explain ? explain(static_cast<cudnnStatus_t>(status)) : nullptr;
      });
  return *library;
}

// Returns the part of `values` that was filled.
template <typename T>
absl::StatusOr<std::span<T>> Get(Descriptor descriptor, Attribute::Name name,
                                 cudnnBackendAttributeType_t type, std::span<T> values) {
  int64_t count = 0;
  HLO_CALL_OR_RETURN(Cudnn(), cudnnBackendGetAttribute, descriptor, name, type, std::ssize(values),
                     &count, static_cast<void*>(values.data()));
  return values.first(std::min(count, std::ssize(values)));
}

class GraphCall final : public PreparedCall {
 public:
  GraphCall(Descriptors descriptors, std::vector<int64_t> ids, std::vector<Binding> bindings,
            int64_t scratch_bytes)
      : descriptors_(std::move(descriptors)),
        ids_(std::move(ids)),
        bindings_(std::move(bindings)),
        scratch_bytes_(scratch_bytes) {}

  absl::Status FindEngines(std::span<const Descriptor> operations, const EngineRules& rules) {
    if (!handle_) HLO_CALL_OR_RETURN(Cudnn(), cudnnCreate, &handle_);
    HLO_ASSIGN_OR_RETURN(
        Descriptor graph,
        descriptors_.Make(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
                          {{CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                            operations.data(), std::ssize(operations)},
                           {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, handle_}}));
    const size_t wanted = rules.choice == AlgorithmChoice::kFastest ? kMaxTimedEngines : 1;
    absl::Status status = Error("it offers no engine");
    for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
      const auto candidates = Candidates(graph, mode);
      if (!candidates.ok()) {
        status = candidates.status();
        continue;
      }
      for (Descriptor candidate : *candidates) {
        if (plans_.size() < wanted) status = TryEngine(candidate, rules);
      }
      if (!plans_.empty()) return absl::OkStatus();
    }
    return Error("cuDNN cannot run it ({})", MessageOf(status));
  }

  absl::Status Launch(size_t algorithm, const CallArguments& arguments) override {
    std::vector<void*> pointers;
    pointers.reserve(bindings_.size());
    for (Binding& binding : bindings_) pointers.push_back(PointerTo(binding, arguments));
    void* workspace = static_cast<std::byte*>(arguments.workspace) + scratch_bytes_;
    Descriptors descriptors;
    HLO_ASSIGN_OR_RETURN(
        Descriptor pack,
        descriptors.Make(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
                         {{CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids_},
                          {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
                           pointers.data(), std::ssize(pointers)},
                          {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, &workspace}}));
    HLO_CALL_OR_RETURN(Cudnn(), cudnnSetStream, handle_, arguments.stream);
    return HLO_CALL(Cudnn(), cudnnBackendExecute, handle_, plans_[algorithm], pack);
  }

 private:
  static void* PointerTo(Binding& binding, const CallArguments& arguments) {
    const auto within = [&](void* base) { return static_cast<std::byte*>(base) + binding.offset; };
    switch (binding.kind) {
      case Binding::Kind::kOperand:
        return within(arguments.operands[binding.index]);
      case Binding::Kind::kResult:
        return within(arguments.results[binding.index]);
      case Binding::Kind::kWorkspace:
        return within(arguments.workspace);
      case Binding::Kind::kConstant:
        return &binding.constant;
    }
    std::unreachable();
  }

  // Engine configurations, the most promising first.
  absl::StatusOr<std::vector<Descriptor>> Candidates(Descriptor graph,
                                                     cudnnBackendHeurMode_t mode) {
    HLO_ASSIGN_OR_RETURN(
        Descriptor heuristics,
        descriptors_.Make(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
                          {{CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph},
                           {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, &mode}}));
    std::vector<Descriptor> candidates(kMaxCandidates);
    for (Descriptor& candidate : candidates) {
      HLO_ASSIGN_OR_RETURN(candidate, descriptors_.Create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR));
    }
    HLO_ASSIGN_OR_RETURN(const auto found,
                         Get(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                             CUDNN_TYPE_BACKEND_DESCRIPTOR, std::span(candidates)));
    candidates.resize(found.size());
    return candidates;
  }

  static absl::Status CheckNumerics(Descriptor engine, const EngineRules& rules) {
    std::vector<cudnnBackendNumericalNote_t> storage(CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
    HLO_ASSIGN_OR_RETURN(const auto notes, Get(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                               CUDNN_TYPE_NUMERICAL_NOTE, std::span(storage)));
    const auto has = [&](auto note) { return std::ranges::contains(notes, note); };
    const bool narrows = has(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) ||
                         has(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION);
    if (narrows || (has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE) && !rules.allow_tensor_cores)) {
      return Error("its engines lose precision");
    }
    // These work on transformed tiles, over which one NaN would spread.
    if (has(CUDNN_NUMERICAL_NOTE_FFT) || has(CUDNN_NUMERICAL_NOTE_WINOGRAD)) {
      return Error("its engines spread NaN");
    }
    if (has(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) &&
        rules.choice == AlgorithmChoice::kReproducible) {
      return Error("its engines are not reproducible");
    }
    return absl::OkStatus();
  }

  absl::Status TryEngine(Descriptor candidate, const EngineRules& rules) {
    HLO_ASSIGN_OR_RETURN(Descriptor engine, descriptors_.Create(CUDNN_BACKEND_ENGINE_DESCRIPTOR));
    HLO_RETURN_IF_ERROR(Get(candidate, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                            std::span(&engine, 1))
                            .status());
    HLO_RETURN_IF_ERROR(CheckNumerics(engine, rules));
    std::vector<cudnnBackendBehaviorNote_t> storage(CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
    HLO_ASSIGN_OR_RETURN(const auto behavior, Get(engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE,
                                                  CUDNN_TYPE_BEHAVIOR_NOTE, std::span(storage)));
    // Compiling an engine takes about a second, so only a first choice is worth it.
    if (!plans_.empty() &&
        std::ranges::contains(behavior, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION)) {
      return absl::OkStatus();
    }
    HLO_ASSIGN_OR_RETURN(Descriptor plan,
                         descriptors_.Make(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
                                           {{CUDNN_ATTR_EXECUTION_PLAN_HANDLE, handle_},
                                            {CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, candidate}}));
    int64_t bytes = 0;
    HLO_RETURN_IF_ERROR(
        Get(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, std::span(&bytes, 1))
            .status());
    if (bytes > rules.max_workspace_bytes) return Error("its engines need too much workspace");
    plans_.push_back(plan);
    workspace_bytes.push_back(scratch_bytes_ + bytes);
    return absl::OkStatus();
  }

  static inline cudnnHandle_t handle_ = nullptr;  // One serves the process.

  Descriptors descriptors_;
  std::vector<int64_t> ids_;
  std::vector<Binding> bindings_;
  int64_t scratch_bytes_;  // At the start of the workspace.
  std::vector<Descriptor> plans_;
};

}  // namespace

cudnnDataType_t DataTypeOf(ElementType type) {
  switch (type) {
    case ElementType::kPred:
      return CUDNN_DATA_BOOLEAN;
    case ElementType::kS32:
      return CUDNN_DATA_INT32;
    case ElementType::kF16:
      return CUDNN_DATA_HALF;
    case ElementType::kBF16:
      return CUDNN_DATA_BFLOAT16;
    case ElementType::kF32:
      return CUDNN_DATA_FLOAT;
    case ElementType::kF64:
      return CUDNN_DATA_DOUBLE;
    default:
      std::unreachable();
  }
}

absl::StatusOr<std::array<int, 3>> LoadedVersion() {
  std::array<int, 3> version{};
  for (int i = 0; const libraryPropertyType part : {MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL}) {
    HLO_CALL_OR_RETURN(Cudnn(), cudnnGetProperty, part, &version[i++]);
  }
  return version;
}

absl::Status DestroyDescriptor(Descriptor descriptor) {
  return HLO_CALL(Cudnn(), cudnnBackendDestroyDescriptor, descriptor);
}

absl::StatusOr<Descriptor> Descriptors::Create(cudnnBackendDescriptorType_t type) {
  HLO_CALL_OR_RETURN(Cudnn(), cudnnBackendCreateDescriptor, type, owned_.emplace_back().out());
  return owned_.back().get();
}

absl::StatusOr<Descriptor> Descriptors::Make(cudnnBackendDescriptorType_t type,
                                             std::span<const Attribute> attributes) {
  HLO_ASSIGN_OR_RETURN(Descriptor descriptor, Create(type));
  for (const Attribute& attribute : attributes) {
    HLO_CALL_OR_RETURN(Cudnn(), cudnnBackendSetAttribute, descriptor, attribute.name,
                       attribute.type, attribute.count, attribute.data);
  }
  HLO_CALL_OR_RETURN(Cudnn(), cudnnBackendFinalize, descriptor);
  return descriptor;
}

Descriptor Graph::Make(cudnnBackendDescriptorType_t type, std::span<const Attribute> attributes) {
  if (!status_.ok()) return nullptr;
  const absl::StatusOr<Descriptor> made = descriptors_.Make(type, attributes);
  status_ = made.status();
  return made.value_or(nullptr);
}

Value Graph::MakeTensor(ElementType type, const Tensor& tensor, const Binding* binding) {
  const int64_t id = ++tensor_count_;
  if (binding) {
    bound_ids_.push_back(id);
    bindings_.push_back(*binding);
  }
  const int64_t alignment = binding && binding->offset % 32 == 0 ? 32 : 16;
  const bool is_constant = binding && binding->kind == Binding::Kind::kConstant;
  return {Make(CUDNN_BACKEND_TENSOR_DESCRIPTOR, {{CUDNN_ATTR_TENSOR_DATA_TYPE, DataTypeOf(type)},
                                                 {CUDNN_ATTR_TENSOR_DIMENSIONS, tensor.sizes},
                                                 {CUDNN_ATTR_TENSOR_STRIDES, tensor.strides},
                                                 {CUDNN_ATTR_TENSOR_UNIQUE_ID, id},
                                                 {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, alignment},
                                                 {CUDNN_ATTR_TENSOR_IS_VIRTUAL, binding == nullptr},
                                                 {CUDNN_ATTR_TENSOR_IS_BY_VALUE, is_constant}}),
          tensor};
}

Value Graph::Operand(int64_t index, ElementType type, const Tensor& tensor) {
  const Binding binding{Binding::Kind::kOperand, index, tensor.offset * ByteWidth(type)};
  return MakeTensor(type, tensor, &binding);
}

Value Graph::Result(int64_t index, ElementType type, const Tensor& tensor) {
  const Binding binding{Binding::Kind::kResult, index, tensor.offset * ByteWidth(type)};
  return MakeTensor(type, tensor, &binding);
}

Value Graph::Scratch(const std::vector<int64_t>& sizes) {
  const Tensor tensor = DenseTensor(sizes);
  const Binding binding{.kind = Binding::Kind::kWorkspace, .offset = scratch_bytes_};
  const int64_t bytes = tensor.sizes[0] * tensor.strides[0] * ByteWidth(ElementType::kF32);
  scratch_bytes_ += static_cast<int64_t>(Padded(bytes));
  return MakeTensor(ElementType::kF32, tensor, &binding);
}

Value Graph::Constant(float value) {
  const Binding binding{.kind = Binding::Kind::kConstant, .constant = value};
  return MakeTensor(ElementType::kF32, DenseTensor({1, 1, 1, 1}), &binding);
}

Value Graph::Virtual(ElementType type, const Tensor& tensor) {
  return MakeTensor(type, tensor, nullptr);
}

Value Graph::Virtual(ElementType type, const std::vector<int64_t>& sizes) {
  return Virtual(type, DenseTensor(sizes));
}

Value Graph::AddPointwise(cudnnPointwiseMode_t mode, ElementType compute_type,
                          std::initializer_list<Descriptor> inputs, Value out, int64_t axis) {
  const cudnnDataType_t precision = DataTypeOf(compute_type);
  std::vector<Attribute> attributes = {
      {CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, &mode},
      {CUDNN_ATTR_POINTWISE_MATH_PREC, precision}};
  if (axis >= 0) attributes.emplace_back(CUDNN_ATTR_POINTWISE_AXIS, axis);
  Descriptor pointwise = Make(CUDNN_BACKEND_POINTWISE_DESCRIPTOR, attributes);

  constexpr Attribute::Name kInputs[] = {CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
                                         CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                                         CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
  attributes = {{CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, pointwise},
                {CUDNN_ATTR_OPERATION_POINTWISE_YDESC, out.descriptor}};
  for (int i = 0; const Descriptor& input : inputs) {
    if (input) attributes.emplace_back(kInputs[i++], input);
  }
  operations_.push_back(Make(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR, attributes));
  return out;
}

Value Graph::Pointwise(cudnnPointwiseMode_t mode, const Value& x, const Value& b, Value out) {
  if (out.tensor.sizes.empty()) out = Virtual(ElementType::kF32, x.tensor);
  return AddPointwise(mode, ElementType::kF32, {x.descriptor, b.descriptor}, std::move(out));
}

Value Graph::Select(const Value& condition, const Value& x, const Value& otherwise) {
  return AddPointwise(CUDNN_POINTWISE_BINARY_SELECT, ElementType::kF32,
                      {x.descriptor, otherwise.descriptor, condition.descriptor},
                      Virtual(ElementType::kF32, x.tensor));
}

Value Graph::IndexIsAtLeast(const Value& x, int64_t axis, int64_t other_axis) {
  const auto index_along = [&](int64_t which) {
    return AddPointwise(CUDNN_POINTWISE_GEN_INDEX, ElementType::kS32, {x.descriptor},
                        Virtual(ElementType::kS32, x.tensor), which)
        .descriptor;
  };
  return AddPointwise(CUDNN_POINTWISE_CMP_GE, ElementType::kPred,
                      {index_along(axis), index_along(other_axis)},
                      Virtual(ElementType::kPred, x.tensor));
}

Value Graph::Matmul(const Value& a, const Value& b, Value out) {
  Descriptor matmul =
      Make(CUDNN_BACKEND_MATMUL_DESCRIPTOR, {{CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_DATA_FLOAT}});
  AddOperation(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR,
               {{CUDNN_ATTR_OPERATION_MATMUL_ADESC, a.descriptor},
                {CUDNN_ATTR_OPERATION_MATMUL_BDESC, b.descriptor},
                {CUDNN_ATTR_OPERATION_MATMUL_CDESC, out.descriptor},
                {CUDNN_ATTR_OPERATION_MATMUL_DESC, matmul}});
  return out;
}

Value Graph::Reduce(cudnnReduceTensorOp_t mode, const Value& x, Value out) {
  Descriptor reduction =
      Make(CUDNN_BACKEND_REDUCTION_DESCRIPTOR,
           {{CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, &mode},
            {CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_DATA_FLOAT}});
  AddOperation(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR,
               {{CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x.descriptor},
                {CUDNN_ATTR_OPERATION_REDUCTION_YDESC, out.descriptor},
                {CUDNN_ATTR_OPERATION_REDUCTION_DESC, reduction}});
  return out;
}

Value Graph::Reshape(const Value& x, Value out) {
  AddOperation(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR,
               {{CUDNN_ATTR_OPERATION_RESHAPE_XDESC, x.descriptor},
                {CUDNN_ATTR_OPERATION_RESHAPE_YDESC, out.descriptor}});
  return out;
}

Prepared Graph::Finish(const EngineRules& rules) && {
  HLO_RETURN_IF_ERROR(status_);
  auto call = std::make_unique<GraphCall>(std::move(descriptors_), std::move(bound_ids_),
                                          std::move(bindings_), scratch_bytes_);
  HLO_RETURN_IF_ERROR(call->FindEngines(operations_, rules));
  return call;
}

}  // namespace hlo::gpu::cudnn

#endif

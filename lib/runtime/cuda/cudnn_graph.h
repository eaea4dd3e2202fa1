// Builds a graph of cuDNN operations through its backend API, and finds engines that run it.
#pragma once

#if HLO_HAS_CUDA_HEADERS && __has_include(<cudnn_graph.h>)
#define HLO_HAS_CUDNN 1
#include <cudnn_graph.h>

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include "lib/runtime/cuda/prepared_call.h"
#include "lib/runtime/cuda/shared_library.h"

namespace hlo::gpu::cudnn {

using Descriptor = cudnnBackendDescriptor_t;

// Major, minor and patch.
absl::StatusOr<std::array<int, 3>> LoadedVersion();

cudnnDataType_t DataTypeOf(ElementType type);

// An attribute to set. The type that cuDNN is told follows from that of the value.
struct Attribute {
  using Name = cudnnBackendAttributeName_t;

  template <typename T>
  Attribute(Name name, cudnnBackendAttributeType_t type, const T* data, int64_t count = 1)
      : name(name), type(type), data(static_cast<const void*>(data)), count(count) {}
  Attribute(Name name, const int64_t& value) : Attribute(name, CUDNN_TYPE_INT64, &value) {}
  Attribute(Name name, const bool& value) : Attribute(name, CUDNN_TYPE_BOOLEAN, &value) {}
  Attribute(Name name, std::span<const int64_t> values)
      : Attribute(name, CUDNN_TYPE_INT64, values.data(), std::ssize(values)) {}
  Attribute(Name name, const cudnnDataType_t& value)
      : Attribute(name, CUDNN_TYPE_DATA_TYPE, &value) {}
  Attribute(Name name, const cudnnHandle_t& value) : Attribute(name, CUDNN_TYPE_HANDLE, &value) {}
  Attribute(Name name, const Descriptor& value)
      : Attribute(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, &value) {}

  Name name;
  cudnnBackendAttributeType_t type;
  const void* data;
  int64_t count;
};

absl::Status DestroyDescriptor(Descriptor descriptor);

// Keeps descriptors alive, since later ones may point to them.
class Descriptors {
 public:
  absl::StatusOr<Descriptor> Create(cudnnBackendDescriptorType_t type);
  absl::StatusOr<Descriptor> Make(cudnnBackendDescriptorType_t type,
                                  std::span<const Attribute> attributes);
  absl::StatusOr<Descriptor> Make(cudnnBackendDescriptorType_t type,
                                  std::initializer_list<Attribute> attributes) {
    return Make(type, std::span(attributes));
  }

 private:
  std::vector<Owned<Descriptor, DestroyDescriptor>> owned_;
};

// A tensor of a graph.
struct Value {
  Descriptor descriptor = nullptr;
  Tensor tensor;
};

// Where a tensor that is not virtual lies.
struct Binding {
  enum class Kind : uint8_t { kOperand, kResult, kWorkspace, kConstant };

  Kind kind = Kind::kOperand;
  int64_t index = 0;               // Of the operand or the result.
  int64_t offset = 0;              // In bytes.
  alignas(32) float constant = 0;  // As its tensor says.
};

struct EngineRules {
  AlgorithmChoice choice = AlgorithmChoice::kFastest;
  bool allow_tensor_cores = true;
  int64_t max_workspace_bytes = int64_t{1} << 30;
};

// The first failure counts, and Finish returns it, so the other functions need no checks.
class Graph {
 public:
  Value Operand(int64_t index, ElementType type, const Tensor& tensor);
  Value Result(int64_t index, ElementType type, const Tensor& tensor);
  // A dense f32 array in the workspace.
  Value Scratch(const std::vector<int64_t>& sizes);
  Value Constant(float value);
  // One that never reaches memory.
  Value Virtual(ElementType type, const Tensor& tensor);
  Value Virtual(ElementType type, const std::vector<int64_t>& sizes);

  // Each computes `out`, and returns it. Without one, it makes a virtual f32 array like `x`.
  Value Pointwise(cudnnPointwiseMode_t mode, const Value& x, const Value& b = {}, Value out = {});
  Value Select(const Value& condition, const Value& x, const Value& otherwise);
  Value Matmul(const Value& a, const Value& b, Value out);
  Value Reduce(cudnnReduceTensorOp_t mode, const Value& x, Value out);
  Value Reshape(const Value& x, Value out);
  // Whether the index along `axis` of `x` is at least that along `other_axis`.
  Value IndexIsAtLeast(const Value& x, int64_t axis, int64_t other_axis);

  Descriptor Make(cudnnBackendDescriptorType_t type, std::span<const Attribute> attributes);
  Descriptor Make(cudnnBackendDescriptorType_t type, std::initializer_list<Attribute> attributes) {
    return Make(type, std::span(attributes));
  }
  void AddOperation(cudnnBackendDescriptorType_t type,
                    std::initializer_list<Attribute> attributes) {
    operations_.push_back(Make(type, attributes));
  }

  Prepared Finish(const EngineRules& rules) &&;

 private:
  Value MakeTensor(ElementType type, const Tensor& tensor, const Binding* binding);
  // `inputs` are x, b and t, as far as the mode has them.
  Value AddPointwise(cudnnPointwiseMode_t mode, ElementType compute_type,
                     std::initializer_list<Descriptor> inputs, Value out, int64_t axis = -1);

  absl::Status status_;
  Descriptors descriptors_;
  std::vector<Descriptor> operations_;
  int64_t tensor_count_ = 0;
  std::vector<int64_t> bound_ids_;
  std::vector<Binding> bindings_;
  int64_t scratch_bytes_ = 0;
};

}  // namespace hlo::gpu::cudnn

#else
#define HLO_HAS_CUDNN 0
#endif

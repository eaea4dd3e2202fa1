// Emits the code for any element of any array of a graph. Every kernel is a skeleton around this.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "hlo/codegen/kernels.h"
#include "lib/codegen/elements/graph.h"
#include "lib/codegen/elements/scalar.h"
#include "lib/codegen/elements/task.h"
#include "lib/codegen/ssa/index.h"

namespace hlo::gpu::codegen {

// An array in global memory.
struct Buffer {
  KernelArgument argument;
  Shape shape;
};

// What the kernels of one instruction share.
class Context {
 public:
  explicit Context(const KernelOptions& options) : options_(options) {}

  const KernelOptions& options() const { return options_; }

  // An array that is stored is loaded rather than computed.
  void MarkStored(Array array, const Buffer& buffer) { stored_[{array.node, array.leaf}] = buffer; }
  const Buffer* FindStored(Array array) const;
  // The nodes that a kernel for `roots` has to compute.
  std::vector<const Node*> Region(std::span<const Array> roots) const;

  // Null after a failure.
  const Graph* GraphOf(const Computation& computation);

  // The first failure counts. Emitting goes on with stand-in values, so callers need not check.
  void Fail(const absl::Status& status) { status_.Update(status); }
  const absl::Status& status() const { return status_; }

  // Set when ops were computed at so many places that the code could grow exponentially.
  bool is_overgrown = false;
  bool limits_growth = true;
  // The operands that kernels get as integers, in ascending order.
  std::span<const int64_t> by_value;

 private:
  const KernelOptions& options_;
  absl::flat_hash_map<std::pair<const Node*, int64_t>, Buffer> stored_;
  absl::flat_hash_map<const Computation*, std::unique_ptr<Graph>> graphs_;
  absl::Status status_;
};

// An element and where it goes.
struct Placed {
  Index offset;
  Scalar scalar;
};

// Joins neighbours into vectors of at most the lanes that `lanes_at` allows at their first offset.
void ForEachVector(std::vector<Placed> elements, absl::FunctionRef<int64_t(Index first)> lanes_at,
                   absl::FunctionRef<void(Index first, Value vector)> visit);

// A stored array was read at an offset.
struct Access {
  Array array;
  Index offset;
};

class Emitter {
 public:
  explicit Emitter(Context& context)
      : context_(context), builder_(context.options()), indexer_(builder_) {}

  Context& context() { return context_; }
  Builder& builder() { return builder_; }
  Indexer& indexer() { return indexer_; }

  // The coordinates must be within the array wherever the code runs.
  Task<Scalar> Read(Array array, const Coordinates& at);
  // Of a computation whose parameters are scalars.
  Task<Scalars> Apply(const Computation& computation, const Scalars& arguments);

  // Says that the kernel computes the node by other means. Reading any element that was not
  // provided sets has_missed.
  void Provide(const Node& node, const Coordinates& at, Scalars value);
  bool has_missed() const { return has_missed_; }
  // Makes each read of a stored array from now on give this value.
  void Substitute(Array array, const Scalar& value) {
    substitutes_[{array.node, array.leaf}] = value;
  }
  // It is asked first about each read of the kernel's graph, and gives the elements that it keeps.
  using Reader = std::function<std::optional<Scalar>(Array array, const Coordinates& at)>;
  void set_reader(Reader reader) { reader_ = std::move(reader); }
  const std::vector<Access>& accesses() const { return accesses_; }

  // Says that a thread works on this many neighbouring elements, so that loads and stores of them
  // are joined where their offsets show that they are aligned.
  void set_vector_width(int64_t width) { vector_width_ = width; }
  // Of a buffer that the kernel does not change before it reads it.
  Scalar Load(const Buffer& buffer, Index offset);
  // Of a buffer that is not packed. Converts to its type.
  void Store(const Buffer& buffer, std::span<const Placed> elements);
  void Store(const Buffer& buffer, Index offset, const Scalar& scalar);
  Index OffsetOf(const Buffer& buffer, const Coordinates& at);
  Value AddressOf(const Buffer& buffer, Index offset, int part = 0);

  // Fails with a message that names the node, and returns stand-ins for its results.
  Scalars Unsupported(const Node& node, std::string_view detail = {});

 private:
  // The graph that is being evaluated: the kernel's, or that of a computation that an op applies.
  struct Frame {
    absl::flat_hash_map<std::vector<int64_t>, Scalars> known;
    const Scalars* arguments = nullptr;
  };

  Task<Scalars> Compute(const Node& node, const Coordinates& at);
  Scalar ReadStored(Array array, const Buffer& buffer, const Coordinates& at);
  Scalar ReadConstant(const Node& node, const Coordinates& at);
  Scalar LoadFrom(Value base, Shape shape, Index offset);
  int64_t LanesFor(Shape shape, Index offset) const;
  bool MayCompute(const Node& node);
  void SetLine(const Node& node);

  Context& context_;
  Builder builder_;
  Indexer indexer_;
  Frame kernel_frame_;
  Frame* frame_ = &kernel_frame_;
  absl::flat_hash_set<const Node*> provided_;
  absl::flat_hash_set<const Node*> computed_;
  absl::flat_hash_map<const Node*, Value> tables_;
  absl::flat_hash_map<std::pair<const Node*, int64_t>, Scalar> substitutes_;
  Reader reader_;
  std::vector<Access> accesses_;
  int64_t vector_width_ = 1;
  int64_t kernel_steps_ = 0;
  int64_t all_steps_ = 0;
  bool has_missed_ = false;
};

}  // namespace hlo::gpu::codegen

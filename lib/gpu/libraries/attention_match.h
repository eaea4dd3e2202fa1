// Recognises attention, and its gradients, in whatever order of dimensions it is written.
#pragma once

#include <cstdint>
#include <expected>
#include <optional>
#include <string_view>

#include "hlo/analysis/value_tracer.h"
#include "lib/gpu/libraries/axes.h"

namespace hlo::gpu {

// The predicate of a select, which keeps a score where it differs from `is_inverted`.
struct Mask {
  OrderedArray predicate;
  bool is_inverted = false;

  bool operator==(const Mask&) const = default;
};

// o = softmax(select(mask, scale q k' + bias, masked_score)) v. An array that is absent is null.
struct Attention {
  Axes axes;
  // The axes of the scores are the first three.
  AxisOrder batch;          // Those that q and k share,
  AxisOrder queries;        // those that only q has,
  int64_t key = 0;          // and the one that only k has.
  int64_t depth = 0;        // Of q and k.
  int64_t value_depth = 0;  // Of v and o.

  OrderedArray q;
  OrderedArray k;
  OrderedArray v;
  OrderedArray bias;
  OrderedArray d_o;
  // These are dots, and the only ops that read what lies between.
  OrderedArray o;
  OrderedArray d_q;
  OrderedArray d_k;
  OrderedArray d_v;

  double scale = 1;
  std::optional<Mask> mask;
  double masked_score = 0;
};

// Starts from the exponential of a softmax. A failure says why, or is empty if nothing here
// weights values by a softmax of a dot.
std::expected<Attention, std::string_view> MatchAttention(Instruction* exponential);

// The axis of queries along which the mask keeps exactly the keys up to each query's own position.
std::optional<int64_t> CausalAxis(Attention& attention, ValueTracer& tracer);

}  // namespace hlo::gpu

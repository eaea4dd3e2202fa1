// A dot or a convolution, seen as a batch of products of two matrices.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "lib/codegen/elements/graph.h"

namespace hlo::gpu::codegen {

// The dimensions of the result that only the left factor depends on, only the right, and both.
inline constexpr int kBatch = 2;
using Roles = std::array<std::vector<int64_t>, 3>;

// Nothing for other ops, and for grouped convolutions.
std::optional<Roles> FindRoles(const Node& node);

// The element of `result` at a position within each role. One past the end gives some element.
Coordinates PlaceInProduct(Shape result, const Roles& roles, const std::array<Index, 3>& positions);

// Whether neighbours in the operand's memory are terms of one element.
bool RunsAlongTerms(const Node& node, int side);

}  // namespace hlo::gpu::codegen

// The kinds of kernel. Each appends launches to a sequence, and computes inside them whatever its
// arrays need that is not stored.
#pragma once

#include <span>

#include "lib/codegen/kernels/sequence.h"

namespace hlo::gpu::codegen {

// Writes `targets` whole. Each of `updates` is a dynamic-update-slice whose buffer already holds
// its first operand, so only the slice is written. A thread does all its loads before its first
// store.
void EmitLoops(Sequence& sequence, std::span<const Target> targets,
               std::span<const Target> updates = {});

// Writes targets of one size through tiles in shared memory, if some input is then read better.
bool TryEmitTranspose(Sequence& sequence, std::span<const Target> targets);

// Whether threads should share the terms of each element of the node.
bool IsSharedFold(const Node& node);
// Whether EmitSharedFolds could write an array of this size beside the fold.
bool FitsBesideFold(const Node& fold, const Target& target);
// Computes the folds, in order, and writes the targets, which must fit beside the first. Fails,
// having launched nothing, unless the folds have one shape and each element is only needed in its
// own row.
bool TryEmitSharedFolds(Sequence& sequence, std::span<const Node* const> folds,
                        std::span<const Target> targets);

// The rest each write all results of one node to buffers that are not packed.
using Buffers = std::span<const Buffer>;

// The buffers already hold the operands that are updated.
void EmitScatter(Sequence& sequence, const Node& node, Buffers results);

void EmitSort(Sequence& sequence, const Node& node, Buffers results);

// Whether the node is a reduce-window that accumulates along a long dimension.
bool IsScan(const Node& node);
void EmitScan(Sequence& sequence, const Node& node, Buffers results);

// Whether the node is a dot or a convolution that is large enough for tiles.
bool IsMatrixProduct(const Node& node);
void EmitMatrixProduct(Sequence& sequence, const Node& node, Buffers results);

// Of a dot for which IsThinDot holds.
void EmitThinProduct(Sequence& sequence, const Node& node, Buffers results);

void EmitFft(Sequence& sequence, const Node& node, Buffers results);

}  // namespace hlo::gpu::codegen

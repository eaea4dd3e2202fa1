// How the threads of a kernel share the terms of some folds. reduction.cc explains the forms.
#pragma once

#include <cstdint>

#include "lib/codegen/ssa/index.h"

namespace hlo::gpu::codegen {

inline constexpr int64_t kColumnThreads = 256;

struct FoldGeometry {
  int64_t elements = 0;
  int64_t terms = 0;
  bool is_row = false;
  int64_t width = 1;  // Of a vector: of terms in a row kernel, and of elements in a column kernel.
  int64_t team = 1;   // Threads. It is at most the steps, so each has a term to start from.
  int64_t teams = 1;  // Per block.
  int64_t splits = 1;
  // Of a thread, in straight-line code. If that is all of them, passes share their values.
  int64_t steps_at_once = 1;

  int64_t element_width() const { return is_row ? 1 : width; }
  int64_t term_width() const { return is_row ? width : 1; }
  int64_t steps() const { return terms / term_width(); }
  int64_t unsplit_trips() const { return steps() / (team * steps_at_once); }
  int64_t groups() const { return elements / element_width(); }
  int64_t threads() const { return team * teams; }
  int64_t blocks() const { return CeilDivide(groups(), teams) * splits; }
};

// Sets the numbers of threads, given the fields up to `width` and `steps_at_once`. A kernel
// `rereads` if it passes over the terms more than once.
FoldGeometry ChooseTeams(FoldGeometry geometry, bool rereads);

}  // namespace hlo::gpu::codegen

// Features of hlo-opt that have flags of their own, each in a file of its own.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hlo/driver/opt_main.h"
#include "hlo/transforms/pass_manager.h"

namespace hlo {

// --check-equivalence, or null without it.
absl::StatusOr<std::unique_ptr<PassObserver>> EquivalenceCheckerFromFlags(
    const PassOptions& options);

// --print-analysis, which takes the place of --stage.
inline constexpr std::string_view kAnalysisStage = "analysis";
std::optional<Stage> AnalysisStageFromFlags();

// html, dot and the summaries.
std::vector<Stage> ViewStages();
// The value of --stage, or the stage that --summary stands for.
absl::StatusOr<std::string> StageNameFromFlags(const std::string& stage);

}  // namespace hlo

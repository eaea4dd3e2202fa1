#include "lib/driver/run/results.h"

#include <vector>

#include "hlo/support/output.h"
#include "hlo/text/npy.h"
#include "hlo/text/printer.h"
#include "llvm/Support/raw_ostream.h"

namespace hlo::run {
namespace {

// Tokens have no file.
std::vector<Literal> ArraysOf(const Literal& value) {
  std::vector<Literal> leaves = LeavesOf(value);
  std::erase_if(leaves, [](const Literal& leaf) { return !leaf.shape().is_array(); });
  return leaves;
}

std::string Describe(const Literal& leaf) {
  const Shape shape = leaf.shape();
  if (!shape.is_array()) return std::string(shape.text());
  // The braces of an empty array would count out its other dimensions, which may be vast.
  return Format("{} {}", shape.text_without_layout(),
                shape.element_count() == 0 ? "{}" : PrintLiteral(leaf));
}

}  // namespace

void PrintOutcomes(std::span<const Outcome> outcomes, bool with_results, llvm::raw_ostream& out) {
  for (size_t device = 0; device < outcomes.size(); ++device) {
    const auto& [result, effects] = outcomes[device];
    if (outcomes.size() > 1 && (with_results || !effects.empty()))
      out << "device " << device << ":\n";
    for (const auto& [instruction, operands] : effects) {
      out << ToString(instruction->opcode()) << " '" << instruction->name() << "'";
      const char* separator = ": ";
      for (const Literal& array : ArraysOf(Literal::Tuple(operands))) {
        out << std::exchange(separator, ", ") << Describe(array);
      }
      out << '\n';
    }
    if (!with_results) continue;
    for (const Literal& leaf : LeavesOf(result)) out << Describe(leaf) << '\n';
  }
}

absl::Status WriteResults(std::span<const Outcome> outcomes, const std::string& directory) {
  for (size_t device = 0; device < outcomes.size(); ++device) {
    const std::string folder = device == 0 ? directory : Format("{}/device{}", directory, device);
    HLO_RETURN_IF_ERROR(CreateDirectory(folder));
    for (int64_t number = 0; const Literal& array : ArraysOf(outcomes[device].result)) {
      HLO_RETURN_IF_ERROR(WriteNpy(Format("{}/{}.npy", folder, number++), array));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckResults(std::span<const Outcome> outcomes, const Flags& flags) {
  const size_t count = ArraysOf(outcomes[0].result).size();
  const size_t given = flags.expected.size();
  if (given != count && given != count * outcomes.size()) {
    return Error("the result has {}, but --expect gives {}", Count(count, "array"), given);
  }
  for (size_t device = 0; device < outcomes.size(); ++device) {
    const std::vector<Literal> arrays = ArraysOf(outcomes[device].result);
    for (size_t leaf = 0; leaf < count; ++leaf) {
      const std::string& path = flags.expected[(device * count + leaf) % given];
      HLO_ASSIGN_OR_RETURN(const Literal expected,
                           ReadNpy(path, arrays[leaf].shape().element_type()));
      std::optional<Difference> difference =
          FindDifference(expected, arrays[leaf], flags.tolerance);
      if (!difference) continue;
      difference->leaf = leaf;
      return Error("the result{} differs from '{}' in {}",
                   outcomes.size() > 1 ? Format(" of device {}", device) : "", path, *difference);
    }
  }
  return absl::OkStatus();
}

}  // namespace hlo::run

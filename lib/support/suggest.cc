#include "hlo/support/suggest.h"

#include <algorithm>

#include "hlo/support/format.h"
#include "llvm/ADT/StringRef.h"

namespace hlo {

std::string DidYouMean(std::string_view word, absl::Span<const std::string_view> candidates) {
  if (word.size() <= 1) return "";  // Any other letter is as near.
  const unsigned most_edits = word.size() <= 3 ? 1 : std::max<size_t>(2, word.size() / 3);
  unsigned best_distance = most_edits + 1;
  std::string_view best;
  for (const std::string_view candidate : candidates) {
    unsigned distance =
        llvm::StringRef(word).edit_distance_insensitive(candidate, true, most_edits + 1);
    // A swapped pair of letters is two edits, but the likeliest slip.
    if (distance == 2 && std::ranges::is_permutation(word, candidate)) distance = 0;
    if (distance < best_distance && candidate != word) {
      best_distance = distance;
      best = candidate;
    }
  }
  return best.empty() ? "" : Format(" (did you mean '{}'?)", best);
}

}  // namespace hlo

// Reads the fields of instructions, and converts each distinct shape, metadata and set of
// attributes once.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "lib/proto/conversion.h"

namespace hlo::proto {

class InstructionReader {
 public:
  struct Ids {
    int64_t own = 0;
    std::vector<int64_t> operands;
    std::vector<int64_t> control_predecessors;
    std::vector<int64_t> callees;
  };
  struct Details {
    const void* attrs = nullptr;
    Annotations annotations;
  };

  explicit InstructionReader(Conversion& conversion) : conversion_(conversion) {}

  // The other functions are of this instruction. Its bytes must outlive the reader.
  void Start(std::string_view bytes);

  const Ids& ids() const { return ids_; }
  Shape ReadShape();
  Metadata ReadMetadata();
  Details ReadDetails(const Operation& operation);

 private:
  // All that the details depend on: the opcode, the shape, the first operand's type and the bytes.
  using DetailsKey = std::tuple<Opcode, Shape, ElementType, std::string>;

  Conversion& conversion_;
  Ids ids_;
  std::string_view shape_;
  std::string_view metadata_;
  DetailsKey key_;

  pb::OpMetadata metadata_proto_;
  pb::HloInstructionProto details_proto_;
  absl::flat_hash_map<std::string_view, Shape> shapes_;
  absl::flat_hash_map<std::string_view, Metadata> metadata_by_bytes_;
  absl::flat_hash_map<DetailsKey, Details> details_;
};

}  // namespace hlo::proto

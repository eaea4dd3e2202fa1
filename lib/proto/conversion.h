// The parts of a module, from and to their messages.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "hlo.pb.h"
#include "hlo/ir/sharding.h"
#include "hlo/proto/proto.h"

namespace hlo::proto {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// That of protobuf's binary parser, and so of XLA.
inline constexpr int kMaxMessageDepth = 100;

// One reading or writing. The first error is kept, and functions then return harmless values, so
// callers check failed() only before they rely on what they got.
class Conversion {
 public:
  explicit Conversion(const ProtoOptions& options) : options_(options) {}

  bool is_text() const { return options_.encoding == ProtoEncoding::kText; }
  bool failed() const { return !status_.ok(); }
  const absl::Status& status() const { return status_; }

  template <typename... Args>
  void Fail(FormatString<Args...> pattern, const Args&... args) {
    if (!failed()) status_ = Error(location, "{}", Format(pattern, args...));
  }

  // Each message is given once.
  void Warn(const std::string& message) {
    if (options_.on_warning && warnings_.insert(message).second) {
      options_.on_warning({Severity::kWarning, location, message});
    }
  }

  Location location;  // Of what is being converted.
  // By the type of a message, and the address of a string literal.
  absl::flat_hash_map<std::pair<const void*, const void*>, const FieldDescriptor*> fields_by_name;

  // While reading.
  const pb::HloModuleProto* input = nullptr;
  Module* module = nullptr;
  absl::flat_hash_map<const Sharding*, const Sharding*> normal_shardings;

 private:
  const ProtoOptions& options_;
  absl::Status status_;
  std::set<std::string> warnings_;
};

template <typename Integers>
IntList ListOf(const Integers& integers) {
  return std::vector<int64_t>(integers.begin(), integers.end());
}

template <typename T>
void Append(IntList list, google::protobuf::RepeatedField<T>* field) {
  field->Add(list.begin(), list.end());
}

// messages.cc

// Parses the bytes, and warns of the fields in them that a module has no place for.
void Decode(std::string_view bytes, Message& message, Conversion& conversion);
void WarnOfDroppedFields(std::string_view bytes, const google::protobuf::Descriptor& type,
                         Conversion& conversion);
// Appends the fields of a message that lies `depth` messages inside the module, and fails if XLA
// could not read them.
void Encode(const Message& message, int depth, std::string& out, Conversion& conversion);

// shapes.cc

Shape ReadShape(const pb::ShapeProto& proto, Conversion& conversion);
void WriteShape(Shape shape, pb::ShapeProto& proto);
// The shape that a literal has where `written` is written.
Shape ShapeOfLiteral(Shape written, Conversion& conversion);
// The result has `shape`, from ShapeOfLiteral, which may differ from the message's in its layouts.
Literal ReadLiteral(const pb::LiteralProto& proto, Shape shape, Conversion& conversion);
void WriteLiteral(const Literal& literal, pb::LiteralProto& proto, Conversion& conversion);

// devices.cc

const Sharding* ReadSharding(const pb::OpSharding& proto, Conversion& conversion);
void WriteSharding(const Sharding& sharding, pb::OpSharding& proto, Conversion& conversion);
ReplicaGroups ReadReplicaGroups(const pb::HloInstructionProto& proto, Conversion& conversion);
void WriteReplicaGroups(const ReplicaGroups& groups, pb::HloInstructionProto& proto);

// annotations.cc

Metadata ReadMetadata(const pb::OpMetadata& proto, Arena& arena, Conversion& conversion);
void WriteMetadata(Metadata metadata, pb::OpMetadata& proto);
FrontendAttributes ReadFrontendAttributes(const pb::FrontendAttributes& proto);
void WriteFrontendAttributes(FrontendAttributes attributes, pb::FrontendAttributes& proto);
Annotations ReadAnnotations(const pb::HloInstructionProto& proto, Shape shape,
                            Conversion& conversion);
void WriteAnnotations(const Annotations& annotations, pb::HloInstructionProto& proto,
                      Conversion& conversion);

// attributes.cc

// An instruction, as far as its attributes depend on it.
struct Operation {
  Opcode opcode;
  Shape shape;
  std::span<Instruction* const> operands;
};

// The opcode's struct of attributes, in the module's arena. `proto` was decoded from `bytes`.
const void* ReadAttributes(const pb::HloInstructionProto& proto, std::string_view bytes,
                           const Operation& operation, Conversion& conversion);
void WriteAttributes(const Instruction& instruction, pb::HloInstructionProto& proto,
                     Conversion& conversion);

// split.cc

// A snapshot holds an HloProto, which holds a module. A file is any of the three.
enum class FileKind : uint8_t { kSnapshot, kProto, kModule };

// These point into the bytes of the file. `rest` has the fields that were not cut out.
struct InstructionPart {
  std::string_view bytes;
  std::string_view name;
  std::string_view opcode;
  Location location;
};
struct ComputationPart {
  std::string_view name;
  std::vector<InstructionPart> instructions;
  std::string rest;
  Location location;
};
struct ModulePart {
  std::vector<ComputationPart> computations;
  std::string rest;
  std::string rest_of_proto;
  std::string rest_of_snapshot;
  Location location;
};

// Nothing unless the bytes are of that kind, and have a computation. It leaves the locations unset.
std::optional<ModulePart> SplitModule(std::string_view bytes, FileKind kind);

// text_reader.cc

// The result points into `bytes`, which get the binary form of `text`, a slice of the source.
std::optional<ModulePart> SplitTextModule(const Source& source, std::string_view text,
                                          std::string& bytes, Conversion& conversion);

// module_reader.cc and module_writer.cc

// Null after an error.
std::unique_ptr<Module> ReadModule(const ModulePart& part, Conversion& conversion);
// A binary HloModuleProto.
std::string WriteModule(const Module& module, Conversion& conversion);

}  // namespace hlo::proto

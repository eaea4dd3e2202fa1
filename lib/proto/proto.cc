// Between bytes and messages: which message a file holds, and which of its fields we do not keep.
#include "hlo/proto/proto.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/text_format.h"
#include "google/protobuf/unknown_field_set.h"
#include "hlo/ir/names.h"
#include "lib/proto/conversion.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/raw_ostream.h"

namespace hlo::proto {
namespace {

namespace protobuf = google::protobuf;
using protobuf::TextFormat;

// That of protobuf's binary parser, and so of XLA.
constexpr int kMaxMessageDepth = 100;

// A snapshot holds an HloProto, which holds a module. A file is any of the three.
class File {
 public:
  enum class Kind : uint8_t { kSnapshot, kProto, kModule };

  const pb::HloModuleProto& module() const { return snapshot_->hlo().hlo_module(); }
  const Message& whole() const { return *snapshot_; }

  // An empty message to parse into.
  Message& Reset(Kind kind) {
    snapshot_ = protobuf::Arena::CreateMessage<pb::HloSnapshot>(&arena_);
    if (kind == Kind::kSnapshot) return *snapshot_;
    if (kind == Kind::kProto) return *snapshot_->mutable_hlo();
    return *snapshot_->mutable_hlo()->mutable_hlo_module();
  }

 private:
  protobuf::Arena arena_;
  pb::HloSnapshot* snapshot_ = nullptr;
};

using FieldVisitor = absl::FunctionRef<bool(const Message&, const FieldDescriptor*, int depth)>;

// Visits the message with a null field, and then each field that it has. It enters the messages of
// those for which `visit` returns true.
void Walk(const Message& message, int depth, FieldVisitor visit) {
  const protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  visit(message, nullptr, depth);
  for (const FieldDescriptor* field : fields) {
    if (!visit(message, field, depth) || !field->message_type()) continue;
    if (!field->is_repeated()) Walk(reflection.GetMessage(message, field), depth + 1, visit);
    for (int i = 0; field->is_repeated() && i < reflection.FieldSize(message, field); ++i) {
      Walk(reflection.GetRepeatedMessage(message, field, i), depth + 1, visit);
    }
  }
}

void WarnOfDroppedFields(const Message& whole, Conversion& conversion) {
  Walk(whole, 0, [&](const Message& message, const FieldDescriptor* field, int) {
    const std::string_view type = message.GetDescriptor()->full_name();
    const std::string_view name =
        type.substr(message.GetDescriptor()->file()->package().size() + 1);
    if (field) {
      if (!field->options().deprecated()) return true;
      conversion.Warn(Format("field '{}' of {} is not kept", field->name(), name));
      return false;
    }
    const protobuf::UnknownFieldSet& unknown = message.GetReflection()->GetUnknownFields(message);
    for (int i = 0; i < unknown.field_count(); ++i) {
      conversion.Warn(Format("unknown field {} of {} is dropped", unknown.field(i).number(), name));
    }
    return true;
  });
}

// Refuses what XLA's parser would.
void CheckReadable(const Message& whole, Conversion& conversion) {
  Walk(whole, 0, [&](const Message& message, const FieldDescriptor* field, int depth) {
    if (depth > kMaxMessageDepth) {
      conversion.Fail("tuples nest too deep for a proto, whose messages nest up to {} deep",
                      kMaxMessageDepth);
    }
    if (!field || field->type() != FieldDescriptor::TYPE_STRING) return !conversion.failed();
    const protobuf::Reflection& reflection = *message.GetReflection();
    for (int i = 0; i < (field->is_repeated() ? reflection.FieldSize(message, field) : 1); ++i) {
      const std::string text = field->is_repeated()
                                   ? reflection.GetRepeatedString(message, field, i)
                                   : reflection.GetString(message, field);
      const auto* start = reinterpret_cast<const llvm::UTF8*>(text.data());
      if (llvm::isLegalUTF8String(&start, start + text.size())) continue;
      conversion.Fail("a proto's '{}' must be UTF-8, but one here is not", field->name());
    }
    return false;
  });
  // Counting recurses through the whole depth.
  if (!conversion.failed() && whole.ByteSizeLong() > INT32_MAX) {
    conversion.Fail("a proto holds less than 2 GB");
  }
}

// The text format writes every NaN as "nan".
void WarnOfLostNans(const Message& whole, Conversion& conversion) {
  const auto check = [&]<typename Float>(const protobuf::RepeatedField<Float>& values) {
    const auto bytes_of = [](Float value) {
      return std::bit_cast<std::array<char, sizeof(Float)>>(value);
    };
    const auto plain = bytes_of(std::numeric_limits<Float>::quiet_NaN());
    for (const Float value : values) {
      if (!std::isnan(value) || bytes_of(value) == plain) continue;
      return conversion.Warn(
          "a text proto drops the sign and payload of a NaN; a binary one keeps them");
    }
  };
  Walk(whole, 0, [&](const Message& message, const FieldDescriptor* field, int) {
    if (field || message.GetDescriptor() != pb::LiteralProto::descriptor()) return true;
    const auto& literal = static_cast<const pb::LiteralProto&>(message);
    check(literal.f32s());
    check(literal.f64s());
    check(literal.c64s());
    check(literal.c128s());
    return true;
  });
}

// Binary.

// The bytes do not say which message they are, so this takes the first reading that has a module.
bool ParseBinary(std::string_view bytes, File& file) {
  const protobuf::LogSilencer silencer;
  return std::ranges::any_of(
      std::array{File::Kind::kSnapshot, File::Kind::kProto, File::Kind::kModule},
      [&](File::Kind kind) {
        return file.Reset(kind).ParseFromArray(bytes.data(), bytes.size()) &&
               file.module().computations_size() > 0;
      });
}

// A line for the module, and for each computation and instruction.
std::string Outline(const pb::HloModuleProto& module, Places& places) {
  std::string text;
  const auto add_line = [&](std::string_view indent, const std::string& line) {
    const Location location(text.append(indent).size());
    text.append(line).push_back('\n');
    return location;
  };
  places.module = add_line("", "HloModule " + SanitizeName(module.name()));
  for (const pb::HloComputationProto& computation : module.computations()) {
    Places::OfComputation& here = places.computations.emplace_back();
    here.start = add_line("", "%" + SanitizeName(computation.name()));
    for (const pb::HloInstructionProto& instruction : computation.instructions()) {
      here.instructions.push_back(
          add_line("  ", Format("%{} = {}", SanitizeName(instruction.name()),
                                SanitizeName(instruction.opcode()))));
    }
  }
  return text;
}

// Text.

class TextReader : private protobuf::io::ErrorCollector {
 public:
  TextReader(const Source& source, std::string_view text, Conversion& conversion)
      : text_(text), base_(text.data() - source.text().data()), conversion_(conversion) {
    for (size_t end = text.find('\n'); end != text.npos; end = text.find('\n', end + 1)) {
      line_starts_.push_back(end + 1);
    }
  }

  void Parse(File& file, Places& places) {
    const File::Kind kind = FindKind();
    TextFormat::ParseInfoTree whole;
    TextFormat::Parser parser;
    parser.RecordErrorsTo(this);
    parser.WriteLocationsTo(&whole);
    parser.AllowUnknownField(true);
    parser.SetRecursionLimit(kMaxMessageDepth);
    protobuf::io::ArrayInputStream stream(text_.data(), text_.size());
    parser.Parse(&stream, &file.Reset(kind));
    conversion_.location = places.module = Location(base_);
    if (file.module().computations_size() == 0) conversion_.Fail("the proto has no computations");
    if (conversion_.failed()) return;

    const TextFormat::ParseInfoTree* tree = &whole;
    if (kind == File::Kind::kSnapshot) tree = Nested(tree, FieldOf<pb::HloSnapshot>("hlo"), -1);
    if (kind != File::Kind::kModule) tree = Nested(tree, FieldOf<pb::HloProto>("hlo_module"), -1);
    const FieldDescriptor* computations = FieldOf<pb::HloModuleProto>("computations");
    const FieldDescriptor* instructions = FieldOf<pb::HloComputationProto>("instructions");
    for (int i = 0; i < file.module().computations_size(); ++i) {
      Places::OfComputation& here = places.computations.emplace_back(Find(tree, computations, i));
      for (int j = 0; j < file.module().computations(i).instructions_size(); ++j) {
        here.instructions.push_back(Find(Nested(tree, computations, i), instructions, j));
      }
    }
  }

 private:
  template <typename Proto>
  static const FieldDescriptor* FieldOf(const char* name) {
    return Proto::descriptor()->FindFieldByName(name);
  }

  static const TextFormat::ParseInfoTree* Nested(const TextFormat::ParseInfoTree* tree,
                                                 const FieldDescriptor* field, int index) {
    return tree ? tree->GetTreeForNested(field, index) : nullptr;
  }

  Location Find(const TextFormat::ParseInfoTree* tree, const FieldDescriptor* field,
                int index) const {
    const auto place = tree ? tree->GetLocation(field, index) : TextFormat::ParseLocation();
    return LocationOf(place.line, place.column);
  }

  // Both count from 0. The tokenizer counts a tab as several columns, so the place may be past it.
  Location LocationOf(int line, int column) const {
    if (line < 0 || line >= std::ssize(line_starts_)) return Location(base_);
    const size_t end =
        line + 1 < std::ssize(line_starts_) ? line_starts_[line + 1] - 1 : text_.size();
    return Location(base_ + std::min(line_starts_[line] + std::max(column, 0), end));
  }

  // By the first field that only one of the messages has.
  File::Kind FindKind() {
    protobuf::io::ArrayInputStream stream(text_.data(), text_.size());
    protobuf::io::Tokenizer tokens(&stream, this);
    tokens.set_comment_style(protobuf::io::Tokenizer::SH_COMMENT_STYLE);
    tokens.set_allow_f_after_float(true);
    while (tokens.Next() && tokens.current().text != "computations") {
      if (tokens.current().text == "hlo") return File::Kind::kSnapshot;
      if (tokens.current().text == "hlo_module") return File::Kind::kProto;
    }
    return File::Kind::kModule;
  }

  // In the manner of our own messages, and without the schema's package.
  static std::string Reword(std::string message) {
    if (const size_t package = message.find("hlo.pb."); package != message.npos) {
      message.erase(package, std::string_view("hlo.pb.").size());
    }
    if (message.ends_with('.')) message.pop_back();
    if (!message.empty() && message[0] >= 'A' && message[0] <= 'Z') message[0] += 'a' - 'A';
    return message;
  }

  void AddError(int line, int column, const std::string& message) override {
    conversion_.location = LocationOf(line, column);
    conversion_.Fail("{}", Reword(message));
  }

  void AddWarning(int line, int column, const std::string& message) override {
    // WarnOfDroppedFields names these as a whole.
    if (message.contains("hlo.pb.Unread") || message.contains("deprecated field")) return;
    conversion_.location = LocationOf(line, column);
    conversion_.Warn(Reword(message) + ", so it is dropped");
  }

  std::string_view text_;
  size_t base_;
  Conversion& conversion_;
  std::vector<size_t> line_starts_ = {0};
};

}  // namespace
}  // namespace hlo::proto

namespace hlo {

absl::StatusOr<std::unique_ptr<Module>> ReadProto(std::shared_ptr<const Source>& source,
                                                  std::string_view part,
                                                  const ProtoOptions& options) {
  if (part.size() > INT32_MAX) {
    return Error("'{}' has {} bytes, but a proto holds less than 2 GB", source->name(),
                 part.size());
  }
  if (part.starts_with("HloModule ")) {
    return Error(Location(part.data() - source->text().data()),
                 "this is HLO text, not a proto; give --format=hlo");
  }
  proto::Conversion conversion(options);
  proto::File file;
  proto::Places places;
  if (options.encoding == ProtoEncoding::kText) {
    proto::TextReader(*source, part, conversion).Parse(file, places);
    HLO_RETURN_IF_ERROR(conversion.status());
  } else if (proto::ParseBinary(part, file)) {
    source = Source::FromText(proto::Outline(file.module(), places), source->name());
  } else {
    return Error("'{}' is not a whole binary HloModuleProto, HloProto or HloSnapshot",
                 source->name())
        .Note({}, "for a proto as text, give --format=pbtxt");
  }
  conversion.location = Location();
  proto::WarnOfDroppedFields(file.whole(), conversion);
  std::unique_ptr<Module> module = proto::ReadModule(file.module(), places, conversion);
  HLO_RETURN_IF_ERROR(conversion.status());
  return module;
}

absl::Status WriteProto(const Module& module, llvm::raw_ostream& out, const ProtoOptions& options) {
  proto::Conversion conversion(options);
  google::protobuf::Arena arena;
  auto& message = *google::protobuf::Arena::CreateMessage<pb::HloModuleProto>(&arena);
  proto::WriteModule(module, message, conversion);
  conversion.location = module.header().location;
  proto::CheckReadable(message, conversion);
  HLO_RETURN_IF_ERROR(conversion.status());
  std::string bytes;
  if (options.encoding == ProtoEncoding::kText) {
    proto::WarnOfLostNans(message, conversion);
    google::protobuf::TextFormat::PrintToString(message, &bytes);
  } else {
    bytes = message.SerializeAsString();
  }
  out << bytes;
  return absl::OkStatus();
}

}  // namespace hlo

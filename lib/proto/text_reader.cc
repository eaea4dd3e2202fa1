// Reads a text proto into a binary one, and finds where its instructions stand in the text.
#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/text_format.h"
#include "lib/proto/conversion.h"
#include "lib/text/parser/damaged_text.h"

namespace hlo::proto {
namespace {

namespace protobuf = google::protobuf;
using protobuf::TextFormat;

class TextReader : private protobuf::io::ErrorCollector {
 public:
  TextReader(const Source& source, std::string_view text, Conversion& conversion)
      : text_(text), base_(text.data() - source.text().data()), conversion_(conversion) {
    for (size_t end = text.find('\n'); end != text.npos; end = text.find('\n', end + 1)) {
      line_starts_.push_back(end + 1);
    }
  }

  std::optional<ModulePart> Read(std::string& bytes) {
    const FileKind kind = FindKind();
    TextFormat::ParseInfoTree whole;
    TextFormat::Parser parser;
    parser.RecordErrorsTo(this);
    parser.WriteLocationsTo(&whole);
    parser.AllowUnknownField(true);
    parser.SetRecursionLimit(kMaxMessageDepth);
    protobuf::io::ArrayInputStream stream(text_.data(), text_.size());
    protobuf::Arena arena;
    auto* snapshot = protobuf::Arena::CreateMessage<pb::HloSnapshot>(&arena);
    Message* file = snapshot;
    if (kind == FileKind::kProto) file = snapshot->mutable_hlo();
    if (kind == FileKind::kModule) file = snapshot->mutable_hlo()->mutable_hlo_module();
    parser.Parse(&stream, file);
    if (conversion_.failed()) return std::nullopt;
    bytes = file->SerializeAsString();
    std::optional<ModulePart> module = SplitModule(bytes, kind);
    conversion_.location = Location(base_);
    if (!module) conversion_.Fail("the proto has no computations");
    if (module) Locate(&whole, kind, *module);
    return module;
  }

 private:
  void Locate(const TextFormat::ParseInfoTree* tree, FileKind kind, ModulePart& module) const {
    module.location = Location(base_);
    if (kind == FileKind::kSnapshot) tree = Nested(tree, FieldOf<pb::HloSnapshot>("hlo"), -1);
    if (kind != FileKind::kModule) tree = Nested(tree, FieldOf<pb::HloProto>("hlo_module"), -1);
    const FieldDescriptor* computations = FieldOf<pb::HloModuleProto>("computations");
    const FieldDescriptor* instructions = FieldOf<pb::HloComputationProto>("instructions");
    for (int i = 0; ComputationPart& computation : module.computations) {
      computation.location = Find(tree, computations, i);
      const TextFormat::ParseInfoTree* inner = Nested(tree, computations, i++);
      for (int j = 0; InstructionPart& instruction : computation.instructions) {
        instruction.location = Find(inner, instructions, j++);
      }
    }
  }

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
  FileKind FindKind() {
    protobuf::io::ArrayInputStream stream(text_.data(), text_.size());
    protobuf::io::Tokenizer tokens(&stream, this);
    tokens.set_comment_style(protobuf::io::Tokenizer::SH_COMMENT_STYLE);
    tokens.set_allow_f_after_float(true);
    while (tokens.Next() && tokens.current().text != "computations") {
      if (tokens.current().text == "hlo") return FileKind::kSnapshot;
      if (tokens.current().text == "hlo_module") return FileKind::kProto;
    }
    return FileKind::kModule;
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
    const size_t offset = conversion_.location.offset() - base_;
    if (const std::string_view damage = text::DamageAt(text_, offset); !damage.empty()) {
      conversion_.Fail("{}", damage);
    } else if (text_.find_first_not_of(" \t\r\n", offset) == text_.npos) {
      conversion_.Fail("{}; the file ends here, so it may be cut short", Reword(message));
    } else {
      conversion_.Fail("{}", Reword(message));
    }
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

std::optional<ModulePart> SplitTextModule(const Source& source, std::string_view text,
                                          std::string& bytes, Conversion& conversion) {
  return TextReader(source, text, conversion).Read(bytes);
}

}  // namespace hlo::proto

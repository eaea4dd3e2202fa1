#include "hlo/support/source.h"

#include <algorithm>

#include "hlo/support/limits.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/WithColor.h"
#include "llvm/Support/raw_ostream.h"

namespace hlo {
namespace {

// A line of a dump can run to megabytes, so only this much is shown on each side of the caret.
constexpr size_t kContextColumns = 100;

llvm::SourceMgr::DiagKind KindOf(Severity severity) {
  switch (severity) {
    case Severity::kError:
      return llvm::SourceMgr::DK_Error;
    case Severity::kWarning:
      return llvm::SourceMgr::DK_Warning;
    case Severity::kRemark:
      return llvm::SourceMgr::DK_Remark;
    case Severity::kNote:
      return llvm::SourceMgr::DK_Note;
  }
  std::unreachable();
}

absl::Status CheckSize(const std::string& path, uint64_t bytes) {
  if (bytes <= kMaxInputBytes) return absl::OkStatus();
  return Error("'{}' has {} bytes, but the limit is {}", path, bytes, kMaxInputBytes);
}

void PrintExcerpt(std::string_view text, size_t offset, size_t column, llvm::raw_ostream& out) {
  const size_t before = std::min(column - 1, kContextColumns);
  const std::string_view window = text.substr(offset - before, before + kContextColumns);
  const size_t line_end = window.find_first_of("\r\n", before);
  const bool is_cut = line_end == std::string_view::npos && window.end() != text.end();

  std::string line = before < column - 1 ? "..." : "";
  std::string caret(line.size(), ' ');
  for (size_t i = 0; const char c : window.substr(0, line_end)) {
    const auto byte = static_cast<unsigned char>(c);
    line += (byte < ' ' && c != '\t') || byte == 0x7f ? '?' : c;
    const bool continues_character = (byte & 0xc0) == 0x80;
    if (i++ < before && !continues_character) caret += c == '\t' ? '\t' : ' ';
  }
  out << line << (is_cut ? "...\n" : "\n") << caret;
  llvm::WithColor(out, llvm::raw_ostream::GREEN, true) << "^\n";
}

}  // namespace

struct Source::Lines {
  llvm::SourceMgr manager;
};

Source::Source(std::unique_ptr<llvm::MemoryBuffer> buffer)
    : lines_(std::make_unique<Lines>()), text_(buffer->getBuffer()) {
  if (text_.starts_with("\xef\xbb\xbf")) text_.remove_prefix(3);
  // The first buffer is the text as locations see it; the second owns the memory.
  lines_->manager.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBuffer(text_, buffer->getBufferIdentifier()), {});
  lines_->manager.AddNewSourceBuffer(std::move(buffer), {});
}

Source::~Source() = default;

absl::StatusOr<std::shared_ptr<const Source>> Source::Read(const std::string& path) {
  if (uint64_t bytes = 0; !llvm::sys::fs::file_size(path, bytes)) {
    HLO_RETURN_IF_ERROR(CheckSize(path, bytes));
  }
  if (path == "-" && llvm::sys::Process::StandardInIsUserInput()) {
    llvm::WithColor::note()
        << "reading HLO from the terminal, up to Ctrl-D; --help shows the usage\n";
  }
  auto buffer = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!buffer) {
    Error error("cannot read '{}': {}", path, buffer.getError().message());
    if (buffer.getError() != std::errc::is_a_directory) return error;
    return std::move(error).Note(
        {}, "give one module; among XLA's dumps, a file that ends in before_optimizations.txt");
  }

  const llvm::ArrayRef<char> bytes((*buffer)->getBufferStart(), (*buffer)->getBufferSize());
  if (std::string utf8;
      llvm::hasUTF16ByteOrderMark(bytes) && llvm::convertUTF16ToUTF8String(bytes, utf8)) {
    *buffer = llvm::MemoryBuffer::getMemBufferCopy(utf8, (*buffer)->getBufferIdentifier());
  }
  HLO_RETURN_IF_ERROR(CheckSize(path, (*buffer)->getBufferSize()));
  return std::make_shared<const Source>(std::move(*buffer));
}

std::shared_ptr<const Source> Source::FromText(std::string_view text, std::string_view name) {
  return std::make_shared<const Source>(llvm::MemoryBuffer::getMemBufferCopy(text, name));
}

std::string_view Source::name() const {
  return lines_->manager.getMemoryBuffer(1)->getBufferIdentifier();
}

int64_t Source::LineOf(Location location) const {
  return lines_->manager.FindLineNumber(
      llvm::SMLoc::getFromPointer(text_.data() + location.offset()), 1);
}

void Source::Print(const Diagnostic& diagnostic, llvm::raw_ostream& out) const {
  const auto kind = KindOf(diagnostic.severity);
  const size_t offset = diagnostic.location.offset();
  if (!diagnostic.location.known() || offset > text_.size()) {
    llvm::SMDiagnostic(name(), kind, diagnostic.message).print(nullptr, out);
    return;
  }
  const auto [line, column] =
      lines_->manager.getLineAndColumn(llvm::SMLoc::getFromPointer(text_.data() + offset), 1);
  llvm::SMDiagnostic(Format("{}:{}:{}", name(), line, column), kind, diagnostic.message)
      .print(nullptr, out);
  PrintExcerpt(text_, offset, column, out);
}

void ReportDiagnostic(const Diagnostic& diagnostic, const Source* source,
                      std::string_view program) {
  if (source && diagnostic.location.known()) return source->Print(diagnostic, llvm::errs());
  llvm::SMDiagnostic(program, KindOf(diagnostic.severity), diagnostic.message)
      .print(nullptr, llvm::errs());
}

void ReportError(const absl::Status& status, const Source* source, std::string_view program) {
  for (const Diagnostic& diagnostic : DiagnosticsOf(status))
    ReportDiagnostic(diagnostic, source, program);
}

}  // namespace hlo

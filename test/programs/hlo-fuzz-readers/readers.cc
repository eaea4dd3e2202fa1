// hlo-fuzz-readers --reader=NAME: what must hold of our readers, whatever bytes they are given.
// Input may be refused, but what is accepted must survive being written, read again and optimized.
#include <algorithm>
#include <cstdlib>

#include "hlo/analysis/diff.h"
#include "hlo/ir/verifier.h"
#include "hlo/proto/proto.h"
#include "hlo/text/npy.h"
#include "hlo/text/parser.h"
#include "hlo/text/printer.h"
#include "hlo/text/split_input.h"
#include "hlo/transforms/pass_manager.h"
#include "llvm/Support/raw_ostream.h"
#include "test/programs/hlo-fuzz-readers/libfuzzer.h"

namespace hlo::fuzz {
namespace {

// Low, so that one input takes little time.
constexpr int64_t kMaxInstructions = 5000;

void Require(const absl::Status& status, std::string_view promise) {
  if (status.ok()) return;
  llvm::errs() << "broken promise: " << promise << ": " << MessageOf(status) << '\n';
  std::abort();
}

// Formats the diagnostics of a refusal, since their locations come from the input too.
bool Accepted(const absl::Status& status, const Source& source) {
  if (status.ok()) return true;
  for (const Diagnostic& diagnostic : DiagnosticsOf(status))
    source.Print(diagnostic, llvm::nulls());
  return false;
}

void CheckText(const Module& module) {
  const auto again = ParseModule(PrintModule(module));
  Require(again.status(), "printed text parses");
  Require(Verify(**again), "printed text is valid");
}

std::span<const PassInfo> Passes() {
  static const std::vector<PassInfo> passes = StandardPasses();
  return passes;
}

// A pass may refuse a module, but if none does, the result is valid.
absl::Status Transform(const Pipeline& pipeline, Module& module) {
  HLO_RETURN_IF_ERROR(
      PassManager({.passes = {.max_instructions = kMaxInstructions}}).Run(pipeline, module));
  Require(VerifyStructure(module), "passes keep the structure");
  Require(Verify(module), "passes keep a module valid");
  return absl::OkStatus();
}

void CheckModule(Module& module, const Source& source) {
  Require(VerifyStructure(module), "a reader builds a sound graph");
  if (!Accepted(Verify(module), source)) {
    // What --no-verify and hlo-diff do with it.
    if (const auto again = ParseModule(PrintModule(module)); again.ok()) Diff(module, **again);
    return;
  }
  CheckText(module);
  static const Pipeline standard = *ParsePipeline(StandardPipeline(), Passes());
  Require(Transform(standard, module), "-O takes any valid module");
}

void FuzzText(std::string_view bytes) {
  const auto source = Source::FromText(bytes, "input");
  for (const std::string_view part : SplitInput(source->text())) {
    const auto module = ParseModule(source, part);
    if (Accepted(module.status(), *source)) CheckModule(**module, *source);
  }
}

template <ProtoEncoding kEncoding>
void FuzzProto(std::string_view bytes) {
  const auto original = Source::FromText(bytes, "input");
  const ProtoOptions options = {kEncoding, [](const Diagnostic&) {}};
  auto source = original;
  const auto module = ReadProto(source, original->text(), options);
  if (!Accepted(module.status(), *source)) return;
  if (Verify(**module).ok()) Accepted(WriteProto(**module, llvm::nulls(), options), *source);
  CheckModule(**module, *source);
}

// The last byte chooses the type that raw items are taken for.
void FuzzNpy(std::string_view bytes) {
  const uint8_t choice = bytes.empty() ? 0 : bytes.back();
  const auto array =
      ParseNpy(bytes, "input", kElementTypes[choice % std::size(kElementTypes)].type);
  if (array.ok() && array->shape().element_count() > 0) PrintLiteral(*array);
}

// The first line is the pipeline, and the rest is a module to run it on.
void FuzzPipeline(std::string_view bytes) {
  const std::string_view line = bytes.substr(0, bytes.find('\n'));
  const auto pipeline = ParsePipeline(line, Passes());
  if (!pipeline.ok()) return;
  const auto source = Source::FromText(bytes.substr(line.size()), "input");
  const auto module = ParseModule(source);
  if (!module.ok() || !Verify(**module).ok()) return;
  if (Accepted(Transform(*pipeline, **module), *source)) CheckText(**module);
}

struct Reader {
  std::string_view flag;
  void (*fuzz)(std::string_view bytes);
};

constexpr Reader kReaders[] = {{"--reader=text", FuzzText},
                               {"--reader=pb", FuzzProto<ProtoEncoding::kBinary>},
                               {"--reader=pbtxt", FuzzProto<ProtoEncoding::kText>},
                               {"--reader=npy", FuzzNpy},
                               {"--reader=pipeline", FuzzPipeline}};

const Reader* chosen = nullptr;

}  // namespace
}  // namespace hlo::fuzz

// libFuzzer leaves flags that start with two dashes alone.
int LLVMFuzzerInitialize(int* argc, char*** argv) {
  using namespace hlo::fuzz;
  chosen = std::ranges::find(kReaders, *argc > 1 ? (*argv)[1] : "", &Reader::flag);
  if (chosen != std::end(kReaders)) return 0;
  llvm::errs() << "usage: hlo-fuzz-readers --reader=text|pb|pbtxt|npy|pipeline FILE...\n";
  std::exit(1);
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  hlo::fuzz::chosen->fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}

// hlo-opt as a function, so that a program can add passes and stages of its own.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "hlo/proto/proto.h"
#include "hlo/text/printer.h"
#include "hlo/transforms/pass.h"

namespace hlo {

class Source;
struct PassOptions;

// What a stage works on: a module that has been through --passes.
struct StageContext {
  Module& module;
  // Runs more passes, given as text, under the same flags as --passes.
  std::function<absl::Status(std::string_view pipeline)> run_passes;
  const PassOptions& pass_options;
  const PrintOptions& print_options;
  llvm::raw_ostream& out;
  const Source& source;
  // Writes the module to `out`, as text or as a proto.
  std::function<absl::Status()> write_module;
};

// A value of --stage: what is done with the module, and written.
struct Stage {
  std::string_view name;
  std::string_view summary;
  std::function<absl::Status(const StageContext&)> run;
  bool is_binary = false;      // It is not written to a terminal, and cannot be split.
  bool writes_module = false;  // It ends with write_module, so --emit-proto applies.
  bool is_page = false;        // Nothing may follow it in a file, so it cannot be split.
};

// "hlo", and then the stages that draw or summarize the module.
std::vector<Stage> StandardStages();

// The driver does not link protobuf; see hlo/driver/protos.h.
struct ProtoSupport {
  decltype(&ReadProto) read = nullptr;
  decltype(&WriteProto) write = nullptr;
  std::function<absl::Status()> delegate;  // Hands the run to a program that has the two.
};

struct OptConfig {
  std::vector<PassInfo> passes = StandardPasses();
  std::vector<Stage> stages = StandardStages();  // The first is the default.
  // Called once the flags are known and before any input is read.
  std::function<absl::Status(const Stage&)> prepare;
  ProtoSupport protos;
};

// Returns the exit status. The process should end soon after, since memory is not freed.
int HloOptMain(int argc, char** argv, const OptConfig& config = {});

}  // namespace hlo

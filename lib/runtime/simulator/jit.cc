#include "lib/runtime/simulator/jit.h"

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "hlo/support/error.h"
#include "lib/runtime/simulator/host_lowering.h"
#include "lib/runtime/simulator/host_math.h"
#include "lib/runtime/simulator/probes.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"

namespace hlo::gpu {
namespace {

absl::Status Failure(llvm::Error error) {
  return Error("the simulator cannot compile for this host: {}", llvm::toString(std::move(error)));
}

llvm::orc::JITTargetMachineBuilder HostTarget() {
  llvm::orc::JITTargetMachineBuilder target{llvm::Triple(llvm::sys::getProcessTriple())};
  // Most kernels run for less time than optimizing them would take.
  target.setCodeGenOptLevel(llvm::CodeGenOptLevel::None);
  target.getOptions().AllowFPOpFusion = llvm::FPOpFusion::Strict;
  // Only features that keep IEEE's results: the newer conversions to bf16 flush denormals.
  const llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
  for (const char* feature : {"sse4.1", "avx", "f16c", "fma"}) {
    if (features.lookup(feature)) target.getFeatures().AddFeature(feature);
  }
  return target;
}

}  // namespace

Jit::Jit() = default;
Jit::~Jit() = default;

absl::Status Jit::Start() {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  auto jit = llvm::orc::LLJITBuilder()
                 .setJITTargetMachineBuilder(HostTarget())
                 .setPlatformSetUp(llvm::orc::setUpInactivePlatform)
                 .create();
  if (!jit) return Failure(jit.takeError());
  jit_ = std::move(*jit);
  jit_->getExecutionSession().setErrorReporter(
      [this](llvm::Error error) { errors_ += llvm::toString(std::move(error)); });
  llvm::orc::SymbolMap symbols;
  std::vector<HostSymbol> functions = HostMathSymbols();
  functions.append_range(ProbeSymbols());
  for (const HostSymbol& symbol : functions) {
    symbols[jit_->mangleAndIntern(symbol.name)] = {llvm::orc::ExecutorAddr::fromPtr(symbol.address),
                                                   llvm::JITSymbolFlags::Exported};
  }
  if (llvm::Error error = jit_->getMainJITDylib().define(absoluteSymbols(std::move(symbols)))) {
    return Failure(std::move(error));
  }
  return absl::OkStatus();
}

absl::StatusOr<HostKernel> Jit::Compile(const std::string& ir, const std::string& kernel,
                                        Machine& machine,
                                        const std::function<void(llvm::Function&)>& instrument) {
  if (!jit_) HLO_RETURN_IF_ERROR(Start());
  auto context = std::make_unique<llvm::LLVMContext>();
  llvm::SMDiagnostic diagnostic;
  std::unique_ptr<llvm::Module> module = llvm::parseAssemblyString(ir, diagnostic, *context);
  if (!module) {
    return Error("its LLVM IR does not parse: {}, in '{}'", diagnostic.getMessage().str(),
                 diagnostic.getLineContents().trim().str());
  }
  std::string complaint;
  if (llvm::raw_string_ostream stream(complaint); llvm::verifyModule(*module, &stream)) {
    return Error("its LLVM IR is not valid: {}", complaint);
  }
  llvm::Function* function = module->getFunction(kernel);
  if (!function || function->isDeclaration()) return Error("its LLVM IR does not define it");

  // Kernels are named by users, and one called 'memcpy' must not capture calls of the host's.
  const std::string symbol = Format("kernel.{}", compiled_++);
  function->setName(symbol);
  llvm::StripDebugInfo(*module);
  if (instrument) instrument(*function);
  HLO_ASSIGN_OR_RETURN(HostKernel result, LowerForHost(*function, machine));
  module->setTargetTriple(jit_->getTargetTriple());
  module->setDataLayout(jit_->getDataLayout());
  if (llvm::Error error = jit_->addIRModule({std::move(module), std::move(context)})) {
    return Failure(std::move(error));
  }
  llvm::Expected<llvm::orc::ExecutorAddr> address = jit_->lookup(symbol);
  if (!address) {
    llvm::consumeError(address.takeError());
    return Error("it does not link on the host: {}", errors_);
  }
  result.run = address->toPtr<void (*)()>();
  return result;
}

}  // namespace hlo::gpu

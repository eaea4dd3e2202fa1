// No optimizer runs. The builder has merged, hoisted and dropped what LLVM's passes would, inlining
// folds libdevice's configuration away, and ptxas optimizes everything again in any case.
#include "lib/codegen/nvptx/backend.h"

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

#include "hlo/gpu/launch_plan.h"
#include "hlo/support/error.h"
#include "lib/codegen/nvptx/toolkit.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/Cloning.h"

namespace hlo::gpu::codegen {
namespace {

bool IsKernel(const llvm::Function& function) {
  return function.getCallingConv() == llvm::CallingConv::PTX_Kernel;
}

absl::Status LinkLibdevice(llvm::Module& module) {
  HLO_ASSIGN_OR_RETURN(const std::string path, FindLibdevice());
  const auto buffer =
      llvm::MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!buffer) return Error("cannot read {}: {}", path, buffer.getError().message());
  auto library = llvm::getLazyBitcodeModule(**buffer, module.getContext());
  if (!library) return Error("cannot read {}: {}", path, llvm::toString(library.takeError()));
  (*library)->setTargetTriple(module.getTargetTriple());
  (*library)->setDataLayout(module.getDataLayout());
  if (llvm::Linker::linkModules(module, std::move(*library), llvm::Linker::LinkOnlyNeeded)) {
    return Error("cannot link {}", path);
  }
  for (llvm::Function& function : module) {
    if (!function.isDeclaration() && !IsKernel(function))
      function.setLinkage(llvm::GlobalValue::InternalLinkage);
  }
  return absl::OkStatus();
}

// libdevice asks how it is being compiled: with denormals, and with exact division and square
// roots.
void AnswerReflection(llvm::Module& module, const PtxTarget& target) {
  llvm::Function* reflect = module.getFunction("__nvvm_reflect");
  if (!reflect) return;
  for (llvm::User* user : llvm::make_early_inc_range(reflect->users())) {
    auto* call = llvm::cast<llvm::CallInst>(user);
    llvm::StringRef question;
    llvm::getConstantStringInfo(call->getArgOperand(0)->stripPointerCasts(), question);
    int answer = question.starts_with("__CUDA_PREC_") && !target.fast_math ? 1 : 0;
    if (question == "__CUDA_ARCH") answer = 10 * target.sm;
    call->replaceAllUsesWith(llvm::ConstantInt::get(call->getType(), answer));
    call->eraseFromParent();
  }
}

// The time of ptxas grows faster than a kernel's branches, so a long function that is called
// often stays a function.
void InlineCalls(llvm::Function& function) {
  constexpr int64_t kMaxCopiedInstructions = 12'000;  // Some 50 sines, or 200 exponentials.
  std::vector<llvm::CallBase*> calls;
  llvm::DenseMap<const llvm::Function*, int64_t> copies;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    if (auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) {
      calls.push_back(call);
      ++copies[call->getCalledFunction()];
    }
  }
  std::erase_if(calls, [&](const llvm::CallBase* call) {
    const llvm::Function* callee = call->getCalledFunction();
    return callee && copies[callee] * callee->getInstructionCount() > kMaxCopiedInstructions;
  });
  // From the end, so that splitting a long block at each call moves little.
  while (!calls.empty()) {
    llvm::CallBase* call = calls.back();
    calls.pop_back();
    const llvm::Function* callee = call->getCalledFunction();
    if (!callee || callee->isDeclaration() || callee->hasFnAttribute(llvm::Attribute::NoInline))
      continue;
    llvm::InlineFunctionInfo info;
    llvm::InlineFunction(*call, info, /*MergeAttributes=*/false, nullptr, /*InsertLifetime=*/false);
    calls.append_range(info.InlinedCallSites);
  }
}

void EraseUnused(llvm::Module& module) {
  for (bool changed = true; std::exchange(changed, false);) {
    for (llvm::GlobalObject& object : llvm::make_early_inc_range(module.global_objects())) {
      object.removeDeadConstantUsers();
      if (!object.hasLocalLinkage() || !object.use_empty()) continue;
      object.eraseFromParent();
      changed = true;
    }
  }
}

// Lets a host start the kernel before the previous one has ended: it first waits for that one's
// results, and then lets the next one start likewise. In an ordinary launch, both steps do nothing.
void AllowEarlyLaunch(llvm::Function& kernel) {
  const auto first = kernel.getEntryBlock().getFirstNonPHIOrDbgOrAlloca();
  for (const char* step :
       {"llvm.nvvm.griddepcontrol.wait", "llvm.nvvm.griddepcontrol.launch.dependents"}) {
    const llvm::FunctionCallee callee =
        kernel.getParent()->getOrInsertFunction(step, llvm::Type::getVoidTy(kernel.getContext()));
    llvm::CallInst::Create(callee, "", first);
  }
}

std::unique_ptr<llvm::TargetMachine> MakeMachine(const llvm::Triple& triple,
                                                 const PtxTarget& target) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  llvm::TargetOptions options;
  // Strict gives add.rn and mul.rn, which ptxas may not fuse either.
  options.AllowFPOpFusion = target.fast_math ? llvm::FPOpFusion::Fast : llvm::FPOpFusion::Strict;
  std::string ignored;
  return std::unique_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, ignored)
          ->createTargetMachine(
              triple, Format("sm_{}", target.sm), Format("+ptx{}", target.ptx_version), options,
              std::nullopt, std::nullopt,
              target.fast_math ? llvm::CodeGenOptLevel::Less : llvm::CodeGenOptLevel::None));
}

}  // namespace

absl::StatusOr<std::string> LlvmToPtx(const std::string& text, const PtxTarget& target,
                                      size_t batch) {
  llvm::LLVMContext context;
  llvm::SMDiagnostic diagnostic;
  const std::unique_ptr<llvm::Module> module = llvm::parseAssemblyString(text, diagnostic, context);
  if (!module) {
    return Error("internal error in a kernel: {}: {}", diagnostic.getMessage().str(),
                 diagnostic.getLineContents().str());
  }
#ifndef NDEBUG
  std::string complaint;
  if (llvm::raw_string_ostream out(complaint); llvm::verifyModule(*module, &out)) {
    return Error("internal error in a kernel: {}", complaint);
  }
#endif
  context.setDiscardValueNames(true);
  const std::unique_ptr<llvm::TargetMachine> machine =
      MakeMachine(module->getTargetTriple(), target);
  module->setDataLayout(machine->createDataLayout());
  if (std::ranges::any_of(
          *module, [](const llvm::Function& f) { return f.getName().starts_with("__nv_"); })) {
    HLO_RETURN_IF_ERROR(LinkLibdevice(*module));
    AnswerReflection(*module, target);
    for (llvm::Function& function : *module) {
      if (IsKernel(function) || function.hasFnAttribute(llvm::Attribute::NoInline))
        InlineCalls(function);
    }
    EraseUnused(*module);
    for (llvm::GlobalObject& object : module->global_objects()) {
      // No kernel's name starts with an underscore.
      if (object.hasLocalLinkage() && object.getName().starts_with("_"))
        object.setName(object.getName() + "_" + llvm::Twine(batch));
    }
  }

  for (llvm::Function& function : *module) {
    if (IsKernel(function) && target.sm >= kEarlyLaunchSm) AllowEarlyLaunch(function);
  }

  llvm::SmallString<0> ptx;
  llvm::raw_svector_ostream out(ptx);
  if (target.stops_at_llvm) {
    module->print(out, nullptr);
    return std::string(ptx);
  }
  llvm::legacy::PassManager passes;
  machine->addPassesToEmitFile(passes, out, nullptr, llvm::CodeGenFileType::AssemblyFile);
  passes.run(*module);
  return std::string(ptx);
}

}  // namespace hlo::gpu::codegen

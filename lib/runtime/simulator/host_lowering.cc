#include "lib/runtime/simulator/host_lowering.h"

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "hlo/support/error.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"

namespace hlo::gpu {
namespace {

constexpr unsigned kSharedAddressSpace = 3;

class HostLowering {
 public:
  HostLowering(llvm::Module& module, Machine& machine)
      : module_(module), machine_(machine), builder_(module.getContext()) {}

  absl::StatusOr<HostKernel> Run(llvm::Function& kernel) {
    BindSharedArrays(static_cast<int64_t>(kernel.arg_size()));
    std::vector<llvm::Instruction*> instructions;
    for (llvm::Function& function : module_) {
      function.removeFnAttr("target-cpu");
      function.removeFnAttr("target-features");
      for (llvm::Instruction& each : llvm::instructions(function)) instructions.push_back(&each);
    }
    ChargeLoops(kernel);
    BindArguments(kernel);
    for (llvm::Instruction* instruction : instructions) {
      builder_.SetInsertPoint(instruction);
      HLO_RETURN_IF_ERROR(Lower(*instruction));
    }
    return result_;
  }

 private:
  llvm::Constant* Pointer(uint64_t address, llvm::Type* type) {
    return llvm::ConstantExpr::getIntToPtr(builder_.getInt64(address), type);
  }

  template <typename T>
  llvm::Constant* HostPointer(T* pointer) {
    return Pointer(reinterpret_cast<uintptr_t>(pointer), builder_.getPtrTy());
  }

  template <typename Function>
  llvm::Value* CallMachine(Function* function, llvm::Type* result,
                           std::initializer_list<llvm::Value*> operands) {
    std::vector<llvm::Value*> arguments = {HostPointer(&machine_)};
    arguments.append_range(operands);
    std::vector<llvm::Type*> types;
    types.reserve(arguments.size());
    for (const llvm::Value* argument : arguments) types.push_back(argument->getType());
    return builder_.CreateCall(llvm::FunctionType::get(result, types, false), HostPointer(function),
                               arguments);
  }

  void BindSharedArrays(int64_t first_number) {
    for (llvm::GlobalVariable& global : llvm::make_early_inc_range(module_.globals())) {
      if (global.getAddressSpace() != kSharedAddressSpace) continue;
      const int64_t number = first_number + std::ssize(result_.shared_bytes);
      result_.shared_bytes.push_back(
          module_.getDataLayout().getTypeAllocSize(global.getValueType()));
      global.replaceAllUsesWith(Pointer(Machine::PointerTo(number), global.getType()));
      global.eraseFromParent();
    }
  }

  void BindArguments(llvm::Function& kernel) {
    auto* host = llvm::Function::Create(llvm::FunctionType::get(builder_.getVoidTy(), false),
                                        llvm::Function::ExternalLinkage, "", module_);
    host->takeName(&kernel);
    host->addFnAttr(llvm::Attribute::NoUnwind);
    host->splice(host->begin(), &kernel);
    builder_.SetInsertPoint(host->getEntryBlock().begin());
    for (llvm::Argument& argument : kernel.args()) {
      llvm::Type* type = argument.getType();
      const unsigned number = argument.getArgNo();
      if (type->isPointerTy()) {
        argument.replaceAllUsesWith(Pointer(Machine::PointerTo(number), type));
      } else {
        argument.replaceAllUsesWith(
            builder_.CreateLoad(type, HostPointer(&machine_.registers().integers[number])));
      }
    }
    kernel.eraseFromParent();
  }

  // Each jump backwards costs steps for the code that it repeats, so that no loop runs for ever.
  void ChargeLoops(llvm::Function& kernel) {
    constexpr uint32_t kStepsPerTrip = 4;
    constexpr uint32_t kInstructionsPerStep = 8;
    llvm::DenseMap<const llvm::BasicBlock*, uint32_t> starts;
    for (uint32_t position = 0; llvm::BasicBlock& block : kernel) {
      starts[&block] = position;
      position += block.size();
      for (const llvm::BasicBlock* next : llvm::successors(&block)) {
        if (!starts.contains(next)) continue;
        builder_.SetInsertPoint(block.getTerminator());
        const uint32_t steps = kStepsPerTrip + (position - starts[next]) / kInstructionsPerStep;
        CallMachine(&Machine::Spend, builder_.getVoidTy(), {builder_.getInt32(steps)});
      }
    }
  }

  absl::Status Lower(llvm::Instruction& instruction) {
    using enum Machine::AccessKind;
    if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction)) {
      CheckAccess(*load, 0, load->getType(), load->getAlign(),
                  load->isAtomic() ? kAtomicRead : kRead);
    } else if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction)) {
      CheckAccess(*store, 1, store->getValueOperand()->getType(), store->getAlign(), kWrite);
    } else if (auto* update = llvm::dyn_cast<llvm::AtomicRMWInst>(&instruction)) {
      CheckAccess(*update, 0, update->getType(), update->getAlign(), kAtomic);
    } else if (auto* swap = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(&instruction)) {
      CheckAccess(*swap, 0, swap->getNewValOperand()->getType(), swap->getAlign(), kAtomic);
    } else if (instruction.isIntDivRem()) {
      CheckDivision(instruction);
    } else if (auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction)) {
      return LowerCall(*call);
    }
    return absl::OkStatus();
  }

  void CheckAccess(llvm::Instruction& access, unsigned operand, llvm::Type* type,
                   llvm::Align alignment, Machine::AccessKind kind) {
    llvm::Value* pointer = access.getOperand(operand);
    // Local arrays and constant tables are the host's own memory.
    const llvm::Value* base = pointer->stripPointerCasts();
    while (const auto* element = llvm::dyn_cast<llvm::GEPOperator>(base)) {
      base = element->getPointerOperand()->stripPointerCasts();
    }
    if (llvm::isa<llvm::AllocaInst, llvm::GlobalVariable>(base)) return;
    access.setOperand(
        operand, CallMachine(&Machine::Access, builder_.getPtrTy(),
                             {builder_.CreatePtrToInt(pointer, builder_.getInt64Ty()),
                              builder_.getInt32(module_.getDataLayout().getTypeStoreSize(type)),
                              builder_.getInt32(alignment.value()),
                              builder_.getInt32(std::to_underlying(kind))}));
  }

  // A GPU gives an unspecified value where the host would trap.
  void CheckDivision(llvm::Instruction& division) {
    llvm::Value* divisor = division.getOperand(1);
    llvm::Type* type = divisor->getType();
    llvm::Value* is_undefined = builder_.CreateIsNull(divisor);
    if (division.getOpcode() == llvm::Instruction::SDiv ||
        division.getOpcode() == llvm::Instruction::SRem) {
      llvm::Value* is_minus_one =
          builder_.CreateICmpEQ(divisor, llvm::Constant::getAllOnesValue(type));
      if (!IsFalse(is_minus_one)) {
        const llvm::APInt least = llvm::APInt::getSignedMinValue(type->getScalarSizeInBits());
        llvm::Value* is_least =
            builder_.CreateICmpEQ(division.getOperand(0), llvm::ConstantInt::get(type, least));
        is_undefined = builder_.CreateOr(is_undefined, builder_.CreateAnd(is_least, is_minus_one));
      }
    }
    if (IsFalse(is_undefined)) return;
    if (type->isVectorTy()) is_undefined = builder_.CreateOrReduce(is_undefined);
    CallMachine(&Machine::CheckDivision, builder_.getVoidTy(),
                {builder_.CreateZExt(is_undefined, builder_.getInt32Ty())});
  }

  static bool IsFalse(const llvm::Value* value) {
    const auto* constant = llvm::dyn_cast<llvm::Constant>(value);
    return constant && constant->isNullValue();
  }

  absl::Status LowerCall(llvm::CallInst& call) {
    const llvm::Function* callee = call.getCalledFunction();
    if (!callee) return Error("the simulator cannot run inline assembly or indirect calls");
    llvm::StringRef name = callee->getName();
    llvm::Value* replacement = nullptr;
    if (name.consume_front("llvm.nvvm.")) {
      replacement = LowerIntrinsic(name, call);
    } else if (!callee->isDeclaration() || llvm::none_of(call.args(), [](const llvm::Use& use) {
                 return use->getType()->isPtrOrPtrVectorTy();
               })) {
      return absl::OkStatus();
    }
    if (!replacement) {
      return Error("the simulator cannot run '{}'", std::string_view(callee->getName()));
    }
    call.replaceAllUsesWith(replacement);
    call.eraseFromParent();
    return absl::OkStatus();
  }

  // Null if the simulator lacks it.
  llvm::Value* LowerIntrinsic(llvm::StringRef name, llvm::CallInst& call) {
    if (name.consume_front("read.ptx.sreg.")) {
      Machine::Registers& registers = machine_.registers();
      uint32_t* source = llvm::StringSwitch<uint32_t*>(name)
                             .Case("tid.x", &registers.thread)
                             .Case("ctaid.x", &registers.block)
                             .Case("ntid.x", &registers.thread_count)
                             .Case("nctaid.x", &registers.block_count)
                             .Default(nullptr);
      return source ? builder_.CreateLoad(call.getType(), HostPointer(source)) : nullptr;
    }
    if (name == "barrier.cta.sync.aligned.all") {
      result_.synchronizes = true;
      return CallMachine(&Machine::Barrier, builder_.getVoidTy(), {builder_.getInt32(barriers_++)});
    }
    return name.consume_front("shfl.sync.") ? LowerShuffle(name, call) : nullptr;
  }

  llvm::Value* LowerShuffle(llvm::StringRef name, llvm::CallInst& call) {
    using enum Machine::ShuffleKind;
    const auto kind = llvm::StringSwitch<std::optional<Machine::ShuffleKind>>(name.split('.').first)
                          .Case("idx", kIndex)
                          .Case("up", kUp)
                          .Case("down", kDown)
                          .Case("bfly", kButterfly)
                          .Default(std::nullopt);
    const auto* lanes = llvm::dyn_cast<llvm::ConstantInt>(call.getArgOperand(0));
    if (!kind || !lanes || !lanes->isMinusOne() || call.getType()->isStructTy()) return nullptr;
    result_.synchronizes = true;
    llvm::Type* word = builder_.getInt32Ty();
    llvm::Value* result = CallMachine(&Machine::Shuffle, word,
                                      {builder_.getInt32(std::to_underlying(*kind)),
                                       builder_.CreateBitCast(call.getArgOperand(1), word),
                                       call.getArgOperand(2), call.getArgOperand(3)});
    return builder_.CreateBitCast(result, call.getType());
  }

  llvm::Module& module_;
  Machine& machine_;
  llvm::IRBuilder<> builder_;
  HostKernel result_;
  uint32_t barriers_ = 0;
};

}  // namespace

absl::StatusOr<HostKernel> LowerForHost(llvm::Function& kernel, Machine& machine) {
  return HostLowering(*kernel.getParent(), machine).Run(kernel);
}

}  // namespace hlo::gpu

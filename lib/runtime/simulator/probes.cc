#include "lib/runtime/simulator/probes.h"

#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

namespace hlo::gpu {
namespace {

constexpr unsigned kGlobalAddressSpace = 1;
constexpr unsigned kSharedAddressSpace = 3;

constexpr char kBlockId[] = "probe.block";
constexpr char kOnAccess[] = "probe.access";
constexpr char kMayRepeat[] = "probe.repeat";

uint32_t BlockId(Probe* probe) { return probe->BlockId(); }
void OnAccess(Probe* probe, uint32_t site, uint64_t pointer) { probe->OnAccess(site, pointer); }
uint32_t MayRepeat(Probe* probe) { return probe->MayRepeat() ? 1 : 0; }

class Inserter {
 public:
  Inserter(llvm::Module& module, Probe& probe)
      : module_(module), probe_(probe), builder_(module.getContext()) {}

  std::vector<AccessSite> Run(llvm::Function& kernel) {
    for (llvm::BasicBlock& block : kernel) {
      earlier_.insert(&block);
      for (llvm::Instruction& instruction : llvm::make_early_inc_range(block)) {
        builder_.SetInsertPoint(&instruction);
        Visit(instruction);
      }
    }
    return std::move(sites_);
  }

 private:
  // The probe goes as an integer, since the simulator would check a pointer.
  llvm::Value* Call(const char* name, llvm::Type* result,
                    std::initializer_list<llvm::Value*> operands = {}) {
    std::vector<llvm::Value*> arguments = {builder_.getInt64(reinterpret_cast<uintptr_t>(&probe_))};
    arguments.append_range(operands);
    std::vector<llvm::Type*> types;
    types.reserve(arguments.size());
    for (const llvm::Value* argument : arguments) types.push_back(argument->getType());
    return builder_.CreateCall(
        module_.getOrInsertFunction(name, llvm::FunctionType::get(result, types, false)),
        arguments);
  }

  void Visit(llvm::Instruction& instruction) {
    if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction)) {
      AddSite(load->getPointerOperand(), load->getType(), {.reads = true});
    } else if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction)) {
      AddSite(store->getPointerOperand(), store->getValueOperand()->getType(), {.writes = true});
    } else if (llvm::isa<llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(instruction)) {
      AddSite(instruction.getOperand(0), instruction.getOperand(1)->getType(),
              {.reads = true, .writes = true});
    } else if (auto* branch = llvm::dyn_cast<llvm::BranchInst>(&instruction)) {
      // Kernels end each loop with a branch whose first way leads back.
      if (!branch->isConditional() || !earlier_.contains(branch->getSuccessor(0))) return;
      llvm::Value* may_repeat = builder_.CreateIsNotNull(Call(kMayRepeat, builder_.getInt32Ty()));
      branch->setCondition(builder_.CreateAnd(branch->getCondition(), may_repeat));
    } else if (auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction)) {
      if (call->getCalledOperand()->getName() != "llvm.nvvm.read.ptx.sreg.ctaid.x") return;
      call->replaceAllUsesWith(Call(kBlockId, call->getType()));
      call->eraseFromParent();
    }
  }

  void AddSite(llvm::Value* pointer, llvm::Type* type, AccessSite site) {
    const unsigned space = pointer->getType()->getPointerAddressSpace();
    if (space != kGlobalAddressSpace && space != kSharedAddressSpace) return;
    site.is_shared = space == kSharedAddressSpace;
    site.bytes = static_cast<int64_t>(module_.getDataLayout().getTypeStoreSize(type));
    Call(kOnAccess, builder_.getVoidTy(),
         {builder_.getInt32(sites_.size()),
          builder_.CreatePtrToInt(pointer, builder_.getInt64Ty())});
    sites_.push_back(site);
  }

  llvm::Module& module_;
  Probe& probe_;
  llvm::IRBuilder<> builder_;
  llvm::SmallPtrSet<llvm::BasicBlock*, 16> earlier_;
  std::vector<AccessSite> sites_;
};

}  // namespace

std::vector<AccessSite> InsertProbe(llvm::Function& kernel, Probe& probe) {
  return Inserter(*kernel.getParent(), probe).Run(kernel);
}

std::vector<HostSymbol> ProbeSymbols() {
  return {{kBlockId, reinterpret_cast<void (*)()>(&BlockId)},
          {kOnAccess, reinterpret_cast<void (*)()>(&OnAccess)},
          {kMayRepeat, reinterpret_cast<void (*)()>(&MayRepeat)}};
}

}  // namespace hlo::gpu

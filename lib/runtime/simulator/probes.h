// Rewrites a kernel's LLVM IR so that it reports to the host as it runs.
#pragma once

#include <cstdint>
#include <vector>

#include "lib/runtime/simulator/host_math.h"
#include "lib/runtime/simulator/traffic.h"

namespace llvm {
class Function;
}

namespace hlo::gpu {

class Probe {
 public:
  virtual ~Probe() = default;

  // What the kernel takes for the number of its block.
  virtual uint32_t BlockId() = 0;
  // Before each access to global or shared memory.
  virtual void OnAccess(uint32_t site, uint64_t pointer) = 0;
  // At the end of each trip of a loop, which ends if this is false.
  virtual bool MayRepeat() = 0;
};

// Returns the sites, by their numbers. The code then needs ProbeSymbols.
std::vector<AccessSite> InsertProbe(llvm::Function& kernel, Probe& probe);
std::vector<HostSymbol> ProbeSymbols();

}  // namespace hlo::gpu

// Stands in for libFuzzer in builds that lack it, and gives each file to the reader once.
#include <span>

#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/raw_ostream.h"
#include "test/programs/hlo-fuzz-readers/libfuzzer.h"

size_t LLVMFuzzerMutate(uint8_t*, size_t size, size_t) { return size; }

int main(int argc, char** argv) {
  LLVMFuzzerInitialize(&argc, &argv);
  for (const char* path : std::span(argv, argc).subspan(2)) {
    const auto file = llvm::MemoryBuffer::getFileOrSTDIN(path);
    if (!file) {
      llvm::errs() << "cannot read '" << path << "': " << file.getError().message() << '\n';
      return 1;
    }
    LLVMFuzzerTestOneInput((*file)->getBuffer().bytes_begin(), (*file)->getBufferSize());
  }
}

// The interface between libFuzzer and what it fuzzes.
#pragma once

#include <cstddef>
#include <cstdint>

extern "C" {

// libFuzzer calls these.
int LLVMFuzzerInitialize(int* argc, char*** argv);
int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* other,
                                 size_t other_size, uint8_t* out, size_t max_size, unsigned seed);

// libFuzzer provides this: its own edits of bytes, with the dictionary.
size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

}  // extern "C"

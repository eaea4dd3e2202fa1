// A cuBLASLt with two algorithms, which multiply nothing. It prints the calls that it is given.
//
// FAKE_CUBLAS names a fault: "no GELU", "no launch", "first loses NaN" or "both lose NaN".
#include <cublasLt.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

// NOLINTBEGIN(readability-identifier-naming): the names are cublasLt.h's.
namespace {

bool HasFault(std::string_view fault) {
  const char* text = std::getenv("FAKE_CUBLAS");
  return text && fault == text;
}

uint64_t& EpilogueOf(cublasLtMatmulDesc_t operation) { return operation->data[0]; }

}  // namespace

#define SUCCEED(function, ...) \
  cublasStatus_t function(__VA_ARGS__) { return CUBLAS_STATUS_SUCCESS; }

SUCCEED(cublasLtCreate, cublasLtHandle_t*)
SUCCEED(cublasLtMatrixLayoutCreate, cublasLtMatrixLayout_t*, cudaDataType, uint64_t, uint64_t,
        int64_t)
SUCCEED(cublasLtMatmulPreferenceCreate, cublasLtMatmulPreference_t*)
SUCCEED(cublasLtMatmulPreferenceSetAttribute, cublasLtMatmulPreference_t,
        cublasLtMatmulPreferenceAttributes_t, const void*, size_t)

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation, cublasComputeType_t,
                                        cudaDataType_t) {
  *operation = new cublasLtMatmulDescOpaque_t();
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
  delete operation;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t) {
  if (attribute == CUBLASLT_MATMUL_DESC_EPILOGUE) {
    EpilogueOf(operation) = *static_cast<const uint32_t*>(value);
  }
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatmulPreference_t, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int* found) {
  if (HasFault("no GELU") && EpilogueOf(operation) == CUBLASLT_EPILOGUE_GELU) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  for (*found = 0; *found < 2 && *found < wanted; ++*found) results[*found].algo.data[0] = *found;
  return CUBLAS_STATUS_SUCCESS;
}

// The first element of D, which has 16 bits, becomes that of A.
cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t operation, const void*,
                              const void* a, cublasLtMatrixLayout_t, const void*,
                              cublasLtMatrixLayout_t, const void*, const void*,
                              cublasLtMatrixLayout_t, void* d, cublasLtMatrixLayout_t,
                              const cublasLtMatmulAlgo_t* algorithm, void*, size_t, cudaStream_t) {
  if (HasFault("no launch")) return CUBLAS_STATUS_EXECUTION_FAILED;
  const bool is_first = algorithm->data[0] == 0;
  const char* activation = EpilogueOf(operation) == CUBLASLT_EPILOGUE_RELU   ? "ReLU"
                           : EpilogueOf(operation) == CUBLASLT_EPILOGUE_GELU ? "GELU"
                                                                             : "plain";
  std::fprintf(stderr, "cublas: %s by the %s\n", activation, is_first ? "first" : "second");
  std::memcpy(d, a, sizeof(uint16_t));
  if (HasFault("both lose NaN") || (HasFault("first loses NaN") && is_first)) {
    std::memset(d, 0, sizeof(uint16_t));
  }
  return CUBLAS_STATUS_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)

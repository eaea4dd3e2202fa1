# Stand-ins for NVIDIA's driver and for cuBLASLt, which test/runtime puts on LD_LIBRARY_PATH.
if(NOT HLO_HAS_CUDA_HEADERS)
  return()
endif()

set_directory_properties(PROPERTIES LINK_OPTIONS "-static-libstdc++;-static-libgcc")
function(add_fake target name version)
  add_library(${target} MODULE ${target}.cc)
  target_compile_options(${target} PRIVATE -fPIC -fno-sanitize=all)
  target_include_directories(${target} SYSTEM PRIVATE "${HLO_CUDA_INCLUDE_DIR}")
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${version}
                        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/test/fake-cuda")
endfunction()

add_fake(fake_cuda cuda 1)
if(EXISTS "${HLO_CUDA_INCLUDE_DIR}/cublasLt.h")
  file(STRINGS "${HLO_CUDA_INCLUDE_DIR}/cublas_api.h" line REGEX "^#define CUBLAS_VER_MAJOR ([0-9]+)")
  add_fake(fake_cublas cublasLt ${CMAKE_MATCH_1})
endif()

# The tests assemble the PTX that the driver is given.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/test/fake-cuda")
file(CREATE_LINK "${HLO_PTXAS}" "${PROJECT_BINARY_DIR}/test/fake-cuda/ptxas" SYMBOLIC)

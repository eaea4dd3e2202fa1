// Convolutions through cuDNN.
#include <array>
#include <utility>

#include "lib/runtime/cuda/cudnn_graph.h"
#include "lib/runtime/cuda/prepared_call.h"

namespace hlo::gpu {

#if HLO_HAS_CUDNN
namespace {

using cudnn::Attribute;

struct OperationNames {
  cudnnBackendDescriptorType_t type;
  Attribute::Name x, w, y, convolution, alpha, beta;
};

// By mode.
constexpr OperationNames kOperations[] = {
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA}};

}  // namespace

Prepared Prepare(const ConvolutionCall& call, AlgorithmChoice choice) {
  // By mode, the operand that x, w and y each are, or -1 for the result.
  constexpr int kOperands[3][3] = {{0, 1, -1}, {-1, 1, 0}, {0, -1, 1}};
  cudnn::Graph graph;
  std::array<cudnn::Descriptor, 3> tensors{};
  for (int i = 0; const Tensor* tensor : {&call.x, &call.w, &call.y}) {
    const int operand = kOperands[std::to_underlying(call.mode)][i];
    tensors[i++] = (operand < 0 ? graph.Result(0, call.type, *tensor)
                                : graph.Operand(operand, call.type, *tensor))
                       .descriptor;
  }
  // cuDNN infers the number of groups from the channels of x and w.
  const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
  cudnn::Descriptor convolution =
      graph.Make(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
                 {{CUDNN_ATTR_CONVOLUTION_COMP_TYPE, cudnn::DataTypeOf(AccumulatorOf(call.type))},
                  {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, &mode},
                  {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, std::ssize(call.padding)},
                  {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, call.padding},
                  {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, call.padding},
                  {CUDNN_ATTR_CONVOLUTION_DILATIONS, call.dilations},
                  {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, call.strides}});
  const OperationNames& names = kOperations[std::to_underlying(call.mode)];
  // The scales are floats unless the arrays are doubles.
  static constexpr float kFloats[] = {0, 1};
  static constexpr double kDoubles[] = {0, 1};
  const auto scale = [&](Attribute::Name name, int value) {
    return call.type == ElementType::kF64 ? Attribute(name, CUDNN_TYPE_DOUBLE, &kDoubles[value])
                                          : Attribute(name, CUDNN_TYPE_FLOAT, &kFloats[value]);
  };
  graph.AddOperation(names.type, {{names.x, tensors[0]},
                                  {names.w, tensors[1]},
                                  {names.y, tensors[2]},
                                  {names.convolution, convolution},
                                  scale(names.alpha, 1),
                                  scale(names.beta, 0)});
  return std::move(graph).Finish(
      {.choice = choice, .allow_tensor_cores = call.type != ElementType::kF32 || call.allow_tf32});
}

#else

Prepared Prepare(const ConvolutionCall&, AlgorithmChoice) {
  return BuiltWithout("the headers of cuDNN 9");
}

#endif

}  // namespace hlo::gpu

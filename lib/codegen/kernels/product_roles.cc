#include "lib/codegen/kernels/product_roles.h"

#include "lib/codegen/elements/folds.h"

namespace hlo::gpu::codegen {

std::optional<Roles> FindRoles(const Node& node) {
  if (!IsContraction(node)) return std::nullopt;
  Roles roles;
  if (node.Is(Opcode::kConvolution)) {
    const auto& attrs = node.attrs<ConvolutionAttrs>();
    if (attrs.feature_group_count > 1 || attrs.batch_group_count > 1) return std::nullopt;
    roles[1] = {attrs.dimensions.output.feature};
    roles[0] = OtherDimensions(node.shape().rank(), roles[1]);
    return roles;
  }
  const auto& attrs = node.attrs<DotAttrs>();
  const int64_t left_end = node.operand_shape(0).rank() - attrs.lhs_contracting_dims.size();
  for (int64_t i = 0; i < node.shape().rank(); ++i) {
    roles[i < attrs.lhs_batch_dims.size() ? kBatch : i < left_end ? 0 : 1].push_back(i);
  }
  return roles;
}

Coordinates PlaceInProduct(Shape result, const Roles& roles,
                           const std::array<Index, 3>& positions) {
  Coordinates at(result.rank());
  for (int role = 0; role <= kBatch; ++role) {
    const Space space = PhysicalSpace(result).Subspace(roles[role]);
    const Index position = Confine(positions[role], {0, space.size() - 1});
    for (size_t i = 0; Index index : space.Delinearize(position)) at[roles[role][i++]] = index;
  }
  return at;
}

bool RunsAlongTerms(const Node& node, int side) {
  const int64_t minor = PhysicalSpace(node.operand_shape(side)).MinorDimension();
  if (node.Is(Opcode::kConvolution)) {
    const ConvolutionDimensions& labels = node.attrs<ConvolutionAttrs>().dimensions;
    return side == 0 ? minor == labels.input.feature : minor != labels.kernel_output_feature();
  }
  const auto& attrs = node.attrs<DotAttrs>();
  return (side == 0 ? attrs.lhs_contracting_dims : attrs.rhs_contracting_dims).contains(minor);
}

}  // namespace hlo::gpu::codegen

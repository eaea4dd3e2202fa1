#include "lib/eval/scan.h"

#include <algorithm>

#include "hlo/eval/values.h"
#include "hlo/support/saturating.h"

namespace hlo::eval {

Scan::Scan(const Instruction& scan, Values operands)
    : scan_(scan),
      attrs_(scan.attrs<ScanAttrs>()),
      inputs_(operands.begin(), operands.end() - attrs_.num_carries),
      carries_(operands.end() - attrs_.num_carries, operands.end()) {
  for (const Literal& input : inputs_) {
    length_ = std::min(length_, input.shape().dimension(attrs_.dimension));
  }
}

View Scan::SliceOf(const Literal& array) const {
  View view = View::Of(array);
  view.Narrow(attrs_.dimension, attrs_.is_reverse ? length_ - 1 - trips_ : trips_, 1);
  return view.Select(OtherDims(view.sizes.size(), {{attrs_.dimension}}));
}

std::vector<Literal> Scan::TakeArguments() {
  std::vector<Literal> arguments;
  for (const Literal& input : inputs_) {
    const View slice = SliceOf(input);
    arguments.push_back(Extract(input, slice, Shape::Array(TypeOf(input), DimSpan(slice.sizes))));
  }
  arguments.append_range(std::exchange(carries_, {}));
  return arguments;
}

absl::Status Scan::Accept(const Literal& returned, Context& context) {
  const std::span<const Literal> results =
      returned.shape().is_tuple() ? returned.elements() : std::span(&returned, 1);
  carries_.assign_range(results.last(attrs_.num_carries));
  for (size_t i = 0; i + carries_.size() < results.size(); ++i) {
    if (trips_ == 0) {
      Dims sizes = DimsOf(results[i]);
      sizes.insert(sizes.begin() + attrs_.dimension, length_);
      HLO_RETURN_IF_ERROR(context.Reserve(SaturatingProduct(Product(sizes), WidthOf(results[i]))));
      outputs_.push_back(NewArray(TypeOf(results[i]), sizes));
    }
    const View slice = SliceOf(outputs_[i]);
    WriteView(outputs_[i], slice, Resize(results[i], slice.sizes).bytes().data());
  }
  ++trips_;
  const int64_t moved = CountOf(inputs_[0]) / length_ + CountOf(returned);
  return context.Spend(moved + 4 * kStepsPerInstruction * (inputs_.size() + outputs_.size()));
}

Literal Scan::Result() const {
  std::vector<Literal> results = outputs_;
  const Shape shape = ConcreteShape(scan_.shape());
  const int64_t count = shape.is_tuple() ? shape.tuple_size() : 1;
  for (int64_t i = results.size(); i < count - attrs_.num_carries; ++i) {
    const Shape output = shape.is_tuple() ? shape.element(i) : shape;
    Dims sizes = ToDims(output.dimensions());
    sizes[attrs_.dimension] = 0;
    results.push_back(NewArray(output.element_type(), sizes));
  }
  results.append_range(carries_);
  return PackResults(shape, std::move(results));
}

void Scan::ForEachValue(absl::FunctionRef<void(const Literal&)> visit) const {
  for (const auto* values : {&inputs_, &carries_, &outputs_}) std::ranges::for_each(*values, visit);
}

}  // namespace hlo::eval

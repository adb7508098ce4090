#include "eval/calls.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "ir/walk.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::eval {
namespace {

Shape for_documents(std::int64_t count, Shape shape) {
  shape.insert(shape.begin(), count);
  return shape;
}

}  // namespace

Calls::Calls(const ir::Program& program, const CallLoader& loader) {
  if (!loader) fail(ErrorKind::Unsupported, "the program calls onnx(), which needs ONNX Runtime");
  ir::Program rest = program;
  rest.calls.clear();
  for (const ir::Call& call : program.calls) {
    ir::Program arguments{.pool = program.pool};
    for (const auto& [name, value] : call.arguments) {
      if (!value.type().is_dense())
        fail(ErrorKind::BadExpression, "onnx() takes no {} for input {:?}", to_string(value.type()), name);
      arguments.outputs.emplace_back(name, ir::element_type(decay(value.type().cell())),
                                     for_documents(1, value.type().shape()), value);
    }
    const std::unordered_set<ir::Expr> read(std::from_range,
                                            ir::postorder(arguments.results(), &ir::Expr::uses_features));
    std::vector<std::size_t> positions;
    for (const auto [position, input] : std::views::enumerate(rest.inputs)) {
      if (std::ranges::none_of(input.features, [&](ir::Expr feature) { return read.contains(feature); }))
        continue;
      positions.push_back(position);
      arguments.inputs.push_back(input);
    }
    Step& step = steps_.emplace_back(std::move(positions), Evaluator(arguments), loader(call));
    for (const auto& [name, feature] : call.results) {
      step.result_shapes.push_back(feature.type().shape());
      rest.inputs.push_back({feature.name(),
                             ir::element_type(feature.type().cell()),
                             for_documents(1, feature.type().shape()),
                             {feature}});
    }
  }
  rest_.emplace(rest);
}

Results Calls::run(std::span<const Tensor> inputs, int threads) const {
  std::vector<Tensor> known(std::from_range, inputs);
  for (const Step& step : steps_) {
    std::vector<Tensor> own;
    for (const std::size_t position : step.inputs) own.push_back(known[position]);
    const std::vector<Tensor> arguments = step.arguments.run(own, threads).outputs;
    const std::int64_t documents = arguments.empty() ? 1 : arguments.front().shape().front();
    for (const auto& [result, shape] : std::views::zip(step.callee(arguments, documents), step.result_shapes))
      known.push_back(result.reshaped(for_documents(documents, shape)));
  }
  return rest_.value().run(known, threads);
}

}  // namespace onnx2expr::eval

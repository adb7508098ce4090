#include "api/excerpt.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "api/state.hpp"
#include "ir/storable.hpp"
#include "ir/walk.hpp"
#include "verify/documents.hpp"
#include "verify/parts.hpp"

namespace onnx2expr {
namespace {

using ir::Expr;

ir::Program program_for(const ir::Program& whole, std::span<const Expr> values) {
  ir::Program part{.pool = whole.pool, .calls = whole.calls, .stored = whole.stored};
  for (const Expr value : values) {
    const ir::Input layout = io::numeric_input_of({.node = value.pool().feature("value", value.type())});
    part.outputs.emplace_back(layout.name, layout.element_type, layout.shape, value);
  }
  part = ir::without_stored(std::move(part));

  std::vector<ir::Call> calls = std::exchange(part.calls, {});
  std::unordered_set<Expr> read(std::from_range, ir::postorder(part.results(), &Expr::uses_features));
  const auto is_read = [&](Expr feature) { return read.contains(feature); };
  for (const ir::Call& call : calls | std::views::reverse) {
    if (std::ranges::none_of(call.results, is_read, &ir::Call::Port::value)) continue;
    for (const ir::Call::Port& argument : call.arguments)
      read.insert_range(ir::postorder({&argument.value, 1}, &Expr::uses_features));
    part.calls.insert(part.calls.begin(), call);
  }
  for (const ir::Input& input : whole.inputs) {
    if (std::ranges::all_of(input.features, is_read)) {
      part.inputs.push_back(input);
      continue;
    }
    for (const Expr column : input.features | std::views::filter(is_read))
      part.inputs.push_back(
          {.name = column.name(), .element_type = input.element_type, .features = {column}});
  }
  return part;
}

RankProfile profile_for(const ir::Program& part, const RankProfile& whole) {
  RankProfile profile{.model = whole.model,
                      .name = whole.name,
                      .phase = whole.phase,
                      .schema = whole.schema,
                      .file = whole.file};
  for (const ir::Input& input : part.inputs) {
    RankProfile::Input& described = profile.inputs.emplace_back(input.name);
    for (const Expr feature : input.features) described.features.push_back(feature.name());
    described.type = to_string(input.features.front().type());
    described.element_type = input.element_type;
    described.shape = input.shape;
    described.length = input.length;
  }
  return profile;
}

}  // namespace

Excerpt::Excerpt(const app::Application& application, const package::StoredModel& model,
                 std::span<const Expr> values)
    : program_(program_for(model.program, values)),
      evaluator_(program_, verify::part_loader(false)),
      signature_(signature_in(application, profile_for(program_, model.profile))) {}

std::vector<Tensor> Excerpt::evaluate(const io::Documents& documents) const {
  return verify::evaluate(program_, evaluator_, documents, 1).outputs;
}

}  // namespace onnx2expr

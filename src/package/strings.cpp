#include "package/strings.hpp"

#include <algorithm>
#include <unordered_set>

#include "ir/walk.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::package {
namespace {

using ir::Expr;

std::vector<Expr> lookups_in(const ir::Program& program) {
  std::unordered_set<Expr> labelled;
  for (const ir::Input& input : program.inputs) {
    if (input.element_type != ElementType::String) continue;
    for (const Expr feature : input.features) {
      if (!feature.type().is_dense() && feature.uses_document()) labelled.insert(feature);
    }
  }
  if (labelled.empty()) return {};

  std::vector<Expr> lookups;
  const auto is_labelled = [&](Expr operand) { return labelled.contains(operand); };
  for (const Expr node : ir::postorder(program.results())) {
    if (std::ranges::none_of(node.operands(), is_labelled)) continue;
    if (node.is_closed() && node.type().is_dense()) {
      lookups.push_back(node);
    } else {
      labelled.insert(node);
    }
  }
  return lookups;
}

}  // namespace

void match_string_lookups(ir::Program& program, const std::set<std::string>& of_container,
                          std::vector<std::string>& notes) {
  const std::vector<Expr> lookups = lookups_in(program);
  for (const Expr node : ir::postorder(lookups, &Expr::uses_features)) {
    if (!node.is(ir::Kind::Feature) || !of_container.contains(node.name())) continue;
    notes.push_back(
        text("The model combines each of a document's strings with {}, which only Vespa's container knows. "
             "A query fails if that meets an empty string. Feed none, or use firstPhase or secondPhase.",
             node.name()));
    return;
  }
  for (const Expr lookup : lookups) program.match_features.push_back({.value = lookup});
}

}  // namespace onnx2expr::package

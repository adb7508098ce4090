#include "package/hidden_names.hpp"

#include <algorithm>
#include <set>

#include "ir/walk.hpp"
#include "tensor/fail.hpp"
#include "vespa/names.hpp"

namespace onnx2expr::package {
namespace {

std::set<std::string> indices_in(const vespa::Emitted& emitted) {
  std::set<std::string> indices;
  for (const ir::Expr node : ir::postorder(emitted.values)) {
    if (node.is(ir::Kind::Index)) indices.insert(node.name());
  }
  // The end of a stage is copied by a generate.
  const auto orders_stages = [](const RankProfile::Function& function) {
    return function.name.contains(vespa::kStagesHint);
  };
  if (std::ranges::any_of(emitted.profile.functions, orders_stages)) {
    for (const ir::Expr value : emitted.values) indices.insert_range(value.type().names());
  }
  return indices;
}

std::set<std::string> built_ins_in(const vespa::Emitted& emitted) {
  std::set<std::string> built_ins;
  for (std::size_t at = 0; at < emitted.values.size(); ++at) {
    // An expression that the user gave as a feature may well mean their own function.
    if (emitted.values[at].is(ir::Kind::Feature)) continue;
    for (const vespa::Mention& mention : vespa::mentions_in(emitted.profile.functions[at].expression)) {
      const bool is_built_in = ir::unary_op_spelled(mention.word) || ir::binary_op_spelled(mention.word);
      if (mention.is_call && is_built_in) built_ins.insert(mention.word);
    }
  }
  return built_ins;
}

}  // namespace

void require_no_hidden_name(const vespa::Emitted& emitted, const Application& application) {
  const auto require_apart = [&](const std::set<std::string>& ours, const std::set<std::string>& theirs,
                                 std::string_view kind, std::string_view use) {
    const auto name = std::ranges::find_first_of(ours, theirs);
    if (name == ours.end()) return;
    fail(
        ErrorKind::BadOption,
        "schema '{0}' has a {1} named '{2}', which Vespa would put in place of the model's {3} '{2}', and so "
        "change its scores. Rename yours",
        emitted.profile.schema, kind, *name, use);
  };
  if (!application.hidden_indices.empty())
    require_apart(indices_in(emitted), application.hidden_indices, "constant or inline function", "index");
  if (!application.hidden_calls.empty())
    require_apart(built_ins_in(emitted), application.hidden_calls, "function", "call of the built-in");
}

}  // namespace onnx2expr::package

#include "opt/dataflow.hpp"

#include <algorithm>
#include <unordered_set>

namespace onnx2expr::opt {
namespace {

bool is_open(Expr node) { return !node.is_closed(); }

std::vector<Expr> body_nodes(Expr body) { return ir::postorder({&body, 1}, is_open); }

/// The operands that come before a lambda's body or a view's indices.
std::size_t input_count(Expr value) {
  if (value.is(Kind::View)) return 1;
  return value.operands().size() - (value.ends_in_lambda() ? 1 : 0);
}

/// The value that takes over an image's origins, if any. A function that has moved behind a concat leaves
/// them with its input, so that the parts keep their names.
Expr heir_of(Expr image, const std::unordered_set<Expr>& alive) {
  if (alive.contains(image)) return image;
  return (image.is(Kind::Unary) || image.is(Kind::Compound)) && alive.contains(image[0]) &&
                 !image[0].operands().empty()
             ? image[0]
             : Expr();
}

/// The outputs with one whole number or string for each row of some class scores.
std::unordered_set<Expr> class_labels(const ir::Program& program) {
  std::unordered_set<std::int64_t> row_counts;
  for (const ir::Output& scores : program.outputs) {
    const std::int64_t classes = std::ssize(scores.labels);
    if (is_floating(scores.element_type) && classes >= 2 && cell_count(scores.shape) % classes == 0)
      row_counts.insert(cell_count(scores.shape) / classes);
  }
  std::unordered_set<Expr> labels;
  for (const ir::Output& output : program.outputs) {
    if (output.value && !is_floating(output.element_type) && row_counts.contains(cell_count(output.shape)))
      labels.insert(output.value);
  }
  return labels;
}

}  // namespace

Dataflow Dataflow::of(const ir::Program& program) {
  std::unordered_set<Expr> exact;
  for (const ir::Output& output : program.outputs) {
    if (output.value && !is_floating(output.element_type)) exact.insert(output.value);
  }
  // A part may compare what it gets, or give a result that is compared.
  for (const ir::Call& call : program.calls) {
    for (const ir::Call::Port& argument : call.arguments) exact.insert(argument.value);
  }
  const std::unordered_set<Expr> labels = class_labels(program);
  Dataflow flow{.origins = program.origins, .inputs = program.inputs};
  for (const Expr value : program.results())
    flow.roots.push_back(
        {value, exact.contains(value) ? Need::Exact : Need::Visible, labels.contains(value)});
  return flow;
}

std::vector<Expr> Dataflow::root_values() const {
  std::vector<Expr> values(roots.size());
  std::ranges::transform(roots, values.begin(), &Root::value);
  return values;
}

std::vector<Expr> inputs_of(Expr value) {
  if (!value.is(Kind::Generate)) return {std::from_range, value.operands().first(input_count(value))};
  std::vector<Expr> inputs = body_nodes(value[0]);
  std::erase_if(inputs, [](Expr node) { return is_open(node) || node.is(Kind::Number); });
  return inputs;
}

Expr rebuild_body(Expr body, const std::function<Expr(Expr, std::span<const Expr>)>& visit) {
  Images images;
  for (const Expr node : body_nodes(body)) {
    std::vector<Expr> operands;
    for (const Expr operand : is_open(node) ? node.operands() : std::span<const Expr>()) {
      operands.push_back(images.at(operand));
    }
    images[node] = node.is(Kind::Number) ? node : visit(node, operands);
  }
  return images.at(body);
}

Expr with_inputs(Expr value, std::span<const Expr> inputs) {
  if (!value.is(Kind::Generate)) {
    std::vector<Expr> operands(inputs.begin(), inputs.end());
    operands.append_range(value.operands().subspan(input_count(value)));
    return ir::with_operands(value, operands);
  }
  // The closed nodes come in the order in which `inputs_of` listed them.
  auto next = inputs.begin();
  return ir::generate(value.type(), rebuild_body(value[0], [&](Expr node, std::span<const Expr> operands) {
                        return is_open(node) ? ir::with_operands(node, operands) : *next++;
                      }));
}

bool has_open_tensors(Expr generate) {
  return std::ranges::any_of(body_nodes(generate[0]),
                             [](Expr node) { return is_open(node) && !node.is_scalar(); });
}

std::vector<Expr> schedule(std::span<const Expr> roots) {
  std::vector<Expr> order = ir::postorder(roots);
  std::erase_if(order, is_open);
  return order;
}

void adopt(Dataflow& flow, std::span<const Expr> order, const Images& images,
           const std::function<Expr(Expr)>& restore) {
  Images owners;
  for (Root& root : flow.roots) {
    const Expr restored = restore(root.value);
    owners[root.value] = restored;
    root.value = restored;
  }
  const std::vector<Expr> new_order = schedule(flow.root_values());
  const std::unordered_set<Expr> alive(new_order.begin(), new_order.end());

  // A value that was merged into its user leaves its origins with that user.
  std::map<std::uint32_t, std::vector<std::string>> origins;
  for (auto value = order.rbegin(); value != order.rend(); ++value) {
    const auto image = images.find(*value);
    if (const Expr heir = image == images.end() ? Expr() : heir_of(image->second, alive))
      owners[*value] = heir;
    const auto found = owners.find(*value);
    if (found == owners.end()) continue;
    const Expr owner = found->second;
    for (const Expr input : inputs_of(*value)) owners.emplace(input, owner);
    if (auto names = flow.origins.extract(value->id())) {
      std::vector<std::string>& merged = origins[owner.id()];
      merged.insert_range(merged.begin(), std::move(names.mapped()));
    }
  }
  flow.origins = std::move(origins);
}

}  // namespace onnx2expr::opt

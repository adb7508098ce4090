#include "ir/walk.hpp"

#include <algorithm>
#include <unordered_set>

#include "tensor/fail.hpp"

namespace onnx2expr::ir {
namespace {

/// A hash set while few nodes have been seen, since the pool may be far larger than the walk.
class Visited {
 public:
  bool insert(Expr node) {
    if (flags_.empty()) {
      if (few_.size() * 256 < node.pool().size()) return few_.insert(node.id()).second;
      flags_.resize(node.pool().size());
      for (const std::uint32_t id : few_) flags_[id] = true;
    }
    if (node.id() >= flags_.size()) flags_.resize(node.pool().size());
    if (flags_[node.id()]) return false;
    flags_[node.id()] = true;
    return true;
  }

 private:
  std::unordered_set<std::uint32_t> few_;
  std::vector<bool> flags_;
};

/// The replacements that reach into a generate's body.
Address reaching_into(Expr generate_node, Address replacements) {
  std::erase_if(replacements, [&](const auto& entry) {
    return !std::ranges::contains(generate_node.free_indices(), entry.first);
  });
  for (const auto& [name, value] : replacements) {
    for (const std::string& free : value.free_indices()) {
      if (generate_node.type().has(free)) {
        fail(ErrorKind::BadExpression, "an inner generate would capture the index {}", free);
      }
    }
  }
  return replacements;
}

}  // namespace

std::vector<Expr> postorder(std::span<const Expr> roots, const std::function<bool(Expr)>& descend) {
  struct Frame {
    Expr node;
    std::span<const Expr> remaining;
  };
  std::vector<Expr> order;
  std::vector<Frame> stack{{Expr(), roots}};
  Visited visited;
  while (!stack.empty()) {
    Frame& top = stack.back();
    if (top.remaining.empty()) {
      if (top.node) order.push_back(top.node);
      stack.pop_back();
      continue;
    }
    const Expr next = top.remaining.front();
    top.remaining = top.remaining.subspan(1);
    if (!next || !visited.insert(next)) continue;
    stack.push_back({next, !descend || descend(next) ? next.operands() : std::span<const Expr>()});
  }
  return order;
}

bool meets_mapped(Expr node) {
  const auto is_mapped = [](Expr value) { return !value.type().is_dense(); };
  return node.uses_mapped() && (is_mapped(node) || std::ranges::any_of(node.operands(), is_mapped));
}

Images rebuild(std::span<const Expr> roots, const std::function<bool(Expr)>& descend,
               const std::function<Expr(Expr, Expr)>& step) {
  Images images;
  for (const Expr node : postorder(roots, descend)) {
    std::vector<Expr> operands(node.operands().begin(), node.operands().end());
    if (!descend || descend(node)) {
      for (Expr& operand : operands) operand = images.at(operand);
    }
    images[node] = step(node, with_operands(node, operands));
  }
  return images;
}

Expr replace_leaves(Expr root, const std::function<bool(Expr)>& descend,
                    const std::function<Expr(Expr)>& replace) {
  const auto step = [&](Expr old, Expr rebuilt) {
    return old.operands().empty() || !descend(old) ? replace(old) : rebuilt;
  };
  return rebuild({&root, 1}, descend, step).at(root);
}

std::unordered_map<Expr, int> use_counts(std::span<const Expr> roots) {
  const std::vector<Expr> order = postorder(roots);
  std::unordered_map<Expr, int> counts(order.size());
  for (const Expr root : roots) {
    if (root) ++counts[root];
  }
  for (const Expr node : order) {
    for (const Expr operand : node.operands()) ++counts[operand];
  }
  return counts;
}

Expr substitute_indices(Expr expression, const Address& replacements) {
  const auto descend = [](Expr node) { return !node.free_indices().empty() && !node.is(Kind::Generate); };
  return replace_leaves(expression, descend, [&](Expr node) {
    if (node.free_indices().empty()) return node;
    if (node.is(Kind::Generate))
      return generate(node.type(), substitute_indices(node[0], reaching_into(node, replacements)));
    const auto found = std::ranges::find(replacements, node.name(), &Address::value_type::first);
    return found == replacements.end() ? node : found->second;
  });
}

Expr substitute_parameters(Expr body, std::span<const Expr> arguments) {
  return replace_leaves(body, &Expr::uses_parameter, [&](Expr node) {
    return node.is(Kind::Parameter) ? arguments[static_cast<std::size_t>(node.number())] : node;
  });
}

}  // namespace onnx2expr::ir

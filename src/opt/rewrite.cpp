#include "opt/rewrite.hpp"

#include <algorithm>
#include <stdexcept>

#include "opt/needs.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::opt {
namespace {

/// What is left after so many steps waits for the next round.
constexpr int kStepsForOneValue = 8;

Expr first_match(Expr value, const Site& site, std::initializer_list<Rule> rules) {
  for (const Rule rule : rules) {
    const Expr result = rule(value, site);
    if (!result || result == value) continue;
    if (result.type() != value.type()) {
      throw std::logic_error(
          text("a rewrite turned {} into {}", to_string(value.type()), to_string(result.type())));
    }
    return result;
  }
  return {};
}

}  // namespace

int Site::uses(Expr value) const {
  const auto found = uses_.find(value);
  return found == uses_.end() ? 0 : found->second;
}

bool rewrite(Dataflow& flow, std::initializer_list<Rule> rules) {
  const std::vector<Expr> roots = flow.root_values();
  const std::vector<Expr> order = schedule(roots);
  const std::unordered_map<Expr, Need> needs = needs_of(flow);
  std::unordered_map<Expr, int> old_uses;
  for (const Expr root : roots) ++old_uses[root];
  for (const Expr value : order) {
    for (const Expr input : inputs_of(value)) ++old_uses[input];
  }

  Images images;
  std::unordered_map<Expr, int> uses;
  bool has_changed = false;
  for (const Expr value : order) {
    std::vector<Expr> inputs = inputs_of(value);
    for (Expr& input : inputs) input = images.at(input);
    Expr image = with_inputs(value, inputs);
    const Site site(needs.at(value), uses);
    for (int step = 0; step < kStepsForOneValue; ++step) {
      const Expr next = first_match(image, site, rules);
      if (!next) break;
      image = next;
      has_changed = true;
    }
    images[value] = image;
    uses[image] += old_uses[value] - (std::ranges::contains(inputs, image) ? 1 : 0);
  }
  if (has_changed) adopt(flow, order, images, [&](Expr root) { return images.at(root); });
  return has_changed;
}

}  // namespace onnx2expr::opt

#include "opt/forests/detached.hpp"

#include "ir/rounding.hpp"
#include "ir/walk.hpp"
#include "opt/forests/rewrites.hpp"
#include "opt/passes.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::opt {
namespace {

/// Rebuilds the values over the nodes that already have an image, and gives one to each node on the way.
std::vector<Expr> substitute(std::vector<Expr> values, Images& images) {
  for (const Expr node : ir::postorder(values, [&](Expr node) { return !images.contains(node); })) {
    if (images.contains(node)) continue;
    std::vector<Expr> operands;
    for (const Expr operand : node.operands()) operands.push_back(images.at(operand));
    images[node] = ir::with_operands(node, operands);
  }
  for (Expr& value : values) value = images.at(value);
  return values;
}

void substitute(Dataflow& flow, Images& images) {
  const std::vector<Expr> values = substitute(flow.root_values(), images);
  for (std::size_t i = 0; i < values.size(); ++i) flow.roots[i].value = values[i];
  decltype(flow.origins) moved;
  for (const auto& [node, image] : images) {
    if (auto names = flow.origins.extract(node.id())) moved[image.id()].append_range(names.mapped());
  }
  flow.origins.merge(moved);
}

bool is_scalar_arithmetic(Expr node) { return node.is_scalar() && !node.is(Kind::Reduce); }

}  // namespace

void speed_up_forests(Dataflow& flow) {
  Images images;
  ir::ForestRecognizer recognizer;
  for (const ir::Forest& forest : ir::find_forests(flow.root_values())) {
    const Expr root = with_features(forest, substitute(forest.features, images));
    images[forest.root] = root == forest.root          ? fastest_form(forest)
                          : recognizer.is_forest(root) ? fastest_form(recognizer.describe(root))
                                                       : root;
  }
  if (!images.empty()) substitute(flow, images);
}

DetachedForests::DetachedForests(Dataflow& flow) : first_tensor_root_(flow.roots.size()) {
  Images images;
  std::vector<Expr> all_features;
  for (ir::Forest& forest : ir::find_forests(flow.root_values())) {
    std::vector<Expr> features = substitute(forest.features, images);
    all_features.append_range(features);
    const std::string name =
        text("{}(#forest {})", forest.root.uses_document() ? "attribute" : "query", forests_.size());
    const Expr stand_in = images[forest.root] = forest.root.pool().feature(name, {});
    forests_.push_back({std::move(forest), stand_in, std::move(features)});
  }
  if (forests_.empty()) return;
  substitute(flow, images);

  for (const Expr node : ir::postorder(all_features, is_scalar_arithmetic)) {
    if (is_scalar_arithmetic(node) || node.is(Kind::Feature)) continue;
    tensors_.push_back(node);
    flow.roots.push_back({node, Need::Exact});
  }
}

void DetachedForests::restore_types(Dataflow& flow) const {
  for (std::size_t i = 0; i < tensors_.size(); ++i) {
    Expr& value = flow.roots[first_tensor_root_ + i].value;
    value = unsqueeze(value, tensors_[i].type());
  }
}

void DetachedForests::attach(Dataflow& flow) const {
  if (forests_.empty()) return;
  const auto first = flow.roots.begin() + static_cast<std::ptrdiff_t>(first_tensor_root_);
  Images optimized;
  for (std::ptrdiff_t i = 0; i < std::ssize(tensors_); ++i) optimized[tensors_[i]] = first[i].value;
  flow.roots.erase(first, first + std::ssize(tensors_));

  // Forests come in topological order, so those under a feature are already back.
  Images images;
  for (const auto& [forest, stand_in, plain_features] : forests_) {
    std::vector<Expr> features = substitute(substitute(plain_features, optimized), images);
    for (std::size_t i = 0; i < features.size(); ++i) {
      // A rewrite may keep the value, but lose the proof that it is a float.
      const Expr before = forest.features[i];
      if (features[i] != before && is_float_valued(before)) features[i] = round_to_float(features[i]);
    }
    images[stand_in] = with_features(forest, features);
  }
  substitute(flow, images);
}

}  // namespace onnx2expr::opt

#include "opt/detached_forests.hpp"

#include "expr/walk.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::opt {
namespace {

/// Rebuilds what is under the roots, except for the nodes that already have an image.
void substitute(std::span<const Expr> roots, Images& images) {
  for (const Expr node : expr::postorder(roots, [&](Expr node) { return !images.contains(node); })) {
    if (images.contains(node)) continue;
    std::vector<Expr> operands;
    for (const Expr operand : node.operands()) operands.push_back(images.at(operand));
    images[node] = expr::with_operands(node, operands);
  }
}

void move_origins(Dataflow& flow, const Images& images) {
  decltype(flow.origins) origins;
  for (const auto& [node, image] : images) {
    if (auto names = flow.origins.extract(node.id())) origins[image.id()] = std::move(names.mapped());
  }
  flow.origins = std::move(origins);
}

}  // namespace

DetachedForests::DetachedForests(Dataflow& flow)
    : forests_(expr::find_forests(flow.root_values())), first_feature_root_(flow.roots.size()) {
  if (forests_.empty()) return;
  Images images;
  for (const expr::Forest& forest : forests_) {
    const std::string name =
        text("{}(#forest {})", forest.root.uses_document() ? "attribute" : "query", stand_ins_.size());
    images[forest.root] = stand_ins_.emplace_back(forest.root.pool().feature(name, {}));
    for (const Expr feature : forest.features) flow.roots.push_back({feature, Need::Exact});
  }
  substitute(flow.root_values(), images);
  for (Root& root : flow.roots) root.value = images.at(root.value);
  move_origins(flow, images);
}

void DetachedForests::attach(Dataflow& flow) const {
  if (forests_.empty()) return;
  const std::vector<Expr> roots = flow.root_values();
  std::span<const Expr> remaining = std::span(roots).subspan(first_feature_root_);
  Images images;
  // Forests come in topological order, so those under a feature are already back.
  for (std::size_t i = 0; i < forests_.size(); ++i) {
    std::vector<Expr> features(remaining.begin(), remaining.begin() + std::ssize(forests_[i].features));
    remaining = remaining.subspan(features.size());
    substitute(features, images);
    for (Expr& feature : features) feature = images.at(feature);
    images[stand_ins_[i]] = expr::with_features(forests_[i], features);
  }
  flow.roots.erase(flow.roots.begin() + static_cast<std::ptrdiff_t>(first_feature_root_),
                   flow.roots.end() - std::ssize(remaining));
  substitute(flow.root_values(), images);
  for (Root& root : flow.roots) root.value = images.at(root.value);
  move_origins(flow, images);
}

}  // namespace onnx2expr::opt

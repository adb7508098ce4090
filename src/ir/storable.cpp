#include "ir/storable.hpp"

#include <algorithm>
#include <unordered_map>

#include "ir/walk.hpp"

namespace onnx2expr::ir {
namespace {

struct KnownAtFeed {
  /// For values that read features. It is empty outside a FeedTime.
  std::unordered_map<Expr, bool> is_known;
};

bool is_known_at_feed(Expr value) {
  std::unordered_map<Expr, bool>& known = value.pool().memo<KnownAtFeed>().is_known;
  if (known.empty() || !value.uses_features()) return !value.uses_features();
  const auto is_open = [&](Expr node) { return node.uses_features() && !known.contains(node); };
  const auto holds = [&](Expr node) { return !node.uses_features() || known.at(node); };
  if (!is_open(value)) return holds(value);
  for (const Expr node : postorder({&value, 1}, is_open)) {
    if (is_open(node))
      known.emplace(node, !node.is(Kind::Feature) && std::ranges::all_of(node.operands(), holds));
  }
  return holds(value);
}

}  // namespace

FeedTime::FeedTime(const Program& program, std::span<const Expr> features) : pool_(*program.pool) {
  std::unordered_map<Expr, bool>& known = pool_.memo<KnownAtFeed>().is_known;
  for (const Expr feature : features) known[feature] = true;
  for (const Call& call : program.calls) {
    if (known.empty() || !std::ranges::all_of(call.arguments, is_known_at_feed, &Call::Port::value)) continue;
    for (const Call::Port& result : call.results) known[result.value] = true;
  }
}

FeedTime::~FeedTime() { pool_.memo<KnownAtFeed>().is_known.clear(); }

bool is_storable(Expr value) { return value.uses_document() && is_known_at_feed(value); }

Program without_stored(Program program) {
  if (program.stored.empty()) return program;
  const Expr stamp = program.stored.front().attribute;
  program.stored.clear();
  program.retrieval.reset();
  program.is_fresh = {};
  std::vector<Expr> roots = program.results();
  for (const Function& function : program.functions) roots.push_back(function.value);
  // The conditions then are numbers, and their branches fall away.
  const Images images = rebuild(roots, &Expr::uses_document, [&](Expr old, Expr node) {
    return old == stamp ? program.pool->number(0) : node;
  });
  program.replace_values([&](Expr value) { return images.at(value); });
  return program;
}

}  // namespace onnx2expr::ir

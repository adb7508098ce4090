#include "opt/rewrite.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <unordered_set>
#include <utility>

#include "opt/needs.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::opt {
namespace {

/// One rewrite opens the way for another, but only a few times over. The caps stop rules that undo each
/// other.
constexpr int kMostRounds = 16;
constexpr int kMostSteps = 16;

std::pair<const Rule*, Expr> first_match(Expr value, const Site& site, std::span<const Rule> rules) {
  const bool meets_mapped = ir::meets_mapped(value);
  for (const Rule& rule : rules) {
    if (meets_mapped && !rule.takes_mapped) continue;
    const Expr result = rule.apply(value, site);
    if (!result || result == value) continue;
    if (result.type() != value.type())
      throw std::logic_error(
          text("{} turned {} into {}", rule.name, to_string(value.type()), to_string(result.type())));
    return {&rule, result};
  }
  return {};
}

}  // namespace

std::string_view to_string(Stage stage) {
  constexpr std::array kNames{"canonical form", "algebra", "placement", "layout", "legal forms"};
  return kNames[std::to_underlying(stage)];
}

int Site::uses(Expr value) const {
  const auto found = uses_.find(value);
  return found == uses_.end() ? 0 : found->second;
}

void Rewriter::run(const Pass& pass) {
  if (trace_ == nullptr) return pass.run(flow_, target_);
  const std::vector<Expr> roots = flow_.root_values();
  const double before = pass.is_priced ? total_cost() : 0;
  pass.run(flow_, target_);
  if (flow_.root_values() == roots) return;
  record(pass.stage, pass.name, pass.is_priced ? std::optional(before - total_cost()) : std::nullopt);
}

bool Rewriter::sweep(const std::vector<Rule>& rules) {
  const std::vector<Expr> roots = flow_.root_values();
  const std::vector<Expr> order = schedule(roots);
  const std::unordered_map<Expr, Need> needs = needs_of(flow_);
  std::unordered_map<Expr, int> old_uses;
  std::unordered_set<Expr> summed;
  for (const Expr root : roots) ++old_uses[root];
  for (const Expr value : order) {
    for (const Expr input : inputs_of(value)) ++old_uses[input];
    if (value.is(Aggregator::Sum) || value.is(Aggregator::Avg)) summed.insert(value[0]);
  }

  last_fired_ = {};
  if (trace_ != nullptr) bill_.emplace(target_, pricing_);
  Images images;
  std::unordered_map<Expr, int> uses;
  for (const Expr value : order) {
    std::vector<Expr> inputs = inputs_of(value);
    for (Expr& input : inputs) input = images.at(input);
    const Expr start = with_inputs(value, inputs);
    if (bill_) {
      bill_->hold(start);
      for (const Expr input : inputs) bill_->release(input);
    }
    const Expr image = settle(start, Site(target_, needs.at(value), summed.contains(value), uses), rules);
    if (bill_) bill_->hold(image, old_uses[value] - 1);
    images[value] = image;
    uses[image] += old_uses[value] - (std::ranges::contains(inputs, image) ? 1 : 0);
  }
  if (last_fired_.empty()) return false;
  adopt(flow_, order, images, [&](Expr root) { return images.at(root); });
  return true;
}

void Rewriter::repeat(const Pass& pass, const std::vector<Rule>& rules) {
  for (int round = 0; round < kMostRounds; ++round) {
    run(pass);
    if (!sweep(rules)) return;
  }
  record_cap(kMostRounds, "rounds");
}

Expr Rewriter::settle(Expr value, const Site& site, std::span<const Rule> rules) {
  for (int step = 0; step < kMostSteps; ++step) {
    const auto [rule, next] = first_match(value, site, rules);
    if (!next) return value;
    if (bill_) record(rule->stage, rule->name, bill_->replace(value, next));
    last_fired_ = rule->name;
    value = next;
  }
  record_cap(kMostSteps, "steps on one value");
  return value;
}

double Rewriter::total_cost() const {
  Bill bill(target_, pricing_);
  for (const Root& root : flow_.roots) bill.hold(root.value);
  return bill.total();
}

void Rewriter::record(Stage stage, std::string_view name, std::optional<double> saved) {
  auto fired = std::ranges::find(trace_->fired, name, &Trace::Fired::name);
  if (fired == trace_->fired.end())
    fired = trace_->fired.insert(std::ranges::upper_bound(trace_->fired, stage, {}, &Trace::Fired::stage),
                                 {stage, name});
  ++fired->count;
  if (saved) fired->saved = fired->saved.value_or(0) + *saved;
}

void Rewriter::record_cap(int cap, std::string_view unit) {
  if (trace_ == nullptr) return;
  std::string sentence = text("{} still fired after {} {}", last_fired_, cap, unit);
  if (!std::ranges::contains(trace_->caps, sentence)) trace_->caps.push_back(std::move(sentence));
}

}  // namespace onnx2expr::opt

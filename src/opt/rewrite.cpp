#include "opt/rewrite.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "opt/needs.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::opt {
namespace {

/// One rewrite opens the way for another, but only a few times over. The caps stop rules that undo each
/// other.
constexpr int kMostRounds = 16;
constexpr int kMostSteps = 16;

std::pair<Rule, Expr> first_match(Expr value, const Site& site, std::initializer_list<Rule> rules) {
  for (const Rule rule : rules) {
    const Expr result = rule(value, site);
    if (!result || result == value) continue;
    if (result.type() != value.type()) {
      throw std::logic_error(text("{} turned {} into {}", catalog_entry(rule).name, to_string(value.type()),
                                  to_string(result.type())));
    }
    return {rule, result};
  }
  return {};
}

}  // namespace

int Site::uses(Expr value) const {
  const auto found = uses_.find(value);
  return found == uses_.end() ? 0 : found->second;
}

void Rewriter::run(Pass pass) {
  if (trace_ == nullptr) return pass(flow_);
  const Rewrite& entry = catalog_entry(pass);
  const std::vector<Expr> roots = flow_.root_values();
  const double before = entry.is_priced ? total_cost() : 0;
  pass(flow_);
  if (flow_.root_values() != roots) record(entry, entry.is_priced ? before - total_cost() : 0);
}

bool Rewriter::sweep(std::initializer_list<Rule> rules) {
  const std::vector<Expr> roots = flow_.root_values();
  const std::vector<Expr> order = schedule(roots);
  const std::unordered_map<Expr, Need> needs = needs_of(flow_);
  std::unordered_map<Expr, int> old_uses;
  Images sums;
  for (const Expr root : roots) ++old_uses[root];
  for (const Expr value : order) {
    for (const Expr input : inputs_of(value)) ++old_uses[input];
    if (value.is(Aggregator::Sum) || value.is(Aggregator::Avg)) sums.emplace(value[0], value);
  }

  last_fired_ = nullptr;
  if (trace_ != nullptr) bill_.emplace(pricing_);
  Images images;
  std::unordered_map<Expr, int> uses;
  for (const Expr value : order) {
    std::vector<Expr> inputs = inputs_of(value);
    for (Expr& input : inputs) input = images.at(input);
    const Expr sum = sums.contains(value) ? sums.at(value) : Expr();
    const Expr start = with_inputs(value, inputs);
    if (bill_) {
      bill_->hold(start);
      for (const Expr input : inputs) bill_->release(input);
    }
    const Expr image = settle(start, sum, Site(needs.at(value), static_cast<bool>(sum), uses), rules);
    if (bill_) bill_->hold(image, old_uses[value] - 1);
    images[value] = image;
    uses[image] += old_uses[value] - (std::ranges::contains(inputs, image) ? 1 : 0);
  }
  if (last_fired_ == nullptr) return false;
  adopt(flow_, order, images, [&](Expr root) { return images.at(root); });
  return true;
}

void Rewriter::repeat(Pass pass, std::initializer_list<Rule> rules) {
  for (int round = 0; round < kMostRounds; ++round) {
    run(pass);
    if (!sweep(rules)) return;
  }
  record_cap(last_fired_, kMostRounds, "rounds");
}

Expr Rewriter::settle(Expr value, Expr sum, const Site& site, std::initializer_list<Rule> rules) {
  for (int step = 0; step < kMostSteps; ++step) {
    const auto [rule, next] = first_match(value, site, rules);
    if (!next) return value;
    if (bill_) record(catalog_entry(rule), bill_->replace(value, next, sum));
    last_fired_ = rule;
    value = next;
  }
  record_cap(last_fired_, kMostSteps, "steps on one value");
  return value;
}

double Rewriter::total_cost() const {
  Bill bill(pricing_);
  for (const Root& root : flow_.roots) bill.hold(root.value);
  return bill.total();
}

void Rewriter::record(const Rewrite& rewrite, double saved) {
  const auto position = [](const Trace::Fired& fired) {
    return &*std::ranges::find(catalog(), fired.name, &Rewrite::name);
  };
  auto fired = std::ranges::find(trace_->fired, rewrite.name, &Trace::Fired::name);
  if (fired == trace_->fired.end()) {
    fired = trace_->fired.insert(std::ranges::lower_bound(trace_->fired, &rewrite, {}, position),
                                 {.stage = rewrite.stage, .name = rewrite.name});
  }
  ++fired->count;
  if (rewrite.is_priced) fired->saved = fired->saved.value_or(0) + saved;
}

void Rewriter::record_cap(Rule rule, int cap, std::string_view unit) {
  if (trace_ == nullptr) return;
  std::string sentence = text("{} still fired after {} {}", catalog_entry(rule).name, cap, unit);
  if (!std::ranges::contains(trace_->caps, sentence)) trace_->caps.push_back(std::move(sentence));
}

}  // namespace onnx2expr::opt

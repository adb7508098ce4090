#include <algorithm>
#include <tuple>
#include <utility>

#include "eval/mapped/translation.hpp"

namespace onnx2expr::eval::mapped {
namespace {

using ir::Expr;
using Field = Table::Field;

/// A factor that is expected to have more rows is looked up in, and never gone through.
constexpr double kManyRows = 256;

/// Where the factor has each of the names that it has.
Columns columns_of(const Factor& factor, const ir::Names& names) {
  Columns columns;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(factor.names, name);
    if (found != factor.names.end()) columns.push_back(static_cast<int>(found - factor.names.begin()));
  }
  return columns;
}

bool overlap(const Factor& first, const Factor& second) { return !columns_of(first, second.names).empty(); }

bool has_same_names(const Factor& first, const Factor& second) {
  return std::ranges::is_permutation(first.names, second.names);
}

Expr is_row(Expr positions) { return as_mask(binary(ir::BinaryOp::GreaterEqual, positions, 0)); }

Factor joined(Steps& steps, const Factor& left, const Factor& right) {
  ir::Names shared;
  ir::Names names = left.names;
  for (const std::string& name : right.names)
    (std::ranges::contains(left.names, name) ? shared : names).push_back(name);
  return {steps.join(left.rows, columns_of(left, shared), right.rows, columns_of(right, shared)), names};
}

}  // namespace

void Translation::move_rows(Rows& value, const Picks& picks, const Factor& onto) {
  ir::Address positions;
  for (const auto& [factor, rows] : picks) {
    if (std::erase(value.factors, factor) > 0 && rows) positions.emplace_back(factor.axis(), rows);
  }
  value.factors.push_back(onto);
  const auto move = [&](Expr& cells) {
    const auto is_moved = [&](const auto& entry) { return cells.type().has(entry.first); };
    if (std::ranges::any_of(positions, is_moved)) cells = gathered(cells, positions, axis_of(onto));
  };
  move(value.cells);
  std::ranges::for_each(value.masks, move);
}

Rows Translation::meet(Rows& left, Rows& right) {
  std::vector<Factor> open = left.factors;
  for (const Factor& factor : right.factors) {
    if (!std::ranges::contains(open, factor)) open.push_back(factor);
  }
  while (!open.empty()) {
    // All factors that shared dimensions link to the last become one.
    std::vector<Factor> members{open.back()};
    open.pop_back();
    for (std::size_t at = 0; at < members.size(); ++at) {
      const auto linked = std::ranges::stable_partition(
          open, [&](const Factor& each) { return !overlap(each, members[at]); });
      members.append_range(linked);
      open.erase(linked.begin(), linked.end());
    }
    if (members.size() > 1) meet_in(std::move(members), left, right);
  }
  Rows both = left;
  for (const Factor& factor : right.factors) {
    if (!std::ranges::contains(both.factors, factor)) both.factors.push_back(factor);
  }
  for (const Expr mask : right.masks) add_mask(both.masks, mask);
  return both;
}

/// The rows of one member stay as they are, as long as each of the others only has to be looked up for them.
void Translation::meet_in(std::vector<Factor> members, Rows& left, Rows& right) {
  Steps& steps = source_.steps;
  const auto base = std::ranges::min_element(members, {}, [&](const Factor& factor) {
    const double rows = steps[factor.rows].expected_rows;
    return std::tuple(rows > kManyRows, -std::ssize(factor.names), rows, factor.rows);
  });
  Factor all = *base;
  Picks picks{{all, Expr()}};
  Masks hits;
  members.erase(base);
  while (!members.empty()) {
    const auto next = std::ranges::find_if(members, [&](const Factor& each) { return overlap(each, all); });
    const Factor member = std::move(*next);
    members.erase(next);
    if (const Columns columns = columns_of(all, member.names); columns.size() == member.names.size()) {
      const StepId match = steps.match(all.rows, columns, member.rows, columns_of(member, member.names));
      hits.push_back(is_row(picks.emplace_back(member, table(match, Field::First, all)).second));
      continue;
    }
    const Factor wider = joined(steps, all, member);
    const ir::Address earlier{{all.axis(), table(wider.rows, Field::First, wider)}};
    for (auto& [factor, rows] : picks)
      rows = rows ? gathered(rows, earlier, axis_of(wider)) : earlier[0].second;
    for (Expr& hit : hits) hit = gathered(hit, earlier, axis_of(wider));
    picks.emplace_back(member, table(wider.rows, Field::Second, wider));
    all = wider;
  }
  for (Rows* side : {&left, &right}) {
    const bool has_last = std::ranges::contains(side->factors, picks.back().first);
    move_rows(*side, picks, all);
    if (has_last) add_mask(zero_outside_[side->cells], exists(all));
    if (has_last) add_mask(zero_outside_[side->cells], is_row(picks.back().second));
  }
  for (const Expr hit : hits) add_mask(left.masks, hit);
}

void Translation::flatten(Rows& value) {
  while (value.factors.size() > 1) {
    const Factor first = value.factors[0];
    const Factor second = value.factors[1];
    const Factor both = joined(source_.steps, first, second);
    move_rows(
        value,
        {{first, table(both.rows, Field::First, both)}, {second, table(both.rows, Field::Second, both)}},
        both);
  }
}

void Translation::unite(Rows& left, Rows& right) {
  if (!std::ranges::is_permutation(left.factors, right.factors, has_same_names)) {
    flatten(left);
    flatten(right);
  }
  for (const Factor& own : std::vector(left.factors)) {
    const Factor other =
        *std::ranges::find_if(right.factors, [&](const Factor& each) { return has_same_names(each, own); });
    if (other == own) continue;
    const Factor both{source_.steps.unite(own.rows, other.rows, columns_of(other, own.names)), own.names};
    for (const auto& [side, factor, field] :
         {std::tuple(&left, own, Field::First), std::tuple(&right, other, Field::Second)}) {
      const Expr rows = table(both.rows, field, both);
      move_rows(*side, {{factor, rows}}, both);
      add_mask(side->masks, is_row(rows));
    }
  }
}

Rows Translation::merged(Rows left, Rows right, Expr body) {
  unite(left, right);
  const Expr in_left = all_of(*pool_, left.masks);
  const Expr in_right = all_of(*pool_, right.masks);
  const Expr where_left = selected(in_right, join(left.cells, right.cells, body), left.cells);
  Rows value{selected(in_left, where_left, right.cells), left.factors};
  if (!left.masks.empty() && !right.masks.empty())
    value.masks = {binary(ir::BinaryOp::Max, in_left, in_right)};
  return value;
}

Rows Translation::chosen(Expr condition, Rows then_value, Rows else_value) {
  unite(then_value, else_value);
  Rows value{if_else(condition, then_value.cells, else_value.cells), then_value.factors, then_value.masks};
  if (then_value.masks != else_value.masks) {
    const Expr is_true = binary(ir::BinaryOp::NotEqual, condition, 0);
    value.masks = {selected(is_true, all_of(*pool_, then_value.masks), all_of(*pool_, else_value.masks))};
  }
  return value;
}

}  // namespace onnx2expr::eval::mapped

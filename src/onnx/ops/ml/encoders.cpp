#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <unordered_map>

#include "ir/categories.hpp"
#include "ir/cell_reader.hpp"
#include "ir/query_text.hpp"
#include "ir/rounding.hpp"
#include "onnx/ops/ml/common.hpp"

namespace onnx2expr::ops {
namespace {

struct Entry {
  /// A Number or a String.
  Expr key;
  double value = 0;
};

/// Distinct keys. Numeric ones are in order.
struct Table {
  std::vector<Entry> entries;
  double fallback = 0;
  double for_nan = 0;
};

/// A function may return a query's value, too.
bool may_be_query_value(Expr x) { return x.is(ir::Kind::Feature) && !x.name().starts_with("attribute("); }

/// What an expression sees where a query gives the text: a Number or a String.
Expr as_in_query(ir::Pool& pool, const std::string& text) {
  const std::optional<double> number = ir::number_in_query(text);
  if (!number) return pool.string(std::string(ir::string_in_query(text)));
  // All zeros are equal, and no test tells one NaN from another.
  return pool.number(std::isnan(*number) ? std::numeric_limits<double>::quiet_NaN() : *number + 0.0);
}

void require_distinct_in_query(Expr x, const Tensor& keys) {
  if (!may_be_query_value(x) || keys.element_type() != ElementType::String) return;
  std::unordered_map<Expr, std::string_view> by_value;
  for (const std::string& key : keys.cells<std::string>()) {
    const Expr value = as_in_query(x.pool(), key);
    const std::string_view other = by_value.emplace(value, key).first->second;
    if (other != key) {
      unsupported(
          "in a query, Vespa reads the categories '{}' and '{}' as one value, so {} cannot tell them apart. "
          "Rename one in the model, or bind the input straight to an attribute",
          other, key, x.name());
    }
    if (value.is(ir::Kind::String) && value.name() != key) {
      unsupported(
          "in a query, Vespa drops the apostrophe that starts the category {:?}, so {} would not match it. "
          "Rename it in the model, or bind the input straight to an attribute",
          key, x.name());
    }
  }
}

/// Whether the scalar is the key.
Expr matches(Expr x, Expr key) {
  ir::CategorySet set{.source = x, .members = {key}};
  if (key.is(ir::Kind::String) && may_be_query_value(x)) {
    const Expr value = as_in_query(x.pool(), key.name());
    set.has_nan = std::isnan(value.number());
    if (!set.has_nan && value != key) set.members.push_back(value);
  }
  return indicator_of(set);
}

bool is_small_whole(double value) { return value == std::floor(value) && std::fabs(value) <= kExactInFloat; }

/// Tries every key.
Expr scan(Expr x, std::span<const Entry> entries, double fallback) {
  const bool needs_no_branch =
      is_small_whole(fallback) && std::ranges::all_of(entries, is_small_whole, &Entry::value);
  std::vector<Expr> hits;
  std::vector<Expr> terms;
  for (const auto& [key, value] : entries) {
    if (value == fallback) continue;
    const Expr hit = hits.emplace_back(matches(x, key));
    terms.push_back(needs_no_branch ? hit * (value - fallback) : choose(hit, value, 0));
  }
  if (terms.empty()) return x.pool().number(fallback);
  const Expr found = balanced(ir::BinaryOp::Add, terms);
  if (fallback == 0) return found;
  return needs_no_branch ? found + fallback : choose(balanced(ir::BinaryOp::Add, hits), found, fallback);
}

/// Bisects numeric keys. Strings have no order that both of Vespa's engines share.
Expr search(Expr x, std::span<const Entry> entries, double fallback) {
  constexpr std::size_t kLongestScan = 32;
  if (entries.size() <= kLongestScan || entries[0].key.is(ir::Kind::String))
    return scan(x, entries, fallback);
  const std::size_t half = entries.size() / 2;
  const Expr below = search(x, entries.first(half), fallback);
  return choose(less(x, entries[half].key), below, search(x, entries.subspan(half), fallback));
}

Expr look_up(Expr x, const Table& table) {
  const Expr found = search(x, table.entries, table.fallback);
  const bool nan_is_unknown = x.pool().number(table.for_nan) == x.pool().number(table.fallback);
  return nan_is_unknown ? found : choose(is_nan(x), table.for_nan, found);
}

bool holds_strings(const Tensor& tensor) { return tensor.element_type() == ElementType::String; }

/// Strings are compared as scalars, since a tensor cell cannot hold one in Vespa's Java engine.
std::vector<Expr> string_cells(const Value& x) {
  ir::CellReader reader;
  std::vector<Expr> cells;
  for (std::int64_t offset = 0; offset < x.size(); ++offset) cells.push_back(reader.cell(x.expr(), offset));
  return cells;
}

/// Of a repeated key, the first counts or else the last.
Table table_for(const Value& x, const Tensor& keys, const std::vector<double>& values, double fallback,
                bool last_key_counts) {
  // Each entry replaces those that come before it in this order.
  Integers order = axes_between(0, static_cast<int>(keys.size()));
  if (!last_key_counts) std::ranges::reverse(order);
  ir::Pool& pool = x.builder().pool();
  Table table{.fallback = fallback, .for_nan = fallback};
  std::map<double, double> by_number;
  if (holds_strings(keys)) {
    std::map<std::string, double> by_text;
    for (const std::int64_t i : order) by_text[keys.cells<std::string>()[i]] = values[i];
    if (x.labels().empty()) {
      for (const auto& [key, value] : by_text) table.entries.push_back({pool.string(key), value});
    }
    for (std::size_t position = 0; position < x.labels().size(); ++position) {
      const auto found = by_text.find(x.labels()[position]);
      if (found != by_text.end()) by_number.emplace(position, found->second);
    }
  } else {
    for (const std::int64_t i : order) {
      const double key = keys.at(i);
      if (is_integer(keys.element_type()) && std::fabs(key) >= kExactInDouble) {
        unsupported(
            "the key {} is past 2^53, where Vespa cannot tell integers apart; use smaller ids or strings",
            keys.to_int64s()[i]);
      }
      (std::isnan(key) ? table.for_nan : by_number[key]) = values[i];
    }
  }
  for (const auto& [key, value] : by_number) table.entries.push_back({pool.number(key), value});
  return table;
}

Range range_of(const std::vector<double>& values) {
  Range range = Range::between(kInfinity, -kInfinity);
  for (const double value : values) range = range.hull(Range::exactly(value));
  return range;
}

Tensor vector_of(const std::vector<std::string>& list) {
  return Tensor::from_strings({std::ssize(list)}, list);
}
Tensor vector_of(const Integers& list) {
  return Tensor::from_int64s(ElementType::Int64, {std::ssize(list)}, list);
}
Tensor vector_of(const std::vector<float>& list) {
  return Tensor::from_doubles(ElementType::Float, {std::ssize(list)}, {list.begin(), list.end()});
}

Tensor default_for(const Context& op, const Tensor& values) {
  if (op.has("default_tensor")) return op.tensor("default_tensor");
  if (holds_strings(values)) return Tensor::from_strings({1}, {op.string("default_string")});
  if (is_integer(values.element_type())) return vector_of(Integers{op.integer("default_int64")});
  return vector_of(std::vector{static_cast<float>(op.number("default_float"))});
}

Value encode(const Context& op, const Tensor& keys, const Tensor& values) {
  const Value x = op.input(0);
  const Tensor fallback = default_for(op, values);
  check(keys.size() == values.size(), "there are {} keys, but {} values", keys.size(), values.size());
  check(holds_strings(keys) == (x.type() == ElementType::String),
        "the keys are of type {}, but the input is {}", to_string(keys.element_type()), to_string(x.type()));
  check(fallback.size() == 1 && holds_strings(fallback) == holds_strings(values),
        "expected one default value of type {}", to_string(values.element_type()));
  op.build().note_vocabulary(x, keys);

  std::vector<std::string> labels;
  std::vector<double> numbers;
  if (holds_strings(values)) {
    // Equal strings get one position, so that comparing positions compares the strings.
    std::vector<std::string> all(values.cells<std::string>().begin(), values.cells<std::string>().end());
    all.push_back(fallback.cells<std::string>()[0]);
    const Value positions = op.build().constant(vector_of(all));
    labels = positions.labels();
    numbers = retype(positions, ElementType::Int64).constant().to_doubles();
  } else {
    numbers = values.to_doubles();
    numbers.push_back(fallback.at(0));
  }
  const Range range = range_of(numbers);
  const double fallback_number = numbers.back();
  numbers.pop_back();

  const bool last_key_counts = op.node().op_type == "LabelEncoder" && op.opset() >= 4;
  const Table table = table_for(x, keys, numbers, fallback_number, last_key_counts);
  const ElementType type = values.element_type();
  Value result;
  if (x.type() == ElementType::String) {
    std::vector<Expr> cells = string_cells(x);
    for (Expr& cell : cells) {
      require_distinct_in_query(cell, keys);
      cell = look_up(cell, table);
    }
    result = x.builder().from_cells(type, x.shape(), cells, range);
  } else {
    const auto body = [&](Expr cell) {
      return look_up(x.rank() == 0 && x.type() == ElementType::Float ? ir::round_to_float(cell) : cell,
                     table);
    };
    result = map(x, type, body, range);
  }
  return result.with_labels(labels);
}

/// Whichever of the attributes that start with `prefix` the node has.
Tensor list_named(const Context& op, const std::string& prefix) {
  if (op.has(prefix + "_tensor")) return op.tensor(prefix + "_tensor");
  if (op.has(prefix + "_strings")) return vector_of(op.strings(prefix + "_strings"));
  if (op.has(prefix + "_int64s")) return vector_of(op.integers(prefix + "_int64s"));
  check(op.has(prefix + "_floats"), "expected an attribute such as {0}_strings or {0}_int64s", prefix);
  return vector_of(op.floats(prefix + "_floats"));
}

/// Between strings and integers, in the direction that the input's type decides. Of equal keys, the last
/// counts.
Value translate(const Context& op, std::vector<std::string> strings, Integers integers) {
  std::ranges::reverse(strings);
  std::ranges::reverse(integers);
  Tensor keys = vector_of(strings);
  Tensor values = vector_of(integers);
  if (op.input(0).type() != ElementType::String) std::swap(keys, values);
  return encode(op, keys, values);
}

Value category_mapper(Context& op) {
  return translate(op, op.strings("cats_strings"), op.integers("cats_int64s"));
}

Value label_encoder(Context& op) {
  if (op.opset() == 1) {
    const std::vector<std::string>& classes = op.strings("classes_strings");
    return translate(op, classes, axes_between(0, static_cast<int>(classes.size())));
  }
  const Tensor values = list_named(op, "values");
  return encode(op, list_named(op, "keys"), values);
}

Value one_hot_encoder(Context& op) {
  const Value x = op.input(0);
  const Tensor categories = list_named(op, "cats");
  check(holds_strings(categories) == (x.type() == ElementType::String),
        "the categories are of type {}, but the input is {}", to_string(categories.element_type()),
        to_string(x.type()));
  op.build().note_vocabulary(x, categories);
  if (!op.flag("zeros"))
    op.build().note("an unknown category gives zeros, where ONNX Runtime stops with an error");
  if (x.type() != ElementType::String) {
    const Value whole = is_floating(x.type()) ? map(x, [](Expr cell) { return truncate(cell); }) : x;
    const Value known = op.build().constant(categories);
    // Float cells would round large categories.
    const bool needs_double = is_floating(x.type()) && known.range().magnitude() > kExactInFloat;
    const Value column = unsqueeze(needs_double ? cast(whole, ElementType::Double) : whole, {x.rank()});
    return cast(equal(column, known), ElementType::Float);
  }

  ir::Pool& pool = op.build().pool();
  std::vector<Expr> cells;
  for (const Expr cell : string_cells(x)) {
    require_distinct_in_query(cell, categories);
    for (const std::string& category : categories.cells<std::string>()) {
      const auto position = static_cast<double>(std::ranges::find(x.labels(), category) - x.labels().begin());
      cells.push_back(matches(cell, x.labels().empty() ? pool.string(category) : pool.number(position)));
    }
  }
  Shape shape = x.shape();
  shape.push_back(categories.size());
  return op.build().from_cells(ElementType::Float, shape, cells, Range::between(0, 1));
}

}  // namespace

void register_encoders(Registry& registry) {
  registry.add("ai.onnx.ml.CategoryMapper", category_mapper);
  registry.add("ai.onnx.ml.LabelEncoder", label_encoder);
  registry.add("ai.onnx.ml.OneHotEncoder", one_hot_encoder, "An unknown category always gives zeros");
}

}  // namespace onnx2expr::ops

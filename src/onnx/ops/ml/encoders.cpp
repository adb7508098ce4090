#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <unordered_map>
#include <utility>

#include "ir/categories.hpp"
#include "ir/cell_reader.hpp"
#include "ir/query_text.hpp"
#include "onnx/builder/numerals.hpp"
#include "onnx/builder/operands.hpp"
#include "onnx/builder/selections.hpp"
#include "onnx/ops/ml/common.hpp"
#include "onnx/ops/ml/hash_table.hpp"

namespace onnx2expr::ops {
namespace {

/// Up to here Vespa compares faster than it hashes, and a forest can test the keys themselves.
constexpr std::size_t kMostComparedKeys = 256;
/// For several numbers at once, a bisection runs as machine code, while a table is read cell by cell. But
/// Vespa takes seconds to compile a larger one.
constexpr std::size_t kMostBisectedKeys = 4096;

struct Entry {
  /// For a string, its `ir::string_value`.
  double key = 0;
  double value = 0;
  const std::string* text = nullptr;
};

/// Distinct keys, in order.
struct Table {
  std::vector<Entry> entries;
  double fallback = 0;
  double for_nan = 0;
};

/// A function may return a query's value, too.
bool may_be_query_value(Expr x) { return x.is(ir::Kind::Feature) && !x.name().starts_with("attribute("); }

/// What an expression sees where a query gives the text.
double as_in_query(const std::string& text) {
  const double value = ir::value_in_query(text);
  // All zeros are equal, and no test tells one NaN from another.
  return std::isnan(value) ? kNan : value + 0.0;
}

/// Checks the keys against the first cell that a query may give.
void require_distinct_in_query(std::span<const Expr> cells, const Tensor& keys) {
  const auto cell = std::ranges::find_if(cells, may_be_query_value);
  if (cell == cells.end()) return;
  const Expr x = *cell;
  std::unordered_map<std::uint64_t, std::string_view> by_value;
  for (const std::string& key : keys.cells<std::string>()) {
    const std::string_view other =
        by_value.emplace(std::bit_cast<std::uint64_t>(as_in_query(key)), key).first->second;
    if (other != key) {
      unsupported(
          "in a query, Vespa reads the categories '{}' and '{}' as one value, so {} cannot tell them apart. "
          "Rename one in the model, or bind the input straight to an attribute",
          other, key, x.name());
    }
    if (ir::string_in_query(key) != key) {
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
    const double value = as_in_query(key.name());
    set.has_nan = std::isnan(value);
    if (!set.has_nan && value != key.number()) set.members.push_back(x.pool().number(value));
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
  for (const auto& [key, value, text] : entries) {
    if (value == fallback) continue;
    const Expr hit =
        hits.emplace_back(matches(x, text != nullptr ? x.pool().string(*text) : x.pool().number(key)));
    terms.push_back(needs_no_branch ? hit * (value - fallback) : choose(hit, value, 0));
  }
  if (terms.empty()) return x.pool().number(fallback);
  const Expr found = balanced(ir::BinaryOp::Add, terms);
  if (fallback == 0) return found;
  return needs_no_branch ? found + fallback : choose(balanced(ir::BinaryOp::Add, hits), found, fallback);
}

/// Bisects numeric keys. Vespa's Java engine gives strings no order.
Expr search(Expr x, std::span<const Entry> entries, double fallback) {
  constexpr std::size_t kLongestScan = 32;
  if (entries.size() <= kLongestScan || entries[0].text != nullptr) return scan(x, entries, fallback);
  const std::size_t half = entries.size() / 2;
  const Expr below = search(x, entries.first(half), fallback);
  return choose(less(x, entries[half].key), below, search(x, entries.subspan(half), fallback));
}

bool treats_nan_apart(const Table& table) {
  return std::bit_cast<std::uint64_t>(table.for_nan) != std::bit_cast<std::uint64_t>(table.fallback);
}

Expr compare_with_keys(Expr x, const Table& table) {
  const Expr found = search(x, table.entries, table.fallback);
  return treats_nan_apart(table) ? choose(is_nan(x), table.for_nan, found) : found;
}

/// For a query's value, each string that looks like a number is also a key as that number.
HashTable hash_table_for(Builder& builder, const Table& table, bool is_for_query) {
  std::vector<HashTable::Entry> entries;
  for (const auto& [key, value, text] : table.entries) {
    entries.push_back({key, value});
    if (is_for_query && as_in_query(*text) != key) entries.push_back({as_in_query(*text), value});
  }
  if (treats_nan_apart(table)) entries.push_back({kNan, table.for_nan});
  return {builder, entries, table.fallback};
}

bool holds_strings(const Tensor& tensor) { return tensor.element_type() == ElementType::String; }

/// Strings are looked up as scalars, since a tensor cell cannot hold one in Vespa's Java engine.
bool is_read_by_cell(const Value& x) {
  return x.type() == ElementType::String && variable_axis(x.shape()) < 0;
}

std::vector<Expr> string_cells(const Value& x, const Tensor& keys) {
  ir::CellReader reader;
  std::vector<Expr> cells;
  for (std::int64_t offset = 0; offset < x.size(); ++offset) cells.push_back(reader.cell(x.expr(), offset));
  require_distinct_in_query(cells, keys);
  return cells;
}

/// Of a repeated key, the first counts or else the last. The table refers to the strings in `keys`.
Table table_for(const Value& x, const Tensor& keys, const std::vector<double>& values, double fallback,
                bool last_key_counts) {
  std::unordered_map<std::string_view, double> positions;
  for (std::size_t i = 0; i < x.labels().size() && holds_strings(keys); ++i)
    positions.emplace(x.labels()[i], i);
  Table table{.fallback = fallback, .for_nan = fallback};
  std::vector<Entry>& entries = table.entries;
  for (std::int64_t i = 0; i < keys.size(); ++i) {
    if (holds_strings(keys)) {
      const std::string& text = keys.cells<std::string>()[i];
      if (positions.empty()) entries.push_back({ir::string_value(text), values[i], &text});
      if (const auto found = positions.find(text); found != positions.end())
        entries.push_back({found->second, values[i]});
      continue;
    }
    if (is_integer(keys.element_type()) && std::fabs(keys.at(i)) >= kExactInDouble) {
      unsupported(
          "the key {} is past 2^53, where Vespa cannot tell integers apart; use smaller ids or strings",
          keys.to_int64s()[i]);
    }
    entries.push_back({keys.at(i), values[i]});
  }
  if (last_key_counts) std::ranges::reverse(entries);
  const auto has_nan_key = [](const Entry& entry) { return std::isnan(entry.key); };
  if (const auto first = std::ranges::find_if(entries, has_nan_key); first != entries.end())
    table.for_nan = first->value;
  std::erase_if(entries, has_nan_key);
  std::ranges::stable_sort(entries, [](const Entry& a, const Entry& b) {
    return a.text != nullptr ? *a.text < *b.text : a.key < b.key;
  });
  entries.erase(std::ranges::unique(entries, {}, &Entry::key).begin(), entries.end());
  return table;
}

/// The table's value for each cell. The values fit the type and the range.
Value look_up(const Value& x, const Tensor& keys, const Table& table, ElementType type, const Range& range) {
  Builder& builder = x.builder();
  const bool is_hashed = table.entries.size() > kMostComparedKeys;
  if (!is_read_by_cell(x)) {
    const bool is_one_cell = variable_axis(x.shape()) < 0 && x.size() == 1;
    const bool is_bisected =
        !is_one_cell && !holds_strings(keys) && table.entries.size() <= kMostBisectedKeys;
    if (!is_hashed || is_bisected)
      return map(settled(x), type, [&](Expr cell) { return compare_with_keys(cell, table); }, range);
    const Value doubles = retype(settled(is_one_cell ? reshape(x, {}) : x), ElementType::Double);
    const Value found = retype(hash_table_for(builder, table, false).look_up(doubles), type);
    return is_one_cell ? reshape(found, x.shape()) : found;
  }
  std::vector<Expr> cells = string_cells(x, keys);
  std::optional<HashTable> for_queries;
  std::optional<HashTable> for_others;
  for (Expr& cell : cells) {
    if (!is_hashed) {
      cell = compare_with_keys(cell, table);
      continue;
    }
    const bool is_for_query = may_be_query_value(cell) && x.labels().empty();
    std::optional<HashTable>& hashed = is_for_query ? for_queries : for_others;
    if (!hashed) hashed = hash_table_for(builder, table, is_for_query);
    cell = hashed->look_up(builder.wrap(ElementType::Double, cell)).expr();
  }
  return builder.from_cells(type, x.shape(), cells, range);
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

/// For numerals: the integers that the keys spell, with only their own values left.
Tensor spelled_keys(const Tensor& keys, std::vector<double>& values) {
  Integers integers;
  std::vector<double> kept;
  for (std::int64_t i = 0; i < keys.size(); ++i) {
    const std::optional<std::int64_t> integer = integer_spelled(keys.cells<std::string>()[i]);
    if (!integer) continue;
    integers.push_back(*integer);
    kept.push_back(values[i]);
  }
  values = std::move(kept);
  return vector_of(integers);
}

Value encode(const Context& op, Tensor keys, const Tensor& values) {
  Value x = slots_of(op.input(0));
  const Tensor fallback = default_for(op, values);
  check(keys.size() == values.size(), "there are {} keys, but {} values", keys.size(), values.size());
  check(holds_strings(keys) == (x.type() == ElementType::String),
        "the keys are of type {}, but the input is {}", to_string(keys.element_type()), to_string(x.type()));
  check(fallback.size() == 1 && holds_strings(fallback) == holds_strings(values),
        "expected one default value of type {}", to_string(values.element_type()));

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
  if (is_numerals(x)) {
    x = integers_of(x);
    keys = spelled_keys(keys, numbers);
  }
  op.build().note_vocabulary(x, keys);

  const bool last_key_counts = op.node().op_type == "LabelEncoder" && op.opset() >= 4;
  const Table table = table_for(x, keys, numbers, fallback_number, last_key_counts);
  return with_shape(look_up(x, keys, table, values.element_type(), range), op.input(0).shape())
      .with_labels(labels);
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

/// Looks the string up once, and compares what it finds with each category's first position.
Value one_hot_by_position(const Value& x, const Tensor& categories) {
  Builder& builder = x.builder();
  const Value positions =
      retype(builder.constant(categories.reshaped({categories.size()})), ElementType::Int64);
  const Table table = table_for(x, categories, positions.constant().to_doubles(), -1, false);
  const Value found =
      look_up(x, categories, table, ElementType::Int64, positions.range().hull(Range::exactly(-1)));
  return cast(equal(unsqueeze(found, {x.rank()}), positions), ElementType::Float);
}

Value one_hot_of(const Context& op, const Value& x) {
  const Tensor categories = list_named(op, "cats");
  check(holds_strings(categories) == (x.type() == ElementType::String),
        "the categories are of type {}, but the input is {}", to_string(categories.element_type()),
        to_string(x.type()));
  if (!op.flag("zeros"))
    op.build().note("an unknown category gives zeros, where ONNX Runtime stops with an error");
  if (is_numerals(x)) {
    std::vector<double> unused(categories.size());
    op.build().note_vocabulary(integers_of(x), spelled_keys(categories, unused));
    return cast(equal_text(unsqueeze(x, {x.rank()}), op.build().constant(categories)), ElementType::Float);
  }
  op.build().note_vocabulary(x, categories);
  if (x.type() != ElementType::String) {
    const Value whole = is_floating(x.type()) ? map(x, [](Expr cell) { return truncate(cell); }) : x;
    const Value known = op.build().constant(categories);
    // Float cells would round large categories.
    const bool needs_double = is_floating(x.type()) && known.range().magnitude() > kExactInFloat;
    const Value column = unsqueeze(needs_double ? cast(whole, ElementType::Double) : whole, {x.rank()});
    return cast(equal(column, known), ElementType::Float);
  }
  if (!is_read_by_cell(x) || std::cmp_greater(categories.size(), kMostComparedKeys))
    return one_hot_by_position(x, categories);

  ir::Pool& pool = op.build().pool();
  std::vector<Expr> cells;
  for (const Expr cell : string_cells(x, categories)) {
    for (const std::string& category : categories.cells<std::string>()) {
      const auto position = static_cast<double>(std::ranges::find(x.labels(), category) - x.labels().begin());
      cells.push_back(matches(cell, x.labels().empty() ? pool.string(category) : pool.number(position)));
    }
  }
  Shape shape = x.shape();
  shape.push_back(categories.size());
  return op.build().from_cells(ElementType::Float, shape, cells, Range::between(0, 1));
}

Value one_hot_encoder(Context& op) {
  const Value result = one_hot_of(op, slots_of(op.input(0)));
  return with_shape(result, joined(op.input(0).shape(), {result.size(-1)}));
}

}  // namespace

void register_encoders(Registry& registry) {
  registry.add("ai.onnx.ml.CategoryMapper", category_mapper);
  registry.add("ai.onnx.ml.LabelEncoder", label_encoder);
  registry.add("ai.onnx.ml.OneHotEncoder", one_hot_encoder, "An unknown category always gives zeros");
}

}  // namespace onnx2expr::ops

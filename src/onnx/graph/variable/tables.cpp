#include "onnx/graph/variable/tables.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "eval/evaluator.hpp"
#include "ir/definition.hpp"
#include "onnx/builder/checks.hpp"
#include "tensor/limits.hpp"

namespace onnx2expr::graph {
namespace {

using ir::BinaryOp;
using ir::Kind;

/// A step may make a table this large. It may not widen one that is larger.
constexpr std::int64_t kTableBudget = std::int64_t{1} << 21;
/// Integers that a vocabulary seldom has. All that it lacks must give one result.
constexpr std::array<double, 8> kStrangers{-0x1p31 + 11, -70'001, -3,          3,
                                           1009,         70'001,  0x1p31 - 19, 0x1p40 + 1};

std::string rows_of(Expr value) { return value.type().mapped_part().names().front(); }

bool is_equality(Expr node) { return node.is(BinaryOp::Equal) || node.is(BinaryOp::NotEqual); }

/// The keys that a table has rows for, each with its label. Further numbers stand for the keys that it lacks.
struct Keys {
  void add(double number, std::string label) {
    if (!seen.insert(number).second) return;
    numbers.push_back(number);
    labels.push_back(std::move(label));
  }
  void add_integer(double number) {
    if (number == std::trunc(number) && std::fabs(number) < kExactInDouble)
      add(number, text("{}", static_cast<std::int64_t>(number)));
  }
  void add_text(const std::string& key) { add(ir::string_value(key), key); }

  std::vector<double> numbers;
  std::vector<std::string> labels;
  std::unordered_set<double> seen;
};

class Tabulator {
 public:
  Tabulator(const ir::Images& known, std::span<const KeySource> sources, const Workspace& workspace)
      : known_(known), sources_(sources), workspace_(workspace) {}

  ir::Images run(std::span<const Expr> roots) && {
    for (const Expr node : ir::postorder(roots)) {
      if (const KeySource* source = source_of(node)) {
        keyed_.emplace(node, source);
        continue;
      }
      if (node.is(Kind::Feature) && node.name().starts_with('#') && !known_.contains(node))
        unsupported("{} needs the positions of rows that a condition has picked", node_of(node));
      std::vector<Expr> operands(std::from_range, node.operands());
      if (is_equality(node) && is_raw(node[0]) && is_raw(node[1])) {
        operands = numbered_together(node[0], node[1]);
      } else {
        for (Expr& operand : operands) operand = image_of(operand);
      }
      const Expr image = known_.contains(node) ? known_.at(node) : ir::with_operands(node, operands);
      images_[node] = image.is(Kind::Gather) ? one_hot_product(node, image) : image;
    }
    return std::move(images_);
  }

 private:
  static std::int64_t rows_in_table(const KeySource& source) {
    if (source.positions > 0) return source.positions;
    if (source.largest < kInfinity)
      return 2 * static_cast<std::int64_t>(std::min<double>(source.largest, limits::kCells));
    std::int64_t rows = 1;
    for (const Tensor& vocabulary : source.input.vocabularies) rows += vocabulary.size();
    return rows;
  }

  /// Null unless each row of the node follows from that row's key and constants alone.
  const KeySource* source_of(Expr node) const {
    if (const auto own = std::ranges::find(sources_, node, &KeySource::stand_in); own != sources_.end())
      return &*own;
    if (node.type().mapped_part().rank() != 1 || node.is(Kind::Subspaces) || node.is(Kind::CellOrder) ||
        (node.is(Kind::Softmax) && std::ranges::contains(node.names(), rows_of(node)))) {
      return nullptr;
    }
    const KeySource* source = nullptr;
    std::int64_t widest = 0;
    for (const Expr operand : node.operands()) {
      if (!operand.uses_features()) continue;
      const auto found = keyed_.find(operand);
      if (found == keyed_.end() || (source != nullptr && source != found->second)) return nullptr;
      if (!node.is(Kind::Rename) && rows_of(operand) != rows_of(node)) return nullptr;
      source = found->second;
      widest = std::max(widest, operand.type().dense_cell_count());
    }
    const std::int64_t width = node.type().dense_cell_count();
    if (source == nullptr || width <= widest || node.is(Kind::Gather) || is_raw(node[0])) return source;
    return width * rows_in_table(*source) <= kTableBudget ? source : nullptr;
  }

  /// Whether the cells are the keys themselves.
  bool is_raw(Expr node) const {
    if (!keyed_.contains(node) || keyed_.at(node)->positions > 0) return false;
    while (node.is(Kind::Rename) || node.is(Kind::CellCast) ||
           (workspace_.builder.is_lossless(node) && !node.is(Kind::Feature)))
      node = node[0];
    return node.is(Kind::Feature);
  }

  Expr image_of(Expr node) {
    if (!images_.contains(node)) images_[node] = looked_up(node, *keyed_.at(node));
    return images_.at(node);
  }

  std::string node_of(Expr expression) const {
    const auto trace = std::ranges::find_if(
        workspace_.traces, [&](const Trace& own) { return own.expression.id() >= expression.id(); });
    return trace == workspace_.traces.end() ? "the model" : text("node '{}'", trace->node);
  }

  [[noreturn]] void refuse_numbers(Expr node, const KeySource& source) const {
    unsupported(
        "{} needs the values of input '{}', which Vespa holds as labels. Those can pick rows of a table, go "
        "through "
        "a vocabulary, and be tested for equality. Do the rest before feeding; or give '{}' a fixed size "
        "with --dim or --shape, "
        "and an array is padded to that",
        node_of(node), source.input.name, source.input.length.value_or(VariableLength()).name);
  }

  Keys keys_for(Expr node, const KeySource& source) const {
    Keys keys;
    if (source.positions > 0 || source.largest < kInfinity) {
      // A negative index counts from the end of a table.
      const std::int64_t count = rows_in_table(source);
      for (std::int64_t row = 0; row < count; ++row)
        keys.add_integer(source.positions > 0 || 2 * row < count ? static_cast<double>(row)
                                                                 : static_cast<double>(row - count));
      if (source.positions == 0) keys.numbers.push_back(source.largest);
      return keys;
    }
    const bool has_strings = source.input.element_type == ElementType::String;
    for (const Tensor& vocabulary : source.input.vocabularies) {
      if (has_strings != (vocabulary.element_type() == ElementType::String)) continue;
      for (std::int64_t key = 0; key < vocabulary.size(); ++key)
        has_strings ? keys.add_text(vocabulary.cells<std::string>()[key])
                    : keys.add_integer(vocabulary.at(key));
    }
    if (is_raw(node)) refuse_numbers(node, source);
    for (const Expr step : ir::postorder({&node, 1})) {
      if (step.is(Kind::String) && has_strings) keys.add_text(step.name());
      if (has_strings || is_raw(step) ||
          std::ranges::none_of(step.operands(), std::bind_front(&Tabulator::is_raw, this)))
        continue;
      if (!is_equality(step) && !step.is(Kind::In) && source.input.vocabularies.empty())
        refuse_numbers(step, source);
      for (const Expr other :
           is_equality(step) || step.is(Kind::In) ? step.operands() : std::span<const Expr>()) {
        if (!other.uses_features())
          std::ranges::for_each(eval::evaluate(other).to_doubles(),
                                std::bind_front(&Keys::add_integer, &keys));
      }
    }
    for (double stranger : kStrangers) {
      while (keys.seen.contains(stranger)) ++stranger;
      keys.numbers.push_back(stranger);
    }
    return keys;
  }

  /// The node's cells for each of the numbers in turn.
  Tensor rows_for(Expr node, const KeySource& source, const std::vector<double>& numbers) const {
    const std::int64_t count = std::ssize(numbers);
    if (count * node.type().dense_cell_count() > limits::kCells)
      fail(ErrorKind::Limit, "{} needs a table of {} rows, which is past the limit of {} cells",
           node_of(node), count, limits::kCells);
    const Expr all = node.pool().constant(ir::Type::positional(source.stand_in.type().cell(), {count}),
                                          Tensor::from_doubles(ElementType::Double, {count}, numbers));
    const Expr dense = ir::replace_leaves(node, &Expr::uses_features,
                                          [&](Expr leaf) { return leaf == source.stand_in ? all : leaf; });
    // No name sorts before this one.
    return eval::evaluate(ir::rename(dense, {{rows_of(node), "A"}}));
  }

  Expr looked_up(Expr node, const KeySource& source) const {
    ir::Pool& pool = node.pool();
    Keys keys = keys_for(node, source);
    const ir::Type row = node.type().dense_part();
    const Tensor cells = rows_for(node, source, keys.numbers);
    const auto rows_from = [&](std::int64_t first, std::int64_t count) {
      const std::byte* start =
          cells.bytes().data() +
          (first * row.cell_count() * static_cast<std::int64_t>(byte_size(cells.element_type())));
      return Tensor::borrow(cells.element_type(), {count, row.cell_count()}, start,
                            std::make_shared<Tensor>(cells));
    };
    const std::int64_t count = std::ssize(keys.labels);
    for (std::int64_t stranger = count + 1; stranger < std::ssize(keys.numbers); ++stranger) {
      if (rows_from(stranger, 1) != rows_from(count, 1)) refuse_numbers(node, source);
    }
    const Expr labelled = ir::rename(source.keys, {{"d0", rows_of(node)}});
    const ir::Type type =
        labelled.type().has("key") ? ir::rename(node, {{rows_of(node), "key"}}).type() : node.type();
    const Expr table = pool.constant(type, rows_from(0, count).labelled(std::move(keys.labels)));
    return ir::cell_cast(source.positions > 0
                             ? labelled * table
                             : ir::lookup(labelled, table, pool.constant(row, rows_from(count, 1))),
                         node.type().cell());
  }

  /// Keys that are only compared with each other may have any numbers, such as their ranks among those of
  /// both.
  std::vector<Expr> numbered_together(Expr left, Expr right) const {
    ir::Pool& pool = left.pool();
    const auto by_key = [&](Expr raw) {
      const Expr keys = keyed_.at(raw)->keys;
      return keys.type().has("key") ? ir::reduce(keys, ir::Aggregator::Max, {"d0"})
                                    : ir::rename_all(keys, {"key"});
    };
    const Expr ranks =
        ir::cell_order(ir::merge(by_key(left), by_key(right), pool.parameter(0)), ir::Aggregator::Min);
    std::vector<Expr> operands;
    for (const Expr raw : {left, right}) {
      const KeySource& source = *keyed_.at(raw);
      const Expr numbers = source.keys.type().has("key") ? ir::contraction(source.keys, ranks, {"key"})
                                                         : source.keys * ir::rename_all(ranks, {"d0"});
      operands.push_back(ir::replace_leaves(
          raw, &Expr::uses_features, [&](Expr leaf) { return leaf == source.stand_in ? numbers : leaf; }));
    }
    return operands;
  }

  /// For indices that are computed, and no labels.
  Expr one_hot_product(Expr node, Expr image) const {
    constexpr std::int64_t kLargestTable = std::int64_t{1} << 20;
    if (image[0].type().cell_count() <= kLargestTable) return ir::definition(image);
    unsupported(
        "{} picks rows of a table of {} cells by numbers, and Vespa would go through all of it for each. "
        "Store the indices as an array or as labels, "
        "and compute nothing else with them",
        node_of(node), image[0].type().cell_count());
  }

  const ir::Images& known_;
  std::span<const KeySource> sources_;
  const Workspace& workspace_;
  std::unordered_map<Expr, const KeySource*> keyed_;
  ir::Images images_;
};

}  // namespace

ir::Images with_tables(std::span<const Expr> roots, const ir::Images& known,
                       std::span<const KeySource> sources, const Workspace& workspace) {
  return Tabulator(known, sources, workspace).run(roots);
}

Expr position_table(ir::Pool& pool, std::int64_t count, double first) {
  Keys keys;
  for (std::int64_t position = 0; position < count; ++position)
    keys.add(first + static_cast<double>(position), std::to_string(position));
  return pool.constant(
      ir::Type::positional(ir::CellType::Float, {kVariableSize}),
      Tensor::from_doubles(ElementType::Float, {count}, keys.numbers).labelled(std::move(keys.labels)));
}

}  // namespace onnx2expr::graph

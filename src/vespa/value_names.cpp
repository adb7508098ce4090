#include "vespa/value_names.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "ir/walk.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::vespa {
namespace {

using ir::BinaryOp;
using ir::Expr;
using ir::Kind;

/// Whether the value has its operand's cells, under another type.
bool keeps_cells(Expr value) {
  const bool drops_units = value.is(ir::Aggregator::Sum) && !ir::meets_mapped(value) &&
                           value.type().cell_count() == value[0].type().cell_count();
  return drops_units || value.is(Kind::Rename) || value.is(Kind::CellCast);
}

/// Whether the value joins or adds rows that were looked up.
bool is_made_of_rows(Expr value) {
  // Rows are joined in balanced trees.
  constexpr int kDeepest = 10;
  for (int depth = 0; depth < kDeepest && (value.is(Kind::Concat) || value.is(BinaryOp::Add)); ++depth)
    value = value[0];
  return value.is(Kind::Peek) && !value.is_scalar();
}

/// Whether the label is that of a node that multiplies by weights, or looks them up.
bool has_weights(std::string_view label) {
  const std::string_view step = label.substr(label.rfind('/') + 1);
  return std::ranges::any_of(std::array{"MatMul", "Gemm", "Conv", "Gather"},
                             [&](const char* op) { return step.starts_with(op); });
}

std::string_view role_of_constant(Expr reader) {
  if (reader.is(Kind::Peek) || reader.is(Kind::View)) return "table";
  if (reader.is(BinaryOp::Mul) || reader.is(Kind::Contraction)) return "weights";
  return reader.is(BinaryOp::Add) || reader.is(BinaryOp::Sub) ? "bias" : "constant";
}

}  // namespace

ValueNames::ValueNames(const ir::Program& program, const NodeLabels& labels)
    : program_(program), labels_(labels), places_(program.pool->size()) {
  for (const ir::Input& input : program.inputs) {
    for (const Expr feature : input.features) input_names_.emplace(feature, input.name);
  }
  const std::vector<Expr> order = ir::postorder(program.results());

  for (const Expr reader : std::views::reverse(order)) {
    const Place own = places_[reader.id()];
    const auto origin = program.origins.find(reader.id());
    const bool has_origin = origin != program.origins.end() && !origin->second.empty();
    std::string_view node = has_origin ? main_label(origin->second) : own.node;
    // A layer's product takes in the steps before it, while its own node ends with the bias.
    const bool is_product = reader.is(Kind::Contraction) || reader.is(ir::Aggregator::Sum);
    if (is_product && has_weights(own.node) && !has_weights(node)) node = own.node;
    for (std::size_t position = 0; position < reader.operands().size(); ++position) {
      Place& place = places_[reader[position].id()];
      const bool has_better =
          !reader[position].uses_features() && has_weights(place.node) && !has_weights(node);
      if (!node.empty() && !has_better) place.node = node;
      place.reader = keeps_cells(reader) && own.reader ? own.reader : reader;
      place.is_index = reader.is(Kind::Peek) && (position > 0 || (own.is_index && reader.is_scalar()));
    }
  }
}

std::string_view ValueNames::label_of(const std::string& node) const {
  const auto found = labels_.find(node);
  return found == labels_.end() ? node : found->second;
}

/// Of nodes that were merged into one value, one with weights says the most, and then one in a layer.
std::string_view ValueNames::main_label(const std::vector<std::string>& nodes) const {
  const auto rank = [&](const std::string& node) {
    const std::string_view label = label_of(node);
    return std::pair(has_weights(label), label.contains('/'));
  };
  return label_of(*std::ranges::max_element(nodes, {}, rank));
}

std::string ValueNames::of_input_cells(Expr value) const {
  std::string cell;
  if (value.is(Kind::Peek) && value.is_scalar() && !ir::meets_mapped(value)) {
    for (std::size_t axis = 0; axis < value.names().size(); ++axis) {
      if (!value[axis + 1].is(Kind::Number)) return "";
      if (value[0].type().size_of(value.names()[axis]) > 1) cell += text("/{}", value[axis + 1].number());
    }
    value = value[0];
  }
  while (keeps_cells(value)) value = value[0];
  const auto input = input_names_.find(value);
  if (input == input_names_.end()) return "";
  return text("{}/{}{}", input->second, cell.empty() ? "cells" : "cell", cell);
}

std::string ValueNames::of_function(Expr value) const {
  if (std::string cells = of_input_cells(value); !cells.empty()) return cells;
  const auto origin = program_.origins.find(value.id());
  if (origin != program_.origins.end() && !origin->second.empty())
    return std::string(label_of(origin->second.back()));

  const Place& place = places_[value.id()];
  if (place.node.empty()) return "";
  if (place.is_index) return text("{}/index", place.node);
  if (is_made_of_rows(value)) return text("{}/rows", place.node);
  return text("{}/{}", place.node, value.uses_features() && !value.uses_document() ? "query" : "part");
}

std::string ValueNames::of_constant(Expr constant) const {
  const Place& place = places_[constant.id()];
  if (place.node.empty()) return "";
  return text("{}/{}", place.node.substr(0, place.node.rfind('/')),
              constant.type().is_dense() ? role_of_constant(place.reader) : "table");
}

}  // namespace onnx2expr::vespa

#include "support/reference.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <map>
#include <optional>

#include "ir/definition.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

using ir::Aggregator;
using ir::CellType;
using ir::Expr;
using ir::Kind;
using ir::Type;
using Address = std::map<std::string, std::int64_t>;

double round_to(CellType cell, double value) {
  if (cell == CellType::Double) return value;
  const auto single = static_cast<float>(value);
  if (cell == CellType::BFloat16)
    return std::bit_cast<float>(std::bit_cast<std::uint32_t>(single) & 0xffff0000U);
  if (cell == CellType::Float) return single;
  return std::fabs(single) < 0x1p31 ? static_cast<std::int8_t>(static_cast<std::int32_t>(single)) : 0;
}

Address address_of(const Type& type, std::int64_t offset) {
  Address address;
  for (auto dimension = type.dimensions().rbegin(); dimension != type.dimensions().rend(); ++dimension) {
    address[dimension->name] = offset % dimension->size;
    offset /= dimension->size;
  }
  return address;
}

std::size_t offset_of(const Type& type, const Address& address) {
  std::int64_t offset = 0;
  for (const auto& [name, size] : type.dimensions()) offset = offset * size + address.at(name);
  return static_cast<std::size_t>(offset);
}

Cells each_cell(const Type& type, const std::function<double(Address)>& cell) {
  Cells cells;
  for (std::int64_t at = 0; at < type.cell_count(); ++at) {
    cells.push_back(round_to(type.cell(), cell(address_of(type, at))));
  }
  return cells;
}

double aggregate(Aggregator aggregator, CellType cell, Cells values) {
  const auto count = static_cast<double>(values.size());
  if (aggregator == Aggregator::Count) return count;
  if (aggregator == Aggregator::Median) {
    if (std::ranges::any_of(values, [](double value) { return std::isnan(value); })) return NAN;
    std::ranges::sort(values);
    return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
  }
  double total = values.front();
  for (const double value : std::span(values).subspan(1)) {
    if (aggregator == Aggregator::Max) total = std::max(total, value);
    if (aggregator == Aggregator::Min) total = std::min(total, value);
    if (aggregator == Aggregator::Prod) total = round_to(cell, total * value);
    if (aggregator == Aggregator::Sum || aggregator == Aggregator::Avg) total = round_to(cell, total + value);
  }
  return aggregator == Aggregator::Avg ? total / count : total;
}

Cells reduce(Expr node, const Cells& operand) {
  std::vector<Cells> groups(static_cast<std::size_t>(node.type().cell_count()));
  for (std::int64_t at = 0; at < std::ssize(operand); ++at) {
    groups[offset_of(node.type(), address_of(node[0].type(), at))].push_back(operand[at]);
  }
  return each_cell(node.type(), [&](const Address& address) {
    return aggregate(node.aggregator(), node.type().cell(), groups[offset_of(node.type(), address)]);
  });
}

double rank_of(const Cells& cells, std::size_t at, bool largest_first) {
  const auto precedes = [&](double left, double right) {
    return std::isnan(right) ? !std::isnan(left) : largest_first ? left > right : left < right;
  };
  double rank = 0;
  for (std::size_t other = 0; other < cells.size(); ++other) {
    if (precedes(cells[other], cells[at]) || (other < at && !precedes(cells[at], cells[other]))) ++rank;
  }
  return rank;
}

struct Surroundings {
  Address indices;
  Cells parameters;
};

class Reference {
 public:
  explicit Reference(FeatureValues features) : closed_(std::move(features)) {}

  Cells value(Expr node, const Surroundings& around) {
    return node.is_closed() ? closed_value(node) : compute(node, around);
  }

 private:
  const Cells& closed_value(Expr node) {
    if (!closed_.contains(node)) closed_.emplace(node, compute(node, {}));
    return closed_.at(node);
  }

  double scalar(Expr node, const Surroundings& around) { return value(node, around).front(); }

  Cells compute(Expr node, const Surroundings& around) {
    switch (node.kind()) {
      case Kind::Number:
      case Kind::String: return {node.number()};
      case Kind::Feature: fail(ErrorKind::BadData, "the test gives no value for {}", node.name());
      case Kind::Constant: return node.value().to_doubles();
      case Kind::Index: return {static_cast<double>(around.indices.at(node.name()))};
      case Kind::Parameter: return {around.parameters.at(static_cast<std::size_t>(node.number()))};
      case Kind::If: return value(node[scalar(node[0], around) != 0 ? 1 : 2], around);
      case Kind::Reduce: return reduce(node, value(node[0], around));
      case Kind::Peek: return peek(node, around);
      case Kind::Generate:
        return each_cell(node.type(), [&](Address address) {
          address.insert(around.indices.begin(), around.indices.end());
          return scalar(node[0], {address, around.parameters});
        });
      default: break;
    }
    const bool has_body = node.is(Kind::Map) || node.is(Kind::Join);
    std::vector<Cells> operands;
    for (const Expr operand : node.operands().first(node.operands().size() - (has_body ? 1 : 0))) {
      operands.push_back(value(operand, around));
    }
    return each_cell(node.type(),
                     [&](const Address& address) { return cell(node, operands, address, around); });
  }

  double cell(Expr node, const std::vector<Cells>& operands, Address address, const Surroundings& around) {
    const Type& type = node.type();
    const auto read = [&](std::size_t operand) {
      const double cell = operands[operand][offset_of(node[operand].type(), address)];
      return node[operand].is_scalar() ? round_to(type.cell(), cell) : cell;
    };
    switch (node.kind()) {
      case Kind::Unary: return ir::apply(node.unary_op(), read(0));
      case Kind::Binary: return ir::apply(node.binary_op(), read(0), read(1));
      case Kind::Rounding: return static_cast<float>(read(0));
      case Kind::Map: return scalar(node[1], {around.indices, {read(0)}});
      case Kind::Join: return scalar(node[2], {around.indices, {read(0), read(1)}});
      case Kind::In: return std::ranges::contains(std::span(operands).subspan(1), Cells{read(0)}) ? 1 : 0;
      case Kind::Literal: return operands[offset_of(type, address)].front();
      case Kind::CellOrder:
        return rank_of(operands[0], offset_of(type, address), node.aggregator() == Aggregator::Max);
      case Kind::Rename: {
        Address old;
        for (const auto& [name, size] : node[0].type().dimensions()) {
          const std::int64_t position = address.at(node.names()[old.size()]);
          old[name] = position;
        }
        address = old;
        return read(0);
      }
      case Kind::Concat: {
        const std::int64_t first = node[0].type().size_of(node.name());
        if (address[node.name()] < first) return read(0);
        address[node.name()] -= first;
        return read(1);
      }
      default: return read(0);
    }
  }

  Cells peek(Expr node, const Surroundings& around) {
    Address picked;
    for (const std::string& name : node.names()) {
      const double index = std::trunc(scalar(node[picked.size() + 1], around));
      const bool is_in_range = index >= 0 && index < static_cast<double>(node[0].type().size_of(name));
      if (!is_in_range) return Cells(static_cast<std::size_t>(node.type().cell_count()));
      picked[name] = static_cast<std::int64_t>(index);
    }
    const Cells open = node[0].is_closed() ? Cells() : compute(node[0], around);
    const Cells& source = node[0].is_closed() ? closed_value(node[0]) : open;
    return each_cell(node.type(), [&](Address address) {
      address.insert(picked.begin(), picked.end());
      return source[offset_of(node[0].type(), address)];
    });
  }

  FeatureValues closed_;
};

}  // namespace

Cells reference_value(Expr expression, const FeatureValues& features) {
  return Reference(features).value(ir::by_definition(expression), {});
}

std::string first_difference(const Cells& actual, const Cells& expected, double tolerance) {
  if (actual.size() != expected.size()) return text("{} cells, not {}", actual.size(), expected.size());
  for (std::size_t at = 0; at < actual.size(); ++at) {
    if (actual[at] == expected[at] || (std::isnan(actual[at]) && std::isnan(expected[at]))) continue;
    // Results below the smallest normal float have few digits.
    const double allowed = tolerance * std::max(std::fabs(expected[at]), 1e-31);
    if (std::isfinite(expected[at]) && std::fabs(actual[at] - expected[at]) <= allowed) continue;
    return text("cell {} is {}, not {}", at, actual[at], expected[at]);
  }
  return "";
}

}  // namespace onnx2expr::testing

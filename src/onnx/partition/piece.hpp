#pragma once

#include <functional>
#include <set>
#include <span>
#include <vector>

#include "onnx/partition/survey.hpp"

namespace onnx2expr::partition {

/// The nodes of one part, and the values at its edges.
struct Piece {
  using Values = std::vector<const Survey::Value*>;

  /// Takes the nodes behind the results that `is_member` accepts, and further ones where a value cannot be
  /// handed over. Throws ErrorKind::Unsupported if that leads to a node or an input that onnx() cannot take.
  Piece(const Survey& survey, Values results, const std::function<bool(std::size_t node)>& is_member);

  Values arguments;
  Values results;
  /// By position.
  std::set<std::size_t> nodes;
  /// The initializers, the pinned inputs, and the constants that the part holds in place of their nodes.
  std::set<std::string> constants;
};

/// Both of Vespa's wrappers take and give the same only for float and double cells, and take no scalar.
ir::Type port_type(const Survey::Value& value);

/// One input of a part.
struct Inlet {
  /// In the plain program. It has the cells of each value in turn, in any shape.
  ir::Expr tensor;
  Piece::Values values;
};

/// The piece as a model, with an input for each inlet. Its outputs are the results, or else one vector with
/// the cells of them all.
load::Graph graph_of(const Piece& piece, std::span<const Inlet> inlets, const Survey& survey,
                     bool has_one_output);

}  // namespace onnx2expr::partition

#pragma once

#include <map>
#include <optional>
#include <string>

#include "ir/declared.hpp"
#include "ir/type.hpp"
#include "onnx/load/model.hpp"
#include "onnx2expr/options.hpp"

/// Which of a model's axes take the rows of mapped tensors, arrays and weighted sets.
namespace onnx2expr::graph {

/// What feeds an input, with a row for each position along one axis.
struct RowSource {
  std::string feature;
  /// A mapped type; or for an array that is read cell by cell, a scalar.
  ir::Type type;
  bool uses_document = true;
  int axis = 0;
  /// Its size along the axis is variable.
  Shape shape;
  VariableLength length;
  /// The user has said that rows of zeros may stand for missing ones.
  bool needs_no_mask = false;
};

/// An input that says which rows of another are real.
struct MaskSource {
  std::string rows;
  /// Its value for a real row. That for padding is the other of 0 and 1.
  double for_row = 1;
  int axis = 0;
  Shape shape;
};

/// By input name.
struct RowSources {
  std::map<std::string, RowSource> rows;
  std::map<std::string, MaskSource> masks;
};

RowSources row_sources(const load::Graph& graph, const ModelOptions& options,
                       const ir::Declarations& declared);

/// The input as the mask of these rows, if its shape allows that.
std::optional<MaskSource> as_mask(const load::ValueInfo& input, const ModelOptions& options,
                                  const std::string& rows, const RowSource& source);

/// The options with a shape in place of the binding of each of the sources. A variable size is `length`, if
/// given.
ModelOptions with_shapes_of(const RowSources& sources, ModelOptions options,
                            std::optional<std::int64_t> length = {});

/// Turns padded arrays and their masks into options, with one feature for each cell. Throws if padding has no
/// mask.
void settle_padding(RowSources& sources, ModelOptions& options);

}  // namespace onnx2expr::graph

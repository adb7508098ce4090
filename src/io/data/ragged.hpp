#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/program.hpp"
#include "onnx2expr/profile.hpp"

/// An input whose length varies has two views. The model takes an array such as float[1,n,32]. Vespa holds a
/// mapped tensor, the input's feature, and so do the cells of a Ragged tensor in `Documents`.
namespace onnx2expr::io {

/// The shape with this length for its variable size.
Shape with_length(Shape shape, std::int64_t length);
/// One of the documents in a Ragged tensor, which has a cell for each, or one that all share.
const Tensor& ragged_cell(const Tensor& values, std::int64_t document);
/// The labels of a value with one mapped dimension.
std::vector<std::string> labels_of(const Tensor& rows);
/// The labels that stand for the strings or integers of an input of this type.
std::vector<std::string> as_labels(const Tensor& values, ElementType type);
/// The rows of a labelled value at these positions.
Tensor picked_rows(const Tensor& value, std::span<const std::int64_t> rows);

struct RaggedInput {
  std::string name;
  std::string feature;
  ir::Type type;
  ElementType element_type = ElementType::Float;
  Shape shape;
  VariableLength length;

  /// Its values are the labels that tell the rows apart, so that none can repeat.
  bool is_set() const { return length.reads_labels && type.mapped_part().rank() == 1; }
  bool is_array() const { return length.reads_labels && !is_set(); }
  bool has_whole_weights() const { return feature.starts_with("tensorFromWeightedSet("); }
  /// The number that stands for its length.
  std::int64_t axis() const { return shape[static_cast<std::size_t>(variable_axis(shape))]; }
  /// The model's cells for one position.
  std::int64_t width() const { return cell_count(with_length(shape, 1)); }

  /// The length of one document of this shape, which may leave out leading axes of size 1.
  std::optional<std::int64_t> length_in(const Shape& given) const;
  /// The shape of each document in a regular array of this shape, and their number. Both throw if it does not
  /// fit.
  Shape each_document_in(const Shape& given) const;
  std::int64_t documents_in(const Shape& given) const;
  /// One document's feature, from the model's view. A tensor that has labels is the feature itself.
  Tensor feature_of(const Tensor& value) const;
  /// The same for each document of a regular or a Ragged tensor, as a Ragged one.
  Tensor features_of(const Tensor& values) const;
};

/// A tensor as a Ragged one with so many documents of this shape.
Tensor split_documents(const Tensor& values, std::int64_t documents, const Shape& shape);

/// Those of a program's inputs that are mapped, and how they meet.
class RaggedInputs {
 public:
  RaggedInputs() = default;
  explicit RaggedInputs(std::span<const RankProfile::Input> inputs);
  explicit RaggedInputs(std::span<const ir::Input> inputs);

  /// Null for a dense input.
  const RaggedInput* find(std::size_t input) const {
    return input < inputs_.size() && inputs_[input] ? &*inputs_[input] : nullptr;
  }
  /// For each axis, the positions of its inputs. A set comes first, since its keys label the axis.
  const std::vector<std::vector<std::size_t>>& axes() const { return axes_; }
  /// One input takes the labels of this one's feature, and another the cells.
  bool is_split(std::size_t input) const;

  /// Makes the results of `features_of` meet: rows with no labels take the keys of a set on their axis, and
  /// give their cells to it if it has the same feature. Throws if the lengths on an axis differ.
  void join(std::span<Tensor> inputs, const std::function<bool(std::size_t input)>& is_absent = {}) const;
  /// One document in the model's view, at its true length. Each mapped input is a Ragged tensor of one cell.
  /// Throws if the model has no result for it.
  std::vector<Tensor> model_view(std::vector<Tensor> document) const;

 private:
  void add(RaggedInput input);
  void join_document(std::span<const std::size_t> axis, std::span<Tensor> values) const;

  std::vector<std::optional<RaggedInput>> inputs_;
  std::vector<std::vector<std::size_t>> axes_;
};

/// A value in the model's view with another length: cut off, or with zeros after its last row.
Tensor resized(const Tensor& value, int axis, std::int64_t length);
/// What the model gets for a mask with a document of this length, if its axis has this size.
Tensor mask_for(const RankProfile::Mask& mask, std::int64_t length, std::int64_t size);
/// Tells the shapes that data may have for the mask.
RaggedInput as_input(const RankProfile::Mask& mask);
/// One document's value without the padding that this value of the mask shows. Throws unless that is the
/// mask that the program supplies.
Tensor without_padding(const RaggedInput& input, const Tensor& value, const RankProfile::Mask& mask,
                       const Tensor& given);

}  // namespace onnx2expr::io

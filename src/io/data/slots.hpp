#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/data/signature.hpp"

namespace onnx2expr::io {

/// A run of one input's cells that data can give under one name.
struct Slot {
  std::size_t input = 0;
  std::int64_t first = 0;
  Shape shape;
  /// What data may call it, the best name first.
  std::vector<std::string> names;
  /// Empty for a slot that spans several features, or is a part of one.
  std::string feature;
  /// Of the feature; null if there is none.
  const Origin* origin = nullptr;
  /// Null for a dense input. A mapped one is a single Ragged cell.
  const RaggedInput* ragged = nullptr;

  bool is_stored() const { return origin != nullptr && origin->is_stored; }
  bool has_formula() const { return origin != nullptr && origin->formula; }
  /// Null unless the feature is a leaf of that kind.
  const app::Leaf* leaf(app::Leaf::Kind kind) const {
    return origin != nullptr && origin->leaf && origin->leaf->kind == kind ? &*origin->leaf : nullptr;
  }
  /// Null unless the feature is a leaf that one field gives.
  const app::Leaf* field_leaf() const {
    return origin != nullptr && origin->leaf && origin->leaf->reads_field() ? &*origin->leaf : nullptr;
  }
  std::int64_t cells() const { return cell_count(shape); }
  /// Slots with the same source hold the same values.
  const std::string& source() const { return feature.empty() ? names.front() : feature; }
};

/// The feature itself, and its short forms: "age" for "attribute(age)".
std::vector<std::string> names_of_feature(const std::string& feature);

Slot whole_slot(const Signature& signature, std::size_t input);
/// One for each of the input's features.
std::vector<Slot> feature_slots(const Signature& signature, std::size_t input);
std::vector<Slot> cell_slots(const Slot& slot);

/// One document's feature, from what the data gives for a mapped slot under this name.
Tensor feature_for(const Signature& signature, const Slot& slot, std::string_view name, const Tensor& value);

/// Their best names, for a message.
std::string quoted_slots(const std::vector<Slot>& slots);

}  // namespace onnx2expr::io

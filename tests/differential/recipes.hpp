#pragma once

#include <string>
#include <vector>

#include "differential/draft.hpp"

namespace onnx2expr::testing {

/// How to draw a node of one operator. It need not always succeed: what ONNX Runtime rejects is drawn again.
struct Recipe {
  std::string op;
  int traits = kSmooth;
  void (*draw)(Draft&) = nullptr;
  /// The first opset to draw it at. ONNX Runtime runs none before 7.
  int since = 7;
};

class Recipes {
 public:
  /// `ops` are separated by spaces.
  void add(const std::string& ops, int traits, void (*draw)(Draft&), int since = 7);
  const std::vector<Recipe>& all() const { return all_; }

 private:
  std::vector<Recipe> all_;
};

void add_math_recipes(Recipes& recipes);
void add_movement_recipes(Recipes& recipes);
void add_neural_recipes(Recipes& recipes);
void add_image_recipes(Recipes& recipes);
void add_quantized_recipes(Recipes& recipes);
void add_selection_recipes(Recipes& recipes);
void add_layer_recipes(Recipes& recipes);

/// Sets strides, dilations and padding for a kernel that fits x, and returns the kernel.
Shape draw_window(Draft& node, const Tensor& x, bool may_dilate, bool may_round_up = false);

using enum ElementType;

/// A type that is listed twice is drawn twice as often.
inline Types floating_types() { return {Float, Float, Float, Float, Float, Double, Float16}; }
inline Types integer_types() {
  return {Int64, Int64, Int32, Int32, Int16, Int8, UInt8, UInt16, UInt32, UInt64};
}
inline Types numeric_types() {
  Types types = integer_types();
  types.insert(types.end(), 10, Float);
  types.insert(types.end(), {Double, Double, Float16});
  return types;
}
inline Types all_types() {
  Types types = numeric_types();
  types.insert(types.end(), 2, Bool);
  return types;
}

inline Tensor int64_scalar(std::int64_t value) { return Tensor::from_int64s(Int64, {}, {value}); }

}  // namespace onnx2expr::testing

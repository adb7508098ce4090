#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "onnx2expr/tensor.hpp"

namespace onnx2expr::testing {

using Integers = std::vector<std::int64_t>;
using Types = std::vector<ElementType>;

/// Draws that do not depend on the standard library's distributions.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  /// Both ends are included.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(high - low + 1));
  }
  std::uint64_t seed() { return engine_(); }
  bool chance(int percent) { return between(0, 99) < percent; }
  template <class Item>
  Item one_of(const std::vector<Item>& items) {
    return items[between(0, std::ssize(items) - 1)];
  }
  template <class Item>
  Item one_of(std::initializer_list<Item> items) {
    return one_of(std::vector<Item>(items));
  }
  Integers list(std::int64_t count, std::int64_t low, std::int64_t high);
  Integers permutation(std::int64_t count);

 private:
  std::mt19937_64 engine_;
};

/// A tensor of a random graph, with the value that ONNX Runtime gave it.
struct Wire {
  std::string name;
  Tensor value;
  /// Every right implementation gives these very bits.
  bool is_exact = true;
  /// The relative error that a right implementation may have gathered, and the largest number on the way.
  double error = 0;
  double magnitude = 1;
};

/// What a recipe's operator does to rounding errors and to special values.
enum Trait : std::uint8_t {
  /// Small errors in its operands stay small.
  kSmooth = 0,
  /// It has jumps or poles, so its operands must be exact.
  kJumps = 1,
  /// It does not round on short numbers such as 1.25.
  kExact = 2,
  /// ONNX defines it on NaN, infinity and the ends of the integer types.
  kSpecials = 4,
  /// A NaN must spread through it, as from an unset attribute. Infinity may turn to NaN as its sums regroup.
  kNans = 8,
};

struct DraftInput {
  /// Without a name, the input is omitted.
  Wire wire;
  enum class Source : std::uint8_t { Earlier, Constant, RunTime } source = Source::Earlier;
};

/// What all nodes of a graph share.
struct Setting {
  int opset = 0;
  /// Has sizes like a ranking model's. On tiny tensors, most of the optimizer's rewrites would not pay.
  bool is_ranker = false;
  /// Has features that nobody has normalized, and awkward weights.
  bool is_raw = false;
};

/// One node, while a recipe draws it. Each function that returns a Tensor appends that input.
class Draft : public Random {
 public:
  Draft(std::uint64_t seed, std::string op, int traits, const Setting& setting,
        const std::vector<Wire>& earlier);

  const std::string& op() const { return op_; }
  int opset() const { return setting_.opset; }
  bool is_raw() const { return setting_.is_raw; }

  /// Mostly an earlier value, if one fits.
  Tensor operand(const Types& types, int lowest_rank = 0, int highest_rank = 4);
  Tensor like(ElementType type, const Shape& shape);
  /// Of x's type, in a shape that broadcasts to x's. If it `may_grow`, x may broadcast too.
  Tensor broadcastable(const Tensor& x, bool may_grow = false);
  /// A new tensor with cells in a range, as a constant or as a run-time input.
  Tensor ranged(ElementType type, const Shape& shape, double low, double high);
  Tensor given(const Tensor& value);
  /// Inputs that must be constants.
  Tensor fixed(const Tensor& value);
  Tensor fixed(const Integers& values);
  void omit() { inputs_.emplace_back(); }
  /// Omits the next input half of the time, and else returns true.
  bool optional();

  std::int64_t integer(std::string_view name, std::int64_t value);
  bool flag(std::string_view name) { return integer(name, between(0, 1)) != 0; }
  Integers integers(std::string_view name, const Integers& values);
  /// An attribute before opset `since`, and a constant input from then on.
  void integers_or_input(std::string_view name, int since, const Integers& values);
  void number(std::string_view name, std::initializer_list<double> choices);
  std::string word(std::string_view name, std::initializer_list<const char*> choices);
  /// In ONNX's text syntax.
  void attribute(std::string_view name, const std::string& value);

  /// Counts from the end half of the time, where the opset allows it.
  std::int64_t either_way(std::int64_t axis, int rank);
  /// Sets the attribute `axis`, and returns its position.
  int axis(int rank);
  /// At least one, in any order.
  Integers some_axes(int rank);
  Shape random_shape(int rank);

  void outputs(int count) { output_count_ = count; }
  /// Several nodes in place of the one. $0 to $9 are the inputs, $y is the output, and other names start with
  /// $.
  void nodes(std::string source) { nodes_ = std::move(source); }

  const std::vector<DraftInput>& inputs() const { return inputs_; }
  std::vector<std::string> output_names() const;
  std::string source() const;

 private:
  bool accepts(const Wire& wire) const;
  Tensor reuse(const std::vector<const Wire*>& candidates);
  Tensor fresh(ElementType type, const Shape& shape);
  Tensor append(const Tensor& value, DraftInput::Source source);

  std::string op_;
  Setting setting_;
  int traits_;
  const std::vector<Wire>& earlier_;
  std::string prefix_;
  std::vector<DraftInput> inputs_;
  std::string attributes_;
  std::string nodes_;
  int output_count_ = 1;
};

}  // namespace onnx2expr::testing

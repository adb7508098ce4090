#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "eval/kernels/formula.hpp"
#include "eval/kernels/kernel.hpp"
#include "onnx2expr/tensor.hpp"

/// The form between expressions and kernels: buffers, and strided views of them. Renames, broadcasts, slices
/// and most reshapes are only views. A block of documents is one more axis, and so is a generate's index.
namespace onnx2expr::eval {

using NodeId = std::uint32_t;
using AxisId = std::uint32_t;

inline constexpr AxisId kDocuments = 0;

struct Axis {
  AxisId id = 0;
  std::int64_t size = 1;
  std::int64_t stride = 0;

  bool operator==(const Axis&) const = default;
};

using Axes = std::vector<Axis>;

/// A view of a node's cells. It leaves out every axis along which the value does not change.
struct Value {
  NodeId node = 0;
  std::int64_t offset = 0;
  Axes axes;

  /// 0 for an absent axis.
  std::int64_t stride(AxisId id) const;
  bool has(AxisId id) const { return stride(id) != 0; }
  /// Adds to the stride of an axis, which may be absent before or after.
  void step(const Axis& axis);
  /// The axes as they lie in memory, outermost first.
  Axes order() const;
};

std::int64_t cells_in(const Axes& axes);
bool contains(const Axes& axes, AxisId id);
/// The same axes, with the strides of row-major order.
Axes packed(Axes axes);

/// How often a node is computed: when planning, once for each run, or once for each block of documents.
enum class Stage : std::uint8_t { Constant, Shared, Document };

struct Operand {
  NodeId node = 0;
  std::int64_t offset = 0;
  /// For a cellwise node, along each axis of its shape.
  std::vector<std::int64_t> strides;

  bool operator==(const Operand&) const = default;
};

/// A kernel that fills a node from a cell on. If a node has several, each reads one operand.
struct Write {
  KernelPointer kernel;
  std::int64_t offset = 0;
};

/// A buffer of cells, and how they come about.
struct Node {
  enum class Kind : std::uint8_t { Number, Stored, Input, Cellwise, Written };

  Kind kind = Kind::Written;
  /// Float or Double, but for inputs and tables of offsets. A double that a float holds may be kept as one.
  ElementType type = ElementType::Float;
  Stage stage = Stage::Constant;
  std::int64_t cells = 1;
  std::vector<Operand> operands;

  double number = 0;
  std::optional<Tensor> stored;
  std::size_t input = 0;
  /// Cellwise nodes get their kernels last, when it is known which can share one.
  Operation operation;
  Shape shape;
  std::vector<Write> writes;

  bool is_computed() const { return kind == Kind::Cellwise || kind == Kind::Written; }
};

/// Nodes follow their operands.
class Graph {
 public:
  /// `threads` is for computing constants.
  explicit Graph(int threads) : threads_(threads) {}

  Node& operator[](NodeId id) { return nodes_[id]; }
  const Node& operator[](NodeId id) const { return nodes_[id]; }
  const Node& node_of(const Value& value) const { return nodes_[value.node]; }
  ElementType type_of(const Value& value) const { return node_of(value).type; }
  std::optional<double> number_of(const Value& value) const;
  int threads() const { return threads_; }

  AxisId new_axis() { return ++last_axis_; }

  /// A new node with its cells in this order. Throws if they are past the limit.
  Value add(Node node, const Axes& order);
  /// A float, if that holds it.
  Value number(double value);
  Value number(double value, ElementType type);
  Value stored(const Tensor& cells, const Axes& order);
  Value computed(ElementType type, KernelPointer kernel, std::span<const Value> inputs, const Axes& order);

  /// Copies and conversions by what they read, so that each is made once.
  std::map<std::vector<std::int64_t>, NodeId>& derived() { return derived_; }

 private:
  std::deque<Node> nodes_;
  std::map<std::vector<std::int64_t>, NodeId> derived_;
  AxisId last_axis_ = kDocuments;
  int threads_;
};

}  // namespace onnx2expr::eval

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "ir/program.hpp"
#include "ir/walk.hpp"

/// The optimizer sees a program as values that flow into each other. A value is a closed expression; the
/// body of a lambda or a generate is part of its value, and not one itself. So are a view's indices.
namespace onnx2expr::opt {

using ir::Aggregator;
using ir::BinaryOp;
using ir::CellType;
using ir::Expr;
using ir::Images;
using ir::Kind;
using ir::Names;
using ir::Type;
using ir::UnaryOp;

/// How closely the users of a value need it to follow the model.
enum class Need : std::uint8_t {
  Hidden,   ///< It only goes into sums of products that round, so its zeros need no sign.
  Visible,  ///< An output, a logarithm, a division, a root or a sum with round weights shows it as it is.
  Exact,    ///< It feeds a comparison, a rounding or an index, where the last bit decides.
};

struct Root {
  Expr value;
  Need need = Need::Visible;
  /// Follows the class scores as they come out, and so asks nothing more of the values that it shares with
  /// them.
  bool is_class_label = false;
};

struct Dataflow {
  /// The program's results, in their order, each with what is promised of it.
  static Dataflow of(const ir::Program& program);

  std::vector<Root> roots;
  /// As in ir::Program.
  std::map<std::uint32_t, std::vector<std::string>> origins;
  std::vector<ir::Input> inputs;

  std::vector<Expr> root_values() const;
};

/// The values that `value` reads.
std::vector<Expr> inputs_of(Expr value);
/// The same operation on other inputs of the same types.
Expr with_inputs(Expr value, std::span<const Expr> inputs);

/// The values under the roots, each after its inputs.
std::vector<Expr> schedule(std::span<const Expr> roots);

/// Ends a pass that gave each value in `order` an image: puts `restore(root)` in place of each root, and
/// carries the origins over to the images.
void adopt(Dataflow& flow, std::span<const Expr> order, const Images& images,
           const std::function<Expr(Expr)>& restore);

/// Rebuilds a generate's body: `visit` gets each open node with its new operands, and each closed one with
/// none.
Expr rebuild_body(Expr body, const std::function<Expr(Expr node, std::span<const Expr> operands)>& visit);

/// Whether the body of a generate holds tensors that differ from cell to cell. Few passes can see into those.
bool has_open_tensors(Expr generate);

}  // namespace onnx2expr::opt

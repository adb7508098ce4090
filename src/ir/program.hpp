#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/expr.hpp"
#include "onnx2expr/options.hpp"

namespace onnx2expr::ir {

/// Both ends included.
struct Interval {
  double low = 0;
  double high = 0;
};

/// One input of the model, less pinned and zero-sized ones.
struct Input {
  std::string name;
  ElementType element_type = ElementType::Float;
  Shape shape;
  /// One Feature that holds all the cells in row-major order, or one scalar Feature for each cell.
  /// A string arrives as its `string_value`.
  std::vector<Expr> features;
  /// What the model needs of the values, where that is known: indices in range, masks of 0 and 1.
  std::optional<Interval> valid;
  /// For an input of the model whose shape has a variable size.
  std::optional<VariableLength> length;
  /// The strings or integers that the model's vocabularies know for this input, each list a vector.
  std::vector<Tensor> vocabularies;
};

struct Output {
  std::string name;
  ElementType element_type = ElementType::Float;
  Shape shape;
  /// Holds the cells in row-major order; empty if there are none.
  Expr value;
  /// For class labels and ZipMap: the text of each class. A String output holds positions in this list.
  std::vector<std::string> labels;
};

/// A value to be written as a function of its own. The emitter adds others, and picks the final names.
struct Function {
  std::string name_hint;
  Expr value;
};

/// A cut-out ONNX model that Vespa's onnx() feature runs.
struct Call {
  struct Port {
    /// As the cut-out model has it.
    std::string name;
    Expr value;
  };

  /// The bytes of its file.
  std::shared_ptr<const std::string> model;
  /// Dense tensors, whose dimensions are the input's axes in order.
  std::vector<Port> arguments;
  /// Features, which the program's results and the arguments of later calls read.
  std::vector<Port> results;
  /// The names of the model's nodes that it computes.
  std::vector<std::string> nodes;
  double nanoseconds = 0;
  /// An argument reads another ONNX model, of ours or of the application's.
  bool follows_model = false;
};

/// A field that is filled at feed time.
struct Stored {
  /// A Feature.
  Expr attribute;
  /// The attribute holds its cells.
  Expr value;
  /// The value is to be written as a function. Those that only guard others are not.
  bool is_work = false;
};

/// The score rises as the document's vector nears the query's.
struct Retrieval {
  std::string metric;
  Expr query;
  /// Once it is stored, this is its attribute.
  Expr document;
};

/// A compiled model, from lowering through optimization to the emitter, and again when read back from text.
struct Program {
  std::shared_ptr<Pool> pool = std::make_shared<Pool>();
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  /// The scalar to rank by; empty if none was chosen or implied.
  Expr score;
  /// Intermediate values that the user wants in results.
  std::vector<Function> match_features;
  std::vector<Call> calls;
  /// The features whose work the optimizer may take to be done at feed time.
  std::vector<Expr> storable;
  /// The first is the stamp, which holds a number.
  std::vector<Stored> stored;
  /// Whether a document's stored fields may be read.
  Expr is_fresh;
  std::optional<Retrieval> retrieval;
  /// If there are none, the emitter chooses those that make the program fastest.
  std::vector<Function> functions;
  /// By expression id: the names of the model's nodes that an expression finishes computing.
  std::map<std::uint32_t, std::vector<std::string>> origins;

  /// The values of the outputs that have cells, of the match features, of the calls' arguments, of the
  /// stored work, of the vectors, and of the score.
  std::vector<Expr> results() const;
  /// Puts `image(value)` in place of each result and function.
  void replace_values(const std::function<Expr(Expr)>& image);
};

}  // namespace onnx2expr::ir

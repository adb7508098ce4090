#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "app/application.hpp"
#include "ir/program.hpp"

namespace onnx2expr::app {

/// What the file of one of the application's ONNX models says of an output.
struct OnnxOutput {
  std::string name;
  ir::Type type;
  /// Those of the model.
  std::vector<std::string> inputs;
};

/// Finds an output by the name that a profile has for it, or the first if that is empty. `input_type` gives
/// the type of what feeds an input. Throws ErrorKind::Unsupported if it cannot tell.
using FindOnnxOutput =
    std::function<OnnxOutput(const std::string& path, const OnnxModel& model, const std::string& output,
                             const std::function<ir::Type(const std::string& input)>& input_type)>;

/// Where an expression stands.
struct Scope {
  /// Null for a profile on standard output. It must outlive the resolver.
  const Application* application = nullptr;
  /// If the application lacks it, no field is declared.
  std::string schema;
  /// With all that it inherits: from `Application::profile` or `with_inherited`.
  Profile profile;
  Phase phase = Phase::First;
  /// The profile has parents that cannot be read, so an unknown name may be a scalar function of theirs.
  bool has_unseen_parents = false;
  /// Without it only types are wanted, and `firstPhase` and constants in files stay leaves.
  bool wants_values = true;
  /// Declarations beside the application's, such as those of a schema that is yet to be written. Those of the
  /// application go first.
  std::map<std::string, Field> more_fields;
  /// Without it, an expression that calls `onnx(..)` is ErrorKind::Unsupported.
  FindOnnxOutput find_onnx_output;
  /// The outputs of `onnx(..)` come from `Resolver::models`. Otherwise the data supplies them.
  bool runs_models = false;
};

/// A value that an expression takes from outside.
struct Leaf {
  enum class Kind : std::uint8_t {
    Attribute,
    Query,
    /// What only Vespa can compute, so that the data must supply it: a feature of the match such as
    /// `bm25(title)`, or a random tensor.
    Supplied,
  };
  /// The outputs of `attribute(..)`.
  enum class Output : std::uint8_t { Value, Weight, Contains, Count };

  Kind kind = Kind::Supplied;
  /// A Feature. Its name is the leaf's text, such as "attribute(tags,k).weight", with no spaces between the
  /// arguments of a rank feature. `uses_document()` tells whether it may differ between a query's hits.
  ir::Expr node;
  /// Whether the application, or Vespa itself, declares it. If not, it has the type that its use suggests.
  bool is_declared = false;

  /// For an attribute, and for a leaf that has a `label_dimension`.
  Field field;
  /// The position in an array or the key in a weighted set, without quotes; empty if none is given.
  std::string key;
  Output output = Output::Value;

  /// For a query input.
  Value input;
  /// What a query that lacks it gets: a Number, a String or a Constant. Empty for zeros.
  ir::Expr default_value;

  /// For a supplied leaf: the fields that its arguments name, and the leaves that Vespa computes it from.
  std::vector<Field> fields;
  std::vector<ir::Expr> operands;
  /// For a supplied tensor whose labels are the values in `field`, so that a feed gives it too: the dimension
  /// that has them.
  std::string label_dimension;

  bool reads_field() const { return kind == Kind::Attribute || !label_dimension.empty(); }
};

/// Turns ranking expressions into the caller's nodes, as deployment and then a content node would read them.
/// Functions and constants are put in, so every Feature that is left has a Leaf. Throws
/// ErrorKind::BadExpression, with the file and the line, on what Vespa would refuse or we cannot type.
class Resolver {
 public:
  Resolver(ir::Pool& pool, Scope scope);
  ~Resolver();
  Resolver(const Resolver&) = delete;
  Resolver& operator=(const Resolver&) = delete;

  /// For example "log(1 + attribute(clicks))", or the name of a function.
  ir::Expr expression(std::string_view text);
  /// The expression of the scope's phase. With none, the first phase is `nativeRank`, and a later one throws.
  ir::Expr phase();
  /// From now on, the function with no arguments or the feature of this text is `value`, and is not read.
  void define(const std::string& name, ir::Expr value);

  /// The calls that have been read, each after those that it makes. Inline functions are left out.
  const std::vector<ir::Function>& calls() const;
  /// The ONNX models that have been read, each after those whose outputs it needs. Their results are leaves.
  const std::vector<ir::Call>& models() const;

  /// Null for a node that this resolver did not make.
  const Leaf* leaf(ir::Expr feature) const;
  /// The leaves under the roots, each once, and not those beneath a supplied one.
  std::vector<const Leaf*> leaves(std::span<const ir::Expr> roots) const;

 private:
  class Names;
  std::unique_ptr<Names> names_;
};

}  // namespace onnx2expr::app

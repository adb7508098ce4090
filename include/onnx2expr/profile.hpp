#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnx2expr/options.hpp"
#include "onnx2expr/package.hpp"
#include "onnx2expr/tensor.hpp"

namespace onnx2expr {

enum class Phase : std::uint8_t { First, Second, Global };

/// "first", "second" or "global".
std::string_view to_string(Phase phase);

/// How to write a model as a rank profile.
struct ProfileOptions {
  /// The profile's name, and the prefix of its functions and constants.
  std::string name = "model";
  /// The phase that ranks by the model's score.
  Phase phase = Phase::First;
  /// Hits that the second or the global phase scores; 0 for Vespa's default.
  int rerank_count = 0;
  std::vector<std::string> inherits;
  /// Writes a `.model` file for Vespa's stateless model evaluation, in place of a rank profile.
  bool stateless = false;
  /// Writes no phase, for profiles of your own to inherit. `phase` then says where those call the functions.
  bool functions_only = false;
  /// Returns all that the model reads with each hit, so that a saved result can be scored again.
  bool match_inputs = false;
};

/// How a model was compiled, apart from what its profile shows.
struct Recipe {
  /// The path from the package to the model's file; empty without either.
  std::string file;
  /// Of the model and its external data; empty if they cannot be read a second time.
  std::string checksum;
  ModelOptions model;
  /// The pinned inputs whose values are too large to record.
  std::vector<std::string> large_pins;
  /// As in `PackageOptions`.
  std::string schema;
  ConstantFormat constants = ConstantFormat::Json;
};

/// A legal name made from any text, such as the stem of a model's file.
std::string profile_name_from(const std::string& text);

/// A compiled model as Vespa sees it. Files are relative to the application package's root.
struct RankProfile {
  struct Input {
    std::string onnx;
    /// One feature that holds all the cells, or one scalar feature or expression for each cell.
    std::vector<std::string> features;
    /// The Vespa type of each of `features`.
    std::string type;
    ElementType element_type = ElementType::Float;
    Shape shape;
    /// What the model needs of the values, where that is known. Both ends are included.
    std::optional<double> lowest;
    std::optional<double> highest;
    /// For an input of the model whose shape has a variable size.
    std::optional<VariableLength> length;
  };

  /// An input of a padded model that tells its rows from its padding. The profile computes it from a length.
  struct Mask {
    std::string name;
    ElementType element_type = ElementType::Float;
    /// With the variable size of the axis that it masks.
    Shape shape;
    /// The size that the model has there.
    std::int64_t padded_size = 0;
    double for_row = 1;
    double for_padding = 0;
  };

  /// A document field or a query input that the inputs read.
  struct Source {
    std::string name;
    /// As a schema writes it, such as "float" or "tensor<float>(x[3])".
    std::string type;
    /// A field for text features, such as `bm25`, and not an attribute.
    bool is_index = false;
    /// The user's schema or an inherited profile already declares it.
    bool is_declared = false;
    /// The model runs faster if the attribute has `fast-search`.
    bool wants_fast_search = false;
    /// It is one of `stored`, which `Feeder` fills.
    bool is_stored = false;
    /// For the field of `retrieval`, which has a nearest-neighbour index.
    std::string distance_metric;
  };

  /// A field that is filled at feed time.
  struct Stored {
    std::string field;
    /// As a schema writes it.
    std::string type;
    /// What it holds, over the profile's functions.
    std::string expression;
  };

  /// The documents whose vectors are nearest to the query's have the highest scores.
  struct Retrieval {
    /// One of `stored`. The query input for the other vector has the same name and type.
    std::string field;
    /// "dotproduct", "angular" or "euclidean".
    std::string metric;
    /// It computes the query's vector.
    std::string function;
  };

  struct Constant {
    /// For example "constant(m_c1)".
    std::string feature;
    std::string type;
    Tensor value;
    /// Empty for a constant that is written in the profile.
    std::string file;
  };

  struct Function {
    std::string name;
    std::string type;
    std::string expression;
    /// The model's nodes that it computes.
    std::vector<std::string> nodes;
    /// Empty for an expression that is written in the profile.
    std::string file;
  };

  /// A piece of the model, cut out as an ONNX file that Vespa's onnx() feature runs.
  struct Part {
    struct Port {
      /// Its name in the file. That of an output is also its name in the `onnx-model` block.
      std::string onnx;
      /// The function or the feature that feeds an input; or an output's feature, such as "onnx(m_part).y0".
      std::string feature;
      std::string type;
    };

    /// That of its `onnx-model` block.
    std::string name;
    std::string file;
    /// The file's content.
    std::shared_ptr<const std::string> bytes;
    std::vector<Port> inputs;
    std::vector<Port> outputs;
    /// The model's nodes that it computes.
    std::vector<std::string> nodes;
    /// It reads no document, so Vespa runs it once for each query.
    bool is_per_query = false;
    /// The estimate for one call.
    double nanoseconds = 0;
  };

  struct Output {
    std::string onnx;
    /// Empty for an output with no cells.
    std::string function;
    ElementType element_type = ElementType::Float;
    Shape shape;
    /// The text of each class. A String output holds positions in this list.
    std::vector<std::string> labels;
  };

  /// The name in `ProfileOptions`.
  std::string model;
  /// What a query asks for: `model`, or `<model>_functions` if it has no phase.
  std::string name;
  std::vector<std::string> inherits;
  Phase phase = Phase::First;
  int rerank_count = 0;
  bool stateless = false;
  bool functions_only = false;
  /// The schema that the profile is in, and its own file; both are empty outside a package.
  std::string schema;
  std::string file;

  std::vector<Input> inputs;
  /// The names of all the model's inputs in graph order, pinned and zero-sized ones included.
  std::vector<std::string> onnx_inputs;
  std::vector<Mask> masks;
  std::vector<Source> fields;
  std::vector<Source> query_inputs;
  std::vector<Constant> constants;
  /// Each follows those that it uses.
  std::vector<Function> functions;
  /// Each follows those whose outputs it needs.
  std::vector<Part> parts;
  /// The first is the stamp, a number that tells which model filled the others.
  std::vector<Stored> stored;
  std::optional<Retrieval> retrieval;
  std::vector<Output> outputs;
  /// The function to rank by; empty if none was chosen or implied.
  std::string score;
  std::vector<std::string> match_features;
  /// With `match_inputs`, the rank features that are returned beside `match_features`.
  std::vector<std::string> matched_inputs;
  std::map<std::string, std::string> properties;
  /// The earliest manifests have none.
  std::optional<Recipe> recipe;

  /// What the user should know before deploying, a sentence or two each.
  std::vector<std::string> notes;

  /// The `rank-profile` block, or the `model` block if stateless.
  std::string text() const;
  /// One line that says what runs as expressions, and what through onnx().
  std::string placement() const;
  /// The same program as JSON, in the format of proto/manifest.proto.
  std::string manifest() const;
  /// One feed operation, as JSON, with a value for each of `fields` but the stored ones. Empty if stateless.
  std::string sample_document() const;
  /// The JSON body of a request that ranks with the profile; if stateless, the path of one to GET.
  std::string sample_query() const;
};

}  // namespace onnx2expr

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "onnx2expr/profile.hpp"

/// What the files of an application declare. A type is text, as a schema writes it but without spaces, so
/// that one which we cannot read is an error only where it is used.
namespace onnx2expr::app {

struct SourceFile {
  /// Relative to the application's root.
  std::string path;
  std::string text;
};

/// A range of bytes in a file. What Vespa itself declares has no file.
struct Span {
  std::shared_ptr<const SourceFile> file;
  std::size_t begin = 0;
  std::size_t end = 0;

  std::string_view text() const;
  /// For a message: "schemas/item.sd, line 12".
  std::string where() const;
  bool operator==(const Span&) const = default;
};

enum class Collection : std::uint8_t { Single, Array, WeightedSet };

struct Field {
  /// A field of a struct or a map is named as its attribute is, such as "items.price" or "tags.key".
  std::string name;
  /// For example "float", "array<int>" or "tensor<float>(x[3])".
  std::string type;
  bool is_attribute = false;
  bool is_index = false;
  /// A feed gives it. A field outside the document is computed from others, and an imported one is fed with
  /// its parent document.
  bool is_fed = true;
  bool is_imported = false;
  Span span;
  /// What `nearestNeighbor` measures on it.
  std::string distance_metric = "euclidean";

  Collection collection() const;
  /// The type without its `array<>` or `weightedset<>`.
  std::string value_type() const;
  bool holds_strings() const;
};

struct Function {
  std::string name;
  std::vector<std::string> parameters;
  bool is_inline = false;
  /// The text of its `expression`, which may be "file:NAME".
  Span expression;
  Span span;
};

/// A query input or a constant.
struct Value {
  /// Without `query(..)` or `constant(..)`.
  std::string name;
  /// "double", "string" or a tensor type.
  std::string type;
  /// The default or the constant as written, such as "0.5" or "[1, 2]"; empty if there is none.
  std::string literal;
  /// The file or the address of a constant that has no literal.
  std::string file;
  Span span;
};

struct OnnxModel {
  std::string name;
  /// One of these two is empty.
  std::string file;
  std::string uri;
  /// By the name in the model: what feeds an input, and what the profile calls an output.
  std::map<std::string, std::string> inputs;
  std::map<std::string, std::string> outputs;
  bool runs_on_gpu = false;
  Span span;
};

/// Something that a profile sets as a whole, and that only one of several parents may set.
struct Setting {
  /// Two settings with equal values do not conflict. Empty if only one and the same block is equal.
  std::string value;
  Span span;
};

struct Profile {
  /// A profile inside another is named "outer.inner".
  std::string name;
  /// The schema whose files declare it.
  std::string schema;
  std::vector<std::string> parents;
  std::map<std::string, Function> functions;
  std::map<std::string, Value> inputs;
  std::map<std::string, Value> constants;
  std::map<std::string, OnnxModel> onnx_models;
  std::map<std::string, std::string> rank_properties;
  /// By keyword, after that of the phase if it is in one: "match-phase", "first-phase expression" or
  /// "second-phase rank-score-drop-limit". An expression's span is its text.
  std::map<std::string, Setting> settings;
  /// The parents whose lists go before its own, by "match-features" and "summary-features".
  std::map<std::string, std::vector<std::string>> feature_list_parents;
  Span span;

  /// Null if it is not set.
  const Setting* setting(Phase phase, std::string_view keyword) const;
  /// The last phase that has an expression, or else the first.
  Phase last_phase() const;
};

struct Schema {
  std::string name;
  /// Empty if the application has only a folder of profiles by this name.
  std::string file;
  /// The schema that it inherits, if any.
  std::string parent;
  /// The document types that its own inherits.
  std::vector<std::string> document_parents;
  /// These four hold what it inherits, too.
  std::map<std::string, Field> fields;
  /// The type of each field of each struct.
  std::map<std::string, std::map<std::string, std::string>> structs;
  std::map<std::string, Value> constants;
  std::map<std::string, OnnxModel> onnx_models;
  /// Only its own, each as it is written.
  std::map<std::string, Profile> profiles;
};

}  // namespace onnx2expr::app

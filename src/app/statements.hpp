#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace onnx2expr::app {

/// A line of a schema, a profile or a model, with the block that follows it. It points into the source.
struct Statement {
  /// For example "rank-profile a inherits b", "rerank-count: 100" or "expression".
  std::string_view head;
  /// The text of an `expression`, in either of its forms.
  std::string_view expression;
  std::vector<Statement> body;
  /// The text between the braces of the block.
  std::string_view block;
  /// All of it, from the head to the closing brace.
  std::string_view whole;

  /// The first word of the head, which may have dashes.
  std::string_view keyword() const;
  /// The words of the head, between spaces, commas and colons. Parentheses keep a word whole.
  std::vector<std::string_view> words() const;
  /// What follows the head's first colon.
  std::string_view value() const;
  /// The statements of the body with this keyword.
  std::vector<const Statement*> all(std::string_view keyword) const;
  /// This statement and those beneath it.
  std::vector<const Statement*> descendants() const;
};

/// The text without its quotes, if it has any.
std::string unquoted(std::string_view text);

/// The structure of the text, as the body of a statement with no head. It checks nothing but the braces.
Statement parse_statements(std::string_view source, std::string_view file);

}  // namespace onnx2expr::app

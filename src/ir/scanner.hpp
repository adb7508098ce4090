#pragma once

#include <string>
#include <string_view>

#include "ir/type.hpp"
#include "onnx2expr/error.hpp"

namespace onnx2expr::ir {

/// The text is wrong whatever the types of its names are.
struct SyntaxError : Error {
  using Error::Error;
};

/// Reads the tokens of expression text, skipping white space and comments before each.
class Scanner {
 public:
  explicit Scanner(std::string_view source) : source_(source) {}

  /// The next character, or 0 at the end.
  char next();
  bool accept(std::string_view token);
  /// Like `accept`, but only a whole identifier.
  bool accept_word(std::string_view word);
  void expect(std::string_view token);
  void expect_end();

  std::string_view identifier();
  double number();
  std::string string();
  /// A feature's parameters and output, such as "(title).significance"; empty if it has none.
  std::string_view feature_suffix();
  /// A string, a group in brackets of any kind, or else all up to the next space, bracket, comma or colon.
  std::string_view token_or_group();
  /// What follows the word "tensor" in a type. `written_order` gets the dimensions before sorting.
  Type tensor_type(Dimensions& written_order);
  CellType cell_type();

  /// These three only look ahead. The word or digits that come next, if a comma or a closing bracket follows.
  std::string_view lone_word() const;
  /// At a name and a colon.
  bool is_at_key() const;
  /// At a type's `<float>(` or `(x[`.
  bool is_at_dimensions() const;

  /// The text from `start` to here.
  std::string_view since(std::size_t start) const { return source_.substr(start, position_ - start); }
  std::size_t position() const { return position_; }
  void rewind(std::size_t position) { position_ = position; }
  /// Throws, with the line, the column and the text there.
  [[noreturn]] void refuse(std::string_view problem) const;

 private:
  std::string placed(std::string_view problem) const;
  [[noreturn]] void refuse_syntax(std::string_view problem) const;
  char take();
  char escaped();
  /// May be empty.
  std::string_view word();
  void skip_group();

  std::string_view source_;
  std::size_t position_ = 0;
};

}  // namespace onnx2expr::ir

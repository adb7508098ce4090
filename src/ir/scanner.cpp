#include "ir/scanner.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "ir/words.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::ir {
namespace {

/// A feature's name may have these two as well, but a dimension's may not.
bool is_name_letter(char letter) { return is_word_letter(letter) || letter == '@' || letter == '$'; }

}  // namespace

char Scanner::next() {
  for (; position_ < source_.size(); ++position_) {
    const char letter = source_[position_];
    if (letter == '#') {
      position_ = std::min(source_.find('\n', position_), source_.size()) - 1;
    } else if (letter != ' ' && letter != '\n' && letter != '\t' && letter != '\r') {
      return letter;
    }
  }
  return 0;
}

char Scanner::take() {
  if (position_ == source_.size()) refuse_syntax("the text ends too soon");
  return source_[position_++];
}

bool Scanner::accept(std::string_view token) {
  if (next() != token.front() || !source_.substr(position_).starts_with(token)) return false;
  position_ += token.size();
  return true;
}

bool Scanner::accept_word(std::string_view word) {
  if (!accept(word)) return false;
  if (position_ == source_.size() || !is_name_letter(source_[position_])) return true;
  position_ -= word.size();
  return false;
}

void Scanner::expect(std::string_view token) {
  if (!accept(token)) refuse_syntax(text("expected '{}'", token));
}

void Scanner::expect_end() {
  next();
  if (position_ != source_.size()) refuse_syntax("expected an operator or the end");
}

std::string_view Scanner::word() {
  next();
  const std::size_t start = position_;
  while (position_ < source_.size() && is_name_letter(source_[position_])) ++position_;
  return since(start);
}

std::string_view Scanner::identifier() {
  if (!is_name_letter(next()) || is_digit(next())) refuse_syntax("expected a name");
  return word();
}

std::string_view Scanner::lone_word() const {
  Scanner ahead = *this;
  const std::string_view found = ahead.word();
  return std::string_view(",)]}").contains(ahead.next()) ? found : std::string_view();
}

bool Scanner::is_at_key() const {
  Scanner ahead = *this;
  return !ahead.word().empty() && ahead.accept(":");
}

bool Scanner::is_at_dimensions() const {
  Scanner ahead = *this;
  if (ahead.accept("<")) return !ahead.word().empty() && ahead.accept(">") && ahead.accept("(");
  return ahead.accept("(") && !ahead.word().empty() && (ahead.accept("[") || ahead.accept("{"));
}

double Scanner::number() {
  if (!is_digit(next())) refuse_syntax("expected a number");
  double value = 0;
  const char* first = source_.data() + position_;
  const auto [last, error] = std::from_chars(first, source_.data() + source_.size(), value);
  if (error != std::errc()) refuse_syntax("the number is beyond the range of a double");
  position_ += last - first;
  return value;
}

char Scanner::escaped() {
  const char letter = take();
  if (letter != 'x') {
    const std::size_t known = std::string_view("\"'\\fnrt").find(letter);
    if (known == std::string_view::npos) refuse_syntax("unknown escape in a string");
    return std::string_view("\"'\\\f\n\r\t")[known];
  }
  const std::string digits{take(), take()};
  unsigned char byte = 0;
  if (std::from_chars(digits.data(), digits.data() + 2, byte, 16).ptr != digits.data() + 2) {
    refuse_syntax("expected two hexadecimal digits");
  }
  return static_cast<char>(byte);
}

std::string Scanner::string() {
  next();
  const char quote = take();
  std::string result;
  for (char letter = take(); letter != quote; letter = take()) result += letter == '\\' ? escaped() : letter;
  return result;
}

void Scanner::skip_group() {
  int depth = 0;
  do {
    while (next() == '"' || next() == '\'') string();
    if (position_ == source_.size()) refuse_syntax("expected a closing bracket");
    const char letter = take();
    depth += static_cast<int>(letter == '(' || letter == '[' || letter == '{') -
             static_cast<int>(letter == ')' || letter == ']' || letter == '}');
  } while (depth > 0);
}

std::string_view Scanner::feature_suffix() {
  const std::size_t after_name = position_;
  const bool has_parameters = next() == '(';
  if (!has_parameters) position_ = after_name;
  const std::size_t start = position_;
  if (has_parameters) skip_group();
  if (source_.substr(position_).starts_with('.')) {
    while (position_ < source_.size() && (is_name_letter(source_[position_]) || source_[position_] == '.'))
      ++position_;
  }
  return since(start);
}

std::string_view Scanner::token_or_group() {
  const char first = next();
  const std::size_t start = position_;
  if (first == '"' || first == '\'') {
    string();
  } else if (first == '(' || first == '[' || first == '{') {
    skip_group();
  } else {
    position_ = std::min(source_.find_first_of(" \t\r\n,:#()[]{}\"'", start), source_.size());
    if (position_ == start) refuse_syntax("expected a value");
  }
  return since(start);
}

CellType Scanner::cell_type() {
  for (const CellType cell : {CellType::Double, CellType::Float, CellType::BFloat16, CellType::Int8}) {
    if (accept_word(to_string(cell))) return cell;
  }
  refuse_syntax("expected double, float, bfloat16 or int8");
}

Type Scanner::tensor_type(Dimensions& written_order) {
  CellType cell = CellType::Double;
  if (accept("<")) {
    cell = cell_type();
    expect(">");
  }
  expect("(");
  while (!accept(")")) {
    if (!written_order.empty()) expect(",");
    std::string name(identifier());
    if (!is_identifier(name)) refuse_syntax("expected only letters, digits and '_' in a dimension's name");
    if (accept("{")) {
      expect("}");
      written_order.push_back({std::move(name), Dimension::kMapped});
      continue;
    }
    expect("[");
    const double size = number();
    if (size != std::trunc(size) || size > 0x1p53) refuse_syntax("expected a whole number as the size");
    expect("]");
    written_order.push_back({std::move(name), static_cast<std::int64_t>(size)});
  }
  return {cell, written_order};
}

void Scanner::refuse(std::string_view problem) const {
  throw Error(ErrorKind::BadExpression, placed(problem));
}

void Scanner::refuse_syntax(std::string_view problem) const {
  throw SyntaxError(ErrorKind::BadExpression, placed(problem));
}

std::string Scanner::placed(std::string_view problem) const {
  const std::string_view before = source_.substr(0, position_);
  const std::string_view rest = source_.substr(position_, 30);
  return text("{} at line {}, column {}, {}", problem, std::ranges::count(before, '\n') + 1,
              position_ - (before.rfind('\n') + 1) + 1,
              rest.empty() ? "at the end" : text("before {:?}", rest));
}

Type parse_type(std::string_view text) {
  Scanner in(text);
  Dimensions written;
  Type type;
  if (!in.accept_word("double")) {
    in.expect("tensor");
    type = in.tensor_type(written);
  }
  in.expect_end();
  return type;
}

}  // namespace onnx2expr::ir

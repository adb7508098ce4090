#include "app/statements.hpp"

#include <algorithm>

#include "app/limits.hpp"
#include "ir/words.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::app {
namespace {

constexpr std::string_view kSpaces = " \t\r\n\f";

class Parser {
 public:
  Parser(std::string_view source, std::string_view file) : source_(source), file_(file) {}

  std::vector<Statement> block(int depth) {
    if (depth > limits::kBlockNesting) refuse("blocks nest too deep");
    std::vector<Statement> statements;
    while (skip_blank(), position_ < source_.size()) {
      if (accept('}')) {
        if (depth == 0) refuse("found a '}' that closes nothing");
        return statements;
      }
      Statement& statement = statements.emplace_back();
      const std::size_t start = position_;
      if (!accept_expression(statement)) read_head_and_block(statement, depth);
      statement.whole = trimmed(source_.substr(start, position_ - start));
    }
    if (depth > 0) refuse("expected a '}'");
    return statements;
  }

 private:
  void read_head_and_block(Statement& statement, int depth) {
    const std::size_t start = position_;
    std::size_t end = 0;
    // A document or a struct may name its parents on the next line.
    do {
      skip_head();
      end = position_;
      skip_blank();
    } while (source_.substr(position_).starts_with("inherits "));
    statement.head = trimmed(source_.substr(start, end - start));
    if (!accept('{')) return move_to(end);
    const std::size_t first = position_;
    statement.body = block(depth + 1);
    statement.block = source_.substr(first, position_ - 1 - first);
  }

  bool accept(char letter) {
    const bool is_next = position_ < source_.size() && source_[position_] == letter;
    position_ += static_cast<std::size_t>(is_next);
    return is_next;
  }

  void move_to(std::size_t found) { position_ = std::min(found, source_.size()); }

  void skip_blank() {
    while (move_to(source_.find_first_not_of(kSpaces, position_)), accept('#')) {
      move_to(source_.find('\n', position_));
    }
  }

  /// As Vespa's lexer does, this counts braces and looks at nothing else, not even quotes.
  bool accept_expression(Statement& statement) {
    constexpr std::string_view kKeyword = "expression";
    const std::size_t start = position_;
    if (!source_.substr(start).starts_with(kKeyword)) return false;
    move_to(source_.find_first_not_of(kSpaces, start + kKeyword.size()));
    const bool is_block = accept('{');
    if (!is_block && !accept(':')) {
      position_ = start;
      return false;
    }
    const std::size_t first = position_;
    for (int depth = 0; position_ < source_.size(); ++position_) {
      const char letter = source_[position_];
      depth += static_cast<int>(letter == '{') - static_cast<int>(letter == '}');
      if (depth < 0 || (letter == '\n' && !is_block)) break;
    }
    statement.head = kKeyword;
    statement.expression = trimmed(source_.substr(first, position_ - first));
    if (is_block && !accept('}')) refuse("expected a '}'");
    return true;
  }

  void skip_head() {
    // The braces of a type such as tensor(key{}) open no block.
    for (int parentheses = 0; position_ < source_.size(); ++position_) {
      const char letter = source_[position_];
      if (letter == '\n' || letter == '#' || (parentheses <= 0 && (letter == '{' || letter == '}'))) break;
      parentheses += static_cast<int>(letter == '(') - static_cast<int>(letter == ')');
      if (letter == '"' || letter == '\'') skip_quoted(letter);
    }
  }

  /// Moves to the closing quote, if the line has one.
  void skip_quoted(char quote) {
    std::size_t end = position_ + 1;
    while (end < source_.size() && source_[end] != quote && source_[end] != '\n') ++end;
    if (end < source_.size() && source_[end] == quote) position_ = end;
  }

  [[noreturn]] void refuse(std::string_view problem) const {
    fail(ErrorKind::BadData, "{}, line {}: {}", file_,
         std::ranges::count(source_.substr(0, position_), '\n') + 1, problem);
  }

  std::string_view source_;
  std::string_view file_;
  std::size_t position_ = 0;
};

}  // namespace

std::string_view Statement::keyword() const {
  const auto is_in_word = [](char letter) { return ir::is_word_letter(letter) || letter == '-'; };
  return {head.begin(), std::ranges::find_if_not(head, is_in_word)};
}

std::vector<std::string_view> Statement::words() const {
  std::vector<std::string_view> words;
  std::size_t start = 0;
  int parentheses = 0;
  for (std::size_t end = 0; end <= head.size(); ++end) {
    const char letter = end < head.size() ? head[end] : ' ';
    parentheses += static_cast<int>(letter == '(') - static_cast<int>(letter == ')');
    if (parentheses > 0 || (!kSpaces.contains(letter) && letter != ',' && letter != ':' && letter != '#'))
      continue;
    if (end > start) words.push_back(head.substr(start, end - start));
    if (letter == '#') end = std::min(head.find('\n', end), head.size());
    start = end + 1;
  }
  return words;
}

std::string_view Statement::value() const {
  const std::size_t colon = head.find(':');
  return colon == std::string_view::npos ? std::string_view() : trimmed(head.substr(colon + 1));
}

std::vector<const Statement*> Statement::all(std::string_view keyword) const {
  std::vector<const Statement*> found;
  for (const Statement& statement : body) {
    if (statement.keyword() == keyword) found.push_back(&statement);
  }
  return found;
}

std::vector<const Statement*> Statement::descendants() const {
  std::vector<const Statement*> found{this};
  for (std::size_t next = 0; next < found.size(); ++next) {
    for (const Statement& statement : found[next]->body) found.push_back(&statement);
  }
  return found;
}

std::string unquoted(std::string_view text) {
  const bool is_quoted = text.size() > 1 && (text.front() == '"' || text.front() == '\'');
  return std::string(is_quoted ? text.substr(1, text.size() - 2) : text);
}

Statement parse_statements(std::string_view source, std::string_view file) {
  return {.body = Parser(source, file).block(0)};
}

}  // namespace onnx2expr::app

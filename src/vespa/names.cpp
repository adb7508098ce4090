#include "vespa/names.hpp"

#include <algorithm>
#include <array>
#include <functional>

#include "ir/operators.hpp"
#include "ir/scanner.hpp"
#include "ir/words.hpp"
#include "onnx2expr/profile.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::vespa {
namespace {

/// Three names and an extension must fit the 255 bytes of a file's name.
constexpr std::size_t kLongestName = 64;

/// Vespa's words with a `_` in them. No other can be spelled by a prefix and a hint.
constexpr auto kReservedFunctionNames = std::to_array<std::string_view>(
    {"cell_cast", "cell_order", "cosine_similarity", "euclidean_distance", "filter_subspaces", "l1_normalize",
     "l2_normalize", "map_subspaces", "normalize_linear", "onnx_vespa", "reciprocal_rank",
     "reciprocal_rank_fusion", "unpack_bits", "xw_plus_b"});

/// With a brace after it, each of these is something else to the schema's lexer.
constexpr auto kReservedProfileNames =
    std::to_array<std::string_view>({"expression", "match-features", "max-occurrences", "max-token-length",
                                     "optimize-model", "rank-features", "summary-features"});

/// The built-in functions that take plain words, besides the cellwise ones and the aggregators.
constexpr auto kOtherBuiltIns = std::to_array<std::string_view>(
    {"abs", "argmax", "argmin", "concat", "expand", "false", "if", "matmul", "reduce", "rename", "round",
     "sign", "softmax", "square", "top", "true"});

bool is_built_in(std::string_view word) {
  return ir::unary_op_spelled(word) || ir::binary_op_spelled(word) || ir::aggregator_spelled(word) ||
         std::ranges::contains(kOtherBuiltIns, word) || std::ranges::contains(kReservedFunctionNames, word);
}

std::string_view first_word(std::string_view text) {
  return {text.begin(), std::ranges::find_if_not(text, ir::is_word_letter)};
}

/// Whether the text is identifiers with `separator` between them.
bool is_list(std::string_view text, char separator) {
  for (std::size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    if (!ir::is_identifier(text.substr(0, end))) return false;
    text.remove_prefix(end + 1);
  }
  return ir::is_identifier(text);
}

std::string_view without_leading_spaces(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

/// The text's words with one `_` between them.
std::string sanitized(std::string_view text) {
  std::string words;
  for (const char letter : text) {
    if (ir::is_word_letter(letter) && letter != '_') {
      words += letter;
    } else if (!words.empty() && words.back() != '_') {
      words += '_';
    }
  }
  // Exporters put the scope first and the telling part last.
  if (words.size() > kLongestName) words.erase(0, words.size() - kLongestName);
  if (words.starts_with('_')) words.erase(0, 1);
  if (words.ends_with('_')) words.pop_back();
  return words;
}

std::string without_dashes(std::string name) {
  std::ranges::replace(name, '-', '_');
  return name;
}

}  // namespace

void require_profile_name(const std::string& name, std::string_view option) {
  if (name.starts_with('-') || !ir::is_identifier(without_dashes(name)) || name.size() > kLongestName) {
    fail(ErrorKind::BadOption,
         "{} {:?} is not a name that Vespa takes: use up to {} letters, digits, '_' and '-', with a letter "
         "first",
         option, name, kLongestName);
  }
  if (std::ranges::contains(kReservedProfileNames, name)) {
    fail(ErrorKind::BadOption, "{} {:?} is a reserved word in Vespa's schemas; choose another name", option,
         name);
  }
}

bool is_feature_name(std::string_view text) {
  const std::string_view word = first_word(text);
  if (!ir::is_identifier(word) || is_built_in(word)) return false;
  text.remove_prefix(word.size());
  if (text.starts_with('(')) {
    const std::size_t end = text.find(')');
    if (end == std::string_view::npos || !is_list(text.substr(1, end - 1), ',')) return false;
    text.remove_prefix(end + 1);
  }
  return text.empty() || (text.starts_with('.') && is_list(text.substr(1), '.'));
}

std::string onnx_name(std::string name) {
  std::ranges::replace_if(name, std::not_fn(ir::is_word_letter), '_');
  return name;
}

std::optional<Reference> reference_in(std::string_view text) try {
  ir::Scanner in(text);
  Reference reference{.name = in.identifier()};
  if (in.accept("(") && !in.accept(")")) {
    do {
      in.next();
      const std::size_t start = in.position();
      std::string_view argument;
      do {
        if (!in.accept(":")) in.token_or_group();
        argument = in.since(start);
      } while (in.next() != ',' && in.next() != ')');
      reference.arguments.push_back(argument);
    } while (in.accept(","));
    in.expect(")");
  }
  if (in.next() == '.') reference.output = in.feature_suffix().substr(1);
  in.expect_end();
  return reference;
} catch (const Error&) {
  return std::nullopt;
}

std::vector<Mention> mentions_in(std::string_view expression) {
  std::vector<Mention> mentions;
  char previous = 0;
  while (!expression.empty()) {
    const std::string_view word = first_word(expression);
    std::size_t length = std::max<std::size_t>(word.size(), 1);
    if (expression.front() == '"' || expression.front() == '\'') {
      length = std::min(expression.find(expression.front(), 1), expression.size() - 1) + 1;
    } else if (ir::is_identifier(word) && previous != '.') {
      const std::string_view rest = without_leading_spaces(expression.substr(length));
      Mention& mention = mentions.emplace_back(std::string(word), rest.starts_with('('));
      if (mention.is_call) {
        const std::string_view arguments = without_leading_spaces(rest.substr(1));
        const std::string_view argument = first_word(arguments);
        const std::string_view after = without_leading_spaces(arguments.substr(argument.size()));
        if (after.starts_with(')') || after.starts_with(',')) mention.argument = argument;
      }
    }
    previous = expression[length - 1];
    expression.remove_prefix(length);
  }
  return mentions;
}

NameTable::NameTable(const std::string& model) : prefix_(without_dashes(model) + "_") {
  for (const std::string_view name : kReservedFunctionNames) reserve(name);
}

void NameTable::reserve(std::string_view name) { taken_.insert(lower_case(name)); }

std::string NameTable::take(std::string_view hint) {
  const std::string name = prefixed(hint);
  return taken_.insert(lower_case(name)).second ? name : first_free(name + "_", 2);
}

std::string NameTable::take_numbered(std::string_view stem) { return first_free(prefixed(stem), 1); }

bool NameTable::is_free(std::string_view hint) const { return !taken_.contains(lower_case(prefixed(hint))); }

std::string NameTable::prefixed(std::string_view hint) const {
  const std::string words = sanitized(hint);
  return prefix_ + (words.empty() ? "value" : words);
}

std::string NameTable::first_free(const std::string& stem, int lowest_number) {
  int& number = last_numbers_.try_emplace(lower_case(stem), lowest_number - 1).first->second;
  std::string name;
  do {
    name = stem + std::to_string(++number);
  } while (!taken_.insert(lower_case(name)).second);
  return name;
}

}  // namespace onnx2expr::vespa

std::string onnx2expr::profile_name_from(const std::string& text) {
  using namespace vespa;
  std::string name = sanitized(text);
  // Vespa has profiles named "default" and "unranked", which a file's name must not replace.
  const bool is_taken =
      name == "default" || name == "unranked" || std::ranges::contains(kReservedProfileNames, name);
  if (name.empty()) return "model";
  return is_taken || ir::is_digit(name.front()) ? ("model_" + name).substr(0, kLongestName) : name;
}

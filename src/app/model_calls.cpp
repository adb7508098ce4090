#include "app/model_calls.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "app/statements.hpp"
#include "ir/scanner.hpp"
#include "ir/words.hpp"
#include "tensor/fail.hpp"
#include "vespa/names.hpp"

namespace onnx2expr::app {
namespace {

using Kind = ModelName::Kind;
using Spelling = std::pair<std::string_view, Kind>;

constexpr auto kSpellings = std::to_array<Spelling>({{"onnx", Kind::Onnx},
                                                     {"onnxModel", Kind::Onnx},
                                                     {"onnx_vespa", Kind::Converted},
                                                     {"lightgbm", Kind::Lightgbm},
                                                     {"xgboost", Kind::Xgboost}});

std::size_t word_length(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::find_if_not(text, ir::is_word_letter) - text.begin());
}

/// A quote that its line does not close is a letter like any other.
std::size_t string_length(std::string_view text) {
  for (std::size_t end = 1; end < text.size() && text[end] != '\n'; end += text[end] == '\\' ? 2 : 1) {
    if (text[end] == text.front()) return end + 1;
  }
  return 1;
}

/// `rest` starts with the call.
std::optional<ModelCall> call_at(std::string_view rest, Kind kind) try {
  ir::Scanner in(rest);
  in.identifier();
  if (in.next() != '(') return std::nullopt;
  in.token_or_group();
  std::size_t end = in.position();
  const std::optional<vespa::Reference> reference = vespa::reference_in(rest.substr(0, end));
  if (!reference || reference->arguments.empty()) return std::nullopt;

  const std::string_view first = reference->arguments.front();
  ModelCall call{.model = {kind, unquoted(first), first.starts_with('"') || first.starts_with('\'')}};
  if (reference->arguments.size() > 1) call.output = vespa::onnx_name(unquoted(reference->arguments.back()));
  if (in.accept(".")) {
    in.next();
    call.output = rest.substr(in.position(), word_length(rest.substr(in.position())));
    end = in.position() + call.output.size();
  }
  call.written = rest.substr(0, end);
  return call;
} catch (const ir::SyntaxError&) {
  return std::nullopt;
}

}  // namespace

std::vector<std::string_view> identifiers_in(std::string_view text) {
  std::vector<std::string_view> identifiers;
  for (char previous = 0; !text.empty();) {
    std::size_t length = std::max<std::size_t>(word_length(text), 1);
    if (text.front() == '#') {
      length = std::min(text.find('\n'), text.size());
    } else if (text.front() == '"' || text.front() == '\'') {
      length = string_length(text);
    } else if (previous != '.' && ir::is_identifier(text.substr(0, length))) {
      identifiers.push_back(text.substr(0, length));
    }
    previous = text[length - 1];
    text.remove_prefix(length);
  }
  return identifiers;
}

std::string ModelName::text() const {
  const std::string_view word = std::ranges::find(kSpellings, kind, &Spelling::second)->first;
  return is_path ? onnx2expr::text("{}(\"{}\")", word, name) : onnx2expr::text("{}({})", word, name);
}

std::vector<ModelCall> model_calls_in(std::string_view expression) {
  std::vector<ModelCall> calls;
  for (const std::string_view word : identifiers_in(expression)) {
    const auto* spelling = std::ranges::find(kSpellings, word, &Spelling::first);
    if (spelling == kSpellings.end()) continue;
    if (std::optional<ModelCall> call = call_at({word.begin(), expression.end()}, spelling->second))
      calls.push_back(std::move(*call));
  }
  return calls;
}

}  // namespace onnx2expr::app

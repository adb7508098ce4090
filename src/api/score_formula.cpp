#include "api/score_formula.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "ir/words.hpp"
#include "onnx/graph/input_shapes.hpp"
#include "onnx/graph/score.hpp"
#include "tensor/context.hpp"
#include "tensor/strings.hpp"
#include "vespa/parse.hpp"

namespace onnx2expr {
namespace {

using Names = std::vector<std::string>;

/// Text with none of these can only be meant as one cell.
constexpr std::string_view kFormulaLetters = " \t\n+-*/%^(){<>!~&|";

bool continues_word(char letter) { return ir::is_word_letter(letter) || letter == '.'; }

/// The longest of the names that the text starts with, up to the end of a word.
std::optional<std::string> leading_name(std::string_view text, const Names& names) {
  std::optional<std::string> longest;
  for (const std::string& name : names) {
    if (name.empty() || !text.starts_with(name) || (longest && longest->size() >= name.size())) continue;
    if (text.size() == name.size() || !continues_word(text[name.size()])) longest = name;
  }
  return longest;
}

/// Where a formula names an output.
struct Term {
  std::size_t position = 0;
  std::string output;
  /// ":INDEX", "=LABEL", or nothing.
  std::string selector;

  std::string spelling() const { return output + selector; }
};

std::string selector_in(std::string_view rest, const Names& labels) {
  if (rest.starts_with("==") || !(rest.starts_with(':') || rest.starts_with('='))) return "";
  const std::string_view key = rest.substr(1);
  const std::string word(key.begin(), std::ranges::find_if_not(key, continues_word));
  return rest.front() + (rest.front() == '=' ? leading_name(key, labels).value_or(word) : word);
}

/// `outputs` gives the labels, which are known only once the model is lowered.
std::vector<Term> terms_in(std::string_view formula, const Names& names,
                           const std::vector<ir::Output>& outputs = {}) {
  std::vector<Term> terms;
  for (std::size_t at = 0; at < formula.size(); ++at) {
    if (at > 0 && continues_word(formula[at - 1])) continue;
    const std::optional<std::string> name = leading_name(formula.substr(at), names);
    if (!name) continue;
    const std::string_view rest = formula.substr(at + name->size());
    // An output may be named after the function that computes it, such as `sigmoid`.
    if (ir::is_identifier(*name) && trimmed(rest).starts_with('(')) continue;
    const auto output = std::ranges::find(outputs, *name, &ir::Output::name);
    const Term& term =
        terms.emplace_back(at, *name, selector_in(rest, output == outputs.end() ? Names() : output->labels));
    if (term.selector.empty() && ir::is_digit(name->front()) && parse_all<double>(*name)) {
      fail(ErrorKind::BadOption,
           "--score '{0}' has {1}, which is a number and also an output's name. Write {1}:0 for the output's "
           "first cell, or {1}e0 for the number",
           formula, *name);
    }
    at += term.spelling().size() - 1;
  }
  return terms;
}

/// A formula in which each term has a name that Vespa's grammar takes.
class Formula {
 public:
  Formula(const std::string& typed, const std::vector<Term>& terms) : text_(typed) {
    std::map<std::string, std::string> words;
    for (const Term& term : terms | std::views::reverse) {
      const auto [word, is_new] = words.try_emplace(term.spelling());
      if (is_new) word->second = word_for(term, typed);
      terms_.emplace(word->second, term);
      text_.replace(term.position, term.spelling().size(), word->second);
    }
  }

  /// `value_of` gives the value of an output, by its position.
  ir::Expr parse(ir::Pool& pool, const std::vector<ir::Output>& outputs,
                 const std::function<ir::Expr(std::size_t)>& value_of) const {
    const ir::Expr value = vespa::parse(pool, text_, [&](const std::string& word) {
      if (!terms_.contains(word)) {
        fail(ErrorKind::BadOption,
             "'{}' is no output of the model. The choices are {}. To combine the model with other features, "
             "use --functions-only and a profile of your own",
             word, names_to_choose(word, graph::score_choices(outputs)));
      }
      const Term& term = terms_.at(word);
      const graph::ScoreCell cell = graph::chosen_score(
          term.selector.empty() ? term.output + ":0" : term.spelling(), term.output, outputs);
      const ir::Output output{.value = value_of(cell.output)};
      const bool is_whole = term.selector.empty() && cell_count(outputs[cell.output].shape) > 1;
      return is_whole ? output.value : graph::cell_of(output, cell.offset);
    });
    if (value.type().cell_count() != 1) {
      fail(ErrorKind::BadOption, "this gives a {}, and a score is one number. Reduce it, or use cells: {}",
           to_string(value.type()), quoted_names(graph::score_choices(outputs)));
    }
    return graph::cell_of({.value = value}, 0);
  }

 private:
  /// As long as the term where it can be, so that the parser's messages give the user's columns.
  std::string word_for(const Term& term, const std::string& typed) const {
    std::string word = term.spelling();
    if (ir::is_identifier(word) && word != "tensor" && word != "true" && word != "false") return word;
    std::ranges::replace_if(word, std::not_fn(ir::is_word_letter), '_');
    if (ir::is_digit(word.front())) word.front() = '_';
    while (typed.contains(word) || terms_.contains(word)) word += '_';
    return word;
  }

  std::string text_;
  std::map<std::string, Term> terms_;
};

/// The formula alone, with the outputs that it reads as its inputs.
ir::Program program_of(const Formula& formula, const std::vector<ir::Output>& outputs) {
  ir::Program program;
  program.score = formula.parse(*program.pool, outputs, [&](std::size_t position) {
    const ir::Output& output = outputs[position];
    const ir::Expr feature = program.pool->feature(text("output_{}", position), output.value.type());
    if (!std::ranges::contains(program.inputs, output.name, &ir::Input::name))
      program.inputs.push_back({output.name, output.element_type, output.shape, {feature}});
    return feature;
  });
  return program;
}

void require_lowered(const std::vector<Term>& terms, const graph::Lowered& lowered) {
  for (const Term& term : terms) {
    if (std::ranges::contains(lowered.program.outputs, term.output, &ir::Output::name)) continue;
    std::string reasons;
    for (const std::string& note : lowered.notes) reasons += "\n" + note;
    fail(ErrorKind::Unsupported, "--score needs output '{}', which cannot be expressed:{}", term.output,
         reasons);
  }
}

}  // namespace

graph::Lowered lower_with_formula(const load::Graph& graph, ModelOptions options, const Lower& lower) {
  const std::string score = options.score;
  const Names names = graph::names_of(graph.outputs);
  const bool may_be_formula =
      score.find_first_of(kFormulaLetters) != std::string::npos || score.contains("==");
  if (!may_be_formula || std::ranges::contains(names, score)) return lower(options);
  std::vector<Term> terms = terms_in(score, names);
  if (terms.empty()) return lower(options);

  // With any cell as the score, the outputs that cannot be expressed are left out.
  options.score = terms.front().output + ":0";
  graph::Lowered lowered = lower(options);
  ir::Program& program = lowered.program;
  terms = terms_in(score, names, program.outputs);
  require_lowered(terms, lowered);
  const Formula formula(score, terms);
  in_context(text("--score '{}'", score), [&] {
    program.score = formula.parse(*program.pool, program.outputs,
                                  [&](std::size_t output) { return program.outputs[output].value; });
  });
  lowered.score_cell.reset();
  lowered.score_formula = program_of(formula, program.outputs);
  return lowered;
}

}  // namespace onnx2expr

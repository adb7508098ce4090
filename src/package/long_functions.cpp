#include "package/long_functions.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "io/checksum.hpp"
#include "ir/words.hpp"
#include "tensor/fail.hpp"
#include "vespa/names.hpp"

namespace onnx2expr::package {
namespace {

using Function = RankProfile::Function;
using NewNames = std::unordered_map<std::string, std::string>;

/// Of the text as deployment prints it again.
constexpr std::size_t kLongestSentInline = 8192;
/// It prints `f` as `rankingExpression(f)`.
constexpr std::size_t kLettersForCall = 19;
/// It prints each cell of a literal with its address, which has a part such as `d0:12,` for each dimension.
constexpr std::size_t kLettersForLabel = 10;
constexpr std::size_t kChecksumDigits = 8;

/// The most dimensions that a literal in the text has.
std::size_t literal_rank(std::string_view expression) {
  std::size_t rank = 0;
  for (std::size_t at = expression.find(":["); at != std::string_view::npos;
       at = expression.find(":[", at + 1)) {
    rank = std::max(rank, std::min(expression.find_first_not_of('[', at + 1), expression.size()) - at - 1);
  }
  return rank;
}

bool may_deploy_long(const std::string& expression, const std::set<std::string>& inlined) {
  // The factor leaves room for other spaces, parentheses and spellings of numbers.
  std::size_t letters = 2 * expression.size();
  if (letters > kLongestSentInline) return true;
  letters += kLettersForLabel * literal_rank(expression) * std::ranges::count(expression, ',');
  for (const vespa::Mention& mention : vespa::mentions_in(expression)) {
    const bool is_imported = mention.word.starts_with("xgboost") || mention.word == "lightgbm";
    if (inlined.contains(mention.word) || (mention.is_call && is_imported)) return true;
    letters += mention.is_call ? 0 : kLettersForCall;
  }
  return letters > kLongestSentInline;
}

/// Strings stay as they are.
std::string with_new_names(std::string_view expression, const NewNames& new_names) {
  std::string result;
  result.reserve(expression.size());
  while (!expression.empty()) {
    std::size_t length = 1;
    if (expression.front() == '"') {
      while (length < expression.size() && expression[length] != '"')
        length += expression[length] == '\\' ? 2 : 1;
      length = std::min(length + 1, expression.size());
    } else if (ir::is_word_letter(expression.front())) {
      length = std::ranges::find_if_not(expression, ir::is_word_letter) - expression.begin();
    }
    const std::string_view piece = expression.substr(0, length);
    const auto renamed = piece.contains('_') ? new_names.find(std::string(piece)) : new_names.end();
    result += renamed == new_names.end() ? piece : renamed->second;
    expression.remove_prefix(length);
  }
  return result;
}

std::unordered_set<std::string> names_for_users(const RankProfile& profile) {
  std::unordered_set<std::string> names(profile.match_features.begin(), profile.match_features.end());
  names.insert(profile.score);
  for (const RankProfile::Output& output : profile.outputs) names.insert(output.function);
  for (const RankProfile::Part& part : profile.parts) {
    for (const RankProfile::Part::Port& input : part.inputs) names.insert(input.feature);
  }
  if (profile.retrieval) names.insert(profile.retrieval->function);
  return names;
}

}  // namespace

void name_long_functions_apart(vespa::Emitted& emitted, const std::set<std::string>& inlined,
                               const std::optional<Paths>& paths) {
  RankProfile& profile = emitted.profile;
  const std::unordered_set<std::string> fixed_names = names_for_users(profile);
  std::vector<Function> functions;
  std::vector<ir::Expr> values;
  NewNames new_names;
  for (std::size_t position = 0; position < profile.functions.size(); ++position) {
    Function& function = profile.functions[position];
    const ir::Expr value = emitted.values[position];
    const std::string plain_name = function.name;
    // An expression that the user gave calls none of ours.
    if (!new_names.empty() && !value.is(ir::Kind::Feature))
      function.expression = with_new_names(function.expression, new_names);
    const bool is_long = may_deploy_long(function.expression, inlined);
    if (is_long) {
      // With the schema, since deployment may put the schema's own definitions into the text.
      const std::string checksum = io::checksum_of([&](const io::Sink& sink) {
        sink(profile.schema + ":");
        sink(function.expression);
      });
      function.name += "_" + checksum.substr(0, kChecksumDigits);
    }
    if (paths && !function.file.empty())
      function.file = paths->expression_file(plain_name, function.expression);
    functions.push_back(std::move(function));
    values.push_back(value);
    if (!is_long) continue;
    // A profile with stages is known by that function's name.
    if (fixed_names.contains(plain_name) || plain_name.ends_with(vespa::kStagesHint)) {
      Function call{.name = plain_name, .type = functions.back().type, .expression = functions.back().name};
      functions.push_back(std::move(call));
      values.push_back(value);
    } else {
      new_names.emplace(plain_name, functions.back().name);
    }
  }
  for (RankProfile::Stored& field : profile.stored)
    field.expression = with_new_names(field.expression, new_names);
  profile.functions = std::move(functions);
  emitted.values = std::move(values);
}

}  // namespace onnx2expr::package

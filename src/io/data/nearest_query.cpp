#include "io/data/nearest_query.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "io/data/envelope.hpp"
#include "io/data/json_objects.hpp"
#include "ir/words.hpp"
#include "onnx2expr/escape.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::io {
namespace {

/// Where a statement of YQL has its condition. Without one, both are where it would go.
struct Condition {
  std::size_t keyword = std::string::npos;
  std::size_t end = 0;
};

Condition condition_in(std::string_view yql) {
  constexpr std::array<std::string_view, 6> kAfter{"order", "limit", "offset", "timeout", "|", ";"};
  Condition found;
  int depth = 0;
  char quote = 0;
  for (std::size_t& at = found.end; at < yql.size();) {
    const std::string_view rest = yql.substr(at);
    const std::size_t word =
        std::ranges::find_if_not(rest,
                                 [](char letter) { return ir::is_word_letter(letter) || letter == '.'; }) -
        rest.begin();
    const std::string token =
        lower_case(rest.substr(0, quote != 0 && rest[0] == '\\' ? 2 : std::max<std::size_t>(word, 1)));
    if (quote != 0 || token == "\"" || token == "'") {
      quote = quote == 0 ? token[0] : token[0] == quote ? '\0' : quote;
    } else if (depth == 0 && std::ranges::contains(kAfter, token)) {
      break;
    } else if (depth == 0 && token == "where") {
      found.keyword = at;
    } else {
      depth += static_cast<int>(std::string_view("([{").contains(token)) -
               static_cast<int>(std::string_view(")]}").contains(token));
    }
    at += token.size();
  }
  return found;
}

std::string with_condition(std::string_view yql, const std::string& condition) {
  const auto [keyword, end] = condition_in(yql);
  const std::size_t start = keyword == std::string::npos ? end : keyword + std::string_view("where").size();
  const std::string_view own = trimmed(yql.substr(start, end - start));
  const std::string filter = own.empty() || lower_case(own) == "true" ? "" : text(" and ({})", own);
  return std::string(trimmed(text("{} where {}{} {}", trimmed(yql.substr(0, std::min(keyword, end))),
                                  condition, filter, yql.substr(end))));
}

std::string as_json(const Tensor& vector) {
  std::string cells;
  for (const double cell : vector.to_doubles()) {
    if (!std::isfinite(cell))
      fail(ErrorKind::BadData, "the model gives this query a vector with {} in it", cell);
    const bool is_float = vector.element_type() == ElementType::Float;
    cells.append(cells.empty() ? "" : ",")
        .append(is_float ? text("{}", static_cast<float>(cell)) : text("{}", cell));
  }
  return text("[{}]", cells);
}

bool names_profile(Json body) {
  const std::optional<Json> ranking = member(body, "ranking");
  return member(body, "ranking.profile") ||
         (ranking && (ranking->is_string() || member(*ranking, "profile")));
}

}  // namespace

std::string with_nearest_neighbors(std::string body, const RankProfile& profile, const Tensor& vector,
                                   int target_hits) {
  pad(body);
  simdjson::dom::parser parser;
  const Json given = checked(parser.parse(body));
  if (member(given, "select"))
    fail(ErrorKind::BadData, "the query has a `select` object; write its conditions as `yql`");
  const std::string& field = profile.retrieval.value().field;
  const std::string input = text("input.query({})", field);

  std::string yql(text_of(member(given, "yql")));
  if (yql.empty())
    yql = text("select * from {}{}", profile.schema, member(given, "query") ? " where userQuery()" : "");
  if (!yql.contains(field))
    yql = with_condition(yql, text("({{targetHits: {0}}}nearestNeighbor({1}, {1}))", target_hits, field));

  std::string result = "{";
  append_member(result, "yql", json_string(yql));
  if (!names_profile(given)) append_member(result, "ranking.profile", json_string(profile.name));
  for (const auto& [key, value] : MemberReader().members_of(std::string_view(body).substr(body.find('{')))) {
    if (key != "yql" && key != input) append_member(result, key, value);
  }
  append_member(result, input, as_json(vector));
  return result + "}";
}

}  // namespace onnx2expr::io

#include "vespa_java/random/queries.hpp"

#include <fmt/ranges.h>

#include "tensor/fail.hpp"

namespace onnx2expr::testing::random {
namespace {

using Kind = Type::Kind;

constexpr double kBm25 = 1.75;

std::string in_xml(const std::string& type) {
  std::string escaped;
  for (const char c : type) escaped += c == '<' ? "&lt;" : std::string(1, c);
  return escaped;
}

std::string default_value(Dice& dice, const Type& type) {
  return type.kind == Kind::Dense ? nested_cells(dice, type) : text("{:.2f}", dice.quarter());
}

}  // namespace

Inputs::Inputs(Dice& dice) {
  const auto add = [&](const std::string& name, const Type& type, const std::vector<Declared>& places) {
    inputs_.push_back({"query(" + name + ")", type, dice.pick(places)});
  };
  using enum Declared;
  inputs_.push_back({kTextInput, {Kind::Text, "string"}, dice.pick<Declared>({Nowhere, InRankProfile})});
  // Fields have these names too.
  for (const char* name : {"count", "f2"})
    add(name, {}, {Nowhere, InRankProfile, WithDefault, InQueryProfile});
  for (const char* name : {"f1", "taste"})
    add(name, random_dense(dice), {InRankProfile, WithDefault, WithDefault, InQueryProfile});
}

std::string Inputs::declarations(Dice& dice) const {
  std::string lines;
  for (const Input& input : inputs_) {
    if (input.declared == Declared::InRankProfile)
      lines += text("  {} {}\n", input.feature, input.type.spelled());
    if (input.declared == Declared::WithDefault)
      lines += text("  {} {}: {}\n", input.feature, input.type.spelled(), default_value(dice, input.type));
  }
  return "inputs {\n" + lines + "}\n";
}

std::vector<Term> Inputs::terms(bool has_declarations) const {
  std::vector<Term> terms;
  for (const Input& input : inputs_) {
    if (has_declarations || input.type.kind != Kind::Dense || input.declared == Declared::InQueryProfile)
      terms.push_back({input.feature, input.type});
  }
  return terms;
}

void Inputs::add_to(Dice& dice, Application& application) const {
  std::string types;
  std::string values;
  for (const Input& input : inputs_) {
    if (input.declared != Declared::InQueryProfile) continue;
    const std::string name = "ranking.features." + input.feature;
    types += text("  <field name=\"{}\" type=\"{}\"/>\n", name, in_xml(input.type.spelled()));
    if (dice.chance(40))
      values += text("  <field name=\"{}\">{}</field>\n", name, default_value(dice, input.type));
  }
  if (!types.empty()) {
    application.files["search/query-profiles/types/root.xml"] =
        "<query-profile-type id=\"root\" inherits=\"native\">\n" + types + "</query-profile-type>\n";
    application.files["search/query-profiles/default.xml"] =
        "<query-profile id=\"default\" type=\"root\">\n" + values + "</query-profile>\n";
  }

  application.queries = {random_query(dice, 100), random_query(dice, 40)};
  application.match_features = {{"bm25(title)", kBm25}, {"nativeRank", 0}};
}

std::string Inputs::random_query(Dice& dice, int percent_given) const {
  const std::string prefix = dice.word({"input.", "ranking.features.", ""});
  std::vector<std::string> given;
  for (const Input& input : inputs_) {
    if (dice.chance(percent_given))
      given.push_back(text(R"("{}{}": {})", prefix, input.feature, query_json(dice, input.type)));
  }
  if (prefix.empty()) given = {text(R"("input": {{{}}})", fmt::join(given, ", "))};
  given.push_back(text(R"j("ranking.features.bm25(title)": {})j", kBm25));
  return text(R"({{"yql": "select * from sources * where true", {}}})", fmt::join(given, ", "));
}

}  // namespace onnx2expr::testing::random

#include "vespa_java/random/application.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "tensor/fail.hpp"
#include "vespa_java/random/documents.hpp"
#include "vespa_java/random/queries.hpp"
#include "vespa_java/services.hpp"

namespace onnx2expr::testing::random {
namespace {

constexpr std::array kPhases{"first", "second", "global"};
constexpr int kGlobal = 2;

std::string expression(Dice& dice, const std::string& body) {
  return dice.chance(50) ? "  expression: " + body + "\n" : "  expression {\n    " + body + "\n  }\n";
}

std::string function(Dice& dice, const std::string& head, const std::string& body) {
  return "function " + head + " {\n" + expression(dice, body) + "}\n";
}

std::string phase(Dice& dice, int index, const std::string& body, const std::string& more = "") {
  return text("{}-phase {{\n{}{}}}\n", kPhases.at(static_cast<std::size_t>(index)), expression(dice, body),
              more);
}

std::string profile(Dice& dice, const std::string& name, const std::string& parent, const std::string& body) {
  const std::string inherits = parent.empty() ? "" : " inherits " + parent;
  return "rank-profile " + name + inherits + dice.word({" {\n", " {\n", "\n{\n"}) + body + "}\n";
}

/// A query fails if the global phase reads a string of it.
Vocabulary for_phase(Vocabulary vocabulary, int index) {
  if (index == kGlobal)
    std::erase_if(vocabulary.terms, [](const Term& term) { return term.text == kTextInput; });
  return vocabulary;
}

bool reads_text_input(const Model& model) {
  return model.category == kTextInput || std::ranges::any_of(model.inputs, [](const ModelInput& input) {
           return text("{}", input.expressions).contains(kTextInput);
         });
}

/// Writes one schema with the user's profiles, and plans the models that go into it.
class SchemaWriter {
 public:
  SchemaWriter(Dice& dice, const Schema& schema, const Inputs& inputs, Application& application)
      : dice_(dice), schema_(schema), application_(application), last_phase_(dice.chance(40) ? kGlobal : 1) {
    alone_.terms = inheriting_.terms = schema.terms(dice);
    alone_.terms.append_range(inputs.terms(false));
    inheriting_.terms.append_range(inputs.terms(true));
    write_profiles(inputs);
    application.files[application.schema_folder + "/" + schema.name + ".sd"] =
        schema.file(dice, inline_profiles_);
  }

  void add_models() {
    const int first_phase = add_model("ranker", dice_.between(0, last_phase_), random_parents());
    if (dice_.chance(60)) return;
    if (first_phase < last_phase_) {
      // It cannot tell which parents the first has, so it reads only what any profile can.
      add_model("reranker", dice_.between(first_phase + 1, last_phase_), {"ranker"});
    } else {
      add_model("other", dice_.between(0, last_phase_), random_parents());
    }
  }

 private:
  std::string profile_path(const std::string& name) const {
    return text("{}/{}/{}.profile", application_.schema_folder, schema_.name, name);
  }

  void add_profile(const std::string& name, const std::string& parent, const std::string& body) {
    (dice_.chance(50) ? inline_profiles_ : application_.files[profile_path(name)]) +=
        profile(dice_, name, parent, body);
  }

  std::string constants() {
    const Type type{Type::Kind::Dense, "float", {3}};
    std::string cells = nested_cells(dice_, type);
    if (dice_.chance(50)) {
      const std::string path = "constants/" + schema_.name + "_mix.json";
      application_.files[path] = text(R"({{"values": {}}})", cells);
      cells = "file:" + path;
    }
    inheriting_.terms.insert(inheriting_.terms.end(), {{"constant(scale)"}, {"constant(mix)", type}});
    return text("constants {{\n  scale: {:.3f}\n  mix {}: {}\n}}\n", dice_.weight(), type.spelled(), cells);
  }

  /// `tuned` and `rival` both inherit `common`, so no profile can inherit the two.
  void write_profiles(const Inputs& inputs) {
    inheriting_ = for_phase(inheriting_, last_phase_);
    std::string common = inputs.declarations(dice_);
    common += constants();
    common += function(dice_, "blend(a, b)", "a * 0.75 + tanh(b)");
    inheriting_.functions.emplace_back("blend");
    const std::string overriding = function(dice_, "quality()", inheriting_.number(dice_, 2));
    common += function(dice_, "quality()", inheriting_.number(dice_, 2));
    common += function(dice_, "query_mood()", inheriting_.of_the_query().number(dice_, 2));
    common += function(dice_, "inline boost()", "sigmoid(" + inheriting_.number(dice_, 1) + ")");
    const Term vector = inheriting_.tensor(dice_);
    common += function(dice_, "vector()", vector.text);
    inheriting_.terms.insert(inheriting_.terms.end(),
                             {{"quality"}, {"quality"}, {"query_mood"}, {"boost"}, {"vector", vector.type}});
    if (last_phase_ == kGlobal) inheriting_.terms.push_back({kTextInput, {Type::Kind::Text, "string"}});
    if (dice_.chance(70)) {
      const bool drops = dice_.chance(10);
      application_.may_drop_hits |= drops;
      common +=
          phase(dice_, 0, inheriting_.number(dice_, 1), drops ? "  rank-score-drop-limit: 0.013\n" : "");
    }
    add_profile("common", "", common);
    add_profile("tuned", "common",
                overriding + (dice_.chance(15) ? phase(dice_, 1, "firstPhase + quality") : ""));
    add_profile("rival", "common", "");
    add_profile("extra", "", function(dice_, "popular()", "attribute(count) + 1"));
  }

  std::vector<std::string> random_parents() {
    std::vector<std::vector<std::string>> choices{{}, {"common"}, {"tuned"}, {"tuned", "extra"}};
    if (!schema_.inherited.empty()) choices.push_back({"of_base", "common"});
    return dice_.pick(choices);
  }

  Vocabulary vocabulary_under(const std::vector<std::string>& parents) const {
    const auto has = [&](const char* name) { return std::ranges::contains(parents, name); };
    Vocabulary vocabulary = has("common") || has("tuned") ? inheriting_ : alone_;
    if (has("extra")) vocabulary.terms.push_back({"popular"});
    if (has("of_base")) vocabulary.terms.push_back({"is_red"});
    return vocabulary;
  }

  int add_model(const std::string& name, int phase_index, const std::vector<std::string>& parents) {
    Vocabulary vocabulary = for_phase(vocabulary_under(parents), phase_index);
    if (phase_index > 0 && dice_.chance(50)) vocabulary.terms.push_back({"firstPhase"});
    Compilation compilation{.schema = schema_.name,
                            .name = name,
                            .model = random_model(dice_, vocabulary, phase_index != kGlobal),
                            .inherits = parents,
                            .options = random_options(phase_index),
                            .profiles = {name}};
    if (dice_.chance(12)) make_mistake(compilation, phase_index);
    if (dice_.chance(50)) add_users_profile(compilation, vocabulary, phase_index);
    application_.compilations.push_back(std::move(compilation));
    return phase_index;
  }

  std::string random_options(int phase_index) {
    std::string options = text("--phase {}", kPhases.at(static_cast<std::size_t>(phase_index)));
    // The container cannot read compressed constants.
    options += " --constants " +
               (last_phase_ == kGlobal ? dice_.word({"json", "tbf"}) : dice_.word({"json", "lz4"}));
    if (phase_index > 0 && dice_.chance(30)) options += " --rerank-count 50";
    if (dice_.chance(20)) options += " -O0";
    return options;
  }

  /// It ranks by a formula over the model's score, and may change what feeds the model.
  void add_users_profile(Compilation& compilation, const Vocabulary& vocabulary, int models_phase) {
    const std::string name = "around_" + compilation.name;
    const int index = dice_.between(models_phase, last_phase_);
    const std::string score = compilation.name + "_score";
    std::string body =
        phase(dice_, index, text("2 * {} + {}", score, for_phase(vocabulary, index).number(dice_, 1)));
    // This leaves the model to the content nodes.
    if (index > models_phase && index == kGlobal && reads_text_input(compilation.model))
      body += "match-features: " + score + "\n";
    if (!vocabulary.functions.empty() && dice_.chance(40))
      body += function(dice_, "quality()", for_phase(alone_, last_phase_).number(dice_, 1));
    compilation.later_files[profile_path(name)] = profile(dice_, name, compilation.name, body);
    compilation.profiles.push_back(name);
  }

  void make_mistake(Compilation& compilation, int phase_index) {
    if (dice_.chance(15)) {
      compilation.inherits = {"tuned", "rival"};
      compilation.mistake = {.word = "rival", .expression = "1"};
      return;
    }
    std::vector<Mistake> mistakes{{"qeury", "qeury(count)", true},
                                  {"bm52", "bm52(title)", true},
                                  {"count", "count", true},
                                  {"qualty", "1 + qualty", true},
                                  {"count", "bm25(count)", true},
                                  {"weigth", "attribute(count).weigth", true},
                                  {"title", "attribute(title)"},
                                  {"field cuont", "attribute(cuont)"},
                                  {"nothing", "constant(nothing)"},
                                  {"query(count", "query(count"},
                                  {"tensor", "tensor(x[2])(x) * attribute(count)"},
                                  {"x", "sum(tensor(x[2])(x) * tensor(x[3])(attribute(count)))"}};
    if (phase_index == 0) mistakes.push_back({"firstPhase", "firstPhase", true});
    compilation.mistake = dice_.pick(mistakes);
    if (phase_index == kGlobal && dice_.chance(40))
      compilation.mistake = {"device", text(R"(if({} == "red", 1, 0))", kTextInput), false, "global"};
    ModelInput& input = compilation.model.inputs.front();
    if (!input.is_by_columns) {
      input.expressions.clear();
      for (std::int64_t cell = 0; cell < cell_count(input.shape); ++cell)
        input.expressions.push_back(text("attribute(count) + {}", cell));
    }
    input.is_by_columns = true;
    input.expressions.back() = compilation.mistake->expression;
  }

  Dice& dice_;
  const Schema& schema_;
  Application& application_;
  int last_phase_;
  /// What a profile can read with no parent, and under `common`.
  Vocabulary alone_;
  Vocabulary inheriting_;
  std::string inline_profiles_;
};

}  // namespace

Application random_application(std::uint32_t seed) {
  Dice dice(seed);
  Application application{.schema_folder = dice.chance(95) ? "schemas" : "searchdefinitions"};
  const auto add_schema = [&](const std::string& name, const std::vector<Field>& fields,
                              const std::string& profiles) {
    application.files[application.schema_folder + "/" + name + ".sd"] =
        plain_schema(dice, name, fields, profiles);
  };

  std::vector<std::string> names;
  std::vector<Field> base;
  std::vector<Field> parent;
  if (dice.chance(35)) {
    base = random_fields(dice, "b");
    add_schema(
        kBase, base,
        profile(dice, "of_base", "", function(dice, "is_red()", R"(if(attribute(b0) == "red", 1, 0))")));
  }
  if (dice.chance(25)) {
    parent = random_fields(dice, "s");
    add_schema(kParent, parent, "");
    names.emplace_back(kParent);
  }
  std::vector<Schema> schemas{{"item", random_fields(dice, "f"), base, parent}};
  if (dice.chance(40))
    schemas.push_back({"story", random_fields(dice, "f"), dice.chance(50) ? base : std::vector<Field>()});

  const Inputs inputs(dice);
  for (const Schema& schema : schemas) {
    SchemaWriter(dice, schema, inputs, application).add_models();
    names.push_back(schema.name);
  }
  application.files["services.xml"] = services_xml(names, {kParent});
  inputs.add_to(dice, application);
  add_documents(dice, schemas, parent, application);
  return application;
}

}  // namespace onnx2expr::testing::random

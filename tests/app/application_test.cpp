#include "app/application.hpp"

#include <catch2/catch_test_macros.hpp>
#include <map>

#include "app/shop.hpp"
#include "support/errors.hpp"

namespace onnx2expr::testing {
namespace {

using Names = std::vector<std::string>;

TEST_CASE_METHOD(ShopFolder, "a schema has the fields that it declares, inherits and imports") {
  const app::Application application(path());
  Names attributes;
  for (const auto& [name, field] : application.schema("item").fields) {
    if (field.is_attribute)
      attributes.push_back(text("{} {}{}", name, field.type, field.is_fed ? "" : ", not fed"));
  }
  CHECK(attributes == Names{"bits tensor<int8>(b[1])", "colour string", "labels array<string>",
                            "list array<int>", "maker reference<brand>", "offers.cost array<int>, not fed",
                            "price float", "stars int, not fed", "style tensor<float>(d0[3]), not fed",
                            "tags weightedset<string>", "tokens tensor<int8>(dt{},b[1])",
                            "v tensor<bfloat16>(k[3])"});
  CHECK(application.schema("item").fields.at("title").is_index);
  CHECK(application.schema("item").fields.at("price").span.where() == "schemas/common.sd, line 3");
}

TEST_CASE_METHOD(ShopFolder, "a profile keeps the place of each of its parts") {
  write_profile("mine inherits base", R"(  onnx-model net {
    file: files/net.onnx
    input "ids:0": user
    output logits: score
  }
  second-phase { expression { onnx(net).score{d0:0} } })");
  const app::Profile profile = app::Application(path()).profile("item", "mine");
  const app::OnnxModel& model = profile.onnx_models.at("net");
  CHECK(model.file == "files/net.onnx");
  CHECK(model.inputs.at("ids:0") == "user");
  CHECK(model.outputs.at("logits") == "score");
  CHECK(model.span.text().starts_with("onnx-model net {"));
  CHECK(model.span.text().ends_with("score\n  }"));
  CHECK(profile.setting(Phase::Second, "expression")->span.text() == "onnx(net).score{d0:0}");
  CHECK(profile.last_phase() == Phase::Second);
  CHECK(profile.functions.at("scaled").parameters == Names{"value", "factor"});
  CHECK(profile.inputs.at("n").span.text() == "query(n): 10");
  CHECK(profile.constants.at("weights").file == "constants/weights.json");
}

TEST_CASE_METHOD(ShopFolder, "a child schema has its parent's profiles, constants and imports") {
  write("searchdefinitions/sale.sd", R"(search sale inherits item {
    document sale inherits item {}
    constant bias { file: constants/bias.json
                    type: tensor(k[3]) }
    rank-profile base inherits base { function two() { expression: 3 } }
    rank-profile outer { rank-profile inner inherits outer, base {} }
  })");
  write("searchdefinitions/sale/old.profile",
        "rank-profile old { constants { c { type: tensor(k{})\n value: {{k:a}:1} } } }");
  write_profile("other", "");
  const app::Application application(path());
  CHECK(application.schema_names() == Names{"brand", "common", "item", "sale"});
  CHECK(application.profile_names("sale") ==
        Names{"base", "default", "old", "other", "outer", "outer.inner", "unranked"});
  CHECK(application.schema("sale").fields.at("style").is_imported);
  const app::Profile base = application.profile("sale", "base");
  CHECK(base.functions.at("two").expression.text() == "3");
  CHECK(base.functions.contains("user"));
  CHECK(base.constants.at("bias").type == "tensor(k[3])");
  CHECK(application.profile("sale", "old").constants.at("c").literal == "{{k:a}:1}");
  // Each parent brings the schema's constant.
  check_error([&] { application.profile("sale", "outer.inner"); }, ErrorKind::BadOption, {"constant 'bias'"});
}

TEST_CASE_METHOD(ShopFolder, "a fault in a file is an error with its line, and only for who reads it") {
  const std::vector<std::pair<std::string, std::string>> faults{
      {"schema bad {\n document bad {", "line 2: expected a '}'"},
      {"schema bad {\n document bad inherits comon {} }",
       "line 2: the application has no schema 'comon'; did you mean"},
      {"schema bad {\n document bad inherits bad {} }", "line 2: 'bad' inherits or imports from itself"},
      {"schema bad {\n import field a.b as c {} }", "line 2: 'a' is no field"},
      {"schema bad {\n rank-profile p { function () {} } }", "line 2: expected a function"},
      {"schema bad { rank-profile p { inputs {\n query(a): , } } }", "line 2: expected a name"},
      {"schema bad { rank-profile p {}\n rank-profile p {} }", "line 2: profile 'p' is already defined"},
      {std::string(100, '{'), "line 1: blocks nest too deep"},
  };
  for (const auto& [source, message] : faults) {
    write("schemas/bad.sd", source);
    const app::Application application(path());
    check_error([&] { application.schema("bad"); }, ErrorKind::BadData, {"schemas/bad.sd", message});
    CHECK(application.profile("item", "base").functions.contains("two"));
  }
}

TEST_CASE_METHOD(ShopFolder,
                 "inheritance that loops or goes too deep is refused, and diamonds cost nothing") {
  const auto read = [&](const std::string& name) { return app::Application(path()).profile("item", name); };
  write_profile("a inherits b", "");
  write_profile("b inherits a", "");
  check_error([&] { read("a"); }, ErrorKind::BadOption, {"inherits itself"});
  write_profile("p0", "first-phase { expression: 1 }");
  for (int level = 1; level <= 110; ++level)
    write_profile(text("p{0} inherits p{1}, p{1}", level, level - 1), "");
  CHECK(read("p90").setting(Phase::First, "expression") != nullptr);
  check_error([&] { read("p110"); }, ErrorKind::Limit, {"100 generations"});
  check_error([&] { read("bsae"); }, ErrorKind::BadOption, {"did you mean 'base'"});
}

TEST_CASE_METHOD(ShopFolder, "query profiles give types and defaults") {
  write("search/query-profiles/types/root.xml", kUserType);
  write("search/query-profiles/default.xml", R"x(<query-profile id="default" type="root" inherits="more">
    <field name="input.query(n)"> 3 </field><field name="hits">5</field></query-profile>)x");
  write("search/query-profiles/more.xml", R"x(<query-profile id="more">
    <field name="input.query(n)">4</field><field name="ranking.features.query(z)">5</field></query-profile>)x");
  const app::QueryProfiles found = app::Application(path()).query_profiles();
  CHECK(found.inputs.at("user").type == "tensor<float>(d0[3])");
  CHECK(found.defaults == std::map<std::string, std::string>{{"n", "3"}, {"z", "5"}});

  write("search/query-profiles/more.xml", "<query-profile>\n<field></query-profile>");
  check_error([&] { app::Application(path()).query_profiles(); }, ErrorKind::BadData, {"more.xml, line 2"});
}

}  // namespace
}  // namespace onnx2expr::testing

#include <set>

#include "package/package_folder.hpp"
#include "package/read_back.hpp"

namespace onnx2expr::testing {
namespace {

std::set<std::string> long_names(const RankProfile& profile) {
  std::set<std::string> names;
  for (const RankProfile::Function& function : profile.functions) {
    if (function.expression.size() > 4000) names.insert(function.name);
  }
  return names;
}

TEST_CASE("Long functions of two models with one name differ in theirs, and the score keeps its own") {
  ProgramText inner = long_sum(600);
  inner.program.outputs.clear();
  inner.score("sum * sum");
  for (const ProgramText& text : {long_sum(600), inner}) {
    const PackageFolder app;
    const std::vector<RankProfile> profiles{app.compile(text, {.name = "m"}, {.schema = "one"}),
                                            app.compile(text, {.name = "m"}, {.schema = "two"}),
                                            text.profile(), long_sum(601).profile()};
    std::set<std::string> names;
    for (const RankProfile& profile : profiles) {
      CHECK(profile.score == "m_y");
      CHECK(package::read_back(profile).score.uses_features());
      names.insert_range(long_names(profile));
    }
    CHECK(names.size() == profiles.size());
  }
}

TEST_CASE("Short functions keep their plain names") {
  CHECK(expressions_of(long_sum(50).profile()).at("m_y").contains("sin("));
}

}  // namespace
}  // namespace onnx2expr::testing

// Each form of package, and each option of a profile, as Vespa deploys it.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "onnx2expr/onnx2expr.hpp"
#include "package/deep_models.hpp"
#include "package/programs.hpp"
#include "package/writing/package.hpp"
#include "support/files.hpp"
#include "vespa_java/judge.hpp"

namespace onnx2expr::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

constexpr std::string_view kSchema = R"(schema m {
    document m {
        field x type tensor<float>(k[3]) { indexing: attribute }
        field a type float { indexing: attribute }
    }
    rank-profile base {
        inputs {
            query(q) tensor<float>(j[2]): [1, 2]
        }
        function second_y() { expression: attribute(a) }
        first-phase { expression: second_y }
        match-features: second_y
    }
    rank-profile other {
        function one() { expression: 1 }
    }
}
)";

void write(const ProgramText& text, const ProfileOptions& options, const PackageOptions& package) {
  package::write_package(package::emit(text.program, options, package).profile, package);
}

std::map<std::string, std::string> deployed_properties(const TemporaryFolder& folder,
                                                       const std::string& profile) {
  const Deployment deployment = deploy(folder.path(), profile);
  CHECK(deployment.error == "");
  CHECK(deployment.warnings.empty());
  return deployment.properties;
}

/// Shared tensors of each cell type, a generate that peeks one, and a constant of each kind.
ProgramText mixed_program() {
  ProgramText text = small_ranker();
  text.input("s", "double")
      .weights("wide", "tensor(i[1],k[3],l[2])")
      .weights("short", "tensor<bfloat16>(n[9])");
  text.let("bytes", "cell_cast(floor(tanh(x) * 100), int8)").let("e", "exp(x * s)");
  text.output("shared", "e / reduce(e, sum) + tensor<float>(k[3])(e{k:(2 - k)}) + e{k:1}");
  text.output("bytes", "concat(bytes, bytes, k)")
      .output("double", "wide * e")
      .output("short", "short * (1 / s)");
  return text;
}

TEST_CASE("Each phase deploys with each format of constants that it can read", "[packages]") {
  const ProgramText text = mixed_program();
  for (const ConstantFormat format : {ConstantFormat::Json, ConstantFormat::Tbf}) {
    check_program(text.program, {}, {}, format);
    check_program(text.program, {.phase = Phase::Second, .rerank_count = 7}, {}, format);
    check_program(text.program, {.phase = Phase::Global, .rerank_count = 7}, {}, format);
  }
  const TemporaryFolder folder;
  write(text, {.name = "m"}, {.directory = folder.path(), .constants = ConstantFormat::JsonLz4});
  CHECK(deployed_properties(folder, "m").at("vespa.rank.firstphase") == "rankingExpression(m_y)");
}

TEST_CASE("A stateless model keeps its values", "[packages]") {
  check_program(mixed_program().program, {.stateless = true});
  check_program(small_forest().program, {.stateless = true});
}

TEST_CASE("Expressions in files of their own keep their values", "[packages]") {
  ProgramText text = small_ranker();
  text.let("sum", "x");
  for (int term = 2; term < 120; ++term) text.let("sum", "sum + sin(x * " + std::to_string(term) + ")");
  text.output("long", "sum");
  const TemporaryFolder folder;
  const RankProfile profile = package::emit(text.program, {}, {.directory = folder.path()}).profile;
  REQUIRE(profile.text().contains(".expression"));
  check_program(text.program);
  check_program(text.program, {.stateless = true});
}

TEST_CASE("Profiles that share the file of a constant deploy", "[packages]") {
  for (const ConstantFormat format : {ConstantFormat::Json, ConstantFormat::Tbf}) {
    const TemporaryFolder folder;
    write(small_ranker(), {.name = "m"}, {.directory = folder.path(), .constants = format});
    write(small_ranker(), {.name = "twin"}, {.directory = folder.path(), .schema = "m", .constants = format});
    write(small_ranker(), {.name = "other"}, {.directory = folder.path(), .constants = format});
    CHECK(deployed_properties(folder, "twin").contains("rankingExpression(twin_y).rankingScript"));
  }
}

TEST_CASE("A profile with inline constants deploys as it is printed", "[packages]") {
  const TemporaryFolder folder;
  write(mixed_program(), {.name = "m"}, {.directory = folder.path()});
  write_file(folder / "schemas/m/printed.profile",
             package::emit(mixed_program().program, {.name = "printed"}).profile.text());
  CHECK(deployed_properties(folder, "printed").contains("constant(printed_c1).value"));
}

TEST_CASE("Models join an application, and keep what they inherit", "[packages]") {
  const TemporaryFolder folder;
  write(small_ranker(), {.name = "m"}, {.directory = folder.path()});
  write_file(folder / "schemas/m.sd", kSchema);
  const PackageOptions package{.directory = folder.path(), .schema = "m"};
  ProgramText ranker = small_ranker(2);
  ranker.program.match_features.emplace_back("/fc/MatMul", ranker.parse("reduce(x * w, sum, k)"));
  write(ranker, {.name = "second", .phase = Phase::Second, .rerank_count = 7, .inherits = {"base", "other"}},
        package);
  ProgramText trees = small_forest();
  trees.program.match_features.emplace_back("rounded", trees.values["r"]);
  write(trees, {.name = "trees", .inherits = {"default"}}, package);
  write(small_forest(), {.name = "whole"}, {.directory = folder.path()});
  write(small_ranker(), {.name = "served", .stateless = true}, {.directory = folder.path()});

  const auto second = deployed_properties(folder, "second");
  CHECK(second.at("vespa.rank.firstphase") == "rankingExpression(second_y)");
  CHECK(second.at("rankingExpression(second_y).rankingScript") == "attribute(a)");
  CHECK(second.at("vespa.rank.secondphase") == "rankingExpression(second_y_2)");
  CHECK(second.at("vespa.hitcollector.heapsize") == "7");
  CHECK(second.contains("query(q)"));
  CHECK_THAT(second.at("vespa.match.feature"),
             ContainsSubstring("second_y") && ContainsSubstring("second_fc_MatMul"));
  CHECK(deployed_properties(folder, "trees").at("vespa.eval.use_fast_forest") == "true");
  CHECK(deployed_properties(folder, "whole").contains("vespa.rank.firstphase"));
  CHECK(deployed_properties(folder, "served").contains("rankingExpression(served_y).rankingScript"));
}

TEST_CASE("A 200-layer MLP and a 12-layer transformer deploy, and keep their values", "[packages]") {
  for (const std::string& model : {deep_mlp(200), deep_transformer(12)}) {
    for (const bool optimize : {false, true}) {
      const TemporaryFolder folder;
      const PackageOptions package{.directory = folder.path()};
      // Compiling checks the program against ONNX Runtime.
      const Program program =
          compile_bytes(model, {.model = {.optimize = optimize, .onnx = OnnxUse::Never}, .package = package});
      program.write(package);
      Example example;
      const NamedTensors sample = program.sample_inputs();
      for (const RankProfile::Input& input : program.profile().inputs)
        example.inputs.push_back(sample.at(input.onnx));
      example.outputs = program.evaluate(example.inputs).outputs;
      check_package(folder.path(), {example}, {.relative = 1e-4, .absolute = 1e-5});
    }
  }
}

TEST_CASE("A new schema has a field for each kind of feature", "[packages]") {
  ProgramText text;
  text.input("a", "double", "bm25(title)").input("b", "double", "log(1 + attribute(clicks)) * query(boost)");
  text.input("c", "double", "attribute(colour)")
      .input("d", "double", "query(country)")
      .input("input", "double");
  text.program.inputs[2].element_type = text.program.inputs[3].element_type = ElementType::String;
  text.program.inputs[4].element_type = ElementType::Bool;
  const TemporaryFolder folder;
  write(text.score(R"(a + b + (c == "red") + (d == "no") + input)"), {.name = "m"},
        {.directory = folder.path()});
  CHECK(deployed_properties(folder, "m").contains("rankingExpression(m_feature1).rankingScript"));
}

}  // namespace
}  // namespace onnx2expr::testing

#include "vespa_java/judge.hpp"

#include <catch2/catch_test_macros.hpp>
#include <cstdlib>

#include "eval/evaluator.hpp"
#include "ir/walk.hpp"
#include "package/emit.hpp"
#include "package/read_back.hpp"
#include "package/writing/package.hpp"
#include "support/files.hpp"
#include "verify/sample.hpp"
#include "vespa/parse.hpp"
#include "vespa/print.hpp"
#include "vespa_java/jvm.hpp"

namespace onnx2expr::testing {
namespace {

Deployment deployment_in(const judge::Answer& answer) {
  return {.error = answer.error(),
          .warnings = {answer.warnings().begin(), answer.warnings().end()},
          .properties = {answer.properties().begin(), answer.properties().end()}};
}

judge::Request request_for(const std::string& directory, const std::string& profile) {
  judge::Request request;
  request.set_directory(directory);
  request.set_profile(profile);
  return request;
}

void add_document(const std::vector<FeatureValue>& values, judge::Request& request) {
  auto& document = *request.add_documents()->mutable_by_name();
  for (const FeatureValue& value : values) {
    document[value.feature].set_type(value.type);
    document[value.feature].mutable_cells()->Assign(value.cells.begin(), value.cells.end());
  }
}

void check_java_values(const RankProfile& profile, const judge::Values& values, const Example& example,
                       verify::Tolerance tolerance) {
  INFO("in Vespa's Java evaluator");
  for (std::size_t i = 0; i < profile.outputs.size(); ++i) {
    const RankProfile::Output& output = profile.outputs[i];
    if (output.function.empty()) continue;
    const auto& cells = values.by_name().at(output.function).cells();
    CHECK(output_difference(output, {cells.begin(), cells.end()}, example.outputs.at(i), tolerance) == "");
  }
}

/// The profile with the expressions and the inline constants that content nodes get.
RankProfile as_deployed(RankProfile profile, const std::map<std::string, std::string>& properties) {
  for (RankProfile::Function& function : profile.functions) {
    const std::string feature = "rankingExpression(" + function.name + ")";
    const auto type = properties.find(feature + ".type");
    INFO(feature);
    CHECK((type == properties.end() ? "double" : type->second) == function.type);
    function.expression = properties.at(feature + ".rankingScript");
  }
  for (RankProfile::Constant& constant : profile.constants) {
    const auto literal = properties.find(constant.feature + ".value");
    if (literal == properties.end()) continue;
    ir::Pool pool;
    constant.value = eval::evaluate(vespa::parse(pool, literal->second));
  }
  return profile;
}

void check_rewritten_text(const RankProfile& deployed, const std::vector<Example>& examples,
                          const judge::Answer& answer, verify::Tolerance tolerance) {
  INFO("in our evaluator, on the text that deployment wrote");
  const eval::Evaluator evaluator(package::read_back(deployed));
  for (std::size_t document = 0; document < examples.size(); ++document) {
    const eval::Results results = evaluator.run(examples[document].inputs, 1);
    for (std::size_t i = 0; i < results.outputs.size(); ++i) {
      const RankProfile::Output& output = deployed.outputs[i];
      const std::vector<double> cells = verify::numbers_of(results.outputs[i], output.labels);
      CHECK(output_difference(output, cells, examples[document].outputs.at(i), tolerance) == "");
    }
    if (deployed.score.empty() || answer.results().empty()) continue;
    const double java_score =
        answer.results(static_cast<int>(document)).by_name().at(deployed.score).cells(0);
    CAPTURE(java_score, results.scores.at(0));
    CHECK(tolerance.allows(results.scores.at(0), java_score));
  }
}

/// Java's concat pairs each cell of one side with each row of the other, and takes minutes on a large tensor.
double pairs_in(ir::Expr concat) {
  const auto rows = [&](ir::Expr side) {
    const ir::Type& type = side.type();
    const std::int64_t length = type.has(concat.name()) ? type.size_of(concat.name()) : 1;
    return static_cast<double>(type.cell_count()) / static_cast<double>(length);
  };
  return rows(concat[0]) * rows(concat[1]) * static_cast<double>(concat.type().size_of(concat.name()));
}

bool is_too_slow_for_java(const ir::Program& program) {
  constexpr double kMostPairs = 1e7;
  if (std::getenv("ONNX2EXPR_JAVA_EVALUATES_ALL") != nullptr) return false;

  std::vector<ir::Expr> roots;
  for (const ir::Output& output : program.outputs) {
    if (output.value) roots.push_back(output.value);
  }
  double pairs = 0;
  for (const ir::Expr node : ir::postorder(roots)) {
    if (node.is(ir::Kind::Concat)) pairs += pairs_in(node);
    // Java gets a join for the extreme of a pair.
    if (node.is(ir::Kind::Reduce) && vespa::is_faster_for_cpp(node) && node[0].is(ir::Kind::Concat))
      pairs -= pairs_in(node[0]);
  }
  return pairs > kMostPairs;
}

}  // namespace

Deployment deploy(const std::string& directory, const std::string& profile) {
  return deployment_in(ask_vespa(request_for(directory, profile)));
}

double global_phase_score(const std::string& directory, const std::string& profile,
                          const std::vector<FeatureValue>& document) {
  const std::string function = "globalphase";
  judge::Request request = request_for(directory, profile);
  request.add_functions(function);
  add_document(document, request);
  const judge::Answer answer = ask_vespa(request);
  REQUIRE(answer.error() == "");
  return answer.results(0).by_name().at(function).cells(0);
}

void check_package(const std::string& directory, const std::vector<Example>& examples,
                   verify::Tolerance tolerance, const std::string& name) {
  const package::StoredModel stored = package::read_package(directory, name);
  const RankProfile& profile = stored.profile;
  judge::Request request = request_for(directory, profile.name);
  for (const std::string& function : result_functions(profile)) request.add_functions(function);
  if (is_too_slow_for_java(stored.program)) {
    WARN("left out of Java's evaluator, whose concat takes quadratic time");
  } else {
    for (const Example& example : examples) add_document(feature_values(profile, example.inputs), request);
  }

  const judge::Answer answer = ask_vespa(request);
  const Deployment deployment = deployment_in(answer);
  CHECK(deployment.warnings == std::vector<std::string>{});
  CHECK(deployment.error == "");
  if (!deployment.error.empty()) return;

  for (int document = 0; document < answer.results_size(); ++document) {
    check_java_values(profile, answer.results(document), examples[static_cast<std::size_t>(document)],
                      tolerance);
  }
  // A stateless model never reaches a content node.
  if (profile.stateless) return;
  CHECK_NOTHROW(
      check_rewritten_text(as_deployed(profile, deployment.properties), examples, answer, tolerance));
}

void check_program(const ir::Program& program, const ProfileOptions& options,
                   std::vector<std::vector<Tensor>> documents, ConstantFormat constants) {
  if (documents.empty()) {
    const io::Documents seeded = verify::sample_documents(program, 3, 0);
    for (std::int64_t i = 0; i < seeded.count; ++i) {
      documents.push_back(verify::document_at(program.inputs, seeded, i));
    }
  }
  const eval::Evaluator evaluator(program);
  std::vector<Example> examples;
  for (const std::vector<Tensor>& inputs : documents)
    examples.push_back({inputs, evaluator.run(inputs, 1).outputs});

  const TemporaryFolder folder;
  const PackageOptions package{.directory = folder / "package", .constants = constants};
  package::write_package(package::emit(program, options, package).profile, package);
  check_package(package.directory, examples, {.relative = 1e-5, .absolute = 1e-6});
}

}  // namespace onnx2expr::testing

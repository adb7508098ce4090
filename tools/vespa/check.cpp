#include "check.hpp"

#include <array>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <functional>

#include "deployed.hpp"
#include "io/data/data.hpp"
#include "node/cases.hpp"
#include "onnx/load/file.hpp"
#include "onnx/ops/ops.hpp"
#include "onnx2expr/onnx2expr.hpp"
#include "opt/optimize.hpp"
#include "package/application.hpp"
#include "package/emit.hpp"
#include "package/writing/package.hpp"
#include "support/files.hpp"
#include "support/peer.hpp"
#include "support/tree_documents.hpp"
#include "tensor/fail.hpp"
#include "trainers/samples.hpp"
#include "verify/onnx_runtime.hpp"
#include "verify/probes.hpp"
#include "verify/survey.hpp"
#include "vespa/target.hpp"

namespace onnx2expr::in_vespa {
namespace {

using testing::Example;

constexpr std::int64_t kSeededDocuments = 64;

class Tally {
 public:
  /// `run` throws to report a fault.
  void attempt(const std::string& name, const std::function<void()>& run) {
    ++runs_;
    try {
      run();
    } catch (const std::exception& error) {
      ++faults_;
      fmt::println("{}: {:.2000}", name, error.what());
      std::fflush(stdout);
    }
  }

  /// `run` says whether the program has parts for onnx(). It does not count otherwise.
  void attempt_with_parts(const std::string& name, const std::function<bool()>& run) {
    bool has_parts = true;
    attempt(name + " with onnx()", [&] { has_parts = run(); });
    has_parts ? ++with_parts_ : --runs_;
  }

  bool report(int cases, std::string_view kind) const {
    fmt::println("{} {}: {} of {} programs are right in Vespa's C++ evaluator; {} use onnx()", cases, kind,
                 runs_ - faults_, runs_, with_parts_);
    return faults_ == 0 && runs_ > 0;
  }

 private:
  int runs_ = 0;
  int faults_ = 0;
  int with_parts_ = 0;
};

void compare(RankProgram& program, const RankProfile& profile, const std::vector<Example>& examples,
             verify::Tolerance tolerance, std::string_view engine) {
  for (std::size_t document = 0; document < examples.size(); ++document) {
    program.start_query(document);
    const std::map<std::string, Value> values = program.evaluate(document);
    for (std::size_t i = 0; i < profile.outputs.size(); ++i) {
      const RankProfile::Output& output = profile.outputs[i];
      if (output.function.empty()) continue;
      const std::string difference = testing::output_difference(output, values.at(output.function).cells,
                                                                examples[document].outputs.at(i), tolerance);
      if (!difference.empty()) fail(ErrorKind::Mismatch, "{}document {}: {}", engine, document, difference);
    }
    for (const RankProfile::Function& function : profile.functions) {
      const auto value = values.find(function.name);
      if (value != values.end() && value->second.type != function.type) {
        fail(ErrorKind::Mismatch, "{} is a {}, expected {}", function.name, value->second.type,
             function.type);
      }
    }
  }
}

/// Runs a written package as deployed, and its forests in each of the other engines too.
void check_package(const RankProfile& profile, const std::string& directory,
                   const std::vector<Example>& examples, verify::Tolerance tolerance,
                   bool every_tree_engine) {
  Documents documents;
  for (const Example& example : examples) documents.push_back(example.inputs);
  const ProfileConfig config = config_of(profile, directory, documents);
  const auto run = [&](TreeEngine engine, std::string_view label) {
    RankProgram program(config, testing::result_functions(profile), engine);
    compare(program, profile, examples, tolerance, label);
  };
  run(TreeEngine::AsDeployed, "");
  if (!every_tree_engine) return;
  run(TreeEngine::Vm, "in the tree VM, ");
  run(TreeEngine::Llvm, "in LLVM, ");
}

/// Three sets of test data take few of a model's branches. `compile` compares our evaluator with ONNX
/// Runtime, so our evaluator's values serve as the reference on more documents.
void add_seeded_examples(const Program& program, std::vector<Example>& examples) {
  for (std::int64_t seed = 0; seed < kSeededDocuments; ++seed) {
    const NamedTensors sampled = program.sample_inputs(1, static_cast<std::uint64_t>(seed));
    Example& example = examples.emplace_back();
    for (const RankProfile::Input& input : program.profile().inputs)
      example.inputs.push_back(sampled.at(input.onnx));
    example.outputs = program.evaluate(example.inputs, 1).outputs;
  }
}

/// Without parts, the program for `OnnxUse::Auto` is the one that is checked for `Never`.
bool check_model(const testing::ModelCase& model, bool optimize, OnnxUse onnx, ConstantFormat constants) {
  const testing::TemporaryFolder folder;
  const PackageOptions package{.directory = folder.path(), .constants = constants};
  ModelOptions options = model.options_with_query();
  options.optimize = optimize;
  options.onnx = onnx;
  const Program program =
      compile(model.path(), {.model = options, .package = package, .verify = false, .limits_time = false});
  const RankProfile& profile = program.profile();
  if (onnx == OnnxUse::Auto && profile.parts.empty()) return false;
  program.write(package);

  std::vector<Example> examples = testing::examples_of(model, profile);
  add_seeded_examples(program, examples);
  const bool has_forest = profile.properties.contains(package::kFastForestProperty);
  check_package(profile, folder.path(), examples, testing::tolerance_of(model), has_forest && optimize);
  return true;
}

/// Feeds a tree model's probes as scalar features, each a double that barely rounds to its float.
void check_probes(const testing::ModelCase& model) {
  const load::Model loaded = load::load_file(model.path());
  const ir::Program plain = ops::lower(loaded, model.options);
  const io::Documents probes = verify::probe_documents(plain);
  if (probes.count == 0) fail(ErrorKind::Unsupported, "no tree reads the input cell by cell");

  const ir::Input& input = plain.inputs[0];
  const verify::OnnxRuntime runtime(loaded);
  const io::Documents doubles{probes.count, {testing::farthest_doubles(probes.inputs[0])}};
  std::vector<Example> examples;
  for (std::int64_t i = 0; i < probes.count; ++i) {
    const Tensor floats = verify::document_at(plain.inputs, probes, i).front();
    examples.push_back({verify::document_at(plain.inputs, doubles, i), runtime.run({{input.name, floats}})});
  }

  ModelOptions options = model.options;
  options.onnx = OnnxUse::Never;
  for (std::int64_t column = 0; column < cell_count(input.shape); ++column) {
    options.features[input.name].push_back(text("attribute(column{})", column));
  }
  const testing::TemporaryFolder folder;
  const PackageOptions package{.directory = folder.path()};
  const Program program = compile(model.path(), {.model = options, .package = package, .verify = false});
  program.write(package);
  check_package(program.profile(), folder.path(), examples, testing::tolerance_of(model), true);
}

bool is_forest_of_floats(const testing::ModelCase& model) {
  const load::Graph graph = load::load_file(model.path()).graph;
  return load::any_node(graph, verify::is_tree) && graph.inputs.size() == 1 &&
         graph.inputs[0].element_type == ElementType::Float;
}

void check_node_test(const testing::NodeCase& test, const ir::Program& program) {
  const testing::TemporaryFolder folder;
  const PackageOptions package{.directory = folder.path()};
  const RankProfile profile = package::emit(program, {}, package).profile;
  package::write_package(profile, package);
  check_package(profile, folder.path(), {{test.inputs, test.expected}}, {test.relative, test.absolute},
                profile.properties.contains(package::kFastForestProperty));
}

/// A test that no expressions state may be refused with onnx() too, as one with sequences at its edges is.
bool check_node_test_with_parts(const testing::NodeCase& test) {
  const testing::TemporaryFolder folder;
  const PackageOptions package{.directory = folder.path()};
  std::optional<Program> program;
  try {
    program = compile(test.model_path, {.model = test.options, .package = package, .verify = false});
  } catch (const Error&) {
    if (test.program) throw;
    return false;
  }
  const RankProfile& profile = program->profile();
  if (profile.parts.empty()) return false;
  program->write(package);
  const testing::ModelCase files{.folder = std::filesystem::path(test.model_path).parent_path()};
  check_package(profile, folder.path(), testing::examples_of(files, profile), {test.relative, test.absolute},
                false);
  return true;
}

/// The rows of a table, each with its column `expected` as the only output.
std::vector<Example> examples_in(const std::string& table, const RankProfile& profile) {
  std::vector<Example> examples;
  const auto take = [&](const io::Rows& rows) {
    for (std::int64_t row = 0; row < rows.documents.count; ++row) {
      const double score = rows.expected_scores.at(static_cast<std::size_t>(row));
      Example& example = examples.emplace_back();
      for (const Tensor& column : rows.documents.inputs)
        example.inputs.push_back(io::cells_from(column, row, {1}));
      example.outputs = {Tensor::from_doubles(ElementType::Double, {1}, {score})};
    }
  };
  io::read_data(io::Signature(profile), {.paths = {table}, .expect = "expected"}, io::Values::OfVespa, 1,
                take);
  return examples;
}

void check_trainer_file(const std::filesystem::path& file, bool optimize) {
  // Above the error of the trainer's own sums of floats.
  constexpr double kError = 1e-5;
  const testing::TemporaryFolder folder;
  const PackageOptions package{.directory = folder.path()};
  const Program program =
      compile(file, {.model = {.optimize = optimize}, .package = package, .verify = false});
  program.write(package);
  const std::vector<Example> examples = examples_in(file.parent_path() / "rows.csv", program.profile());
  if (examples.empty()) fail(ErrorKind::BadData, "there are no rows");
  double sizes = 0;
  for (const Example& example : examples) sizes += std::fabs(example.outputs[0].to_doubles()[0]);
  const verify::Tolerance tolerance{kError, kError * sizes / static_cast<double>(examples.size())};
  check_package(program.profile(), folder.path(), examples, tolerance, true);
}

}  // namespace

bool check_models(const std::string& folder, const std::string& filter) {
  // The plain programs take turns with the other formats, so that Vespa's loader reads all three.
  constexpr std::array kOtherFormats{ConstantFormat::Tbf, ConstantFormat::JsonLz4};
  Tally tally;
  int cases = 0;
  for (const testing::ModelCase& model : testing::model_cases(folder)) {
    if (!model.name.contains(filter)) continue;
    const ConstantFormat other_format =
        kOtherFormats[static_cast<std::size_t>(cases++) % kOtherFormats.size()];
    tally.attempt(model.name + " at -O0", [&] { check_model(model, false, OnnxUse::Never, other_format); });
    tally.attempt(model.name, [&] { check_model(model, true, OnnxUse::Never, ConstantFormat::Json); });
    tally.attempt_with_parts(model.name,
                             [&] { return check_model(model, true, OnnxUse::Auto, other_format); });
    if (is_forest_of_floats(model))
      tally.attempt(model.name + " at its thresholds", [&] { check_probes(model); });
  }
  return tally.report(cases, "models");
}

bool check_node_tests(const std::string& filter) {
  Tally tally;
  int cases = 0;
  for (const std::string& name : testing::node_test_names()) {
    if (!name.contains(filter)) continue;
    const testing::NodeCase test = testing::lower_node_test(name);
    ++cases;
    tally.attempt_with_parts(name, [&] { return check_node_test_with_parts(test); });
    if (!test.program) continue;  // The test suite sees to it that none in scope is refused.
    tally.attempt(name + " at -O0", [&] { check_node_test(test, *test.program); });
    tally.attempt(name, [&] { check_node_test(test, opt::optimize(*test.program, *vespa::content_node())); });
  }
  return tally.report(cases, "node tests");
}

bool check_trainer_files(const std::string& folder, const std::string& filter) {
  Tally tally;
  int cases = 0;
  for (const std::filesystem::path& file : testing::trainer_files(folder)) {
    const std::string name = file.lexically_relative(folder);
    if (!name.contains(filter)) continue;
    ++cases;
    tally.attempt(name + " at -O0", [&] { check_trainer_file(file, false); });
    tally.attempt(name, [&] { check_trainer_file(file, true); });
  }
  return tally.report(cases, "trainers' files");
}

}  // namespace onnx2expr::in_vespa

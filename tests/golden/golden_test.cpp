#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <filesystem>
#include <random>
#include <ranges>

#include "onnx/load/file.hpp"
#include "onnx/ops/ops.hpp"
#include "opt/optimize.hpp"
#include "opt/trace.hpp"
#include "support/files.hpp"
#include "support/models.hpp"
#include "vespa/target.hpp"

// Each folder under tests/golden/cases has a model in ONNX's text syntax, and the profiles that it gives.
// tests/golden/architectures has larger models, each beside its optimized profile.
// After a change that is meant to alter them: ONNX2EXPR_UPDATE_GOLDEN=1 tools/dev test -R golden
namespace onnx2expr::testing {
namespace {

void check_golden(const std::string& path, const std::string& profile) {
  if (std::getenv("ONNX2EXPR_UPDATE_GOLDEN") != nullptr) write_file(path, profile);
  INFO(path << " differs. If that is meant, run: ONNX2EXPR_UPDATE_GOLDEN=1 tools/dev test -R golden");
  CHECK(profile == read_file(path));
}

void check_rules_settle(const std::string& model, const ModelOptions& options) {
  opt::Trace trace;
  opt::optimize(ops::lower(load::load_bytes(model), options), *vespa::content_node(), &trace);
  CHECK(trace.caps == std::vector<std::string>());
}

TEST_CASE("Small models give the recorded profiles, whose text computes ONNX Runtime's values") {
  int cases = 0;
  for (const std::filesystem::path& folder : std::filesystem::directory_iterator("tests/golden/cases")) {
    ++cases;
    DYNAMIC_SECTION(folder.filename().string()) {
      const std::string model = model_from_text(read_file(folder / "model.onnxtxt"));
      check_golden(folder / "plain.profile", profile_text(model, {.optimize = false}));
      check_golden(folder / "optimized.profile", profile_text(model));
      check_matches_onnx_runtime(model);
      check_rules_settle(model, {});
    }
  }
  CHECK(cases > 0);
}

/// Small multiples of 1/32, or whole numbers. Folding them rounds nothing, so every processor gives one text.
Tensor seeded_weights(const load::ValueInfo& declared, std::minstd_rand& random) {
  const ElementType type = declared.element_type.value_or(ElementType::Float);
  Shape shape;
  for (const load::DeclaredSize& axis : declared.shape.value_or(std::vector<load::DeclaredSize>()))
    shape.push_back(axis.size.value_or(1));
  std::vector<double> cells(cell_count(shape));
  for (double& cell : cells) cell = (static_cast<double>(random() % 31) - 15) / (is_floating(type) ? 32 : 1);
  return Tensor::from_doubles(type, shape, cells);
}

struct Architecture {
  std::string model;
  ModelOptions options;
};

/// Inputs named "*.weight" and "*.bias" become initializers, and those named "query*" come from the query.
Architecture architecture_from(const std::string& source) {
  const load::Model without_weights = load::load_bytes(model_from_text(source));
  std::minstd_rand random(without_weights.graph.nodes.size());
  Tensors weights;
  ModelOptions options;
  for (const load::ValueInfo& input : without_weights.graph.inputs) {
    if (input.name.ends_with(".weight") || input.name.ends_with(".bias")) {
      weights.emplace(input.name, seeded_weights(input, random));
    } else if (input.name.starts_with("query")) {
      options.inputs[input.name].feature = "query(" + input.name + ")";
    }
  }
  return {model_from_text(source, weights), options};
}

/// Leaves each declared constant its name and its type.
std::string without_weights(std::string_view profile) {
  std::string kept;
  for (const auto letters : std::views::split(profile, '\n')) {
    const std::string_view line(letters);
    const bool is_constant = line.starts_with("        constant(");
    kept.append(is_constant ? line.substr(0, line.find(": [")) : line).append("\n");
  }
  kept.pop_back();
  return kept;
}

TEST_CASE("Real architectures give the recorded profiles, whose text computes ONNX Runtime's values") {
  int cases = 0;
  for (std::filesystem::path file : std::filesystem::directory_iterator("tests/golden/architectures")) {
    if (file.extension() != ".onnxtxt") continue;
    ++cases;
    DYNAMIC_SECTION(file.stem().string()) {
      const auto [model, options] = architecture_from(read_file(file));
      check_golden(file.replace_extension(".profile"), without_weights(profile_text(model, options)));
      check_matches_onnx_runtime(model, {}, options);
      check_rules_settle(model, options);
    }
  }
  CHECK(cases >= 12);
}

}  // namespace
}  // namespace onnx2expr::testing

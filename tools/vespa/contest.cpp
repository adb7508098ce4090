#include "contest.hpp"

#include <algorithm>

#include "emit/package.hpp"
#include "emit/read_back.hpp"
#include "patch_model.hpp"
#include "support/peer.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::vespa {
namespace {

constexpr const char* kBaseline = "baseline";

Program compile_into(const std::string& directory, const testing::ModelCase& model, bool bind_query,
                     bool optimize) {
  ModelOptions options = bind_query ? model.options_with_query() : model.options;
  options.optimize = optimize;
  // A multi-output model implies no score.
  options.score = model.score_output + ":0";
  // Vespa loads this format fastest; the values are the same.
  const PackageOptions package{.directory = directory, .constants = ConstantFormat::Tbf};
  Program program = compile(model.path(), {.model = options, .package = package, .verify = false});
  program.write(package);
  return program;
}

bool is_query(const RankProfile::Input& input) { return input.features.front().starts_with("query("); }

/// The type that `onnx()` takes with the least conversion.
std::string whole_type(const RankProfile::Input& input) {
  const bool is_wide = byte_size(input.element_type) == 8 || input.element_type == ElementType::Int32;
  std::string dimensions;
  for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
    dimensions += text("{}d{}[{}]", axis == 0 ? "" : ",", axis, input.shape[axis]);
  }
  return text("tensor{}({})", is_wide ? "" : "<float>", dimensions);
}

}  // namespace

Contestant::Contestant(const testing::ModelCase& model, bool bind_query, bool optimize)
    : model_(model), program_(compile_into(folder_.path(), model, bind_query, optimize)) {
  const RankProfile& profile = program_.profile();
  output_ = *std::ranges::find(profile.outputs, model.score_output, &RankProfile::Output::onnx);
  timed_function_ = cell_count(output_.shape) == 1 ? profile.score : output_.function;

  std::set<std::string> query_inputs;
  for (const RankProfile::Input& input : profile.inputs) {
    if (is_query(input)) query_inputs.insert(input.onnx);
  }
  documents_ = sample_documents(emit::read_back(profile), query_inputs);
  ours_ = std::make_unique<RankProgram>(config_of(profile, folder_.path(), documents_),
                                        std::vector{timed_function_});
}

ProfileConfig Contestant::baseline_config(const std::string& file) const {
  ProfileConfig config;
  ProfileConfig::OnnxModel& onnx = config.onnx_models["m"];
  onnx.file = file;
  const std::vector<RankProfile::Input>& inputs = program_.profile().inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::string name = text("{}(input{})", is_query(inputs[i]) ? "query" : "attribute", i);
    onnx.features[inputs[i].onnx] = name;
    Feature& feature = config.features[name];
    feature.type = whole_type(inputs[i]);
    for (const std::vector<Tensor>& document : documents_) feature.values.push_back(document[i].to_doubles());
  }
  for (const RankProfile::Output& output : program_.profile().outputs) {
    onnx.outputs[output.onnx] = output.onnx == output_.onnx ? "out" : text("other{}", onnx.outputs.size());
  }
  config.functions[kBaseline] = cell_count(output_.shape) == 1 ? "reduce(onnx(m).out,sum)" : "onnx(m).out";
  return config;
}

std::unique_ptr<RankProgram> Contestant::make_baseline() {
  const auto load = [&](const std::string& file) {
    return std::make_unique<RankProgram>(baseline_config(file), std::vector<std::string>{kBaseline});
  };
  std::unique_ptr<RankProgram> baseline;
  try {
    baseline = load(model_.path());
  } catch (const std::runtime_error&) {
    std::vector<Shape> shapes;
    for (const RankProfile::Output& output : program_.profile().outputs) shapes.push_back(output.shape);
    const std::string patched = folder_.path() + "/patched.onnx";
    emit::write_file(patched, patch_for_vespa(model_.path(), shapes));
    baseline = load(patched);
    is_patched_ = true;
  }
  check_agreement(*baseline);
  return baseline;
}

void Contestant::check_agreement(RankProgram& baseline) {
  std::vector<double> actual;
  std::vector<double> expected;
  for (std::size_t document = 0; document < documents_.size(); ++document) {
    actual.append_range(ours_->evaluate(document).at(timed_function_).cells);
    expected.append_range(baseline.evaluate(document).at(kBaseline).cells);
  }
  const verify::Tolerance tolerance = testing::tolerance_of(model_);
  const double usual_size = verify::usual_size(expected);
  for (std::size_t cell = 0; cell < expected.size(); ++cell) {
    if (tolerance.allows(actual.at(cell), expected[cell], usual_size)) continue;
    fail(ErrorKind::Mismatch, "document {}: {}, but onnx() gives {}",
         cell * documents_.size() / expected.size(), actual[cell], expected[cell]);
  }
}

}  // namespace onnx2expr::vespa

#include "contest.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "io/transaction.hpp"
#include "onnx/load/file.hpp"
#include "package/read_back.hpp"
#include "patch_model.hpp"
#include "support/peer.hpp"
#include "tensor/fail.hpp"
#include "verify/compare.hpp"
#include "verify/onnx_runtime.hpp"

namespace onnx2expr::in_vespa {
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

/// The type that `onnx()` takes with the least conversion.
std::string whole_type(const RankProfile::Input& input) {
  const bool is_wide = byte_size(input.element_type) == 8 || input.element_type == ElementType::Int32;
  std::string dimensions;
  for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
    dimensions += text("{}d{}[{}]", axis == 0 ? "" : ",", axis, input.shape[axis]);
  }
  return text("tensor{}({})", is_wide ? "" : "<float>", dimensions);
}

/// ONNX Runtime logs a page of advice for each model that it loads.
class MutedErrorStream {
 public:
  MutedErrorStream() {
    const int nowhere = open("/dev/null", O_WRONLY);
    dup2(nowhere, STDERR_FILENO);
    close(nowhere);
  }
  ~MutedErrorStream() {
    dup2(saved_, STDERR_FILENO);
    close(saved_);
  }

 private:
  int saved_ = dup(STDERR_FILENO);
};

}  // namespace

std::string first_difference(const std::vector<double>& actual, const std::vector<double>& expected,
                             verify::Tolerance tolerance) {
  verify::Tally tally("", std::ssize(expected), tolerance);
  tally.calibrate(expected);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (!tally.allows(actual.at(i), expected[i])) {
      return text("value {} is {}, but ONNX Runtime gives {}", i, actual[i], expected[i]);
    }
  }
  return "";
}

std::unique_ptr<RankProgram> load_quietly(const ProfileConfig& config, const std::string& result) {
  const MutedErrorStream muted;
  return std::make_unique<RankProgram>(config, std::vector{result});
}

Contestant::Contestant(const testing::ModelCase& model, bool bind_query, bool optimize, bool near_thresholds)
    : model_(model), program_(compile_into(folder_.path(), model, bind_query, optimize)) {
  const RankProfile& profile = program_.profile();
  output_ = *std::ranges::find(profile.outputs, model.score_output, &RankProfile::Output::onnx);
  timed_function_ = cell_count(output_.shape) == 1 ? profile.score : output_.function;

  std::set<std::string> query_inputs;
  for (const RankProfile::Input& input : profile.inputs) {
    if (is_query(input)) query_inputs.insert(input.onnx);
  }
  documents_ = sample_documents(package::read_back(profile), query_inputs, near_thresholds);
  ours_ = std::make_unique<RankProgram>(config_of(profile, folder_.path(), documents_),
                                        std::vector{timed_function_, profile.score});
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

std::unique_ptr<RankProgram> Contestant::load_baseline(const load::Model& model) {
  const auto load = [&](const std::string& file) { return load_quietly(baseline_config(file), kBaseline); };
  // Vespa throws on the other things that it cannot load, but crashes on an output that is no tensor.
  const auto is_tensor = [](const load::ValueInfo& output) { return output.element_type.has_value(); };
  if (std::ranges::all_of(model.graph.outputs, is_tensor)) {
    try {
      return load(model.path);
    } catch (const std::runtime_error&) {
      // If the patch does not help, the second attempt reports why.
    }
  }
  std::vector<Shape> shapes;
  for (const RankProfile::Output& output : program_.profile().outputs) shapes.push_back(output.shape);
  const std::string patched = folder_.path() + "/patched.onnx";
  io::write_files(folder_.path(), {{"patched.onnx", patch_for_vespa(model.path, shapes)}});
  remarks_ += " patched";
  return load(patched);
}

std::vector<double> Contestant::values_of(RankProgram& program, const std::string& function) const {
  std::vector<double> values;
  for (std::size_t document = 0; document < documents_.size(); ++document) {
    values.append_range(program.evaluate(document).at(function).cells);
  }
  return values;
}

std::vector<double> Contestant::onnx_runtime_values(const load::Model& model) const {
  const verify::OnnxRuntime runtime(model, {output_.onnx});
  std::vector<double> values;
  for (const std::vector<Tensor>& document : documents_) {
    NamedTensors inputs;
    for (std::size_t i = 0; i < document.size(); ++i) inputs[program_.profile().inputs[i].onnx] = document[i];
    values.append_range(runtime.run(inputs).front().to_doubles());
  }
  return values;
}

std::unique_ptr<RankProgram> Contestant::make_baseline() {
  const load::Model model = load::load_file(model_.path());
  const verify::Tolerance tolerance = testing::tolerance_of(model_);
  std::unique_ptr<RankProgram> baseline = load_baseline(model);
  const std::vector<double> actual = values_of(*ours_, timed_function_);
  std::string difference = first_difference(actual, values_of(*baseline, kBaseline), tolerance);
  if (!difference.empty() && testing::is_quantized(model.graph)) {
    // On x86 without VNNI, ONNX Runtime's byte products overflow unless told not to, which Vespa does not do.
    difference = first_difference(actual, onnx_runtime_values(model), tolerance);
    remarks_ += " onnx()-overflows";
  }
  if (!difference.empty()) fail(ErrorKind::Mismatch, "{}", difference);
  return baseline;
}

}  // namespace onnx2expr::in_vespa

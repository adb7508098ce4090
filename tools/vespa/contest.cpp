#include "contest.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "io/transaction.hpp"
#include "onnx/load/file.hpp"
#include "onnx/ops/ops.hpp"
#include "package/read_back.hpp"
#include "patch_model.hpp"
#include "support/peer.hpp"
#include "tensor/fail.hpp"
#include "verify/compare.hpp"
#include "verify/onnx_runtime.hpp"
#include "verify/parts.hpp"

namespace onnx2expr::in_vespa {
namespace {

constexpr const char* kBaseline = "baseline";

ModelOptions options_for(const testing::ModelCase& model, ContestOptions contest, OnnxUse onnx) {
  ModelOptions options = contest.bind_query ? model.options_with_query() : model.options;
  options.optimize = contest.optimize;
  options.onnx = onnx;
  // A multi-output model implies no score. An output of several cells is timed whole, so it is placed whole.
  const ir::Program plain =
      ops::lower_in_detail(load::load_file(model.path()), model.options, {}, verify::describe).program;
  const auto output = std::ranges::find(plain.outputs, model.score_output, &ir::Output::name);
  if (output == plain.outputs.end() || cell_count(output->shape) == 1)
    options.score = model.score_output + ":0";
  return options;
}

Program compile_into(const std::string& directory, const testing::ModelCase& model, ModelOptions options) {
  // Vespa loads this format fastest; the values are the same.
  const PackageOptions package{.directory = directory, .constants = ConstantFormat::Tbf};
  Program program = compile(
      model.path(), {.model = std::move(options), .package = package, .verify = false, .limits_time = false});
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

bool has_float16(const load::Graph& graph) {
  return std::ranges::any_of(graph.initializers, [](const auto& constant) {
    const auto* tensor = std::get_if<Tensor>(&constant.second);
    return tensor != nullptr && tensor->element_type() == ElementType::Float16;
  });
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

std::unique_ptr<RankProgram> load_quietly(const ProfileConfig& config,
                                          const std::vector<std::string>& results) {
  const MutedErrorStream muted;
  return std::make_unique<RankProgram>(config, results);
}

Contestant::Contestant(const testing::ModelCase& model, ModelOptions options)
    : program_(compile_into(folder_.path(), model, std::move(options))),
      output_(
          *std::ranges::find(program_.profile().outputs, model.score_output, &RankProfile::Output::onnx)) {}

const std::string& Contestant::timed_function() const {
  return cell_count(output_.shape) == 1 ? program_.profile().score : output_.function;
}

const std::string& Contestant::scored_function() const {
  return program_.profile().score.empty() ? output_.function : program_.profile().score;
}

void Contestant::set_up(const Documents& documents) {
  const RankProfile& profile = program_.profile();
  in_vespa_ =
      load_quietly(config_of(profile, folder_.path(), documents), {timed_function(), scored_function()});
}

Contest::Contest(const testing::ModelCase& model, ContestOptions options)
    : model_(model), ours_(model, options_for(model, options, OnnxUse::Auto)) {
  if (!ours_.program().profile().parts.empty()) {
    try {
      expressions_.emplace(model, options_for(model, options, OnnxUse::Never));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported) throw;
    }
  }
  // The text of expressions shows the thresholds of forests, which a part does not.
  const RankProfile& profile = (expressions_ ? *expressions_ : ours_).program().profile();
  std::set<std::string> query_inputs;
  for (const RankProfile::Input& input : profile.inputs) {
    if (is_query(input)) query_inputs.insert(input.onnx);
  }
  documents_ = sample_documents(package::read_back(profile), query_inputs, options.near_thresholds);
  ours_.set_up(documents_);
  if (expressions_) expressions_->set_up(documents_);
}

const Contestant* Contest::expressions() const {
  if (ours_.program().profile().parts.empty()) return &ours_;
  return expressions_ ? &*expressions_ : nullptr;
}

ProfileConfig Contest::baseline_config(const std::string& file) const {
  ProfileConfig config;
  ProfileConfig::OnnxModel& onnx = config.onnx_models["m"];
  onnx.file = file;
  const std::vector<RankProfile::Input>& inputs = ours_.program().profile().inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::string name = text("{}(input{})", is_query(inputs[i]) ? "query" : "attribute", i);
    onnx.features[inputs[i].onnx] = name;
    Feature& feature = config.features[name];
    feature.type = whole_type(inputs[i]);
    for (const std::vector<Tensor>& document : documents_) feature.values.push_back(document[i].to_doubles());
  }
  for (const RankProfile::Output& output : ours_.program().profile().outputs) {
    onnx.outputs[output.onnx] =
        output.onnx == ours_.output().onnx ? "out" : text("other{}", onnx.outputs.size());
  }
  config.functions[kBaseline] =
      cell_count(ours_.output().shape) == 1 ? "reduce(onnx(m).out,sum)" : "onnx(m).out";
  return config;
}

std::unique_ptr<RankProgram> Contest::load_baseline(const load::Model& model, Baseline baseline) {
  const auto load = [&](const std::string& file) { return load_quietly(baseline_config(file), {kBaseline}); };
  // Vespa throws on the other things that it cannot load, but crashes on an output that is no tensor.
  const auto is_tensor = [](const load::ValueInfo& output) { return output.element_type.has_value(); };
  if (baseline == Baseline::AsExported && std::ranges::all_of(model.graph.outputs, is_tensor)) {
    try {
      return load(model.path);
    } catch (const std::runtime_error&) {
      // If the patch does not help, the second attempt reports why.
    }
  }
  const RankProfile& profile = ours_.program().profile();
  Patch patch;
  for (const RankProfile::Output& output : profile.outputs) {
    if (baseline == Baseline::AsExported || output.onnx == ours_.output().onnx)
      patch.outputs[output.onnx] = output.shape;
  }
  if (baseline == Baseline::Best) {
    for (const RankProfile::Input& input : profile.inputs) patch.inputs[input.onnx] = input.shape;
  } else {
    remarks_ += " patched";
  }
  // External data must lie beside the model.
  std::filesystem::copy(model_.folder, folder_.path(), std::filesystem::copy_options::none);
  io::write_files(folder_.path(), {{"patched.onnx", patch_for_vespa(model, patch)}});
  return load(folder_ / "patched.onnx");
}

std::vector<double> Contest::values_of(RankProgram& program, const std::string& function) const {
  std::vector<double> values;
  for (std::size_t document = 0; document < documents_.size(); ++document) {
    values.append_range(program.evaluate(document).at(function).cells);
  }
  return values;
}

std::vector<double> Contest::onnx_runtime_values(const load::Model& model) const {
  const verify::OnnxRuntime runtime(model, {ours_.output().onnx});
  std::vector<double> values;
  for (const std::vector<Tensor>& document : documents_) {
    NamedTensors inputs;
    for (std::size_t i = 0; i < document.size(); ++i)
      inputs[ours_.program().profile().inputs[i].onnx] = document[i];
    values.append_range(runtime.run(inputs).front().to_doubles());
  }
  return values;
}

std::unique_ptr<RankProgram> Contest::make_baseline(Baseline baseline) {
  const load::Model model = load::load_file(model_.path());
  const verify::Tolerance tolerance = testing::tolerance_of(model_);
  std::unique_ptr<RankProgram> program = load_baseline(model, baseline);
  std::vector<double> expected = values_of(*program, kBaseline);
  const auto difference_of = [&](const Contestant& side) {
    return first_difference(values_of(side.in_vespa(), side.timed_function()), expected, tolerance);
  };
  std::string difference = difference_of(ours_);
  if (!difference.empty() && testing::is_quantized(model.graph)) {
    // On x86 without VNNI, ONNX Runtime's byte products overflow unless told not to, which Vespa does not do.
    expected = onnx_runtime_values(model);
    difference = difference_of(ours_);
    remarks_ += " onnx()-overflows";
  }
  if (!difference.empty() && baseline == Baseline::Best && has_float16(model.graph)) {
    // Newer releases also sum in float16. The run beside the model as exported checks these documents.
    remarks_ += " onnx()-rounds";
    return program;
  }
  if (!difference.empty()) fail(ErrorKind::Mismatch, "{}", difference);
  if (expressions_) difference = difference_of(*expressions_);
  if (!difference.empty()) fail(ErrorKind::Mismatch, "as expressions alone, {}", difference);
  return program;
}

}  // namespace onnx2expr::in_vespa

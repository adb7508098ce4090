#include "variable_length.hpp"

#include <fmt/base.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <memory>
#include <string>
#include <vector>

#include "contest.hpp"
#include "support/onnx_text.hpp"
#include "tensor/fail.hpp"
#include "timing/timing.hpp"
#include "variable_cases.hpp"

namespace onnx2expr::in_vespa {
namespace {

constexpr const char* kScore = "score";
constexpr std::size_t kComparedDocuments = 16;
constexpr verify::Tolerance kTolerance{.relative = 1e-4, .absolute = 1e-3};

/// The model's shape for a value with these rows and at most one indexed dimension.
Shape shape_of(const FeatureSpec& spec) {
  const auto cells = static_cast<std::int64_t>(cells_in(spec.type));
  const auto rows = static_cast<std::int64_t>(spec.rows);
  if (spec.keys_below) return {1, rows};
  return spec.type.contains('{') ? Shape{1, rows, cells} : Shape{1, cells};
}

/// One case with its seeded values, set up in Vespa in each of its forms.
class Race {
 public:
  explicit Race(const VariableCase& model) : case_(model) {
    for (const VariableInput& input : model.inputs) {
      Feature feature = draw_feature(input.values, !input.is_query, handwritten_.features.size());
      if (input.holds_ids()) {
        for (auto& cells : feature.values) std::ranges::fill(cells, 1);
      }
      handwritten_.features[input.feature()] = std::move(feature);
      handwritten_.aliases[input.name] = input.feature();
    }
    write_model();
    add("onnx()", through_onnx());
    for (const auto& [name, functions] : model.by_hand) {
      handwritten_.functions = functions;
      add(name, handwritten_);
    }
    add("ours", compiled());
  }

  void print(int batches) const {
    std::vector<timing::Repeat> operations;
    operations.reserve(sides_.size() + 1);
    for (const Side& side : sides_)
      operations.emplace_back([&](std::size_t count) { side.program->rank(count); });
    operations.emplace_back([&](std::size_t count) {
      for (std::size_t query = 0; query < count; ++query) sides_.back().program->start_query();
    });
    std::vector<double> times = timing::best_times(operations, batches);
    const double query_microseconds = times.back() / 1000;
    times.pop_back();
    std::string line = text("{:<30}{:>8.0f}{:>10.0f}", case_.name, times.back(), query_microseconds);
    for (std::size_t i = 0; i + 1 < sides_.size(); ++i)
      line += text("   {} {:.0f} ({:.2f}x)", sides_[i].name, times[i], times[i] / times.back());
    fmt::println("{}", line);
  }

 private:
  struct Side {
    std::string name;
    std::unique_ptr<RankProgram> program;
    std::vector<double> scores;
  };

  /// Throws unless its scores are those of the first side.
  void add(const std::string& name, const ProfileConfig& config) {
    Side& side = sides_.emplace_back(name, load_quietly(config, {kScore}));
    for (std::size_t document = 0; document < kComparedDocuments; ++document)
      side.scores.append_range(side.program->evaluate(document).at(kScore).cells);
    const std::string difference = first_difference(side.scores, sides_.front().scores, kTolerance);
    if (!difference.empty()) fail(ErrorKind::Mismatch, "{}: {}", name, difference);
  }

  /// Handwritten text gets the weights from the query, which costs a document no more than a constant.
  void write_model() {
    testing::Tensors weights;
    for (const auto& [name, spec] : case_.weights) {
      const std::string source = text("query({})", name);
      const Feature& feature = handwritten_.features[source] =
          draw_feature(spec.values, false, handwritten_.features.size());
      handwritten_.aliases[name] = source;
      weights[name] = testing::floats(spec.shape, feature.values.front());
    }
    testing::write_file(model_path(), testing::model_from_text(case_.graph, weights, 18));
  }

  std::string model_path() const { return folder_ / "m.onnx"; }

  /// Every document has the same length, so `onnx()` pays for no padding.
  ProfileConfig through_onnx() const {
    ProfileConfig config{.functions = {{kScore, "reduce(onnx(m).y,sum)"}}};
    ProfileConfig::OnnxModel& onnx =
        config.onnx_models["m"] = {.file = model_path(), .outputs = {{"y", "y"}}};
    for (const VariableInput& input : case_.inputs) {
      const Feature& stored = handwritten_.features.at(input.feature());
      std::vector<std::string> dimensions;
      for (const std::int64_t size : shape_of(input.values))
        dimensions.push_back(text("d{}[{}]", dimensions.size(), size));
      const std::string cells = input.holds_ids() ? "tensor" : stored.type.substr(0, stored.type.find('('));
      Feature& dense = config.features[input.source()] = {
          .type = text("{}({})", cells, fmt::join(dimensions, ",")), .values = stored.values};
      for (std::size_t document = 0; input.holds_ids() && document < stored.labels.size(); ++document) {
        const std::vector<std::string>& labels = stored.labels[document];
        for (std::size_t row = 0; row < input.values.rows; ++row)
          dense.values[document][row] = std::stod(labels[row * (labels.size() / input.values.rows)]);
      }
      onnx.features[input.name] = input.source();
    }
    return config;
  }

  ProfileConfig compiled() const {
    std::string fields;
    std::string queries;
    ModelOptions options;
    for (const VariableInput& input : case_.inputs) {
      const std::string& type = input.collection.empty() ? input.values.type : input.collection;
      if (input.is_query) queries += text("{} {}\n", input.source(), type);
      if (!input.is_query) fields += text("field {} type {} {{ indexing: attribute }}\n", input.name, type);
      const bool names_labels = input.holds_ids() && input.collection.empty();
      options.inputs[input.name] = {names_labels ? text("labels({})", input.source()) : input.source()};
    }
    const PackageOptions package{
        .directory = folder_ / "app", .schema = "doc", .constants = ConstantFormat::Tbf};
    testing::write_file(
        package.directory + "/schemas/doc.sd",
        text("schema doc {{\ndocument doc {{\n{}}}\nrank-profile base {{\ninputs {{\n{}}}\n}}\n}}\n", fields,
             queries));
    const Program program = compile(model_path(), {.model = options,
                                                   .profile = {.name = "m", .inherits = {"base"}},
                                                   .package = package,
                                                   .verify = false});
    program.write(package);

    ProfileConfig config = config_of(program.profile(), package.directory, {});
    for (const VariableInput& input : case_.inputs)
      config.features[input.feature()] = handwritten_.features.at(input.feature());
    // Under its own name, so that no further function is timed.
    config.functions[kScore] = config.functions.at(program.profile().score);
    return config;
  }

  const VariableCase& case_;
  testing::TemporaryFolder folder_;
  ProfileConfig handwritten_;
  std::vector<Side> sides_;
};

}  // namespace

bool bench_variable_length(const BenchOptions& options) {
  std::vector<VariableCase> cases = variable_cases();
  std::erase_if(cases, [&](const VariableCase& model) { return !model.name.contains(options.filter); });
  if (cases.empty()) fail(ErrorKind::BadOption, "no case is named like {:?}", options.filter);
  fmt::println("{:<30}{:>8}{:>10}   the others, and their time over ours", "ns per document", "ours",
               "us/query");
  bool all_ran = true;
  for (const VariableCase& model : cases) {
    try {
      Race(model).print(options.batches);
    } catch (const std::exception& error) {
      all_ran = false;
      fmt::println("{:<30}FAILED: {:.1000}", model.name, error.what());
    }
    std::fflush(stdout);
  }
  return all_ran;
}

}  // namespace onnx2expr::in_vespa

// Times the global phase of compiled models beside plain onnx(), in Vespa's Java code.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <ranges>

#include "models/cases.hpp"
#include "onnx/load/file.hpp"
#include "onnx2expr/onnx2expr.hpp"
#include "support/files.hpp"
#include "support/peer.hpp"
#include "tensor/fail.hpp"
#include "vespa/patch_model.hpp"
#include "vespa_java/serving.hpp"
#include "vespa_java/sources.hpp"

namespace onnx2expr::testing {
namespace {

constexpr const char* kBaseline = "plain";
/// Expressions alone are not timed if a hit is expected to take more nanoseconds than this.
constexpr double kLongestHit = 2e8;
/// A query has as many hits as Vespa reranks by default, or those that fit in this many nanoseconds.
constexpr double kLongestQuery = 5e7;
constexpr double kRerankCount = 100;

/// The type that onnx() takes.
std::string type_of(ElementType element_type, const Shape& shape) {
  if (shape.empty()) return "double";
  std::vector<std::string> dimensions;
  for (const std::int64_t size : shape) dimensions.push_back(text("d{}[{}]", dimensions.size(), size));
  return text("tensor<{}>({})",
              element_type == ElementType::Double || is_integer(element_type) ? "double" : "float",
              fmt::join(dimensions, ","));
}

std::vector<Source> sources_of(const ModelCase& model) {
  std::vector<Source> sources;
  for (const load::ValueInfo& input : load::load_file(model.path()).graph.inputs) {
    sources.push_back({.onnx = input.name,
                       .name = text("input{}", sources.size()),
                       .type = type_of(input.element_type.value_or(ElementType::Float),
                                       model.options.shapes.at(input.name)),
                       .is_query = std::ranges::contains(model.query_inputs, input.name)});
  }
  return sources;
}

/// One application, with a rank profile for each way to run the model.
class Contest {
 public:
  explicit Contest(const ModelCase& model) : model_(model), sources_(sources_of(model)) {
    write_application(folder_.path(), sources_);
  }

  Program compiled(const std::string& name, OnnxUse use) const {
    CompileOptions options{.model = model_.options,
                           .profile = {.name = name, .phase = Phase::Global},
                           .package = package(),
                           .verify = false,
                           .limits_time = false};
    for (const Source& source : sources_) options.model.inputs[source.onnx] = {source.feature(), source.type};
    options.model.score = model_.score_output + ":0";
    options.model.onnx = use;
    return compile(model_.path(), options);
  }

  /// The times of plain onnx(), and then of each program. All must give the same scores.
  std::vector<double> times(const std::vector<Program>& programs, std::int64_t hits) const {
    std::vector<NamedTensors> documents;
    while (std::ssize(documents) < hits)
      documents.push_back(programs.front().sample_inputs(1, documents.size()));
    std::vector<Search> searches{{kSourceSchema, kBaseline, query_of(sources_, documents.front())}};
    for (const Program& program : programs) {
      program.write(package());
      searches.push_back({kSourceSchema, program.profile().name, searches.front().query});
    }
    write_baseline(programs.front().profile());

    const Served served = serve(folder_.path(), feed_of(sources_, documents), searches, true);
    if (!served.error.empty()) fail(ErrorKind::BadData, "{}", served.error);
    std::vector<double> times;
    for (const auto& [search, result] : std::views::zip(searches, served.results)) {
      if (!result.error.empty()) fail(ErrorKind::BadData, "{}: {}", search.profile, result.error);
      require_same_scores(search.profile, result, served.results.front());
      times.push_back(result.nanoseconds);
    }
    return times;
  }

 private:
  PackageOptions package() const {
    return {.directory = folder_.path(), .schema = kSourceSchema, .constants = ConstantFormat::Tbf};
  }

  void write_baseline(const RankProfile& ours) const {
    const Shape& shape =
        std::ranges::find(ours.outputs, model_.score_output, &RankProfile::Output::onnx)->shape;
    const in_vespa::Patch patch{.inputs = model_.options.shapes, .outputs = {{model_.score_output, shape}}};
    write_file(folder_ / "files/plain.onnx",
               in_vespa::patch_for_vespa(load::load_file(model_.path()), patch));

    std::string inputs;
    std::string ports;
    for (const Source& source : sources_) {
      if (source.is_query) inputs += text("{} {}\n", source.feature(), source.type);
      ports += text("input \"{}\": {}\n", source.onnx, source.feature());
    }
    std::vector<std::string> first_cell;
    while (first_cell.size() < shape.size()) first_cell.push_back(text("d{}:0", first_cell.size()));
    const std::string score = cell_count(shape) == 1
                                  ? "sum(onnx(plain).out)"
                                  : text("onnx(plain).out{{{}}}", fmt::join(first_cell, ","));
    write_file(folder_ / text("schemas/{}/{}.profile", kSourceSchema, kBaseline),
               text(R"(rank-profile {} {{
  inputs {{
    {}
  }}
  onnx-model plain {{
    file: files/plain.onnx
    {}
    output "{}": out
  }}
  first-phase {{
    expression: 1
  }}
  global-phase {{
    expression {{
      {}
    }}
  }}
}}
)",
                    kBaseline, inputs, ports, model_.score_output, score));
  }

  void require_same_scores(const std::string& profile, const SearchResult& result,
                           const SearchResult& plain) const {
    double largest = 0;
    for (const Hit& hit : plain.hits) largest = std::max(largest, std::abs(hit.relevance));
    const verify::Tolerance tolerance{.relative = relative_, .absolute = relative_ * largest};
    for (const auto& [hit, expected] : std::views::zip(result.hits, plain.hits)) {
      if (!tolerance.allows(hit.relevance, expected.relevance))
        fail(ErrorKind::Mismatch, "{} gives {}, but onnx() gives {}", profile, hit.relevance,
             expected.relevance);
    }
  }

  const ModelCase& model_;
  std::vector<Source> sources_;
  double relative_ = tolerance_of(model_).relative;
  TemporaryFolder folder_;
};

double estimate_of(const Program& program) {
  const Explanation explanation = program.explain();
  return explanation.per_document + explanation.per_query;
}

/// Prints the model's row, and returns how many times as fast as onnx() we are.
double measure(const ModelCase& model) {
  const Contest contest(model);
  std::vector<Program> programs{contest.compiled("ours", OnnxUse::Auto)};
  const bool has_parts = !programs.front().profile().parts.empty();
  if (has_parts) {
    const Program alone = contest.compiled("alone", OnnxUse::Never);
    if (estimate_of(alone) <= kLongestHit) programs.push_back(alone);
  }
  const double hits = std::clamp(kLongestQuery / estimate_of(programs.back()), 2.0, kRerankCount);
  const std::vector<double> times = contest.times(programs, static_cast<std::int64_t>(hits));

  const auto columns = [&](std::size_t side) {
    const double time = times[side + 1];
    return text("{:>11.1f}{:>7.2f}{:>9.2f}", time / 1000, times[0] / time,
                estimate_of(programs[side]) / time);
  };
  const bool has_alone = !has_parts || programs.size() > 1;
  fmt::println("{:<31}{:>10.1f}{:>9.2f}{}{:>6}{}", model.name, times[0] / 1000,
               programs.front().explain().onnx_per_document / times[0], columns(0),
               programs.front().profile().parts.size(),
               has_alone ? columns(programs.size() - 1) : "   too slow");
  return times[0] / times[1];
}

bool bench(const std::string& folder, const std::string& filter) {
  fmt::println("{:<31}{:^19}{:^33}{:^27}", "microseconds for each hit", "onnx()", "ours",
               "expressions alone");
  fmt::println("{0:<31}{1:>10}{3:>9}{1:>11}{2:>7}{3:>9}{4:>6}{1:>11}{2:>7}{3:>9}", "model", "time", "ratio",
               "explain", "parts");
  std::vector<double> ratios;
  bool all_ran = true;
  for (const ModelCase& model : model_cases(folder)) {
    if (!model.name.contains(filter)) continue;
    try {
      ratios.push_back(measure(model));
    } catch (const std::exception& error) {
      all_ran = false;
      fmt::println("{:<31}FAILED: {:.1000}", model.name, error.what());
    }
    std::fflush(stdout);
  }
  if (ratios.empty())
    fail(ErrorKind::BadOption, "no model of {} that is named like {:?} ran", folder, filter);
  double logarithms = 0;
  for (const double ratio : ratios) logarithms += std::log(ratio);
  fmt::println("\nAgainst onnx(), on {} models: geometric mean {:.2f}x, lowest {:.2f}x", ratios.size(),
               std::exp(logarithms / static_cast<double>(ratios.size())), std::ranges::min(ratios));
  return all_ran;
}

}  // namespace
}  // namespace onnx2expr::testing

int main(int argc, char** argv) try {
  if (argc != 2 && argc != 3) throw std::runtime_error("usage: tools/dev java bench MODELS [FILTER]");
  return onnx2expr::testing::bench(argv[1], argc == 3 ? argv[2] : "") ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}

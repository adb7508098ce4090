#include "boosters.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <ranges>

#include "deployed.hpp"
#include "onnx2expr/onnx2expr.hpp"
#include "package/application.hpp"
#include "support/files.hpp"
#include "tensor/fail.hpp"
#include "timing/timing.hpp"
#include "trainers/samples.hpp"
#include "verify/compare.hpp"

namespace onnx2expr::in_vespa {
namespace {

namespace fs = std::filesystem;

constexpr const char* kImported = "imported";
/// Above the error of adding a thousand floats.
constexpr verify::Tolerance kTolerance{.relative = 1e-5, .absolute = 1e-5};

/// The folder has an array for each feature.
Documents documents_in(const fs::path& folder, const RankProfile& profile) {
  Documents documents;
  for (const RankProfile::Input& input : profile.inputs) {
    const Tensor column = read_tensor(folder / (input.onnx + ".npy"));
    documents.resize(static_cast<std::size_t>(column.size()));
    for (const auto& [row, document] : documents | std::views::enumerate) {
      document.push_back(column.element_type() == ElementType::String
                             ? Tensor::from_strings({1}, {column.cells<std::string>()[row]})
                             : Tensor::from_doubles(ElementType::Double, {1}, {column.cells<double>()[row]}));
    }
  }
  return documents;
}

/// Ours, Vespa's own text as it is deployed, and that text with FastForest turned on, on one set of rows.
class Sides {
 public:
  Sides(const RankProfile& profile, const std::string& package, const fs::path& rows)
      : expected_(read_tensor(rows / "expected.npy").to_doubles()) {
    const ProfileConfig config = config_of(profile, package, documents_in(rows, profile));
    ProfileConfig imported{
        .functions = {{kImported, testing::read_file(rows.parent_path() / "imported.expression")}},
        .features = config.features};
    programs_.push_back(std::make_unique<RankProgram>(config, std::vector{profile.score}));
    programs_.push_back(std::make_unique<RankProgram>(imported, std::vector<std::string>{kImported}));
    imported.properties[package::kFastForestProperty] = "true";
    programs_.push_back(std::make_unique<RankProgram>(imported, std::vector<std::string>{kImported}));
  }

  std::vector<double> times(int batches) const {
    std::vector<timing::Repeat> repeats;
    for (const auto& program : programs_)
      repeats.emplace_back([&](std::size_t count) { program->rank(count); });
    return timing::best_times(repeats, batches);
  }

  /// For each side, the rows whose score is not the trainer's.
  std::vector<int> departures() const {
    std::vector<int> counts;
    for (const auto& program : programs_) {
      int& count = counts.emplace_back();
      for (std::size_t row = 0; row < expected_.size(); ++row) {
        if (!kTolerance.allows(program->evaluate(row).begin()->second.cells.at(0), expected_[row])) ++count;
      }
    }
    return counts;
  }

  std::string engine_of(std::size_t side) const { return programs_[side]->plan().back().instructions.at(0); }

 private:
  std::vector<double> expected_;
  std::vector<std::unique_ptr<RankProgram>> programs_;
};

}  // namespace

bool bench_boosters(const BenchOptions& options) {
  fmt::println(
      "Microseconds for each document, and the rows that depart from the trainer: ours/default/FastForest.");
  fmt::println("{:<26}{:>7}{:>9}{:>7}{:>7}{:>7}  {:<20}{:<14}{}", "model", "ours", "default", "ratio", "best",
               "ratio", "engines", "held out", "at thresholds");
  double over_default = 0;
  double over_best = 0;
  int models = 0;
  bool is_right = true;
  for (const fs::path& file : testing::trainer_files(options.folder)) {
    const fs::path folder = file.parent_path();
    if (!folder.filename().string().contains(options.filter)) continue;
    const testing::TemporaryFolder written;
    const PackageOptions package{.directory = written.path()};
    const Program program = compile(file, {.package = package, .verify = false});
    program.write(package);

    const Sides held_out(program.profile(), written.path(), folder / "held_out");
    const std::vector<double> times = held_out.times(options.batches);
    const double best = std::min(times[1], times[2]);
    const std::vector<int> usual = held_out.departures();
    const std::vector<int> aimed =
        Sides(program.profile(), written.path(), folder / "at_thresholds").departures();
    const auto counts = [](const std::vector<int>& of) { return text("{}/{}/{}", of[0], of[1], of[2]); };
    fmt::println("{:<26}{:>7.2f}{:>9.2f}{:>7.2f}{:>7.2f}{:>7.2f}  {:<20}{:<14}{}", folder.filename().string(),
                 times[0] / 1000, times[1] / 1000, times[1] / times[0], best / 1000, best / times[0],
                 held_out.engine_of(1) + ", " + held_out.engine_of(2), counts(usual), counts(aimed));
    std::fflush(stdout);
    over_default += std::log(times[1] / times[0]);
    over_best += std::log(best / times[0]);
    ++models;
    is_right &= usual[0] == 0 && aimed[0] == 0;
  }
  fmt::println("Geometric means: {:.2f}x over the default, and {:.2f}x over the best setting",
               std::exp(over_default / models), std::exp(over_best / models));
  return is_right && models > 0;
}

}  // namespace onnx2expr::in_vespa

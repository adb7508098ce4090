#include "bench.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <sstream>

#include "contest.hpp"
#include "runtime_choice.hpp"
#include "tensor/fail.hpp"
#include "time.hpp"
#include "timing/timing.hpp"
#include "verify/documents.hpp"

namespace onnx2expr::in_vespa {
namespace {

/// So that one model whose work is nearly all the query's does not carry the mean.
constexpr double kLargestRatio = 10;
/// How far from the measured speed-up that of `explain` may be.
constexpr double kCloseEstimate = 1.5;
/// The native evaluator gets this many documents, or fewer if Vespa would take longer than this for them.
constexpr double kNativeDocuments = 1000;
constexpr double kNativeNanoseconds = 2e8;
constexpr std::size_t kProfileRounds = 300;

/// Nanoseconds for each document, of sides that took turns on one ONNX Runtime.
struct Race {
  double ours = 0;
  /// 0 if no expressions state the model.
  double expressions = 0;
  double baseline = 0;
  /// Our score, which may be a part of the output that `ours` is for.
  double score = 0;
  std::string runtime;
  std::string remarks;
};

/// What `--brief` leaves out.
struct Details {
  double our_query = 0;
  double baseline_query = 0;
  double ratio_without_query = 0;
  /// Our own evaluator on the expressions alone.
  double native = 0;
};

struct Row {
  Race best;
  Race exported;
  /// What `explain` expects, over what is measured: for our score, and for the best baseline.
  double our_estimate = 0;
  double baseline_estimate = 0;
  std::optional<Details> details;
};

class Ratios {
 public:
  /// A time of 0 was not measured.
  void add(const std::string& model, double slower, double faster) {
    if (slower > 0 && faster > 0) ratios_.emplace_back(slower / faster, model);
  }

  void print(std::string_view title) const {
    if (ratios_.empty()) return;
    double logarithms = 0;
    for (const auto& [ratio, model] : ratios_) logarithms += std::log(std::min(ratio, kLargestRatio));
    const auto& [lowest, model] = *std::ranges::min_element(ratios_);
    fmt::println("  {:<66}{:.2f}x (lowest {:.2f}x, {})", title,
                 std::exp(logarithms / static_cast<double>(ratios_.size())), lowest, model);
  }

 private:
  std::vector<std::pair<double, std::string>> ratios_;
};

timing::Repeat ranking(RankProgram& program, std::size_t result = 0) {
  return [&program, result](std::size_t count) { program.rank(count, result); };
}

timing::Repeat querying(RankProgram& program) {
  return [&program](std::size_t count) {
    for (std::size_t query = 0; query < count; ++query) program.start_query();
  };
}

/// The documents as our own evaluator takes them: stacked, with the query's inputs shared.
std::vector<Tensor> stacked_inputs(const RankProfile& profile, const Documents& documents,
                                   std::int64_t count) {
  std::vector<Tensor> inputs;
  for (std::size_t i = 0; i < profile.inputs.size(); ++i) {
    const Tensor& first = documents.front()[i];
    if (is_query(profile.inputs[i])) {
      inputs.push_back(first);
      continue;
    }
    Tensor& all = inputs.emplace_back(first.element_type(), io::stacked(count, first.shape()));
    for (std::int64_t row = 0; row < count; ++row) {
      io::copy_cells(documents[static_cast<std::size_t>(row) % documents.size()][i], all, row * first.size());
    }
  }
  return inputs;
}

double native_time(const Program& program, const Documents& documents, double time_in_vespa) {
  const double count = std::ceil(std::min(kNativeDocuments, kNativeNanoseconds / time_in_vespa));
  const std::vector<Tensor> inputs =
      stacked_inputs(program.profile(), documents, static_cast<std::int64_t>(count));
  const timing::Repeat evaluating = [&](std::size_t runs) {
    for (std::size_t run = 0; run < runs; ++run) program.evaluate(inputs, 1);
  };
  return timing::best_times({evaluating}, 2).front() / count;
}

std::string remarks_on(const Contestant& ours) {
  std::string remarks;
  for (const RankProfile::Part& part : ours.program().profile().parts)
    remarks += text(" onnx({} nodes{})", part.nodes.size(), part.is_per_query ? ", query" : "");
  const bool uses_fast_forest = std::ranges::any_of(ours.in_vespa().plan(), [](const FunctionCost& function) {
    return std::ranges::contains(function.instructions, "FastForest");
  });
  return uses_fast_forest ? remarks + " FastForest" : remarks;
}

Race race(const Contest& contest, RankProgram& baseline, int batches) {
  const Contestant& ours = contest.ours();
  std::vector sides{ranking(ours.in_vespa()), ranking(baseline)};
  const auto enter = [&](bool differs, timing::Repeat side) {
    if (differs) sides.push_back(std::move(side));
    return differs ? sides.size() - 1 : 0;
  };
  const std::size_t score =
      enter(ours.timed_function() != ours.scored_function(), ranking(ours.in_vespa(), 1));
  const Contestant* plain = contest.expressions();
  const std::size_t expressions = plain == nullptr ? 0 : enter(plain != &ours, ranking(plain->in_vespa()));
  const std::vector<double> times = timing::best_times(sides, batches);
  return {.ours = times[0],
          .expressions = plain == nullptr ? 0 : times[expressions],
          .baseline = times[1],
          .score = times[score],
          .runtime = runtime_version(),
          .remarks = contest.remarks()};
}

ContestOptions contest_options(const BenchOptions& options) {
  return {.optimize = options.optimize, .near_thresholds = options.near_thresholds};
}

/// Runs `bench_as_exported` on the ONNX Runtime that Vespa was linked to.
Race race_as_exported(const std::string& folder, const std::string& model, const BenchOptions& options) {
  const testing::TemporaryFolder scratch;
  std::vector<std::string> words{"env",
                                 "-u",
                                 kRuntimeVariable,
                                 std::filesystem::read_symlink("/proc/self/exe"),
                                 "bench-as-exported",
                                 "--result",
                                 scratch / "times",
                                 "--batches",
                                 std::to_string(options.batches)};
  if (!options.optimize) words.emplace_back("--plain");
  if (options.near_thresholds) words.emplace_back("--near-thresholds");
  words.insert(words.end(), {"--", folder, model});
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  pid_t child = 0;
  int status = 0;
  if (posix_spawnp(&child, "env", nullptr, nullptr, arguments.data(), environ) != 0 ||
      waitpid(child, &status, 0) < 0 || status != 0)
    fail(ErrorKind::Mismatch, "the run beside the model as exported failed");

  Race result;
  std::istringstream times(testing::read_file(scratch / "times"));
  times >> result.ours >> result.expressions >> result.baseline >> result.runtime;
  std::getline(times, result.remarks);
  return result;
}

double ratio_without_query(const testing::ModelCase& model, const BenchOptions& options) {
  ContestOptions unbound = contest_options(options);
  unbound.bind_query = false;
  Contest contest(model, unbound);
  const Race times = race(contest, *contest.make_baseline(Baseline::Best), options.batches);
  return times.baseline / times.ours;
}

Row measure(const testing::ModelCase& model, const BenchOptions& options) {
  Contest contest(model, contest_options(options));
  const Contestant& ours = contest.ours();
  const std::unique_ptr<RankProgram> baseline = contest.make_baseline(Baseline::Best);
  Row row{.best = race(contest, *baseline, options.batches)};
  row.best.remarks = remarks_on(ours) + row.best.remarks;
  const Explanation estimates = ours.program().explain();
  row.our_estimate = estimates.per_document / row.best.score;
  row.baseline_estimate = estimates.onnx_per_document / row.best.baseline;
  if (options.brief) return row;

  const auto queries = timing::best_times({querying(ours.in_vespa()), querying(*baseline)}, 3);
  const Contestant* plain = contest.expressions();
  row.details = {.our_query = queries[0],
                 .baseline_query = queries[1],
                 .ratio_without_query = model.query_inputs.empty() ? row.best.baseline / row.best.ours
                                                                   : ratio_without_query(model, options),
                 .native = plain == nullptr
                               ? 0
                               : native_time(plain->program(), contest.documents(), row.best.expressions)};
  return row;
}

class Table {
 public:
  explicit Table(bool brief) {
    fmt::println("{:<31}{:^20}{:^24}{:^24}{:^21}{}", "", "ns per document", "onnx() at its best",
                 "onnx() as exported", "explain / actual",
                 brief ? "" : text("{:^20}{:>9}{:>10}", "ns per query", "no query", "native"));
    fmt::println("{:<31}{:>10}{:>10}{:>10}{:>7}{:>7}{:>10}{:>7}{:>7}{:>7}{:>7}{:>7}{}", "model", "ours",
                 "alone", "ns", "ratio", "alone", "ns", "ratio", "alone", "ours", "onnx()", "ratio",
                 brief ? "" : text("{:>10}{:>10}{:>9}{:>10}", "ours", "onnx()", "ratio", "ns/doc"));
  }

  void add(const std::string& model, const Row& row) {
    const double estimate = row.baseline_estimate / row.our_estimate;
    std::string line =
        text("{:<31}{:>10.0f}{:>10.0f}{}{}{:>7.2f}{:>7.2f}{:>7.2f}", model, row.best.ours,
             row.best.expressions, best_.add(model, row.best), exported_.add(model, row.exported),
             row.our_estimate, row.baseline_estimate, estimate);
    ++rows_;
    close_estimates_ += static_cast<int>(std::abs(std::log(estimate)) <= std::log(kCloseEstimate));
    if (const auto& details = row.details) {
      line += text("{:>10.0f}{:>10.0f}{:>9.2f}{:>10.0f}", details->our_query, details->baseline_query,
                   details->ratio_without_query, details->native);
      without_query_.add(model, details->ratio_without_query, 1);
      native_.add(model, row.best.expressions, details->native);
    }
    fmt::println("{} {}{}", line, row.best.remarks, row.exported.remarks);
  }

  /// Returns whether all of this many models ran.
  bool finish(std::size_t models) const {
    fmt::println("\nGeometric means{}, each ratio capped at {}. \"Alone\" is with --onnx never:",
                 rows_ == models ? "" : " of those that ran", kLargestRatio);
    best_.print("at its best");
    exported_.print("as exported");
    without_query_.print("ours against onnx() at its best, all inputs attributes");
    native_.print("our native evaluator against Vespa's, on expressions alone");
    fmt::println("explain is within {}x of the measured ratio on {} of {} models\n", kCloseEstimate,
                 close_estimates_, models);
    return rows_ == models;
  }

 private:
  struct Columns {
    std::string add(const std::string& model, const Race& race) {
      ours.add(model, race.baseline, race.ours);
      expressions.add(model, race.baseline, race.expressions);
      runtime = race.runtime;
      return text("{:>10.0f}{:>7.2f}{:>7}", race.baseline, race.baseline / race.ours,
                  race.expressions > 0 ? text("{:.2f}", race.baseline / race.expressions) : "-");
    }
    void print(std::string_view baseline) const {
      ours.print(text("ours against onnx() {}, ONNX Runtime {}", baseline, runtime));
      expressions.print("  expressions alone");
    }

    Ratios ours;
    Ratios expressions;
    std::string runtime;
  };

  Columns best_;
  Columns exported_;
  Ratios without_query_;
  Ratios native_;
  std::size_t rows_ = 0;
  int close_estimates_ = 0;
};

std::vector<testing::ModelCase> chosen_models(const std::string& folder, const std::string& filter) {
  std::vector<testing::ModelCase> models = testing::model_cases(folder);
  std::erase_if(models, [&](const testing::ModelCase& model) { return !model.name.contains(filter); });
  if (models.empty()) fail(ErrorKind::BadOption, "{} has no model named like {:?}", folder, filter);
  return models;
}

bool bench_folder(const std::string& folder, const BenchOptions& options) {
  const std::vector<testing::ModelCase> models = chosen_models(folder, options.filter);
  fmt::println("{}", folder);
  Table table(options.brief);
  for (const testing::ModelCase& model : models) {
    try {
      Row row = measure(model, options);
      row.exported = race_as_exported(folder, model.name, options);
      table.add(model.name, row);
    } catch (const std::exception& error) {
      fmt::println("{:<31}FAILED: {:.1000}", model.name, error.what());
    }
    std::fflush(stdout);
  }
  return table.finish(models.size());
}

void print_profile(const std::string& title, RankProgram& program, int batches) {
  const double total = timing::best_times({ranking(program)}, batches).front();
  fmt::println("{}: {:.0f} ns per document", title, total);
  const auto rounds = std::clamp<std::size_t>(static_cast<std::size_t>(1e9 / total), 10, kProfileRounds);
  for (const FunctionCost& function : program.profile(rounds)) {
    if (function.instructions.empty()) continue;
    fmt::println("{:>9.0f}  {:<9} {}: {}", function.nanoseconds, function.per_query ? "query" : "document",
                 function.name, summarize(function.instructions));
  }
}

}  // namespace

bool bench(const BenchOptions& options) {
  bool all_ran = bench_folder(options.folder, options);
  for (const std::string& folder : options.further_folders) all_ran &= bench_folder(folder, options);
  return all_ran;
}

void bench_as_exported(const BenchOptions& options, const std::string& file) {
  for (const testing::ModelCase& model : chosen_models(options.folder, options.filter)) {
    if (model.name != options.filter) continue;
    Contest contest(model, contest_options(options));
    const Race times = race(contest, *contest.make_baseline(Baseline::AsExported), options.batches);
    testing::write_file(file, text("{} {} {} {}{}", times.ours, times.expressions, times.baseline,
                                   times.runtime, times.remarks));
  }
}

void profile_functions(const BenchOptions& options) {
  for (const testing::ModelCase& model : chosen_models(options.folder, options.filter)) {
    const Contest contest(model, contest_options(options));
    print_profile(model.name, contest.ours().in_vespa(), options.batches);
    if (const Contestant* plain = contest.expressions(); plain != nullptr && plain != &contest.ours())
      print_profile(model.name + " as expressions alone", plain->in_vespa(), options.batches);
  }
}

}  // namespace onnx2expr::in_vespa

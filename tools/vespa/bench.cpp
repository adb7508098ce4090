#include "bench.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "contest.hpp"
#include "tensor/fail.hpp"
#include "time.hpp"
#include "timing/timing.hpp"
#include "verify/documents.hpp"

namespace onnx2expr::in_vespa {
namespace {

/// So that one model whose work is nearly all the query's does not carry the mean.
constexpr double kLargestRatio = 10;
constexpr std::int64_t kNativeDocuments = 1000;
constexpr std::size_t kProfileRounds = 300;

/// Nanoseconds.
struct Times {
  double ours = 0;
  double baseline = 0;
  double our_query = 0;
  double baseline_query = 0;
  /// Our own evaluator on the same text.
  double native = 0;
  /// What `explain` expects the score to take, over what it takes.
  double estimate_ratio = 0;
  std::string remarks;
};

class Ratios {
 public:
  void add(double ratio) { ratios_.push_back(ratio); }

  std::string summary() const {
    double logarithms = 0;
    for (const double ratio : ratios_) logarithms += std::log(std::min(ratio, kLargestRatio));
    const double mean = std::exp(logarithms / static_cast<double>(ratios_.size()));
    return text("{:.2f}x (lowest {:.2f}x)", mean, std::ranges::min(ratios_));
  }
  bool empty() const { return ratios_.empty(); }

 private:
  std::vector<double> ratios_;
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
std::vector<Tensor> stacked_inputs(const RankProfile& profile, const Documents& documents) {
  std::vector<Tensor> inputs;
  for (std::size_t i = 0; i < profile.inputs.size(); ++i) {
    const Tensor& first = documents.front()[i];
    if (is_query(profile.inputs[i])) {
      inputs.push_back(first);
      continue;
    }
    Tensor& all = inputs.emplace_back(first.element_type(), io::stacked(kNativeDocuments, first.shape()));
    for (std::int64_t row = 0; row < kNativeDocuments; ++row) {
      io::copy_cells(documents[static_cast<std::size_t>(row) % documents.size()][i], all, row * first.size());
    }
  }
  return inputs;
}

double native_time(const Contestant& contestant) {
  const std::vector<Tensor> inputs = stacked_inputs(contestant.program().profile(), contestant.documents());
  const timing::Repeat evaluating = [&](std::size_t count) {
    for (std::size_t run = 0; run < count; ++run) contestant.program().evaluate(inputs, 1);
  };
  return timing::best_times({evaluating}, 2).front() / kNativeDocuments;
}

bool uses_fast_forest(const RankProgram& program) {
  return std::ranges::any_of(program.plan(), [](const FunctionCost& function) {
    return std::ranges::contains(function.instructions, "FastForest");
  });
}

Times measure(const testing::ModelCase& model, bool bind_query, const BenchOptions& options) {
  Contestant contestant(model, bind_query, options.optimize, options.near_thresholds);
  const std::unique_ptr<RankProgram> baseline = contestant.make_baseline();
  const auto documents = timing::best_times(
      {ranking(contestant.ours()), ranking(*baseline), ranking(contestant.ours(), 1)}, options.batches);
  Times times{.ours = documents[0], .baseline = documents[1]};
  if (!bind_query) return times;

  const auto queries = timing::best_times({querying(contestant.ours()), querying(*baseline)}, 3);
  times.our_query = queries[0];
  times.baseline_query = queries[1];
  times.estimate_ratio = contestant.program().explain().per_document / documents[2];
  times.native = native_time(contestant);
  if (uses_fast_forest(contestant.ours())) times.remarks += " FastForest";
  times.remarks += contestant.remarks();
  return times;
}

std::vector<testing::ModelCase> chosen_models(const BenchOptions& options) {
  std::vector<testing::ModelCase> models = testing::model_cases(options.folder);
  std::erase_if(models,
                [&](const testing::ModelCase& model) { return !model.name.contains(options.filter); });
  if (models.empty())
    fail(ErrorKind::BadOption, "{} has no model named like {:?}", options.folder, options.filter);
  return models;
}

}  // namespace

bool bench(const BenchOptions& options) {
  const std::vector<testing::ModelCase> models = chosen_models(options);
  fmt::println("{:<31}{:^26}{:^18}{:>10}{:>9}{:>9}", "", "ns per document", "ns per query", "no query",
               "native", "explain");
  fmt::println("{:<31}{:>9}{:>9}{:>8}{:>9}{:>9}{:>10}{:>9}{:>9}", "model", "ours", "onnx()", "ratio", "ours",
               "onnx()", "ratio", "ns/doc", "/ actual");
  Ratios bound;
  Ratios unbound;
  Ratios native;
  int close_estimates = 0;
  bool all_ran = true;
  for (const testing::ModelCase& model : models) {
    try {
      const Times times = measure(model, true, options);
      const Times plain = model.query_inputs.empty() ? times : measure(model, false, options);
      bound.add(times.baseline / times.ours);
      unbound.add(plain.baseline / plain.ours);
      close_estimates += static_cast<int>(times.estimate_ratio >= 0.5 && times.estimate_ratio <= 2);
      native.add(times.ours / times.native);
      fmt::println("{:<31}{:>9.0f}{:>9.0f}{:>8.2f}{:>9.0f}{:>9.0f}{:>10.2f}{:>9.0f}{:>9.2f} {}", model.name,
                   times.ours, times.baseline, times.baseline / times.ours, times.our_query,
                   times.baseline_query, plain.baseline / plain.ours, times.native, times.estimate_ratio,
                   times.remarks);
    } catch (const std::exception& error) {
      all_ran = false;
      fmt::println("{:<31}FAILED: {:.1000}", model.name, error.what());
    }
    std::fflush(stdout);
  }
  if (bound.empty()) return false;
  fmt::println("\nGeometric means{}, each ratio capped at {}:", all_ran ? "" : " of those that ran",
               kLargestRatio);
  fmt::println("  against onnx(), query inputs bound to query()  {}", bound.summary());
  fmt::println("  against onnx(), all inputs attributes          {}", unbound.summary());
  fmt::println("  our native evaluator against Vespa's           {}", native.summary());
  fmt::println("explain is within 2x of the measured time on {} of {} models", close_estimates,
               models.size());
  return all_ran;
}

void profile_functions(const BenchOptions& options) {
  for (const testing::ModelCase& model : chosen_models(options)) {
    Contestant contestant(model, true, options.optimize, options.near_thresholds);
    RankProgram& program = contestant.ours();
    const double total = timing::best_times({ranking(program)}, options.batches).front();
    fmt::println("{}: {:.0f} ns per document", model.name, total);
    for (const FunctionCost& function : program.profile(kProfileRounds)) {
      if (function.instructions.empty()) continue;
      fmt::println("{:>9.0f}  {:<9} {}: {}", function.nanoseconds, function.per_query ? "query" : "document",
                   function.name, summarize(function.instructions));
    }
  }
}

}  // namespace onnx2expr::in_vespa

#include <fmt/base.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "bench.hpp"
#include "onnx2expr/onnx2expr.hpp"
#include "onnx2expr/tensor_functions.hpp"
#include "rival.hpp"
#include "subjects.hpp"
#include "tensor/fail.hpp"
#include "verify/documents.hpp"

namespace onnx2expr::bench {
namespace {

/// Of one query. Every timing cycles through them, since one repeated document flatters branches.
constexpr std::int64_t kDocuments = 1000;
constexpr std::array<std::int64_t, 5> kRivalBatches{4, 16, 64, 250, 1000};
constexpr double kRatioCap = 10;
/// Two threads are timed on enough documents for this much work.
constexpr double kThreadedNanoseconds = 1e7;

/// Nanoseconds for each document.
struct Times {
  double single = 0;
  double rival_single = 0;
  double batched = 0;
  double rival_batched = 0;
  std::int64_t rival_batch = 1;
  double gain_from_two_threads = 0;
};

/// Sampled documents, all with the first one's query.
class Query {
 public:
  explicit Query(const Program& program)
      : inputs_(program.profile().inputs), samples_(program.sample_inputs(kDocuments)) {}

  /// For ONNX Runtime, which needs the query's inputs again for each document.
  std::vector<NamedTensors> batches(std::int64_t size) const {
    std::vector<NamedTensors> batches(kDocuments / size);
    for (std::int64_t batch = 0; batch < std::ssize(batches); ++batch) {
      for (const auto& input : inputs_) {
        batches[batch][input.onnx] =
            is_query(input) ? repeated(rows(input, 0, 1), size) : rows(input, batch * size, size);
      }
    }
    return batches;
  }

  std::vector<Tensor> inputs(std::int64_t first, std::int64_t count, std::int64_t copies = 1) const {
    std::vector<Tensor> tensors;
    for (const auto& input : inputs_) {
      tensors.push_back(is_query(input) ? rows(input, 0, 1) : repeated(rows(input, first, count), copies));
    }
    return tensors;
  }

 private:
  static bool is_query(const RankProfile::Input& input) {
    return input.features.front().starts_with("query(");
  }

  static Tensor repeated(const Tensor& rows, std::int64_t copies) {
    Shape repeats(rows.shape().size(), 1);
    repeats.front() = copies;
    return tile(rows, repeats);
  }

  Tensor rows(const RankProfile::Input& input, std::int64_t first, std::int64_t count) const {
    return io::cells_from(samples_.at(input.onnx), first * cell_count(input.shape),
                          io::batched(count, input.shape));
  }

  std::vector<RankProfile::Input> inputs_;
  NamedTensors samples_;
};

timing::Repeat repeat(const Program& program, std::vector<std::vector<Tensor>> sets, int threads) {
  return [=, sets = std::move(sets), next = std::size_t{0}](std::size_t count) mutable {
    for (; count > 0; --count, next = next + 1 == sets.size() ? 0 : next + 1)
      program.evaluate(sets[next], threads);
  };
}

Times measure(const Subject& subject, int rounds) {
  const CompileOptions options{.model = subject.options};
  const std::string bytes = subject.bytes ? subject.bytes() : "";
  const Program program = subject.bytes ? compile_bytes(bytes, options) : compile(subject.path, options);
  const Rival rival = subject.bytes ? Rival::from_bytes(bytes) : Rival::from_file(subject.path);
  const Query query(program);

  std::vector<std::vector<Tensor>> singles;
  for (std::int64_t document = 0; document < kDocuments; ++document)
    singles.push_back(query.inputs(document, 1));
  std::vector<timing::Repeat> operations{repeat(program, std::move(singles), 1),
                                         repeat(program, {query.inputs(0, kDocuments)}, 1)};
  std::vector<std::int64_t> batches{1};
  operations.push_back(rival.repeat(query.batches(1)));
  if (!operations.back()) fail(ErrorKind::Unsupported, "ONNX Runtime cannot run {}", subject.name);
  for (const std::int64_t size : kRivalBatches) {
    if (timing::Repeat batched = rival.repeat(query.batches(size))) {
      operations.push_back(std::move(batched));
      batches.push_back(size);
    }
  }
  const std::vector<double> best = timing::best_times(operations, rounds);
  Times times{best[0], best[2], best[1] / kDocuments, best[2]};
  for (std::size_t at = 0; at < batches.size(); ++at) {
    const double each = best[2 + at] / static_cast<double>(batches[at]);
    if (each >= times.rival_batched) continue;
    times.rival_batched = each;
    times.rival_batch = batches[at];
  }

  const auto copies = static_cast<std::int64_t>(std::ceil(kThreadedNanoseconds / best[1]));
  const std::vector<Tensor> many = query.inputs(0, kDocuments, copies);
  const std::vector<double> elapsed = timing::best_times(
      {repeat(program, {many}, 1), repeat(program, {many}, 2)}, rounds, timing::Clock::Wall);
  times.gain_from_two_threads = elapsed[0] / elapsed[1];
  return times;
}

void run_table(const std::string& title, std::vector<Subject> subjects, const Settings& settings) {
  std::erase_if(subjects, [&](const Subject& subject) { return !settings.wants(subject.name); });
  if (subjects.empty()) return;
  fmt::println("\n{:<38}{:>24}{:>31}{:>9}", title, "one document, ns", "throughput, ns per document", "two");
  fmt::println("{:<38}{:>8}{:>9}{:>7}{:>9}{:>9}{:>6}{:>7}{:>9}", "", "ours", "ORT", "ratio", "ours", "ORT",
               "batch", "ratio", "threads");
  GeometricMean single;
  GeometricMean batched;
  GeometricMean threads;
  for (const Subject& subject : subjects) {
    const Times times = measure(subject, settings.rounds);
    fmt::println("{:<38}{:>8.0f}{:>9.0f}{:>7.2f}{:>9.1f}{:>9.1f}{:>6}{:>7.2f}{:>9.2f}", subject.name,
                 times.single, times.rival_single, times.rival_single / times.single, times.batched,
                 times.rival_batched, times.rival_batch, times.rival_batched / times.batched,
                 times.gain_from_two_threads);
    std::fflush(stdout);
    single.add(std::min(kRatioCap, times.rival_single / times.single));
    batched.add(std::min(kRatioCap, times.rival_batched / times.batched));
    threads.add(times.gain_from_two_threads);
  }
  fmt::println("{:<55}{:>7.2f}{:>31.2f}{:>9.2f}",
               text("geometric mean of {}, each capped at {}", single.count(), kRatioCap), single.value(),
               batched.value(), threads.value());
}

}  // namespace

void run_models(const Settings& settings) {
  const std::vector<Subject> models = folder_subjects(settings.models);
  if (models.empty()) fmt::println("\nNo models in {}; give a folder with --models.", settings.models);
  run_table("Models", models, settings);
  run_table("Other sizes", other_subjects(models), settings);
}

}  // namespace onnx2expr::bench

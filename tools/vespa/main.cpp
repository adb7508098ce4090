#include <dlfcn.h>
#include <fmt/base.h>

#include <CLI/CLI.hpp>
#include <cstdlib>

#include "bench.hpp"
#include "boosters.hpp"
#include "check.hpp"
#include "stored.hpp"
#include "time.hpp"
#include "variable_length.hpp"

namespace {

using namespace onnx2expr::in_vespa;

constexpr const char* kFolderHelp = "A folder with a folder for each model";

/// Vespa ranks a document on one thread, and the clock counts only that thread.
void keep_blas_on_one_thread() {
  if (void* setter = dlsym(RTLD_DEFAULT, "openblas_set_num_threads"))
    reinterpret_cast<void (*)(int)>(setter)(1);
}

CLI::App& add_time_command(CLI::App& app, TimeOptions& options) {
  CLI::App& command =
      *app.add_subcommand("time", "Time expressions, and show the instructions that Vespa picks");
  command.add_option("expressions", options.expressions)->required();
  command.add_option("-d,--document", options.document_parameters, "NAME=SPEC: differs between documents")
      ->allow_extra_args(false);
  command.add_option("-c,--constant", options.fixed_parameters, "NAME=SPEC: the same for all documents")
      ->allow_extra_args(false);
  command.add_option("-f,--function", options.functions, "NAME=EXPRESSION")->allow_extra_args(false);
  command.add_flag("--fast-forest", options.fast_forest);
  command.add_option("--batches", options.batches)->check(CLI::PositiveNumber);
  command.footer(
      "SPEC is TYPE[@N][#ROWS[/KEYS]][:STORE]. Cells are random in (-1, 1), or with @N integers from 0 to "
      "N-1.\n"
      "A mapped type needs #ROWS. Its labels count from 0, or with /KEYS are drawn from 0 to KEYS-1.\n"
      "STORE is fast-search, or strings or integers for an array or a weighted set.");
  return command;
}

CLI::App& add_model_command(CLI::App& app, const char* name, const char* description, BenchOptions& options) {
  CLI::App& command = *app.add_subcommand(name, description);
  command.add_option("folder", options.folder, kFolderHelp)->required()->check(CLI::ExistingDirectory);
  command.add_option("filter", options.filter, "Only the models whose name contains this");
  return command;
}

void add_timing_options(CLI::App& command, BenchOptions& options) {
  command.add_flag("--plain{false}", options.optimize, "Compile with -O0");
  command.add_flag("--near-thresholds", options.near_thresholds,
                   "Draw the features of forests from beside their thresholds");
  command.add_option("--batches", options.batches)->check(CLI::PositiveNumber);
}

}  // namespace

int main(int argc, char** argv) try {
  CLI::App app("Runs ranking expressions in Vespa's own C++ rank framework");
  app.require_subcommand(1);
  BenchOptions options;
  TimeOptions time_options;
  CLI::App& check = add_model_command(app, "check", "Check the values of compiled models", options);
  CLI::App& check_nodes = *app.add_subcommand("check-nodes", "Check the values of ONNX's node tests");
  check_nodes.add_option("filter", options.filter, "Only the tests whose name contains this");
  CLI::App& check_trainers =
      add_model_command(app, "check-trainers", "Check the values of LightGBM's and XGBoost's files", options);
  CLI::App& compare = add_model_command(app, "bench", "Time compiled models beside onnx()", options);
  add_timing_options(compare, options);
  compare.add_option("--also", options.further_folders, "Another folder of models")
      ->check(CLI::ExistingDirectory);
  compare.add_flag("--brief", options.brief, "Only the times for each document");
  CLI::App& exported = add_model_command(app, "bench-as-exported", "For bench's own use", options);
  std::string result_file;
  exported.group("")->add_option("--result", result_file)->required();
  add_timing_options(exported, options);
  CLI::App& profile = add_model_command(app, "profile", "Time each function of compiled models", options);
  add_timing_options(profile, options);
  CLI::App& variable =
      *app.add_subcommand("bench-variable", "Time variable-length models beside onnx() and handwritten text");
  variable.add_option("filter", options.filter, "Only the cases whose name contains this");
  variable.add_option("--batches", options.batches)->check(CLI::PositiveNumber);
  CLI::App& boosters = add_model_command(app, "bench-boosters",
                                         "Time trainers' files beside lightgbm() and xgboost()", options);
  boosters.add_option("--batches", options.batches)->check(CLI::PositiveNumber);
  CLI::App& stored =
      add_model_command(app, "bench-stored", "Time models with and without stored fields", options);
  stored.add_option("--batches", options.batches)->check(CLI::PositiveNumber);
  CLI::App& stored_rows =
      add_model_command(app, "check-stored", "Check stored fields on variable-length data", options);
  CLI::App& time = add_time_command(app, time_options);
  CLI11_PARSE(app, argc, argv);

  keep_blas_on_one_thread();
  bool passed = true;
  if (check) passed = check_models(options.folder, options.filter);
  if (check_nodes) passed = check_node_tests(options.filter);
  if (check_trainers) passed = check_trainer_files(options.folder, options.filter);
  if (compare) passed = bench(options);
  if (exported) bench_as_exported(options, result_file);
  if (variable) passed = bench_variable_length(options);
  if (boosters) passed = bench_boosters(options);
  if (stored) passed = bench_stored(options);
  if (stored_rows) passed = check_stored(options);
  if (profile) profile_functions(options);
  if (time) time_expressions(time_options);
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  fmt::println(stderr, "error: {}", error.what());
  return EXIT_FAILURE;
}

#include <fmt/base.h>

#include <CLI/CLI.hpp>

#include "bench.hpp"

int main(int argc, char** argv) try {
  onnx2expr::bench::Settings settings;
  CLI::App app("Times the native evaluator beside memcpy, memset and ONNX Runtime.");
  app.add_option("filters", settings.filters,
                 "Parts of case names, such as bandwidth/, operator/, model/, other/, mapped/ or bert");
  app.add_option("--models", settings.models, "A folder of models, each with model.onnx and info.json")
      ->capture_default_str();
  app.add_option("--rounds", settings.rounds, "Each time is the best of this many batches")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  CLI11_PARSE(app, argc, argv);

  onnx2expr::bench::run_bandwidth(settings);
  onnx2expr::bench::run_operators(settings);
  onnx2expr::bench::run_models(settings);
  onnx2expr::bench::run_variable_lengths(settings);
} catch (const std::exception& error) {
  fmt::println(stderr, "{}", error.what());
  return 1;
}

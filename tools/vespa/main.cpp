#include <fmt/base.h>

#include <CLI/CLI.hpp>

#include "time.hpp"

namespace {

using namespace onnx2expr::vespa;

void add_time_command(CLI::App& app, TimeOptions& options) {
  CLI::App& command =
      *app.add_subcommand("time", "Time expressions, and show the instructions that Vespa picks");
  command.add_option("expressions", options.expressions)->required();
  command
      .add_option("-d,--document", options.document_parameters, "NAME=TYPE[@N]: differs between documents")
      ->allow_extra_args(false);
  command.add_option("-c,--constant", options.fixed_parameters, "NAME=TYPE[@N]: the same for all documents")
      ->allow_extra_args(false);
  command.add_option("-f,--function", options.functions, "NAME=EXPRESSION")->allow_extra_args(false);
  command.add_flag("--fast-forest", options.fast_forest);
  command.add_option("--batches", options.batches)->check(CLI::PositiveNumber);
  command.footer("Cells are random in (-1, 1), or with @N integers from 0 to N-1.");
  command.callback([&] { time_expressions(options); });
}

}  // namespace

int main(int argc, char** argv) try {
  CLI::App app("Runs ranking expressions in Vespa's own C++ rank framework");
  app.require_subcommand(1);
  TimeOptions time_options;
  add_time_command(app, time_options);
  CLI11_PARSE(app, argc, argv);
  return 0;
} catch (const std::exception& error) {
  fmt::println(stderr, "error: {}", error.what());
  return 1;
}

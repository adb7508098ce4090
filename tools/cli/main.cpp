#include <fmt/format.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <new>
#include <sstream>

#include "arguments.hpp"
#include "console.hpp"
#include "onnx2expr/onnx2expr.hpp"
#include "options.hpp"
#include "score_writer.hpp"

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace onnx2expr::cli {
namespace {

constexpr int kDone = 0;
constexpr int kRefused = 1;
constexpr int kWrongUsage = 2;

void print_notes(const std::vector<std::string>& notes) {
  for (const std::string& note : notes) print_note(note);
}

/// The data, and each file that an option names as @FILE.
Texts files_named_in(const Arguments& arguments) {
  Texts files = arguments.data;
  for (const Texts* option : {&arguments.pins, &arguments.features, &arguments.query, &arguments.columns}) {
    for (const std::string& text : *option) {
      const std::size_t value = text.starts_with('@') ? 0 : text.find('=') + 1;
      if (text[value] == '@') files.push_back(text.substr(value + 1));
    }
  }
  return files;
}

Texts all_inputs(const Arguments& arguments, const Program& program) {
  Texts files = files_named_in(arguments);
  files.append_range(program.input_files());
  return files;
}

DataOptions reported_data(const Arguments& arguments) {
  DataOptions data = data_options(arguments);
  data.on_progress = show_progress;
  data.on_note = print_note;
  return data;
}

/// What `--schema` and `--name` choose in a package.
std::string qualified_name(const Arguments& arguments) {
  return arguments.schema.empty() || arguments.name.empty() ? arguments.name
                                                            : arguments.schema + "." + arguments.name;
}

std::vector<RecordedModel> chosen_models(const std::string& directory, const Arguments& arguments) {
  std::vector<RecordedModel> models = recorded_models(directory, qualified_name(arguments));
  std::erase_if(models, [&](const RecordedModel& model) {
    return !arguments.schema.empty() && model.schema != arguments.schema;
  });
  return models;
}

/// All are compiled before any is written, so one that is refused changes nothing.
std::vector<Program> compile_all(const Arguments& arguments, const CompileOptions& options) {
  if (!arguments.path.empty()) return {compile(arguments.path, options)};
  if (!options.package)
    throw UsageError(
        "a model is required, or -o DIR to compile a package's models again; see onnx2expr compile --help");
  const std::vector<RecordedModel> models = chosen_models(arguments.output, arguments);
  if (models.empty())
    throw UsageError(
        fmt::format("{} holds no such model to compile again; give a model's file", arguments.output));
  if (models.size() > 1 && !arguments.manifest.empty())
    throw UsageError("--manifest takes one model; choose it with --name");
  std::vector<Program> programs;
  programs.reserve(models.size());
  for (const RecordedModel& model : models) programs.push_back(recompile(arguments.output, model, options));
  return programs;
}

void deliver(const Program& program, const Arguments& arguments) {
  const RankProfile& profile = program.profile();
  print_notes(program.notes());
  if (!arguments.output.empty()) {
    print_notes(program.write({.directory = arguments.output}, arguments.manifest));
    print_line(fmt::format("wrote {}", (std::filesystem::path(arguments.output) / profile.file).string()));
    print_line(profile.placement());
    if (profile.stateless) {
      print_result(fmt::format("Sample request:\n{}\n", profile.sample_query()));
    } else {
      print_result(fmt::format("Sample document:\n{}\nSample query:\n{}\n", profile.sample_document(),
                               profile.sample_query()));
    }
  } else {
    if (!arguments.manifest.empty()) program.write_manifest(arguments.manifest);
    print_result(profile.text());
  }
  finish_results();
  if (const std::optional<Report>& report = program.verification()) {
    const auto print = report->verdict == Verdict::Verified ? print_line : print_warning;
    print(report->summary());
  }
}

int run_compile(const Arguments& arguments) try {
  CompileOptions options = compile_options(arguments);
  options.input_files = files_named_in(arguments);
  options.verify_on.data = reported_data(arguments);
  if (!arguments.output.empty()) options.package = package_options(arguments);
  const std::vector<Program> programs = compile_all(arguments, options);
  clear_progress();
  for (const Program& program : programs) deliver(program, arguments);
  return kDone;
} catch (const Error& error) {
  const bool had_no_choice = arguments.output.empty() && arguments.onnx.empty() && !arguments.stateless;
  if (!had_no_choice || error.kind() != ErrorKind::Unsupported) throw;
  throw Error(
      error.kind(),
      fmt::format("{}\nWith -o DIR, a node that no expression can state goes to Vespa's onnx() feature.",
                  error.what()));
}

/// A model as the options would compile it, or what a package holds.
Program program_to_examine(const Arguments& arguments) {
  if (!std::filesystem::is_directory(arguments.path)) {
    if (!arguments.schema.empty()) throw UsageError("--schema picks from a package; give its folder");
    return compile(arguments.path, compile_options(arguments));
  }
  if (arguments.has_model_options())
    throw UsageError("a package is taken as it was compiled; to try other options, give the model's file");
  std::string name = qualified_name(arguments);
  if (name.empty() && !arguments.schema.empty()) {
    const std::vector<RecordedModel> models = chosen_models(arguments.path, arguments);
    if (models.size() != 1)
      throw UsageError(
          fmt::format("schema '{}' has {} models; give --name", arguments.schema, models.size()));
    name = arguments.schema + "." + models.front().name;
  }
  Program program = open_package(arguments.path, name, chosen_phase(arguments));
  print_notes(program.notes());
  return program;
}

int run_verify(const Arguments& arguments) {
  const VerifyOptions options{
      .data = reported_data(arguments), .seed = arguments.seed, .reproducer = arguments.reproducer};
  const Program program = program_to_examine(arguments);
  const Report report = program.verify(options);
  clear_progress();
  if (report.verdict == Verdict::Mismatch) print_notes(program.notes());
  print_result(arguments.json ? report.json() : report.text());
  if (report.verdict == Verdict::Mismatch && !arguments.reproducer.empty()) {
    print_line(report.fault ? "wrote the reproducer to " + arguments.reproducer
                            : "no node differs from ONNX Runtime, so there is no reproducer");
  }
  return report.verdict == Verdict::Verified ? kDone : kRefused;
}

ScoreFormat score_format(const Arguments& arguments) {
  const std::string extension = std::filesystem::path(arguments.output).extension();
  const std::string format =
      arguments.format.empty() && !extension.empty() ? extension.substr(1) : arguments.format;
  if (format == "npy" && arguments.output.empty()) throw UsageError("--format npy needs a file: add -o FILE");
  if (format == "npy") return ScoreFormat::Npy;
  if (format == "jsonl" || format == "ndjson") return ScoreFormat::JsonLines;
  if (format.empty() || format == "csv") return ScoreFormat::Csv;
  throw UsageError(
      fmt::format("scores are written as .csv, .jsonl or .npy, not {}; or choose with --format", extension));
}

int run_eval(const Arguments& arguments) {
  if (arguments.expression) {
    print_result(evaluate_expression(*arguments.expression,
                                     assignments(arguments.definitions, "--let", "NAME=EXPRESSION")) +
                 "\n");
    return kDone;
  }
  if (arguments.path.empty())
    throw UsageError("eval needs a package and --data, or -e EXPRESSION; see onnx2expr eval --help");
  if (arguments.path.ends_with(".onnx") && !std::filesystem::is_directory(arguments.path)) {
    throw UsageError(fmt::format(
        "eval takes a package, not a model; write one with: onnx2expr compile {} -o DIR", arguments.path));
  }
  const ScoreFormat format = score_format(arguments);
  const DataOptions data = reported_data(arguments);
  const Program program = open_package(arguments.path, arguments.name, chosen_phase(arguments));
  print_notes(program.notes());
  const Texts inputs = all_inputs(arguments, program);

  std::optional<ScoreWriter> writer;
  if (arguments.save.empty() || !arguments.output.empty() || !arguments.format.empty()) {
    writer.emplace(program.profile(), arguments.output, inputs, format, arguments.all_outputs);
  }
  std::vector<Block> saved;
  const auto take = [&](const Block& block) {
    if (writer) writer->write(block);
    if (!arguments.save.empty()) saved.push_back(block);
  };
  program.evaluate(data, take, arguments.threads);
  clear_progress();
  if (!arguments.save.empty()) save_outputs(program.profile(), saved, arguments.save, inputs);
  if (writer) writer->finish();
  return kDone;
}

int run_explain(const Arguments& arguments) {
  const Program program = program_to_examine(arguments);
  const Explanation explanation =
      program.explain({.rules = arguments.rules, .lengths = sizes_by_name(arguments.lengths, "--length")});
  if (!arguments.html.empty()) {
    const std::string html = explanation.html();
    const std::string_view opening = std::string_view(html).substr(0, html.find("<title>"));
    OutputFile page(arguments.html, all_inputs(arguments, program),
                    [&](std::string_view start) { return start.starts_with(opening); });
    page.write(html);
    page.commit();
  }
  print_result(explanation.text());
  return kDone;
}

int run_migrate(const Arguments& arguments) {
  print_result(migrate(arguments.path, arguments.output, migrate_options(arguments)).text());
  finish_results();
  print_line("wrote " + arguments.output);
  return kDone;
}

int run_feed(const Arguments& arguments) {
  const FeedOptions options{
      .update = arguments.update, .threads = arguments.threads, .on_progress = show_progress};
  const FeedSummary summary =
      Feeder(arguments.path, arguments.name).write(arguments.data, arguments.output, options);
  print_notes(summary.notes);
  print_line(fmt::format("wrote {}, with {} prepared documents", arguments.output, summary.documents));
  return kDone;
}

int run_query(const Arguments& arguments) {
  if (arguments.query.size() != 1 || !arguments.query.front().starts_with('@'))
    throw UsageError("--query takes one query body, as @FILE");
  const std::string path = arguments.query.front().substr(1);
  std::ostringstream body;
  if (!(body << std::ifstream(path, std::ios::binary).rdbuf()))
    throw Error(ErrorKind::Io, fmt::format("{}: cannot read a query from it", path));
  print_result(Retriever(arguments.path, arguments.name).query(body.str(), arguments.target_hits) + "\n");
  return kDone;
}

int run_ops(const Arguments& arguments) {
  if (arguments.markdown) {
    print_result(operators_page());
    return kDone;
  }
  for (const Operator& op : operators()) {
    const std::string_view status = op.supported ? "supported" : "refused";
    print_result(fmt::format("{:<32}{:<20}{}{}{}\n", op.name, op.domain, status, op.note.empty() ? "" : ": ",
                             op.note));
  }
  return kDone;
}

int run(Texts words) {
  const std::optional<Arguments> arguments = parse_arguments(std::move(words));
  if (!arguments) return kDone;
  const std::map<std::string, int (*)(const Arguments&)> commands{
      {"compile", run_compile}, {"verify", run_verify}, {"eval", run_eval},   {"explain", run_explain},
      {"migrate", run_migrate}, {"feed", run_feed},     {"query", run_query}, {"ops", run_ops}};
  const int status = commands.at(arguments->command)(*arguments);
  finish_results();
  return status;
}

}  // namespace
}  // namespace onnx2expr::cli

int main(int count, char** words) {
  namespace cli = onnx2expr::cli;
  // A file past the size limit is then a failed write, which is undone, and not the end of the process.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
#ifdef __GLIBC__
  // ONNX Runtime copies a list for each categorical tree node that it loads. By default the allocator gives
  // that memory back to the system each time, which doubles the time to verify such a model.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
#endif
  try {
    return cli::run({words + 1, words + count});
  } catch (const cli::UsageError& error) {
    cli::print_error(error.what());
    return cli::kWrongUsage;
  } catch (const onnx2expr::RefusedOutput& error) {
    cli::print_error(error.what());
    return cli::kWrongUsage;
  } catch (const std::bad_alloc&) {
    cli::print_error("the job needs more memory than is available; use smaller sizes or a larger machine");
  } catch (const std::exception& error) {
    cli::print_error(error.what());
  }
  return cli::kRefused;
}

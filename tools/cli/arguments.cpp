#include "arguments.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>

#include "onnx2expr/onnx2expr.hpp"
#include "onnx2expr/suggestion.hpp"

namespace onnx2expr::cli {
namespace {

/// An option that may be given many times, with one value each time.
CLI::Option* add_list(CLI::App& command, const std::string& name, Texts& values, const std::string& form,
                      const std::string& help) {
  return command.add_option(name, values, help)->allow_extra_args(false)->option_text(form);
}

CLI::Option* add_text(CLI::App& command, const std::string& name, std::string& value, const std::string& form,
                      const std::string& help) {
  const auto is_filled = [](const std::string& text) { return text.empty() ? "the value is empty" : ""; };
  return command.add_option(name, value, help)->option_text(form)->check(is_filled);
}

CLI::Option* add_choice(CLI::App& command, const std::string& name, std::string& value, const Texts& choices,
                        const std::string& help) {
  return add_text(command, name, value, CLI::detail::join(choices, "|"), help)->check(CLI::IsMember(choices));
}

/// With a form of its own, the help leaves out what other options it needs.
void add_dependent_flag(CLI::App& command, const std::string& name, bool& value, CLI::Option* needed,
                        const std::string& help) {
  command.add_flag(name, value, help)->option_text(" ")->needs(needed);
}

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& help,
                      const Texts& examples) {
  CLI::App& command = *app.add_subcommand(name, help);
  std::string footer = "EXAMPLES:";
  for (const std::string& example : examples) footer += "\n  onnx2expr " + example;
  command.footer(footer);
  return command;
}

void add_trainer_options(CLI::App& command, Arguments& to) {
  command.option_defaults()->group("LIGHTGBM AND XGBOOST OPTIONS");
  CLI::Option* raw =
      command.add_flag("--raw", to.raw, "The margin, before the objective's sigmoid or softmax");
  command.add_flag("--as-vespa", to.as_vespa, "The scale and the features of lightgbm() or xgboost()")
      ->option_text(" ")
      ->excludes(raw);
  add_text(command, "--objective", to.trainer.objective, "NAME", "For XGBoost's dump, such as rank:ndcg");
  command.add_option("--base-score", to.trainer.base_score, "For XGBoost's dump")->option_text("X");
  command.add_option("--missing", to.trainer.missing, "The value that XGBoost was told is missing")
      ->option_text("X");
  add_list(command, "--categorical", to.trainer.categorical, "A,B",
           "The pandas categories, where LightGBM's file leaves them open")
      ->delimiter(',');
}

void add_model_options(CLI::App& command, Arguments& to) {
  command.option_defaults()->group("MODEL OPTIONS");
  add_list(command, "--dim", to.dims, "NAME=N", "The size of a symbolic dimension");
  add_list(command, "--shape", to.shapes, "INPUT=1,50", "An input's whole shape");
  add_list(command, "--pin", to.pins, "INPUT=2,3|@FILE", "Fix an input's value; the file is .pb or .npy");
  add_list(command, "--input", to.inputs, "INPUT=FEATURE[:TYPE]",
           "What feeds an input: attribute(..), query(..), constant(..) or a function");
  add_list(command, "--features", to.features, "INPUT=@FILE",
           "A scalar feature for each column: one on each line, or a list in place of @FILE");
  add_text(command, "--score", to.score, "OUTPUT[:INDEX|=LABEL]",
           "The output, and its cell or class, to rank by; or an expression, such as 'ctr * cvr'");
  add_list(command, "--match-feature", to.match_features, "NODE", "Show a node's value in results");
  add_list(command, "--store", to.store, "INPUT", "Do the work on this input of the document at feed time");
  command.add_flag("--retrieve", to.retrieve, "Also index the stored vector, for nearestNeighbor");
  add_text(command, "--name", to.name, "NAME", "The profile's name and prefix; by default the file's");
  add_choice(command, "--onnx", to.onnx, {"auto", "never"},
             "Whether parts may go to onnx(); never for standard output, and otherwise auto");
  command.add_option("-O", to.optimization, "-O0 writes one plain function for each node")
      ->option_text("0|1")
      ->check(CLI::Range(0, 1));
  add_trainer_options(command, to);
}

void add_data_options(CLI::App& command, Arguments& to) {
  command.option_defaults()->group("DATA OPTIONS");
  CLI::Option* data = add_list(command, "--data", to.data, "PATH",
                               "ONNX test data, .npy, .npz, CSV, TSV, a Vespa feed or a query result");
  add_list(command, "--query", to.query, "NAME=1,2|@FILE",
           "A value for all documents; @FILE alone is a Vespa query body")
      ->needs(data);
  add_list(command, "--columns", to.columns, "NAME=A,B,C", "The columns of an input; f0..f49 is a range")
      ->needs(data);
  add_dependent_flag(command, "--no-header", to.no_header, data,
                     "The table has no header; its columns are 1, 2, ...");
  add_dependent_flag(command, "--decimal-comma", to.decimal_comma, data, "The table writes 1.5 as 1,5");
}

void add_expect(CLI::App& command, Arguments& to) {
  add_text(command, "--expect", to.expect, "COLUMN", "The column or field with the scores to expect")
      ->needs("--data");
}

void add_phase(CLI::App& command, Arguments& to) {
  command.option_defaults()->group("PROFILE OPTIONS");
  add_choice(command, "--phase", to.phase, {"first", "second", "global"},
             "The phase that ranks by the model");
}

CLI::Option* add_constants(CLI::App& command, Arguments& to) {
  return add_choice(command, "--constants", to.constants, {"json", "lz4", "tbf"},
                    "The format of constant files");
}

void add_threads(CLI::App& command, Arguments& to) {
  command.add_option("--threads", to.threads, "By default one for each core")
      ->option_text("N")
      ->check(CLI::Range(1, INT32_MAX));
}

void add_compile(CLI::App& app, Arguments& to) {
  CLI::App& command =
      add_command(app, "compile", "Write a model as a rank profile, and verify the written text",
                  {"compile ranker.onnx", "compile ranker.onnx -o app --input 'user=query(user)'",
                   "compile trees.onnx -o app --schema item --features input=@features.txt --phase second",
                   "compile retrained.onnx -o app --name trees", "compile -o app"});
  add_text(command, "model", to.path, "MODEL",
           "ONNX, or a file of LightGBM or XGBoost; without it, those that DIR was compiled from");
  CLI::Option* output = add_text(command, "-o,--output", to.output, "DIR",
                                 "Write an application package, and not standard output");
  add_text(command, "--schema", to.schema, "NAME", "Add to this schema of the application in DIR")
      ->needs(output);
  add_constants(command, to)->needs(output);
  add_list(command, "--forget", to.forget, "OPTION|all",
           "Do not keep this option of the model's last compile")
      ->delimiter(',')
      ->needs(output);
  add_text(command, "--manifest", to.manifest, "FILE", "Also write the program as JSON");
  CLI::Option* no_verify =
      command.add_flag("--no-verify", to.no_verify, "Skip the comparison with ONNX Runtime");
  add_data_options(command, to);
  add_expect(command, to);
  no_verify->excludes("--data");
  add_model_options(command, to);
  add_phase(command, to);
  command.add_option("--rerank-count", to.rerank_count, "Hits that the second or global phase scores")
      ->option_text("N")
      ->check(CLI::Range(1, INT32_MAX));
  add_list(command, "--inherits", to.inherits, "PROFILE", "A profile to inherit")->delimiter(',');
  command.add_flag("--functions-only", to.functions_only,
                   "Write no phase, for profiles of your own to inherit");
  command.add_flag("--match-inputs", to.match_inputs, "Return all that the model reads with each hit");
  command.add_flag("--stateless", to.stateless, "Write a .model file for stateless model evaluation");
}

void add_verify(CLI::App& app, Arguments& to) {
  CLI::App& command =
      add_command(app, "verify", "Compare a model's expressions with ONNX Runtime, or with expected scores",
                  {"verify ranker.onnx", "verify ranker.onnx --data rows.csv --expect prediction",
                   "verify app --data result.json --query @query.json --expect relevance"});
  add_text(command, "model", to.path, "MODEL.onnx|DIR", "The ONNX model, or a package that records its file")
      ->required();
  command.add_flag("--json", to.json, "Print the report as JSON");
  add_text(command, "--reproducer", to.reproducer, "DIR",
           "On a mismatch, save the smallest model and input that show it");
  CLI::Option* seed = command.add_option("--seed", to.seed, "The seed for random inputs")->option_text("N");
  add_data_options(command, to);
  add_expect(command, to);
  seed->excludes("--data");
  add_model_options(command, to);
  add_phase(command, to);
}

void add_eval(CLI::App& app, Arguments& to) {
  CLI::App& command = add_command(
      app, "eval", "Score documents with a written package, or evaluate one expression",
      {"eval app --data rows.csv -o scores.csv", "eval app --data feed.jsonl --query 'query(user)=0.5,1'",
       "eval app --data rows.csv --columns 'input=price,age,f0..f9' --id doc",
       "eval app --name product.mine --phase first --data visit.jsonl --query @query.json",
       "eval -e 'reduce(a * a, sum)' --let 'a=tensor(x[2]):[3,4]'"});
  CLI::Option* package =
      add_text(command, "package", to.path, "DIR", "A package that compile wrote, or any application");
  add_text(command, "-o,--output", to.output, "FILE", "Write the scores here, and not to standard output")
      ->needs(package);
  add_choice(command, "--format", to.format, {"csv", "jsonl", "npy"},
             "By default from the file's extension, or csv")
      ->needs(package);
  add_dependent_flag(command, "--outputs", to.all_outputs, package,
                     "Write each output's cells as well as the score");
  add_text(command, "--save", to.save, "DIR", "Write the outputs as output_N.pb")->needs(package);
  add_text(command, "--name", to.name, "[SCHEMA.]NAME", "The model or the rank profile, if there are several")
      ->needs(package);
  add_choice(command, "--phase", to.phase, {"first", "second", "global"},
             "The phase to score by; by default the last")
      ->needs(package);
  add_threads(command, to);
  CLI::Option* expression =
      command.add_option("-e,--expression", to.expression, "Evaluate this ranking expression")
          ->option_text("TEXT")
          ->excludes(package);
  add_list(command, "--let", to.definitions, "NAME=EXPRESSION", "Define a name for -e")->needs(expression);
  add_data_options(command, to);
  add_text(command, "--id", to.id, "COLUMN", "The column or field to copy beside each score")
      ->needs("--data");
  package->needs("--data");
  expression->excludes("--data");
}

void add_explain(CLI::App& app, Arguments& to) {
  CLI::App& command =
      add_command(app, "explain", "Show what each function is expected to cost in Vespa, beside onnx()",
                  {"explain ranker.onnx --input 'user=query(user)'", "explain ranker.onnx --html cost.html",
                   "explain app --name product.ranker"});
  add_text(command, "model", to.path, "MODEL.onnx|DIR", "The ONNX model, or a package")->required();
  add_text(command, "--schema", to.schema, "NAME", "The schema, if a package has the name in several");
  add_text(command, "--html", to.html, "FILE", "Also draw the functions, coloured by cost, as one page");
  add_list(command, "--length", to.lengths, "NAME=N",
           "The typical length of a variable-length input or axis; 32 unless given");
  command.add_flag("--rules", to.rules, "Also list the optimizer's rules that fired, and what each saved");
  add_model_options(command, to);
  add_phase(command, to);
}

void add_migrate(CLI::App& app, Arguments& to) {
  CLI::App& command = add_command(
      app, "migrate", "Copy an application, with its onnx(), lightgbm() and xgboost() models compiled",
      {"migrate app -o fast-app", "migrate app -o fast-app --leave cross_encoder",
       "migrate fast-app -o fast-app"});
  add_text(command, "application", to.path, "APP", "The application's folder")->required();
  add_text(command, "-o,--output", to.output, "DIR", "The copy; a second run refreshes it")->required();
  add_list(command, "--leave", to.leave, "MODEL", "Leave this model as it is: its onnx-model, or its file");
  add_choice(command, "--onnx", to.onnx, {"auto", "never"}, "Whether parts of a model may stay in onnx()");
  add_constants(command, to);
}

void add_feed(CLI::App& app, Arguments& to) {
  CLI::App& command =
      add_command(app, "feed", "Add a model's stored fields to documents, and write them as a Vespa feed",
                  {"feed app --data documents.jsonl -o prepared.jsonl",
                   "feed app --data visit.jsonl -o updates.jsonl --update"});
  add_text(command, "package", to.path, "DIR", "A package that compile --store wrote")->required();
  add_list(command, "--data", to.data, "PATH", "A Vespa feed, or the output of vespa visit")->required();
  add_text(command, "-o,--output", to.output, "FILE", "The feed to write, as JSON Lines")->required();
  command.add_flag("--update", to.update, "Write partial updates of the stored fields alone");
  add_text(command, "--name", to.name, "[SCHEMA.]NAME", "The model, if there are several");
  add_threads(command, to);
}

void add_query(CLI::App& app, Arguments& to) {
  CLI::App& command =
      add_command(app, "query", "Turn a query into one that retrieves the model's top hits",
                  {"query app --query @query.json", "query app --query @query.json --target-hits 1000"});
  add_text(command, "package", to.path, "DIR", "A package that compile --retrieve wrote")->required();
  add_list(command, "--query", to.query, "@FILE", "A Vespa query body with the model's inputs")->required();
  command
      .add_option("--target-hits", to.target_hits, "Documents that each content node finds; by default 100")
      ->option_text("N")
      ->check(CLI::Range(1, INT32_MAX));
  add_text(command, "--name", to.name, "[SCHEMA.]NAME", "The model, if there are several");
}

void add_ops(CLI::App& app, Arguments& to) {
  CLI::App& command =
      add_command(app, "ops", "List the operators that can be compiled, and why others cannot",
                  {"ops", "ops | grep Gather"});
  command.add_flag("--markdown", to.markdown, "Print the list as a Markdown page");
}

/// A first word that is no command is a model, or an option, for `compile`.
void supply_command(const CLI::App& app, Texts& words) {
  Texts commands{"--help", "-h", "--version"};
  for (const CLI::App* command : app.get_subcommands({})) commands.push_back(command->get_name());
  if (words.empty()) throw UsageError("expected a command or a model\n\n" + app.help());
  if (words.front() == "help") words = words.size() > 1 ? Texts{words[1], "--help"} : Texts{"--help"};
  if (std::ranges::contains(commands, words.front())) return;
  std::error_code error;
  const bool is_model =
      words.front().find_first_of("./") != std::string::npos || std::filesystem::exists(words.front(), error);
  if (!is_model && (!words.front().starts_with('-') || words.size() == 1)) {
    throw UsageError("'" + words.front() + "' is neither a command nor a model file" +
                     did_you_mean(words.front(), commands));
  }
  words.insert(words.begin(), "compile");
}

void refuse_unknown_words(const CLI::App& command) {
  const Texts words = command.remaining();
  if (words.empty()) return;
  const auto option =
      std::ranges::find_if(words, [](const std::string& word) { return word.starts_with('-'); });
  if (option == words.end()) throw UsageError("unexpected argument '" + words.front() + "'");
  Texts known;
  for (const CLI::Option* other : command.get_options()) {
    for (const std::string& name : other->get_lnames()) known.push_back("--" + name);
  }
  const std::string typed = option->substr(0, option->find('='));
  throw UsageError(command.get_name() + " has no option '" + typed + "'" + did_you_mean(typed, known));
}

}  // namespace

std::optional<Arguments> parse_arguments(Texts words) {
  Arguments arguments;
  CLI::App app("Compiles ONNX models to Vespa ranking expressions.", "onnx2expr");
  app.allow_extras();
  app.require_subcommand(1);
  app.set_version_flag("--version", "onnx2expr " + std::string(version()));
  app.get_formatter()->column_width(34);
  app.get_formatter()->enable_footer_formatting(false);
  add_compile(app, arguments);
  add_verify(app, arguments);
  add_eval(app, arguments);
  add_explain(app, arguments);
  add_migrate(app, arguments);
  add_feed(app, arguments);
  add_query(app, arguments);
  add_ops(app, arguments);
  app.footer("`onnx2expr MODEL.onnx` means compile. `onnx2expr COMMAND --help` has options and examples.");

  supply_command(app, words);
  std::ranges::reverse(words);
  std::string failure;
  try {
    app.parse(words);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    failure = error.what();
  }
  // A mistyped option explains other failures, so it comes first.
  for (const CLI::App* command : app.get_subcommands()) {
    refuse_unknown_words(*command);
    arguments.command = command->get_name();
  }
  if (!failure.empty()) throw UsageError(failure + "; see onnx2expr " + arguments.command + " --help");
  return arguments;
}

}  // namespace onnx2expr::cli

// If compile succeeds, the package deploys, and eval prints the score that Vespa returns.
#include <fmt/base.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <filesystem>
#include <regex>
#include <stdexcept>

#include "cli/shell.hpp"
#include "onnx2expr/onnx2expr.hpp"
#include "verify/compare.hpp"
#include "vespa_java/judge.hpp"
#include "vespa_java/jvm.hpp"
#include "vespa_java/random/application.hpp"
#include "vespa_java/random/queries.hpp"
#include "vespa_java/random/seeds.hpp"
#include "vespa_java/scores.hpp"
#include "vespa_java/serving.hpp"

namespace onnx2expr::testing::random {
namespace {

/// Models compute in float, and a sum of them may cancel.
constexpr verify::Tolerance kTolerance{.relative = 1e-4, .absolute = 1e-4};

/// How often each thing happened, by its description.
using Counts = std::map<std::string, int>;

void require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

/// container_test.cpp shows each of these faults in Vespa. The model's own functions must never have one.
bool names_a_fault_of_java(const Outcome& outcome) {
  const bool is_ours =
      std::regex_search(outcome.err, std::regex("(result|`if`) of function '(re)?ranker_(?!feature)"));
  return outcome.status == 1 && outcome.err.contains("Vespa's Java evaluator") && !is_ours;
}

/// One random application on its way through the command and through Vespa. Throws at the first fault.
class Trial {
 public:
  Trial(std::uint32_t seed, std::string onnx, Counts& counts)
      : application_(random_application(seed)), onnx_(std::move(onnx)), counts_(counts) {}

  void run() {
    write(application_.files);
    shell_.write("feed.json", application_.feed);
    shell_.write("completed.json", application_.completed_feed);
    for (std::size_t i = 0; i < application_.queries.size(); ++i)
      shell_.write(text("query{}.json", i), application_.queries[i]);

    for (const Compilation& compilation : application_.compilations) {
      const Outcome outcome = run_command(compile_arguments(compilation));
      if (names_a_fault_of_java(outcome)) {
        ++counts_["applications that compile refuses, since Java would not compute what a binding says"];
        return;
      }
      if (outcome.status != 0) return check_refusal(compilation, outcome);
      write(compilation.later_files);
      ++counts_["models compiled"];
      if (!compilation.model.variable_inputs.empty()) ++counts_["models with a variable length"];
    }
    compare_scores();
    ++counts_["applications deployed"];
  }

  /// Copies its files and commands to a folder that stays.
  void keep(const std::filesystem::path& folder) const {
    std::filesystem::remove_all(folder);
    std::filesystem::create_directories(folder);
    std::filesystem::copy(shell_.path(""), folder, std::filesystem::copy_options::recursive);
    write_file(folder / "commands", commands_);
  }

 private:
  void write(const Files& files) const {
    for (const auto& [path, contents] : files) shell_.write("app/" + path, contents);
  }

  void write_profile(const std::string& schema, const std::string& name,
                     const std::vector<std::string>& parents, const std::string& body) const {
    const std::string inherits = parents.empty() ? "" : text("inherits {} ", fmt::join(parents, ", "));
    write({{text("{}/{}/{}.profile", application_.schema_folder, schema, name),
            text("rank-profile {} {}{{\n{}}}\n", name, inherits, body)}});
  }

  Outcome run_command(const std::string& arguments) {
    commands_ += "onnx2expr " + arguments + "\n";
    return shell_.run(arguments);
  }

  std::string compile_arguments(const Compilation& compilation) const {
    const std::string stem = compilation.schema + "_" + compilation.name;
    const Model& model = compilation.model;
    shell_.write(stem + ".onnx", model.onnx);
    std::string arguments = text("compile {}.onnx -o app --schema {} --name {} --onnx {} {}", stem,
                                 compilation.schema, compilation.name, onnx_, compilation.options);
    if (!compilation.inherits.empty())
      arguments += text(" --inherits {}", fmt::join(compilation.inherits, ","));
    if (!model.score.empty()) arguments += text(" --score '{}'", model.score);
    if (model.category) arguments += text(" --input 'category={}'", *model.category);
    for (const auto& [name, expression] : model.variable_inputs)
      arguments += text(" --input '{}={}'", name, expression);
    for (const ModelInput& input : model.inputs) {
      const std::string file = text("{}_{}.txt", stem, input.name);
      if (input.is_by_columns) shell_.write(file, text("{}\n", fmt::join(input.expressions, "\n")));
      arguments += input.is_by_columns ? text(" --features {}=@{}", input.name, file)
                                       : text(" --input '{}={}'", input.name, input.expressions.front());
    }
    return arguments;
  }

  /// A refusal is true if it names the user's mistake, and Vespa refuses that mistake too.
  void check_refusal(const Compilation& compilation, const Outcome& outcome) {
    require(compilation.mistake.has_value(), "compile refuses without cause:\n" + outcome.err);
    const Mistake& mistake = *compilation.mistake;  // NOLINT(bugprone-unchecked-optional-access): just above
    require(outcome.status == 1 && outcome.err.contains(mistake.word),
            "the refusal does not name " + mistake.word + ":\n" + outcome.err);
    const std::string before = deploy(shell_.path("app"), "").error;
    require(before.empty(), "the application does not deploy after a refusal: " + before);
    ++counts_["applications with a mistake that compile refuses"];

    if (mistake.only_content_nodes_see_it && !has_content_node()) return;
    write_profile(compilation.schema, "mistaken", compilation.inherits,
                  text("{}-phase {{\n expression: {}\n}}\n", mistake.phase, mistake.expression));
    const Search search{compilation.schema, "mistaken", text(R"({{"input.{}": "red"}})", kTextInput)};
    const Served served = serve(shell_.path("app"), application_.feed, {search});
    require(served.error.starts_with("deployment") ||
                (mistake.phase == "global" && !served.results.at(0).error.empty()),
            "Vespa takes what compile refuses:\n" + outcome.err);
    ++counts_["refusals that Vespa confirms"];
  }

  /// Adds a profile whose hits show the model's score, and what Vespa makes of the bindings as the user wrote
  /// them.
  Search add_witness(const Compilation& compilation) const {
    std::string functions;
    std::string features = compilation.name + "_score";
    for (const ModelInput& input : compilation.model.inputs) {
      for (std::size_t i = 0; i < input.expressions.size(); ++i) {
        functions +=
            text("function seen_{}{}() {{\n expression: {}\n}}\n", input.name, i, input.expressions[i]);
        features += text(" seen_{}{}", input.name, i);
      }
    }
    const std::string name = "witness_" + compilation.name;
    write_profile(compilation.schema, name, {compilation.name},
                  functions + "match-features: " + features + "\n");
    return {compilation.schema, name, application_.queries.front()};
  }

  void compare_scores() {
    std::vector<Search> searches;
    for (const Compilation& compilation : application_.compilations) {
      searches.push_back(add_witness(compilation));
      for (const std::string& profile : compilation.profiles) {
        for (const std::string& query : application_.queries)
          searches.push_back({compilation.schema, profile, query});
      }
    }
    const Served served = serve(shell_.path("app"), application_.feed, searches);
    require(served.error.empty(), "Vespa fails at " + served.error);
    for (std::size_t i = 0; i < searches.size(); ++i) {
      require(served.results[i].error.empty(), text("Vespa fails for {}.{} at {}", searches[i].schema,
                                                    searches[i].profile, served.results[i].error));
    }

    auto result = served.results.begin();
    for (const Compilation& compilation : application_.compilations) {
      compare_with_model(compilation, (result++)->hits);
      for (const std::string& profile : compilation.profiles) {
        for (std::size_t query = 0; query < application_.queries.size(); ++query)
          compare_with_eval(compilation.schema + "." + profile, query, (result++)->hits);
      }
    }
  }

  /// eval reads what compile wrote, so it would agree with Vespa on a binding that was written wrongly.
  void compare_with_model(const Compilation& compilation, const std::vector<Hit>& hits) {
    // A hit shows only the hash of a string, and no mapped tensor.
    if (compilation.model.category || !compilation.model.variable_inputs.empty()) return;
    // Only the global phase leaves a NaN as it is.
    const Program plain =
        compile_bytes(compilation.model.onnx, {.model = {.score = compilation.model.score, .optimize = false},
                                               .profile = {.phase = Phase::Global},
                                               .verify = false});
    for (const Hit& hit : hits) {
      NamedTensors inputs;
      for (const ModelInput& input : compilation.model.inputs) {
        std::vector<double> cells;
        for (std::size_t i = 0; i < input.expressions.size(); ++i)
          cells.append_range(hit.match_features.at(text("seen_{}{}", input.name, i)));
        inputs.emplace(input.name, floats(input.shape, cells));
      }
      const double expected = plain.evaluate(inputs).scores.at(0);
      const double actual = hit.match_features.at(compilation.name + "_score").at(0);
      require(kTolerance.allows(actual, expected), text("{} of {} is {} in Vespa, but the model gives {}",
                                                        compilation.name, hit.id, actual, expected));
      ++counts_["scores equal to the model's on Vespa's values of the bindings"];
    }
  }

  /// Starts from the raw feed, and supplies a value that only Vespa can compute when eval asks for it.
  Outcome evaluate(const std::string& profile, std::size_t query) {
    std::string arguments = text("eval app --name {} --query @query{}.json", profile, query);
    std::string data = " --data feed.json";
    std::map<std::string, double> features = application_.match_features;
    while (true) {
      Outcome outcome = run_command(arguments + data);
      if (outcome.status != 1) return outcome;
      const auto is_named = [&](const std::string& name) { return outcome.err.contains(name); };
      if (const auto named =
              std::ranges::find_if(features, is_named, [](const auto& entry) { return entry.first; });
          named != features.end()) {
        arguments += text(" --query '{}={}'", named->first, named->second);
        features.erase(named);
      } else if (data.contains("feed") && std::ranges::any_of(application_.completed_fields, is_named)) {
        data = " --data completed.json";
      } else {
        return outcome;
      }
    }
  }

  void compare_with_eval(const std::string& profile, std::size_t query, const std::vector<Hit>& hits) {
    const Outcome outcome = evaluate(profile, query);
    if (names_a_fault_of_java(outcome)) {
      ++counts_["queries that eval refuses, since Java would not compute what the user's text says"];
      return;
    }
    require(outcome.status == 0, "eval refuses:\n" + outcome.err);
    const ScoresById scores = scores_in(outcome.out);
    require(scores.size() == hits.size() || (application_.may_drop_hits && scores.size() > hits.size()),
            text("eval gives {} scores for {}, and Vespa {}", scores.size(), profile, hits.size()));
    for (const Hit& hit : hits) {
      require(kTolerance.allows(scores.at(hit.id), hit.relevance),
              text("eval gives {} for {} under {} and query {}, and Vespa {}", scores.at(hit.id), hit.id,
                   profile, query, hit.relevance));
      ++counts_[std::isfinite(hit.relevance) ? "finite scores equal in eval and Vespa"
                                             : "other scores equal in eval and Vespa"];
    }
  }

  Application application_;
  std::string onnx_;
  Counts& counts_;
  Shell shell_;
  std::string commands_;
};

void run_trials(std::uint32_t count, const std::string& onnx) {
  require_harness();
  Counts counts;
  for (const std::uint32_t seed : seeds(count)) {
    Trial trial(seed, onnx, counts);
    try {
      trial.run();
      SUCCEED();
    } catch (const std::exception& fault) {
      const std::string folder = text("build/random-applications/{}-{}", seed, onnx);
      trial.keep(folder);
      FAIL_CHECK(folder << ": " << fault.what());
    }
  }
  for (const auto& [what, times] : counts) fmt::println("{:>7} {}", times, what);
  CHECK(!counts.empty());
}

TEST_CASE("Random applications deploy, and eval gives Vespa's scores", "[apps][random-apps]") {
  run_trials(25, "never");
}

TEST_CASE("Random applications do so with parts in onnx() too", "[apps][random-parts]") {
  run_trials(8, "auto");
}

}  // namespace
}  // namespace onnx2expr::testing::random

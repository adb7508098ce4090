#include "time.hpp"

#include <fmt/base.h>

#include <algorithm>
#include <stdexcept>

#include "feature_spec.hpp"
#include "package/application.hpp"
#include "rank_program.hpp"
#include "timing/timing.hpp"

namespace onnx2expr::in_vespa {
namespace {

std::pair<std::string, std::string> split_definition(const std::string& definition) {
  const std::size_t equals = definition.find('=');
  if (equals == std::string::npos) throw std::invalid_argument("expected NAME=..., found " + definition);
  return {definition.substr(0, equals), definition.substr(equals + 1)};
}

void add_parameter(const std::string& definition, bool per_document, ProfileConfig& config) {
  const auto [name, specification] = split_definition(definition);
  const std::string feature_name = (per_document ? "attribute(" : "query(") + name + ")";
  config.features[feature_name] =
      draw_feature(parse_feature_spec(specification), per_document, config.features.size() + 1);
  config.aliases[name] = feature_name;
}

}  // namespace

std::string summarize(const std::vector<std::string>& instructions) {
  std::string summary;
  for (auto run = instructions.begin(); run != instructions.end();) {
    const auto end = std::find_if(run, instructions.end(), [&](const auto& name) { return name != *run; });
    summary += (summary.empty() ? "" : ", ") + *run;
    if (end - run > 1) summary += " x" + std::to_string(end - run);
    run = end;
  }
  return summary;
}

void time_expressions(const TimeOptions& options) {
  ProfileConfig config;
  for (const auto& definition : options.document_parameters) add_parameter(definition, true, config);
  for (const auto& definition : options.fixed_parameters) add_parameter(definition, false, config);
  for (const auto& definition : options.functions) config.functions.insert(split_definition(definition));
  if (options.fast_forest) config.properties[package::kFastForestProperty] = "true";

  std::vector<std::unique_ptr<RankProgram>> profiles;
  std::vector<timing::Repeat> operations;
  for (const auto& expression : options.expressions) {
    config.functions["timed"] = expression;
    auto& profile =
        *profiles.emplace_back(std::make_unique<RankProgram>(config, std::vector<std::string>{"timed"}));
    operations.emplace_back([&profile](std::size_t count) { profile.rank(count); });
  }

  const std::vector<double> times = timing::best_times(operations, options.batches);
  for (std::size_t i = 0; i < profiles.size(); ++i) {
    fmt::println("{:.1f}\t{}\t{}", times[i], profiles[i]->evaluate(0).at("timed").type,
                 summarize(profiles[i]->plan().back().instructions));
  }
}

}  // namespace onnx2expr::in_vespa

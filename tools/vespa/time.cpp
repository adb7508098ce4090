#include "time.hpp"

#include <fmt/base.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>
#include <stdexcept>

#include "rank_profile.hpp"
#include "timing.hpp"

namespace onnx2expr::vespa {
namespace {

/// Enough documents to defeat the branch predictor, unless their cells would no longer stay in the cache.
constexpr std::size_t kMaxDocuments = 4096;
constexpr std::size_t kMaxCells = 32768;

std::pair<std::string, std::string> split_definition(const std::string& definition) {
  const std::size_t equals = definition.find('=');
  if (equals == std::string::npos) throw std::invalid_argument("expected NAME=..., found " + definition);
  return {definition.substr(0, equals), definition.substr(equals + 1)};
}

void add_parameter(const std::string& definition, bool per_document, ProfileConfig& config) {
  const auto [name, specification] = split_definition(definition);
  const std::size_t at = specification.find('@');
  const bool integers = at != std::string::npos;
  Feature feature{(per_document ? "attribute(" : "query(") + name + ")", specification.substr(0, at)};

  const std::size_t cells = cells_in(feature.type);
  const std::size_t documents = std::bit_floor(std::clamp<std::size_t>(kMaxCells / cells, 1, kMaxDocuments));
  feature.values.assign(per_document ? documents : 1, std::vector<double>(cells));
  std::mt19937 random(config.features.size());
  std::uniform_real_distribution<double> uniform(integers ? 0 : -1,
                                                 integers ? std::stod(specification.substr(at + 1)) : 1);
  for (auto& value : feature.values) {
    std::ranges::generate(value, [&] { return integers ? std::floor(uniform(random)) : uniform(random); });
  }
  config.aliases[name] = feature.name;
  config.features.push_back(std::move(feature));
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
  if (options.fast_forest) config.properties[kFastForestProperty] = "true";

  std::vector<std::unique_ptr<RankProfile>> profiles;
  std::vector<Repeat> operations;
  for (const auto& expression : options.expressions) {
    config.functions["timed"] = expression;
    auto& profile = *profiles.emplace_back(new RankProfile(config, {"timed"}));
    operations.emplace_back([&profile](std::size_t count) { profile.rank(count); });
  }

  const std::vector<double> times = best_times(operations, options.batches);
  for (std::size_t i = 0; i < profiles.size(); ++i) {
    fmt::println("{:.1f}\t{}\t{}", times[i], profiles[i]->evaluate(0).front().type,
                 summarize(profiles[i]->plan().back().instructions));
  }
}

}  // namespace onnx2expr::vespa

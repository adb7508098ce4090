// The differential test holds our evaluator to ONNX Runtime on these graphs. This holds Vespa to our
// evaluator.
#include <fmt/ranges.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <map>
#include <regex>
#include <string>
#include <vector>

#include "onnx2expr/onnx2expr.hpp"
#include "support/files.hpp"
#include "support/ml_models.hpp"
#include "support/variable_graph.hpp"
#include "tensor/fail.hpp"
#include "verify/compare.hpp"
#include "vespa_java/jvm.hpp"
#include "vespa_java/random/dice.hpp"
#include "vespa_java/random/seeds.hpp"
#include "vespa_java/scores.hpp"
#include "vespa_java/serving.hpp"

namespace onnx2expr::testing::random {
namespace {

constexpr verify::Tolerance kTolerance{.relative = 1e-3, .absolute = 1e-3};

std::string cells_json(Dice& dice, const std::string& type) {
  std::smatch size;
  const bool has_row = std::regex_search(type, size, std::regex(R"(\[(\d+)\])"));
  std::vector<double> cells(has_row ? std::stoul(size[1]) : 1);
  // Each is exact in its type, since the container does not round a query's cells.
  const int steps = type.contains("bfloat16") ? 64 : 65536;
  for (double& cell : cells) cell = dice.between(-2 * steps, 2 * steps) / static_cast<double>(steps);
  return has_row ? text("{}", cells) : text("{}", cells.front());
}

std::string value_json(Dice& dice, const std::string& type, int length) {
  const bool is_tensor = type.starts_with("tensor");
  if (is_tensor && !type.contains('{')) return cells_json(dice, type);
  std::vector<std::string> items;
  std::map<std::string, std::string> rows;
  for (int row = 0; row < length; ++row) {
    items.push_back(is_tensor                 ? text("{}", row)
                    : type.contains("string") ? dice.word({"a", "b c", "7", "07", "é", "other"})
                                              : text("{}", dice.between(-3, 22)));
    rows[items.back()] = is_tensor ? cells_json(dice, type) : text("{}", dice.between(-2, 3));
  }
  if (type.starts_with("array")) return text("{}", items);
  items.clear();
  for (const auto& [label, cells] : rows) items.push_back(text(R"("{}": {})", label, cells));
  return text("{{{}}}", fmt::join(items, ", "));
}

std::string object_json(Dice& dice, const std::vector<RankProfile::Source>& sources, bool is_query,
                        int length) {
  std::vector<std::string> members;
  for (const RankProfile::Source& source : sources) {
    members.push_back(text(R"("{}": {})", is_query ? text("input.query({})", source.name) : source.name,
                           value_json(dice, source.type, length)));
  }
  return text("{{{}}}", fmt::join(members, ", "));
}

void check_seed(std::uint32_t seed) {
  VariableGraph graph = variable_graph(seed);
  graph.options.optimize = seed % 4 != 0;
  const std::string kept = text("build/variable-graphs/{}", seed);
  std::filesystem::remove_all(kept);
  CAPTURE(kept);
  const TemporaryFolder folder;
  const auto write = [&](const ProfileOptions& profile, const std::string& schema) {
    const PackageOptions package{.directory = folder / "app", .schema = schema};
    ModelOptions options = graph.options;
    options.onnx = OnnxUse::Never;
    Program program = compile_bytes(
        graph.model, {.model = options, .profile = profile, .package = package, .verify = false});
    program.write(package);
    return program;
  };
  const Program first = write({.name = "doc"}, "");
  write({.name = "global", .phase = Phase::Global}, "doc");
  write_file(folder / "app/schemas/doc/users.profile", users_global_phase("doc", first.profile().score));

  Dice dice(seed);
  std::string feed;
  for (const int length : {0, 1, 2, 5, 13, 40}) {
    feed += text(R"({{"put": "id:n:doc::{}", "fields": {}}})", length,
                 object_json(dice, first.profile().fields, false, length)) +
            "\n";
  }
  const std::string query =
      object_json(dice, first.profile().query_inputs, true, dice.pick<int>({0, 1, 3, 3, 12, 12}));
  write_file(folder / "feed.jsonl", feed);
  write_file(folder / "query.json", query);
  std::vector<double> expected;
  first.evaluate({.paths = {folder / "feed.jsonl"}, .query_file = folder / "query.json"},
                 [&](const Block& block) { expected.append_range(block.results.scores.to_doubles()); });

  // Vespa gives 0 for a global phase that reads no document.
  if (std::ranges::min(expected) == std::ranges::max(expected)) return;
  const std::vector<Search> searches{
      {"doc", "doc", query}, {"doc", "global", query}, {"doc", "users", query}};
  const Served served = serve(folder / "app", feed, searches);
  std::string faults = served.error;
  for (std::size_t i = 0; i < served.results.size(); ++i) {
    std::vector<double> scores;
    for (const Hit& hit : served.results[i].hits)
      scores.push_back(std::isfinite(hit.relevance) ? hit.relevance : -kInf);
    if (!std::ranges::equal(scores, expected, [](double a, double b) { return kTolerance.allows(a, b); }))
      faults +=
          text("{} gives {}, not {}. {}\n", searches[i].profile, scores, expected, served.results[i].error);
  }
  if (!faults.empty()) {
    write_file(kept + "/graph.txt", graph.description);
    std::filesystem::copy(folder.path(), kept, std::filesystem::copy_options::recursive);
  }
  CHECK(faults == "");
}

TEST_CASE("Random graphs with symbolic axes score in each phase as in eval", "[apps][variable-graphs]") {
  require_harness();
  for (const std::uint32_t seed : seeds(20)) check_seed(seed);
}

}  // namespace
}  // namespace onnx2expr::testing::random

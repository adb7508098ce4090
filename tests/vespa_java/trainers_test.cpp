// LightGBM's and XGBoost's own files, from a real feed: Vespa must give the trainer's prediction on each row.
#include <fmt/ranges.h>

#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <cstdlib>
#include <ranges>
#include <sstream>

#include "cli/shell.hpp"
#include "onnx2expr/onnx2expr.hpp"
#include "trainers/samples.hpp"
#include "vespa_java/jvm.hpp"
#include "vespa_java/serving.hpp"

namespace onnx2expr::testing {
namespace {

using Texts = std::vector<std::string>;

/// Without the quotes, which the tables here have only around whole cells.
Texts cells_of(const std::string& line) {
  Texts cells(1);
  bool is_quoted = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '"') is_quoted = !is_quoted;
    if (line[i] == ',' && !is_quoted) {
      cells.emplace_back();
    } else if (line[i] != '"' || (is_quoted && i > 0 && line[i - 1] == '"')) {
      cells.back() += line[i];
    }
  }
  return cells;
}

/// Column N of the table is the field `cN`, and an empty cell leaves it unset. The last column is the score.
struct Rows {
  explicit Rows(const fs::path& file) {
    std::istringstream lines(read_file(file));
    std::string line;
    std::getline(lines, line);
    names = cells_of(line);
    names.pop_back();
    while (std::getline(lines, line)) cells.push_back(cells_of(line));
  }

  /// A table from an array has numbers for names.
  std::string bindings() const {
    Texts options;
    for (const auto& [column, name] : names | std::views::enumerate)
      options.push_back(names[0] == "0" ? text("attribute(c{})", column)
                                        : text("--input '{}=attribute(c{})'", name, column));
    return names[0] == "0" ? text("--features 'input={}'", fmt::join(options, ","))
                           : text("{}", fmt::join(options, " "));
  }

  std::string feed(const RankProfile& profile) const {
    std::string puts;
    for (const auto& [number, row] : cells | std::views::enumerate) {
      Texts fields;
      for (const RankProfile::Input& input : profile.inputs) {
        for (const std::string& feature : input.features) {
          const std::size_t column = std::stoul(feature.substr(std::string_view("attribute(c").size()));
          const std::string& cell = row.at(column);
          if (cell.empty()) continue;
          fields.push_back(text(R"("c{}": {})", column,
                                input.element_type == ElementType::String ? text("{:?}", cell) : cell));
        }
      }
      puts += text(R"({{"put": "id:test:{}::{}", "fields": {{{}}}}})", profile.schema, number,
                   fmt::join(fields, ", ")) +
              "\n";
    }
    return puts;
  }

  Texts names;
  std::vector<Texts> cells;
};

void check_scores(const SearchResult& result, const Rows& rows) {
  CHECK(result.error == "");
  REQUIRE(result.hits.size() == rows.cells.size());
  double usual = 0;
  for (const Texts& row : rows.cells)
    usual += std::fabs(std::stod(row.back())) / static_cast<double>(rows.cells.size());
  Texts departures;
  for (const auto& [hit, row] : std::views::zip(result.hits, rows.cells)) {
    const double expected = std::stod(row.back());
    if (!(std::fabs(hit.relevance - expected) <= 1e-5 * (std::fabs(expected) + usual)))
      departures.push_back(text("{} is {}, not {}", hit.id, hit.relevance, expected));
  }
  INFO((departures.empty() ? "" : departures.front()));
  CHECK(departures.size() == 0);
}

/// The folder's `options.txt`, if there is one, has further options for `compile`.
void check_file(const fs::path& file) {
  CAPTURE(file);
  const Rows rows(file.parent_path() / "rows.csv");
  const fs::path options = file.parent_path() / "options.txt";
  const std::string command = text("compile '{}' -o app --no-verify {} {}", fs::absolute(file).string(),
                                   rows.bindings(), fs::exists(options) ? read_file(options) : "");
  const Shell shell;
  shell.expect(command + " --name first", 0);
  const RankProfile profile = open_package(shell.path("app"), "first").profile();
  shell.expect(text("{} --schema {} --name global --phase global --rerank-count {}", command, profile.schema,
                    rows.cells.size()),
               0);
  const std::vector<Search> searches{{profile.schema, "first"}, {profile.schema, "global"}};
  const Served served = serve(shell.path("app"), rows.feed(profile), searches);
  REQUIRE(served.error == "");
  for (const auto& [search, result] : std::views::zip(searches, served.results)) {
    CAPTURE(search.profile);
    check_scores(result, rows);
  }
}

TEST_CASE("Trainers' files give the trainer's prediction in Vespa", "[apps][trainers]") {
  require_harness();
  const char* chosen = std::getenv("ONNX2EXPR_TRAINER_FILES");
  const std::vector<fs::path> files =
      trainer_files(chosen != nullptr ? chosen : shared_path("data/trainer-files"));
  REQUIRE(!files.empty());
  for (const fs::path& file : files) check_file(file);
}

}  // namespace
}  // namespace onnx2expr::testing

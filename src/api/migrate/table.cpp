#include <algorithm>
#include <array>
#include <ranges>

#include "api/estimates.hpp"
#include "onnx2expr/migrate.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr {
namespace {

using Cells = std::array<std::string, 5>;

std::string time_text(std::optional<double> nanoseconds) {
  return nanoseconds ? duration(*nanoseconds) : "-";
}

Cells cells_of(const MigratedModel& model) {
  std::string place = model.profiles.empty() ? model.schema : model.schema + "." + model.profiles.front();
  if (model.profiles.size() > 1) place += text(" +{}", model.profiles.size() - 1);
  if (!model.phase.empty()) place += ", " + model.phase;
  return {model.model, place, time_text(model.before), time_text(model.after),
          model.is_moved ? "moved" : "left"};
}

std::vector<std::string> details_of(const MigratedModel& model) {
  std::vector<std::string> details;
  if (!model.is_moved) details.push_back("Why: " + model.reason);
  if (model.profiles.size() > 1) details.push_back("Profiles: " + quoted_names(model.profiles));
  if (model.is_per_query) details.emplace_back("It reads no document, so the times are for each query.");
  details.push_back(model.verification);
  details.push_back(model.departures);
  if (model.is_moved && !model.departures.empty())
    details.emplace_back("The copy takes the trainer's branches, and keeps Vespa's scale.");
  details.append_range(model.notes);
  return details;
}

}  // namespace

std::string Migration::text() const {
  if (models.empty()) return "The application has no onnx(), lightgbm() or xgboost() model.\n";
  const Cells header{"Model", "Runs in", "Before", "After", "Verdict"};
  std::array<std::size_t, header.size()> widths{};
  const auto widen = [&](const Cells& cells) {
    for (auto [width, cell] : std::views::zip(widths, cells)) width = std::max(width, cell.size());
  };
  const auto line_of = [&](const Cells& cells) {
    return onnx2expr::text("{:<{}}  {:<{}}  {:>{}}  {:>{}}  {}\n", cells[0], widths[0], cells[1], widths[1],
                           cells[2], widths[2], cells[3], widths[3], cells[4]);
  };
  widen(header);
  for (const MigratedModel& model : models) widen(cells_of(model));
  std::string table = line_of(header);
  for (const MigratedModel& model : models) {
    table += line_of(cells_of(model));
    for (const std::string& detail : details_of(model)) {
      for (const auto line : std::views::split(trimmed(detail), '\n'))
        table.append("    ").append_range(line).append("\n");
    }
  }
  return table;
}

}  // namespace onnx2expr

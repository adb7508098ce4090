#include "onnx2expr/explanation.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "api/estimates.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr {
namespace {

using Function = Explanation::Function;

std::string size(std::int64_t bytes) {
  const auto count = static_cast<double>(bytes);
  return bytes < 1000000 ? text("{:.1f} kB", count / 1e3) : text("{:.1f} MB", count / 1e6);
}

std::string_view frequency(const Function& function) {
  if (function.is_at_feed) return "at feed time";
  if (!function.is_scored) return "on request";
  if (function.needs_padding) return "if padded";
  return function.is_per_query ? "per query" : "per document";
}

/// Each instruction once, with its count.
std::string instruction_list(const Function& function) {
  std::string list;
  for (auto name = function.instructions.begin(); name != function.instructions.end(); ++name) {
    if (std::find(function.instructions.begin(), name, *name) != name) continue;
    const auto count = std::ranges::count(function.instructions, *name);
    list += text("{}{}{}", list.empty() ? "" : ", ", *name, count > 1 ? text(" x{}", count) : "");
  }
  return list;
}

/// Quoted, since a node's name may hold anything, a terminal's escape codes included.
std::string node_list(const Function& function) {
  std::string list;
  for (const std::string& node : function.nodes) list += text("{}{:?}", list.empty() ? "" : ", ", node);
  return list;
}

bool is_per_document(const Function& function) {
  return function.is_scored && !function.is_per_query && !function.needs_padding;
}

std::string totals(const Explanation& explanation) {
  std::string lines = explanation.placement.empty() ? "" : explanation.placement + "\n";
  lines += "Estimated for each document: " + duration(explanation.per_document);
  if (explanation.onnx_per_document > 0) {
    lines += text(", against {} through onnx() ({:.1f}x)", duration(explanation.onnx_per_document),
                  explanation.onnx_per_document / std::max(explanation.per_document, 1.0));
  }
  if (explanation.stored_bytes > 0) {
    lines += text("\nDone at feed time: {} of a document's work, stored in {} bytes",
                  duration(explanation.at_feed), explanation.stored_bytes);
  }
  return text("{}\nEstimated for each query: {}\nConstants: {}, {} in memory\n", lines,
              duration(explanation.per_query), explanation.constant_count, size(explanation.constant_bytes));
}

/// The functions that take most of a document's time, if there is more than one to choose from.
std::string costliest(const Explanation& explanation) {
  constexpr std::size_t kListed = 5;
  constexpr double kLeastShare = 0.02;
  std::vector<const Function*> functions;
  for (const Function& function : explanation.functions) {
    if (is_per_document(function) && function.nanoseconds > 0) functions.push_back(&function);
  }
  if (functions.size() < 2) return "";
  std::ranges::stable_sort(functions, std::greater(), &Function::nanoseconds);
  std::string lines = "\nCostliest for each document:\n";
  for (const Function* function : functions | std::views::take(kListed)) {
    const double share = function->nanoseconds / explanation.per_document;
    if (share < kLeastShare && function != functions.front()) break;
    lines += text("{:>5.0f}%  {:>9}  {}\n", 100 * share, duration(function->nanoseconds), function->name);
  }
  return lines;
}

std::string summary(const Explanation& explanation) { return totals(explanation) + costliest(explanation); }

std::string saving(std::optional<double> nanoseconds) {
  if (!nanoseconds) return "not priced";
  return (*nanoseconds < -0.5 ? "-" : "") + duration(std::fabs(*nanoseconds));
}

std::string rule_table(const Explanation& explanation) {
  if (!explanation.rules) return "";
  if (explanation.rules->empty()) return "\nNo rule fired.\n";
  const auto row = [](const auto& stage, const auto& name, const auto& count, const auto& saved) {
    return text("{:<14}  {:<23}  {:>6}  {:>10}\n", stage, name, count, saved);
  };
  std::string table = "\n" + row("Stage", "Rule", "Fired", "Saved");
  for (const auto& [stage, name, count, saved] : *explanation.rules)
    table += row(stage, name, count, saving(saved));
  for (const std::string& cap : explanation.caps) table += text("Cut short: {}\n", cap);
  return table;
}

std::string escaped(std::string_view plain) {
  std::string result;
  for (const char letter : plain) {
    result += std::string_view("&<>\"'").contains(letter) ? text("&#{};", static_cast<int>(letter))
                                                          : std::string(1, letter);
  }
  return result;
}

// The picture has a row for each function. Calls are arcs in the left margin, where no box can hide them.
constexpr double kRowHeight = 24;
constexpr double kMargin = 90;
constexpr double kLetterWidth = 7.3;
constexpr std::size_t kLongestName = 44;
/// Of the time and the frequency, with the spaces around them.
constexpr std::size_t kCostLetters = 26;
constexpr std::size_t kLongestInstructions = 80;

std::string colour_of(const Function& function, double largest) {
  if (!function.is_scored) return "#eee";
  if (function.is_per_query) return "#d6e8fa";
  return text("hsl(12 90% {:.0f}%)", 97 - (40 * std::sqrt(function.nanoseconds / largest)));
}

/// From a caller's row up to a row that it calls. A longer arc reaches farther out.
std::string arc(std::size_t rows_up) {
  const auto rows = static_cast<double>(rows_up);
  const double reach = kMargin * rows / (rows + 6);
  return text("<path d='M0 10a{:.0f} {} 0 0 1 0 {}'/>", reach, rows * kRowHeight / 2, -rows * kRowHeight);
}

std::string cut_short(const std::string& line, std::size_t letters) {
  return line.size() <= letters ? line : line.substr(0, letters - 3) + "...";
}

std::string picture(const std::vector<Function>& functions) {
  double largest = 1;
  std::size_t name_letters = 0;
  for (const Function& function : functions) {
    if (is_per_document(function)) largest = std::max(largest, function.nanoseconds);
    name_letters = std::max(name_letters, std::min(function.name.size(), kLongestName));
  }
  const double box_width = static_cast<double>(name_letters + kCostLetters) * kLetterWidth;

  std::string rows;
  for (std::size_t row = 0; row < functions.size(); ++row) {
    const Function& function = functions[row];
    const std::string instructions = instruction_list(function);
    rows += text("<g transform='translate({} {})'><title>{}\n{}\n{}</title>", kMargin,
                 static_cast<double>(row) * kRowHeight, escaped(function.name), instructions,
                 escaped(node_list(function)));
    for (const std::size_t called : function.calls) rows += arc(row - called);
    rows +=
        text("<rect width='{:.0f}' height='21' rx='4' fill='{}'/>", box_width, colour_of(function, largest));
    const std::string label = text("{:<{}} {:>9}  {}", cut_short(function.name, kLongestName), name_letters,
                                   duration(function.nanoseconds), frequency(function));
    rows += text("<text x='7' y='15'>{}</text><text x='{:.0f}' y='15' fill='#666'>{}</text></g>\n",
                 escaped(label), box_width + 8, cut_short(instructions, kLongestInstructions));
  }
  return text("<svg width='{:.0f}' height='{}'>\n{}</svg>",
              kMargin + box_width + 8 + (kLongestInstructions * kLetterWidth),
              static_cast<double>(functions.size()) * kRowHeight, rows);
}

constexpr std::string_view kStyle = R"(
body { font-family: sans-serif; color: black; background: white }
text { font: 12px monospace; white-space: pre }
path { fill: none; stroke: #aaa }
g:hover path, g:hover rect { stroke: black; stroke-width: 2 }
)";

constexpr std::string_view kLegend =
    "Red is work for each document, and darker costs more. Blue runs once for each query, and grey at feed "
    "time or on request.<br>Arcs lead up to the functions that one calls. Point at a function for its ONNX "
    "nodes.";

}  // namespace

std::string Explanation::text() const {
  std::size_t width = 0;
  for (const Function& function : functions) width = std::max(width, function.name.size());
  std::string result = summary(*this) + "\n";
  for (const Function& function : functions) {
    result +=
        onnx2expr::text("{:<{}}  {:>9}  {:<12}  {}\n", function.name, width, duration(function.nanoseconds),
                        frequency(function), instruction_list(function));
    if (!function.nodes.empty()) result += "    nodes: " + node_list(function) + "\n";
  }
  return result + rule_table(*this);
}

std::string Explanation::html() const {
  return onnx2expr::text(
      "<!DOCTYPE html>\n<meta charset='utf-8'>\n<title>{0}</title>\n<style>{1}</style>\n"
      "<h1>{0}</h1>\n<pre>{2}</pre>\n<p>{3}</p>\n{4}\n",
      escaped(name), kStyle, escaped(summary(*this) + rule_table(*this)), kLegend, picture(functions));
}

}  // namespace onnx2expr

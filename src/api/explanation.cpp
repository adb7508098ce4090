#include "onnx2expr/explanation.hpp"

#include <algorithm>
#include <cmath>

#include "tensor/fail.hpp"

namespace onnx2expr {
namespace {

using Function = Explanation::Function;

std::string duration(double nanoseconds) {
  if (nanoseconds < 1000) return text("{:.0f} ns", nanoseconds);
  return nanoseconds < 1e6 ? text("{:.1f} us", nanoseconds / 1e3) : text("{:.1f} ms", nanoseconds / 1e6);
}

std::string size(std::int64_t bytes) {
  const auto count = static_cast<double>(bytes);
  return bytes < 1000000 ? text("{:.1f} kB", count / 1e3) : text("{:.1f} MB", count / 1e6);
}

std::string_view frequency(const Function& function) {
  if (!function.is_scored) return "on request";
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

std::string summary(const Explanation& explanation) {
  return text(
      "Estimated for each document: {}, against {} through onnx() ({:.1f}x)\nEstimated for each query: "
      "{}\nConstants: {}, {} in memory\n",
      duration(explanation.per_document), duration(explanation.onnx_per_document),
      explanation.onnx_per_document / std::max(explanation.per_document, 1.0),
      duration(explanation.per_query), explanation.constant_count, size(explanation.constant_bytes));
}

std::string escaped(std::string_view plain) {
  std::string result;
  for (const char letter : plain) {
    result += std::string_view("&<>\"'").contains(letter) ? text("&#{};", static_cast<int>(letter))
                                                          : std::string(1, letter);
  }
  return result;
}

struct Point {
  std::size_t x = 0;
  std::size_t y = 0;
};

constexpr std::size_t kBoxWidth = 200;
constexpr std::size_t kBoxHeight = 42;
constexpr std::size_t kGap = 26;
constexpr std::size_t kBoxesInRow = 5;
constexpr std::size_t kLongestLabel = 26;

/// Each function lies below those that it calls.
std::vector<Point> corners_of(const std::vector<Function>& functions) {
  std::vector<Point> corners;
  std::vector<std::size_t> rows;
  std::vector<std::size_t> filled;
  for (const Function& function : functions) {
    std::size_t row = 0;
    for (const std::size_t called : function.calls) row = std::max(row, rows[called] + 1);
    while (row < filled.size() && filled[row] == kBoxesInRow) ++row;
    filled.resize(std::max(filled.size(), row + 1));
    corners.push_back({1 + (filled[row]++ * (kBoxWidth + kGap)), 1 + (row * (kBoxHeight + kGap))});
    rows.push_back(row);
  }
  return corners;
}

std::string box(const Function& function, Point corner, double largest) {
  const bool is_hot = function.is_scored && !function.is_per_query;
  const std::string colour =
      is_hot ? text("hsl(12 90% {:.0f}%)", 97 - (40 * std::sqrt(function.nanoseconds / largest)))
             : std::string(function.is_scored ? "#d6e8fa" : "#eee");
  const std::size_t skipped = function.name.size() - std::min(function.name.size(), kLongestLabel);
  return text(
      "<g transform='translate({} {})'><title>{}\n{}\n{}</title><rect width='{}' height='{}' rx='6' "
      "fill='{}'/>"
      "<text x='8' y='17'>{}</text><text x='8' y='34'>{} {}</text></g>\n",
      corner.x, corner.y, escaped(function.name), instruction_list(function), escaped(node_list(function)),
      kBoxWidth, kBoxHeight, colour, escaped(function.name.substr(skipped)), duration(function.nanoseconds),
      frequency(function));
}

std::string picture(const std::vector<Function>& functions) {
  const std::vector<Point> corners = corners_of(functions);
  double largest = 1;
  for (const Function& function : functions) {
    if (function.is_scored && !function.is_per_query) largest = std::max(largest, function.nanoseconds);
  }
  Point extent;
  std::string lines;
  std::string boxes;
  for (std::size_t i = 0; i < functions.size(); ++i) {
    const Point to = corners[i];
    extent = {std::max(extent.x, to.x + kBoxWidth + 1), std::max(extent.y, to.y + kBoxHeight + 1)};
    boxes += box(functions[i], to, largest);
    for (const std::size_t called : functions[i].calls) {
      lines += text("<path d='M{} {}L{} {}'/>", corners[called].x + (kBoxWidth / 2),
                    corners[called].y + kBoxHeight, to.x + (kBoxWidth / 2), to.y);
    }
  }
  return text(
      "<svg width='{}' height='{}' font-family='monospace' font-size='12'>\n<g "
      "stroke='#999'>{}</g>\n{}</svg>",
      extent.x, extent.y, lines, boxes);
}

}  // namespace

std::string Explanation::text() const {
  std::size_t width = 0;
  for (const Function& function : functions) width = std::max(width, function.name.size());
  std::string result;
  for (const Function& function : functions) {
    result +=
        onnx2expr::text("{:<{}}  {:>9}  {:<12}  {}\n", function.name, width, duration(function.nanoseconds),
                        frequency(function), instruction_list(function));
    if (!function.nodes.empty()) result += "    nodes: " + node_list(function) + "\n";
  }
  return result + "\n" + summary(*this);
}

std::string Explanation::html() const {
  return onnx2expr::text(
      "<!DOCTYPE html>\n<meta charset='utf-8'>\n<title>{0}</title>\n<div "
      "style='font-family:sans-serif'>\n<h1>{0}</h1>\n<pre>{1}</pre>\n"
      "<p>Red is work for each document, and darker costs more. Blue runs once for each query. Grey runs "
      "only on "
      "request. Point at a function for its instructions and ONNX nodes.</p>\n{2}\n</div>\n",
      escaped(name), escaped(summary(*this)), picture(functions));
}

}  // namespace onnx2expr

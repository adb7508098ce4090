#include "tensor/strings.hpp"

#include <algorithm>
#include <numeric>

#include "tensor/fail.hpp"

namespace onnx2expr {
namespace {

constexpr std::size_t kListedNames = 16;
/// Anything shorter is one slip away from too many names.
constexpr std::size_t kShortestTypo = 3;
constexpr std::size_t kLettersForEachSlip = 4;
constexpr std::size_t kMostSlips = 3;

/// A slip is a letter added, dropped or replaced, or two neighbours swapped.
std::size_t slips_between(std::string_view left, std::string_view right) {
  std::vector<std::size_t> row(right.size() + 1);
  std::ranges::iota(row, 0);
  std::vector<std::size_t> above = row;
  std::vector<std::size_t> two_above = row;
  for (std::size_t i = 0; i < left.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i + 1;
    for (std::size_t j = 0; j < right.size(); ++j) {
      row[j + 1] = std::min({above[j] + (left[i] == right[j] ? 0 : 1), above[j + 1] + 1, row[j] + 1});
      const bool is_swap = i > 0 && j > 0 && left[i] == right[j - 1] && left[i - 1] == right[j];
      if (is_swap) row[j + 1] = std::min(row[j + 1], two_above[j - 1] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n\f";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lowered;
}

std::string quoted_names(const std::vector<std::string>& names) {
  if (names.empty()) return "none";
  std::string list;
  for (std::size_t position = 0; position < std::min(names.size(), kListedNames); ++position) {
    list += text("{}'{:.100}'", position > 0 ? ", " : "", names[position]);
  }
  if (names.size() > kListedNames) list += text(" and {} more", names.size() - kListedNames);
  return list;
}

std::string did_you_mean(std::string_view typed, const std::vector<std::string>& known) {
  if (typed.size() < kShortestTypo) return "";
  const std::string wanted = lower_case(typed);
  std::size_t fewest = std::clamp<std::size_t>(typed.size() / kLettersForEachSlip, 1, kMostSlips) + 1;
  std::string suggestion;
  for (const std::string& name : known) {
    const std::string lowered = lower_case(name);
    const bool is_cut_short = lowered.size() > wanted.size() && lowered.starts_with(wanted);
    if (!is_cut_short && lowered.size() > wanted.size() + kMostSlips) continue;
    const std::size_t slips = is_cut_short ? 1 : slips_between(wanted, lowered);
    if (slips >= fewest) continue;
    fewest = slips;
    suggestion = text("; did you mean '{}'?", name);
  }
  return suggestion;
}

std::string names_to_choose(std::string_view typed, const std::vector<std::string>& known) {
  return quoted_names(known) + did_you_mean(typed, known);
}

}  // namespace onnx2expr

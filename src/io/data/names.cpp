#include "io/data/names.hpp"

#include <algorithm>
#include <cctype>

#include "tensor/strings.hpp"

namespace onnx2expr::io {
namespace {

constexpr std::size_t kShortestRun = 3;

bool is_in_word(unsigned char letter) { return letter >= 0x80 || std::isalnum(letter) != 0; }

/// Lower case, with one "_" between words. Arithmetic stays, since "-age" and "age^2" are other values than
/// "age" and "age_2". A hyphen inside a word is none.
std::string loosened(const std::string& name) {
  const std::string lowered = lower_case(name);
  std::string loose;
  bool is_between_words = false;
  for (std::size_t at = 0; at < lowered.size(); ++at) {
    const char letter = lowered[at];
    const bool is_hyphen =
        letter == '-' && at > 0 && is_in_word(lowered[at - 1]) && is_in_word(lowered[at + 1]);
    if (is_hyphen || !(is_in_word(letter) || std::string_view("+-*/%^<>=!").contains(letter))) {
      is_between_words = !loose.empty();
      continue;
    }
    if (is_between_words) loose += '_';
    is_between_words = false;
    loose += letter;
  }
  return loose;
}

void add_positions(const std::unordered_multimap<std::string, std::size_t>& index, const std::string& name,
                   std::vector<std::size_t>& positions) {
  for (auto [entry, end] = index.equal_range(name); entry != end; ++entry) positions.push_back(entry->second);
  std::ranges::sort(positions);
  positions.erase(std::ranges::unique(positions).begin(), positions.end());
}

bool follows(const std::string& name, const std::string& previous) {
  const std::optional<NumberedName> second = as_numbered(name);
  const std::optional<NumberedName> first = as_numbered(previous);
  return first && second && first->stem == second->stem && first->number == second->number - 1;
}

}  // namespace

ModelNames::ModelNames(const Signature& signature) {
  for (std::size_t input = 0; input < signature.inputs().size(); ++input) {
    const RankProfile::Input& declared = signature.inputs()[input];
    // A leaf's input is named by its feature, which an input of the model may have as its own name.
    if (input < signature.own_inputs().size()) {
      Owner& owner = owners_[declared.onnx] = {.input = input};
      if (declared.features.size() == 1) owner.feature = declared.features.front();
    }
    for (const std::string& feature : declared.features) owners_.emplace(feature, Owner{input, feature});
  }
}

bool ModelNames::is_of_other_input(const std::string& name, const Slot& slot) const {
  const auto owner = owners_.find(name);
  return owner != owners_.end() && owner->second.input != slot.input;
}

bool ModelNames::is_of_other_value(const std::string& name, const Slot& slot) const {
  return is_of_other_input(name, slot) && (slot.feature.empty() || owners_.at(name).feature != slot.feature);
}

NameIndex::NameIndex(std::vector<std::string> names) : names_(std::move(names)) {
  for (std::size_t position = 0; position < names_.size(); ++position) {
    exact_.emplace(names_[position], position);
    std::string loose = loosened(names_[position]);
    if (!loose.empty()) loose_.emplace(std::move(loose), position);
  }
}

std::vector<std::size_t> NameIndex::find(const std::string& name) const {
  std::vector<std::size_t> found;
  add_positions(exact_, name, found);
  if (found.empty()) add_positions(loose_, loosened(name), found);
  return found;
}

std::vector<std::size_t> NameIndex::find(const Slot& slot, const ModelNames& model) const {
  std::vector<std::size_t> found;
  if (names_.empty()) return found;
  const auto drop = [&](const auto& is_unfit) {
    std::erase_if(found, [&](std::size_t position) { return is_unfit(names_[position]); });
  };
  for (const bool is_exact : {true, false}) {
    for (const std::string& name : slot.names)
      add_positions(is_exact ? exact_ : loose_, is_exact ? name : loosened(name), found);
    drop([&](const std::string& name) { return model.is_of_other_value(name, slot); });
    if (!found.empty()) break;
  }
  if (found.size() < 2) return found;

  drop([&](const std::string& name) { return name != slot.feature && model.is_of_other_input(name, slot); });
  // Beside "attribute(age)" itself, "age" is no candidate.
  if (has_exactly(slot.feature)) {
    const std::vector<std::string> forms = names_of_feature(slot.feature);
    drop([&](const std::string& name) { return name != slot.feature && std::ranges::contains(forms, name); });
  }
  return found;
}

bool is_known_to(const Signature& signature, const std::string& name) {
  const std::string loose = loosened(name);
  const auto is_alike = [&](const std::string& known) { return loosened(known) == loose; };
  return std::ranges::any_of(signature.inputs(), [&](const RankProfile::Input& input) {
    return is_alike(input.onnx) || std::ranges::any_of(input.features, [&](const std::string& feature) {
             return std::ranges::any_of(names_of_feature(feature), is_alike);
           });
  });
}

std::optional<NumberedName> as_numbered(std::string_view name) {
  if (name.ends_with(']') || name.ends_with(')')) name.remove_suffix(1);
  const std::size_t digits = name.find_last_not_of("0123456789") + 1;
  const std::optional<std::int32_t> number = parse_all<std::int32_t>(name.substr(digits));
  if (!number) return std::nullopt;
  const std::string_view before = name.substr(0, digits);
  const std::size_t last = before.find_last_not_of("_[( .-:");
  return NumberedName{std::string(last == std::string_view::npos ? before : before.substr(0, last + 1)),
                      *number};
}

std::string quoted_briefly(const std::vector<std::string>& names) {
  std::vector<std::string> items;
  for (std::size_t first = 0; first < names.size();) {
    std::size_t end = first + 1;
    while (end < names.size() && follows(names[end], names[end - 1])) ++end;
    const bool is_run = end - first >= kShortestRun;
    if (!names[first].empty()) items.push_back(is_run ? names[first] + ".." + names[end - 1] : names[first]);
    first = is_run ? end : first + 1;
  }
  return quoted_names(items);
}

}  // namespace onnx2expr::io

#include "feature_spec.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <regex>
#include <set>
#include <stdexcept>
#include <vector>

namespace onnx2expr::in_vespa {
namespace {

std::vector<std::string> draw_labels(const FeatureSpec& spec, std::size_t width, std::mt19937& random) {
  std::vector<std::string> labels;
  std::set<std::size_t> used;
  for (std::size_t row = 0; row < spec.rows; ++row) {
    std::size_t key = row;
    if (spec.keys_below) {
      key = random() % *spec.keys_below;
      while (!used.insert(key).second) key = (key + 1) % *spec.keys_below;
    }
    labels.push_back(std::to_string(key));
    labels.insert(labels.end(), width - 1, std::to_string(row));
  }
  return labels;
}

}  // namespace

FeatureSpec parse_feature_spec(const std::string& text) {
  static const std::regex kSpec(
      R"(([^@#:]+)(?:@(\d+))?(?:#(\d+)(?:/(\d+))?)?(?::(fast-search|strings|integers))?)");
  static const std::map<std::string, Store> kStores{{"", Store::Tensor},
                                                    {"fast-search", Store::FastSearch},
                                                    {"strings", Store::Strings},
                                                    {"integers", Store::Integers}};
  std::smatch parts;
  if (!std::regex_match(text, parts, kSpec))
    throw std::invalid_argument("expected TYPE[@N][#ROWS[/KEYS]][:STORE], found " + text);
  FeatureSpec spec{.type = parts[1], .store = kStores.at(parts[5])};
  if (spec.type.contains('{') != parts[3].matched)
    throw std::invalid_argument("a mapped type needs #ROWS, and no other takes it: " + text);
  if (parts[2].matched) spec.integers_below = std::stod(parts[2]);
  if (parts[3].matched) spec.rows = std::stoul(parts[3]);
  if (parts[4].matched) spec.keys_below = std::stoul(parts[4]);
  if (spec.keys_below.value_or(spec.rows) < spec.rows)
    throw std::invalid_argument("there are fewer keys than rows: " + text);
  return spec;
}

Feature draw_feature(const FeatureSpec& spec, bool per_document, std::size_t seed) {
  Feature feature{.type = spec.type, .store = spec.store};
  const std::size_t cells = cells_in(spec.type) * spec.rows;
  const auto width = static_cast<std::size_t>(std::ranges::count(spec.type, '{'));
  feature.values.assign(per_document ? document_count(cells) : 1, std::vector<double>(cells));
  std::mt19937 random(seed);
  std::uniform_real_distribution<double> uniform(spec.integers_below ? 0 : -1,
                                                 spec.integers_below.value_or(1));
  for (auto& value : feature.values) {
    std::ranges::generate(
        value, [&] { return spec.integers_below ? std::floor(uniform(random)) : uniform(random); });
    if (width > 0) feature.labels.push_back(draw_labels(spec, width, random));
  }
  return feature;
}

}  // namespace onnx2expr::in_vespa

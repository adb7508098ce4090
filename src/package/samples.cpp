#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <ranges>
#include <utility>

#include "app/constants/constants.hpp"
#include "ir/type.hpp"
#include "ir/words.hpp"
#include "onnx2expr/profile.hpp"
#include "tensor/fail.hpp"

// All names here are identifiers, and labels are plain words, so nothing needs escaping.
namespace onnx2expr {
namespace {

/// A larger tensor is shown as one cell with its address; Vespa takes the others for 0.
constexpr std::int64_t kMostCellsShown = 16;

/// For each feature: 1, or the nearest value that the model takes.
class SampleNumbers {
 public:
  explicit SampleNumbers(const RankProfile& profile) {
    for (const RankProfile::Input& input : profile.inputs) {
      // The first element of an array stands for them all.
      if (input.features.size() != 1 && !input.features.front().ends_with(",0)")) continue;
      numbers_[input.features.front()] =
          std::max(std::min(1.0, input.highest.value_or(1)), input.lowest.value_or(-INFINITY));
    }
  }

  bool has(const std::string& feature) const { return numbers_.contains(feature); }
  double of(const std::string& feature) const { return has(feature) ? numbers_.at(feature) : 1; }

 private:
  std::map<std::string, double> numbers_;
};

using Words = std::vector<std::string>;

constexpr std::int64_t kRowsShown = 3;

std::string listed(const Words& items, const auto& written) {
  std::string list;
  for (const std::string& item : items) list += text("{}{}", list.empty() ? "" : ", ", written(item));
  return list;
}

/// A few rows for the source of an input whose length varies.
class SampleRows {
 public:
  /// None if no such input reads the feature, which is an attribute or a query input.
  static std::optional<SampleRows> of(const RankProfile& profile, const std::string& feature) {
    std::optional<SampleRows> rows;
    for (const RankProfile::Input& input : profile.inputs) {
      if (!input.length || !input.features.front().contains(feature)) continue;
      if (!rows) rows = SampleRows(profile, std::ranges::min(input.shape));
      if (input.length->reads_labels) {
        rows->keys_ = keys_for(profile, input, std::ssize(rows->labels_));
      } else {
        rows->number_ = SampleNumbers(profile).of(input.features.front());
      }
    }
    return rows;
  }

  /// Empty if the type has no rows.
  std::string in_feed(const std::string& type) const {
    const auto quoted = [](const std::string& word) { return text(R"("{}")", word); };
    if (type.starts_with("array"))
      return text("[{}]", listed(keys_, [&](const std::string& key) {
                    return type.contains("string") ? quoted(key) : key;
                  }));
    if (type.starts_with("weightedset"))
      return text("{{{}}}", listed(labels_, [&](const std::string& key) {
                    return text("{}: {}", quoted(key), std::ceil(number_));
                  }));
    if (!type.contains('{')) return "";
    const auto cell = [&](const std::string& label) {
      return text(R"({{"address": {{{}}}, "value": {}}})", address(type, label, R"(")"), number_);
    };
    return text(R"({{"cells": [{}]}})", listed(labels_, cell));
  }

  std::string as_literal(const std::string& type) const {
    const auto cell = [&](const std::string& label) {
      return text("{{{}}}:{}", address(type, label, ""), number_);
    };
    return text("{{{}}}", listed(labels_, cell));
  }

 private:
  SampleRows(const RankProfile& profile, std::int64_t axis) {
    std::int64_t length = kRowsShown;
    std::int64_t shortest = 0;
    const RankProfile::Input* set = nullptr;
    bool is_ordered = false;
    for (const RankProfile::Input& input : profile.inputs) {
      if (!input.length || !std::ranges::contains(input.shape, axis)) continue;
      shortest = std::max(shortest, input.length->shortest);
      length = std::min(length, input.length->longest.value_or(length));
      if (input.length->padded_size > 0) length = std::min(length, input.length->padded_size);
      if (input.length->reads_labels && ir::parse_type(input.type).mapped_part().rank() == 1) set = &input;
      is_ordered |= input.length->is_ordered;
    }
    length = std::max(length, shortest);
    for (std::int64_t row = 0; row < length; ++row) labels_.push_back(std::to_string(row));
    if (set != nullptr && !is_ordered) labels_ = keys_for(profile, *set, length);
    // A set has no repeats.
    labels_.erase(std::ranges::unique(labels_).begin(), labels_.end());
    keys_ = labels_;
  }

  static Words keys_for(const RankProfile& profile, const RankProfile::Input& input, std::int64_t count) {
    Words keys;
    if (input.element_type != ElementType::String) {
      const double highest = std::floor(input.highest.value_or(INFINITY));
      const double first = std::max(std::min(1.0, highest + 1 - static_cast<double>(count)),
                                    std::ceil(input.lowest.value_or(-INFINITY)));
      for (std::int64_t key = 0; key < count; ++key)
        keys.push_back(text("{:.0f}", std::min(first + static_cast<double>(key), highest)));
      return keys;
    }
    const auto is_plain = [](const std::string& label) {
      return !label.empty() && std::ranges::all_of(label, [](char letter) {
        return ir::is_word_letter(letter) || letter == ' ';
      });
    };
    for (const RankProfile::Constant& constant : profile.constants) {
      if (keys.empty() && std::ssize(constant.value.labels()) == constant.value.shape().front())
        keys.append_range(constant.value.labels() | std::views::filter(is_plain) | std::views::take(count));
    }
    while (std::ssize(keys) < count) keys.push_back(text("text{}", keys.size()));
    return keys;
  }

  /// Of a row's first cell; Vespa takes the others for 0. `quote` goes around names and labels.
  static std::string address(const std::string& type, const std::string& label, std::string_view quote) {
    const ir::Type parsed = ir::parse_type(type);
    const std::string_view around = quote.empty() && label.contains(' ') ? "'" : quote;
    return listed(parsed.names(), [&](const std::string& name) {
      return text("{0}{1}{0}:{2}{3}{2}", quote, name, around, parsed.has_mapped(name) ? label : "0");
    });
  }

  /// Of the rows.
  Words labels_;
  /// What an array holds.
  Words keys_;
  double number_ = 1;
};

/// Empty for a type whose values only the application knows, such as a reference or a struct.
std::string sample_value(const std::string& type, double number) {
  if (type == "string" || type == "uri") return R"("text")";
  if (type == "bool") return "true";
  if (type.starts_with("array")) return "[]";
  if (type.starts_with("weightedset") || type.starts_with("map")) return "{}";
  if (type == "position") return R"({"lat": 0, "lng": 0})";
  constexpr std::array<std::string_view, 6> kNumbers{"byte", "int", "long", "float16", "float", "double"};
  if (std::ranges::contains(kNumbers, type)) return text("{}", number);
  if (!type.starts_with("tensor")) return "";
  if (type.contains('{')) return R"({"cells": []})";

  const ir::Type dense = ir::parse_type(type);
  if (dense.cell_count() <= kMostCellsShown) {
    const std::vector<double> cells(static_cast<std::size_t>(dense.cell_count()), number);
    return app::encode_inline(dense, Tensor::from_doubles(ElementType::Double, dense.shape(), cells));
  }
  std::string address;
  for (const std::string& name : dense.names())
    address += text(R"({}"{}": "0")", address.empty() ? "" : ", ", name);
  return text(R"({{"cells": [{{"address": {{{}}}, "value": {}}}]}})", address, number);
}

std::string tensor_literal(const std::string& type, double number) {
  if (type.contains('{')) return "{}";
  const ir::Type dense = ir::parse_type(type);
  if (dense.cell_count() <= kMostCellsShown) return sample_value(type, number);
  std::string address;
  for (const std::string& name : dense.names()) address += text("{}{}:0", address.empty() ? "" : ",", name);
  return text("{{{{{}}}:{}}}", address, number);
}

/// A request takes a tensor as a literal in a string.
std::string sample_query_value(const std::string& type, double number) {
  return type.starts_with("tensor") ? text(R"("{}")", tensor_literal(type, number))
                                    : sample_value(type, number);
}

std::string evaluation_path(const RankProfile& model) {
  const std::string& function =
      model.score.empty() && !model.functions.empty() ? model.functions.back().name : model.score;
  std::string path = text("/model-evaluation/v1/{}/{}/eval", model.name, function);
  char separator = '?';
  const SampleNumbers numbers(model);
  for (const RankProfile::Input& input : model.inputs) {
    for (const std::string& name : input.features) {
      const std::optional<SampleRows> rows = input.length ? SampleRows::of(model, name) : std::nullopt;
      const std::string value =
          rows ? absl::StrReplaceAll(rows->as_literal(input.type), {{", ", ","}, {" ", "%20"}})
               : tensor_literal(input.type, numbers.of(name));
      path += text("{}{}={}", std::exchange(separator, '&'), name, value);
    }
  }
  return path;
}

std::string_view schema_of(const RankProfile& profile) {
  return profile.schema.empty() ? profile.model : profile.schema;
}

}  // namespace

std::string RankProfile::sample_document() const {
  if (stateless) return "";
  const SampleNumbers numbers(*this);
  std::string values;
  for (const Source& field : fields) {
    if (field.is_stored) continue;
    const std::string feature = "attribute(" + field.name + ")";
    const std::optional<SampleRows> rows = SampleRows::of(*this, feature);
    std::string value = rows ? rows->in_feed(field.type) : "";
    const std::string first = "attribute(" + field.name + ",0)";
    if (field.type.starts_with("array<") && numbers.has(first)) {
      const std::string item = sample_value(field.type.substr(6, field.type.size() - 7), numbers.of(first));
      value = onnx2expr::text("[{0}, {0}, {0}]", item);
    }
    if (value.empty()) value = sample_value(field.type, numbers.of(feature));
    if (!value.empty())
      values += onnx2expr::text(R"({}"{}": {})", values.empty() ? "" : ", ", field.name, value);
  }
  return onnx2expr::text(R"({{"put": "id:sample:{}::1", "fields": {{{}}}}})", schema_of(*this), values);
}

std::string RankProfile::sample_query() const {
  if (stateless) return evaluation_path(*this);
  std::string body = onnx2expr::text(R"({{"yql": "select * from {} where true", "ranking.profile": "{}")",
                                     schema_of(*this), name);
  const SampleNumbers numbers(*this);
  for (const Source& input : query_inputs) {
    const std::string feature = "query(" + input.name + ")";
    const std::optional<SampleRows> rows =
        input.type.contains('{') ? SampleRows::of(*this, feature) : std::nullopt;
    body += onnx2expr::text(R"(, "input.{}": {})", feature,
                            rows ? '"' + rows->as_literal(input.type) + '"'
                                 : sample_query_value(input.type, numbers.of(feature)));
  }
  return body + "}";
}

}  // namespace onnx2expr

#include "onnx/load/trainers/json.hpp"

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "onnx/load/trainers/booster.hpp"
#include "tensor/limits.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::trainers {
namespace {

/// Stands for infinity, as in LightGBM's own dump.
constexpr double kHuge = 1e300;

/// The text with the words for NaN and infinity spelled as JSON allows.
std::string standard_json(std::string_view text) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kSpellings{
      {{"NaN", "null"}, {"nan", "null"}, {"-nan", "null"}, {"Infinity", "1e300"}, {"inf", "1e300"}}};
  std::string result;
  result.reserve(text.size());
  std::size_t copied = 0;
  bool is_in_string = false;
  for (std::size_t at = 0; at < text.size(); at += text[at] == '\\' ? 2 : 1) {
    is_in_string ^= text[at] == '"';
    if (is_in_string || at < copied) continue;
    for (const auto& [word, standard] : kSpellings) {
      if (text[at] != word.front() || !text.substr(at).starts_with(word)) continue;
      result.append(text.substr(copied, at - copied)).append(standard);
      copied = at + word.size();
    }
  }
  result.append(text.substr(copied));
  return result;
}

}  // namespace

/// Takes the parser's events. Unlike the library's own document, it keeps to our limits.
class Json::Builder {
 public:
  static Json build(std::string_view bytes, nlohmann::json::input_format_t format) {
    Builder builder(bytes.size());
    nlohmann::json::sax_parse(bytes, &builder, format);
    return std::move(builder.root_);
  }

  bool null() { return add_number(std::nan("")); }
  bool boolean(bool value) { return add_number(value ? 1 : 0); }
  bool number_integer(std::int64_t value) { return add_number(static_cast<double>(value)); }
  bool number_unsigned(std::uint64_t value) { return add_number(static_cast<double>(value)); }
  bool number_float(double value, const std::string& /*text*/) {
    return add_number(std::fabs(value) == kHuge ? value * kHuge : value);
  }
  bool string(std::string& value) {
    next().value_ = std::move(value);
    return true;
  }
  static bool binary(nlohmann::json::binary_t& /*value*/) { damaged("it holds binary data"); }
  bool start_object(std::size_t /*size*/) { return open(Members()); }
  bool start_array(std::size_t /*size*/) { return open(std::vector<double>()); }
  bool key(std::string& name) {
    std::get<Members>(open_.back()->value_).emplace_back(std::move(name), Json());
    return true;
  }
  bool end_object() { return end_array(); }
  bool end_array() {
    open_.pop_back();
    return true;
  }
  static bool parse_error(std::size_t position, const std::string& /*token*/,
                          const std::exception& /*error*/) {
    damaged("it is not valid JSON or UBJSON at byte {}", position);
  }

 private:
  explicit Builder(std::size_t bytes) : values_left_(bytes) {}

  /// A few bytes of UBJSON can announce any number of nulls.
  void count_value() {
    if (values_left_-- == 0) damaged("it has more values than bytes");
  }

  bool add_number(double number) {
    if (auto* numbers = open_.empty() ? nullptr : std::get_if<std::vector<double>>(&open_.back()->value_)) {
      count_value();
      numbers->push_back(number);
    } else {
      next().value_ = number;
    }
    return true;
  }

  Json& next() {
    count_value();
    if (open_.empty()) return root_;
    auto& holder = open_.back()->value_;
    if (auto* members = std::get_if<Members>(&holder)) return members->back().second;
    if (const auto* numbers = std::get_if<std::vector<double>>(&holder)) {
      std::vector<Json> items;
      for (const double number : *numbers) items.emplace_back().value_ = number;
      holder = std::move(items);
    }
    return std::get<std::vector<Json>>(holder).emplace_back();
  }

  bool open(decltype(value_) empty) {
    if (open_.size() == limits::kTrainerNesting) {
      fail(ErrorKind::Limit, "its JSON nests more than {} deep, which is the limit. Train shallower trees",
           limits::kTrainerNesting);
    }
    Json& opened = next();
    opened.value_ = std::move(empty);
    open_.push_back(&opened);
    return true;
  }

  Json root_;
  std::vector<Json*> open_;
  std::size_t values_left_;
};

Json Json::parse(std::string_view text) {
  return Builder::build(standard_json(text), nlohmann::json::input_format_t::json);
}

Json Json::parse_ubjson(std::string_view bytes) {
  return Builder::build(bytes, nlohmann::json::input_format_t::ubjson);
}

const Json::Members& Json::members() const {
  static const Members kNone;
  return std::holds_alternative<Members>(value_) ? std::get<Members>(value_) : kNone;
}

const Json* Json::find(std::string_view key) const {
  const auto found = std::ranges::find(members(), key, &Members::value_type::first);
  return found == members().end() ? nullptr : &found->second;
}

const Json& Json::operator[](std::string_view key) const {
  const Json* member = find(key);
  if (member == nullptr) damaged("'{}' is missing", key);
  return *member;
}

double Json::number(std::string_view key) const {
  const Json& member = (*this)[key];
  if (const auto* held = std::get_if<double>(&member.value_)) return *held;
  if (const auto spelled = parse_all<double>(member.as_string() != nullptr ? *member.as_string() : ""))
    return *spelled;
  damaged("'{}' is no number", key);
}

const std::string& Json::string(std::string_view key) const {
  const std::string* held = (*this)[key].as_string();
  if (held == nullptr) damaged("'{}' is no text", key);
  return *held;
}

std::span<const double> Json::numbers(std::string_view key) const {
  const std::vector<double>* held = (*this)[key].as_numbers();
  if (held == nullptr) damaged("'{}' is no list of numbers", key);
  return *held;
}

std::span<const Json> Json::items(std::string_view key) const {
  const Json& member = (*this)[key];
  if (member.as_items() != nullptr) return *member.as_items();
  if (member.as_numbers() == nullptr || !member.as_numbers()->empty())
    damaged("'{}' is not the list that it should be", key);
  return {};
}

std::vector<std::string> Json::strings() const {
  std::vector<std::string> texts;
  if (as_numbers() != nullptr && as_numbers()->empty()) return texts;
  if (as_items() == nullptr || !std::ranges::all_of(*as_items(), &Json::as_string))
    damaged("a list of names holds something other than text");
  for (const Json& item : *as_items()) texts.push_back(*item.as_string());
  return texts;
}

}  // namespace onnx2expr::trainers

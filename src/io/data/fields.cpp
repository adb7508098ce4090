#include "io/data/fields.hpp"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "io/data/cells.hpp"
#include "io/data/mapped_values.hpp"
#include "ir/query_text.hpp"
#include "tensor/context.hpp"

namespace onnx2expr::io {
namespace {

using app::Leaf;
using Kind = JsonDocument::Kind;

/// Where a hit has the values that ranking saw.
constexpr std::array<std::string_view, 3> kReports{"matchfeatures", "summaryfeatures", "rankfeatures"};

std::vector<std::string> keys_of(Json object) {
  if (!object.is_object()) refuse_json("an object of fields", object);
  std::vector<std::string> keys;
  for (const auto field : simdjson::dom::object(object)) keys.emplace_back(field.key);
  return keys;
}

}  // namespace

std::optional<Json> reported_or_field(const JsonDocument& document, std::string_view name) {
  if (!document.fields) return std::nullopt;
  for (const std::string_view report : kReports) {
    const auto value =
        member(*document.fields, report).and_then([&](Json features) { return member(features, name); });
    if (value) return value;
  }
  return member(*document.fields, name);
}

FieldReader::FieldReader(Intake& intake, const JsonDocument& first)
    : intake_(&intake),
      kind_(first.kind),
      values_(kind_ == Kind::Record ? Values::OfModel : Values::OfVespa) {
  if (const std::string& reason = intake.signature().reason_to_refuse_feeds();
      kind_ != Kind::Record && !reason.empty())
    fail(ErrorKind::BadData, "Vespa reads fields by their types, but the application cannot be read: {}",
         reason);
  if (first.fields) {
    first_keys_ = keys_of(*first.fields);
    first_fields_.insert_range(first_keys_);
    for (const std::string_view report : kReports) {
      if (const auto features = member(*first.fields, report))
        first_reported_.insert_range(keys_of(*features));
    }
  }
  for (const ColumnUse& use : chosen_columns(intake, first_keys_, Container::Fields))
    want(use.slot, {.fields = {first_keys_[use.column]}}, true);
  if (kind_ == Kind::Record) refuse_masks(intake.signature(), first_keys_);
  first_keys_.append_range(first_reported_);
  const auto is_one_input = [](const Slot& left, const Slot& right) { return left.input == right.input; };
  for (const auto slots : std::views::chunk_by(intake.open_slots(), is_one_input)) {
    const std::size_t input = slots.front().input;
    if (slots.size() > 1 && intake.is_wholly_open(input)) {
      const Slot whole = whole_slot(intake.signature(), input);
      if (const Keys keys = keys_for(whole); is_in_first(keys)) {
        want(whole, keys);
        continue;
      }
    }
    for (const Slot& slot : slots) plan(slot);
  }
  intake.prepare(derived_, values_);
}

FieldReader::Keys FieldReader::keys_for(const Slot& slot) const {
  const Signature& signature = intake_->signature();
  Keys keys;
  // Vespa reports a string as its hash, so the text of a field goes first.
  const Leaf* attribute = slot.leaf(Leaf::Kind::Attribute);
  if (intake_->element_type(slot.input, values_) != ElementType::String || attribute == nullptr ||
      !first_fields_.contains(attribute->field.name)) {
    keys.reported = signature.functions_for(slot.input, slot.feature);
    if (!slot.feature.empty())
      keys.reported.append_range(std::array{slot.feature, "rankingExpression(" + slot.feature + ")"});
  }
  if (slot.feature.empty()) return keys;
  if (kind_ == Kind::Record) {
    keys.fields = slot.names;
    std::erase_if(keys.fields, [&](const std::string& name) {
      return name != slot.feature && intake_->model_names().is_of_other_value(name, slot);
    });
  } else if (slot.feature.contains('(') || !(slot.has_formula() || signature.has_field(slot.feature))) {
    // A field is never the function of the same name.
    keys.fields = {slot.feature};
  }
  return keys;
}

bool FieldReader::is_in_first(const Keys& keys) const {
  return std::ranges::any_of(keys.fields,
                             [&](const std::string& key) { return first_fields_.contains(key); }) ||
         std::ranges::any_of(keys.reported,
                             [&](const std::string& key) { return first_reported_.contains(key); });
}

void FieldReader::plan(const Slot& slot) {
  const Keys keys = keys_for(slot);
  const bool has_default =
      kind_ == Kind::Fed ? slot.leaf(Leaf::Kind::Query) != nullptr : intake_->may_default(slot);
  if (!intake_->has_chosen_leaf(slot)) {
    if (!(slot.has_formula() || has_default) || is_in_first(keys)) return want(slot, keys);
    for (const std::string& key : keys.fields) field_targets_[key].push_back({.use = Target::Use::Refuse});
  }
  derived_.push_back(slot);
  for (const std::size_t leaf : slot.origin->operands) {
    if (intake_->is_wholly_open(leaf) && planned_leaves_.insert(leaf).second)
      plan(whole_slot(intake_->signature(), leaf));
  }
}

void FieldReader::want(const Slot& slot, const Keys& keys, bool is_chosen) {
  const RankProfile::Input& input = intake_->signature().inputs()[slot.input];
  const std::size_t position = wanted_.size();
  const bool is_whole = slot.ragged == nullptr && slot.cells() == cell_count(input.shape);
  Wanted& wanted = wanted_.emplace_back(
      slot, TensorReader(is_whole ? ir::parse_type(input.type) : ir::Type(), slot.cells()));
  if (input.element_type == ElementType::String &&
      intake_->element_type(slot.input, values_) != ElementType::String)
    wanted.number_of_text = slot.leaf(Leaf::Kind::Query) != nullptr ? ir::value_in_query : ir::string_value;

  std::set<std::string> value_keys(keys.fields.begin(), keys.fields.end());
  if (const Leaf* leaf = slot.field_leaf()) {
    wanted.attribute.emplace(*leaf);
    wanted.may_be_unset = kind_ != Kind::Hit && leaf->field.is_fed;
    // A record holds values as the model takes them, and so has fields only where they are collections.
    const bool has_field = kind_ != Kind::Record || leaf->field.collection() != app::Collection::Single;
    if (has_field && !is_chosen) {
      value_keys.erase(leaf->field.name);
      field_targets_[leaf->field.name].push_back({Target::Use::AsField, position});
    }
  }
  for (const std::string& key : value_keys) field_targets_[key].push_back({Target::Use::AsValue, position});
  for (const std::string& key : keys.reported)
    reported_targets_[key].push_back({Target::Use::AsReported, position});
}

void FieldReader::read(const JsonDocument& document, std::int64_t row, Documents& block) {
  objects_ = 0;
  if (document.fields) {
    // What ranking itself saw comes first.
    for (const std::string_view report :
         first_reported_.empty() ? std::span<const std::string_view>() : kReports) {
      if (const auto features = member(*document.fields, report))
        read_object(*features, reported_targets_, row, block);
    }
    read_object(*document.fields, field_targets_, row, block);
  }
  std::vector<Slot> missing;
  for (Wanted& wanted : wanted_) {
    if (std::exchange(wanted.object, 0) != 0) continue;
    const Slot& slot = wanted.slot;
    if (wanted.may_be_unset && wanted.attribute) {
      in_context(
          [&] { return text("field '{}'", as_named_here(slot).names.front()); },
          [&] { wanted.attribute->store_unset(block.inputs[slot.input], intake_->offset_of(slot, row)); });
    } else {
      missing.push_back(as_named_here(slot));
    }
  }
  if (!missing.empty())
    refuse_missing(intake_->signature(), missing, kind_ == Kind::Hit ? "match feature" : "field",
                   first_keys_);
}

void FieldReader::read_object(Json object, const Targets& targets, std::int64_t row, Documents& block) {
  if (!object.is_object()) refuse_json("an object of fields", object);
  ++objects_;
  for (const auto [key, json] : simdjson::dom::object(object)) {
    const auto found = targets.find(key);
    if (found == targets.end()) continue;
    for (const auto [use, position] : found->second) {
      if (use == Target::Use::Refuse)
        fail(ErrorKind::BadData,
             "it has '{:.100}', which the first document lacks; give it in all or in none", key);
      Wanted& wanted = wanted_[position];
      const Slot& slot = wanted.slot;
      // Only a null says that an imported or derived tensor is unset.
      const bool says_unset = use == Target::Use::AsField && kind_ == Kind::Fed && !wanted.may_be_unset;
      if (json.is_null() && slot.cells() > 1 && !says_unset) continue;
      if (wanted.object == objects_ && simdjson::minify(wanted.json) != simdjson::minify(json)) {
        fail(ErrorKind::BadData,
             "the fields '{}' and '{}' give '{}' different values; remove one, or choose with --columns",
             wanted.key, key, slot.names.front());
      }
      if (wanted.object != 0) continue;
      wanted.object = objects_;
      wanted.key = key;
      wanted.json = json;
      wanted.is_ever_set = true;
      in_context([&] { return text("field '{}'", key); },
                 [&] { store(wanted, use, block.inputs[slot.input], intake_->offset_of(slot, row)); });
    }
  }
}

void FieldReader::store(const Wanted& wanted, Target::Use use, Tensor& input, std::int64_t offset) const {
  if (use == Target::Use::AsField && wanted.attribute) {
    wanted.attribute->store(wanted.json, input, offset);
  } else if (wanted.slot.ragged != nullptr) {
    store_rows(input, offset, mapped_value(wanted));
  } else if (use == Target::Use::AsReported && input.element_type() == ElementType::String &&
             wanted.json.is_number()) {
    // The model only compares strings, so any text will do for a hash that is none of its own.
    const std::map<double, std::string>& known = intake_->signature().strings();
    const auto hash = static_cast<double>(wanted.json);
    input.mutable_cells<std::string>()[offset] = known.contains(hash) ? known.at(hash) : text("{}", hash);
  } else if (wanted.number_of_text != nullptr && wanted.json.is_string()) {
    store_number(input, offset, wanted.number_of_text(std::string_view(wanted.json)));
  } else {
    wanted.value.store(wanted.json, input, offset);
  }
}

/// A plain list is the value as the model takes it.
Tensor FieldReader::mapped_value(const Wanted& wanted) const {
  const RaggedInput& input = *wanted.slot.ragged;
  if (!wanted.json.is_array() || holds_addresses(wanted.json)) return mapped_in_json(input.type, wanted.json);
  return feature_for(intake_->signature(), wanted.slot, wanted.key,
                     nested_lists(wanted.json, input.element_type));
}

/// For a message, with a name in front that would have been read.
Slot FieldReader::as_named_here(Slot slot) const {
  if (kind_ == Kind::Record || slot.feature.empty()) return slot;
  const Leaf* leaf = slot.field_leaf();
  const bool is_field = leaf != nullptr && kind_ == Kind::Fed && leaf->field.is_fed;
  slot.names.insert(slot.names.begin(), is_field ? leaf->field.name : slot.feature);
  return slot;
}

std::vector<Slot> FieldReader::never_set() const {
  std::vector<Slot> slots;
  for (const Wanted& wanted : wanted_) {
    if (!wanted.is_ever_set && !wanted.slot.is_stored()) slots.push_back(as_named_here(wanted.slot));
  }
  return slots;
}

void FieldReader::require_right_names() const {
  const std::vector<Slot> unset = never_set();
  std::vector<std::string> strangers = first_keys_;
  if (kind_ != Kind::Record)
    std::erase_if(strangers, [&](const std::string& key) { return intake_->signature().has_field(key); });
  if (unset.empty() || (strangers.empty() && kind_ != Kind::Record)) return;
  // Beside a field that the schema lacks, a tensor that no document has is a wrong name. So is a field that
  // is there in another spelling, and so are fields of which none is ever there.
  const NameIndex keys(strangers);
  const auto is_misnamed = [&](const Slot& slot) {
    return slot.cells() > 1 || slot.ragged != nullptr || !keys.find(slot, intake_->model_names()).empty();
  };
  if (std::ranges::any_of(unset, is_misnamed) || std::ranges::none_of(wanted_, &Wanted::is_ever_set))
    refuse_missing(intake_->signature(), unset, "field", first_keys_);
}

}  // namespace onnx2expr::io

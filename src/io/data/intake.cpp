#include "io/data/intake.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <ranges>
#include <utility>

#include "io/data/cells.hpp"
#include "tensor/cells.hpp"
#include "tensor/context.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::io {
namespace {

constexpr std::int64_t kMostDocumentsInBlock = 1 << 14;

constexpr std::int64_t kCellsForALabel = sizeof(std::string) / sizeof(float);

/// Columns are interleaved this many rows at a time, which stay in the cache.
constexpr std::int64_t kRowsInTile = 256;

/// The entries of an option that goes by input or feature.
template <class Value>
class Assignments {
 public:
  using Entry = std::pair<const std::string, Value>;

  Assignments(const std::map<std::string, Value>& values, std::string_view option, const ModelNames& model)
      : values_(&values),
        index_(std::ranges::to<std::vector>(std::views::keys(values))),
        sources_(values.size()),
        option_(option),
        model_(&model) {}

  const Entry* take(const Slot& slot) {
    const std::vector<std::size_t> found = index_.find(slot, *model_);
    if (found.empty()) return nullptr;
    const std::string& name = index_.names()[found.front()];
    if (found.size() > 1) {
      fail(ErrorKind::BadOption, "{} gives both '{}' and '{}' for '{}'; remove one", option_, name,
           index_.names()[found[1]], slot.names.front());
    }
    std::string& source = sources_[found.front()];
    if (!source.empty() && source != slot.source()) {
      fail(ErrorKind::BadOption,
           "{} gives '{}', which matches both '{}' and '{}'; write the one that you mean", option_, name,
           source, slot.source());
    }
    source = slot.source();
    return &*values_->find(name);
  }

  void require_all_taken(const Signature& signature) const {
    const auto left = std::ranges::find_if(sources_, &std::string::empty);
    if (left == sources_.end()) return;
    const std::string& name = index_.names()[static_cast<std::size_t>(left - sources_.begin())];
    if (is_known_to(signature, name))
      fail(ErrorKind::BadOption, "{} gives '{}', which already has a value", option_, name);
    std::vector<std::string> names;
    for (const RankProfile::Input& input : signature.own_inputs()) names.push_back(input.onnx);
    fail(ErrorKind::BadOption, "{} gives '{}', which is no input or feature of the model; its inputs are {}",
         option_, name, names_to_choose(name, names));
  }

 private:
  const std::map<std::string, Value>* values_;
  NameIndex index_;
  /// For each entry, the source of the slot that took it.
  std::vector<std::string> sources_;
  std::string_view option_;
  const ModelNames* model_;
};

/// One cell for each of the rows from `first` to `end`. Both steps count cells.
template <class Cell>
void copy_column(const Tensor& values, std::int64_t step, Tensor& input, std::int64_t offset,
                 std::int64_t input_step, std::int64_t first, std::int64_t end) {
  const std::byte* from = values.bytes().data();
  std::byte* to = input.mutable_bytes().data();
  constexpr std::int64_t kWidth = sizeof(Cell);
  for (std::int64_t row = first; row < end; ++row)
    std::memcpy(to + ((offset + (row * input_step)) * kWidth), from + (row * step * kWidth), kWidth);
}

/// "q" means `query(q)` wherever there is one. Only beside arrays in memory does an input's name go first.
NamedTensors with_full_names(const DataOptions& options, const Signature& signature) {
  NamedTensors query;
  for (const auto& [name, value] : options.query) {
    const std::string feature = text("query({})", name);
    const bool is_query_input = signature.reads(feature) && !options.query.contains(feature) &&
                                !(options.paths.empty() && std::ranges::contains(signature.own_inputs(), name,
                                                                                 &RankProfile::Input::onnx));
    query.emplace(is_query_input ? feature : name, value);
  }
  return query;
}

/// The text of the strings that a formula has picked from its own and those of its leaves.
Tensor as_strings(const Tensor& numbers, const Slot& slot, const Signature& signature,
                  std::span<const Tensor> inputs) {
  std::map<double, std::string> known = signature.strings();
  for (const std::size_t leaf : slot.origin->operands) {
    if (inputs[leaf].element_type() != ElementType::String) continue;
    const Tensor values = signature.as_numbers(inputs[leaf], signature.inputs()[leaf].features);
    for (const auto& [number, string] :
         std::views::zip(values.cells<double>(), inputs[leaf].cells<std::string>())) {
      if (!std::isnan(number)) known.emplace(number, string);
    }
  }
  std::vector<std::string> strings;
  for (const double number : numbers.to_doubles()) {
    if (std::isnan(number) || !known.contains(number))
      fail(ErrorKind::BadData, "the model needs a string, but '{:.100}' gives {}", slot.feature, number);
    strings.push_back(known.at(number));
  }
  return Tensor::from_strings(numbers.shape(), std::move(strings));
}

/// `work(values)`, for the values of an input. If it fails, the message names the document.
Tensor by_documents(const Tensor& values, std::int64_t cells, const std::string& name, const Rows& rows,
                    const std::function<Tensor(const Tensor&)>& work) {
  try {
    return work(values);
  } catch (const Error&) {
    for (std::int64_t row = 0; row < values.size() / cells; ++row) {
      in_context([&] { return text("{}: '{:.100}'", rows.location(row), name); },
                 [&] { work(cells_from(values, row * cells, {cells})); });
    }
    throw;
  }
}

}  // namespace

bool fits(Shape shape, const Slot& slot) {
  // Alike but for axes of size 1, or the same cells in one row.
  std::erase(shape, 1);
  return shape == without_ones(slot.shape) || shape == Shape{slot.cells()};
}

std::int64_t documents_in(const Shape& shape, const Slot& slot) {
  if (slot.ragged != nullptr) return slot.ragged->documents_in(shape);
  if (fits(shape, slot)) return 1;
  if (!shape.empty() && fits({shape.begin() + 1, shape.end()}, slot)) return shape.front();
  fail(ErrorKind::BadData, "'{}' needs shape {} for each document, but the values have shape {}",
       slot.names.front(), to_string(slot.shape), to_string(shape));
}

Intake::Intake(const Signature& signature, const DataOptions& options, Values wanted, int threads, Take take)
    : signature_(&signature),
      options_(&options),
      wanted_(wanted),
      threads_(threads),
      take_(std::move(take)),
      model_names_(signature),
      body_(options) {
  const NamedTensors named = with_full_names(options, signature);
  Assignments query(named, "the query", model_names_);
  Assignments columns(options.columns, "--columns", model_names_);
  const auto take_from_query = [&](const Slot& slot) {
    if (const NamedTensors::value_type* entry = query.take(slot)) {
      in_context(text("query value '{}'", entry->first), [&] { share(slot, entry->first, entry->second); });
    } else if (slot.origin != nullptr && slot.origin->leaf && body_.has(slot.feature)) {
      given_.emplace_back(slot, body_.value(*slot.origin->leaf, keeps_text(slot)));
    } else {
      return false;
    }
    return true;
  };
  const auto take_choice = [&](const Slot& target, const std::vector<Slot>& slots) {
    const auto* entry = columns.take(target);
    if (entry == nullptr) return false;
    choices_.push_back({entry->first, slots, entry->second});
    chosen_inputs_.insert(target.input);
    return true;
  };
  for (std::size_t input = 0; input < signature.inputs().size(); ++input) {
    const std::size_t features = signature.inputs()[input].features.size();
    const Slot whole = whole_slot(signature, input);
    std::vector<Slot> open;
    if (!take_from_query(whole)) open = feature_slots(signature, input);
    if (features > 1) std::erase_if(open, take_from_query);
    if (!open.empty() && take_choice(whole, open.size() == features ? std::vector{whole} : open))
      open.clear();
    if (features > 1) std::erase_if(open, [&](const Slot& slot) { return take_choice(slot, {slot}); });
    input_cells_.push_back(whole.cells());
    is_wholly_open_.push_back(open.size() == features);
    if (input < signature.own_inputs().size()) open_slots_.append_range(std::views::as_rvalue(open));
  }
  query.require_all_taken(signature);
  columns.require_all_taken(signature);

  std::int64_t cells = 1 + signature.output_cells();
  for (const std::int64_t in_input : input_cells_) cells += in_input;
  for (const auto& [slot, value] : given_)
    cells -= slot.cells() == input_cells_[slot.input] ? slot.cells() : 0;
  // The model gets each document at its padded size.
  for (std::size_t input = 0; wanted == Values::OfModel && input < input_cells_.size(); ++input) {
    if (const RaggedInput* ragged = signature.ragged().find(input))
      cells += ragged->length.padded_size * ragged->width();
  }
  block_size_ = std::clamp<std::int64_t>(kCellsInBlock / cells, 1, kMostDocumentsInBlock);
}

std::int64_t Intake::ragged_cells(const Documents& block, std::int64_t row) const {
  std::int64_t cells = 0;
  for (const std::size_t position : std::views::join(signature_->ragged().axes())) {
    const Tensor& input = block.inputs[position];
    // The model gets a copy of a shared value for each document.
    if (input.size() < block.count && wanted_ == Values::OfVespa) continue;
    const Tensor& value = ragged_cell(input, row);
    cells += value.size();
    for (const std::string& label : value.labels())
      cells += kCellsForALabel + static_cast<std::int64_t>(label.size() / sizeof(float));
  }
  return cells;
}

void Intake::share(const Slot& slot, const std::string& name, const Tensor& value) {
  if (slot.ragged != nullptr) {
    const bool is_wrapped = value.element_type() == ElementType::Ragged && value.size() == 1;
    const Tensor rows = feature_for(*signature_, slot, name, is_wrapped ? ragged_cell(value, 0) : value);
    given_.emplace_back(slot, Tensor::from_tensors({rows}));
    return;
  }
  if (documents_in(value.shape(), slot) != 1)
    fail(ErrorKind::BadData, "expected {} values, but found {}", slot.cells(), value.size());
  const app::Leaf* leaf = slot.leaf(app::Leaf::Kind::Query);
  if (leaf != nullptr && !leaf->is_declared && value.element_type() == ElementType::String &&
      !keeps_text(slot) && slot.cells() == 1 && !parse_number(value.cells<std::string>().front())) {
    // An input that is not declared may be a string, too.
    given_.emplace_back(slot, signature_->as_numbers(value, std::span(&slot.feature, 1)));
    return;
  }
  const Tensor checked = converted(value, signature_->inputs()[slot.input].element_type);
  // Vespa does not round a number to the type of the input.
  given_.emplace_back(
      slot, slot.cells() == 1 && !keeps_text(slot) ? converted(value, ElementType::Double) : checked);
}

bool Intake::keeps_text(const Slot& slot) const {
  return slot.ragged == nullptr && signature_->inputs()[slot.input].element_type == ElementType::String;
}

bool Intake::has_chosen_leaf(const Slot& slot) const {
  return slot.has_formula() && std::ranges::any_of(slot.origin->operands, [&](std::size_t leaf) {
           return chosen_inputs_.contains(leaf);
         });
}

bool Intake::may_default(const Slot& slot) const {
  const app::Leaf* leaf = slot.leaf(app::Leaf::Kind::Query);
  return slot.is_stored() || (leaf != nullptr && (leaf->default_value || options_->has_query_body()));
}

ElementType Intake::element_type(std::size_t input, Values read) const {
  const RankProfile::Input& declared = signature_->inputs()[input];
  if (signature_->ragged().find(input) != nullptr) return ElementType::Ragged;
  const bool is_text = declared.element_type == ElementType::String;
  if (read == Values::OfModel || (is_text && wanted_ == Values::OfModel)) return declared.element_type;
  return cells_for(ir::parse_type(declared.type));
}

void Intake::prepare(const std::vector<Slot>& derived, Values read) {
  types_.clear();
  for (std::size_t input = 0; input < input_cells_.size(); ++input)
    types_.push_back(element_type(input, read));
  shared_ = given_;
  computed_.clear();
  leaves_.clear();
  std::vector<Slot> zeros;
  for (const Slot& slot : derived) {
    if (const app::Leaf* leaf = slot.leaf(app::Leaf::Kind::Query)) {
      shared_.emplace_back(slot, body_.default_of(*leaf, keeps_text(slot)));
      if (!leaf->default_value && noted_defaults_.insert(slot.feature).second)
        zeros.push_back({.names = {slot.feature}});
    } else if (slot.is_stored()) {
      shared_.emplace_back(slot, zeros_of(ir::parse_type(signature_->inputs()[slot.input].type)));
    } else {
      computed_.push_back(slot);
      leaves_.insert_range(slot.origin->operands);
    }
  }
  if (!zeros.empty())
    note(text("--query does not give {}; as in Vespa, such an input is 0", quoted_slots(zeros)));
  for (auto& [slot, value] : shared_) {
    if (keeps_text(slot) && types_[slot.input] != ElementType::String) {
      const std::span<const std::string> features = signature_->inputs()[slot.input].features;
      value = signature_->as_numbers(
          value, slot.feature.empty() ? features : std::span(&std::as_const(slot.feature), 1));
    }
    value = in_context([&] { return text("query value '{}'", slot.source()); },
                       [&] { return converted(value, types_[slot.input]); });
  }
}

Rows Intake::new_block(std::int64_t count, std::string source) const {
  Rows rows{.documents = {.count = count}, .source = std::move(source)};
  for (const auto& [input, type] : std::views::zip(signature_->inputs(), types_))
    rows.documents.inputs.emplace_back(type, stacked(count, document_shape(input.shape)));
  place(shared_, rows.documents);
  return rows;
}

void Intake::place(const std::vector<Part>& parts, Documents& documents) const {
  std::vector<const Part*> interleaved;
  for (const Part& part : parts) {
    if (part.first.cells() == input_cells_[part.first.input]) {
      documents.inputs[part.first.input] = part.second;
    } else {
      interleaved.push_back(&part);
    }
  }
  for (std::int64_t first = 0; first < documents.count; first += kRowsInTile) {
    const std::int64_t end = std::min(first + kRowsInTile, documents.count);
    for (const Part* part : interleaved) {
      // A slot that is not its whole input is one cell.
      const auto& [slot, values] = *part;
      Tensor& input = documents.inputs[slot.input];
      const std::int64_t step = values.size() == 1 ? 0 : 1;
      const std::size_t width =
          input.element_type() == ElementType::String ? 0 : byte_size(input.element_type());
      if (width == sizeof(float) || width == sizeof(double)) {
        const auto copy = width == sizeof(float) ? copy_column<float> : copy_column<double>;
        copy(values, step, input, slot.first, input_cells_[slot.input], first, end);
      } else {
        for (std::int64_t row = first; row < end; ++row)
          copy_cells(values, row * step, 1, input, offset_of(slot, row));
      }
    }
  }
}

void Intake::deliver(Rows& rows, std::int64_t count, double progress) {
  if (count == 0) return;
  for (std::size_t input = 0; input < input_cells_.size(); ++input) {
    Tensor& values = rows.documents.inputs[input];
    if (values.size() > count * input_cells_[input])
      values = cells_from(values, 0, {count, input_cells_[input]});
  }
  rows.documents.count = count;
  signature_->ragged().join(rows.documents.inputs, [&](std::size_t input) {
    return std::ranges::contains(computed_, input, &Slot::input);
  });
  compute(rows);
  for (std::size_t input = 0; input < rows.documents.inputs.size(); ++input)
    rows.documents.inputs[input] = as_wanted(input, rows.documents.inputs[input], rows);
  take_(rows);
  documents_read_ += count;
  if (options_->on_progress) options_->on_progress(documents_read_, progress);
}

void Intake::compute(Rows& rows) const {
  std::vector<Tensor>& inputs = rows.documents.inputs;
  const std::size_t own_inputs = signature_->own_inputs().size();
  if (!computed_.empty()) {
    std::vector<Tensor> leaves;
    for (std::size_t input = own_inputs; input < inputs.size(); ++input) {
      const RankProfile::Input& leaf = signature_->inputs()[input];
      leaves.push_back(leaves_.contains(input) ? signature_->as_numbers(inputs[input], leaf.features)
                                               : zeros_of(ir::parse_type(leaf.type)));
    }
    const std::vector<Tensor> values = signature_->compute(leaves, threads_);
    std::vector<Part> parts;
    for (const Slot& slot : computed_) {
      const Tensor& value = values[slot.origin->formula.value_or(0)];
      Tensor& input = inputs[slot.input];
      if (slot.ragged != nullptr) {
        parts.emplace_back(slot, value);
        continue;
      }
      if (wanted_ == Values::OfVespa) {
        const RankProfile::Input& declared = signature_->inputs()[slot.input];
        input =
            signature_->as_numbers(input, declared.features).cast(cells_for(ir::parse_type(declared.type)));
      }
      const ElementType type = input.element_type();
      parts.emplace_back(slot,
                         by_documents(value, slot.cells(), slot.feature, rows, [&](const Tensor& cells) {
                           return type == ElementType::String ? as_strings(cells, slot, *signature_, inputs)
                                                              : converted(cells, type);
                         }));
    }
    place(parts, rows.documents);
  }
  inputs.resize(own_inputs);
}

Tensor Intake::as_wanted(std::size_t input, const Tensor& values, const Rows& rows) const {
  const RankProfile::Input& declared = signature_->inputs()[input];
  if (values.element_type() == ElementType::Ragged) return values;
  if (wanted_ == Values::OfVespa && !is_wide_integer(declared.element_type))
    return signature_->as_numbers(values, declared.features);
  if (values.element_type() == declared.element_type) return values;
  return by_documents(values, input_cells_[input], declared.onnx, rows, [&](const Tensor& cells) {
    if (wanted_ == Values::OfModel) return converted(cells, declared.element_type);
    require_exact_integers(cells);
    return cells;
  });
}

void Intake::note(const std::string& note) const {
  if (options_->on_note) options_->on_note(note);
}

}  // namespace onnx2expr::io

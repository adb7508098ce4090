#include "io/data/intake.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <ranges>

#include "io/data/cells.hpp"
#include "tensor/cells.hpp"
#include "tensor/context.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::io {
namespace {

constexpr std::int64_t kCellsInBlock = 1 << 20;
constexpr std::int64_t kMostDocumentsInBlock = 1 << 14;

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

  void require_all_taken(const RankProfile& profile) const {
    const auto left = std::ranges::find_if(sources_, &std::string::empty);
    if (left == sources_.end()) return;
    const std::string& name = index_.names()[static_cast<std::size_t>(left - sources_.begin())];
    if (is_known_to(profile, name))
      fail(ErrorKind::BadOption, "{} gives '{}', which already has a value", option_, name);
    std::vector<std::string> names;
    for (const RankProfile::Input& input : profile.inputs) names.push_back(input.onnx);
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

}  // namespace

bool fits(Shape shape, const Slot& slot) {
  // Alike but for axes of size 1, or the same cells in one row.
  std::erase(shape, 1);
  return shape == without_ones(slot.shape) || shape == Shape{slot.cells()};
}

std::int64_t documents_in(const Shape& shape, const Slot& slot) {
  if (fits(shape, slot)) return 1;
  if (!shape.empty() && fits({shape.begin() + 1, shape.end()}, slot)) return shape.front();
  fail(ErrorKind::BadData, "'{}' needs shape {} for each document, but the values have shape {}",
       slot.names.front(), to_string(slot.shape), to_string(shape));
}

Intake::Intake(const RankProfile& profile, const DataOptions& options, const NamedTensors& query_body,
               int threads, Take take)
    : profile_(&profile),
      options_(&options),
      threads_(threads),
      take_(std::move(take)),
      model_names_(profile) {
  Assignments query(options.query, "the query", model_names_);
  Assignments columns(options.columns, "--columns", model_names_);
  const auto take_from_query = [&](const Slot& slot) {
    const NamedTensors::value_type* entry = query.take(slot);
    if (entry == nullptr && query_body.contains(slot.feature)) entry = &*query_body.find(slot.feature);
    if (entry != nullptr)
      in_context(text("query value '{}'", entry->first), [&] { share(slot, entry->second); });
    return entry != nullptr;
  };
  const auto take_choice = [&](const Slot& named, const std::vector<Slot>& slots) {
    const auto* entry = columns.take(named);
    if (entry != nullptr) choices_.push_back({entry->first, slots, entry->second});
    return entry != nullptr;
  };
  for (std::size_t input = 0; input < profile.inputs.size(); ++input) {
    const std::size_t features = profile.inputs[input].features.size();
    const Slot whole = whole_slot(profile, input);
    std::vector<Slot> open;
    if (!take_from_query(whole)) open = feature_slots(profile, input);
    if (features > 1) std::erase_if(open, take_from_query);
    if (!open.empty() && take_choice(whole, open.size() == features ? std::vector{whole} : open))
      open.clear();
    if (features > 1) std::erase_if(open, [&](const Slot& slot) { return take_choice(slot, {slot}); });
    input_cells_.push_back(whole.cells());
    is_wholly_open_.push_back(open.size() == features);
    open_slots_.append_range(std::views::as_rvalue(open));
  }
  query.require_all_taken(profile);
  columns.require_all_taken(profile);

  std::int64_t cells = 1;
  for (const std::int64_t in_input : input_cells_) cells += in_input;
  for (const auto& [slot, value] : shared_)
    cells -= slot.cells() == input_cells_[slot.input] ? slot.cells() : 0;
  for (const RankProfile::Output& output : profile.outputs) cells += cell_count(output.shape);
  block_size_ = std::clamp<std::int64_t>(kCellsInBlock / cells, 1, kMostDocumentsInBlock);
}

void Intake::share(const Slot& slot, const Tensor& value) {
  if (documents_in(value.shape(), slot) != 1)
    fail(ErrorKind::BadData, "expected {} values, but found {}", slot.cells(), value.size());
  shared_.emplace_back(slot, converted(value, profile_->inputs[slot.input].element_type));
}

Rows Intake::new_block(std::int64_t count, std::string source) const {
  Rows rows{.documents = {.count = count}, .source = std::move(source)};
  for (const RankProfile::Input& input : profile_->inputs) {
    rows.documents.inputs.emplace_back(input.element_type, stacked(count, input.shape));
  }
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
  take_(rows);
  documents_read_ += count;
  if (options_->on_progress) options_->on_progress(documents_read_, progress);
}

void Intake::note(const std::string& note) const {
  if (options_->on_note) options_->on_note(note);
}

}  // namespace onnx2expr::io

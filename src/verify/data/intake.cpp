#include "verify/data/intake.hpp"

#include <algorithm>
#include <set>

#include "tensor/context.hpp"
#include "tensor/strings.hpp"
#include "verify/data/cells.hpp"

namespace onnx2expr::verify {
namespace {

constexpr std::int64_t kCellsInBlock = 1 << 20;
constexpr std::int64_t kMostDocumentsInBlock = 1 << 14;

/// Alike but for axes of size 1, or the same cells in one row.
bool fits(Shape shape, Shape wanted) {
  std::erase(shape, 1);
  std::erase(wanted, 1);
  return shape == wanted || shape == Shape{cell_count(wanted)};
}

}  // namespace

std::int64_t documents_in(const Shape& shape, const Slot& slot) {
  if (fits(shape, slot.shape)) return 1;
  if (!shape.empty() && fits({shape.begin() + 1, shape.end()}, slot.shape)) return shape.front();
  fail(ErrorKind::BadData, "'{}' needs shape {} for each document, but the values have shape {}",
       slot.names.front(), to_string(slot.shape), to_string(shape));
}

Intake::Intake(const RankProfile& profile, const DataOptions& options, const NamedTensors& query, int threads,
               Take take)
    : profile_(&profile), options_(&options), threads_(threads), take_(std::move(take)) {
  std::set<std::string> used;
  const auto take_from_query = [&](const Slot& slot) {
    const auto name =
        std::ranges::find_if(slot.names, [&](const std::string& one) { return query.contains(one); });
    if (name == slot.names.end()) return false;
    used.insert(*name);
    in_context(text("query value '{}'", *name), [&] { share(slot, query.at(*name)); });
    return true;
  };
  std::vector<std::string> names;
  for (std::size_t input = 0; input < profile.inputs.size(); ++input) {
    input_cells_.push_back(cell_count(profile.inputs[input].shape));
    names.push_back(profile.inputs[input].onnx);
    if (take_from_query(whole_slot(profile, input))) continue;
    for (const Slot& slot : feature_slots(profile, input)) {
      if (!take_from_query(slot)) open_slots_.push_back(slot);
    }
  }
  for (const auto& [name, value] : query) {
    if (!used.contains(name)) {
      fail(ErrorKind::BadOption,
           "the query gives '{}', which is no input or feature of the model; its inputs are {}", name,
           names_to_choose(name, names));
    }
  }
}

void Intake::share(const Slot& slot, const Tensor& value) {
  if (documents_in(value.shape(), slot) != 1)
    fail(ErrorKind::BadData, "expected {} values, but found {}", slot.cells(), value.size());
  shared_.emplace_back(slot, converted(value, profile_->inputs[slot.input].element_type));
}

bool Intake::is_wholly_open(std::size_t input) const {
  return std::ranges::none_of(shared_, [&](const auto& shared) { return shared.first.input == input; });
}

std::int64_t Intake::block_size() const {
  std::int64_t cells = 1;
  for (const Slot& slot : open_slots_) cells += slot.cells();
  for (const RankProfile::Output& output : profile_->outputs) cells += cell_count(output.shape);
  return std::clamp<std::int64_t>(kCellsInBlock / cells, 1, kMostDocumentsInBlock);
}

Rows Intake::new_block(std::int64_t count, std::string source) const {
  Rows rows{.documents = {.count = count}, .source = std::move(source)};
  for (const RankProfile::Input& input : profile_->inputs) {
    rows.documents.inputs.emplace_back(input.element_type, stacked(count, input.shape));
  }
  for (const auto& [slot, value] : shared_) place(slot, value, rows.documents);
  return rows;
}

void Intake::place(const Slot& slot, const Tensor& values, Documents& documents) const {
  Tensor& input = documents.inputs[slot.input];
  const std::int64_t cells = slot.cells();
  if (cells == input_cells_[slot.input]) {
    input = values;
    return;
  }
  const std::int64_t step = values.size() == cells ? 0 : cells;
  for (std::int64_t row = 0; row < documents.count; ++row) {
    copy_cells(values, row * step, cells, input, offset_of(slot, row));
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

void refuse_missing(const std::vector<Slot>& missing, std::string_view what,
                    const std::vector<std::string>& found) {
  fail(ErrorKind::BadData,
       "there is no {} for {}; found {}. Rename them, name an input's columns with --features, or give a "
       "value for all documents with --query",
       what, quoted_slots(missing), quoted_names(found));
}

}  // namespace onnx2expr::verify

#include <algorithm>
#include <cmath>

#include "io/data/cells.hpp"
#include "io/data/readers.hpp"
#include "tensor/context.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::io {
namespace {

/// How many documents each array that is used holds, by its position.
std::map<std::size_t, std::int64_t> document_counts(const std::vector<Array>& arrays, const Match& match) {
  std::map<std::size_t, std::int64_t> counts;
  for (const auto& [array, slot] : match.uses) {
    const Array& given = arrays[array];
    if (given.is_ragged && slot.ragged == nullptr) {
      fail(ErrorKind::BadData,
           "'{}' needs shape {} for each document, but the values have labels, or differ in length",
           slot.names.front(), to_string(slot.shape));
    }
    const std::int64_t count = given.is_ragged ? cell_count(given.shape) : documents_in(given.shape, slot);
    if (counts.emplace(array, count).first->second != count) {
      fail(ErrorKind::BadData, "'{}' cannot feed inputs of different sizes", arrays[array].name);
    }
  }
  for (const auto& [array, mask] : match.masks) {
    const Array& given = arrays[array];
    counts[array] = given.is_ragged ? cell_count(given.shape) : as_input(*mask).documents_in(given.shape);
  }
  return counts;
}

/// The values of some documents in an array, for an input whose length varies.
struct RaggedBlock {
  const Array* array;
  Tensor values;
  std::int64_t documents;

  /// As a Ragged tensor.
  Tensor each(const RaggedInput& input) const {
    return array->is_ragged ? values
                            : split_documents(values, documents, input.each_document_in(array->shape));
  }
};

/// `masks` are those that the data gives for the slot's axis.
Tensor features_in(const Signature& signature, const Slot& slot, const RaggedBlock& block,
                   const std::vector<std::pair<RaggedBlock, const RankProfile::Mask*>>& masks,
                   std::int64_t first) {
  const Array& array = *block.array;
  const Tensor documents = block.each(*slot.ragged);
  std::int64_t count = block.documents;
  std::vector<Tensor> shown;
  for (const auto& [given, mask] : masks) {
    count = std::max(count, given.documents);
    shown.push_back(given.each(as_input(*mask)));
  }
  std::vector<Tensor> features;
  const auto place = [&] {
    return text("'{}': row {}", array.name.empty() ? slot.names.front() : array.name,
                first + std::ssize(features));
  };
  in_context(place, [&] {
    for (std::int64_t document = 0; document < count; ++document) {
      Tensor value = ragged_cell(documents, document);
      for (std::size_t mask = 0; mask < masks.size(); ++mask)
        value = without_padding(*slot.ragged, value, *masks[mask].second, ragged_cell(shown[mask], document));
      features.push_back(feature_for(signature, slot, array.name, value));
    }
  });
  return Tensor::from_tensors(std::move(features));
}

std::int64_t common_count(const std::vector<Array>& arrays,
                          const std::map<std::size_t, std::int64_t>& counts) {
  std::optional<std::size_t> leader;
  for (const auto& [array, count] : counts) {
    if (count == 1) continue;
    if (leader && counts.at(*leader) != count) {
      fail(ErrorKind::BadData, "'{}' holds {} documents, but '{}' holds {}", arrays[*leader].name,
           counts.at(*leader), arrays[array].name, count);
    }
    leader = array;
  }
  return leader ? counts.at(*leader) : 1;
}

/// Nothing then shows that the column is one of lists.
bool is_all_missing(const Tensor& column) {
  return column.rank() == 1 && is_floating(column.element_type()) &&
         std::ranges::all_of(column.to_doubles(), [](double cell) { return std::isnan(cell); });
}

std::vector<std::string> as_ids(const Tensor& values) {
  const auto written = [](const auto& cells) {
    std::vector<std::string> ids;
    for (const auto& cell : cells) ids.push_back(text("{}", cell));
    return ids;
  };
  const ElementType type = values.element_type();
  if (type == ElementType::String) return written(values.cells<std::string>());
  if (type == ElementType::UInt64) return written(values.cells<std::uint64_t>());
  return is_floating(type) ? written(values.to_doubles()) : written(values.to_int64s());
}

/// `documents` is their number, if that is known.
void read_matched(Intake& intake, const std::vector<Array>& arrays, const Match& match,
                  std::optional<std::int64_t> documents, const std::string& source, std::int64_t block_size,
                  const std::function<void(Rows&)>& annotate) {
  std::map<std::size_t, std::int64_t> counts = document_counts(arrays, match);
  const std::int64_t total = documents.value_or(common_count(arrays, counts));
  for (const std::optional<std::size_t>& array : {match.expected, match.id}) {
    if (!array) continue;
    const std::int64_t cells = cell_count(arrays[*array].shape);
    if (cells != total || arrays[*array].is_ragged || counts.emplace(*array, cells).first->second != total) {
      fail(ErrorKind::BadData, "'{}' must have one value for each of the {} documents, but has shape {}",
           arrays[*array].name, total, to_string(arrays[*array].shape));
    }
  }

  for (const auto& [array, slot] : match.uses) {
    if (slot.ragged == nullptr || block_size == kOneBlock || counts.at(array) < 2) continue;
    const std::int64_t cells = 1 + (cell_count(arrays[array].shape) / counts.at(array));
    block_size = std::clamp<std::int64_t>(kCellsInBlock / cells, 1, block_size);
  }

  for (const auto& [array, mask] : match.masks) {
    const auto is_masked = [&](const ColumnUse& use) {
      return use.slot.ragged != nullptr && std::ranges::contains(mask->shape, use.slot.ragged->axis());
    };
    if (std::ranges::none_of(match.uses, is_masked)) refuse_masks(intake.signature(), {mask->name});
  }

  intake.prepare(match.derived, Values::OfModel);
  std::vector<Tensor> values(arrays.size());
  for (std::int64_t done = 0; done < total;) {
    const std::int64_t count = std::min(block_size, total - done);
    for (const auto& [array, held] : counts) {
      if (held == 1 && done > 0) continue;
      const std::int64_t cells_in_document = cell_count(arrays[array].shape) / held;
      values[array] = arrays[array].next(cells_in_document * std::min(held, count));
    }
    const auto cells_of = [&](std::size_t array, ElementType type, const std::string& name) {
      const std::int64_t held = counts.at(array);
      return in_context([&] { return text("'{}'", name); },
                        [&] {
                          return by_rows(values[array], cell_count(arrays[array].shape) / held,
                                         held == 1 ? 0 : done,
                                         [&](const Tensor& cells) { return converted(cells, type); });
                        });
    };
    std::vector<Intake::Part> parts;
    const auto ragged_block = [&](std::size_t array) {
      return RaggedBlock{&arrays[array], values[array], std::min(counts.at(array), count)};
    };
    for (const auto& [array, slot] : match.uses) {
      if (slot.ragged != nullptr) {
        std::vector<std::pair<RaggedBlock, const RankProfile::Mask*>> masks;
        for (const auto& [given, mask] : match.masks) {
          if (std::ranges::contains(mask->shape, slot.ragged->axis()))
            masks.emplace_back(ragged_block(given), mask);
        }
        parts.emplace_back(slot, features_in(intake.signature(), slot, ragged_block(array), masks, done));
        continue;
      }
      const std::string& name = arrays[array].name.empty() ? slot.names.front() : arrays[array].name;
      parts.emplace_back(slot, cells_of(array, intake.signature().inputs()[slot.input].element_type, name));
    }
    Rows rows = intake.new_block(count, source);
    rows.first_number = done;
    intake.place(parts, rows.documents);
    if (match.expected)
      rows.expected_scores =
          cells_of(*match.expected, ElementType::Double, arrays[*match.expected].name).to_doubles();
    if (match.id) rows.ids = as_ids(values[*match.id]);
    if (annotate) annotate(rows);
    done += count;
    intake.deliver(rows, count, static_cast<double>(done) / static_cast<double>(total));
  }
}

}  // namespace

Array array_of(const std::string& name, const Tensor& values) {
  if (!values.labels().empty()) return array_of(name, Tensor::from_tensors({values}));
  const auto next = [values, read = std::int64_t{0}](std::int64_t cells) mutable {
    read += cells;
    return cells_from(values, read - cells, {cells});
  };
  return {name, values.shape(), next, values.element_type() == ElementType::Ragged};
}

void read_arrays(Intake& intake, const std::vector<Array>& arrays, const std::string& source,
                 std::int64_t block_size, const std::function<void(Rows&)>& annotate) {
  std::vector<std::string> names;
  for (const Array& array : arrays) names.push_back(array.name);
  read_matched(intake, arrays, match_columns(intake, names, Container::Arrays), std::nullopt, source,
               block_size, annotate);
}

void read_columns(Intake& intake, const Table& table) {
  std::vector<std::string> names;
  for (const Column& column : table.columns) names.push_back(column.name);
  const Match match = match_columns(intake, names, Container::Table);
  std::vector<Array> arrays(names.size());
  const auto open = [&](std::size_t column, const Slot& slot) {
    in_context(
        [&] { return text("column '{}'", names[column]); },
        [&] {
          if (!arrays[column].next) {
            const Tensor values = table.columns[column].values();
            const bool is_unset = slot.ragged != nullptr && is_all_missing(values);
            arrays[column] =
                array_of(names[column], is_unset ? Tensor(ElementType::Float, {values.size(), 0}) : values);
          }
          const Shape& shape = arrays[column].shape;
          if (shape.empty() || shape.front() != table.rows)
            fail(ErrorKind::BadData, "expected {} rows, but the values have shape {}", table.rows,
                 to_string(shape));
          const Shape row(shape.begin() + 1, shape.end());
          if (arrays[column].is_ragged) return;
          if (slot.ragged != nullptr && !slot.ragged->length_in(row)) {
            fail(ErrorKind::BadData, "'{}' needs shape {} in each row, but has {}", slot.names.front(),
                 to_string(slot.ragged->shape), to_string(row));
          }
          if (slot.ragged == nullptr && !fits(row, slot)) {
            fail(ErrorKind::BadData, "'{}' needs {} values in each row, but has {}", slot.names.front(),
                 slot.cells(), row.size() > 1 ? "shape " + to_string(row) : std::to_string(cell_count(row)));
          }
        });
  };
  for (const auto& [column, slot] : match.uses) open(column, slot);
  for (const auto& [column, mask] : match.masks) {
    const RaggedInput input = as_input(*mask);
    open(column, {.names = {mask->name}, .ragged = &input});
  }
  for (const std::optional<std::size_t>& column : {match.expected, match.id}) {
    if (column) open(*column, {.names = {names[*column]}});
  }
  read_matched(intake, arrays, match, table.rows, "row", kOneBlock, {});
}

}  // namespace onnx2expr::io

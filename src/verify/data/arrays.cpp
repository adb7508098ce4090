#include <algorithm>

#include "tensor/context.hpp"
#include "tensor/strings.hpp"
#include "verify/data/cells.hpp"
#include "verify/data/readers.hpp"

namespace onnx2expr::verify {
namespace {

struct Match {
  std::size_t array = 0;
  Slot slot;
};

/// The one array besides the expected scores feeds the one open input, unless it is named as a part of that.
std::optional<std::size_t> only_choice(const Intake& intake, const std::vector<std::string>& names,
                                       std::optional<std::size_t> expected) {
  const std::vector<Slot>& open = intake.open_slots();
  if (names.size() != (expected ? 2 : 1) || open.empty() || open.front().input != open.back().input)
    return std::nullopt;
  const NameIndex index(names);
  if (std::ranges::any_of(open, [&](const Slot& slot) { return index.find(slot.names).has_value(); }))
    return std::nullopt;
  return expected == 0 ? 1 : 0;
}

std::vector<Match> match_arrays(const Intake& intake, const std::vector<std::string>& names,
                                std::optional<std::size_t> expected) {
  const NameIndex index(names);
  const std::optional<std::size_t> only_array = only_choice(intake, names, expected);
  std::vector<Match> matches;
  std::vector<Slot> missing;
  for (const Slot& slot : intake.open_slots()) {
    Slot whole = whole_slot(intake.profile(), slot.input);
    // numpy.savez gives this name to an array that it gets by position.
    whole.names.push_back(text("arr_{}", slot.input));
    const std::optional<std::size_t> for_whole = only_array ? only_array : index.find(whole.names);
    if (for_whole && intake.is_wholly_open(slot.input)) {
      if (slot.first == 0) matches.push_back({*for_whole, whole});
    } else if (const auto for_slot = index.find(slot.names)) {
      matches.push_back({*for_slot, slot});
    } else {
      missing.push_back(slot);
    }
  }
  if (!missing.empty()) refuse_missing(missing, "array", names);
  return matches;
}

/// How many documents each array that is used holds, by its position.
std::map<std::size_t, std::int64_t> document_counts(const std::vector<Array>& arrays,
                                                    const std::vector<Match>& matches) {
  std::map<std::size_t, std::int64_t> counts;
  for (const Match& match : matches) {
    const std::int64_t count = documents_in(arrays[match.array].shape, match.slot);
    if (counts.emplace(match.array, count).first->second != count) {
      fail(ErrorKind::BadData, "'{}' cannot feed inputs of different sizes", arrays[match.array].name);
    }
  }
  return counts;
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

}  // namespace

Array array_of(const std::string& name, const Tensor& values) {
  return {name, values.shape(), [values, read = std::int64_t{0}](std::int64_t cells) mutable {
            read += cells;
            return cells_from(values, read - cells, {cells});
          }};
}

void read_arrays(Intake& intake, const std::vector<Array>& arrays, const std::string& source,
                 std::int64_t block_size, const std::function<void(Rows&)>& annotate) {
  std::vector<std::string> names;
  for (const Array& array : arrays) names.push_back(array.name);
  const std::string& expect = intake.options().expect;
  const std::optional<std::size_t> expected = expect.empty() ? std::nullopt : NameIndex(names).find({expect});
  if (!expect.empty() && !expected) {
    fail(ErrorKind::BadData, "there is no array '{}' for --expect; found {}", expect,
         names_to_choose(expect, names));
  }
  const std::vector<Match> matches = match_arrays(intake, names, expected);
  std::map<std::size_t, std::int64_t> counts = document_counts(arrays, matches);
  const std::int64_t total = common_count(arrays, counts);
  if (expected && counts.emplace(*expected, cell_count(arrays[*expected].shape)).first->second != total) {
    fail(ErrorKind::BadData, "'{}' must have one score for each of the {} documents, but has shape {}",
         expect, total, to_string(arrays[*expected].shape));
  }

  std::map<std::size_t, Tensor> values;
  for (std::int64_t done = 0; done < total;) {
    const std::int64_t count = std::min(block_size, total - done);
    for (const auto& [array, held] : counts) {
      if (held == 1 && done > 0) continue;
      const std::int64_t cells_in_document = cell_count(arrays[array].shape) / held;
      values[array] = arrays[array].next(cells_in_document * std::min(held, count));
    }
    Rows rows = intake.new_block(count, source);
    rows.first_number = done;
    for (const Match& match : matches) {
      const ElementType type = intake.profile().inputs[match.slot.input].element_type;
      in_context([&] { return text("'{}'", names[match.array]); },
                 [&] { intake.place(match.slot, converted(values[match.array], type), rows.documents); });
    }
    if (expected) rows.expected_scores = converted(values[*expected], ElementType::Double).to_doubles();
    if (annotate) annotate(rows);
    done += count;
    intake.deliver(rows, count, static_cast<double>(done) / static_cast<double>(total));
  }
}

}  // namespace onnx2expr::verify

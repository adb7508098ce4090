#include "score_writer.hpp"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cmath>

#include "arguments.hpp"
#include "console.hpp"
#include "onnx2expr/escape.hpp"

namespace onnx2expr::cli {
namespace {

/// The shortest text that reads back as the same value.
void append_number(std::string& row, const Tensor& values, std::int64_t offset) {
  std::array<char, 32> digits{};
  const auto print = [&](auto number) {
    row.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
  };
  const double value = values.at(offset);
  if (std::isnan(value)) {
    row += "nan";
  } else if (values.element_type() == ElementType::Double) {
    print(value);
  } else if (is_floating(values.element_type())) {
    print(static_cast<float>(value));
  } else {
    row += fmt::format("{:.0f}", value);
  }
}

const std::string& string_at(const Tensor& values, std::int64_t offset) {
  return values.cells<std::string>()[static_cast<std::size_t>(offset)];
}

void append_json_cell(std::string& row, const Tensor& values, std::int64_t offset) {
  if (values.element_type() == ElementType::String) {
    row += json_string(string_at(values, offset));
  } else if (std::isfinite(values.at(offset))) {
    append_number(row, values, offset);
  } else {
    row += "null";
  }
}

}  // namespace

ScoreWriter::ScoreWriter(const RankProfile& profile, const std::string& path,
                         const std::vector<std::string>& inputs, ScoreFormat format, bool all_outputs)
    : format_(format) {
  if (!profile.score.empty()) columns_.push_back({.name = "score"});
  const std::size_t outputs = all_outputs || profile.score.empty() ? profile.outputs.size() : 0;
  for (std::size_t position = 0; position < outputs; ++position) {
    const RankProfile::Output& output = profile.outputs[position];
    if (format == ScoreFormat::Npy && output.element_type == ElementType::String) {
      throw UsageError(fmt::format(
          "output '{}' is text, which does not fit an array of numbers; write csv or jsonl", output.onnx));
    }
    const bool is_taken = output.onnx == "id" || (output.onnx == "score" && !profile.score.empty());
    columns_.push_back(
        {is_taken ? "output_" + output.onnx : output.onnx, cell_count(output.shape), position});
  }
  if (!path.empty()) file_.emplace(path, inputs, std::bind_front(&ScoreWriter::starts_like_scores, this));
  if (format == ScoreFormat::Npy) put(npy_header());
}

/// In any of the formats, with or without ids.
bool ScoreWriter::starts_like_scores(std::string_view start) const {
  constexpr std::size_t kNpyBytesBeforeShape = 60;
  if (start.starts_with(npy_header().substr(0, kNpyBytesBeforeShape))) return true;
  if (columns_.empty()) return false;
  const Column& first = columns_.front();
  const std::string line = std::string(start.substr(0, start.find_first_of("\r\n"))) + ",";
  const std::string heading = csv_cell(first.cells == 1 ? first.name : first.name + "_0") + ",";
  const std::string key = json_string(first.name) + ":";
  return line.starts_with(heading) || line.starts_with("id," + heading) || line.starts_with("{" + key) ||
         (line.starts_with(R"({"id":")") && line.contains("\"," + key));
}

void ScoreWriter::put(std::string_view bytes) { file_ ? file_->write(bytes) : print_result(bytes); }

void ScoreWriter::write(const Block& block) {
  if (documents_ == 0) has_ids_ = !block.ids.empty();
  switch (format_) {
    case ScoreFormat::Csv: put(csv_rows(block)); break;
    case ScoreFormat::JsonLines: put(json_rows(block)); break;
    case ScoreFormat::Npy: put(npy_rows(block)); break;
  }
  documents_ += block.documents;
}

void ScoreWriter::finish() {
  if (!file_) return;
  if (format_ == ScoreFormat::Npy) file_->overwrite_start(npy_header());
  file_->commit();
}

std::string ScoreWriter::csv_rows(const Block& block) const {
  std::string rows;
  // Each cell is followed by a comma, and the last comma then becomes the line end.
  const auto end_row = [&] {
    if (rows.ends_with(',')) rows.pop_back();
    rows += '\n';
  };
  if (documents_ == 0) {
    if (has_ids_) rows += "id,";
    for (const Column& column : columns_) {
      for (std::int64_t cell = 0; cell < column.cells; ++cell) {
        rows += csv_cell(column.cells == 1 ? column.name : fmt::format("{}_{}", column.name, cell)) + ',';
      }
    }
    end_row();
  }
  for (std::int64_t document = 0; document < block.documents; ++document) {
    if (has_ids_)
      rows += (block.ids.empty() ? "" : csv_cell(block.ids[static_cast<std::size_t>(document)])) + ',';
    for (const Column& column : columns_) {
      const Tensor& values = column.values(block);
      for (std::int64_t offset = document * column.cells; offset < (document + 1) * column.cells; ++offset) {
        if (values.element_type() == ElementType::String) {
          rows += csv_cell(string_at(values, offset));
        } else {
          append_number(rows, values, offset);
        }
        rows += ',';
      }
    }
    end_row();
  }
  return rows;
}

std::string ScoreWriter::json_rows(const Block& block) const {
  std::vector<std::string> keys;
  for (const Column& column : columns_)
    keys.push_back((keys.empty() ? "" : ",") + json_string(column.name) + ":");
  std::string rows;
  for (std::int64_t document = 0; document < block.documents; ++document) {
    rows += '{';
    if (!block.ids.empty())
      rows += "\"id\":" + json_string(block.ids[static_cast<std::size_t>(document)]) + ',';
    for (std::size_t position = 0; position < columns_.size(); ++position) {
      const Column& column = columns_[position];
      rows += keys[position];
      if (column.cells != 1) rows += '[';
      for (std::int64_t cell = 0; cell < column.cells; ++cell) {
        if (cell > 0) rows += ',';
        append_json_cell(rows, column.values(block), (document * column.cells) + cell);
      }
      if (column.cells != 1) rows += ']';
    }
    rows += "}\n";
  }
  return rows;
}

std::string ScoreWriter::npy_rows(const Block& block) const {
  std::vector<double> cells;
  for (std::int64_t document = 0; document < block.documents; ++document) {
    for (const Column& column : columns_) {
      for (std::int64_t cell = 0; cell < column.cells; ++cell)
        cells.push_back(column.values(block).at((document * column.cells) + cell));
    }
  }
  return {reinterpret_cast<const char*>(cells.data()), cells.size() * sizeof(double)};
}

/// Always 128 bytes, so that it can be written again once the number of documents is known.
std::string ScoreWriter::npy_header() const {
  constexpr int kDictionaryBytes = 118;
  std::int64_t width = 0;
  for (const Column& column : columns_) width += column.cells;
  const std::string dictionary = fmt::format("{{'descr': '<f8', 'fortran_order': False, 'shape': ({},{}), }}",
                                             documents_, width == 1 ? "" : fmt::format(" {}", width));
  return fmt::format("\x93NUMPY{:c}{:c}{:c}{:c}{:<{}}\n", 1, 0, kDictionaryBytes, 0, dictionary,
                     kDictionaryBytes - 1);
}

}  // namespace onnx2expr::cli

#pragma once

#include <fstream>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "io/data/matcher.hpp"
#include "tensor/context.hpp"

/// The messages of these readers leave the file's name to the caller.
namespace onnx2expr::io {

inline constexpr std::int64_t kOneBlock = std::numeric_limits<std::int64_t>::max();

struct Array {
  std::string name;
  Shape shape;
  /// The next so many cells, in row-major order.
  std::function<Tensor(std::int64_t cells)> next;
  /// Each cell is one document's tensor.
  bool is_ragged = false;
};

/// `work(values)`, for rows of so many cells. If it fails, the message names the row, counted from `first`.
auto by_rows(const Tensor& values, std::int64_t cells, std::int64_t first, const auto& work) {
  try {
    return work(values);
  } catch (const Error&) {
    for (std::int64_t row = 0; cells > 0 && row < values.size() / cells; ++row) {
      in_context([&] { return text("row {}", first + row); },
                 [&] { work(cells_from(values, row * cells, {cells})); });
    }
    throw;
  }
}

Array array_of(const std::string& name, const Tensor& values);
/// Matches arrays to inputs by name. `annotate` sees each block before it is delivered.
void read_arrays(Intake& intake, const std::vector<Array>& arrays, const std::string& source,
                 std::int64_t block_size, const std::function<void(Rows&)>& annotate = {});

void read_columns(Intake& intake, const Table& table);

Array open_npy(const std::string& path, const std::string& name);
std::vector<Array> open_npz(const std::string& path);

/// CSV or TSV.
void read_table(Intake& intake, const std::string& path);

/// A Vespa feed, or saved query results. `has_lines` says that the name promises JSON Lines.
void read_json(Intake& intake, const std::string& path, bool has_lines);

std::ifstream open_data_file(const std::string& path);
/// Both are 0 if the file has no known size, as with a pipe.
std::uint64_t size_of_file(const std::string& path);
double share_of_file(const std::string& path, std::int64_t bytes);

}  // namespace onnx2expr::io

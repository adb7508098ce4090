#pragma once

#include <fstream>
#include <functional>
#include <string>
#include <vector>

#include "verify/data/intake.hpp"

/// The messages of these readers leave the file's name to the caller.
namespace onnx2expr::verify {

struct Array {
  std::string name;
  Shape shape;
  /// The next so many cells, in row-major order.
  std::function<Tensor(std::int64_t cells)> next;
};

Array array_of(const std::string& name, const Tensor& values);
/// Matches arrays to inputs by name. `annotate` sees each block before it is delivered.
void read_arrays(Intake& intake, const std::vector<Array>& arrays, const std::string& source,
                 std::int64_t block_size, const std::function<void(Rows&)>& annotate = {});

Array open_npy(const std::string& path, const std::string& name);
std::vector<Array> open_npz(const std::string& path);

/// CSV or TSV with a header.
void read_table(Intake& intake, const std::string& path);

/// A Vespa feed, or saved query results. `has_lines` says that the name promises JSON Lines.
void read_json(Intake& intake, const std::string& path, bool has_lines);
/// The values that the body of a Vespa query has for the profile's features.
NamedTensors read_query(const RankProfile& profile, const std::string& path);

std::ifstream open_data_file(const std::string& path);
/// Both are 0 if the file has no known size, as with a pipe.
std::uint64_t size_of_file(const std::string& path);
double share_of_file(const std::string& path, std::int64_t bytes);

}  // namespace onnx2expr::verify

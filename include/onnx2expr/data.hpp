#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "onnx2expr/tensor.hpp"

namespace onnx2expr {

/// By name.
using NamedTensors = std::map<std::string, Tensor>;

/// A column of a table in memory.
struct Column {
  std::string name;
  /// Its leading axis has the table's rows. Only the columns that are used are asked for theirs.
  std::function<Tensor()> values;
};

struct Table {
  std::int64_t rows = 0;
  std::vector<Column> columns;
};

/// Files of documents, and how to read documents. Files are read a block at a time, so any size fits in
/// memory.
struct DataOptions {
  /// ONNX test-data folders; .npy and .npz files; CSV or TSV; Vespa feeds in JSON Lines; Vespa query results.
  std::vector<std::string> paths;
  /// Values that all documents share, by input name or by feature, such as "query(q)".
  NamedTensors query;
  /// The JSON body of a Vespa query, for more such values.
  std::string query_file;
  /// The column, array or field with the scores to expect.
  std::string expect;
  /// The column that names each row.
  std::string id;
  /// A table writes one and a half as "1,5".
  bool decimal_comma = false;
  /// The columns, arrays or fields that feed an input or a feature: one that holds all its cells, or one for
  /// each. An item may be a range, by number as in "f0..f49" or by a table's order as in "price..age".
  std::map<std::string, std::vector<std::string>> columns;
  /// A table's file has no header row. Its columns are then named "1", "2" and so on.
  bool no_header = false;

  /// Called after each block, with the documents so far and the share of the current file that is read.
  std::function<void(std::int64_t documents, double share)> on_progress;
  /// Called with what the user should know of how a file was read.
  std::function<void(const std::string& note)> on_note;
  /// The text of a query's body, in place of `query_file`.
  std::string query_body;

  bool has_query_body() const { return !query_file.empty() || !query_body.empty(); }
};

/// The values for one document or for many.
struct Results {
  /// In graph order. N documents replace a leading axis of 1 with N, and otherwise add an axis.
  std::vector<Tensor> outputs;
  /// A double for each document; no cells if the program has no score. As in Vespa, the first phase gives
  /// minus infinity for a score that is not finite.
  Tensor scores;
};

/// The values for a block of a data file.
struct Block {
  std::int64_t documents = 0;
  Results results;
  /// One for each document, or none if the file has none.
  std::vector<std::string> ids;
};

/// Reads a NumPy `.npy` file, or else an ONNX TensorProto.
Tensor read_tensor(const std::string& path);

}  // namespace onnx2expr

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "onnx2expr/data.hpp"
#include "onnx2expr/output_file.hpp"
#include "onnx2expr/profile.hpp"

namespace onnx2expr::cli {

enum class ScoreFormat : std::uint8_t { Csv, JsonLines, Npy };

/// Writes a row for each document: its id if it has one, its score, and the outputs if there is no score or
/// they are asked for.
class ScoreWriter {
 public:
  /// An empty path is standard output. `inputs` are the files that the run reads.
  ScoreWriter(const RankProfile& profile, const std::string& path, const std::vector<std::string>& inputs,
              ScoreFormat format, bool all_outputs);

  void write(const Block& block);
  void finish();

 private:
  struct Column {
    std::string name;
    std::int64_t cells = 1;
    /// Which output; none for the score.
    std::optional<std::size_t> output;

    const Tensor& values(const Block& block) const {
      return output ? block.results.outputs[*output] : block.results.scores;
    }
  };

  bool starts_like_scores(std::string_view start) const;
  void put(std::string_view bytes);
  std::string csv_rows(const Block& block) const;
  std::string json_rows(const Block& block) const;
  std::string npy_rows(const Block& block) const;
  std::string npy_header() const;

  /// None for standard output.
  std::optional<OutputFile> file_;
  ScoreFormat format_;
  std::vector<Column> columns_;
  bool has_ids_ = false;
  std::int64_t documents_ = 0;
};

}  // namespace onnx2expr::cli

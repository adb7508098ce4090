#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "onnx2expr/onnx2expr.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/models.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {

using Scores = std::vector<double>;

/// Scores x = [a, b, c] and k as 100a + 10b + c + 1000k, so that a score shows where each value went.
inline Program digits(const ModelOptions& options = {}) {
  return compile_bytes(
      model_from_text(
          R"(g (float[1,3] x, int64[1,1] k) => (y) <float[3,1] w = {100, 10, 1}, float t = {1000}> {
    p = MatMul(x, w) f = Cast <to = 1> (k) q = Mul(f, t) y = Add(p, q) })"),
      {.model = options, .verify = false});
}

inline Program named_digits() {
  return digits({.inputs = {{"k", {"query(k)"}}},
                 .features = {{"x", {"bm25(title)", "attribute(age)", "distance(field,v)"}}}});
}

/// A file, and a program to score it with.
class Reading {
 public:
  Reading(const Program& program, const std::string& name, const std::string& contents,
          DataOptions options = {})
      : program_(program), options_(std::move(options)) {
    write_file(folder_ / name, contents);
    options_.paths = {folder_ / name};
    options_.on_note = [this](const std::string& note) { notes += note; };
  }

  Scores scores(int threads = 0) {
    Scores all;
    program_.evaluate(
        options_,
        [&](const Block& block) {
          all.append_range(block.results.scores.cells<double>());
          ids.append_range(block.ids);
          ++blocks;
        },
        threads);
    return all;
  }
  Report report() const { return program_.verify({.data = options_}); }
  void check_refused(std::initializer_list<std::string_view> parts) {
    check_error([&] { scores(); }, ErrorKind::BadData, parts);
  }

  std::string notes;
  std::vector<std::string> ids;
  int blocks = 0;

 private:
  TemporaryFolder folder_;
  Program program_;
  DataOptions options_;
};

inline const Scores kScores{7123, 8456};
inline const DataOptions kSevenForAll{.query = {{"k", int64s({}, {7})}}};

inline DataOptions choosing(const std::string& name, const std::vector<std::string>& columns) {
  return {.columns = {{name, columns}}};
}

}  // namespace onnx2expr::testing

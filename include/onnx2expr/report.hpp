#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace onnx2expr {

enum class Verdict : std::uint8_t {
  Verified,
  Mismatch,
  /// Nothing differed, but an output had only NaN to compare.
  Inconclusive,
};

/// One cell of one document.
struct Difference {
  /// For example "rows.csv line 7" or "sample 3".
  std::string document;
  /// The row-major offset in the output.
  std::int64_t cell = 0;
  double actual = 0;
  double expected = 0;
  double error = 0;
};

/// How one output, or the score, compares over all documents.
struct Comparison {
  /// The output's name, or "score".
  std::string name;
  std::int64_t values = 0;
  /// Values that are NaN on both sides.
  std::int64_t nans = 0;
  Difference largest_absolute;
  Difference largest_relative;
  std::int64_t mismatched_documents = 0;
  /// A cell from each of the first few of those.
  std::vector<Difference> mismatches;
  /// Set if the element types or the shapes differ, so that no value was compared.
  std::string conflict;
};

/// How the program compares with one source of expected values.
struct Agreement {
  std::vector<Comparison> comparisons;
  /// The share of pairs of documents that both sides put in the same order; empty if there is no such pair.
  std::optional<double> rank_order;

  bool matches() const;
};

/// The first node whose inputs agree with ONNX Runtime's, and whose output does not.
struct NodeFault {
  std::string node;
  std::string op_type;
  /// Each as its name, type and first cells.
  std::vector<std::string> inputs;
  std::string output;
  Difference difference;
  std::string expression;
  /// By relative path: the smallest model and data that still show the fault. Filled on request.
  std::map<std::string, std::string> reproducer;
};

struct Report {
  Verdict verdict = Verdict::Inconclusive;
  std::int64_t documents = 0;
  /// For example "ONNX Runtime 1.24.2", or "the -O0 program".
  std::string reference;
  /// Empty if ONNX Runtime is the reference; otherwise what it said.
  std::string why_not_onnx_runtime;
  /// A value may be off by `absolute + relative * max(|expected|, the output's usual size)`.
  double relative_tolerance = 0;
  double absolute_tolerance = 0;
  /// Documents outside the tolerance where rounding alone moves the reference as far.
  std::int64_t unstable_documents = 0;
  Agreement with_reference;
  /// With the scores or outputs that came with the data.
  std::optional<Agreement> with_expected;
  std::optional<NodeFault> fault;

  /// One line, with no line end.
  std::string summary() const;
  /// The summary and all details, for people.
  std::string text() const;
  /// In the format of proto/report.proto.
  std::string json() const;
};

}  // namespace onnx2expr

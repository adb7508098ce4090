#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onnx2expr {

enum class Verdict : std::uint8_t {
  /// It agrees with something that we did not write: ONNX Runtime, or values that came with the data.
  Verified,
  Mismatch,
  /// Nothing differed, but the values could not have shown a fault. See `Report::why_inconclusive`.
  Inconclusive,
  /// It agrees with our own -O0 program, and there was nothing else to compare it with.
  SelfChecked,
};

/// "verified", "mismatch", "inconclusive" or "self-checked".
std::string_view to_string(Verdict verdict);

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

/// How an output, a match feature or the score compares over all documents.
struct Comparison {
  /// The name in the model, or "score".
  std::string name;
  std::int64_t values = 0;
  /// Values that are NaN on both sides.
  std::int64_t nans = 0;
  Difference largest_absolute;
  Difference largest_relative;
  /// The largest error within the tolerance, as a share of the size that the tolerance goes by.
  double largest_share = 0;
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
  /// For example "ONNX Runtime 1.32.0", or "the -O0 program".
  std::string reference;
  /// Empty if ONNX Runtime is the reference; otherwise what it said.
  std::string why_not_onnx_runtime;
  /// Empty for any other verdict.
  std::string why_inconclusive;
  /// The score is the same for every document, or NaN.
  bool ranks_nothing = false;
  /// A value may be off by this share of its size, or of the output's usual size if that is more.
  double relative_tolerance = 0;
  /// What that comes to for a score of zero, among the first documents.
  double absolute_tolerance = 0;
  /// Documents outside the tolerance on which the reference is shown to be as imprecise itself.
  std::int64_t unstable_documents = 0;
  Agreement with_reference;
  /// With the scores or outputs that came with the data.
  std::optional<Agreement> with_expected;
  /// The trainer that gave those, if one did.
  std::string trainer;
  std::optional<NodeFault> fault;

  /// One line, with no line end.
  std::string summary() const;
  /// The summary and all details, for people.
  std::string text() const;
  /// In the format of proto/report.proto.
  std::string json() const;
};

}  // namespace onnx2expr

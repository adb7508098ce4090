#include <algorithm>
#include <cmath>

#include "onnx2expr/report.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr {
namespace {

std::string counted(std::int64_t documents) {
  return text("{} document{}", documents, documents == 1 ? "" : "s");
}

bool is_wrong(const Comparison& comparison) {
  return comparison.mismatched_documents > 0 || !comparison.conflict.empty();
}

Difference largest(const Agreement& agreement) {
  Difference worst;
  for (const Comparison& comparison : agreement.comparisons) {
    if (comparison.largest_absolute.error > worst.error) worst = comparison.largest_absolute;
  }
  return worst;
}

std::string describe(const Difference& difference) {
  return text("{}, cell {}: expected {:.9g}, but got {:.9g}", difference.document, difference.cell,
              difference.expected, difference.actual);
}

std::string describe(const Comparison& comparison) {
  if (!comparison.conflict.empty()) return text("  {}: {}\n", comparison.name, comparison.conflict);
  const Difference& absolute = comparison.largest_absolute;
  const Difference& relative = comparison.largest_relative;
  std::string lines = text("  {}: ", comparison.name);
  lines += absolute.error == 0 ? "no difference"
                               : text("largest error {:.2g} ({}), relative {:.2g} ({})", absolute.error,
                                      absolute.document, relative.error, relative.document);
  if (comparison.nans > 0)
    lines += text("; {} of {} values are NaN on both sides", comparison.nans, comparison.values);
  if (comparison.mismatched_documents > 0)
    lines += text("; wrong for {}", counted(comparison.mismatched_documents));
  lines += "\n";
  for (const Difference& mismatch : comparison.mismatches) lines += text("    {}\n", describe(mismatch));
  return lines;
}

std::string describe(const Agreement& agreement, std::string_view source) {
  std::string lines = text("Compared with {}:\n", source);
  for (const Comparison& comparison : agreement.comparisons) lines += describe(comparison);
  if (agreement.rank_order) {
    // Rounded down, so that only full agreement shows as 100%.
    lines += text("  rank order: {}% of pairs agree\n", std::floor(*agreement.rank_order * 1e6) / 1e4);
  }
  return lines;
}

std::string describe(const NodeFault& fault) {
  std::string lines = text("The first node that differs is '{}' ({}):\n", fault.node, fault.op_type);
  for (const std::string& input : fault.inputs) lines += text("  input {}\n", input);
  lines += text("  output {} for {}\n", fault.output, describe(fault.difference));
  return lines + text("  expression: {}\n", fault.expression);
}

}  // namespace

bool Agreement::matches() const { return std::ranges::none_of(comparisons, is_wrong); }

std::string Report::summary() const {
  using onnx2expr::text;
  const std::string caveat = why_not_onnx_runtime.empty()
                                 ? ""
                                 : text("; ONNX Runtime cannot run this model ({})", why_not_onnx_runtime);
  if (verdict == Verdict::Inconclusive) {
    const auto all_nan = std::ranges::find_if(with_reference.comparisons, [](const Comparison& comparison) {
      return comparison.nans == comparison.values;
    });
    if (all_nan == with_reference.comparisons.end()) return "inconclusive: there were no values to compare";
    return text(
        "inconclusive: output '{}' was NaN for all {}, as in {}; check it on real data with verify --data{}",
        all_nan->name, counted(documents), reference, caveat);
  }
  const Difference worst = largest(with_reference);
  const std::string errors =
      worst.error == 0 ? "no difference"
                       : text("largest error {:.2g}, in a value of {:.3g}", worst.error, worst.expected);
  if (verdict == Verdict::Verified) {
    const std::string unstable =
        unstable_documents == 0 ? ""
                                : text("; rounding decides the result for {}", counted(unstable_documents));
    return text("verified against {} on {}: {}{}{}", reference, counted(documents), errors, unstable, caveat);
  }
  if (!with_reference.matches()) {
    return text("mismatch with {} among {}: {}{}", reference, counted(documents),
                worst.error == 0 ? "a type or a shape differs" : errors, caveat);
  }
  constexpr std::string_view kBlame =
      ". If they are the trainer's, the export to ONNX is at fault, unless they were saved with too few "
      "digits; if they are Vespa's, check that it ranked with this profile and these features";
  const double error = largest(with_expected.value_or(Agreement())).error;
  return text("mismatch: the expected values differ from ours {}, but {} agrees with us{}",
              error == 0 ? "in shape" : text("by up to {:.2g}", error), reference,
              caveat.empty() ? kBlame : caveat);
}

std::string Report::text() const {
  std::string lines = summary() + "\n" + describe(with_reference, reference);
  if (with_expected) lines += describe(*with_expected, "the expected values");
  lines +=
      onnx2expr::text("Tolerance: {} plus {} of the value's size.\n", absolute_tolerance, relative_tolerance);
  if (fault) lines += describe(*fault);
  return lines;
}

}  // namespace onnx2expr

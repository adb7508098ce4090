#include <algorithm>
#include <cmath>
#include <ranges>

#include "onnx2expr/report.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr {
namespace {

constexpr std::size_t kMostListed = 20;

std::string counted(std::int64_t documents) {
  return text("{} document{}", documents, documents == 1 ? "" : "s");
}

bool is_wrong(const Comparison& comparison) {
  return comparison.mismatched_documents > 0 || !comparison.conflict.empty();
}

std::string largest_error(const Agreement& agreement) {
  double share = 0;
  for (const Comparison& comparison : agreement.comparisons)
    share = std::max(share, comparison.largest_share);
  return share == 0 ? "no difference" : text("largest error {:.2g} of a value's size", share);
}

std::string first_fault(const Agreement& agreement) {
  const auto wrong = std::ranges::find_if(agreement.comparisons, is_wrong);
  if (wrong == agreement.comparisons.end() || !wrong->conflict.empty()) return "a type or a shape differs";
  const Difference& first = wrong->mismatches.front();
  return text("'{}' should be {:.9g} for {}, and is {:.9g}", wrong->name, first.expected, first.document,
              first.actual);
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
  // Of many outputs, those that are wrong matter most, and then the score, which comes last.
  std::vector<const Comparison*> listed;
  for (const Comparison& comparison : agreement.comparisons) listed.push_back(&comparison);
  if (listed.size() > kMostListed) {
    std::ranges::rotate(listed, listed.end() - 1);
    std::ranges::stable_partition(listed, [](const Comparison* comparison) { return is_wrong(*comparison); });
  }
  for (const Comparison* comparison : listed | std::views::take(kMostListed)) lines += describe(*comparison);
  if (listed.size() > kMostListed) lines += text("  and {} more outputs\n", listed.size() - kMostListed);
  if (agreement.rank_order) {
    // Rounded down, so that only full agreement shows as 100%.
    lines += text("  rank order: {}% of pairs agree\n", std::floor(*agreement.rank_order * 1e6) / 1e4);
  }
  return lines;
}

std::string source_of_expected(const Report& report) {
  return report.trainer.empty() ? "the expected values" : report.trainer + "'s own prediction";
}

std::string describe(const NodeFault& fault) {
  std::string lines = text("The first node that differs is '{}' ({}):\n", fault.node, fault.op_type);
  for (const std::string& input : fault.inputs) lines += text("  input {}\n", input);
  lines += text("  output {} for {}\n", fault.output, describe(fault.difference));
  return lines + text("  expression: {}\n", fault.expression);
}

}  // namespace

std::string_view to_string(Verdict verdict) {
  switch (verdict) {
    case Verdict::Verified: return "verified";
    case Verdict::Mismatch: return "mismatch";
    case Verdict::SelfChecked: return "self-checked";
    default: return "inconclusive";
  }
}

bool Agreement::matches() const { return std::ranges::none_of(comparisons, is_wrong); }

std::string Report::summary() const {
  using onnx2expr::text;
  const std::string caveat = why_not_onnx_runtime.empty()
                                 ? ""
                                 : text("; ONNX Runtime cannot run this model ({})", why_not_onnx_runtime);
  if (verdict == Verdict::Inconclusive) {
    return text("inconclusive: {}, here and in {} ({}){}", why_inconclusive, reference, counted(documents),
                caveat);
  }
  if (verdict != Verdict::Mismatch) {
    const bool is_by_expected = with_expected && (!caveat.empty() || !trainer.empty());
    const std::string unstable =
        unstable_documents == 0 ? ""
                                : text("; rounding decides the result for {}", counted(unstable_documents));
    return text("{} against {} on {}: {}{}{}", to_string(verdict),
                is_by_expected ? source_of_expected(*this) : reference, counted(documents),
                largest_error(is_by_expected ? *with_expected : with_reference), unstable, caveat);
  }
  if (!with_reference.matches()) {
    const bool is_vouched_for = with_expected && with_expected->matches();
    return text("mismatch with {} among {}: {}{}{}", reference, counted(documents),
                first_fault(with_reference), is_vouched_for ? "; the expected values agree with us" : "",
                caveat);
  }
  if (!trainer.empty()) {
    return text("mismatch with {} among {}: {}", source_of_expected(*this), counted(documents),
                first_fault(with_expected.value_or(Agreement())));
  }
  constexpr std::string_view kBlame =
      ". If they are the trainer's, the export or an option is at fault, unless they were saved with too few "
      "digits; if they are Vespa's, check that it ranked with this profile and these features";
  return text("mismatch: the expected values differ from ours ({}), but {} agrees with us{}",
              first_fault(with_expected.value_or(Agreement())), reference, caveat.empty() ? kBlame : caveat);
}

std::string Report::text() const {
  std::string lines = summary() + "\n" + describe(with_reference, reference);
  if (with_expected) lines += describe(*with_expected, source_of_expected(*this));
  lines += onnx2expr::text("Tolerance: {} of a value's size, or of the usual size if that is more.\n",
                           relative_tolerance);
  if (fault) lines += describe(*fault);
  return lines;
}

}  // namespace onnx2expr

#include "io/message_json.hpp"
#include "onnx2expr/escape.hpp"
#include "onnx2expr/report.hpp"
#include "report.pb.h"

namespace onnx2expr {
namespace {

void fill(const Difference& difference, proto::Report::Difference* message) {
  message->set_document(as_utf8(difference.document));
  message->set_cell(static_cast<std::uint32_t>(difference.cell));
  message->set_actual(difference.actual);
  message->set_expected(difference.expected);
  message->set_error(difference.error);
}

void fill(const Comparison& comparison, proto::Report::Comparison* message) {
  message->set_name(as_utf8(comparison.name));
  message->set_values(static_cast<double>(comparison.values));
  message->set_nans(static_cast<double>(comparison.nans));
  fill(comparison.largest_absolute, message->mutable_largest_absolute());
  fill(comparison.largest_relative, message->mutable_largest_relative());
  message->set_largest_share(comparison.largest_share);
  message->set_mismatched_documents(static_cast<double>(comparison.mismatched_documents));
  for (const Difference& mismatch : comparison.mismatches) fill(mismatch, message->add_mismatches());
  if (!comparison.conflict.empty()) message->set_conflict(as_utf8(comparison.conflict));
}

void fill(const Agreement& agreement, proto::Report::Agreement* message) {
  message->set_matches(agreement.matches());
  for (const Comparison& comparison : agreement.comparisons) fill(comparison, message->add_comparisons());
  if (agreement.rank_order) message->set_rank_order(*agreement.rank_order);
}

void fill(const NodeFault& fault, proto::Report::NodeFault* message) {
  message->set_node(as_utf8(fault.node));
  message->set_op_type(as_utf8(fault.op_type));
  for (const std::string& input : fault.inputs) message->add_inputs(as_utf8(input));
  message->set_output(as_utf8(fault.output));
  fill(fault.difference, message->mutable_difference());
  message->set_expression(as_utf8(fault.expression));
}

}  // namespace

std::string Report::json() const {
  proto::Report message;
  message.set_verdict(to_string(verdict));
  message.set_summary(as_utf8(summary()));
  message.set_documents(static_cast<double>(documents));
  message.set_reference(reference);
  if (!why_not_onnx_runtime.empty()) message.set_why_not_onnx_runtime(as_utf8(why_not_onnx_runtime));
  if (!why_inconclusive.empty()) message.set_why_inconclusive(as_utf8(why_inconclusive));
  message.set_ranks_nothing(ranks_nothing);
  message.set_relative_tolerance(relative_tolerance);
  message.set_absolute_tolerance(absolute_tolerance);
  message.set_unstable_documents(static_cast<double>(unstable_documents));
  fill(with_reference, message.mutable_with_reference());
  if (with_expected) fill(*with_expected, message.mutable_with_expected());
  if (fault) fill(*fault, message.mutable_fault());
  return io::to_json(message);
}

}  // namespace onnx2expr

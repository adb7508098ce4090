#include "eval/mapped/bucket.hpp"

#include <algorithm>
#include <unordered_set>

#include "eval/documents.hpp"
#include "ir/walk.hpp"

namespace onnx2expr::eval::mapped {
namespace {

using ir::Expr;

ElementType precision_of(Expr value) { return element_type(ir::decay(value.type().cell())); }

ir::Output output_of(Expr value) {
  return {"",
          value ? precision_of(value) : ElementType::Float,
          {1, value ? value.type().cell_count() : 0},
          value};
}

}  // namespace

Bucket::Bucket(Source& source, std::span<const Extent> extents) {
  Translation translation(source, extents);
  ir::Program dense{.pool = translation.pool()};
  std::vector<ir::Output> presences;
  for (const ir::Output& output : source.program.outputs) {
    Rows value = output.value ? translation.translate(output.value) : Rows();
    dense.outputs.push_back(output_of(value.cells));
    Layout& layout = layouts_.emplace_back();
    if (value.factors.empty()) continue;
    std::ranges::sort(value.factors, {}, &Factor::axis);
    const Expr presence = translation.presence(value);
    layout = {output.value.type(), value.factors, presence.type().shape(),
              source.program.outputs.size() + presences.size()};
    presences.push_back(output_of(presence));
  }
  dense.outputs.append_range(presences);
  if (source.program.score) dense.score = translation.translate(source.program.score).cells;

  const std::vector<Expr> nodes = ir::postorder(dense.results(), &Expr::uses_features);
  const std::unordered_set<Expr> read(nodes.begin(), nodes.end());
  for (std::size_t at = 0; at < source.program.inputs.size(); ++at) {
    const ir::Input& input = source.program.inputs[at];
    if (mapped_feature(input)) continue;
    std::vector<Expr> features;
    for (const Expr feature : input.features) features.push_back(translation.translate(feature).cells);
    if (std::ranges::none_of(features, [&](Expr feature) { return read.contains(feature); })) continue;
    supplies_.push_back({.input = at, .cells = cell_count(input.shape)});
    dense.inputs.push_back({input.name, ElementType::Double, {1, supplies_.back().cells}, features});
  }
  const auto supply = [&](Supply::Kind kind, std::size_t input, const Table& table, Expr feature) {
    if (!read.contains(feature)) return;
    supplies_.push_back({kind, input, table, precision_of(feature), feature.type().cell_count()});
    dense.inputs.push_back({feature.name(), ElementType::Double, {1, supplies_.back().cells}, {feature}});
  };
  for (const auto& [step, feature] : translation.inputs())
    supply(Supply::Kind::Rows, source.steps[step].left, {}, feature);
  for (const auto& [table, feature] : translation.tables()) supply(Supply::Kind::Table, 0, table, feature);
  dense_.emplace(dense);
}

Tensor Bucket::mapped_output(std::size_t output, const Results& results, std::int64_t row,
                             std::span<const Outcome* const> outcomes) const {
  const auto& [type, factors, capacities, presence] = layouts_[output];
  const std::int64_t slots = cell_count(capacities);
  const std::span is_present = results.outputs[presence].cells<float>().subspan(row * slots, slots);
  const ir::Type labelled = type.mapped_part();
  Shape shape = type.dense_part().shape();
  shape.insert(shape.begin(), std::ranges::count(is_present, 1.0F));

  const Tensor& padded = results.outputs[output];
  Tensor value(padded.element_type(), shape);
  const std::size_t row_bytes = type.dense_cell_count() * byte_size(padded.element_type());
  std::vector<std::string> labels(static_cast<std::size_t>(shape.front() * labelled.rank()));
  for (std::int64_t slot = 0, kept = 0; slot < slots; ++slot) {
    if (is_present[slot] == 0) continue;
    std::ranges::copy(padded.bytes().subspan((row * slots + slot) * row_bytes, row_bytes),
                      value.mutable_bytes().subspan(kept * row_bytes).begin());
    std::int64_t rest = slot;
    for (std::size_t at = factors.size(); at-- > 0; rest /= capacities[at]) {
      const auto& [rows, names] = factors[at];
      const auto width = static_cast<int>(names.size());
      for (int column = 0; column < width; ++column) {
        labels[kept * labelled.rank() + labelled.axis_of(names[column])] =
            outcomes[rows]->label(rest % capacities[at], width, column);
      }
    }
    ++kept;
  }
  return value.labelled(std::move(labels));
}

}  // namespace onnx2expr::eval::mapped

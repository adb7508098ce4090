#include "verify/seeded.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <ranges>

#include "onnx/builder/value.hpp"
#include "verify/paddings.hpp"
#include "verify/probe_values.hpp"
#include "verify/probes.hpp"
#include "verify/random.hpp"
#include "verify/sample.hpp"
#include "verify/sample_rows.hpp"
#include "verify/survey.hpp"

namespace onnx2expr::verify {
namespace {

/// Enough plain samples to see each sort of them, and few enough to keep a large model quick.
constexpr std::int64_t kFewestSamples = 4;
constexpr std::int64_t kMostSamples = 64;
constexpr double kCellsToSample = 4e8;
/// Handing one tensor to ONNX Runtime, or taking one back, takes as long as computing so many cells.
constexpr double kCellsForATensor = 4000;
constexpr std::int64_t kSamplesForEachUnusual = 8;
constexpr double kUsualLength = 64;
constexpr double kShareMissing = 0.25;

/// What raw features look like in a floating type. Sizes are powers of two.
struct Extremes {
  int tiny = -20;
  int huge = 20;
  double timestamp = 1.7e9;
  double timestamp_spread = 86400;
};

Extremes extremes_of(ElementType type) {
  return type == ElementType::Float16 ? Extremes{-8, 6, 1000, 8} : Extremes();
}

/// The values that the input's type and its uses admit.
ir::Interval admitted(const ir::Input& input) {
  const graph::Range type = graph::Range::of(input.element_type);
  const double largest = is_floating(input.element_type) ? INFINITY : 0x1p53 - 1;
  const ir::Interval valid = input.valid.value_or(ir::Interval{type.low, type.high});
  return {std::max({valid.low, type.low, -largest}), std::min({valid.high, type.high, largest})};
}

bool is_free_float(const ir::Input& input) { return is_floating(input.element_type) && !input.valid; }
bool is_number(const ir::Input& input) { return input.element_type != ElementType::String; }
bool is_whole(const ir::Input& input) { return is_integer(input.element_type); }

bool tests_for_nan(const load::Node& node) {
  const auto has_test = [](const load::Graph* body) { return any_node(*body, tests_for_nan); };
  return node.op_type == "IsNaN" || node.op_type == "Imputer" ||
         std::ranges::any_of(node.subgraphs(), has_test);
}

bool tests_sets(const load::Node& node) { return node.attributes.contains("membership_values"); }

/// Has every value that is a quantizer's scale, and no other real one.
std::set<std::string> scales_in(const load::Graph& graph) {
  std::set<std::string> scales;
  for (const load::Node& node : graph.nodes) {
    if (node.inputs.empty()) continue;
    if (node.op_type.starts_with("QLinear") || node.op_type == "QGemm" || node.op_type == "QuantizeLinear")
      scales.insert(std::next(node.inputs.begin()), node.inputs.end());
  }
  return scales;
}

std::set<std::string> recurrent_weights_in(const load::Graph& graph) {
  std::set<std::string> weights;
  for (const load::Node& node : graph.nodes) {
    if (node.attributes.contains("hidden_size") && node.inputs.size() > 2)
      weights.insert({node.inputs[1], node.inputs[2]});
  }
  return weights;
}

std::int64_t sample_count(const ir::Program& program) {
  const double cells =
      (kCellsForATensor * static_cast<double>(program.inputs.size() + program.outputs.size())) +
      cells_computed(output_nodes(program), kUsualLength);
  return std::clamp(static_cast<std::int64_t>(kCellsToSample / cells), kFewestSamples, kMostSamples);
}

/// One cell of a plain sample.
struct Cell {
  const ir::Input* input = nullptr;
  InputCell place;
  std::int64_t document = 0;
  double value = 0;
};
using Draw = std::function<double(const Cell&)>;

class Seeder {
 public:
  Seeder(const Subject& subject, std::uint64_t seed)
      : graph_(subject.model->graph),
        program_(subject.lowered->program),
        ragged_(program_.inputs),
        paddings_(*subject.shipped),
        seed_(seed),
        random_(seed),
        samples_(sample_count(program_)),
        unusual_(std::max<std::int64_t>(2, samples_ / kSamplesForEachUnusual)) {}

  std::vector<Seeded> blocks() && {
    const Hints hints = ProbeValues(program_).hints();
    // A model that gives hints may make little sense of plain samples.
    const std::int64_t plain = hints.empty() ? samples_ : 2 * unusual_;
    blocks_.push_back({{.documents = sample_documents(program_, plain, seed_), .source = "sample"}});
    if (!hints.empty()) add_hinted(hints);
    const std::size_t first_extreme = blocks_.size();
    add_raw_floats();
    add("wide-range sample", 2 * unusual_, is_whole, std::bind_front(&Seeder::anywhere_in_range, this));
    add_empty();
    add_padded();
    for (Seeded& block : std::span(blocks_).subspan(first_extreme)) block.is_extreme = true;
    if (const std::set<std::string> tested = values_behind(graph_, tests_for_nan); !tested.empty()) {
      add("incomplete sample", unusual_, is_free_float, [&](const Cell& cell) {
        return tested.contains(cell.input->name) && random_.fraction() < kShareMissing ? NAN : cell.value;
      });
    }
    io::Documents probes = probe_documents(program_);
    if (probes.count > 0) blocks_.push_back({{.documents = std::move(probes), .source = "probe"}});
    make_sensible();
    return std::move(blocks_);
  }

 private:
  void redraw(io::Documents& documents, std::size_t position, const Draw& draw) const {
    const ir::Input& input = program_.inputs[position];
    if (input.length) return redraw_rows(documents, position, draw);
    const std::int64_t size = cell_count(input.shape);
    Tensor& tensor = documents.inputs[position];
    std::vector<double> values = tensor.to_doubles();
    for (std::int64_t index = 0; index < std::ssize(values); ++index)
      values[index] = draw({&input, {position, index % size}, index / size, values[index]});
    tensor = Tensor::from_doubles(tensor.element_type(), tensor.shape(), values);
  }

  /// The labels stay, since they tie the inputs of an axis together.
  void redraw_rows(io::Documents& documents, std::size_t position, const Draw& draw) const {
    const ir::Input& input = program_.inputs[position];
    const io::RaggedInput& ragged = *ragged_.find(position);
    if (ragged.length.reads_labels) return;
    std::vector<Tensor> redrawn;
    for (const Tensor& rows : documents.inputs[position].cells<Tensor>()) {
      std::vector<double> values = rows.to_doubles();
      for (const auto [offset, value] : std::views::enumerate(values))
        value = draw({&input, {position, offset % ragged.width()}, std::ssize(redrawn), value});
      redrawn.push_back(as_feature_cells(ragged, std::move(values)).labelled_as(rows));
    }
    const Tensor all = Tensor::from_tensors(std::move(redrawn));
    for (auto [other, values] : std::views::zip(program_.inputs, documents.inputs)) {
      if (other.features == input.features) values = all;
    }
  }

  /// Adds plain samples in which each cell of the chosen inputs is drawn again, if there are such inputs.
  void add(std::string source, std::int64_t count, bool (*is_chosen)(const ir::Input&), const Draw& draw) {
    if (std::ranges::none_of(program_.inputs, is_chosen)) return;
    io::Documents documents = sample_documents(program_, count, seed_ + blocks_.size());
    for (std::size_t position = 0; position < program_.inputs.size(); ++position) {
      const ir::Input& input = program_.inputs[position];
      if (!is_chosen(input)) continue;
      const ir::Interval range = admitted(input);
      redraw(documents, position, [&](const Cell& cell) {
        return std::clamp(is_whole(input) ? std::round(draw(cell)) : draw(cell), range.low, range.high);
      });
    }
    blocks_.push_back(
        {{.documents = as_stored(program_, std::move(documents)), .source = std::move(source)}});
  }

  void add_hinted(const Hints& hints) {
    add("hinted sample", samples_, is_number, [&](const Cell& cell) {
      const auto found = hints.find(cell.place);
      if (found == hints.end()) return cell.value;
      const Hint& hint = found->second[random_.position_below(found->second.size())];
      // One known value, such as a padding id, is seldom the only one.
      if (hint.spread == 0 && random_.fraction() < 0.5) return cell.value;
      return hint.center + (hint.spread * random_.bell());
    });
  }

  void add_raw_floats() {
    const auto extremes = [](const Cell& cell) { return extremes_of(cell.input->element_type); };
    // Inputs take turns where a product of two would be far past anything real.
    std::vector<std::int64_t> turns(program_.inputs.size());
    std::int64_t floats = 0;
    for (std::size_t input = 0; input < turns.size(); ++input) {
      if (is_free_float(program_.inputs[input])) turns[input] = floats++;
    }
    const auto has_turn = [&](const Cell& cell) {
      return (turns[cell.place.input] - cell.document) % std::min(floats, unusual_) == 0;
    };
    add("tiny sample", unusual_, is_free_float, [&](const Cell& cell) {
      return has_turn(cell) ? std::ldexp(cell.value, extremes(cell).tiny) : cell.value;
    });
    add("huge sample", unusual_, is_free_float,
        [&](const Cell& cell) { return std::ldexp(cell.value, extremes(cell).huge); });
    add("timestamp sample", unusual_, is_free_float, [&](const Cell& cell) {
      return extremes(cell).timestamp + (cell.value * extremes(cell).timestamp_spread);
    });
    add("mixed-size sample", unusual_, is_free_float, [&](const Cell& cell) {
      return cell.value * (has_turn(cell) ? random_.magnitude(extremes(cell).tiny, extremes(cell).huge) : 1);
    });
  }

  /// By turns: the ends of the range, anywhere in its upper part, and any magnitude without and with a sign.
  double anywhere_in_range(const Cell& cell) {
    const auto [low, high] = admitted(*cell.input);
    const bool is_heads = random_.fraction() < 0.5;
    if (cell.document < 2) return is_heads ? high : (cell.document == 0 ? std::max(low, 0.0) : low);
    if (cell.document % 4 == 0) return random_.between(std::max(low, 0.0), high);
    const int bits = std::ilogb(std::max({-low, high, 1.0}));
    const double size = random_.magnitude(0, bits) * random_.between(1, 2);
    return cell.document % 4 == 3 && is_heads ? -size : size;
  }

  /// Zeros are an empty mask, and what Vespa gives for an unset tensor. First all inputs are, and then each.
  void add_empty() {
    const auto inputs = std::ssize(program_.inputs);
    add("empty sample", inputs > 1 ? std::min(inputs, samples_) + 1 : 1, is_number, [](const Cell& cell) {
      return cell.document == 0 || std::cmp_equal(cell.document - 1, cell.place.input) ? 0 : cell.value;
    });
  }

  /// Two for each branch that skips masked rows, since some plain samples are tamer than others.
  void add_padded() {
    const std::vector<std::int64_t>& lengths = paddings_.lengths();
    if (lengths.empty()) return;
    add("padded sample", 2 * std::ssize(lengths), is_number, [&](const Cell& cell) {
      return paddings_.padded(cell.place, lengths[cell.document / 2], cell.value);
    });
  }

  /// A fraction is no category, no quantizer has a scale that is zero, negative or vast, and a recurrent
  /// layer with vast weights is chaotic.
  void make_sensible() {
    const std::set<InputCell> categories =
        any_node(graph_, tests_sets) ? category_cells(program_) : std::set<InputCell>();
    const std::set<std::string> scales = scales_in(graph_);
    const std::set<std::string> weights = recurrent_weights_in(graph_);
    for (std::size_t input = 0; input < program_.inputs.size(); ++input) {
      const std::string& name = program_.inputs[input].name;
      const bool is_special = scales.contains(name) || weights.contains(name) || !categories.empty();
      if (!is_special || !is_floating(program_.inputs[input].element_type)) continue;
      const auto sensible = [&](const Cell& cell) {
        if (scales.contains(name)) return random_.magnitude(-8, -3) * random_.between(1, 2);
        if (weights.contains(name)) return random_.bell();
        return categories.contains(cell.place) ? std::round(cell.value) : cell.value;
      };
      for (Seeded& block : blocks_) redraw(block.rows.documents, input, sensible);
    }
  }

  const load::Graph& graph_;
  const ir::Program& program_;
  io::RaggedInputs ragged_;
  Paddings paddings_;
  std::uint64_t seed_;
  Random random_;
  std::int64_t samples_;
  std::int64_t unusual_;
  std::vector<Seeded> blocks_;
};

}  // namespace

std::vector<Seeded> seeded_blocks(const Subject& subject, std::uint64_t seed) {
  return Seeder(subject, seed).blocks();
}

}  // namespace onnx2expr::verify

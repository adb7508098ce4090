#include "differential/random_graph.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <set>
#include <sstream>

#include "support/models.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

constexpr int kNewestOpset = 24;
constexpr std::int64_t kMostCells = 4000;

std::uint64_t number_from_environment(const char* name, std::uint64_t fallback) {
  const char* value = std::getenv(name);
  return value == nullptr ? fallback : std::stoull(value);
}

/// So short that float arithmetic cannot have rounded it.
bool is_short(double cell) {
  return !std::isfinite(cell) || (std::abs(cell) < 4096 && std::fmod(cell * 256, 1) == 0);
}

/// Vespa has no empty tensor, and a double holds integers up to 2^53.
bool is_expressible(const Tensor& value) {
  if (value.size() == 0 || value.size() > kMostCells) return false;
  const auto is_exact = [](double cell) { return std::abs(cell) < 0x1p53; };
  return is_floating(value.element_type()) || std::ranges::all_of(value.to_doubles(), is_exact);
}

void widen_magnitude(Wire& wire, const Tensor& value) {
  if (!is_floating(value.element_type())) return;
  for (const double cell : value.to_doubles()) {
    if (std::isfinite(cell)) wire.magnitude = std::max(wire.magnitude, std::abs(cell));
  }
}

Wire result_wire(const std::string& name, const Tensor& value, const Draft& node, int traits) {
  Wire wire{name, value};
  if (!is_floating(value.element_type())) return wire;
  wire.is_exact = (traits & kExact) != 0 && value.element_type() != Float16 &&
                  std::ranges::all_of(value.to_doubles(), is_short);
  widen_magnitude(wire, value);
  for (const DraftInput& input : node.inputs()) {
    wire.is_exact = wire.is_exact && input.wire.is_exact;
    wire.error = std::max(wire.error, input.wire.error);
    wire.magnitude = std::max(wire.magnitude, input.wire.magnitude);
    // A lone large constant stands in for -infinity under a mask.
    if (input.source != DraftInput::Source::Constant || input.wire.value.size() > 1)
      widen_magnitude(wire, input.wire.value);
  }
  // ONNX Runtime rounds float16 after each node, and a ranking expression does not.
  wire.error += value.element_type() == Float16 ? 2e-3 : 1e-5;
  return wire;
}

std::vector<Tensor> run_alone(const Draft& node, int opset) {
  RandomGraph alone{opset, {node.source()}};
  for (const DraftInput& input : node.inputs()) {
    if (input.wire.name.empty()) continue;
    (input.source == DraftInput::Source::Constant ? alone.constants : alone.inputs)[input.wire.name] =
        input.wire.value;
  }
  for (const std::string& name : node.output_names()) alone.outputs.push_back({name});
  const std::string model = alone.model();
  try {
    return run_onnx_runtime(model, alone.inputs);
  } catch (const Error&) {
    return {};
  }
}

const Recipe& named(const std::string& op) { return *std::ranges::find(all_recipes(), op, &Recipe::op); }

class Grower {
 public:
  Grower(std::uint64_t seed, bool is_raw) : random_(seed), is_raw_(is_raw) {}

  RandomGraph grow(const Recipe& featured, int most_nodes) {
    for (int attempt = 0; attempt < 60 && graph_.nodes.empty(); ++attempt) {
      is_ranker_ = is_raw_ || random_.chance(40);
      graph_.opset = static_cast<int>(random_.between(featured.since, kNewestOpset));
      try_node(featured);
    }
    if (graph_.nodes.empty()) return {};
    for (std::int64_t more = random_.between(0, most_nodes - 1); more > 0; --more)
      try_node(next_recipe(featured));

    // Most inner values stay hidden, so that the optimizer is free to rewrite them.
    for (const Wire& wire : wires_) {
      const bool is_computed = !graph_.inputs.contains(wire.name);
      if (is_computed && (!used_.contains(wire.name) || random_.chance(15))) graph_.outputs.push_back(wire);
    }
    return graph_;
  }

 private:
  /// Half of the nodes are of the kinds that ranking models are made of, and that the optimizer rewrites.
  const Recipe& next_recipe(const Recipe& featured) {
    const std::vector<Recipe>& recipes = all_recipes();
    if (random_.chance(10)) return featured;
    // A cancellation is lost, or a tiny value swamped, only where several of these meet.
    if (is_raw_ && random_.chance(75)) {
      return named(random_.one_of({"projection", "projection", "projection", "dense", "dense", "rescaled",
                                   "pooled", "crossed", "activated", "activated"}));
    }
    if (is_ranker_ && random_.chance(65)) {
      return named(random_.one_of({"dense", "dense", "dense", "crossed", "embedding", "layer_norm", "gelu",
                                   "unit_length", "masked", "self_attention", "first_token", "max_similarity",
                                   "text_convolution", "BatchNormalization", "LayerNormalization"}));
    }
    if (random_.chance(50)) return recipes[random_.between(0, std::ssize(recipes) - 1)];
    const std::string op =
        random_.one_of({"Add", "Sub", "Mul", "Div", "MatMul", "Gemm", "Relu", "Sigmoid", "Softmax", "Concat",
                        "Slice", "Gather", "Reshape", "Transpose", "ReduceSum", "Where"});
    return named(op);
  }

  void try_node(const Recipe& recipe) {
    if (recipe.since > graph_.opset) return;
    Draft node(random_.between(0, INT64_MAX - 1), recipe.op, recipe.traits,
               {graph_.opset, is_ranker_, is_raw_}, wires_);
    recipe.draw(node);
    const std::vector<Tensor> results = run_alone(node, graph_.opset);
    if (results.empty() || !std::ranges::all_of(results, is_expressible)) return;

    graph_.nodes.push_back(node.source());
    for (const DraftInput& input : node.inputs()) add_input(input);
    for (std::size_t i = 0; i < results.size(); ++i) {
      wires_.push_back(result_wire(node.output_names()[i], results[i], node, recipe.traits));
    }
  }

  void add_input(const DraftInput& input) {
    const Wire& wire = input.wire;
    used_.insert(wire.name);
    if (input.source == DraftInput::Source::Constant) graph_.constants[wire.name] = wire.value;
    if (input.source != DraftInput::Source::RunTime) return;
    graph_.inputs[wire.name] = wire.value;
    if (random_.chance(30)) graph_.options.inputs[wire.name] = {text("query({})", wire.name)};
    wires_.push_back(wire);
  }

  Random random_;
  bool is_raw_;
  bool is_ranker_ = false;
  RandomGraph graph_;
  std::vector<Wire> wires_;
  std::set<std::string> used_;
};

std::string source_of(const RandomGraph& graph) {
  std::string inputs;
  std::string outputs;
  std::string nodes;
  for (const auto& [name, value] : graph.inputs)
    inputs += (inputs.empty() ? "" : ", ") + declaration(name, value);
  for (const Wire& wire : graph.outputs) outputs += (outputs.empty() ? "" : ", ") + wire.name;
  for (const std::string& node : graph.nodes) nodes += text("  {}\n", node);
  return text("g ({}) => ({}) {{\n{}}}\n", inputs, outputs, nodes);
}

std::string cells_of(const Tensor& value) {
  std::string cells;
  for (const double cell : value.to_doubles()) cells += text("{}{:.9g}", cells.empty() ? "" : ",", cell);
  return cells;
}

}  // namespace

void Recipes::add(const std::string& ops, int traits, void (*draw)(Draft&), int since) {
  std::istringstream words(ops);
  for (std::string op; words >> op;) all_.push_back({op, traits, draw, since});
}

const std::vector<Recipe>& all_recipes() {
  static const Recipes kRecipes = [] {
    Recipes recipes;
    add_math_recipes(recipes);
    add_movement_recipes(recipes);
    add_neural_recipes(recipes);
    add_image_recipes(recipes);
    add_quantized_recipes(recipes);
    add_layer_recipes(recipes);
    add_selection_recipes(recipes);
    return recipes;
  }();
  return kRecipes.all();
}

std::string RandomGraph::model() const { return model_from_text(source_of(*this), constants, opset); }

std::string RandomGraph::description() const {
  std::string result = text("opset {}: {}", opset, source_of(*this));
  for (const auto& [name, value] : inputs) {
    const char* role = options.inputs.contains(name) ? "query" : "input";
    result += text("{} {} = {{{}}}\n", role, declaration(name, value), cells_of(value));
  }
  for (const auto& [name, value] : constants) {
    result += text("constant {} = {{{}}}\n", declaration(name, value), cells_of(value));
  }
  return result;
}

void RandomGraph::check_outputs() const {
  const std::string bytes = model();
  for (const bool optimize : {false, true}) {
    CAPTURE(optimize);
    ModelOptions level = options;
    level.optimize = optimize;
    std::vector<Tensor> actual;
    CHECK_NOTHROW(actual = run_compiled(bytes, inputs, level));
    for (std::size_t i = 0; i < actual.size(); ++i) {
      const Wire& output = outputs[i];
      CAPTURE(output.name);
      check_close(actual[i], output.value,
                  {.relative = 10 * output.error, .absolute = output.error * output.magnitude});
    }
  }
}

RandomGraph random_graph(std::uint64_t seed, int most_nodes) {
  return Grower(seed, false).grow(all_recipes()[seed % all_recipes().size()], most_nodes);
}

RandomGraph raw_graph(std::uint64_t seed) {
  constexpr int kMostNodes = 5;
  return Grower(seed, true).grow(named(seed % 3 == 0 ? "activated" : "projection"), kMostNodes);
}

std::vector<std::uint64_t> seeds_to_run(std::uint64_t rounds) {
  std::vector<std::uint64_t> seeds(
      number_from_environment("DIFFERENTIAL_GRAPHS", rounds * all_recipes().size()));
  std::iota(seeds.begin(), seeds.end(), number_from_environment("DIFFERENTIAL_SEED", 0));
  return seeds;
}

}  // namespace onnx2expr::testing

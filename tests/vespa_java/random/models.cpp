#include "vespa_java/random/models.hpp"

#include <fmt/ranges.h>

#include <set>

#include "support/ml_models.hpp"
#include "support/onnx_text.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing::random {
namespace {

constexpr std::int64_t kHiddenCells = 4;

ModelInput by_columns(Dice& dice, const Vocabulary& vocabulary, const std::string& name) {
  const int columns = dice.between(1, 5);
  ModelInput input{.name = name, .shape = {1, columns}, .is_by_columns = true};
  for (int i = 0; i < columns; ++i) input.expressions.push_back(vocabulary.number(dice, dice.between(0, 2)));
  return input;
}

ModelInput random_input(Dice& dice, const Vocabulary& vocabulary, const std::string& name) {
  if (vocabulary.of_kind(Type::Kind::Dense).empty() || dice.chance(45))
    return by_columns(dice, vocabulary, name);
  if (dice.chance(15)) return {.name = name, .shape = {1, 1}, .expressions = {vocabulary.number(dice, 2)}};
  const Term term = vocabulary.tensor(dice);
  ModelInput input{.name = name, .shape = {1}, .expressions = {term.text}};
  input.shape.insert(input.shape.end(), term.type.sizes.begin(), term.type.sizes.end());
  return input;
}

Model random_forest(Dice& dice, const Vocabulary& vocabulary) {
  const ModelInput input = by_columns(dice, vocabulary, "x");
  // Deployment ships the larger one as a file.
  const RandomTrees shape{
      .trees = dice.chance(50) ? 3 : 40, .leaves = 8, .features = static_cast<int>(input.expressions.size())};
  return {.onnx = shape.make(dice.bits()).regressor(shape.input_type()), .inputs = {input}};
}

/// A graph in ONNX's text syntax, as it is put together.
struct Network {
  std::string weights(std::int64_t rows, std::int64_t columns) {
    std::vector<double> cells(static_cast<std::size_t>(rows * columns));
    for (double& cell : cells) cell = dice.weight();
    std::string name = text("w{}", constants.size());
    constants.emplace(name, floats({rows, columns}, cells));
    return name;
  }

  /// Leaves a layer on the input in `<name>_hidden`.
  void add_tower(const ModelInput& input) {
    inputs.push_back(text("float[{}] {}", fmt::join(input.shape, ","), input.name));
    const std::string matrix = weights(cell_count(input.shape), kHiddenCells);
    nodes += text("{0}_flat = Flatten({0}) {0}_sum = MatMul({0}_flat, {1}) {0}_hidden = {2}({0}_sum) ",
                  input.name, matrix, dice.word({"Relu", "Tanh", "Sigmoid", "Identity"}));
  }

  /// Leaves the pooled rows for a mapped tensor, an array or a weighted set in `pooled`. Returns the
  /// bindings.
  std::map<std::string, std::string> add_pooling(const Term& term) {
    std::map<std::string, std::string> bindings;
    if (term.type.kind == Type::Kind::Mapped) {
      bindings["cells"] = dice.chance(70) ? term.text : text("tanh({}) * 2", term.text);
      inputs.emplace_back("float[1,n] cells");
      nodes += text("column = Unsqueeze(cells, last) rows = Mul(column, {}) ", weights(1, kHiddenCells));
    } else {
      const bool has_strings = term.type.element == "string";
      bindings["keys"] = term.text;
      inputs.push_back(text("{}[1,n] keys", has_strings ? "string" : "int64"));
      nodes += has_strings ? R"(ids = ai.onnx.ml.LabelEncoder <keys_strings = ["red", "7", ""], )"
                           : "ids = ai.onnx.ml.LabelEncoder <keys_int64s = [7, -2, 0], ";
      nodes += text("values_int64s = [1, 2, 3], default_int64 = 0> (keys) rows = Gather({}, ids) ",
                    weights(4, kHiddenCells));
    }
    constants.insert({{"along", int64s({1}, {1})}, {"last", int64s({1}, {2})}});
    nodes +=
        text("bent = {}(rows) pooled = {} <keepdims = 0> (bent, along) ", dice.word({"Identity", "Tanh"}),
             dice.word({"ReduceSum", "ReduceSum", "ReduceMean", "ReduceMax"}));
    return bindings;
  }

  void add_head(const std::string& output, const std::string& hidden, const std::string& activation) {
    outputs.push_back("float[1,1] " + output);
    nodes += text("{0}_sum = MatMul({1}, {2}) {0} = {3}({0}_sum) ", output, hidden, weights(kHiddenCells, 1),
                  activation);
  }

  Dice& dice;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::string nodes;
  Tensors constants;
};

/// Those that can feed an input of any length.
std::vector<Term> collections_in(const Vocabulary& vocabulary) {
  std::vector<Term> terms = vocabulary.of_kind(Type::Kind::Array);
  std::erase_if(
      terms, [](const Term& term) { return term.type.element == "float" || term.type.element == "double"; });
  terms.append_range(vocabulary.of_kind(Type::Kind::WeightedSet));
  terms.append_range(vocabulary.of_kind(Type::Kind::Mapped));
  return terms;
}

Model random_network(Dice& dice, const Vocabulary& vocabulary, bool may_take_strings) {
  Model model{.inputs = {random_input(dice, vocabulary, "x")}};
  Network network{dice};
  network.add_tower(model.inputs.front());
  std::string hidden = "x_hidden";
  if (dice.chance(40)) {
    network.add_tower(model.inputs.emplace_back(random_input(dice, vocabulary.of_the_query(), "user")));
    network.nodes += text("both = Add({}, user_hidden) mixed = Tanh(both) ", hidden);
    hidden = "mixed";
  }
  if (may_take_strings && dice.chance(25)) {
    model.category = dice.pick(vocabulary.of_kind(Type::Kind::Text)).text;
    network.inputs.emplace_back("string[1] category");
    network.nodes += text(R"(bias = ai.onnx.ml.LabelEncoder <keys_strings = ["red", "green", "{}"], )"
                          "values_floats = [0.5, -1.0, 2.0], default_float = 0.25> (category) "
                          "biased = Add({}, bias) ",
                          dice.word({"blue", "7", ""}), hidden);
    hidden = "biased";
  }
  if (const std::vector<Term> collections = collections_in(vocabulary);
      !collections.empty() && dice.chance(50)) {
    model.variable_inputs = network.add_pooling(dice.pick(collections));
    network.nodes += text("with_rows = Add({}, pooled) ", hidden);
    hidden = "with_rows";
  }
  if (dice.chance(25)) {
    network.add_head("ctr", hidden, "Sigmoid");
    network.add_head("cvr", hidden, "Sigmoid");
    model.score = dice.word({"ctr * cvr", "cvr", "0.3 * ctr + cvr"});
  } else {
    network.add_head("y", hidden, "Identity");
  }
  model.onnx = model_from_text(text("g ({}) => ({}) {{ {} }}", fmt::join(network.inputs, ", "),
                                    fmt::join(network.outputs, ", "), network.nodes),
                               network.constants);
  return model;
}

/// `compile` takes a binding that is given twice for a slip, and asks for another spelling of it.
void respell_repeats(Model& model) {
  std::set<std::string> seen;
  for (ModelInput& input : model.inputs) {
    for (std::string& expression : input.expressions) {
      while (!seen.insert(expression).second) expression = text("(({}))", expression);
    }
  }
}

}  // namespace

Model random_model(Dice& dice, const Vocabulary& vocabulary, bool may_take_strings) {
  Model model =
      dice.chance(30) ? random_forest(dice, vocabulary) : random_network(dice, vocabulary, may_take_strings);
  respell_repeats(model);
  return model;
}

}  // namespace onnx2expr::testing::random

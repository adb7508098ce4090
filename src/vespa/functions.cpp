#include "vespa/functions.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "ir/build.hpp"
#include "ir/forest.hpp"
#include "ir/walk.hpp"
#include "ir/words.hpp"
#include "tensor/cells.hpp"
#include "tensor/fail.hpp"
#include "vespa/boundaries/boundaries.hpp"
#include "vespa/deployment.hpp"
#include "vespa/engines.hpp"
#include "vespa/print.hpp"
#include "vespa/shield.hpp"
#include "vespa/spelling.hpp"
#include "vespa/value_names.hpp"

namespace onnx2expr::vespa {
namespace {

/// A constant of up to this many cells reads best where it is used.
constexpr std::int64_t kLargestLiteral = 4;
/// In a package, a longer expression gets a file.
constexpr std::size_t kLongestLine = 2000;
/// FastForest would round the doubles of a sum of trees that is a whole expression. Adding -0 changes no
/// value.
constexpr const char* kNoForest = " + -0.0";
constexpr std::string_view kCall = "rankingExpression(";

bool is_finite(const Tensor& value) {
  for (std::int64_t cell = 0; cell < value.size(); ++cell) {
    if (!std::isfinite(value.at(cell))) return false;
  }
  return true;
}

int brace_depth(std::string_view expression) {
  int depth = 0;
  int deepest = 0;
  for (const char letter : expression) {
    depth += static_cast<int>(letter == '{') - static_cast<int>(letter == '}');
    deepest = std::max(deepest, depth);
    if (depth < 0) break;
  }
  return depth == 0 ? deepest : -1;
}

/// A user's expression goes into the profile as it is, so it must end where its line does.
void require_one_expression(const std::string& expression) {
  const auto is_control = [](unsigned char letter) { return letter < ' ' && letter != '\t'; };
  if (expression.empty() || std::ranges::any_of(expression, is_control) || brace_depth(expression) < 0 ||
      expression.starts_with("file:")) {
    fail(ErrorKind::BadOption,
         "expected a rank feature, or an expression on one line with balanced braces, not {:?}", expression);
  }
}

/// Vespa's Java evaluator compiles each `if` that is outside all parentheses for its own function's list of
/// variables, and then runs it on the caller's: it reads the wrong ones. Deployment drops the parentheses
/// around a lone `if`, so that gets a factor.
std::string shield_conditions(bool is_lone_if, const std::string& expression) {
  int depth = 0;
  for (std::size_t at = 0; at < expression.size(); ++at) {
    const bool starts_word = at == 0 || expression[at - 1] == ' ';
    if (depth == 0 && starts_word && expression.compare(at, 3, "if(") == 0)
      return is_lone_if ? text("({} * 1)", expression) : text("({})", expression);
    depth += static_cast<int>(expression[at] == '(') - static_cast<int>(expression[at] == ')');
  }
  return expression;
}

class Writer {
 public:
  Writer(const ir::Program& program, NameTable names, const NodeLabels& labels,
         const std::optional<Files>& files, Reader reader, Emitted& emitted)
      : program_(program),
        table_(std::move(names)),
        value_names_(program, labels),
        files_(files),
        reader_(reader),
        emitted_(emitted),
        profile_(emitted.profile) {}

  void write(const Boundaries& boundaries) {
    for (const Boundary& function : boundaries.functions) {
      if (function.follows_stage) guarded_.insert(function.value);
    }
    name_results();
    if (profile_.stateless) name_inputs();
    for (const ir::Function& function : program_.functions) {
      if (function.value) hints_.emplace(function.value, function.name_hint);
    }
    if (program_.is_fresh) hints_[program_.is_fresh] = "is_fresh";
    for (const ConstantUse& constant : boundaries.constants) write_constant(constant);
    for (const Boundary& function : boundaries.functions) {
      write_ready_parts();
      write_function(function);
    }
    write_ready_parts();
    const std::string guard = profile_.stateless ? mention_of_inputs() : write_stages(boundaries);
    for (const auto& [name, value] : aliases_) {
      const std::string body = texts_.contains(value) ? std::string(typed_name_of(value)) : print(value);
      add_function(name, value, guarded_.contains(value) ? text("if({0}, {1}, {1})", guard, body) : body);
    }
    for (auto [described, field] : std::views::zip(profile_.stored, program_.stored)) {
      const Expr value = field.value;
      described.expression = texts_.contains(value) ? texts_.at(value) : print(value, plain_names());
    }
  }

 private:
  /// What users refer to gets the plainest names.
  void name_results() {
    for (const ir::Output& output : program_.outputs) {
      profile_.outputs.push_back({.onnx = output.name,
                                  .function = output.value ? name_result(output.name, output.value) : "",
                                  .element_type = output.element_type,
                                  .shape = output.shape,
                                  .labels = output.labels});
    }
    if (program_.score && names_.contains(program_.score)) {
      profile_.score = names_.at(program_.score);
    } else if (program_.score) {
      profile_.score = name_result(table_.is_free("score") ? "score" : "rank_score", program_.score);
    }
    if (program_.retrieval)
      profile_.retrieval.value().function = name_result("query_vector", program_.retrieval->query);
    for (const ir::Function& feature : program_.match_features) {
      if (!feature.value) continue;
      // The container takes a match feature in place of the calls of that name, and of no other.
      if (feature.name_hint.empty()) {
        const auto named = names_.find(feature.value);
        profile_.match_features.push_back(named != names_.end() ? named->second
                                                                : name_result("lookup", feature.value));
        continue;
      }
      const auto is_same = [&](const ir::Output& output) { return output.name == feature.name_hint; };
      const auto output = std::ranges::find_if(program_.outputs, is_same);
      const bool is_output = output != program_.outputs.end() && output->value == feature.value;
      profile_.match_features.push_back(is_output
                                            ? profile_.outputs[output - program_.outputs.begin()].function
                                            : name_result(feature.name_hint, feature.value));
    }
  }

  /// A leaf keeps its own text, and a value has one name. Any other name is a function that repeats it.
  std::string name_result(const std::string& hint, Expr value) {
    std::string name = table_.take(hint);
    if (profile_.stateless && !reads_all_inputs(value)) guarded_.insert(value);
    if (value.operands().empty() || guarded_.contains(value) || !names_.emplace(value, name).second)
      aliases_.emplace_back(name, value);
    return name;
  }

  /// A stateless model has arguments in place of features.
  void name_inputs() {
    for (std::size_t position = 0; position < program_.inputs.size(); ++position) {
      const ir::Input& input = program_.inputs[position];
      std::vector<std::string>& names = profile_.inputs[position].features;
      for (std::size_t cell = 0; cell < names.size(); ++cell) {
        const Expr feature = input.features[cell];
        if (!is_feature_name(feature.name()))
          fail(ErrorKind::BadOption, "a stateless model takes only names as --features, not {:?}",
               feature.name());
        if (!texts_.contains(feature))
          texts_[feature] = table_.take(names.size() == 1 ? input.name : feature.name());
        names[cell] = texts_[feature];
      }
    }
  }

  /// Vespa demands every input for each function of a stateless model, and fails on one that it does not
  /// read.
  bool reads_all_inputs(Expr value) const {
    const std::vector<Expr> nodes = ir::postorder({&value, 1}, &Expr::uses_features);
    const std::unordered_set<Expr> read(nodes.begin(), nodes.end());
    return std::ranges::all_of(program_.inputs, [&](const ir::Input& input) {
      return std::ranges::all_of(input.features, [&](Expr feature) { return read.contains(feature); });
    });
  }

  std::string mention_of_inputs() const {
    std::vector<Expr> features;
    for (const ir::Input& input : program_.inputs) features.append_range(input.features);
    return mention_of(features);
  }

  /// A cheap scalar that reads each of these named values in turn.
  std::string mention_of(const std::vector<Expr>& values) const {
    std::string sum;
    for (const Expr value : values) {
      const std::string name(name_of(value));
      sum.append(sum.empty() ? "" : " + ").append(value.is_scalar() ? name : text("reduce({}, count)", name));
    }
    return sum;
  }

  std::string_view name_of(Expr node) const {
    const auto found = texts_.find(node);
    return found == texts_.end() ? std::string_view() : found->second;
  }

  /// Deployment checks each function of a stateless model alone, and takes the others for scalars. A product
  /// with ones tells it their types. It does not look into a generate, where that would be redone for each
  /// cell.
  std::string_view typed_name_of(Expr node) {
    const std::string_view name = name_of(node);
    if (!profile_.stateless || node.is_scalar()) return name;
    if (name.empty() && (node.is(Kind::Generate) || node.is(Kind::View)) && node.is_closed()) {
      scratch_ = print(node, plain_names(), reader_);
    } else if (name.starts_with(kCall)) {
      const ir::Type& type = node.type();
      scratch_ = text("({} * {}(1))", name, to_string(type));
      if (decay(type.cell()) != type.cell())
        scratch_ = text("cell_cast({}, {})", scratch_, to_string(type.cell()));
    } else {
      return name;
    }
    return scratch_;
  }

  std::string take_or_number(const std::string& hint, std::string_view stem) {
    return hint.empty() ? table_.take_numbered(stem) : table_.take(hint);
  }

  void write_constant(const ConstantUse& use) {
    const Expr constant = use.value;
    const Tensor& value = constant.value();
    if (is_short_sparse(constant)) return;
    if (!constant.type().is_dense())
      return declare(take_or_number(value_names_.of_constant(constant), "c"), constant);
    if (value.size() <= kLargestLiteral && !use.needs_name && (value.size() == 1 || !is_uniform(value)))
      return;
    if (is_uniform(value)) {
      const std::string fill = print(ir::fill(constant.pool(), constant.type(), value.at(0)));
      if (use.needs_name) return define(table_.take_numbered("fill"), constant, fill);
      texts_[constant] = fill;
      return;
    }
    const std::string name = take_or_number(value_names_.of_constant(constant), "c");
    // The pool keeps equal cells once, whatever their dimensions are called.
    const auto [first, is_first] = first_with_cells_.emplace(&value, constant);
    if (!is_first) {
      const std::string renamed = text_of(ir::rename_all(first->second, constant.type().names()), reader_);
      define(name, constant, renamed);
    } else if (!files_ && !is_finite(value)) {
      define(name, constant, print(constant));
    } else {
      declare(name, constant);
    }
  }

  void declare(const std::string& name, Expr constant) {
    const Tensor& value = constant.value();

    texts_[constant] = text("constant({})", name);
    profile_.constants.push_back({.feature = texts_[constant],
                                  .type = to_string(constant.type()),
                                  .value = value,
                                  .file = files_ ? files_->of_constant(constant.type(), value) : ""});
  }

  NameOf plain_names() const {
    return [this](Expr node) { return name_of(node); };
  }

  std::string text_of(Expr value, Reader reader) {
    if (value.is(Kind::Generate) || value.is(Kind::View)) return print(value, plain_names(), reader);
    return print(value, [&](Expr node) { return typed_name_of(node); }, reader);
  }

  /// Calls a function of no input, which is added at its first use.
  std::string call_to(std::string_view hint, Expr value) {
    if (!texts_.contains(value)) define(table_.take(hint), value, print(value));
    return texts_.at(value);
  }

  /// Each engine takes the branch that was written for it.
  std::string both_texts(Expr value) {
    return text("if({}, {}, {})", call_to(kContentNodeHint, content_node_test(value.pool())),
                text_of(value, Reader::Cpp), text_of(value, Reader::Java));
  }

  /// Java keeps a function's result, and arithmetic on a double overwrites its left operand, so a user's
  /// `score / (score + 1)` would go wrong. Nothing overwrites a tensor.
  std::string shielded(std::string_view operand) {
    return text("{} * {}", call_to("one", java_tensor_of_one(*program_.pool)), operand);
  }

  std::string body_of(const Boundary& function) {
    const Expr value = function.value;
    if (value.is(Kind::Feature)) require_one_expression(value.name());
    if (value.is(Kind::Forest)) return forest_text(value);
    if (function.has_two_texts) return both_texts(value);
    if (!value.is_scalar()) return text_of(value, reader_);
    if (value.is(Kind::Feature)) return shield_binding(text_of(value, reader_));
    const Expr formula = with_extremes_as_conditions(in_primitives(value, plain_names()), plain_names());
    return shield_conditions(formula.is(Kind::If),
                             text_of(formula, reader_) + (recognizer_.is_forest(formula) ? kNoForest : ""));
  }

  /// Nothing in it may have a name but its features, and what those without one read.
  std::string forest_text(Expr forest) {
    const std::unordered_set<Expr> features(
        std::from_range, ir::postorder(forest.operands(), [&](Expr node) { return name_of(node).empty(); }));
    const bool is_one_tree = ir::forest_of(forest).trees.size() == 1;
    const std::string trees =
        print(forest, [&](Expr node) { return features.contains(node) ? name_of(node) : ""; });
    return shield_conditions(is_one_tree, trees + (is_one_tree || is_fast_forest(forest) ? "" : kNoForest));
  }

  std::string name_for(const Boundary& function) {
    if (names_.contains(function.value)) return names_.at(function.value);
    if (const auto hint = hints_.find(function.value); hint != hints_.end() && !hint->second.empty())
      return table_.take(hint->second);
    if (function.value.is(Kind::Forest)) return table_.take_numbered("forest");
    if (function.value.is(Kind::Feature) && function.value.type().is_dense())
      return table_.take_numbered("feature");
    return take_or_number(value_names_.of_function(function.value), "t");
  }

  void write_function(const Boundary& function) {
    const Expr value = function.value;
    std::string body = body_of(function);
    const bool has_users = names_.contains(value) && !profile_.stateless;
    const bool needs_shield = has_users && java_may_overwrite(value, plain_names());
    // FastForest takes only a whole function.
    const bool has_shield_apart = needs_shield && value.is(Kind::Forest);
    if (needs_shield && !has_shield_apart) body = shielded(value.is_operator() ? text("({})", body) : body);
    define(has_shield_apart ? table_.take_numbered("forest") : name_for(function), value, std::move(body));
    std::unordered_set<std::string_view> seen;
    for (const std::string& node : function.nodes) {
      if (seen.insert(node).second) profile_.functions.back().nodes.push_back(node);
    }
    if (has_shield_apart) define(name_for(function), value, shielded(name_of(value)));
    if (!function.ends_stage) return;
    const Expr call = program_.pool->feature(texts_.at(function.value), function.value.type());
    define(table_.take_numbered("stage"), function.value, print(copy_of(call)));
  }

  /// Those whose arguments have been written.
  void write_ready_parts() {
    const auto is_ready = [&](const ir::Call::Port& argument) {
      const Expr value = argument.value;
      return texts_.contains(value) ||
             (value.operands().empty() && (!value.is(Kind::Feature) || is_feature_name(value.name())));
    };
    for (const ir::Call& call : program_.calls | std::views::drop(profile_.parts.size())) {
      if (!std::ranges::all_of(call.arguments, is_ready)) return;
      write_part(call);
    }
  }

  void write_part(const ir::Call& call) {
    const bool is_per_query = reader_ == Reader::Cpp && !call.results.front().value.uses_document();
    const std::string hint = is_per_query ? "query_part" : "part";
    RankProfile::Part part{.name = table_.take(hint),
                           .bytes = call.model,
                           .nodes = call.nodes,
                           .is_per_query = is_per_query,
                           .nanoseconds = call.nanoseconds};
    for (const auto& [port, value] : call.arguments) {
      // A block takes only an attribute, a query input, a constant or a function.
      const std::string source = texts_.contains(value) ? texts_.at(value) : print(value);
      if (!is_source_for_onnx(source)) define(table_.take(text("{}_{}", hint, port)), value, source);
      part.inputs.emplace_back(port, is_source_for_onnx(source) ? source : texts_.at(value),
                               to_string(value.type()));
    }
    // Java runs the model anew for each mention, but a function only once.
    for (const auto& [port, value] : call.results) {
      part.outputs.emplace_back(port, text("onnx({}).{}", part.name, port), to_string(value.type()));
      define(table_.take(text("{}_{}", hint, port)), value, part.outputs.back().feature);
      if (!call.follows_model) continue;
      // The container must meet the earlier model's function first, or it asks each hit for that model's
      // inputs. It meets functions in the order of their mentions.
      define(table_.take(text("{}_{}_in_turn", hint, port)), value,
             text("if({0}, {1}, {1})", mention_of_arguments(call), texts_.at(value)));
    }
    profile_.parts.push_back(std::move(part));
    emitted_.calls.push_back(call);
  }

  std::string mention_of_arguments(const ir::Call& call) const {
    std::vector<Expr> named;
    for (const ir::Call::Port& argument : call.arguments) {
      if (texts_.contains(argument.value)) named.push_back(argument.value);
    }
    return named.empty() ? "1" : mention_of(named);
  }

  bool is_source_for_onnx(std::string_view source) const {
    if (std::ranges::contains(profile_.functions, source, &RankProfile::Function::name)) return true;
    const std::optional<Reference> feature = reference_in(source);
    return feature && feature->output.empty() && feature->arguments.size() == 1 &&
           ir::is_identifier(feature->arguments.front()) &&
           (feature->name == "attribute" || feature->name == "query" || feature->name == "constant");
  }

  /// Adds a function that reads the end of each stage in turn, if there are any, and gives its name.
  std::string write_stages(const Boundaries& boundaries) {
    Expr stages;
    std::vector<Expr> ends;
    for (const Boundary& function : boundaries.functions) {
      if (!function.ends_stage) continue;
      const Expr term = ir::reduce(function.value, ir::Aggregator::Count, function.value.type().names());
      stages = stages ? stages + term : term;
      ends.push_back(function.value);
    }
    if (!stages) return "";
    std::string name = table_.take(kStagesHint);
    add_function(name, stages, mention_of(ends));
    return name;
  }

  /// Adds a function that others then call for this value.
  void define(const std::string& name, Expr value, std::string expression) {
    add_function(name, value, std::move(expression));
    // A stateless model's functions take all its inputs, in no fixed order. This form passes them on.
    texts_[value] = profile_.stateless ? text("{}{})", kCall, name) : name;
  }

  void add_function(const std::string& name, Expr value, std::string expression) {
    const int braces = brace_depth(expression);
    if (braces > deployment::kBraces && !files_) {
      fail(ErrorKind::Limit,
           "function {} nests braces {} deep, and Vespa's limit inside a profile is {}. Write a package with "
           "-o, where the expression gets a file of its own",
           name, braces, deployment::kBraces);
    }
    const bool has_file = files_ && (braces > deployment::kBraces || expression.size() > kLongestLine);
    std::string file = has_file ? files_->of_expression(name, expression) : "";
    profile_.functions.push_back({.name = name,
                                  .type = to_string(value.type()),
                                  .expression = std::move(expression),
                                  .file = std::move(file)});
    emitted_.values.push_back(value);
  }

  const ir::Program& program_;
  NameTable table_;
  ValueNames value_names_;
  const std::optional<Files>& files_;
  Reader reader_;
  Emitted& emitted_;
  RankProfile& profile_;
  /// What stands for a node in the text of others.
  std::unordered_map<Expr, std::string> texts_;
  /// The names of the outputs, the score and the match features.
  std::unordered_map<Expr, std::string> names_;
  std::unordered_map<Expr, std::string> hints_;
  /// Results that must mention something else first: the stages, or the inputs of a stateless model.
  std::unordered_set<Expr> guarded_;
  std::string scratch_;
  std::vector<std::pair<std::string, Expr>> aliases_;
  std::unordered_map<const Tensor*, Expr> first_with_cells_;
  ir::ForestRecognizer recognizer_;
};

}  // namespace

Expr copy_of(Expr value) {
  ir::Pool& pool = value.pool();
  if (value.is_scalar()) {
    const ir::Type one_cell(ir::CellType::Double, {{"k", 1}});
    return ir::peek(ir::generate(one_cell, value), {{"k", pool.number(0)}});
  }
  ir::Address address;
  for (const std::string& name : value.type().names()) address.emplace_back(name, pool.index(name));
  return ir::generate(value.type(), ir::peek(value, address));
}

bool write_expressions(const ir::Program& program, NameTable names, const NodeLabels& labels,
                       const std::optional<Files>& files, ContainerUse container, Emitted& emitted) {
  const ir::Program legal = legalized(program);
  const Boundaries boundaries = choose_boundaries(legal, container);
  const Reader reader = container == ContainerUse::Evaluates ? Reader::Java : Reader::Cpp;
  Writer(legal, std::move(names), labels, files, reader, emitted).write(boundaries);
  return boundaries.wants_fast_forest;
}

}  // namespace onnx2expr::vespa

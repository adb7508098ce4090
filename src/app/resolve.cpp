#include "app/resolve.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <unordered_map>
#include <utility>

#include "app/leaves.hpp"
#include "app/limits.hpp"
#include "app/tokens.hpp"
#include "io/files.hpp"
#include "ir/build.hpp"
#include "ir/scanner.hpp"
#include "ir/words.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"
#include "vespa/engines.hpp"
#include "vespa/java_reading.hpp"
#include "vespa/names.hpp"
#include "vespa/parse.hpp"

namespace onnx2expr::app {
namespace {

using ir::BinaryOp;
using ir::Expr;

/// Past this many functions inside each other, the next is read first and apart, which spares the stack.
constexpr std::size_t kDeepestFunction = 32;

/// Already says in which file and function it is.
struct PlacedError : Error {
  using Error::Error;
};

/// Where an expression runs, which decides what it may use and what its operators do.
struct Place {
  Phase phase = Phase::First;
  /// In the global phase, but for what the content nodes compute as its match features.
  bool is_java = false;

  static Place of(Phase phase) { return {phase, phase == Phase::Global}; }
  auto operator<=>(const Place&) const = default;
};

/// Unwinds to the top, which reads this function and then starts again.
struct Postponed : std::exception {
  Postponed(const Function& wanted, Place wanted_in) : function(&wanted), place(wanted_in) {}
  const Function* function;
  Place place;
};

/// A text that is being read, with the arguments of its function.
struct Frame {
  struct Argument {
    std::string_view parameter;
    /// As the caller wrote it, and with the caller's own arguments put in.
    std::string_view written;
    std::string text;
    Expr value;
  };

  /// The call whose body this is; empty for any other text.
  std::string call;
  std::string_view body;
  std::vector<Argument> arguments;
  Frame* caller = nullptr;

  Argument* argument(std::string_view name) {
    const auto found = std::ranges::find(arguments, name, &Argument::parameter);
    return found == arguments.end() ? nullptr : &*found;
  }

  /// On one line, with each argument in place of its parameter.
  std::string substituted(std::string_view text) {
    text = trimmed(text);
    if (const Argument* whole = argument(text)) return whole->text;
    std::string result;
    while (!text.empty()) {
      const std::string_view word(text.begin(), std::ranges::find_if_not(text, ir::is_word_letter));
      std::size_t length = std::max<std::size_t>(word.size(), 1);
      if (text.front() == '"') length = std::min(text.find('"', 1), text.size() - 1) + 1;
      const Argument* found = result.ends_with('.') ? nullptr : argument(word);
      if (found != nullptr) {
        result += vespa::reference_in(found->text) ? found->text : "(" + found->text + ")";
      } else if (trimmed(text.substr(0, 1)).empty()) {
        result += result.ends_with(' ') ? "" : " ";
      } else {
        result += text.substr(0, length);
      }
      text.remove_prefix(length);
      if (result.size() > limits::kExpandedBytes) break;
    }
    return result;
  }
};

/// The cellwise functions that only the container has.
Expr java_function(std::string_view name, Expr value) {
  ir::Pool& pool = value.pool();
  if (name == "abs") return ir::unary(ir::UnaryOp::Fabs, value);
  if (name == "square") return value * value;
  if (name == "sign") return (2 * ir::binary(BinaryOp::GreaterEqual, value, 0)) - 1;
  const Expr cell = pool.parameter(0);
  return ir::map(value, ir::if_else(ir::unary(ir::UnaryOp::IsNan, cell), pool.number(0),
                                    ir::unary(ir::UnaryOp::Floor, cell + 0.5)));
}

}  // namespace

class Resolver::Names {
 public:
  Names(ir::Pool& pool, Scope scope)
      : pool_(pool), scope_(std::move(scope)), leaves_(pool, scope_), java_(pool) {}

  const Leaves& leaves() const { return leaves_; }
  const std::vector<ir::Function>& calls() const { return calls_; }
  const std::vector<ir::Call>& models() const { return models_; }
  void define(const std::string& name, Expr value) { defined_[name] = value; }

  Expr expression(std::string_view source) try {
    taken_for_number_.clear();
    is_resolving_ = false;
    return from_the_top([&] {
      Frame frame;
      return parse(source, frame);
    });
  } catch (const ir::SyntaxError&) {
    throw;
  } catch (const Error& error) {
    if (is_resolving_ || taken_for_number_.empty() || error.kind() != ErrorKind::BadExpression) throw;
    // Out of sight there may be a declaration with which the types fit.
    fail(scope_.application == nullptr ? ErrorKind::Unsupported : error.kind(),
         "{}. Nothing here declares {}, so it counts as a number. Compile into an application that does, "
         "with -o DIR "
         "--schema NAME",
         error.what(), taken_for_number_);
  }

  Expr phase() {
    return from_the_top([&] { return score_of(scope_.phase); });
  }

 private:
  template <class Work>
  Expr from_the_top(const Work& work) {
    std::vector<Postponed> waiting;
    for (;;) {
      place_ = waiting.empty() ? Place::of(scope_.phase) : waiting.back().place;
      java_.is_dead = false;
      depth_ = 0;
      open_functions_ = 0;
      try {
        if (waiting.empty()) return work();
        Frame top;
        resolve(waiting.back().function->name + "()", top);
        waiting.pop_back();
      } catch (const Postponed& next) {
        if (std::ranges::contains(waiting, next.function, &Postponed::function)) refuse_loop(*next.function);
        waiting.push_back(next);
      }
    }
  }

  [[noreturn]] static void refuse_loop(const Function& function) {
    throw PlacedError(ErrorKind::BadExpression,
                      text("{}: function '{}' calls itself", function.span.where(), function.name));
  }

  Expr parse(std::string_view source, Frame& frame) {
    const vespa::Surroundings surroundings{
        .hides_built_in = [&](std::string_view word) { return hides_built_in(word); },
        .pasted_text = [&](const std::string& name) { return pasted_text(name); },
        .dimension = [&](std::string_view name) { return frame.substituted(name); },
        .opaque =
            [&](std::string_view part, const ir::Type& type, std::span<const Expr> operands) {
              // A function's name is what a list of match features can have.
              const bool is_body = !frame.call.empty() && trimmed(part) == trimmed(frame.body);
              return leaves_.supplied(is_body ? frame.call : spend(frame.substituted(part)), type, operands,
                                      true);
            },
        .java = place_.is_java ? &java_ : nullptr,
        .depth = &depth_};
    return vespa::parse(
        pool_, source, [&](const std::string& name) { return resolve_and_note(name, frame); }, &surroundings);
  }

  /// Reads an expression of the application, and says where a fault in it is.
  Expr parse_placed(const Span& written, std::string_view what, Frame frame) {
    try {
      const Span source =
          scope_.application != nullptr ? scope_.application->expression_text(written) : written;
      frame.body = source.text();
      if (!frame.arguments.empty()) spend(frame.body.size());
      return parse(frame.body, frame);
    } catch (const PlacedError&) {
      throw;
    } catch (const Error& error) {
      throw PlacedError(error.kind(), text("{}: {}: {}", written.where(), what, error.what()));
    }
  }

  void spend(std::size_t bytes) {
    expanded_bytes_ += bytes;
    if (expanded_bytes_ > limits::kExpandedBytes)
      fail(ErrorKind::Limit, "functions with arguments expand to more than {} bytes", limits::kExpandedBytes);
  }

  std::string spend(std::string made) {
    spend(made.size());
    return made;
  }

  Expr score_of(Phase phase) {
    const Setting* written = scope_.profile.setting(phase, "expression");
    if (written == nullptr && phase != Phase::First)
      fail(ErrorKind::BadOption, "profile '{}' has no {} phase", scope_.profile.name, to_string(phase));
    const Place outer = std::exchange(place_, Place::of(phase));
    const std::string what = text("the {} phase", to_string(phase));
    Frame top;
    const Expr score =
        written != nullptr ? parse_placed(written->span, what, {}) : resolve("nativeRank", top);
    place_ = outer;
    if (!score.is_scalar())
      fail(ErrorKind::BadExpression, "{} must give a number, but gives {}", what, to_string(score.type()));
    return score;
  }

  const Function* function_named(std::string_view name) const {
    const auto found = scope_.profile.functions.find(std::string(name));
    return found == scope_.profile.functions.end() ? nullptr : &found->second;
  }

  const Value* constant_named(std::string_view name) const {
    const auto found = scope_.profile.constants.find(std::string(name));
    return found == scope_.profile.constants.end() ? nullptr : &found->second;
  }

  bool hides_built_in(std::string_view word) const {
    const Function* function = function_named(word);
    if (function == nullptr) return false;
    return function->parameters.size() == 1 ? ir::unary_op_spelled(word).has_value()
                                            : function->parameters.size() == 2 && ir::binary_op_spelled(word);
  }

  std::optional<std::string_view> pasted_text(const std::string& name) const {
    const std::string_view word = std::string_view(name).substr(0, name.find('('));
    if (const Function* function = function_named(word))
      return function->is_inline ? std::optional(function->expression.text()) : std::nullopt;
    return word == "constant" || constant_named(word) != nullptr ? std::optional(std::string_view())
                                                                 : std::nullopt;
  }

  Expr resolve_and_note(const std::string& name, Frame& frame) {
    const bool outer = std::exchange(is_resolving_, true);
    const Expr value = resolve(name, frame);
    is_resolving_ = outer;
    const Leaf* leaf = value.is(ir::Kind::Feature) && value.is_scalar() ? leaves_.find(value) : nullptr;
    if (leaf != nullptr && !leaf->is_declared) taken_for_number_ = value.name();
    return value;
  }

  Expr resolve(const std::string& name, Frame& frame) {
    java_.feature();
    if (name.starts_with('$')) return leaves_.query({"query", {name.substr(1)}});
    // Deployment puts in constants before it binds parameters.
    if (const Value* constant = constant_named(name); constant != nullptr && constant->file.empty())
      return pasted(leaves_.constant(*constant));
    if (Frame::Argument* argument = frame.argument(name)) {
      // Java runs pasted text each time.
      if (place_.is_java) spend(argument->written.size());
      if (!argument->value || place_.is_java) argument->value = parse(argument->written, *frame.caller);
      return argument->value;
    }
    const std::optional<vespa::Reference> reference = vespa::reference_in(name);
    if (!reference) fail(ErrorKind::BadExpression, "expected a rank feature or a call, not {:?}", name);
    Call call{.name = std::string(reference->name), .output = std::string(reference->output)};
    for (const std::string_view argument : reference->arguments)
      call.arguments.push_back(frame.arguments.empty() ? frame.substituted(argument)
                                                       : spend(frame.substituted(argument)));

    const std::string key = call.text();
    if (const auto given = defined_.find(key); given != defined_.end()) return given->second;
    const Function* function = function_named(call.name);
    if (place_.is_java && function != nullptr && function->is_inline) {
      spend(function->expression.text().size());
      return compute(call, reference->arguments, frame);
    }
    auto& known = values_[place_];
    if (!known.contains(key)) {
      const Expr value = compute(call, reference->arguments, frame);
      known[key] = {value, java_.last};
    }
    const auto [value, held] = known.at(key);
    if (function != nullptr && runs_in_java(*function)) {
      java_.call(function->name, held);
    } else {
      java_.feature();
    }
    return call.name == "constant" && value.is(ir::Kind::Number) ? pasted(value) : value;
  }

  Expr pasted(Expr constant) {
    if (constant.is_scalar()) java_.number();
    return constant;
  }

  /// Deployment makes a match feature of each call with arguments in a global phase.
  bool runs_in_java(const Function& function) const {
    if (!place_.is_java || function.is_inline) return place_.is_java;
    const auto listed = scope_.profile.settings.find("match-features");
    return function.parameters.empty() &&
           (listed == scope_.profile.settings.end() ||
            !("\n" + listed->second.value).contains("\n" + function.name + "\n"));
  }

  Expr compute(const Call& call, std::span<const std::string_view> written, Frame& frame) {
    const Function* function = function_named(call.name);
    if (function != nullptr && function->parameters.size() == written.size() && call.output.empty())
      return call_function(*function, call, written, frame);
    if (call.name == "attribute") return leaves_.attribute(call);
    if (call.name == "query") return leaves_.query(call);
    if (call.name == "constant" && written.size() == 1) return constant(call);
    if (const RankFeature* feature = rank_feature_named(call.name))
      return rank_feature(*feature, call, written, frame);
    if (is_token_function(call.name)) {
      std::vector<Expr> arguments;
      for (const std::string_view argument : written) arguments.push_back(parse(argument, frame));
      return token_tensor(call.name, arguments);
    }
    constexpr std::array<std::string_view, 4> kOnlyInJava{"abs", "round", "sign", "square"};
    if (std::ranges::contains(kOnlyInJava, call.name) && written.size() == 1) {
      if (place_.is_java) return java_function(call.name, parse(written[0], frame));
      fail(ErrorKind::BadExpression,
           "content nodes have no function '{}', so only a global phase can use it{}", call.name,
           call.name == "abs" ? "; write fabs" : "");
    }
    if (call.name == "onnx" || call.name == "onnxModel" || call.name == "onnx_vespa")
      return onnx_output(call);
    if (function != nullptr) {
      fail(ErrorKind::BadExpression, "function '{}' takes {} arguments and has no outputs, unlike {}",
           call.name, function->parameters.size(), call.text());
    }
    if (scope_.has_unseen_parents && call.output.empty()) return unseen_function(call);
    refuse_unknown(call);
  }

  Expr call_function(const Function& function, const Call& call, std::span<const std::string_view> written,
                     Frame& caller) {
    Frame frame{.call = call.text(), .caller = &caller};
    for (const Frame* outer = &caller; outer != nullptr; outer = outer->caller) {
      if (outer->call.substr(0, outer->call.find('(')) == function.name) refuse_loop(function);
    }
    if (written.empty() && open_functions_ >= kDeepestFunction) throw Postponed(function, place_);
    if (open_functions_ > kDeepestFunction + limits::kCallNesting)
      fail(ErrorKind::Limit, "calls with arguments nest more than {} deep", limits::kCallNesting);
    for (std::size_t position = 0; position < written.size(); ++position)
      frame.arguments.push_back({function.parameters[position], written[position], call.arguments[position]});
    ++open_functions_;
    const bool outer = std::exchange(place_.is_java, runs_in_java(function));
    const Expr value =
        parse_placed(function.expression, text("function '{}'", function.name), std::move(frame));
    const bool is_java = std::exchange(place_.is_java, outer);
    --open_functions_;
    if (!function.is_inline) calls_.emplace_back(call.text(), value);
    // The branches that we write for the other engine fall away.
    if (value.uses_features() || !value.is_scalar() || value.is(ir::Kind::Number)) return value;
    if (value == vespa::content_node_test(pool_)) return pool_.number(is_java ? 0 : 1);
    return value == vespa::java_tensor_of_one(pool_) ? pool_.number(1) : value;
  }

  Expr onnx_output(const Call& call) {
    const auto found = scope_.profile.onnx_models.find(call.arguments.empty() ? "" : call.arguments[0]);
    if (found == scope_.profile.onnx_models.end() || found->second.file.empty() || !scope_.find_onnx_output)
      fail(ErrorKind::Unsupported, "cannot tell the type of {}, which is the output of another model",
           call.text());
    const OnnxModel& model = found->second;
    const auto argument = [&](const std::string& input) {
      Frame top;
      return parse(model.inputs.contains(input) ? model.inputs.at(input) : vespa::onnx_name(input), top);
    };
    const std::string& directory = scope_.application->directory();
    const OnnxOutput output =
        scope_.find_onnx_output(io::path_in(directory, model.file), model, call.output,
                                [&](const std::string& input) { return argument(input).type(); });
    if (!scope_.runs_models) return leaves_.supplied(call.text(), output.type, {}, true);
    if (!model_positions_.contains(model.name)) {
      ir::Call run;
      for (const std::string& input : output.inputs) run.arguments.emplace_back(input, argument(input));
      run.model = std::make_shared<const std::string>(io::read_from(directory, model.file));
      model_positions_[model.name] = models_.size();
      models_.push_back(std::move(run));
    }
    java_.feature();
    return result_of(models_[model_positions_.at(model.name)], call.text(), output);
  }

  Expr result_of(ir::Call& run, const std::string& name, const OnnxOutput& output) {
    if (const auto known = std::ranges::find(run.results, output.name, &ir::Call::Port::name);
        known != run.results.end())
      return known->value;
    const bool uses_document =
        std::ranges::any_of(run.arguments, &Expr::uses_document, &ir::Call::Port::value);
    const Expr result = leaves_.supplied(name, output.type, {}, uses_document);
    run.results.emplace_back(output.name, result);
    calls_.emplace_back(name, result);
    return result;
  }

  Expr constant(const Call& call) {
    if (const Value* declared = constant_named(call.arguments[0])) return leaves_.constant(*declared);
    if (scope_.has_unseen_parents) return leaves_.unseen(call.text(), false);
    std::vector<std::string> names;
    for (const auto& [name, value] : scope_.profile.constants) names.push_back(name);
    fail(ErrorKind::BadExpression, "the profile has no constant '{}'{}", call.arguments[0],
         did_you_mean(call.arguments[0], names));
  }

  Expr rank_feature(const RankFeature& feature, const Call& call, std::span<const std::string_view> written,
                    Frame& frame) {
    if (place_.phase < feature.earliest_phase) {
      fail(ErrorKind::BadExpression, "{} is not known in the {} phase, but from the {} phase on", call.name,
           to_string(place_.phase), to_string(feature.earliest_phase));
    }
    std::vector<Expr> operands;
    // The feature's value comes from elsewhere, so the phase's own text does not run these.
    const bool outer = std::exchange(java_.is_dead, true);
    for (std::size_t position = 0; const Role role : feature.roles_of(call.arguments)) {
      if (role == Role::Feature) operands.push_back(parse(written[position], frame));
      ++position;
    }
    java_.is_dead = outer;
    if (call.name == "value" && call.output.empty()) return parse(written[0], frame);
    if (scope_.wants_values && call.name == "firstPhase") return score_of(Phase::First);
    if (scope_.wants_values && call.name == "secondPhase") return score_of(Phase::Second);
    if (scope_.wants_values && call.name == "relevanceScore")
      return score_of(scope_.profile.setting(Phase::Second, "expression") != nullptr ? Phase::Second
                                                                                     : Phase::First);
    return leaves_.rank_feature(feature, call, operands);
  }

  /// With arguments, a near miss of a rank feature is taken for a misspelling.
  Expr unseen_function(const Call& call) {
    if (!call.arguments.empty() && !did_you_mean(call.name, built_in_names()).empty()) refuse_unknown(call);
    return leaves_.unseen(call.text(), true);
  }

  static std::vector<std::string> built_in_names() {
    std::vector<std::string> names = rank_feature_names();
    names.insert(names.end(), {"attribute", "constant", "query"});
    return names;
  }

  [[noreturn]] void refuse_unknown(const Call& call) const {
    std::vector<std::string> names;
    for (const auto& [name, function] : scope_.profile.functions) names.push_back(name);
    names.append_range(built_in_names());
    std::string advice = did_you_mean(call.name, names);
    if (call.arguments.empty()) {
      const bool is_field = scope_.application != nullptr &&
                            scope_.application->schema(scope_.schema).fields.contains(call.name);
      if (is_field || advice.empty()) advice = text("; for a field, write attribute({})", call.name);
      if (scope_.profile.inputs.contains(call.name))
        advice = text("; for the input, write query({})", call.name);
      if (constant_named(call.name) != nullptr)
        advice = text("; for a constant in a file, write constant({})", call.name);
    }
    fail(ErrorKind::BadExpression,
         "'{}' is no rank feature, and no function that the profile has or inherits{}", call.name, advice);
  }

  ir::Pool& pool_;
  Scope scope_;
  Leaves leaves_;
  std::unordered_map<std::string, Expr> defined_;
  vespa::JavaReading java_;
  /// Each with how the Java evaluator holds the result of its text.
  std::map<Place, std::unordered_map<std::string, std::pair<Expr, vespa::JavaReading::Held>>> values_;
  std::vector<ir::Function> calls_;
  std::vector<ir::Call> models_;
  std::map<std::string, std::size_t> model_positions_;
  Place place_;
  /// How many functions are being read.
  std::size_t open_functions_ = 0;
  int depth_ = 0;
  /// After an error: whether it came from a name, and the last leaf before it whose type nothing declares.
  bool is_resolving_ = false;
  std::string taken_for_number_;
  std::size_t expanded_bytes_ = 0;
};

Resolver::Resolver(ir::Pool& pool, Scope scope) : names_(std::make_unique<Names>(pool, std::move(scope))) {}
Resolver::~Resolver() = default;

Expr Resolver::expression(std::string_view text) { return names_->expression(text); }
Expr Resolver::phase() { return names_->phase(); }
void Resolver::define(const std::string& name, Expr value) { names_->define(name, value); }
const std::vector<ir::Function>& Resolver::calls() const { return names_->calls(); }
const std::vector<ir::Call>& Resolver::models() const { return names_->models(); }
const Leaf* Resolver::leaf(Expr feature) const { return names_->leaves().find(feature); }
std::vector<const Leaf*> Resolver::leaves(std::span<const Expr> roots) const {
  return names_->leaves().under(roots);
}

}  // namespace onnx2expr::app

#include "rank_program.hpp"

#include <vespa/eval/eval/gbdt.h>
#include <vespa/eval/eval/llvm/compile_cache.h>
#include <vespa/eval/eval/make_tensor_function.h>
#include <vespa/eval/eval/node_types.h>
#include <vespa/eval/eval/optimize_tensor_function.h>
#include <vespa/eval/eval/tensor_function.h>
#include <vespa/eval/eval/vm_forest.h>
#include <vespa/searchlib/features/constant_feature.h>
#include <vespa/searchlib/features/onnx_feature.h>
#include <vespa/searchlib/features/queryfeature.h>
#include <vespa/searchlib/features/rankingexpressionfeature.h>
#include <vespa/searchlib/fef/blueprintfactory.h>
#include <vespa/searchlib/fef/matchdatalayout.h>
#include <vespa/searchlib/fef/rank_program.h>
#include <vespa/vespalib/util/classname.h>

#include <algorithm>
#include <chrono>
#include <numeric>
#include <set>

#include "environment.hpp"
#include "package/application.hpp"
#include "vespa/engines.hpp"

namespace onnx2expr::in_vespa {
namespace {

/// Overrides, while it lives, the engine that Vespa picks for the forests that it compiles.
class ForcedTreeEngine {
 public:
  explicit ForcedTreeEngine(TreeEngine engine) {
    if (engine == TreeEngine::Llvm) eval::gbdt::Optimize::best = eval::gbdt::Optimize::none;
    if (engine == TreeEngine::Vm) eval::gbdt::Optimize::best = eval::gbdt::VMForest::optimize_chain;
  }
  ~ForcedTreeEngine() { eval::gbdt::Optimize::best = usual_; }

 private:
  eval::gbdt::Optimize::Chain usual_ = eval::gbdt::Optimize::best;
};

void list_instructions(const eval::TensorFunction& node, std::vector<std::string>& names) {
  std::vector<eval::TensorFunction::Child::CREF> children;
  node.push_children(children);
  for (const auto& child : children) list_instructions(child.get().get(), names);
  const std::string name = vespalib::getClassName(node);
  if (!name.ends_with("::Inject")) names.push_back(name.substr(name.rfind(':') + 1));
}

/// The mean of the fastest nine tenths, which leaves out the samples that were interrupted.
double trimmed_mean(std::vector<double> samples) {
  std::ranges::sort(samples);
  samples.resize(samples.size() - samples.size() / 10);
  return std::reduce(samples.begin(), samples.end()) / static_cast<double>(samples.size());
}

template <typename Work>
double nanoseconds_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

std::size_t cells_in(const std::string& type) {
  const auto parsed = eval::ValueType::from_spec(type);
  if (parsed.is_error()) throw std::runtime_error("not a type: " + type);
  return parsed.dense_subspace_size();
}

std::size_t document_count(std::size_t cells) {
  constexpr std::size_t kMostDocuments = 4096;
  constexpr std::size_t kFewestDocuments = 16;
  constexpr std::size_t kMostCells = 1 << 17;
  return std::bit_floor(
      std::clamp(kMostCells / std::max<std::size_t>(cells, 1), kFewestDocuments, kMostDocuments));
}

struct RankProgram::State {
  explicit State(const ProfileConfig& config) : index(config) {}

  const fef::BlueprintResolver::ExecutorSpecList& specs() const { return resolver->getExecutorSpecs(); }
  std::vector<std::string> instructions(std::size_t executor) const;

  /// An id for this document that no executor has seen, since each remembers its last result.
  std::uint32_t fresh_id(std::size_t document) {
    next_id = ((next_id / documents) + 1) * documents + static_cast<std::uint32_t>(document);
    return next_id++;
  }

  IndexEnvironment index;
  Columns columns;
  std::uint32_t documents = 1;  ///< A power of two, and a multiple of each column's length.
  std::vector<fef::Properties> queries;
  std::vector<std::string> results;
  fef::BlueprintFactory factory;
  fef::BlueprintResolver::SP resolver;
  fef::MatchData::UP match_data = fef::MatchDataLayout().createMatchData();

  std::unique_ptr<QueryEnvironment> query;
  std::unique_ptr<fef::RankProgram> program;
  std::uint32_t next_id = 2;  ///< Vespa runs the query's functions as document 1.
};

std::vector<std::string> RankProgram::State::instructions(std::size_t executor) const {
  const auto& spec = specs()[executor];
  const std::string engine = program->get_executor(executor).getClassName();
  if (spec.blueprint->getBaseName() == "onnx") return {"ONNX Runtime"};
  if (spec.blueprint->getBaseName() != "rankingExpression") return {};
  if (engine.contains("FastForest")) return {"FastForest"};

  const auto script = index.getProperties().lookup(spec.blueprint->getName(), "rankingScript");
  const auto function = eval::Function::parse(script.get(), FeatureNameExtractor());
  if (engine.contains("Compiled")) {
    const auto passing = engine.contains("Lazy") ? eval::PassParams::LAZY : eval::PassParams::ARRAY;
    return {eval::CompileCache::compile(*function, passing)->get().get_forests().empty() ? "LLVM" : "TreeVM"};
  }

  std::vector<eval::ValueType> types;
  for (const auto& input : spec.inputs) {
    const auto& type = specs()[input.executor].output_types[input.output];
    types.push_back(type.is_object() ? type.type() : eval::ValueType::double_type());
  }
  vespalib::Stash stash;
  const eval::NodeTypes node_types(*function, types);
  const auto& plain = make_tensor_function(values(), function->root(), node_types, stash);
  const eval::TensorFunction& optimized = optimize_tensor_function(values(), plain, stash);
  std::vector<eval::TensorFunction::Child::CREF> children;
  optimized.push_children(children);
  // The last branch of such a function is for Java.
  const bool has_two_texts = script.get().starts_with("if(") && !spec.inputs.empty() &&
                             function->param_name(0).contains(vespa::kContentNodeHint);
  std::vector<std::string> names;
  list_instructions(has_two_texts ? children[1].get().get() : optimized, names);
  if (names.empty()) names.emplace_back("Inject");
  return names;
}

RankProgram::RankProgram(const ProfileConfig& config, const std::vector<std::string>& results,
                         TreeEngine trees) {
  ProfileConfig effective = config;
  if (trees != TreeEngine::AsDeployed) effective.properties.erase(package::kFastForestProperty);
  state_ = std::make_unique<State>(effective);
  State& state = *state_;

  state.queries.resize(1);
  for (const auto& [name, feature] : config.features) {
    if (is_query(name)) {
      state.queries.resize(std::max(state.queries.size(), feature.values.size()));
    } else {
      const Column& column = state.columns.try_emplace(name, feature).first->second;
      state.documents = std::max(state.documents, static_cast<std::uint32_t>(column.mask + 1));
    }
  }
  for (const auto& [name, feature] : config.features) {
    if (!is_query(name)) continue;
    for (std::size_t i = 0; i < state.queries.size(); ++i) {
      state.queries[i].add(name, to_query_property(feature, i % feature.values.size()));
    }
  }

  state.factory.addPrototype(std::make_shared<search::features::RankingExpressionBlueprint>());
  state.factory.addPrototype(std::make_shared<search::features::ConstantBlueprint>());
  state.factory.addPrototype(std::make_shared<search::features::QueryBlueprint>());
  state.factory.addPrototype(std::make_shared<search::features::OnnxBlueprint>("onnx"));
  std::set<std::string> kinds;
  for (const auto& [name, column] : state.columns) kinds.insert(name.substr(0, name.find('(')));
  for (const std::string& kind : kinds)
    state.factory.addPrototype(std::make_shared<ColumnBlueprint>(kind, state.columns));

  state.resolver = std::make_shared<fef::BlueprintResolver>(state.factory, state.index);
  for (const auto& name : results)
    state.resolver->addSeed(state.results.emplace_back(function_feature(name)));
  const ForcedTreeEngine forced(trees);
  if (!state.resolver->compile()) {
    std::string message = "Vespa rejects the profile";
    for (const auto& warning : state.resolver->getWarnings()) message += "\n" + warning;
    throw std::runtime_error(message);
  }
  start_query();
}

RankProgram::~RankProgram() = default;

void RankProgram::start_query(std::size_t query) {
  State& state = *state_;
  state.program.reset();
  state.query = std::make_unique<QueryEnvironment>(state.index, state.queries[query % state.queries.size()]);
  for (const auto& spec : state.specs())
    spec.blueprint->prepareSharedState(*state.query, state.query->getObjectStore());
  state.program = std::make_unique<fef::RankProgram>(state.resolver);
  state.program->setup(*state.match_data, *state.query);
}

std::map<std::string, Value> RankProgram::evaluate(std::size_t document) {
  const std::uint32_t id = state_->fresh_id(document);
  const fef::FeatureResolver seeds = state_->program->get_seeds(false);
  std::map<std::string, Value> by_name;
  for (std::size_t i = 0; i < seeds.num_features(); ++i) {
    const fef::LazyValue seed = seeds.resolve(i);
    by_name[argument_of(seeds.name_of(i))] =
        seeds.is_object(i) ? from_vespa(seed.as_object(id).get()) : Value{"double", {seed.as_number(id)}};
  }
  return by_name;
}

void RankProgram::rank(std::size_t count, std::size_t result) {
  const auto seed = state_->resolver->getSeedMap().at(state_->results.at(result));
  auto& executor = const_cast<fef::FeatureExecutor&>(state_->program->get_executor(seed.executor));
  std::uint32_t id = state_->next_id;
  for (std::size_t i = 0; i < count; ++i) executor.lazy_execute(id++);
  state_->next_id = id;
}

std::vector<FunctionCost> RankProgram::plan() const {
  const fef::FeatureResolver features = state_->program->get_all_features(false);
  const auto& feature_map = state_->resolver->getFeatureMap();
  std::vector<FunctionCost> costs(state_->specs().size());
  for (std::size_t i = 0; i < features.num_features(); ++i) {
    costs[feature_map.at(features.name_of(i)).executor].per_query = features.resolve(i).is_const();
  }
  for (std::size_t i = 0; i < costs.size(); ++i) {
    const fef::Blueprint& blueprint = *state_->specs()[i].blueprint;
    const bool is_function = blueprint.getBaseName() == "rankingExpression";
    costs[i].name = is_function ? argument_of(blueprint.getName()) : blueprint.getName();
    costs[i].instructions = state_->instructions(i);
  }
  return costs;
}

std::vector<FunctionCost> RankProgram::profile(std::size_t rounds) {
  std::vector<FunctionCost> costs = plan();
  std::vector<std::vector<double>> samples(costs.size());
  std::vector<double> clock_samples;
  // In dependency order each executor finds its inputs ready, so the time is its own.
  for (std::size_t round = 0; round < rounds; ++round) {
    const std::uint32_t id = state_->next_id++;
    clock_samples.push_back(nanoseconds_of([] {}));
    for (std::size_t i = 0; i < costs.size(); ++i) {
      auto& executor = const_cast<fef::FeatureExecutor&>(state_->program->get_executor(i));
      samples[i].push_back(nanoseconds_of([&] { executor.lazy_execute(id); }));
    }
  }
  const double clock_cost = trimmed_mean(clock_samples);
  for (std::size_t i = 0; i < costs.size(); ++i) {
    costs[i].nanoseconds = std::max(0.0, trimmed_mean(samples[i]) - clock_cost);
  }
  return costs;
}

}  // namespace onnx2expr::in_vespa

// What a content node supplies to the rank framework: rank properties, constants, attributes and the query.
// A part of rank_program.cpp; no other file includes Vespa's headers.
#pragma once

#include <vespa/eval/eval/fast_value.h>
#include <vespa/eval/eval/function.h>
#include <vespa/eval/eval/value_cache/constant_tensor_loader.h>
#include <vespa/eval/eval/value_codec.h>
#include <vespa/searchlib/features/rankingexpression/feature_name_extractor.h>
#include <vespa/searchlib/fef/blueprint.h>
#include <vespa/searchlib/fef/iqueryenvironment.h>
#include <vespa/searchlib/fef/onnx_model.h>
#include <vespa/searchlib/fef/properties.h>
#include <vespa/searchlib/fef/tablemanager.h>
#include <vespa/searchlib/tensor/fast_value_view.h>
#include <vespa/vespalib/objects/nbostream.h>
#include <vespa/vespalib/util/stash.h>

#include <algorithm>
#include <bit>
#include <format>
#include <span>
#include <stdexcept>

#include "rank_program.hpp"

namespace onnx2expr::in_vespa {

namespace eval = vespalib::eval;
namespace fef = search::fef;
using search::features::rankingexpression::FeatureNameExtractor;

inline const eval::ValueBuilderFactory& values() { return eval::FastValueBuilderFactory::get(); }

inline std::string function_feature(const std::string& name) { return "rankingExpression(" + name + ")"; }

inline bool is_query(const std::string& feature) { return feature.starts_with("query("); }

/// The x of `feature(x)`.
inline std::string argument_of(const std::string& feature) {
  const std::size_t open = feature.find('(');
  return feature.substr(open + 1, feature.size() - open - 2);
}

struct MakeValue {
  template <typename Cell>
  static eval::Value::UP invoke(const eval::ValueType& type, std::span<const double> cells,
                                std::span<const std::string> labels) {
    const std::size_t width = type.count_mapped_dimensions();
    const std::size_t row_size = type.dense_subspace_size();
    const std::size_t rows = cells.size() / row_size;
    auto builder = values().create_value_builder<Cell>(type, width, row_size, rows);
    std::vector<std::string_view> address(width);
    for (std::size_t row = 0; row < rows; ++row) {
      std::ranges::copy(labels.subspan(row * width, width), address.begin());
      std::ranges::transform(cells.subspan(row * row_size, row_size), builder->add_subspace(address).begin(),
                             [](double x) { return static_cast<Cell>(x); });
    }
    return builder->build(std::move(builder));
  }
};

struct ReadCells {
  template <typename Cell>
  static std::vector<double> invoke(const eval::Value& value) {
    const auto cells = value.cells().typify<Cell>();
    return {cells.begin(), cells.end()};
  }
};

inline eval::Value::UP make_value(const eval::ValueType& type, std::span<const double> cells,
                                  std::span<const std::string> labels) {
  return vespalib::typify_invoke<1, eval::TypifyCellType, MakeValue>(type.cell_type(), type, cells, labels);
}

/// One of a feature's values.
inline eval::Value::UP to_vespa(const Feature& feature, std::size_t which) {
  const auto type = eval::ValueType::from_spec(feature.type);
  const std::vector<double>& cells = feature.values[which];
  std::span<const std::string> labels;
  if (!feature.labels.empty()) labels = feature.labels[which];
  const std::size_t width = type.count_mapped_dimensions();
  const std::size_t rows = width == 0 ? 1 : labels.size() / width;
  if (rows * cells_in(feature.type) != cells.size() || rows * width != labels.size()) {
    throw std::runtime_error(
        std::format("{} cells and {} labels do not make a {}", cells.size(), labels.size(), feature.type));
  }
  return make_value(type, cells, labels);
}

inline Value from_vespa(const eval::Value& value) {
  return {value.type().to_spec(),
          vespalib::typify_invoke<1, eval::TypifyCellType, ReadCells>(value.type().cell_type(), value)};
}

/// A query feature's value as it arrives from the container.
inline std::string to_query_property(const Feature& feature, std::size_t query) {
  if (feature.type == "double") return std::format("{}", feature.values[query].front());
  vespalib::nbostream stream;
  eval::encode_value(*to_vespa(feature, query), stream);
  return {stream.peek(), stream.size()};
}

/// Replaces whole feature names, as deployment does. Vespa's parser says where the names are.
inline std::string substitute(const std::string& expression,
                              const std::map<std::string, std::string>& replacements) {
  struct Locator : FeatureNameExtractor {
    mutable std::map<const char*, const char*> spans;
    void extract_symbol(const char* begin, const char* limit, const char*& end,
                        std::string& name) const override {
      FeatureNameExtractor::extract_symbol(begin, limit, end, name);
      spans[begin] = end;
    }
  } locator;
  eval::Function::parse(expression, locator);

  std::string result;
  const char* copied = expression.data();
  for (const auto& [begin, end] : locator.spans) {
    if (const auto found = replacements.find(std::string(begin, end)); found != replacements.end()) {
      result.append(copied, begin).append(found->second);
      copied = end;
    }
  }
  return result.append(copied, expression.data() + expression.size());
}

/// One document's array or weighted set.
struct Collection {
  Collection(std::vector<std::string> texts, std::vector<double> cells, Store store)
      : labels(std::move(texts)), weights(std::move(cells)) {
    if (store != Store::Integers) return;
    for (std::size_t i = 0; i < labels.size(); i += labels.size() / weights.size())
      keys.push_back(std::stoll(labels[i]));
  }

  std::vector<std::string> labels;
  std::vector<double> weights;
  std::vector<std::int64_t> keys;  ///< The first label of each row, if the field has integers.
};

/// One attribute's values. Their number is a power of two, so that finding a document's costs next to
/// nothing.
struct Column {
  explicit Column(const Feature& feature)
      : type(eval::ValueType::from_spec(feature.type)),
        mask(std::bit_ceil(feature.values.size()) - 1),
        store(feature.labels.empty() ? Store::FastSearch : feature.store) {
    for (std::size_t document = 0; document <= mask; ++document) {
      const std::size_t which = document % feature.values.size();
      if (type.is_double()) {
        numbers.push_back(feature.values[which].front());
      } else {
        tensors.push_back(to_vespa(feature, which));
      }
      if (store == Store::Strings || store == Store::Integers)
        collections.emplace_back(feature.labels[which], feature.values[which], store);
    }
  }

  eval::ValueType type;
  std::size_t mask;
  Store store;
  std::vector<double> numbers;
  std::vector<eval::Value::UP> tensors;
  std::vector<Collection> collections;
};
using Columns = std::map<std::string, Column>;

/// A feature of the document, served from memory in place of Vespa's attribute store.
class ColumnBlueprint : public fef::Blueprint {
 public:
  ColumnBlueprint(const std::string& name, const Columns& columns) : Blueprint(name), columns_(columns) {}

  void visitDumpFeatures(const fef::IIndexEnvironment&, fef::IDumpFeatureVisitor&) const override {}
  UP createInstance() const override { return std::make_unique<ColumnBlueprint>(getBaseName(), columns_); }

  using Blueprint::setup;
  bool setup(const fef::IIndexEnvironment&, const StringVector&) override {
    const auto found = columns_.find(getName());
    if (found == columns_.end()) return fail("no such attribute");
    column_ = &found->second;
    describeOutput(
        "value", "",
        column_->type.is_double() ? fef::FeatureType::number() : fef::FeatureType::object(column_->type));
    return true;
  }

  fef::FeatureExecutor& createExecutor(const fef::IQueryEnvironment&, vespalib::Stash& stash) const override {
    if (column_->store == Store::FastSearch) return stash.create<Executor>(*column_);
    if (column_->store == Store::Tensor) return stash.create<IndexingExecutor>(*column_);
    return stash.create<BuildingExecutor>(*column_);
  }

 private:
  struct Executor : fef::FeatureExecutor {
    explicit Executor(const Column& source) : column(source) {}
    void execute(std::uint32_t document) override {
      if (column.tensors.empty()) {
        outputs().set_number(0, column.numbers[document & column.mask]);
      } else {
        outputs().set_object(0, *column.tensors[document & column.mask]);
      }
    }
    const Column& column;
  };

  /// Indexes the stored labels with the class that Vespa's attribute uses.
  struct IndexingExecutor : Executor {
    using Executor::Executor;
    void execute(std::uint32_t document) override {
      const eval::Value& stored = *column.tensors[document & column.mask];
      const eval::FastAddrMap& map = static_cast<const eval::FastValueIndex&>(stored.index()).map;
      fetched = std::make_unique<search::tensor::FastValueView>(column.type, map.labels(), stored.cells(),
                                                                map.addr_size(), map.size());
      outputs().set_object(0, *fetched);
    }
    eval::Value::UP fetched;
  };

  /// Builds a tensor from texts, as the `tensorFrom...` features do.
  struct BuildingExecutor : Executor {
    using Executor::Executor;
    void execute(std::uint32_t document) override {
      const Collection& stored = column.collections[document & column.mask];
      labels = stored.labels;
      for (std::size_t row = 0; row < stored.keys.size(); ++row)
        labels[row * (labels.size() / stored.keys.size())] = std::to_string(stored.keys[row]);
      built = make_value(column.type, stored.weights, labels);
      outputs().set_object(0, *built);
    }
    std::vector<std::string> labels;
    eval::Value::UP built;
  };

  const Columns& columns_;
  const Column* column_ = nullptr;
};

class IndexEnvironment : public fef::IIndexEnvironment {
 public:
  explicit IndexEnvironment(const ProfileConfig& config) : files_(config.constants) {
    std::map<std::string, std::string> replacements = config.aliases;
    for (const auto& [name, expression] : config.functions) replacements[name] = function_feature(name);
    for (const auto& [name, expression] : config.functions) {
      properties_.add(function_feature(name) + ".rankingScript", substitute(expression, replacements));
    }
    for (const auto& [name, feature] : config.features) {
      if (is_query(name) && feature.type != "double") {
        properties_.add("vespa.type.query." + argument_of(name), feature.type);
      }
    }
    for (const auto& [name, model] : config.onnx_models) {
      auto& added = models_.try_emplace(name, name, model.file).first->second;
      for (const auto& [input, feature] : model.features)
        added.input_feature(input, substitute(feature, replacements));
      for (const auto& [output, suffix] : model.outputs) added.output_name(output, suffix);
      added.dry_run_on_setup(true).optimize_model(true);
    }
    for (const auto& [key, value] : config.properties) properties_.add(key, value);
  }

  const fef::Properties& getProperties() const override { return properties_; }

  eval::ConstantValue::UP getConstantValue(const std::string& name) const override {
    const auto found = files_.find("constant(" + name + ")");
    if (found == files_.end()) return nullptr;
    return eval::ConstantTensorLoader(values()).create(found->second.file, found->second.type);
  }

  const fef::OnnxModel* getOnnxModel(const std::string& name) const override {
    const auto found = models_.find(name);
    return found == models_.end() ? nullptr : &found->second;
  }

  std::uint32_t getNumFields() const override { return 0; }
  const fef::FieldInfo* getField(std::uint32_t) const override { return nullptr; }
  const fef::FieldInfo* getFieldByName(const std::string&) const override { return nullptr; }
  const fef::ITableManager& getTableManager() const override { return tables_; }
  FeatureMotivation getFeatureMotivation() const override { return RANK; }
  void hintFeatureMotivation(FeatureMotivation) const override {}
  std::string getRankingExpression(const std::string&) const override { return {}; }
  std::uint32_t getDistributionKey() const override { return 0; }

 private:
  fef::Properties properties_;
  fef::TableManager tables_;
  std::map<std::string, ProfileConfig::Constant> files_;
  std::map<std::string, fef::OnnxModel> models_;
};

class QueryEnvironment : public fef::IQueryEnvironment {
 public:
  QueryEnvironment(const IndexEnvironment& index, const fef::Properties& properties)
      : index_(index), properties_(properties) {}

  const fef::Properties& getProperties() const override { return properties_; }
  const fef::IIndexEnvironment& getIndexEnvironment() const override { return index_; }

  std::uint32_t getNumTerms() const override { return 0; }
  const fef::ITermData* getTerm(std::uint32_t) const override { return nullptr; }
  GeoLocationSpecPtrs getAllLocations() const override { return {}; }
  search::index::FieldLengthInfo get_field_length_info(const std::string&) const override { return {}; }
  std::uint32_t get_num_docs() const override { return 0; }
  const search::attribute::IAttributeContext& getAttributeContext() const override {
    throw std::logic_error("there is no attribute store");
  }

 private:
  const IndexEnvironment& index_;
  const fef::Properties& properties_;
};

}  // namespace onnx2expr::in_vespa

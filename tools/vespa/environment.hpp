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
#include <vespa/vespalib/objects/nbostream.h>
#include <vespa/vespalib/util/stash.h>

#include <algorithm>
#include <bit>
#include <format>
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

struct MakeDense {
  template <typename Cell>
  static eval::Value::UP invoke(const eval::ValueType& type, const std::vector<double>& cells) {
    auto builder = values().create_value_builder<Cell>(type);
    std::ranges::transform(cells, builder->add_subspace().begin(),
                           [](double x) { return static_cast<Cell>(x); });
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

inline eval::Value::UP to_vespa(const std::string& type_text, const std::vector<double>& cells) {
  const auto type = eval::ValueType::from_spec(type_text);
  if (cells_in(type_text) != cells.size()) {
    throw std::runtime_error(std::format("{} cells do not make a {}", cells.size(), type_text));
  }
  return vespalib::typify_invoke<1, eval::TypifyCellType, MakeDense>(type.cell_type(), type, cells);
}

inline Value from_vespa(const eval::Value& value) {
  return {value.type().to_spec(),
          vespalib::typify_invoke<1, eval::TypifyCellType, ReadCells>(value.type().cell_type(), value)};
}

/// A query feature's value as it arrives from the container.
inline std::string to_query_property(const std::string& type, const std::vector<double>& cells) {
  if (type == "double") return std::format("{}", cells.front());
  vespalib::nbostream stream;
  eval::encode_value(*to_vespa(type, cells), stream);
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

/// One attribute's values. Their number is a power of two, so that finding a document's costs next to
/// nothing.
struct Column {
  explicit Column(const Feature& feature)
      : type(eval::ValueType::from_spec(feature.type)), mask(std::bit_ceil(feature.values.size()) - 1) {
    for (std::size_t document = 0; document <= mask; ++document) {
      const auto& cells = feature.values[document % feature.values.size()];
      if (type.is_double()) {
        numbers.push_back(cells.front());
      } else {
        tensors.push_back(to_vespa(feature.type, cells));
      }
    }
  }

  eval::ValueType type;
  std::size_t mask;
  std::vector<double> numbers;
  std::vector<eval::Value::UP> tensors;
};
using Columns = std::map<std::string, Column>;

/// `attribute(name)`, served from memory in place of Vespa's attribute store.
class AttributeBlueprint : public fef::Blueprint {
 public:
  explicit AttributeBlueprint(const Columns& columns) : Blueprint("attribute"), columns_(columns) {}

  void visitDumpFeatures(const fef::IIndexEnvironment&, fef::IDumpFeatureVisitor&) const override {}
  UP createInstance() const override { return std::make_unique<AttributeBlueprint>(columns_); }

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
    return stash.create<Executor>(*column_);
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
      for (const auto& [input, feature] : model.features) added.input_feature(input, feature);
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

#include "package/manifest.hpp"

#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>

#include "app/constants/constants.hpp"
#include "io/message_json.hpp"
#include "manifest.pb.h"
#include "onnx2expr/escape.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr {
namespace {

using proto::Manifest;
using Strings = std::vector<std::string>;

constexpr std::string_view kStateless = "stateless";

/// A reader of format 1 looks for the score in the profile's phase, and one of format 2 takes every shape for
/// fixed and knows no parts. One of format 3 knows no stored fields.
std::uint32_t format_of(const Manifest& message) {
  if (!message.stored().empty()) return 4;
  if (std::ranges::any_of(message.inputs(), &Manifest::Input::has_length) || !message.parts().empty())
    return 3;
  return message.functions_only() && message.has_score() ? 2 : 1;
}

void add_all(const std::vector<std::string>& names, google::protobuf::RepeatedPtrField<std::string>* target) {
  for (const std::string& name : names) target->Add(as_utf8(name));
}

template <class List, class Source>
List list_of(const Source& source) {
  return {source.begin(), source.end()};
}

std::uint32_t as_size(std::int64_t size) {
  return static_cast<std::uint32_t>(std::clamp<std::int64_t>(size, 0, UINT32_MAX));
}

void write(const RankProfile::Mask& mask, Manifest::Mask& entry) {
  entry.set_onnx(as_utf8(mask.name));
  entry.set_element_type(to_string(mask.element_type));
  for (const std::int64_t size : mask.shape)
    entry.add_shape(as_size(is_variable(size) ? mask.padded_size : size));
  entry.set_axis(as_size(variable_axis(mask.shape)));
  entry.set_for_row(mask.for_row);
  entry.set_for_padding(mask.for_padding);
}

void write(const VariableLength& length, const Shape& shape, Manifest::Length& entry) {
  entry.set_axis(as_size(variable_axis(shape)));
  entry.set_group(as_size(kVariableSize - shape.at(entry.axis())));
  entry.set_name(as_utf8(length.name));
  entry.set_reads_labels(length.reads_labels);
  if (length.padded_size > 0) entry.set_padded_size(as_size(length.padded_size));
  entry.set_is_ordered(length.is_ordered);
  entry.set_shortest(as_size(length.shortest));
  if (length.longest) entry.set_longest(as_size(*length.longest));
}

void write(const RankProfile::Input& input, Manifest::Input& entry) {
  entry.set_onnx(as_utf8(input.onnx));
  if (input.features.size() == 1) {
    entry.set_feature(as_utf8(input.features.front()));
  } else {
    add_all(input.features, entry.mutable_features());
  }
  entry.set_type(input.type);
  entry.set_element_type(to_string(input.element_type));
  for (const std::int64_t size : input.shape) entry.add_shape(as_size(size));
  if (input.length) write(*input.length, input.shape, *entry.mutable_length());
  if (input.lowest && std::isfinite(*input.lowest)) entry.set_lowest(*input.lowest);
  if (input.highest && std::isfinite(*input.highest)) entry.set_highest(*input.highest);
}

void write(const RankProfile::Constant& constant, Manifest::Constant& entry) {
  entry.set_feature(constant.feature);
  entry.set_type(constant.type);
  if (constant.file.empty()) {
    entry.set_literal(constant.type + ":" +
                      app::encode_inline(ir::parse_type(constant.type), constant.value));
  } else {
    entry.set_file(constant.file);
  }
}

void write(const RankProfile::Function& function, Manifest::Function& entry) {
  entry.set_name(function.name);
  entry.set_type(function.type);
  entry.set_expression(as_utf8(function.expression));
  add_all(function.nodes, entry.mutable_nodes());
  if (!function.file.empty()) entry.set_file(function.file);
}

void write(const RankProfile::Part::Port& port, Manifest::Part::Port& entry) {
  entry.set_onnx(port.onnx);
  entry.set_feature(as_utf8(port.feature));
  entry.set_type(port.type);
}

void write(const RankProfile::Part& part, Manifest::Part& entry) {
  entry.set_name(part.name);
  entry.set_file(part.file);
  for (const RankProfile::Part::Port& input : part.inputs) write(input, *entry.add_inputs());
  for (const RankProfile::Part::Port& output : part.outputs) write(output, *entry.add_outputs());
  add_all(part.nodes, entry.mutable_nodes());
  entry.set_is_per_query(part.is_per_query);
  entry.set_nanoseconds(std::round(part.nanoseconds));
}

void write(const RankProfile::Stored& stored, Manifest::Stored& entry) {
  entry.set_field(stored.field);
  entry.set_type(stored.type);
  entry.set_expression(as_utf8(stored.expression));
}

void write(const RankProfile::Retrieval& retrieval, Manifest::Retrieval& entry) {
  entry.set_field(retrieval.field);
  entry.set_metric(retrieval.metric);
  entry.set_function(retrieval.function);
}

void write(const RankProfile::Output& output, Manifest::Output& entry) {
  entry.set_onnx(as_utf8(output.onnx));
  if (!output.function.empty()) entry.set_function(output.function);
  entry.mutable_shape()->Add(output.shape.begin(), output.shape.end());
  entry.set_element_type(to_string(output.element_type));
  add_all(output.labels, entry.mutable_labels());
}

void write(const Tensor& pin, Manifest::Options::Pin& entry) {
  entry.set_element_type(to_string(pin.element_type()));
  entry.mutable_shape()->Add(pin.shape().begin(), pin.shape().end());
  if (pin.element_type() == ElementType::String) {
    add_all(list_of<Strings>(pin.cells<std::string>()), entry.mutable_strings());
  } else if (is_floating(pin.element_type())) {
    for (const double cell : pin.to_doubles()) entry.add_numbers(cell);
  } else {
    const Tensor wide = pin.element_type() == ElementType::UInt64 ? pin : pin.cast(ElementType::Int64);
    for (const std::int64_t cell : wide.cells<std::int64_t>()) entry.add_integers(cell);
  }
}

void write(const TrainerOptions& trainer, Manifest::Options& options) {
  if (trainer.prediction != Prediction::Trainer) options.set_prediction(to_string(trainer.prediction));
  if (!trainer.objective.empty()) options.set_objective(as_utf8(trainer.objective));
  if (trainer.base_score) options.set_base_score(*trainer.base_score);
  if (trainer.missing) options.set_missing(*trainer.missing);
  add_all(trainer.categorical, options.mutable_categorical());
}

void write(const Recipe& recipe, Manifest& message) {
  if (!recipe.file.empty()) message.mutable_source()->set_file(as_utf8(recipe.file));
  if (!recipe.checksum.empty()) message.mutable_source()->set_checksum(recipe.checksum);
  Manifest::Options& options = *message.mutable_options();
  const ModelOptions& model = recipe.model;
  const auto for_input = [](auto* entry, const std::string& input) {
    entry->set_input(as_utf8(input));
    return entry;
  };
  for (const auto& [name, size] : model.dims) {
    Manifest::Options::Dimension& entry = *options.add_dims();
    entry.set_name(as_utf8(name));
    entry.set_size(size);
  }
  for (const auto& [name, shape] : model.shapes)
    for_input(options.add_shapes(), name)->mutable_sizes()->Add(shape.begin(), shape.end());
  for (const auto& [name, pin] : model.pins) write(pin, *for_input(options.add_pins(), name));
  add_all(recipe.large_pins, options.mutable_large_pins());
  for (const auto& [name, binding] : model.inputs) {
    Manifest::Options::Binding& entry = *for_input(options.add_inputs(), name);
    entry.set_feature(as_utf8(binding.feature));
    if (!binding.type.empty()) entry.set_type(as_utf8(binding.type));
  }
  for (const auto& [name, columns] : model.features)
    add_all(columns, for_input(options.add_features(), name)->mutable_features());
  if (!model.score.empty()) options.set_score(as_utf8(model.score));
  add_all(model.match_features, options.mutable_match_features());
  options.set_optimize(model.optimize);
  write(model.trainer, options);
  if (model.onnx == OnnxUse::Never) options.set_expressions_only(true);
  add_all(model.store, options.mutable_store());
  if (model.retrieve) options.set_retrieve(true);
  if (!recipe.schema.empty()) options.set_schema(recipe.schema);
  options.set_constants(to_string(recipe.constants));
}

/// The enumerator up to `last` that `to_string` gives this name.
template <class Enum>
Enum named(std::string_view name, Enum last, std::string_view what) {
  for (int number = 0; number <= static_cast<int>(last); ++number) {
    if (to_string(static_cast<Enum>(number)) == name) return static_cast<Enum>(number);
  }
  fail(ErrorKind::BadData, "{:?} is not {}", name, what);
}

ElementType element_type_named(std::string_view name) {
  return named(name, ElementType::String, "an element type");
}

/// Puts the group's variable size in place of the one that is written, which it returns.
std::int64_t make_variable(Shape& shape, std::uint32_t axis, const Manifest::Length& length) {
  if (axis >= shape.size()) fail(ErrorKind::BadData, "shape {} has no axis {}", to_string(shape), axis);
  return std::exchange(shape[axis], kVariableSize - length.group());
}

RankProfile::Mask read(const Manifest::Mask& entry, const Manifest::Length& length) {
  RankProfile::Mask mask{.name = entry.onnx(),
                         .element_type = element_type_named(entry.element_type()),
                         .shape = list_of<Shape>(entry.shape()),
                         .for_row = entry.for_row(),
                         .for_padding = entry.for_padding()};
  mask.padded_size = make_variable(mask.shape, entry.axis(), length);
  if (std::ranges::contains(mask.shape, 0)) fail(ErrorKind::BadData, "mask {:?} has no cells", mask.name);
  return mask;
}

VariableLength read(const Manifest::Length& entry) {
  return {.name = entry.name(),
          .reads_labels = entry.reads_labels(),
          .padded_size = entry.padded_size(),
          .is_ordered = entry.is_ordered(),
          .shortest = entry.shortest(),
          .longest = entry.has_longest() ? std::optional<std::int64_t>(entry.longest()) : std::nullopt};
}

RankProfile::Input read(const Manifest::Input& entry) {
  RankProfile::Input input{.onnx = entry.onnx(),
                           .features = list_of<std::vector<std::string>>(entry.features()),
                           .type = entry.type(),
                           .element_type = element_type_named(entry.element_type()),
                           .shape = list_of<Shape>(entry.shape())};
  if (entry.has_feature()) input.features = {entry.feature()};
  if (entry.has_lowest()) input.lowest = entry.lowest();
  if (entry.has_highest()) input.highest = entry.highest();
  if (entry.has_length()) {
    input.length = read(entry.length());
    make_variable(input.shape, entry.length().axis(), entry.length());
  }
  return input;
}

RankProfile::Part read(const Manifest::Part& entry) {
  RankProfile::Part part{.name = entry.name(),
                         .file = entry.file(),
                         .nodes = list_of<Strings>(entry.nodes()),
                         .is_per_query = entry.is_per_query(),
                         .nanoseconds = entry.nanoseconds()};
  for (const auto& port : entry.inputs()) part.inputs.emplace_back(port.onnx(), port.feature(), port.type());
  for (const auto& port : entry.outputs())
    part.outputs.emplace_back(port.onnx(), port.feature(), port.type());
  return part;
}

Tensor read(const Manifest::Options::Pin& entry) {
  const ElementType type = element_type_named(entry.element_type());
  const auto shape = list_of<Shape>(entry.shape());
  const auto whole = [&](const auto& cells) {
    if (cells.size() != cell_count(shape))
      fail(ErrorKind::BadData, "a pin of shape {} has {} cells", to_string(shape), cells.size());
    return std::vector(cells.begin(), cells.end());
  };
  if (type == ElementType::String) return Tensor::from_strings(shape, whole(entry.strings()));
  if (is_floating(type)) return Tensor::from_doubles(type, shape, whole(entry.numbers()));
  const auto integers = std::make_shared<const std::vector<std::int64_t>>(whole(entry.integers()));
  return type == ElementType::UInt64 ? Tensor::borrow(type, shape, integers->data(), integers)
                                     : Tensor::from_int64s(type, shape, *integers);
}

TrainerOptions read_trainer(const Manifest::Options& options) {
  TrainerOptions trainer{.objective = options.objective(),
                         .categorical = list_of<Strings>(options.categorical())};
  if (options.has_prediction())
    trainer.prediction = named(options.prediction(), Prediction::AsVespa, "a kind of prediction");
  if (options.has_base_score()) trainer.base_score = options.base_score();
  if (options.has_missing()) trainer.missing = options.missing();
  return trainer;
}

Recipe read(const Manifest::Source& source, const Manifest::Options& options) {
  Recipe recipe{.file = source.file(),
                .checksum = source.checksum(),
                .model = {.score = options.score(),
                          .match_features = list_of<Strings>(options.match_features()),
                          .optimize = options.optimize()},
                .large_pins = list_of<Strings>(options.large_pins()),
                .schema = options.schema(),
                .constants = named(options.constants(), ConstantFormat::Tbf, "a format of constants")};
  ModelOptions& model = recipe.model;
  model.trainer = read_trainer(options);
  model.store = list_of<Strings>(options.store());
  model.retrieve = options.retrieve();
  if (options.expressions_only()) model.onnx = OnnxUse::Never;
  for (const auto& dimension : options.dims()) model.dims[dimension.name()] = dimension.size();
  for (const auto& shape : options.shapes()) model.shapes[shape.input()] = list_of<Shape>(shape.sizes());
  for (const auto& pin : options.pins()) model.pins[pin.input()] = read(pin);
  for (const auto& bound : options.inputs()) model.inputs[bound.input()] = {bound.feature(), bound.type()};
  for (const auto& columns : options.features())
    model.features[columns.input()] = list_of<Strings>(columns.features());
  return recipe;
}

}  // namespace

std::string RankProfile::manifest() const {
  Manifest message;
  message.set_model(model);
  message.set_profile(name);
  if (!schema.empty()) message.set_schema(schema);
  if (!file.empty()) message.set_file(file);
  message.set_phase(stateless ? kStateless : to_string(phase));
  if (rerank_count > 0) message.set_rerank_count(static_cast<std::uint32_t>(rerank_count));
  add_all(inherits, message.mutable_inherits());
  for (const Input& input : inputs) write(input, *message.add_inputs());
  for (const Mask& mask : masks) {
    const auto first = std::ranges::find_if(inputs, [&](const Input& input) {
      return input.length && std::ranges::contains(mask.shape, std::ranges::min(input.shape));
    });
    // Without an input on its axis, the program does not read the mask.
    if (first != inputs.end())
      write(mask,
            *message.mutable_inputs(static_cast<int>(first - inputs.begin()))->mutable_length()->add_masks());
  }
  for (const Constant& constant : constants) write(constant, *message.add_constants());
  for (const Function& function : functions) write(function, *message.add_functions());
  for (const Part& part : parts) write(part, *message.add_parts());
  for (const Stored& field : stored) write(field, *message.add_stored());
  if (retrieval) write(*retrieval, *message.mutable_retrieval());
  for (const Output& output : outputs) write(output, *message.add_outputs());
  if (!score.empty()) message.set_score(score);
  add_all(match_features, message.mutable_match_features());
  message.mutable_properties()->insert(properties.begin(), properties.end());
  add_all(onnx_inputs, message.mutable_onnx_inputs());
  if (functions_only) message.set_functions_only(true);
  add_all(matched_inputs, message.mutable_matched_inputs());
  if (recipe) write(*recipe, message);
  message.set_format_version(format_of(message));

  return io::to_json(message);
}

std::string_view to_string(ConstantFormat format) {
  constexpr std::array<std::string_view, 3> kNames{"json", "lz4", "tbf"};
  return kNames[static_cast<std::size_t>(format)];
}

bool package::starts_like_manifest(std::string_view start) {
  return start.starts_with('{') && trimmed(start.substr(1)).starts_with(R"("format_version")");
}

RankProfile package::parse_manifest(std::string_view json) {
  Manifest message;
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  const absl::Status status = google::protobuf::util::JsonStringToMessage(json, &message, options);
  if (!status.ok()) fail(ErrorKind::BadData, "expected a manifest: {}", std::string(status.message()));
  if (message.format_version() != format_of(message)) {
    fail(ErrorKind::BadData, "expected a manifest of format {}, but found format {}; compile the model again",
         format_of(message), message.format_version());
  }

  const bool is_stateless = message.phase() == kStateless;
  RankProfile profile{.model = message.model(),
                      .name = message.profile(),
                      .inherits = list_of<Strings>(message.inherits()),
                      .phase = is_stateless ? Phase::First : named(message.phase(), Phase::Global, "a phase"),
                      .rerank_count = static_cast<int>(message.rerank_count()),
                      .stateless = is_stateless,
                      .schema = message.schema(),
                      .file = message.file(),
                      .onnx_inputs = list_of<Strings>(message.onnx_inputs()),
                      .score = message.score(),
                      .match_features = list_of<Strings>(message.match_features()),
                      .properties = list_of<std::map<std::string, std::string>>(message.properties())};
  profile.functions_only = message.functions_only();
  profile.matched_inputs = list_of<Strings>(message.matched_inputs());
  if (message.has_options()) profile.recipe = read(message.source(), message.options());
  for (const Manifest::Input& entry : message.inputs()) {
    profile.inputs.push_back(read(entry));
    for (const Manifest::Mask& mask : entry.length().masks())
      profile.masks.push_back(read(mask, entry.length()));
  }
  for (const Manifest::Constant& entry : message.constants())
    profile.constants.push_back({.feature = entry.feature(), .type = entry.type(), .file = entry.file()});
  for (const Manifest::Function& entry : message.functions()) {
    profile.functions.emplace_back(entry.name(), entry.type(), entry.expression(),
                                   list_of<Strings>(entry.nodes()), entry.file());
  }
  for (const Manifest::Part& entry : message.parts()) profile.parts.push_back(read(entry));
  for (const Manifest::Stored& entry : message.stored())
    profile.stored.emplace_back(entry.field(), entry.type(), entry.expression());
  if (const Manifest::Retrieval& entry = message.retrieval(); message.has_retrieval())
    profile.retrieval = {entry.field(), entry.metric(), entry.function()};
  for (const Manifest::Output& entry : message.outputs()) {
    profile.outputs.emplace_back(entry.onnx(), entry.function(), element_type_named(entry.element_type()),
                                 list_of<Shape>(entry.shape()), list_of<Strings>(entry.labels()));
  }
  return profile;
}

}  // namespace onnx2expr

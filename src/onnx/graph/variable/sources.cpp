#include "onnx/graph/variable/sources.hpp"

#include <algorithm>
#include <ranges>
#include <vector>

#include "tensor/cells.hpp"
#include "tensor/context.hpp"
#include "tensor/limits.hpp"

namespace onnx2expr::graph {
namespace {

using ir::Wrapper;

constexpr std::int64_t kOpen = -1;

/// With kOpen where neither the model nor the options give a size.
Shape known_shape(const load::ValueInfo& input, const ModelOptions& options) {
  if (options.shapes.contains(input.name)) return options.shapes.at(input.name);
  Shape shape;
  for (const auto& [size, symbol] : input.shape.value_or(std::vector<load::DeclaredSize>()))
    shape.push_back(size.value_or(options.dims.contains(symbol) ? options.dims.at(symbol) : kOpen));
  return shape;
}

/// Fills in the open sizes so that the axes other than `rows` hold one row. An open leading one may be a
/// batch.
bool fit_row(Shape& shape, int rows, const Shape& row) {
  std::vector<std::int64_t*> others;
  for (std::int64_t& size : shape) {
    if (&size != &shape[rows] && size != 1) others.push_back(&size);
  }
  if (rows > 0 && shape[0] == kOpen && (others.size() > row.size() || row.size() == 1)) {
    shape[0] = 1;
    others.erase(others.begin());
  }
  Shape sizes;
  for (std::int64_t* size : others) {
    if (*size == kOpen && others.size() == row.size()) *size = row[sizes.size()];
    sizes.push_back(*size);
  }
  return sizes == row ||
         (row.size() == 1 && !std::ranges::contains(sizes, kOpen) && cell_count(sizes) == row[0]);
}

/// The axis for rows of this shape: an open one after the first, or else the first, or else a fixed one.
std::optional<std::pair<int, Shape>> place_rows(const Shape& known, const Shape& row) {
  std::vector<int> axes(std::from_range, std::views::iota(0, static_cast<int>(known.size())));
  std::ranges::stable_sort(axes, {}, [&](int axis) { return std::pair(axis == 0, known[axis] != kOpen); });
  for (const int axis : axes) {
    Shape shape = known;
    // Where an inner axis is open, that is the one that was meant.
    if (axis > 0 && known[axis] != kOpen && std::ranges::contains(std::views::drop(known, 1), kOpen))
      continue;
    if (known[axis] != 0 && known[axis] != 1 && fit_row(shape, axis, row)) return std::pair(axis, shape);
  }
  return std::nullopt;
}

/// An input with no option reads the attribute of its own name.
Binding binding_of(const std::string& input, const ModelOptions& options, const ir::Declarations& declared) {
  if (options.pins.contains(input) || options.features.contains(input)) return {};
  Binding binding = options.inputs.contains(input) ? options.inputs.at(input) : Binding();
  if (binding.feature.empty()) binding.feature = text("attribute({})", input);
  if (binding.type.empty() && declared.contains(binding.feature))
    binding.type = declared.at(binding.feature).type;
  return binding;
}

class Finder {
 public:
  Finder(const ModelOptions& options, const ir::Declarations& declared)
      : options_(options), declared_(declared) {}

  void add_rows(const load::ValueInfo& input, ElementType element, const Binding& binding) {
    const auto [wrapper, feature] = ir::unwrapped(binding.feature);
    if (wrapper == Wrapper::Mask || wrapper == Wrapper::Padding) return;
    const bool is_collection = ir::is_collection(binding.type);
    if (!is_collection && !binding.type.contains('{')) {
      if (wrapper != Wrapper::None) refuse("that needs a mapped tensor, an array or a weighted set");
      return;
    }
    RowSource source{.feature = feature,
                     .type = is_collection ? ir::Type() : ir::parse_type(binding.type),
                     .uses_document = !declared_.contains(feature) || declared_.at(feature).uses_document,
                     .needs_no_mask = wrapper == Wrapper::Padded};
    if (source.type.mapped_part().rank() > 1)
      refuse("an input can take the rows of only one mapped dimension");
    place(input, source);
    if (is_collection) {
      read_collection(element, binding.type, source);
    } else {
      source.length.reads_labels = reads_labels(element, wrapper, source);
    }
    if (source.length.reads_labels && source.length.padded_size > 0)
      refuse(
          "labels have no order, so they cannot fill a fixed size. Export the model with a symbolic length, "
          "or use an array");
    sources_.rows.emplace(input.name, std::move(source));
  }

  void add_mask(const load::ValueInfo& input, const Binding& binding) {
    const auto [wrapper, rows] = ir::unwrapped(binding.feature);
    if (wrapper != Wrapper::Mask && wrapper != Wrapper::Padding) return;
    if (!sources_.rows.contains(rows))
      refuse(text("'{}' is no input that is bound to variable-length data", rows));
    std::optional<MaskSource> mask = as_mask(input, options_, rows, sources_.rows.at(rows));
    if (!mask) refuse(text("its shape does not have one cell for each row of '{}'", rows));
    mask->for_row = wrapper == Wrapper::Mask ? 1 : 0;
    sources_.masks.emplace(input.name, *mask);
  }

  const RowSources& sources() const { return sources_; }

 private:
  [[noreturn]] static void refuse(std::string_view reason) { fail(ErrorKind::BadOption, "{}", reason); }

  void place(const load::ValueInfo& input, RowSource& source) {
    const Shape row = without_ones(source.type.dense_part().shape());
    const Shape known = known_shape(input, options_);
    const auto place = place_rows(known, row);
    if (!place) {
      refuse(text(
          "its shape {} is not one axis beside rows of shape {}. Give the other sizes with --dim or --shape",
          to_string(known), to_string(row)));
    }
    std::tie(source.axis, source.shape) = *place;
    const bool has_symbol =
        input.shape && input.shape->size() == known.size() && !(*input.shape)[source.axis].symbol.empty();
    source.length.name = has_symbol ? (*input.shape)[source.axis].symbol : input.name;
    source.length.padded_size = std::max<std::int64_t>(known[source.axis], 0);
    if (source.length.padded_size > limits::kUnrolledSteps)
      fail(ErrorKind::Limit, "padding to {} rows is past the limit of {}", source.length.padded_size,
           limits::kUnrolledSteps);
    // Two inputs with one symbol may still differ in length, so only what the model does with them ties them.
    const std::int64_t next = kVariableSize - std::ssize(sizes_);
    source.shape[source.axis] = sizes_.try_emplace(source.feature, next).first->second;
  }

  static void read_collection(ElementType element, const std::string& type, RowSource& source) {
    const bool is_array = type.starts_with("array");
    const bool is_key = element == ElementType::String || is_integer(element);
    const bool has_strings = type.ends_with("<string>") || type.ends_with("<uri>");
    if ((is_key || is_array) && type.contains('<') && has_strings != (element == ElementType::String))
      refuse(text("the field's type is {}, and the input's is {}", type, to_string(element)));
    if (is_array && source.length.padded_size > 0) return;
    if (is_array && (!is_key || type.contains("<float") || type.ends_with("<double>"))) {
      refuse(
          text("Vespa makes no tensor of an array's fractions. Store them as a tensor such as "
               "tensor<float>(i{{}}), "
               "or give '{}' a fixed size with --dim or --shape, and the rows are padded to that",
               source.length.name));
    }
    source.length.reads_labels = is_key;
    source.type = ir::parse_type(is_array ? "tensor<float>(key{},position{})" : "tensor(key{})");
    source.feature = is_array ? text("tensorFromLabelsWithOffset({},key,position)", source.feature)
                              : text("tensorFromWeightedSet({},key)", source.feature);
  }

  bool reads_labels(ElementType element, Wrapper wrapper, const RowSource& source) const {
    const bool is_sparse = source.type.rank() == 1;
    const bool may_be_key = is_sparse && (element == ElementType::String || is_integer(element));
    const bool must_be_key = wrapper == Wrapper::Labels || element == ElementType::String;
    if (must_be_key && !may_be_key)
      refuse(
          "only an integer or string input can take labels, and only those of a tensor with one mapped "
          "dimension and no other");
    if (!may_be_key || (!must_be_key && wrapper != Wrapper::None)) return false;
    const auto is_same = [&](const Binding& other) {
      return ir::unwrapped(other.feature).inner == source.feature;
    };
    if (must_be_key || source.feature.starts_with("tensorFrom") ||
        std::ranges::count_if(std::views::values(options_.inputs), is_same) > 1)
      return true;
    refuse(
        text("its integers could be the labels or the cells of that tensor. Bind it to 'labels({0})' or to "
             "'cells({0})'",
             source.feature));
  }

  const ModelOptions& options_;
  const ir::Declarations& declared_;
  RowSources sources_;
  /// By feature.
  std::map<std::string, std::int64_t> sizes_;
};

}  // namespace

RowSources row_sources(const load::Graph& graph, const ModelOptions& options,
                       const ir::Declarations& declared) {
  Finder finder(options, declared);
  for (const bool masks : {false, true}) {
    for (const load::ValueInfo& input : graph.inputs) {
      const Binding binding = binding_of(input.name, options, declared);
      if (!input.element_type || binding.feature.empty()) continue;
      const ElementType element = *input.element_type;
      in_context([&] { return text("input '{}' is bound to {}", input.name, binding.feature); },
                 [&] { masks ? finder.add_mask(input, binding) : finder.add_rows(input, element, binding); });
    }
  }
  return finder.sources();
}

std::optional<MaskSource> as_mask(const load::ValueInfo& input, const ModelOptions& options,
                                  const std::string& rows, const RowSource& source) {
  auto place = place_rows(known_shape(input, options), {});
  if (!place) return std::nullopt;
  auto& [axis, shape] = *place;
  if (shape[axis] != kOpen && shape[axis] != source.length.padded_size) return std::nullopt;
  shape[axis] = source.shape[source.axis];
  return MaskSource{.rows = rows, .axis = axis, .shape = shape};
}

ModelOptions with_shapes_of(const RowSources& sources, ModelOptions options,
                            std::optional<std::int64_t> length) {
  const auto give = [&](const std::string& input, Shape shape, const RowSource& source) {
    std::int64_t& size = shape[variable_axis(shape)];
    size = source.length.padded_size > 0 ? source.length.padded_size : length.value_or(size);
    options.inputs.erase(input);
    options.shapes[input] = std::move(shape);
  };
  for (const auto& [input, source] : sources.rows) give(input, source.shape, source);
  for (const auto& [input, mask] : sources.masks) give(input, mask.shape, sources.rows.at(mask.rows));
  return options;
}

void settle_padding(RowSources& sources, ModelOptions& options) {
  for (const auto& [input, source] : sources.rows) {
    const auto is_its_mask = [&](const MaskSource& mask) {
      const RowSource& masked = sources.rows.at(mask.rows);
      return masked.length.padded_size == source.length.padded_size &&
             masked.uses_document == source.uses_document;
    };
    if (source.length.padded_size == 0 || source.needs_no_mask ||
        std::ranges::any_of(std::views::values(sources.masks), is_its_mask))
      continue;
    fail(ErrorKind::BadOption,
         "input '{0}' has the fixed size {1}, so shorter data needs padding, but no unbound input was found "
         "to mask it. Name one with "
         "--input 'NAME=mask({0})', or with padding({0}) if it is 1 for padding. If the model was trained on "
         "rows of zeros, bind '{0}' to 'padded({2})'",
         input, source.length.padded_size, source.feature);
  }
  options = with_shapes_of(sources, std::move(options));
  const auto is_array = [](const RowSource& source) { return source.type.is_scalar(); };
  for (const auto& [input, source] : sources.rows) {
    if (!is_array(source)) continue;
    for (std::int64_t row = 0; row < source.length.padded_size; ++row) {
      options.features[input].push_back(
          text("{},{})", source.feature.substr(0, source.feature.size() - 1), row));
      for (const auto& [name, mask] : sources.masks) {
        if (mask.rows == input)
          options.features[name].push_back(
              text("{}.count {} {}", source.feature, mask.for_row == 1 ? ">" : "<=", row));
      }
    }
  }
  std::erase_if(sources.masks, [&](const auto& mask) { return is_array(sources.rows.at(mask.second.rows)); });
  std::erase_if(sources.rows, [&](const auto& entry) { return is_array(entry.second); });
}

}  // namespace onnx2expr::graph

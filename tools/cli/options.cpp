#include "options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <utility>

namespace onnx2expr::cli {
namespace {

std::string trimmed(std::string_view text, std::string_view padding = " \t\r") {
  const std::size_t first = text.find_first_not_of(padding);
  if (first == std::string_view::npos) return "";
  return std::string(text.substr(first, text.find_last_not_of(padding) - first + 1));
}

/// Splits at the commas that are outside parentheses, as in "bm25(title),distance(field,v)".
Texts split_list(std::string_view text) {
  if (trimmed(text).empty()) return {};
  Texts items(1);
  int depth = 0;
  for (const char letter : text) {
    depth +=
        static_cast<int>(letter == '(' || letter == '{') - static_cast<int>(letter == ')' || letter == '}');
    if (letter == ',' && depth == 0) {
      items.emplace_back();
    } else {
      items.back() += letter;
    }
  }
  for (std::string& item : items) item = trimmed(item);
  return items;
}

/// Brackets, as in "[[1,2],[3,4]]", are allowed and mean nothing.
Texts split_values(std::string_view text) {
  Texts values = split_list(trimmed(text, "[] "));
  for (std::string& value : values) value = trimmed(value, "[] ");
  return values;
}

template <class Number>
std::optional<std::vector<Number>> numbers_in(const Texts& texts) {
  std::vector<Number> numbers;
  for (const std::string& text : texts) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), numbers.emplace_back());
    if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  }
  return numbers;
}

Shape sizes_in(const std::string& text, std::string_view option) {
  const std::optional<Shape> sizes = numbers_in<std::int64_t>(split_values(text));
  if (!sizes || std::ranges::any_of(*sizes, [](std::int64_t size) { return size < 0; })) {
    throw UsageError(
        fmt::format("{} expects whole numbers that are not negative, but got '{}'", option, text));
  }
  return *sizes;
}

Tensor pinned_value(const std::string& text) {
  if (text.starts_with('@')) return read_tensor(text.substr(1));
  Texts values = split_values(text);
  const Shape shape{std::ssize(values)};
  Texts digits = values;
  for (std::string& value : digits) {
    if (value == "true" || value == "false") value = value == "true" ? "1" : "0";
  }
  if (const auto integers = numbers_in<std::int64_t>(digits))
    return Tensor::from_int64s(ElementType::Int64, shape, *integers);
  if (const auto numbers = numbers_in<double>(digits))
    return Tensor::from_doubles(ElementType::Double, shape, *numbers);
  return Tensor::from_strings(shape, std::move(values));
}

/// Any expression, perhaps with a type at its end: "attribute(v):tensor<bfloat16>(x[384])".
Binding binding_in(const std::string& text) {
  for (const std::string_view type : {":array", ":weightedset"}) {
    const std::size_t start = text.rfind(type);
    if (start != std::string::npos && (text.ends_with(type) || text.ends_with('>')))
      return {.feature = text.substr(0, start), .type = text.substr(start + 1)};
  }
  // No expression ends in a type, since cells or a body follow each of its own.
  for (const std::string_view word : {"tensor<", "tensor(", "double"}) {
    const std::size_t start = text.rfind(word);
    if (start == std::string::npos || start == 0 || (text[start - 1] != ':' && text[start - 1] != ' '))
      continue;
    const std::string type = text.substr(start);
    if (type == "double" || (word != "double" && type.find(')') + 1 == type.size()))
      return {.feature = trimmed(text.substr(0, start), ": "), .type = type};
  }
  return {.feature = text};
}

/// A list, or "@FILE" for a file with an item on each line.
Texts list_in(const std::string& text) {
  if (!text.starts_with('@')) return split_list(text);
  const std::string path = text.substr(1);
  std::ifstream file(path);
  Texts items;
  for (std::string line; std::getline(file, line);) {
    constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
    if (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
    if (line.contains('\0'))
      throw Error(
          ErrorKind::BadOption,
          fmt::format("{}: expected UTF-8 text, but found UTF-16 or binary data; save it as UTF-8", path));
    line = trimmed(line);
    if (!line.empty() && !line.starts_with('#')) items.push_back(line);
  }
  if (!file.eof()) throw Error(ErrorKind::Io, fmt::format("{}: cannot read this list", path));
  return items;
}

std::optional<OnnxUse> onnx_use(const Arguments& arguments) {
  const bool is_compile = arguments.command == "compile";
  if (is_compile && arguments.output.empty()) {
    if (arguments.onnx == "auto") throw UsageError("a part for onnx() is a file of its own; add -o DIR");
    return OnnxUse::Never;
  }
  if (arguments.onnx == "never") return OnnxUse::Never;
  // A package may have recorded another choice, and our own evaluator is the faster way to `eval` a model.
  return arguments.onnx.empty() && (is_compile || arguments.command == "eval") ? std::nullopt
                                                                               : std::optional(OnnxUse::Auto);
}

ModelOptions model_options(const Arguments& arguments) {
  ModelOptions options{.score = arguments.score,
                       .match_features = arguments.match_features,
                       .optimize = arguments.optimization > 0,
                       .onnx = onnx_use(arguments),
                       .trainer = arguments.trainer,
                       .store = arguments.store,
                       .retrieve = arguments.retrieve};
  if (arguments.raw || arguments.as_vespa)
    options.trainer.prediction = arguments.raw ? Prediction::Raw : Prediction::AsVespa;
  options.dims = sizes_by_name(arguments.dims, "--dim");
  for (const auto& [name, text] : assignments(arguments.shapes, "--shape", "INPUT=1,50"))
    options.shapes[name] = sizes_in(text, "--shape");
  for (const auto& [name, text] : assignments(arguments.pins, "--pin", "INPUT=2,3 or INPUT=@FILE"))
    options.pins[name] = pinned_value(text);
  for (const auto& [name, text] : assignments(arguments.inputs, "--input", "INPUT=FEATURE"))
    options.inputs[name] = binding_in(trimmed(text));
  for (const auto& [name, text] : assignments(arguments.features, "--features", "INPUT=@FILE"))
    options.features[name] = list_in(text);
  return options;
}

}  // namespace

std::map<std::string, std::string> assignments(const Texts& texts, std::string_view option,
                                               std::string_view form) {
  std::map<std::string, std::string> values;
  for (const std::string& text : texts) {
    const std::size_t equals = text.find('=');
    if (equals == 0 || equals == std::string::npos)
      throw UsageError(fmt::format("{} expects {}, but got '{}'", option, form, text));
    if (!values.emplace(text.substr(0, equals), text.substr(equals + 1)).second) {
      throw UsageError(fmt::format("{} is given twice for '{}'", option, text.substr(0, equals)));
    }
  }
  return values;
}

std::optional<Phase> chosen_phase(const Arguments& arguments) {
  for (const Phase phase : {Phase::First, Phase::Second, Phase::Global}) {
    if (arguments.phase == to_string(phase)) return phase;
  }
  return std::nullopt;
}

std::map<std::string, std::int64_t> sizes_by_name(const Texts& texts, const char* option) {
  std::map<std::string, std::int64_t> by_name;
  for (const auto& [name, text] : assignments(texts, option, "NAME=N")) {
    const Shape sizes = sizes_in(text, option);
    if (sizes.size() != 1)
      throw UsageError(fmt::format("{} expects one size for '{}', but got '{}'", option, name, text));
    by_name[name] = sizes.front();
  }
  return by_name;
}

CompileOptions compile_options(const Arguments& arguments) {
  return {.model = model_options(arguments),
          .profile = {.name = arguments.name,
                      .phase = chosen_phase(arguments).value_or(Phase::First),
                      .rerank_count = arguments.rerank_count,
                      .inherits = arguments.inherits,
                      .stateless = arguments.stateless,
                      .functions_only = arguments.functions_only,
                      .match_inputs = arguments.match_inputs},
          .verify = arguments.command == "compile" && !arguments.no_verify,
          .limits_time = arguments.command == "compile"};
}

PackageOptions package_options(const Arguments& arguments) {
  const std::map<std::string, ConstantFormat> formats{{"", ConstantFormat::Json},
                                                      {"json", ConstantFormat::Json},
                                                      {"lz4", ConstantFormat::JsonLz4},
                                                      {"tbf", ConstantFormat::Tbf}};
  PackageOptions options{.directory = arguments.output,
                         .schema = arguments.schema,
                         .constants = formats.at(arguments.constants),
                         .forget = arguments.forget};
  // The library takes a default for an option that was not given.
  if (arguments.phase == "first") options.forget.emplace_back("phase");
  if (arguments.constants == "json") options.forget.emplace_back("constants");
  return options;
}

MigrateOptions migrate_options(const Arguments& arguments) {
  return {.onnx = onnx_use(arguments).value(),
          .constants = package_options(arguments).constants,
          .leave = arguments.leave};
}

DataOptions data_options(const Arguments& arguments) {
  DataOptions options{.paths = arguments.data,
                      .expect = arguments.expect,
                      .id = arguments.id,
                      .decimal_comma = arguments.decimal_comma,
                      .no_header = arguments.no_header};
  for (const auto& [name, text] : assignments(arguments.columns, "--columns", "NAME=A,B,C or NAME=@FILE"))
    options.columns[name] = list_in(text);
  Texts named;
  for (const std::string& text : arguments.query) {
    if (!text.starts_with('@')) {
      named.push_back(text);
    } else if (!std::exchange(options.query_file, text.substr(1)).empty()) {
      throw UsageError("--query takes only one query body");
    }
  }
  for (const auto& [name, text] : assignments(named, "--query", "NAME=1,2 or NAME=@FILE or @FILE")) {
    // As text, since only the library knows whether the input takes numbers or categories.
    const Texts values = split_values(text);
    options.query[name] = text.starts_with('@') ? read_tensor(text.substr(1))
                                                : Tensor::from_strings({std::ssize(values)}, values);
  }
  return options;
}

}  // namespace onnx2expr::cli

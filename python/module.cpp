// onnx2expr._core: the public C++ API, one to one. The Python files beside it give it Python's manners.
#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>

#include "arrays.hpp"
#include "feed.hpp"
#include "migration.hpp"
#include "onnx2expr/escape.hpp"
#include "onnx2expr/onnx2expr.hpp"

namespace onnx2expr::python {
namespace {

namespace nb = nanobind;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

/// In the order of ErrorKind.
constexpr std::array kErrorNames{"BadModelError",      "UnsupportedError", "BadOptionError", "BadDataError",
                                 "BadExpressionError", "LimitError",       "IoError",        "MismatchError"};

void raise_as_python(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("onnx2expr._errors")
                                .attr(kErrorNames.at(static_cast<std::size_t>(error.kind())));
    PyErr_SetString(type.ptr(), printable(error.what()).c_str());
  }
}

/// A program keeps its pins, so they must not borrow from the caller's arrays.
Tensor owned(const Tensor& tensor) {
  if (tensor.element_type() == ElementType::Ragged || !tensor.labels().empty())
    throw Error(ErrorKind::BadData, "expected an array of real numbers or of strings for each pin");
  if (tensor.element_type() == ElementType::String) return tensor;
  Tensor copy(tensor.element_type(), tensor.shape());
  std::ranges::copy(tensor.bytes(), copy.mutable_bytes().begin());
  return copy;
}

template <class Value>
Value take(const nb::dict& options, const char* name) {
  Value value{};
  if (!nb::try_cast(options[name], value)) {
    throw nb::type_error(("the option '" + std::string(name) + "' has the wrong type").c_str());
  }
  return value;
}

using ColumnChoices = decltype(DataOptions::columns);

DataOptions data_options(const nb::dict& given, BorrowedTensors& borrowed) {
  return {.paths = take<std::vector<std::string>>(given, "paths"),
          .query = borrowed.add_all(given["query"]),
          .query_file = take<std::string>(given, "query_file"),
          .expect = take<std::string>(given, "expect"),
          .columns = take<ColumnChoices>(given, "columns"),
          .no_header = take<bool>(given, "no_header")};
}

/// `predict` must outlive the result, which holds no reference and so can be copied without the GIL.
Trainer trainer_of(std::string name, nb::handle predict) {
  return {std::move(name), [predict](const NamedTensors& documents) {
            const nb::gil_scoped_acquire acquired;
            nb::dict columns;
            for (const auto& [input, values] : documents) columns[as_utf8(input).c_str()] = to_array(values);
            BorrowedTensors borrowed;
            return owned(borrowed.add(predict(columns)));
          }};
}

TrainerOptions trainer_options(const nb::dict& given) {
  TrainerOptions options{.objective = take<std::string>(given, "objective"),
                         .base_score = take<std::optional<double>>(given, "base_score"),
                         .missing = take<std::optional<double>>(given, "missing"),
                         .categorical = take<std::vector<std::string>>(given, "categorical")};
  if (take<bool>(given, "raw")) options.prediction = Prediction::Raw;
  if (take<bool>(given, "as_vespa")) options.prediction = Prediction::AsVespa;
  return options;
}

VerifyOptions verify_options(const nb::dict& given, BorrowedTensors& borrowed) {
  VerifyOptions options{.data = data_options(given, borrowed), .seed = take<std::uint64_t>(given, "seed")};
  if (given.contains("trainer"))
    options.trainer = trainer_of(take<std::string>(given, "trainer"), given["predict"]);
  const nb::handle values = given["values"];
  if (nb::isinstance<nb::dict>(values)) {
    options.inputs = borrowed.add_all(nb::borrow<nb::dict>(values));
  } else {
    options.table = borrowed.add_table(values);
  }
  return options;
}

CompileOptions compile_options(const nb::dict& given, BorrowedTensors& borrowed) {
  CompileOptions options;
  ModelOptions& model = options.model;
  model.dims = take<decltype(model.dims)>(given, "dims");
  model.shapes = take<decltype(model.shapes)>(given, "shapes");
  model.features = take<decltype(model.features)>(given, "features");
  model.score = take<std::string>(given, "score");
  model.match_features = take<std::vector<std::string>>(given, "match_features");
  model.trainer = trainer_options(given);
  model.store = take<std::vector<std::string>>(given, "store");
  model.retrieve = take<bool>(given, "retrieve");
  model.optimize = take<bool>(given, "optimize");
  if (!given["onnx"].is_none()) model.onnx = take<OnnxUse>(given, "onnx");
  for (const auto& [name, pin] : borrowed.add_all(given["pins"])) model.pins[name] = owned(pin);
  using FeatureAndType = std::pair<std::string, std::string>;
  for (const auto& [name, binding] : take<std::map<std::string, FeatureAndType>>(given, "inputs")) {
    model.inputs[name] = {.feature = binding.first, .type = binding.second};
  }

  options.profile = {.name = take<std::string>(given, "name"),
                     .phase = take<Phase>(given, "phase"),
                     .rerank_count = take<int>(given, "rerank_count"),
                     .inherits = take<std::vector<std::string>>(given, "inherits"),
                     .stateless = take<bool>(given, "stateless"),
                     .functions_only = take<bool>(given, "functions_only"),
                     .match_inputs = take<bool>(given, "match_inputs")};
  options.verify = take<bool>(given, "verify");
  options.verify_on = verify_options(given["verify_on"], borrowed);
  return options;
}

Program compile_path(const std::string& path, const nb::dict& given) {
  BorrowedTensors borrowed;
  const CompileOptions options = compile_options(given, borrowed);
  const nb::gil_scoped_release released;
  return compile(path, options);
}

Program compile_model(const nb::bytes& model, const nb::dict& given) {
  BorrowedTensors borrowed;
  const CompileOptions options = compile_options(given, borrowed);
  std::string bytes(model.c_str(), model.size());
  const nb::gil_scoped_release released;
  return compile_bytes(std::move(bytes), options);
}

nb::dict categories_of(const nb::bytes& model, const std::vector<std::string>& categorical) {
  nb::dict by_feature;
  for (const auto& [feature, values] : category_values(
           {model.c_str(), model.size()}, {.prediction = Prediction::Raw, .categorical = categorical}))
    by_feature[as_utf8(feature).c_str()] = to_array(values);
  return by_feature;
}

/// `file`, unless it is empty, takes the place of the recorded one.
Program recompile_model(const std::string& directory, RecordedModel model, const std::string& file,
                        const nb::dict& given) {
  BorrowedTensors borrowed;
  const CompileOptions options{.verify = take<bool>(given, "verify"),
                               .verify_on = verify_options(given["verify_on"], borrowed)};
  if (!file.empty()) model.file = file;
  const nb::gil_scoped_release released;
  return recompile(directory, model, options);
}

nb::tuple outputs_and_scores(const RankProfile& profile, const Results& results) {
  nb::dict outputs;
  for (std::size_t i = 0; i < results.outputs.size(); ++i) {
    outputs[as_utf8(profile.outputs[i].onnx).c_str()] = to_array(results.outputs[i]);
  }
  return nb::make_tuple(outputs, profile.score.empty() ? nb::none() : to_array(results.scores));
}

/// `values` is a dict of arrays, or a table.
nb::tuple evaluate(const Program& program, nb::handle values, const nb::dict& query,
                   const ColumnChoices& columns, int threads) {
  BorrowedTensors borrowed;
  const DataOptions options{.query = borrowed.add_all(query), .columns = columns};
  const Results results = [&] {
    if (nb::isinstance<nb::dict>(values)) {
      const NamedTensors inputs = borrowed.add_all(nb::borrow<nb::dict>(values));
      const nb::gil_scoped_release released;
      return program.evaluate(inputs, options, threads);
    }
    const Table table = borrowed.add_table(values);
    const nb::gil_scoped_release released;
    return program.evaluate_table(table, options, threads);
  }();
  return outputs_and_scores(program.profile(), results);
}

nb::tuple evaluate_files(const Program& program, const nb::dict& given, int threads) {
  BorrowedTensors borrowed;
  DataOptions options = data_options(given, borrowed);
  options.id = take<std::string>(given, "id");
  options.decimal_comma = take<bool>(given, "decimal_comma");
  std::vector<std::string> notes;
  options.on_note = [&](const std::string& note) { notes.push_back(printable(note)); };
  Block all = [&] {
    const nb::gil_scoped_release released;
    std::vector<Block> blocks;
    program.evaluate(options, [&](const Block& block) { blocks.push_back(block); }, threads);
    return joined(program.profile(), blocks);
  }();
  for (std::string& id : all.ids) id = as_utf8(id);
  return nb::make_tuple(outputs_and_scores(program.profile(), all.results), all.ids, notes);
}

Report verify(const Program& program, const nb::dict& given) {
  BorrowedTensors borrowed;
  const VerifyOptions options = verify_options(given, borrowed);
  const nb::gil_scoped_release released;
  return program.verify(options);
}

nb::dict sample_inputs(const Program& program, std::int64_t documents, std::uint64_t seed) {
  nb::dict arrays;
  for (const auto& [name, tensor] : program.sample_inputs(documents, seed))
    arrays[as_utf8(name).c_str()] = to_array(tensor);
  return arrays;
}

/// In a frame, so that the page's styles stay out of the notebook.
nb::str notebook_picture(const Explanation& explanation) {
  const nb::object page = nb::module_::import_("html").attr("escape")(explanation.html());
  return nb::str(R"(<iframe srcdoc="{}" style="width:100%;height:640px;border:0"></iframe>)").format(page);
}

/// A `__repr__` from one of Python's format strings, in which the object is argument 0.
auto shown_as(const char* format) {
  return [format](nb::handle self) { return nb::str(format).format(self); };
}

std::vector<std::string> each(std::vector<std::string> texts, std::string (*change)(std::string_view)) {
  for (std::string& text : texts) text = change(text);
  return texts;
}

/// None stands for a length that varies.
nb::list fixed_sizes(const RankProfile::Input& input) {
  nb::list sizes;
  for (const std::int64_t size : input.shape) sizes.append(is_variable(size) ? nb::none() : nb::cast(size));
  return sizes;
}

void bind_profile(nb::module_& module) {
  using Input = RankProfile::Input;
  using Output = RankProfile::Output;
  using Source = RankProfile::Source;
  using Constant = RankProfile::Constant;
  using Function = RankProfile::Function;
  using Part = RankProfile::Part;
  nb::class_<Input>(module, "Input")
      .def_prop_ro("name", [](const Input& input) { return as_utf8(input.onnx); })
      .def_ro("features", &Input::features)
      .def_ro("type", &Input::type)
      .def_prop_ro("shape", fixed_sizes)
      .def("__repr__", shown_as("<Input {0.name!r} {0.shape} from {0.features}>"));
  nb::class_<Output>(module, "Output")
      .def_prop_ro("name", [](const Output& output) { return as_utf8(output.onnx); })
      .def_ro("function", &Output::function)
      .def_ro("shape", &Output::shape)
      .def_prop_ro("labels", [](const Output& output) { return each(output.labels, as_utf8); })
      .def("__repr__", shown_as("<Output {0.name!r} {0.shape} as {0.function}>"));
  nb::class_<Source>(module, "Field")
      .def_ro("name", &Source::name)
      .def_ro("type", &Source::type)
      .def_ro("is_index", &Source::is_index)
      .def_ro("wants_fast_search", &Source::wants_fast_search)
      .def_ro("distance_metric", &Source::distance_metric);
  nb::class_<Constant>(module, "Constant")
      .def_ro("feature", &Constant::feature)
      .def_ro("type", &Constant::type)
      .def_prop_ro("value", [](const Constant& constant) { return to_array(owned(constant.value)); })
      .def("__repr__", shown_as("<Constant {0.feature} {0.type}>"));
  nb::class_<Function>(module, "Function")
      .def_ro("name", &Function::name)
      .def_ro("type", &Function::type)
      .def_ro("expression", &Function::expression)
      .def_prop_ro("nodes", [](const Function& function) { return each(function.nodes, as_utf8); })
      .def("__repr__", shown_as("<Function {0.name} {0.type}>"));
  nb::class_<Part>(module, "Part")
      .def_ro("name", &Part::name)
      .def_ro("file", &Part::file)
      .def_ro("is_per_query", &Part::is_per_query)
      .def_prop_ro("nodes", [](const Part& part) { return each(part.nodes, as_utf8); })
      .def_prop_ro("model",
                   [](const Part& part) { return nb::bytes(part.bytes->data(), part.bytes->size()); })
      .def("__repr__", shown_as("<Part {0.name} in {0.file}>"));
  nb::class_<RankProfile>(module, "Profile")
      .def_ro("name", &RankProfile::name)
      .def_ro("score", &RankProfile::score)
      .def_ro("inputs", &RankProfile::inputs)
      .def_ro("outputs", &RankProfile::outputs)
      .def_ro("fields", &RankProfile::fields)
      .def_ro("constants", &RankProfile::constants)
      .def_ro("functions", &RankProfile::functions)
      .def_ro("parts", &RankProfile::parts)
      .def("placement", &RankProfile::placement)
      .def("text", &RankProfile::text, WithoutGil())
      .def("manifest", &RankProfile::manifest, WithoutGil());
}

void bind_program(nb::module_& module) {
  nb::class_<Explanation::Rule>(module, "Rule")
      .def_ro("stage", &Explanation::Rule::stage)
      .def_ro("name", &Explanation::Rule::name)
      .def_ro("count", &Explanation::Rule::count)
      .def_ro("saved", &Explanation::Rule::saved);
  nb::class_<Explanation>(module, "Explanation")
      .def_ro("rules", &Explanation::rules)
      .def_ro("caps", &Explanation::caps)
      .def_ro("per_document", &Explanation::per_document)
      .def_ro("per_query", &Explanation::per_query)
      .def_ro("at_feed", &Explanation::at_feed)
      .def_ro("stored_bytes", &Explanation::stored_bytes)
      .def_ro("onnx_per_document", &Explanation::onnx_per_document)
      .def_ro("constant_bytes", &Explanation::constant_bytes)
      .def("html", &Explanation::html)
      .def("__repr__", &Explanation::text)
      .def("_repr_html_", notebook_picture);
  nb::class_<Report>(module, "Report")
      .def_prop_ro("verified", [](const Report& report) { return report.verdict == Verdict::Verified; })
      .def("__bool__", [](const Report& report) { return report.verdict == Verdict::Verified; })
      .def_prop_ro("verdict", [](const Report& report) { return std::string(to_string(report.verdict)); })
      .def_ro("documents", &Report::documents)
      .def_ro("reference", &Report::reference)
      .def("json", &Report::json)
      .def("__repr__", [](const Report& report) { return printable(report.summary()); })
      .def("__str__", [](const Report& report) { return printable(report.text()); });
  nb::class_<Program>(module, "Program")
      .def_prop_ro("profile", &Program::profile)
      .def_prop_ro("notes", [](const Program& program) { return each(program.notes(), printable); })
      .def_prop_ro("verification", [](const Program& program) { return program.verification(); })
      .def("evaluate", evaluate)
      .def("evaluate_files", evaluate_files)
      .def(
          "explain",
          [](const Program& program, bool rules, std::map<std::string, std::int64_t> lengths) {
            return program.explain({.rules = rules, .lengths = std::move(lengths)});
          },
          WithoutGil())
      .def("verify", verify)
      .def("sample_inputs", sample_inputs)
      .def(
          "write",
          [](const Program& program, const std::string& directory, const std::string& schema,
             ConstantFormat constants, const std::vector<std::string>& forget) {
            return each(program.write({directory, schema, constants, forget}), printable);
          },
          WithoutGil());
}

}  // namespace

NB_MODULE(_core, module) {
  nb::register_exception_translator(raise_as_python);
  nb::enum_<Phase>(module, "Phase")
      .value("first", Phase::First)
      .value("second", Phase::Second)
      .value("global", Phase::Global);
  nb::enum_<ConstantFormat>(module, "ConstantFormat")
      .value("json", ConstantFormat::Json)
      .value("lz4", ConstantFormat::JsonLz4)
      .value("tbf", ConstantFormat::Tbf);
  nb::enum_<OnnxUse>(module, "OnnxUse").value("auto", OnnxUse::Auto).value("never", OnnxUse::Never);
  bind_profile(module);
  bind_program(module);
  bind_migration(module);
  bind_feed(module);
  module.def("compile_path", compile_path);
  module.def("compile_model", compile_model);
  module.def("category_values", categories_of);
  module.def("open_package", open_package, nb::arg(), nb::arg(), nb::arg().none(), WithoutGil());
  nb::class_<RecordedModel>(module, "RecordedModel")
      .def_ro("name", &RecordedModel::name)
      .def_ro("schema", &RecordedModel::schema)
      .def_ro("file", &RecordedModel::file)
      .def("__repr__", shown_as("<RecordedModel {0.name!r} in {0.schema!r} from {0.file!r}>"));
  module.def("recorded_models", recorded_models, WithoutGil());
  module.def("recompile", recompile_model);
  module.def("version", version);
}

}  // namespace onnx2expr::python

#include "migration.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "onnx2expr/escape.hpp"
#include "onnx2expr/migrate.hpp"

namespace onnx2expr::python {
namespace {

namespace nb = nanobind;

/// A message may quote bytes of a model that are no UTF-8.
auto shown(std::string MigratedModel::* field) {
  return [field](const MigratedModel& model) { return printable(model.*field); };
}

auto shown(std::vector<std::string> MigratedModel::* field) {
  return [field](const MigratedModel& model) {
    std::vector<std::string> texts = model.*field;
    for (std::string& text : texts) text = printable(text);
    return texts;
  };
}

}  // namespace

void bind_migration(nb::module_& module) {
  nb::class_<MigratedModel>(module, "MigratedModel")
      .def_prop_ro("model", shown(&MigratedModel::model))
      .def_prop_ro("file", shown(&MigratedModel::file))
      .def_prop_ro("schema", shown(&MigratedModel::schema))
      .def_prop_ro("profiles", shown(&MigratedModel::profiles))
      .def_ro("phase", &MigratedModel::phase)
      .def_ro("is_moved", &MigratedModel::is_moved)
      .def_prop_ro("reason", shown(&MigratedModel::reason))
      .def_ro("before", &MigratedModel::before)
      .def_ro("after", &MigratedModel::after)
      .def_ro("is_per_query", &MigratedModel::is_per_query)
      .def_prop_ro("verification", shown(&MigratedModel::verification))
      .def_prop_ro("departures", shown(&MigratedModel::departures))
      .def_prop_ro("notes", shown(&MigratedModel::notes))
      .def("__repr__", [](const MigratedModel& model) {
        return printable("<MigratedModel " + model.model + (model.is_moved ? ", moved>" : ", left>"));
      });
  nb::class_<Migration>(module, "Migration")
      .def_ro("models", &Migration::models)
      .def("__repr__", [](const Migration& migration) { return printable(migration.text()); });
  module.def(
      "migrate",
      [](const std::string& application, const std::string& directory, OnnxUse onnx, ConstantFormat constants,
         const std::vector<std::string>& leave) {
        return migrate(application, directory, {onnx, constants, leave});
      },
      nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace onnx2expr::python

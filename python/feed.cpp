#include "feed.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "onnx2expr/escape.hpp"
#include "onnx2expr/feed.hpp"

namespace onnx2expr::python {
namespace {

namespace nb = nanobind;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

nb::bytes prepare(const Feeder& feeder, const nb::bytes& documents, bool update, int threads) {
  const std::string_view given(documents.c_str(), documents.size());
  const std::string lines = [&] {
    const nb::gil_scoped_release released;
    return feeder.prepare(given, {.update = update, .threads = threads});
  }();
  return nb::bytes(lines.data(), lines.size());
}

FeedSummary write(const Feeder& feeder, const std::vector<std::string>& paths, const std::string& output,
                  bool update, int threads) {
  FeedSummary summary = feeder.write(paths, output, {.update = update, .threads = threads});
  for (std::string& note : summary.notes) note = printable(note);
  return summary;
}

}  // namespace

void bind_feed(nb::module_& module) {
  nb::class_<FeedSummary>(module, "FeedSummary")
      .def_ro("documents", &FeedSummary::documents)
      .def_ro("notes", &FeedSummary::notes)
      .def("__repr__", [](nb::handle self) {
        return nb::str("<FeedSummary of {0.documents} documents, notes={0.notes}>").format(self);
      });
  nb::class_<Feeder>(module, "Feeder")
      .def(nb::init<const std::string&, const std::string&>())
      .def("prepare", prepare)
      .def("write", write, WithoutGil());
  nb::class_<Retriever>(module, "Retriever")
      .def(nb::init<const std::string&, const std::string&>())
      .def("query", &Retriever::query, WithoutGil());
}

}  // namespace onnx2expr::python

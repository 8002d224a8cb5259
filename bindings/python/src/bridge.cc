#include "bridge.h"

#include <array>
#include <charconv>
#include <cmath>

#include "agentbox/live_files.h"
#include "agentbox/text.h"
#include "agentbox/version.h"

namespace agentbox::python {
namespace {

constexpr int kMaxDepth = 128;

void AppendText(std::string& out, py::handle text) {
  Py_ssize_t size = 0;
  const char* utf8 = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (utf8 != nullptr) {
    out += QuoteJson({utf8, static_cast<size_t>(size)});
    return;
  }
  // A lone surrogate, as in a command's undecodable output, is spelled out. An encoding of the
  // whole string would hide the rest of it from the redactor.
  PyErr_Clear();
  out += QuoteJson(text.attr("encode")("utf-8", "backslashreplace").cast<std::string>());
}

void AppendNumber(std::string& out, py::handle number) {
  const bool whole = PyLong_Check(number.ptr());
  const double value = whole ? PyLong_AsDouble(number.ptr()) : PyFloat_AS_DOUBLE(number.ptr());
  if (PyErr_Occurred() != nullptr) throw py::error_already_set();
  // RFC 8785 numbers are doubles. Rounding an ID without a word would falsify the record.
  if (!std::isfinite(value) || (whole && std::fabs(value) >= 0x1p53)) {
    Raise(absl::InvalidArgumentError("JSON cannot hold that number exactly; pass it as a string"));
  }
  std::array<char, 32> digits{};
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
}

void AppendJson(std::string& out, py::handle value, int depth) {
  if (depth > kMaxDepth)
    Raise(absl::InvalidArgumentError("the value is nested deeper than 128 levels"));
  PyObject* object = value.ptr();
  std::string_view separator;
  if (PyUnicode_Check(object)) {
    AppendText(out, value);
  } else if (object == Py_None) {
    out += "null";
  } else if (PyBool_Check(object)) {
    out += object == Py_True ? "true" : "false";
  } else if (PyLong_Check(object) || PyFloat_Check(object)) {
    AppendNumber(out, value);
  } else if (PyDict_Check(object)) {
    out += '{';
    for (const auto& [key, item] : py::reinterpret_borrow<py::dict>(value)) {
      if (!PyUnicode_Check(key.ptr()))
        throw py::type_error("the keys of a JSON object must be str");
      AppendText(out += std::exchange(separator, ","), key);
      AppendJson(out += ':', item, depth + 1);
    }
    out += '}';
  } else if (PyList_Check(object) || PyTuple_Check(object)) {
    out += '[';
    for (const py::handle item : value)
      AppendJson(out += std::exchange(separator, ","), item, depth + 1);
    out += ']';
  } else {
    throw py::type_error(std::string("JSON cannot hold a value of type ") +
                         Py_TYPE(object)->tp_name);
  }
}

}  // namespace

void Raise(const absl::Status& status) {
  const py::object error =
      py::module_::import("agentbox.errors")
          .attr("_make")(static_cast<int>(status.code()), ErrnoOf(status),
                         ToStr({status.message().data(), status.message().size()}));
  PyErr_SetObject(py::type::handle_of(error).ptr(), error.ptr());
  throw py::error_already_set();
}

py::str ToStr(std::string_view bytes) {
  PyObject* text =
      PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "surrogateescape");
  if (text == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::str>(text);
}

py::list ToStrs(const std::vector<std::string>& texts) {
  py::list list;
  for (const std::string& text : texts) list.append(ToStr(text));
  return list;
}

std::string FromStr(py::handle text_or_bytes) {
  if (PyBytes_Check(text_or_bytes.ptr())) return py::reinterpret_borrow<py::bytes>(text_or_bytes);
  if (!PyUnicode_Check(text_or_bytes.ptr())) {
    throw py::type_error(std::string("expected str or bytes, not ") +
                         Py_TYPE(text_or_bytes.ptr())->tp_name);
  }
  PyObject* bytes = PyUnicode_AsEncodedString(text_or_bytes.ptr(), "utf-8", "surrogateescape");
  if (bytes == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::bytes>(bytes);
}

std::string ToJson(py::handle value) {
  std::string json;
  AppendJson(json, value, 0);
  return json;
}

Callback::Callback(const py::object& callable) {
  if (callable.is_none()) return;
  callable_.reset(new py::object(callable), [](py::object* held) {
    const py::gil_scoped_acquire acquire;
    delete held;
  });
}

bool Callback::operator()(const std::function<py::tuple()>& arguments) const {
  const py::gil_scoped_acquire acquire;
  try {
    return py::bool_((*callable_)(*arguments()));
  } catch (const py::error_already_set& error) {
    throw std::runtime_error(error.what());
  }
}

}  // namespace agentbox::python

// NOLINTNEXTLINE(readability-identifier-naming, misc-unused-parameters): the macro's own names.
PYBIND11_MODULE(_core, module) {
  module.def("version", [] { return std::string(agentbox::Version()); });
  agentbox::python::BindData(module);
  agentbox::python::BindSlots(module);
  agentbox::python::BindWork(module);
}

#pragma once

// What every part of agentbox._core needs. That module is private and thin: the package's Python
// files give it its shape.

#include <unistd.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <absl/status/statusor.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace agentbox::python {

namespace py = pybind11;

using ReleaseGil = py::call_guard<py::gil_scoped_release>;

void BindData(py::module_& module);
void BindFleet(py::module_& module);
void BindLanding(py::module_& module);
void BindHarness(py::module_& module);
void BindLive(py::module_& module);
void BindMerge(py::module_& module);
void BindMesh(py::module_& module);
void BindServing(py::module_& module);
void BindSlots(py::module_& module);
void BindSteps(py::module_& module);
void BindTools(py::module_& module);
void BindWork(py::module_& module);

// Raises the exception class that agentbox.errors has for the status code, or its errno.
[[noreturn]] void Raise(const absl::Status& status);

inline void Unwrap(const absl::Status& status) {
  if (!status.ok()) Raise(status);
}
template <typename T>
T Unwrap(absl::StatusOr<T> result) {
  Unwrap(result.status());
  return *std::move(result);
}

// Runs `call` without the GIL, and raises its error.
template <typename Call>
auto Unlocked(const Call& call) {
  return Unwrap([&call] {
    const py::gil_scoped_release release;
    return call();
  }());
}

// Text that is not UTF-8 passes both ways as surrogate escapes, as file names do.
py::str ToStr(std::string_view bytes);
py::list ToStrs(const std::vector<std::string>& texts);
std::string FromStr(py::handle text_or_bytes);

// JSON for None, bool, int, float, str, list, tuple and dict. Other types raise TypeError.
std::string ToJson(py::handle value);

// Owns an object whose destructor waits for threads that may want the GIL. A forked child leaves it
// alone: it stands for the parent's box.
template <typename T>
std::shared_ptr<T> Own(T object) {
  return {new T(std::move(object)), [owner = getpid()](T* owned) {
            if (getpid() != owner) return;
            const py::gil_scoped_release release;
            delete owned;
          }};
}

// A Python callable that the library's threads may copy, call and drop.
class Callback {
 public:
  explicit Callback(const py::object& callable);
  explicit operator bool() const { return callable_ != nullptr; }

  // `arguments` makes a tuple while the GIL is held. Returns the truth of the result.
  bool operator()(const std::function<py::tuple()>& arguments) const;

 private:
  std::shared_ptr<py::object> callable_;
};

}  // namespace agentbox::python

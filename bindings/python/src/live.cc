// Live sessions, with their processes and files.

#include "agentbox/runtime.h"
#include "sessions.h"

namespace agentbox::python {
namespace {

// A method whose arguments and result convert by themselves.
template <typename Self, typename Result, typename... Arguments>
auto Plain(Result (Self::*method)(Arguments...) const) {
  return [method](const Self& self, Arguments... arguments) {
    return Unlocked([&] { return (self.*method)(arguments...); });
  };
}

// Nothing if the wait ran out.
template <typename Call>
auto Patiently(const Call& call) {
  return Unlocked([&]() -> absl::StatusOr<std::optional<typename decltype(call())::value_type>> {
    auto result = call();
    if (absl::IsDeadlineExceeded(result.status())) return std::nullopt;
    if (!result.ok()) return result.status();
    return *std::move(result);
  });
}

// For a stream whose other end is Python's, on the caller's own thread.
class PythonEnd {
 public:
  absl::Status Do(const std::function<void()>& step) {
    const py::gil_scoped_acquire acquire;
    try {
      if (PyErr_CheckSignals() != 0) throw py::error_already_set();
      step();
      return absl::OkStatus();
    } catch (const std::exception&) {
      error_ = std::current_exception();
      return absl::AbortedError("");
    }
  }
  // Raises what a step raised, or else the call's own error.
  void Carry(const std::function<absl::Status()>& call) {
    Unlocked([&] {
      const absl::Status status = call();
      return error_ ? absl::OkStatus() : status;
    });
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::exception_ptr error_;
};

py::tuple InfoTuple(const FileInfo& info) {
  constexpr std::array kKinds = {"file", "directory", "link", "other"};
  return py::make_tuple(ToStr(info.name), kKinds[static_cast<size_t>(info.kind)], info.size,
                        info.mode, absl::ToDoubleSeconds(info.modified - absl::UnixEpoch()),
                        ToStr(info.target));
}

py::tuple SavepointTuple(const Savepoint& saved) {
  return py::make_tuple(saved.id, saved.files, saved.bytes, ToStrs(saved.left_out));
}

void BindFiles(py::module_& module) {
  using Path = const std::string&;
  py::class_<FileWatcher, std::shared_ptr<FileWatcher>>(module, "FileWatcher")
      .def("next", [](const FileWatcher& self, double seconds) {
        constexpr std::array kKinds = {"created", "modified", "removed", "missed"};
        py::list events;
        for (const FileEvent& event : Unlocked([&] { return self.Next(DurationOf(seconds)); }))
          events.append(py::make_tuple(kKinds[static_cast<size_t>(event.kind)], ToStr(event.path)));
        return events;
      });
  py::class_<LiveFiles>(module, "Files")
      .def("read",
           [](const LiveFiles& self, Path path, bool allow_secrets) {
             return py::bytes(Unlocked([&] { return self.Read(path, allow_secrets); }));
           })
      .def("read_to",
           [](const LiveFiles& self, Path path, const py::function& write, bool allow_secrets) {
             PythonEnd end;
             const Writer out = [&](std::string_view piece) {
               return end.Do([&] { write(py::bytes(piece.data(), piece.size())); });
             };
             end.Carry([&] { return self.ReadTo(path, out, allow_secrets); });
           })
      .def("write",
           [](const LiveFiles& self, Path path, const py::function& next, bool append,
              std::optional<uint32_t> mode) {
             PythonEnd end;
             std::string piece;
             const PieceReader in = [&]() -> absl::StatusOr<std::string_view> {
               if (absl::Status got = end.Do([&] { piece = FromStr(next()); }); !got.ok())
                 return got;
               return piece;
             };
             end.Carry([&] { return self.WriteFrom(path, in, {append, mode}); });
           })
      .def("list",
           [](const LiveFiles& self, Path path) {
             py::list files;
             for (const FileInfo& info : Unlocked([&] { return self.List(path); }))
               files.append(InfoTuple(info));
             return files;
           })
      .def("stat",
           [](const LiveFiles& self, Path path, bool follow) {
             return InfoTuple(Plain(&LiveFiles::Stat)(self, path, follow));
           })
      .def("remove", [](const LiveFiles& self, Path path,
                        bool all) { Plain (&LiveFiles::Remove)(self, path, all); })
      .def("rename", [](const LiveFiles& self, Path from,
                        Path to) { Plain (&LiveFiles::Rename)(self, from, to); })
      .def("mkdir",
           [](const LiveFiles& self, Path path) { Plain (&LiveFiles::MakeDirectory)(self, path); })
      .def("symlink", [](const LiveFiles& self, Path path,
                         Path target) { Plain (&LiveFiles::MakeLink)(self, path, target); })
      .def("watch", [](const LiveFiles& self,
                       Path path) { return Own(Plain(&LiveFiles::Watch)(self, path)); })
      .def("upload", [](const LiveFiles& self, Path from,
                        Path to) { return ToStrs(Plain(&LiveFiles::Upload)(self, from, to)); })
      .def("download", [](const LiveFiles& self, Path from, Path to, bool allow_secrets) {
        return ToStrs(Plain(&LiveFiles::Download)(self, from, to, allow_secrets));
      });
}

void BindProcesses(py::module_& module) {
  py::class_<LiveProcess>(module, "Process")
      .def("id", &LiveProcess::id)
      .def("wait",
           [](const LiveProcess& self, double seconds) -> py::object {
             const auto result = Patiently([&] { return self.Wait(DurationOf(seconds)); });
             return result ? py::object(ResultTuple(*result)) : py::none();
           })
      .def("read",
           [](const LiveProcess& self, double seconds) -> py::object {
             const auto piece = Patiently([&] { return self.Read(DurationOf(seconds)); });
             if (!piece) return py::none();
             return py::make_tuple(piece->channel == Channel::kStdout ? "stdout" : "stderr",
                                   py::bytes(piece->bytes));
           })
      .def("write", Plain(&LiveProcess::Write))
      .def("close_input", Plain(&LiveProcess::CloseInput))
      .def("signal", Plain(&LiveProcess::Signal))
      .def("resize", [](const LiveProcess& self, uint16_t rows,
                        uint16_t columns) { Plain (&LiveProcess::Resize)(self, {rows, columns}); })
      .def("terminate", Plain(&LiveProcess::Terminate))
      .def("kill", Plain(&LiveProcess::Kill));
  py::class_<LiveShell>(module, "Shell")
      .def("id", &LiveShell::id)
      .def("start",
           [](const LiveShell& self, const py::dict& options, bool in_foreground) {
             const Command command = CommandOf(options);
             return Plain(&LiveShell::Start)(
                 self, {command.script, command.timeout, command.capture}, in_foreground);
           })
      .def("close", Plain(&LiveShell::Close));
}

}  // namespace

void BindLive(py::module_& module) {
  using Self = const LiveSession&;
  using Text = const std::string&;
  BindFiles(module);
  BindProcesses(module);
  BindSession<LiveSession>(module, "LiveSession")
      .def_static("open",
                  [](const Runtime& runtime, const py::dict& options) {
                    return Own(Plain(&Runs::OpenLive)(runtime.runs(), SessionOptionsOf(options),
                                                      RunObserverOf(options)));
                  })
      .def_static("attach",
                  [](const Runtime& runtime, Text run, const py::dict& callbacks) {
                    return Own(Plain(&Runs::Attach)(runtime.runs(), run, RunObserverOf(callbacks)));
                  })
      .def("start",
           [](Self self, const py::dict& options, bool in_foreground) {
             return Plain(&LiveSession::Start)(self, CommandOf(options), in_foreground);
           })
      .def("open_shell",
           [](Self self, const py::dict& options) {
             return Plain(&LiveSession::OpenShell)(self, CommandOf(options));
           })
      .def("processes",
           [](Self self) {
             py::list running;
             for (const ProcessInfo& info : Plain (&LiveSession::Processes)(self))
               running.append(py::make_tuple(info.id, ToStr(info.line), info.is_shell));
             return running;
           })
      .def("process", &LiveSession::ProcessWith)
      .def("shell", &LiveSession::ShellWith)
      .def("files", &LiveSession::files)
      .def("wait_for_port",
           [](Self self, uint16_t port, double seconds) {
             return Patiently([&] { return self.WaitForPort(port, DurationOf(seconds)); });
           })
      .def("mark_step", [](Self self, Text text) { Plain (&LiveSession::MarkStep)(self, text); })
      .def("save", [](Self self) { return SavepointTuple(Plain(&LiveSession::Save)(self)); })
      .def(
          "restore",
          [](Self self, Text id) { return SavepointTuple(Plain(&LiveSession::Restore)(self, id)); })
      .def("diff", [](Self self, Text from,
                      Text to) { return py::bytes(Plain(&LiveSession::Diff)(self, from, to)); })
      .def("fork",
           [](Self self, Text id, const py::dict& callbacks) {
             return Own(Plain(&LiveSession::Fork)(self, id, RunObserverOf(callbacks)));
           })
      .def("grant",
           [](Self self, const py::dict& options) {
             Plain (&LiveSession::Grant)(self, GrantsOf(options));
           })
      .def("revoke",
           [](Self self, const py::dict& options) {
             Plain (&LiveSession::Revoke)(self, RevocationOf(options));
           })
      .def("detach", [](Self self, double seconds) {
        Plain (&LiveSession::Detach)(self, DurationOf(seconds));
      });
}

}  // namespace agentbox::python

#pragma once

// The tools that agents get: the slots, cards for a person, and the harness. docs/tools.md lists
// them, and the manifest's [tools] says which are on.

#include <memory>
#include <string>
#include <string_view>

#include <absl/status/statusor.h>

#include "agentbox/export.h"

namespace agentbox {

struct ToolboxOptions {
  // What becomes of a secret that a person gives. The card tells them before they type.
  enum class Secrets {
    kTemporary,  // Its file is deleted when the toolbox closes.
    kKept,       // The caller deletes its file.
    kPrinted,    // As kTemporary, and the caller will print it.
  };

  std::string name = "a host";  // Who is asking, on cards.
  Secrets secrets = Secrets::kTemporary;
};

// From Runtime::OpenToolbox or Session::tools. A handle: cheap to copy and safe on any thread. It
// closes when its last copy goes, or when its session finishes.
class AGENTBOX_EXPORT Toolbox {
 public:
  // A JSON array, as in MCP's tools/list.
  std::string List() const;
  // Takes and gives a JSON object, and is journaled. A card's tool waits for the person. NotFound
  // for a tool that is unknown or off; Cancelled once the toolbox has closed.
  absl::StatusOr<std::string> Call(std::string_view name, std::string_view arguments = "{}") const;
  // Speaks MCP, a message a line, until `input` ends or the toolbox closes.
  absl::Status Serve(int input, int output) const;
  // Ends the calls that are under way, and withdraws their cards.
  void Close() const;

  class AGENTBOX_HIDDEN Impl;

 private:
  explicit Toolbox(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<Impl> impl_;
};

}  // namespace agentbox

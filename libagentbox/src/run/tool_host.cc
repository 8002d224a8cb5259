#include "run/tool_host.h"

namespace agentbox {

std::string Toolbox::List() const { return impl_->List(); }
absl::StatusOr<std::string> Toolbox::Call(std::string_view name, std::string_view arguments) const {
  return impl_->Call(name, arguments);
}
absl::Status Toolbox::Serve(int input, int output) const { return impl_->Serve(input, output); }
void Toolbox::Close() const { impl_->Close(); }

}  // namespace agentbox

#include "mcp/protocol.h"

namespace agentbox {
namespace {

class OwnToolbox : public Toolbox::Impl {
 public:
  explicit OwnToolbox(std::shared_ptr<Tools> tools) : tools_(std::move(tools)) {}

  Tools& tools() const { return *tools_; }

  std::string List() override { return tools_->Describe().Canonical(); }
  absl::StatusOr<std::string> Call(std::string_view name, std::string_view arguments) override {
    const Tool* tool = tools_->Find(name);
    if (tool == nullptr)
      return NotFound("there is no tool ", name, ", or [tools] has its group off");
    ABX_LET(const Json given, Json::Parse(arguments, kMaxToolDepth));
    ABX_LET(const Json result, tools_->Call(*tool, given, {}));
    return result.Canonical();
  }
  absl::Status Serve(int input, int output) override { return ServeMcp(*tools_, input, output); }
  void Close() override { tools_->Close(); }

 private:
  std::shared_ptr<Tools> tools_;
};

}  // namespace

Toolbox ToolboxOf(std::shared_ptr<Tools> tools) {
  return Toolbox::Impl::Handle(std::make_shared<OwnToolbox>(std::move(tools)));
}

Tools& ToolsOf(const Toolbox& toolbox) {
  return static_cast<OwnToolbox&>(Toolbox::Impl::Of(toolbox)).tools();
}

}  // namespace agentbox

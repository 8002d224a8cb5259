// MCP as one message a line.

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>

#include "base/error.h"
#include "mcp/protocol.h"
#include "tools/tools.h"

namespace agentbox {
namespace {

constexpr int kParseError = -32700;

class Conversation {
 public:
  Conversation(Tools& tools, int output) : tools_(tools), output_(output) {
    struct stat status{};
    is_socket_ = fstat(output, &status) == 0 && S_ISSOCK(status.st_mode);
  }
  Conversation(const Conversation&) = delete;
  Conversation& operator=(const Conversation&) = delete;
  ~Conversation() {
    for (const auto& call : slow_) call->stop.Stop();
  }

  bool busy() const { return !slow_.empty(); }

  absl::Status Feed(std::string_view bytes) {
    while (!bytes.empty()) {
      const size_t end = std::min(bytes.find('\n'), bytes.size());
      if (line_.size() <= kMaxMcpBytes) line_ += bytes.substr(0, end);
      if (end == bytes.size()) break;
      bytes.remove_prefix(end + 1);
      ABX_RETURN_IF_ERROR(Hear(std::exchange(line_, {})));
    }
    return absl::OkStatus();
  }

  absl::Status Report() {
    absl::Status said;
    std::erase_if(slow_, [&](const std::shared_ptr<SlowCall>& call) {
      bool over = false;
      said.Update(Say(call->Next(over)));
      return over;
    });
    return said;
  }

 private:
  absl::Status Hear(std::string_view line) {
    if (line.size() > kMaxMcpBytes)
      return Say(McpError({}, kParseError, "the message is over the limit of 4 MiB").response);
    Consume(line, "\xef\xbb\xbf");
    if (Trim(line).empty()) return absl::OkStatus();
    const absl::StatusOr<Json> message = Json::Parse(line, kMaxToolDepth);
    if (!message.ok())
      return Say(McpError({}, kParseError, Cat(message.status().message())).response);
    if ((*message)["method"].str() == "notifications/cancelled") {
      std::erase_if(slow_, [&id = (*message)["params"]["requestId"]](const auto& call) {
        if (call->id() == id) call->stop.Stop();
        return call->id() == id;
      });
    }
    McpAnswer answer = AnswerMcp(tools_, *message);
    if (answer.slow) slow_.push_back(std::move(answer.slow));
    return Say(answer.response);
  }

  // In pieces that cannot block, so that a client that does not read cannot hold up Close.
  absl::Status Say(const Json& message) const {
    if (message.is_null()) return absl::OkStatus();
    const std::string line = message.Canonical() + '\n';
    for (std::string_view rest = line; !rest.empty();) {
      if (tools_.closing().stopped()) return absl::CancelledError("the tools have been closed");
      if (pollfd room{output_, POLLOUT, 0}; poll(&room, 1, 50) <= 0) continue;
      const ssize_t sent =
          is_socket_ ? send(output_, rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL)
                     : write(output_, rest.data(), std::min<size_t>(rest.size(), PIPE_BUF));
      if (sent < 0 && errno != EINTR && errno != EAGAIN) return Errno("write to the MCP client");
      rest.remove_prefix(static_cast<size_t>(std::max<ssize_t>(sent, 0)));
    }
    return absl::OkStatus();
  }

  Tools& tools_;
  int output_;
  bool is_socket_ = false;
  std::string line_;
  std::vector<std::shared_ptr<SlowCall>> slow_;
};

}  // namespace

absl::Status ServeMcp(Tools& tools, int input, int output) {
  Conversation conversation(tools, output);
  std::vector<char> buffer(size_t{64} << 10);
  while (!tools.closing().stopped()) {
    if (pollfd ready{input, POLLIN, 0}; poll(&ready, 1, conversation.busy() ? 5 : 100) > 0) {
      ABX_ASSIGN_OR_RETURN(const std::string_view bytes, ReadSome(input, buffer, "the MCP client"));
      ABX_RETURN_IF_ERROR(conversation.Feed(bytes.empty() ? "\n" : bytes));
      if (bytes.empty()) break;
    }
    ABX_RETURN_IF_ERROR(conversation.Report());
  }
  return absl::OkStatus();
}

absl::Status Toolbox::Serve(int input, int output) const { return ServeMcp(*impl_, input, output); }

}  // namespace agentbox

#pragma once

// What an agent's tool is asked to do, as far as its call tells.

#include "model/message.h"

namespace agentbox {

// The shell commands of a call that does nothing else; otherwise empty.
std::string CommandOfCall(const MessagePart& call);
// Its input as JSON, or as the text that it is.
std::string InputOfCall(const MessagePart& call);
// The command, or the tool's name and what it is used on.
std::string GistOfCall(const MessagePart& call);
// False only where it is plain that the call leaves the file alone.
bool MayChangeFile(const MessagePart& call, std::string_view path);

}  // namespace agentbox

#include <algorithm>

#include "base/error.h"
#include "base/unicode.h"
#include "mesh/mesh_impl.h"
#include "nostr/encryption.h"

namespace agentbox {

bool Mesh::Impl::on() const {
  const MeshSettings& mesh = project->manifest.mesh;
  return mesh.relay.enabled || !mesh.peer_relays.empty() || !mesh.private_relays.empty();
}

absl::StatusOr<const Node*> Mesh::Impl::node() {
  const std::lock_guard lock(mutex_);
  if (node_) return &*node_;
  ABX_RETURN_IF_ERROR(project.CheckReady());
  if (!on())
    return Unready("the mesh is off; set mesh.peer_relays or mesh.relay.enabled in agentbox.toml");
  ABX_ASSIGN_OR_RETURN(Node opened, Node::Open(project, state, journal, slots));
  return &node_.emplace(std::move(opened));
}

absl::StatusOr<std::string> Mesh::Publish(const NostrDraft& draft) const {
  ABX_ASSIGN_OR_RETURN(const Node* node, impl_->node());
  ABX_RETURN_IF_ERROR(CheckGovernance(draft));
  ABX_ASSIGN_OR_RETURN(const NostrEvent event, node->Publish(draft));
  return event.ToJson().Canonical();
}

absl::StatusOr<std::string> Mesh::Send(std::string_view recipient, std::string_view text) const {
  ABX_ASSIGN_OR_RETURN(const Node* node, impl_->node());
  ABX_ASSIGN_OR_RETURN(const PublicKey key, PublicKey::Parse(recipient));
  if (text.size() > size_t{32} << 10) return TooLarge("the message is over the limit of 32 KiB");
  if (Trim(text).empty() || !IsUtf8(text)) return Invalid("the message is empty, or is not text");
  ABX_ASSIGN_OR_RETURN(const std::string redacted, node->Redact(Cat(text)));
  ABX_ASSIGN_OR_RETURN(const NostrEvent wrap, WrapMessage(node->identity(), key, redacted));
  ABX_RETURN_IF_ERROR(node->Post(wrap));
  return wrap.ToJson().Canonical();
}

absl::StatusOr<std::vector<std::string>> Mesh::Query(std::string_view filter) const {
  ABX_ASSIGN_OR_RETURN(const Node* node, impl_->node());
  ABX_ASSIGN_OR_RETURN(const Json given, Json::Parse(filter));
  ABX_ASSIGN_OR_RETURN(const Filter wanted, Filter::From(given));
  ABX_ASSIGN_OR_RETURN(const std::vector<NostrEvent> events, node->store.Query(wanted));
  std::vector<std::string> texts;
  for (const NostrEvent& event : events) texts.push_back(event.ToJson().Canonical());
  return texts;
}

absl::StatusOr<std::vector<MeshMessage>> Mesh::Messages() const {
  ABX_ASSIGN_OR_RETURN(const Node* node, impl_->node());
  ABX_ASSIGN_OR_RETURN(const std::vector<NostrEvent> wraps,
                       node->store.Query({.kinds = std::set<uint64_t>{kGiftWrapKind},
                                          .tags = {{'p', {node->own}}}}));
  std::vector<MeshMessage> messages;
  for (const NostrEvent& wrap : wraps) {
    const absl::StatusOr<NostrEvent> message = UnwrapMessage(node->identity(), wrap);
    if (!message.ok()) continue;
    messages.push_back({wrap.id, "did:nostr:" + message->pubkey,
                        absl::FromUnixSeconds(static_cast<int64_t>(message->created_at)),
                        node->redactor.Redact(message->content)});
  }
  std::ranges::sort(messages, std::greater(), &MeshMessage::time);
  return messages;
}

absl::Status Mesh::Sync(absl::Duration timeout) const {
  ABX_ASSIGN_OR_RETURN(const Node* node, impl_->node());
  return ExchangeWithAll(*node, timeout, [] { return true; });
}

}  // namespace agentbox

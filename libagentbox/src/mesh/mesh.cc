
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
  ABX_TRY(project.CheckReady());
  if (!on())
    return Unready("the mesh is off; set mesh.peer_relays or mesh.relay.enabled in agentbox.toml");
  ABX_LET(Node opened, Node::Open(project, state, journal, slots));
  return &node_.emplace(std::move(opened));
}

absl::StatusOr<std::string> Mesh::Publish(const NostrDraft& draft) const {
  ABX_LET(const Node* node, impl_->node());
  ABX_TRY(CheckGovernance(draft));
  ABX_LET(const NostrEvent event, node->Publish(draft));
  return event.ToJson().Canonical();
}

absl::StatusOr<std::string> Mesh::Send(std::string_view recipient, std::string_view text) const {
  ABX_LET(const Node* node, impl_->node());
  ABX_LET(const PublicKey key, PublicKey::Parse(recipient));
  if (text.size() > size_t{32} << 10) return TooLarge("the message is over the limit of 32 KiB");
  if (Trim(text).empty() || !IsUtf8(text)) return Invalid("the message is empty, or is not text");
  ABX_LET(const std::string redacted, node->Redact(Cat(text)));
  ABX_LET(const NostrEvent wrap, WrapMessage(node->identity(), key, redacted));
  ABX_TRY(node->Post(wrap));
  return wrap.ToJson().Canonical();
}

absl::StatusOr<Strings> Mesh::Query(std::string_view filter) const {
  ABX_LET(const Node* node, impl_->node());
  ABX_LET(const Json given, Json::Parse(filter));
  ABX_LET(const Filter wanted, Filter::From(given));
  ABX_LET(const std::vector<NostrEvent> events, node->store.Query(wanted));
  Strings texts;
  for (const NostrEvent& event : events) texts.push_back(event.ToJson().Canonical());
  return texts;
}

absl::StatusOr<std::vector<MeshMessage>> Mesh::Messages() const {
  ABX_LET(const Node* node, impl_->node());
  ABX_LET(const std::vector<NostrEvent> wraps,
          node->store.Query(
              {.kinds = std::set<uint64_t>{kGiftWrapKind}, .tags = {{'p', {node->own}}}}));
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
  ABX_LET(const Node* node, impl_->node());
  return ExchangeWithAll(*node, timeout, [] { return true; });
}

}  // namespace agentbox

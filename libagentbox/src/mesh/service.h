#pragma once

#include "mesh/relay.h"

namespace agentbox {

// The mesh as the daemon keeps it going: the relay, a link to each peer, and the chores.
class MeshService {
 public:
  using Log = std::function<void(std::string_view event, const Json& facts)>;

  static absl::StatusOr<std::unique_ptr<MeshService>> Start(const Mesh& mesh, const Log& log);
  MeshService(Mesh mesh, Log log) : mesh_(std::move(mesh)), log_(std::move(log)) {}
  MeshService(const MeshService&) = delete;
  MeshService& operator=(const MeshService&) = delete;
  ~MeshService() { stop_.Stop(); }

 private:
  void KeepLink(const Node& node, const std::string& peer) const;
  void DoChores(const Node& node) const;

  Mesh mesh_;
  Log log_;
  StopSource stop_;
  std::unique_ptr<Relay> relay_;
  std::vector<std::jthread> threads_;
};

}  // namespace agentbox

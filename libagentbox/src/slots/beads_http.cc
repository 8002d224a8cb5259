// Beads on a server that has the ecosystem's /v1/beads routes.

#include "base/encoding.h"
#include "slots/built_in.h"

namespace agentbox {
namespace {

std::string PathOf(std::string_view id, std::string_view action = {}) {
  return Cat("/v1/beads/", PercentEncode(id, "_-"), action);
}

class BeadsOnServer : public BeadAdapter {
 public:
  explicit BeadsOnServer(Service server) : server_(std::move(server)) {}

  absl::StatusOr<Bead> Create(const Bead& bead) override {
    ABX_LET(const Json record, Json::Parse(bead.ToJson()));
    return Call(bead.parent.empty() ? "/v1/beads/epics" : "/v1/beads/children", record);
  }

  absl::StatusOr<Bead> Show(std::string_view id) override { return Call(PathOf(id), {}); }

  absl::StatusOr<Bead> Claim(std::string_view id, std::string_view actor) override {
    absl::StatusOr<Bead> bead = Call(PathOf(id, "/claim"), Json::Object({{"actor", actor}}));
    if (!absl::IsAborted(bead.status())) return bead;
    return Explain("that bead is closed or already claimed", bead.status());
  }

  absl::StatusOr<Bead> Close(std::string_view id, std::string_view outcome) override {
    return Call(PathOf(id, "/close"), Json::Object({{"outcome", outcome}}));
  }

  absl::StatusOr<Bead> Depend(std::string_view id, std::string_view blocker) override {
    const Json edge = Json::Object({{"blocker_id", blocker}, {"type", "blocks"}});
    ABX_TRY(server_.Call(PathOf(id, "/deps"), edge).status());
    return Show(id);
  }

  absl::StatusOr<std::vector<Bead>> List(std::string_view parent) override {
    absl::StatusOr<std::vector<Bead>> beads = Pages("/v1/beads/unclosed", parent);
    if (!absl::IsNotFound(beads.status())) return beads;
    if (!parent.empty()) ABX_TRY(Show(parent).status());
    return Unready(server_.UrlOf("/"), " can list only the beads that are ready");
  }

  absl::StatusOr<std::vector<Bead>> Ready(std::string_view parent) override {
    return Pages("/v1/beads/ready", parent);
  }

 private:
  absl::StatusOr<std::vector<Bead>> Pages(const std::string& path, std::string_view parent) const {
    const std::string query = parent.empty() ? "" : "?parent_id=" + PercentEncode(parent, "_-");
    std::vector<Bead> beads;
    const auto take = [&](const Json& records) -> absl::Status {
      if (!records.is_array()) return Unready(server_.UrlOf("/"), " did not answer with beads");
      for (const Json& record : records.items()) {
        ABX_LET(beads.emplace_back(), Bead::FromJson(record.Canonical()));
      }
      return absl::OkStatus();
    };
    ABX_TRY(server_.EachPage({.method = "GET", .target = path}, query, take));
    return beads;
  }

  absl::StatusOr<Bead> Call(const std::string& path, const Json& body) const {
    ABX_LET(const Json record, server_.Call(path, body));
    absl::StatusOr<Bead> bead = Bead::FromJson(record.Canonical());
    ABX_TRY(Explain("the answer of " + server_.UrlOf("/"), bead.status()));
    return bead;
  }

  Service server_;
};

}  // namespace

Made<BeadAdapter> HttpBeads(Service server) {
  return std::make_shared<BeadsOnServer>(std::move(server));
}

}  // namespace agentbox

#pragma once

// The five slots in which agents keep durable state. Every write takes one path: it is authorised,
// redacted under the slot's policy, named, journaled as a PROV-O activity, and only then stored.
//
// Memories, pods, beads and events belong to a scope, which by default is the project's alone. What
// is written goes there. Agents also read the scopes in tools.share; the owner reads those and the
// scope "shared", and may change what is there. An adapter that a host gives has no scopes.
//
// Errors that all of them share:
//   FailedPrecondition  the slot is off, or lacks a setting
//   PermissionDenied    the manifest is not trusted; the mandate does not cover the call; or a key,
//                       path or other name holds what redaction would hide
//   OutOfRange          input is past a limit
//   Unavailable         a server, or a strict second stage, does not answer; try again

#include <memory>
#include <string>
#include <string_view>

#include <absl/status/statusor.h>

#include "agentbox/beads.h"
#include "agentbox/credential.h"
#include "agentbox/events.h"
#include "agentbox/export.h"
#include "agentbox/memory.h"
#include "agentbox/orchestrator.h"
#include "agentbox/pods.h"

namespace agentbox {

// A host's own adapters. Each that is set replaces the one that the manifest names.
struct Adapters {
  std::shared_ptr<MemoryAdapter> memory = {};
  std::shared_ptr<PodAdapter> pods = {};
  std::shared_ptr<BeadAdapter> beads = {};
  std::shared_ptr<EventAdapter> events = {};
  std::shared_ptr<OrchestratorAdapter> orchestrator = {};
  // What the "stdio-bridge" orchestrator reads and writes. They must stay open.
  int bridge_input = 0;
  int bridge_output = 1;
};

// Credentials on the record. A handle, as the slots' are. Only the owner may issue or revoke.
class AGENTBOX_EXPORT Credentials {
 public:
  // What is signed cannot be redacted, so claims that would be are refused.
  absl::StatusOr<Credential> Issue(const CredentialRequest& request) const;
  absl::StatusOr<Credential> Issue(const MandateRequest& request) const;
  // As Credential::CheckAt for the present, and PermissionDenied too if it was revoked here.
  absl::Status Check(const Credential& credential) const;
  absl::Status Revoke(std::string_view urn) const;

 private:
  friend class Slots;
  explicit Credentials(std::shared_ptr<const SlotAuthorizer> authorizer)
      : authorizer_(std::move(authorizer)) {}

  std::shared_ptr<const SlotAuthorizer> authorizer_;
};

// The slots as one party uses them. A handle: cheap to copy, safe on any thread, and valid after
// its Runtime has gone. Nothing is opened or connected until it is used.
class AGENTBOX_EXPORT Slots {
 public:
  Memory memory() const { return Memory(authorizer_); }
  Pods pods() const { return Pods(authorizer_); }
  Beads beads() const { return Beads(authorizer_); }
  Events events() const { return Events(authorizer_); }
  Orchestrator orchestrator() const { return Orchestrator(authorizer_); }
  Credentials credentials() const { return Credentials(authorizer_); }

  // The same slots in one scope alone: "shared", a name, an id, or a project's path, which has a
  // slash. PermissionDenied for anyone but the owner.
  absl::StatusOr<Slots> InScope(std::string_view scope) const;

  // The record, as JSON-LD, of a URN that was minted here. NotFound if there is none any more.
  absl::StatusOr<std::string> Resolve(std::string_view urn) const;

 private:
  friend class Runtime;
  friend class RuntimeAccess;
  explicit Slots(std::shared_ptr<const SlotAuthorizer> authorizer)
      : authorizer_(std::move(authorizer)) {}

  std::shared_ptr<const SlotAuthorizer> authorizer_;
};

}  // namespace agentbox

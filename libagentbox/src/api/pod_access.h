#pragma once

// Web Access Control for the pod server.

#include "api/app.h"
#include "rdf/graph.h"

namespace agentbox {

inline constexpr std::string_view kPodRoot = "/pods";
inline constexpr std::string_view kAclSuffix = ".acl";

// A resource's URL, for a path of the pods slot.
std::string PodUrl(std::string_view origin, std::string_view path);
// The container that holds `path`; empty for the root.
std::string ParentOf(std::string_view path);
// Without parameters, in lower case.
std::string MediaType(std::string_view content_type);
// Unimplemented if it is not RDF that can be read here.
absl::StatusOr<Graph> GraphOf(const PodResource& resource, std::string_view origin);

struct Modes {
  // As in WAC-Allow.
  std::string ToString() const;

  bool read = false;
  bool append = false;
  bool write = false;
  bool control = false;
};

struct Access {
  Modes user;
  Modes anyone;
};

// What the caller may do at `path`: all as the owner, and otherwise what its mandate or the nearest
// access list grants. To use a list takes control of what it is about.
absl::StatusOr<Access> AccessTo(App& app, const Caller& caller, const std::string& path);

// A list that gives `did` all of a container and what is in it, in Turtle.
std::string OwnersList(std::string_view did);

}  // namespace agentbox

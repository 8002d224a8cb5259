#pragma once

// The events of the mesh. They are in the main stream.

#include "record/stream.h"

namespace agentbox {

// A Nostr event of ours is about to enter the outbox. Its content is not recorded.
struct MeshPublished {
  static constexpr std::string_view kKind = "mesh.publish";
  Fixed id;           // The Nostr event's id.
  uint16_t kind = 0;  // Its kind, such as 1 for a note.
  ABX_FIELDS(id, kind)
};

}  // namespace agentbox

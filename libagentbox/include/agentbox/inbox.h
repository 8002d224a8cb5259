#pragma once

// The person's side of cards. They are raised through a Toolbox, and a box can never reach this.

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "agentbox/export.h"

namespace agentbox {

struct CardField {
  std::string key;
  std::string label;
  std::string type;  // "text", "bool" or "choice".
  std::vector<std::string> options;
  std::string preset;
};

// Its text is an agent's: escape it wherever it is shown. It is exact unless `redacted` is set. The
// exact text is only in its asker's memory, and so is an answer that is more than a yes or a no.
struct AGENTBOX_EXPORT Card {
  std::string ToJson() const;

  uint64_t id = 0;
  // "ask", "confirm", "form", "act", "review" and "secret" wait for an answer. "notify",
  // "progress", "document" and "artifact" do not.
  std::string kind;
  bool waiting = false;
  bool answered = false;   // And the answer can still be undone.
  bool collapsed = false;  // Its asker had raised three others in ten seconds.
  std::string asker;
  std::string run;  // Empty outside one.
  std::string level;
  std::string title;
  std::string body;  // Markdown.
  std::vector<std::string> options;
  std::vector<CardField> fields;
  std::string destination;  // Where a secret will go.
  absl::Time created;
  absl::Time expires;
  std::optional<std::string> preset = {};  // What a question's asker takes if no one answers.
  // Some of its text or content is hidden: a secret that the asker was granted, or, if the asker
  // has ended or is suspended, all that the record would hide.
  bool redacted = false;
};

struct CardAnswer {
  // "yes" or "no" for a confirm, a review or an act; an option or its number; or the text.
  std::string value = {};
  std::string comment = {};
  std::map<std::string, std::string> values = {};  // A form's.
  bool at_once = false;  // Otherwise it can be undone for three seconds. A secret never can.
};

// A handle: cheap to copy and safe on any thread. NotFound for a card that has been settled.
class AGENTBOX_EXPORT Inbox {
 public:
  // Oldest first, from every project and process.
  absl::StatusOr<std::vector<Card>> List() const;
  absl::StatusOr<Card> Get(uint64_t id) const;
  // A review's diff, a document's Markdown or an artifact's HTML. Unavailable while its asker is
  // suspended, if the stored one is redacted.
  absl::StatusOr<std::string> Content(uint64_t id) const;

  // InvalidArgument if the answer does not fit the card; Aborted if it has one; Unavailable if its
  // asker has been suspended.
  absl::Status Answer(uint64_t id, const CardAnswer& answer) const;
  // Aborted once it is too late.
  absl::Status Undo(uint64_t id) const;
  // To a card that waits, this is never a yes.
  absl::Status Dismiss(uint64_t id) const;

  // Waits until `done` returns true. It is asked at once, whenever a card may have changed, and
  // whenever `fd` is readable. Cancelled once `stop` is requested.
  absl::Status Await(const std::function<bool()>& done, const std::stop_token& stop,
                     int fd = -1) const;

  class AGENTBOX_HIDDEN Impl;

 private:
  explicit Inbox(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<Impl> impl_;
};

}  // namespace agentbox

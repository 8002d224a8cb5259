#pragma once

// A card as it is asked for, and as it is stored.

#include "agentbox/inbox.h"
#include "record/fields.h"

namespace agentbox {

inline constexpr size_t kMaxCardContentBytes = size_t{1} << 20;

void Fields(auto& field, Like<CardField> auto& asked) {
  field("key", asked.key);
  field("label", asked.label);
  field("type", asked.type);
  field("options", asked.options);
  field("default", asked.preset);
}

// Of the card, only the kind, level, title, body, options, fields, preset and destination
// count.
struct CardRequest : Card {
  std::optional<double> percent = {};
  std::string content = {};           // As Inbox::Content.
  std::filesystem::path source = {};  // The file that it came from. Its images are beside that.
};

// What is too large to be read with every list of cards.
struct CardDetail {
  std::string content;
  Json tree;         // Its Markdown, as ParseMarkdown gives it.
  Json images = {};  // An artifact's, as data: URLs by the paths that it has for them.
  ABX_FIELDS(content, tree, images)
};

struct StoredCard : Card {
  struct Answer {
    Json value;         // Only a yes or a no.
    std::string held;   // The name under which its asker has the whole of it, if there is more.
    Json proof = {};    // For the asker's record.
    int64_t final = 0;  // When it can no longer be undone, in Unix milliseconds.
    ABX_FIELDS(value, held, proof, final)
  };

  // When its asker takes it away.
  absl::Time end() const { return answer ? absl::FromUnixMillis(answer->final) : expires; }

  int64_t revision = 0;  // It grows when the asker changes the card.
  std::optional<double> percent;
  std::string desk;  // The name of its asker's directory.
  std::string nonce;
  std::string request;  // The id of the event that put it to the mesh's approvers.
  Omitted<Answer> answer;
};

struct WholeCard {
  StoredCard card;
  CardDetail detail;
};

// The store writes a card's times itself, as numbers.
template <std::derived_from<Card> C>
void Fields(auto& field, C& card) {
  field("id", card.id);
  field("kind", card.kind);
  field("waiting", card.waiting);
  field("collapsed", card.collapsed);
  field("asker", card.asker);
  field("run", card.run, Treat::kTextOrNull);
  field("level", card.level);
  field("title", card.title);
  field("body", card.body);
  field("options", card.options);
  field("fields", card.fields);
  field("destination", card.destination, Treat::kTextOrNull);
  field("default", card.preset);
  field("redacted", card.redacted);
  if constexpr (Like<C, StoredCard>) {
    field("revision", card.revision);
    field("percent", card.percent);
    field("desk", card.desk);
    field("nonce", card.nonce);
    field("request", card.request, Treat::kTextOrNull);
    field("answer", card.answer);
  } else {
    field("answered", card.answered);
    field("created", card.created);
    field("expires", card.expires);
  }
}

}  // namespace agentbox

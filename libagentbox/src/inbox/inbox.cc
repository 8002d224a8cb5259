// What a person does with cards.

#include <algorithm>

#include "base/error.h"
#include "base/timestamp.h"
#include "inbox/card_store.h"
#include "privacy/json_redactor.h"

namespace agentbox {
namespace {

constexpr int64_t kUndoMillis = 3000;
constexpr size_t kMaxAnswerBytes = size_t{64} << 10;
constexpr size_t kMaxEvents = 64;

absl::StatusOr<bool> YesOrNo(std::string_view text) {
  const std::string word = Lower(Trim(text));
  if (word == "y" || word == "yes" || word == "true") return true;
  if (word == "n" || word == "no" || word == "false") return false;
  return Invalid("answer yes or no");
}

absl::StatusOr<std::string> OneOf(const std::vector<std::string>& options, std::string_view text) {
  if (Has(options, text)) return Cat(text);
  for (const std::string& option : options) {
    if (Lower(Trim(option)) == Lower(Trim(text))) return option;
  }
  const uint64_t number = ParseUint(Trim(text)).value_or(0);
  if (number >= 1 && number <= options.size()) return options[number - 1];
  return Invalid("answer with one of these, or its number: ", Join(options, ", "));
}

absl::StatusOr<Json> ValueOf(const CardField& field, const std::string& text) {
  if (field.type == "bool") return YesOrNo(text);
  if (field.type == "choice") return OneOf(field.options, text);
  return text;
}

absl::StatusOr<Json> FillIn(const Card& card, std::map<std::string, std::string> given) {
  Json values = Json::Object();
  for (const CardField& field : card.fields) {
    const auto entry = given.extract(field.key);
    const absl::StatusOr<Json> value = ValueOf(field, entry ? entry.mapped() : field.preset);
    ABX_RETURN_IF_ERROR(Explain(field.key, value.status()));
    values.Set(field.key, *value);
  }
  if (!given.empty()) return Invalid("the form has no field ", given.begin()->first);
  return values;
}

absl::StatusOr<Json> Interpret(const Card& card, const CardAnswer& answer) {
  if (card.kind == "form") return FillIn(card, answer.values);
  if (card.kind != "ask" && card.kind != "secret") return YesOrNo(answer.value);
  if (card.kind == "ask" && answer.value.empty() && !answer.comment.empty()) return Json();
  if (!card.options.empty()) return OneOf(card.options, answer.value);
  if (Trim(answer.value).empty()) return Invalid("the answer is empty; dismiss the card instead");
  // A secret goes to its file alone.
  return card.kind == "secret" ? Json() : Json(answer.value);
}

absl::StatusOr<Json> RedactedAnswer(const ProjectHandle& project, const Json& value) {
  // Rules of a project that is not trusted have no say.
  const Manifest& manifest = project->manifest;
  ABX_ASSIGN_OR_RETURN(const Redactor redactor,
                       Redactor::Create(project.CheckReady().ok()
                                            ? manifest.Redaction(manifest.privacy_filter.events)
                                            : RedactorOptions()));
  ABX_ASSIGN_OR_RETURN(const RedactedJson redacted, JsonRedactor::Foreign(redactor, value));
  return Json::Parse(redacted.json());
}

absl::Time TimeOf(const Json& millis) {
  return absl::FromUnixMillis(static_cast<int64_t>(millis.count().value_or(0)));
}

}  // namespace

Card CardFrom(const Json& card) {
  Card made{.id = card["id"].count().value_or(0),
            .kind = card["kind"].bytes(),
            .waiting = card["waiting"].is_true(),
            .answered = !card["answer"].is_null(),
            .collapsed = card["collapsed"].is_true(),
            .asker = card["asker"].bytes(),
            .run = card["run"].bytes(),
            .level = card["level"].bytes(),
            .title = card["title"].bytes(),
            .body = card["body"].bytes(),
            .options = card["options"].strings(),
            .destination = card["destination"].bytes(),
            .created = TimeOf(card["created"]),
            .expires = TimeOf(card["expires"])};
  for (const Json& field : card["fields"].items()) {
    made.fields.push_back({field["key"].bytes(), field["label"].bytes(), field["type"].bytes(),
                           field["options"].strings(), field["default"].bytes()});
  }
  return made;
}

std::string Card::ToJson() const {
  Json::Array listed;
  for (const CardField& field : fields) {
    listed.push_back(Json::Object({{"key", field.key},
                                   {"label", field.label},
                                   {"type", field.type},
                                   {"options", field.options},
                                   {"default", field.preset}}));
  }
  return Json::Object({{"id", id},
                       {"kind", kind},
                       {"waiting", waiting},
                       {"answered", answered},
                       {"collapsed", collapsed},
                       {"asker", asker},
                       {"run", OrNull(run)},
                       {"level", level},
                       {"title", title},
                       {"body", body},
                       {"options", options},
                       {"fields", listed},
                       {"destination", OrNull(destination)},
                       {"created", FormatTimestamp(created)},
                       {"expires", FormatTimestamp(expires)}})
      .Canonical();
}

absl::Status Inbox::Impl::Answer(uint64_t id, const CardAnswer& answer, const Json& proof) {
  size_t bytes = answer.value.size() + answer.comment.size();
  for (const auto& [key, value] : answer.values) bytes += key.size() + value.size();
  if (bytes > kMaxAnswerBytes) return TooLarge("the answer is over the limit of 64 KiB");
  ABX_ASSIGN_OR_RETURN(const Json found, Get(id));
  const Card asked = CardFrom(found);
  if (!asked.waiting) return Invalid("card ", id, " takes no answer; dismiss it");
  const bool secret = asked.kind == "secret";
  if (secret && !Trim(answer.value).empty() &&
      Trim(answer.value).size() < Redactor::kMinSecretBytes)
    return Invalid("a secret needs at least 6 characters, or it could not be redacted");
  ABX_ASSIGN_OR_RETURN(const Json value, Interpret(asked, answer));
  ABX_ASSIGN_OR_RETURN(
      Json given,
      RedactedAnswer(project_,
                     Json::Object({{"value", value}, {"comment", secret ? "" : answer.comment}})));
  given.Set("proof", proof)
      .Set("final", NowMillis() + (secret || answer.at_once ? 0 : kUndoMillis));
  return Change(id,
                [&](Json& card) {
                  if (!IsOpen(card)) return NoSuchCard(id);
                  if (!card["answer"].is_null())
                    return absl::AbortedError(Cat("card ", id, " has an answer already"));
                  card.Set("answer", given);
                  return secret ? ReplaceFile(StagedSecret(card), answer.value, 0600)
                                : absl::OkStatus();
                })
      .status();
}

absl::Status Inbox::Impl::Emit(uint64_t id, const std::string& name, const Json& data) {
  const Json given = Json::Object({{"name", name}, {"data", data}});
  if (given.Canonical().size() > kMaxAnswerBytes)
    return TooLarge("the event is over the limit of 64 KiB");
  ABX_ASSIGN_OR_RETURN(const Json event, RedactedAnswer(project_, given));
  ABX_RETURN_IF_ERROR(Json::Parse(event.Canonical(), 32).status());
  return Change(id,
                [&](Json& card) {
                  if (card["kind"].str() != "artifact") return Invalid("that is no artifact");
                  Json::Array events = card["events"].items();
                  if (events.size() >= kMaxEvents) events.erase(events.begin());
                  events.push_back(event);
                  card.Set("events", events);
                  return absl::OkStatus();
                })
      .status();
}

absl::StatusOr<std::vector<Card>> Inbox::List() const {
  ABX_ASSIGN_OR_RETURN(const std::vector<Json> all, impl_->All());
  std::vector<Card> cards;
  for (const Json& card : all) cards.push_back(CardFrom(card));
  return cards;
}

absl::StatusOr<Card> Inbox::Get(uint64_t id) const {
  ABX_ASSIGN_OR_RETURN(const Json card, impl_->Get(id));
  if (!impl_->IsOpen(card)) return NoSuchCard(id);
  return CardFrom(card);
}

absl::StatusOr<std::string> Inbox::Content(uint64_t id) const {
  ABX_ASSIGN_OR_RETURN(const Json detail, impl_->Detail(id));
  return detail["content"].bytes();
}

absl::Status Inbox::Answer(uint64_t id, const CardAnswer& answer) const {
  return impl_->Answer(id, answer);
}

absl::Status Inbox::Undo(uint64_t id) const {
  const auto undo = [](Json& card) {
    if (HasPassed(card["answer"]["final"]))
      return absl::AbortedError("there is no answer that can still be undone");
    card.Erase("answer");
    return absl::OkStatus();
  };
  return impl_->Change(id, undo).status();
}

absl::Status Inbox::Dismiss(uint64_t id) const {
  const auto remove = [](Json& card) {
    card = {};
    return absl::OkStatus();
  };
  return impl_->Change(id, remove).status();
}

}  // namespace agentbox

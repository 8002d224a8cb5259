// What a person does with cards.

#include "inbox/card_store.h"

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

absl::StatusOr<std::string> OneOf(const Strings& options, std::string_view text) {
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
    ABX_TRY(Explain(field.key, value.status()));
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
  ABX_LET(const Redactor redactor,
          Redactor::Create(project.CheckReady().ok()
                               ? manifest.Redaction(manifest.privacy_filter.events)
                               : RedactorOptions()));
  ABX_LET(const RedactedJson redacted, JsonRedactor::Foreign(redactor, value));
  return Json::Parse(redacted.json());
}

}  // namespace

std::string Card::ToJson() const { return agentbox::ToJson(*this).Canonical(); }

absl::Status Inbox::Impl::Answer(uint64_t id, const CardAnswer& answer, const Json& proof) {
  size_t bytes = answer.value.size() + answer.comment.size();
  for (const auto& [key, value] : answer.values) bytes += key.size() + value.size();
  if (bytes > kMaxAnswerBytes) return TooLarge("the answer is over the limit of 64 KiB");
  ABX_LET(const StoredCard asked, Get(id));
  if (!asked.waiting) return Invalid("card ", id, " takes no answer; dismiss it");
  const bool secret = asked.kind == "secret";
  if (secret && !Trim(answer.value).empty() &&
      Trim(answer.value).size() < Redactor::kMinSecretBytes)
    return Invalid("a secret needs at least 6 characters, or it could not be redacted");
  ABX_LET(const Json value, Interpret(asked, answer));
  ABX_LET(
      const Json redacted,
      RedactedAnswer(project_, ToJson(StoredCard::Answer{value, secret ? "" : answer.comment})));
  auto given = FromJson<StoredCard::Answer>(redacted);
  given.proof = proof;
  given.final = absl::ToUnixMillis(absl::Now()) + (secret || answer.at_once ? 0 : kUndoMillis);
  return Change(id, [&](StoredCard& card) {
    if (!IsOpen(card)) return NoSuchCard(id);
    if (card.answer) return absl::AbortedError(Cat("card ", id, " has an answer already"));
    card.answer = given;
    return secret ? ReplaceFile(StagedSecret(card), answer.value, 0600) : absl::OkStatus();
  });
}

absl::Status Inbox::Impl::Emit(uint64_t id, const std::string& name, const Json& data) {
  const Json given = ToJson(StoredCard::Emitted{name, data});
  if (given.Canonical().size() > kMaxAnswerBytes)
    return TooLarge("the event is over the limit of 64 KiB");
  ABX_LET(const Json event, RedactedAnswer(project_, given));
  ABX_TRY(Json::Parse(event.Canonical(), 32).status());
  return Change(id, [&](StoredCard& card) {
    if (card.kind != "artifact") return Invalid("that is no artifact");
    if (card.events.size() >= kMaxEvents) card.events.erase(card.events.begin());
    card.events.push_back(FromJson<StoredCard::Emitted>(event));
    return absl::OkStatus();
  });
}

absl::StatusOr<std::vector<Card>> Inbox::List() const {
  ABX_LET(const std::vector<StoredCard> all, impl_->All());
  return std::vector<Card>(all.begin(), all.end());
}

absl::StatusOr<Card> Inbox::Get(uint64_t id) const {
  ABX_LET(const StoredCard card, impl_->Get(id));
  if (!impl_->IsOpen(card)) return NoSuchCard(id);
  return static_cast<const Card&>(card);
}

absl::StatusOr<std::string> Inbox::Content(uint64_t id) const {
  ABX_LET(CardDetail detail, impl_->Detail(id));
  return std::move(detail.content);
}

absl::Status Inbox::Answer(uint64_t id, const CardAnswer& answer) const {
  return impl_->Answer(id, answer);
}

absl::Status Inbox::Undo(uint64_t id) const {
  return impl_->Change(id, [](StoredCard& card) {
    if (!card.answer || card.end() <= absl::Now())
      return absl::AbortedError("there is no answer that can still be undone");
    card.answer.reset();
    return absl::OkStatus();
  });
}

absl::Status Inbox::Dismiss(uint64_t id) const { return impl_->Remove(id).status(); }

absl::Status Inbox::Await(const std::function<bool()>& done, const std::stop_token& stop,
                          int fd) const {
  FileWatch changes;
  ABX_TRY(impl_->Notify(changes));
  const StopSource stopping;
  const std::stop_callback link(stop, [&stopping] { stopping.Stop(); });
  while (true) {
    const absl::StatusOr<bool> over = Guarded([&done] { return absl::StatusOr<bool>(done()); });
    if (over.value_or(true)) return over.status();
    // A card goes without a commit when its asker is killed.
    const absl::Status waited =
        changes.Await(Deadline::After(absl::Seconds(1), stopping.token()), fd);
    if (!absl::IsDeadlineExceeded(waited)) ABX_TRY(waited);
  }
}

}  // namespace agentbox

// What a person does with cards.

#include <set>

#include "inbox/card_store.h"
#include "inbox/exact_cards.h"

namespace agentbox {
namespace {

constexpr int64_t kUndoMillis = 3000;
constexpr size_t kMaxAnswerBytes = size_t{64} << 10;
// For askers that may be suspended.
constexpr absl::Duration kPatienceForExact = absl::Seconds(3);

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

}  // namespace

std::string Card::ToJson() const { return agentbox::ToJson(*this).Canonical(); }

void Inbox::Impl::MakeExact(std::span<StoredCard> cards) const {
  std::set<std::string> silent;
  for (StoredCard& card : cards) {
    if (card.redacted && !silent.contains(card.desk) &&
        absl::IsUnavailable(
            FetchExact(DeskOf(card.desk), card, nullptr, Deadline::After(kPatienceForExact))))
      silent.insert(card.desk);
  }
}

absl::StatusOr<WholeCard> Inbox::Impl::Whole(uint64_t id) {
  WholeCard whole;
  ABX_LET(whole.card, Get(id));
  ABX_LET(whole.detail, Detail(id));
  if (whole.card.redacted) {
    const absl::Status fetched = FetchExact(DeskOf(whole.card.desk), whole.card, &whole.detail,
                                            Deadline::After(kPatienceForExact));
    // What could still be answered must not be shown as anything but what it is.
    if (absl::IsUnavailable(fetched)) return fetched;
  }
  return whole;
}

absl::Status Inbox::Impl::Answer(uint64_t id, const CardAnswer& answer, const Json& proof) {
  size_t bytes = answer.value.size() + answer.comment.size();
  for (const auto& [key, value] : answer.values) bytes += key.size() + value.size();
  if (bytes > kMaxAnswerBytes) return TooLarge("the answer is over the limit of 64 KiB");
  ABX_LET(StoredCard asked, Get(id));
  if (!asked.waiting) return Invalid("card ", id, " takes no answer; dismiss it");
  if (!IsOpen(asked)) return NoSuchCard(id);
  const fs::path desk = DeskOf(asked.desk);
  if (asked.redacted) ABX_TRY(FetchExact(desk, asked, nullptr, Deadline::After(kPatienceForExact)));
  const bool secret = asked.kind == "secret";
  if (secret && !Trim(answer.value).empty() &&
      Trim(answer.value).size() < Redactor::kMinSecretBytes)
    return Invalid("a secret needs at least 6 characters, or it could not be redacted");
  ABX_LET(const Json value, Interpret(asked, answer));
  StoredCard::Answer given{.value = value.is_bool() ? value : Json(), .proof = proof};
  if (!secret && (value != given.value || !answer.comment.empty())) {
    ABX_LET(given.held, HandOverAnswer(desk, asked, {value, answer.comment}));
  }
  given.final = absl::ToUnixMillis(absl::Now()) + (secret || answer.at_once ? 0 : kUndoMillis);
  return Change(id, [&](StoredCard& card) {
    if (!IsOpen(card)) return NoSuchCard(id);
    if (card.answer) return absl::AbortedError(Cat("card ", id, " has an answer already"));
    card.answer = given;
    return secret ? ReplaceFile(StagedSecret(card), answer.value, 0600) : absl::OkStatus();
  });
}

absl::StatusOr<bool> Inbox::Impl::Emit(uint64_t id, const std::string& name, const Json& data) {
  const std::string text = data.Canonical();
  if (name.size() + text.size() > kMaxAnswerBytes)
    return TooLarge("the event is over the limit of 64 KiB");
  ABX_TRY(Json::Parse(text, 31).status());
  ABX_LET(const StoredCard card, Get(id));
  if (card.kind != "artifact") return Invalid("that is no artifact");
  const absl::Status handed = HandOverEvent(DeskOf(card.desk), card, name, data);
  if (!absl::IsNotFound(handed)) ABX_TRY(handed);
  return handed.ok();
}

absl::StatusOr<std::vector<Card>> Inbox::List() const {
  ABX_LET(std::vector<StoredCard> all, impl_->All());
  impl_->MakeExact(all);
  return std::vector<Card>(all.begin(), all.end());
}

absl::StatusOr<Card> Inbox::Get(uint64_t id) const {
  ABX_LET(StoredCard card, impl_->Get(id));
  if (!impl_->IsOpen(card)) return NoSuchCard(id);
  impl_->MakeExact({&card, 1});
  return static_cast<const Card&>(card);
}

absl::StatusOr<std::string> Inbox::Content(uint64_t id) const {
  ABX_LET(WholeCard whole, impl_->Whole(id));
  return std::move(whole.detail.content);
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

#include "base/encoding.h"
#include "nostr/encryption.h"
#include "nostr/event_store.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

using enum EventStore::Fate;

Conversation Keyed(const Json& test) {
  return Conversation(ToHash(Unhex(test["conversation_key"].str())).value_or(Hash()));
}

absl::StatusOr<Conversation> Between(const Json& test) {
  const absl::StatusOr<Identity> own = Identity::FromSecret(test["sec1"].str());
  return own.ok() ? Conversation::Between(*own, test["pub2"].str()) : own.status();
}

std::string Digest(std::string_view text) { return ToHex(AsBytes(Sha256::Of(text))); }

TEST_CASE("NIP-44 matches its vectors") {
  if (!HaveVectors()) return;
  const Json vectors = VectorJson("nip44/nip44.vectors.json")["v2"];
  REQUIRE(vectors["valid"]["encrypt_decrypt"].items().size() > 5);
  for (const Json& test : Cases(vectors["valid"]["get_conversation_key"]))
    CHECK(Ok(Between(test)).key() == Keyed(test).key());
  for (const Json& test : Cases(vectors["valid"]["encrypt_decrypt"])) {
    CHECK(Ok(Keyed(test).Encrypt(test["plaintext"].str(), Unhex(test["nonce"].str()))) ==
          test["payload"].str());
    CHECK(Ok(Keyed(test).Decrypt(test["payload"].str())) == test["plaintext"].str());
  }
  for (const Json& test : Cases(vectors["invalid"]["get_conversation_key"]))
    CHECK_FALSE(Between(test).ok());
  for (const Json& test : Cases(vectors["invalid"]["decrypt"]))
    CHECK_FALSE(Keyed(test).Decrypt(test["payload"].str()).ok());
  const Json longer = VectorJson("nip44/extended-length.json");
  for (const Json& test : Cases(longer["cases"])) {
    const std::string text(test["plaintext_len"].count().value_or(0), 'a');
    const std::string payload = Ok(Keyed(longer).Encrypt(text, Unhex(longer["nonce"].str())));
    CHECK(Digest(payload) == test["payload_sha256"].str());
    CHECK(Digest(Ok(Keyed(longer).Decrypt(payload))) == Digest(text));
  }
}

TEST_CASE("only its recipient opens a gift wrap") {
  const Identity sender = Ok(Identity::Generate());
  const Identity recipient = Ok(Identity::Generate());
  const NostrEvent wrap = Ok(WrapMessage(sender, recipient.public_key(), "hello"));
  CHECK(Ok(UnwrapMessage(recipient, wrap)).pubkey == sender.public_key().hex());
  CHECK(wrap.pubkey != sender.public_key().hex());
  Fails(UnwrapMessage(sender, wrap), "another key");
}

struct Shelf {
  NostrEvent Make(const NostrDraft& draft, uint64_t time, bool other = false) const {
    return Ok(NostrEvent::Sign(keys[other ? 1 : 0], draft, time));
  }
  EventStore::Fate Add(const NostrEvent& event) const { return Ok(store.Add({&event, 1}))[0]; }
  std::string Contents(const Filter& filter = {}) const {
    std::string all;
    for (const NostrEvent& event : Ok(store.Query(filter))) all += event.content;
    return all;
  }

  TempDir directory;
  EventStore store = Ok(EventStore::Open(directory / "store"));
  std::vector<Identity> keys = {Ok(Identity::Generate()), Ok(Identity::Generate())};
};

TEST_CASE("the indexes find what a look at every event would") {
  const Shelf shelf;
  std::vector<NostrEvent> events;
  for (uint16_t n = 0; n < 120; ++n) {
    const NostrDraft draft{static_cast<uint16_t>(6 + (n % 3)),
                           Cat(n, ' '),
                           {{"t", Cat(n % 5)}, {"t", Cat(n % 4)}, {"T", "x"}}};
    events.push_back(shelf.Make(draft, n / 7, n % 2 == 0));
  }
  Ok(shelf.store.Add(events));
  std::ranges::sort(events, {},
                    [](const NostrEvent& event) { return std::pair(~event.created_at, event.id); });
  const std::string author = Cat(R"("authors":[")", events[0].pubkey, R"("],)");
  for (const std::string& who :
       {std::string(), author, Cat(R"("ids":[")", events[9].id, R"("],)")}) {
    for (const char* what : {"", R"("kinds":[6,8],)", R"("#t":["1","2"],"kinds":[7],)",
                             R"("#T":["x"],"#t":["4"],)", R"("kinds":[],)"}) {
      for (const char* when : {R"("limit":500)", R"("limit":9)",
                               R"("since":3,"until":11,"limit":20)", R"("limit":0)"}) {
        const Filter filter = Ok(Filter::From(Ok(Json::Parse(Cat('{', who, what, when, '}')))));
        std::string expected;
        size_t count = 0;
        for (const NostrEvent& event : events)
          expected += filter.Matches(event) && count++ < filter.limit ? event.content : "";
        CHECK(shelf.Contents(filter) == expected);
      }
    }
  }
}

TEST_CASE("events are replaced, deleted, expire and are swept") {
  const Shelf shelf;
  const NostrEvent note = shelf.Make({1, "a"}, 1);
  const NostrEvent page = shelf.Make({30000, "b", {{"d", "x"}}}, 3);
  CHECK(std::array{shelf.Add(note), shelf.Add(note)} == std::array{kAdded, kDuplicate});
  CHECK(shelf.Add(shelf.Make({30000, "old", {{"d", "x"}}}, 2)) == kAdded);
  CHECK(shelf.Add(page) == kAdded);
  CHECK(shelf.Add(shelf.Make({30000, "older", {{"d", "x"}}}, 1)) == kSuperseded);
  shelf.Add(shelf.Make({1, "expired", {{"expiration", "9"}}}, 1));
  const NostrDraft deletion{kDeletionKind, "", {{"e", note.id}, {"a", page.Address()}}};
  shelf.Add(shelf.Make(deletion, 4, /*other=*/true));
  CHECK(shelf.Contents() == "ba");
  shelf.Add(shelf.Make(deletion, 4));
  CHECK(std::array{shelf.Add(note), shelf.Add(page)} == std::array{kDeleted, kDeleted});
  shelf.Add(shelf.Make({30000, "c", {{"d", "x"}}}, 6));
  shelf.Add(shelf.Make({1, "d"}, 5));
  const auto lasting = [](const NostrEvent& event) { return event.kind != 1; };
  Ok(shelf.store.Sweep(NowSeconds() - 1000, lasting));
  CHECK(shelf.Contents() == "cd");
  Ok(shelf.store.Sweep(NowSeconds() + 1, lasting));
  CHECK(shelf.Contents() == "c");
}

}  // namespace
}  // namespace agentbox

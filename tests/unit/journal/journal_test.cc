#include "agentbox/journal.h"

#include <set>
#include <thread>

#include "base/encoding.h"
#include "journal/journal_impl.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

RedactedJson Data(std::string_view json) { return Ok(Redactor().RedactJson(json)); }

struct Fixture {
  explicit Fixture(int events = 0, bool sealed = true) {
    for (int i = 0; i < events; ++i) Ok(journal.Queue("s", "step", Data(Cat("{\"n\":", i, '}'))));
    if (events > 0 && sealed)
      Ok(journal.Seal("s", Data(R"({"status":"done","list":[1,{"a":null}]})")));
  }

  std::string Export(const Disclosure& disclosure = {}) const {
    std::string receipt;
    Ok(journal.Export("s", disclosure, [&receipt](std::string_view piece) {
      receipt += piece;
      return absl::OkStatus();
    }));
    return receipt;
  }

  TempDir dir;
  Identity identity = Ok(Identity::Generate());
  Journal journal = Ok(Journal::Open(dir / "journal", identity));
};

// The verdict, and the first bad event if one is named.
std::string Judge(const Json& receipt) {
  const Verification result = Ok(VerifyReceipt(receipt.Canonical()));
  return Cat(VerdictName(result.verdict),
             result.first_bad_event ? Cat(' ', *result.first_bad_event) : "");
}

// Every value that differs from `value` by one changed, dropped or added part.
std::vector<Json> Mutations(const Json& value) {
  std::vector<Json> all = {value.is_string() ? Json(Cat(value.str(), '0'))
                                             : Json(value.number().value_or(0) + 1)};
  if (value.is_object()) all.push_back(Json(value).Set("extra", 1));
  if (value.is_array()) all.push_back(Json(value).Push(1));
  for (size_t i = 0; i < value.members().size(); ++i) {
    Json::Members members = value.members();
    for (Json& changed : Mutations(members[i].second))
      all.push_back(Json(value).Set(members[i].first, std::move(changed)));
    members.erase(members.begin() + static_cast<ptrdiff_t>(i));
    all.push_back(Json::FromMembers(members).value_or(Json()));
  }
  for (size_t i = 0; i < value.items().size(); ++i) {
    Json::Array items = value.items();
    for (Json& changed : Mutations(value.items()[i])) {
      items[i] = std::move(changed);
      all.emplace_back(items);
    }
    items.erase(items.begin() + static_cast<ptrdiff_t>(i));
    all.emplace_back(items);
  }
  return all;
}

TEST_CASE("events are canonical, chained, redacted and there after reopening") {
  const TempDir dir;
  const Identity identity = Ok(Identity::Generate());
  {
    const Journal journal = Ok(Journal::Open(dir.path(), identity));
    CHECK(Ok(journal.Append("s", "first", Data(Cat("[\"", FakeToken(), "\"]")))) == 0);
    Ok(journal.Queue("s", "second", Data("{}"), Source::kClaimed));
  }
  CHECK_FALSE(Contains(Ok(ReadFile(dir / "data.mdb", 1 << 24)), FakeToken()));
  std::vector<Event> events;
  Ok(Ok(Journal::Open(dir.path(), identity)).Read("s", 0, [&events](const Event& event) {
    events.push_back(event);
    return true;
  }));
  REQUIRE(events.size() == 2);
  CHECK(events[0].data == R"(["[SECRET]"])");
  CHECK(events[1].source == Source::kClaimed);
  const Json second = Ok(Json::Parse(events[1].json));
  CHECK(second.Canonical() == events[1].json);
  CHECK(second["prev"].str() == ToHex(AsBytes(Sha256::Of(Cat('\0', events[0].json)))));
}

TEST_CASE("the journal refuses what it could not verify later") {
  const Fixture f(1);
  Fails(f.journal.Append("s", "late", Data("1")), "sealed");
  Ok(f.journal.Queue("s", "late", Data("1")));
  Fails(f.journal.Flush(), "sealed");
  Fails(f.journal.Append("a b", "k", Data("1")), "1 to 64");
  Fails(f.journal.Append("t", "seal", Data("1")), "only Seal");
  Fails(f.journal.Append("t", "k", Data(Cat('"', std::string(1 << 20, ' '), '"'))), "1 MiB");
  Fails(f.journal.Stream("t"), "no stream");
  CHECK(Ok(f.journal.Verify("s")).verdict == Verdict::kTrusted);
}

TEST_CASE("threads that append together each get their own place") {
  const Fixture f;
  const RedactedJson data = Data("1");
  std::vector<std::vector<uint64_t>> places(8);
  {
    std::vector<std::jthread> threads;
    for (auto& mine : places) {
      threads.emplace_back([&] {
        for (int i = 0; i < 50; ++i) mine.push_back(f.journal.Append("s", "k", data).value_or(0));
      });
    }
  }
  std::set<uint64_t> all;
  for (const auto& mine : places) all.insert(mine.begin(), mine.end());
  CHECK(all.size() == 400);
  CHECK(Ok(f.journal.Verify("s")).events == 400);
}

TEST_CASE("the five verdicts are distinct") {
  const Fixture f(2);
  const std::string stranger = Ok(Identity::Generate()).did();
  CHECK(Ok(VerifyReceipt(f.Export(), {.signer = f.identity.did()})).verdict == Verdict::kTrusted);
  CHECK(Ok(VerifyReceipt(f.Export())).verdict == Verdict::kIntact);
  CHECK(Ok(VerifyReceipt(f.Export(), {.signer = stranger})).verdict == Verdict::kWrongSigner);
  CHECK(Ok(VerifyReceipt(ReplaceAll(f.Export(), "\"n\":1", "\"n\":2"), {.signer = stranger}))
            .verdict == Verdict::kAltered);
  const Fixture open(2, /*sealed=*/false);
  CHECK(Ok(VerifyReceipt(open.Export(), {.signer = open.identity.did()})).verdict ==
        Verdict::kUnsealed);
  Fails(VerifyReceipt(f.Export(), {.signer = "me"}), "not a public key");
}

TEST_CASE("changing, dropping, adding or reordering any event is caught and named") {
  const Json receipt = Ok(Json::Parse(Fixture(4).Export()));
  const Json::Array& events = receipt["events"].items();
  REQUIRE(Judge(receipt) == "intact");
  const auto with = [&receipt](const Json::Array& others) {
    return Judge(Json(receipt).Set("events", others));
  };
  for (size_t i = 0; i < events.size(); ++i) {
    const auto at = static_cast<ptrdiff_t>(i);
    Json::Array edited = events;
    for (const Json& changed : Mutations(events[i])) {
      CAPTURE(changed.Canonical());
      edited[i] = changed;
      CHECK(with(edited) == Cat("altered ", i));
    }
    edited.erase(edited.begin() + at);
    CHECK(with(edited) == Cat("altered ", i));
    edited = events;
    edited.insert(edited.begin() + at, events[i]);
    CHECK(with(edited) == Cat("altered ", i + 1));
    CHECK(with({events.begin(), events.begin() + at}) == Cat("altered ", i));
    for (size_t j = i + 1; j < events.size(); ++j) {
      edited = events;
      std::swap(edited[i], edited[j]);
      CHECK(with(edited) == Cat("altered ", i));
    }
  }
}

TEST_CASE("changing any field of the statement or the envelope is caught") {
  const Fixture f(3);
  for (const Disclosure& disclosure :
       {Disclosure{}, Disclosure{.kind = Disclosure::Kind::kNone},
        Disclosure{.kind = Disclosure::Kind::kListed, .events = {2, 0}}}) {
    const Json receipt = Ok(Json::Parse(f.Export(disclosure)));
    REQUIRE(Judge(receipt) == "intact");
    for (const Json& changed :
         Mutations(Ok(Json::Parse(FromBase64(receipt["payload"].str()).value_or(""))))) {
      CHECK(Judge(Json(receipt).Set("payload", ToBase64(changed.Canonical()))) == "altered");
    }
    for (const Json& changed : Mutations(receipt)) {
      CAPTURE(changed.Canonical());
      CHECK(Judge(changed).starts_with("altered"));
    }
  }
}

TEST_CASE("the statement has the shape of in-toto's reference") {
  if (!HaveVectors()) return;
  const Json reference = VectorJson("dsse-intoto/statement-reference.json");
  const Json ours = Ok(Json::Parse(Ok(VerifyReceipt(Fixture(1).Export())).statement));
  CHECK(ours["_type"] == reference["_type"]);
  CHECK(ours.members().size() == reference.members().size());
  for (const auto& [key, value] : reference.members())
    CHECK(ours[key].is_object() == value.is_object());
  CHECK(IsLowerHex(ours["subject"].items().at(0)["digest"]["sha256"].str(), 64));
}

TEST_CASE("no prefix of a receipt verifies") {
  const std::string receipt = Fixture(1).Export();
  for (size_t size = 0; size + 1 < receipt.size(); ++size) {
    REQUIRE(Ok(VerifyReceipt(receipt.substr(0, size))).verdict == Verdict::kAltered);
  }
}

TEST_CASE("listed events are proved from stored subtrees") {
  const Fixture f(1000);
  const Verification result = Ok(VerifyReceipt(
      f.Export({.kind = Disclosure::Kind::kListed, .events = {0, 63, 64, 511, 999, 1000}})));
  CHECK(Cat(VerdictName(result.verdict), ' ', result.disclosed, " of ", result.events) ==
        "intact 6 of 1001");
  Fails(f.journal.Export("s", {.kind = Disclosure::Kind::kListed, .events = {1001}}, {}),
        "no event 1001");
}

TEST_CASE("a follower is woken by each commit, and ends at the seal or when none comes") {
  const Fixture f;
  Ok(f.journal.Follow("s", 0, absl::Milliseconds(1), [](const Event&) { return true; }));
  Ok(f.journal.Append("s", "first", Data("{}")));
  std::vector<std::string> kinds;
  const RedactedJson data = Data("{}");
  std::jthread writer;
  Ok(f.journal.Follow("s", 0, absl::InfiniteDuration(), [&](const Event& event) {
    kinds.push_back(event.kind);
    if (event.seq == 0) writer = std::jthread([&] { f.journal.Seal("s", data).IgnoreError(); });
    return true;
  }));
  CHECK(Join(kinds, " ") == "first seal");
}

TEST_CASE("proofs from the journal can be checked without it") {
  const Fixture f(300, /*sealed=*/false);
  Ok(f.journal.Flush());
  const std::string did = f.identity.did();
  const std::string earlier = Ok(f.journal.Stream("s")).checkpoint;
  Ok(f.journal.Seal("s", Data("{}")));
  std::string event;
  Ok(f.journal.Follow("s", 130, absl::InfiniteDuration(), [&event](const Event& each) {
    if (event.empty()) event = each.json;
    return true;
  }));
  Ok(CheckInclusion(event, Ok(f.journal.ProveInclusion("s", 130)), did));
  Fails(CheckInclusion(event, Ok(f.journal.ProveInclusion("s", 131)), did), "not in stream");
  Fails(
      CheckInclusion(event, Ok(f.journal.ProveInclusion("s", 130)), Ok(Identity::Generate()).did()),
      "signed by");
  Ok(CheckConsistency(earlier, Ok(f.journal.ProveConsistency("s", 300)), did));
  Fails(CheckConsistency(earlier, Ok(f.journal.ProveConsistency("s", 299)), did),
        "does not continue");
  Fails(f.journal.ProveInclusion("s", 301), "only 301 events");
}

TEST_CASE("a stream long enough for several cores verifies, and its first fault is still named") {
  const Fixture f(33000);
  CHECK(Ok(f.journal.Verify("s")).verdict == Verdict::kTrusted);
  for (const uint64_t seq : {32999U, 16383U}) {
    Ok(JournalAccess::Of(f.journal).database().Write([seq](Transaction& txn) {
      const std::string key = Cat('e', OrderedKey(0), OrderedKey(seq));
      txn.Put(key, ReplaceAll(txn.Get(key).value_or(""), "step", "stop"));
      return absl::OkStatus();
    }));
    CHECK(Ok(f.journal.Verify("s")).first_bad_event == seq);
  }
}

TEST_CASE("an event changed in the database is found, and gets no receipt") {
  const Fixture f(3);
  Ok(JournalAccess::Of(f.journal).database().Write([](Transaction& txn) {
    const std::string key = Cat('e', OrderedKey(0), OrderedKey(1));
    txn.Put(key, ReplaceAll(txn.Get(key).value_or(""), "\"n\":1", "\"n\":7"));
    return absl::OkStatus();
  }));
  CHECK(Ok(f.journal.Verify("s")).first_bad_event == 1);
  Fails(f.journal.Export("s", {}, {}), "event 1 was changed");
}

}  // namespace
}  // namespace agentbox

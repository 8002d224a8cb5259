#include <algorithm>
#include <stdexcept>
#include <thread>

#include "agentbox/runtime.h"
#include "agentbox/urn.h"
#include "base/encoding.h"
#include "base/json.h"
#include "record/slot_events.h"
#include "slots/memory_table.h"
#include "slots/terms.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

Slots OpenSlots(const TempDir& directory, Adapters adapters = {}) {
  Ok(MakePrivateDirectories(directory / "project"));
  return Ok(Runtime::Open({.project = directory / "project",
                           .state = directory / "state",
                           .manifest = Manifest::Default(),
                           .adapters = std::move(adapters)}))
      .slots();
}

std::vector<std::string> KeysOf(const std::vector<MemoryRecord>& records) {
  std::vector<std::string> keys;
  for (const MemoryRecord& record : records) keys.push_back(record.key);
  return keys;
}

TEST_CASE("words match whatever their case, accents or number") {
  CHECK(TermsOfQuery("Caches, QUERIES; patches cafés ПРИВЕТ snake_case") ==
        TermsOfQuery("cache query patch Cafe\xcc\x81 привет snake-case"));
  CHECK(TermsOfQuery("status class 世界") ==
        Terms{{"status", 1}, {"class", 1}, {"世", 1}, {"界", 1}});
}

TEST_CASE("the words of any script are split and folded") {
  CHECK(TermsOfQuery("Łódź Straße Việt București ΟΔΌΣ ＡＢＣ ﬁle blåbær ✔️done™") ==
        TermsOfQuery("lodz strasse viet bucuresti οδος abc file blabar done"));
  CHECK(TermsOfQuery("سلام،دنیا नमस्ते।दुनिया 한국어").size() == 5);
  CHECK(TermsOfQuery("कि") != TermsOfQuery("का"));
}

TEST_CASE(
    "a text index of an earlier release finds its memories, before and after its rebuilding") {
  const TempDir directory;
  const std::shared_ptr<Database> database = Ok(Database::Open(directory.path()));
  const auto with_table = [&](const std::function<void(Transaction&, MemoryTable&)>& body) {
    Ok(database->Write([&](Transaction& txn) {
      MemoryTable table(txn, "space");
      body(txn, table);
      table.SaveTotals();
      return absl::OkStatus();
    }));
  };
  // Space 1, a term as 0.1.0 had it, and ID 2.
  const std::string old_posting = Cat('w', Unhex("0000000001"), "việt", Unhex("000000000002"));
  std::vector<MemoryTable::Match> expected;
  with_table([&](Transaction& txn, MemoryTable& table) {
    table.Update();
    Ok(table.Put({.key = "a", .value = R"("Việt Nam")"}));
    Ok(table.Put({.key = "b", .value = R"("Nam")"}));
    expected = table.Rank("Việt Nam");
    const std::string posting = ReplaceAll(old_posting, "việt", "viet");
    REQUIRE(txn.Get(posting).has_value());
    txn.Put(old_posting, Cat(txn.Get(posting).value_or("")));
    txn.Erase(posting);
    table.totals().terms_version = 0;
  });
  REQUIRE(expected.size() == 2);
  with_table([&](Transaction& /*txn*/, MemoryTable& table) {
    CHECK(table.outdated());
    CHECK(table.Rank("Việt Nam") == expected);
    table.Update();
  });
  with_table([&](Transaction& txn, MemoryTable& table) {
    CHECK_FALSE(table.outdated());
    CHECK(table.Rank("Việt Nam") == expected);
    CHECK_FALSE(txn.Get(old_posting).has_value());
  });
}

TEST_CASE("text search scores by BM25") {
  const TempDir directory;
  const Memory memory = OpenSlots(directory).memory();
  Ok(memory.Store("a", "rare common common"));
  Ok(memory.Store("b", "common"));
  Ok(memory.Store("c", "other words"));
  // Three memories of 4, 2 and 3 terms, their keys included.
  const std::vector<MemoryRecord> found = Ok(memory.Search({.text = "rare common"}));
  REQUIRE(KeysOf(found) == std::vector<std::string>{"a", "b"});
  const double a = (std::log(1 + (2.5 / 1.5)) * 2.2 / 2.5) + (std::log(1.6) * 4.4 / 3.5);
  CHECK(std::fabs(found[0].score.value_or(0) - a) < 1e-5);
  CHECK(std::fabs(found[1].score.value_or(0) - (std::log(1.6) * 2.2 / 1.9)) < 1e-5);
}

TEST_CASE("the vector index follows stores, replacements and deletions", "[hnswlib]") {
  const TempDir directory;
  const Memory memory = OpenSlots(directory).memory();
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  std::vector<MemoryEntry> entries(2100);
  for (int round = 0; round < 2; ++round) {
    for (size_t i = 0; i < entries.size(); ++i)
      entries[i] = {
          Cat('k', i), "0", {normal(random), normal(random), normal(random), normal(random)}};
    Ok(memory.StoreAll(entries));
  }
  for (size_t i = 0; i < entries.size(); i += 100) {
    CHECK(Ok(memory.Search({.vector = entries[i].vector}))[0].key == entries[i].key);
    CHECK(Ok(memory.Delete(entries[i].key)));
    const std::vector<std::string> keys = KeysOf(Ok(memory.Search({.vector = entries[i].vector})));
    CHECK((keys.size() == 10 && !Has(keys, entries[i].key)));
  }
}

TEST_CASE("a C++ host's sink gets each thread's events in order, redacted, despite its faults") {
  struct Sink : EventAdapter {
    absl::Status Deliver(const EventRecord& record) override {
      if (++calls == 3) throw std::runtime_error("not now");
      records.push_back(record);
      return absl::OkStatus();
    }
    int calls = 0;
    std::vector<EventRecord> records;
  };
  const TempDir directory;
  const auto sink = std::make_shared<Sink>();
  const Slots slots = OpenSlots(directory, {.events = sink});
  const std::string payload = Json(FakeToken()).Canonical();
  {
    std::vector<std::jthread> threads;
    for (int i = 0; i < 4; ++i) {
      threads.emplace_back([&, i] {
        for (int n = 0; n < 5; ++n) {
          slots.events().Dispatch({.kind = "a", .payload = payload}).IgnoreError();
          slots.memory().Store(Cat(i, '-', n), "x").IgnoreError();
          slots.pods().Write(Cat('/', i, '/', n), "x").IgnoreError();
        }
      });
    }
  }
  Ok(slots.events().Flush(absl::Minutes(1)));
  REQUIRE(sink->records.size() == 20);
  CHECK(std::ranges::is_sorted(sink->records, {}, &EventRecord::position));
  CHECK(sink->records[0].event.payload == "\"[SECRET]\"");
  CHECK(Ok(slots.memory().List()).size() == 20);
  CHECK(Ok(slots.pods().List("/3/")).size() == 5);
}

Runtime OpenWith(const TempDir& directory, const Manifest& manifest) {
  Ok(MakePrivateDirectories(directory / "project"));
  return Ok(Runtime::Open(
      {.project = directory / "project", .state = directory / "state", .manifest = manifest}));
}

// The data of the main stream's events of one kind.
std::vector<Json> DataIn(const Runtime& runtime, std::string_view kind) {
  std::vector<Json> all;
  Ok(runtime.journal().Flush());
  Ok(runtime.journal().Read(kMainStream, 0, [&](const Event& event) {
    if (event.kind == kind) all.push_back(DataOf(event));
    return true;
  }));
  return all;
}

std::string UrnOf(const Runtime& runtime, const char* kind, const Json& payload) {
  const std::string text = payload.Canonical();
  return Ok(Urn::Mint({.kind = kind, .owner = runtime.identity().did(), .payload = text}))
      .ToString();
}

TEST_CASE("no secret and no rule damages the ids, digests and words of the slots' events") {
  const TempDir directory;
  Manifest manifest = Manifest::Default();
  manifest.redaction.rules.push_back({.name = "hex", .pattern = "[0-9a-f]{12,}"});
  const Runtime runtime = OpenWith(directory, manifest);
  const Identity agent = Ok(Identity::Generate());
  const Credential mandate = Ok(Credential::Issue(
      runtime.identity(),
      MandateRequest{agent.did(), {"memory:write", "pods:write", "beads:write", "events:write"}}));
  const Slots slots = runtime.SlotsFor(
      {agent,
       mandate,
       {"memory", "stored", "dispatch", "create", "Activity", "Entity", "agentbox"}});

  const std::string text = "stored 0123456789abcdef";
  const MemoryRecord memory = Ok(slots.memory().Store("k", text));
  const PodResource resource = Ok(slots.pods().Write("/a", text));
  const Bead bead = Ok(slots.beads().Create({.title = text}));
  const EventRecord event =
      Ok(slots.events().Dispatch({.kind = "a", .payload = Json(text).Canonical()}));
  CHECK(memory.text() == "[SECRET] [SECRET]");
  CHECK(event.event.payload == memory.value);
  CHECK(event.agent == agent.did());
  CHECK(event.urn == UrnOf(runtime, "event", DataIn(runtime, "event").at(0).Without("id")));

  const std::vector<Json> activities = DataIn(runtime, "activity");
  const std::vector<Json> ends = DataIn(runtime, "activity.end");
  REQUIRE(activities.size() == 4);
  REQUIRE(ends.size() == 3);
  const std::array made = {memory.urn, resource.urn, bead.id, event.urn};
  for (size_t i = 0; i < activities.size(); ++i) {
    const Json& activity = activities[i];
    CHECK_FALSE(Contains(activity.Canonical(), "[SECRET]"));
    CHECK(activity["prov:generated"].items().at(0)["@id"].str() == made[i]);
    CHECK(activity["mandate"]["@id"].str() == mandate.id());
    const Json named = activity.Without("@id").Without("signature");
    CHECK(activity["@id"].str() == UrnOf(runtime, "activity", named));
    Ok(agent.public_key().Verify(AsBytes(Sha256::Of(named.Canonical())),
                                 Unhex(activity["signature"].str())));
    if (i == ends.size()) continue;
    CHECK(ends[i]["@id"] == activity["@id"]);
    CHECK(ends[i]["result"].str() == "stored");
  }
}

TEST_CASE("with a slot's policy off, the rules still read the names in its activities") {
  const TempDir directory;
  Manifest manifest = Manifest::Default();
  manifest.privacy_filter.memory = manifest.privacy_filter.pods = PrivacyFilter::Policy::kOff;
  manifest.redaction.secrets = {"swordfish9"};
  const Runtime runtime = OpenWith(directory, manifest);
  CHECK(Contains(Ok(runtime.slots().memory().Store("swordfish9", "x")).urn, "swordfish9"));
  Ok(runtime.slots().pods().Write("/swordfish9", "x"));
  const std::vector<Json> activities = DataIn(runtime, "activity");
  REQUIRE(activities.size() == 2);
  for (const Json& activity : activities) {
    CHECK(Contains(activity.Canonical(), "[SECRET]"));
    CHECK_FALSE(Contains(activity.Canonical(), "swordfish9"));
    CHECK(activity["@id"].str() == UrnOf(runtime, "activity", activity.Without("@id")));
  }
}

TEST_CASE("JSON Patch") {
  const auto patched = [](std::string_view operations) {
    return ApplyJsonPatch(Ok(Json::Parse(R"({"a":[1,2],"b/~":null})")),
                          Ok(Json::Parse(Cat('[', operations, ']'))));
  };
  CHECK(Ok(patched(R"({"op":"add","path":"/a/1","value":3})"))["a"].Canonical() == "[1,3,2]");
  CHECK(Ok(patched(R"({"op":"move","from":"/b~1~0","path":"/a/-"})")).Canonical() ==
        R"({"a":[1,2,null]})");
  CHECK(Ok(patched(R"({"op":"copy","from":"/a","path":"/a/0"})"))["a"].Canonical() ==
        "[[1,2],1,2]");
  CHECK(Ok(patched(R"({"op":"replace","path":"","value":1})")) == Json(1));
  Ok(patched(R"({"op":"test","path":"/b~1~0","value":null})"));
  Fails(patched(R"({"op":"test","path":"/c","value":null})"), "does not hold");
  Fails(patched(R"({"op":"replace","path":"/a/01","value":1})"), "leads nowhere");
  Fails(patched(R"({"op":"add","path":"/a/3","value":1})"), "leads nowhere");
  Fails(patched(R"({"op":"move","from":"/a","path":"/a/0"})"), "into itself");
  Fails(patched(Join(std::vector<std::string>(200, R"({"op":"copy","from":"","path":"/a"})"), ",")),
        "deeper");
}

}  // namespace
}  // namespace agentbox

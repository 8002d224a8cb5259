#include "net/host_list.h"

#include "support/catch.h"

namespace agentbox {
namespace {

TEST_CASE("two patterns' intersection admits just what both do") {
  std::vector<HostPattern> patterns;
  for (const char* start : {"", "*.", "."}) {
    for (const char* base : {"org.test", "a.org.test", "b.a.org.test", "aorg.test"}) {
      for (const char* port : {"", ":443", ":22"})
        patterns.push_back(*HostPattern::Parse(Cat(start, base, port)));
    }
  }
  std::vector<std::pair<Hostname, uint16_t>> places;
  for (const char* name :
       {"org.test", "a.org.test", "b.a.org.test", "c.b.a.org.test", "c.org.test", "aorg.test"}) {
    for (const int port : {80, 443, 22})
      places.emplace_back(*Hostname::Parse(name), static_cast<uint16_t>(port));
  }
  for (const HostPattern& one : patterns) {
    for (const HostPattern& other : patterns) {
      CAPTURE(one.ToString(), other.ToString());
      const std::optional<HostPattern> both = one.Intersect(other);
      CHECK(std::ranges::all_of(places, [&](const auto& place) {
        const auto& [name, port] = place;
        return (both && both->Matches(name, port)) ==
               (one.Matches(name, port) && other.Matches(name, port));
      }));
    }
  }
}

TEST_CASE("a list admits an address only if it has that address") {
  const absl::StatusOr<HostList> list =
      HostList::Parse({".example.org", "localhost:5432", "192.0.2.7"});
  REQUIRE(list.ok());
  for (const char* place : {"a.example.org:443", "127.0.0.1:5432", "192.0.2.7:9", "192.0.2.7"})
    CHECK(list->Admits(place));
  for (const char* place :
       {"a.example.org:22", "127.0.0.1:5433", "127.0.0.1", "192.0.2.8:9", "0x7f000001:5432"})
    CHECK_FALSE(list->Admits(place));
}

}  // namespace
}  // namespace agentbox

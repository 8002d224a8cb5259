#include <thread>

#include "api/authenticator.h"
#include "support/temp_runtime.h"

namespace agentbox {
namespace {

// A read-only console without its socket.
struct ConsoleRoutes : TempRuntime {
  Reply Send(const char* method, const std::string& target, const std::string& token = "",
             const char* host = "localhost:1") {
    const HttpHead head{.method = method,
                        .target = target,
                        .fields = {{"Host", host}, {"Authorization", "Bearer " + token}}};
    auto chosen = RouteRequest(app, authenticator, doors, {head, 0, "127.0.0.1"});
    const Job* job = std::get_if<Job>(&chosen);
    return job == nullptr ? std::get<Reply>(chosen) : job->run("");
  }

  App app{runtime, ""};
  Authenticator authenticator = Ok(Authenticator::Create(runtime, /*daemon=*/false));
  std::vector<Door> doors = {{Door::Kind::kConsole, {"http://localhost:1"}, /*writable=*/false}};
};

TEST_CASE("a console gives its data only for the token of its one ticket", "[api]") {
  ConsoleRoutes console;
  const std::string ticket = console.authenticator.ticket();
  CHECK(console.Send("GET", "/v1/runs", ticket).status == 401);
  const std::string token =
      Parsed(console.Send("POST", "/console/session", ticket).body)["token"].bytes();
  CHECK(console.Send("POST", "/console/session", ticket).status == 401);
  CHECK(console.Send("GET", "/v1/runs?limit=5", token).status == 200);
  CHECK(console.Send("GET", "/v1/runs?limit=x", token).status == 400);
  CHECK(console.Send("GET", "/v1/runs", token, "other.test").status == 403);
  CHECK(console.Send("DELETE", "/v1/cards/1", token).status == 403);
  CHECK(console.Send("PUT", "/v1/runs", token).status == 405);

  const std::string pass =
      Parsed(console.Send("POST", "/console/pass?path=/v1/runs", token).body)["url"].bytes();
  CHECK(console.Send("GET", pass).status == 200);
  CHECK(console.Send("GET", ReplaceAll(pass, "runs", "cards")).status == 401);
}

TEST_CASE("a console serves its own files and no others", "[api]") {
  ConsoleRoutes console;
  const fs::path files = SourceDirectory() / "libagentbox/data/console";
  CHECK(console.Send("GET", "/runs/1").body == Ok(ReadFile(files / "index.html", 1 << 20)));
  CHECK(console.Send("GET", "/static/dom.js").body == Ok(ReadFile(files / "dom.js", 1 << 20)));
  CHECK(console.Send("GET", "/static/other.js").status == 404);
}

TEST_CASE("the hub announces a commit to its subscribers as a JSON-RPC notification", "[api]") {
  const TempRuntime host;
  const Events events = host.runtime.slots().events();
  const Flag news = Ok(Flag::Create());
  EventHub hub(events, host.runtime.journal(), [&news] { news.Raise(); });
  const StopSource stop;
  const std::jthread follower([&] { hub.Follow(stop.token()); });
  hub.CountSubscriber();
  uint64_t next = 0;
  for (const char* payload : {R"({"n":1})", R"({"n":2})"}) {
    const EventRecord sent = Ok(events.Dispatch({Cat(kActionKind), payload}));
    Ok(Deadline().Await(news.fd(), POLLIN));
    news.Lower();
    const EventHub::Items items = hub.Read(next, 10);
    CHECK(items.size() == 1);
    CHECK(items.at(0)->position == sent.position);
    CHECK(Contains(items.at(0)->frame, R"("jsonrpc":"2.0","method":"notifications/agent_action")"));
  }
  stop.Stop();
}

}  // namespace
}  // namespace agentbox

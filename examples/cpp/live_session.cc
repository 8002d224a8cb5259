// Works on a page while its server runs, tries eight things at once, and goes back. Run it in a
// project whose web/package.json has a `dev` script that listens on $PORT, or else on 3000.

#include <cstdlib>
#include <iostream>

#include "agentbox/runtime.h"

namespace {

void Need(const absl::Status& status) {
  if (status.ok()) return;
  std::cerr << status << '\n';
  std::exit(1);
}

template <typename T>
T Need(absl::StatusOr<T> result) {
  Need(result.status());
  return *std::move(result);
}

}  // namespace

int main() {
  const std::string data = "console.log('fixed')\n";
  const agentbox::Runtime runtime = Need(agentbox::Runtime::Open());

  const agentbox::LiveSession s = Need(runtime.runs().OpenLive({.task = "Fix the page"}));
  const agentbox::LiveShell shell = Need(s.OpenShell());
  Need(shell.Run({.script = "cd web && export PORT=3000"}));
  const agentbox::LiveProcess server = Need(s.Start({.directory = "web", .script = "npm run dev"}));
  const std::string url = Need(s.WaitForPort(3000));
  Need(s.files().Write("web/a.js", data));
  const agentbox::Savepoint before = Need(s.Save());
  std::vector<agentbox::LiveSession> forks;
  while (forks.size() < 8) forks.push_back(Need(s.Fork()));
  Need(s.Restore(before.id));

  std::cout << Need(s.Run({.script = "curl -s localhost:3000/a.js"})).out;
  std::cout << Need(shell.Run({.script = "echo $PWD $PORT"})).out;
  for (int number = 0; const agentbox::LiveSession& fork : forks) {
    Need(fork.Run({.script = "echo // try " + std::to_string(number++) + " >> web/a.js"}));
    std::cout << Need(fork.Finish()).id << '\n';
  }
  std::cerr << url << " was served by process " << server.id() << '\n';
  Need(s.Finish());
}

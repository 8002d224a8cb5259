// A service's audit log from the redactor and the journal alone: no box, git or manifest. Records
// each JSON line of standard input, then prints a receipt.
//
//   audit_log DIRECTORY STREAM < requests.jsonl > receipt.json

#include <iostream>
#include <string>

#include "agentbox/journal.h"

namespace {

absl::Status Audit(const std::filesystem::path& directory, const std::string& stream) {
  auto identity = agentbox::Identity::LoadOrCreate(directory / "key");
  if (!identity.ok()) return identity.status();
  auto journal = agentbox::Journal::Open(directory / "journal", *identity);
  if (!journal.ok()) return journal.status();

  const agentbox::Redactor redactor;
  for (std::string line; std::getline(std::cin, line);) {
    auto data = redactor.RedactJson(line);  // The journal takes nothing else.
    if (!data.ok()) return data.status();
    if (auto queued = journal->Queue(stream, "request", *data); !queued.ok()) return queued;
  }
  if (auto sealed = journal->Seal(stream, *redactor.RedactJson("{}")); !sealed.ok()) return sealed;
  return journal->Export(stream, {}, [](std::string_view piece) {
    return std::cout << piece ? absl::OkStatus()
                              : absl::UnavailableError("cannot write the receipt");
  });
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = argc == 3
                                  ? Audit(argv[1], argv[2])
                                  : absl::InvalidArgumentError("usage: audit_log DIRECTORY STREAM");
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}

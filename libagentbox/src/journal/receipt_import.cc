#include <fcntl.h>

#include "base/json.h"
#include "journal/checkpoint.h"
#include "journal/receipt_io.h"

namespace agentbox {

absl::Status ImportStream(Journal::Impl& journal, const fs::path& receipt,
                          const Verification& verified) {
  ABX_LET(const Json statement, Json::Parse(verified.statement, kMaxJsonDepth + 2));
  const std::string note = statement["predicate"]["journal"]["checkpoint"].bytes();
  ABX_LET(const Checkpoint checkpoint, Checkpoint::Open(note));
  return journal.database().Write([&](Transaction& txn) -> absl::Status {
    ABX_LET(StreamState stream, LoadOrStartStream(txn, checkpoint.stream));
    if (stream.tree.size > 0)
      return absl::AlreadyExistsError("the journal has that stream already");
    ABX_LET(const UniqueFd file, OpenFile(receipt, O_RDONLY));
    std::vector<char> buffer(size_t{64} << 10);
    const absl::StatusOr<Json> rest =
        ParseJsonStream([&] { return ReadSome(file.get(), buffer, receipt.native()); },
                        kMaxHeldReceiptBytes, kMaxJsonDepth + 3,
                        [&](std::string_view key, const Json& element) {
                          if (key == "events") AddEvent(txn, stream, element.Canonical());
                          return true;
                        });
    if (!rest.ok() || stream.tree.size != checkpoint.size || stream.tree.Root() != checkpoint.root)
      return Damaged("its events are not those that were signed");
    stream.sealed = true;
    stream.checkpoint = note;
    SaveStream(txn, stream);
    return absl::OkStatus();
  });
}

}  // namespace agentbox

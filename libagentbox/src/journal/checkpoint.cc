#include "journal/checkpoint.h"

#include "base/encoding.h"

namespace agentbox {
namespace {

constexpr std::string_view kOriginPrefix = "agentbox/";
constexpr std::string_view kSignatureMark = "— ";
constexpr size_t kKeyIdBytes = 4;

// The signed-note format has no type for BIP-340; 0xff and a label is its way to name another.
std::string KeyId(const PublicKey& key) {
  const Hash hash =
      Sha256::Of(Cat(key.did(), "\n\xff", "agentbox/bip340/v1", AsBytes(key.bytes())));
  return std::string(AsBytes(hash).substr(0, kKeyIdBytes));
}

std::string NoteText(const PublicKey& key, std::string_view stream, uint64_t size,
                     const Hash& root) {
  return Cat(kOriginPrefix, key.hex(), '/', stream, '\n', size, '\n', ToBase64(AsBytes(root)),
             '\n');
}

bool HasSignature(std::string_view lines, std::string_view text, const PublicKey& key) {
  const std::string start = Cat(kSignatureMark, key.did(), ' ');
  for (std::string_view line : Fields(lines, '\n')) {
    if (!Consume(line, start)) continue;
    const std::string signature = FromBase64(line).value_or("");
    return signature.starts_with(KeyId(key)) &&
           key.Verify(AsBytes(Sha256::Of(text)), signature.substr(kKeyIdBytes)).ok();
  }
  return false;
}

}  // namespace

bool IsJournalName(std::string_view name) { return name.size() <= 64 && IsWord(name, "._-"); }

absl::StatusOr<std::string> Checkpoint::Sign(const Identity& identity, std::string_view stream,
                                             uint64_t size, const Hash& root) {
  const PublicKey& key = identity.public_key();
  const std::string text = NoteText(key, stream, size, root);
  ABX_LET(const std::string signature, identity.Sign(AsBytes(Sha256::Of(text))));
  return Cat(text, '\n', kSignatureMark, key.did(), ' ', ToBase64(KeyId(key) + signature), '\n');
}

absl::StatusOr<Checkpoint> Checkpoint::Open(std::string_view note) {
  const absl::Status malformed = Damaged("the checkpoint is malformed");
  const size_t blank = note.find("\n\n");
  if (blank == std::string_view::npos) return malformed;
  const std::string_view text = note.substr(0, blank + 1);
  const std::vector<std::string_view> lines = Split(text, '\n');
  const std::vector<std::string_view> origin = Split(lines[0], '/');
  if (lines.size() != 4 || origin.size() != 3 || !IsJournalName(origin[2])) return malformed;
  const absl::StatusOr<PublicKey> signer = PublicKey::Parse(origin[1]);
  const std::optional<uint64_t> size = ParseUint(lines[1]);
  const std::optional<Hash> root = ToHash(FromBase64(lines[2]).value_or(""));
  if (!signer.ok() || !size || !root || text != NoteText(*signer, origin[2], *size, *root)) {
    return malformed;
  }
  if (!HasSignature(note.substr(blank + 2), text, *signer)) {
    return Damaged("the checkpoint's signature does not match");
  }
  return Checkpoint{
      .signer = *signer, .stream = std::string(origin[2]), .size = *size, .root = *root};
}

}  // namespace agentbox

// A patch holds a file as a zlib stream in base 85, and a pack holds the same stream between a
// header and a checksum. So git does the compressing, through packs of one object.

#include <openssl/evp.h>

#include "workspace/patch.h"

namespace agentbox {
namespace {

constexpr std::string_view kDigits85 =
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
// A line starts with the letter for its number of bytes.
constexpr std::string_view kLineLengths = kDigits85.substr(10, 52);
constexpr std::string_view kEmptyLiteral = "HcmV?d00001\n";

void EncodeLine(std::string_view bytes, std::string& out) {
  out += kLineLengths[bytes.size() - 1];
  for (size_t at = 0; at < bytes.size(); at += 4) {
    uint32_t word = 0;
    for (size_t i = at; i < at + 4; ++i)
      word = (word << 8) | (i < bytes.size() ? static_cast<unsigned char>(bytes[i]) : 0U);
    std::array<char, 5> digits{};
    for (size_t i = digits.size(); i-- > 0; word /= 85) digits[i] = kDigits85[word % 85];
    out.append(digits.data(), digits.size());
  }
  out += '\n';
}

// A wrong digit gives wrong bytes, which git then refuses.
void DecodeLine(std::string_view line, std::string& out) {
  static constexpr auto kValues = [] {
    std::array<uint8_t, 256> values{};
    for (uint8_t i = 0; i < 85; ++i) values[static_cast<unsigned char>(kDigits85[i])] = i;
    return values;
  }();
  if (line.empty()) return;
  const size_t end = out.size() + kLineLengths.find(line[0]) + 1;
  for (size_t at = 1; at + 5 <= line.size(); at += 5) {
    uint32_t word = 0;
    for (const char digit : line.substr(at, 5))
      word = (word * 85) + kValues[static_cast<unsigned char>(digit)];
    for (const int shift : {24, 16, 8, 0}) out += static_cast<char>(word >> shift);
  }
  out.resize(std::min(end, out.size()));
}

// What comes before the zlib stream in a pack of one file.
std::string PackHeader(uint64_t size) {
  constexpr unsigned kBlob = 3 << 4;
  std::string header("PACK\0\0\0\2\0\0\0\1", 12);
  uint64_t byte = kBlob | (size & 15);
  for (size >>= 4; size != 0; size >>= 7) {
    header += static_cast<char>(byte | 128);
    byte = size & 127;
  }
  return header + static_cast<char>(byte);
}

absl::Status WriteLiteral(const Git& git, const std::string& id, const ByteSink& sink) {
  ABX_LET(const std::vector<ObjectFacts> facts, LookUpObjects(git, {id}));
  ABX_TRY(sink(Cat("literal ", facts[0].size, '\n')));
  const size_t checksum = id.size() / 2;
  size_t header = PackHeader(facts[0].size).size();
  std::string pending;
  const auto encode = [&](size_t least) {
    std::string lines;
    size_t at = 0;
    while (pending.size() >= at + checksum + least) {
      const size_t length = std::min(kLineLengths.size(), pending.size() - checksum - at);
      EncodeLine(std::string_view(pending).substr(at, length), lines);
      at += length;
    }
    pending.erase(0, at);
    return sink(lines);
  };
  ABX_TRY(
      git.Stream({"pack-objects", "--quiet", "--stdout"}, id + '\n', [&](std::string_view piece) {
        const size_t skipped = std::min(header, piece.size());
        header -= skipped;
        pending += piece.substr(skipped);
        return encode(kLineLengths.size());
      }));
  return encode(1);
}

}  // namespace

absl::Status WriteBigChange(const Git& git, const TreeChange& change, const ByteSink& sink) {
  const TreeEntry& before = change.before;
  const TreeEntry& after = change.after;
  std::string header = Cat("diff --git ", QuoteForGit("a/" + change.path), ' ',
                           QuoteForGit("b/" + change.path), '\n');
  if (!before.exists()) {
    Append(header, "new file mode ", after.mode, '\n');
  } else if (!after.exists()) {
    Append(header, "deleted file mode ", before.mode, '\n');
  } else if (before.mode != after.mode) {
    Append(header, "old mode ", before.mode, "\nnew mode ", after.mode, '\n');
  }
  const std::string none(std::max(before.id.size(), after.id.size()), '0');
  Append(header, "index ", before.exists() ? before.id : none, "..",
         after.exists() ? after.id : none, before.mode == after.mode ? " " + after.mode : "",
         "\nGIT binary patch\n");
  ABX_TRY(sink(header));
  ABX_TRY(after.exists() ? WriteLiteral(git, after.id, sink)
                         : sink(Cat("literal 0\n", kEmptyLiteral)));
  return sink("\n");
}

absl::Status StoreLiteral(const Git& git, uint64_t size, std::string_view id,
                          const std::function<absl::Status(const ByteSink&)>& write_lines) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> digest(EVP_MD_CTX_new(),
                                                                       EVP_MD_CTX_free);
  if (EVP_DigestInit(digest.get(), id.size() == 40 ? EVP_sha1() : EVP_sha256()) != 1)
    return Unready("OpenSSL does not offer the hash that this repository uses");
  return git.Feed({"index-pack", "--stdin"}, [&](const ByteSink& sink) -> absl::Status {
    const auto pass = [&](std::string_view bytes) {
      EVP_DigestUpdate(digest.get(), bytes.data(), bytes.size());
      return sink(bytes);
    };
    ABX_TRY(pass(PackHeader(size)));
    std::string pending;
    ABX_TRY(write_lines([&](std::string_view piece) {
      pending += piece;
      const std::vector<std::string_view> lines = Split(pending, '\n');
      if (lines.back().size() > 2 * kLineLengths.size())
        return Damaged("a line of a binary patch is too long");
      std::string bytes;
      for (size_t i = 0; i + 1 < lines.size(); ++i) DecodeLine(lines[i], bytes);
      pending = Cat(lines.back());
      return pass(bytes);
    }));
    std::array<unsigned char, EVP_MAX_MD_SIZE> checksum{};
    unsigned length = 0;
    EVP_DigestFinal(digest.get(), checksum.data(), &length);
    return sink({reinterpret_cast<const char*>(checksum.data()), length});
  });
}

}  // namespace agentbox

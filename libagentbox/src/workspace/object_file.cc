#include "workspace/object_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>

namespace agentbox {
namespace {

constexpr std::string_view kObjectsMagic = "abx savepoints 1";
constexpr size_t kObjectsHeadBytes = kObjectsMagic.size() + 8;
constexpr size_t kObjectHeadBytes = sizeof(Hash) + 8;
constexpr size_t kObjectPieceBytes = size_t{256} << 10;

// Fewer bytes only where the file ends.
absl::StatusOr<std::string> ReadAt(int fd, uint64_t at, uint64_t size) {
  std::string bytes(size, '\0');
  size_t held = 0;
  for (ssize_t more = 1; more > 0 && held < size; held += static_cast<size_t>(more)) {
    more =
        Retry([&] { return pread(fd, &bytes[held], size - held, static_cast<off_t>(at + held)); });
    if (more < 0) return Errno("read a file for a savepoint");
  }
  bytes.resize(held);
  return bytes;
}

}  // namespace

void AppendWord(std::string& out, uint64_t word) {
  for (int shift = 0; shift < 64; shift += 8) out += static_cast<char>(word >> shift);
}

uint64_t TakeWord(std::string_view& bytes) {
  uint64_t word = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 8, bytes.remove_prefix(1))
    word |= uint64_t{static_cast<uint8_t>(bytes[0])} << shift;
  return word;
}

size_t ObjectFile::FirstWord::operator()(const Hash& id) const {
  size_t word = 0;
  std::memcpy(&word, id.data(), sizeof(word));
  return word;
}

absl::StatusOr<ObjectFile> ObjectFile::Open(const fs::path& path, uint64_t max_bytes) {
  ABX_LET(UniqueFd fd, OpenFile(path, O_RDWR | O_CREAT));
  ObjectFile file(path, std::move(fd), max_bytes);
  ABX_TRY(file.Write([] { return absl::OkStatus(); }));
  return file;
}

absl::StatusOr<ObjectFile> ObjectFile::OpenToRead(const fs::path& path) {
  ABX_LET(UniqueFd fd, OpenFile(path, O_RDONLY));
  const bool is_empty = lseek(fd.get(), 0, SEEK_END) == 0;
  ObjectFile file(path, std::move(fd), 0);
  if (!is_empty) ABX_TRY(file.CatchUp());
  return file;
}

// Notes what others have added.
absl::Status ObjectFile::CatchUp() {
  ABX_LET(const std::string head, ReadAt(fd_.get(), 0, kObjectsHeadBytes));
  end_ = std::max<uint64_t>(end_, kObjectsHeadBytes);
  if (head.empty()) return Commit();
  std::string_view rest = head;
  if (!Consume(rest, kObjectsMagic))
    return Damaged(path_, " is not a file of savepoints that this release can read");
  for (const uint64_t committed = TakeWord(rest); end_ < committed;) {
    ABX_LET(const std::string record, ReadAt(fd_.get(), end_, kObjectHeadBytes));
    rest = record;
    const std::optional<Hash> id = ToHash(rest.substr(0, sizeof(Hash)));
    rest.remove_prefix(std::min(rest.size(), sizeof(Hash)));
    const uint64_t size = TakeWord(rest);
    if (!id || size > committed - end_) return Damaged(path_, " has been cut short or changed");
    places_[*id] = {end_ + kObjectHeadBytes, size};
    end_ += kObjectHeadBytes + size;
  }
  return absl::OkStatus();
}

// The length in the head says what counts, so it reaches the disk last.
absl::Status ObjectFile::Commit() const {
  std::string head(kObjectsMagic);
  AppendWord(head, end_);
  if (fdatasync(fd_.get()) != 0) return Errno("write ", path_);
  ABX_TRY(Put(head, 0));
  return fdatasync(fd_.get()) == 0 ? absl::OkStatus() : Errno("write ", path_);
}

absl::Status ObjectFile::Write(const std::function<absl::Status()>& add) {
  if (Retry([&] { return flock(fd_.get(), LOCK_EX); }) != 0) return Errno("lock ", path_);
  absl::Status status = CatchUp();
  if (const uint64_t before = end_; status.ok()) {
    status = add();
    if (status.ok() && end_ != before) status = Commit();
    if (!status.ok()) {
      std::erase_if(places_, [before](const auto& place) { return place.second.at > before; });
      end_ = before;
    }
    // What lies beyond is from a failure, or is a large file that was there already.
    if (lseek(fd_.get(), 0, SEEK_END) > static_cast<off_t>(end_) &&
        ftruncate(fd_.get(), static_cast<off_t>(end_)) != 0)
      status.Update(Errno("write ", path_));
  }
  flock(fd_.get(), LOCK_UN);
  return status;
}

absl::Status ObjectFile::Put(std::string_view bytes, uint64_t at) const {
  if (at + bytes.size() > max_bytes_) {
    return TooLarge("the savepoints are over box.disk, which is ", max_bytes_ >> 20,
                    " MiB; raise it, or remove large files first");
  }
  if (lseek(fd_.get(), static_cast<off_t>(at), SEEK_SET) < 0) return Errno("write ", path_);
  return WriteAll(fd_.get(), bytes, path_.native());
}

// For contents that are in their place already.
absl::Status ObjectFile::Enter(const Hash& id, uint64_t size) {
  std::string head(AsBytes(id));
  AppendWord(head, size);
  ABX_TRY(Put(head, end_));
  places_[id] = {end_ + kObjectHeadBytes, size};
  end_ += kObjectHeadBytes + size;
  return absl::OkStatus();
}

absl::StatusOr<Hash> ObjectFile::Add(std::string_view bytes) {
  const Hash id = Sha256::Of(bytes);
  if (Has(id)) return id;
  ABX_TRY(Put(bytes, end_ + kObjectHeadBytes));
  ABX_TRY(Enter(id, bytes.size()));
  return id;
}

absl::StatusOr<Hash> ObjectFile::AddFile(int fd, uint64_t& size) {
  if (size <= kObjectPieceBytes) {
    ABX_LET(const std::string bytes, ReadAt(fd, 0, size));
    size = bytes.size();
    return Add(bytes);
  }
  // It is read once, since it may be changing.
  Sha256 digest;
  for (uint64_t at = 0; at < size; at += kObjectPieceBytes) {
    ABX_LET(const std::string piece, ReadAt(fd, at, std::min(size - at, kObjectPieceBytes)));
    if (piece.size() < kObjectPieceBytes) size = at + piece.size();
    digest.Update(piece);
    ABX_TRY(Put(piece, end_ + kObjectHeadBytes + at));
  }
  const Hash id = digest.Finish();
  if (!Has(id)) ABX_TRY(Enter(id, size));
  return id;
}

absl::Status ObjectFile::Stream(const Hash& id, const ByteSink& sink) const {
  const auto found = places_.find(id);
  if (found == places_.end()) return Damaged(path_, " lacks a part of that savepoint");
  const Place& place = found->second;
  Sha256 digest;
  for (uint64_t at = 0; at < place.size; at += kObjectPieceBytes) {
    ABX_LET(const std::string piece,
            ReadAt(fd_.get(), place.at + at, std::min(place.size - at, kObjectPieceBytes)));
    digest.Update(piece);
    ABX_TRY(sink(piece));
  }
  return digest.Finish() == id ? absl::OkStatus() : Damaged(path_, " has been changed");
}

absl::StatusOr<std::string> ObjectFile::Read(const Hash& id) const {
  std::string bytes;
  ABX_TRY(Stream(id, IntoString(bytes)));
  return bytes;
}

}  // namespace agentbox

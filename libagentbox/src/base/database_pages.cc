#include <lmdb.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "base/database_internals.h"
#include "base/fd.h"

namespace agentbox {
namespace {

// Version 1 of LMDB's file, in this machine's byte order and word size.
constexpr uint32_t kLmdbMagic = 0xBEEFC0DE;
constexpr uint32_t kLmdbVersion = 1;
constexpr size_t kMetaPages = 2;
constexpr uint16_t kBranchPage = 1;
constexpr uint16_t kLeafPage = 2;
constexpr uint16_t kOverflowPage = 4;
constexpr uint16_t kOverflowNode = 1;
constexpr size_t kMaxTreeDepth = 32;

// The nodes' offsets follow it and end at `lower`; the nodes start at `upper`. In the first page of
// a large value, those two are the count of its pages instead.
struct PageHeader {
  size_t number;
  uint16_t unused;
  uint16_t flags;
  uint16_t lower;
  uint16_t upper;
};

// The key follows it, and then the value or the number of the value's first page.
struct NodeHeader {
  uint32_t size;  // In a branch: the child's number, whose high bits are in `flags`.
  uint16_t flags;
  uint16_t key_size;
};

struct TreeHeader {
  uint32_t unused;
  uint16_t flags;
  uint16_t depth;
  size_t branch_pages;
  size_t leaf_pages;
  size_t overflow_pages;
  size_t entries;
  size_t root;
};

struct MetaPage {
  PageHeader header;
  uint32_t magic;
  uint32_t version;
  size_t address;
  size_t map_size;
  std::array<TreeHeader, 2> trees;  // The list of free pages, and the data.
  size_t last_page;
  size_t commit;
};

template <typename T>
T FieldAt(std::string_view page, size_t offset) {
  T field{};
  if (offset + sizeof(T) <= page.size()) std::memcpy(&field, page.data() + offset, sizeof(T));
  return field;
}

// Follows the latest commit from its roots. The first failure is kept, and ends the work.
class PageWalk {
 public:
  PageWalk(int fd, size_t page_bytes, bool zero) : fd_(fd), page_bytes_(page_bytes), zero_(zero) {}

  int Run() {
    struct stat file{};
    if (fstat(fd_, &file) != 0) return errno;
    const auto file_bytes = static_cast<uint64_t>(file.st_size);
    used_.resize(file_bytes / page_bytes_);
    const MetaPage meta = std::ranges::max(ReadMeta(0), ReadMeta(1), {}, &MetaPage::commit);
    for (const TreeHeader& tree : meta.trees) {
      claimed_ = 0;
      if (tree.depth > 0 && Expect(tree.depth <= kMaxTreeDepth)) VisitPage(tree.root, tree.depth);
      Expect(claimed_ == tree.branch_pages + tree.leaf_pages + tree.overflow_pages);
    }
    size_t free_from = kMetaPages;
    for (size_t number = kMetaPages; number < used_.size(); ++number) {
      if (!used_[number]) continue;
      Zero(Offset(free_from), Offset(number));
      free_from = number + 1;
    }
    Zero(Offset(free_from), file_bytes);
    return error_;
  }

 private:
  uint64_t Offset(size_t number) const { return uint64_t{number} * page_bytes_; }

  bool Expect(bool holds) {
    if (error_ == 0 && !holds) error_ = MDB_CORRUPTED;
    return error_ == 0;
  }

  std::string Read(uint64_t offset, size_t size) {
    std::string bytes(size, '\0');
    const ssize_t got =
        Retry([&] { return pread(fd_, bytes.data(), size, static_cast<off_t>(offset)); });
    if (got < 0 && error_ == 0) error_ = errno;
    Expect(static_cast<size_t>(got) == size);
    return bytes;
  }

  MetaPage ReadMeta(size_t number) {
    const auto meta = FieldAt<MetaPage>(Read(Offset(number), sizeof(MetaPage)), 0);
    if (Expect(meta.magic == kLmdbMagic) && meta.version != kLmdbVersion)
      error_ = MDB_VERSION_MISMATCH;
    return meta;
  }

  bool Claim(size_t first, size_t count) {
    Expect(first >= kMetaPages && first < used_.size() && count <= used_.size() - first);
    for (size_t i = 0; i < count && error_ == 0 && Expect(!used_[first + i]); ++i)
      used_[first + i] = true;
    claimed_ += count;
    return error_ == 0;
  }

  void VisitPage(size_t number, size_t height) {
    if (!Claim(number, 1)) return;
    const std::string page = Read(Offset(number), page_bytes_);
    const auto header = FieldAt<PageHeader>(page, 0);
    const bool leaf = height == 1;
    Expect(header.number == number && (header.flags & (leaf ? kLeafPage : kBranchPage)) != 0 &&
           header.lower >= sizeof(header) && header.lower <= header.upper &&
           header.upper <= page_bytes_);
    for (size_t slot = sizeof(header); slot < header.lower && error_ == 0; slot += 2) {
      const size_t at = FieldAt<uint16_t>(page, slot);
      const auto node = FieldAt<NodeHeader>(page, at);
      if (!Expect(at >= header.upper && at + sizeof(node) + node.key_size <= page_bytes_)) return;
      if (!leaf) {
        const uint64_t high = sizeof(size_t) > 4 ? node.flags : 0;
        VisitPage(static_cast<size_t>((high << 32) | node.size), height - 1);
      } else if (node.flags != 0 && Expect(node.flags == kOverflowNode)) {
        VisitValue(FieldAt<size_t>(page, at + sizeof(node) + node.key_size), node.size);
      }
    }
    Zero(Offset(number) + header.lower, Offset(number) + header.upper);
  }

  void VisitValue(size_t first, size_t size) {
    if (!Expect(first < used_.size())) return;
    const std::string start = Read(Offset(first), sizeof(PageHeader));
    const auto header = FieldAt<PageHeader>(start, 0);
    const size_t count = FieldAt<uint32_t>(start, offsetof(PageHeader, lower));
    Expect(header.number == first && (header.flags & kOverflowPage) != 0 &&
           sizeof(header) + size <= Offset(count));
    if (Claim(first, count)) Zero(Offset(first) + sizeof(header) + size, Offset(first + count));
  }

  // What is zero already is not written, so a second pass costs only the reading.
  void Zero(uint64_t from, uint64_t to) {
    constexpr uint64_t kPieceBytes = uint64_t{256} << 10;
    while (zero_ && error_ == 0 && from < to) {
      std::string piece = Read(from, static_cast<size_t>(std::min(to - from, kPieceBytes)));
      auto done = static_cast<ssize_t>(piece.size());
      if (error_ == 0 && piece.find_first_not_of('\0') != std::string::npos) {
        std::ranges::fill(piece, '\0');
        done = Retry(
            [&] { return pwrite(fd_, piece.data(), piece.size(), static_cast<off_t>(from)); });
      }
      if (done <= 0) error_ = done < 0 ? errno : EIO;
      from += static_cast<uint64_t>(done);
    }
  }

  int fd_;
  size_t page_bytes_;
  bool zero_;
  std::vector<bool> used_;
  size_t claimed_ = 0;  // Pages of the tree in hand.
  int error_ = 0;
};

}  // namespace

int CheckPages(int fd, size_t page_bytes) { return PageWalk(fd, page_bytes, /*zero=*/false).Run(); }

int ZeroUnusedBytes(int fd, size_t page_bytes) {
  if (const int checked = CheckPages(fd, page_bytes); checked != 0) return checked;
  // A crash must not fall back on the commit before, whose pages are about to go.
  if (fdatasync(fd) != 0) return errno;
  if (const int zeroed = PageWalk(fd, page_bytes, /*zero=*/true).Run(); zeroed != 0) return zeroed;
  return fdatasync(fd) == 0 ? 0 : errno;
}

}  // namespace agentbox

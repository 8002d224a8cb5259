#include "base/database.h"

#include <fcntl.h>
#include <lmdb.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

#include <absl/time/clock.h>

#include "base/database_pages.h"
#include "base/error.h"

namespace agentbox {
namespace {

constexpr size_t kMaxValueBytes = size_t{64} << 20;
constexpr size_t kFirstMapBytes = size_t{64} << 20;
constexpr size_t kMaxLoadedBytes = size_t{4} << 20;
constexpr std::string_view kScrubsKey = "~";
// Beside errno values and LMDB's codes: the file has been scrubbed since this process first wrote.
constexpr int kScrubbedMeanwhile = -1;

// A plain load must reach it from a signal handler, hence the model.
__attribute__((tls_model("initial-exec"))) thread_local int uses_on_this_thread = 0;

class Use {
 public:
  Use() { ++uses_on_this_thread; }
  Use(const Use&) = delete;
  Use& operator=(const Use&) = delete;
  ~Use() { --uses_on_this_thread; }
};

MDB_val ToVal(std::string_view bytes) { return {bytes.size(), const_cast<char*>(bytes.data())}; }
std::string_view FromVal(const MDB_val& val) {
  return {static_cast<const char*>(val.mv_data), val.mv_size};
}

// Those from the page `first` on. Table 0 lists them, each value a count and then the numbers.
size_t CountFreePages(MDB_env* env, size_t first) {
  MDB_txn* reader = nullptr;
  MDB_cursor* cursor = nullptr;
  if (mdb_txn_begin(env, nullptr, MDB_RDONLY, &reader) != 0) return 0;
  size_t count = 0;
  if (mdb_cursor_open(reader, 0, &cursor) == 0) {
    for (MDB_val key{}, list{}; mdb_cursor_get(cursor, &key, &list, MDB_NEXT) == 0;) {
      std::vector<size_t> numbers(std::min(list.mv_size, kMaxValueBytes) / sizeof(size_t));
      if (numbers.empty()) continue;
      std::memcpy(numbers.data(), list.mv_data, numbers.size() * sizeof(size_t));
      for (size_t i = 1; i < numbers.size() && i <= numbers[0]; ++i)
        count += numbers[i] >= first ? 1 : 0;
    }
    mdb_cursor_close(cursor);
  }
  mdb_txn_abort(reader);
  return count;
}

bool HasReaderBefore(MDB_env* env, size_t commit) {
  int dead = 0;
  mdb_reader_check(env, &dead);
  // Each line ends in a reader's commit, or in a word. A negative answer ends the list.
  const auto look = [](const char* line, void* latest) {
    const std::string_view text = Trim(line);
    const std::optional<uint64_t> read = ParseUint(text.substr(text.rfind(' ') + 1));
    return read && *read < *static_cast<size_t*>(latest) ? -1 : 0;
  };
  return mdb_reader_list(env, look, &commit) < 0;
}

bool CannotWriteIn(const fs::path& directory) {
  if (!Exists(directory)) return IsWriteProtected(directory.parent_path());
  return std::ranges::any_of(std::array{"data.mdb", "lock.mdb"}, [&](const char* name) {
    return IsWriteProtected(Exists(directory / name) ? directory / name : directory);
  });
}

// The databases open in this process: the library's one piece of global state.
struct Registry {
  struct Entry {
    Database* database = nullptr;
    size_t users = 0;
  };

  // A forked child starts afresh: it may use neither its parent's handles nor its mutex.
  static Registry& Get() {
    static std::atomic<Registry*> current = nullptr;
    Registry* seen = current.load();
    while (seen == nullptr || seen->pid != getpid()) {
      auto fresh = std::make_unique<Registry>();
      if (current.compare_exchange_strong(seen, fresh.get())) return *fresh.release();
    }
    return *seen;
  }

  pid_t pid = getpid();
  std::mutex mutex;
  std::map<std::pair<dev_t, ino_t>, Entry> open;
};

}  // namespace

// Who cannot write cannot join LMDB's table of readers, though others may be writing through
// another mount. So such readers and all writers take turns, by a lock on the data file.
class Database::FileLock {
 public:
  FileLock(Database& database, bool write)
      : database_(write || database.read_only_ ? &database : nullptr) {
    if (database_ == nullptr) return;
    const std::lock_guard lock(database_->file_lock_mutex_);
    if (database_->file_locks_++ == 0) Set(write ? F_WRLCK : F_RDLCK);
  }
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock() {
    if (database_ == nullptr) return;
    const std::lock_guard lock(database_->file_lock_mutex_);
    if (--database_->file_locks_ == 0) Set(F_UNLCK);
  }

 private:
  // A filesystem without locks can have no writer, since LMDB needs them too.
  void Set(int type) const {
    struct flock whole{};
    whole.l_type = static_cast<int16_t>(type);
    Retry([&] { return fcntl(database_->fd_, F_SETLKW, &whole); });
  }

  Database* database_;
};

void MapUse::Add(const MapUse& more) {
  if (more.begin == nullptr) return;
  begin = begin == nullptr ? more.begin : std::min(begin, more.begin);
  end = end == nullptr ? more.end : std::max(end, more.end);
  bytes += more.bytes;
}

// LMDB trusts its pages, so a damaged one can give any size.
bool Transaction::Plausible(size_t size) {
  if (size > kMaxValueBytes) Note(MDB_CORRUPTED);
  return size <= kMaxValueBytes;
}

void Transaction::Note(int result) {
  if (error_ == 0 && result != MDB_NOTFOUND) error_ = result;
}

std::optional<std::string_view> Transaction::Get(std::string_view key) {
  if (txn_ == nullptr) return std::nullopt;
  MDB_val name = ToVal(key);
  MDB_val value{};
  const int result = mdb_get(txn_, table_, &name, &value);
  Note(result);
  return result == 0 && Plausible(value.mv_size) ? std::optional(FromVal(value)) : std::nullopt;
}

void Transaction::Put(std::string_view key, std::string_view value) {
  MDB_val name = ToVal(key);
  MDB_val data = ToVal(value);
  Note(mdb_put(txn_, table_, &name, &data, 0));
}

void Transaction::Erase(std::string_view key) {
  MDB_val name = ToVal(key);
  Note(mdb_del(txn_, table_, &name, nullptr));
}

void Transaction::Scan(std::string_view prefix, std::string_view first, const Visitor& visit) {
  MDB_cursor* cursor = nullptr;
  if (txn_ != nullptr) Note(mdb_cursor_open(txn_, table_, &cursor));
  if (cursor == nullptr) return;
  MDB_val key = ToVal(first);
  MDB_val value{};
  int result = mdb_cursor_get(cursor, &key, &value, MDB_SET_RANGE);
  while (result == 0 && Plausible(value.mv_size) && FromVal(key).starts_with(prefix)) {
    char* const data = static_cast<char*>(value.mv_data);
    seen_.Add({data, data + value.mv_size, value.mv_size});
    if (!visit(FromVal(key), FromVal(value))) break;
    result = mdb_cursor_get(cursor, &key, &value, MDB_NEXT);
  }
  Note(result);
  mdb_cursor_close(cursor);
}

Database::Database(fs::path directory)
    : directory_(std::move(directory)), owner_(getpid()), read_only_(CannotWriteIn(directory_)) {}

Database::~Database() {
  if (env_ != nullptr) mdb_env_close(env_);
}

absl::StatusOr<std::shared_ptr<Database>> Database::Open(const fs::path& directory) {
  struct stat status{};
  if (CannotWriteIn(directory) &&
      (stat((directory / "data.mdb").c_str(), &status) == 0 ? status.st_size == 0
                                                            : errno == ENOENT)) {
    std::shared_ptr<Database> missing(new Database(directory), [](Database* self) { delete self; });
    missing->read_only_ = missing->missing_ = true;
    return missing;
  }
  ABX_RETURN_IF_ERROR(MakePrivateDirectories(directory));
  if (stat(directory.c_str(), &status) != 0) return Errno("open ", directory);
  const std::pair identity(status.st_dev, status.st_ino);

  Registry& registry = Registry::Get();
  const std::lock_guard lock(registry.mutex);
  if (!registry.open.contains(identity)) {
    auto* database = new Database(ResolveExisting(directory));
    if (absl::Status started = database->Start(); !started.ok()) {
      delete database;
      return started;
    }
    registry.open[identity].database = database;
  }
  Registry::Entry& entry = registry.open[identity];
  ++entry.users;
  return std::shared_ptr<Database>(entry.database, [&registry, identity](Database* database) {
    // Closing in a forked child would drop the locks that the child's own handle holds.
    if (registry.pid != getpid()) return;
    const std::lock_guard closing(registry.mutex);
    if (--registry.open[identity].users > 0) return;
    registry.open.erase(identity);
    delete database;
  });
}

absl::Status Database::CheckExists() const {
  return missing_ ? Unready("there is no database in ", directory_,
                            ", and none can be made there; name a place that you can write")
                  : absl::OkStatus();
}

absl::Status Database::WriteJointly(const Body& body) {
  Joint own{&body};
  std::unique_lock lock(joint_mutex_);
  waiting_.push_back(&own);
  committed_.wait(lock, [&] { return own.done || !committing_; });
  if (own.done) return own.status;
  committing_ = true;
  const std::vector<Joint*> all = std::exchange(waiting_, {});
  lock.unlock();
  const absl::Status status = Write([&all](Transaction& txn) {
    for (const Joint* joint : all) ABX_RETURN_IF_ERROR((*joint->body)(txn));
    return absl::OkStatus();
  });
  // One that fails must not take the others with it.
  for (Joint* joint : all)
    joint->status = status.ok() || all.size() == 1 ? status : Write(*joint->body);
  lock.lock();
  for (Joint* joint : all) joint->done = true;
  committing_ = false;
  committed_.notify_all();
  return own.status;
}

absl::Status Database::RequireFormat(std::string_view wanted) {
  std::string format;
  ABX_RETURN_IF_ERROR(Read([&](Transaction& txn) {
    format = txn.Get("format").value_or("");
    return absl::OkStatus();
  }));
  if (format == wanted || (format.empty() && read_only_)) return absl::OkStatus();
  if (!format.empty()) {
    return Unready("the database in ", directory_, " has format ", format,
                   ", and this release reads only format ", wanted, "; upgrade agentbox");
  }
  return Write([wanted](Transaction& txn) {
    txn.Put("format", wanted);
    return absl::OkStatus();
  });
}

bool Database::InUseOnThisThread() { return uses_on_this_thread > 0; }

absl::Status Database::CopyTo(const fs::path& directory) {
  if (missing_) return absl::OkStatus();
  const Use use;
  int result = MDB_MAP_RESIZED;
  while (result == MDB_MAP_RESIZED && (result = Remap(/*grow=*/false)) == 0) {
    ABX_ASSIGN_OR_RETURN(const UniqueFd out,
                         OpenFile(directory / "data.mdb", O_WRONLY | O_CREAT | O_TRUNC));
    const std::shared_lock lock(map_mutex_);
    const FileLock turn(*this, /*write=*/false);
    result = unmapped_ != 0 ? unmapped_ : mdb_env_copyfd2(env_, out.get(), MDB_CP_COMPACT);
    if (result == 0 && fsync(out.get()) != 0) result = errno;
  }
  return result == 0 ? absl::OkStatus() : Error(result, "copy");
}

absl::Status Database::Scrub(absl::Duration patience) {
  ABX_RETURN_IF_ERROR(Write([](Transaction& txn) {
    txn.Put(kScrubsKey, OrderedKey(FromOrderedKey(txn.Get(kScrubsKey).value_or("")) + 1));
    return absl::OkStatus();
  }));
  bool busy = true;
  // It writes nothing through LMDB: the transaction only keeps other writers out.
  const auto scrub = [&](Transaction& txn) {
    const size_t latest = mdb_txn_id(txn.txn_) - 1;
    for (int tries = 0; tries < 50 && (busy = HasReaderBefore(env_, latest)); ++tries)
      absl::SleepFor(absl::Milliseconds(1));
    if (!busy) txn.Note(ZeroUnusedBytes(fd_, page_bytes_));
    return absl::OkStatus();
  };
  for (const absl::Time deadline = absl::Now() + patience;;
       absl::SleepFor(absl::Milliseconds(250))) {
    ABX_RETURN_IF_ERROR(Write(scrub));
    if (!busy) return absl::OkStatus();
    if (absl::Now() >= deadline) {
      return absl::UnavailableError(
          Cat("what was removed is still in ", directory_,
              ", because another process, such as a backup, is reading it; try again when that "
              "has ended"));
    }
  }
}

absl::Status Database::Start() {
  const Use use;
  // LMDB maps its lock file, and touching a page of it that a full disk cannot back is a SIGBUS.
  constexpr off_t kLockFileBytes = 32768;
  if (!read_only_) {
    ABX_ASSIGN_OR_RETURN(const UniqueFd lock, OpenFile(directory_ / "lock.mdb", O_RDWR | O_CREAT));
    if (fallocate(lock.get(), 0, 0, kLockFileBytes) != 0 && errno != EOPNOTSUPP) {
      return Errno("open the database in ", directory_);
    }
  }
  int result = Connect();
  if (result == 0) result = CheckLength();
  return result == 0 ? absl::OkStatus() : Error(result, "open");
}

int Database::Connect() {
  constexpr unsigned kReaders = 500;
  int result = mdb_env_create(&env_);
  if (result == 0) result = mdb_env_set_mapsize(env_, kFirstMapBytes);
  if (result == 0) result = mdb_env_set_maxreaders(env_, kReaders);
  if (result == 0)
    result =
        mdb_env_set_assert(env_, [](MDB_env* /*env*/, const char* /*message*/) { std::abort(); });
  const unsigned flags = read_only_ ? MDB_NOTLS | MDB_RDONLY | MDB_NOLOCK : MDB_NOTLS;
  if (result == 0) result = mdb_env_open(env_, directory_.c_str(), flags, 0600);
  if (result != 0) return result;
  mdb_env_get_fd(env_, &fd_);
  fcntl(fd_, F_SETFD, FD_CLOEXEC);
  MDB_stat tree{};
  mdb_env_stat(env_, &tree);
  page_bytes_ = tree.ms_psize;
  // A reader that was killed would pin old pages for ever.
  int dead = 0;
  mdb_reader_check(env_, &dead);
  return 0;
}

// Reading past the end of a mapped file is a SIGBUS too. A sound file can be short of its last
// page, but only of pages that are free: LMDB never writes one that a single commit took and gave
// back.
int Database::CheckLength() {
  size_t used = 0;
  struct stat file{};
  const auto is_short = [&] {
    MDB_envinfo info{};
    mdb_env_info(env_, &info);
    used = info.me_last_pgno + 1;
    return fstat(fd_, &file) == 0 && static_cast<size_t>(file.st_size) / page_bytes_ < used;
  };
  if (!is_short()) return 0;
  if (read_only_) {
    const FileLock turn(*this, /*write=*/false);
    return CheckPages(fd_, page_bytes_);
  }
  // This keeps writers out while the file has room for the list of free pages to be read.
  MDB_txn* writer = nullptr;
  int result = MDB_MAP_RESIZED;
  while (result == MDB_MAP_RESIZED && (result = Remap(/*grow=*/false)) == 0)
    result = mdb_txn_begin(env_, nullptr, 0, &writer);
  if (result != 0) return result;
  if (is_short()) {
    const size_t whole = static_cast<size_t>(file.st_size) / page_bytes_;
    if (ftruncate(fd_, static_cast<off_t>(used * page_bytes_)) != 0) {
      result = errno;
    } else if (CountFreePages(env_, whole) != used - whole) {
      result = ftruncate(fd_, file.st_size) == 0 ? MDB_CORRUPTED : errno;
    }
  }
  mdb_txn_abort(writer);
  return result;
}

absl::Status Database::Run(const Body& body, Mode mode) {
  if (owner_ != getpid()) {
    return Unready("the database in ", directory_, " was opened before a fork; open it again");
  }
  if (mode == Mode::kWrite && read_only_) {
    return Unready("cannot write to the database in ", directory_,
                   ": it is read-only; make it writable, or work on a copy");
  }
  if (Transaction empty; missing_) return body(empty);
  while (true) {
    absl::Status status;
    int result = Attempt(body, mode, status);
    if (result == 0 && mode == Mode::kWrite && status.ok()) Announce();
    if (result == 0) return status;
    if (result == kScrubbedMeanwhile) result = Reconnect();
    if (result == MDB_MAP_FULL || result == MDB_MAP_RESIZED) result = Remap(result == MDB_MAP_FULL);
    if (result != 0) return Error(result, mode == Mode::kWrite ? "write to" : "read");
  }
}

// A commit's own writes come before readers can see it, so those who wait are woken by a read,
// which changes nothing on disk.
void Database::Announce() {
  const std::shared_lock lock(map_mutex_);
  char byte = 0;
  [[maybe_unused]] const ssize_t size = pread(fd_, &byte, 1, 0);
}

int Database::Attempt(const Body& body, Mode mode, absl::Status& status) {
  const bool write = mode == Mode::kWrite;
  const Use use;
  const std::shared_lock lock(map_mutex_);
  if (unmapped_ != 0) return unmapped_;
  const auto only_writer = write ? std::unique_lock(write_mutex_) : std::unique_lock<std::mutex>();
  const FileLock turn(*this, write);
  Transaction transaction;
  const auto begin = [&] {
    return mdb_txn_begin(env_, nullptr, write ? 0 : MDB_RDONLY, &transaction.txn_);
  };
  int begun = begin();
  for (int dead = 0; begun == MDB_READERS_FULL && mdb_reader_check(env_, &dead) == 0 && dead > 0;)
    begun = begin();
  if (begun != 0) return begun;
  transaction.Note(mdb_dbi_open(transaction.txn_, nullptr, 0, &transaction.table_));
  if (write) {
    const uint64_t scrubs = FromOrderedKey(transaction.Get(kScrubsKey).value_or(""));
    if (!scrubs_) scrubs_ = scrubs;
    if (scrubs_ != scrubs) transaction.Note(kScrubbedMeanwhile);
  }
  if (transaction.error_ == 0) status = body(transaction);
  if (write && status.ok() && transaction.error_ == 0) return mdb_txn_commit(transaction.txn_);
  mdb_txn_abort(transaction.txn_);
  // A damaged page can give a place outside the map.
  if (mode == Mode::kReadOnce && transaction.error_ == 0) Unload(transaction.seen_);
  return transaction.error_;
}

int Database::Remap(bool grow) {
  const std::unique_lock lock(map_mutex_);
  if (unmapped_ != 0) return unmapped_;
  // Before growing, free the pages that killed readers still pin.
  int dead = 0;
  mdb_reader_check(env_, &dead);
  MDB_envinfo info{};
  mdb_env_info(env_, &info);
  // Size 0 adopts what another process has grown the map to.
  unmapped_ = mdb_env_set_mapsize(env_, grow ? info.me_mapsize * 2 : 0);
  loaded_ = {};
  return unmapped_;
}

// LMDB reuses its page buffers without clearing them, and would write what they held before a scrub
// into the spare room of new pages. Only closing it gets rid of them.
int Database::Reconnect() {
  const Use use;
  const std::unique_lock lock(map_mutex_);
  if (unmapped_ != 0) return unmapped_;
  mdb_env_close(std::exchange(env_, nullptr));
  scrubs_.reset();
  loaded_ = {};
  unmapped_ = Connect();
  return unmapped_;
}

// The pages stay in the kernel's cache, and are mapped again if they are needed.
void Database::Unload(const MapUse& seen) {
  const std::lock_guard lock(loaded_mutex_);
  loaded_.Add(seen);
  if (loaded_.bytes < kMaxLoadedBytes) return;
  loaded_.bytes = 0;
  char* const page = loaded_.begin - (reinterpret_cast<uintptr_t>(loaded_.begin) %
                                      static_cast<size_t>(getpagesize()));
  madvise(page, static_cast<size_t>(loaded_.end - page), MADV_DONTNEED);
}

absl::Status Database::Error(int code, std::string_view action) const {
  const std::string what = Cat(action, " the database in ", directory_);
  // LMDB reports a short write as EIO.
  if (struct statvfs disk{}; code == EIO && statvfs(directory_.c_str(), &disk) == 0 &&
                             disk.f_bavail * disk.f_frsize < (size_t{1} << 20)) {
    code = ENOSPC;
  }
  if (code == MDB_VERSION_MISMATCH)
    return Unready("cannot ", what, ": its format is not that of LMDB 0.9; use a build with that");
  if (code > 0) return SystemError(code, what);
  if (code == MDB_READERS_FULL) return Unready("cannot ", what, ": too many readers; try again");
  return Damaged("cannot ", what, ": it is damaged (", mdb_strerror(code),
                 "); restore it from a backup or move it aside");
}

bool IsWriteProtected(const fs::path& path) {
  return faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0 &&
         (errno == EROFS || errno == EACCES || errno == EPERM);
}

std::string OrderedKey(uint64_t number) {
  std::string key(8, '\0');
  for (size_t i = key.size(); i-- > 0; number >>= 8) key[i] = static_cast<char>(number);
  return key;
}

uint64_t FromOrderedKey(std::string_view key) {
  uint64_t number = 0;
  for (const char byte : key.substr(0, 8)) number = (number << 8) | static_cast<uint8_t>(byte);
  return number;
}

}  // namespace agentbox

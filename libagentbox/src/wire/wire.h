#pragma once

// Values as they cross a KeeperLink. Both ends are the same release on the same machine, and
// nothing of this is stored, so a value is just its members in order.

#include <cstring>
#include <set>

#include "agentbox/live_files.h"
#include "base/files.h"
#include "base/stop.h"
#include "record/fields.h"
#include "wire/link.h"
#include "wire/members.h"

namespace agentbox {

template <typename T>
concept WireContainer = kIsA<T, std::vector> || kIsA<T, std::set> || kIsA<T, std::map>;

class WireWriter {
 public:
  explicit WireWriter(KeeperLink& link) : link_(link) {}

  template <typename T>
  void Put(const T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
    } else if constexpr (Like<T, std::string>) {
      Put(value.size());
      bytes += value;
    } else if constexpr (Like<T, fs::path>) {
      Put(value.native());
    } else if constexpr (Like<T, UniqueFd>) {
      Put(!!value);
      if (value) link_.Pass(Duplicate(value.get()));
    } else if constexpr (Like<T, absl::Status>) {
      PutAll(value.code(), Cat(value.message()), value.ok() ? 0 : ErrnoOf(value));
    } else if constexpr (kIsA<T, absl::StatusOr>) {
      Put(value.status());
      if (value.ok()) Put(*value);
    } else if constexpr (kIsA<T, std::optional>) {
      Put(value.has_value());
      if (value) Put(*value);
    } else if constexpr (kIsA<T, std::pair>) {
      PutAll(value.first, value.second);
    } else if constexpr (WireContainer<T>) {
      Put(value.size());
      for (const auto& item : value) Put(item);
    } else if constexpr (!kIsA<T, std::function> && !Like<T, StopToken>) {
      std::apply([this](const auto&... members) { this->PutAll(members...); }, MembersOf(value));
    }
  }
  void PutAll(const auto&... values) { (Put(values), ...); }

  std::string bytes;

 private:
  KeeperLink& link_;
};

// Bytes that end too soon break the link.
class WireReader {
 public:
  WireReader(KeeperLink& link, std::string_view bytes) : link_(link), rest_(bytes) {}

  template <typename T>
  T Take() {
    T value{};
    Get(value);
    return value;
  }

  template <typename T>
  void Get(T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      if (const std::string_view bytes = Next(sizeof(value)); !bytes.empty())
        std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof(value));
    } else if constexpr (Like<T, std::string> || Like<T, fs::path>) {
      value = Next(Take<size_t>());
    } else if constexpr (Like<T, UniqueFd>) {
      if (Take<bool>()) value = link_.TakeFd();
    } else if constexpr (Like<T, absl::Status>) {
      const auto code = Take<absl::StatusCode>();
      const auto message = Take<std::string>();
      value = WithErrno({code, message}, Take<int>());
    } else if constexpr (kIsA<T, absl::StatusOr>) {
      const auto status = Take<absl::Status>();
      value = status.ok() ? T(Take<typename T::value_type>()) : T(status);
    } else if constexpr (kIsA<T, std::optional>) {
      value = Take<bool>() ? T(Take<typename T::value_type>()) : T();
    } else if constexpr (WireContainer<T>) {
      value.clear();
      for (auto left = Take<size_t>(); left > 0 && !link_.broken(); --left) GetItem(value);
    } else if constexpr (!kIsA<T, std::function> && !Like<T, StopToken>) {
      std::apply([this](auto&... members) { (this->Get(members), ...); }, MembersOf(value));
    }
  }

 private:
  template <typename T>
  void GetItem(T& container) {
    if constexpr (kIsA<T, std::map>) {
      Get(container[Take<typename T::key_type>()]);
    } else {
      container.insert(container.end(), Take<typename T::value_type>());
    }
  }

  std::string_view Next(size_t size) {
    if (size > rest_.size()) link_.Break();
    const std::string_view bytes = link_.broken() ? "" : rest_.substr(0, size);
    rest_.remove_prefix(bytes.size());
    return bytes;
  }

  KeeperLink& link_;
  std::string_view rest_;
};

}  // namespace agentbox

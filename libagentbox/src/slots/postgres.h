#pragma once

#include <mutex>
#include <span>

struct pg_conn;

#include "base/common.h"

namespace agentbox {

// One connection to PostgreSQL, made when it is needed and again after it breaks. libpq is loaded
// only then. Threads take turns. No error quotes the connection string.
class Postgres {
 public:
  using Rows = std::vector<std::vector<std::string>>;  // NULL reads as empty.

  class Statements {
   public:
    // Values reach the server only as `parameters`.
    absl::StatusOr<Rows> Run(std::string_view sql, const std::vector<std::string>& parameters = {});
    absl::Status Execute(std::string_view sql, const std::vector<std::string>& parameters = {}) {
      return Run(sql, parameters).status();
    }

   private:
    friend class Postgres;
    explicit Statements(Postgres& postgres) : postgres_(postgres) {}
    Postgres& postgres_;
  };
  using Body = std::function<absl::Status(Statements&)>;

  // `migrations` bring the tables of `part` up to date, in order, one statement each. They may only
  // ever be added to, and must outlive this.
  Postgres(std::string connection, std::string part, std::span<const std::string_view> migrations)
      : connection_(std::move(connection)), part_(std::move(part)), migrations_(migrations) {}

  // All of `body` or none of it.
  absl::Status Transact(const Body& body);
  // For a statement that changes nothing.
  absl::StatusOr<Rows> Query(std::string_view sql, const std::vector<std::string>& parameters);

 private:
  absl::Status Connect();
  absl::Status Migrate(Statements& statements) const;
  absl::Status Finish(const Body& body);
  // Runs a statement that is safe to repeat, on a new connection if the old one turns out dead.
  absl::StatusOr<Rows> First(std::string_view sql, const std::vector<std::string>& parameters);
  absl::Status Broken(std::string_view why);
  std::string Scrubbed(std::string_view message) const;

  std::string connection_;
  std::string part_;
  std::span<const std::string_view> migrations_;
  std::mutex mutex_;
  std::shared_ptr<pg_conn> open_;
};

}  // namespace agentbox

#include "slots/postgres.h"

#include <libpq-fe.h>
#include <poll.h>

#include "base/encoding.h"
#include "base/late_library.h"
#include "base/stop.h"
#include "manifest/connection.h"

namespace agentbox {
namespace {

constexpr absl::Duration kQueryTime = absl::Seconds(60);

struct Libpq : LateLibrary {
  Libpq() : LateLibrary("libpq.so.5") {}

  ABX_LATE_FUNCTION(PQconninfoParse);
  ABX_LATE_FUNCTION(PQconninfoFree);
  ABX_LATE_FUNCTION(PQconnectdbParams);
  ABX_LATE_FUNCTION(PQfinish);
  ABX_LATE_FUNCTION(PQstatus);
  ABX_LATE_FUNCTION(PQerrorMessage);
  ABX_LATE_FUNCTION(PQsetNoticeProcessor);
  ABX_LATE_FUNCTION(PQsetnonblocking);
  ABX_LATE_FUNCTION(PQsocket);
  ABX_LATE_FUNCTION(PQsendQueryParams);
  ABX_LATE_FUNCTION(PQflush);
  ABX_LATE_FUNCTION(PQconsumeInput);
  ABX_LATE_FUNCTION(PQisBusy);
  ABX_LATE_FUNCTION(PQgetResult);
  ABX_LATE_FUNCTION(PQclear);
  ABX_LATE_FUNCTION(PQresultStatus);
  ABX_LATE_FUNCTION(PQresultErrorField);
  ABX_LATE_FUNCTION(PQntuples);
  ABX_LATE_FUNCTION(PQnfields);
  ABX_LATE_FUNCTION(PQgetvalue);
};

const Libpq& Library() {
  static const Libpq library;
  return library;
}

// Whether the next result can be had without waiting. A server that hangs must not hang us.
bool AwaitResult(PGconn* connection, const Deadline& deadline) {
  const Libpq& pq = Library();
  while (true) {
    const int unsent = pq.PQflush(connection);
    if (unsent == 0 && pq.PQisBusy(connection) == 0) return true;
    if (unsent < 0 ||
        !deadline.Await(pq.PQsocket(connection), unsent > 0 ? POLLIN | POLLOUT : POLLIN).ok() ||
        pq.PQconsumeInput(connection) == 0) {
      return false;
    }
  }
}

Postgres::Rows RowsOf(const PGresult* result) {
  const Libpq& pq = Library();
  Postgres::Rows rows;
  for (int row = 0; row < pq.PQntuples(result); ++row) {
    rows.emplace_back();
    for (int field = 0; field < pq.PQnfields(result); ++field)
      rows.back().emplace_back(pq.PQgetvalue(result, row, field));
  }
  return rows;
}

}  // namespace

std::string Postgres::Scrubbed(std::string_view message) const {
  std::string text(Trim(message.substr(0, message.find('\n'))));
  // A URL with a stray "@" makes libpq take part of the password for the host.
  for (const std::string_view password : PasswordsIn(connection_)) {
    for (const std::string_view part : Fields(password, '@'))
      text = ReplaceAll(ReplaceAll(text, PercentDecode(part), "[SECRET]"), part, "[SECRET]");
  }
  return text;
}

absl::Status Postgres::Broken(std::string_view why) {
  const std::string message = Scrubbed(why);
  open_.reset();
  return absl::UnavailableError(
      Cat("cannot reach PostgreSQL: ", message.empty() ? "it does not answer" : message,
          "; check it, and try again"));
}

absl::StatusOr<Postgres::Rows> Postgres::Statements::Run(std::string_view sql,
                                                         const Strings& parameters) {
  const Libpq& pq = Library();
  PGconn* connection = postgres_.open_.get();
  if (connection == nullptr) return postgres_.Broken("the connection was lost");
  std::vector<const char*> values;
  for (const std::string& parameter : parameters) values.push_back(parameter.c_str());
  const Deadline deadline = Deadline::After(kQueryTime);
  if (pq.PQsendQueryParams(connection, Cat(sql).c_str(), static_cast<int>(values.size()), nullptr,
                           values.data(), nullptr, nullptr, 0) == 0) {
    return postgres_.Broken(pq.PQerrorMessage(connection));
  }
  std::shared_ptr<PGresult> result;
  while (true) {
    if (!AwaitResult(connection, deadline)) return postgres_.Broken(pq.PQerrorMessage(connection));
    PGresult* next = pq.PQgetResult(connection);
    if (next == nullptr) break;
    result.reset(next, pq.PQclear);
  }
  const ExecStatusType status = pq.PQresultStatus(result.get());
  if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK) return RowsOf(result.get());
  const char* state = pq.PQresultErrorField(result.get(), PG_DIAG_SQLSTATE);
  const char* message = pq.PQresultErrorField(result.get(), PG_DIAG_MESSAGE_PRIMARY);
  if (pq.PQstatus(connection) != CONNECTION_OK || state == nullptr || message == nullptr ||
      std::string_view(state).starts_with("57P")) {
    return postgres_.Broken(pq.PQerrorMessage(connection));
  }
  return Unready("PostgreSQL refused: ", postgres_.Scrubbed(message));
}

absl::Status Postgres::Connect() {
  const Libpq& pq = Library();
  if (!pq.complete()) return Unready("cannot load libpq.so.5; install the package libpq5");
  // libpq's own complaint would quote it.
  PQconninfoOption* parsed = pq.PQconninfoParse(connection_.c_str(), nullptr);
  if (parsed == nullptr) {
    return Invalid(
        "the PostgreSQL connection string is malformed; the form is "
        "postgresql://USER:PASSWORD@HOST/DATABASE");
  }
  pq.PQconninfoFree(parsed);
  // What the string sets replaces what comes before it.
  const std::array<const char*, 5> keys = {"connect_timeout", "application_name", "dbname",
                                           "client_encoding", nullptr};
  const std::array<const char*, 5> values = {"10", "agentbox", connection_.c_str(), "UTF8",
                                             nullptr};
  open_.reset(pq.PQconnectdbParams(keys.data(), values.data(), 1), pq.PQfinish);
  if (pq.PQstatus(open_.get()) != CONNECTION_OK) return Broken(pq.PQerrorMessage(open_.get()));
  pq.PQsetNoticeProcessor(open_.get(), [](void* /*context*/, const char* /*notice*/) {}, nullptr);
  pq.PQsetnonblocking(open_.get(), 1);
  Statements statements(*this);
  absl::Status status = statements.Execute("BEGIN ISOLATION LEVEL READ COMMITTED");
  if (status.ok()) status = Finish([this](Statements& inside) { return Migrate(inside); });
  if (!status.ok()) open_.reset();
  return status;
}

absl::Status Postgres::Migrate(Statements& statements) const {
  ABX_TRY(statements.Execute("SELECT pg_advisory_xact_lock(hashtext('agentbox_schema'))"));
  // Asked first, so that a role which may not create tables can use those that are there.
  ABX_LET(Rows rows, statements.Run("SELECT to_regclass('agentbox_schema')"));
  if (rows[0][0].empty()) {
    ABX_TRY(statements.Execute(
        "CREATE TABLE agentbox_schema (part text PRIMARY KEY, version int NOT NULL)"));
  }
  ABX_LET(rows, statements.Run("SELECT version FROM agentbox_schema WHERE part = $1", {part_}));
  const uint64_t version = rows.empty() ? 0 : ParseUint(rows[0][0]).value_or(UINT64_MAX);
  if (version == migrations_.size()) return absl::OkStatus();
  if (version > migrations_.size()) {
    return Unready("the ", part_, " tables in PostgreSQL have version ", version,
                   ", and this release knows only up to ", migrations_.size(),
                   "; upgrade agentbox");
  }
  for (const std::string_view step : migrations_.subspan(version))
    ABX_TRY(Explain(Cat("cannot set up the ", part_, " tables"), statements.Execute(step)));
  return statements.Execute(
      "INSERT INTO agentbox_schema VALUES ($1, $2) ON CONFLICT (part) DO UPDATE SET version = "
      "$2",
      {part_, Cat(migrations_.size())});
}

absl::Status Postgres::Finish(const Body& body) {
  Statements statements(*this);
  absl::Status status = body(statements);
  if (open_) status.Update(statements.Execute(status.ok() ? "COMMIT" : "ROLLBACK"));
  return status;
}

absl::StatusOr<Postgres::Rows> Postgres::First(std::string_view sql, const Strings& parameters) {
  if (open_) {
    absl::StatusOr<Rows> rows = Statements(*this).Run(sql, parameters);
    if (open_) return rows;
  }
  ABX_TRY(Connect());
  return Statements(*this).Run(sql, parameters);
}

absl::Status Postgres::Transact(const Body& body) {
  const std::lock_guard lock(mutex_);
  ABX_TRY(First("BEGIN ISOLATION LEVEL READ COMMITTED", {}).status());
  return Finish(body);
}

absl::StatusOr<Postgres::Rows> Postgres::Query(std::string_view sql, const Strings& parameters) {
  const std::lock_guard lock(mutex_);
  return First(sql, parameters);
}

}  // namespace agentbox

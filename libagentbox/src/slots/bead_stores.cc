// Where a BeadLedger keeps its beads: in LMDB, or in PostgreSQL.

#include "base/database.h"
#include "slots/bead_ledger.h"
#include "slots/built_in.h"
#include "slots/postgres.h"

namespace agentbox {
namespace {

// "b" ID is a bead as JSON, and "o" ID is there while it is not closed.
class LmdbBeads : public BeadLedger {
 public:
  explicit LmdbBeads(std::shared_ptr<Database> database) : database_(std::move(database)) {}

 private:
  struct InLmdb : Book {
    explicit InLmdb(Transaction& open) : txn(open) {}

    absl::StatusOr<std::optional<Bead>> Find(std::string_view id) override {
      const std::optional<std::string_view> stored = txn.Get(Cat('b', id));
      if (!stored) return std::nullopt;
      return Bead::FromJson(*stored);
    }

    absl::Status Save(const Bead& bead) override {
      txn.Put('b' + bead.id, bead.ToJson());
      if (bead.status == Bead::Status::kClosed) {
        txn.Erase('o' + bead.id);
      } else {
        txn.Put('o' + bead.id, "");
      }
      return absl::OkStatus();
    }

    absl::StatusOr<std::vector<Bead>> Unclosed() override {
      std::vector<Bead> beads;
      for (const std::string& id : txn.Keys("o")) {
        ABX_LET(beads.emplace_back(), Get(id));
      }
      return beads;
    }

    Transaction& txn;
  };

  absl::Status Transact(bool write, const Body& body) override {
    const auto run = [&body](Transaction& txn) {
      InLmdb book(txn);
      return body(book);
    };
    return write ? database_->Write(run) : database_->Read(run);
  }

  std::shared_ptr<Database> database_;
};

// The record is text since jsonb cannot hold a NUL.
constexpr auto kBeadMigrations =
    std::to_array<std::string_view>({"CREATE TABLE agentbox_beads (id text PRIMARY KEY, closed "
                                     "boolean NOT NULL, record text NOT NULL)",
                                     "CREATE INDEX ON agentbox_beads (id) WHERE NOT closed"});

class SharedBeads : public BeadLedger {
 public:
  explicit SharedBeads(const std::string& connection)
      : postgres_(connection, "beads", kBeadMigrations) {}

 private:
  struct InPostgres : Book {
    explicit InPostgres(Postgres::Statements& open) : sql(open) {}

    absl::StatusOr<std::optional<Bead>> Find(std::string_view id) override {
      ABX_LET(const Postgres::Rows rows,
              sql.Run("SELECT record FROM agentbox_beads WHERE id = $1", {Cat(id)}));
      if (rows.empty()) return std::nullopt;
      return Bead::FromJson(rows[0][0]);
    }

    absl::Status Save(const Bead& bead) override {
      return sql.Execute(
          "INSERT INTO agentbox_beads VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET "
          "closed = $2, record = $3",
          {bead.id, bead.status == Bead::Status::kClosed ? "t" : "f", bead.ToJson()});
    }

    absl::StatusOr<std::vector<Bead>> Unclosed() override {
      ABX_LET(const Postgres::Rows rows,
              sql.Run("SELECT record FROM agentbox_beads WHERE NOT closed"));
      std::vector<Bead> beads;
      for (const Strings& row : rows) {
        ABX_LET(beads.emplace_back(), Bead::FromJson(row[0]));
      }
      return beads;
    }

    Postgres::Statements& sql;
  };

  absl::Status Transact(bool write, const Body& body) override {
    return postgres_.Transact([&](Postgres::Statements& sql) {
      // Locks on rows would not keep two new dependencies from making a cycle between them.
      if (write) ABX_TRY(sql.Execute("SELECT pg_advisory_xact_lock(hashtext('agentbox_beads'))"));
      InPostgres book(sql);
      return body(book);
    });
  }

  Postgres postgres_;
};

}  // namespace

Made<BeadAdapter> LocalBeads(const fs::path& directory) {
  ABX_LET(auto database, Database::Open(directory, "1"));
  return std::make_shared<LmdbBeads>(std::move(database));
}

Made<BeadAdapter> PostgresBeads(const std::string& connection) {
  return std::make_shared<SharedBeads>(connection);
}

}  // namespace agentbox

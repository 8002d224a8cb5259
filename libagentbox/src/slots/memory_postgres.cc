// Memories in PostgreSQL, found by its full-text search and by pgvector.

#include <charconv>

#include "slots/built_in.h"
#include "slots/memory_table.h"
#include "slots/postgres.h"
#include "slots/terms.h"

namespace agentbox {
namespace {

// pgvector indexes no more.
constexpr size_t kMaxIndexedDimensions = 2000;
// What a tsvector can hold.
constexpr size_t kMaxWordsBytes = size_t{512} << 10;
constexpr uint32_t kMaxPosition = 16383;

// The value is text since jsonb cannot hold a NUL. An index needs one length of vector, and a query
// one namespace, so the function makes an index for each namespace.
constexpr auto kMemoryMigrations = std::to_array<std::string_view>(
    {"CREATE EXTENSION IF NOT EXISTS vector",
     R"(CREATE TABLE agentbox_namespaces (
          id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text UNIQUE NOT NULL,
          dimensions int NOT NULL DEFAULT 0))",
     R"(CREATE TABLE agentbox_memories (
          namespace int REFERENCES agentbox_namespaces, key text COLLATE "C", value text NOT NULL,
          urn text NOT NULL, stored_at timestamptz NOT NULL, words tsvector NOT NULL,
          embedding vector, PRIMARY KEY (namespace, key)))",
     "CREATE INDEX ON agentbox_memories USING gin (words)",
     R"(CREATE FUNCTION agentbox_index(space int, dimensions int) RETURNS void LANGUAGE plpgsql AS $$
        BEGIN
          EXECUTE format('DROP INDEX IF EXISTS agentbox_nearest_%s', space);
          IF dimensions > 0 THEN
            EXECUTE format('CREATE INDEX agentbox_nearest_%s ON agentbox_memories USING hnsw
              ((embedding::vector(%s)) vector_ip_ops) WHERE namespace = %s', space, dimensions, space);
          END IF;
        END $$)",
     // A memory without words gets them at the next search. Only terms outside ASCII have changed.
     "UPDATE agentbox_memories SET words = '' WHERE key || value ~ '[^[:ascii:]]'",
     "CREATE INDEX ON agentbox_memories (namespace) WHERE length(words) = 0"});

constexpr std::string_view kColumns =
    "SELECT key, value, urn, (extract(epoch FROM stored_at) * 1000)::bigint";
constexpr std::string_view kInSpace =
    " FROM agentbox_memories WHERE namespace = (SELECT id FROM agentbox_namespaces WHERE name = "
    "$1)";

// Words are ours, not PostgreSQL's, so that every adapter finds the same. They hold no quote.
std::string WordsOf(const MemoryRecord& record) {
  std::string words;
  uint32_t position = 0;
  for (const auto& [term, count] : TermsOfMemory(record.key, record.value)) {
    if (words.size() > kMaxWordsBytes) break;
    Append(words, " '", term, "':");
    for (uint32_t i = 0; i < std::min(count, 16U); ++i)
      Append(words, i == 0 ? "" : ",", (position++ % kMaxPosition) + 1);
  }
  return words;
}

std::string TextOf(const std::vector<float>& vector) {
  std::string text;
  for (const float number : vector) {
    std::array<char, 32> digits{};
    text += text.empty() ? '[' : ',';
    text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
  }
  return text.empty() ? text : text + ']';
}

std::vector<MemoryRecord> RecordsOf(std::string_view space, const Postgres::Rows& rows) {
  std::vector<MemoryRecord> records;
  for (const Strings& row : rows) {
    records.push_back(
        {.space = Cat(space),
         .key = row[0],
         .value = row[1],
         .urn = row[2],
         .stored_at = absl::FromUnixMillis(static_cast<int64_t>(ParseUint(row[3]).value_or(0))),
         .score = row.size() > 4 ? Json::ParseOrNull(row[4]).number() : std::nullopt});
  }
  return records;
}

class SharedMemory : public MemoryAdapter {
 public:
  explicit SharedMemory(const std::string& connection)
      : postgres_(connection, "memory", kMemoryMigrations) {}

  absl::Status Store(const std::vector<MemoryRecord>& records) override {
    return postgres_.Transact([&records](Postgres::Statements& sql) -> absl::Status {
      // This also locks the namespace's row.
      ABX_LET(const Postgres::Rows space,
              sql.Run(R"(INSERT INTO agentbox_namespaces (name) VALUES ($1)
                                      ON CONFLICT (name) DO UPDATE SET name = $1
                                      RETURNING id, dimensions)",
                      {records[0].space}));
      const std::string& id = space[0][0];
      size_t dimensions = ParseUint(space[0][1]).value_or(0);
      for (const MemoryRecord& record : records) {
        if (!record.vector.empty() && record.vector.size() != dimensions) {
          ABX_TRY(Reshape(sql, id, dimensions, record));
          dimensions = record.vector.size();
        }
        ABX_TRY(sql.Execute(
            R"(INSERT INTO agentbox_memories VALUES ($1, $2, $3, $4,
                         to_timestamp($5::bigint / 1000.0), $6::tsvector, nullif($7, '')::vector)
                       ON CONFLICT (namespace, key) DO UPDATE SET value = $3, urn = $4,
                         stored_at = excluded.stored_at, words = excluded.words,
                         embedding = excluded.embedding)",
            {id, record.key, record.value, record.urn, Cat(absl::ToUnixMillis(record.stored_at)),
             WordsOf(record), TextOf(record.vector)}));
      }
      return absl::OkStatus();
    });
  }

  absl::StatusOr<std::optional<MemoryRecord>> Get(std::string_view space,
                                                  std::string_view key) override {
    ABX_LET(const Postgres::Rows rows,
            postgres_.Query(Cat(kColumns, kInSpace, " AND key = $2"), {Cat(space), Cat(key)}));
    return rows.empty() ? std::nullopt : std::optional(RecordsOf(space, rows)[0]);
  }

  absl::StatusOr<bool> Delete(std::string_view space, std::string_view key) override {
    Postgres::Rows rows;
    ABX_TRY(postgres_.Transact([&](Postgres::Statements& sql) -> absl::Status {
      ABX_LET(rows, sql.Run(Cat("DELETE", kInSpace, " AND key = $2 RETURNING 1"),
                            {Cat(space), Cat(key)}));
      return absl::OkStatus();
    }));
    return !rows.empty();
  }

  absl::StatusOr<Strings> List(std::string_view space) override {
    ABX_LET(Postgres::Rows rows, postgres_.Query(Cat("SELECT key", kInSpace), {Cat(space)}));
    Strings keys;
    for (Strings& row : rows) keys.push_back(std::move(row[0]));
    return keys;
  }

  absl::StatusOr<std::vector<MemoryRecord>> Search(const MemoryQuery& query) override {
    ABX_LET(const Postgres::Rows rows,
            query.mode == MemoryQuery::Mode::kText ? ByWords(query) : ByVector(query));
    return RecordsOf(query.space, rows);
  }

 private:
  // A namespace takes another length of vector only while it has none.
  static absl::Status Reshape(Postgres::Statements& sql, const std::string& id, size_t dimensions,
                              const MemoryRecord& record) {
    ABX_TRY(sql.Execute("DELETE FROM agentbox_memories WHERE namespace = $1 AND key = $2",
                        {id, record.key}));
    ABX_LET(const Postgres::Rows others,
            sql.Run("SELECT 1 FROM agentbox_memories WHERE namespace = $1 AND "
                    "embedding IS NOT NULL LIMIT 1",
                    {id}));
    const size_t size = record.vector.size();
    if (!others.empty()) return WrongLength(record.space, size, dimensions);
    ABX_TRY(sql.Execute("UPDATE agentbox_namespaces SET dimensions = $2 WHERE id = $1",
                        {id, Cat(size)}));
    return sql.Execute("SELECT agentbox_index($1, $2)",
                       {id, Cat(size > kMaxIndexedDimensions ? 0 : size)});
  }

  absl::Status FillWords(const std::string& space) {
    ABX_LET(const Postgres::Rows rows,
            postgres_.Query(Cat(kColumns, kInSpace, " AND length(words) = 0"), {space}));
    if (rows.empty()) return absl::OkStatus();
    return postgres_.Transact([&](Postgres::Statements& sql) -> absl::Status {
      for (const MemoryRecord& record : RecordsOf(space, rows)) {
        ABX_TRY(sql.Execute(R"(UPDATE agentbox_memories SET words = $3::tsvector
                                       FROM agentbox_namespaces WHERE namespace = id AND name = $1
                                         AND key = $2 AND length(words) = 0)",
                            {space, record.key, WordsOf(record)}));
      }
      return absl::OkStatus();
    });
  }

  absl::StatusOr<Postgres::Rows> ByWords(const MemoryQuery& query) {
    ABX_TRY(FillWords(query.space));
    Strings words;
    for (const auto& term : TermsOfQuery(query.text)) words.push_back(Cat('\'', term.first, '\''));
    return postgres_.Query(
        Cat(kColumns, ", ts_rank(words, $2::tsquery, 1) AS score", kInSpace,
            " AND words @@ $2::tsquery ORDER BY score DESC, stored_at DESC LIMIT $3"),
        {query.space, Join(words, " | "), Cat(query.limit)});
  }

  absl::StatusOr<Postgres::Rows> ByVector(const MemoryQuery& query) {
    ABX_LET(const Postgres::Rows space,
            postgres_.Query(R"(SELECT id, dimensions, set_config('hnsw.ef_search', $2, false)
                           FROM agentbox_namespaces WHERE name = $1 AND dimensions > 0)",
                            {query.space, Cat(std::max<size_t>(query.limit, 64))}));
    if (space.empty()) return Postgres::Rows();
    const size_t size = query.vector.size();
    if (space[0][1] != Cat(size))
      return WrongLength(query.space, size, ParseUint(space[0][1]).value_or(0));
    // A type's length cannot be a parameter. It is a count of ours.
    const std::string distance = Cat("(embedding::vector(", size, ") <#> $2::vector)");
    return postgres_.Query(
        Cat(kColumns, ", -", distance,
            " FROM agentbox_memories WHERE namespace = $1 AND embedding IS NOT NULL ORDER BY ",
            distance, " LIMIT $3"),
        {space[0][0], TextOf(query.vector), Cat(query.limit)});
  }

  Postgres postgres_;
};

}  // namespace

Made<MemoryAdapter> PostgresMemory(const std::string& connection) {
  return std::make_shared<SharedMemory>(connection);
}

}  // namespace agentbox

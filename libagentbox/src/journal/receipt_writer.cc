
#include "base/encoding.h"
#include "journal/envelope.h"
#include "journal/receipt_io.h"

namespace agentbox {
namespace {

using enum Disclosure::Kind;

// Writes the members that follow the envelope, one element a line.
class ArrayWriter {
 public:
  explicit ArrayWriter(const Writer& out) : out_(out) {}

  void Write(std::string_view text) { buffer_ += text; }
  void Open(std::string_view key) {
    Append(buffer_, ",\n\"", key, "\":[");
    separator_ = "\n";
  }
  absl::Status Add(std::string_view element) {
    Append(buffer_, std::exchange(separator_, ",\n"), element);
    return buffer_.size() < kBufferBytes ? absl::OkStatus() : Flush();
  }
  void Close() { buffer_ += "\n]"; }
  absl::Status Flush() { return CallHost(out_, std::exchange(buffer_, {})); }

 private:
  static constexpr size_t kBufferBytes = size_t{64} << 10;

  const Writer& out_;
  std::string buffer_;
  std::string_view separator_;
};

absl::StatusOr<std::vector<uint64_t>> ListedEvents(const Disclosure& disclosure, uint64_t size) {
  std::vector<uint64_t> listed;
  if (disclosure.kind != kListed) return listed;
  listed = disclosure.events;
  std::ranges::sort(listed);
  listed.erase(std::ranges::unique(listed).begin(), listed.end());
  if (listed.size() > kMaxListedEvents) {
    return TooLarge("a receipt can list at most ", kMaxListedEvents,
                    " events; disclose all instead");
  }
  if (!listed.empty() && listed.back() >= size) {
    return Invalid("there is no event ", listed.back(), "; the last is ", size - 1);
  }
  return listed;
}

Json Statement(const StreamState& stream, const ReceiptPlan& plan,
               const std::vector<uint64_t>& listed) {
  Json disclosed = plan.disclosure.kind == kAll ? "all" : "none";
  if (plan.disclosure.kind == kListed) disclosed = listed;
  Json predicate = plan.summary.is_object() ? plan.summary : Json::Object();
  Json journal = Json::Object({{"stream", stream.name},
                               {"checkpoint", stream.checkpoint},
                               {"head", ToHex(AsBytes(stream.head))},
                               {"sealed", stream.sealed},
                               {"disclosed", disclosed},
                               {"patch_embedded", !plan.patch.empty()}});
  if (!plan.messages.empty()) journal.Set("messages_embedded", true);
  predicate.Set("journal", std::move(journal));
  const Json root = Json::Object({{"sha256", ToHex(AsBytes(stream.tree.Root()))}});
  Json::Array subjects = {Json::Object({{"name", "journal"}, {"digest", root}})};
  Extend(subjects, plan.subjects);
  return Json::Object({{"_type", kStatementType},
                       {"subject", subjects},
                       {"predicateType", kPredicateType},
                       {"predicate", predicate}});
}

// Writes events from `first` on, or only that one.
absl::Status WriteEvents(Database& database, const StreamState& stream, uint64_t first, bool all,
                         ArrayWriter& out) {
  absl::Status status;
  ABX_TRY(VisitEvents(database, stream, first, [&](std::string_view json) {
    status = out.Add(json);
    return all && status.ok();
  }));
  return status;
}

absl::Status WriteProof(Database& database, const StreamState& stream, uint64_t seq,
                        ArrayWriter& out) {
  const auto prove = [&](Transaction& txn) {
    return InclusionProof(seq, stream.tree.size, StoredNodes(txn, stream));
  };
  ABX_LET(const auto hashes, database.Query<std::vector<Hash>>(prove));
  Json proof = Json::Array();
  for (const Hash& hash : hashes) proof.Push(ToHex(AsBytes(hash)));
  return out.Add(proof.Canonical());
}

}  // namespace

absl::StatusOr<Json> SignReceipt(Journal::Impl& journal, const StreamState& stream,
                                 const ReceiptPlan& plan) {
  ABX_LET(const auto listed, ListedEvents(plan.disclosure, stream.tree.size));
  if (stream.pruned && plan.disclosure.kind != kNone) {
    return Unready("the events of ", stream.name,
                   " have been pruned; export it with --events none");
  }
  const Verification check = journal.Verify(stream, {});
  if (check.verdict == Verdict::kAltered) {
    return Damaged("stream ", stream.name,
                   " has been altered, so it gets no receipt: ", check.reason);
  }
  const Json statement = Statement(stream, plan, listed);
  if (check.verdict != Verdict::kWrongSigner) return SealEnvelope(journal.identity(), statement);
  for (const Json& envelope : plan.envelopes) {
    if (const auto opened = OpenEnvelope(envelope); opened.ok() && opened->statement == statement)
      return envelope;
  }
  return Unready(
      "stream ", stream.name, " was signed by ", check.signer,
      plan.envelopes.empty() ? "; export it with that key" : "; export it with all events or none");
}

absl::Status WriteReceipt(Journal::Impl& journal, const StreamState& stream,
                          const ReceiptPlan& plan, const Writer& out) {
  ABX_LET(Json envelope, SignReceipt(journal, stream, plan));
  ABX_TRY(CosignEnvelope(plan.cosigners, envelope).status());
  ABX_LET(const auto listed, ListedEvents(plan.disclosure, stream.tree.size));
  ArrayWriter writer(out);
  const std::string opening = envelope.Canonical();
  writer.Write(std::string_view(opening).substr(0, opening.size() - 1));
  writer.Open("events");
  Database& database = journal.database();
  if (plan.disclosure.kind == kAll) ABX_TRY(WriteEvents(database, stream, 0, true, writer));
  for (const uint64_t seq : listed) ABX_TRY(WriteEvents(database, stream, seq, false, writer));
  writer.Close();
  if (plan.disclosure.kind == kListed) {
    writer.Open("proofs");
    for (const uint64_t seq : listed) ABX_TRY(WriteProof(database, stream, seq, writer));
    writer.Close();
  }
  for (const auto& [key, file] : {std::pair("patch", plan.patch), {"messages", plan.messages}}) {
    if (file.empty()) continue;
    writer.Open(key);
    ABX_TRY(StreamFile(file, [&writer](std::string_view piece) {
      return writer.Add(Cat('"', ToBase64(piece), '"'));
    }));
    writer.Close();
  }
  writer.Write("}\n");
  return writer.Flush();
}

}  // namespace agentbox

#include "record/statement.h"

namespace agentbox {
namespace {

Json Subject(std::string_view name, const char* algorithm, const std::string& digest) {
  return Json::Object({{"name", name}, {"digest", Json::Object({{algorithm, digest}})}});
}

}  // namespace

Json::Array SubjectsFor(const PatchSummary& patch) {
  return {Subject("patch", "sha256", patch.sha256), Subject("result", "gitTree", patch.tree)};
}

std::string JournalDigestIn(const Verification& receipt) {
  const Json statement = Json::Parse(receipt.statement, kMaxJsonDepth + 2).value_or(Json());
  for (const Json& subject : statement["subject"].items()) {
    if (subject["name"].str() == "journal") return subject["digest"]["sha256"].bytes();
  }
  return "";
}

std::string CheckpointIn(const Verification& receipt) {
  const Json statement = Json::Parse(receipt.statement, kMaxJsonDepth + 4).value_or(Json());
  return statement["predicate"]["journal"]["checkpoint"].bytes();
}

std::string RunIn(const Json& statement) { return statement["predicate"]["id"].bytes(); }

Json MandateIn(const Json& statement) { return statement["predicate"]["mandate"]; }

}  // namespace agentbox

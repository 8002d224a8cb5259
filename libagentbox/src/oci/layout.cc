#include "oci/layout.h"

#include <fcntl.h>

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/timestamp.h"
#include "oci/layer.h"

namespace agentbox {
namespace {

constexpr size_t kMaxDocumentBytes = size_t{4} << 20;
constexpr std::string_view kMediaType = "application/vnd.oci.image.";
constexpr std::string_view kNameKey = "io.containerd.image.name";

absl::StatusOr<Json> ReadBlob(const fs::path& layout, const Json& descriptor) {
  const std::string_view digest = descriptor["digest"].str();
  if (!IsDigest(digest)) return Invalid("it names a blob by something other than a SHA-256 digest");
  ABX_LET(const std::string text, ReadRegularFile(BlobIn(layout, digest), kMaxDocumentBytes));
  if (Sha256Hex(text) != digest.substr(7))
    return Damaged("its blob ", digest, " does not have that digest");
  return Json::Parse(text);
}

absl::StatusOr<Json> Choose(const Json& index) {
  Json chosen;
  for (const Json& each : index["manifests"].items()) {
    const Json& platform = each["platform"];
    if (platform.is_object() && platform["architecture"].str() != kArchitecture) continue;
    if (!chosen.is_null() && chosen["digest"] != each["digest"])
      return Invalid("it holds several images; copy one into a layout of its own with skopeo");
    chosen = each;
  }
  if (chosen.is_null()) return Invalid("it holds no image for ", kArchitecture);
  return chosen;
}

}  // namespace

bool IsDigest(std::string_view text) { return Consume(text, "sha256:") && IsLowerHex(text, 64); }

fs::path BlobIn(const fs::path& layout, std::string_view digest) {
  return layout / "blobs/sha256" / digest.substr(7);
}

absl::StatusOr<OciImage> OciImage::Read(const fs::path& layout) {
  ABX_LET(const std::string index, ReadRegularFile(layout / "index.json", kMaxDocumentBytes));
  ABX_LET(Json document, Json::Parse(index));
  OciImage image;
  // Digests cannot form a cycle, so this ends.
  do {
    ABX_LET(const Json chosen, Choose(document));
    ABX_LET(document, ReadBlob(layout, chosen));
    image.digest = chosen["digest"].bytes();
    if (image.name.empty()) image.name = chosen["annotations"][kNameKey].bytes();
  } while (document["manifests"].is_array());
  ABX_LET(const Json config, ReadBlob(layout, document["config"]));
  if (const std::string_view made_for = config["architecture"].str(); made_for != kArchitecture)
    return Invalid("it is for '", made_for, "', and this machine is ", kArchitecture);
  image.config = config["config"];
  for (const Json& layer : document["layers"].items()) {
    if (!IsDigest(image.layers.emplace_back(layer["digest"].str())))
      return Invalid("it names a layer by something other than a SHA-256 digest");
  }
  return image;
}

absl::StatusOr<Json> OciWriter::AddBlob(
    std::string_view type, const std::function<absl::Status(const ByteSink&)>& produce) {
  std::error_code error;
  fs::create_directories(layout_ / "blobs/sha256", error);
  const fs::path draft = layout_ / "draft";
  ABX_LET(const UniqueFd out, OpenFile(draft, O_WRONLY | O_CREAT | O_EXCL, 0666));
  Sha256 hash;
  uint64_t size = 0;
  ABX_TRY(produce([&](std::string_view piece) {
    hash.Update(piece);
    size += piece.size();
    return WriteAll(out.get(), piece, layout_.native());
  }));
  const std::string digest = "sha256:" + hash.FinishHex();
  if (rename(draft.c_str(), BlobIn(layout_, digest).c_str()) != 0)
    return Errno("write in ", layout_);
  return Json::Object({{"mediaType", Cat(kMediaType, type)}, {"digest", digest}, {"size", size}});
}

absl::StatusOr<Json> OciWriter::AddJson(std::string_view type, const Json& document) {
  return AddBlob(type, [&document](const ByteSink& sink) { return sink(document.Canonical()); });
}

absl::Status OciWriter::AddLayer(const std::function<absl::Status(const ByteSink&)>& produce) {
  ABX_LET(Json layer, AddBlob("layer.v1.tar", produce));
  layers_.push_back(std::move(layer));
  return absl::OkStatus();
}

absl::StatusOr<std::string> OciWriter::Finish(const Json& settings) {
  Json::Array digests;
  Json::Array files;
  for (const Json& layer : layers_) {
    digests.push_back(layer["digest"]);
    files.emplace_back(BlobIn("", layer["digest"].str()).native());
  }
  ABX_LET(const Json config,
          AddJson("config.v1+json",
                  Json::Object(
                      {{"created", FormatTimestamp(absl::FromUnixSeconds(kImageEpoch))},
                       {"architecture", kArchitecture},
                       {"os", "linux"},
                       {"config", settings},
                       {"rootfs", Json::Object({{"type", "layers"}, {"diff_ids", digests}})}})));
  ABX_LET(Json manifest, AddJson("manifest.v1+json",
                                 Json::Object({{"schemaVersion", 2},
                                               {"mediaType", Cat(kMediaType, "manifest.v1+json")},
                                               {"config", config},
                                               {"layers", layers_}})));
  const std::string digest = manifest["digest"].bytes();
  const std::string name = "localhost/agentbox:" + digest.substr(7, 12);
  manifest.Set("annotations",
               Json::Object({{Cat(kNameKey), name}, {"org.opencontainers.image.ref.name", name}}));
  // manifest.json is what Docker reads.
  const Json docker = Json::Object({{"Config", BlobIn("", config["digest"].str()).native()},
                                    {"RepoTags", Json::Array{name}},
                                    {"Layers", files}});
  const Json top = Json::Object(
      {{"oci-layout", Json::Object({{"imageLayoutVersion", "1.0.0"}})},
       {"index.json", Json::Object({{"schemaVersion", 2}, {"manifests", Json::Array{manifest}}})},
       {"manifest.json", Json::Array{docker}}});
  for (const auto& [file, contents] : top.members())
    ABX_TRY(CreateFile(layout_ / file, contents.Canonical(), 0666));
  return digest;
}

}  // namespace agentbox

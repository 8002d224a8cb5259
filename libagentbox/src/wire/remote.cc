#include "wire/remote.h"

namespace agentbox {
namespace {

// So that neither end holds much of a large write.
constexpr size_t kMaxSentPieceBytes = size_t{256} << 10;

absl::Status LinkBroke() { return absl::UnavailableError("the other process has gone"); }

absl::Status SendPieces(KeeperLink& link, const ByteSource& source) {
  while (!link.broken()) {
    absl::StatusOr<std::string_view> piece = Guarded(source);
    if (!piece.ok() || piece->empty()) {
      link.Send(piece.ok() ? KeeperLink::Frame::kPiece : KeeperLink::Frame::kAbort, "");
      return piece.status();
    }
    for (size_t at = 0; at < piece->size(); at += kMaxSentPieceBytes)
      link.Send(KeeperLink::Frame::kPiece, piece->substr(at, kMaxSentPieceBytes));
  }
  return LinkBroke();
}

}  // namespace

absl::StatusOr<std::string_view> CallerStreams::Await(KeeperLink& link) const {
  absl::Status own = source != nullptr ? SendPieces(link, *source) : absl::OkStatus();
  std::string_view bytes;
  std::optional<KeeperLink::Frame> frame;
  while ((frame = link.Receive(bytes)) == KeeperLink::Frame::kPiece && sink != nullptr) {
    own = CallHost(*sink, bytes);
    if (!own.ok()) break;
  }
  if (frame != KeeperLink::Frame::kReply) link.Break();
  ABX_TRY(own);
  if (link.broken()) return LinkBroke();
  return bytes;
}

absl::Status CalleeStreams::Give(std::string_view piece) {
  link_.Send(KeeperLink::Frame::kPiece, piece);
  return link_.broken() ? LinkBroke() : absl::OkStatus();
}

absl::StatusOr<std::string_view> CalleeStreams::Take() {
  std::string_view piece;
  if (!incoming_) return piece;
  const bool is_piece = link_.Receive(piece) == KeeperLink::Frame::kPiece;
  incoming_ = is_piece && !piece.empty();
  if (!is_piece) return absl::AbortedError("the caller's data ended with an error");
  return piece;
}

void CalleeStreams::Reply(std::string_view bytes) {
  // The caller sends all of its stream before it listens.
  while (incoming_) Take().IgnoreError();
  link_.Send(KeeperLink::Frame::kReply, bytes);
  link_.Flush();
}

}  // namespace agentbox

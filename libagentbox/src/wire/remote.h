#pragma once

// Calls a method in another process, by its place in a list that both ends have.
//
//   using Calls = Remote<&Counter::Add, &Counter::Total>;
//   absl::StatusOr<int> total = Calls::Call<&Counter::Total>(link);   // At one end.
//   while (Calls::ServeOne(link, std::tie(counter), {})) {}          // At the other.
//
// A method returns a Status or a StatusOr. Three kinds of parameter are not sent: a ByteSink and a
// ByteSource stream to and from the caller's own, and a StopToken is the server's.

#include "agentbox/manifest.h"
#include "agentbox/result.h"
#include "agentbox/version.h"
#include "wire/wire.h"

namespace agentbox {

// The streams of one call, at the caller's end.
struct CallerStreams {
  template <typename T>
  void Note(const T& argument) {
    if constexpr (Like<T, ByteSink>) sink = &argument;
    if constexpr (Like<T, ByteSource>) source = &argument;
  }
  // Carries them, and returns the reply. An error is the sink's or the source's, or the link's.
  absl::StatusOr<std::string_view> Await(KeeperLink& link) const;

  const ByteSink* sink = nullptr;
  const ByteSource* source = nullptr;
};

// The same at the other end.
class CalleeStreams {
 public:
  CalleeStreams(KeeperLink& link, StopToken stop) : link_(link), stop_(std::move(stop)) {}

  template <typename T>
  void Supply(T& argument) {
    if constexpr (Like<T, StopToken>) argument = stop_;
    if constexpr (Like<T, ByteSink>) argument = std::bind_front(&CalleeStreams::Give, this);
    if constexpr (Like<T, ByteSource>) {
      argument = std::bind_front(&CalleeStreams::Take, this);
      incoming_ = true;
    }
  }
  void Reply(std::string_view bytes);

 private:
  absl::Status Give(std::string_view piece);
  absl::StatusOr<std::string_view> Take();

  KeeperLink& link_;
  StopToken stop_;
  bool incoming_ = false;
};

template <auto kMethod>
struct RemoteMethod;

template <typename Class, typename Result, typename... Parameters,
          Result (Class::*kMethod)(Parameters...)>
struct RemoteMethod<kMethod> {
  static Result Call(KeeperLink& link, WireWriter call,
                     const std::decay_t<Parameters>&... arguments) {
    call.PutAll(arguments...);
    link.Send(KeeperLink::Frame::kCall, call.bytes);
    CallerStreams streams;
    (streams.Note(arguments), ...);
    ABX_LET(const std::string_view reply, streams.Await(link));
    return WireReader(link, reply).Take<Result>();
  }

  static void Serve(KeeperLink& link, WireReader& call, CalleeStreams& streams,
                    const auto& objects) {
    std::tuple<std::decay_t<Parameters>...> arguments;
    std::apply([&](auto&... each) { ((call.Get(each), streams.Supply(each)), ...); }, arguments);
    if (link.broken()) return;
    WireWriter reply(link);
    reply.Put(Guarded([&] {
      return std::apply(std::bind_front(kMethod, &std::get<Class&>(objects)), std::move(arguments));
    }));
    streams.Reply(reply.bytes);
  }
};

template <auto... kMethods>
struct Remote {
  template <auto kMethod>
  static auto Call(KeeperLink& link, const auto&... arguments) {
    constexpr std::array kIsIt = {std::same_as<RemoteMethod<kMethod>, RemoteMethod<kMethods>>...};
    constexpr auto kPlace = static_cast<size_t>(std::ranges::find(kIsIt, true) - kIsIt.begin());
    static_assert(kPlace < kIsIt.size());
    WireWriter call(link);
    call.PutAll(Release(), kPlace);
    return RemoteMethod<kMethod>::Call(link, std::move(call), arguments...);
  }

  // `objects` is a tuple of references, one for each class. `stop` is asked for once a call has
  // come. False once the link is broken.
  static bool ServeOne(KeeperLink& link, const auto& objects,
                       const std::function<StopToken()>& stop) {
    std::string_view bytes;
    if (link.Receive(bytes) != KeeperLink::Frame::kCall) return false;
    WireReader call(link, bytes);
    CalleeStreams streams(link, stop ? stop() : StopToken());
    if (call.Take<std::string>() != Release()) {
      WireWriter refusal(link);
      refusal.Put(Unready("the run is held by another build of agentbox, ", Version(),
                          "; use that one, or end the run with `abx cancel`"));
      streams.Reply(refusal.bytes);
      return false;
    }
    auto place = call.Take<size_t>();
    const bool known =
        ((place-- == 0 && (RemoteMethod<kMethods>::Serve(link, call, streams, objects), true)) ||
         ...);
    return known && !link.broken();
  }

 private:
  static std::string Release() {
    return Cat(Version(), ' ', sizeof...(kMethods), ' ', sizeof(Project), ' ', sizeof(RunResult));
  }
};

}  // namespace agentbox

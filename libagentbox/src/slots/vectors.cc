#include "slots/vectors.h"

#include <cfloat>
#include <cmath>

#include "base/unicode.h"

namespace agentbox {
namespace {

constexpr size_t kMaxDimensions = 4096;
// What the usual APIs take at once.
constexpr size_t kMaxEmbeddedBytes = 8000;
constexpr size_t kMaxTexts = 64;

}  // namespace

absl::StatusOr<std::vector<float>> VectorFrom(const Json& numbers) {
  std::vector<float> vector;
  for (const Json& item : numbers.items()) {
    const double number = item.number().value_or(NAN);
    if (std::fabs(number) <= FLT_MAX) vector.push_back(static_cast<float>(number));
  }
  if (vector.empty() || vector.size() != numbers.items().size())
    return Invalid("a vector is an array of numbers, such as [0.1, -0.2]");
  return vector;
}

absl::Status Normalise(std::vector<float>& vector) {
  if (vector.size() > kMaxDimensions)
    return TooLarge("the vector is longer than the limit of 4,096 numbers");
  double squares = 0;
  for (const double number : vector) squares += number * number;
  if (!std::isfinite(squares) || squares == 0)
    return Invalid("a vector's numbers must be finite, and not all zero");
  const double length = std::sqrt(squares);
  for (float& number : vector) number = static_cast<float>(number / length);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::vector<float>>> Embed(const Service& api, const std::string& model,
                                                      const Strings& texts) {
  std::vector<std::vector<float>> vectors(texts.size());
  for (size_t first = 0; first < texts.size(); first += kMaxTexts) {
    const size_t count = std::min(kMaxTexts, texts.size() - first);
    Json::Array input;
    for (size_t i = first; i < first + count; ++i) {
      const std::string_view text = TruncateUtf8(texts[i], kMaxEmbeddedBytes);
      input.emplace_back(IsUtf8(text) && !text.empty() ? text : " ");
    }
    const absl::StatusOr<Json> answer =
        api.Call("/embeddings", Json::Object({{"model", model}, {"input", input}}));
    // A missing model is not a missing memory.
    if (absl::IsNotFound(answer.status()))
      return Unready(answer.status().message(), "; check embeddings.url and embeddings.model");
    ABX_TRY(Explain("embeddings", answer.status()));
    size_t next = 0;
    for (const Json& item : (*answer)["data"].items()) {
      const uint64_t index = item["index"].count().value_or(next++);
      if (index < count)
        vectors[first + index] = VectorFrom(item["embedding"]).value_or(std::vector<float>());
    }
  }
  for (std::vector<float>& vector : vectors) {
    if (!Normalise(vector).ok())
      return Unready("the embeddings endpoint gave no usable vector; check embeddings.url");
  }
  return vectors;
}

}  // namespace agentbox

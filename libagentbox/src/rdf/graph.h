#pragma once

// RDF graphs, as Turtle and as JSON-LD.

#include <compare>
#include <set>

#include "base/json.h"

namespace agentbox {

inline constexpr std::string_view kRdfType = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type";
inline constexpr size_t kMaxRdfBytes = size_t{4} << 20;

struct Term {
  enum class Kind : uint8_t { kIri, kBlank, kLiteral };

  static Term Iri(std::string_view iri) { return {Kind::kIri, std::string(iri)}; }
  auto operator<=>(const Term& other) const = default;

  Kind kind = Kind::kIri;
  std::string value = {};
  std::string datatype = {};  // Empty for a plain string.
  std::string language = {};
};

struct Triple {
  auto operator<=>(const Triple& other) const = default;

  Term subject;
  Term predicate;
  Term object;
};

using Graph = std::set<Triple>;

// With `prefixes`, that gets the text's prefix declarations. serd is loaded at the first call.
absl::StatusOr<Graph> ParseTurtle(std::string_view text, const std::string& base,
                                  std::string* prefixes = nullptr);
// IRIs beneath `origin` are written without it, so that a stored graph can move.
std::string WriteTurtle(const Graph& graph, std::string_view origin = {});

// Takes the expanded form, and contexts that are written out with prefixes, @vocab and plain terms.
// Unimplemented for the rest, such as a context that would have to be fetched.
absl::StatusOr<Graph> ParseJsonLd(const Json& document, const std::string& base);
// In the expanded form.
Json WriteJsonLd(const Graph& graph);

// `reference` made absolute.
absl::StatusOr<std::string> ResolveIri(std::string_view reference, const std::string& base);

// The length of the string, IRI, comment or escape that `text` starts with; else 1.
size_t TurtleTokenSize(std::string_view text);

}  // namespace agentbox

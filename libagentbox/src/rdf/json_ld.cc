
#include "rdf/graph.h"

namespace agentbox {
namespace {

constexpr std::string_view kSchema = "http://www.w3.org/2001/XMLSchema#";

absl::Status Beyond(std::string_view what) {
  return absl::UnimplementedError(Cat("this JSON-LD uses ", what, ", which is not converted here"));
}

class Reader {
 public:
  explicit Reader(const std::string& base) : base_(base) {}

  absl::StatusOr<Graph> Read(const Json& document) {
    context_ = document["@context"];
    if (!context_.is_null() && !context_.is_object())
      return Beyond("a context that is not written out");
    for (const auto& [name, definition] : context_.members()) {
      const bool plain = definition.Without("@id").Without("@type").members().empty();
      if ((name.starts_with('@') && name != "@vocab") || !plain ||
          definition["@type"].str() == "@json")
        return Beyond(name);
    }
    const Json top = document.is_object() ? document.Without("@context") : document;
    const Json& nodes = top.members().size() == 1 && top["@graph"].is_array() ? top["@graph"] : top;
    for (const Json& node : Each(nodes)) ABX_TRY(Node(node).status());
    return std::move(graph_);
  }

 private:
  static Json::Array Each(const Json& value) {
    if (value.is_null()) return {};
    return value.is_array() ? value.items() : Json::Array{value};
  }

  std::string Prefixed(std::string_view name) const {
    const size_t colon = name.find(':');
    const Json& prefix = context_[name.substr(0, colon)];
    return colon != std::string_view::npos && prefix.is_string()
               ? Cat(prefix.str(), name.substr(colon + 1))
               : Cat(name);
  }

  // Empty for a term that means nothing.
  std::string Meaning(std::string_view name) const {
    const Json& definition = context_[name];
    if (definition.is_string()) name = definition.str();
    if (definition["@id"].is_string()) name = definition["@id"].str();
    if (name.starts_with('@') || Contains(name, ":")) return Prefixed(name);
    return context_["@vocab"].is_string() ? Cat(context_["@vocab"].str(), name) : "";
  }

  absl::StatusOr<Term> Reference(std::string_view id) const {
    if (id.starts_with("_:")) return Term{Term::Kind::kBlank, Cat(id)};
    const std::string whole = Prefixed(id);
    ABX_LET(const std::string iri, Contains(whole, "://") ? whole : ResolveIri(whole, base_));
    return Term::Iri(iri);
  }

  absl::StatusOr<Term> Value(const Json& value, std::string_view type) {
    if (value.is_object() && value["@value"].is_null()) return Node(value);
    if (value.is_string() && type == "@id") return Reference(value.str());
    const Json& plain = value.is_object() ? value["@value"] : value;
    if (value.is_object()) type = value["@type"].str();
    Term term{Term::Kind::kLiteral, plain.is_string() ? plain.bytes() : plain.Canonical(),
              type.empty() || type == "@id" ? "" : Meaning(type), value["@language"].bytes()};
    if (plain.is_array() || plain.is_object() || term.datatype.starts_with('@') ||
        !(term.language.empty() || IsWord(term.language, "-")))
      return Beyond("a structured value");
    if (term.datatype.empty() && plain.is_bool()) term.datatype = Cat(kSchema, "boolean");
    if (term.datatype.empty() && plain.number())
      term.datatype =
          Cat(kSchema, term.value.find_first_of(".e") == std::string::npos ? "integer" : "double");
    if (term.datatype == Cat(kSchema, "string")) term.datatype = "";
    return term;
  }

  absl::StatusOr<Term> Node(const Json& node) {
    Term subject{Term::Kind::kBlank, Cat(blanks_++)};
    for (const auto& [name, value] : node.members()) {
      if (Meaning(name) != "@id") continue;
      ABX_LET(subject, Reference(value.str()));
    }
    for (const auto& [name, values] : node.members()) {
      const std::string predicate = Meaning(name);
      if (predicate.empty() || predicate == "@id") continue;
      if (predicate.starts_with('@') && predicate != "@type") return Beyond(predicate);
      for (const Json& value : Each(values)) {
        const bool is_type = predicate == "@type";
        const std::string type = is_type ? Meaning(value.str()) : "";
        ABX_LET(Term object, is_type ? Reference(type.empty() ? value.str() : type)
                                     : Value(value, context_[name]["@type"].str()));
        bytes_ += subject.value.size() + predicate.size() + object.value.size();
        if (bytes_ > 16 * kMaxRdfBytes) return TooLarge("the JSON-LD expands to over 64 MiB");
        graph_.insert({subject, Term::Iri(is_type ? kRdfType : predicate), std::move(object)});
      }
    }
    return subject;
  }

  const std::string& base_;
  Json context_;
  Graph graph_;
  size_t blanks_ = 0;
  size_t bytes_ = 0;
};

std::string IdOf(const Term& term) {
  return term.kind == Term::Kind::kBlank ? "_:" + term.value : term.value;
}

}  // namespace

absl::StatusOr<Graph> ParseJsonLd(const Json& document, const std::string& base) {
  return Reader(base).Read(document);
}

Json WriteJsonLd(const Graph& graph) {
  std::map<std::string, std::map<std::string, Json::Array>> nodes;
  for (const auto& [subject, predicate, object] : graph) {
    auto& properties = nodes[IdOf(subject)];
    if (object.kind == Term::Kind::kLiteral) {
      Json value = Json::Object({{"@value", object.value}});
      if (!object.datatype.empty()) value.Set("@type", object.datatype);
      if (!object.language.empty()) value.Set("@language", object.language);
      properties[predicate.value].push_back(std::move(value));
    } else if (predicate.value == kRdfType) {
      properties["@type"].emplace_back(IdOf(object));
    } else {
      properties[predicate.value].push_back(Json::Object({{"@id", IdOf(object)}}));
    }
  }
  Json::Array expanded;
  for (auto& [id, properties] : nodes) {
    Json& node = expanded.emplace_back(Json::Object({{"@id", id}}));
    for (auto& [name, values] : properties) node.Set(name, std::move(values));
  }
  return expanded;
}

}  // namespace agentbox

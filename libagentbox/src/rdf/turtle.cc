#include <serd/serd.h>

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/late_library.h"
#include "base/unicode.h"
#include "rdf/graph.h"

namespace agentbox {
namespace {

constexpr size_t kMaxExpandedBytes = size_t{64} << 20;

struct Serd : LateLibrary {
  Serd() : LateLibrary("libserd-0.so.0") {}

  ABX_LATE_FUNCTION(serd_env_expand_node);
  ABX_LATE_FUNCTION(serd_env_free);
  ABX_LATE_FUNCTION(serd_env_new);
  ABX_LATE_FUNCTION(serd_env_set_base_uri);
  ABX_LATE_FUNCTION(serd_env_set_prefix);
  ABX_LATE_FUNCTION(serd_node_free);
  ABX_LATE_FUNCTION(serd_node_from_string);
  ABX_LATE_FUNCTION(serd_reader_free);
  ABX_LATE_FUNCTION(serd_reader_new);
  ABX_LATE_FUNCTION(serd_reader_read_string);
  ABX_LATE_FUNCTION(serd_reader_set_error_sink);
  ABX_LATE_FUNCTION(serd_reader_set_strict);
};

const Serd& Library() {
  static const Serd library;
  return library;
}

std::string TextOf(const SerdNode* node) {
  if (node == nullptr || node->buf == nullptr) return "";
  return {reinterpret_cast<const char*>(node->buf), node->n_bytes};
}

// What serd's callbacks fill in.
struct Reading {
  Term TermOf(const SerdNode* node) {
    Term term{node->type == SERD_BLANK ? Term::Kind::kBlank : Term::Kind::kLiteral, TextOf(node)};
    if (node->type == SERD_URI || node->type == SERD_CURIE) {
      SerdNode whole = Library().serd_env_expand_node(env, node);
      if (whole.buf == nullptr)
        fault = Cat("the prefix of ", TruncateUtf8(term.value, 80), " is not declared");
      term = Term::Iri(TextOf(&whole));
      Library().serd_node_free(&whole);
    }
    bytes += term.value.size() + 64;
    if (bytes > kMaxExpandedBytes) fault = "it expands to over 64 MiB";
    return term;
  }

  SerdEnv* env;
  Graph graph;
  std::string prefixes;
  std::string fault;
  size_t bytes = 0;
};

SerdStatus OnBase(void* reading, const SerdNode* iri) {
  return Library().serd_env_set_base_uri(static_cast<Reading*>(reading)->env, iri);
}

SerdStatus OnPrefix(void* handle, const SerdNode* name, const SerdNode* iri) {
  auto& reading = *static_cast<Reading*>(handle);
  Append(reading.prefixes, "@prefix ", TextOf(name), ": <", TextOf(iri), "> .\n");
  return Library().serd_env_set_prefix(reading.env, name, iri);
}

SerdStatus OnStatement(void* handle, SerdStatementFlags /*flags*/, const SerdNode* /*graph*/,
                       const SerdNode* subject, const SerdNode* predicate, const SerdNode* object,
                       const SerdNode* datatype, const SerdNode* language) {
  auto& reading = *static_cast<Reading*>(handle);
  Triple triple{reading.TermOf(subject), reading.TermOf(predicate), reading.TermOf(object)};
  if (!TextOf(datatype).empty()) triple.object.datatype = reading.TermOf(datatype).value;
  if (triple.object.datatype == "http://www.w3.org/2001/XMLSchema#string")
    triple.object.datatype = "";
  triple.object.language = TextOf(language);
  reading.graph.insert(std::move(triple));
  return reading.fault.empty() ? SERD_SUCCESS : SERD_ERR_BAD_SYNTAX;
}

SerdStatus OnError(void* handle, const SerdError* error) {
  auto& reading = *static_cast<Reading*>(handle);
  if (reading.fault.empty()) reading.fault = Cat("see line ", error->line, ", column ", error->col);
  return SERD_SUCCESS;
}

// serd follows nesting on the stack.
bool IsShallow(std::string_view text) {
  for (int depth = 0; !text.empty(); text.remove_prefix(TurtleTokenSize(text))) {
    if ((text[0] == '[' || text[0] == '(') && ++depth > kMaxJsonDepth) return false;
    if ((text[0] == ']' || text[0] == ')') && depth > 0) --depth;
  }
  return true;
}

// serd 0.30 drops the datatype of a whole number that the statement's full stop touches.
std::string WithNumbersApart(std::string_view text) {
  std::string spaced;
  bool at_start = true;
  bool in_number = false;
  while (!text.empty()) {
    const std::string_view token = text.substr(0, TurtleTokenSize(text));
    text.remove_prefix(token.size());
    if (token == "." && in_number && !Contains("0123456789eE", text.substr(0, 1))) spaced += ' ';
    in_number = (at_start || in_number) && Contains("+-0123456789", token.substr(0, 1));
    at_start = Contains(" \t\r\n,;()[]<#", token.substr(0, 1));
    spaced += token;
  }
  return spaced;
}

std::string Spelled(const Term& term, std::string_view origin) {
  if (term.kind == Term::Kind::kBlank) return "_:n" + Sha256Hex(term.value).substr(0, 16);
  if (term.kind == Term::Kind::kLiteral) {
    const std::string text = Json(term.value).Canonical();
    if (!term.language.empty()) return Cat(text, '@', term.language);
    return term.datatype.empty() ? text
                                 : Cat(text, "^^", Spelled(Term::Iri(term.datatype), origin));
  }
  std::string_view iri = term.value;
  if (!origin.empty() && iri.starts_with(Cat(origin, '/')) && !iri.starts_with(Cat(origin, "//")))
    iri.remove_prefix(origin.size());
  std::string text = "<";
  for (const char c : iri)
    text += (c >= 0 && c <= ' ') || Contains("<>\"{}|^`\\", {&c, 1}) ? PercentEncode({&c, 1}, "")
                                                                     : Cat(c);
  return text + '>';
}

}  // namespace

size_t TurtleTokenSize(std::string_view text) {
  const auto through = [text](size_t at) { return std::min(at, text.size() - 1) + 1; };
  if (text[0] == '\\') return through(1);
  if (text[0] == '#') return through(text.find_first_of("\r\n"));
  if (text[0] == '<') return through(text.find('>'));
  if (text[0] != '"' && text[0] != '\'') return 1;
  const std::string_view quote = text.substr(0, text.starts_with(std::string(3, text[0])) ? 3 : 1);
  size_t at = quote.size();
  while (at < text.size() && !text.substr(at).starts_with(quote)) at += text[at] == '\\' ? 2U : 1U;
  return std::min(at + quote.size(), text.size());
}

absl::StatusOr<Graph> ParseTurtle(std::string_view text, const std::string& base,
                                  std::string* prefixes) {
  const Serd& serd = Library();
  if (!serd.complete())
    return Unready("reading Turtle needs serd; install the package libserd-0-0");
  if (text.size() > kMaxRdfBytes) return TooLarge("an RDF document is over the limit of 4 MiB");
  const std::string decoded = WithNumbersApart(DecodeText(text) + '\n');
  if (!IsUtf8(decoded) || Contains(decoded, {"\0", 1}) || !IsShallow(decoded))
    return Invalid("not valid Turtle: it is not text, or is nested more than 128 deep");
  const SerdNode start = serd.serd_node_from_string(SERD_URI, AsUnsigned(base));
  const std::unique_ptr<SerdEnv, void (*)(SerdEnv*)> env(serd.serd_env_new(&start),
                                                         serd.serd_env_free);
  Reading reading{.env = env.get()};
  const std::unique_ptr<SerdReader, void (*)(SerdReader*)> reader(
      serd.serd_reader_new(SERD_TURTLE, &reading, nullptr, OnBase, OnPrefix, OnStatement, nullptr),
      serd.serd_reader_free);
  serd.serd_reader_set_strict(reader.get(), true);
  serd.serd_reader_set_error_sink(reader.get(), OnError, &reading);
  const SerdStatus status = serd.serd_reader_read_string(reader.get(), AsUnsigned(decoded));
  if (status > SERD_FAILURE || !reading.fault.empty())
    return Invalid("not valid Turtle: ", reading.fault);
  if (prefixes != nullptr) *prefixes = std::move(reading.prefixes);
  return std::move(reading.graph);
}

absl::StatusOr<std::string> ResolveIri(std::string_view reference, const std::string& base) {
  const std::string term = Spelled(Term::Iri(reference), "");
  ABX_LET(const Graph graph, ParseTurtle(Cat(term, " a ", term, " ."), base));
  return graph.empty() ? "" : graph.begin()->subject.value;
}

std::string WriteTurtle(const Graph& graph, std::string_view origin) {
  std::string text;
  for (const Triple& triple : graph) {
    Append(text, Spelled(triple.subject, origin), ' ', Spelled(triple.predicate, origin), ' ',
           Spelled(triple.object, origin), " .\n");
  }
  return text;
}

}  // namespace agentbox

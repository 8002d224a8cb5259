#include "rdf/patch.h"

namespace agentbox {
namespace {

constexpr std::string_view kSolid = "http://www.w3.org/ns/solid/terms#";
// Turtle has neither formulas nor variables, so IRIs stand in for them while it is read.
constexpr std::string_view kFormula = "urn:agentbox:formula:";
constexpr std::string_view kVariable = "urn:agentbox:variable:";
constexpr size_t kMaxPieces = 64;
constexpr size_t kMaxComparisons = 10000000;

using Bindings = std::map<Term, Term>;

// What is outside braces and inside them, by turns, without comments.
absl::StatusOr<Strings> Pieces(std::string_view text) {
  if (text.size() > kMaxRdfBytes) return TooLarge("the patch is over the limit of 4 MiB");
  Strings pieces(1);
  while (!text.empty()) {
    std::string_view token = text.substr(0, TurtleTokenSize(text));
    if (token == "{" || token == "}") {
      if ((token == "{") != (pieces.size() % 2 == 1) || pieces.size() > 2 * kMaxPieces)
        return Invalid("the patch's braces are nested, unbalanced or over the limit of 64 pairs");
      pieces.emplace_back();
    } else if (token == "?") {
      while (token.size() < text.size() && IsWord(text.substr(token.size(), 1), "_"))
        token = text.substr(0, token.size() + 1);
      Append(pieces.back(), '<', kVariable, token.substr(1), '>');
    } else {
      pieces.back() += token[0] == '#' ? "\n" : token;
    }
    text.remove_prefix(token.size());
  }
  if (pieces.size() % 2 == 0) return Invalid("the patch has a brace that is not closed");
  return pieces;
}

absl::StatusOr<Graph> Formula(const std::string& prefixes, std::string_view text,
                              const std::string& base) {
  text = Trim(text);
  return ParseTurtle(Cat(prefixes, text, text.empty() || text.ends_with('.') ? "" : " ."), base);
}

bool IsVariable(const Term& term) {
  return term.kind == Term::Kind::kIri && term.value.starts_with(kVariable);
}

std::set<Term> TermsIn(const Graph& graph) {
  std::set<Term> terms;
  for (const Triple& triple : graph)
    terms.insert({triple.subject, triple.predicate, triple.object});
  return terms;
}

bool Unify(const Term& pattern, const Term& term, Bindings& bindings) {
  if (!IsVariable(pattern) && pattern.kind != Term::Kind::kBlank) return pattern == term;
  return bindings.try_emplace(pattern, term).first->second == term;
}

// Stops at a second match, or when the budget is spent.
void Match(Graph::const_iterator next, const Graph& where, const Graph& graph,
           const Bindings& bound, std::vector<Bindings>& found, size_t& budget) {
  if (next == where.end()) return found.push_back(bound);
  for (const Triple& triple : graph) {
    if (found.size() > 1 || budget == 0) return;
    --budget;
    if (!IsVariable(next->predicate) && next->predicate != triple.predicate) continue;
    budget -= std::min(budget, 8 + (8 * bound.size()));
    Bindings more = bound;
    if (Unify(next->subject, triple.subject, more) &&
        Unify(next->predicate, triple.predicate, more) && Unify(next->object, triple.object, more))
      Match(std::next(next), where, graph, more, found, budget);
  }
}

Triple Bound(Triple triple, const Bindings& bindings, size_t step) {
  for (Term* term : {&triple.subject, &triple.predicate, &triple.object}) {
    // A new blank node is none of those that are there.
    if (term->kind == Term::Kind::kBlank) term->value = Cat(step, ' ', term->value);
    if (IsVariable(*term)) *term = bindings.at(*term);
  }
  return triple;
}

absl::Status CheckTerms(const Graph& changes, const Graph& where, bool blanks) {
  const std::set<Term> known = TermsIn(where);
  for (const Term& term : TermsIn(changes)) {
    if ((term.kind == Term::Kind::kBlank && !blanks) || (IsVariable(term) && !known.contains(term)))
      return Unready(
          "what a patch changes can hold no blank node, and only variables of its condition");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<GraphPatch> GraphPatch::ParseN3(std::string_view text, const std::string& base) {
  ABX_LET(const Strings pieces, Pieces(text));
  std::string outer;
  for (size_t i = 0; i < pieces.size(); ++i)
    outer += i % 2 == 0 ? pieces[i] : Cat('<', kFormula, i, '>');
  std::string prefixes;
  ABX_LET(const Graph frame, ParseTurtle(outer, base, &prefixes));
  Step step;
  std::map<std::string, Graph*> parts = {{Cat(kSolid, "where"), &step.where},
                                         {Cat(kSolid, "deletes"), &step.deletes},
                                         {Cat(kSolid, "inserts"), &step.inserts}};
  size_t patches = 0;
  for (const auto& [subject, predicate, object] : frame) {
    if (predicate.value == kRdfType && object.value == Cat(kSolid, "InsertDeletePatch")) ++patches;
    const auto part = parts.find(predicate.value);
    if (part == parts.end()) continue;
    std::string_view name = object.value;
    const size_t place = ParseUint(Consume(name, kFormula) ? name : "").value_or(pieces.size());
    if (part->second == nullptr || place >= pieces.size())
      return Unready("a patch has at most one formula each for where, deletes and inserts");
    ABX_LET(*std::exchange(part->second, nullptr), Formula(prefixes, pieces[place], base));
  }
  if (patches != 1) return Unready("there must be exactly one solid:InsertDeletePatch");
  if (step.where.size() > kMaxPieces)
    return TooLarge("a condition is over the limit of 64 triples");
  for (const Graph* changes : {&step.deletes, &step.inserts})
    ABX_TRY(CheckTerms(*changes, step.where, /*blanks=*/false));
  GraphPatch patch;
  patch.steps_ = {std::move(step)};
  return patch;
}

absl::StatusOr<GraphPatch> GraphPatch::ParseSparql(std::string_view text, const std::string& base) {
  ABX_LET(const Strings pieces, Pieces(text));
  GraphPatch patch;
  std::string prefixes;
  const absl::Status unknown =
      Unready("of SPARQL, only INSERT DATA and DELETE DATA are taken; use N3 Patch");
  for (size_t i = 0; i + 1 < pieces.size(); i += 2) {
    const size_t declared = pieces[i].rfind('>') + 1;
    std::string_view declarations = Trim(std::string_view(pieces[i]).substr(0, declared));
    Consume(declarations, ";");
    Append(prefixes, declarations, '\n');
    std::string verb = Lower(pieces[i].substr(declared));
    std::erase_if(verb, [](char c) { return Contains("; \t\r\n", {&c, 1}); });
    const bool inserts = verb == "insertdata";
    if (!inserts && verb != "deletedata") return unknown;
    ABX_LET(Graph triples, Formula(prefixes, pieces[i + 1], base));
    ABX_TRY(CheckTerms(triples, {}, inserts));
    Step& step = patch.steps_.emplace_back();
    (inserts ? step.inserts : step.deletes) = std::move(triples);
  }
  if (pieces.back().find_first_not_of("; \t\r\n") != std::string::npos) return unknown;
  return patch;
}

bool GraphPatch::reads() const {
  return deletes() ||
         std::ranges::any_of(steps_, [](const Step& step) { return !step.where.empty(); });
}

bool GraphPatch::deletes() const {
  return std::ranges::any_of(steps_, [](const Step& step) { return !step.deletes.empty(); });
}

absl::StatusOr<Graph> GraphPatch::Apply(Graph graph) const {
  size_t number = 0;
  for (const Step& step : steps_) {
    std::vector<Bindings> found;
    size_t budget = kMaxComparisons;
    Match(step.where.begin(), step.where, graph, {}, found, budget);
    if (budget == 0) return TooLarge("the patch's condition takes too long to match");
    if (found.size() != 1)
      return absl::AbortedError("the patch's condition does not match exactly once");
    for (const Triple& triple : step.deletes) {
      if (graph.erase(Bound(triple, found[0], 0)) == 0)
        return absl::AbortedError("a triple that the patch deletes is not there");
    }
    for (const Triple& pattern : step.inserts) {
      const Triple triple = Bound(pattern, found[0], number);
      if (triple.subject.kind == Term::Kind::kLiteral || triple.predicate.kind != Term::Kind::kIri)
        return absl::AbortedError("the patch would put a literal where RDF has none");
      graph.insert(triple);
    }
    ++number;
  }
  return graph;
}

}  // namespace agentbox

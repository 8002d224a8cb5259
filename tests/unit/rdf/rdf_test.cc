#include "rdf/graph.h"
#include "rdf/patch.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

constexpr const char* kDocument = "http://pod.test/a/doc";

Graph Turtle(std::string_view text) {
  return Ok(ParseTurtle(Cat("@prefix : <urn:x:>. ", text), kDocument));
}

absl::StatusOr<Graph> JsonLd(std::string_view text) {
  return ParseJsonLd(Ok(Json::Parse(text)), kDocument);
}

absl::StatusOr<GraphPatch> N3(std::string_view clauses) {
  return GraphPatch::ParseN3(Cat("@prefix s: <http://www.w3.org/ns/solid/terms#>. @prefix : "
                                 "<urn:x:>. _:p a s:InsertDeletePatch; ",
                                 clauses, '.'),
                             kDocument);
}

TEST_CASE("Turtle's short forms are spelled out") {
  CHECK(WriteTurtle(Turtle("<../b> :n 3.")) ==
        "<http://pod.test/b> <urn:x:n> \"3\"^^<http://www.w3.org/2001/XMLSchema#integer> .\n");
  CHECK(Turtle("<#a> :n 1.5, 'x'.") ==
        Turtle("@prefix t: <http://www.w3.org/2001/XMLSchema#>. <doc#a> :n '1.5'^^t:decimal. "
               "<doc#a> :n 'x'^^t:string."));
  CHECK(Turtle("# Nothing but a comment").empty());
}

TEST_CASE("a graph comes back the same from Turtle and from JSON-LD, and can move") {
  const Graph graph = Turtle(R"(<#me> a :T; :says "é\n\"\\"@fr, ""; :n -1, true; :knows </b>.)");
  REQUIRE(graph.size() == 6);
  CHECK(Turtle(WriteTurtle(graph)) == graph);
  CHECK(Ok(ParseJsonLd(WriteJsonLd(graph), "http://other.test/")) == graph);
  const std::string stored =
      WriteTurtle(Turtle("</a> :is <http://pod.test.example/b>."), "http://pod.test");
  CHECK(WriteTurtle(Ok(ParseTurtle(stored, "http://new.test/"))) ==
        "<http://new.test/a> <urn:x:is> <http://pod.test.example/b> .\n");
}

TEST_CASE("bad Turtle is refused with its cause") {
  Fails(ParseTurtle("<a> <b> <c>.\n<a> <b> .", kDocument), "line 2");
  Fails(ParseTurtle("<a> y:b <c>.", kDocument), "y:b is not declared");
  Fails(ParseTurtle("<a> <b> '\xff'.", kDocument), "not text");
  Fails(ParseTurtle("<a> <b> " + std::string(200, '('), kDocument), "128 deep");
  CHECK(Turtle(Cat("<a> <b> '", std::string(200, '('), "'.")).size() == 1);
  Fails(ParseTurtle(std::string(kMaxRdfBytes + 1, ' '), kDocument), "4 MiB");
}

TEST_CASE("JSON-LD is read with a written context, and never half understood") {
  CHECK(Ok(JsonLd(R"({"@context": {"@vocab": "urn:x:", "id": "@id", "knows": {"@type": "@id"}},
                      "id": "#me", "@type": "T", "knows": "b", "n": [1, false], "no": null})")) ==
        Turtle("<#me> a :T; :knows <b>; :n 1, false."));
  for (const char* text :
       {R"({"@context": "https://example.org/"})", R"({"@context": {"@base": "urn:y:"}})",
        R"({"urn:x:n": {"@list": [1]}})"})
    CHECK(absl::IsUnimplemented(JsonLd(text).status()));
}

TEST_CASE("an N3 patch needs its condition to match exactly once") {
  const Graph graph = Turtle("<#a> :name 'A'; :n 1. <#b> :n 1.");
  const GraphPatch patch =
      Ok(N3("s:where { ?w :name ?x }; s:deletes { ?w :n 1 }; s:inserts { ?w :was ?x, '} ?x' }"));
  CHECK((patch.reads() && patch.deletes()));
  const Graph patched = Ok(patch.Apply(graph));
  CHECK(patched == Turtle("<#a> :name 'A'; :was 'A', '} ?x'. <#b> :n 1."));
  Fails(patch.Apply(patched), "is not there");
  Fails(patch.Apply({}), "exactly once");
  Fails(Ok(N3("s:where { ?w :n 1 }")).Apply(graph), "exactly once");
  Fails(Ok(N3("s:where { <#a> :name ?x }; s:inserts { ?x :n 1 }")).Apply(graph), "a literal");
  CHECK_FALSE(Ok(N3("s:inserts { <#c> :n 1 }")).reads());
  Fails(N3("s:inserts { ?free :n 1 }"), "only variables of its condition");
  Fails(N3("s:inserts { { } }"), "nested");
}

TEST_CASE("SPARQL's data operations apply in order, and others are refused") {
  const GraphPatch patch = Ok(GraphPatch::ParseSparql(
      "PREFIX : <urn:x:> insert data { <#a> :n 1, 2 }; DELETE DATA { <#a> :n 1 . }", kDocument));
  CHECK(Ok(patch.Apply({})) == Turtle("<#a> :n 2."));
  for (const char* text : {"DELETE WHERE { ?a ?b ?c }", "DROP ALL"})
    Fails(GraphPatch::ParseSparql(text, kDocument), "only INSERT DATA and DELETE DATA");
}

}  // namespace
}  // namespace agentbox

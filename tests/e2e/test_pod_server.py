"""Solid's protocol, as the pod's owner. tests/interop has other callers and other clients."""

import concurrent.futures

import pytest

from support.daemon import Daemon

TURTLE, N3 = {"Content_Type": "text/turtle"}, {"Content_Type": "text/n3"}
PATCH = "@prefix solid: <http://www.w3.org/ns/solid/terms#>. @prefix : <urn:x:>. _:p a solid:InsertDeletePatch; %s."


@pytest.fixture
def call(world):
    return Daemon(world).own


def test_containers_and_conditions(world, call):
    etag = call("PUT", "/pods/a/b%20c/d", "<script>", 201, Content_Type="text/html").headers["ETag"]
    got = call("GET", "/pods/a/b%20c/d")
    assert (
        got.text == "<script>" == world.abx("pod", "read", "/a/b c/d").stdout
        and "sandbox" in got.headers["Content-Security-Policy"]
    )
    call("GET", "/pods/a/b%20c/d", status=304, If_None_Match=etag)
    for header in ({"If_None_Match": "*"}, {"If_Match": '"other"'}):
        call("PUT", "/pods/a/b%20c/d", "x", 412, Content_Type="text/plain", **header)
    call("PUT", "/pods/a/b%20c/d", "x", 204, Content_Type="text/plain", If_Match=etag)
    named = [
        call("POST", "/pods/a/", "x", 201, Content_Type="text/plain", Slug=slug).headers["Location"]
        for slug in ("n", "n", ".acl")
    ]
    listing = call("GET", "/pods/a/").text
    assert named[0].endswith("/a/n") and len(set(named)) == 3 and all(f"<{url}>" in listing for url in named)
    assert "space#Storage" in ", ".join(call("HEAD", "/pods/").headers.get_all("Link"))
    for method, path, status in [
        ("DELETE", "/pods/a/", 409),
        ("DELETE", "/pods/", 405),
        ("PUT", "/pods/a", 409),
        ("POST", "/pods/missing/", 404),
        ("GET", "/pods/a/../../key", 400),
        ("GET", "/pods/%2e%2e/key", 400),
        ("GET", "/pods/.prov/a", 400),
    ]:
        call(method, path, status=status, **TURTLE)
    call("PUT", "/pods/e", "x", 400)
    call("PUT", "/pods/e/", "<> <http://www.w3.org/ns/ldp#contains> <x> .", 409, **TURTLE)
    for path in ("/pods/a/b%20c/d", "/pods/a/b%20c/"):
        call("DELETE", path, status=204)
        call("GET", path, status=404)


def test_turtle_and_json_ld_are_served_as_each_other(call):
    call("PUT", "/pods/t", '@prefix : <urn:x:>. <#me> a :T; :name "é\\n"@fr; :age 3.', 201, **TURTLE)
    (node,) = call("GET", "/pods/t", Accept="text/turtle;q=0.5, application/ld+json").json
    assert (node["@id"], node["@type"], node["urn:x:name"]) == (
        "http://localhost/pods/t#me",
        ["urn:x:T"],
        [{"@language": "fr", "@value": "é\n"}],
    )
    assert node["urn:x:age"] == [{"@type": "http://www.w3.org/2001/XMLSchema#integer", "@value": "3"}]
    document = {"@context": {"x": "urn:x:", "knows": {"@id": "x:knows", "@type": "@id"}}, "@id": "#me", "knows": "t#me"}
    call("PUT", "/pods/j", document, 201, Content_Type="application/ld+json")
    assert (
        call("GET", "/pods/j", Accept="text/turtle").text
        == "<http://localhost/pods/j#me> <urn:x:knows> <http://localhost/pods/t#me> .\n"
    )
    call("PUT", "/pods/far", {"@context": "https://example.org/"}, 201, Content_Type="application/ld+json")
    call("GET", "/pods/far", status=406, Accept="text/turtle")
    for bad in ("<a> <b>", "x:a x:b x:c.", "<a> <b> " + "[ <b> " * 100000):
        call("PUT", "/pods/t", bad, 400, **TURTLE)


def test_patches(call):
    call("PATCH", "/pods/p", PATCH % 'solid:inserts { <#a> :name "A } ?x"; :n 1. <#b> :n 1 }', 201, **N3)
    for patch, status in [
        ("solid:where { ?who :n 1 }; solid:inserts { ?who :n 2 }", 409),
        ("solid:deletes { <#a> :n 5 }", 409),
        ("solid:inserts { ?who :n 2 }", 422),
        ("solid:inserts { [] :n 2 }", 422),
        ("solid:inserts { <#a> :n", 400),
        ("solid:where { ?who :name ?name }; solid:deletes { ?who :n 1 }; solid:inserts { ?who :was ?name }", 204),
    ]:
        call("PATCH", "/pods/p", PATCH % patch, status, **N3)
    text = call("GET", "/pods/p").text
    assert '</pods/p#a> <urn:x:was> "A } ?x" .' in text and text.count("\n") == 3
    call("PATCH", "/pods/p", "x", 415, Content_Type="text/plain")

    def insert(n):
        call(
            "PATCH",
            "/pods/p",
            f"PREFIX x: <urn:x:> INSERT DATA {{ <#c> x:n {n} }};",
            204,
            Content_Type="application/sparql-update",
        )

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(insert, range(12)))
    assert call("GET", "/pods/p").text.count("\n") == 15

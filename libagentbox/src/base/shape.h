#pragma once

// The members of a JSON object, described in a line: "name:s limit?:n". A "?" marks one that may be
// missing or null. The types are s(tring), n(umber, whole), r(eal), b(oolean), l(ist of strings),
// a(rray), o(bject) and * for any.

#include "base/json.h"

namespace agentbox {

struct ShapeMember {
  // Its JSON Schema, without null.
  Json Schema() const;

  std::string name;
  bool optional = false;
  char type = '*';
};

std::vector<ShapeMember> MembersIn(std::string_view shape);
// Without `nulls` it offers only to leave a member out, which is all that some models' APIs take.
Json SchemaOf(std::string_view shape, bool nulls = true);
// InvalidArgument names the first member that is missing or of another type.
absl::Status CheckShape(std::string_view shape, const Json& value);

}  // namespace agentbox

#pragma once

#include "rdf/graph.h"

namespace agentbox {

// A change to a graph, as N3 Patch or as SPARQL's INSERT DATA and DELETE DATA.
class GraphPatch {
 public:
  // InvalidArgument if it cannot be read; FailedPrecondition if it breaks the format's rules.
  static absl::StatusOr<GraphPatch> ParseN3(std::string_view text, const std::string& base);
  static absl::StatusOr<GraphPatch> ParseSparql(std::string_view text, const std::string& base);

  bool reads() const;
  bool deletes() const;

  // Aborted unless the condition matches exactly once, and all that is to be deleted is there.
  absl::StatusOr<Graph> Apply(Graph graph) const;

 private:
  struct Step {
    Graph where;
    Graph deletes;
    Graph inserts;
  };

  std::vector<Step> steps_;
};

}  // namespace agentbox

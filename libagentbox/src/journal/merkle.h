#pragma once

// RFC 6962 Merkle trees.

#include "base/crypto.h"

namespace agentbox {

Hash LeafHash(std::string_view leaf);
Hash NodeHash(const Hash& left, const Hash& right);

// The roots of a tree's perfect subtrees, largest first: all that appending needs.
struct Frontier {
  // Told of each perfect subtree that a leaf completes, by its height and its index at that height.
  using OnNode = std::function<void(unsigned level, uint64_t index, const Hash& hash)>;

  void Add(Hash leaf, const OnNode& on_node = {});
  Hash Root() const;

  uint64_t size = 0;
  std::vector<Hash> peaks;
};

// Gives the root of a perfect subtree.
using NodeSource = std::function<Hash(unsigned level, uint64_t index)>;

// These need index < size and 0 < old_size <= size.
std::vector<Hash> InclusionProof(uint64_t index, uint64_t size, const NodeSource& nodes);
std::vector<Hash> ConsistencyProof(uint64_t old_size, uint64_t size, const NodeSource& nodes);

bool VerifyInclusion(uint64_t index, uint64_t size, const Hash& leaf,
                     const std::vector<Hash>& proof, const Hash& root);
bool VerifyConsistency(uint64_t old_size, uint64_t size, const Hash& old_root, const Hash& root,
                       const std::vector<Hash>& proof);

}  // namespace agentbox

#include "journal/merkle.h"

#include <bit>

namespace agentbox {
namespace {

// The size of the left subtree of a tree with more than one leaf.
uint64_t LeftSize(uint64_t size) { return std::bit_floor(size - 1); }

Hash RangeRoot(uint64_t begin, uint64_t size, const NodeSource& nodes) {
  if (std::has_single_bit(size)) {
    const auto level = static_cast<unsigned>(std::countr_zero(size));
    return nodes(level, begin >> level);
  }
  const uint64_t left = LeftSize(size);
  return NodeHash(RangeRoot(begin, left, nodes), RangeRoot(begin + left, size - left, nodes));
}

// One step from the root towards a leaf, and the subtree that the step leaves aside.
struct Turn {
  bool right = false;
  uint64_t sibling_begin = 0;
  uint64_t sibling_size = 0;
};

// The way down to the leaf before `end`, deepest turn first. With `stop_early` it ends at the first
// subtree whose last leaf that is. The subtree reached is left in `begin` and `size`.
std::vector<Turn> Descend(uint64_t end, uint64_t& begin, uint64_t& size, bool stop_early) {
  std::vector<Turn> turns;
  while (stop_early ? begin + size != end : size > 1) {
    const uint64_t left = LeftSize(size);
    if (end - begin <= left) {
      turns.push_back({.right = false, .sibling_begin = begin + left, .sibling_size = size - left});
      size = left;
    } else {
      turns.push_back({.right = true, .sibling_begin = begin, .sibling_size = left});
      begin += left;
      size -= left;
    }
  }
  std::ranges::reverse(turns);
  return turns;
}

}  // namespace

Hash LeafHash(std::string_view leaf) {
  return Sha256().Update(std::string_view("\0", 1)).Update(leaf).Finish();
}

Hash NodeHash(const Hash& left, const Hash& right) {
  return Sha256().Update("\1").Update(AsBytes(left)).Update(AsBytes(right)).Finish();
}

void Frontier::Add(Hash leaf, const OnNode& on_node) {
  for (unsigned level = 1; ((size >> (level - 1)) & 1) != 0; ++level) {
    leaf = NodeHash(peaks.back(), leaf);
    peaks.pop_back();
    if (on_node) on_node(level, size >> level, leaf);
  }
  peaks.push_back(leaf);
  ++size;
}

Hash Frontier::Root() const {
  if (peaks.empty()) return Sha256::Of("");
  Hash root = peaks.back();
  for (size_t i = peaks.size() - 1; i-- > 0;) root = NodeHash(peaks[i], root);
  return root;
}

std::vector<Hash> InclusionProof(uint64_t index, uint64_t size, const NodeSource& nodes) {
  std::vector<Hash> proof;
  uint64_t begin = 0;
  for (const Turn& turn : Descend(index + 1, begin, size, /*stop_early=*/false)) {
    proof.push_back(RangeRoot(turn.sibling_begin, turn.sibling_size, nodes));
  }
  return proof;
}

std::vector<Hash> ConsistencyProof(uint64_t old_size, uint64_t size, const NodeSource& nodes) {
  uint64_t begin = 0;
  const std::vector<Turn> turns = Descend(old_size, begin, size, /*stop_early=*/true);
  std::vector<Hash> proof;
  // A subtree that starts at 0 is the old tree itself, whose root the verifier has.
  if (begin != 0) proof.push_back(RangeRoot(begin, size, nodes));
  for (const Turn& turn : turns) {
    proof.push_back(RangeRoot(turn.sibling_begin, turn.sibling_size, nodes));
  }
  return proof;
}

bool VerifyInclusion(uint64_t index, uint64_t size, const Hash& leaf,
                     const std::vector<Hash>& proof, const Hash& root) {
  if (index >= size) return false;
  uint64_t begin = 0;
  const std::vector<Turn> turns = Descend(index + 1, begin, size, /*stop_early=*/false);
  if (turns.size() != proof.size()) return false;
  Hash hash = leaf;
  for (size_t i = 0; i < turns.size(); ++i) {
    hash = turns[i].right ? NodeHash(proof[i], hash) : NodeHash(hash, proof[i]);
  }
  return hash == root;
}

bool VerifyConsistency(uint64_t old_size, uint64_t size, const Hash& old_root, const Hash& root,
                       const std::vector<Hash>& proof) {
  if (old_size == 0 || old_size > size) return false;
  uint64_t begin = 0;
  const std::vector<Turn> turns = Descend(old_size, begin, size, /*stop_early=*/true);
  const size_t seeds = begin != 0 ? 1 : 0;
  if (proof.size() != seeds + turns.size()) return false;
  Hash old_hash = seeds == 1 ? proof[0] : old_root;
  Hash hash = old_hash;
  for (size_t i = 0; i < turns.size(); ++i) {
    const Hash& sibling = proof[seeds + i];
    if (turns[i].right) old_hash = NodeHash(sibling, old_hash);
    hash = turns[i].right ? NodeHash(sibling, hash) : NodeHash(hash, sibling);
  }
  return old_hash == old_root && hash == root;
}

}  // namespace agentbox

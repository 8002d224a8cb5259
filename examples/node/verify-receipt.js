// Verifies a receipt from docs/receipt.md alone, and prints the verdict.
//
//   npm install && node verify-receipt.js RECEIPT [did:nostr:SIGNER]
//
// It holds the whole receipt in memory, and JSON.parse does not notice a repeated key.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { schnorr } from "@noble/curves/secp256k1";
import canonicalize from "canonicalize";

const sha256 = (...parts) => parts.reduce((hash, part) => hash.update(part), createHash("sha256")).digest();
const base64 = (text) => Buffer.from(text, "base64");
const leaf = (event) => sha256(Buffer.of(0), canonicalize(event));
const node = (left, right) => sha256(Buffer.of(1), left, right);

function need(condition, what) {
  if (!condition) throw new Error(what);
}

// RFC 6962 splits a tree at the largest power of two below its size.
function split(size) {
  let left = 1;
  while (left * 2 < size) left *= 2;
  return left;
}

function rootOf(hashes) {
  if (hashes.length === 1) return hashes[0];
  const left = split(hashes.length);
  return node(rootOf(hashes.slice(0, left)), rootOf(hashes.slice(left)));
}

function rootFromProof(hash, index, size, proof) {
  need((size === 1) === (proof.length === 0) && index < size, "a proof has the wrong length");
  if (size === 1) return hash;
  const [left, sibling, rest] = [split(size), Buffer.from(proof.at(-1), "hex"), proof.slice(0, -1)];
  return index < left
    ? node(rootFromProof(hash, index, left, rest), sibling)
    : node(sibling, rootFromProof(hash, index - left, size - left, rest));
}

function openEnvelope({ payloadType, payload, signatures }) {
  need(payloadType === "application/vnd.in-toto+json" && signatures.length <= 16, "not a receipt");
  const body = base64(payload);
  const digest = sha256(`DSSEv1 ${payloadType.length} ${payloadType} ${body.length} `, body);
  const signers = [];
  for (const { keyid = "", sig, ...others } of signatures) {
    need(Object.keys(others).length === 0, "a malformed signature");
    if (!keyid.startsWith("did:nostr:")) continue;
    need(/^did:nostr:[0-9a-f]{64}$/.test(keyid), "a malformed signature");
    need(schnorr.verify(base64(sig), digest, keyid.slice(10)), "the statement's signature");
    signers.push(keyid);
  }
  const statement = JSON.parse(body);
  need(statement._type === "https://in-toto.io/Statement/v1", "the statement's type");
  need(statement.predicateType === "urn:agentbox:meta:receipt-v1", "the predicate's type");
  const did = `did:nostr:${statement.predicate.journal.checkpoint.split("/")[1]}`;
  need(signers.includes(did), "the statement's signature");
  return { did, statement };
}

function openCheckpoint({ checkpoint, stream }, did) {
  const key = did.slice(10);
  const [origin, size, root, blank, ...lines] = checkpoint.split("\n");
  need(origin === `agentbox/${key}/${stream}` && blank === "" && Number(size) > 0, "the checkpoint's text");
  const signed = base64(lines.find((line) => line.startsWith(`— ${did} `)).split(" ")[2]);
  const id = sha256(`${did}\n`, Buffer.of(0xff), "agentbox/bip340/v1", Buffer.from(key, "hex"));
  need(signed.subarray(0, 4).equals(id.subarray(0, 4)), "the checkpoint's key ID");
  need(schnorr.verify(signed.subarray(4), sha256(`${origin}\n${size}\n${root}\n`), key), "the checkpoint's signature");
  return { size: Number(size), root: base64(root) };
}

function checkEvents({ events, proofs }, journal, { size, root }) {
  const hashes = events.map(leaf);
  if (journal.disclosed === "none") return need(events.length === 0, "undisclosed events");
  if (journal.disclosed !== "all") {
    need(events.length === journal.disclosed.length && proofs.length === events.length, "the number of events");
    return journal.disclosed.forEach((seq, i) =>
      need(rootFromProof(hashes[i], seq, size, proofs[i]).equals(root), `event ${seq}`));
  }
  events.forEach((event, seq) => {
    const prev = seq === 0 ? "0".repeat(64) : hashes[seq - 1].toString("hex");
    need(event.seq === seq && event.stream === journal.stream && event.prev === prev, `the chain at ${seq}`);
    need((event.kind === "seal") === (journal.sealed && seq === size - 1), `the seal at ${seq}`);
  });
  need(events.length === size && hashes.at(-1).toString("hex") === journal.head, "the last event");
  need(rootOf(hashes).equals(root), "the Merkle root");
}

function verify(receipt, expected) {
  const { did, statement } = openEnvelope(receipt);
  const { journal } = statement.predicate;
  const members = ["payloadType", "payload", "signatures", "events"];
  if (Array.isArray(journal.disclosed)) members.push("proofs");
  const embedded = ["patch", "messages"].filter((file) => journal[`${file}_embedded`]);
  members.push(...embedded);
  need(canonicalize(Object.keys(receipt).sort()) === canonicalize(members.sort()), "the receipt's members");
  checkEvents(receipt, journal, openCheckpoint(journal, did));
  for (const file of embedded) {
    const { digest } = statement.subject.find(({ name }) => name === file);
    need(sha256(...receipt[file].map(base64)).toString("hex") === digest.sha256, `the ${file}`);
  }
  if (expected !== undefined && expected !== did) return "wrong_signer";
  if (!journal.sealed) return "unsealed";
  return expected === undefined ? "intact" : "trusted";
}

const text = readFileSync(process.argv[2], "utf8").replace(/^\uFEFF/, "");
let verdict = "altered";
try {
  verdict = verify(JSON.parse(text), process.argv[3]);
} catch (error) {
  console.error(`Does not hold: ${error.message}`);
}
console.log(verdict);
process.exitCode = ["trusted", "intact"].includes(verdict) ? 0 : 1;

// lightning.cjs RELAY PORT: a shop that takes L402, and @getalby/sdk's wallet service in front of a stand-in for a node.
// It prints the wallet's URI. /SATS/HOW sells for that much, and the wallet then behaves as HOW says; /paid lists its payments.

globalThis.WebSocket = require("ws");
const { NWCWalletService, NWCWalletServiceKeyPair } = require("@getalby/sdk"), bolt11 = require("bolt11");
const nostr = require("nostr-tools"), crypto = require("crypto"), http = require("http");

const [relayUrl, port] = process.argv.slice(2), invoices = new Map(), paid = [];
const random = () => crypto.randomBytes(32).toString("hex");
const sha256 = (hex) => crypto.createHash("sha256").update(hex, "hex").digest("hex");
const [wallet, client] = [random(), random()], publicKey = (hex) => nostr.getPublicKey(Buffer.from(hex, "hex"));

function invoiceFor(satoshis, how) {
  const preimage = random(), hash = sha256(preimage);
  const tags = Object.entries({ payment_hash: hash, payment_secret: random(), description: how }).map(([tagName, data]) => ({ tagName, data }));
  const text = bolt11.sign(bolt11.encode({ satoshis, tags }), random()).paymentRequest;
  return invoices.set(hash, { preimage, hash, how, text }).get(hash);
}

const shop = http.createServer((request, reply) => {
  const [, sats, how] = request.url.split("/"), [token, preimage] = request.headers.authorization?.slice(5).split(":") ?? [];
  if (sats === "paid") return reply.end(JSON.stringify(paid));
  if (preimage && sha256(preimage) === token) return reply.end("the goods");
  const { hash, text } = (how === "same" && [...invoices.values()].find((each) => each.how === how)) || invoiceFor(Number(sats), how);
  reply.writeHead(402, { "WWW-Authenticate": `L402 version="0", token="${hash}", invoice="${text}"` }).end('{"cost_sats": 1}');
});

const node = {
  async payInvoice(request) {
    const { how, preimage, hash } = [...invoices.values()].find((each) => each.text === request.invoice);
    if (how === "refuse") return { error: { code: "INSUFFICIENT_BALANCE", message: "" } };
    paid.push(hash);
    if (how === "stumble") return { error: { code: "INTERNAL", message: "" } };
    return { result: { preimage: how === "lie" ? random() : preimage, fees_paid: 1500 } };
  },
  lookupInvoice: async ({ payment_hash }) => ({ result: { state: "settled", preimage: invoices.get(payment_hash).preimage } }),
};

const log = console.log;
console.log = console.info = () => {};

(async () => {
  const service = new NWCWalletService({ relayUrl, relayUrls: [relayUrl] });
  await service.publishWalletServiceInfoEvent(wallet, ["pay_invoice", "lookup_invoice"], []);
  await service.subscribe(new NWCWalletServiceKeyPair(wallet, publicKey(client)), node);
  await service.publishWalletServiceInfoEvent(wallet, ["pay_invoice", "lookup_invoice", "get_info"], []);
  shop.listen(port, "127.0.0.1", () => log(`nostr+walletconnect://${publicKey(wallet)}?relay=${encodeURIComponent(relayUrl)}&secret=${client}`));
})();

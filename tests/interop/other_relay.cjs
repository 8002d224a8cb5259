// other_relay.cjs PORT: @nostr-relay/core, keeping its events in memory and giving at most 100 for a filter.

const { NostrRelay } = require("@nostr-relay/core"), { Validator } = require("@nostr-relay/validator");
const { EventRepository } = require("@nostr-relay/common"), { WebSocketServer } = require("ws");
const { matchFilter, sortEvents } = require("nostr-tools");

class InMemory extends EventRepository {
  events = new Map();
  isSearchSupported = () => false;
  upsert = (event) => ({ isDuplicate: this.events.size === this.events.set(event.id, event).size });
  find(filter) {
    const candidates = filter.ids?.map((id) => this.events.get(id)).filter(Boolean) ?? [...this.events.values()];
    return sortEvents(candidates.filter((event) => matchFilter(filter, event))).slice(0, Math.min(filter.limit ?? 100, 100));
  }
  async destroy() {}
}

const relay = new NostrRelay(new InMemory(), { hostname: "127.0.0.1", filterResultCacheTtl: 0, eventHandlingResultCacheTtl: 0 });
const validator = new Validator();
const server = new WebSocketServer({ host: "127.0.0.1", port: process.argv[2] }, () => console.log("listening"));
server.on("connection", (link) => {
  relay.handleConnection(link);
  link.on("message", (data) => validator.validateIncomingMessage(data).then(
    (message) => relay.handleMessage(link, message), (error) => link.send(JSON.stringify(["NOTICE", error.message]))));
  link.on("close", () => relay.handleDisconnect(link)).on("error", () => {});
});

// An editor, made of the protocol's own SDK. It takes a command, and on its input the turns as JSON.
// It prints all that it was sent, and each use of its files and terminals.
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";

const { turns, load, servers = [] } = JSON.parse(readFileSync(0, "utf8"));
const child = spawn(process.argv[2], process.argv.slice(3), { stdio: ["pipe", "pipe", "inherit"], cwd: "/" });
const seen = { updates: [], asked: [], stops: [] };
const { agent, client } = acp.methods;
let app = acp.client({ name: "editor" }).onNotification(client.session.update, ({ params }) => {
  seen.updates.push(params.update);
});
for (const method of [...Object.values(client.fs), ...Object.values(client.terminal)]) {
  app = app.onRequest(method, () => seen.asked.push(method) && {});
}
await app.connectWith(acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)), async (peer) => {
  const clientCapabilities = { fs: { readTextFile: true, writeTextFile: true }, terminal: true };
  seen.hello = await peer.request(agent.initialize, { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities });
  const place = { cwd: process.cwd(), mcpServers: servers };
  if (load) await peer.request(agent.session.load, { ...place, sessionId: load });
  seen.session = load ?? (await peer.request(agent.session.new, place)).sessionId;
  for (const prompt of turns) {
    seen.stops.push((await peer.request(agent.session.prompt, { sessionId: seen.session, prompt })).stopReason);
  }
});
child.stdin.end();
seen.status = await new Promise((resolve) => child.on("exit", resolve));
console.log(JSON.stringify(seen));

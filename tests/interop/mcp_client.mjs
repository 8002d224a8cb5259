// mcp_client.mjs ERA TARGET < CALLS: lists the tools and makes the calls, with an official client.
// TARGET is a URL or the path of abx.

import fs from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(`${process.env.NODE_PATH}/`);
const [era, target] = process.argv.slice(2), old = era === "2025-11-25";
const load = (before, now) => require(old ? `@modelcontextprotocol/sdk/client/${before}.js` : `@modelcontextprotocol/client${now}`);

const transport = target.startsWith("http")
  ? new (load("streamableHttp", "").StreamableHTTPClientTransport)(new URL(target), { requestInit: { headers: { Authorization: process.env.AUTHORIZATION } } })
  : new (load("stdio", "/stdio").StdioClientTransport)({ command: target, args: ["mcp"], env: process.env });
const client = new (load("index", "").Client)({ name: "test", version: "1" }, old ? {} : { versionNegotiation: { mode: { pin: era } } });
await client.connect(transport);

// Once it has listed them, the client checks each result against the tool's output schema.
const { tools } = await client.listTools(), results = [];
for (const [name, text] of JSON.parse(fs.readFileSync(0))) {
  const filled = JSON.stringify(text).replace(/"\$(\d+)\.(\w+)"/g, (_, back, key) => JSON.stringify(results.at(-back).structuredContent[key]));
  results.push(await client.callTool({ name, arguments: JSON.parse(filled) }));
}
await client.close();
console.log(JSON.stringify({ tools, results }));

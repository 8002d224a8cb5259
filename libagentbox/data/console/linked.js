// Follows URNs, and draws who did what to which record.

import { card, fill, get, h, visible } from "./dom.js";

const isName = (value) => typeof value === "string" && /^(urn:agentbox|did:nostr):\S+$/.test(value);
const hrefOf = (name) => `/lo?urn=${encodeURIComponent(name)}`;
const WIDTH = 260, GAP = 90, ROW = 44;

function record(value) {
  if (isName(value)) return h("a", { href: hrefOf(value) }, value);
  if (Array.isArray(value)) return value.slice(0, 100).map((item) => h("div", null, record(item)));
  if (value === null || typeof value !== "object" || value.$bytes) return value ?? "null";
  const members = Object.entries(value).filter(([name]) => name !== "@context");
  return h("dl.record", null, members.map(([name, member]) => [h("dt", null, name), h("dd", null, record(member))]));
}

function shortened(name) {
  const parts = visible(name).split(":");
  const text = parts[0] === "did" ? `did:nostr:${parts[2].slice(0, 12)}…` : `${parts[2]} ${parts.at(-1)}`;
  return text.length > 34 ? `${text.slice(0, 33)}…` : text;
}

function graph(activities, focus) {
  const lanes = [new Map(), new Map(), new Map()], edges = [];
  const node = (lane, name, label) => {
    if (!lanes[lane].has(name)) lanes[lane].set(name, { name, label: label ?? shortened(name), x: 2 + lane * (WIDTH + GAP), y: 26 + lanes[lane].size * ROW });
    return lanes[lane].get(name);
  };
  for (const activity of activities) {
    const time = new Date(activity["prov:startedAtTime"]).toLocaleTimeString("en-GB");
    const middle = node(1, activity["@id"], `${activity.slot} ${activity.operation}, ${time}`);
    edges.push([node(0, activity["prov:wasAssociatedWith"]["@id"]), middle, "wasAssociatedWith"]);
    for (const relation of ["generated", "used"]) {
      const entities = (activity[`prov:${relation}`] ?? []).filter((entity, n) => entity["@id"] && (n < 3 || entity["@id"] === focus));
      for (const entity of entities) edges.push([middle, node(2, entity["@id"], entity.path && `pod ${entity.path.slice(-29)}`), relation]);
    }
  }
  const height = 20 + ROW * Math.max(...lanes.map((lane) => lane.size));
  return h("svg.graph", { viewBox: `0 0 ${3 * WIDTH + 2 * GAP + 4} ${height}`, role: "group", "aria-label": "Provenance graph" },
    ["Agent", "Activity", "Record"].map((title, lane) => h("text.lane", { x: 4 + lane * (WIDTH + GAP), y: 14 }, title)),
    edges.map(([from, to, relation]) => h("path", {
      d: `M${from.x + WIDTH} ${from.y + 16}C${to.x - GAP / 2} ${from.y + 16} ${to.x - GAP / 2} ${to.y + 16} ${to.x} ${to.y + 16}`,
      "stroke-dasharray": relation === "used" && 4,
    }, h("title", null, relation))),
    lanes.map((lane) => [...lane.values()].map(({ name, label, x, y }) => h(`svg:a.${name === focus ? "focus" : ""}`, { href: hrefOf(name) },
      h("title", null, name), h("rect", { x, y, width: WIDTH, height: 32, rx: 8 }), h("text", { x: x + 12, y: y + 20 }, label)))));
}

export async function show(main, _, query) {
  const name = query.get("urn")?.trim();
  const { activities } = await get("/v1/activities", { about: name });
  const found = name && (await get(`/v1/uri/${encodeURIComponent(name)}`).then(record, (error) => h("p.quiet", null, error.message)));
  fill(main,
    h("h1", null, "Linked data"),
    h("form.bar", { action: "/lo" },
      h("input", { type: "search", name: "urn", value: name, placeholder: "urn:agentbox:… or did:nostr:…", "aria-label": "URN or DID" }),
      h("button", null, "Open")),
    found ? card("Record", found) : null,
    card(name ? "Provenance" : "The latest activities",
      activities.length ? h("div.scroll", null, graph(activities, name)) : h("p.quiet", null, "No write to a slot is on record here.")));
}

// Draws who did what to which record.

import { address } from "./api.js";
import { h } from "./dom.js";
import { clock } from "./words.js";

const WIDTH = 260;
const GAP = 90;
const ROW = 44;
const RECORDS_DRAWN = 3;

/** @typedef {{name: string, label: string, x: number, y: number}} Place */

/** @param {string} name */
export const nameAddress = (name) => address("/lo", { urn: name });

/** @param {string} name */
export function shortened(name) {
  const parts = name.split(":");
  const text = parts[0] === "did" ? `did:nostr:${parts[2]?.slice(0, 12)}…` : `${parts[2]} ${parts.at(-1)}`;
  return text.length > 34 ? `${text.slice(0, 33)}…` : text;
}

/** @param {Place} from @param {Place} to @param {string} relation */
function edge(from, to, relation) {
  const [x, start, end] = [to.x - GAP / 2, from.y + 16, to.y + 16];
  const line = {
    d: `M${from.x + WIDTH} ${start}C${x} ${start} ${x} ${end} ${to.x} ${end}`,
    "stroke-dasharray": relation === "used" && 4,
  };
  return h("path", line, h("title", null, relation));
}

/** @param {Loose[]} activities @param {string} focus */
export function graph(activities, focus) {
  /** @type {Map<string, Place>[]} */
  const lanes = [new Map(), new Map(), new Map()];
  /** @param {number} lane @param {string} name @param {string} [label] */
  const node = (lane, name, label) => {
    const place = lanes[lane].get(name) ?? {
      name,
      label: label ?? shortened(name),
      x: 2 + lane * (WIDTH + GAP),
      y: 26 + lanes[lane].size * ROW,
    };
    lanes[lane].set(name, place);
    return place;
  };
  const edges = activities.map((activity) => {
    const all = ["generated", "used"].flatMap((relation) =>
      /** @type {Loose[]} */ (activity[`prov:${relation}`] ?? [])
        .filter((entity) => entity["@id"])
        .map((entity) => ({ relation, entity })),
    );
    const drawn = all.filter(({ entity }, at) => at < RECORDS_DRAWN || entity["@id"] === focus);
    // Its own page has them all.
    const more = all.length > drawn.length ? `, +${all.length - drawn.length} more` : "";
    const middle = node(
      1,
      activity["@id"],
      `${activity.slot} ${activity.operation}, ${clock(activity["prov:startedAtTime"])}${more}`,
    );
    return [
      edge(node(0, activity["prov:wasAssociatedWith"]["@id"]), middle, "wasAssociatedWith"),
      drawn.map(({ relation, entity }) =>
        edge(middle, node(2, entity["@id"], entity.path && `pod ${entity.path.slice(-29)}`), relation),
      ),
    ];
  });
  const height = 20 + ROW * Math.max(...lanes.map((lane) => lane.size));
  return h(
    "svg.graph",
    { viewBox: `0 0 ${3 * WIDTH + 2 * GAP + 4} ${height}`, role: "group", "aria-label": "Provenance graph" },
    ["Agent", "Activity", "Record"].map((title, lane) => h("text.lane", { x: 4 + lane * (WIDTH + GAP), y: 14 }, title)),
    edges,
    lanes
      .flatMap((lane) => [...lane.values()])
      .map(({ name, label, x, y }) =>
        h(
          `svg:a.${name === focus ? "focus" : ""}`,
          { href: nameAddress(name) },
          h("title", null, name),
          h("rect", { x, y, width: WIDTH, height: 32, rx: 8 }),
          h("text", { x: x + 12, y: y + 20 }, label),
        ),
      ),
  );
}

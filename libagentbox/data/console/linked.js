// Follows URNs and DIDs, both from a record and back to it.

import { address, get, runLink } from "./api.js";
import { button, card, fill, h, messageOf, quiet } from "./dom.js";
import { graph, nameAddress } from "./graph.js";
import { setTitle } from "./open_cards.js";
import { count, counted } from "./words.js";

const ACTIVITIES_AT_ONCE = 50;
const ITEMS_AT_ONCE = 100;

/** @param {Loose[]} items */
function listOf(items) {
  const shown = items.slice(0, ITEMS_AT_ONCE).map((item) => h("div", null, record(item)));
  const rest = h(
    "div",
    null,
    button(`Show more (${count(items.length - ITEMS_AT_ONCE)} left)`, () =>
      fill(rest, listOf(items.slice(ITEMS_AT_ONCE))),
    ),
  );
  return [shown, items.length > ITEMS_AT_ONCE && rest];
}

/** @param {Loose} value @returns {Child} */
function record(value) {
  if (typeof value === "string" && /^(urn:agentbox|did:nostr):\S+$/.test(value))
    return h("a", { href: nameAddress(value) }, value);
  if (Array.isArray(value)) return listOf(value);
  if (value === null || typeof value !== "object") return String(value);
  const members = Object.entries(value).filter(([name]) => name !== "@context");
  return h(
    "dl.record",
    null,
    members.map(([name, member]) => [h("dt", null, name), h("dd", null, record(member))]),
  );
}

/**
 * What names `name`, besides activities: the runs of an agent, those that were offered a lesson, and the records that
 * were made with it or wait for it, such as an epic's children. Those are as far as `activities` go, which may be `all`.
 * @param {string} name @param {Loose[]} activities @param {{runs: Run[], total: number}} found @param {boolean} all
 */
function linksTo(name, activities, { runs, total }, all) {
  /** @param {Loose} activity @param {string} relation @returns {string[]} */
  const named = (activity, relation) =>
    (activity[`prov:${relation}`] ?? []).map((/** @type {Loose} */ entity) => entity["@id"]);
  const made = activities
    .filter((each) => named(each, "used").includes(name))
    .flatMap((each) => named(each, "generated"));
  const waits = activities.filter((each) => each.operation === "depend").map((each) => named(each, "used")[0]);
  const records = [...new Set([...made, ...waits])].filter((each) => each && each !== name);
  if (!total && !records.length) return null;
  return card(
    "What links here",
    runs.map((run) => h("p", null, "Run ", runLink(run.id), " ", h("small", null, run.task?.slice(0, 200)))),
    total > runs.length && h("p", null, h("a", { href: address("/", { q: name }) }, `All ${counted(total, "run")}`)),
    listOf(records),
    !all && quiet("Older activities may have more."),
  );
}

/** @param {HTMLElement} main */
export async function show(main) {
  const name = new URLSearchParams(location.search).get("urn")?.trim() ?? "";
  const [found, runs] = name
    ? await Promise.all([
        get(`/v1/uri/${encodeURIComponent(name)}`).then(record, (error) => quiet(messageOf(error))),
        get("/v1/runs", { q: name, limit: 20 }),
      ])
    : [];
  /** @type {Loose[]} */
  const activities = [];
  /** @type {number | null} */
  let cursor = null;
  const [links, drawing] = [h("div"), h("div.scroll")];
  const state = h("span.quiet", { role: "status" });
  const older = button("Show older", () => load());

  async function load() {
    older.disabled = true;
    const page = await get("/v1/activities", { about: name, cursor, limit: ACTIVITIES_AT_ONCE }).finally(
      () => (older.disabled = false),
    );
    activities.push(...page.activities);
    cursor = page.next;
    older.hidden = cursor === null;
    fill(links, !!name && linksTo(name, activities, runs, cursor === null));
    fill(drawing, activities.length > 0 && graph(activities, name));
    const shown = activities.length === 1 ? "1 activity" : `${count(activities.length)} activities`;
    fill(state, cursor === null ? `${shown} in all.` : `The latest ${shown}. There may be older ones.`);
  }

  await load();
  setTitle("Linked data");
  fill(
    main,
    h("h1", null, "Linked data"),
    h(
      "form.bar",
      { action: "/lo" },
      h("input", {
        type: "search",
        name: "urn",
        value: name,
        placeholder: "urn:agentbox:… or did:nostr:…",
        "aria-label": "URN or DID",
      }),
      h("button", null, "Open"),
    ),
    !!name && card("Record", found),
    links,
    card(name ? "Provenance" : "The latest activities", drawing, h("div.bar", null, state, older)),
  );
}

// Every run, kept up to date. The address holds the search, the filters and the page.

import { startRun } from "./actions.js";
import { address, get, repeat, runLink } from "./api.js";
import { button, code, fill, guarded, h, pill, refill, table, tableRow } from "./dom.js";
import { setTitle, waitingCards } from "./open_cards.js";
import { count, counted, lastName, seconds, spaced, statusOf, when } from "./words.js";

const STATUSES = ["waiting", "running", "passed", "failed", "unchecked", "timed_out", "cancelled", "interrupted"];
const COLUMNS = ["Run", "Status", "Project", "Task", "Agent", "Checks", "Tokens", "Time", "Started"];
const PAGE = 50;

/** @typedef {{runs: Run[], total: number, next: number | null}} Found */

const wanted = () => Object.fromEntries(new URLSearchParams(location.search));

/** @param {Run} run */
function whatWaits({ id, waiting }) {
  if (!waiting) return null;
  const card = waitingCards().find((each) => each.run === id);
  return h(
    "span.flag",
    null,
    card ? h("a", { href: `/inbox#card-${card.id}` }, "Asks: ", card.title) : code(`abx attach ${id}`),
    " · ",
  );
}

class RunList {
  #asked = 0;
  #shown = "";
  /** @type {string[]} */
  #ids = [];
  #search = h("input", {
    type: "search",
    placeholder: "Search tasks, names, agents, projects",
    "aria-label": "Search",
    oninput: () => this.#go({ q: this.#search.value }),
  });
  #status = h(
    "select",
    { "aria-label": "Status", onchange: () => this.#go({ status: this.#status.value }) },
    h("option", { value: "" }, "Any status"),
    STATUSES.map((value) => h("option", { value }, spaced(value))),
  );
  #project = button("", () => this.#go({ project: "" }));
  #notes = h("p.notes", { role: "status" });
  #rows = h("tbody");
  #table = table(COLUMNS, this.#rows, "runs");
  #empty = h("p.card.quiet");
  #newer = button("Newer", () => this.#turnBy(-PAGE));
  #older = button("Older", () => this.#turnBy(PAGE));
  element = h(
    "div",
    null,
    h("div.bar", null, this.#search, this.#status, this.#project),
    this.#notes,
    this.#table,
    this.#empty,
    h("div.bar", null, this.#newer, this.#older),
  );

  /** @param {number} by */
  #turnBy(by) {
    return this.#go({ cursor: Math.max(Number(wanted().cursor ?? 0) + by, 0) || "" });
  }

  /** @param {import("./api.js").Query} change */
  #go(change) {
    const typing = "q" in change;
    // A search is one step for Back, however many keys it took.
    const method = typing && history.state?.typing ? "replaceState" : "pushState";
    history[method]({ typing }, "", address("/", { ...wanted(), cursor: "", ...change }));
    return this.followAddress();
  }

  followAddress() {
    const { q = "", status = "", project = "" } = wanted();
    if (this.#search.value !== q) this.#search.value = q;
    this.#status.value = status;
    this.#project.hidden = !project;
    fill(this.#project, `Not only ${lastName(project)}`);
    return this.refresh({ asked: true });
  }

  /** Unless the reader has `asked` for it, no row moves while the pointer is on the list. */
  async refresh({ asked = false } = {}) {
    const turn = ++this.#asked;
    const { q, status, project, cursor } = wanted();
    /** @type {[Found, Found]} */
    const [found, waiting] = await Promise.all([
      get("/v1/runs", { q, status, project, cursor, limit: PAGE }),
      get("/v1/runs", { status: "waiting", limit: 1 }),
    ]);
    const moves = found.runs.map((run) => run.id).join() !== this.#ids.join();
    const held = moves && !asked && this.#table.matches(":hover");
    const state = JSON.stringify([found, waiting.total, held, waitingCards().map((card) => card.id)]);
    if (turn !== this.#asked || state === this.#shown) return;
    this.#shown = state;
    this.#showNotes(found.total, waiting.total, held);
    if (!held) this.#ids = found.runs.map((run) => run.id);
    const rows = this.#ids.map((id, at) => {
      const run = found.runs.find((each) => each.id === id);
      return run ? this.#rowOf(run) : this.#rows.children[at];
    });
    refill(this.#rows, rows);
    this.#table.hidden = rows.length === 0;
    this.#empty.hidden = rows.length > 0;
    fill(
      this.#empty,
      location.search ? "There is no such run." : ["Nothing has been run yet. Start with ", code("abx run"), "."],
    );
    this.#newer.hidden = !Number(cursor);
    this.#older.hidden = found.next === null;
  }

  /** @param {number} total @param {number} waiting @param {boolean} held */
  #showNotes(total, waiting, held) {
    const others = [
      ...new Set(
        waitingCards()
          .filter((card) => !card.run)
          .map((card) => card.asker),
      ),
    ];
    refill(
      this.#notes,
      counted(total, "run"),
      waiting > 0 && [
        " · ",
        button(`${count(waiting)} waiting for you`, () => this.#go({ status: "waiting", q: "", project: "" }), "link"),
      ],
      others.length > 0 && [" · ", h("a", { href: "/inbox" }, `Also waiting: ${others.join(", ")}`)],
      held && " · The list has changed; move the pointer off it to see how.",
    );
  }

  /** @param {Run} run */
  #rowOf(run) {
    const checks = run.checks.filter((check) => !check.setup);
    const known = run.status !== "running" && run.status !== "interrupted";
    const link = runLink(run.id);
    link.title = run.id;
    if (run.name) fill(link, run.name);
    const follows = run.parent && h("small", null, `${run.parent.relation} ${run.parent.run.slice(0, 6)} · `);
    const { project } = run;
    return tableRow([
      link,
      pill(statusOf(run)),
      project && h("button.link", { title: project, onclick: () => this.#go({ project }) }, lastName(project)),
      [whatWaits(run), follows, run.task?.slice(0, 300).replace(/\s+/g, " ")],
      run.kind === "run" ? run.agent : run.kind,
      known && checks.some((check) => check.exit_status != null)
        ? `${checks.filter((check) => check.passed).length}/${checks.length}`
        : "–",
      count(run.usage.total),
      known ? seconds(run.elapsed_ms / 1000) : "–",
      when(run.started),
    ]);
  }
}

/** @param {HTMLElement} main */
export async function show(main) {
  const list = new RunList();
  /** @type {[ConsoleFacts, unknown]} */
  const [facts] = await Promise.all([get("/v1/console"), list.followAddress()]);
  const start = facts.writable && button("Start a run…", async () => startRun(await get("/v1/console")), "main");
  setTitle("Runs");
  fill(main, h("div.bar.heading", null, h("h1", null, "Runs"), start), list.element);
  addEventListener(
    "popstate",
    guarded(() => list.followAddress()),
  );
  repeat(() => list.refresh());
}

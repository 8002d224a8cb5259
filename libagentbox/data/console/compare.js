// A run beside its replays, or beside the other tries of a best-of.

import { get, runLink } from "./api.js";
import { bars } from "./chart.js";
import { card, code, fill, h, passage, pill, quiet, table, tableRow } from "./dom.js";
import { setTitle } from "./open_cards.js";
import { count, counted, money, seconds, when } from "./words.js";

const COLUMNS = ["Run", "Agent", "Model", "Status", "Checks", "Time", "Tokens", "Cost", "Lines", "Hosts refused"];

/** @param {Compared} run */
const hasEnded = (run) => run.status !== "running" && run.status !== "interrupted";

/** @param {Compared} run */
function rowOf(run) {
  return tableRow([
    runLink(run.id),
    run.agent,
    run.model ?? "–",
    [pill(run.status), " ", run.chosen && pill("chosen")],
    hasEnded(run) && run.checks ? `${run.checks_passed}/${run.checks}` : "–",
    hasEnded(run) ? seconds(run.seconds) : "–",
    count(run.tokens),
    money(run.cost_usd),
    run.lines_added == null ? "–" : `+${run.lines_added} −${run.lines_removed}`,
    run.hosts_denied,
  ]);
}

/** @param {Compared[]} runs */
function chartsOf(runs) {
  /** @param {string} title @param {(run: Compared) => number | null} read @param {(value: number) => string} spell */
  const chartOf = (title, read, spell) =>
    runs.some((run) => read(run) !== null) &&
    card(
      title,
      bars(
        runs.map((run) => {
          const value = read(run);
          const label = [run.agent, " ", h("small", null, run.model, " ", run.id.slice(0, 4))];
          return { label, value: value ?? 0, text: value === null ? "–" : spell(value), tone: run.status };
        }),
      ),
    );
  return h(
    "div.cards",
    null,
    chartOf("Time", (run) => (hasEnded(run) ? run.seconds : null), seconds),
    chartOf("Tokens", (run) => run.tokens, count),
    chartOf("Cost", (run) => run.cost_usd, money),
  );
}

/**
 * Runs that were started together. Replays are charted beside their original only if they had its task.
 * @param {Compared[]} batch @param {Compared[]} all
 */
function batchOf(batch, all) {
  const [first] = batch;
  const original = all.find((run) => run.id === first.replays);
  const comparable = original?.task === first.task;
  let title = batch.length > 1 ? `The best of ${batch.length} tries` : "The original";
  if (first.replays) title = `${counted(batch.length, "replay")} of ${first.replays}`;
  const charted = original && comparable ? [original, ...batch] : batch;
  return h(
    "section.batch",
    null,
    h("h2", null, title, " ", h("small", null, when(first.started))),
    first.task !== all[0].task &&
      h(
        "div.card",
        null,
        h("p.flag", null, "This had another task, so it does not compare with the first:"),
        passage(first.task ?? ""),
      ),
    table(COLUMNS, h("tbody", null, batch.map(rowOf))),
    charted.length > 1 && chartsOf(charted),
  );
}

/** @param {HTMLElement} main @param {string} id */
export async function show(main, id) {
  /** @type {Compared[]} */
  const runs = await get(`/v1/runs/${id}/comparison`);
  const batches = Map.groupBy(runs, (run) => run.batch ?? run.id);
  setTitle("Comparison");
  fill(
    main,
    h("h1", null, "Comparison"),
    card("Asked", passage(runs[0].task ?? "")),
    [...batches.values()].map((batch) => batchOf(batch, runs)),
    quiet("A bar is green if its run passed. To add agents: ", code(`abx replay ${runs[0].id} --agents A,B`)),
  );
}

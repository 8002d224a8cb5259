// A run beside its replays.

import { card, count, fill, get, h, money, pill, runLink, seconds, table } from "./dom.js";

function chart(title, runs, name, spell) {
  const most = Math.max(...runs.map((run) => run[name] ?? 0));
  return card(title, h("div.chart", null, runs.map((run) => {
    const bar = h(`i.${run.status}`);
    bar.style.width = `${most ? (100 * run[name]) / most : 0}%`;
    return [h("span", { title: run.id }, run.agent ?? run.id), bar, h("span", null, spell(run[name]))];
  })));
}

export async function show(main, id) {
  const runs = await get(`/v1/runs/${id}/comparison`);
  const first = await get(`/v1/runs/${runs[0].id}`);
  fill(main,
    h("h1", null, "Comparison"),
    h("p.task", null, first.task),
    h("p.quiet", null, "A bar is green if its run passed. To add agents: ", h("code", null, `abx replay ${first.id} --agents A,B`)),
    h("div.cards", null, chart("Time", runs, "seconds", seconds), chart("Tokens", runs, "tokens", count), chart("Cost", runs, "cost_usd", money)),
    table(["Run", "Agent", "Model", "Status", "Checks", "Time", "Tokens", "Cost", "Lines", "Hosts denied"], runs.map((run) => [
      runLink(run.id), run.agent, run.model ?? "–", pill(run.status), `${run.checks_passed}/${run.checks}`, seconds(run.seconds),
      count(run.tokens), money(run.cost_usd), run.lines_added == null ? "–" : `+${run.lines_added} −${run.lines_removed}`, run.hosts_denied,
    ])));
}

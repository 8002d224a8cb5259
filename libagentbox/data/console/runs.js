// Every run, kept up to date.

import { count, fill, get, h, pill, repeat, runLink, seconds, table, when } from "./dom.js";

const STATUSES = ["running", "passed", "failed", "unchecked", "timed_out", "cancelled", "interrupted"];
const PAGE = 50;

function row(run) {
  const checks = run.checks.filter((check) => !check.setup);
  return [
    runLink(run.id),
    pill(run.status),
    run.task,
    run.agent ?? run.kind,
    checks.length ? `${checks.filter((check) => check.passed).length}/${checks.length}` : "–",
    count(run.usage.total),
    run.status === "running" ? "–" : seconds(run.elapsed_ms / 1000),
    when(run.started),
  ];
}

export async function show(main) {
  let cursor = 0, asked = 0, shown;
  const list = h("div"), total = h("span.quiet", { role: "status" });
  const move = (to) => ((cursor = to), refresh());
  const search = h("input", { type: "search", placeholder: "Search tasks, agents, projects", "aria-label": "Search", oninput: () => move(0) });
  const status = h("select", { "aria-label": "Status", onchange: () => move(0) },
    h("option", { value: "" }, "Any status"), STATUSES.map((value) => h("option", { value }, value.replace("_", " "))));
  const newer = h("button", { onclick: () => move(cursor - PAGE) }, "Newer");
  const older = h("button", { onclick: () => move(cursor + PAGE) }, "Older");

  async function refresh() {
    const turn = ++asked;
    const page = await get("/v1/runs", { q: search.value, status: status.value, limit: PAGE, cursor });
    if (turn !== asked || shown === (shown = JSON.stringify(page))) return true;
    const focused = list.contains(document.activeElement) && document.activeElement.href;
    fill(list, page.runs.length
      ? table(["Run", "Status", "Task", "Agent", "Checks", "Tokens", "Time", "Started"], page.runs.map(row))
      : h("p.card.quiet", null, "There is no such run. Start one with ", h("code", null, "abx run"), "."));
    [...list.querySelectorAll("a")].find((link) => link.href === focused)?.focus();
    fill(total, `${count(page.total)} ${page.total === 1 ? "run" : "runs"}`);
    newer.hidden = cursor === 0;
    older.hidden = page.next === null;
    return true;
  }

  await refresh();
  fill(main, h("h1", null, "Runs"), h("div.bar", null, search, status, total), list, h("div.bar", null, newer, older));
  repeat(refresh);
}

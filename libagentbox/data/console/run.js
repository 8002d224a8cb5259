// One run: what the agent claimed, beside what was observed.

import { ask, card, count, diff, downloadLink, fill, get, h, money, pill, repeat, runLink, seconds, send, visible, when } from "./dom.js";

const PAGE = 200;
const MAX_DIFF = 300_000;

// What is worth reading in an event; nothing for one that the summary covers.
function gist({ kind, data }) {
  if (["start", "seal", "credential", "patch", "activity.end"].includes(kind)) return null;
  if (kind === "command.start") return `${data.role}: ${visible(data.line)}`;
  if (kind === "command.end") return data.outcome;
  if (kind === "usage") return `${count(data.input)} tokens in, ${count(data.output)} out`;
  if (kind === "egress.closed") return `${data.host}: ${count(data.sent)} bytes sent, ${count(data.received)} received`;
  if (kind.startsWith("egress.")) return [data.host, data.detail].filter(Boolean).map(visible).join(": ");
  return data?.text ?? data?.command ?? data;
}

function moment(event) {
  // Colour codes are the agent's own, and mean nothing here.
  const found = gist(event), text = typeof found === "string" ? found.replace(/\x1b\[[\d;]*m/g, "") : found;
  const whole = text == null ? "" : visible(text).trimEnd();
  if (!whole) return null;
  const shown = whole.length > 4000 ? `${whole.slice(0, 4000)}… (abx show --events has it all)` : whole;
  return h(`li.${event.source}.${event.kind === "egress.denied" ? "refused" : ""}`, null,
    h("time", null, new Date(event.ts).toLocaleTimeString("en-GB")),
    h("div", { "aria-label": event.source, role: "group" }, h("b", null, event.kind), h("pre", null, shown)));
}

function keptWork({ id, kept }) {
  if (!kept || !(kept.file_count || kept.branches.length || kept.stashes)) return null;
  const named = (kind) => (name) => h("p", null, h("code", null, name), " ", h("small", null, kind));
  return card("Kept outside the patch",
    kept.files.map(named(null)), kept.branches.map(named("branch")),
    h("p.quiet", null, `Files: ${count(kept.file_count)}. Stashes: ${count(kept.stashes)}. To get them: `, h("code", null, `abx checkout ${id} DIR`)));
}

function summary(run, path) {
  const line = (mark, text, note, flags) => h("p", null, mark, " ", h("code", null, text), " ", h("small", null, note), " ", flags);
  const or = (lines, none) => (lines.length ? lines : h("p.quiet", null, none));
  const facts = {
    Agent: [run.agent ?? run.kind, run.model].filter(Boolean).map(visible).join(", "),
    Started: when(run.started),
    Time: run.status !== "running" && seconds(run.elapsed_ms / 1000),
    [`Tokens${run.usage_source ? `, ${run.usage_source}` : ""}`]: run.usage.total != null && `${count(run.usage.input)} in, ${count(run.usage.output)} out`,
    Cost: run.usage.cost_usd != null && money(run.usage.cost_usd),
    Base: run.base_commit && h("code", null, run.base_commit.slice(0, 12)),
    Keys: run.deliveries?.map((key) => `${key.name} by ${key.by}`).join(", "),
    [run.parent?.relation.replace(/^./, (c) => c.toUpperCase())]: run.parent && runLink(run.parent.run),
    Ended: run.exit_status !== 0 && run.outcome,
  };
  return [
    h("p.task", null, run.task),
    h("dl.facts", null, Object.entries(facts).map(([name, value]) => (value ? h("div", null, h("dt", null, name), h("dd", null, value)) : null))),
    h("div.bar", null,
      downloadLink(`${path}/receipt`, `receipt-${run.id}.json`, "Download the receipt"),
      run.base_commit && h("a", { href: `/compare/${run.id}` }, "Compare with replays"),
      run.agent_did && h("a", { href: `/lo?urn=${encodeURIComponent(run.agent_did)}` }, "What it stored"),
      run.status === "running" && h("button", { onclick: () => send("DELETE", `/v1/tasks/${run.id}`) }, "Cancel")),
    h("div.cards", null,
      card("Checks", or(run.checks.map((check) => line(pill(check.passed ? "passed" : check.exit_status == null ? "not_run" : "failed"),
        check.command, check.setup ? "set-up" : check.passed || check.exit_status == null ? null : check.outcome,
        check.changed?.length > 0 && h("strong.flag", null, "The patch changes ", check.changed.map(visible).join(", ")))), "None were given.")),
      card("Files", or((run.patch?.files ?? []).map((file) => line(null, file.path, file.change, h("strong.flag", null, file.flags.join(", ")))),
        run.patch ? "None changed." : "There is no patch.")),
      card("Hosts", or([
        ...run.hosts.allowed.map((use) => line(pill(use.failed && !use.connected ? "failed" : "allowed"), use.host, `${count(use.sent)} bytes sent`)),
        ...run.hosts.denied.map((denial) => line(pill("denied"), denial.host, denial.reason.replaceAll("_", " "))),
      ], "None were tried."))),
    keptWork(run),
    run.warnings.length > 0 && card("Warnings", run.warnings.map((warning) => h("p", null, warning))),
  ];
}

async function patchOf(path, id) {
  const reader = (await ask(`${path}/diff`)).body.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  for (let piece; text.length <= MAX_DIFF && !(piece = await reader.read()).done; ) text += piece.value;
  reader.cancel();
  return [diff(text.slice(0, MAX_DIFF)), text.length > MAX_DIFF && h("p", null, downloadLink(`${path}/diff`, `${id}.patch`, "Download the whole patch"))];
}

export async function show(main, id) {
  let run = await get(`/v1/runs/${id}`), next = 0, loading = false;
  const path = `/v1/runs/${run.id}`;
  const title = h("h1"), top = h("div"), patch = h("div"), moments = h("ol.timeline");
  const more = h("button", { onclick: load, hidden: true });

  async function load() {
    if (loading) return;
    loading = true;
    const page = await get(`${path}/events`, { cursor: next, limit: PAGE }).finally(() => (loading = false));
    moments.append(...page.events.map(moment).filter(Boolean));
    next = page.next ?? page.total;
    more.hidden = page.next === null;
    fill(more, `Show more (${count(page.total - next)} left)`);
  }

  function render() {
    document.title = `Run ${run.id} · agentbox`;
    fill(title, "Run ", run.id, " ", pill(run.status), " ");
    fill(top, summary(run, path));
    if (run.status === "running") return;
    get(`${path}/verdict`).then(({ verdict, reason }) => title.append(pill(verdict), " ", h("small", null, reason)), () => {});
    const failed = (error) => h("p.quiet", null, error.message);
    if (run.patch?.bytes) patchOf(path, run.id).catch(failed).then((content) => fill(patch, card("Patch", content)));
  }

  render();
  await load();
  fill(main, title, top, patch,
    card("Timeline", h("p.lanes", null, h("span", null, "Claimed by the agent"), h("span", null, "Observed by the box")), moments, h("p", null, more)));
  repeat(async () => {
    if (run.status !== "running") return false;
    run = await get(path);
    if (more.hidden) await load();
    if (run.status !== "running") render();
    return true;
  });
}

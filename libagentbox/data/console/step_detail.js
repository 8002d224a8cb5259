// All of one step but its files.

import { code, h, passage, pill, quiet } from "./dom.js";
import { clock, count, counted, hostAndPort, money, spaced } from "./words.js";

/** @param {string} name @param {Child[]} content */
const part = (name, ...content) => [h("h4", null, name), content];

/** @param {Step["calls"][number]} call @param {boolean} brief */
function toolCall({ name, gist, input, result, failed }, brief) {
  const given = typeof input === "string" ? input : JSON.stringify(input, null, 2);
  return h(
    "div.call",
    null,
    h("p", null, pill(failed ? "failed" : "called"), " ", h("small", null, name), " ", code(gist)),
    result !== null && passage(result.trim() ? result : "(nothing)", "output"),
    !brief && h("details", null, h("summary", null, "Its input"), passage(given, "output")),
  );
}

/** @param {Step} step */
function programsOf({ programs, program_count: total }) {
  const more = total > programs.length && quiet(`The first ${programs.length} are listed.`);
  return h(
    "details",
    null,
    h("summary", null, `The box saw ${counted(total, "program")} start`),
    passage(programs.join("\n"), "output"),
    more,
  );
}

/** @param {Step} step @param {Child} buttons */
export function stepDetail(step, buttons) {
  const { total, cost_usd: cost } = step.usage;
  const facts = [
    clock(step.started),
    step.model,
    step.thread > 0 && `subagent ${step.thread}`,
    total != null && `${count(total)} tokens`,
    cost != null && money(cost),
    step.cut_by === "open" && "not ended",
    step.source === "claimed" && "claimed by the agent, not seen at the broker",
  ];
  return [
    h(
      "div.bar",
      null,
      h("h3", null, `Step ${step.step}`),
      h("small", null, facts.filter(Boolean).join(" · ")),
      buttons,
    ),
    step.flags.map(({ kind, detail }) => h("p.flag", null, `${spaced(kind)}: `, detail)),
    step.brief && h("p.flag", null, "This page has room only for an outline of this step."),
    step.parallel && quiet("Another step was under way too, and the files may be that one's work."),
    !!step.prompt && part("The model was asked", passage(step.prompt)),
    !!step.thought && part("It thought", passage(step.thought, "quiet")),
    !!step.said && part("It said", passage(step.said)),
    step.calls.map((call) => toolCall(call, !!step.brief)),
    step.hosts.map((use) => h("p", null, pill(use.outcome), " ", code(hostAndPort(use)))),
    step.program_count > 0 && !step.brief && programsOf(step),
    step.side_calls.map(({ kind, said }) =>
      h("details", null, h("summary", null, `Another call to the model: ${kind}`), passage(said)),
    ),
    step.left_out.length > 0 && quiet("What it wrote to these was not saved: ", step.left_out.join(", ")),
  ];
}

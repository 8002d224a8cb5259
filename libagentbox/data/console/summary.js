// The top of a run's page: what was asked, what came of it, and what needs a second look.

import { button, card, code, h, passage, pill, quiet } from "./dom.js";
import { count, counted, hostAndPort, lastName, money, seconds, spaced, when } from "./words.js";

/** @type {Record<string, string>} */
const ASKED = { exec: "Command", shell: "A person's shell in the work on" };
const FILES_NAMED = 6;
/** A summary has no more findings or flags than this. */
const MAX_LISTED = 50;
/** @type {Record<string, string>} */
const REFUSALS = {
  denied: "ruled out by policy",
  not_allowed: "not on the allow list",
  not_approved: "approval was refused or not given",
};

/**
 * @typedef {object} Ways
 * @property {(step: number) => unknown} toStep
 * @property {(path: string) => unknown} toFile
 * @property {(id: string) => Node} link
 * @property {Extras["onDenial"]} [onDenial]
 */

/** @param {Child} mark @param {Child} what @param {Child[]} notes */
const item = (mark, what, ...notes) => h("p", null, mark, " ", what, " ", h("small", null, notes));
/** @param {Child[]} items */
const listing = (...items) => h("div.listing", { tabindex: items.flat().filter(Boolean).length > 4 && 0 }, items);

/** @param {Review} review @param {Ways} ways */
export function factsOf({ run, continued, applied }, { link }) {
  const { parent, usage } = run;
  const relation = parent ? parent.relation[0].toUpperCase() + parent.relation.slice(1) : "";
  const timed = run.status !== "running" && (run.status !== "interrupted" || run.elapsed_ms > 0);
  /** @type {[string, Child][]} */
  const facts = [
    ["Project", run.project && h("span", { title: run.project }, lastName(run.project))],
    ["Kind", run.kind !== "run" && run.kind],
    ["Agent", run.agent],
    ["Model", run.models.join(", ") || run.model],
    ["Started", when(run.started)],
    ["Time", timed && seconds(run.elapsed_ms / 1000)],
    [`Tokens, ${run.usage_source}`, usage.total != null && `${count(usage.input)} in, ${count(usage.output)} out`],
    ["Cost", usage.cost_usd != null && money(usage.cost_usd)],
    [
      "Base",
      run.base_commit && [
        code(run.base_commit.slice(0, 12)),
        run.snapshot && ` with your uncommitted changes to ${counted(run.snapshot.file_count, "file")}`,
      ],
    ],
    ["Part of", run.id.includes(":") && link(run.id.split(":")[0])],
    ["Keys", run.deliveries.map((key) => `${key.name} by ${key.by}`).join(", ")],
    [relation, parent && [link(parent.run), parent.step != null && `, after step ${parent.step}`]],
    ["Continued by", continued && link(continued)],
    ["Best of its tries", run.chosen && "yes"],
    ["Applied", applied && "yes"],
    ["Ended", run.exit_status !== 0 && run.outcome],
  ];
  return h(
    "dl.facts",
    null,
    facts.map(([name, value]) => !!value && h("div", null, h("dt", null, name), h("dd", null, value))),
  );
}

/** @param {Review} review */
function answerOf({ run, answer, pruned }) {
  if (answer) return passage(answer);
  if (pruned) return quiet("It was pruned with the events.");
  return quiet(run.status === "running" ? "None yet." : "None is on record.");
}

/** @param {Failure} failure @param {Run} run */
function failureOf({ check, command, outcome, lines }, run) {
  const kind =
    check === null ? (run.agent ? "The agent" : "The command") : run.checks[check].setup ? "The set-up" : "A check";
  const rows = lines.map(({ number, text, telling }, at) => {
    const skipped = number - (lines[at - 1]?.number ?? 0) - 1;
    return [
      skipped > 0 && h("span.quiet", null, `… ${counted(skipped, "line")} left out here`),
      h(`span.${telling ? "telling" : ""}`, null, text),
    ];
  });
  const output = h("pre.why", { tabindex: 0 }, rows);
  // Once it is on the page, it starts at the first line that tells.
  requestAnimationFrame(() => {
    const first = output.querySelector(".telling");
    output.scrollTop = first instanceof HTMLElement ? first.offsetTop - 60 : output.scrollHeight;
  });
  return h(
    "section.card.failure",
    null,
    h("h2", null, `${kind} failed: `, (check !== null || !run.agent) && code(command), " ", h("small", null, outcome)),
    lines.length ? output : quiet("It printed nothing."),
  );
}

/** @param {Run} run */
function checksOf(run) {
  const lines = run.checks.map((check, at) => {
    const ran = check.exit_status != null;
    // Until it is sealed, a run's summary does not have their results.
    const unsealed = { running: "pending", interrupted: "unknown" }[run.status];
    const base = run.baseline[at]?.exit_status != null && !check.setup && run.baseline[at];
    const notes = [
      check.setup && "set-up",
      ran && !check.passed && check.outcome,
      base && `${base.passed ? "passed" : "failed"} on the base`,
    ];
    return item(
      pill(check.passed ? "passed" : ran ? "failed" : (unsealed ?? "not_run")),
      code(check.command),
      notes.filter(Boolean).join("; "),
      check.changed.length > 0 && h("strong.flag", null, " The patch changes ", check.changed.join(", ")),
    );
  });
  return card("Checks", lines.length ? listing(lines) : quiet("None were given."));
}

/** @param {Patch} patch */
const sizeOf = (patch) => [
  counted(patch.file_count, "file"),
  ", ",
  h("span.plus", null, `+${count(patch.lines_added)}`),
  " ",
  h("span.minus", null, `−${count(patch.lines_removed)}`),
];

/** @param {Run} run */
function keptOf({ id, kept }) {
  if (!kept.file_count && !kept.branches.length && !kept.stashes) return null;
  const names = [...kept.files, ...kept.branches.map((branch) => `the branch ${branch}`)];
  return h(
    "details",
    null,
    h("summary", null, "Work is kept outside the patch"),
    quiet(`Files: ${count(kept.file_count)}. Stashes: ${count(kept.stashes)}. `, names.join(", ")),
    quiet("To get it: ", code(`abx checkout ${id} DIR`)),
  );
}

/** @param {Review} review @param {Ways} ways */
function changedOf({ run, pruned }, { toFile, link }) {
  const { patch } = run;
  let none = run.status === "running" && run.base_commit ? "It has no patch until it ends." : "There is no patch.";
  if (run.kind === "exec") none = "It worked in the project itself, so what it changed is not recorded as a patch.";
  const named = patch?.files.slice(0, FILES_NAMED) ?? [];
  return card(
    ["Changed", patch && h("small", null, " ", sizeOf(patch))],
    listing(
      !patch && quiet(none),
      named.map(({ path, change }) =>
        item(null, pruned ? code(path) : button(code(path), () => toFile(path), "link"), change),
      ),
      !!patch && patch.file_count > named.length && quiet(`And ${count(patch.file_count - named.length)} more.`),
      run.recovered && h("p.flag", null, "The patch was taken after the run was interrupted, and is unchecked."),
      run.with.map((other) =>
        item("Also", link(`${run.id}:${other.name}`), other.patch && sizeOf(other.patch), ", on a page of its own"),
      ),
      !pruned && keptOf(run),
    ),
  );
}

/** @param {Review} review @param {Ways} ways */
function concernsOf({ run, pruned }, { toStep, toFile, onDenial }) {
  /** @param {string} path */
  const file = (path) => (pruned ? code(path) : button(code(path), () => toFile(path), "link"));
  const { findings = [], files = [], holds_granted_secret: granted = false } = run.patch ?? {};
  const lines = [
    findings.map(({ path, rule }) =>
      item(
        pill("secret"),
        file(path),
        rule === "granted" ? "a secret that the box was given" : `looks like a secret (${rule})`,
      ),
    ),
    granted &&
      !findings.some(({ rule }) => rule === "granted") &&
      item(pill("secret"), "The patch may hold a secret that a box was given."),
    run.with.flatMap(
      ({ name, patch }) => patch?.findings.map(({ path }) => item(pill("secret"), code(path), `in ${name}`)) ?? [],
    ),
    run.hosts.denied.map((denial) =>
      item(
        pill("refused"),
        code(hostAndPort(denial)),
        REFUSALS[denial.reason] ?? spaced(denial.reason),
        " ",
        onDenial?.(run, denial),
      ),
    ),
    run.flags.map(({ step, kind, detail }) =>
      item(pill(kind), pruned ? `step ${step}` : button(`step ${step}`, () => toStep(step), "link"), detail),
    ),
    files
      .filter(({ flags }) => flags.length)
      .map(({ path, change, flags }) => item(flags.map(pill), file(path), change)),
    run.warnings.map((warning) => item(pill("warning"), null, warning)),
  ]
    .flat()
    .filter(Boolean);
  const none = run.status === "running" ? "Nothing so far." : "Nothing.";
  const unlisted = files.length < (run.patch?.file_count ?? 0) && files.every(({ flags }) => flags.length);
  const cut = unlisted || findings.length >= MAX_LISTED || run.flags.length >= MAX_LISTED;
  return card(
    [
      "Refused or flagged",
      lines.length > 0 &&
        h("small", null, ` ${lines.length}${cut ? ", which is all that its summary has room for" : ""}`),
    ],
    lines.length ? listing(lines) : quiet(none),
  );
}

/** @param {Run} run */
function hostsOf({ hosts, status }) {
  const lines = hosts.allowed.map((use) => {
    const outcome = use.connected ? "reached" : use.failed ? "failed" : "allowed";
    return item(pill(outcome), code(hostAndPort(use)), use.sent > 0 && `${count(use.sent)} bytes sent`);
  });
  const none = hosts.denied.length
    ? "All that were tried were refused."
    : `None ${status === "running" ? "have been" : "were"} tried.`;
  return card("Hosts", lines.length ? listing(lines) : quiet(none));
}

/** @param {Review} review @param {Ways} ways */
export function summaryOf(review, ways) {
  const { run } = review;
  return [
    review.pruned &&
      h(
        "p.card.flag",
        null,
        "This run has been pruned with ",
        code("abx prune"),
        ". Its events, steps and patch are gone; its sealed summary is left.",
      ),
    h(
      "div.cards",
      null,
      card(ASKED[run.kind] ?? "Asked", run.task ? passage(run.task) : quiet("No task was given.")),
      run.agent &&
        card(
          [run.exit_status === 0 ? "Answer " : "Its latest words ", h("small", null, "as the agent claims")],
          answerOf(review),
        ),
    ),
    run.status !== "cancelled" && review.failures.map((failure) => failureOf(failure, run)),
    h(
      "div.cards",
      null,
      changedOf(review, ways),
      h("div", null, run.kind !== "bisect" && checksOf(run), hostsOf(run)),
      concernsOf(review, ways),
    ),
  ];
}

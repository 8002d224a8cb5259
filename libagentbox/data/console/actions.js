// What a reviewer with write access can do.

import { runAddress, send } from "./api.js";
import { askInDialog, labelled, ticked } from "./dialog.js";
import { code, h, quiet } from "./dom.js";
import { counted } from "./words.js";

/** @param {ConsoleFacts} facts */
export function startRun({ project, agents, checks }) {
  const named = agents.filter((name) => name !== "custom");
  const command = h("input", { name: "command", spellcheck: "false" });
  const commandField = labelled("Command", command, "{task} in it stands for the task.");
  const onchange = () => {
    command.required = agent.value === "custom";
    commandField.hidden = !command.required;
  };
  const agent = h(
    "select",
    { name: "agent", onchange },
    [...named, "custom"].map((value) => h("option", { value }, value)),
  );
  const task = h("textarea", { name: "task", rows: 6, required: true, autofocus: true });
  const check = h("textarea", { name: "check", rows: 2, spellcheck: "false" });
  const [model, name] = [h("input", { name: "model" }), h("input", { name: "name" })];
  onchange();
  const fields = [
    quiet("It works on a copy of the last commit of ", code(project), "."),
    labelled("Task", task),
    labelled("Agent", agent),
    commandField,
    labelled(
      "Check",
      check,
      checks.length
        ? ["In place of the manifest's: ", code(checks.join("; "))]
        : "A script that must pass on the patch.",
    ),
    labelled("Model", model, "By default the agent's own."),
    labelled("Name", name, "It works wherever the run's id does."),
  ];
  askInDialog("Start a run", fields, "Start", async () => {
    const { id } = await send("POST", "/v1/runs", {
      agent: agent.value,
      task: task.value,
      model: model.value.trim(),
      name: name.value.trim(),
      command: command.required ? command.value : "",
      verify: check.value.trim() ? [check.value] : undefined,
    });
    location.assign(runAddress(id));
  });
}

/**
 * Comments that have not been sent start the task off. With `at`, it rewinds.
 * @param {string} run @param {Extras["comments"]} comments @param {number} [at]
 */
export function continueRun(run, comments, at) {
  const task = h("textarea", { name: "task", rows: 10, required: true, autofocus: true });
  task.value = comments?.asTask() ?? "";
  const step = h("input", { name: "at", type: "number", min: 0, value: at, required: true });
  const fields = [
    labelled("What should the agent do next?", task),
    at !== undefined && labelled("After step", step, "0 is the start. This run stays as it is."),
  ];
  askInDialog(at === undefined ? "Continue" : "Rewind and continue", fields, "Send to the agent", async () => {
    const { id } = await send("POST", `/v1/runs/${run}/continue`, {
      task: task.value,
      at: at === undefined ? at : step.valueAsNumber,
    });
    comments?.forget(task.value);
    location.assign(runAddress(id));
  });
}

/** @param {Run} run @param {() => unknown} done */
export function applyRun(run, done) {
  const branch = h("input", {
    name: "branch",
    value: run.name ?? `abx/${run.id.replace(":", "-")}`,
    required: true,
    spellcheck: "false",
  });
  const squash = h("input", { type: "checkbox" });
  const fields = [
    run.status !== "passed" &&
      h("p.flag", null, run.status === "unchecked" ? "This run had no checks." : "This run did not pass."),
    run.snapshot &&
      h(
        "p.flag",
        null,
        "The run began with your uncommitted changes. Those to tracked files get a commit of their own on the branch.",
      ),
    run.with.length > 0 &&
      h(
        "p.flag",
        null,
        `Its work on ${run.with.map(({ name }) => name).join(", ")} is applied from that repository's page.`,
      ),
    labelled("Branch", branch, ["In ", code(run.project), ". Your files and your present branch stay as they are."]),
    ticked("One commit, in place of the agent's own", squash),
  ];
  askInDialog("Apply to a branch", fields, "Apply", async () => {
    /** @type {{commit: string, commits: number, warnings: string[]}} */
    const landed = await send("POST", `/v1/runs/${run.id}/apply`, { branch: branch.value, squash: squash.checked });
    await done();
    return [
      h(
        "p",
        null,
        `Made ${counted(landed.commits, "commit")} on `,
        code(branch.value.trim()),
        ", up to ",
        code(landed.commit.slice(0, 12)),
        ".",
      ),
      landed.warnings.map((warning) => h("p.flag", null, warning)),
    ];
  });
}

/** @param {Run} run */
export function cancelRun(run) {
  askInDialog("Cancel this run?", h("p", null, "What it has written so far is kept."), "Cancel the run", async () => {
    await send("DELETE", `/v1/tasks/${run.id}`);
  });
}

/** @param {Run} run @param {string} host */
export function grantHost(run, host) {
  const live = run.status === "running";
  const always = h("input", { type: "checkbox", checked: !live });
  const fields = [
    h("p", null, "A box can then send ", code(host), " anything that it can read."),
    live
      ? ticked("Also add it to the project's manifest, for later runs", always)
      : quiet("This run has ended, so the host is added to the project's manifest, for later runs."),
  ];
  askInDialog("Allow this host?", fields, "Allow it", async () => {
    const { trusted } = await send("POST", `/v1/runs/${run.id}/allow`, { host, always: always.checked });
    return [
      h("p", null, always.checked ? "The manifest now allows " : "The run can now reach ", code(host), "."),
      !trusted && h("p.flag", null, "The rest of the manifest is not trusted yet; see ", code("abx trust"), "."),
    ];
  });
}

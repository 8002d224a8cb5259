// A run's page in a file of its own, with the data that is in that file.

import { fill, h, parseJson } from "./dom.js";
import { RunPage } from "./run_page.js";

const EXPORTED_EVENTS_AT_ONCE = 500;
const exported = parseJson(document.getElementById("data")?.textContent ?? "");

/**
 * In place of a part, the file may have the reason why it lacks that.
 * @param {string} name
 */
async function exportedPart(name) {
  if (typeof exported[name] === "string") throw new Error(exported[name]);
  return exported[name];
}

/** @type {Source} */
const exportedSource = {
  review: () => exportedPart("review"),
  verdict: () => exportedPart("verdict"),
  steps: async (skipped) => exported.steps.slice(skipped),
  step: async (number) => exported.steps[number - 1],
  changes: () => exportedPart("changes"),
  stepChanges: async (first) => (await exportedPart("step_changes")).slice(first),
  events: async (first) => ({
    ...exported.timeline,
    events: exported.timeline.events.slice(first, first + EXPORTED_EVENTS_AT_ONCE),
  }),
};

const exportedPage = new RunPage(exportedSource, exported.review);
const exportedMain = /** @type {HTMLElement} */ (document.querySelector("main"));
const unsigned =
  "This page is redacted, and is not signed. For proof, check the run's receipt with abx verify-receipt.";
document.title = `Run ${exported.review.run.id}`;
fill(exportedMain, h("p.quiet", null, unsigned), exportedPage.element);
await exportedPage.load();
exportedMain.dataset.ready = "";

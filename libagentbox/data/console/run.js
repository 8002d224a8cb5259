// A run's page in the console: its data from the server, kept up to date, with what can be done to it.

import { applyRun, cancelRun, continueRun, grantHost } from "./actions.js";
import { address, downloadLink, get, repeat, runLink } from "./api.js";
import { Comments } from "./comments.js";
import { button, fill, h } from "./dom.js";
import { setTitle } from "./open_cards.js";
import { RunPage } from "./run_page.js";

/** @param {string} path @returns {Source} */
function served(path) {
  return {
    review: () => get(`${path}/review`),
    verdict: () => get(`${path}/verdict`),
    async steps(skipped) {
      // "RUN:NAME" is the work on another repository, which steps do not cover.
      if (path.includes(":")) return [];
      const { steps, next } = await get(`${path}/steps`, { cursor: skipped, limit: 1000 });
      return next === null ? steps : [...steps, ...(await this.steps(next))];
    },
    step: (number) => get(`${path}/steps/${number}`),
    changes: async () => (await get(`${path}/changes`)).files,
    stepChanges: async (from) => (await get(`${path}/step-changes`, { from })).steps,
    wholeFile: async (file, step) => (await get(`${path}/changes`, { path: file, step: step || null })).files,
    events: (cursor) => get(`${path}/events`, { cursor, limit: 500 }),
  };
}

/** @param {Review} review */
function linksOf({ run, pruned }) {
  const path = `/v1/runs/${run.id}`;
  return [
    run.waiting && h("a", { href: "/inbox" }, "Open the inbox"),
    downloadLink(`${path}/receipt`, `receipt-${run.id}.json`, "Download the receipt"),
    !!run.patch?.file_count && !pruned && downloadLink(`${path}/diff`, `${run.id}.patch`, "Download the patch"),
    run.base_commit && h("a", { href: `/compare/${run.id}` }, "Compare"),
    run.agent_did && h("a", { href: address("/lo", { urn: run.agent_did }) }, "What it stored"),
  ];
}

/** @param {Review} first @param {boolean} writable @param {() => unknown} refresh @returns {Extras} */
function extrasFor({ run: { id, kind, base_commit: base }, pruned }, writable, refresh) {
  const continuable = writable && !pruned && !!base && ["run", "shell"].includes(kind) && !id.includes(":");
  const comments = continuable ? new Comments(id, () => continueRun(id, comments)) : undefined;
  const ended = (/** @type {Run} */ run) => run.status !== "running";
  return {
    comments,
    link: runLink,
    buttons: (review) => {
      const { run } = review;
      return h(
        "div.bar",
        null,
        continuable && ended(run) && button("Continue…", () => continueRun(id, comments), "main"),
        writable &&
          !pruned &&
          !!base &&
          !!run.patch?.file_count &&
          button("Apply to a branch…", () => applyRun(run, refresh)),
        writable && !ended(run) && button("Cancel…", () => cancelRun(run)),
        linksOf(review),
      );
    },
    onDenial: (run, { allow }) => {
      const onclick = () => allow && grantHost(run, allow);
      return writable && allow && h("button.link", { "aria-label": `Allow ${allow}`, onclick }, "Allow…");
    },
    onStep: (run, step) =>
      continuable && ended(run) && button("Rewind to here…", () => continueRun(id, comments, step)),
  };
}

/** @param {HTMLElement} main @param {string} name */
export async function show(main, name) {
  /** @type {[Review, ConsoleFacts]} */
  const [review, { writable }] = await Promise.all([get(`/v1/runs/${name}/review`), get("/v1/console")]);
  const { run } = review;
  /** @type {RunPage} */
  const page = new RunPage(
    served(`/v1/runs/${run.id}`),
    review,
    extrasFor(review, writable, () => page.loadReview()),
  );
  setTitle(run.name ?? `Run ${run.id}`);
  fill(main, page.element);
  await page.load();
  if (run.status === "running") repeat(() => page.update());
}

// A run's page, in the console and in an exported file alike.

import { ChangesPane } from "./changes.js";
import { code, fill, h, messageOf, pill, refill, report } from "./dom.js";
import { StepChanges } from "./hunks.js";
import { StepsPane } from "./steps.js";
import { factsOf, summaryOf } from "./summary.js";
import { TimelinePane } from "./timeline.js";
import { statusOf } from "./words.js";

/** How long the files of a live run go unread while no step ends. */
const LIVE_FILES_MS = 4000;

/**
 * Why the server has no such part. Its silence is no reason, and is left to be tried again.
 * @param {unknown} error
 */
function reasonOf(error) {
  if (error instanceof Error && error.cause === "silence") throw error;
  return messageOf(error);
}

export class RunPage {
  #source;
  #extras;
  #review;
  #step = 0;
  #title = h("h1");
  #verdict = h("span.verdict");
  #top = h("div");
  #history = new StepChanges();
  /** @type {FileDiff[] | string} */
  #whole = "Reading the files…";
  /** Why a step's files cannot be shown. */
  #noHistory = "Reading the files…";
  #filesReadAt = 0;
  #steps;
  #changes;
  #timeline;

  /** @param {Source} source @param {Review} review @param {Extras} [extras] */
  constructor(source, review, extras) {
    this.#source = source;
    this.#review = review;
    this.#extras = extras;
    this.#steps = new StepsPane(
      source,
      (step) => this.#choose(step),
      (step) => extras?.onStep(this.#review.run, step),
    );
    this.#changes = new ChangesPane({
      source,
      history: this.#history,
      open: (step, path) => this.#open(step, path),
      flagsOf: (path) => this.#flagsOf(path),
    });
    this.#timeline = new TimelinePane(source, !this.#hasFiles || this.#live);
    this.#changes.element.hidden = !this.#hasFiles;
    const panes = [this.#timeline, this.#steps, this.#changes].map((pane) => pane.element);
    this.element = h("div.run", null, this.#title, this.#top, !review.pruned && panes);
    this.#showTop();
    this.#settleIfEnded();
    addEventListener("popstate", () => this.#followAddress());
  }

  get #live() {
    return this.#review.run.status === "running";
  }

  get #hasFiles() {
    const { run } = this.#review;
    return !!(run.patch || run.base_commit) && run.kind !== "bisect";
  }

  /** Reads all but the summary. What only adds to the page may come after this returns. */
  async load() {
    if (!this.#review.pruned) {
      await Promise.all([
        this.#steps.load().catch(report),
        this.#loadFiles(),
        this.#timeline.load(this.#live).catch(report),
      ]);
      await this.#followAddress();
      if (this.#step) this.#steps.element.scrollIntoView();
      this.#loadHistory().catch(report);
    }
    // Reading the files of a run that was killed is what makes them a patch.
    if (this.#review.run.status === "interrupted" && !this.#review.run.patch) await this.loadReview();
    this.#loadVerdict();
  }

  /** Brings a live run up to date. Returns whether it is still live. */
  async update() {
    const { run: before } = this.#review;
    const { run } = await this.loadReview();
    await Promise.all([this.#steps.load(), this.#timeline.load(true)]);
    const moved = run.steps !== before.steps || !this.#live;
    const stale = moved || typeof this.#whole === "string" || performance.now() - this.#filesReadAt > LIVE_FILES_MS;
    await Promise.all([stale && this.#loadFiles(), moved && this.#loadHistory()]);
    this.#settleIfEnded();
    if (!this.#live) await Promise.all([this.#loadVerdict(), this.#steps.showDetail()]);
    return this.#live;
  }

  async loadReview() {
    const review = await this.#source.review();
    const changed = JSON.stringify(review) !== JSON.stringify(this.#review);
    this.#review = review;
    if (changed) this.#showTop();
    return review;
  }

  /** While a run is live, its files have no flags, and a comment's line could become another. */
  #settleIfEnded() {
    if (!this.#live) this.#changes.settle(this.#extras?.comments);
  }

  async #loadVerdict() {
    if (this.#live) return;
    const unknown = (/** @type {unknown} */ error) => ({ verdict: "unverified", reason: messageOf(error) });
    const { verdict, reason } = await this.#source.verdict().catch(unknown);
    fill(this.#verdict, h("small", null, "Its record: "), pill(verdict), " ", h("small", null, reason));
  }

  async #loadFiles() {
    if (!this.#hasFiles) return;
    this.#changes.element.hidden = false;
    const before = this.#whole;
    this.#whole = await this.#source.changes().catch(reasonOf);
    this.#filesReadAt = performance.now();
    /** @param {FileDiff[] | string} files */
    const state = (files) =>
      typeof files === "string" ? files : files.map((file) => [file.path, file.mode, file.id]).join();
    if (this.#step === 0 && state(before) !== state(this.#whole)) this.#showChanges();
  }

  async #loadHistory() {
    if (!this.#steps.steps.length) return;
    const { steps } = this.#history;
    try {
      const first = steps.length;
      steps.splice(first, Infinity, ...(await this.#source.stepChanges(first)));
      this.#noHistory = "The files of this step have not been saved.";
    } catch (error) {
      this.#noHistory = reasonOf(error);
    }
    if (this.#step) this.#showChanges();
    else this.#changes.showSteps();
    this.element.dataset.history = String(steps.length);
  }

  #showTop() {
    const { run } = this.#review;
    /** @type {import("./summary.js").Ways} */
    const ways = {
      toStep: (step) => this.#open(step),
      toFile: (path) => this.#open(0, path),
      link: this.#extras?.link ?? code,
      onDenial: this.#extras?.onDenial,
    };
    fill(
      this.#title,
      run.name ? [run.name, " ", h("small", null, run.id)] : `Run ${run.id}`,
      " ",
      pill(statusOf(run)),
      " ",
      this.#verdict,
    );
    refill(this.#top, factsOf(this.#review, ways), this.#extras?.buttons(this.#review), summaryOf(this.#review, ways));
  }

  /** @param {string} path */
  #flagsOf(path) {
    const { files = [], findings = [] } = this.#review.run.patch ?? {};
    const secret = findings.some((finding) => finding.path === path) ? ["secret"] : [];
    return [...secret, ...(files.find((file) => file.path === path)?.flags ?? [])];
  }

  #showChanges() {
    const step = this.#step;
    const saved = this.#steps.steps[step - 1]?.tree ? this.#history.steps[step] : null;
    this.#changes.show(step ? (saved ?? this.#noHistory) : this.#whole, step);
  }

  /** @param {number} step 0 for the whole run. */
  #choose(step) {
    this.#step = step;
    try {
      history.replaceState(history.state, "", step ? `?step=${step}` : location.pathname);
    } catch {
      // Some browsers refuse to change the address as often as a slider moves.
    }
    this.#showChanges();
    return this.#steps.show(step);
  }

  /**
   * Goes there from elsewhere on the page, so that Back returns.
   * @param {number} step @param {string} [path]
   */
  async #open(step, path) {
    if (step !== this.#step) {
      history.pushState(null, "");
      await this.#choose(step);
    }
    if (step === 0 && path) return this.#changes.reveal(path);
    this.#steps.element.scrollIntoView();
    this.#steps.element.querySelector("input")?.focus({ preventScroll: true });
  }

  async #followAddress() {
    const asked = Number(new URLSearchParams(location.search).get("step"));
    if (asked !== this.#step) await this.#choose(this.#steps.steps[asked - 1] ? asked : 0);
  }
}

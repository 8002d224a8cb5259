// A run's events: what the agent claimed, beside what was observed.

import { button, fill, h, passage, quiet } from "./dom.js";
import { clock, count, counted } from "./words.js";

const EVENTS_AT_ONCE = 500;
/** Of a live run, older ones are let go, and can be read again. */
const MAX_FOLLOWED = 3000;
/** The summary and the steps show these. */
const TOLD_ELSEWHERE = ["start", "seal", "credential", "patch", "activity.end", "step", "model.call"];

/** @param {RunEvent} event @returns {string} */
function gistOf({ kind, data }) {
  if (kind === "command.start") return `${data.role}: ${data.line}`;
  if (kind === "command.end") return data.outcome;
  if (kind === "step.checked") return `The checks ${data.passed ? "pass" : "fail"} after step ${data.step}.`;
  if (kind === "usage") return `${count(data.input)} tokens in, ${count(data.output)} out`;
  if (kind === "egress.closed") return `${data.host}: ${count(data.sent)} bytes sent, ${count(data.received)} received`;
  if (kind.startsWith("egress.")) return [data.host, data.detail].filter(Boolean).join(": ");
  const text = kind.startsWith("host.") ? null : (data?.text ?? data?.command);
  return typeof text === "string" ? text : JSON.stringify(data);
}

/** @param {RunEvent} event */
function momentOf(event) {
  if (TOLD_ELSEWHERE.includes(event.kind)) return [];
  const lane = event.source === "claimed" ? "claimed" : "observed";
  return h(
    `li.${lane}.${event.kind === "egress.denied" ? "refused" : ""}`,
    { "data-seq": event.seq },
    h("time", null, clock(event.ts)),
    h("div", { "aria-label": lane, role: "group" }, h("b", null, event.kind), passage(gistOf(event), "output")),
  );
}

export class TimelinePane {
  #source;
  /** Those from `#first` up to `#next` are shown. */
  #first = 0;
  #next = 0;
  #total = 0;
  #follows = false;
  /** @type {Promise<unknown>} */
  #turn = Promise.resolve();
  #title = h("summary", null, "Events");
  #moments = h("ol.timeline");
  #earlier = button("", () => this.#inTurn(() => this.#loadEarlier()));
  #more = button("", () => this.#inTurn(() => this.#loadLater()));
  #lacking = quiet();
  #box = h(
    "div.events",
    { tabindex: 0, role: "group", "aria-label": "Events" },
    this.#earlier,
    this.#moments,
    this.#more,
    this.#lacking,
  );

  /** @param {Source} source @param {boolean} open */
  constructor(source, open) {
    this.#source = source;
    const lanes = h("p.lanes", null, h("span", null, "Claimed by the agent"), h("span", null, "Observed by the box"));
    this.element = h("details.card", { id: "events", open }, this.#title, lanes, this.#box);
    this.#showRest();
  }

  /**
   * Reads the first few, or of a run that has been live, all that are new.
   * @param {boolean} live
   */
  load(live) {
    this.#follows ||= live;
    this.element.classList.toggle("following", this.#follows);
    return this.#inTurn(() => (this.#follows ? this.#follow() : this.#loadLater()));
  }

  /** @param {() => Promise<unknown>} work */
  #inTurn(work) {
    this.#turn = this.#turn.then(work, work).finally(() => this.#showRest());
    return this.#turn;
  }

  #showRest() {
    fill(this.#title, this.#total ? counted(this.#total, "event") : "Events");
    fill(this.#earlier, `Show earlier (${count(this.#first)} left)`);
    fill(this.#more, `Show more (${count(this.#total - this.#next)} left)`);
    this.#earlier.hidden = this.#first === 0;
    this.#more.hidden = this.#next >= this.#total || this.#lacking.hasChildNodes();
  }

  /** Returns whether there were any. */
  async #loadLater() {
    const { events, total } = await this.#source.events(this.#next);
    this.#total = total;
    this.#moments.append(...events.flatMap(momentOf));
    this.#next = (events.at(-1)?.seq ?? this.#next - 1) + 1;
    if (!events.length && this.#next < total && !this.#follows) {
      fill(
        this.#lacking,
        `This page leaves out the last ${counted(total - this.#next, "event")}. The receipt has them.`,
      );
    }
    return events.length > 0;
  }

  async #loadEarlier() {
    const first = Math.max(this.#first - EVENTS_AT_ONCE, 0);
    /** @type {RunEvent[]} */
    const found = [];
    while (first + found.length < this.#first) {
      const { events } = await this.#source.events(first + found.length);
      if (!events.length) break;
      found.push(...events);
    }
    this.#moments.prepend(...found.slice(0, this.#first - first).flatMap(momentOf));
    this.#first = first;
  }

  async #follow() {
    const box = this.#box;
    const atEnd = box.scrollTop + box.clientHeight >= box.scrollHeight - 20;
    // What comes meanwhile waits for the next turn, so that a flood cannot hold the page up.
    await this.#loadLater();
    if (atEnd && this.#total - this.#next > MAX_FOLLOWED) {
      this.#first = this.#next = this.#total - EVENTS_AT_ONCE;
      fill(this.#moments);
    }
    for (const end = Math.min(this.#total, this.#next + MAX_FOLLOWED); this.#next < end && (await this.#loadLater()); );
    if (!atEnd) return;
    for (const old of [...this.#moments.children].slice(0, -MAX_FOLLOWED)) {
      this.#first = Number(old.getAttribute("data-seq")) + 1;
      old.remove();
    }
    box.scrollTop = box.scrollHeight;
  }
}

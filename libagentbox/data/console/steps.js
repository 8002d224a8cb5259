// The slider and the list that move through a run's steps.

import { button, fill, h, messageOf, quiet } from "./dom.js";
import { stepDetail } from "./step_detail.js";
import { count, counted, spaced } from "./words.js";

/** @param {Step} step @param {() => unknown} onclick */
function outlineOf(step, onclick) {
  const refused = step.hosts.some((use) => use.outcome === "refused") && "refused";
  const marks = [...step.flags.map((flag) => spaced(flag.kind)), refused].filter(Boolean);
  return h(
    "li",
    null,
    h(
      "button",
      { type: "button", tabindex: -1, onclick },
      h("b", null, step.step),
      h(
        "span.gist",
        null,
        step.said.trim().replace(/\s+/g, " ") ||
          (!step.calls.length &&
            h("small", null, `Nothing was said; ${counted(step.program_count, "program")} started`)),
        " ",
        h("code", null, step.calls.map((call) => call.gist.replace(/\s+/g, " ")).join("; ")),
      ),
      marks.length > 0 && h("span.flag", null, marks.join(", ")),
      step.file_count > 0 && h("small", null, counted(step.file_count, "file")),
    ),
  );
}

export class StepsPane {
  #source;
  #choose;
  #buttonsFor;
  #chosen = 0;
  #loading = false;
  /** @type {Step[]} */
  steps = [];
  #slider = h("input", {
    type: "range",
    min: 0,
    max: 0,
    value: 0,
    "aria-label": "Step",
    oninput: () => this.#choose(this.#slider.valueAsNumber),
  });
  #place = h("span.place");
  #outline = h("ol.outline", { tabindex: 0, "aria-label": "Steps" });
  #detail = h("div.detail", { tabindex: 0, role: "group", "aria-label": "The step", hidden: true });

  /**
   * Step 0 stands for the whole run.
   * @param {Source} source @param {(step: number) => unknown} choose @param {(step: number) => Child} buttonsFor
   */
  constructor(source, choose, buttonsFor) {
    this.#source = source;
    this.#choose = choose;
    this.#buttonsFor = buttonsFor;
    const move = (/** @type {number} */ by) => () =>
      choose(Math.max(0, Math.min(this.#chosen + by, this.steps.length)));
    const moves = [button("Previous", move(-1)), button("Next", move(1)), button("Whole run", () => choose(0))];
    this.element = h(
      "section.card.steps",
      { id: "steps", hidden: true },
      h("div.bar", null, h("h2", null, "Steps"), this.#slider, this.#place, moves),
      h("div.panes", null, this.#outline, this.#detail),
    );
  }

  /** Reads the steps that are new, and those that may have grown. */
  async load() {
    const open = this.steps.findIndex((step) => step.cut_by === "open");
    const settled = Math.max((open < 0 ? this.steps.length : open) - 1, 0);
    const news = await this.#source.steps(settled);
    if (JSON.stringify(news) === JSON.stringify(this.steps.slice(settled))) return;
    this.steps = [...this.steps.slice(0, settled), ...news];
    for (const stale of [...this.#outline.children].slice(settled)) stale.remove();
    for (const step of news) this.#outline.append(outlineOf(step, () => this.#choose(step.step)));
    this.#slider.max = String(this.steps.length);
    this.element.hidden = this.steps.length === 0;
    this.#mark();
    if (this.#chosen > settled) await this.showDetail();
  }

  /** @param {number} step */
  async show(step) {
    this.#chosen = step;
    this.#mark();
    const row = /** @type {HTMLElement | undefined} */ (this.#outline.children[step - 1]);
    const { scrollTop, clientHeight } = this.#outline;
    if (row && (row.offsetTop < scrollTop || row.offsetTop + row.offsetHeight > scrollTop + clientHeight)) {
      this.#outline.scrollTop = row.offsetTop - clientHeight / 2;
    }
    await this.showDetail();
  }

  #mark() {
    const step = this.#chosen;
    const place = step ? `${count(step)} of ${count(this.steps.length)}` : `all ${count(this.steps.length)}`;
    this.#slider.value = String(step);
    this.#slider.ariaValueText = place;
    fill(this.#place, place);
    this.#outline.querySelector("[aria-current]")?.removeAttribute("aria-current");
    this.#outline.children[step - 1]?.setAttribute("aria-current", "step");
    this.#detail.hidden = step === 0;
  }

  /** While the slider is dragged, one step is asked for at a time, and the last is the one it rests on. */
  async showDetail() {
    if (this.#loading) return;
    this.#loading = true;
    for (let shown = 0; this.#chosen !== 0 && shown !== this.#chosen; ) {
      shown = this.#chosen;
      const detail = (/** @type {Step} */ step) => stepDetail(step, this.#buttonsFor(step.step));
      fill(this.#detail, await this.#source.step(shown).then(detail, (error) => quiet(messageOf(error))));
    }
    this.#loading = false;
  }
}

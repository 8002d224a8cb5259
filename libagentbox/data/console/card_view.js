// One card. Once it is on the page, only the reader changes its size.

import { answerForm } from "./answer_form.js";
import { get, runLink, send } from "./api.js";
import { button, code, fill, h, plainDiff, quiet, report } from "./dom.js";
import { artifact } from "./frames.js";
import { markdown } from "./markdown.js";
import { lookAtCards } from "./open_cards.js";
import { when } from "./words.js";

const COUNTDOWN_SECONDS = 60;
/** @type {Record<string, string>} */
const TONES = { success: "passed", error: "failed", info: "running" };

/** @param {Card} card */
async function contentOf(card) {
  const content = h(
    "div",
    null,
    quiet(
      "From ",
      card.asker,
      card.run && [" (", runLink(card.run), ")"],
      ".",
      card.waiting && ` It waits until ${when(card.expires)}.`,
    ),
    card.redacted &&
      h(
        "p.flag",
        null,
        "Some of this is hidden, as in [SECRET]: a secret that its asker was given or, if the asker has ended, all that the record hides.",
      ),
    h("div.prose", null, markdown(card.tree, card.mermaid)),
    card.kind === "progress" && h("progress", { max: 100, value: card.percent, "aria-label": "Progress" }),
    card.kind === "review" && plainDiff(card.content),
    card.kind === "artifact" && artifact(card),
    card.default !== null && h("p", null, "Without an answer, it takes ", code(card.default), "."),
    card.kind === "act" && h("p", null, "It goes ahead unless you stop it."),
    card.destination && h("p.flag", null, "What you type goes to ", card.destination, "."),
  );
  // An image has no size until it has loaded.
  for (const image of content.querySelectorAll("img")) {
    if (!image.complete) await new Promise((done) => Object.assign(image, { onload: done, onerror: done }));
  }
  return content;
}

export class CardView {
  #path;
  #writable;
  #revision = -1;
  #answered = false;
  #expires = Infinity;
  #countdown = h("span.flag", { role: "timer" });
  #title = h("summary");
  #content = h("div.content");
  #controls = h("fieldset", { oninput: () => this.#noteTyping() });
  #state = h("span.quiet", { role: "status" });
  #undo = button("Undo", () => this.#act("POST", "/undo"));
  #dismiss = button("Dismiss", () => this.#act("DELETE", ""));
  /** When it left the inbox; 0 until then. */
  goneAt = 0;
  /** Whether it holds typing that has reached no one. */
  unsent = false;

  /** @param {Card} listed @param {boolean} writable */
  constructor({ id, collapsed }, writable) {
    this.#path = `/v1/cards/${id}`;
    this.#writable = writable;
    const foot = h("div.foot", null, this.#dismiss, this.#undo, this.#state, this.#countdown);
    this.element = h(
      "details.card.ask",
      { id: `card-${id}`, open: !collapsed },
      this.#title,
      this.#content,
      this.#controls,
      foot,
    );
  }

  /** @param {Card} listed */
  async update({ revision, answered, waiting, expires }) {
    if (revision !== this.#revision) await this.#load();
    const undone = this.#answered && !answered;
    this.#answered = answered;
    // The controls stay, with what was typed, for an answer that is taken back.
    this.#controls.disabled = this.#dismiss.disabled = answered || !this.#writable;
    this.#undo.disabled = !answered || !this.#writable;
    fill(this.#state, answered ? "Answered." : !this.#writable && "To answer, start the console with --write.");
    this.#expires = waiting ? Date.parse(expires) : Infinity;
    const left = Math.ceil((this.#expires - Date.now()) / 1000);
    fill(this.#countdown, !answered && left > 0 && left <= COUNTDOWN_SECONDS && `${left} s left`);
    if (undone && this.element.contains(document.activeElement)) this.#title.focus({ preventScroll: true });
  }

  async #load() {
    /** @type {Card} */
    const card = await get(this.#path);
    const content = await contentOf(card);
    if (this.#revision < 0) {
      if (card.waiting)
        fill(
          this.#controls,
          answerForm(card, (answer) => this.#act("POST", "/answer", answer)),
        );
    } else if (this.element.nextElementSibling || this.element.matches(":hover") || this.#content.style.height) {
      this.#holdSize();
    }
    this.#revision = card.revision;
    this.element.className = `card ask ${TONES[card.level] ?? ""}`;
    fill(this.#title, card.title, " ", h("span.pill", null, card.kind));
    fill(this.#content, content);
  }

  #noteTyping() {
    this.unsent = true;
  }

  /** What then does not fit scrolls. */
  #holdSize() {
    for (const part of this.element.open ? [this.#title, this.#content] : [this.#title]) {
      part.style.height = `${part.getBoundingClientRect().height}px`;
      part.tabIndex = 0;
    }
  }

  /** @param {string} method @param {string} action @param {unknown} [body] */
  async #act(method, action, body) {
    await send(method, this.#path + action, body);
    this.unsent = action === "/undo";
    report(null);
    const focused = this.element.contains(document.activeElement);
    await lookAtCards();
    if (focused) (this.#undo.disabled ? this.#title : this.#undo).focus({ preventScroll: true });
  }

  /** It keeps its place, so that no other card takes that. */
  retire() {
    if (this.goneAt) return;
    this.goneAt = performance.now();
    if (this.element.contains(document.activeElement)) this.#title.focus({ preventScroll: true });
    this.element.className = "card gone";
    this.#controls.disabled = this.#undo.disabled = this.#dismiss.disabled = true;
    for (const frame of this.element.querySelectorAll("iframe")) frame.remove();
    for (const secret of this.element.querySelectorAll("[type=password], .masked"))
      Object.assign(secret, { value: "" });
    const ending = Date.now() >= this.#expires ? "It expired unanswered." : "This card is closed.";
    fill(this.#state, this.#answered ? "Answered." : ending);
    fill(this.#countdown);
  }
}

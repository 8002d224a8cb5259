// A reviewer's comments on lines, which the browser keeps until they are sent.

import { button, fill, h, report } from "./dom.js";
import { recall, remember } from "./kept.js";
import { counted } from "./words.js";

/** @param {Omit<LineComment, "text" | "code">} place */
const placeKey = ({ step, removed, line, path }) => `${step} ${removed} ${line} ${path}`;

export class Comments {
  #key;
  /** @type {Record<string, LineComment>} */
  #all;

  /** @param {string} run @param {() => void} send */
  constructor(run, send) {
    this.#key = `comments ${run}`;
    this.#all = recall(this.#key, {});
    this.button = button("", send, "main");
    this.#showCount();
  }

  #showCount() {
    const total = Object.keys(this.#all).length;
    fill(this.button, total ? `Send ${counted(total, "comment")}` : "Send comments");
    this.button.disabled = total === 0;
    this.button.title = total ? "" : "To comment on a line, press its number";
  }

  /** @param {LineComment} comment */
  #store(comment) {
    // Another tab may have written meanwhile.
    this.#all = recall(this.#key, this.#all);
    if (comment.text.trim()) this.#all[placeKey(comment)] = comment;
    else delete this.#all[placeKey(comment)];
    this.#showCount();
    if (remember(this.#key, Object.keys(this.#all).length ? this.#all : null)) return;
    // What it has stored would otherwise take the place of these.
    remember(this.#key, null);
    report("The browser cannot keep your comments, so send them before you leave this page.");
  }

  /** @param {Omit<LineComment, "text">} place */
  has(place) {
    return placeKey(place) in this.#all;
  }

  /** @param {Omit<LineComment, "text">} place @param {() => void} close */
  editor(place, close) {
    const store = (/** @type {string} */ text) => this.#store({ ...place, text });
    const label = `Comment on line ${place.line}`;
    const input = h("textarea", {
      rows: 2,
      "aria-label": label,
      placeholder: label,
      oninput: () => store(input.value),
    });
    input.value = this.#all[placeKey(place)]?.text ?? "";
    const remove = () => {
      store("");
      close();
    };
    return h("div.comment-box", null, input, button("Remove", remove));
  }

  /** All of them, as a task for the agent. Empty if there are none. */
  asTask() {
    const all = Object.values(recall(this.#key, this.#all));
    all.sort((a, b) => a.path.localeCompare(b.path) || a.line - b.line);
    const told = all.map(({ path, line, step, removed, code, text }) => {
      const notes = [removed && "a line that was removed", step && `as of step ${step}`].filter(Boolean).join(", ");
      return `${path}:${line}${notes && ` (${notes})`}\n> ${code}\n${text.trim()}`;
    });
    return told.length ? ["Act on these comments from a review of your changes.", ...told].join("\n\n") : "";
  }

  /** @param {string} sent Those that were taken out of this stay. */
  forget(sent) {
    for (const comment of Object.values(recall(this.#key, this.#all))) {
      if (sent.includes(comment.text.trim())) this.#store({ ...comment, text: "" });
    }
  }
}

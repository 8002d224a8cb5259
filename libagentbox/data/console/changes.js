// A diff of any number of files. Only those near the window are drawn.

import { ChangedFile } from "./changed_file.js";
import { fill, h, quiet } from "./dom.js";
import { fileTree } from "./file_tree.js";
import { recall, remember } from "./kept.js";
import { count, counted } from "./words.js";

/** So that the browser's own search finds all of a small diff. */
const ROWS_DRAWN_AT_FIRST = 1200;
const MANY_FILES = 300;
const MAX_SEEN_MARKS = 10_000;

export class ChangesPane {
  #shared;
  #tools;
  #title = h("h2");
  #tally = h("span.quiet", { role: "status" });
  #content = h("div.changes");
  #filter = h("input", {
    type: "search",
    placeholder: "Filter files",
    "aria-label": "Filter files",
    oninput: () => this.#layOut(),
  });
  #split = h("input", { type: "checkbox", checked: recall("split", false), onchange: () => this.#changeView() });
  /** @type {{files: FileDiff[], step: number}} */
  #shown = { files: [], step: 0 };
  /** @type {Map<string, ChangedFile>} */
  #files = new Map();
  /** @type {WeakMap<Element, ChangedFile>} */
  #byElement = new WeakMap();
  #nearby = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries) if (isIntersecting) this.#byElement.get(target)?.draw();
    },
    { rootMargin: "1500px" },
  );

  /** @param {Omit<import("./changed_file.js").DiffSetting, "step" | "split" | "onSeen">} shared */
  constructor(shared) {
    this.#shared = shared;
    const tools = [this.#filter, h("label", null, this.#split, " Side by side")];
    this.#tools = h("div.bar.tools", null, this.#title, this.#tally, tools);
    this.element = h("section", { id: "changes" }, this.#tools, this.#content);
  }

  /**
   * In place of files, `files` may be the reason why there are none. Step 0 stands for the whole run.
   * @param {FileDiff[] | string} files @param {number} step
   */
  show(files, step) {
    const before = step === this.#shown.step ? this.#files : new Map();
    this.#shown = { files: typeof files === "string" ? [] : files, step };
    const setting = { ...this.#shared, step, split: this.#split.checked, onSeen: this.#keepSeen.bind(this) };
    const seen = new Set(recall("seen", /** @type {string[]} */ ([])));
    this.#files = new Map();
    for (const [place, file] of this.#shown.files.entries()) {
      // Redaction can give two files one name and no id.
      const key = `${file.path} ${file.mode} ${file.id || place}`;
      this.#files.set(key, before.get(key) ?? new ChangedFile(file, setting, seen));
    }
    fill(this.#title, step ? `Changes in step ${step}` : "All changes");
    if (this.#files.size) this.#layOut();
    else fill(this.#content, h("p.card.quiet", null, typeof files === "string" ? files : "No file has changed here."));
    this.#showTally();
  }

  showSteps() {
    for (const file of this.#files.values()) file.showSteps();
  }

  /** @param {string} path */
  reveal(path) {
    if (this.#filter.value) {
      this.#filter.value = "";
      this.#layOut();
    }
    [...this.#files.values()].find((file) => file.path === path)?.reveal();
  }

  /**
   * For when the run has ended.
   * @param {Extras["comments"]} comments
   */
  settle(comments) {
    this.#shared.comments = comments;
    if (comments) this.#tools.append(comments.button);
    this.#drawAfresh();
  }

  #changeView() {
    remember("split", this.#split.checked);
    this.#drawAfresh();
  }

  #drawAfresh() {
    if (!this.#files.size) return;
    this.#files = new Map();
    this.show(this.#shown.files, this.#shown.step);
  }

  /** @param {ChangedFile} file */
  #keepSeen({ mark, seen }) {
    const others = recall("seen", /** @type {string[]} */ ([])).filter((each) => each !== mark);
    remember("seen", (seen ? [...others, mark] : others).slice(-MAX_SEEN_MARKS));
    this.#showTally();
  }

  #showTally() {
    const files = [...this.#files.values()];
    const seen = files.filter((file) => file.seen).length;
    fill(this.#tally, files.length > 0 && `${counted(files.length, "file")}, ${count(seen)} seen`);
  }

  #layOut() {
    if (!this.#files.size) return;
    const wanted = this.#filter.value.trim().toLocaleLowerCase();
    const files = [...this.#files.values()].filter((file) => file.path.toLocaleLowerCase().includes(wanted));
    // The focus is kept as a live run's files change.
    const focused = document.activeElement;
    this.#nearby.disconnect();
    let rows = files.length > MANY_FILES ? ROWS_DRAWN_AT_FIRST - 100 : 0;
    for (const file of files) {
      if (rows < ROWS_DRAWN_AT_FIRST) file.draw();
      rows += file.rows;
      this.#byElement.set(file.element, file);
      this.#nearby.observe(file.element);
    }
    fill(
      this.#content,
      h(`nav.tree.${files.length > MANY_FILES ? "long" : ""}`, { "aria-label": "Changed files" }, fileTree(files)),
      h(
        "div.files",
        null,
        files.length ? files.map((file) => file.element) : quiet("No changed file has that in its path."),
      ),
    );
    if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
  }
}

// One file of a diff: its heading, its entry in the tree, and its lines once they are drawn.

import { add, button, code, fill, h, quiet } from "./dom.js";
import { FileLines, ROWS_AT_ONCE } from "./file_lines.js";
import { count, counted, lastName } from "./words.js";

const ROW_PIXELS = 20;
/** @type {Record<string, string>} */
const MODES = { 100644: "no longer executable", 100755: "executable", 120000: "symlink", 160000: "submodule" };

/**
 * What the files of one diff share.
 * @typedef {object} DiffSetting
 * @property {number} step Whose changes they are; 0 for the whole run's.
 * @property {boolean} split
 * @property {Source} source
 * @property {Extras["comments"]} [comments]
 * @property {import("./hunks.js").StepChanges} history
 * @property {(step: number, path: string) => unknown} open
 * @property {(path: string) => string[]} flagsOf
 * @property {(file: ChangedFile) => void} onSeen
 */

export class ChangedFile {
  #file;
  #setting;
  #body = h("div.body");
  #headed = false;
  #drawn = false;
  #seen = false;
  /** @type {FileLines | undefined} */
  #lines;

  /** @param {FileDiff} file @param {DiffSetting} setting @param {Set<string>} seen Of marks. */
  constructor(file, setting, seen) {
    this.#file = file;
    this.#setting = setting;
    this.path = file.path;
    /** It stays the same for as long as the change does, in whichever run. */
    this.mark = `${file.path} ${file.mode ?? ""} ${file.id.replace(/(\w{12})\w+/g, "$1") || file.hunks.slice(0, 300) + file.hunks.length}`;
    this.rows = Math.min(file.added + file.removed + 4, ROWS_AT_ONCE);
    this.element = h("div.file", { tabindex: -1 }, h("h3", null, file.path));
    this.element.style.setProperty("--body", `${this.rows * ROW_PIXELS}px`);
    this.entry = h(
      `li.${file.change}`,
      null,
      h("button", { title: file.path, onclick: () => this.reveal() }, lastName(file.path)),
    );
    if (seen.has(this.mark)) this.#setSeen(true);
  }

  get seen() {
    return this.#seen;
  }

  /** @param {boolean} seen */
  #setSeen(seen) {
    this.#seen = seen;
    for (const element of [this.element, this.entry]) element.classList.toggle("seen", seen);
  }

  reveal() {
    this.draw();
    this.element.scrollIntoView();
    this.element.focus({ preventScroll: true });
  }

  #drawHead() {
    const { path, from, change, mode, added, removed, redacted } = this.#file;
    const onchange = () => {
      this.#setSeen(box.checked);
      this.#setting.onSeen(this);
      this.draw();
      this.element.scrollIntoView({ block: "nearest" });
    };
    const box = h("input", { type: "checkbox", checked: this.#seen, "aria-label": `Seen: ${path}`, onchange });
    const flags = new Set(
      [...this.#setting.flagsOf(path), mode && MODES[mode], redacted && "redacted"].filter(Boolean),
    );
    const head = h(
      "div.head",
      null,
      h("h3", null, path),
      h("small", null, from ? ["renamed from ", code(from)] : change !== "modified" && change),
      h("strong.flag", null, [...flags].join(", ")),
      h("small.size", null, h("span.plus", null, `+${count(added)}`), " ", h("span.minus", null, `−${count(removed)}`)),
      h("label", null, box, " Seen"),
    );
    fill(this.element, head, this.#body);
    this.element.classList.add("drawn");
    this.#headed = true;
  }

  /** Until this, it has only its name and its likely height. */
  draw() {
    if (!this.#headed) this.#drawHead();
    if (this.#drawn || this.#seen) return;
    this.#drawn = true;
    const { path, hunks, binary, cut, change } = this.#file;
    const { split, step, comments, source, open } = this.#setting;
    if (hunks) {
      // One side of such a file would be empty.
      const paired = split && change !== "added" && change !== "deleted";
      this.#lines = new FileLines(this.#file, { split: paired, step, comments, open: (by) => open(by, path) });
    }
    fill(
      this.#body,
      this.#lines?.element ?? (!cut && quiet(binary ? "It is not text, or is over 16 MiB." : "No line has changed.")),
    );
    if (cut)
      add(
        this.#body,
        h(
          "p.flag",
          null,
          `${counted(cut, "more line")} ${cut === 1 ? "is" : "are"} left out. `,
          source.wholeFile && button("Load the file", () => this.#loadWhole()),
        ),
      );
    this.showSteps();
  }

  async #loadWhole() {
    const found = await this.#setting.source.wholeFile?.(this.path, this.#setting.step);
    const whole = found?.find((each) => each.id === this.#file.id);
    if (!whole || whole.cut === this.#file.cut)
      throw new Error("No more of this file can be shown here; `abx diff` has it all.");
    this.#file = whole;
    this.#drawn = false;
    this.draw();
  }

  showSteps() {
    const { step, history } = this.#setting;
    if (step === 0 && history.steps.length) this.#lines?.showSteps(history.blame(this.#file));
  }
}

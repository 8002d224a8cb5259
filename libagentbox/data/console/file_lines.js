// One file's changed lines, in one column or side by side.

import { add, button, fill, h } from "./dom.js";
import { highlighter } from "./highlight.js";
import { linesOf, pairedLines } from "./hunks.js";
import { count } from "./words.js";

export const ROWS_AT_ONCE = 1000;
const MAX_QUOTED_CODE = 300;

/**
 * The table is one stop for the Tab key, and the arrow keys move between its buttons.
 * @param {HTMLElement} lines
 */
function moveByArrows(lines) {
  const buttons = () => /** @type {HTMLElement[]} */ ([...lines.querySelectorAll(".line button")]);
  lines.addEventListener("keydown", (event) => {
    const by = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
    const all = buttons();
    const at = all.indexOf(/** @type {HTMLElement} */ (event.target));
    if (!by || (at < 0 && event.target !== lines)) return;
    const upright = event.key === "ArrowDown" || event.key === "ArrowUp";
    const ahead = by > 0 ? all.slice(at + 1) : all.slice(0, Math.max(at, 0)).reverse();
    const next = ahead.find((each) => !upright || at < 0 || each.className === all[at].className);
    if (!next) return;
    event.preventDefault();
    next.focus();
  });
}

export class FileLines {
  #file;
  #options;
  #colour;
  #body = h("tbody");
  /** @type {[DiffLine, HTMLElement][]} */
  #stepCells = [];
  /** @type {((line: DiffLine) => number | undefined) | undefined} */
  #stepOf;

  /**
   * @param {FileDiff} file
   * @param {{split: boolean, step: number, comments?: Extras["comments"], open: (step: number) => unknown}} options
   */
  constructor(file, options) {
    this.#file = file;
    this.#options = options;
    this.#colour = highlighter(file.path);
    const lines = linesOf(file.hunks);
    const rows = options.split ? pairedLines(lines) : lines.map((line) => [line]);
    const columns = options.split ? ["no", "", "by", "no", "", "by"] : ["no", "no", "", "by"];
    const grid = h(
      `table.lines.${options.split ? "split" : ""}`,
      { tabindex: 0, "aria-label": `Changes to ${file.path}` },
      h(
        "colgroup",
        null,
        columns.map((name) => h(`col.${name}`)),
      ),
      this.#body,
    );
    moveByArrows(grid);
    const more = button("", () => draw());
    const draw = () => {
      for (const row of rows.splice(0, ROWS_AT_ONCE)) this.#addRow(row, columns.length);
      fill(more, `Show more (${count(rows.length)} left)`);
      more.hidden = rows.length === 0;
    };
    draw();
    this.element = h("div", null, grid, more);
  }

  /** @param {(line: DiffLine) => number | undefined} stepOf */
  showSteps(stepOf) {
    this.#stepOf = stepOf;
    for (const [line, cell] of this.#stepCells) this.#showStep(line, cell);
  }

  /** @param {DiffLine} line @param {HTMLElement} cell */
  #showStep(line, cell) {
    const step = this.#stepOf?.(line);
    if (step === undefined || cell.dataset.step === String(step)) return;
    cell.dataset.step = String(step);
    const onclick = () => this.#options.open(step);
    fill(cell, step ? h("button.step", { tabindex: -1, onclick }, `step ${step}`) : "earlier");
  }

  /** @param {(DiffLine | null)[]} sides @param {number} width */
  #addRow(sides, width) {
    const row = this.#body.appendChild(h("tr.line"));
    const [first, second] = sides;
    if (first?.kind === "hunk" || first?.kind === "note") {
      add(row, h(`td.${first.kind}`, { colspan: width }, first.text));
    } else if (sides.length === 1 && first) {
      const removed = first.kind === "del";
      const [before, after] = [this.#number(first, "old", removed && row), this.#number(first, "now", !removed && row)];
      add(row, [before, after, this.#text(first)]);
    } else {
      add(row, [this.#number(first, "old", first?.kind === "del" && row), this.#text(first)]);
      add(row, [this.#number(second, "now", row), this.#text(second)]);
    }
  }

  /** @param {DiffLine | null} line */
  #text(line) {
    if (!line) return [h("td.none"), h("td.none")];
    const by = h(`td.by.${line.kind}`);
    if (line.kind !== "same") {
      this.#stepCells.push([line, by]);
      this.#showStep(line, by);
    }
    const sign = h("span.sign", null, { add: "+", del: "-" }[/** @type {string} */ (line.kind)] ?? " ");
    const text = line.text.replace(/\r$/, "");
    return [
      h(`td.code.${line.kind}`, null, sign, this.#colour(text), text !== line.text && h("span.comment", null, "␍")),
      by,
    ];
  }

  /**
   * With `row`, the number is a button that opens a comment beneath that.
   * @param {DiffLine | null} line @param {"old" | "now"} side @param {HTMLElement | false} row
   */
  #number(line, side, row) {
    const { comments, step, split } = this.#options;
    const number = line?.[side];
    const cell = h(`td.no.${line?.kind ?? "none"}`, null, number);
    if (!line || !number || !row || !comments) return cell;
    const code = line.text.length > MAX_QUOTED_CODE ? `${line.text.slice(0, MAX_QUOTED_CODE)}…` : line.text;
    const place = { path: this.#file.path, step, removed: side === "old", line: number, code: code.toWellFormed() };
    /** @type {HTMLElement | null} */
    let box = null;
    const close = () => {
      box?.remove();
      box = null;
      opener.focus();
    };
    const open = () => {
      box ??= h("tr", null, h("td", { colspan: split ? 6 : 4 }, comments.editor(place, close)));
      row.after(box);
      return box;
    };
    const label = `Comment on ${place.removed ? "removed line" : "line"} ${number}`;
    const onclick = () => open().querySelector("textarea")?.focus();
    const opener = h("button", { tabindex: -1, "aria-label": label, title: label, onclick }, number);
    fill(cell, opener);
    if (comments.has(place)) open();
    return cell;
  }
}

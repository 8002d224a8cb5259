// Reading a file's hunks, and finding the step that changed a line.

/**
 * @param {string} hunks
 * @returns {DiffLine[]}
 */
export function linesOf(hunks) {
  let old = 0;
  let now = 0;
  return hunks
    .split("\n")
    .slice(0, -1)
    .map((line) => {
      const text = line.slice(1);
      if (line[0] === "+") return { kind: "add", text, now: now++ };
      if (line[0] === "-") return { kind: "del", text, old: old++ };
      if (line[0] === " ") return { kind: "same", text, old: old++, now: now++ };
      const header = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
      if (header) [old, now] = [Number(header[1]), Number(header[2])];
      return { kind: header ? "hunk" : "note", text: line };
    });
}

/**
 * Rows for showing them side by side: what is removed stands beside what takes its place.
 * @param {DiffLine[]} lines
 */
export function pairedLines(lines) {
  /** @type {[DiffLine | null, DiffLine | null][]} */
  const rows = [];
  let unmatched = 0;
  for (const line of lines) {
    if (line.kind === "del") {
      rows.push([line, null]);
    } else if (line.kind === "add") {
      while (rows[unmatched]?.[1]) unmatched++;
      if (unmatched < rows.length) rows[unmatched][1] = line;
      else rows.push([null, line]);
    } else {
      rows.push([line, line]);
      if (line.kind !== "note") unmatched = rows.length;
    }
  }
  return rows;
}

/**
 * Plays the edits on a file whose lines are known only by their numbers.
 * @param {{step: number, lines: DiffLine[]}[]} edits
 */
function replayEdits(edits) {
  /** @type {number[]} For each line, the step that added it, or else minus its number at the start. */
  let origins = [];
  /** @type {Map<number, number>} By its number at the start, the step that removed a line. */
  const removers = new Map();
  let untouched = 1;
  for (const { step, lines } of edits) {
    const before = origins;
    let taken = 0;
    const take = () => before[taken++] ?? -untouched++;
    origins = [];
    for (const { kind, old, now } of lines) {
      while (old ? taken < old - 1 : now && origins.length < now - 1) origins.push(take());
      if (kind === "add") origins.push(step);
      if (kind === "same") origins.push(take());
      if (kind === "del") removers.set(-take(), step);
    }
    origins = origins.concat(before.slice(taken));
  }
  return { origins, removers };
}

/** What each step changed. Step 0 has the work of earlier runs. */
export class StepChanges {
  /** @type {FileDiff[][]} */
  steps = [];

  /**
   * For a file of the whole run's patch: a function from a changed line to its step, if that is known.
   * @param {FileDiff} file
   * @returns {(line: DiffLine) => number | undefined}
   */
  blame(file) {
    /** @type {{step: number, lines: DiffLine[]}[]} */
    const edits = [];
    let { path } = file;
    let numbered = !file.redacted;
    for (let step = this.steps.length - 1; step >= 0; step--) {
      for (const edit of this.steps[step].filter((each) => each.path === path).reverse()) {
        if (edit.cut || edit.binary) return () => undefined;
        edits.unshift({ step, lines: linesOf(edit.hunks) });
        numbered &&= !edit.redacted;
        path = edit.from ?? path;
      }
    }
    const { origins, removers } = replayEdits(numbered ? edits : []);
    const byText = new Map(edits.flatMap(({ step, lines }) => lines.map((line) => [line.kind + line.text, step])));
    return ({ kind, text, old = 0, now = 0 }) => {
      const step = kind === "add" ? origins[now - 1] : removers.get(old);
      // Of equal lines, git may take one for the new one in a step, and another in the whole patch.
      return step !== undefined && step >= 0 ? step : byText.get(kind + text);
    };
  }
}

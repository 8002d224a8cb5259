// Bars, and the text of a `chart` fence.

import { h, quiet } from "./dom.js";

const MAX_BARS = 200;

/** @param {{label: Child, value: number, text: string, tone?: string}[]} rows */
export function bars(rows) {
  const most = Math.max(...rows.map((row) => Math.abs(row.value))) || 1;
  return h(
    "div.chart",
    null,
    rows.map(({ label, value, text, tone = value < 0 ? "failed" : "running" }) => {
      const bar = h(`i.${tone}`);
      bar.style.width = `${(100 * Math.abs(value)) / most}%`;
      return [h("span", null, label), bar, h("span", null, text)];
    }),
  );
}

/**
 * A number as people write one: 1,200.5 or 1 200,5 or 1.200,5. A lone comma before three digits parts thousands.
 * @param {string} text
 */
function numberIn(text) {
  if (/^[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d+)?$/.test(text)) return Number(text.replaceAll(",", ""));
  if (/^[1-9]\d{0,2}(\.\d{3})+(,\d+|\.\d{3})$/.test(text)) return Number(text.replaceAll(".", "").replace(",", "."));
  return Number(text.replace(/[\s_'’](?=\d{3}(\D|$))/g, "").replace(",", "."));
}

/** @param {string} line "label: number", or with a comma for the colon. */
function rowIn(line) {
  const at = line.includes(":") ? line.lastIndexOf(":") : line.search(/,\s*[^\p{L}]*\d[^\p{L}]*\p{L}*\s*$/u);
  const text = line.slice(at + 1).trim();
  const [, minus = "", before = "", digits = "", after = ""] =
    /^([-−]?)\s*([$€£¥+]?)\s*([\d.](?:[\d\s.,_'’]*\d)?)\s*(\D*)$/.exec(text) ?? [];
  const value = at < 0 || !digits ? Number.NaN : numberIn(digits) * (minus ? -1 : 1);
  return { label: line.slice(0, at).trim(), value, text, unit: before.replace("+", "") + after };
}

/** @param {string} text */
export function chart(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  const rows = lines.length <= MAX_BARS && lines.every((line) => line.length < 300) ? lines.map(rowIn) : [];
  const unread = rows.findIndex((row) => Number.isNaN(row.value));
  let why = "";
  if (!rows.length) why = `it needs 1 to ${MAX_BARS} short lines`;
  else if (unread >= 0) why = `line ${unread + 1} is not a label, a colon and a number`;
  else if (rows.some((row) => row.unit !== rows[0].unit)) why = "its numbers have different units";
  return why ? [h("pre", null, text), quiet(`This is not drawn as a chart, since ${why}.`)] : bars(rows);
}

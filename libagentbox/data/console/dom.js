// What the pages are built from. Text only ever becomes a text node, never markup.

const SVG = new Set(["svg", "g", "rect", "text", "path", "title"]);
// biome-ignore lint/suspicious/noControlCharactersInRegex: those that would hide or reorder what a reviewer reads.
const UNSEEN = /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;

/** @param {string} text */
export const visible = (text) => text.replace(UNSEEN, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

/**
 * The server writes a text that is not UTF-8 as {"$bytes": base64}.
 * @param {string} json
 * @returns {Loose}
 */
export function parseJson(json) {
  if (!json.includes('"$bytes"')) return JSON.parse(json);
  return JSON.parse(json, (_, value) => {
    if (typeof value?.$bytes !== "string" || Object.keys(value).length > 1) return value;
    try {
      return new TextDecoder().decode(Uint8Array.from(atob(value.$bytes), (c) => c.charCodeAt(0)));
    } catch {
      return value;
    }
  });
}

/**
 * @template {string} T
 * @param {T} what A tag with classes, such as "p.quiet". An "svg:" before it is for a link in a drawing.
 * @param {Attributes | null} [attributes]
 * @param {Child[]} children
 * @returns {ElementFor<T>}
 */
export function h(what, attributes, ...children) {
  const [name, ...classes] = what.replace("svg:", "").split(".");
  const drawn = SVG.has(name) || what.startsWith("svg:");
  const element = drawn ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element.addEventListener(key.slice(2), guarded(value));
    else if (value != null && value !== false) element.setAttribute(key, String(value));
  }
  add(element, children);
  return /** @type {ElementFor<T>} */ (element);
}

/** @param {Element} element @param {Child} child */
export function add(element, child) {
  if (Array.isArray(child)) for (const each of child) add(element, each);
  else if (child != null && child !== false) element.append(child instanceof Node ? child : visible(String(child)));
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren();
  add(element, children);
}

/**
 * As `fill`, and the focus passes to the like of the control that had it.
 * @param {Element} element @param {Child[]} children
 */
export function refill(element, ...children) {
  const controls = () => [...element.querySelectorAll("a, button, summary, [tabindex]")];
  const nameOf = (/** @type {Element} */ control) => control.ariaLabel ?? control.textContent;
  const focused = controls().find((control) => control === document.activeElement);
  fill(element, children);
  const like = focused && controls().find((control) => nameOf(control) === nameOf(focused));
  if (like instanceof HTMLElement) like.focus({ preventScroll: true });
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

const problem = document.body.appendChild(h("div", { id: "problem", role: "alert", hidden: true }));

/**
 * Shows it over the page, wherever that is scrolled to. Null takes it away.
 * @param {unknown} error
 */
export function report(error) {
  problem.hidden = !error;
  fill(problem, !!error && [h("span", null, messageOf(error)), button("Close", () => report(null))]);
}

/** @param {(event: Loose) => unknown} work */
export function guarded(work) {
  return async (/** @type {unknown} */ event = undefined) => {
    try {
      await work(event);
    } catch (error) {
      report(error);
    }
  };
}

/** @param {Child} words @param {() => void} onclick */
export function button(words, onclick, style = "") {
  return h(`button.${style}`, { type: "button", onclick }, words);
}

/** @param {string} word */
export const pill = (word) => h(`span.pill.${/^\w+$/.test(word) ? word : ""}`, null, word.replaceAll("_", " "));
/** @param {Child} title @param {Child[]} content */
export const card = (title, ...content) => h("section.card", null, h("h2", null, title), content);
/** @param {Child[]} content */
export const quiet = (...content) => h("p.quiet", null, content);
/** @param {Child} text */
export const code = (text) => h("code", null, text);

/**
 * All of a text, which scrolls if it is long. Colour codes mean nothing here.
 * @param {string} text
 */
export function passage(text, style = "") {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: it starts a colour code.
  const plain = text.replace(/\x1b\[[\d;]*m|\r(?=\n)/g, "").trimEnd();
  const long = plain.length > 200 || plain.split("\n").length > 6;
  return h(`div.passage.${style}`, { tabindex: long && 0 }, plain);
}

/** @param {string[]} columns @param {HTMLElement} body */
export function table(columns, body, style = "") {
  const head = h(
    "tr",
    null,
    columns.map((name) => h("th", { scope: "col" }, name)),
  );
  return h("div.card.scroll", { tabindex: 0 }, h(`table.rows.${style}`, null, h("thead", null, head), body));
}

/** @param {Child[]} cells */
export const tableRow = (cells) =>
  h(
    "tr",
    null,
    cells.map((cell) => h("td", null, cell)),
  );

/**
 * A diff as it was given, which need not be git's.
 * @param {string} text
 */
export function plainDiff(text) {
  /** @param {string} line */
  const kind = (line) => (line.startsWith("diff ") ? "file" : ({ "+": "add", "-": "del", "@": "hunk" }[line[0]] ?? ""));
  const lines = text.replace(/\r?\n$/, "").split("\n");
  return h(
    "pre.diff",
    { tabindex: 0 },
    lines.map((line) => h(`span.${kind(line)}`, null, line.replace(/\r$/, "␍"))),
  );
}

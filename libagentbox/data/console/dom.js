// What the pages are built from. Text only ever becomes a text node, never markup.

const SVG = new Set(["svg", "g", "rect", "text", "path", "title"]);
// Characters that would hide or reorder what a reviewer reads.
const UNSEEN = /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;

export function visible(value) {
  const text = value?.$bytes ? atob(value.$bytes) : typeof value === "object" ? JSON.stringify(value) : String(value);
  return text.replace(UNSEEN, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

// `what` is a tag with classes, such as "p.quiet". An "svg:" before it is for a link in a drawing.
export function h(what, attributes, ...children) {
  const [name, ...classes] = what.replace("svg:", "").split(".");
  const drawn = SVG.has(name) || what.startsWith("svg:");
  const element = drawn ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
  element.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), guarded(value));
    else if (value != null && value !== false) element.setAttribute(key, value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  const shown = children.flat(Infinity).filter((child) => child != null && child !== false);
  element.replaceChildren(...shown.map((child) => (child instanceof Node ? child : visible(child))));
  return element;
}

export function report(error) {
  const box = document.getElementById("problem");
  box.hidden = !error;
  fill(box, error?.message);
}

export const guarded = (work) => async (event) => {
  try {
    await work(event);
  } catch (error) {
    report(error);
  }
};

// The token is kept where only this origin can read it. A cookie would go to every port of this host.
const bearing = (token) => ({ Authorization: `Bearer ${token}` });

export async function redeem(ticket) {
  // A link that has been used still opens the console in the browser that used it.
  const reply = await fetch("/console/session", { method: "POST", headers: bearing(ticket) });
  if (reply.ok) localStorage.setItem("token", (await reply.json()).token);
}

export async function ask(path, query = {}, options = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null && value !== ""));
  const headers = bearing(localStorage.getItem("token"));
  const reply = await fetch(given.size ? `${path}?${given}` : path, { ...options, headers }).catch(() => {
    throw new Error("The console has been closed.");
  });
  if (!reply.ok) throw new Error((await reply.json()).message);
  return reply;
}

export const get = async (path, query) => (await ask(path, query)).json();
export const send = async (method, path, body) => (await ask(path, {}, { method, body: JSON.stringify(body) })).json();

// For a frame or a download, which cannot send the token: an address that gives `path` for a minute.
export const passTo = async (path) => (await (await ask("/console/pass", { path }, { method: "POST" })).json()).url;

export function downloadLink(path, name, words) {
  const save = async (event) => {
    event.preventDefault();
    h("a", { href: await passTo(path), download: name }).click();
  };
  return h("a", { href: "#", onclick: save }, words);
}

// Calls `work` every second, for as long as it returns true.
export function repeat(work) {
  setTimeout(guarded(async () => (document.hidden || (await work())) && repeat(work)), 1000);
}

export const pill = (word) => h(`span.pill.${/^\w+$/.test(word) ? word : ""}`, null, word.replace("_", " "));
export const card = (title, ...content) => h("section.card", null, h("h2", null, title), content);
export const count = (number) => number?.toLocaleString("en") ?? "–";
export const money = (dollars) => (dollars == null ? "–" : `$${dollars.toFixed(4)}`);
export const seconds = (s) => (s < 100 ? `${s.toFixed(1)} s` : `${Math.floor(s / 60)} min ${Math.floor(s % 60)} s`);
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const runLink = (id) => h("a", { href: `/runs/${encodeURIComponent(id)}` }, h("code", null, id));

export function table(columns, rows) {
  const head = h("tr", null, columns.map((name) => h("th", { scope: "col" }, name)));
  const body = rows.map((cells) => h("tr", null, cells.map((cell) => h("td", null, cell))));
  return h("div.card.scroll", { tabindex: 0 }, h("table", null, h("thead", null, head), h("tbody", null, body)));
}

export function diff(text) {
  const kind = (line) => (line.startsWith("diff ") ? "file" : { "+": "add", "-": "del", "@": "hunk" }[line[0]] ?? "");
  return h("pre.diff", { tabindex: 0 }, text.trimEnd().split("\n").map((line) => h(`span.${kind(line)}`, null, line)));
}

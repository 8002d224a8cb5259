// Talking to the server.

import { code, h, parseJson, report } from "./dom.js";

/**
 * The token is kept where only this origin can read it. A cookie would go to every port of this host.
 * @param {string | null} token
 */
const bearing = (token) => ({ Authorization: `Bearer ${token}` });

/**
 * A link that has been used still opens the console in the browser that used it.
 * @param {string} ticket
 */
export async function redeem(ticket) {
  const reply = await fetch("/console/session", { method: "POST", headers: bearing(ticket) });
  if (reply.ok) localStorage.setItem("token", (await reply.json()).token);
}

/** @typedef {Record<string, string | number | null | undefined>} Query */

/** @param {string} path @param {Query} query Those that are empty are left out. */
export function address(path, query) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : path;
}

/** @param {string} method @param {string} path @param {unknown} [body] */
export async function send(method, path, body) {
  const request = { method, headers: bearing(localStorage.getItem("token")), body: JSON.stringify(body) };
  const reply = await fetch(path, request).catch(() => {
    throw new Error("The console does not answer. If it has been closed, start it again and open its new link.", {
      cause: "silence",
    });
  });
  const json = parseJson(await reply.text());
  if (!reply.ok) throw new Error(json.message, { cause: json.error });
  return json;
}

/** @param {string} path @param {Query} query */
export const get = (path, query = {}) => send("GET", address(path, query));

/**
 * For a frame or a download, which cannot send the token: an address that gives `path` for a minute.
 * @param {string} path
 * @returns {Promise<string>}
 */
export const passTo = async (path) => (await send("POST", address("/console/pass", { path }))).url;

/** @param {string} path @param {string} name @param {string} words */
export function downloadLink(path, name, words) {
  const save = async (/** @type {Event} */ event) => {
    event.preventDefault();
    h("a", { href: await passTo(path), download: name }).click();
  };
  return h("a", { href: "#", onclick: save }, words);
}

/** @param {string} id */
export const runAddress = (id) => `/runs/${encodeURIComponent(id)}`;
/** @param {string} id */
export const runLink = (id) => h("a", { href: runAddress(id) }, code(id));

/**
 * Calls `work` every second until it returns false, and less often if it is slow. A failure is shown until a later
 * call succeeds.
 * @param {() => Promise<boolean | void>} work
 */
export async function repeat(work, { evenHidden = false } = {}) {
  for (let pause = 1000, failing = false; ; ) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (document.hidden && !evenHidden) continue;
    const began = performance.now();
    try {
      const again = await work();
      if (failing) report(null);
      failing = false;
      if (again === false) return;
    } catch (error) {
      if (!failing) report(error);
      failing = true;
    }
    pause = Math.min(Math.max(1000, 3 * (performance.now() - began)), 10_000);
  }
}

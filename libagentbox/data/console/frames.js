// The frames that hold agents' pages. frame.js is their inside.

import { passTo, send } from "./api.js";
import { fill, guarded, h, report } from "./dom.js";

const MAX_STORED_CHARACTERS = 1 << 20;

/**
 * A frame that can only speak to `hear`, and is removed if it goes anywhere. Its size never changes.
 * @param {string} name @param {string} title @param {string} given What the page finds as its window's name.
 * @param {(message: Loose) => unknown} [hear]
 */
function frame(name, title, given, hear) {
  let loads = 0;
  const place = h("div.frame");
  const onload = () => loads++ && fill(place, h("p.fault", null, "The page tried to leave, and was closed."));
  const sandbox = "allow-scripts allow-forms allow-modals";
  const element = h("iframe", { sandbox, allow: "", referrerpolicy: "no-referrer", title, name: given, onload });
  const listen = guarded(({ source, data }) => {
    if (!place.isConnected && loads) removeEventListener("message", listen);
    return source && source === element.contentWindow && hear?.(data);
  });
  addEventListener("message", listen);
  // It joins the page only with its address, so that its first load is the only one.
  passTo(`/frames/${name}`).then((src) => fill(place, Object.assign(element, { src })), report);
  return place;
}

/** @param {string} text */
export const diagram = (text) => frame("mermaid", "A diagram", text);

/** @type {Promise<unknown>} Events are passed on one at a time, so that they keep their order. */
let sending = Promise.resolve();

/** @param {number} card @param {string} name @param {unknown} data */
async function passOn(card, name, data) {
  const { heard } = await send("POST", `/v1/cards/${card}/events`, { name, data });
  if (!heard && navigator.userActivation.isActive) throw new Error("No one heard that: the page's asker has ended.");
}

/**
 * What the page puts in its `localStorage` lasts as long as this tab.
 * @param {Card} card
 */
export function artifact({ id, title, expires }) {
  const key = `artifact ${id} ${expires}`;
  return frame(String(id), title, sessionStorage.getItem(key) ?? "{}", (message) => {
    const { stored, name, data } = message ?? {};
    if (typeof stored === "string" && stored.length <= MAX_STORED_CHARACTERS) sessionStorage.setItem(key, stored);
    if (typeof name === "string") sending = sending.then(guarded(() => passOn(id, name, data)));
  });
}

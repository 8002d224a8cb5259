// The cards that are open, which every page follows so that its tab can count them.

import { get, repeat } from "./api.js";
import { fill } from "./dom.js";

/** @type {((cards: Card[]) => unknown)[]} */
const listeners = [];
/** @type {Card[]} */
let open = [];
let title = "agentbox";
/** @type {Promise<void>} */
let turn = Promise.resolve();

export const waitingCards = () => open.filter((card) => card.waiting && !card.answered);

function showCount() {
  const waiting = waitingCards().length;
  document.title = waiting ? `(${waiting}) ${title}` : title;
  const badge = document.getElementById("waiting");
  if (badge) fill(badge, waiting > 0 && waiting);
}

/** @param {string} words */
export function setTitle(words) {
  title = `${words} · agentbox`;
  showCount();
}

async function look() {
  ({ cards: open } = await get("/v1/cards", { limit: 1000, stored: "true" }));
  showCount();
  for (const listener of listeners) await listener(open);
}

/** One look at a time, so that an older list cannot come after a newer. */
export function lookAtCards() {
  turn = turn.then(look, look);
  return turn;
}

/** @param {(cards: Card[]) => unknown} listener */
export function onCards(listener) {
  listeners.push(listener);
  return lookAtCards();
}

export function followCards() {
  repeat(lookAtCards, { evenHidden: true });
  return lookAtCards();
}

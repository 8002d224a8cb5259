// Cards that wait for a person. Nothing moves under the pointer: a new card goes last, and one that has gone keeps its
// place until that can be given up unseen.

import { get } from "./api.js";
import { CardView } from "./card_view.js";
import { button, fill, h } from "./dom.js";
import { onCards, setTitle, waitingCards } from "./open_cards.js";
import { counted } from "./words.js";

/** Longer than it takes to see that a card has gone, and hold back a click. */
const LINGER_MS = 2000;

/** @param {HTMLElement} main */
export async function show(main) {
  /** @type {ConsoleFacts} */
  const { writable } = await get("/v1/console");
  /** @type {Map<number, CardView>} */
  const views = new Map();
  const list = h("div.inbox");
  const state = h("span.quiet", { role: "status" });
  const clear = button("Clear closed cards", () => sweep());

  /** @param {number} id */
  function drop(id) {
    views.get(id)?.element.remove();
    views.delete(id);
  }

  function sweep() {
    for (const [id, view] of views) if (view.goneAt) drop(id);
    list.style.minHeight = "";
    clear.disabled = true;
  }

  /** Nothing comes after those, and the page keeps its length, so nothing moves. */
  function dropFromEnd() {
    for (const [id, { goneAt, element }] of [...views].reverse()) {
      if (!goneAt || performance.now() - goneAt < LINGER_MS || element.matches(":hover")) return;
      list.style.minHeight = `${list.offsetHeight}px`;
      drop(id);
    }
  }

  /** @param {Card[]} cards */
  async function update(cards) {
    const open = new Set(cards.map((card) => card.id));
    for (const [id, view] of views) if (!open.has(id)) view.retire();
    if (document.hidden) sweep();
    dropFromEnd();
    for (const card of cards) {
      if (views.get(card.id)?.goneAt) continue;
      const view = views.get(card.id) ?? new CardView(card, writable);
      try {
        await view.update(card);
      } catch {
        // It has gone since it was listed, or the next look will get it.
        continue;
      }
      if (!views.has(card.id)) list.append(view.element);
      views.set(card.id, view);
    }
    const waiting = waitingCards().length;
    fill(state, waiting ? `${counted(waiting, "card")} waiting` : "Nothing is waiting for you.");
    clear.disabled = ![...views.values()].some((view) => view.goneAt);
  }

  setTitle("Inbox");
  fill(main, h("h1", null, "Inbox"), h("div.foot", null, clear, state), list);
  await onCards(update);
  const asked = document.getElementById(location.hash.slice(1));
  if (!(asked instanceof HTMLDetailsElement)) return;
  asked.open = true;
  asked.querySelector("summary")?.focus();
}

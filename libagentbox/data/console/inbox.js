// Cards that wait for a person. Nothing moves under the pointer: a new card goes last, and one that has gone keeps its
// place until that can be given up unseen.

import { get } from "./api.js";
import { CardView } from "./card_view.js";
import { button, fill, h, report } from "./dom.js";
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

  let lastTrouble = "";

  /** @param {number} id */
  function drop(id) {
    views.get(id)?.element.remove();
    views.delete(id);
  }

  function sweep({ unasked = false } = {}) {
    for (const [id, view] of views) if (view.goneAt && !(unasked && view.unsent)) drop(id);
    list.style.minHeight = "";
    clear.disabled = true;
  }

  /** Nothing comes after those, and the page keeps its length, so nothing moves. */
  function dropFromEnd() {
    for (const [id, { goneAt, unsent, element }] of [...views].reverse()) {
      if (!goneAt || unsent || performance.now() - goneAt < LINGER_MS || element.matches(":hover")) return;
      list.style.minHeight = `${list.offsetHeight}px`;
      drop(id);
    }
  }

  /** @param {Card[]} cards */
  async function update(cards) {
    const open = new Set(cards.map((card) => card.id));
    for (const [id, view] of views) if (!open.has(id)) view.retire();
    if (document.hidden) sweep({ unasked: true });
    dropFromEnd();
    let trouble = "";
    for (const card of cards) {
      if (views.get(card.id)?.goneAt) continue;
      const view = views.get(card.id) ?? new CardView(card, writable);
      try {
        await view.update(card);
      } catch (error) {
        // One that is not found has gone since it was listed. For the others, the next look tries again.
        if (error instanceof Error && error.cause !== "not-found") trouble = error.message;
        continue;
      }
      if (!views.has(card.id)) list.append(view.element);
      views.set(card.id, view);
    }
    const waiting = waitingCards().length;
    fill(state, waiting ? `${counted(waiting, "card")} waiting.` : "Nothing is waiting for you.");
    if (trouble !== lastTrouble) report(trouble && `A card cannot be shown: ${trouble}`);
    lastTrouble = trouble;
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

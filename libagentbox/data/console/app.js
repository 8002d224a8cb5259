// Opens the page that the address names.

import { redeem } from "./api.js";
import { fill, guarded, h, messageOf } from "./dom.js";
import { followCards } from "./open_cards.js";

/** @type {Record<string, {script: string, tab?: string}>} */
const PAGES = {
  "": { script: "runs", tab: "/" },
  runs: { script: "run", tab: "/" },
  compare: { script: "compare", tab: "/" },
  inbox: { script: "inbox", tab: "/inbox" },
  lo: { script: "linked", tab: "/lo" },
  setup: { script: "setup" },
};

const [, section, id] = location.pathname.split("/");
const { script, tab } = PAGES[section];
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const ticket = new URLSearchParams(location.search).get("ticket");

document.querySelector(`nav a[href="${tab}"]`)?.setAttribute("aria-current", "page");
try {
  if (ticket) {
    history.replaceState(null, "", location.pathname);
    await redeem(ticket);
  }
  await (await import(`./${script}.js`)).show(main, id);
  guarded(followCards)();
} catch (error) {
  fill(main, h("h1", null, "This page cannot be shown"), h("p.card.fault", null, messageOf(error)));
}
main.dataset.ready = "";

import { guarded, redeem } from "./dom.js";

const [, section, id] = location.pathname.split("/");
const query = new URLSearchParams(location.search);

const page = { "": "runs", runs: "run", compare: "compare", lo: "linked", setup: "setup", inbox: "inbox" }[section];
if (page !== "setup") {
  document.querySelector(`nav a[href="${{ linked: "/lo", inbox: "/inbox" }[page] ?? "/"}"]`).setAttribute("aria-current", "page");
}

const main = document.querySelector("main");
await guarded(async () => {
  if (query.has("ticket")) {
    history.replaceState(null, "", location.pathname);
    await redeem(query.get("ticket"));
  }
  await (await import(`./${page}.js`)).show(main, id, query);
})();
main.dataset.ready = "";

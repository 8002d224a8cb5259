// Cards that wait for a person.

import { diff, fill, get, h, pill, repeat, report, runLink, send, when } from "./dom.js";
import { frame, markdown } from "./markdown.js";

const CHOICES = { confirm: ["Yes", "No"], review: ["Approve", "Ask for changes"], act: ["Go ahead", "Stop"] };

function field({ key, label, type, options, default: preset }) {
  const control = type === "choice"
    ? h("select", { name: key }, options.map((value) => h("option", { value, selected: value === preset }, value)))
    : h("input", type === "bool" ? { name: key, type: "checkbox", checked: /^(true|y|yes)$/i.test(preset) } : { name: key, value: preset });
  return h("label.field", null, label, control);
}

function controls(card, act) {
  const comment = h("input", { placeholder: "A comment, if you like", "aria-label": "Comment" });
  const button = (words, value, main) => h(`button.${main ? "main" : ""}`, { onclick: () => act("answer", { value, comment: comment.value }) }, words);
  if (CHOICES[card.kind]) return [comment, button(CHOICES[card.kind][0], "yes", true), button(CHOICES[card.kind][1], "no")];
  if (card.options.length) return [comment, card.options.map((option) => button(option, option))];
  const text = h("input", { type: card.kind === "secret" ? "password" : "text", autocomplete: "off", "aria-label": "Answer", required: true });
  const fields = card.fields.map(field);
  const submit = (event) => {
    event.preventDefault();
    const values = fields.map(({ control }) => [control.name, control.type === "checkbox" ? control.checked : control.value]);
    return act("answer", { value: text.value, values: Object.fromEntries(values) });
  };
  return h("form.answer", { onsubmit: submit }, fields.length ? fields : text, h("button.main", null, "Send"));
}

async function build(id, refresh) {
  const path = `/v1/cards/${id}`, card = await get(path);
  const act = async (action, body = {}) => {
    await (action ? send("POST", `${path}/${action}`, body) : send("DELETE", path));
    report(null);
    await refresh();
  };
  const dismiss = h("button", { onclick: () => act() }, "Dismiss");
  const tone = { success: "passed", error: "failed", info: "running" }[card.level] ?? "";
  return h(`details.card.ask.${tone}`, { open: !card.collapsed, id: `card-${id}` },
    h("summary", null, card.title, " ", pill(card.kind)),
    h("p.quiet", null, "From ", card.asker, card.run && [" (", runLink(card.run), ")"], card.waiting && [". It waits until ", when(card.expires)], "."),
    h("div.prose", null, markdown(card.tree, card.mermaid)),
    card.kind === "progress" && h("progress", { max: 100, value: card.percent }),
    card.kind === "review" && diff(card.content),
    card.kind === "artifact" && frame(id, card.title, (event) => send("POST", `${path}/events`, event)),
    card.destination && h("p.flag", null, "What you type goes to ", card.destination, "."),
    h("div.bar", null, card.answered
      ? ["Answered.", h("button", { onclick: () => act("undo") }, "Undo")]
      : [card.waiting && controls(card, act), dismiss]));
}

export async function show(main) {
  const list = h("div"), empty = h("p.card.quiet", null, "Nothing is waiting for you."), shown = new Map();
  let turn = Promise.resolve();

  // Only a card that has changed is built again, so that typing and frames go on.
  async function update() {
    const { cards } = await get("/v1/cards", { limit: 1000 });
    for (const [id, { element }] of shown) {
      if (!cards.some((card) => card.id === id) && shown.delete(id)) element.remove();
    }
    for (const { id, revision, answered } of cards) {
      const before = shown.get(id), state = `${revision} ${answered}`;
      const element = before?.state !== state && (await build(id, refresh).catch(() => null));
      if (!element) continue;
      before ? before.element.replaceWith(element) : list.append(element);
      shown.set(id, { state, element });
    }
    empty.hidden = cards.length > 0;
    return true;
  }
  const refresh = () => (turn = turn.then(update, update));

  fill(main, h("h1", null, "Inbox"), empty, list);
  await refresh();
  repeat(refresh);
}

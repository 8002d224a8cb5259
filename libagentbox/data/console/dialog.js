// A form over the page.

import { button, fill, h, messageOf } from "./dom.js";

/** @type {Map<string, string>} What was typed into a dialog that was then closed, by the text box that it was for. */
const drafts = new Map();

/** @param {Child} label @param {HTMLElement} control @param {Child} [help] */
export const labelled = (label, control, help) =>
  h("label.field", null, h("span", null, label), control, !!help && h("small", null, help));

/** @param {Child} label @param {HTMLInputElement} box */
export const ticked = (label, box) => h("label.tick", null, box, " ", label);

/**
 * If `act` fails, the form says why and keeps what was typed. What it returns is shown in place of the form; with
 * nothing, the dialog closes.
 * @param {string} title @param {Child} fields @param {string} verb @param {() => Promise<Child | void>} act
 */
export function askInDialog(title, fields, verb, act) {
  const fault = h("p.fault.passage", { role: "alert" });
  const submit = h("button.main", null, verb);
  const close = (/** @type {string} */ words) => button(words, () => dialog.close());
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    submit.disabled = true;
    fill(fault);
    try {
      const outcome = await act();
      drafts.clear();
      if (!outcome) return dialog.close();
      fill(form, h("div", { role: "status" }, outcome), h("div.bar", null, close("Close")));
      form.querySelector("button")?.focus();
    } catch (error) {
      fill(fault, messageOf(error));
      fault.scrollIntoView({ block: "nearest" });
      submit.disabled = false;
      submit.focus();
    }
  };
  const form = h("form", { onsubmit }, fields, fault, h("div.bar", null, submit, close("Not now")));
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, h("h2", null, title), form);
  for (const box of form.querySelectorAll("textarea")) {
    const key = `${title} ${box.name} ${box.value}`;
    box.value = drafts.get(key) ?? box.value;
    box.addEventListener("input", () => drafts.set(key, box.value));
  }
  document.body.append(dialog);
  dialog.showModal();
}

// The controls with which a card is answered.

import { labelled, ticked } from "./dialog.js";
import { button, h, visible } from "./dom.js";

/** @typedef {(answer: {value?: string, comment?: string, values?: Record<string, string | boolean>}) => unknown} Answer */

/** @type {Record<string, [string, string]>} */
const YES_AND_NO = { confirm: ["Yes", "No"], review: ["Approve", "Ask for changes"], act: ["Go ahead", "Stop"] };

/**
 * Unlike an input, it keeps the lines of what is pasted. Shift+Enter starts one, and Enter sends if `sends`.
 * @param {Attributes} attributes
 */
function textBox(attributes, sends = true) {
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (!sends || event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    box.form?.requestSubmit();
  };
  const box = h("textarea", { rows: 2, onkeydown, ...attributes });
  return box;
}

/** @param {CardField} field @returns {{key: string, element: HTMLElement, read: () => string | boolean}} */
function formField({ key, label, type, options, default: preset }) {
  if (type === "bool") {
    const box = h("input", { name: key, type: "checkbox", checked: /^(true|y|yes)$/i.test(preset) });
    return { key, element: ticked(label, box), read: () => box.checked };
  }
  if (type === "choice") {
    const select = h(
      "select",
      { name: key },
      options.map((option) => h("option", { selected: option === preset }, option)),
    );
    return { key, element: labelled(label, select), read: () => options[select.selectedIndex] };
  }
  const box = textBox({ name: key });
  box.value = preset;
  return { key, element: labelled(label, box), read: () => box.value };
}

/** A password field drops newlines, so a secret that has any goes into a masked box instead. */
function secretField() {
  const hidden = { autocomplete: "off", spellcheck: "false", "aria-label": "The secret" };
  const box = h("textarea.masked", { ...hidden, rows: 1, hidden: true });
  const several = h("input", { type: "checkbox", onchange: () => widen() });
  const widen = (added = "") => {
    box.value = line.value;
    box.setRangeText(added, line.selectionStart ?? 0, line.selectionEnd ?? 0, "end");
    line.hidden = several.checked = several.disabled = true;
    box.hidden = false;
    box.focus();
  };
  /** @param {Event} event @param {DataTransfer | null} data */
  const take = (event, data) => {
    const text = data?.getData("text/plain") ?? "";
    if (!/[\r\n]/.test(text.trim())) return;
    event.preventDefault();
    widen(text);
  };
  const line = h("input", {
    ...hidden,
    type: "password",
    onpaste: (event) => take(event, event.clipboardData),
    ondrop: (event) => take(event, event.dataTransfer),
  });
  return {
    elements: [line, box, ticked("It has several lines", several)],
    read: () => (box.hidden ? line.value : box.value),
  };
}

/** @param {Child} controls @param {() => unknown} submit */
function sendingForm(controls, submit) {
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    return submit();
  };
  return h("form.answer", { onsubmit }, controls, h("button.main", null, "Send"));
}

/** @param {Card} card @param {Answer} answer */
export function answerForm(card, answer) {
  if (card.kind === "form") {
    const fields = card.fields.map(formField);
    const values = () => Object.fromEntries(fields.map(({ key, read }) => [key, read()]));
    return sendingForm(
      fields.map((field) => field.element),
      () => answer({ values: values() }),
    );
  }
  if (card.kind === "secret") {
    const { elements, read } = secretField();
    return sendingForm(elements, () => answer({ value: read() }));
  }
  if (card.kind === "ask" && !card.options.length) {
    const box = textBox({ "aria-label": "Answer", required: true, placeholder: card.default && visible(card.default) });
    return sendingForm(box, () => answer({ value: box.value }));
  }
  const comment = textBox({ placeholder: "A comment, if you like", "aria-label": "Comment", rows: 1 }, false);
  /** @param {string} words @param {string} value @param {boolean} main */
  const choice = (words, value, main) =>
    button(words, () => answer({ value, comment: comment.value }), main ? "main" : "");
  const [yes, no] = YES_AND_NO[card.kind] ?? [];
  const choices = yes
    ? [choice(yes, "yes", true), choice(no, "no", false)]
    : card.options.map((option) => choice(option, option, option === card.default));
  return h("div.answer", null, comment, h("div.choices", null, choices));
}

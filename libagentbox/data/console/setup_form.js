// The manifest as a form, made from its schema.

import { button, code, h } from "./dom.js";

const FIRST_TABLES = ["verify", "egress", "box", "secrets", "workspace"];
/** Each of their items is a script, which may have several lines. */
const SCRIPTS = ["verify.commands", "verify.setup"];

/** @param {Schema} schema */
const isTable = (schema) => schema.type === "object";
/** @param {Schema} schema @returns {boolean} */
const isShown = (schema) =>
  isTable(schema)
    ? [...Object.values(schema.properties ?? {}), schema.additionalProperties || {}].some(isShown)
    : !!schema.description;
/** @param {string[]} path */
export const keyText = (path) => path.map((part) => (/^[\w-]+$/.test(part) ? part : JSON.stringify(part))).join(".");
/** Whether a line of its own would not give it back as it is. @param {unknown} value */
const needsBox = (value) => typeof value === "string" && (/[\r\n]/.test(value) || value !== value.trim() || !value);

/**
 * What was typed, as the type that the key takes. If it is not of that type, the server says so.
 * @param {Schema} schema @param {string} text
 * @returns {unknown}
 */
function parsed(schema, text) {
  if (!text.trim()) return null;
  if (schema.type === "array")
    return text
      .split("\n")
      .map((line) => parsed(schema.items ?? {}, line))
      .filter((item) => item !== null);
  if (schema.type === "boolean") return text === "true";
  const numeric = schema.type === "integer" || schema.type === "number";
  return numeric && Number.isFinite(Number(text)) ? Number(text) : text.trim();
}

/**
 * A box for each item. One that is not typed in stays exactly as it was.
 * @param {Attributes} first The first box's attributes. @param {string[]} given @param {(value: unknown) => unknown} change
 */
function boxes(first, given, change) {
  /** @type {(string | null)[]} */
  const items = given.length ? [...given] : [null];
  const boxAt = (/** @type {number} */ at) => {
    const oninput = () => {
      items[at] = box.value.trim() ? box.value : null;
      const left = items.filter((item) => item !== null);
      return change(left.length ? left : null);
    };
    const box = h("textarea", {
      ...(at ? { "aria-label": `${first.id}, item ${at + 1}` } : first),
      spellcheck: "false",
      oninput,
    });
    box.value = items[at] ?? "";
    return box;
  };
  const list = h(
    "div.boxes",
    null,
    items.map((_, at) => boxAt(at)),
  );
  return [list, button("Add another", () => list.appendChild(boxAt(items.push(null) - 1)).focus())];
}

/** @param {Attributes} common @param {Schema} leaf @param {Loose} value @param {(value: unknown) => unknown} change */
function control(common, leaf, value, change) {
  if (leaf.type === "array" && (SCRIPTS.includes(String(common.id)) || [value].flat().some(needsBox))) {
    return boxes(common, [value ?? []].flat(), change);
  }
  const exact = needsBox(value) && value !== "";
  const attributes = { ...common, oninput: () => change(exact ? input.value || null : parsed(leaf, input.value)) };
  const choices = leaf.enum ?? (leaf.type === "boolean" && ["true", "false"]);
  const unset = `not set${"default" in leaf ? ` (${leaf.default})` : ""}`;
  const input = choices
    ? h(
        "select",
        attributes,
        h("option", { value: "" }, unset),
        choices.map((each) => h("option", null, each)),
      )
    : h(leaf.type === "array" || exact ? "textarea" : "input", {
        ...attributes,
        placeholder: leaf.type === "array" ? "One on each line" : leaf.default,
        spellcheck: "false",
      });
  input.value = [value ?? ""].flat().join("\n");
  return input;
}

/**
 * A field's id is its key, and that with ":fault" is where its error goes.
 * @param {Schema} schema @param {Loose} all The values. @param {(path: string[], value: unknown) => unknown} change
 * @param {string[]} [open] The tables to start unfolded.
 */
export function manifestForm(schema, all, change, open = FIRST_TABLES.slice(0, 2)) {
  /** @param {string[]} path @param {Schema} leaf @param {Loose} value */
  function field(path, leaf, value) {
    const id = keyText(path);
    const help = (leaf.description ?? "")
      .replace(/\[(.*?)\]\(.*?\)/g, "$1")
      .split("`")
      .map((part, at) => (at % 2 ? code(part) : part));
    return h(
      "div.field",
      null,
      h("label", { for: id }, path.at(-1)),
      control({ id, "aria-describedby": `${id}:help ${id}:fault` }, leaf, value, (typed) => change(path, typed)),
      h("small", { id: `${id}:help` }, help),
      h("small.fault", { id: `${id}:fault` }),
    );
  }

  /** @param {string[]} path @param {Schema} part @param {Loose} [value] @returns {HTMLElement} */
  function member(path, part, value) {
    return isTable(part)
      ? h("fieldset", null, h("legend", null, path.at(-1)), members(path, part, value))
      : field(path, part, value);
  }

  /** @param {string[]} path @param {Schema} table @param {Loose} values @returns {Child} */
  function members(path, table, values) {
    const known = Object.entries(table.properties ?? {}).filter(([, part]) => isShown(part));
    known.sort(([, a], [, b]) => Number(isTable(a)) - Number(isTable(b)));
    const parts = known.map(([name, part]) => member([...path, name], part, values?.[name]));
    const other = table.additionalProperties;
    if (!other) return parts;
    const names = new Set(Object.keys(values ?? {}));
    const named = h(
      "div",
      null,
      [...names].map((name) => member([...path, name], other, values[name])),
    );
    const name = h("input", { placeholder: "Name", "aria-label": `A new name in ${keyText(path)}` });
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      const typed = name.value.trim();
      if (!typed || names.has(typed)) return;
      names.add(typed);
      name.value = "";
      /** @type {HTMLElement | null} */ (
        named.appendChild(member([...path, typed], other)).querySelector("input, select, textarea")
      )?.focus();
    };
    return [parts, named, h("form.bar", { onsubmit }, name, h("button", null, "Add"))];
  }

  const rank = (/** @type {string} */ name) =>
    FIRST_TABLES.includes(name) ? FIRST_TABLES.indexOf(name) : FIRST_TABLES.length;
  const tables = Object.entries(schema.properties ?? {})
    .filter(([, table]) => isShown(table))
    .sort(([a], [b]) => rank(a) - rank(b));
  return tables.map(([name, table]) =>
    h(
      "details.card",
      { open: open.includes(name), "data-table": name },
      h("summary", null, name),
      members([name], table, all[name]),
    ),
  );
}

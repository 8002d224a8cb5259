// The manifest as a form, made from its schema.

import { card, diff, fill, get, h, report, send } from "./dom.js";

const FIRST = ["verify", "egress", "box", "secrets", "workspace"];
const isTable = (schema) => schema.type === "object";
const isShown = (schema) => (isTable(schema) ? [...Object.values(schema.properties ?? {}), schema.additionalProperties || {}].some(isShown) : !!schema.description);
const keyText = (path) => path.map((part) => (/^[\w-]+$/.test(part) ? part : JSON.stringify(part))).join(".");

// What was typed, as the type that the key takes. If it is not of that type, the server says so.
function parsed(schema, text) {
  if (!text.trim()) return null;
  if (schema.type === "array") return text.split("\n").map((line) => parsed(schema.items, line)).filter((item) => item !== null);
  if (schema.type === "boolean") return text === "true";
  return ["integer", "number"].includes(schema.type) && Number.isFinite(+text) ? +text : text.trim();
}

export async function show(main) {
  const schema = await get("/v1/manifest/schema");
  const changes = new Map(), fields = new Map();
  const preview = () => send("POST", "/v1/manifest/preview", { changes: [...changes.values()] });
  let edit = await preview(), asked = 0;
  const shown = h("div"), said = h("p", { role: "status" });
  const save = h("button.main", { onclick: store }, "Save");

  function render() {
    const left = new Set(edit.findings.filter((finding) => finding.severity === "error").map((finding) => finding.message));
    save.disabled = !edit.diff || left.size > 0;
    for (const [key, { input, fault }] of fields) {
      const own = [...left].find((message) => message.startsWith(`${key}: `));
      input.setAttribute("aria-invalid", !!own);
      fill(fault, own?.slice(key.length + 2));
    }
    fill(shown, edit.diff ? diff(edit.diff) : h("p.quiet", null, "Nothing has changed."), [...left].map((message) => h("p.fault", null, message)));
  }

  async function change(path, value) {
    changes.set(keyText(path), { path, value });
    save.disabled = true;
    const turn = ++asked, next = await preview();
    if (turn !== asked) return;
    edit = next;
    report(null);
    fill(said);
    render();
  }

  async function store() {
    await send("PUT", "/v1/manifest", { changes: [...changes.values()], before: edit.before });
    changes.clear();
    edit = await preview();
    render();
    fill(said, "Saved.");
  }

  function field(path, leaf, value) {
    const id = keyText(path), choices = leaf.enum ?? (leaf.type === "boolean" && ["true", "false"]);
    const common = { id, "aria-describedby": `${id}:help`, oninput: () => change(path, parsed(leaf, input.value)) };
    const input = choices
      ? h("select", common, h("option", { value: "" }, `not set${"default" in leaf ? ` (${leaf.default})` : ""}`), choices.map((each) => h("option", null, each)))
      : h(leaf.type === "array" ? "textarea" : "input", { ...common, placeholder: leaf.type === "array" ? "One on each line" : leaf.default, spellcheck: "false" });
    input.value = [value ?? ""].flat().join("\n");
    const fault = h("small.fault");
    fields.set(id, { input, fault });
    const help = leaf.description.replace(/\[(.*?)\]\(.*?\)/g, "$1").split("`").map((part, n) => (n % 2 ? h("code", null, part) : part));
    return h("div.field", null, h("label", { for: id }, path.at(-1)), input, h("small", { id: `${id}:help` }, help), fault);
  }

  function member(path, part, value) {
    return isTable(part) ? h("fieldset", null, h("legend", null, path.at(-1)), members(path, part, value)) : field(path, part, value);
  }

  function members(path, table, values) {
    const known = Object.entries(table.properties ?? {}).filter(([, part]) => isShown(part)).sort(([, a], [, b]) => isTable(a) - isTable(b));
    const parts = known.map(([name, part]) => member([...path, name], part, values?.[name]));
    const other = table.additionalProperties;
    if (!other) return parts;
    const names = new Set(Object.keys(values ?? {}));
    const named = h("div", null, [...names].map((name) => member([...path, name], other, values[name])));
    const name = h("input", { placeholder: "Name", "aria-label": `A new name in ${keyText(path)}` });
    function add(event) {
      event.preventDefault();
      const typed = name.value.trim();
      if (!typed || names.has(typed)) return;
      names.add(typed);
      name.value = "";
      named.appendChild(member([...path, typed], other)).querySelector("input, select, textarea").focus();
    }
    return [parts, named, h("form.bar", { onsubmit: add }, name, h("button", null, "Add"))];
  }

  const rank = (name) => (FIRST.includes(name) ? FIRST.indexOf(name) : FIRST.length);
  const tables = Object.entries(schema.properties).filter(([, table]) => isShown(table)).sort(([a], [b]) => rank(a) - rank(b));
  fill(main,
    h("h1", null, "Set up"),
    h("p.quiet", null, h("code", null, edit.file), " keeps its comments. You trust what you add here."),
    h("div.setup", null,
      h("div", null, tables.map(([name, table]) =>
        h("details.card", { open: rank(name) < 2 }, h("summary", null, name), members([name], table, edit.values[name])))),
      h("aside", null, card("Changes", shown, h("p", null, save), said))));
  render();
}

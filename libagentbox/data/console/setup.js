// Editing the manifest: what would change, and saving it without undoing anyone's edit.

import { get, repeat, send } from "./api.js";
import { button, card, code, fill, h, plainDiff, quiet, refill, report } from "./dom.js";
import { setTitle } from "./open_cards.js";
import { keyText, manifestForm } from "./setup_form.js";

/** @typedef {{path: string[], value: unknown, was: string}} Change `was` is the file's value that it replaces, as JSON. */

/** @param {Change[]} changes @returns {Promise<ManifestEdit>} */
const preview = (changes) => send("POST", "/v1/manifest/preview", { changes });

/** @param {Loose} values @param {string[]} path */
const jsonAt = (values, path) => JSON.stringify(path.reduce((table, name) => table?.[name], values) ?? null);

class Editor {
  #schema;
  /** The file as the form shows it, without the changes. */
  #base;
  /** @type {Map<string, Change>} */
  #changes = new Map();
  /** @type {Promise<unknown>} */
  #turn = Promise.resolve();
  #form = h("div");
  #shown = h("div");
  #said = h("div", { role: "status" });
  #save = button("Save", () => this.#inTurn(() => this.#store()), "main");
  element = h(
    "div.setup",
    null,
    this.#form,
    h("aside", null, card("Changes", this.#shown, h("p", null, this.#save), this.#said)),
  );

  /** @param {Schema} schema @param {ManifestEdit} base */
  constructor(schema, base) {
    this.#schema = schema;
    this.#base = base;
    this.#showForm();
    this.#showEdit(base);
    addEventListener("beforeunload", (event) => this.#save.disabled || event.preventDefault());
  }

  /** @param {() => Promise<unknown>} work */
  #inTurn(work) {
    this.#turn = this.#turn.then(work, work);
    return this.#turn;
  }

  /** Takes up what has been done to the file elsewhere. */
  async followFile() {
    await this.#inTurn(async () => (await this.#rebase()) && this.#preview());
  }

  /** Returns whether the file had changed. */
  async #rebase() {
    const now = await preview([]);
    const [changed, trusts] = [
      now.before !== this.#base.before,
      String(now.untrusted) !== String(this.#base.untrusted),
    ];
    this.#base = now;
    if (changed) {
      this.#showForm();
      fill(this.#said, "The file has been changed elsewhere, and the form now shows that.");
    }
    return changed || trusts;
  }

  #showForm() {
    const { file, syntax_error: broken } = this.#base;
    if (broken) {
      return fill(
        this.#form,
        card(
          "The manifest is not valid TOML",
          h("pre.fault", null, `${file}, ${broken}`),
          h("p", null, "Mend that line in an editor. The form appears once you have saved the file."),
        ),
      );
    }
    const values = structuredClone(this.#base.values);
    for (const { path, value } of this.#changes.values()) {
      const table = path
        .slice(0, -1)
        .reduce((above, name) => Object.assign(above, { [name]: { ...above[name] } })[name], values);
      table[path[path.length - 1]] = value;
    }
    const tables = [...this.#form.querySelectorAll("details")];
    const open = tables.length ? tables.filter((each) => each.open).map((each) => each.dataset.table ?? "") : undefined;
    const focused = document.activeElement?.id ?? "";
    fill(
      this.#form,
      manifestForm(this.#schema, values, (path, value) => this.#change(path, value), open),
    );
    document.getElementById(focused)?.focus();
  }

  /** @param {string[]} path @param {unknown} value */
  #change(path, value) {
    const was = this.#changes.get(keyText(path))?.was ?? jsonAt(this.#base.values, path);
    const change = { path, value, was };
    this.#changes.set(keyText(path), change);
    this.#save.disabled = true;
    fill(this.#said);
    // A later key may have been typed by its turn.
    return this.#inTurn(async () => this.#changes.get(keyText(path)) === change && this.#preview());
  }

  async #preview() {
    this.#showEdit(this.#base.syntax_error ? this.#base : await preview([...this.#changes.values()]));
    report(null);
  }

  /** The changes whose keys have since been given another value elsewhere. */
  #conflicts() {
    if (this.#base.syntax_error) return [];
    return [...this.#changes.values()].filter(
      ({ path, value, was }) => ![was, JSON.stringify(value)].includes(jsonAt(this.#base.values, path)),
    );
  }

  /** @param {Change} change */
  #conflict(change) {
    const key = keyText(change.path);
    const theirs = jsonAt(this.#base.values, change.path);
    /** @param {boolean} mine */
    const settle = (mine) => () => {
      if (mine) change.was = theirs;
      else this.#changes.delete(key);
      this.#showForm();
      return this.#inTurn(() => this.#preview());
    };
    return h(
      "div",
      null,
      h(
        "p.fault",
        null,
        code(key),
        " has meanwhile been ",
        theirs === "null" ? "removed" : ["set to ", code(theirs)],
        " elsewhere.",
      ),
      h("div.bar", null, button("Keep that", settle(false)), button("Replace it with mine", settle(true))),
    );
  }

  /** @param {ManifestEdit} edit */
  #showEdit({ diff, findings }) {
    const errors = [...new Set(findings.filter(({ severity }) => severity === "error").map(({ message }) => message))];
    const conflicts = this.#conflicts();
    this.#save.disabled = !diff || errors.length > 0 || conflicts.length > 0;
    for (const fault of this.#form.querySelectorAll(".field > .fault")) {
      const key = fault.id.slice(0, -":fault".length);
      const own = errors.find((message) => message.startsWith(`${key}: `));
      document.getElementById(key)?.setAttribute("aria-invalid", String(!!own));
      fill(fault, own?.slice(key.length + 2));
    }
    const { untrusted } = this.#base;
    refill(
      this.#shown,
      diff ? plainDiff(diff) : quiet("Nothing has changed."),
      errors.map((message) => h("p.fault", null, message)),
      conflicts.map((change) => this.#conflict(change)),
      untrusted.length > 0 && [
        h(
          "p.flag",
          null,
          "Runs will be refused, since this manifest asks for more than you have trusted. If you agree to all of this, run ",
          code("abx trust"),
          ":",
        ),
        h("pre", null, untrusted.join("\n")),
      ],
    );
  }

  async #store() {
    // What is saved is what was shown.
    if (await this.#rebase()) return this.#preview();
    const changes = [...this.#changes.values()];
    await send("PUT", "/v1/manifest", { changes, before: this.#base.before });
    this.#base = await preview([]);
    for (const saved of changes) {
      const later = this.#changes.get(keyText(saved.path));
      if (later === saved) this.#changes.delete(keyText(saved.path));
      else if (later) later.was = JSON.stringify(saved.value);
    }
    await this.#preview();
    fill(
      this.#said,
      this.#base.untrusted.length
        ? h("strong.flag", null, "The file was written, but it is not trusted yet.")
        : "Saved.",
    );
  }
}

/** @param {HTMLElement} main */
export async function show(main) {
  const [schema, base] = await Promise.all([get("/v1/manifest/schema"), preview([])]);
  const editor = new Editor(schema, base);
  setTitle("Set up");
  fill(
    main,
    h("h1", null, "Set up"),
    quiet(code(base.file), " keeps its comments. You trust what you add here."),
    editor.element,
  );
  repeat(() => editor.followFile());
}

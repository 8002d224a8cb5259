// Runs first in the frame of an agent's page. It stands in for what a page with no origin lacks.

{
  const MAX_UNASKED_DIALOGS = 3;
  const MAX_STORED = 1 << 20;

  window.emit = (name, data) => parent.postMessage({ name: String(name), data }, "*");
  for (const name of ["RTCPeerConnection", "webkitRTCPeerConnection"]) Reflect.deleteProperty(window, name);

  // A dialog holds up the whole console, so a page gets only a few that no one has clicked for.
  let unasked = 0;
  for (const name of ["alert", "confirm", "prompt", "print"]) {
    const own = Reflect.get(window, name).bind(window);
    /** @param {unknown[]} given */
    const limited = (...given) =>
      navigator.userActivation.isActive || unasked++ < MAX_UNASKED_DIALOGS ? own(...given) : null;
    Reflect.set(window, name, limited);
  }

  /** @param {Map<string, string>} items @param {(json: string) => void} keep */
  const storage = (items, keep) => {
    const changed = () => keep(JSON.stringify(Object.fromEntries(items)));
    const methods = {
      get length() {
        return items.size;
      },
      key: (/** @type {number} */ at) => [...items.keys()][at] ?? null,
      getItem: (/** @type {unknown} */ key) => items.get(String(key)) ?? null,
      setItem(/** @type {unknown} */ key, /** @type {unknown} */ value) {
        if (JSON.stringify([...new Map(items).set(String(key), String(value))]).length > MAX_STORED) {
          throw new DOMException("An artifact can store 1 MiB.", "QuotaExceededError");
        }
        items.set(String(key), String(value));
        changed();
      },
      removeItem(/** @type {unknown} */ key) {
        items.delete(String(key));
        changed();
      },
      clear() {
        items.clear();
        changed();
      },
    };
    return new Proxy(
      {},
      {
        get: (_, key) => (key in methods ? Reflect.get(methods, key) : items.get(String(key))),
        set: (_, key, value) => methods.setItem(key, value) ?? true,
        deleteProperty: (_, key) => methods.removeItem(key) ?? true,
        has: (_, key) => key in methods || items.has(String(key)),
        ownKeys: () => [...items.keys()],
        getOwnPropertyDescriptor: (_, key) =>
          items.has(String(key))
            ? { value: items.get(String(key)), enumerable: true, configurable: true, writable: true }
            : undefined,
      },
    );
  };
  /** @returns {Record<string, string>} */
  const storedBefore = () => {
    try {
      return JSON.parse(window.name);
    } catch {
      return {};
    }
  };
  const lasting = storage(new Map(Object.entries(storedBefore())), (stored) => parent.postMessage({ stored }, "*"));
  Object.defineProperty(window, "localStorage", { value: lasting });
  Object.defineProperty(window, "sessionStorage", { value: storage(new Map(), () => {}) });

  // A form can go nowhere, so one that its page leaves alone goes to the agent.
  /** @param {HTMLFormElement} form @param {HTMLElement | null} [submitter] */
  const emitForm = (form, submitter) => {
    const data = new FormData(form, submitter);
    const values = (/** @type {string} */ key) =>
      data.getAll(key).map((value) => (typeof value === "string" ? value : value.name));
    emit(
      "submit",
      Object.fromEntries([...data.keys()].map((key) => [key, values(key).length > 1 ? values(key) : values(key)[0]])),
    );
  };
  HTMLFormElement.prototype.submit = function () {
    emitForm(this);
  };
  addEventListener("submit", (event) => {
    const { target: form, submitter } = event;
    if (event.defaultPrevented || !(form instanceof HTMLFormElement) || form.method === "dialog") return;
    event.preventDefault();
    emitForm(form, submitter);
  });

  // The files of the workspace that the page names came with it.
  addEventListener(
    "error",
    ({ target }) => {
      const images = new Map(Object.entries(window.agentboxImages ?? {}));
      const source = target instanceof HTMLImageElement && images.get(target.getAttribute("src") ?? "");
      if (source) target.src = source;
    },
    true,
  );
}

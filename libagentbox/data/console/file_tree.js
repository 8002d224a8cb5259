// Changed files by their folders.

import { h } from "./dom.js";

/** @typedef {{folders: Map<string, Folder>, files: HTMLElement[]}} Folder */

/** @param {Folder} folder @returns {HTMLElement} */
function branchOf({ folders, files }) {
  const inner = [...folders].map(([first, below]) => {
    let [name, folder] = [first, below];
    // A folder that holds only another shares its line.
    while (folder.files.length === 0 && folder.folders.size === 1) {
      const [[next, only]] = folder.folders;
      [name, folder] = [`${name}/${next}`, only];
    }
    return h("li", null, h("details", { open: true }, h("summary", null, `${name}/`), branchOf(folder)));
  });
  return h("ul", null, inner, files);
}

/** @param {{path: string, entry: HTMLElement}[]} files Each entry is an item of a list. */
export function fileTree(files) {
  /** @type {Folder} */
  const root = { folders: new Map(), files: [] };
  for (const { path, entry } of files) {
    let folder = root;
    for (const name of path.split("/").slice(0, -1)) {
      const below = folder.folders.get(name) ?? { folders: new Map(), files: [] };
      folder.folders.set(name, below);
      folder = below;
    }
    folder.files.push(entry);
  }
  return branchOf(root);
}

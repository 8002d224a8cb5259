// A card's Markdown, from the tree that the server made of it.

import { chart } from "./chart.js";
import { h } from "./dom.js";
import { diagram } from "./frames.js";

/** @param {Prose} node @returns {string} */
const plain = (node) => (typeof node === "string" ? node : node.children.map(plain).join(""));

/** @param {Prose[]} nodes @param {boolean} draws Whether diagrams can be drawn. @returns {Child} */
export function markdown(nodes, draws) {
  return nodes.map((node) => {
    if (typeof node === "string") return node;
    const { tag, language, href, src, why } = node;
    if (language === "chart") return chart(plain(node));
    if (language === "mermaid" && draws) return diagram(plain(node));
    if (tag === "img")
      return src
        ? h("img", { src, alt: plain(node) })
        : h("span.missing", null, plain(node), " (not shown: ", why, ")");
    const element = h(
      tag,
      href ? { href, title: href, target: "_blank", rel: "noopener noreferrer" } : null,
      markdown(node.children, draws),
    );
    return tag === "table" ? h("div.wide", { tabindex: 0 }, element) : element;
  });
}

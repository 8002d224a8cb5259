// A card's Markdown, from the tree that the server made of it, and the frames that hold agents' pages.

import { guarded, h, passTo, report } from "./dom.js";

// A frame that can only speak to `hear`, and is removed if it goes anywhere.
export function frame(name, title, hear, greet) {
  let loads = 0;
  const place = h("span");
  const element = h("iframe", {
    sandbox: "allow-scripts", allow: "", referrerpolicy: "no-referrer", title,
    onload: () => (loads++ ? element.replaceWith(h("p.fault", null, "The page tried to leave, and was closed.")) : greet?.(element.contentWindow)),
  });
  addEventListener("message", guarded(async ({ source, data }) => {
    if (source && source === element.contentWindow && typeof data?.name === "string") await hear(data, element);
  }));
  // It joins the page only with its address, so that its first load is the only one.
  passTo(`/frames/${name}`).then((src) => place.replaceWith(Object.assign(element, { src })), report);
  return place;
}

function chart(text) {
  const rows = text.split("\n").filter((line) => line.trim()).map((line) => /^(.*)[:,]\s*(\d+(?:\.\d+)?)\s*$/.exec(line));
  if (!rows.length || rows.length > 200 || rows.includes(null)) return h("pre", null, text);
  const most = Math.max(...rows.map((row) => Number(row[2]))) || 1;
  return h("div.chart.running", null, rows.map(([, label, value]) => {
    const bar = h("i");
    bar.style.width = `${(100 * value) / most}%`;
    return [h("span", null, label), bar, h("span", null, value)];
  }));
}

const plain = (node) => node.children?.map(plain).join("") ?? node;

function diagram(text) {
  const fit = ({ data }, element) => (element.height = Math.min(Number(data) || 300, 2000));
  return frame("mermaid", "A diagram", fit, (inside) => inside.postMessage(text, "*"));
}

export function markdown(nodes, mermaid) {
  return nodes.map((node) => {
    if (!node.tag) return node;
    if (node.language === "chart") return chart(plain(node));
    if (node.language === "mermaid" && mermaid) return diagram(plain(node));
    if (node.tag === "img") {
      return node.src ? h("img", { src: node.src, alt: plain(node) }) : h("span.missing", null, plain(node), " (not shown: ", node.why, ")");
    }
    const link = node.href && { href: node.href, title: node.href, target: "_blank", rel: "noopener noreferrer" };
    return h(node.tag, link, markdown(node.children, mermaid));
  });
}

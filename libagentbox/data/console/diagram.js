// Draws a Mermaid diagram in its frame, whose name is the diagram's text.

document.body.style.cssText = "margin: 0.5rem; text-align: center";
mermaid.render("diagram", window.name).then(
  ({ svg }) => {
    document.body.innerHTML = svg;
  },
  (error) => {
    document.body.textContent = error.message;
  },
);

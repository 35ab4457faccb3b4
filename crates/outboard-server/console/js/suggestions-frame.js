// Runs inside the frame of the Search Suggestions, and shows the HTML that the console sends it.
// It is not a module, since a page with no origin cannot load one from this server.

addEventListener("message", ({ source, data }) => {
  if (source !== parent) return;
  const { head, body } = new DOMParser().parseFromString(data, "text/html");
  const content = document.createElement("div");
  for (const part of [head, body]) {
    // These can navigate or open a connection in ways that the frame's policy does not cover.
    for (const element of part.querySelectorAll("meta, link, iframe, object, embed")) element.remove();
    content.append(...part.childNodes);
  }
  for (const link of content.querySelectorAll("a, area")) {
    if (!/^https?:\/\//i.test(link.getAttribute("href") ?? "")) link.removeAttribute("href");
    link.setAttribute("target", "_blank");
    link.setAttribute("rel", "noopener noreferrer");
  }
  document.body.replaceChildren(content);
});

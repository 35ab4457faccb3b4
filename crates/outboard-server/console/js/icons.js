// Line icons on a grid of 20.

const SVG = "http://www.w3.org/2000/svg";

const PATHS = {
  agents: "M10 3l7 3.5-7 3.5-7-3.5zM3 10l7 3.5 7-3.5M3 13.5l7 3.5 7-3.5",
  alert: "M10 3l7.5 13.5h-15zM10 8.5v3.2M10 14.1v.1",
  attach: "M15.5 9.5l-5.6 5.6a3.4 3.4 0 01-4.8-4.8l6.3-6.3a2.3 2.3 0 013.2 3.2l-6.2 6.2a1.1 1.1 0 01-1.6-1.6l5.4-5.4",
  chart: "M4 16.5v-6M10 16.5v-13M16 16.5v-9",
  check: "M4.5 10.5l3.5 3.5 7.5-8",
  chevron: "M8 5l5 5-5 5",
  close: "M5 5l10 10M15 5L5 15",
  cloud: "M6 15.5a3.5 3.5 0 01-.6-6.95 4.75 4.75 0 019.3.5 3.25 3.25 0 01-.45 6.45z",
  code: "M7 6l-4 4 4 4M13 6l4 4-4 4",
  download: "M10 3.5v9M6 9l4 4 4-4M4 16.5h12",
  edit: "M4 16l.8-3.4 8.6-8.6 2.6 2.6-8.6 8.6zM11.8 5.6l2.6 2.6",
  file: "M11.5 2.5H5v15h10V6zM11.5 2.5V6H15",
  filter: "M3.5 5.5h13M6 10h8M8.5 14.5h3",
  fork: "M6 3v14M6 12c0-4 8-2 8-6V3",
  function: "M11 2.5L4.5 11H10l-1 6.5L15.5 9H10z",
  globe: "M10 3a7 7 0 100 14 7 7 0 000-14zM3 10h14M10 3c-3.8 4-3.8 10 0 14 3.8-4 3.8-10 0-14",
  image: "M3 4h14v12H3zM3 13.5l4-4 4 4 2-2 4 4M13 7.5v.1",
  key: "M7 9.5a3.5 3.5 0 100 7 3.5 3.5 0 000-7zM9.5 10.5L16 4M13.5 6.5l2.5 2.5",
  leave: "M8 3.5H4v13h4M8.5 10H17M13.5 6.5L17 10l-3.5 3.5",
  menu: "M3.5 5.5h13M3.5 10h13M3.5 14.5h13",
  minus: "M5 10h10",
  pause: "M7.5 5v10M12.5 5v10",
  play: "M6.5 4.5l9 5.5-9 5.5z",
  plus: "M10 4v12M4 10h12",
  retry: "M16 10a6 6 0 11-2-4.5L16 7.5M16 3.5v4h-4",
  search: "M9 3.5a5.5 5.5 0 100 11 5.5 5.5 0 000-11zM13 13l4 4",
  send: "M10 16V4M5 9l5-5 5 5",
  stop: "M6 6h8v8H6z",
  trash: "M3.5 5.5h13M8 5.5V3h4v2.5M5.5 5.5l.7 11.5h7.6l.7-11.5",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  const [svg, path] = [document.createElementNS(SVG, "svg"), document.createElementNS(SVG, "path")];
  svg.setAttribute("class", `icon icon-${name}`);
  svg.setAttribute("viewBox", "0 0 20 20");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", PATHS[name]);
  svg.append(path);
  return svg;
}

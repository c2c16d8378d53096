import { h } from "./view.js";

const RING = "M10 3a7 7 0 1 0 0 14 7 7 0 0 0 0-14z";

/** Each is an outline on a grid of 20, then perhaps a filled shape. */
const ICONS = {
  half: [RING, "M10 3a7 7 0 0 0 0 14z"],
  whole: [RING, RING],
  void: [`${RING}M5.2 14.8l9.6-9.6`],
  ring: [RING],
  parked: [`${RING}M8.2 7.5v5M11.8 7.5v5`],
  good: [`${RING}M7 10.2l2.1 2.1L13 8`],
  alert: ["M10 3l7.5 13.5h-15zM10 8.5v3.3M10 14.2v.1"],
  pulse: ["M2.5 10.5h3l2.5-6.5 4 12 2.5-5.5h3"],
  log: ["M3.5 5h13M3.5 10h13M3.5 15h8"],
  group: ["M2.5 10h5M7.5 10c4 0 2-5.5 6-5.5h4M7.5 10h10M7.5 10c4 0 2 5.5 6 5.5h4"],
  send: ["M17 3L3 8.5l5.7 2.8L11.5 17zM17 3l-8.3 8.3"],
  key: ["M6.5 10a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7zM9 11l7.5-7.5M13.5 6.5l2.5 2.5"],
  layers: ["M10 3l7.5 4-7.5 4-7.5-4zM2.5 10.2l7.5 4 7.5-4M2.5 13.4l7.5 4 7.5-4"],
  play: ["M6 3.8v12.4L16 10z"],
  search: ["M9 3.5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11zM13 13l4 4"],
  code: ["M7 6l-4 4 4 4M13 6l4 4-4 4"],
  moon: ["M16.5 12A7 7 0 0 1 8 3.5 7 7 0 1 0 16.5 12z"],
  exit: ["M8 3.5H4v13h4M8.5 10H17M14 7l3 3-3 3"],
  copy: ["M7.5 7.5h9v9h-9zM12.5 4.5v-1h-9v9h1"],
  next: ["M8 5l5 5-5 5"],
  inbox: ["M3 11l2.5-7h9L17 11v5H3zM3 11h4l1 2h4l1-2h4"],
};

/** @typedef {keyof typeof ICONS} IconName */

/** @param {IconName} name */
export function icon(name) {
  const [outline, filled] = ICONS[name];
  return h(
    "svg.icon",
    { viewBox: "0 0 20 20", "aria-hidden": "true" },
    h("path", { d: outline }),
    filled && h("path.filled", { d: filled }),
  );
}

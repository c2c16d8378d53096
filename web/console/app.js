// The frame around every page, and the map from addresses to pages.
import { icon } from "./icons.js";
import { Page } from "./page.js";
import { groupPage, groupsPage } from "./pages/groups.js";
import { overviewPage } from "./pages/overview.js";
import { playgroundPage } from "./pages/playground.js";
import { producerPage, producersPage } from "./pages/producers.js";
import { signInPage } from "./pages/sign-in.js";
import { tokensPage } from "./pages/tokens.js";
import { topicPage, topicsPage } from "./pages/topics.js";
import { transactionPage } from "./pages/transaction.js";
import { transactionsPage } from "./pages/transactions.js";
import { empty, go, link, notice, VERBATIM } from "./parts.js";
import { sample, SAMPLE_EVERY } from "./pulse.js";
import { hasStatus, href, session, signOut } from "./session.js";
import { h, render } from "./view.js";

/**
 * @import { View } from "./view.js"
 * @typedef {(page: Page, ...names: string[]) => () => View} Opener
 * @typedef {{ name: string, mark: import("./icons.js").IconName, routes: Record<string, Opener> }} Section
 */

/** @type {Section[]} The first route is the section's own. A `*` is a name. */
const SECTIONS = [
  { name: "Overview", mark: "pulse", routes: { "/": (page) => overviewPage(page, stats) } },
  { name: "Transactions", mark: "half", routes: { "/tx": transactionsPage, "/tx/*": transactionPage } },
  { name: "Topics", mark: "log", routes: { "/topics": topicsPage, "/topics/*": topicPage } },
  { name: "Groups", mark: "group", routes: { "/groups": groupsPage, "/topics/*/groups/*": groupPage } },
  { name: "Producers", mark: "send", routes: { "/producers": producersPage, "/producers/*": producerPage } },
  { name: "Tokens", mark: "key", routes: { "/tokens": tokensPage } },
  { name: "Playground", mark: "play", routes: { "/playground": playgroundPage } },
];

const THEME = "halfway.theme";
const root = /** @type {HTMLElement} */ (document.getElementById("app"));
const shell = new Page(redraw);
const stats = shell.load(sample, SAMPLE_EVERY);
let frame = 0;
/** @type {{ path: string, page: Page, view: () => View, section?: Section } | undefined} */
let current;

/** @param {string} path @param {Page} page */
function open(path, page) {
  for (const section of SECTIONS) {
    for (const [pattern, opener] of Object.entries(section.routes)) {
      const names = path.match(`^${pattern.replaceAll("*", "([A-Za-z0-9][\\w.-]*)")}/?$`)?.slice(1);
      if (names) return { section, title: [...names.toReversed(), section.name].join(" · "), view: opener(page, ...names) };
    }
  }
  return {
    title: "No such page",
    view: () => empty("search", "No such page", "The link may be cut short.", link("#/", "Go to the overview")),
  };
}

function navigate() {
  const [, path, search] = /** @type {string[]} */ (location.hash.match(/^#?([^?]*)\??(.*)$/s));
  const page = new Page(redraw, Object.fromEntries([...new URLSearchParams(search)].filter(([, value]) => value)));
  const moved = current && (current.path !== path || current.page.query.cursor !== page.query.cursor);
  current?.page.leave();
  const { title, ...opened } = session.locked ? { title: "Sign in", view: signInPage(page) } : open(path || "/", page);
  current = { path, page, ...opened };
  document.title = `${title} · Halfway`;
  draw();
  if (moved) scrollTo(0, 0);
  if (moved || session.locked) focus(session.locked ? "input" : "main");
}

function redraw() {
  frame ||= requestAnimationFrame(() => ((frame = 0), draw()));
}

function draw() {
  const main = h("main.stack", { key: current?.path, tabindex: "-1" }, current?.view());
  const down = Boolean(stats.error) && !hasStatus(stats.error, 403);
  const banner =
    down && notice("bad", "The gateway is not answering, so what you see may be out of date. The console keeps trying.");
  render(root, session.locked ? main : h("div.shell", sidebar(), h("div.content", topBar(down), banner, main)));
}

function sidebar() {
  const stuck = stats.value ? stats.value.parked + stats.value.conflicts : 0;
  const entry = (/** @type {Section} */ section) =>
    h(
      "a",
      { href: href(Object.keys(section.routes)[0]), "aria-current": section === current?.section && "page" },
      icon(section.mark),
      section.name,
      section.name === "Transactions" && stuck > 0 && h("span.dot.warn", { title: "Some are parked or in conflict" }),
    );
  const tool = (/** @type {Section["mark"]} */ mark, /** @type {string} */ label) => [icon(mark), h("span", label)];
  return h(
    "aside.sidebar",
    h("button.skip.button", { onclick: () => focus("main") }, "Skip to content"),
    h("a.brand", { href: "#/" }, icon("half"), "Halfway"),
    h("nav.sections", { "aria-label": "Sections" }, SECTIONS.map(entry)),
    h(
      "div.tools",
      h("a", { href: "docs" }, tool("code", "API explorer")),
      h("button", { onclick: switchTheme }, tool("moon", "Switch theme")),
      session.hasToken && h("button", { onclick: signOut }, tool("exit", "Sign out")),
    ),
  );
}

/** @param {boolean} down */
function topBar(down) {
  const label = "Find a transaction by key or id";
  const onsubmit = (/** @type {SubmitEvent & { target: HTMLFormElement }} */ event) => {
    event.preventDefault();
    go(href("/tx", { q: String(new FormData(event.target).get("q")).trim() }));
  };
  const box = h("input", {
    id: "find",
    name: "q",
    value: current?.page.query.q,
    placeholder: label,
    "aria-label": label,
    ...VERBATIM,
  });
  return h(
    "div.top",
    h("form.find", { role: "search", onsubmit }, icon("search"), box, h("kbd", "/")),
    h("span.connection.hint", h("span.dot", { class: down ? "bad" : "good" }), down ? "Not answering" : location.host),
  );
}

/** @param {string} selector */
function focus(selector) {
  /** @type {HTMLElement | null} */ (root.querySelector(selector))?.focus({ preventScroll: selector === "main" });
}

/** A choice that matches the system's is forgotten, so that the console follows the system again. */
function switchTheme() {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  if (localStorage.getItem(THEME) === other) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, other);
  applyTheme();
}

function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? "";
}

addEventListener("hashchange", navigate);
addEventListener("keydown", (event) => {
  const typing = event.target instanceof Element && event.target.closest("input:not([type=checkbox]), textarea, select, dialog");
  if (event.key !== "/" || typing || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  /** @type {HTMLInputElement | null} */ (root.querySelector("#find"))?.select();
  focus("#find");
});
session.onLocked = navigate;
applyTheme();
navigate();

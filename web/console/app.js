// The frame around every page, and the map from addresses to pages.
import { keepingFocus } from "./focus.js";
import { explain } from "./format.js";
import { icon } from "./icons.js";
import { Page } from "./page.js";
import { groupPage, groupsPage } from "./pages/groups.js";
import { namespacePage, namespacesPage } from "./pages/namespaces.js";
import { overviewPage } from "./pages/overview.js";
import { mayPlay, playgroundPage } from "./pages/playground.js";
import { producerPage, producersPage } from "./pages/producers.js";
import { signInPage } from "./pages/sign-in.js";
import { ownTokenPage, tokensPage } from "./pages/tokens.js";
import { topicPage, topicsPage } from "./pages/topics.js";
import { transactionPage } from "./pages/transaction.js";
import { transactionsPage } from "./pages/transactions.js";
import { badge, empty, go, link, notice, said, shown, VERBATIM } from "./parts.js";
import { sample, SAMPLE_EVERY } from "./pulse.js";
import { loadRights, may, me } from "./rights.js";
import { get, hasStatus, href, session, signOut } from "./session.js";
import { switchTheme } from "./theme.js";
import { h, render } from "./view.js";

/**
 * @import { View } from "./view.js"
 * @typedef {(page: Page, ...names: string[]) => () => View} Opener
 * @typedef {{ name: string, mark: import("./icons.js").IconName, routes: Record<string, Opener>, offered: () => boolean }} Section
 */

/** @type {Section[]} The first route is the section's own. A `*` is a name. */
const SECTIONS = [
  { name: "Overview", mark: "pulse", offered: () => true, routes: { "/": homePage } },
  {
    name: "Transactions",
    mark: "half",
    offered: may.seeTransactions,
    routes: { "/tx": transactionsPage, "/tx/*": transactionPage },
  },
  { name: "Topics", mark: "log", offered: may.view, routes: { "/topics": topicsPage, "/topics/*": topicPage } },
  { name: "Groups", mark: "group", offered: may.view, routes: { "/groups": groupsPage, "/topics/*/groups/*": groupPage } },
  { name: "Producers", mark: "send", offered: may.view, routes: { "/producers": producersPage, "/producers/*": producerPage } },
  { name: "Tokens", mark: "key", offered: may.view, routes: { "/tokens": tokensPage, "/me": ownTokenPage } },
  {
    name: "Namespaces",
    mark: "layers",
    offered: may.manageNamespaces,
    routes: { "/namespaces": namespacesPage, "/namespaces/*": namespacePage },
  },
  { name: "Playground", mark: "play", offered: mayPlay, routes: { "/playground": playgroundPage } },
];

const root = /** @type {HTMLElement} */ (document.getElementById("app"));
const shell = new Page(() => (rights.value && !stats ? start() : redraw()));
/** @type {import("./page.js").Loaded<import("./rights.js").Me>} */
const rights = shell.load(loadRights);
/** @type {import("./page.js").Loaded<import("./session.js").API["Stats"] | undefined>} Its polling also shows an outage, or a revoked token. */
let stats;
let frame = 0;
/** @type {{ path: string, page: Page, view: () => View, section?: Section } | undefined} */
let current;

/** @param {Page} page */
function homePage(page) {
  return may.view() ? overviewPage(page, stats) : ownTokenPage();
}

/** @param {string} path @param {Page} page @returns {{ title: string, view: () => View, section?: Section }} */
function open(path, page) {
  if (session.locked) return { title: "Sign in", view: signInPage(page) };
  if (!rights.value) return { title: "Console", view: () => shown(rights, () => undefined) };
  for (const section of SECTIONS) {
    for (const [pattern, opener] of Object.entries(section.routes)) {
      const names = path.match(`^${pattern.replaceAll("*", "([\\w-][\\w.-]*)")}/?$`)?.slice(1);
      if (names) return { section, title: [...names.toReversed(), section.name].join(" · "), view: opener(page, ...names) };
    }
  }
  return {
    title: "No such page",
    view: () => empty("search", "No such page", "The link may be cut short.", link("#/", "Go to the overview")),
  };
}

/** Opens the first page, once the token's rights are known. */
function start() {
  stats = shell.load(may.view() ? sample : () => get("/me").then(() => undefined), SAMPLE_EVERY);
  navigate();
}

function navigate() {
  const [, path, search] = /** @type {string[]} */ (location.hash.match(/^#?([^?]*)\??(.*)$/s));
  const page = new Page(redraw, Object.fromEntries([...new URLSearchParams(search)].filter(([, value]) => value)));
  const moved = current && (current.path !== path || current.page.query.cursor !== page.query.cursor);
  current?.page.leave();
  const { title, ...opened } = open(path || "/", page);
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
  const bare = session.locked || !stats;
  const failure = stats?.error ?? current?.page.staleBecause();
  keepingFocus(() =>
    render(root, bare ? main : h("div.shell", sidebar(), h("div.content", topBar(!!failure), outage(failure), main))),
  );
}

/** @param {unknown} failure */
function outage(failure) {
  if (!failure) return;
  const cause = hasStatus(failure, 503) ? ` ${explain(failure)}` : "";
  const text = `The gateway is not answering, so what you see may be out of date.${cause} The console keeps trying.`;
  return h("div.outage", notice("bad", text));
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
    h("nav.sections", { "aria-label": "Sections" }, SECTIONS.filter(({ offered }) => offered()).map(entry)),
    h(
      "div.tools",
      h("a", { href: "docs" }, tool("code", "API explorer")),
      h("button", { onclick: switchTheme }, tool("moon", "Switch theme")),
      session.token && h("button", { onclick: signOut }, tool("exit", "Sign out")),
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
    may.seeTransactions() && h("form.find", { role: "search", onsubmit }, icon("search"), box, h("kbd", "/")),
    session.token &&
      h(
        "a.caller",
        { href: "#/me", title: "What this token may do" },
        h("span.clip", said(me.name), me.namespace !== "default" && ` in ${me.namespace}`),
        accessBadge(),
      ),
    h("span.connection.hint", h("span.dot", { class: down ? "bad" : "good" }), down ? "Not answering" : location.host),
  );
}

function accessBadge() {
  if (me.admin) return badge("warn", "Admin");
  return badge("plain", me.viewer && !me.producer ? "Read-only" : "Limited");
}

/** @param {string} selector */
function focus(selector) {
  /** @type {HTMLElement | null} */ (root.querySelector(selector))?.focus({ preventScroll: selector === "main" });
}

addEventListener("hashchange", navigate);
addEventListener("keydown", (event) => {
  const typing = event.target instanceof Element && event.target.closest("input:not([type=checkbox]), textarea, select, dialog");
  if (event.key !== "/" || typing || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  /** @type {HTMLInputElement | null} */ (root.querySelector("#find"))?.select();
  focus("#find");
});
// The second click of a double click would act again, or hit whatever has taken the button's place.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !(event.target instanceof Element && event.target.closest("button.button"))) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
session.onLocked = navigate;
navigate();

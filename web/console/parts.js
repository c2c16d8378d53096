// The pieces that pages are made of.
import { ago, explain, moment, number } from "./format.js";
import { icon } from "./icons.js";
import { may } from "./rights.js";
import { hasStatus, href, route } from "./session.js";
import { h } from "./view.js";

/**
 * @import { IconName } from "./icons.js"
 * @import { Loaded, Page } from "./page.js"
 * @import { Child, View } from "./view.js"
 * @typedef {"good" | "bad" | "warn" | "info" | "plain"} Tone
 */

/** @type {Record<import("../halfway.js").State, { label: string, tone: Tone, mark: IconName }>} */
export const STATES = {
  pending: { label: "Pending", tone: "info", mark: "half" },
  parked: { label: "Parked", tone: "warn", mark: "parked" },
  committed: { label: "Committed", tone: "good", mark: "whole" },
  rolled_back: { label: "Rolled back", tone: "plain", mark: "void" },
};

/** @param {Tone} tone @param {string} label @param {IconName} [mark] */
export const badge = (tone, label, mark) => h("span.badge", { class: tone }, mark && icon(mark), label);

/** @param {keyof typeof STATES} state */
export const stateBadge = (state) => badge(STATES[state].tone, STATES[state].label, STATES[state].mark);

/** @param {string} label @param {() => unknown} onclick @param {"primary" | "danger" | "small" | ""} [kind] */
export const button = (label, onclick, kind = "") => h("button.button", { type: "button", class: kind, onclick }, label);

/** A button that changes something, or shows a secret. Only an admin is offered it. @param {Parameters<typeof button>} args */
export const action = (...args) => may.change() && button(...args);

/** @param {string} address @param {View} label */
export const link = (address, label) => h("a", { href: address }, label);

/** @param {string} txId */
export const txLink = (txId) => h("a.mono.clip", { href: href(route`/tx/${txId}`) }, txId);

/** A name wraps, since any part of it may be what tells it from the next. @param {string} path @param {string} name */
const nameLink = (path, name) => h("a.name", { href: may.view() && href(path) }, name);

/** @param {string} topic */
export const topicLink = (topic) => nameLink(route`/topics/${topic}`, topic);

/** @param {string} topic @param {string} group */
export const groupLink = (topic, group) => nameLink(route`/topics/${topic}/groups/${group}`, group);

/** @param {string} name */
export const producerLink = (name) => nameLink(route`/producers/${name}`, name);

/** Users' text, kept from reordering its neighbours. @param {string | undefined} text */
export const said = (text) => (text ? h("bdi", text) : h("span.faint", "—"));

/** @param {string | undefined} time */
export const when = (time) => (time ? h("time", { datetime: time, title: moment(time) }, ago(time)) : said(""));

/** A count that stands out only above zero. @param {number} value @param {Tone} [tone] */
export const count = (value, tone) => h("span", { class: value === 0 ? "faint" : tone && `toned ${tone}` }, number(value));

/** @param {{ title: View, lead?: View, trail?: Child[], actions?: View }} heading */
export function header({ title, lead, trail, actions }) {
  const path =
    trail &&
    h(
      "nav.trail",
      { "aria-label": "Breadcrumb" },
      trail.flatMap((step) => [step, icon("next")]),
    );
  return h("header.heading", h("div", path, h("h1", title), lead && h("p.lead", lead)), h("div.actions", actions));
}

/** @param {string} title @param {View} body @param {View} [actions] */
export const card = (title, body, actions) =>
  h("section.card", { "aria-label": title }, h("header", h("h2", title), h("div.actions", actions)), body);

/** @param {IconName} mark @param {string} title @param {View} text @param {View} [action] */
export const empty = (mark, title, text, action) => h("div.empty", icon(mark), h("h3", title), h("p", text), action);

/** @param {Tone} tone @param {View} text */
export const notice = (tone, text) =>
  h(
    "div.notice",
    { class: tone, role: tone === "bad" ? "alert" : tone === "warn" && "status" },
    icon(tone === "info" ? "half" : "alert"),
    h("p", text),
  );

/** @param {string} selector */
const pairs = (selector) => (/** @type {[string, View][]} */ entries) =>
  h(
    selector,
    entries.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );

export const facts = pairs("dl.facts");
export const figures = pairs("dl.figures");

/** @param {string} label @param {[string, string, boolean][]} choices Each is a name, an address, and whether it is chosen. */
export const tabs = (label, choices) =>
  h(
    "nav.tabs",
    { "aria-label": label },
    choices.map(([name, address, chosen]) => h("a", { href: address, "aria-current": chosen && "true" }, name)),
  );

/**
 * @template T
 * @typedef {[heading: View, cell: (row: T) => View, kind?: "number" | "wide" | "names" | "tools" | "pick"]} Column
 */

/** @template T @param {T[]} rows @param {(row: T) => string} key @param {Column<T>[]} columns */
export function table(rows, key, columns) {
  const head = columns.map(([heading, , kind]) => h("th", { class: kind, scope: "col" }, heading));
  const cells = (/** @type {T} */ row) =>
    columns.map(([heading, cell, kind]) =>
      h("td", { class: kind, "data-label": !kind?.match(/tools|pick/) && heading }, cell(row)),
    );
  return h(
    "div.scroll",
    h(
      "table",
      h("thead", h("tr", head)),
      h(
        "tbody",
        rows.map((row) => h("tr", { key: key(row) }, cells(row))),
      ),
    ),
  );
}

/** Shows what was loaded, or why there is nothing to show. @template T @param {Loaded<T>} loaded @param {(value: NonNullable<T>) => View} view */
export function shown({ value, error, refresh }, view) {
  if (value != null) return view(value);
  if (!error) return h("p.loading", "Loading…");
  if (hasStatus(error, 404)) return empty("search", "Not found", explain(error));
  if (hasStatus(error, 403)) return empty("key", "This token may not see that", explain(error));
  return empty("alert", "This could not be loaded", explain(error), button("Try again", refresh));
}

/**
 * One page of a list, and links to the others. `none` is for a list that is empty, which a later page cannot tell.
 * @template T
 * @param {string} path @param {Page["query"]} query @param {{ items: T[], nextCursor?: string }} found
 * @param {(items: T[]) => Child} list @param {Child} none
 */
export function paged(path, query, { items, nextCursor }, list, none) {
  const pastTheEnd = query.cursor && !nextCursor && empty("log", "No more on this page", "Any others are on earlier pages.");
  return [items.length > 0 ? list(items) : pastTheEnd || none, pager(path, query, nextCursor)];
}

/** @param {string} path @param {Page["query"]} query @param {string} [cursor] */
function pager(path, query, cursor) {
  const step = (/** @type {string} */ label, /** @type {string | undefined} */ to) =>
    h("a.button", { href: href(path, { ...query, cursor: to }) }, label);
  return (
    (query.cursor || cursor) &&
    h("footer.pager", query.cursor && step("First page", undefined), cursor && step("Next page", cursor))
  );
}

/**
 * A form whose fields become the address's parameters.
 * @param {string} path @param {Page["query"]} query @param {string} submit @param {[name: string, label: string][]} fields
 */
export function filters(path, query, submit, fields) {
  const onsubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    const typed = [...new FormData(/** @type {HTMLFormElement} */ (event.target))].map(([name, value]) => [
      name,
      String(value).trim(),
    ]);
    go(href(path, { ...query, cursor: undefined, ...Object.fromEntries(typed) }));
  };
  const inputs = fields.map(([name, label]) =>
    h("input", { name, value: query[name], placeholder: label, "aria-label": label, ...VERBATIM }),
  );
  return h("form.filters", { onsubmit }, inputs, h("button.button", submit));
}

/** Keeps phones and browsers from improving an id. */
export const VERBATIM = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

/** Opens a page, afresh if it is open already. @param {string} address */
export function go(address) {
  if (location.hash === address) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = address;
}

let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
  const element = /** @type {HTMLElement} */ (document.getElementById("toast"));
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.textContent = ""), 6000);
}

/** Runs a step that needs no dialog, and announces what came of it. @param {() => Promise<string | void>} step */
export const announce = (step) =>
  step().then(
    (outcome) => outcome && toast(outcome),
    (error) => toast(explain(error)),
  );

/** Absent on plain HTTP away from loopback, where browsers withhold the clipboard. @param {string} what @param {string} text */
export function copier(what, text) {
  const onclick = () => announce(() => navigator.clipboard.writeText(text).then(() => "Copied."));
  return (
    isSecureContext &&
    h("button.ghost", { type: "button", "aria-label": `Copy ${what}`, title: `Copy ${what}`, onclick }, icon("copy"))
  );
}

/** @param {string} what @param {string} text */
export const snippet = (what, text, copied = text) => h("div.snippet", h("pre", { tabindex: "0" }, text), copier(what, copied));

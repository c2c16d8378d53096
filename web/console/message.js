import { bytes, clock, indent, moment, number } from "./format.js";
import { icon } from "./icons.js";
import { button, facts, said, snippet, txLink } from "./parts.js";
import { h } from "./view.js";

/**
 * @import { Delivery } from "../halfway.js"
 * @import { Described, View } from "./view.js"
 * @typedef {Partial<Delivery>} Content
 */

const MOST_SHOWN = 20_000;

/** @param {Content} message */
function download({ id, bodyText, bodyBase64 = "" }) {
  const content = bodyText ?? Uint8Array.from(atob(bodyBase64), (character) => character.charCodeAt(0));
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: `${id}.${bodyText ? "json" : "bin"}` }).click();
  URL.revokeObjectURL(href);
}

/** A body from its text, never from parsed values, which would round numbers. @param {Content} message */
export function body(message) {
  const { bodyText, bodyBase64 } = message;
  const text = bodyText ?? bodyBase64;
  if (text === undefined) return h("p.hint", "The body is no longer stored.");
  const start = text.slice(0, MOST_SHOWN);
  const note = [
    !bodyText && `Binary, ${bytes(Math.floor((text.replace(/=/g, "").length * 3) / 4))}, shown as base64.`,
    start !== text && `Only the first ${number(MOST_SHOWN)} characters are shown.`,
  ]
    .filter(Boolean)
    .join(" ");
  return h(
    "div.body",
    snippet("the body", bodyText ? indent(start) : start, text),
    note &&
      h(
        "p.hint.actions",
        note,
        button("Download", () => download(message), "small"),
      ),
  );
}

/** @param {Content} message @param {[string, View][]} [first] */
export function contents(message, first = []) {
  const named = Object.entries({ Key: message.key, "Ordering key": message.orderingKey, Tag: message.tag }).filter(
    ([, text]) => text,
  );
  const headers = Object.entries(message.headers ?? {}).map(([name, value]) =>
    h("div.mono", h("bdi.hint", name), ": ", h("bdi", value)),
  );
  /** @type {[string, View][]} */
  const entries = [...first, ...named.map(([name, text]) => /** @type {[string, View]} */ ([name, said(text)]))];
  if (headers.length > 0) entries.push(["Headers", headers]);
  return h("div.contents", facts(entries), body(message));
}

/**
 * A list of messages, one line each until it is opened.
 * @template {Delivery} T
 * @param {() => void} redraw
 * @param {(message: T) => { summary?: string, facts?: [string, View][], tools?: View }} [extras]
 * @returns {(messages: T[]) => Described}
 */
export function messageList(redraw, extras = () => ({})) {
  /** @type {Set<string>} */
  const opened = new Set();
  const row = (/** @type {T} */ message) => {
    const { id, offset, key, txId, committedAt, bodyText } = message;
    const { summary = bodyText?.slice(0, 200) ?? "binary", facts = [], tools } = extras(message);
    const ontoggle = (/** @type {{ target: HTMLDetailsElement }} */ { target }) => (
      opened[target.open ? "add" : "delete"](id),
      redraw()
    );
    const line = h(
      "summary",
      icon("next"),
      h("span.offset.mono", `#${offset}`),
      h("span.key.clip", said(key)),
      h("bdi.preview.mono.clip", summary),
      h("time.hint", { datetime: committedAt, title: moment(committedAt) }, clock(committedAt)),
    );
    const details =
      opened.has(id) && contents(message, [["Transaction", txLink(txId)], ["Committed", moment(committedAt)], ...facts]);
    return h(
      "li",
      { key: `${offset} ${id}` },
      h("details", { ontoggle, open: opened.has(id) }, line, details),
      tools && h("div.actions", tools),
    );
  };
  return (messages) => h("ul.messages", messages.map(row));
}

import { ask } from "./dialog.js";
import { number, plural } from "./format.js";
import { notice } from "./parts.js";
import { get, route } from "./session.js";

/**
 * @import { Field } from "./form.js"
 * @import { API } from "./session.js"
 */

/** How many of a topic's newest messages a filter is tried on. */
const TRIED = 100;

/** @param {string} [value] @returns {Field} */
export const filterField = (value) => ({
  name: "filter",
  label: "Filter",
  type: "textarea",
  value,
  placeholder: "body.amount > 100 && body.region == 'eu'",
  hint: "CEL over body, headers, key and tag. It is tried on recent messages before it is saved.",
});

/** @param {string} topic @param {string} filter */
async function tryFilter(topic, filter) {
  const path = route`/topics/${topic}`;
  /** @type {API["Topic"]} */
  const { first, next: end } = await get(path);
  const from = Math.max(first, end - TRIED);
  /** @type {number[]} */
  const matches = [];
  /** @type {API["Unjudged"][]} */
  const unjudged = [];
  /** @type {string | undefined} */
  let cursor;
  do {
    /** @type {API["DeliveryList"]} */
    const page = await get(`${path}/messages`, { filter, from, cursor, limit: TRIED });
    matches.push(...page.items.map(({ offset }) => offset).filter((offset) => offset < end));
    unjudged.push(...(page.unjudged ?? []).filter(({ offset }) => offset < end));
    cursor = page.nextCursor;
  } while (cursor && Number(cursor) < end);
  return { tried: end - from, matches, unjudged };
}

/** @param {Awaited<ReturnType<typeof tryFilter>>} trial */
function describe({ tried, matches, unjudged }) {
  if (tried === 0) return "The expression is valid, but the topic has no messages to try it on.";
  const latest = matches.length > 0 ? ` The latest match is at offset ${number(matches[matches.length - 1])}.` : "";
  const dead = unjudged.length > 0 ? ` ${number(unjudged.length)} would be dead letters, as at ${whyUnjudged(unjudged[0])}` : "";
  const skipped = tried - matches.length - unjudged.length;
  return `Of the latest ${plural(tried, "message")}, it takes ${number(matches.length)} and skips ${number(skipped)}.${latest}${dead}`;
}

/** @param {API["Unjudged"]} message */
const whyUnjudged = ({ offset, reason }) => `offset ${number(offset)}: ${reason}.`;

/**
 * Saves at once if there is no new filter, and otherwise shows what it does and asks again.
 * @param {{ topic: string, filter?: string, save: () => Promise<string | void>, after?: () => unknown }} change
 */
export async function saveTried({ topic, filter, save, after }) {
  if (!filter) return save();
  ask({ title: "Use this filter?", text: describe(await tryFilter(topic, filter)), confirm: "Use it", run: save, after });
}

/** @param {API["Unjudged"][]} [messages] @param {number} [count] */
export const unjudgedNotice = (messages = [], count = messages.length) =>
  count > 0 && notice("warn", `Left out ${plural(count, "message")}, as at ${whyUnjudged(messages[0])}`);

// What the signed-in token may do. Pages ask here, so that they offer nothing that the gateway would refuse.
import { get } from "./session.js";

/** @typedef {import("./session.js").API["Caller"]} Me */

/** @type {Me} Known before any page opens. A token's rights never change. */
export let me;

export const loadRights = async () => (me = await get("/me"));

/** @param {string[] | undefined} patterns @param {string} topic */
const covers = (patterns = [], topic) =>
  patterns.some((pattern) => topic.match(`^${pattern.replaceAll(".", "\\.").replaceAll("*", ".*")}$`));

export const may = {
  change: () => Boolean(me.admin),
  view: () => Boolean(me.admin || me.viewer),
  manageNamespaces: () => Boolean(me.root),
  seeTransactions: () => may.view() || Boolean(me.producer),
  /** @param {string} producer */
  recheck: (producer) => may.change() || me.producer === producer,
  /** @param {string} topic */
  publish: (topic) => may.change() || covers(me.publish, topic),
  /** @param {string} topic */
  tail: (topic) => may.view() || covers(me.consume, topic),
};

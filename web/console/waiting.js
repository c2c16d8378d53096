// Messages that have not joined their log: timers, and those held behind their ordering key.
import { ago, plural } from "./format.js";
import { badge, link, notice, topicLink, txLink } from "./parts.js";
import { href } from "./session.js";

/**
 * @import { API } from "./session.js"
 * @import { Step } from "./pages/transaction.js"
 * @typedef {API["TransactionMessage"]} Message
 */

/** A timer that can still be withdrawn. @param {Message} message */
export const isTimer = ({ delay, dueAt, offset, cancelled, removed }) => !!(delay || dueAt) && !offset && !cancelled && !removed;

/** The marks that a transaction is searched by. @param {API["Transaction"]} tx */
export const waits = ({ state, messages = [] }) => ({
  delayed: state === "committed" && messages.some((message) => isTimer(message) && !message.held),
  held: messages.some(({ held }) => held),
  holding: messages.some(({ holds }) => holds),
});

/** @param {API["Transaction"]} tx */
export function waitBadges(tx) {
  const { delayed, held, holding } = waits(tx);
  return [
    delayed && badge("plain", "Delayed"),
    held && badge("warn", "Held"),
    holding && badge("warn", "Holds a key"),
    tx.messages?.some(({ cancelled }) => cancelled) && badge("plain", "Cancelled"),
  ];
}

/** @param {API["Transaction"]} tx */
export const holdingNotice = ({ messages = [] }) =>
  [
    ...new Map(
      messages.filter(({ holds }) => holds).map((message) => [`${message.topic} ${message.orderingKey}`, message]),
    ).values(),
  ].map(({ topic, holds = 0 }) =>
    notice("warn", [
      "Until this is decided it holds back ",
      link(href("/tx", { show: "held", topic }), plural(holds, "committed message")),
      " of its ordering key.",
    ]),
  );

/** The timeline's step for a committed message with no offset. @param {Message} message @returns {Step} */
export function waitingStep({ topic, dueAt, held, heldBy, cancelled, removed }) {
  const log = topicLink(topic);
  if (cancelled) return { tone: "plain", mark: "void", title: ["Withdrawn from ", log], text: "It will not be delivered" };
  if (removed)
    return { tone: "plain", mark: "void", title: ["Removed with ", log], text: "The topic was deleted while it waited" };
  if (!held) return { tone: "plain", mark: "ring", title: ["Delayed for ", log], text: dueAt && `Joins the log ${ago(dueAt)}` };
  return {
    tone: "warn",
    mark: "parked",
    title: heldBy ? ["Held by ", txLink(heldBy)] : "Held",
    text: `Joins ${topic} after the earlier messages of its ordering key`,
  };
}

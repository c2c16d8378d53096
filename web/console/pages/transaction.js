import { decisions, overturner, undecided } from "../decisions.js";
import { ago, clock, moment, plural } from "../format.js";
import { icon } from "../icons.js";
import { contents } from "../message.js";
import { card, copier, facts, groupLink, header, link, notice, producerLink, said, shown, topicLink } from "../parts.js";
import { get, href, route } from "../session.js";
import { h } from "../view.js";
import { holdingNotice, waitingStep } from "../waiting.js";
import { standing } from "./transactions.js";

/**
 * @import { Transaction } from "../decisions.js"
 * @import { API } from "../session.js"
 * @import { View } from "../view.js"
 * @typedef {{ tone: import("../parts.js").Tone, mark: import("../icons.js").IconName, title: View, text?: string, at?: string, nested?: boolean }} Step
 */

const DECIDERS = {
  producer: "the producer",
  check: "the producer’s answer to a check",
  exhausted: "running out of checks",
  operator: "an operator",
};

/** @param {import("../page.js").Page} page @param {string} txId */
export function transactionPage(page, txId) {
  /** @type {import("../page.js").Loaded<Transaction>} */
  const loaded = page.load(() => get(route`/tx/${txId}`), 2000);
  return () => [
    header({
      trail: [link(href("/tx"), "Transactions")],
      title: [h("span.mono", txId), copier("the id", txId), loaded.value && standing(loaded.value)],
      actions: loaded.value && [...decisions([loaded.value], page.refresh), overturner(loaded.value, page.refresh)],
    }),
    h(
      "div.stack",
      shown(loaded, (tx) => [
        advice(tx),
        ...holdingNotice(tx),
        h(
          "div.columns.even",
          card("Timeline", h("ol.timeline", steps(tx).map(stepView))),
          h("div.stack", card("Details", details(tx)), (tx.messages ?? []).map(messageCard)),
        ),
      ]),
    ),
  ];
}

/** @param {Transaction} tx */
function advice({ state, conflict, nextCheckAt, warning }) {
  if (conflict && state === "rolled_back") {
    return notice(
      "bad",
      "A commit came after the rollback. If the producer’s database did commit, repair this to deliver its messages. If not, dismiss the conflict.",
    );
  }
  if (conflict)
    return notice(
      "bad",
      "A rollback came after the commit, and delivery cannot be undone. Look in the producer’s database, make up for any difference, then dismiss the conflict.",
    );
  if (state === "parked") {
    return notice(
      "warn",
      "The checks brought no decision. The gateway keeps this, hidden from consumers, and still probes now and then. Mend what they show below, or look in the producer’s database and decide.",
    );
  }
  if (state !== "pending") return;
  const unasked = warning === "no_check_url" && !nextCheckAt;
  return notice(
    "info",
    `Stored, and hidden from consumers until it is committed.${unasked ? " Its producer has no check URL, so the gateway has nobody to ask." : ""}`,
  );
}

/** @param {Transaction} tx */
const details = ({ producer, createdAt, decidedAt, checks }) =>
  facts([
    ["Producer", producerLink(producer)],
    ["Created", moment(createdAt)],
    ["Decided", said(decidedAt && moment(decidedAt))],
    ["Checks", String(checks)],
  ]);

/** @param {API["TransactionMessage"]} message @param {number} index @param {unknown[]} all */
function messageCard(message, index, all) {
  /** @type {[string, View][]} */
  const first = [
    ["Topic", [topicLink(message.topic), !!message.offset && ` at offset ${message.offset}`]],
    ["Id", h("span.mono", message.id)],
  ];
  if (message.delay) first.push(["Delay", message.delay]);
  if (message.dueAt) first.push(["Due", moment(message.dueAt)]);
  return card(all.length > 1 ? `Message ${index + 1} of ${all.length}` : "Message", contents(message, first));
}

/** @param {Step} step */
const stepView = ({ tone, mark, title, text, at, nested }) =>
  h(
    "li",
    { class: nested ? `${tone} nested` : tone },
    icon(mark),
    h("div", h("strong", title), text && h("bdi.hint", text)),
    at && h("time.hint", { datetime: at, title: moment(at) }, clock(at)),
  );

/** @param {Transaction} tx @returns {Step[]} */
function steps(tx) {
  const past = (tx.history ?? []).map((event) => ({ at: event.at, ...eventStep(event, tx) }));
  if (!undecided(tx)) return [...past, ...(tx.state === "committed" ? (tx.messages ?? []).flatMap(deliverySteps) : [])];
  return [
    ...past,
    { tone: "plain", mark: "ring", title: "Waiting for a decision", text: tx.nextCheckAt && `Next check ${ago(tx.nextCheckAt)}` },
  ];
}

/** What a call to a check URL brought. @param {Pick<API["Event"], "decision" | "error" | "status">} call */
export const checkOutcome = ({ decision, error, status }) =>
  error ? `${status && !error.includes(String(status)) ? `HTTP ${status}: ` : ""}${error}` : `Answered ${decision}`;

/** @param {API["Event"]} event @param {Transaction} tx @returns {Step} */
function eventStep(event, { producer, messages = [] }) {
  const { type, attempt, decision, error, reason: text } = event;
  const who = event.by && event.actor ? `${DECIDERS[event.by]} (${event.actor})` : event.by && DECIDERS[event.by];
  const by = who ? ` by ${who}` : "";
  switch (type) {
    case "half":
      return { tone: "info", mark: "half", title: "Half stored", text: `${plural(messages.length, "message")} from ${producer}` };
    case "check":
    case "probe":
      return {
        tone: error ? "bad" : "info",
        mark: error ? "alert" : "send",
        title: type === "check" ? `Check ${attempt}` : "Probe",
        text: [checkOutcome(event), text].filter(Boolean).join(": "),
      };
    case "decision":
      if (decision === "unknown") return { tone: "info", mark: "ring", title: `Left undecided${by}: “unknown”`, text };
      return decision === "commit"
        ? { tone: "good", mark: "whole", title: `Committed${by}`, text }
        : { tone: "plain", mark: "void", title: `Rolled back${by}`, text };
    case "parked":
      return { tone: "warn", mark: "parked", title: "Parked", text: "The last check decided nothing" };
    case "recheck":
      return { tone: "info", mark: "search", title: `Recheck requested${by}` };
    case "conflict":
      return { tone: "bad", mark: "alert", title: `Conflict: a late ${decision}${by} was refused`, text };
    case "dismissed":
      return { tone: "plain", mark: "good", title: `Conflict dismissed${by}`, text };
    case "cancel":
      return { tone: "plain", mark: "void", title: `Timers cancelled${by}`, text };
    case "repair":
      return { tone: "good", mark: "whole", title: `Repaired: committed${by}`, text };
  }
}

/** @type {Record<API["StandingState"], [Step["tone"], Step["mark"], string]>} */
const STANDINGS = {
  waiting: ["plain", "ring", "Waiting for "],
  in_flight: ["info", "send", "In flight to "],
  retrying: ["warn", "alert", "To be retried by "],
  acked: ["good", "good", "Acknowledged by "],
  dead: ["bad", "alert", "Dead letter in "],
  skipped: ["plain", "void", "Skipped by "],
  discarded: ["warn", "void", "Dead letter discarded from "],
};

/** @param {API["TransactionMessage"]} message @param {number} index @param {unknown[]} all @returns {Step[]} */
function deliverySteps(message, index, all) {
  const { topic, key, offset, removed, groups = [] } = message;
  const which = all.length > 1 ? [`Message ${index + 1}`, ...(key ? [" (", said(key), ")"] : []), ": "] : [];
  if (!offset) {
    const step = waitingStep(message);
    return [{ ...step, title: [which, step.title].flat() }];
  }
  const text = removed
    ? "Since removed from the log"
    : groups.length === 0
      ? "The topic has no group yet; tails can read it"
      : undefined;
  return [
    { tone: "good", mark: "log", title: [...which, "In ", topicLink(topic), ` at offset ${offset}`], text },
    ...standingSteps(topic, groups),
  ];
}

/** A topic may have many thousands of groups. Past this many in one state, the rest are only counted. */
const MOST_IN_A_STATE = 50;

/** @param {string} topic @param {API["Standing"][]} standings @returns {Step[]} */
function standingSteps(topic, standings) {
  /** @type {Map<API["StandingState"], number>} */
  const counts = new Map();
  /** @type {Step[]} */
  const steps = [];
  for (const { group, state, attempts, retryAt, reason } of standings) {
    const earlier = counts.get(state) ?? 0;
    counts.set(state, earlier + 1);
    if (earlier >= MOST_IN_A_STATE) continue;
    const [tone, mark, words] = STANDINGS[state];
    const notes = [attempts && plural(attempts, "attempt"), retryAt && `next ${ago(retryAt)}`, reason];
    steps.push({ tone, mark, nested: true, title: [words, groupLink(topic, group)], text: notes.filter(Boolean).join(" · ") });
  }
  for (const [state, count] of counts) {
    const [tone, mark, words] = STANDINGS[state];
    if (count > MOST_IN_A_STATE)
      steps.push({ tone, mark, nested: true, title: words + plural(count - MOST_IN_A_STATE, "more group") });
  }
  return steps;
}

// The parts of the console that are about a producer's fence.
import { ask } from "../dialog.js";
import { number, plural } from "../format.js";
import { action, badge, card, facts, notice, said, snippet, table, txLink, when } from "../parts.js";
import { call, href, route } from "../session.js";
import { h } from "../view.js";

/**
 * @import { API } from "../session.js"
 * @import { Concern } from "./attention.js"
 * @typedef {API["Fence"]} Fence
 */

/** The gateway counts carried rows no further. */
const MOST_COUNTED = 10_000;

/** @type {Record<API["DifferenceKind"], string>} */
const KINDS = {
  lost: "Lost by the gateway",
  missing: "Missing in the database",
  opposite: "Decided the other way",
  past_retention: "Past retention",
  resent: "Resent",
};

/** @param {Fence} fence */
export function fenceHealth({ error, refused, reconciliation }) {
  if (error) return badge("bad", "Failing", "alert");
  if (refused > 0) return badge("bad", "Rows refused", "alert");
  return reconciliation?.differing ? badge("bad", "Differs", "alert") : badge("good", "Fenced", "good");
}

/** @param {string} name @param {Fence} fence @returns {Concern[]} */
export function fenceConcerns(name, { error, refused, refusals, reconciliation }) {
  const concern = (/** @type {string} */ title, /** @type {string} */ text) =>
    /** @type {Concern} */ ({ tone: "bad", title, text, address: href(route`/producers/${name}`) });
  const differing = reconciliation?.differing ?? 0;
  return [
    !!error && concern(`The fence of ${name} is failing`, error.split("\n")[0]),
    refused > 0 && concern(`${plural(refused, "fence row")} of ${name} cannot be published`, refusals?.[0]?.reason ?? ""),
    differing > 0 &&
      concern(
        `The database of ${name} and the gateway differ on ${plural(differing, "transaction")}`,
        "A restore or a rewind has lost something. Resend it, or see to it and dismiss this.",
      ),
  ].filter((found) => !!found);
}

/** @param {string} name @param {Fence} fence @param {() => unknown} after */
export function fenceCards(name, fence, after) {
  const { database, remote, error, carried, refused, refusals = [], reconciliation } = fence;
  const [cause, statements] = error?.split("\nHave its owner run:\n") ?? [];
  return [
    cause && notice("bad", [said(cause), statements && ". Have the table’s owner run the SQL below."]),
    statements && snippet("the SQL", statements),
    card(
      "Fence",
      facts([
        ["Database", h("span.mono", said(database))],
        ["Run by", remote ? h("span.mono", "gateway fence") : "The gateway"],
        ["Rows to publish", `${number(carried)}${carried >= MOST_COUNTED ? " or more" : ""}`],
      ]),
      remote && error && action("Detach", () => detach(name, after)),
    ),
    refused > 0 &&
      card(
        `${plural(refused, "row")} cannot be published`,
        table(refusals, ({ txId }) => txId, [
          ["Row", ({ txId, reason }) => [h("div.mono.clip", said(txId)), h("div.wrap.hint", said(reason))], "wide"],
        ]),
      ),
    reconciliation && differencesCard(name, fence, reconciliation, after),
  ];
}

/** @param {string} name @param {Fence} fence @param {API["Reconciliation"]} reconciliation @param {() => unknown} after */
function differencesCard(name, { remote }, { compared, differing, differences, finishedAt }, after) {
  const command = `gateway reconcile --producer ${name}${remote ? " --database URL" : ""}`;
  const progress = finishedAt ? "" : `, of ${number(compared)} compared so far`;
  return card(
    `${plural(differing, "difference")} since a restore${progress}`,
    [
      table(differences, ({ txId }) => txId, [
        ["Transaction", ({ kind, txId }) => (kind === "lost" ? h("div.mono.clip", said(txId)) : txLink(txId)), "wide"],
        ["Key", ({ key }) => said(key)],
        ["What", ({ kind, hasHalf }) => `${KINDS[kind]}${kind === "lost" && hasHalf ? ", can be resent" : ""}`],
        ["When", ({ at }) => when(at)],
      ]),
      snippet("the command that lists them all", command),
    ],
    h(
      "div.actions",
      !remote && action("Resend", () => resend(name, after)),
      action("Dismiss", () => dismiss(name, after)),
    ),
  );
}

/** @param {string} name @param {() => unknown} after */
const resend = (name, after) =>
  ask({
    title: "Resend what the gateway has lost?",
    text: "Each lost transaction whose row has a half is published under its old id. Consumers may have had it before the restore.",
    confirm: "Resend",
    async run() {
      let [resent, cursor] = [0, ""];
      do {
        /** @type {API["ReconcilePage"]} */
        const page = await call("POST", route`/producers/${name}/reconcile`, { body: { cursor, resend: true } });
        resent += page.items.filter(({ kind }) => kind === "resent").length;
        cursor = page.nextCursor ?? "";
      } while (cursor);
      return `Resent ${plural(resent, "transaction")}.`;
    },
    after,
  });

/** @param {string} name @param {() => unknown} after */
const dismiss = (name, after) =>
  ask({
    title: "Accept these differences?",
    text: "They no longer need attention, and the rows that show them are purged in their time.",
    confirm: "Dismiss",
    run: () => call("DELETE", route`/producers/${name}/reconcile`).then(() => "Dismissed."),
    after,
  });

/** @param {string} name @param {() => unknown} after */
const detach = (name, after) =>
  ask({
    title: `Stop waiting for the fence of ${name}?`,
    text: "Its halves go to the check URL, if it has one, and new ones no longer wait for rows that the table carries.",
    confirm: "Detach",
    run: () => call("DELETE", route`/producers/${name}/fence`).then(() => "Detached."),
    after,
  });

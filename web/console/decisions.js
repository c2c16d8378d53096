// What an operator can do to transactions, one or many.
import { HalfwayError } from "../halfway.js";
import { ask } from "./dialog.js";
import { plural } from "./format.js";
import { action, button, STATES } from "./parts.js";
import { may } from "./rights.js";
import { call, hasStatus, route } from "./session.js";
import { isTimer } from "./waiting.js";

/**
 * @import { API } from "./session.js"
 * @typedef {API["Transaction"]} Transaction
 *
 * @typedef {object} Action
 * @property {string} verb
 * @property {string} done
 * @property {string} text
 * @property {boolean} [takesReason]
 * @property {boolean} [danger]
 * @property {(tx: Transaction) => boolean} fits
 * @property {(tx: Transaction) => boolean} [allowed] By default, to admins.
 * @property {(txId: string, reason?: string) => Promise<string | undefined>} run Returns what came about instead, if it did not work.
 */

/** @type {import("./form.js").Field} */
const REASON = { name: "reason", label: "Reason", type: "textarea", hint: "Optional. It is kept in the history." };

/** @param {Transaction} tx */
export const undecided = ({ state }) => state === "pending" || state === "parked";

/** @param {Transaction["state"]} state */
const already = (state) => `already ${STATES[state].label.toLowerCase()}, left alone`;

/** @param {Transaction} answer */
const ifUnchanged = ({ unchanged, state }) => (unchanged ? already(state) : undefined);

/** For `catch`, where someone else's earlier decision is an outcome and not a failure. @param {unknown} error */
function ifDecided(error) {
  if (error instanceof HalfwayError && error.status === 409 && error.problem.state) return already(error.problem.state);
  throw error;
}

/** @param {string} decision @returns {Action["run"]} */
const decide = (decision) => (txId, reason) =>
  call("PUT", route`/tx/${txId}`, { body: { decision, reason, operator: true } }).then(ifUnchanged, ifDecided);

/** @type {Action[]} */
const ACTIONS = [
  {
    verb: "Commit",
    done: "Committed",
    text: "Consumers will get the messages. This is final: first make sure that the producer’s database did commit.",
    takesReason: true,
    fits: undecided,
    run: decide("commit"),
  },
  {
    verb: "Roll back",
    done: "Rolled back",
    text: "No consumer will get the messages. This is final: first make sure that the producer’s database did not commit, and never will.",
    takesReason: true,
    danger: true,
    fits: undecided,
    run: decide("rollback"),
  },
  {
    verb: "Recheck",
    done: "Asked again about",
    text: "The gateway asks the producer now. A parked transaction becomes pending, with a fresh budget of checks.",
    fits: undecided,
    allowed: ({ producer }) => may.recheck(producer),
    run: (txId) =>
      call("POST", route`/tx/${txId}/recheck`).then(
        ({ warning }) => (warning === "no_check_url" ? "not asked about, since the producer has no check URL" : undefined),
        ifDecided,
      ),
  },
  {
    verb: "Repair",
    done: "Repaired",
    text: "The rollback becomes a commit, and consumers get the messages. Do this only if the producer’s database did commit.",
    takesReason: true,
    fits: ({ state, conflict }) => conflict && state === "rolled_back",
    run: (txId, reason) => call("POST", route`/tx/${txId}/repair`, { body: { reason } }).then(ifUnchanged, ifDecided),
  },
  {
    verb: "Dismiss",
    done: "Dismissed the conflict of",
    text: "The decision stands and the conflict is cleared.",
    takesReason: true,
    danger: true,
    fits: ({ conflict }) => conflict,
    run: (txId, reason) =>
      call("DELETE", route`/tx/${txId}/conflict`, { query: { reason, strict: true } }).catch((error) =>
        hasStatus(error, 409) ? "no longer in conflict, left alone" : Promise.reject(error),
      ),
  },
  {
    verb: "Withdraw",
    done: "Cancelled the timers of",
    text: "The messages that are still delayed will never be delivered. This is final.",
    takesReason: true,
    danger: true,
    fits: ({ state, messages = [] }) => state !== "rolled_back" && messages.some(isTimer),
    allowed: ({ producer }) => may.recheck(producer),
    run: (txId, reason) =>
      call("POST", route`/tx/${txId}/cancel`, { body: { reason } }).then(
        ({ unchanged }) => (unchanged ? "already cancelled, left alone" : undefined),
        (error) => (hasStatus(error, 409) ? "already in the log, left alone" : Promise.reject(error)),
      ),
  },
];

/** @param {Action} action @param {Transaction[]} txs @param {() => unknown} after */
function confirm({ verb, done, text, takesReason, danger, run }, txs, after) {
  const what = txs.length === 1 ? txs[0].txId : plural(txs.length, "transaction");
  let left = txs;
  /** @type {string[]} */
  const instead = [];
  ask({
    title: `${verb} ${what}?`,
    text,
    fields: takesReason ? [REASON] : [],
    confirm: verb,
    danger,
    after,
    async run({ reason }) {
      const outcomes = await Promise.allSettled(left.map(({ txId }) => run(txId, reason)));
      left = left.filter((_, index) => outcomes[index].status === "rejected");
      instead.push(...outcomes.flatMap((outcome) => (outcome.status === "fulfilled" && outcome.value) || []));
      const failure = outcomes.find((outcome) => outcome.status === "rejected");
      if (txs.length === 1) {
        if (failure) throw failure.reason;
        return instead.length > 0 ? `${what}: ${instead[0]}.` : `${done} ${what}.`;
      }
      const report = [
        `${done} ${plural(txs.length - left.length - instead.length, "transaction")}.`,
        ...[...new Set(instead)].map((outcome) => `${instead.filter((other) => other === outcome).length} ${outcome}.`),
      ].join(" ");
      if (!failure) return report;
      throw new Error(`${report} ${left.length} failed. The first, ${left[0].txId}: ${failure.reason.message}`);
    },
  });
}

/** A button for each action that the token may take on any of the transactions. @param {Transaction[]} txs @param {() => unknown} after */
export function decisions(txs, after) {
  return ACTIONS.map((action) => ({ action, fitting: txs.filter(action.fits).filter(action.allowed ?? may.change) }))
    .filter(({ fitting }) => fitting.length > 0)
    .map(({ action, fitting }, index) => {
      const label = txs.length > 1 ? `${action.verb} ${fitting.length}` : action.verb;
      return button(label, () => confirm(action, fitting, after), index === 0 && !action.danger ? "primary" : "");
    });
}

/** A button that commits a rollback which nobody has disputed. It is for one transaction, on its own page. @param {Transaction} tx @param {() => unknown} after */
export function overturner({ txId, state, conflict }, after) {
  const overturn = () =>
    ask({
      title: `Overturn the rollback of ${txId}?`,
      text: "It becomes a commit, and consumers get the messages. This is final.",
      fields: [
        { name: "overturn", label: "I have seen that the producer’s database did commit", type: "checkbox", required: true },
        REASON,
      ],
      confirm: "Overturn",
      danger: true,
      async run(body) {
        const instead = await call("POST", route`/tx/${txId}/repair`, { body }).then(ifUnchanged);
        return instead ? `${txId}: ${instead}.` : `Committed ${txId}.`;
      },
      after,
    });
  return state === "rolled_back" && !conflict && action("Overturn", overturn, "danger");
}

// What an operator can do to transactions, one or many.
import { ask } from "./dialog.js";
import { plural } from "./format.js";
import { button } from "./parts.js";
import { call, route } from "./session.js";

/**
 * @import { API } from "./session.js"
 * @typedef {API["Transaction"]} Transaction
 * @typedef {{ verb: string, done: string, text: string, final?: boolean, danger?: boolean,
 *   fits(tx: Transaction): boolean, run(txId: string, reason?: string): Promise<unknown> }} Action
 */

/** @param {Transaction} tx */
export const undecided = ({ state }) => state === "pending" || state === "parked";

/** @param {string} decision @returns {Action["run"]} */
const decide = (decision) => (txId, reason) => call("PUT", route`/tx/${txId}`, { body: { decision, reason, operator: true } });

/** @type {Action[]} */
const ACTIONS = [
  {
    verb: "Commit",
    done: "Committed",
    text: "Consumers will get the messages. This is final: first make sure that the producer’s database did commit.",
    final: true,
    fits: undecided,
    run: decide("commit"),
  },
  {
    verb: "Roll back",
    done: "Rolled back",
    text: "No consumer will get the messages. This is final: first make sure that the producer’s database did not commit, and never will.",
    final: true,
    danger: true,
    fits: undecided,
    run: decide("rollback"),
  },
  {
    verb: "Recheck",
    done: "Asked again about",
    text: "The gateway asks the producer’s check URL now. A parked transaction becomes pending, with a fresh budget of checks.",
    fits: undecided,
    run: (txId) => call("POST", route`/tx/${txId}/recheck`),
  },
  {
    verb: "Repair",
    done: "Repaired",
    text: "The rollback becomes a commit, and consumers get the messages. Do this only if the producer’s database did commit.",
    fits: ({ state, conflict }) => conflict && state === "rolled_back",
    run: (txId) => call("POST", route`/tx/${txId}/repair`),
  },
  {
    verb: "Dismiss",
    done: "Dismissed the conflict of",
    text: "The decision stands and the conflict is cleared. A rolled-back transaction can then no longer be repaired.",
    danger: true,
    fits: ({ conflict }) => conflict,
    run: (txId) => call("DELETE", route`/tx/${txId}/conflict`),
  },
];

/** @param {Action} action @param {Transaction[]} txs @param {() => unknown} after */
function confirm({ verb, done, text, final, danger, run }, txs, after) {
  const what = txs.length === 1 ? txs[0].txId : plural(txs.length, "transaction");
  let left = txs;
  ask({
    title: `${verb} ${what}?`,
    text,
    fields: final ? [{ name: "reason", label: "Reason", hint: "Optional. It is kept in the history." }] : [],
    confirm: verb,
    danger,
    after,
    async run({ reason }) {
      const outcomes = await Promise.allSettled(left.map(({ txId }) => run(txId, reason)));
      left = left.filter((_, index) => outcomes[index].status === "rejected");
      const failure = outcomes.find((outcome) => outcome.status === "rejected");
      if (!failure) return `${done} ${what}.`;
      if (txs.length === 1) throw failure.reason;
      throw new Error(
        `${txs.length - left.length} done, ${left.length} failed. The first, ${left[0].txId}: ${failure.reason.message}`,
      );
    },
  });
}

/** A button for each action that fits any of the transactions. @param {Transaction[]} txs @param {() => unknown} after */
export function decisions(txs, after) {
  return ACTIONS.filter(({ fits }) => txs.some(fits)).map((action, index) => {
    const fitting = txs.filter(action.fits);
    const label = txs.length > 1 ? `${action.verb} ${fitting.length}` : action.verb;
    return button(label, () => confirm(action, fitting, after), index === 0 && !action.danger ? "primary" : "");
  });
}

// What an operator can do to transactions, one or many.
import { HalfwayError } from "../halfway.js";
import { ask } from "./dialog.js";
import { plural } from "./format.js";
import { button, STATES } from "./parts.js";
import { call, route } from "./session.js";

/**
 * @import { API } from "./session.js"
 * @typedef {API["Transaction"]} Transaction
 * @typedef {{ verb: string, done: string, text: string, final?: boolean, danger?: boolean,
 *   fits(tx: Transaction): boolean, run(txId: string, reason?: string): Promise<Outcome> }} Action
 * @typedef {{ leftAlone?: Transaction["state"] } | undefined} Outcome `leftAlone` is the state that someone else had decided on.
 */

/** @param {Transaction} tx */
export const undecided = ({ state }) => state === "pending" || state === "parked";

/** @param {string} decision @returns {Action["run"]} */
const decide = (decision) => async (txId, reason) => {
  try {
    const { state, decidedBy } = await call("PUT", route`/tx/${txId}`, { body: { decision, reason, operator: true } });
    return decidedBy === "operator" ? {} : { leftAlone: state };
  } catch (error) {
    if (error instanceof HalfwayError && error.code === "already_decided") return { leftAlone: error.problem.state };
    throw error;
  }
};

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
    text: "The decision stands and the conflict is cleared.",
    danger: true,
    fits: ({ conflict }) => conflict,
    run: (txId) => call("DELETE", route`/tx/${txId}/conflict`),
  },
];

/** @param {Transaction["state"]} state */
const already = (state) => `already ${STATES[state].label.toLowerCase()}, left alone.`;

/** @param {Action} action @param {Transaction[]} txs @param {() => unknown} after */
function confirm({ verb, done, text, final, danger, run }, txs, after) {
  const what = txs.length === 1 ? txs[0].txId : plural(txs.length, "transaction");
  let left = txs;
  /** @type {Transaction["state"][]} */
  const leftAlone = [];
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
      leftAlone.push(...outcomes.flatMap((outcome) => (outcome.status === "fulfilled" && outcome.value?.leftAlone) || []));
      const failure = outcomes.find((outcome) => outcome.status === "rejected");
      if (txs.length === 1) {
        if (failure) throw failure.reason;
        return leftAlone.length > 0 ? `${what}: ${already(leftAlone[0])}` : `${done} ${what}.`;
      }
      const report = [
        `${done} ${plural(txs.length - left.length - leftAlone.length, "transaction")}.`,
        ...[...new Set(leftAlone)].map((state) => `${leftAlone.filter((other) => other === state).length} ${already(state)}`),
      ].join(" ");
      if (!failure) return report;
      throw new Error(`${report} ${left.length} failed. The first, ${left[0].txId}: ${failure.reason.message}`);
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

/** A button that commits a rollback which nobody has disputed. It is for one transaction, on its own page. @param {Transaction} tx @param {() => unknown} after */
export function overturner({ txId, state, conflict }, after) {
  const overturn = () =>
    ask({
      title: `Overturn the rollback of ${txId}?`,
      text: "It becomes a commit, and consumers get the messages. This is final.",
      fields: [
        { name: "checked", label: "I have seen that the producer’s database did commit", type: "checkbox", required: true },
      ],
      confirm: "Overturn",
      danger: true,
      run: () => call("POST", route`/tx/${txId}/repair`, { body: { overturn: true } }).then(() => `Committed ${txId}.`),
      after,
    });
  return state === "rolled_back" && !conflict && button("Overturn", overturn, "danger");
}

import { ask } from "../dialog.js";
import { moment, number, plural } from "../format.js";
import { messageList } from "../message.js";
import { action, announce, card, empty, paged, said, shown } from "../parts.js";
import { call, get } from "../session.js";

/**
 * @import { Loaded, Page } from "../page.js"
 * @import { API } from "../session.js"
 * @typedef {API["DeadLetter"]} Letter
 */

const PAGE_SIZE = 25;

/** @param {Letter} letter */
const nameOf = ({ offset }) => `the dead letter at offset ${offset}`;

/** The card of a group's dead letters. @param {Page} page @param {string} path @param {Loaded<API["Group"]>} group */
export function deadLetters(page, path, group) {
  /** @type {Loaded<API["DeadLetterList"]>} */
  const loaded = page.load(() => get(`${path}/dead`, { limit: PAGE_SIZE, cursor: page.query.cursor }), 5000);

  /** @param {Letter} [letter] */
  const redrive = (letter) =>
    ask({
      title: `Redrive ${letter ? nameOf(letter) : "every dead letter"}?`,
      text: "Delivery starts again at attempt 1, to this group alone.",
      confirm: "Redrive",
      async run() {
        const { redriven, remaining } = await call("POST", `${path}/redrive`, { body: { ids: letter && [letter.id] } });
        if (letter && redriven === 0)
          return "Nothing was redriven: it is no longer a dead letter, or the group cannot take it yet.";
        const rest =
          !letter && remaining > 0
            ? ` ${number(remaining)} left: redrive again once the group has caught up, or its filter can judge them.`
            : "";
        return `Redrove ${plural(redriven, "message")}.${rest}`;
      },
      after: page.refresh,
    });

  /** Counts first, and then takes no letter that came later. @param {Letter} [letter] */
  async function discard(letter) {
    const ids = letter && [letter.id];
    const nothing = "Nothing was discarded: someone has redriven or discarded it meanwhile.";
    /** @type {API["Discarded"]} */
    const counted = await call("POST", `${path}/discard`, { body: { ids }, query: { dryRun: true } });
    if (counted.discarded === 0) return page.refresh().then(() => nothing);
    ask({
      title: `Discard ${letter ? nameOf(letter) : plural(counted.discarded, "dead letter")}?`,
      text: "The group will never handle what is discarded. This cannot be undone.",
      confirm: "Discard",
      danger: true,
      async run() {
        const { discarded, remaining } = await call("POST", `${path}/discard`, { body: { ids, deadBefore: counted.deadBefore } });
        if (letter && discarded === 0) return nothing;
        const rest = !letter && remaining > 0 ? ` Kept ${number(remaining)} that came later.` : "";
        return `Discarded ${plural(discarded, "dead letter")}.${rest}`;
      },
      after: page.refresh,
    });
  }

  const list = messageList(page.redraw, (/** @type {Letter} */ letter) => ({
    summary: letter.reason,
    facts: [
      ["Gave up", `${moment(letter.deadAt)}, after ${plural(letter.attempts, "attempt")}`],
      ["Reason", said(letter.reason)],
    ],
    tools: [action("Redrive", () => redrive(letter), "small"), action("Discard", () => announce(() => discard(letter)), "small")],
  }));
  const none = empty(
    "good",
    "No dead letters",
    "A message comes here when the group runs out of attempts, a consumer gives it up, or the filter cannot judge it.",
  );

  return () =>
    card(
      "Dead letters",
      shown(loaded, (found) => paged(path, page.query, found, list, none)),
      group.value?.dead
        ? [action("Redrive all", () => redrive(), "primary"), action("Discard all", () => announce(discard), "danger")]
        : undefined,
    );
}

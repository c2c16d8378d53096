import { decisions } from "../decisions.js";
import { number } from "../format.js";
import {
  badge,
  button,
  count,
  empty,
  filters,
  header,
  link,
  paged,
  producerLink,
  said,
  shown,
  stateBadge,
  table,
  tabs,
  topicLink,
  txLink,
  when,
} from "../parts.js";
import { may, me } from "../rights.js";
import { absent, get, href, route } from "../session.js";
import { h } from "../view.js";
import { waitBadges, waits } from "../waiting.js";

/**
 * @import { Transaction } from "../decisions.js"
 * @import { Page } from "../page.js"
 */

const PAGE_SIZE = 50;
const MOST_REQUESTS = 5;

/** @type {Record<string, { label: string, filter: Partial<Transaction & ReturnType<typeof waits>> }>} */
const VIEWS = {
  "": { label: "All", filter: {} },
  pending: { label: "Pending", filter: { state: "pending" } },
  overdue: { label: "Overdue", filter: { overdue: true } },
  parked: { label: "Parked", filter: { state: "parked" } },
  conflicts: { label: "Conflicts", filter: { conflict: true } },
  holding: { label: "Holding", filter: { holding: true } },
  held: { label: "Held", filter: { held: true } },
  delayed: { label: "Delayed", filter: { delayed: true } },
  committed: { label: "Committed", filter: { state: "committed" } },
  rolled_back: { label: "Rolled back", filter: { state: "rolled_back" } },
};

/** The transaction id in a search, which may also be a message's id. @param {string} [text] */
const idIn = (text) => text?.match(/^([\w-][\w.-]{0,127})(:\d+)?$/)?.[1];

/** @param {Transaction} tx @param {Page["query"]} query */
const fits = (tx, { show = "", topic, producer }) =>
  Object.entries({ ...VIEWS[show]?.filter, producer }).every(
    ([field, value]) => !value || Reflect.get({ ...tx, ...waits(tx) }, field) === value,
  ) &&
  (!topic || tx.messages?.some((message) => message.topic === topic));

/**
 * @typedef {{ items: Transaction[], nextCursor?: string, named?: Transaction }} Found `named` has the id searched for, even if it is filtered out.
 * @param {Page["query"]} query @returns {Promise<Found>}
 */
async function search(query) {
  const { q, show = "", topic, producer, cursor } = query;
  const filter = /** @type {import("../../halfway.js").Query} */ (VIEWS[show]?.filter);
  /** @type {Transaction[]} */
  const items = [];
  let nextCursor = cursor;
  // The gateway bounds the work of one request, so a page may come back empty with more to look through.
  for (let requests = 0; requests === 0 || (nextCursor && items.length === 0 && requests < MOST_REQUESTS); requests++) {
    const page = await get("/tx", { ...filter, key: q, topic, producer, limit: PAGE_SIZE, cursor: nextCursor });
    items.push(...page.items);
    nextCursor = page.nextCursor;
  }
  const id = items.length === 0 && !cursor && idIn(q);
  const named = id && (await get(route`/tx/${id}`).catch(absent));
  return named ? { items: fits(named, query) ? [named] : [], named } : { items, nextCursor };
}

/** The list stands still, so that a row never moves from under a click. @param {Page} page */
export function transactionsPage(page) {
  const { query } = page;
  const found = page.load(() => search(query));
  /** @type {Set<string>} */
  const picked = new Set();
  const changed = () => (picked.clear(), page.refresh());

  /** @param {string} label @param {Transaction[]} txs */
  const picker = (label, txs) => {
    const checked = txs.every(({ txId }) => picked.has(txId));
    const onchange = (/** @type {{ target: HTMLInputElement }} */ { target }) => {
      for (const { txId } of txs) picked[target.checked ? "add" : "delete"](txId);
      page.redraw();
    };
    return h("input", { type: "checkbox", "aria-label": label, checked, onchange });
  };

  /** @param {Transaction[]} txs @returns {import("../parts.js").Column<Transaction>} */
  const pickColumn = (txs) => [picker("Select all", txs), (tx) => picker(`Select ${tx.txId}`, [tx]), "pick"];

  /** @param {Transaction[]} txs */
  const list = (txs) =>
    table(txs, ({ txId }) => txId, [
      ...(may.change() || me.producer ? [pickColumn(txs)] : []),
      ["Transaction", (tx) => [h("div.clip", keysOf(tx)), txLink(tx.txId)], "wide"],
      ["State", standing],
      ["Topic and producer", (tx) => [h("div", topicsOf(tx)), h("div.hint", "from ", producerLink(tx.producer))], "names"],
      ["Checks", ({ checks }) => count(checks), "number"],
      ["Created", ({ createdAt }) => when(createdAt)],
      [h("span.unseen", "Actions"), (tx) => h("div.actions", decisions([tx], changed).slice(0, 2)), "tools"],
    ]);

  /** @param {Transaction[]} txs */
  const bulkBar = (txs) => {
    const buttons = decisions(txs, changed);
    return h(
      "div.bulk",
      { role: "group", "aria-label": "Selected transactions" },
      h("strong", `${number(txs.length)} selected`),
      h("div.actions", buttons.length > 0 ? buttons : h("span.hint", "There is nothing to do with these.")),
    );
  };

  return () => [
    header({
      title: "Transactions",
      lead: "Every half and what became of it, newest first.",
      actions: button("Refresh", page.refresh),
    }),
    tabs(
      "Show",
      Object.entries(VIEWS).map(([show, { label }]) => [
        label,
        href("/tx", { ...query, show, cursor: undefined }),
        show === (query.show ?? ""),
      ]),
    ),
    h(
      "section.card",
      { "aria-label": "Transactions" },
      h(
        "header",
        filters("/tx", query, "Filter", [
          ["topic", "Topic"],
          ["producer", "Producer"],
        ]),
        query.q &&
          h(
            "span.hint.searched",
            found.value?.named ? "Id " : "Key ",
            h("strong", said(query.q)),
            " · ",
            link(href("/tx", { ...query, q: "", cursor: "" }), "Clear"),
          ),
      ),
      shown(found, (result) => [
        ...paged("/tx", query, result, list, nothing(query, result)),
        picked.size > 0 && bulkBar(result.items.filter(({ txId }) => picked.has(txId))),
      ]),
    ),
  ];
}

/** @param {Transaction} tx */
export const standing = (tx) =>
  h(
    "span.badges",
    stateBadge(tx.state),
    tx.conflict && badge("bad", "Conflict"),
    tx.overdue && tx.state === "pending" && badge("warn", "Overdue"),
    ...waitBadges(tx),
  );

/** @param {Transaction} tx */
function keysOf({ messages = [] }) {
  const keys = [...new Set(messages.flatMap(({ key }) => key ?? []))];
  return keys.length > 0 ? [h("strong", said(keys[0])), others(keys)] : h("span.faint", "No key");
}

/** @param {Transaction} tx */
function topicsOf({ messages = [] }) {
  const topics = [...new Set(messages.map(({ topic }) => topic))];
  return [topics[0] && topicLink(topics[0]), others(topics)];
}

/** @param {string[]} all */
const others = (all) => all.length > 1 && h("span.hint", ` +${all.length - 1}`);

/** @param {Page["query"]} query @param {Found} found */
function nothing({ q, show, topic, producer }, { nextCursor, named }) {
  if (named)
    return empty(
      "search",
      "None here",
      ["The transaction with this id does not fit these filters. It is ", standing(named)],
      txLink(named.txId),
    );
  if (nextCursor) return empty("search", "No match so far", "There are older transactions to look through on the next page.");
  const all = link(href("/tx"), "Show all transactions");
  if (q)
    return empty(
      "search",
      "No match",
      "A key or id must match in full, with its letter case. Decided transactions are kept only for the retention period.",
      all,
    );
  if (show || topic || producer) return empty("good", "None here", "No transaction fits these filters.", all);
  return empty(
    "half",
    "No transactions yet",
    "A transaction begins when a producer posts a half.",
    link(href("/playground"), "Send one in the playground"),
  );
}

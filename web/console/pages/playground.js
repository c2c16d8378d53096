import { RawJSON } from "../../halfway.js";
import { undecided } from "../decisions.js";
import { FieldError, inputs, remarkOn, valuesOf } from "../form.js";
import { clock, plural } from "../format.js";
import { icon } from "../icons.js";
import { body } from "../message.js";
import { button, card, empty, header, link, said, shown, snippet, stateBadge, STATES, txLink } from "../parts.js";
import { may } from "../rights.js";
import { absent, call, get, href, route, session } from "../session.js";
import { LiveTail } from "../tail.js";
import { h } from "../view.js";

/**
 * @import { Transaction } from "../decisions.js"
 * @import { Page } from "../page.js"
 * @import { View } from "../view.js"
 */

const TOPIC = "playground";
const MOST_SHOWN = 4;
const MOST_UNDECIDED = 50;
/** Long enough that no check URL is asked about a half while someone is still reading. */
const CHECK_AFTER = "1h";

/** @type {Record<string, [title: string, text: string]>} */
const LESSONS = {
  start: [
    "Begin with a half",
    "You are about to save an order. Others must hear of it if, and only if, your database commits. So tell the gateway first.",
  ],
  pending: [
    "Stored, but no consumer can see it",
    "The half is on the gateway’s disk, and would outlive a crash. Now your service runs its database transaction. Did it commit?",
  ],
  committed: [
    "Committed, and only now delivered",
    "The order exists, and the consumer knows. Send another half, and roll that one back.",
  ],
  rolled_back: [
    "Rolled back, and nobody heard of it",
    "There is no order, and the consumer never saw the message. Nothing has to be undone.",
  ],
};

export const mayPlay = () => may.publish(TOPIC) && may.tail(TOPIC);

/** @param {import("../../halfway.js").Query} query @returns {Promise<{ items: Transaction[], nextCursor?: string }>} */
const search = (query) => get("/tx", { topic: TOPIC, ...query });

/** The undecided halves, the newest few others, and the one last acted on. @param {string} followed */
async function halves(followed) {
  const [last, newest, ...open] = await Promise.all([
    followed && get(route`/tx/${followed}`).catch(absent),
    search({ limit: MOST_SHOWN }),
    search({ state: "pending", limit: MOST_UNDECIDED }),
    search({ state: "parked", limit: MOST_UNDECIDED }),
  ]);
  /** @type {Transaction[]} */
  const found = [...newest.items, ...open.flatMap(({ items }) => items), ...(last ? [last] : [])];
  const items = [...new Map(found.map((tx) => [tx.txId, tx])).values()];
  items.sort((a, b) => Date.parse(b.createdAt) - Date.parse(a.createdAt));
  return { items, more: open.some(({ nextCursor }) => nextCursor) };
}

/** A tail that starts a few messages back, so that it still shows them after a reload. @param {Page} page */
async function openTail(page) {
  const { items } = await search({ state: "committed", limit: MOST_SHOWN });
  const offsets = items.flatMap(({ messages = [] }) =>
    messages.flatMap(({ topic, offset, removed }) => (topic === TOPIC && !removed && offset) || []),
  );
  return new LiveTail(page, { topic: TOPIC, from: offsets.length > 0 ? Math.min(...offsets) : "earliest" });
}

/** @param {Page} page */
export function playgroundPage(page) {
  if (!mayPlay())
    return () => [
      header({ title: "Playground" }),
      empty("key", "This token may not send here", `It takes the rights to publish to and tail the topic ${TOPIC}.`),
    ];
  let followed = "";
  const tail = page.load(() => openTail(page));
  const recent = page.load(() => halves(followed), 2000);
  let order = 8812;
  /** @type {import("../form.js").Remark | undefined} */
  let remark;
  let busy = false;
  let command = curl("POST", "half", `{"topic":"${TOPIC}","key":"order-${order}","body":{"sku":"A1","qty":2}}`);

  /** @returns {import("../form.js").Field[]} */
  const fields = () => [
    { name: "key", label: "Key", value: `order-${order}` },
    { name: "body", label: "Body", type: "textarea", value: '{\n  "sku": "A1",\n  "qty": 2\n}', required: true },
  ];

  /** @param {() => Promise<{ txId: string }>} step */
  async function act(step) {
    if (busy) return;
    busy = true;
    try {
      followed = (await step()).txId;
      remark = undefined;
    } catch (error) {
      remark = remarkOn(error instanceof SyntaxError ? new FieldError("body", `is not JSON: ${error.message}`) : error, fields());
    }
    await recent.refresh();
    busy = false;
    page.redraw();
  }

  /** @param {SubmitEvent & { target: HTMLFormElement }} event */
  function onsubmit(event) {
    event.preventDefault();
    void act(async () => {
      const { key, body } = valuesOf(event.target, fields());
      const sent = await session.client.half({ topic: TOPIC, key, body: new RawJSON(body), checkAfter: CHECK_AFTER });
      command = curl(
        "POST",
        "half",
        `${JSON.stringify({ topic: TOPIC, key }).slice(0, -1)},"body":${body.replace(/\s*\n\s*/g, "")}}`,
      );
      if (key === `order-${order}`) order++;
      return sent;
    });
  }

  /** @param {string} txId @param {string} decision */
  const decide = (txId, decision) =>
    act(() => {
      command = curl("PUT", `tx/${txId}`, JSON.stringify({ decision }));
      return call("PUT", route`/tx/${txId}`, { body: { decision } });
    });

  /** @param {Transaction} tx */
  const held = (tx) =>
    h(
      "li.parcel",
      { key: tx.txId, class: undecided(tx) ? "held" : tx.state },
      h("div.line", h("strong.clip", said(tx.messages?.[0]?.key)), stateBadge(tx.state)),
      txLink(tx.txId),
      undecided(tx) &&
        h(
          "div.actions",
          button("Commit", () => decide(tx.txId, "commit"), "primary"),
          button("Roll back", () => decide(tx.txId, "rollback")),
        ),
    );

  return () => {
    const txs = recent.value?.items ?? [];
    const waiting = txs.filter(undecided);
    const latest = txs.find(({ txId }) => txId === followed) ?? waiting[0];
    const stage = !latest ? "start" : undecided(latest) ? "pending" : latest.state;
    const [title, text] = LESSONS[stage];
    const send = h("button.button.primary", "Send half");
    return [
      header({ title: "Playground", lead: ["Real messages on this gateway, in the topic ", h("code", TOPIC), "."] }),
      h(
        "div.lesson",
        { class: stage, "aria-live": "polite" },
        icon(stage === "start" ? "ring" : STATES[stage].mark),
        h("div", h("h2", title), h("p", text)),
      ),
      h(
        "div.lanes",
        lane("Producer", "Your service", h("form.stack", { onsubmit }, inputs(fields(), remark), send)),
        lane(
          "Gateway",
          "Holds halves until a decision",
          shown(recent, ({ more }) => [
            txs.length > 0 ? h("ul.stack", txs.map(held)) : empty("half", "Nothing held", "A half waits here."),
            more && h("p.pager", link(href("/tx", { topic: TOPIC }), "See the older ones")),
          ]),
        ),
        lane(
          "Consumer",
          "Sees only commits",
          shown(tail, (live) => [live.trouble(), inbox(live, waiting.length)]),
          tail.value?.badge(),
        ),
      ),
      h(
        "div.columns.even",
        card("The same step with curl", h("div.padded", snippet("the command", command))),
        card("What if the producer crashes in between?", silence()),
      ),
    ];
  };
}

/** @param {string} name @param {string} role @param {View} content @param {View} [status] */
const lane = (name, role, content, status) =>
  h(
    "section.card.lane",
    { "aria-label": name },
    h("header", h("div", h("h2", name), h("p.hint", role)), status),
    h("div.padded", content),
    h("span.arrow", icon("next")),
  );

/** @param {LiveTail} tail @param {number} waiting */
function inbox({ messages }, waiting) {
  if (messages.length === 0) {
    return waiting > 0
      ? empty("inbox", "Still empty", `The gateway holds ${plural(waiting, "half", "halves")}, but no consumer can see one.`)
      : empty("inbox", "Nothing received", "Committed messages arrive here over a WebSocket.");
  }
  const received = (/** @type {import("../../halfway.js").Delivery} */ message) =>
    h(
      "li.parcel.delivered",
      { key: message.id },
      h("div.line", h("strong.clip", said(message.key)), h("span.hint.mono", `#${message.offset}`)),
      h("time.hint", { datetime: message.committedAt }, clock(message.committedAt)),
      body(message),
    );
  return h("ul.stack", messages.slice(0, MOST_SHOWN).map(received));
}

const silence = () =>
  h(
    "p.padded.lead",
    "The gateway never guesses. After a few seconds it calls the producer’s ",
    link(href("/producers"), "check URL"),
    " and asks what the database says. If no answer ever comes, the half is parked: kept, undelivered, and shown on the overview until it is decided.",
  );

/** @param {string} method @param {string} path @param {string} json */
function curl(method, path, json) {
  const token = session.token ? ' \\\n  -H "Authorization: Bearer $TOKEN"' : "";
  return `curl -X ${method} ${new URL(path, location.href)}${token} \\\n  -d '${json.replaceAll("'", "'\\''")}'`;
}

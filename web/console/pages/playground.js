import { RawJSON } from "../../halfway.js";
import { undecided } from "../decisions.js";
import { input, valuesOf } from "../dialog.js";
import { clock, explain, plural } from "../format.js";
import { icon } from "../icons.js";
import { body } from "../message.js";
import { button, card, empty, header, link, notice, said, shown, snippet, stateBadge, STATES, txLink } from "../parts.js";
import { call, get, href, route, session } from "../session.js";
import { LiveTail } from "../tail.js";
import { h } from "../view.js";

/**
 * @import { Transaction } from "../decisions.js"
 * @import { Loaded, Page } from "../page.js"
 * @import { View } from "../view.js"
 */

const TOPIC = "playground";
const MOST_SHOWN = 4;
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

/** @param {Page} page */
export function playgroundPage(page) {
  const tail = new LiveTail(page, { topic: TOPIC });
  /** @type {Loaded<{ items: Transaction[] }>} */
  const recent = page.load(() => get("/tx", { topic: TOPIC, limit: MOST_SHOWN }), 2000);
  let order = 8812;
  let followed = "";
  let failure = "";
  let busy = false;
  let command = curl("POST", "half", `{"topic":"${TOPIC}","key":"order-${order}","body":{"sku":"A1","qty":2}}`);

  /** @returns {import("../dialog.js").Field[]} */
  const fields = () => [
    { name: "key", label: "Key", value: `order-${order}` },
    { name: "body", label: "Body", type: "textarea", value: '{\n  "sku": "A1",\n  "qty": 2\n}', required: true },
  ];

  /** @param {() => Promise<{ txId: string }>} step */
  async function act(step) {
    if (busy) return;
    busy = true;
    try {
      const { txId } = await step();
      await recent.refresh();
      [followed, failure] = [txId, ""];
    } catch (error) {
      failure = error instanceof SyntaxError ? `The body is not JSON. ${explain(error)}` : explain(error);
    }
    busy = false;
    page.redraw();
  }

  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    const { key, body } = valuesOf(event.target, fields());
    void act(async () => {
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
    const send = h("button.button.primary", { disabled: tail.status === "connecting" }, "Send half");
    return [
      header({ title: "Playground", lead: ["Real messages on this gateway, in the topic ", h("code", TOPIC), "."] }),
      h(
        "div.lesson",
        { class: stage, "aria-live": "polite" },
        icon(stage === "start" ? "ring" : STATES[stage].mark),
        h("div", h("h2", title), h("p", text)),
      ),
      failure && notice("bad", failure),
      h(
        "div.lanes",
        lane("Producer", "Your service", h("form.stack", { onsubmit }, h("div.fields", fields().map(input)), send)),
        lane(
          "Gateway",
          "Holds halves until a decision",
          shown(recent, () =>
            txs.length > 0 ? h("ul.stack", txs.map(held)) : empty("half", "Nothing held", "A half waits here."),
          ),
        ),
        lane("Consumer", "Sees only commits", [tail.trouble(), inbox(tail, waiting.length)], tail.badge()),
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
      h(
        "div.line",
        h("strong.clip", said(message.key)),
        h("span.hint.mono", `#${message.offset} · ${clock(message.committedAt).slice(0, -4)}`),
      ),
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
  const token = session.hasToken ? ' \\\n  -H "Authorization: Bearer $TOKEN"' : "";
  return `curl -X ${method} ${new URL(path, location.href)}${token} \\\n  -d '${json.replaceAll("'", "'\\''")}'`;
}

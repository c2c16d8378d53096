import { ask, reveal } from "../dialog.js";
import { directory } from "../directory.js";
import { action, badge, card, empty, facts, header, notice, said, when } from "../parts.js";
import { me } from "../rights.js";
import { absent, call, get, route, session } from "../session.js";
import { h } from "../view.js";

/**
 * @import { Field, Remark } from "../form.js"
 * @import { API } from "../session.js"
 * @typedef {API["Token"]} Token
 */

/** @type {Field[]} */
const FIELDS = [
  { name: "name", label: "Name", placeholder: "Order service", required: true },
  { name: "publish", label: "May publish to", type: "list", placeholder: "orders*, payments", narrow: true },
  { name: "producer", label: "As the producer", type: "name", placeholder: "orders", narrow: true },
  {
    name: "consume",
    label: "May consume",
    type: "list",
    placeholder: "orders/inventory",
    hint: "topic/group joins a group, and a topic alone allows only tails. * stands for any part of one name, so */* is every group.",
  },
  { name: "viewer", label: "Viewer", type: "checkbox", hint: "Reads everything but secrets, and changes nothing." },
  { name: "admin", label: "Admin", type: "checkbox", hint: "May do everything." },
];

/** A grant that is valid, but hardly what was meant. @param {Partial<API["Grant"]>} grant @returns {Promise<Remark | undefined>} */
async function likelyMistake({ admin, viewer, producer, publish = [], consume = [] }) {
  if (admin) return;
  if (!viewer && !producer && publish.length + consume.length === 0)
    return { text: "This token would have no rights, and they cannot be added later." };
  /** @type {Remark[]} */
  const found = [];
  if (producer && !(await get(route`/producers/${producer}`).catch(absent)))
    found.push({
      field: "producer",
      text: `No producer is named ${producer}. The token can send nothing until one is registered.`,
    });
  if (consume.includes("*") && !consume.some((source) => source.includes("/")))
    found.push({ field: "consume", text: "* allows a tail of any topic, but no group. For every group, add */*." });
  return found[0] && { field: found[0].field, text: found.map(({ text }) => text).join(" ") };
}

/** @param {() => unknown} after */
function newToken(after) {
  // If an answer is lost and Create is pressed again, this makes the gateway replace the first token.
  const requestId = crypto.getRandomValues(new Uint32Array(4)).join("-");
  ask({
    title: "New token",
    text: "Everything is denied unless it is granted here.",
    fields: FIELDS,
    confirm: "Create",
    warn: likelyMistake,
    async run(grant) {
      const { token } = await call("POST", "/tokens", { body: { ...grant, requestId } });
      reveal("Copy the token now", "The gateway cannot show it again.", token);
    },
    after,
  });
}

/** @param {Token} token */
function rights({ admin, viewer, producer, publish = [], consume = [] }) {
  const granted = [
    admin && badge("warn", "Admin"),
    viewer && badge("plain", "Viewer"),
    producer && badge("plain", `As ${producer}`),
    ...publish.map((topic) => badge("info", `Publish ${topic}`)),
    ...consume.map((source) => badge("good", `${source.includes("/") ? "Consume" : "Tail"} ${source}`)),
  ].filter(Boolean);
  return h("span.badges.wrap", granted.length > 0 ? granted : badge("bad", "No rights"));
}

/** @param {import("../page.js").Page} page */
export function tokensPage(page) {
  const revoke = (/** @type {Token} */ { id, name }) =>
    ask({
      title: "Revoke this token?",
      text: [
        h("strong", said(name)),
        " stops working at once, and its sockets are closed.",
        id === me.id && " You are signed in with it.",
      ],
      confirm: "Revoke",
      danger: true,
      run: () => call("DELETE", route`/tokens/${id}`).then(() => "Revoked."),
      after: page.refresh,
    });
  const list = directory(page, {
    path: "/tokens",
    noun: "tokens",
    name: (/** @type {Token} */ { name }) => name,
    key: ({ id }) => id,
    columns: [
      ["Token", ({ name, id }) => [h("strong.name", said(name)), h("div.mono.hint.clip", id)], "wide"],
      ["Rights", rights, "wide"],
      ["Created", ({ createdAt }) => when(createdAt)],
      [h("span.unseen", "Actions"), (token) => action("Revoke", () => revoke(token), "danger"), "tools"],
    ],
    none: empty("key", "No tokens yet", "Give each service its own, with only the topics that it needs."),
  });
  return () => [
    header({
      title: "Tokens",
      lead: "What each service or person may do.",
      actions: action("New token", () => newToken(page.refresh), "primary"),
    }),
    !session.token &&
      notice("info", [
        "This gateway is on loopback and asks for no login. Start it with ",
        h("code", "--admin-token"),
        " to require tokens.",
      ]),
    list(),
  ];
}

/** What the signed-in token may do, in words. */
export function ownTokenPage() {
  const { name, admin, viewer, producer, publish = [], consume = [] } = me;
  const list = (/** @type {string[]} */ names) => (admin ? "Any" : said(names.join(", ")));
  const own = producer && `the transactions of ${producer}`;
  return () => [
    header({ title: "Your token", lead: "The console offers only what this token may do." }),
    card(
      "Rights",
      facts([
        ["Name", said(name)],
        ["Namespace", me.namespace],
        [
          "May see",
          admin ? "Everything" : viewer ? "Everything but secrets and backups" : own ? `Only ${own}` : "Only what it consumes",
        ],
        ["May change", admin ? "Everything" : own ? `Only ${own}` : "Nothing: it is read-only here"],
        ["May publish to", list(publish)],
        ["May tail", viewer ? "Any" : list(consume.filter((source) => !source.includes("/")))],
        ["May join", list(consume.filter((source) => source.includes("/")))],
      ]),
    ),
  ];
}

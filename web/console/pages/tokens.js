import { ask, reveal } from "../dialog.js";
import { directory } from "../directory.js";
import { badge, button, empty, header, notice, said, when } from "../parts.js";
import { call, route, session } from "../session.js";
import { h } from "../view.js";

/** @typedef {import("../session.js").API["Token"]} Token */

/** @param {Token} token */
function rights({ admin, viewer, producer, publish = [], consume = [] }) {
  const granted = [
    admin && badge("warn", "Admin"),
    viewer && badge("plain", "Viewer"),
    producer && badge("plain", `As ${producer}`),
    ...publish.map((topic) => badge("info", `Publish ${topic}`)),
    ...consume.map((source) => badge("good", `Consume ${source}`)),
  ].filter(Boolean);
  return h("span.badges.wrap", granted.length > 0 ? granted : said(""));
}

/** @param {import("../page.js").Page} page */
export function tokensPage(page) {
  const create = () =>
    ask({
      title: "New token",
      text: "Everything is denied unless it is granted here.",
      fields: [
        { name: "name", label: "Name", placeholder: "Order service", required: true },
        { name: "publish", label: "May publish to", type: "list", placeholder: "orders*, payments", narrow: true },
        { name: "producer", label: "As the producer", placeholder: "orders", narrow: true },
        {
          name: "consume",
          label: "May consume",
          type: "list",
          placeholder: "orders/inventory",
          hint: "A topic for tails, or topic/group. Separate them with commas; * matches anything.",
        },
        { name: "viewer", label: "Viewer", type: "checkbox", hint: "Reads everything but secrets, and changes nothing." },
        { name: "admin", label: "Admin", type: "checkbox", hint: "May do everything." },
      ],
      confirm: "Create",
      run: (body) =>
        call("POST", "/tokens", { body }).then(({ token }) =>
          reveal("Copy the token now", "The gateway cannot show it again.", token),
        ),
      after: page.refresh,
    });
  const revoke = (/** @type {Token} */ { id, name }) =>
    ask({
      title: "Revoke this token?",
      text: [h("strong", said(name)), " stops working at once, and its sockets are closed."],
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
      ["Token", ({ name, id }) => [h("strong.clip", said(name)), h("div.mono.hint.clip", id)], "wide"],
      ["Rights", rights, "wide"],
      ["Created", ({ createdAt }) => when(createdAt)],
      [h("span.unseen", "Actions"), (token) => button("Revoke", () => revoke(token), "danger"), "tools"],
    ],
    none: empty("key", "No tokens yet", "Give each service its own, with only the topics that it needs."),
  });
  return () => [
    header({ title: "Tokens", lead: "What each service or person may do.", actions: button("New token", create, "primary") }),
    !session.hasToken &&
      notice("info", [
        "This gateway is on loopback and asks for no login. Start it with ",
        h("code", "--admin-token"),
        " to require tokens.",
      ]),
    list(),
  ];
}

import { ask, deleter, editSettings, reveal } from "../dialog.js";
import { directory } from "../directory.js";
import { FieldError } from "../form.js";
import { bytes, exactBytes } from "../format.js";
import { badge, button, figures, header, link, notice, shown } from "../parts.js";
import { may } from "../rights.js";
import { absent, call, get, href, route } from "../session.js";
import { h } from "../view.js";

/**
 * @import { Field } from "../form.js"
 * @import { Loaded, Page } from "../page.js"
 * @import { API } from "../session.js"
 */

/** @param {string} name */
const pathOf = (name) => route`/namespaces/${name}`;

/** @param {number} [maxBytes] @returns {Field} */
const limitField = (maxBytes) => ({
  name: "maxBytes",
  label: "Size limit",
  value: maxBytes && exactBytes(maxBytes),
  placeholder: "Such as 500MB or 2GiB",
  hint: "Past it, this namespace’s new messages are refused. Decisions and acks go on.",
});

/** Creates the namespace if need be. @param {string} name @param {object} [settings] */
async function issueToken(name, settings) {
  const { token } = await call("PUT", pathOf(name), { body: settings });
  reveal(
    "Copy the token now",
    `It is an admin of ${name} alone: sign in with it to look inside. The gateway cannot show it again.`,
    token,
  );
}

/** @param {Page} page */
export function namespacesPage(page) {
  const list = directory(page, {
    path: "/namespaces",
    fetch: get,
    noun: "namespaces",
    name: (/** @type {API["ListedNamespace"]} */ { name }) => name,
    columns: [
      ["Namespace", ({ name, deleting }) => h("strong", h("a.name", { href: !deleting && href(pathOf(name)) }, name)), "wide"],
      ["Status", ({ deleting }) => (deleting ? badge("warn", "Being deleted") : badge("good", "Active"))],
    ],
    none: undefined, // default always exists
  });
  const create = () =>
    ask({
      title: "New namespace",
      fields: [{ name: "name", label: "Name", type: "name", required: true }, limitField()],
      confirm: "Create",
      async run({ name, ...settings }) {
        if (await get(pathOf(name)).catch(absent)) throw new FieldError("name", `is taken: ${name} exists already`);
        await issueToken(name, settings);
      },
      after: page.refresh,
    });
  return () => [
    header({
      title: "Namespaces",
      lead: "Each tenant has its own topics, producers, transactions and tokens.",
      actions: may.manageNamespaces() && button("New namespace", create, "primary"),
    }),
    list(),
  ];
}

/** @param {Page} page @param {string} name */
export function namespacePage(page, name) {
  const path = pathOf(name);
  /** @type {Loaded<API["NamespaceUsage"]>} */
  const loaded = page.load(() => get(path), 3000);
  const newToken = () =>
    ask({
      title: `Issue an admin token for ${name}?`,
      text: "Its other tokens stay valid.",
      confirm: "Issue",
      run: () => issueToken(name),
    });
  const edit = () => editSettings({ name, path, fields: [limitField(loaded.value?.maxBytes)], after: page.refresh });
  const text = "Its tokens stop at once, and all of its messages, transactions and settings are removed. This cannot be undone.";
  return () => [
    header({
      trail: [link(href("/namespaces"), "Namespaces")],
      title: name,
      actions: loaded.value && [
        button("New admin token", newToken),
        button("Settings", edit),
        name !== "default" && deleter({ kind: "namespace", name, text, path, back: "/namespaces" }),
      ],
    }),
    h(
      "div.stack",
      shown(loaded, ({ bytes: size, maxBytes }) => [
        !!maxBytes && size >= maxBytes && notice("bad", "It is full, so its new messages are refused."),
        figures([
          ["Size", bytes(size)],
          ["Size limit", maxBytes ? exactBytes(maxBytes) : "None"],
        ]),
      ]),
    ),
  ];
}

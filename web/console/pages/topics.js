import { ask, deleter } from "../dialog.js";
import { directory } from "../directory.js";
import { unjudgedNotice } from "../filter.js";
import { bytes, exactBytes, number, plural } from "../format.js";
import { messageList } from "../message.js";
import { button, count, empty, figures, filters, go, header, link, notice, pager, shown, tabs, topicLink } from "../parts.js";
import { call, get, href, route } from "../session.js";
import { LiveTail, MOST_KEPT } from "../tail.js";
import { h } from "../view.js";
import { groupDirectory, newGroup } from "./groups.js";

/**
 * @import { Loaded, Page } from "../page.js"
 * @import { API } from "../session.js"
 * @import { View } from "../view.js"
 * @typedef {API["Topic"]} Topic
 */

const PAGE_SIZE = 50;

/** @param {Page} page */
export function topicsPage(page) {
  const list = directory(page, {
    path: "/topics",
    noun: "topics",
    name: (/** @type {Topic} */ { name }) => name,
    order: (a, b) => b.bytes - a.bytes,
    columns: [
      ["Topic", ({ name }) => h("strong", topicLink(name)), "wide"],
      ["Messages", ({ messages }) => count(messages), "number"],
      ["Size", (topic) => bytes(topic.bytes), "number"],
      ["Groups", ({ groups }) => count(groups), "number"],
      ["Unclaimed", ({ unclaimed }) => count(unclaimed), "number"],
      ["Largest lag", ({ lag }) => count(lag), "number"],
    ],
    none: empty(
      "log",
      "No topics yet",
      "A topic appears with its first message or subscriber.",
      link(href("/playground"), "Send a message in the playground"),
    ),
  });
  return () => [
    header({ title: "Topics", lead: "Each is a log of committed messages, in commit order. The largest come first." }),
    list(),
  ];
}

/** @type {Record<string, [label: string, open: (page: Page, topic: string) => () => View]>} */
const TABS = { "": ["Groups", groupsTab], browse: ["Browse", browseTab], tail: ["Live tail", tailTab] };

/** @param {Page} page @param {string} name */
export function topicPage(page, name) {
  const path = route`/topics/${name}`;
  /** @type {Loaded<Topic>} */
  const loaded = page.load(() => get(path), 3000);
  const chosen = Object.keys(TABS).find((tab) => tab === page.query.tab) ?? "";
  /** @type {(() => View) | undefined} Opened once the topic is known to exist, since a tail would create it. */
  let tab;
  return () => [
    header({
      trail: [link(href("/topics"), "Topics")],
      title: name,
      actions: loaded.value && topicActions(loaded.value, page),
    }),
    h(
      "div.stack",
      shown(loaded, (topic) => [
        backlog(topic),
        figures([
          ["Messages", number(topic.messages)],
          ["Offsets", topic.messages > 0 ? `${number(topic.first)} – ${number(topic.next - 1)}` : "—"],
          ["Size", `${bytes(topic.bytes)}${topic.maxBytes ? ` of ${exactBytes(topic.maxBytes)}` : ""}`],
          ["Largest lag", count(topic.lag)],
          ["Retention", topic.retention ?? (topic.groups > 0 || topic.maxBytes ? "Default" : "For ever")],
        ]),
        tabs(
          "Topic",
          Object.entries(TABS).map(([tab, [label]]) => [label, href(path, { tab }), tab === chosen]),
        ),
        h("div", { key: `tab ${chosen}` }, (tab ??= TABS[chosen][1](page, name))()),
      ]),
    ),
  ];
}

/** @param {Topic} topic @param {Page} page */
function topicActions(topic, page) {
  const { name, messages, groups } = topic;
  const path = route`/topics/${name}`;
  const remove = deleter({
    kind: "topic",
    name,
    text: `Its messages (${number(messages)}) and groups (${number(groups)}) go with it, even what is not yet acknowledged. This cannot be undone.`,
    path,
    back: "/topics",
  });
  return [button("New group", () => newGroup(name)), button("Settings", () => editSettings(topic, page.refresh)), remove];
}

/** Asks again if the new limits would remove messages. @param {Topic} topic @param {() => unknown} after */
function editSettings({ name, retention, maxBytes }, after) {
  const path = route`/topics/${name}`;
  ask({
    title: `Settings of ${name}`,
    text: "Neither limit removes a message that a group still owes or holds as a dead letter.",
    fields: [
      { name: "retention", label: "Retention", value: retention, placeholder: "Such as 24h or 7d", narrow: true },
      {
        name: "maxBytes",
        label: "Size limit",
        value: maxBytes && exactBytes(maxBytes),
        placeholder: "Such as 500MB or 2GiB",
        narrow: true,
      },
    ],
    confirm: "Save",
    after,
    async run(body) {
      const save = () => call("PUT", path, { body }).then(() => "Saved.");
      /** @type {Topic} */
      const { wouldRemove, messages } = await call("PUT", path, { body, query: { dryRun: true } });
      if (!wouldRemove?.messages) return save();
      ask({
        title: `Remove ${plural(wouldRemove.messages, "message")} from ${name}?`,
        text: `These settings remove the oldest ${number(wouldRemove.messages)} of its ${plural(messages, "message")} (${bytes(wouldRemove.bytes)}) now. This cannot be undone.`,
        confirm: "Remove and save",
        danger: true,
        run: save,
        after,
      });
    },
  });
}

/** @param {Topic} topic */
function backlog({ unclaimed, retention, maxBytes }) {
  if (unclaimed === 0) return;
  const limit = retention || maxBytes ? "the topic’s own limits remove them" : "the topic gets a retention or a size limit";
  return notice(
    "info",
    `${plural(unclaimed, "message")} came while the topic had no group, and no group has settled ${unclaimed === 1 ? "it" : "them"}. Such messages are kept, with all later ones, until a group does or ${limit}.`,
  );
}

/** @param {Page} page @param {string} topic */
function groupsTab(page, topic) {
  return groupDirectory(page, route`/topics/${topic}/groups`);
}

/** @param {Page} page @param {string} topic */
function browseTab(page, topic) {
  const { from, cursor, filter } = page.query;
  const path = route`/topics/${topic}`;
  const loaded = page.load(() => get(`${path}/messages`, { from, cursor, filter, limit: PAGE_SIZE }));
  const list = messageList(page.redraw);
  const newest = async () => go(href(path, { tab: "browse", filter, from: Math.max(1, (await get(path)).next - PAGE_SIZE) }));
  return () =>
    h(
      "section.card",
      { "aria-label": "Messages" },
      h(
        "header",
        filters(path, page.query, "Go", [
          ["from", "From offset or RFC 3339 time"],
          ["filter", "Expression"],
        ]),
        button("Newest", newest),
      ),
      shown(loaded, ({ items, unjudged, nextCursor }) => [
        unjudgedNotice(unjudged),
        items.length > 0
          ? list(items)
          : empty(
              "inbox",
              "No messages here",
              filter
                ? "The filter matches none in this part of the log."
                : "A message joins the log when its transaction commits.",
            ),
        pager(path, page.query, nextCursor),
      ]),
    );
}

/** @param {Page} page @param {string} topic */
function tailTab(page, topic) {
  const { key, tag, filter } = page.query;
  const tail = new LiveTail(page, { topic, key, tag, filter });
  const list = messageList(page.redraw);
  return () =>
    h(
      "section.card",
      { "aria-label": "Live tail" },
      h(
        "header",
        filters(route`/topics/${topic}`, page.query, "Filter", [
          ["key", "Key"],
          ["tag", "Tag"],
          ["filter", "Expression"],
        ]),
        h("div.actions", tail.badge(), tail.toggle()),
      ),
      tail.trouble(),
      tail.messages.length > 0
        ? list(tail.messages)
        : empty(
            "pulse",
            "Listening",
            `Messages appear as they commit, the latest ${MOST_KEPT} at most. Watching takes nothing from any group.`,
          ),
    );
}

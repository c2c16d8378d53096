import { ask, deleter, editSettings, patch } from "../dialog.js";
import { directory } from "../directory.js";
import { unjudgedNotice } from "../filter.js";
import { bytes, exactBytes, number, plural } from "../format.js";
import { messageList } from "../message.js";
import {
  action,
  button,
  count,
  empty,
  figures,
  filters,
  go,
  header,
  link,
  notice,
  paged,
  shown,
  tabs,
  topicLink,
} from "../parts.js";
import { get, href, route } from "../session.js";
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
  return () => [header({ title: "Topics", lead: "Each is a log of committed messages. The largest come first." }), list()];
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
          ["Retention", retentionOf(topic)],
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

/** The gateway's default applies only to what a group has settled. @param {Topic} topic */
function retentionOf({ retention, maxBytes, groups, unclaimed }) {
  if (retention) return retention;
  if (groups > 0) return unclaimed > 0 ? "Default, once claimed" : "Default";
  return maxBytes ? "Size limit only" : "For ever";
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
  return [action("New group", () => newGroup(name)), action("Settings", () => editLimits(topic, page.refresh)), remove];
}

/** Asks again if the new limits would remove messages. @param {Topic} topic @param {() => unknown} after */
function editLimits({ name, retention, maxBytes }, after) {
  const path = route`/topics/${name}`;
  editSettings({
    name,
    path,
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
    after,
    async save(changes) {
      const save = () => patch(path, changes).then(() => "Saved.");
      /** @type {Topic} */
      const { wouldRemove, messages } = await patch(path, changes, { dryRun: true });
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

/**
 * The last page of a log. A page of large messages is cut short, so this starts later until it reaches the end.
 * @param {string} path @param {string} [filter]
 */
async function newestPage(path, filter) {
  /** @type {Topic} */
  const { next } = await get(path);
  for (let limit = PAGE_SIZE; ; limit = Math.ceil(limit / 2)) {
    /** @type {API["DeliveryList"]} */
    const found = await get(`${path}/messages`, { from: Math.max(1, next - limit), filter, limit });
    if (!found.nextCursor || Number(found.nextCursor) >= next || limit === 1) return found;
  }
}

/** @param {Page} page @param {string} topic */
function browseTab(page, topic) {
  const { from, cursor, filter, newest } = page.query;
  const path = route`/topics/${topic}`;
  const loaded = page.load(() =>
    newest ? newestPage(path, filter) : get(`${path}/messages`, { from, cursor, filter, limit: PAGE_SIZE }),
  );
  const query = { ...page.query, newest: undefined };
  const list = messageList(page.redraw);
  const toNewest = () => go(href(path, { tab: "browse", filter, newest: true }));
  const none = empty(
    "inbox",
    "No messages here",
    filter ? "The filter matches none in this part of the log." : "A message joins the log when its transaction commits.",
  );
  return () =>
    h(
      "section.card",
      { "aria-label": "Messages" },
      h(
        "header",
        filters(path, query, "Go", [
          ["from", "From offset or time"],
          ["filter", "Expression"],
        ]),
        button("Newest", toNewest),
      ),
      shown(loaded, (found) => [unjudgedNotice(found.unjudged), ...paged(path, query, found, list, none)]),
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

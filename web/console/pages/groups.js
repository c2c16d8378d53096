import { ask, deleter, editSettings, patch } from "../dialog.js";
import { directory } from "../directory.js";
import { filterField, saveTried } from "../filter.js";
import { FieldError } from "../form.js";
import { bytes, number } from "../format.js";
import {
  action,
  badge,
  card,
  count,
  empty,
  facts,
  figures,
  go,
  groupLink,
  header,
  link,
  notice,
  said,
  shown,
  topicLink,
  when,
} from "../parts.js";
import { absent, call, get, href, route } from "../session.js";
import { h } from "../view.js";
import { isLagging, lagIsExact, owed } from "./attention.js";
import { deadLetters } from "./dead-letters.js";
import { editPush, pushCards, pushNotice } from "./push.js";

/**
 * @import { Field } from "../form.js"
 * @import { Loaded, Page } from "../page.js"
 * @import { API } from "../session.js"
 * @typedef {API["Group"]} Group
 */

const POSITIONS = "earliest, latest, an offset, or a time such as 2027-01-02T09:30:00Z.";

/** @param {{ topic: string, name: string }} group */
const pathOf = ({ topic, name }) => route`/topics/${topic}/groups/${name}`;

/** @param {Group} group */
function health(group) {
  if (group.paused) return badge("plain", "Paused", "parked");
  if (group.pushStatus?.down) return badge("bad", "URL down", "alert");
  if (group.blocked) return badge("bad", "Blocked");
  if (isLagging(group)) return badge("warn", "Lagging");
  return group.lag > 0 ? badge("info", group.members > 0 || group.push ? "Working" : "Waiting") : badge("good", "Caught up");
}

/** @param {Group} group */
const consumers = ({ members, push }) => (push ? "Push" : count(members));

/** @param {Group} group */
const lag = (group) =>
  lagIsExact(group)
    ? count(group.lag)
    : h(
        "span",
        { title: "Messages that the group has not read yet count before its tags and filter are applied." },
        `at most ${number(group.lag)}`,
      );

/** @param {Page} page @param {string} path */
export const groupDirectory = (page, path) =>
  directory(page, {
    path,
    noun: "groups",
    name: (/** @type {Group} */ { topic, name }) => `${topic}/${name}`,
    order: (a, b) => b.dead - a.dead || Number(isLagging(b)) - Number(isLagging(a)),
    columns: [
      ["Group", ({ topic, name }) => [h("strong", groupLink(topic, name)), h("div.hint.name", topic)], "wide"],
      ["Status", health],
      ["Consumers", consumers, "number"],
      ["Lag", lag, "number"],
      ["In flight", ({ inFlight }) => count(inFlight), "number"],
      ["Retrying", ({ retrying }) => count(retrying, "warn"), "number"],
      ["Dead", ({ dead }) => count(dead, "bad"), "number"],
      ["Oldest owed", ({ oldestUnackedAt }) => when(oldestUnackedAt)],
    ],
    none: empty("group", "No groups yet", [
      "A group appears when a consumer first connects, such as to ",
      h("code", "/ws?topic=orders&group=inventory"),
      ".",
    ]),
  });

/** @param {Page} page */
export function groupsPage(page) {
  const list = groupDirectory(page, "/groups");
  return () => [
    header({
      title: "Groups",
      lead: "Each shares a topic’s messages among its consumers, and remembers what they acknowledged.",
    }),
    list(),
  ];
}

/** @param {Partial<Group>} group @returns {Field[]} */
const settings = ({ ackTimeout, maxAttempts, retryDelays, tags, filter }) => [
  { name: "ackTimeout", label: "Time to acknowledge", value: ackTimeout, placeholder: "60s", narrow: true },
  { name: "maxAttempts", label: "Most attempts", type: "number", value: maxAttempts, placeholder: "17", narrow: true },
  {
    name: "retryDelays",
    label: "Retry delays",
    type: "list",
    value: retryDelays,
    placeholder: "1s, 5s, 10s, …",
    hint: "The wait after each failed attempt. The last repeats.",
  },
  {
    name: "tags",
    label: "Tags",
    type: "list",
    value: tags,
    placeholder: "All",
    hint: "Separated by commas. Messages with other tags are skipped.",
  },
  filterField(filter),
];

/** @param {string} topic */
export function newGroup(topic) {
  ask({
    title: `New group on ${topic}`,
    text: "The topic keeps every message that the group has yet to acknowledge.",
    fields: [
      { name: "name", label: "Name", type: "name", required: true },
      { name: "from", label: "Start from", placeholder: "earliest", hint: POSITIONS },
      ...settings({}),
    ],
    confirm: "Create",
    async run({ name, ...body }) {
      const path = pathOf({ topic, name });
      const existing = await get(path).catch(absent);
      if (existing) throw new FieldError("name", `is taken: ${topic} already has a group named ${name}`);
      return saveTried({ topic, filter: body.filter, save: () => call("PUT", path, { body }).then(() => go(href(path))) });
    },
  });
}

/** @param {Page} page @param {string} topic @param {string} name */
export function groupPage(page, topic, name) {
  const path = pathOf({ topic, name });
  /** @type {Loaded<Group>} */
  const loaded = page.load(() => get(path), 2000);
  const dead = deadLetters(page, path, loaded);
  return () => [
    header({
      trail: [link(href("/topics"), "Topics"), topicLink(topic)],
      title: [name, loaded.value && health(loaded.value)],
      actions: loaded.value && groupActions(loaded.value, page.refresh),
    }),
    h(
      "div.stack",
      shown(loaded, (group) => [
        group.blocked &&
          notice("bad", "The group holds too many unsettled messages, and reads no further until some are settled."),
        pushNotice(group),
        figures([
          ["Consumers", consumers(group)],
          ["Lag", lag(group)],
          ["In flight", count(group.inFlight)],
          ["Retrying", count(group.retrying, "warn")],
          ["Dead letters", count(group.dead, "bad")],
          ["Oldest owed", when(group.oldestUnackedAt)],
        ]),
        pushCards(group, path, page.refresh),
        dead(),
        h(
          "div.columns.even",
          card(
            "Settings",
            facts([
              ["Time to acknowledge", group.ackTimeout],
              ["Most attempts", number(group.maxAttempts)],
              ["Retry delays", group.retryDelays.join(", ")],
              ["Tags", said(group.tags.join(", ") || "All")],
              ["Filter", group.filter ? h("code", said(group.filter)) : "None"],
            ]),
          ),
          card(
            "Place in the log",
            facts([
              ["Asked to start from", group.from],
              ["Started at", `Offset ${number(group.startedAt)}`],
              [
                "Next to read",
                link(href(route`/topics/${topic}`, { tab: "browse", from: group.next }), `Offset ${number(group.next)}`),
              ],
              ["Kept for it", bytes(group.pinnedBytes)],
            ]),
          ),
        ),
      ]),
    ),
  ];
}

/** @param {Group} group @param {() => unknown} after */
function groupActions(group, after) {
  const { name, topic, paused } = group;
  const path = pathOf(group);
  const toggle = () =>
    ask({
      title: `${paused ? "Resume" : "Pause"} ${name}?`,
      text: paused
        ? "Its consumers are offered messages again."
        : "Its consumers are offered nothing new. Acks still count, and its messages are kept.",
      confirm: paused ? "Resume" : "Pause",
      run: () => patch(path, { paused: !paused }).then(() => (paused ? "Resumed." : "Paused.")),
      after,
    });
  const seek = () =>
    ask({
      title: `Move ${name} in the log`,
      text: "The group will owe everything from there on, and nothing before. Going back delivers messages again; going forward skips them.",
      fields: [{ name: "from", label: "Position", hint: POSITIONS, required: true }],
      confirm: "Seek",
      danger: true,
      async run(body) {
        /** @type {Group} */
        const moved = await call("POST", `${path}/seek`, { body });
        return `Moved. It owes ${owed(moved)}.`;
      },
      after,
    });
  /** @param {{ filter?: string }} changes */
  const save = (changes) =>
    saveTried({ topic, filter: changes.filter, save: () => patch(path, changes).then(() => "Saved."), after });
  const remove = deleter({
    kind: "group",
    name,
    text: "Its place in the log and its dead letters are lost. A consumer that connects again starts a new group.",
    path,
    back: route`/topics/${topic}`,
  });
  return [
    action(paused ? "Resume" : "Pause", toggle, paused ? "primary" : ""),
    action("Seek", seek),
    action(group.push ? "Push settings" : "Push to a URL", () => editPush(group, path, after)),
    action("Settings", () => editSettings({ name, path, fields: settings(group), save, after })),
    remove,
  ];
}

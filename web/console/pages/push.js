// The parts of a group's page that are about its push.
import { ask, patch } from "../dialog.js";
import { changesOf, headersField } from "../form.js";
import { number } from "../format.js";
import { action, badge, card, empty, facts, notice, said, table, txLink, when } from "../parts.js";
import { revealSecret, secretActions } from "../secrets.js";
import { h } from "../view.js";

/**
 * @import { API } from "../session.js"
 * @import { Tone } from "../parts.js"
 * @typedef {API["Group"]} Group
 */

/** @type {Record<API["PushResult"], [Tone, string]>} */
const RESULTS = { acked: ["good", "Acknowledged"], nacked: ["bad", "Failed"], unavailable: ["warn", "Unavailable"] };

/** @param {Group} group @param {string} path @param {() => unknown} after */
export function editPush({ name, push }, path, after) {
  ask({
    title: `Push ${name} to a URL`,
    text: "The gateway posts each message there, and a 2xx acknowledges it. The group takes no other consumers meanwhile.",
    fields: [
      { name: "push.url", label: "URL", value: push?.url, placeholder: "https://shop.example/hooks/orders", required: true },
      {
        name: "push.concurrency",
        label: "Calls at once",
        type: "number",
        value: push?.concurrency,
        placeholder: "16",
        narrow: true,
      },
      { name: "push.timeout", label: "Time for a call", value: push?.timeout, placeholder: "15s", narrow: true },
      headersField("push.headers", push?.headers),
    ],
    confirm: "Save",
    read: changesOf,
    async run(changes) {
      if (!changes.push) return "Nothing was changed.";
      const saved = await patch(path, changes);
      return push ? "Saved." : revealSecret(name, saved.push);
    },
    after,
  });
}

/** @param {Group} group */
export const pushNotice = ({ pushStatus, paused }) =>
  pushStatus?.down &&
  notice("bad", [
    "The URL went down ",
    when(pushStatus.downSince),
    paused
      ? ". It is tried again once the group is resumed."
      : ". The gateway tries one message at a time, and spends no attempts.",
  ]);

/** @param {Group} group @param {string} path @param {() => unknown} after */
export function pushCards(group, path, after) {
  const { name, push, pushStatus } = group;
  if (!push || !pushStatus) return undefined;
  const stop = () =>
    ask({
      title: `Stop pushing ${name}?`,
      text: "Its messages wait for consumers to connect. The signing secret and the headers are lost: to keep them, pause the group instead.",
      confirm: "Stop pushing",
      danger: true,
      run: () => patch(path, { push: null }).then(() => "It is no longer pushed."),
      after,
    });
  return h(
    "div.columns",
    card("Recent calls", recentCalls(pushStatus.recentCalls)),
    card(
      "Push",
      facts([
        ["URL", h("span.mono", said(push.url))],
        ["Calls at once", number(push.concurrency ?? 0)],
        ["Time for a call", push.timeout],
        ["Headers", said(Object.keys(push.headers ?? {}).join(", "))],
      ]),
      [...secretActions(name, path), action("Stop pushing", stop)],
    ),
  );
}

/** @param {API["PushCall"][]} calls */
function recentCalls(calls) {
  if (calls.length === 0)
    return empty("send", "No recent calls", "Calls to the present URL since the gateway started appear here.");
  return table(
    calls.map((call, index) => ({ ...call, index })),
    ({ index }) => String(index),
    [
      [
        "Result",
        ({ result, status, error, id }) => [
          h("div.wrap", badge(...RESULTS[result]), " ", said(error ?? `status ${status}`)),
          id && txLink(id.slice(0, id.lastIndexOf(":"))),
        ],
        "wide",
      ],
      ["Attempt", ({ attempt }) => number(attempt), "number"],
      ["Took", ({ durationMs }) => `${number(durationMs)} ms`, "number"],
      ["When", ({ at }) => when(at)],
    ],
  );
}

import { ask, deleter, editSettings } from "../dialog.js";
import { directory } from "../directory.js";
import { FieldError, headersField } from "../form.js";
import { number, plural } from "../format.js";
import {
  action,
  announce,
  badge,
  button,
  card,
  count,
  empty,
  facts,
  figures,
  header,
  link,
  notice,
  producerLink,
  said,
  shown,
  table,
  toast,
  txLink,
  when,
} from "../parts.js";
import { may } from "../rights.js";
import { revealSecret, secretActions } from "../secrets.js";
import { absent, call, get, href, route } from "../session.js";
import { h } from "../view.js";
import { fenceCards, fenceHealth } from "./fence.js";
import { checkOutcome } from "./transaction.js";

/**
 * @import { Loaded, Page } from "../page.js"
 * @typedef {import("../session.js").API["Producer"]} Producer
 */

/** @param {Producer} producer */
function health({ checkUrl, failing, fence, recentChecks }) {
  if (fence) return fenceHealth(fence);
  if (!checkUrl) return badge("plain", "No check URL");
  if (failing) return badge("bad", "Failing", "alert");
  return recentChecks.length > 0 ? badge("good", "Answering", "good") : badge("info", "Not asked yet");
}

/** @param {Partial<Producer>} producer @returns {import("../form.js").Field[]} */
function settings({ checkUrl, checkHeaders, checkAfter, checkInterval, checkMax, checkTimeout, checkConcurrency, onExhausted }) {
  const optional = { placeholder: "Default", narrow: true };
  return [
    {
      name: "checkUrl",
      label: "Check URL",
      value: checkUrl,
      placeholder: "http://orders.internal/check",
      hint: "Where the gateway asks what became of an undecided half.",
    },
    { name: "checkAfter", label: "First check after", value: checkAfter, ...optional },
    { name: "checkInterval", label: "Longest gap", value: checkInterval, ...optional },
    { name: "checkMax", label: "Most checks", type: "number", value: checkMax, ...optional },
    { name: "checkTimeout", label: "Time for a call", value: checkTimeout, ...optional },
    { name: "checkConcurrency", label: "Calls at once", type: "number", value: checkConcurrency, ...optional },
    {
      name: "onExhausted",
      label: "When checks run out",
      value: onExhausted ?? "",
      choices: [
        ["", "Default"],
        ["park", "Park"],
        ["rollback", "Roll back"],
      ],
      narrow: true,
    },
    headersField("checkHeaders", checkHeaders),
  ];
}

/** @param {Page} page */
export function producersPage(page) {
  const list = directory(page, {
    path: "/producers",
    noun: "producers",
    name: (/** @type {Producer} */ { name }) => name,
    order: (a, b) => Number(b.failing) - Number(a.failing),
    columns: [
      [
        "Producer",
        ({ name, checkUrl, fence }) => [
          h("strong", producerLink(name)),
          (fence || checkUrl) && h("div.mono.hint.clip", said(fence?.database ?? checkUrl)),
        ],
        "wide",
      ],
      ["Checks", health],
      ["Pending", ({ pending }) => count(pending), "number"],
      ["Parked", ({ parked }) => count(parked, "warn"), "number"],
    ],
    none: empty("send", "No producers", "Register one to have its halves checked."),
  });
  const register = () =>
    ask({
      title: "Register a producer",
      fields: [{ name: "name", label: "Name", type: "name", required: true }, ...settings({})],
      confirm: "Register",
      async run({ name, ...body }) {
        if (await get(route`/producers/${name}`).catch(absent))
          throw new FieldError("name", `is taken: ${name} is already registered`);
        revealSecret(name, await call("PUT", route`/producers/${name}`, { body }));
      },
      after: page.refresh,
    });
  return () => [
    header({
      title: "Producers",
      lead: "Who sends halves, and where the gateway asks when one goes silent.",
      actions: action("Register a producer", register, "primary"),
    }),
    list(),
  ];
}

/** @param {Page} page @param {string} name */
export function producerPage(page, name) {
  /** @type {Loaded<Producer>} */
  const loaded = page.load(() => get(route`/producers/${name}`), 2000);
  const toTransactions = (/** @type {string} */ show) => href("/tx", { producer: name, show });
  return () => [
    header({
      trail: [link(href("/producers"), "Producers")],
      title: [name, loaded.value && health(loaded.value)],
      actions: loaded.value && producerActions(loaded.value, page.refresh),
    }),
    h(
      "div.stack",
      shown(loaded, (producer) => [
        !producer.checkUrl &&
          !producer.fence &&
          notice(
            "info",
            "With no check URL, a half stays pending until the producer or an operator decides it. Set one under Settings.",
          ),
        figures([
          ["Pending", link(toTransactions("pending"), count(producer.pending))],
          ["Parked", link(toTransactions("parked"), count(producer.parked, "warn"))],
          ["Last check", when(producer.recentChecks[0]?.at)],
        ]),
        ...(producer.fence ? fenceCards(name, producer.fence, page.refresh) : []),
        h(
          "div.columns",
          card("Recent checks", recentChecks(producer), link(toTransactions(""), "All its transactions")),
          card(
            "Settings",
            facts([
              ["Check URL", h("span.mono", said(producer.checkUrl))],
              ["Headers", said(Object.keys(producer.checkHeaders ?? {}).join(", "))],
              ["First check after", producer.checkAfter],
              ["Longest gap", producer.checkInterval],
              ["Most checks", number(producer.checkMax)],
              ["Time for a call", producer.checkTimeout],
              ["Calls at once", number(producer.checkConcurrency)],
              ["When checks run out", producer.onExhausted === "park" ? "Park" : "Roll back"],
            ]),
          ),
        ),
      ]),
    ),
  ];
}

/** @param {Producer} producer */
function recentChecks({ recentChecks, fence }) {
  if (recentChecks.length === 0)
    return empty(
      "send",
      "No recent checks",
      `${fence ? "The fence’s answers" : "Calls to the present URL"} since the gateway started appear here.`,
    );
  return table(
    recentChecks.map((check, index) => ({ ...check, index })),
    ({ index }) => String(index),
    [
      [
        "Result",
        (check) => [
          h("div.wrap", check.error && badge("bad", "Failed"), " ", said(checkOutcome(check))),
          check.test ? h("span.hint", "A test, with a made-up id") : txLink(check.txId),
        ],
        "wide",
      ],
      ["When", ({ at }) => when(at)],
    ],
  );
}

/** @param {Producer} producer @param {() => unknown} after */
function producerActions(producer, after) {
  const { name, checkUrl, fence, pending, parked } = producer;
  const path = route`/producers/${name}`;
  const recheck = () =>
    ask({
      title: `Recheck ${plural(pending + parked, "undecided transaction")}?`,
      text: `The gateway asks the ${fence ? "fence" : "check URL"} about each now. Parked ones become pending, with a fresh budget of checks.`,
      confirm: "Recheck",
      async run() {
        const { rechecked, warning } = await call("POST", `${path}/recheck`);
        return warning ? "Nobody was asked: the producer has no check URL." : `Asking about ${plural(rechecked, "transaction")}.`;
      },
      after,
    });
  async function test() {
    toast("Calling the check URL…");
    const result = await call("POST", `${path}/test`);
    after();
    return result.error ? `The test failed: ${checkOutcome(result)}` : `The check URL works: it answered ${result.decision}.`;
  }
  const own = Object.fromEntries(Object.entries(producer).filter(([field]) => !producer.defaulted.includes(field)));
  const text = "A corrected URL also serves halves that are already waiting. An empty setting follows the gateway’s default.";
  const remove = deleter({
    kind: "producer",
    name,
    text: "Its new halves will be refused, and its signing secret is lost.",
    path,
    back: "/producers",
  });
  return [
    (checkUrl || fence) && pending + parked > 0 && may.recheck(name) && button("Recheck all", recheck, "primary"),
    checkUrl && !fence && action("Test the URL", () => announce(test)),
    ...secretActions(name, path),
    action("Settings", () => editSettings({ name, path, text, fields: settings(own), after })),
    name !== "default" && remove,
  ];
}

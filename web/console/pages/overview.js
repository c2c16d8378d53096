import { bytes, number, rounded } from "../format.js";
import { icon } from "../icons.js";
import { badge, card, count, empty, facts, header, link, said, shown, table, when } from "../parts.js";
import { CHART_SPAN, COUNTERS, rates } from "../pulse.js";
import { me } from "../rights.js";
import { get, getAll, href } from "../session.js";
import { h } from "../view.js";
import { concerns, loadTroubled } from "./attention.js";
import { mayPlay } from "./playground.js";

/**
 * @import { Loaded, Page } from "../page.js"
 * @import { API } from "../session.js"
 */

/** A chart stretches what it has, down to this, until it has two minutes. */
const SHORTEST_SPAN = 10_000;

/** @returns {Promise<API["Cluster"] | undefined>} Nothing, for a gateway that stands alone or a tenant's token. */
async function loadCluster() {
  const cluster = me.namespace === "default" ? await get("/cluster") : undefined;
  return cluster?.nodes.length > 0 ? cluster : undefined;
}

/** @param {Page} page @param {Loaded<API["Stats"] | undefined>} stats */
export function overviewPage(page, stats) {
  const lists = page.load(() => Promise.all([getAll("/producers"), loadTroubled(), get("/groups", { limit: 1 })]), 5000);
  const cluster = page.load(loadCluster, 5000);
  return () => [
    header({ title: "Overview", lead: "Traffic as it happens, and anything that needs a person." }),
    h(
      "div.stack",
      shown(stats, (now) => [
        h(
          "div.charts",
          COUNTERS.map((counter) => chart(counter, now[counter])),
        ),
        now.halves + now.pending + now.parked === 0 && lists.value?.[2].items.length === 0 && mayPlay() && welcome(),
        h(
          "div.columns",
          card(
            "Needs attention",
            shown(lists, ([producers, troubled]) =>
              attention(concerns(now, producers, troubled, cluster.value), !(stats.error ?? lists.error ?? cluster.error)),
            ),
          ),
          card("This gateway", summary(now)),
        ),
      ]),
    ),
    cluster.value && clusterCards(cluster.value),
  ];
}

/** @param {(typeof COUNTERS)[number]} counter @param {number} total */
function chart(counter, total) {
  const points = rates(counter);
  const peak = Math.max(0, ...points.map(({ rate }) => rate));
  const span = Math.min(Math.max(points[0]?.age ?? 0, SHORTEST_SPAN), CHART_SPAN);
  const places = points.map(({ age, rate }) =>
    [100 - (100 * age) / span, 39 - (36 * rate) / Math.max(peak, 1)].map((n) => n.toFixed(2)),
  );
  const line = places.length > 0 && `M${places.join("L")}`;
  return h(
    "figure.chart.card",
    { class: counter },
    h("figcaption", counter),
    h("p.rate", points.length > 0 ? rounded(points[points.length - 1].rate) : "–", h("span.hint", " / s")),
    h(
      "svg",
      {
        viewBox: "0 0 100 40",
        preserveAspectRatio: "none",
        role: "img",
        "aria-label": `Peak: ${rounded(peak)} ${counter} a second`,
      },
      h("path.grid", { d: "M0 3H100M0 21H100M0 39H100" }),
      line && h("path.area", { d: `${line}V39H${places[0][0]}z` }),
      line && h("path.line", { d: line }),
    ),
    h(
      "p.hint",
      h("span", { title: `${number(total)} since the gateway started` }, `${rounded(total)} total`),
      h("span", `peak ${rounded(peak)}`),
    ),
  );
}

function welcome() {
  return h(
    "section.card.welcome",
    icon("half"),
    h(
      "div",
      h("h2", "New to half messages?"),
      h("p.lead", "A half is a message that is stored but hidden until you commit it. See one travel in about a minute."),
    ),
    h("a.button.primary", { href: "#/playground" }, "Open the playground"),
  );
}

/** @param {import("./attention.js").Concern[]} list @param {boolean} fresh Whether the latest look at the gateway worked. */
function attention(list, fresh) {
  if (!fresh)
    list = [
      {
        tone: "bad",
        title: "The present state is unknown",
        text: "The gateway gives no figures. It may be down, or cut off from its database.",
      },
      ...list,
    ];
  if (list.length === 0)
    return empty("good", "All clear", "Nothing is parked, in conflict, dead, failing or lagging, and the disk has room.");
  const row = (/** @type {(typeof list)[number]} */ { tone, title, text, address }) =>
    h(
      "li",
      { key: title },
      h("a", { href: address, class: tone }, icon("alert"), h("div", h("strong", title), h("bdi.hint", text)), icon("next")),
    );
  return h("ul.concerns", list.map(row));
}

/** @param {API["Stats"]} stats */
function summary({ pending, parked, conflicts, oldestUndecidedAt, disk, startedAt, version }) {
  return facts([
    ["Pending", link(href("/tx", { show: "pending" }), count(pending, "info"))],
    ["Parked", link(href("/tx", { show: "parked" }), count(parked, "warn"))],
    ["Conflicts", link(href("/tx", { show: "conflicts" }), count(conflicts, "bad"))],
    ["Oldest undecided", when(oldestUndecidedAt)],
    ["Disk", said(disk && `${bytes(disk.usedBytes)} used, ${bytes(disk.freeBytes)} free`)],
    ["Started", when(startedAt)],
    ["Version", version],
  ]);
}

/** @param {API["Cluster"]} cluster */
function clusterCards({ nodes, namespaces }) {
  const owned = (/** @type {string} */ id) => namespaces.filter(({ owner }) => owner === id).length;
  const addressOf = (/** @type {string} */ owner) => nodes.find(({ id }) => id === owner)?.url ?? owner;
  return h(
    "div.columns",
    card(
      "Gateways",
      table(nodes, ({ id }) => id, [
        [
          "Gateway",
          ({ id, url, self }) => [h("div.actions", said(url), self && badge("info", "This one")), h("div.mono.hint.clip", id)],
          "wide",
        ],
        ["Namespaces", ({ id }) => count(owned(id)), "number"],
        ["Started", ({ startedAt }) => when(startedAt)],
      ]),
    ),
    card(
      "Namespaces",
      table(namespaces, ({ name }) => name, [
        ["Name", ({ name }) => h("span.name", name), "names"],
        ["Owner", ({ owner }) => (owner ? said(addressOf(owner)) : badge("bad", "No owner"))],
        ["Term", ({ term = 0 }) => number(term), "number"],
      ]),
    ),
  );
}

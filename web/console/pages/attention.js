// The rules for what needs a person.
import { ago, bytes, number, plural } from "../format.js";
import { get, href, route } from "../session.js";
import { fenceConcerns } from "./fence.js";

/**
 * @import { API } from "../session.js"
 * @typedef {{ tone: "bad" | "warn", title: string, text: string, address?: string }} Concern
 * @typedef {Record<API["Trouble"], API["GroupList"]>} Troubled
 */

const LAGGING_AFTER = 60_000;
/** Younger halves are only the ordinary traffic between a half and its decision. */
const WAITING_AFTER = 10_000;
const MOST_OF_A_KIND = 4;

/** @param {number} age @param {string} [time] */
const olderThan = (age, time) => time !== undefined && Date.now() - Date.parse(time) > age;

/** @param {API["Group"]} group */
export const isLagging = ({ blocked, oldestUnackedAt }) => blocked || olderThan(LAGGING_AFTER, oldestUnackedAt);

/** Lag counts unread messages before the group's tags and filter are applied to them. @param {API["Group"]} group */
export const lagIsExact = ({ tags, filter, lag, inFlight, retrying }) =>
  (tags.length === 0 && !filter) || lag === inFlight + retrying;

/** @param {API["Group"]} group */
export const owed = (group) => `${lagIsExact(group) ? "" : "at most "}${plural(group.lag, "message")}`;

/** The gateway picks the worst groups, so that a poll stays small however many there are. @returns {Promise<Troubled>} */
export async function loadTroubled() {
  const [dead, down, lagging] = await Promise.all(
    ["dead", "down", "lagging"].map((trouble) => get("/groups", { trouble, limit: MOST_OF_A_KIND })),
  );
  return { dead, down, lagging };
}

/**
 * The worst come first.
 * @param {API["Stats"]} stats @param {API["ProducerList"]} producerList @param {Troubled} troubled
 * @param {API["Cluster"]} [cluster]
 * @returns {Concern[]}
 */
export function concerns(
  { disk, full, conflicts, parked, held, oldestHoldingAt, oldestUndecidedAt, fences = {} },
  producerList,
  { dead, down, lagging },
  cluster,
) {
  const producers = producerList.items;
  const toProducer = (/** @type {API["Producer"]} */ { name }) => href(route`/producers/${name}`);
  const toGroup = (/** @type {API["Group"]} */ { topic, name }) => href(route`/topics/${topic}/groups/${name}`);
  const unowned = cluster?.namespaces.filter(({ owner }) => !owner) ?? [];
  /** @type {(Concern | false | undefined)[]} */
  const found = [
    disk &&
      disk.freeBytes < 2 * disk.minFreeBytes && {
        tone: disk.low ? "bad" : "warn",
        title: disk.low ? "The disk is low: new messages are refused" : "The disk is filling up",
        text: `${bytes(disk.freeBytes)} free, and the floor is ${bytes(disk.minFreeBytes)}. Add space, or see which topics hold the most.`,
        address: href("/topics"),
      },
    full && {
      tone: "bad",
      title: "This namespace is full: new messages are refused",
      text: "See which topics hold the most, or ask for a higher size limit.",
      address: href("/topics"),
    },
    unowned.length > 0 && {
      tone: "bad",
      title: `${plural(unowned.length, "namespace has", "namespaces have")} no owner`,
      text: "Requests there get 503 until a gateway takes over.",
    },
    conflicts > 0 && {
      tone: "bad",
      title: plural(conflicts, "conflict"),
      text: "The producer’s database and the gateway may disagree.",
      address: href("/tx", { show: "conflicts" }),
    },
    parked > 0 && {
      tone: "warn",
      title: plural(parked, "parked transaction"),
      text: "The checks ran out. Nothing is delivered or lost while you decide.",
      address: href("/tx", { show: "parked" }),
    },
    !!oldestHoldingAt &&
      olderThan(LAGGING_AFTER, oldestHoldingAt) && {
        tone: "warn",
        title: `${plural(held, "committed message is", "committed messages are")} held`,
        text: `An undecided half holds its ordering key. The oldest came ${ago(oldestHoldingAt)}.`,
        address: href("/tx", { show: "holding" }),
      },
    ...first(
      Object.entries(fences).flatMap(([name, fence]) => fenceConcerns(name, fence)),
      "fence problem",
      "/producers",
      (concern) => concern,
    ),
    ...first(
      producers.filter(({ failing, fence }) => failing && !fence),
      "failing check URL",
      "/producers",
      (producer) => ({
        tone: "bad",
        title: `The check URL of ${producer.name} is failing`,
        text: producer.recentChecks[0]?.error ?? "Its latest call brought no answer.",
        address: toProducer(producer),
      }),
    ),
    ...first(
      down.items,
      "failing push URL",
      "/groups",
      (group) => ({
        tone: "bad",
        title: `The URL of ${group.name} is down`,
        text: group.pushStatus?.recentCalls[0]?.error ?? "",
        address: toGroup(group),
      }),
      down.total,
    ),
    ...first(
      dead.items,
      "failing group",
      "/groups",
      (group) => ({
        tone: "bad",
        title: `${plural(group.dead, "dead letter")} in ${group.topic} / ${group.name}`,
        text: "The group gave up on them. Mend the cause, then redrive.",
        address: toGroup(group),
      }),
      dead.total,
    ),
    ...first(
      lagging.items,
      "lagging group",
      "/groups",
      (group) => ({
        tone: "warn",
        title: `${group.topic} / ${group.name} is ${owed(group)} behind`,
        text: `${whyBehind(group)}${group.oldestUnackedAt ? ` The oldest arrived ${ago(group.oldestUnackedAt)}.` : ""}`,
        address: toGroup(group),
      }),
      lagging.total,
    ),
    ...first(
      producers.filter(
        ({ checkUrl, fence, pending }) => !checkUrl && !fence && pending > 0 && olderThan(WAITING_AFTER, oldestUndecidedAt),
      ),
      "unchecked producer",
      "/producers",
      (producer) => ({
        tone: "warn",
        title: `${producer.name} has ${plural(producer.pending, "pending half", "pending halves")} and no check URL`,
        text: "If it goes silent, the gateway has nobody to ask.",
        address: toProducer(producer),
      }),
    ),
    !!producerList.nextCursor && {
      tone: "warn",
      title: "Not everything was looked at",
      text: `This list covers only the first ${plural(producers.length, "producer")}. /metrics has the worst of the rest.`,
    },
  ];
  return found.filter((concern) => !!concern).sort((a, b) => a.tone.localeCompare(b.tone));
}

/** @param {API["Group"]} group */
function whyBehind({ paused, blocked, members, retrying, push }) {
  if (paused) return "It is paused.";
  if (blocked) return "It holds too many unsettled messages to read on.";
  if (members === 0 && !push) return "No consumer is connected.";
  return retrying > 0 ? `${number(retrying)} await a retry.` : "Its consumers are not keeping up.";
}

/**
 * @template T
 * @param {T[]} items @param {string} kind @param {string} path @param {(item: T) => Concern} describe
 * @param {number} [total] How many there are, if `items` is only the first of them.
 * @returns {Concern[]}
 */
function first(items, kind, path, describe, total = items.length) {
  const listed = items.slice(0, MOST_OF_A_KIND).map(describe);
  const rest = total - listed.length;
  return rest > 0
    ? [
        ...listed,
        {
          tone: listed[0]?.tone ?? "warn",
          title: plural(rest, `more ${kind}`),
          text: "See the whole list.",
          address: href(path),
        },
      ]
    : listed;
}

// The gateway's counters, sampled on every page so that the charts have a past when the overview opens.
import { get } from "./session.js";

/** @import { API } from "./session.js" */

export const SAMPLE_EVERY = 2000;
export const CHART_SPAN = 120_000;
export const COUNTERS = /** @type {const} */ (["halves", "commits", "rollbacks", "checks", "deliveries"]);

/** @type {{ at: number, stats: API["Stats"] }[]} */
const samples = [];

/** @returns {Promise<API["Stats"]>} */
export async function sample() {
  const stats = await get("/stats");
  const at = performance.now();
  samples.push({ at, stats });
  while (samples[0].at < at - CHART_SPAN - SAMPLE_EVERY) samples.shift();
  return stats;
}

/** A counter's rate per second between samples, oldest first. @param {(typeof COUNTERS)[number]} counter */
export function rates(counter) {
  return samples.slice(1).map(({ at, stats }, index) => {
    const before = samples[index];
    const base = before.stats.startedAt === stats.startedAt ? before.stats[counter] : 0; // a restart zeroes the counters
    return { age: samples[samples.length - 1].at - at, rate: (Math.max(0, stats[counter] - base) * 1000) / (at - before.at) };
  });
}

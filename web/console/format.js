const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const timeOfDay = new Intl.DateTimeFormat("en-GB", {
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  fractionalSecondDigits: 3,
  timeZoneName: "short",
});
const day = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" });
const dateAndTime = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "long" });

/** @param {number} value */
export const number = (value) => whole.format(value);

/** @param {number} value */
export const rounded = (value) => compact.format(value);

/** @param {number} count @param {string} one */
export const plural = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

/** The time of day and its zone, after the day unless it is today. @param {string} time */
export function clock(time) {
  const date = new Date(time);
  return (date.toDateString() === new Date().toDateString() ? "" : `${day.format(date)}, `) + timeOfDay.format(date);
}

/** @param {string} time */
export const moment = (time) => dateAndTime.format(new Date(time));

/** @param {number} size */
export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log2(size || 1) / 10));
  return `${number(Number((size / 1024 ** power).toFixed(1)))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** A size for a form, which reads back as the same number. @param {number} size */
export function exactBytes(size) {
  const units = Object.entries({ TiB: 2 ** 40, TB: 1e12, GiB: 2 ** 30, GB: 1e9, MiB: 2 ** 20, MB: 1e6, KiB: 2 ** 10, kB: 1e3 });
  const [unit, length] = units.find(([, length]) => size % length === 0) ?? ["B", 1];
  return `${size / length} ${unit}`;
}

/** @param {string} time */
export function ago(time) {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const units = /** @type {const} */ ([
    ["day", 86400],
    ["hour", 3600],
    ["minute", 60],
    ["second", 1],
  ]);
  const unit = units.find(([, length]) => Math.abs(seconds) >= length);
  return unit ? relative.format(Math.trunc(seconds / unit[1]), unit[0]) : "just now";
}

/** The gateway's errors start in lower case and have no full stop. @param {unknown} error */
export function explain(error) {
  const text = error instanceof Error ? error.message : String(error);
  return text.replace(/^[a-z](?=[a-z]*[ :])/, (letter) => letter.toUpperCase()).replace(/(?<![.?!])$/, ".");
}

/**
 * Lays JSON out without parsing it, so that numbers, escapes and the order of keys stay as they were sent.
 * @param {string} json It may be cut short.
 */
export function indent(json) {
  let depth = 0;
  const newline = () => `\n${"  ".repeat(depth)}`;
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*(?:"|\\?$)|\{\s*\}|\[\s*\]|[[\]{},:]|\s+/g, (token) => {
    if (token === "{" || token === "[") return (depth++, token + newline());
    if (token === "}" || token === "]") return (depth--, newline() + token);
    if (token === ",") return token + newline();
    if (token === ":") return ": ";
    return token.startsWith('"') ? token : token.replace(/\s/g, "");
  });
}

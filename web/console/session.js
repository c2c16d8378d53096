// The token, and every call to the gateway.
import { Halfway, HalfwayError } from "../halfway.js";

/** @typedef {import("../generated/api.js").components["schemas"]} API */

const TOKEN = "halfway.token";
const SIGNED_OUT = "halfway.signedOut";
const MOST_PAGES = 20;

/** @param {string} [token] */
const connect = (token) => new Halfway({ url: new URL("..", import.meta.url).href, token, retryFor: 0 });

// Each sign-out leaves a new mark that all tabs can read. A tab's token counts only with the mark that it was saved under,
// so it also ends in a tab that was asleep, or closed and then restored.
const signedOutElsewhere = () => sessionStorage.getItem(SIGNED_OUT) !== localStorage.getItem(SIGNED_OUT);
if (signedOutElsewhere()) sessionStorage.removeItem(TOKEN);
const mark = localStorage.getItem(SIGNED_OUT);
if (mark) sessionStorage.setItem(SIGNED_OUT, mark);
else sessionStorage.removeItem(SIGNED_OUT);
for (const event of ["storage", "pageshow"]) addEventListener(event, () => signedOutElsewhere() && location.reload());

const saved = sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN) ?? undefined;

export const session = {
  client: connect(saved),
  token: saved,
  /** The gateway wants a token, or another one. */
  locked: false,
  onLocked() {},
};

/** @param {string} token @param {boolean} remember */
export async function signIn(token, remember) {
  if (!/^[ -~]+$/.test(token)) throw new Error("A token has only ASCII letters, digits and punctuation. Copy it again.");
  try {
    await connect(token).request("GET", "/me");
  } catch (error) {
    if (hasStatus(error, 401)) throw new Error("This gateway does not know that token. It may be mistyped, or revoked.");
    throw error;
  }
  forget();
  (remember ? localStorage : sessionStorage).setItem(TOKEN, token);
  location.reload();
}

export function signOut() {
  forget();
  localStorage.setItem(SIGNED_OUT, String(Math.random()));
  location.reload();
}

function forget() {
  sessionStorage.removeItem(TOKEN);
  localStorage.removeItem(TOKEN);
}

/** @param {unknown} error @param {number} status */
export const hasStatus = (error, status) => error instanceof HalfwayError && error.status === status;

/** @type {Halfway["request"]} */
export async function call(method, path, options) {
  try {
    return await session.client.request(method, path, options);
  } catch (error) {
    if (hasStatus(error, 401) && !session.locked) {
      session.locked = true;
      session.onLocked();
    }
    throw error;
  }
}

/** @param {string} path @param {import("../halfway.js").Query} [query] */
export const get = (path, query) => call("GET", path, { query });

/** For `catch`, where a 404 is an answer. @param {unknown} error */
export function absent(error) {
  if (!hasStatus(error, 404)) throw error;
  return undefined;
}

/** A whole list, or its first 20,000 items and a `nextCursor`. @param {string} path */
export async function getAll(path) {
  /** @type {{ items: any[], nextCursor?: string }} */
  const list = { items: [] };
  for (let pages = 0; pages === 0 || (list.nextCursor && pages < MOST_PAGES); pages++) {
    const page = await get(path, { limit: 1000, cursor: list.nextCursor });
    list.items.push(...page.items);
    list.nextCursor = page.nextCursor;
  }
  return list;
}

/** A template for a route, which escapes the names in it. @param {TemplateStringsArray} parts @param {string[]} names */
export const route = (parts, ...names) => String.raw(parts, ...names.map(encodeURIComponent));

/** The address of a console page. Empty parameters are left out. @param {string} path @param {Record<string, unknown>} [query] */
export function href(path, query = {}) {
  const search = String(
    new URLSearchParams(Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []))),
  );
  return `#${path}${search && `?${search}`}`;
}

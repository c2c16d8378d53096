// The Halfway client, for browsers and Node. It has no dependencies.

/**
 * @typedef {{ topic: string, key?: string, orderingKey?: string, tag?: string, headers?: Record<string, string> }} Envelope
 * @typedef {Envelope & { body?: unknown, bodyBase64?: string, delay?: string, deliverAt?: string | Date }} Message
 * @typedef {{ traceparent?: string, tracestate?: string }} Trace
 * @typedef {(Message | { messages: Message[] }) & Trace & { txId?: string, producer?: string, checkAfter?: string }} Half
 * @typedef {Envelope & { id: string, txId: string, body?: any, bodyText?: string, bodyBase64?: string }} Stored
 * @typedef {Stored & { offset: number, committedAt: string, attempt?: number, receipt?: string }} Delivery
 * @typedef {"commit" | "rollback" | "unknown"} Decision
 * @typedef {"pending" | "parked" | "committed" | "rolled_back"} State
 * @typedef {{ txId: string, state: State, producer: string, createdAt: string, decidedBy?: string, warning?: string }} Transaction
 * @typedef {{ txId: string, producer: string, attempt: number, createdAt: string, messages: Stored[] }} Check
 * @typedef {{ code: string, detail: string, status?: number, field?: string, state?: State, decidedBy?: string }} Problem
 * @typedef {Record<string, string | number | boolean | null | undefined>} Query
 * @typedef {{ signal?: AbortSignal }} Abortable
 */

/**
 * @typedef {object} Options
 * @property {string | string[]} url The gateway, or several that share one database.
 * @property {string} [token]
 * @property {string} [producer] The producer of halves that name none.
 * @property {() => Trace | undefined} [trace] Gives the current trace, for halves that name none.
 * @property {number} [timeout] Milliseconds for one try of a request, or to open a socket.
 * @property {number} [retryFor] Milliseconds for which a failed request is repeated.
 * @property {number} [silence] Milliseconds without a frame after which a socket is given up.
 * @property {new (url: string) => any} [WebSocket] For Node before 22: the class from the `ws` package.
 */

/**
 * @typedef {object} StreamOptions
 * @property {string} topic
 * @property {() => string | Promise<string>} [ticket] Fetches a fresh ticket, for a page that holds no token.
 * @property {(status: "open" | "reconnecting" | "closed") => void} [onStatus]
 * @property {(error: unknown) => void} [onError] Hears of failures that the subscription outlives.
 * @property {AbortSignal} [signal] Closes the subscription.
 */

/**
 * @typedef {{ reason: "retention" | "epoch", next: number }} Gap
 * @typedef {{ from?: string | number | Date, epoch?: string }} Position
 * @typedef {StreamOptions & Position & { key?: string, tag?: string, onGap?: (gap: Gap) => unknown } & Filtering} TailOptions
 * @typedef {{ filter?: string, onUnjudged?: (message: { offset: number, reason: string }) => unknown }} Filtering
 * @typedef {StreamOptions & { group: string, window?: number }} ConsumeOptions
 * @typedef {(message: Delivery) => unknown} Handler
 */

/** The gateway's refusal, or a failure to reach it. Branch on `code`. */
export class HalfwayError extends Error {
  name = "HalfwayError";
  /** @type {string | undefined} The transaction that the call was about. */
  txId;

  /** @param {Problem} problem @param {ErrorOptions} [options] */
  constructor(problem, options) {
    super(problem.detail, options);
    this.problem = problem;
    this.code = problem.code;
    this.status = problem.status;
    /** Whether the same call may succeed later. */
    this.temporary = this.code === "unreachable" || [408, 429, 502, 503, 504].includes(this.status ?? 0);
  }
}

/** Thrown inside `send` to say that the local transaction did not commit, and never will. */
export class Abort extends Error {
  name = "Abort";
}

/** Thrown by a consumer's handler to choose the wait before the retry, to snooze (spend no attempt), or to make a dead letter now. */
export class Nack extends Error {
  name = "Nack";

  /** @param {string} reason @param {{ delay?: string, dead?: boolean, snooze?: boolean }} [treatment] */
  constructor(reason, { delay, dead, snooze } = {}) {
    if (snooze && (dead || delay == null)) throw new TypeError("a snooze needs a delay, and cannot be dead");
    super(reason);
    this.treatment = { delay, dead, snooze };
  }
}

/** JSON text that is sent as it stands. */
export class RawJSON {
  /** @param {string} text */
  constructor(text) {
    JSON.parse(text);
    this.text = text;
  }
}

export class Halfway {
  #urls;
  #current = 0;
  #options;
  #batcher;

  /** @param {Options} options */
  constructor({ url, timeout = 10_000, retryFor = 30_000, silence = 40_000, ...rest }) {
    this.#urls = [url].flat().map((address) => {
      if (!/^https?:\/\//i.test(address)) throw new TypeError(`url is ${address}: give one such as http://127.0.0.1:8080`);
      return new URL(address).href.replace(/\/$/, "");
    });
    if (this.#urls.length === 0) throw new TypeError("url is an empty list: name at least one gateway");
    this.#options = {
      ...rest,
      token: rest.token?.trim() || undefined,
      timeout: timeOption("timeout", timeout),
      retryFor: timeOption("retryFor", retryFor),
      silence: timeOption("silence", silence),
    };
    this.#batcher = new Batcher((call) => this.#try(call), this.#options.timeout);
  }

  /**
   * Stores a half, runs the local transaction, then tells the gateway what `check` says of it. COMMIT is no witness: it
   * can fail and have committed, and it succeeds for a transaction that the database has aborted. With no `check`, a
   * return commits, and an error leaves the half to check-back. An `Abort` rolls back. An error of `local` is thrown on.
   * @template T
   * @param {Half} half
   * @param {(txId: string) => T | Promise<T>} local
   * @param {Abortable & { check?: (txId: string) => Decision | Promise<Decision> }} [options] `signal` stops the half alone.
   * @returns {Promise<Transaction & { result: T }>} Still undecided if the commit could not be sent and check-back will
   *   finish it. Where it will not, the error is `unconfirmed`.
   */
  async send(half, local, { check, signal } = {}) {
    const encoded = this.#encodeHalf(half); // once, since `local` may change it
    const stored = await this.#store("half", encoded, { signal });
    const { txId, state } = stored;
    if (state !== "pending" && state !== "parked") {
      const detail = `transaction ${txId} is already ${state}, so nothing was run: give each attempt a new txId`;
      throw Object.assign(new HalfwayError({ code: "already_decided", detail, state }), { txId });
    }
    let result;
    try {
      result = await local(txId);
    } catch (error) {
      const tell = async () => {
        const decision = error instanceof Abort ? "rollback" : await check?.(txId);
        if (decision) await this.decide(txId, decision, { reason: reasonOf(error) });
      };
      await tell().catch(() => {}); // check-back covers for this; the caller needs the local error
      throw error;
    }
    const outcome = check ? await outcomeBy(check, txId) : "commit";
    if (outcome === "rollback") {
      const detail = "the function returned, but its transaction did not commit: look for an error that it caught";
      await this.decide(txId, outcome, { reason: detail }).catch(() => {}); // check-back covers for this
      throw Object.assign(new HalfwayError({ code: "not_committed", detail }), { txId });
    }
    if (outcome !== "commit") {
      const detail = `the check cannot yet say whether ${txId} committed, so do not repeat it: its messages follow the check's answer`;
      throw Object.assign(new HalfwayError({ code: "outcome_unknown", detail }, { cause: outcome }), { txId });
    }
    try {
      const decided = await this.decide(txId, "commit").catch((error) => {
        // The gateway has been restored from a backup, so no check will come.
        if (error.code === "tx_not_found") return this.#store("publish", encoded);
        if (error.temporary && stored.warning !== "no_check_url") return stored;
        throw error;
      });
      return { ...decided, result };
    } catch (cause) {
      const detail = `the local transaction succeeded, so do not repeat it, but ${txId} is not committed: ${reasonOf(cause)}`;
      throw Object.assign(new HalfwayError({ code: "unconfirmed", detail }, { cause }), { txId });
    }
  }

  /** Stores a half, which no consumer sees before a commit. @param {Half} half @param {Abortable} [options] */
  async half(half, options) {
    return this.#store("half", this.#encodeHalf(half), options);
  }

  /** Stores and commits at once. @param {Half} half @param {Abortable} [options] */
  async publish(half, options) {
    return this.#store("publish", this.#encodeHalf(half), options);
  }

  /** @param {string} txId @param {Decision} decision @param {Abortable & { reason?: string }} [options] */
  async decide(txId, decision, { reason, signal } = {}) {
    return this.#write(txId, {
      method: "PUT",
      path: `/tx/${encodeURIComponent(txId)}`,
      body: encode({ decision, reason }),
      signal,
      operation: `{"resolve":${encode({ txId: String(txId), decision, reason })}}`,
    });
  }

  /** Withdraws the messages that are still delayed. @param {string} txId @param {Abortable & { reason?: string }} [options] */
  async cancel(txId, { reason, signal } = {}) {
    return this.request("POST", `/tx/${encodeURIComponent(txId)}/cancel`, { body: { reason }, signal, repeatable: true });
  }

  /** @param {Half} half */
  #encodeHalf(half) {
    const txId = half.txId ?? newId();
    const { traceparent, tracestate } = half.traceparent == null ? (this.#options.trace?.() ?? {}) : half;
    const body = encode({
      ...half,
      txId,
      producer: half.producer ?? this.#options.producer,
      traceparent: traceparent ?? undefined,
      tracestate,
    });
    return { txId, body, traced: traceparent != null };
  }

  /** @param {"half" | "publish"} kind @param {{ txId: string, body: string, traced: boolean }} encoded @param {Abortable} [options] */
  #store(kind, { txId, body, traced }, { signal } = {}) {
    const write = (/** @type {string} */ body) => ({
      method: "POST",
      path: `/${kind}`,
      body,
      signal,
      operation: `{"${kind}":${body}}`,
    });
    // A write that waits is sent from another call's context, where a tracing library would add that call's trace.
    const ifQueued = () => write(traced ? body : `{"traceparent":"",${body.slice(1)}`);
    return this.#write(txId, { ...write(body), ifQueued });
  }

  /** @param {string} txId @param {Write} write @returns {Promise<Transaction>} */
  async #write(txId, write) {
    try {
      return await this.#repeat(() => this.#batcher.submit(write), true, write.signal);
    } catch (error) {
      throw error instanceof HalfwayError ? Object.assign(error, { txId }) : error;
    }
  }

  /**
   * Makes a ticket with which a page opens one kind of socket. The scope has one of `key`, `group` and `wholeTopic`.
   * @param {{ topic: string, group?: string, key?: string, wholeTopic?: boolean, ttl?: string }} scope
   * @param {Abortable} [options]
   * @returns {Promise<string>}
   */
  async ticket(scope, options) {
    return (await this.request("POST", "/tickets", { ...options, body: scope, repeatable: true })).ticket;
  }

  /**
   * Calls any route. A GET or PUT, or a call marked `repeatable`, is repeated on the next gateway while its failure is temporary.
   * @param {string} method @param {string} path
   * @param {Abortable & { query?: Query, body?: unknown, repeatable?: boolean }} [options]
   * @returns {Promise<any>}
   */
  async request(method, path, { query, body, signal, repeatable = /^(GET|PUT)$/i.test(method) } = {}) {
    const call = { method, path: path + queryString(query), body: body === undefined ? body : encode(body), signal };
    return this.#repeat(() => this.#try(call), repeatable, signal);
  }

  /** @param {Call} call @returns {Promise<Outcome>} */
  async #try({ method, path, body, signal }) {
    const { token, timeout } = this.#options;
    const headers = new Headers(token ? { authorization: `Bearer ${token}` } : {});
    if (body !== undefined) headers.set("content-type", "application/json");
    const gateway = this.#current;
    const outcome = await exchange(this.#urls[gateway] + path, { method, headers, body, signal }, timeout);
    if (outcome.error?.temporary) this.#leave(gateway);
    return { ...outcome, gateway };
  }

  /** @param {() => Promise<Outcome>} tryOnce @param {boolean} repeatable @param {AbortSignal} [signal] */
  async #repeat(tryOnce, repeatable, signal) {
    const deadline = performance.now() + this.#options.retryFor;
    for (let tries = 1; ; tries++) {
      const { answer, error, retryAfter = 0, gateway } = await tryOnce();
      if (!error) return answer;
      if (error.temporary) this.#leave(gateway); // for one result of a batch
      if (!error.temporary || !repeatable) throw error;
      if (tries % this.#urls.length !== 0) continue;
      const wait = Math.max(retryAfter, backoff(tries / this.#urls.length));
      if (performance.now() + wait >= deadline) throw error;
      await sleep(wait, signal);
      signal?.throwIfAborted();
    }
  }

  /** Many calls may fail on one gateway at once, and must move on by one between them. @param {number} [gateway] */
  #leave(gateway) {
    if (gateway === this.#current) this.#current = (gateway + 1) % this.#urls.length;
  }

  /**
   * Joins a group. Up to `window` handlers run at once. A message is acked when its handler returns, and nacked if it throws.
   * @param {ConsumeOptions} options @param {Handler} handler
   * @returns {Subscription}
   */
  consume(options, handler) {
    return this.#subscribe(options, new Member(options, handler));
  }

  /**
   * Follows a topic in order, one handler at a time, and resumes after a break. If the handler throws, the tail ends.
   * @param {TailOptions} options @param {Handler} handler
   * @returns {Subscription & { position: Position }} Pass `position` to a later tail to go on from there.
   */
  tail(options, handler) {
    const tail = new Tail(options, handler);
    return Object.assign(this.#subscribe(options, tail), { position: tail.position });
  }

  /** @param {StreamOptions & { group?: string, key?: string }} options @param {Reader} reader */
  #subscribe({ topic, group, key, ...options }, reader) {
    const { token, WebSocket = globalThis.WebSocket } = this.#options;
    if (!WebSocket) throw new TypeError('this runtime has no WebSocket: pass the class from "ws" as the option WebSocket');
    return subscribe(reader, { ...this.#options, ...options }, async (signal) => {
      const scope = { topic, group, key, wholeTopic: group == null && key == null };
      const ticket = await (options.ticket?.() ?? (token && this.ticket(scope, { signal })));
      const gateway = this.#current;
      const query = queryString({ topic, group, key, ticket, ...reader.query() });
      return {
        socket: new WebSocket(`${this.#urls[gateway].replace("http", "ws")}/ws${query}`),
        leave: () => this.#leave(gateway),
      };
    });
  }
}

/**
 * Verifies a check call's signature and age, and returns what it asks. Throws `bad_signature` otherwise.
 * @param {string} secret The producer's `whsec_...`.
 * @param {Headers | Record<string, string | string[] | undefined>} headers
 * @param {string | Uint8Array} body The request's body, before any parsing.
 * @returns {Promise<Check>}
 */
export const verifyCheck = (secret, headers, body) => verify(secret, headers, body);

/**
 * Verifies a push's signature and age, and returns its message. Throws `bad_signature` otherwise.
 * @param {string} secret The group's `whsec_...`.
 * @param {Headers | Record<string, string | string[] | undefined>} headers
 * @param {string | Uint8Array} body The request's body, before any parsing.
 * @returns {Promise<Delivery>}
 */
export const verifyPush = (secret, headers, body) => verify(secret, headers, body);

/**
 * Makes a push endpoint for a platform that speaks `Request` and `Response`. The handler's result means what it does in `consume`.
 * @param {string} secret The group's `whsec_...`.
 * @param {Handler} handler
 * @returns {(request: Request) => Promise<Response>}
 */
export function pushHandler(secret, handler) {
  return async (request) => {
    try {
      await handler(await verifyPush(secret, request.headers, await request.text()));
      return new Response(null, { status: 204 });
    } catch (error) {
      const { delay, dead, snooze } = error instanceof Nack ? error.treatment : {};
      const headers = new Headers();
      if (delay) headers.set("retry-after", String(Math.max(Math.ceil(milliseconds(delay) / 1000), 1)));
      if (dead || snooze) headers.set("halfway-nack", dead ? "dead" : "snooze");
      const forged = error instanceof HalfwayError && error.code === "bad_signature";
      return new Response(reasonOf(error), { status: forged ? 401 : 500, headers });
    }
  };
}

/**
 * @param {string} secret
 * @param {Headers | Record<string, string | string[] | undefined>} headers
 * @param {string | Uint8Array} body
 */
async function verify(secret, headers, body) {
  if (typeof body !== "string" && !ArrayBuffer.isView(body)) throw new TypeError("pass the raw body, before any JSON parser");
  const refusal = (/** @type {string} */ detail) => new HalfwayError({ code: "bad_signature", status: 401, detail });
  const entries = headers instanceof Headers ? [...headers] : Object.entries(headers);
  const given = new Map(entries.map(([name, value]) => [name.toLowerCase(), String(value ?? "")]));
  const [id, time, signatures] = ["id", "timestamp", "signature"].map((name) => given.get(`webhook-${name}`));
  if (!id || !time || !signatures) throw refusal("the call lacks webhook-id, webhook-timestamp or webhook-signature");
  if (!(Math.abs(Date.now() / 1000 - Number(time)) <= 300))
    throw refusal("webhook-timestamp is over five minutes from this clock");
  const text = typeof body === "string" ? body : new TextDecoder().decode(body);
  const keyBytes = fromBase64(secret.trim().replace(/^whsec_/, ""));
  const key = await crypto.subtle.importKey("raw", keyBytes, { name: "HMAC", hash: "SHA-256" }, false, ["verify"]);
  const signed = new TextEncoder().encode(`${id}.${time}.${text}`);
  for (const [, signature] of signatures.matchAll(/(?:^| )v1,([A-Za-z0-9+/]{43}=)/g)) {
    if (await crypto.subtle.verify("HMAC", key, fromBase64(signature), signed)) return decode(text);
  }
  throw refusal("the signature does not match: use the producer's or the group's secret, and the body as it arrived");
}

// Sockets

/**
 * @typedef {object} Subscription
 * @property {Promise<void>} ready Settles at the first connection, or at the end if there never was one.
 * @property {Promise<void>} closed Settles at the end. It rejects with a failure that reconnecting cannot mend.
 * @property {() => Promise<void>} close Lets running handlers finish, then ends.
 */

/**
 * @typedef {{ send(frame: object): void, hangUp(): void }} Link
 * @typedef {object} Reader What a tail and a group's member do differently.
 * @property {() => Query} query
 * @property {(frame: any, link: Link, size: number) => void} receive
 * @property {() => Promise<void>} finish Takes nothing new, and resolves when what was begun is settled.
 * @property {() => Promise<void> | void} disconnected The next connection waits for it.
 */

/**
 * Keeps a reader connected until it is closed or refused.
 * @param {Reader} reader
 * @param {Omit<StreamOptions, "topic"> & { timeout: number, silence: number }} options
 * @param {(signal: AbortSignal) => Promise<{ socket: WebSocket, leave(): void }>} dial
 * @returns {Subscription}
 */
function subscribe(reader, { signal, onStatus, onError, timeout, silence }, dial) {
  const stop = new AbortController();
  let failures = 0;
  let refusals = 0;
  let markReady = () => {};
  const opened = new Promise((resolve) => (markReady = () => resolve(undefined)));

  /** @param {WebSocket} socket @returns {Promise<HalfwayError | undefined>} Why it ended, unless by our choice. */
  const converse = (socket) =>
    new Promise((resolve, reject) => {
      const lost = (/** @type {string} */ detail) => new HalfwayError({ code: "unreachable", detail });
      const expire = () => end(lost("the gateway fell silent"));
      let timer = setTimeout(expire, timeout);
      /** @type {Problem | undefined} */
      let problem;
      const end = (/** @type {HalfwayError | undefined} */ error = undefined) => {
        clearTimeout(timer);
        stop.signal.removeEventListener("abort", finish);
        socket.onmessage = socket.onclose = null;
        socket.onerror = () => {}; // `ws` throws an error that nobody listens for
        socket.close();
        // `ws` would otherwise wait for a dead peer's farewell.
        if (error) /** @type {any} */ (socket).terminate?.();
        resolve(error);
      };
      const link = { send: (/** @type {object} */ frame) => socket.send(JSON.stringify(frame)), hangUp: () => end() };
      const finish = () => reader.finish().then(link.hangUp, link.hangUp);
      socket.onerror = () => end(lost("the socket could not connect, or broke"));
      socket.onclose = ({ code }) =>
        end(
          problem && code >= 4400
            ? new HalfwayError({ ...problem, status: code - 4000 })
            : lost(problem?.detail ?? `the socket closed with code ${code}`),
        );
      socket.onmessage = ({ data }) => {
        clearTimeout(timer);
        timer = setTimeout(expire, silence);
        try {
          const frame = decode(data);
          reader.receive(frame, link, data.length);
          if (frame.type === "error" && frame.ref) onError?.(new HalfwayError(frame));
          else if (frame.type === "error") problem = frame; // the reason for the close that follows
          if (frame.type !== "ready") return;
          failures = refusals = 0;
          markReady();
          onStatus?.("open");
        } catch (error) {
          reject(error);
          end();
        }
      };
      if (stop.signal.aborted) end();
      else stop.signal.addEventListener("abort", finish);
    });

  const connect = async () => {
    let line;
    try {
      line = await dial(stop.signal);
    } catch (error) {
      if (error instanceof HalfwayError && !error.temporary) throw error;
      return error; // the application's own ticket server may be down too
    }
    const error = await converse(line.socket).finally(() => reader.disconnected());
    if (error?.temporary) line.leave();
    // A ticket can lapse on its way, so one 401 earns a fresh try.
    else if (error && (error.status !== 401 || ++refusals > 1)) throw error;
    return error;
  };

  const run = async () => {
    try {
      while (!stop.signal.aborted) {
        const error = await connect();
        if (!error || stop.signal.aborted) continue;
        onError?.(error);
        onStatus?.("reconnecting");
        await sleep(backoff(++failures), stop.signal);
      }
    } finally {
      signal?.removeEventListener("abort", abort);
      await reader.finish().finally(() => onStatus?.("closed"));
    }
  };

  const abort = () => stop.abort();
  if (signal?.aborted) abort();
  signal?.addEventListener("abort", abort);
  const closed = run();
  // With no handler on `closed` or `ready`, a failure surfaces as one unhandled rejection.
  return {
    closed,
    get ready() {
      return Promise.race([opened, closed]);
    },
    close: () => (abort(), closed),
  };
}

/** @implements {Reader} */
class Tail {
  /** A socket cannot be paused, so a tail that is this many characters behind hangs up, and resumes when it has caught up. */
  static MAX_BEHIND = 8 << 20;

  #options;
  #handler;
  #work = Promise.resolve();
  #behind = 0;
  #epoch = "";
  #finished = false;

  /** @param {TailOptions} options @param {Handler} handler */
  constructor(options, handler) {
    this.#options = options;
    this.#handler = handler;
    /** @type {Position} */
    this.position = { from: options.from, epoch: options.epoch };
  }

  query() {
    const { from, epoch } = this.position;
    const { tag, filter } = this.#options;
    return { from: from instanceof Date ? from.toISOString() : from, epoch, tag, filter };
  }

  /** @param {any} frame @param {Link} link @param {number} size */
  receive(frame, link, size) {
    if (frame.type === "ready") {
      this.#epoch = frame.epoch;
      // An offset and its epoch stay until the gap frame moves them, or a break just here would hide the gap.
      if (!/^\d+$/.test(String(this.position.from))) this.position.from = frame.next;
      this.position.epoch ??= frame.epoch;
    } else if (["gap", "unjudged", "messages"].includes(frame.type) || (frame.type === "heartbeat" && frame.next)) {
      this.#behind += size;
      this.#work = this.#work.then(() => this.#handle(frame)).then(() => void (this.#behind -= size));
      this.#work.catch(link.hangUp);
      if (this.#behind > Tail.MAX_BEHIND) link.hangUp();
    }
  }

  /** @param {Gap & { type: string, offset: number, messages?: Delivery[] }} frame */
  async #handle({ type, reason, next, offset, messages = [] }) {
    if (type === "gap" && !this.#finished) {
      if (!this.#options.onGap) {
        const detail = `the tail lost its place (${reason}): pass onGap to carry on from offset ${next}`;
        throw new HalfwayError({ code: "gap", detail });
      }
      await this.#options.onGap({ reason, next });
      Object.assign(this.position, { from: next, epoch: this.#epoch });
    }
    if (type === "unjudged" && !this.#finished) {
      if (!this.#options.onUnjudged) {
        throw new HalfwayError({ code: "unjudged", detail: `offset ${offset}: ${reason}; pass onUnjudged to carry on` });
      }
      await this.#options.onUnjudged({ offset, reason });
      this.position.from = offset + 1;
    }
    // Other keys' messages have moved the log on. From further back, their expiry would look like a gap.
    if (type === "heartbeat" && !this.#finished) this.position.from = next;
    for (const message of messages) {
      if (this.#finished) return;
      await this.#handler(message);
      this.position.from = message.offset + 1;
    }
  }

  disconnected() {
    return this.#work;
  }

  finish() {
    this.#finished = true;
    return this.#work;
  }
}

/** @implements {Reader} */
class Member {
  static MAX_RECEIPTS = 10_000;

  #window;
  #onError;
  #handler;
  /** @type {Link | undefined} */
  #link;
  /** @type {Map<string, Delivery>} By id. Only after a break can more arrive than there are free places. */
  #waiting = new Map();
  /** @type {Map<string, Delivery>} By id, the latest delivery of each message whose handler runs. */
  #running = new Map();
  /** @type {Delivery["receipt"][]} */
  #acks = [];
  /** @type {Map<string, object>} By ref, the frames not known to be durable, which the next socket repeats. */
  #unconfirmed = new Map();
  #refs = 0;
  /** @type {ReturnType<typeof setInterval> | undefined} */
  #extending;
  #extendEvery = Infinity;
  /** @type {Promise<void> | undefined} */
  #finished;
  #markFinished = () => {};

  /** @param {ConsumeOptions} options @param {Handler} handler */
  constructor({ group, window = 32, onError }, handler) {
    if (!group) throw new TypeError("group is missing: name one, or use tail");
    this.#window = window;
    this.#onError = onError;
    this.#handler = handler;
  }

  query() {
    return { window: this.#window };
  }

  /** @param {any} frame @param {Link} link */
  receive(frame, link) {
    if (frame.type === "ready") {
      this.#link = link;
      this.#unconfirmed.forEach((unconfirmed) => link.send(unconfirmed));
      this.#extendWithin(frame.ackTimeout);
    } else if (frame.type === "messages") {
      if (frame.ackTimeout) this.#extendWithin(frame.ackTimeout);
      for (const message of frame.messages)
        (this.#running.has(message.id) ? this.#running : this.#waiting).set(message.id, message);
    } else if (frame.code !== "unavailable") {
      this.#unconfirmed.delete(frame.ref);
    } else if (frame.ref) {
      link.hangUp(); // its outcome is unknown, so the next socket repeats it
    }
    this.#advance();
  }

  #advance() {
    for (const message of this.#waiting.values()) {
      if (this.#running.size >= this.#window) break;
      this.#waiting.delete(message.id);
      void this.#run(message);
    }
    if (this.#running.size + this.#acks.length === 0 && (!this.#link || this.#unconfirmed.size === 0)) this.#markFinished();
  }

  /** @param {Delivery} message */
  async #run(message) {
    const receipt = () => this.#running.get(message.id)?.receipt;
    this.#running.set(message.id, message);
    try {
      await (async () => this.#handler(message))();
      if (this.#acks.push(receipt()) === 1) setTimeout(() => this.#flush());
    } catch (error) {
      this.#settle({
        type: "nack",
        receipts: [receipt()],
        reason: reasonOf(error),
        ...(error instanceof Nack && error.treatment),
      });
      this.#onError?.(error);
    } finally {
      this.#running.delete(message.id);
      this.#advance();
    }
  }

  #flush() {
    while (this.#acks.length > 0) this.#settle({ type: "ack", receipts: this.#acks.splice(0, Member.MAX_RECEIPTS) });
    this.#advance();
  }

  /** @param {object} settlement */
  #settle(settlement) {
    const frame = { ...settlement, ref: String(++this.#refs) };
    this.#unconfirmed.set(frame.ref, frame);
    this.#link?.send(frame);
  }

  /** Keeps pace with the shortest lease on this socket, since a group's `ackTimeout` can change. @param {string} lease */
  #extendWithin(lease) {
    const period = Math.min(milliseconds(lease) / 3, 20_000);
    if (period >= this.#extendEvery) return;
    clearInterval(this.#extending);
    this.#extendEvery = period;
    this.#extending = setInterval(() => this.#extend(), period);
    this.#extend(); // what is held has lost its turn with the old timer
  }

  #extend() {
    const held = [...this.#running.values(), ...this.#waiting.values()].map(({ receipt }) => receipt);
    while (this.#link && held.length > 0) this.#link.send({ type: "extend", receipts: held.splice(0, Member.MAX_RECEIPTS) });
  }

  disconnected() {
    clearInterval(this.#extending);
    this.#extendEvery = Infinity;
    this.#link = undefined;
    this.#waiting.clear();
    this.#advance();
  }

  finish() {
    // What is already on its way is still handled: closing on it would spend an attempt.
    if (!this.#finished) this.#settle({ type: "drain" });
    this.#finished ??= new Promise((resolve) => (this.#markFinished = resolve));
    this.#advance();
    return this.#finished;
  }
}

// HTTP

/**
 * @typedef {Abortable & { method: string, path: string, body?: string }} Call
 * @typedef {Call & { operation: string, ifQueued?: () => Write }} Write A half, a publish or a decision, with its text for a batch.
 * @typedef {{ answer?: any, error?: HalfwayError, retryAfter?: number, gateway?: number }} Outcome
 * @typedef {{ write: Write, since: number, resolve: (outcome: Outcome) => void, reject: (error: unknown) => void }} Waiter
 */

/** Writes that find every place on the wire taken go together in the next request, so batches grow with load and need no timer. */
class Batcher {
  static MAX_IN_FLIGHT = 4;
  static MAX_OPERATIONS = 1000;
  /** At three bytes each, this is under the 1 MiB that proxies commonly allow. */
  static MAX_CHARACTERS = 333 << 10;
  /** Stands in for the header, which a batch's results lack. */
  static RETRY_AFTER = 1000;

  #try;
  #timeout;
  #inFlight = 0;
  /** @type {Waiter[]} They go first and apart, since a gateway under pressure sheds batches of halves. */
  #decisions = [];
  /** @type {Waiter[]} */
  #halves = [];

  /** @param {(call: Call) => Promise<Outcome>} tryOnce @param {number} timeout */
  constructor(tryOnce, timeout) {
    this.#try = tryOnce;
    this.#timeout = timeout;
  }

  /** One try of a write. @param {Write} write @returns {Promise<Outcome>} */
  submit(write) {
    if (this.#inFlight < Batcher.MAX_IN_FLIGHT) {
      this.#inFlight++;
      return this.#try(write).finally(() => void this.#handOver());
    }
    write = write.ifQueued?.() ?? write;
    // A signal of its own, since Node warns of many listeners on one.
    const signal = write.signal && AbortSignal.any([write.signal]);
    let abort = () => {};
    const outcome = new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      signal?.addEventListener("abort", (abort = () => reject(signal.reason)));
      (write.method === "PUT" ? this.#decisions : this.#halves).push({ write, since: performance.now(), resolve, reject });
    });
    return signal ? outcome.finally(() => signal.removeEventListener("abort", abort)) : outcome;
  }

  /** Keeps a place on the wire for as long as writes wait. */
  async #handOver() {
    while (this.#decisions.length + this.#halves.length > 0) {
      const batch = this.#take(this.#decisions.length > 0 ? this.#decisions : this.#halves);
      if (batch.length === 0) continue;
      const outcomes = this.#send(batch.map(({ write }) => write));
      batch.forEach(({ resolve, reject }, index) => outcomes.then((all) => all[index]).then(resolve, reject));
      await Promise.allSettled(await outcomes.catch(() => [])); // its callers hear of a failure
    }
    this.#inFlight--;
  }

  /** @param {Waiter[]} queue */
  #take(queue) {
    const batch = [];
    const stale = performance.now() - this.#timeout;
    let taken = 0;
    for (let size = 0; taken < queue.length && batch.length < Batcher.MAX_OPERATIONS; taken++) {
      const { write, since, resolve } = queue[taken];
      if (write.signal?.aborted) continue;
      if (since < stale) {
        const detail = `earlier requests got no answer in ${this.#timeout} ms`;
        resolve({ error: new HalfwayError({ code: "unreachable", detail }) });
        continue;
      }
      size += write.operation.length + 1;
      if (batch.length > 0 && size > Batcher.MAX_CHARACTERS) break;
      batch.push(queue[taken]);
    }
    queue.splice(0, taken);
    return batch;
  }

  /** @param {Write[]} writes @returns {Promise<(Outcome | Promise<Outcome>)[]>} */
  async #send(writes) {
    if (writes.length === 1) return [await this.#try(writes[0])];
    const body = `{"operations":[${writes.map(({ operation }) => operation).join()}]}`;
    const { answer, error, retryAfter, gateway } = await this.#try({ method: "POST", path: "/batch", body });
    const forAll = error && (error.temporary || error.status === 401 || error.status === 403);
    /** @type {Promise<Outcome>} */
    let previous = Promise.resolve({});
    return writes.map((write, index) => {
      // Each gets an error of its own, which will carry its txId.
      if (forAll) return { error: new HalfwayError(error.problem, { cause: error.cause }), retryAfter };
      const { transaction, problem } = answer?.results?.[index] ?? {};
      if (problem) return { error: new HalfwayError(problem), retryAfter: Batcher.RETRY_AFTER, gateway };
      if (transaction) return { answer: transaction };
      // A batch that is refused whole may be so for a neighbour's fault. Its writes take turns in its place.
      return (previous = previous.catch(() => {}).then(() => this.#try(write)));
    });
  }
}

/**
 * One try of a request.
 * @param {string} url @param {Omit<RequestInit, "signal"> & Abortable} init @param {number} timeout
 * @returns {Promise<Outcome>}
 */
async function exchange(url, { signal, ...init }, timeout) {
  const limit = new AbortController();
  const stop = signal ? AbortSignal.any([signal, limit.signal]) : limit.signal;
  // A followed redirect turns a POST into a GET, whose answer would pass for success.
  const request = new Request(url, { ...init, signal: stop, redirect: "manual" });
  const timer = setTimeout(() => limit.abort(), timeout);
  const { origin } = new URL(url);
  let response, text;
  try {
    response = await fetch(request);
    text = await response.text();
  } catch (cause) {
    signal?.throwIfAborted();
    const detail = limit.signal.aborted
      ? `${origin} gave no answer in ${timeout} ms`
      : `the gateway at ${origin} cannot be reached`;
    return { error: new HalfwayError({ code: "unreachable", detail }, { cause }) };
  } finally {
    clearTimeout(timer);
  }
  const { ok, status, headers } = response;
  if (status === 204) return {};
  if (response.type === "opaqueredirect" || (status >= 300 && status < 400)) {
    const target = headers.get("location") ?? "another address"; // a browser hides it
    const detail = `${origin} redirects to ${target}, which is not followed: give the gateway's own URL`;
    return { error: new HalfwayError({ status: status || undefined, code: "unexpected_answer", detail }) };
  }
  const type = headers.get("content-type") ?? "";
  if (ok && type.startsWith("application/json")) return { answer: decode(text) };
  const problem = type.startsWith("application/problem+json")
    ? JSON.parse(text)
    : {
        status,
        code: "unexpected_answer",
        detail: `${origin} answered ${status}, and not as a gateway does: ${text.slice(0, 200)}`,
      };
  return { error: new HalfwayError(problem), retryAfter: Number(headers.get("retry-after")) * 1000 || 0 };
}

/** @param {Query} [query] */
function queryString(query = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) => (value == null ? [] : [[name, String(value)]]));
  return pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : "";
}

// JSON. A double cannot hold every integer, so large ones travel as BigInt, through a marker that no sender can guess.

const STRING = /"[^"\\]*(?:\\.[^"\\]*)*"/.source;
const NOISE = new Uint8Array(16); // refilled for each id, since a new array costs more than the rest
const MARKER = newId();

/** @param {unknown} value */
function encode(value) {
  /** @type {string[]} */
  const raws = [];
  const text = JSON.stringify(value, (key, item) => {
    if (typeof item === "number" && !Number.isFinite(item)) throw new TypeError(`"${key}" is ${item}, which JSON cannot hold`);
    // A Map, a Set, Headers and a promise that was not awaited would all be sent as {}.
    if (item?.[Symbol.toStringTag] && typeof item === "object" && Object.keys(item).length === 0)
      throw new TypeError(`"${key}" is a ${item[Symbol.toStringTag]}, which JSON cannot hold: give a plain object or array`);
    if (typeof item === "bigint") return MARKER + (raws.push(String(item)) - 1);
    return item instanceof RawJSON ? MARKER + (raws.push(item.text) - 1) : item;
  });
  return raws.length > 0 ? text.replace(new RegExp(`"${MARKER}(\\d+)"`, "g"), (_, index) => raws[index]) : text;
}

/** Parses an answer or a frame, and gives each message in it `bodyText`, its body as it was sent. @param {string} text */
function decode(text) {
  if (!text.includes('"body"')) return JSON.parse(text);
  const tokens = new RegExp(`(${STRING})(\\s*:\\s*)?|[[\\]{},]`, "g");
  /** @type {string[]} */
  const bodies = [];
  let envelope = "";
  let copied = 0;
  for (let token; (token = tokens.exec(text));) {
    if (!token[2] || (token[1] !== '"body"' && token[1] !== '"headers"')) continue;
    const start = tokens.lastIndex;
    const end = endOfMember(text, tokens);
    if (token[1] === '"headers"') continue; // skipped, since a header may be named "body"
    envelope += text.slice(copied, start) + (bodies.push(text.slice(start, end).trimEnd()) - 1);
    copied = end;
  }
  if (bodies.length === 0) return JSON.parse(text);
  return JSON.parse(envelope + text.slice(copied), (_, item) =>
    typeof item?.body === "number" ? { ...item, body: decodeBody(bodies[item.body]), bodyText: bodies[item.body] } : item,
  );
}

/** Reads on to the comma or brace that ends an object's member. @param {string} text @param {RegExp} tokens */
function endOfMember(text, tokens) {
  for (let depth = 0, token; (token = tokens.exec(text));) {
    if (depth === 0 && (token[0] === "," || token[0] === "}")) return token.index;
    if (token[0] === "[" || token[0] === "{") depth++;
    else if (token[0] === "]" || token[0] === "}") depth--;
  }
  throw new SyntaxError("the gateway's JSON ends early");
}

/** @param {string} text */
function decodeBody(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  const marked = text.replace(new RegExp(`${STRING}|[-\\d][-+.\\deE]*`, "g"), (token) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${MARKER}${token}"` : token,
  );
  return JSON.parse(marked, (_, item) =>
    typeof item === "string" && item.startsWith(MARKER) ? BigInt(item.slice(MARKER.length)) : item,
  );
}

// Small parts

/** A ULID: it sorts by time, and cannot be guessed. */
function newId() {
  const digits = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";
  let id = "";
  for (let time = Date.now(); id.length < 10; time = Math.floor(time / 32)) id = digits[time % 32] + id;
  for (const byte of crypto.getRandomValues(NOISE)) id += digits[byte % 32];
  return id;
}

/** An error's message as well-formed text within the gateway's 1 KiB. @param {unknown} error */
function reasonOf(error) {
  const bytes = new Uint8Array(1024);
  const { written } = new TextEncoder().encodeInto(error instanceof Error ? error.message : String(error), bytes);
  return new TextDecoder().decode(bytes.subarray(0, written)) || undefined;
}

/**
 * Resolves with a check's answer, in lower case as the gateway reads it, or with its error.
 * @param {(txId: string) => Decision | Promise<Decision>} check @param {string} txId
 * @returns {Promise<unknown>}
 */
async function outcomeBy(check, txId) {
  try {
    return (await check(txId)).trim().toLowerCase();
  } catch (error) {
    return error;
  }
}

/** Takes the text of an environment variable too. A timer that is set for too long would fire at once. @param {string} name @param {number} value */
function timeOption(name, value) {
  if (!(Number(value) >= 0) || String(value).trim() === "")
    throw new TypeError(`${name} is "${value}": give a number of milliseconds`);
  return Math.min(Number(value), 2 ** 31 - 1);
}

/** @param {string} duration Such as `1m30s`. */
function milliseconds(duration) {
  /** @type {Record<string, number>} */
  const units = { ms: 1, s: 1e3, m: 6e4, h: 36e5, d: 864e5 };
  return [...duration.matchAll(/([\d.]+)(ms|[smhd])/g)].reduce((sum, [, count, unit]) => sum + Number(count) * units[unit], 0);
}

/** @param {string} text */
const fromBase64 = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));

/** Jittered, so that clients do not all return at once. @param {number} failures */
const backoff = (failures) => Math.min(100 * 2 ** (failures - 1), 5000) * (0.5 + Math.random() / 2);

/** Ends early on abort. @param {number} duration @param {AbortSignal} [signal] @returns {Promise<void>} */
function sleep(duration, signal) {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, signal?.aborted ? 0 : duration);
    signal?.addEventListener("abort", wake);
  });
}

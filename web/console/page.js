/**
 * @template T
 * @typedef {{ value?: T, error?: unknown, refresh(): Promise<void> }} Loaded
 */

/** Whether asking again may help. @param {import("../halfway.js").HalfwayError} error */
const mayPass = ({ temporary, status = 0 }) => temporary || status >= 500;

const RETRY_AFTER = 1000;
/** A gateway that took long to answer is left alone for a while, but not for so long that a page goes stale unnoticed. */
const LONGEST_BACK_OFF = 8000;

/** One visit to one address: what it loads, and for how long. */
export class Page {
  #stop = new AbortController();
  /** @type {Loaded<unknown>[]} */
  #loads = [];
  /** Aborts when the user moves on. */
  signal = this.#stop.signal;

  /** @param {() => void} redraw @param {Record<string, string | undefined>} [query] */
  constructor(redraw, query = {}) {
    this.redraw = redraw;
    this.query = query;
  }

  /**
   * Loads now, and again `every` so many milliseconds while the tab is visible. A slow gateway is asked less often.
   * @template T
   * @param {() => Promise<T>} fetch @param {number} [every]
   * @returns {Loaded<T>}
   */
  load(fetch, every) {
    let timer = 0;
    let latest = 0;
    const poll = () => {
      if (document.hidden) document.addEventListener("visibilitychange", poll, { once: true, signal: this.signal });
      else void loaded.refresh();
    };
    /** @type {Loaded<T>} */
    const loaded = {
      refresh: async () => {
        if (this.signal.aborted) return;
        clearTimeout(timer);
        const [turn, started] = [++latest, performance.now()];
        const outcome = await fetch().then(
          (value) => ({ value, error: undefined }),
          (error) => (mayPass(error) ? { error } : { error, value: undefined }),
        );
        if (turn !== latest) return;
        Object.assign(loaded, outcome);
        this.redraw();
        const backOff = Math.min(4 * (performance.now() - started), LONGEST_BACK_OFF);
        const wait = outcome.error ? mayPass(outcome.error) && RETRY_AFTER : every && every + backOff;
        if (wait) timer = setTimeout(poll, wait);
      },
    };
    this.#loads.push(loaded);
    void loaded.refresh();
    return loaded;
  }

  /** Loads everything again, after a change. */
  refresh = () => Promise.all(this.#loads.map((loaded) => loaded.refresh()));

  /** The failure that has left something on the page out of date, if any has. */
  staleBecause() {
    return this.#loads.find(({ value, error }) => error && value !== undefined)?.error;
  }

  leave() {
    this.#stop.abort();
  }
}

import { unjudgedNotice } from "./filter.js";
import { explain } from "./format.js";
import { badge, button, notice } from "./parts.js";
import { session } from "./session.js";

/**
 * @import { Delivery, Gap, Position } from "../halfway.js"
 * @import { Page } from "./page.js"
 */

export const MOST_KEPT = 100;
const MOST_CHARACTERS = 32 << 20;

/** The newest messages of a topic, for as long as a page is open. It joins no group, so it takes nothing from consumers. */
export class LiveTail {
  /** @type {Delivery[]} Newest first. */
  messages = [];
  /** @type {"connecting" | "open" | "reconnecting" | "closed"} */
  status = "connecting";
  /** @type {Gap | undefined} */
  #gap;
  /** @type {unknown} */
  #failure;
  /** @type {{ offset: number, reason: string }[]} Only the latest. */
  #unjudged = [];
  #unjudgedCount = 0;
  #characters = 0;
  #page;
  #options;
  #tail;

  /** @param {Page} page @param {Position & { topic: string, key?: string, tag?: string, filter?: string }} options */
  constructor(page, options) {
    this.#page = page;
    this.#options = options;
    this.#tail = this.#open({});
  }

  /** @param {Position} position */
  #open(position) {
    const { signal, redraw } = this.#page;
    const onStatus = (/** @type {LiveTail["status"]} */ status) => ((this.status = status), redraw());
    const onGap = (/** @type {Gap} */ gap) => ((this.#gap = gap), redraw());
    const onUnjudged = (/** @type {{ offset: number, reason: string }} */ message) => {
      this.#unjudged = [message];
      this.#unjudgedCount++;
      redraw();
    };
    const tail = session.client.tail({ ...this.#options, ...position, signal, onStatus, onGap, onUnjudged }, (message) => {
      this.messages.unshift(message);
      this.#characters += sizeOf(message);
      while (this.messages.length > MOST_KEPT || this.#characters > MOST_CHARACTERS)
        this.#characters -= sizeOf(this.messages.pop());
      redraw();
    });
    tail.closed.catch((error) => ((this.#failure = error), redraw()));
    return tail;
  }

  #resume() {
    this.status = "connecting";
    this.#failure = undefined;
    this.#tail = this.#open(this.#tail.position);
    this.#page.redraw();
  }

  badge() {
    if (this.status === "open") return badge("good", "Live", "pulse");
    if (this.status === "closed") return this.#failure ? badge("bad", "Stopped") : badge("plain", "Paused");
    return this.status === "connecting" ? badge("plain", "Connecting") : badge("warn", "Reconnecting");
  }

  toggle() {
    return this.status === "closed" ? button("Resume", () => this.#resume()) : button("Pause", this.#tail.close);
  }

  trouble() {
    if (this.#failure) return notice("bad", explain(this.#failure));
    if (!this.#gap) return unjudgedNotice(this.#unjudged, this.#unjudgedCount);
    const cause =
      this.#gap.reason === "retention" ? "Retention removed messages before they were read" : "The log has a new history";
    return notice("warn", `${cause}, so the tail went on from offset ${this.#gap.next}.`);
  }
}

/** @param {Delivery} [message] */
const sizeOf = (message) => (message?.bodyText ?? message?.bodyBase64 ?? "").length;

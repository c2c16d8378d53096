import { inputs, remarkOn, valuesOf } from "../form.js";
import { icon } from "../icons.js";
import { session, signIn } from "../session.js";
import { h } from "../view.js";

/** @type {import("../form.js").Field[]} */
const FIELDS = [
  { name: "token", label: "Token", type: "password", required: true },
  { name: "remember", label: "Stay signed in on this device", type: "checkbox" },
];

/** @param {import("../page.js").Page} page */
export function signInPage(page) {
  /** @type {import("../form.js").Remark | undefined} */
  let remark = session.token ? { text: "The token you signed in with no longer works." } : undefined;
  /** @param {SubmitEvent & { target: HTMLFormElement }} event */
  async function onsubmit(event) {
    event.preventDefault();
    try {
      const { token, remember } = valuesOf(event.target, FIELDS);
      await signIn(token.replace(/^Bearer\s+/i, ""), remember);
    } catch (error) {
      remark = remarkOn(error, FIELDS);
      page.redraw();
    }
  }
  return () =>
    h(
      "form.sign-in.card.stack",
      { onsubmit },
      h("div.brand", icon("half"), "Halfway"),
      h("div", h("h1", "Sign in"), h("p.lead", "This gateway needs a token.")),
      inputs(FIELDS, remark),
      h("button.button.primary", "Sign in"),
      h(
        "p.hint",
        "Use the value of ",
        h("code", "--admin-token"),
        ". If the gateway made its own, its log names the file that holds it.",
      ),
    );
}

import { input, valuesOf } from "../dialog.js";
import { explain } from "../format.js";
import { icon } from "../icons.js";
import { notice } from "../parts.js";
import { session, signIn } from "../session.js";
import { h } from "../view.js";

/** @type {import("../dialog.js").Field[]} */
const FIELDS = [
  { name: "token", label: "Token", type: "password", required: true },
  { name: "remember", label: "Stay signed in on this device", type: "checkbox" },
];

/** @param {import("../page.js").Page} page */
export function signInPage(page) {
  let failure = session.hasToken ? "The token you signed in with no longer works." : "";
  const onsubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    const { token = "", remember } = valuesOf(event.target, FIELDS);
    signIn(token.replace(/^Bearer\s+/i, ""), remember).catch((error) => ((failure = explain(error)), page.redraw()));
  };
  return () =>
    h(
      "form.sign-in.card.stack",
      { onsubmit },
      h("div.brand", icon("half"), "Halfway"),
      h("div", h("h1", "Sign in"), h("p.lead", "This gateway needs a token.")),
      h("div.fields", FIELDS.map(input)),
      failure && notice("bad", failure),
      h("button.button.primary", "Sign in"),
      h(
        "p.hint",
        "Use the value of ",
        h("code", "--admin-token"),
        ". If the gateway made its own, its log names the file that holds it.",
      ),
    );
}

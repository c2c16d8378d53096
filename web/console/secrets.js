// The secret that signs the gateway's calls to a URL.
import { ask, reveal } from "./dialog.js";
import { moment } from "./format.js";
import { action, announce } from "./parts.js";
import { call, get } from "./session.js";

/** @param {string} name @param {import("./session.js").API["Secret"]} answer */
export function revealSecret(name, { secret, previousUntil }) {
  const overlap = previousUntil ? ` The previous secret signs them too, until ${moment(previousUntil)}.` : "";
  reveal(
    `Signing secret of ${name}`,
    `The endpoint verifies each call with this. Keep it with that service’s other secrets.${overlap}`,
    secret,
  );
}

/** Buttons that show and rotate the secret of the thing at `path`. @param {string} name @param {string} path */
export function secretActions(name, path) {
  const show = async () => revealSecret(name, await get(`${path}/secret`));
  function rotate() {
    // Made here, so that pressing again after a lost answer does not rotate twice.
    const secret = `whsec_${btoa(String.fromCharCode(...crypto.getRandomValues(new Uint8Array(32))))}`;
    ask({
      title: `Rotate the secret of ${name}?`,
      text: "For a day, calls are signed with both the new secret and the present one. Give the endpoint the new one in that time.",
      confirm: "Rotate",
      run: async () => revealSecret(name, await call("POST", `${path}/rotate`, { body: { secret } })),
    });
  }
  return [action("Show secret", () => announce(show)), action("Rotate secret", rotate)];
}

// Every change goes through one of these dialogs.
import { restoreFocus } from "./focus.js";
import { changesOf, inputs, pointTo, remarkOn, valuesOf } from "./form.js";
import { action, button, go, snippet, toast } from "./parts.js";
import { call, hasStatus, href } from "./session.js";
import { h, render } from "./view.js";

/**
 * @import { Field, Remark } from "./form.js"
 * @import { View } from "./view.js"
 * @typedef {Record<string, any>} Values
 *
 * @typedef {object} Question
 * @property {string} title
 * @property {View} [text]
 * @property {Field[]} [fields]
 * @property {string} confirm The label of the button that acts.
 * @property {boolean} [danger]
 * @property {typeof valuesOf} [read] How the form is read.
 * @property {(values: Values) => Promise<Remark | undefined>} [warn] Finds a likely mistake. A second press goes ahead all the same.
 * @property {(values: Values) => Promise<string | void>} run May return a line to announce.
 * @property {() => unknown} [after] Follows even a failure, which may have been partial.
 */

/** @param {string} title */
function open(title) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  const leave = () => dialog.close();
  dialog.ariaLabel = title;
  addEventListener("hashchange", leave);
  dialog.onclose = () => {
    removeEventListener("hashchange", leave);
    dialog.remove();
    restoreFocus();
  };
  return dialog;
}

/** Asks before acting. A failure shows in the dialog, which keeps what was typed. @param {Question} question */
export function ask({ title, text, fields = [], confirm, danger, read = valuesOf, warn, run, after }) {
  const dialog = open(title);
  let busy = false;
  /** @type {Remark | undefined} */
  let remark;

  /** @param {HTMLFormElement} form @returns {Promise<Remark | undefined>} Why the dialog stays open. */
  async function attempt(form) {
    const values = read(form, fields);
    const warning = await warn?.(values);
    if (warning && warning.text !== remark?.text) return { ...warning, tone: "warn" };
    const outcome = await run(values);
    dialog.close();
    if (outcome) toast(outcome);
  }

  /** @param {SubmitEvent & { target: HTMLFormElement }} event */
  async function onsubmit(event) {
    const form = event.target;
    event.preventDefault();
    if (busy) return;
    busy = true;
    draw();
    remark = await attempt(form).catch((error) => remarkOn(error, fields));
    busy = false;
    draw();
    if (remark && dialog.open) pointTo(form, remark);
    else if (remark) toast(remark.text);
    after?.();
  }

  function draw() {
    const label = remark?.tone === "warn" ? `${confirm} anyway` : confirm;
    const submit = h("button.button", { class: danger ? "danger solid" : "primary", "aria-disabled": busy && "true" }, label);
    const cancel = button("Cancel", () => dialog.close());
    const content = [h("h2", title), text && h("p.lead", text), inputs(fields, busy ? undefined : remark)];
    render(dialog, h("form.stack", { onsubmit }, content, h("footer.actions", cancel, submit)));
  }

  draw();
  dialog.showModal();
}

/**
 * Sends a merge patch, which leaves alone whatever a colleague has changed meanwhile.
 * @param {string} path @param {Values} body @param {import("../halfway.js").Query} [query]
 */
export async function patch(path, body, query) {
  try {
    return await call("PATCH", path, { body, query });
  } catch (error) {
    throw hasStatus(error, 404) ? new Error("It has been deleted meanwhile, so nothing was saved.") : error;
  }
}

/**
 * Edits the settings of something, and sends only the fields that were changed.
 * @param {{ name: string, path: string, save?: Question["run"] } & Pick<Question, "text" | "fields" | "after">} settings
 */
export function editSettings({ name, path, save = (changes) => patch(path, changes).then(() => "Saved."), ...rest }) {
  const run = async (/** @type {Values} */ changes) => (Object.keys(changes).length > 0 ? save(changes) : "Nothing was changed.");
  ask({ title: `Settings of ${name}`, confirm: "Save", read: changesOf, run, ...rest });
}

/** Shows a secret. @param {string} title @param {string} text @param {string} secret */
export function reveal(title, text, secret) {
  const dialog = open(title);
  const done = button("Done", () => dialog.close(), "primary");
  render(dialog, h("div.stack", h("h2", title), h("p.lead", text), snippet("the secret", secret), h("footer.actions", done)));
  dialog.showModal();
}

/**
 * A button that deletes something once its name is typed, then goes to the page `back`.
 * @param {{ kind: string, name: string, text: string, path: string, back: string }} thing
 */
export function deleter({ kind, name, text, path, back }) {
  const fields = [{ name: "name", label: `Type “${name}” to confirm`, pattern: name.replaceAll(".", "\\."), required: true }];
  async function run() {
    await call("DELETE", path);
    go(href(back));
    return `Deleted ${name}.`;
  }
  return action(
    "Delete",
    () => ask({ title: `Delete ${name}?`, text, fields, confirm: `Delete ${kind}`, danger: true, run }),
    "danger",
  );
}

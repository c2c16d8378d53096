import { explain } from "./format.js";
import { button, go, notice, snippet, toast, VERBATIM } from "./parts.js";
import { call, href } from "./session.js";
import { h, render } from "./view.js";

/**
 * @import { View } from "./view.js"
 * @typedef {object} Field
 * @property {string} name
 * @property {string} label
 * @property {"text" | "password" | "number" | "list" | "checkbox" | "textarea"} [type] A list is typed with commas.
 * @property {unknown} [value]
 * @property {[value: string, label: string][]} [choices]
 * @property {string} [hint]
 * @property {string} [placeholder]
 * @property {string} [pattern]
 * @property {boolean} [required]
 * @property {boolean} [narrow] Shares its row.
 */

/** @param {Field} field */
export function input({ label, type = "text", value, choices, hint, narrow, ...props }) {
  if (type === "checkbox") return h("label.check", h("input", { ...props, type }), h("span", label, hint && h("small", hint)));
  const common = { ...props, ...VERBATIM, value: Array.isArray(value) ? value.join(", ") : value };
  const control = choices
    ? h(
        "select",
        common,
        choices.map(([value, label]) => h("option", { value }, label)),
      )
    : type === "textarea"
      ? h("textarea.mono", { ...common, rows: 4 })
      : // A browser's own number field drops the letters that are typed into it, so "5k" would become 5.
        h("input", { ...common, type: type === "password" ? type : "text", inputmode: type === "number" && "numeric" });
  return h("div.field", { class: narrow && "narrow" }, h("label", h("span", label), control), hint && h("small", hint));
}

/** What was typed, without the fields left empty. @param {EventTarget | null} form @param {Field[]} fields */
export function valuesOf(form, fields) {
  const data = new FormData(/** @type {HTMLFormElement} */ (form));
  /** @type {Record<string, any>} */
  const values = {};
  for (const { name, label, type, value } of fields) {
    const text = String(data.get(name) ?? "").trim();
    if (text === "") continue;
    if (type === "number") values[name] = wholeNumber(label, text);
    else if (type === "checkbox") values[name] = true;
    else if (type !== "list") values[name] = text;
    // An untouched list stays as it is, since an item may itself hold a comma.
    else if (Array.isArray(value) && value.join(", ").trim() === text) values[name] = value;
    else
      values[name] = text
        .split(",")
        .map((item) => item.trim())
        .filter(Boolean);
  }
  return values;
}

/** Takes full-width digits too. "1,000" and "1.000" mean different things in different countries. @param {string} label @param {string} text */
function wholeNumber(label, text) {
  const digits = text.normalize("NFKC");
  if (!/^\d{1,15}$/.test(digits)) throw new Error(`${label} is “${text}”: give a whole number, in the digits 0 to 9 alone`);
  return Number(digits);
}

function open(/** @type {string} */ title) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  const leave = () => dialog.close();
  dialog.ariaLabel = title;
  addEventListener("hashchange", leave);
  dialog.onclose = () => {
    removeEventListener("hashchange", leave);
    dialog.remove();
  };
  return dialog;
}

/**
 * Asks before acting. A failure shows in the dialog, which keeps what was typed.
 * @param {{ title: string, text?: View, fields?: Field[], confirm: string, danger?: boolean,
 *   run: (values: Record<string, any>) => Promise<string | void>, after?: () => unknown }} question
 *   `run` may return a line to announce. `after` follows even a failure, which may have been partial.
 */
export function ask({ title, text, fields = [], confirm, danger, run, after }) {
  const dialog = open(title);
  const controls = h("div.fields", fields.map(input));
  let busy = false;

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    busy = true;
    draw();
    try {
      const outcome = await run(valuesOf(event.target, fields));
      dialog.close();
      if (outcome) toast(outcome);
    } catch (error) {
      busy = false;
      if (dialog.open) draw(explain(error));
      else toast(explain(error));
    }
    after?.();
  }

  /** @param {string} [failure] */
  function draw(failure) {
    const submit = h("button.button", { class: danger ? "danger solid" : "primary", "aria-disabled": busy && "true" }, confirm);
    const buttons = h(
      "footer.actions",
      button("Cancel", () => dialog.close()),
      submit,
    );
    render(
      dialog,
      h(
        "form.stack",
        { onsubmit },
        h("h2", title),
        text && h("p.lead", text),
        fields.length > 0 && controls,
        failure && notice("bad", failure),
        buttons,
      ),
    );
  }

  draw();
  dialog.showModal();
}

/** Shows a secret that the gateway will not list. @param {string} title @param {string} text @param {string} secret */
export function reveal(title, text, secret) {
  const dialog = open(title);
  const done = h(
    "footer.actions",
    button("Done", () => dialog.close(), "primary"),
  );
  render(dialog, h("div.stack", h("h2", title), h("p.lead", text), snippet("the secret", secret), done));
  dialog.showModal();
}

/**
 * A button that deletes something once its name is typed, then leaves its page.
 * @param {{ kind: string, name: string, text: string, path: string, back: string }} thing
 */
export function deleter({ kind, name, text, path, back }) {
  const fields = [{ name: "name", label: `Type “${name}” to confirm`, pattern: name.replaceAll(".", "\\."), required: true }];
  async function run() {
    await call("DELETE", path);
    go(href(back));
    return `Deleted ${name}.`;
  }
  return button(
    "Delete",
    () => ask({ title: `Delete ${name}?`, text, fields, confirm: `Delete ${kind}`, danger: true, run }),
    "danger",
  );
}

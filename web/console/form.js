// Forms are lists of fields. This file draws them, reads them, and puts a failure next to the field at fault.
import { HalfwayError } from "../halfway.js";
import { explain } from "./format.js";
import { notice, VERBATIM } from "./parts.js";
import { h } from "./view.js";

/**
 * @typedef {object} Field
 * @property {string} name The API's name for it. `push.url` is `url` inside the object `push`.
 * @property {string} label
 * @property {"text" | "name" | "password" | "number" | "list" | "checkbox" | "textarea" | "headers"} [type] A list is typed with commas.
 * @property {unknown} [value]
 * @property {[value: string, label: string][]} [choices]
 * @property {string} [hint]
 * @property {string} [placeholder]
 * @property {string} [pattern]
 * @property {boolean} [required]
 * @property {boolean} [narrow] Shares its row.
 *
 * @typedef {{ text: string, field?: string, tone?: "bad" | "warn" }} Remark What a form says after it was sent.
 */

/** A refusal of what was typed into one field. `text` follows the field's label. */
export class FieldError extends Error {
  /** @param {string} field @param {string} text */
  constructor(field, text) {
    super(`${field} ${text}`);
    this.field = field;
  }
}

/** HTTP headers for the gateway's calls. @param {string} name @param {Record<string, string>} [value] @returns {Field} */
export const headersField = (name, value) => ({
  name,
  label: "Headers",
  type: "headers",
  value,
  placeholder: "Authorization: Bearer …",
  hint: "One to a line. A value is never shown again: leave it as (hidden) to keep it.",
});

/** Gives null for each header whose line was removed, as a merge patch wants. @param {Field} field @param {string} text */
function parseHeaders({ name, value }, text) {
  const lines = text.split("\n").filter((line) => line.trim());
  const typed = lines.map((line) => line.match(/^\s*([^:]*?)\s*:(.*)/)?.slice(1) ?? []);
  if (typed.some((pair) => pair.length === 0)) throw new FieldError(name, "has a line with no colon: write each as Name: value");
  if (new Map(typed.map(([header]) => [header, true])).size < typed.length) throw new FieldError(name, "names a header twice");
  return Object.fromEntries([...Object.keys(value ?? {}).map((header) => [header, null]), ...typed]);
}

/** The text that a field starts with. @param {Field} field */
function initialText({ type, value }) {
  if (type === "checkbox") return value ? "on" : "";
  if (type === "headers")
    return Object.entries(value ?? {})
      .map((header) => header.join(": "))
      .join("\n");
  return Array.isArray(value) ? value.join(", ") : String(value ?? "");
}

/** @param {Field} field @param {boolean} invalid */
function input(field, invalid) {
  const { label, type = "text", value, choices, hint, narrow, ...rest } = field;
  const props = { ...rest, "aria-invalid": invalid && "true" };
  const key = field.name;
  if (type === "checkbox") {
    const box = h("input", { ...props, type, defaultChecked: Boolean(value) });
    return h("label.check", { key }, box, h("span", label, hint && h("small", hint)));
  }
  const common = { ...props, ...VERBATIM, value: initialText(field) };
  const options = choices?.map(([value, label]) => h("option", { value }, label));
  const control = options
    ? h("select", common, options)
    : type === "textarea" || type === "headers"
      ? h("textarea.mono", { ...common, rows: 4, onkeydown: submitOnCtrlEnter })
      : // A browser's own number field drops the letters that are typed into it, so "5k" would become 5.
        h("input", { ...common, type: type === "password" ? type : "text", inputmode: type === "number" && "numeric" });
  return h("div.field", { key, class: narrow && "narrow" }, h("label", h("span", label), control), hint && h("small", hint));
}

/** @param {KeyboardEvent & { target: HTMLTextAreaElement }} event */
function submitOnCtrlEnter({ key, ctrlKey, metaKey, target }) {
  if (key === "Enter" && (ctrlKey || metaKey)) target.form?.requestSubmit();
}

/** The fields, with the remark under the one that it is about, or else under all. @param {Field[]} fields @param {Remark} [remark] */
export function inputs(fields, remark) {
  const views = fields.map((field) => input(field, field.name === remark?.field && remark.tone !== "warn"));
  if (remark) {
    const place = fields.findIndex(({ name }) => name === remark.field) + 1 || fields.length;
    views.splice(place, 0, h("div.remark", { key: "remark" }, notice(remark.tone ?? "bad", remark.text)));
  }
  return views.length > 0 && h("div.fields", views);
}

/** Brings a drawn remark into sight, and puts the cursor in its field. @param {HTMLFormElement} form @param {Remark} remark */
export function pointTo(form, { field = "" }) {
  controlOf(form, field)?.focus();
  form.querySelector(".remark")?.scrollIntoView({ block: "nearest" });
}

/** Words an error with the form's labels in place of the API's names. @param {unknown} error @param {Field[]} fields @returns {Remark} */
export function remarkOn(error, fields) {
  const path = error instanceof HalfwayError ? error.problem.field : error instanceof FieldError ? error.field : undefined;
  const [, name, index] = path?.match(/^(.*?)(?:\[(\d+)\])?$/) ?? [];
  const labelOf = (/** @type {string} */ name) => fields.find((field) => field.name === name)?.label;
  const label = labelOf(name);
  let text = error instanceof Error ? error.message : String(error);
  if (path && label && text.startsWith(path))
    text = `“${label}”${index ? `, entry ${Number(index) + 1},` : ""}${text.slice(path.length)}`;
  // Other fields may be named further on. What stands in quotes is the user's own text.
  text = text.replace(/"[^"]*"|“[^”]*”|\b[a-z]+[A-Z]\w*/g, (word) => (labelOf(word) ? `“${labelOf(word)}”` : word));
  return { text: explain(text), field: label && name };
}

/** @param {HTMLFormElement} form @param {string} name */
const controlOf = (form, name) => /** @type {HTMLInputElement | null} */ (form.elements.namedItem(name));

/** @param {HTMLFormElement} form @param {Field} field */
function typedText(form, { name, type }) {
  const control = controlOf(form, name);
  return type === "checkbox" ? (control?.checked ? "on" : "") : (control?.value.trim() ?? "");
}

/** @param {Field} field @param {string} text @returns {unknown} Nothing, for an empty field. */
function parse(field, text) {
  const { name, type, required } = field;
  if (text === "" && required) throw new FieldError(name, "is blank: fill it in");
  if (text === "") return undefined;
  if (type === "checkbox") return true;
  if (type === "headers") return parseHeaders(field, text);
  if (type === "list") return text.split(",").flatMap((item) => item.trim() || []);
  // A name becomes part of an address, where a slash or two dots would lead somewhere else.
  if (type === "name" && !/^[A-Za-z0-9][\w.-]{0,127}$/.test(text))
    throw new FieldError(name, `is “${text}”: start with a letter or digit, and use up to 128 of A-Z a-z 0-9 . _ -`);
  if (type !== "number") return text;
  // Full-width digits are fine. "1,000" and "1.000" are not, since they mean different things in different countries.
  const digits = text.normalize("NFKC");
  if (!/^\d{1,15}$/.test(digits)) throw new FieldError(name, `is “${text}”: give a whole number, in the digits 0 to 9 alone`);
  return Number(digits);
}

/** @param {[name: string, value: unknown][]} entries */
function nested(entries) {
  /** @type {Record<string, any>} */
  const root = {};
  for (const [name, value] of entries) {
    const steps = name.split(".");
    const last = /** @type {string} */ (steps.pop());
    steps.reduce((object, step) => (object[step] ??= {}), root)[last] = value;
  }
  return root;
}

/** What was typed, without the fields left empty. @param {HTMLFormElement} form @param {Field[]} fields */
export function valuesOf(form, fields) {
  const filled = fields.filter((field) => field.required || typedText(form, field));
  return nested(filled.map((field) => [field.name, parse(field, typedText(form, field))]));
}

/** A merge patch of the fields that were edited. An emptied one is null. @param {HTMLFormElement} form @param {Field[]} fields */
export function changesOf(form, fields) {
  const edited = fields.filter((field) => typedText(form, field) !== initialText(field).trim());
  return nested(edited.map((field) => [field.name, parse(field, typedText(form, field)) ?? null]));
}

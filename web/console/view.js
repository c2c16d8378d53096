// Pages describe themselves with h(), and render() patches the document to match, so that a refresh
// disturbs no focus, selection or typing. A string only ever becomes a text node or an attribute.

/**
 * @typedef {{ tag: string, props: Record<string, any>, children: Child[] }} Described
 * @typedef {Described | string | number | false | null | undefined} Child
 * @typedef {Child | Child[]} View
 */

const SVG_TAGS = new Set(["svg", "path"]);

/** @type {WeakMap<Node, Described>} */
const drawn = new WeakMap();

/**
 * @param {string} selector A tag and its classes: `p.hint`.
 * @param {Record<string, any> | View} [first] Attributes and `on...` handlers, or the first child. `key` names an element among its siblings.
 * @param {View[]} rest
 * @returns {Described}
 */
export function h(selector, first, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const isProps = first && typeof first === "object" && !Array.isArray(first) && !("tag" in first);
  /** @type {Record<string, any>} */
  const props = isProps ? { ...first } : {};
  props.class = [...classes, props.class].filter(Boolean).join(" ") || undefined;
  return { tag, props, children: (isProps ? rest : [/** @type {View} */ (first), ...rest]).flat() };
}

/** @param {Element} parent @param {View} view */
export function render(parent, view) {
  const old = new Map([...parent.childNodes].map((node, index) => [drawn.get(node)?.props.key ?? index, node]));
  const nodes = [view].flat().map((child, index) => {
    if (child && typeof child === "object") return patch(old.get(child.props.key ?? index), child);
    const [node, text] = [old.get(index), child === false ? "" : String(child ?? "")];
    return node instanceof Text && node.data === text ? node : new Text(text);
  });
  const kept = new Set(/** @type {Node[]} */ (nodes));
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  let cursor = parent.firstChild;
  for (const node of nodes) {
    if (node === cursor) cursor = node.nextSibling;
    else parent.insertBefore(node, cursor);
  }
}

/** @param {Node | undefined} node @param {Described} wanted @returns {Element} */
function patch(node, wanted) {
  const { tag, props } = wanted;
  const before = node && drawn.get(node);
  if (before === wanted) return /** @type {Element} */ (node);
  const namespace = SVG_TAGS.has(tag) ? "http://www.w3.org/2000/svg" : "http://www.w3.org/1999/xhtml";
  const element = before?.tag === tag ? /** @type {Element} */ (node) : document.createElementNS(namespace, tag);
  const previous = before?.tag === tag ? before.props : {};
  render(element, wanted.children);
  for (const name in { ...previous, ...props }) {
    const value = props[name];
    if (name === "checked") Reflect.set(element, name, Boolean(value));
    else if (value === previous[name] || name === "key") continue;
    else if (name.startsWith("on") || name === "defaultChecked") Reflect.set(element, name, value);
    else if (name === "value") Reflect.set(element, name, value ?? "");
    else if (value === false || value === undefined) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : value);
  }
  drawn.set(element, wanted);
  return element;
}

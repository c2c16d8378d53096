import { number } from "./format.js";
import { button, empty, shown, table, VERBATIM } from "./parts.js";
import { getAll, href } from "./session.js";
import { h } from "./view.js";

/**
 * @import { Page } from "./page.js"
 * @import { Column } from "./parts.js"
 * @import { View } from "./view.js"
 */

const ROWS = 100;

/**
 * A live list of named things, filtered as one types. It draws a hundred rows at a time, however many there are.
 * @template T
 * @param {Page} page
 * @param {{ path: string, noun: string, name: (item: T) => string, key?: (item: T) => string, order?: (a: T, b: T) => number,
 *   columns: Column<T>[], none: View, fetch?: typeof getAll }} list
 */
export function directory(page, { path, noun, name, key = name, order = () => 0, columns, none, fetch = getAll }) {
  const loaded = page.load(() => fetch(path).then((list) => ({ ...list, items: list.items.sort(order) })), 3000);
  let filter = page.query.filter ?? "";
  let rows = ROWS;
  const oninput = (/** @type {{ target: HTMLInputElement }} */ { target }) => {
    filter = target.value;
    history.replaceState(null, "", href(location.hash.slice(1).split("?")[0], { ...page.query, filter }));
    page.redraw();
  };
  const showMore = () => ((rows += ROWS), page.redraw());

  return () =>
    h(
      "section.card",
      { "aria-label": noun },
      shown(loaded, ({ items, nextCursor }) => {
        if (items.length === 0) return none;
        const wanted = filter.trim().toLowerCase();
        const matches = items.filter((item) => name(item).toLowerCase().includes(wanted));
        const label = `Filter ${noun}`;
        return [
          h(
            "header",
            h("input", { type: "search", value: filter, placeholder: label, "aria-label": label, oninput, ...VERBATIM }),
            h(
              "span.hint",
              `${number(Math.min(rows, matches.length))} of ${nextCursor ? "the first " : ""}${number(items.length)}`,
            ),
          ),
          matches.length > 0
            ? table(matches.slice(0, rows), key, columns)
            : empty("search", "No match", `None of the ${noun} has that in its name.`),
          matches.length > rows && h("footer.pager", button("Show more", showMore)),
        ];
      }),
    );
}

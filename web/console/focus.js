// Keeps the keyboard's place when the element that had the focus goes away, as a row does once it is dealt with.

/** @type {Element[]} The element that last had the focus, then its neighbours, then its parent and the parent's neighbours, and so on. */
let places = [];

addEventListener("focusin", ({ target }) => {
  if (!(target instanceof Element) || target.closest("dialog")) return;
  places = [];
  for (let /** @type {Element | null} */ element = target; element && element !== document.body; element = element.parentElement)
    places.push(...[element, element.nextElementSibling, element.previousElementSibling].filter((place) => place !== null));
});

/** If nothing has the focus, gives it to the nearest place that is still on the page. */
export function restoreFocus() {
  if (document.activeElement !== document.body || document.querySelector("dialog[open]")) return;
  const place = places.find((element) => element.getClientRects().length > 0);
  if (!(place instanceof HTMLElement)) return;
  if (place.tabIndex < 0) place.tabIndex = -1;
  place.focus({ preventScroll: true });
}

/** Runs a redraw, and moves the focus if the redraw took its element away. @param {() => void} draw */
export function keepingFocus(draw) {
  const had = document.activeElement;
  draw();
  if (had !== document.activeElement) restoreFocus();
}

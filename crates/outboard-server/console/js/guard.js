// Makes a control act only on what the person saw under it.
//
// A person aims at a control some time before the press lands. So a control that approves, denies, cancels, sends or
// deletes takes a press only once it has been in view, at the same place, for that long. The keyboard needs no such
// guard: the focus stays with its control wherever that moves.

/** Longer than it takes to react, and than the gap in a double click. */
export const SETTLE_MILLISECONDS = 600;
/** A shift that leaves the pointer on the same control, such as one from rounding. */
const TOLERANCE_PIXELS = 4;

/**
 * @typedef {object} Place
 * @property {DOMRect} box Where the control is in the window.
 * @property {number} since When the page last put it there, or uncovered it.
 * @property {string} layout Changes with the content of the area that it scrolls in, and not with scrolling.
 * @property {number} layoutSince
 */

/** The guarded controls have this attribute. */
const GUARDED = "data-guarded";
/** @type {WeakMap<Element, Place>} */
const places = new WeakMap();
let press = { at: 0, closesOverlay: false };
let isWatching = false;

/**
 * Guards a button. It is marked as disabled for as long as it would ignore a press.
 * @template {HTMLElement} Control
 * @param {Control} control
 */
export function guarded(control) {
  control.toggleAttribute(GUARDED, true);
  control.ariaDisabled = "true";
  return control;
}

/** Starts to watch the page, and to stop the clicks that must not act. */
export function guardControls() {
  addEventListener("pointerdown", notePress, true);
  // The press that closes an overlay should not move the focus either, which would open a phone's keyboard.
  addEventListener("mousedown", (event) => press.closesOverlay && event.preventDefault(), true);
  addEventListener("click", filterClick, true);
  for (const type of ["resize", "scroll", "toggle", "input"]) addEventListener(type, watch, true);
  document.addEventListener("load", watch, true);
  new MutationObserver(watch).observe(document.body, { subtree: true, childList: true, attributeFilter: ["hidden"] });
}

function openOverlay() {
  return /** @type {HTMLElement | null} */ (document.querySelector(":popover-open"));
}

/** @param {PointerEvent} event */
function notePress({ target, timeStamp }) {
  const overlay = openOverlay();
  press = { at: timeStamp, closesOverlay: overlay !== null && !overlay.contains(/** @type {Node} */ (target)) };
  measure();
}

/** @param {MouseEvent} event */
function filterClick(event) {
  // `detail` counts the clicks of a series, and is 0 for the keyboard.
  if (event.detail === 0) return;
  const control = event.target instanceof Element ? event.target.closest(`[${GUARDED}]`) : null;
  if (press.closesOverlay) openOverlay()?.hidePopover();
  else if (!control || (event.detail === 1 && press.at - track(control).since >= SETTLE_MILLISECONDS)) return;
  event.preventDefault();
  event.stopPropagation();
}

/** Measures at each frame, until every control has settled. */
function watch() {
  if (isWatching) return;
  isWatching = true;
  requestAnimationFrame(() => {
    isWatching = false;
    if (!measure()) watch();
  });
}

/** Says whether every control has settled. */
function measure() {
  let isQuiet = true;
  for (const control of document.querySelectorAll(`[${GUARDED}]`)) {
    const { since, layoutSince } = track(control);
    const now = performance.now();
    control.ariaDisabled = now - since < SETTLE_MILLISECONDS ? "true" : null;
    isQuiet &&= now - Math.max(since, layoutSince) >= SETTLE_MILLISECONDS;
  }
  return isQuiet;
}

/** Brings a control's place up to date. @param {Element} control */
function track(control) {
  const [now, box, scroller] = [performance.now(), control.getBoundingClientRect(), control.closest(".scroller")];
  const layout = scroller ? layoutOf(scroller, box) : "";
  const place = places.get(control) ?? { box, since: now, layout, layoutSince: now };
  places.set(control, place);
  if (layout !== place.layout) Object.assign(place, { layout, layoutSince: now });
  if (Math.hypot(box.x - place.box.x, box.y - place.box.y) > TOLERANCE_PIXELS) {
    // A person follows what they scroll themselves. The page scrolls only when its content has just changed.
    const isOwnScrolling = scroller !== null && now - place.layoutSince >= SETTLE_MILLISECONDS;
    Object.assign(place, { box, since: isOwnScrolling ? place.since : now });
  }
  if (openOverlay() || document.hidden) place.since = now;
  return place;
}

/** @param {Element} scroller @param {DOMRect} box A control's, inside it. */
function layoutOf(scroller, box) {
  const offset = Math.round((box.y + scroller.scrollTop) / TOLERANCE_PIXELS);
  return [scroller.scrollHeight, scroller.clientHeight, scroller.clientWidth, offset].join();
}

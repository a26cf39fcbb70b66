// Small ways to change the page. Names are the user's, so they are only ever set as text.

export const $ = id => document.getElementById(id);
export const percent = share => `${(100 * share).toFixed(1)}%`;
export const fromTemplate = id => $(id).content.firstElementChild.cloneNode(true);

// Unchanged text is left alone, so that it stays selected and a screen reader says it once.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function showText(element, text) {
  element.hidden = !text;
  setText(element, text || "");
}

// Rows are reused, so that none vanishes from under a finger.
export function fill(list, templateId, items, fillRow) {
  while (list.children.length > items.length) list.lastElementChild.remove();
  while (list.children.length < items.length) list.append(fromTemplate(templateId));
  items.forEach((item, index) => fillRow(list.children[index], item, index));
}

// Or the browser takes a quick stroke on it for a fling, and the next tap for stopping that.
export function preventFlings(surface) {
  surface.addEventListener("touchstart", event => event.preventDefault(), {passive: false});
}

// A browser may forbid storage, as in a frame of another site. The page then only forgets.
export function recall(storage, key) {
  try { return JSON.parse(window[storage].getItem(`coralseg-${key}`)); } catch { return null; }
}

export function remember(storage, key, value) {
  try { window[storage].setItem(`coralseg-${key}`, JSON.stringify(value)); } catch { /* see above */ }
}

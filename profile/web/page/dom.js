// Finds and makes elements.

/** @template {Element} T @param {string} selector @param {new () => T} type @returns {T} */
function element(selector, type) {
  const found = document.querySelector(selector);
  if (!(found instanceof type)) throw new Error(`the page has no ${selector}`);
  return found;
}

/**
 * Makes an element. Strings among its children become text, never markup.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag @param {string} className @param {(Node | string)[]} children
 */
function make(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** An item of a list that leads somewhere. @param {() => void} act @param {(Node | string)[]} children */
function leadingItem(act, ...children) {
  const button = make("button", "lead", ...children);
  button.addEventListener("click", act);
  return make("li", "", button);
}

/** Items for the first few of all, and one that counts the rest. @template T @param {T[]} all @param {number} most @param {(one: T) => HTMLElement} item */
function firstItems(all, most, item) {
  const rest = all.length > most ? [make("li", "faint", `and ${(all.length - most).toLocaleString("en")} more`)] : [];
  return [...all.slice(0, most).map((one) => item(one)), ...rest];
}

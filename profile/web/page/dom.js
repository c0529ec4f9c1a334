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

/**
 * Items for the first few of all, and one that counts the rest and gives way to the next few.
 * @template T @param {T[]} all @param {number} most @param {(one: T) => HTMLElement} item @returns {HTMLElement[]}
 */
function firstItems(all, most, item) {
  const items = all.slice(0, most).map((one) => item(one));
  if (all.length <= most) return items;
  const more = leadingItem(() => {
    const next = firstItems(all.slice(most), most, item);
    more.replaceWith(...next);
    next[0].querySelector("button")?.focus();
  }, make("span", "faint", `and ${(all.length - most).toLocaleString("en")} more`));
  return [...items, more];
}

/** Fills one of the boxes above the timeline, or hides it if it has no items. @param {string} selector @param {string} heading @param {HTMLElement[]} items */
function fillBox(selector, heading, items, note = "") {
  element(selector, HTMLElement).hidden = items.length === 0;
  element(`${selector} h2`, HTMLElement).textContent = heading;
  element(`${selector} ul`, HTMLElement).replaceChildren(...items);
  if (note) element(selector, HTMLElement).append(make("p", "faint", note));
}

// Building elements. Strings only ever become text nodes or attribute values, never markup.

/** `el("a.tab", {href}, "text", child)`: the attributes are optional, and `on...` ones are listeners. */
function el(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value || null);
    else if (value != null) element.setAttribute(name, value);
  }
  return fill(element, content);
}

/** Replaces the children. Lists are flattened, and `null`, `undefined` and `false` are left out. */
function fill(element, ...content) {
  element.replaceChildren();
  for (const child of content.flat(Infinity)) {
    if (child != null && child !== false) element.append(child instanceof Node ? child : visible(String(child)));
  }
  return element;
}

/** Control characters become their pictures, and those that reorder text become their codes. */
function visible(text) {
  return text.replace(/[\x00-\x08\x0b-\x1f\x7f\u202a-\u202e\u2066-\u2069]/g, (character) => {
    const code = character.charCodeAt(0);
    if (code > 0x7f) return `[U+${code.toString(16).toUpperCase()}]`;
    return code === 0x7f ? "\u2421" : String.fromCharCode(0x2400 + code);
  });
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

/** Calls `action` once, when the element is near the screen. */
function whenNear(element, action) {
  const seen = (entries, observer) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    action();
  };
  new IntersectionObserver(seen, { rootMargin: "600px" }).observe(element);
}

/** Makes arrow keys, Home and End move the focus among the elements that match `selector`. */
function arrowKeys(container, selector, back = "ArrowUp", forward = "ArrowDown") {
  container.addEventListener("keydown", (event) => {
    if (![back, forward, "Home", "End"].includes(event.key) || event.altKey || event.metaKey) return;
    const items = [...container.querySelectorAll(selector)];
    const at = items.indexOf(event.target);
    if (at < 0) return;
    items[{ [back]: at - 1, [forward]: at + 1, Home: 0, End: items.length - 1 }[event.key]]?.focus();
    event.preventDefault();
  });
  return container;
}

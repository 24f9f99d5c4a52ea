// Makes elements and formats numbers. Every string goes into the page as a text node.

/**
 * @param {string} tag A name, with any classes after dots.
 * @param {(Node | string)[]} children
 */
function make(tag, ...children) {
  const [name = "div", ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.className = classes.join(" ");
  element.append(...children);
  return element;
}

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {HTMLElement} parent
 * @param {Node[]} children There may be more than a call can take.
 */
function fill(parent, children) {
  parent.replaceChildren();
  children.forEach((child) => parent.append(child));
  return parent;
}

/**
 * @param {string} text
 * @param {() => void} press
 */
function button(text, press) {
  const element = make("button", text);
  element.addEventListener("click", press);
  return element;
}

/**
 * Colours an element by its part of the largest cost. The root keeps small parts visible.
 * @param {HTMLElement} element
 * @param {Count} cost
 * @param {Count} largest
 */
function heat(element, cost, largest) {
  element.style.setProperty("--weight", Math.sqrt(Math.min(1, ratio(cost, largest))).toFixed(3));
  return element;
}

const GROUPED = new Intl.NumberFormat("en");

/** @param {Count} count */
function digits(count) {
  return GROUPED.format(BigInt(count));
}

/**
 * @param {Count} count
 * @param {string} many The plural of a noun.
 */
function counted(count, many) {
  return `${digits(count)} ${count === 1 ? many.replace(/(?<=ss)es$|s$/, "") : many}`;
}

/**
 * @param {Count} part
 * @param {Count | null} whole
 */
function ratio(part, whole) {
  return Number(part) / (Number(whole) || 1);
}

/**
 * @param {Count} part
 * @param {Count | null} whole
 */
function percent(part, whole) {
  const share = 100 * ratio(part, whole);
  return share > 0 && share < 0.05 ? "<0.1%" : `${share.toFixed(1)}%`;
}

/** @param {Count[]} counts */
function sum(counts) {
  return counts.reduce((total, count) => total + BigInt(count), 0n).toString();
}

/** @param {(Count | null)[]} counts */
function largest(counts) {
  return counts.reduce((/** @type {number} */ most, count) => Math.max(most, Number(count)), 0);
}

/** @param {Line | null} line */
function keyOf(line) {
  return line?.join(":") ?? "";
}

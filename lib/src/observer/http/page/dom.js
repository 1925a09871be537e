// Views describe elements with `h`, and `render` brings the document into line with the description.
// Elements that stay are kept, so that focus and selection survive a refresh. Strings only ever become
// text nodes and attribute values.

/// <reference lib="es2024.collection" />
import { printable } from "./words.js";

/**
 * `key` tells siblings apart. `on...` are handlers, `style` is an object, and the rest are attributes.
 * @typedef {Record<string, any>} Properties
 * @typedef {{tag: string, properties: Properties, children: unknown[]}} Shape
 */

const svgTags = new Set(["svg", "path"]);
const userState = new Set(["value", "checked", "selected"]);
const prose = new Set(["title", "aria-label"]);

/** @type {WeakMap<Node, Shape | string>} */
const drawn = new WeakMap();

/**
 * @param {string} selector A tag and its classes: "div.card.wide".
 * @param {Properties | null} properties
 * @param {unknown[]} children Shapes, text and arrays of them. False, null and undefined are left out.
 * @returns {Shape}
 */
export function h(selector, properties, ...children) {
  const [tag = "div", ...classes] = selector.split(".");
  if (properties?.class) classes.push(properties.class);
  return { tag, properties: { ...properties, class: classes.join(" ") || undefined }, children };
}

/** @param {Shape | string | undefined} shape */
function identity(shape) {
  return typeof shape === "object" ? `${shape.tag} ${shape.properties.key ?? ""}` : "";
}

/** @param {Shape | string} shape */
function create(shape) {
  if (typeof shape === "string") return document.createTextNode("");
  if (svgTags.has(shape.tag)) return document.createElementNS("http://www.w3.org/2000/svg", shape.tag);
  return document.createElement(shape.tag);
}

/** @param {HTMLElement} element @param {string} name @param {any} value */
function assign(element, name, value) {
  if (name.startsWith("on") || userState.has(name)) {
    Reflect.set(element, name, value ?? null);
  } else if (name === "style") {
    // The Content-Security-Policy forbids the attribute, but not the object.
    element.style.cssText = "";
    for (const [key, each] of Object.entries(value ?? {})) element.style.setProperty(key, String(each));
  } else if (value === undefined || (value === false && !name.startsWith("aria-"))) {
    element.removeAttribute(name);
  } else if (name !== "key") {
    element.setAttribute(name, prose.has(name) ? printable(value) : String(value));
  }
}

/** @param {Node} node @param {Shape | string} shape */
function update(node, shape) {
  const before = drawn.get(node);
  if (before === shape) return node;
  drawn.set(node, shape);
  if (typeof shape === "string") {
    node.nodeValue = printable(shape);
    return node;
  }
  const element = /** @type {HTMLElement} */ (node);
  const old = typeof before === "object" ? before.properties : {};
  for (const name of Object.keys({ ...old, ...shape.properties })) {
    if (old[name] !== shape.properties[name]) assign(element, name, shape.properties[name]);
  }
  fill(element, shape.children);
  return node;
}

/** @param {Element} parent @param {unknown[]} children */
function fill(parent, children) {
  const spare = Map.groupBy([...parent.childNodes].reverse(), (node) => identity(drawn.get(node)));
  const nodes = children
    .flat(Infinity)
    .filter((child) => child !== false && child !== null && child !== undefined)
    .map((child) => (typeof child === "object" ? /** @type {Shape} */ (child) : String(child)))
    .map((shape) => update(spare.get(identity(shape))?.pop() ?? create(shape), shape));
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Makes these the children of the element with that id.
 * @param {string} id
 * @param {unknown[]} children
 */
export function render(id, ...children) {
  const focused = /** @type {HTMLElement | null} */ (document.activeElement);
  fill(byId(id), children);
  if (focused === document.activeElement) return;
  // Moving an element blurs it. If it has gone, the keyboard must not be sent back to the top of the page.
  (focused?.isConnected ? focused : byId(id)).focus({ preventScroll: true });
}

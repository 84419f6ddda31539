// Elements are built here and nowhere else. A string child always becomes a text node.

const SVG = "http://www.w3.org/2000/svg";

/** `h("p.note", {id: "x", onclick}, "text", child)`. The attributes may be left out. */
export const h = (spec, ...rest) => build((tag) => document.createElement(tag), spec, rest);
export const svg = (spec, ...rest) => build((tag) => document.createElementNS(SVG, tag), spec, rest);

/** Replace an element's children. Arrays are flattened, and null, undefined and false are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

let ids = 0;
export const newId = () => `id-${++ids}`;

function build(create, spec, children) {
  const [tag, ...classes] = spec.split(".");
  const element = create(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

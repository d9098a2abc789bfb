// Elements are built from nodes and strings only, so nothing from the stream can become markup.

const SVG_TAGS = new Set(["svg", "path", "circle", "rect"]);

/** h("a.link.quiet", {href}, ...children). Attributes and children that are null or false are left out. */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(key, value);
    else if (isPresent(value)) element.setAttribute(key, value);
  }
  element.append(...children.flat(Infinity).filter(isPresent));
  return element;
}

const isPresent = (value) => value !== null && value !== undefined && value !== false;

/** Make `parent` hold `children`, keeping what is unchanged so that focus and selection survive. */
export function show(parent, ...children) {
  patchChildren(parent, h("div", null, children));
}

function patchChildren(old, fresh) {
  const wanted = [...fresh.childNodes];
  wanted.forEach((node, index) => {
    const current = old.childNodes[index];
    if (!current) old.append(node);
    else if (current.isEqualNode(node)) return;
    else if (current.cloneNode().isEqualNode(node.cloneNode())) patchChildren(current, node);
    else current.replaceWith(node);
  });
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
}

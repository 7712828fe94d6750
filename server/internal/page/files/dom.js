// Builds elements, and brings the document up to date with them.

export const byId = (id) => document.getElementById(id);

// A string among the children always becomes a text node. Falsy children and attributes are left out.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value || value === 0) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

// render touches only what differs, so focus, selected text and scroll positions last.
// An element with a data-key stays the same element wherever it moves among its siblings.
export function render(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(parent, html('div', {}, children));
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ''}`;

function patchChildren(parent, model) {
  const unused = new Map();
  for (const node of parent.childNodes) {
    if (!unused.has(identity(node))) unused.set(identity(node), []);
    unused.get(identity(node)).push(node);
  }
  const wanted = [...model.childNodes].map((fresh) => {
    const old = unused.get(identity(fresh))?.shift();
    if (old) patch(old, fresh);
    return old ?? fresh;
  });
  for (const node of [...unused.values()].flat()) node.remove();

  // Moving a node ends a selection in it, so the others move around that one.
  const selected = getSelection().anchorNode;
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next || node.contains(selected)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function patch(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

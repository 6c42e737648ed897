// Brings a part of the page up to date in place, so that focus and clicks are not lost.
export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("[data-keep], .unsaved, output")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  let next = old.firstChild;
  for (const wanted of [...fresh.childNodes]) {
    let match = next;
    while (match && !alike(match, wanted) && (idOf(wanted) || !idOf(match))) match = match.nextSibling;
    if (!(match && alike(match, wanted))) {
      old.insertBefore(wanted, next);
      continue;
    }
    while (next !== match) next = dropped(next);
    morph(match, wanted);
    next = match.nextSibling;
  }
  while (next) next = dropped(next);
  if (old.matches("form.entry")) old.reset(); // shows the values that the server gave
}

// A form's own properties can be hidden by its fields, so this reads the attribute.
export const idOf = (node) => node.getAttribute?.("id") ?? "";

const alike = (a, b) => a.nodeName === b.nodeName && idOf(a) === idOf(b);

// What holds unsaved text stays, even when somebody else has removed its subject.
function dropped(node) {
  const next = node.nextSibling;
  if (!(node.matches?.(".unsaved") || node.querySelector?.(".unsaved"))) node.remove();
  return next;
}

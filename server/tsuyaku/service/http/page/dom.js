// Text reaches the page as text nodes alone, so markup in it stays text.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const errors = new Map();

// Each error lasts until its own cause is put right, which an empty message says.
export function showError(cause, message) {
  if (message) errors.set(cause, message);
  else errors.delete(cause);
  const shown = [...new Set(errors.values())].join(" ");
  // Writing the same message again would make a screen reader repeat it.
  if (byId("error").textContent !== shown) byId("error").textContent = shown;
}

// Says something to screen readers.
export function announce(message) {
  byId("announcement").textContent = message;
}

// Text reaches the page as text nodes alone, so markup in it stays text.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function showError(message) {
  // Writing the same message again would make a screen reader repeat it.
  if (byId("error").textContent !== message) byId("error").textContent = message;
}

// Says something to screen readers.
export function announce(message) {
  byId("announcement").textContent = message;
}

// Light or dark: the system's choice, until the reader makes another.

import { h } from "./dom.js";

const storageKey = "threadvitals-theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const { dataset } = document.documentElement;

/**
 * A browser that blocks cookies throws at any use of the storage.
 * @param {(storage: Storage) => void} use
 */
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    // The choice then lasts as long as the page.
  }
}

withStorage((storage) => (dataset.theme = storage.getItem(storageKey) ?? ""));

/** @param {() => void} changed */
export function themeButton(changed) {
  const system = systemIsDark.matches ? "dark" : "light";
  const other = (dataset.theme || system) === "dark" ? "light" : "dark";
  const onclick = () => {
    const theme = other === system ? "" : other;
    dataset.theme = theme;
    withStorage((storage) => storage.setItem(storageKey, theme));
    changed();
  };
  const label = `Switch to the ${other} theme`;
  const icon = h(
    "svg",
    { viewBox: "0 0 16 16", "aria-hidden": true },
    h("path", {
      "fill-rule": "evenodd",
      d: "M8 1a7 7 0 1 0 0 14A7 7 0 0 0 8 1zM8 2.5v11a5.5 5.5 0 0 1 0-11z",
    }),
  );
  return h("button.button.icon", { key: "theme", title: label, "aria-label": label, onclick }, icon);
}

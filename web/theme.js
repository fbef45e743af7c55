// Light and dark: the system's choice until the reader makes one.
import { byId } from "./dom.js";

/** @type {Map<string, string>} */
const themeColors = new Map();

/**
 * The present value of one of page.css's variables.
 * @param {string} name
 */
export function themeColor(name) {
  let color = themeColors.get(name);
  if (color === undefined) {
    color = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
    themeColors.set(name, color);
  }
  return color;
}

/** @param {() => void} onChange */
export function setUpTheme(onChange) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const button = byId("theme", HTMLButtonElement);
  /** @type {boolean | null} */
  let chosen = null;
  const isDark = () => chosen ?? system.matches;
  const apply = () => {
    document.documentElement.dataset.theme = isDark() ? "dark" : "light";
    button.textContent = isDark() ? "Light" : "Dark";
    themeColors.clear();
    onChange();
  };
  system.addEventListener("change", apply);
  button.addEventListener("click", () => {
    chosen = !isDark();
    apply();
  });
  apply();
}

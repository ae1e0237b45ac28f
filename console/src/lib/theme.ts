const KEY = "pitcrew-theme";
const DARK = matchMedia("(prefers-color-scheme: dark)");

export const THEMES = { system: "System theme", light: "Light", dark: "Dark" };

export const chosenTheme = () => localStorage.getItem(KEY) ?? "system";

export function applyTheme(choice: string) {
  localStorage.setItem(KEY, choice);
  const dark = choice === "dark" || (choice !== "light" && DARK.matches);
  document.documentElement.classList.toggle("dark", dark);
}

DARK.addEventListener("change", () => applyTheme(chosenTheme()));

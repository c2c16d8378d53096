// The theme follows the system until it is switched. The console and the API explorer share it.
const THEME = "halfway.theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

/** A choice that matches the system's is forgotten, so that the pages follow the system again. */
export function switchTheme() {
  const other = systemIsDark.matches ? "light" : "dark";
  if (localStorage.getItem(THEME) === other) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, other);
  applyTheme();
}

function applyTheme() {
  const theme = localStorage.getItem(THEME) ?? (systemIsDark.matches ? "dark" : "light");
  document.documentElement.style.colorScheme = theme;
  document.documentElement.classList.toggle("dark", theme === "dark"); // for the API explorer's style sheet
}

systemIsDark.addEventListener("change", applyTheme);
applyTheme();

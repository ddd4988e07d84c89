import { createContext } from "preact";
import { useEffect, useState } from "preact/hooks";

type ThemeName = "light" | "dark";

/** For what is painted on a canvas, and so does not follow the style sheet by itself. */
export const Theme = createContext<ThemeName>("light");

const STORAGE_KEY = "tidemark.theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function current(): ThemeName {
  const stored = localStorage.getItem(STORAGE_KEY);
  const theme = stored === "dark" || (stored !== "light" && systemIsDark.matches) ? "dark" : "light";
  document.documentElement.style.colorScheme = theme;
  return theme;
}

/** The system's theme, until the user picks one. */
export function useThemeChoice(): [ThemeName, (theme: ThemeName) => void] {
  const [theme, setTheme] = useState(current);
  useEffect(() => systemIsDark.addEventListener("change", () => setTheme(current())), []);
  const choose = (chosen: ThemeName) => {
    localStorage.setItem(STORAGE_KEY, chosen);
    setTheme(current());
  };
  return [theme, choose];
}

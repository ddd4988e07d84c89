import { render } from "preact";
import { useRef } from "preact/hooks";
import { Explorer } from "./explore/explorer.tsx";
import { useHash } from "./location.ts";
import { Cardinality } from "./pages/cardinality.tsx";
import { Status } from "./pages/status.tsx";
import { Theme, useThemeChoice } from "./theme.ts";
import { IconButton } from "./widgets/icon.tsx";

function App() {
  const hash = useHash();
  const [theme, setTheme] = useThemeChoice();
  const other = theme === "dark" ? "light" : "dark";

  // The explorer has the bare hash, because that is where OpenTSDB's bookmarks keep their graph.
  const [, page = "", parameters = hash] = /^\/(cardinality|status)\??(.*)$/.exec(hash) ?? [];
  const lastGraph = useRef("");
  if (page === "") lastGraph.current = hash;

  const tab = (name: string, label: string, href: string) => (
    <a href={href} aria-current={page === name ? "page" : undefined}>
      {label}
    </a>
  );
  return (
    <Theme.Provider value={theme}>
      <header class="masthead">
        <a class="brand" href="./" aria-label="Tidemark">
          <img src="s/icon.svg" alt="" width="24" height="24" />
          <span>Tidemark</span>
        </a>
        <nav aria-label="Pages">
          {tab("", "Explore", `#${lastGraph.current}`)}
          {tab("cardinality", "Cardinality", "#/cardinality")}
          {tab("status", "Status", "#/status")}
        </nav>
        <IconButton icon={other} label={`Switch to the ${other} theme`} onClick={() => setTheme(other)} />
      </header>
      <main>
        {page === "" && <Explorer parameters={parameters} />}
        {page === "cardinality" && <Cardinality parameters={parameters} />}
        {page === "status" && <Status />}
      </main>
    </Theme.Provider>
  );
}

render(<App />, document.getElementById("app") ?? document.body);

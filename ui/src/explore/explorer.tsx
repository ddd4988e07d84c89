import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { navigate, useTitle } from "../location.ts";
import { Icon } from "../widgets/icon.tsx";
import { Panel } from "./panel.tsx";
import { QueryEditor } from "./query-editor.tsx";
import { useAnswer } from "./results.ts";
import { Start } from "./start.tsx";
import { TimeBar } from "./time-bar.tsx";
import { BLANK_QUERY, type Change, decodeView, encodeView, type QueryText, resolveTime } from "./view.ts";

/** The element's width in steps, so that resizing a window fetches again only now and then. */
function useCoarseWidth() {
  const element = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const measure = () => setWidth(Math.ceil((element.current?.clientWidth ?? 0) / 200) * 200);
    measure();
    addEventListener("resize", measure);
    return () => removeEventListener("resize", measure);
  }, []);
  return [element, width] as const;
}

export function Explorer({ parameters }: { parameters: string }) {
  const view = useMemo(() => decodeView(parameters), [parameters]);
  const [element, width] = useCoarseWidth();
  const { answer, loading, refresh } = useAnswer(view, width);
  const time = resolveTime(view, Date.now());
  const blank = view.queries.every(({ text }) => text.endsWith(":"));
  useTitle(view.display.title || (blank ? "Explore" : view.queries.map(({ text }) => text).join(", ")));

  const change: Change = (changes) => navigate(encodeView({ ...view, ...changes }));
  const changeQueries = (queries: QueryText[]) => change({ queries, only: [], hidden: [] });
  const changeQuery = (position: number, changes: Partial<QueryText>) =>
    changeQueries(view.queries.map((query, at) => (at === position ? { ...query, ...changes } : query)));

  return (
    <div class="explorer" ref={element} aria-busy={loading}>
      <h1 class="unseen">Explore</h1>
      <TimeBar view={view} time={time} change={change} refresh={refresh} />
      <section class="card queries" aria-label="Queries">
        {view.queries.map((query, position) => (
          <QueryEditor
            key={position}
            position={position}
            query={query}
            outcome={answer?.outcomes[position]}
            onChange={(changes) => changeQuery(position, changes)}
            onRemove={() => changeQueries(view.queries.toSpliced(position, 1))}
          />
        ))}
        {!blank && (
          <footer>
            <button type="button" class="quiet" onClick={() => changeQueries([...view.queries, BLANK_QUERY])}>
              <Icon name="plus" />
              Add query
            </button>
          </footer>
        )}
      </section>
      {blank ? (
        <Start link={(metric) => `#${encodeView({ ...view, queries: [{ text: `sum:${metric}`, right: false }] })}`} />
      ) : (
        <Panel
          view={view}
          zone={time.zone}
          answer={answer}
          loading={loading}
          change={change}
          changeQuery={changeQuery}
        />
      )}
    </div>
  );
}

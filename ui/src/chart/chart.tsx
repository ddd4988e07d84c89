import { useContext, useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { Theme } from "../theme.ts";
import type { Range } from "../time.ts";
import { type Hover, highlight, readHover, Tooltip } from "./hover.tsx";
import { plotOptions, prepare, type Scene } from "./plot.ts";

const MIN_DRAG_PIXELS = 5;
/** With more lines than this, the others fade while one is highlighted. */
const CROWD = 12;

interface Props {
  /** The chart is drawn again whenever this is a new object. */
  scene: Scene;
  label: string;
  /** The position of a line to highlight. */
  spotlight?: number;
  onZoom?: (range: Range) => void;
}

export function Chart({ scene, label, spotlight, onZoom }: Props) {
  const theme = useContext(Theme);
  const host = useRef<HTMLDivElement>(null);
  const overlay = useMemo(() => Object.assign(document.createElement("canvas"), { className: "overlay" }), []);
  const plotted = useMemo(() => prepare(scene.lines, scene.display), [scene]);
  const [plot, setPlot] = useState<uPlot>();
  const [hover, setHover] = useState<Hover>();
  const cursor = useRef<{ left: number; top: number }>(undefined);
  const zoom = useRef(onZoom);
  zoom.current = onZoom;

  // The colours that are read from the page follow `theme`.
  useLayoutEffect(() => {
    const element = host.current;
    if (!element || !plotted) return;
    const size = () => ({ width: element.clientWidth, height: element.clientHeight });
    const setCursor = (plot: uPlot) => setHover(readHover(plot, plotted, scene));
    const setSelect = (plot: uPlot) => {
      const { left, width } = plot.select;
      if (width >= MIN_DRAG_PIXELS)
        zoom.current?.({ start: plot.posToVal(left, "x"), end: plot.posToVal(left + width, "x") });
    };
    const options: uPlot.Options = {
      ...plotOptions(scene, element),
      ...size(),
      cursor: {
        ...cursor.current,
        y: false,
        points: { show: false },
        drag: { x: zoom.current !== undefined, y: false, setScale: false, dist: MIN_DRAG_PIXELS },
      },
      plugins: [{ hooks: { setCursor, setSelect } }],
    };
    const created = new uPlot(options, [plotted.times, ...plotted.heights], element);
    created.over.prepend(overlay);
    setPlot(created);

    const observer = new ResizeObserver(() => {
      const { width, height } = size();
      if (width !== created.width || height !== created.height) created.setSize({ width, height });
    });
    observer.observe(element);
    return () => {
      // A refresh keeps the tooltip where it is.
      cursor.current = { left: created.cursor.left ?? -1, top: created.cursor.top ?? -1 };
      observer.disconnect();
      created.destroy();
      setHover(undefined);
    };
  }, [scene, plotted, overlay, theme]);

  const lit = spotlight ?? hover?.nearest?.position;
  useEffect(() => {
    if (plot?.root.isConnected) highlight(overlay, plot, scene, lit, hover?.nearest);
  }, [overlay, plot, scene, lit, hover]);

  const onKeyDown = (event: KeyboardEvent) => {
    if (!plot || !event.key.startsWith("Arrow")) return;
    event.preventDefault();
    const { readings = [], nearest } = hover ?? {};
    const last = plot.data[0].length - 1;
    const step = (back: string, on: string) => Number(event.key === on) - Number(event.key === back);
    const along = step("ArrowLeft", "ArrowRight") * (event.shiftKey ? 10 : 1);
    const at = hover ? Math.min(Math.max(plot.posToIdx(hover.x) + along, 0), last) : last;
    const line = (nearest && readings[readings.indexOf(nearest) + step("ArrowUp", "ArrowDown")]) ?? nearest;
    plot.setCursor({ left: plot.valToPos(plot.data[0][at] ?? 0, "x"), top: line?.y ?? 0 });
  };

  if (!plotted) return <p class="notice">These are too many points to draw. Choose a longer downsampling interval.</p>;
  const faded = spotlight !== undefined || (lit !== undefined && scene.lines.length > CROWD && !scene.display.stack);
  return (
    <div
      class={faded && scene.lines.length > 1 ? "chart faded" : "chart"}
      role="application"
      aria-label={`${label}. The arrow keys read its values.`}
      // biome-ignore lint/a11y/noNoninteractiveTabindex: it is operated with the arrow keys
      tabIndex={0}
      onKeyDown={onKeyDown}
      onBlur={() => plot?.setCursor({ left: -10, top: -10 })}
    >
      <div class="plot" ref={host} />
      <div aria-live="polite">{hover && plot && <Tooltip hover={hover} scene={scene} plot={plot} />}</div>
    </div>
  );
}

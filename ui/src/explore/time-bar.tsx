import { BROWSER_ZONE, epochText, formatTime, isRelative, parseTime, type Range } from "../time.ts";
import { Field, Select, Toggle } from "../widgets/controls.tsx";
import { IconButton } from "../widgets/icon.tsx";
import { matching, TextInput } from "../widgets/text-input.tsx";
import type { Change, ResolvedTime, View } from "./view.ts";

const PRESETS = ["15m", "1h", "6h", "1d", "7d", "30d"];
const ZONES = [...new Set([BROWSER_ZONE, "UTC", ...Intl.supportedValuesOf("timeZone")])];
const REFRESH_OPTIONS: [string, string][] = [
  ["0", "off"],
  ["5", "5 s"],
  ["15", "15 s"],
  ["60", "1 min"],
  ["300", "5 min"],
];

/** A range as the view holds it, in whole seconds unless it is short. */
export function fixedRange({ start, end }: Range): Pick<View, "start" | "end"> {
  const unit = end - start > 10_000 ? 1000 : 1;
  const from = Math.max(Math.floor(start / unit) * unit, 0);
  return { start: epochText(from), end: epochText(Math.max(Math.ceil(end / unit) * unit, from + 10)) };
}

interface Props {
  view: View;
  time: ResolvedTime;
  change: Change;
  refresh: () => void;
}

export function TimeBar({ view, time: { range, zone, errors }, change, refresh }: Props) {
  const absolute = (text: string) => (isRelative(text) ? undefined : parseTime(text, zone, 0));
  const shown = (text: string) => {
    const ms = absolute(text);
    return ms === undefined ? text : formatTime(ms, zone);
  };
  // The URL holds Unix times, which mean the same to whoever opens it, and stay put when the zone changes.
  const stored = (text: string) => {
    const ms = absolute(text);
    return ms === undefined ? text : epochText(ms);
  };
  /** Moves each end by a share of the range, stopping at the present. */
  const move = (startBy: number, endBy: number) => () => {
    if (!range) return;
    const span = range.end - range.start;
    const excess = Math.max(range.end + span * endBy - Math.max(Date.now(), range.end), 0);
    change(fixedRange({ start: range.start + span * startBy - excess, end: range.end + span * endBy - excess }));
  };

  return (
    <section class="time-bar" aria-label="Time range">
      <Field label="Last" kind="presets">
        {PRESETS.map((preset) => (
          <Toggle
            key={preset}
            pressed={view.start === `${preset}-ago` && view.end === ""}
            onClick={() => change({ start: `${preset}-ago`, end: "" })}
          >
            {preset}
          </Toggle>
        ))}
      </Field>
      <Field label="From" kind="time" error={errors.start}>
        <TextInput
          label="From"
          value={shown(view.start)}
          invalid={!!errors.start}
          onCommit={(text) => change({ start: stored(text) })}
        />
      </Field>
      <Field label="To" kind="time" error={errors.end}>
        <TextInput
          label="To"
          value={shown(view.end)}
          placeholder="now"
          invalid={!!errors.end}
          onCommit={(text) => change({ end: stored(text) })}
        />
      </Field>
      <Field label="Time zone" kind="zone" error={errors.zone}>
        <TextInput
          label="Time zone"
          value={view.zone}
          placeholder={BROWSER_ZONE}
          invalid={!!errors.zone}
          suggest={(typed) => matching(ZONES, typed).map((value) => ({ value }))}
          onCommit={(text) =>
            change({ zone: text, ...(range && { start: stored(view.start), end: stored(view.end) }) })
          }
        />
      </Field>
      <Field label="Move">
        <IconButton icon="earlier" label="Earlier" onClick={move(-0.5, -0.5)} />
        <IconButton icon="zoomOut" label="Zoom out" onClick={move(-0.5, 0.5)} />
        <IconButton icon="zoomIn" label="Zoom in" onClick={move(0.25, -0.25)} />
        <IconButton icon="later" label="Later" onClick={move(0.5, 0.5)} />
      </Field>
      <Field label="Refresh" kind="refresh">
        <IconButton icon="refresh" label="Refresh now" onClick={refresh} />
        <Select
          label="Refresh every"
          value={String(view.refreshSeconds)}
          options={REFRESH_OPTIONS}
          onChange={(seconds) => change({ refreshSeconds: Number(seconds) })}
        />
      </Field>
    </section>
  );
}

import { isNumberFormat } from "../format.ts";
import { Field, Select, Toggle } from "../widgets/controls.tsx";
import { TextInput } from "../widgets/text-input.tsx";
import { type Axis, type Display, parseBounds } from "./view.ts";

const STYLES: (string | [string, string])[] = [["", "lines and points"], "lines", "points", "circles", "dots"];
const FORMATS = [
  { value: "%.0f%%", detail: "42%" },
  { value: "%.1b %BB", detail: "1.5 GiB" },
  { value: "%.1s %cB/s", detail: "2.5 MB/s" },
  { value: "%.0s %cs", detail: "20 ms" },
  { value: "%.2f", detail: "1234.50" },
];
const RANGES = [
  { value: "[0:]", detail: "from zero" },
  { value: "[0:100]", detail: "percent" },
];

function AxisOptions({ name, axis, onChange }: { name: string; axis: Axis; onChange: (axis: Axis) => void }) {
  const rangeError = parseBounds(axis.range) ? undefined : "Write a range as [0:100] or [0:].";
  const formatError = isNumberFormat(axis.format) ? undefined : "Write a format as %.2f, and a percent sign as %%.";
  return (
    <fieldset>
      <legend>{name}</legend>
      <Field label="Label">
        <TextInput label={`${name} label`} value={axis.label} onCommit={(label) => onChange({ ...axis, label })} />
      </Field>
      <Field label="Range" error={rangeError}>
        <TextInput
          label={`${name} range`}
          value={axis.range}
          placeholder="[min:max]"
          invalid={!!rangeError}
          suggest={() => RANGES}
          onCommit={(range) => onChange({ ...axis, range })}
        />
        <Toggle pressed={axis.log} onClick={() => onChange({ ...axis, log: !axis.log })}>
          Log
        </Toggle>
      </Field>
      <Field label="Number format" error={formatError}>
        <TextInput
          label={`${name} format`}
          value={axis.format}
          placeholder="auto"
          invalid={!!formatError}
          suggest={() => FORMATS}
          onCommit={(format) => onChange({ ...axis, format })}
        />
      </Field>
    </fieldset>
  );
}

export function DisplayOptions({
  display,
  onChange,
}: {
  display: Display;
  onChange: (changes: Partial<Display>) => void;
}) {
  const [left, right] = display.axes;
  return (
    <div class="display-options">
      <Field label="Title">
        <TextInput label="Title" value={display.title} onCommit={(title) => onChange({ title })} />
      </Field>
      <Field label="Style">
        <Select
          label="Style"
          value={display.style.replace(/^linespoints?$/, "")}
          options={STYLES}
          onChange={(style) => onChange({ style })}
        />
      </Field>
      <AxisOptions name="Left axis" axis={left} onChange={(axis) => onChange({ axes: [axis, right] })} />
      <AxisOptions name="Right axis" axis={right} onChange={(axis) => onChange({ axes: [left, axis] })} />
      <Toggle pressed={display.smooth} onClick={() => onChange({ smooth: !display.smooth })}>
        Smooth lines
      </Toggle>
      <Toggle pressed={display.annotations} onClick={() => onChange({ annotations: !display.annotations })}>
        Annotations
      </Toggle>
    </div>
  );
}

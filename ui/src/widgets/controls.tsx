import type { ComponentChildren } from "preact";
import { useEffect, useId, useState } from "preact/hooks";
import { Icon, type IconName } from "./icon.tsx";

export function ErrorText({ id, message }: { id?: string; message?: string }) {
  return message ? (
    <p class="error" id={id} role="alert">
      {message}
    </p>
  ) : null;
}

interface FieldProps {
  label: string;
  error?: string;
  kind?: string;
  children: ComponentChildren;
}

/** A caption above one or more controls, and what is wrong with them below. */
export function Field({ label, error, kind = "", children }: FieldProps) {
  return (
    <div class={`field ${kind}`}>
      <span class="caption" aria-hidden="true">
        {label}
      </span>
      <div class="joined">{children}</div>
      <ErrorText message={error} />
    </div>
  );
}

interface SelectProps {
  label: string;
  value: string;
  /** Each is a value, or a value and the text to show for it. */
  options: (string | [string, string])[];
  onChange: (value: string) => void;
  invalid?: boolean;
}

/** A value that is not among the options, which a URL may hold, is offered as well. */
export function Select({ label, value, options, onChange, invalid }: SelectProps) {
  const texts = new Map(options.map((option) => (typeof option === "string" ? [option, option] : option)));
  if (!texts.has(value)) texts.set(value, value);
  return (
    <select
      aria-label={label}
      aria-invalid={invalid}
      value={value}
      onChange={(event) => onChange(event.currentTarget.value)}
    >
      {[...texts].map(([option, text]) => (
        <option key={option} value={option}>
          {text}
        </option>
      ))}
    </select>
  );
}

export function Toggle(props: { pressed: boolean; onClick: () => void; title?: string; children: ComponentChildren }) {
  return (
    <button type="button" aria-pressed={props.pressed} title={props.title} onClick={props.onClick}>
      {props.children}
    </button>
  );
}

/** A button that opens a panel. The browser closes it on Escape or on a click elsewhere. */
export function Popover({ icon, label, children }: { icon: IconName; label: string; children: ComponentChildren }) {
  const id = useId();
  const placeUnder = (button: HTMLElement) => {
    const { right, bottom } = button.getBoundingClientRect();
    const style = document.getElementById(id)?.style;
    style?.setProperty("--right", `${document.documentElement.clientWidth - right}px`);
    style?.setProperty("--top", `${bottom + scrollY + 6}px`);
  };
  return (
    <>
      <button type="button" popovertarget={id} onClick={(event) => placeUnder(event.currentTarget)}>
        <Icon name={icon} />
        {label}
      </button>
      <div class="popover" id={id} popover="auto">
        {children}
      </div>
    </>
  );
}

/** `navigator.clipboard` is missing on plain HTTP, which is how most daemons are reached. */
function copy(text: string) {
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill, { once: true });
  document.execCommand("copy");
}

export function CopyButton({ label, text }: { label: string; text: () => string }) {
  const [copied, setCopied] = useState(false);
  useEffect(() => {
    const timer = copied ? setTimeout(() => setCopied(false), 1500) : undefined;
    return () => clearTimeout(timer);
  }, [copied]);
  const onClick = () => {
    copy(text());
    setCopied(true);
  };
  return (
    <button type="button" aria-live="polite" onClick={onClick}>
      <Icon name={copied ? "check" : "copy"} />
      {copied ? "Copied" : label}
    </button>
  );
}

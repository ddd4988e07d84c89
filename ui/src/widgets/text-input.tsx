import { useEffect, useId, useLayoutEffect, useRef, useState } from "preact/hooks";

export interface Suggestion {
  value: string;
  /** Shown faintly beside it. */
  detail?: string;
}

interface Props {
  label: string;
  value: string;
  /** Called on Enter, on leaving the field and on picking a suggestion, if the text has changed. */
  onCommit: (value: string) => void;
  /** Makes the field a combobox. It is asked with "" until the user types. */
  suggest?: (typed: string, signal: AbortSignal) => Suggestion[] | Promise<Suggestion[]>;
  placeholder?: string;
  invalid?: boolean;
  /** Takes the focus when this turns true. */
  focused?: boolean;
  /** Makes the field as wide as its text, and at least this many characters. */
  minWidth?: number;
}

/** The candidates that contain every typed word, those that begin with the text first. */
export function matching(candidates: string[], typed: string): string[] {
  const text = typed.trim().toLowerCase();
  const words = text.split(/\s+/);
  const found = candidates.filter((candidate) => words.every((word) => candidate.toLowerCase().includes(word)));
  const begins = (candidate: string) => Number(candidate.toLowerCase().startsWith(text));
  return found.sort((a, b) => begins(b) - begins(a));
}

const MAX_SUGGESTIONS = 100;

export function TextInput({ label, value, onCommit, suggest, placeholder, invalid, focused, minWidth }: Props) {
  const id = useId();
  const input = useRef<HTMLInputElement>(null);
  const [draft, setDraft] = useState<string>();
  const [open, setOpen] = useState(false);
  const [suggestions, setSuggestions] = useState<Suggestion[]>([]);
  const [active, setActive] = useState(-1);
  const text = draft ?? value;
  const listed = open && suggestions.length > 0;

  useLayoutEffect(() => {
    if (!focused) return;
    input.current?.focus();
    input.current?.select();
  }, [focused]);

  // `suggest` is a new closure on every render.
  useEffect(() => {
    if (!open || !suggest) return setSuggestions([]);
    const request = new AbortController();
    // A field works without suggestions, and a query's own error says more than theirs would.
    Promise.resolve(suggest(draft ?? "", request.signal))
      .catch(() => [])
      .then((found) => request.signal.aborted || setSuggestions(found.slice(0, MAX_SUGGESTIONS)));
    return () => request.abort();
  }, [open, draft]);

  useEffect(() => document.getElementById(`${id}-${active}`)?.scrollIntoView({ block: "nearest" }), [id, active]);

  const commit = (committed: string) => {
    setOpen(false);
    setDraft(undefined);
    setActive(-1);
    if (committed !== value) onCommit(committed);
  };

  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      event.preventDefault();
      setOpen(true);
      setActive(Math.max(Math.min(active + (event.key === "ArrowDown" ? 1 : -1), suggestions.length - 1), -1));
    } else if (event.key === "Enter") {
      commit(suggestions[active]?.value ?? input.current?.value.trim() ?? value);
    } else if (event.key === "Escape") {
      commit(value);
    }
  };

  const comboboxAttributes = suggest && {
    role: "combobox" as const,
    "aria-autocomplete": "list" as const,
    "aria-expanded": listed,
    "aria-controls": id,
    "aria-activedescendant": listed && active >= 0 ? `${id}-${active}` : undefined,
  };
  return (
    <span class="text-input">
      <input
        ref={input}
        type="text"
        value={text}
        placeholder={placeholder}
        style={minWidth ? { width: `${Math.max(text.length + 3, minWidth)}ch` } : undefined}
        aria-label={label}
        aria-invalid={invalid}
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
        onFocus={() => setOpen(true)}
        onClick={() => setOpen(true)}
        onBlur={() => commit(draft?.trim() ?? value)}
        onKeyDown={onKeyDown}
        onInput={(event) => {
          setDraft(event.currentTarget.value);
          setActive(-1);
          setOpen(true);
        }}
        {...comboboxAttributes}
      />
      {listed && (
        // Pressing on the list must not take the focus from the field, which would close it.
        <div class="suggestions" id={id} role="listbox" tabIndex={-1} onMouseDown={(event) => event.preventDefault()}>
          {suggestions.map((suggestion, position) => (
            // biome-ignore lint/a11y/useKeyWithClickEvents: the field handles the keys
            <div
              key={suggestion.value}
              id={`${id}-${position}`}
              role="option"
              tabIndex={-1}
              aria-selected={position === active}
              onClick={() => commit(suggestion.value)}
            >
              <span>{suggestion.value}</span>
              {suggestion.detail && <small>{suggestion.detail}</small>}
            </div>
          ))}
        </div>
      )}
    </span>
  );
}

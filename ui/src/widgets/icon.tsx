/** Strokes on a 16 by 16 grid. */
const PATHS = {
  check: "M3 8.5l3.2 3.2L13 4.5",
  close: "M4 4l8 8M12 4l-8 8",
  copy: "M6 6h7.5v7.5H6zM3.5 10h-1V2.5H10v1",
  dark: "M13.5 9.5A5.8 5.8 0 1 1 6.5 2.5a4.9 4.9 0 0 0 7 7z",
  download: "M8 2.5v8M4.8 7.5L8 10.7l3.2-3.2M3 13.5h10",
  earlier: "M10 3.5L5.5 8l4.5 4.5",
  filter: "M2.5 3.5h11L9.3 8.5v4.7l-2.6-1.3V8.5z",
  later: "M6 3.5L10.5 8 6 12.5",
  light:
    "M8 5.3a2.7 2.7 0 1 0 0 5.4 2.7 2.7 0 0 0 0-5.4M8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7",
  options: "M2.5 5h5M11 5h2.5M2.5 11H5M8.5 11h5M9.3 3.2v3.6M6.7 9.2v3.6",
  plus: "M8 3.5v9M3.5 8h9",
  refresh: "M13.2 9.2A5.3 5.3 0 1 1 12.6 5.3M13 2.3v3.4H9.6",
  split: "M2 8h4l3.5-4H14M6 8l3.5 4H14",
  zoomIn: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.3 10.3L14 14M5.2 7h3.6M7 5.2v3.6",
  zoomOut: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.3 10.3L14 14M5.2 7h3.6",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

interface IconButtonProps {
  icon: IconName;
  label: string;
  onClick: () => void;
  pressed?: boolean;
}

export function IconButton({ icon, label, onClick, pressed }: IconButtonProps) {
  return (
    <button type="button" class="icon-button" aria-label={label} aria-pressed={pressed} title={label} onClick={onClick}>
      <Icon name={icon} />
    </button>
  );
}

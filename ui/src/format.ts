const PREFIXES = ["p", "n", "µ", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_PREFIXES = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/** How often `base` goes into the value's size, within bounds. */
function power(value: number, base: number, least: number, most: number): number {
  const exact = value === 0 ? 0 : Math.log(Math.abs(value)) / Math.log(base);
  return Math.min(Math.max(Math.floor(exact + 1e-12), least), most);
}

function significant(value: number, digits: number): string {
  return String(Number(value.toPrecision(digits)));
}

/** `0.25`, `1.536k`, `20M`. */
export function short(value: number, digits = 4): string {
  const rounded = Number(value.toPrecision(digits));
  const thousands = Math.abs(rounded) < 1e21 ? power(rounded, 1000, 0, 6) : 0;
  return significant(rounded / 1000 ** thousands, digits) + PREFIXES[thousands + 4];
}

export function count(value: number): string {
  return value.toLocaleString("en-US");
}

/** `1 point`, `2,000 points`. */
export function counted(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 || noun.endsWith("s") ? "" : "s"}`;
}

export function bytes(value: number): string {
  return printf(value < 1024 ? "%d B" : "%.1b %BB", value);
}

/** `340 ms`, `2.5 s`, `3 h 20 min`. */
export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${significant(ms / 1000, 2)} s`;
  const minutes = Math.floor(ms / 60_000);
  const hours = Math.floor(minutes / 60);
  if (hours === 0) return `${minutes} min`;
  return hours < 24 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

const CONVERSION = /%[-+ #'\d]*(?:\.(\d*))?([%feEgGhdiscbBtT])/g;

export function isNumberFormat(format: string): boolean {
  return !format.replace(CONVERSION, "").includes("%");
}

/** Applies a `yformat`, as `/q` does. */
export function printf(format: string, value: number): string {
  return format.replace(CONVERSION, (_, precision: string | undefined, conversion: string) => {
    const decimals = Math.min(Number(precision ?? 6), 20);
    const scaled = (by: number) =>
      precision === undefined ? significant(value / by, 6) : (value / by).toFixed(decimals);
    const [thousands, kibi, tens] = [power(value, 1000, -4, 6), power(value, 1024, 0, 6), power(value, 10, -308, 308)];
    const conversions: Record<string, () => string | undefined> = {
      "%": () => "%",
      f: () => value.toFixed(decimals),
      e: () => value.toExponential(decimals),
      E: () => value.toExponential(decimals).toUpperCase(),
      d: () => value.toFixed(0),
      i: () => value.toFixed(0),
      s: () => scaled(1000 ** thousands),
      c: () => PREFIXES[thousands + 4],
      b: () => scaled(1024 ** kibi),
      B: () => BINARY_PREFIXES[kibi],
      t: () => scaled(10 ** tens),
      T: () => String(tens),
    };
    return conversions[conversion]?.() ?? significant(value, Math.max(decimals, 1));
  });
}

/** Orders `web2` before `web10`. */
export const compareNames = new Intl.Collator("en", { numeric: true }).compare;

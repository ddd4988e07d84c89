// OpenTSDB's times, read and written in any time zone.

export const BROWSER_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** In milliseconds since 1970. */
export interface Range {
  start: number;
  end: number;
}

const UNIT_MS: Record<string, number> = { ms: 1, s: 1e3, m: 6e4, h: 36e5, d: 864e5, w: 6048e5, n: 2592e6, y: 31536e6 };
const DATE =
  /^(\d{4})[/-](\d\d?)[/-](\d\d?)(?:[-T ]+(\d\d?):(\d\d)(?::(\d\d)(?:\.(\d{1,3}))?)?)? ?(Z|[+-]\d\d:\d\d)?$/i;

/** Reads `15m`, `1d` and the like. */
export function parseDuration(text: string): number | undefined {
  const [, count, unit = ""] = /^(\d+)(ms|[smhdwny])$/i.exec(text) ?? [];
  return Number(count) * (UNIT_MS[unit.toLowerCase()] ?? 0) || undefined;
}

export function isRelative(text: string): boolean {
  return /^(now|.*-ago)?$/i.test(text);
}

export function isDate(text: string): boolean {
  return DATE.test(text);
}

/** Reads `now`, `2h-ago`, Unix seconds or milliseconds, or a date and time on the zone's clocks. */
export function parseTime(text: string, zone: string, now: number): number | undefined {
  if (isRelative(text)) {
    const ago = text.includes("-") ? parseDuration(text.slice(0, -"-ago".length)) : 0;
    return ago === undefined ? undefined : Math.max(now - ago, 0);
  }
  if (/^\d{1,10}(\.\d{1,3})?$/.test(text)) return Math.round(Number(text) * 1000);
  if (/^\d{1,13}(ms)?$/.test(text)) return Number.parseInt(text, 10);

  const [, year, month = "", day = "", hour = "", minute = "", second = "", fraction = "", offset] =
    DATE.exec(text) ?? [];
  const two = (digits: string) => digits.padStart(2, "0");
  const iso = `${year}-${two(month)}-${two(day)}T${two(hour)}:${two(minute)}:${two(second)}.${fraction.padEnd(3, "0")}`;
  const onClock = Date.parse(`${iso}Z`);
  // Browsers take 30 February for a day in March.
  if (!(onClock >= 0) || new Date(onClock).getUTCDate() !== Number(day)) return undefined;
  if (offset) return Date.parse(iso + offset.toUpperCase()) || undefined;
  // The second guess is right even if the clocks change between the first and the time meant.
  return onClock - offsetMs(onClock - offsetMs(onClock, zone), zone);
}

/** A time as the API reads it. */
export function epochText(ms: number): string {
  return ms % 1000 === 0 ? String(ms / 1000) : `${ms}ms`;
}

const offsetFormats = new Map<string, Intl.DateTimeFormat>();

/** How far the zone's clocks are ahead of UTC. Throws if there is no such zone. */
function offsetMs(ms: number, timeZone: string): number {
  const format = offsetFormats.get(timeZone) ?? new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
  offsetFormats.set(timeZone, format);
  const [, sign, hours, minutes] = /GMT([+-])(\d\d):(\d\d)/.exec(format.format(ms)) ?? [];
  return (sign === "-" ? -1 : 1) * (Number(hours ?? 0) * 60 + Number(minutes ?? 0)) * 60_000;
}

export function isZone(zone: string): boolean {
  try {
    offsetMs(0, zone);
    return true;
  } catch {
    return false;
  }
}

/** `2013-01-01 12:00:00` on the zone's clocks, with milliseconds if there are any. */
export function formatTime(ms: number, zone: string): string {
  return new Date(ms + offsetMs(ms, zone))
    .toISOString()
    .replace("T", " ")
    .replace(/(\.000)?Z/, "");
}

// The URL's hash holds all of the page's state, so every view can be linked to and the back button undoes any change.
import { useEffect, useLayoutEffect, useState } from "preact/hooks";

export function useHash(): string {
  const [hash, setHash] = useState(location.hash);
  useLayoutEffect(() => addEventListener("hashchange", () => setHash(location.hash)), []);
  return hash.slice(1);
}

/** The browser's own event comes a task later, and an edit made before then would start from the old state. */
export function navigate(hash: string) {
  location.hash = hash;
  dispatchEvent(new Event("hashchange"));
}

export function useTitle(title: string) {
  useEffect(() => {
    document.title = `${title} · Tidemark`;
  }, [title]);
}

/** Reads parameters as OpenTSDB's page wrote them: `+` is a plus, and a stray `%`, as in `%.2f`, is itself. */
export function decodeParameters(text: string): URLSearchParams {
  return new URLSearchParams(text.replaceAll("+", "%2B"));
}

/** A parameter's value is `true` if it is a flag, and `false` if it is to be left out. */
export type Parameter = [name: string, value: string | number | boolean];

/** Leaves the punctuation of queries and dates readable. */
export function encodeParameters(parameters: Parameter[]): string {
  const encode = (text: string) => encodeURIComponent(text).replace(/%(?:3A|2C|2F|3D)/g, decodeURIComponent);
  return parameters
    .filter(([, value]) => value !== false)
    .map(([name, value]) => (value === true ? name : `${name}=${encode(String(value))}`))
    .join("&");
}

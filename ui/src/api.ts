// The HTTP API. Paths are relative, so the page also works behind a proxy that mounts it under a prefix.
import { useEffect, useState } from "preact/hooks";
import { encodeParameters, type Parameter } from "./location.ts";

export function apiPath(endpoint: string, ...parameters: Parameter[]): string {
  return `api/${endpoint}?${encodeParameters(parameters)}`;
}

/** Rejects with a message that can be shown as it is. */
export async function get<T>(path: string, signal?: AbortSignal): Promise<T> {
  const reply = await fetch(path, { signal }).catch(() => {
    throw new Error("Cannot reach the server.");
  });
  if (reply.ok) return reply.json();
  const body = await reply.json().catch(() => undefined);
  throw new Error(body?.error?.message ?? `The server answered ${reply.status} ${reply.statusText}.`);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

interface Fetched<T> {
  data?: T;
  error?: string;
}

/** The reply for a path, fetched again `everyMs` after each arrives. The last one stays until the next is here. */
export function useApi<T>(path: string | undefined, everyMs?: number): Fetched<T> {
  const [fetched, setFetched] = useState<Fetched<T>>({});
  useEffect(() => {
    if (path === undefined) return setFetched({});
    const request = new AbortController();
    let timer: ReturnType<typeof setTimeout>;
    const load = async () => {
      const next = await get<T>(path, request.signal).then(
        (data) => ({ data }),
        (error) => ({ error: messageOf(error) }),
      );
      if (request.signal.aborted) return;
      setFetched(next);
      if (everyMs) timer = setTimeout(load, everyMs);
    };
    load();
    return () => {
      request.abort();
      clearTimeout(timer);
    };
  }, [path, everyMs]);
  return fetched;
}

export interface Annotation {
  tsuid?: string;
  startTime: number;
  endTime?: number;
  description?: string;
  notes?: string;
}

/** One element of the reply of `/api/query?arrays&ms`. */
export interface QueryResult {
  metric: string;
  tags: Record<string, string>;
  aggregateTags: string[];
  dps: [ms: number, value: number | "NaN" | null][];
  annotations?: Annotation[];
  globalAnnotations?: Annotation[];
}

/** The reply of `/api/cardinality/tags`. */
export interface MetricTags {
  metric: string;
  series: number;
  tags: { key: string; series: number; values: number; top: { value: string; series: number }[] }[];
}

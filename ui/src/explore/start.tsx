// What the explorer shows before there is a query: the metrics to pick from, or how to send a first point.
import { useEffect, useState } from "preact/hooks";
import { useApi } from "../api.ts";
import { count, counted } from "../format.ts";
import { CopyButton, ErrorText } from "../widgets/controls.tsx";
import { absoluteUrl, shellWord } from "./export.ts";
import { MAX_METRICS, metricsPath } from "./suggest.ts";

const MAX_FAMILIES = 60;
const MAX_FAMILY_MEMBERS = 10;

export function Start({ link }: { link: (metric: string) => string }) {
  const [waiting, setWaiting] = useState(false);
  const { data: metrics, error } = useApi<string[]>(metricsPath(), waiting ? 1000 : undefined);
  const first = metrics?.[0];
  const firstGraph = first && link(first);
  useEffect(() => {
    if (metrics?.length === 0) setWaiting(true);
    if (waiting && firstGraph) location.hash = `${firstGraph}&autoreload=5`;
  }, [metrics, waiting, firstGraph]);

  if (error) return <ErrorText message={error} />;
  if (!metrics) return null;
  return metrics.length === 0 || waiting ? <FirstPoint /> : <Metrics metrics={metrics} link={link} />;
}

function Metrics({ metrics, link }: { metrics: string[]; link: (metric: string) => string }) {
  const [opened, setOpened] = useState<string[]>([]);
  const families = new Map<string, string[]>();
  for (const metric of metrics) {
    const family = metric.split(/[./_]/, 1)[0] || metric;
    families
      .set(family, families.get(family) ?? [])
      .get(family)
      ?.push(metric);
  }
  const partial = metrics.length === MAX_METRICS || families.size > MAX_FAMILIES;
  return (
    <section class="card padded" aria-label="Metrics">
      <h2>Pick a metric</h2>
      <p class="hint">
        {partial
          ? "These are the first few. Search above for the rest."
          : `This database has ${counted(metrics.length, "metric")}.`}
      </p>
      <div class="families">
        {[...families].slice(0, MAX_FAMILIES).map(([family, members]) => {
          const listed = opened.includes(family) ? members : members.slice(0, MAX_FAMILY_MEMBERS);
          return (
            <div key={family}>
              <h3>{family}</h3>
              {listed.map((metric) => (
                <a key={metric} href={link(metric)}>
                  {metric}
                </a>
              ))}
              {members.length > listed.length && (
                <button type="button" class="quiet" onClick={() => setOpened([...opened, family])}>
                  {count(members.length - listed.length)} more
                </button>
              )}
            </div>
          );
        })}
      </div>
    </section>
  );
}

function FirstPoint() {
  const point = `{"metric":"room.temperature","timestamp":'"$(date +%s)"',"value":21.5,"tags":{"room":"lab"}}`;
  const host = location.hostname.replace(/^\[|\]$/g, "");
  const ways = [
    ["Over HTTP", `curl ${shellWord(absoluteUrl("api/put"))} \\\n  -d '${point}'`],
    [
      "As a line, like tcollector, collectd and Telegraf",
      `echo "put room.temperature $(date +%s) 21.5 room=lab" | nc -w1 ${host} ${location.port || 4242}`,
    ],
    ["Or look around a made-up fleet first", "tsdb tsd --demo --port 4243"],
  ] as const;
  return (
    <section class="card padded first-point">
      <h2>Send your first point</h2>
      <p class="hint">This database is empty. Paste one of these into a terminal.</p>
      {ways.map(([heading, command]) => (
        <div key={heading}>
          <h3>{heading}</h3>
          <div class="command">
            <pre>{command}</pre>
            <CopyButton label="Copy" text={() => command} />
          </div>
        </div>
      ))}
      <p class="waiting" role="status">
        Waiting for a point. Its graph will open here.
      </p>
    </section>
  );
}

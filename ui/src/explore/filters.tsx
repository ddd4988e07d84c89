import { useState } from "preact/hooks";
import type { QueryResult } from "../api.ts";
import { compareNames } from "../format.ts";
import { ErrorText, Select } from "../widgets/controls.tsx";
import { Icon, IconButton } from "../widgets/icon.tsx";
import { TextInput } from "../widgets/text-input.tsx";
import { type Filter, type Query, splitBy } from "./query.ts";
import { suggestKeys, suggestValues } from "./suggest.ts";

const TYPES: [string, string][] = [
  ["", "is"],
  ["not_literal_or", "is not"],
  ["regexp", "matches"],
  ["iliteral_or", "is, in any case"],
  ["not_iliteral_or", "is not, in any case"],
  ["wildcard", "fits"],
];

interface Props {
  query: Query;
  results: QueryResult[];
  errorOf: (position: number) => string | undefined;
  onChange: (changes: Partial<Query>) => void;
}

/** A query's tag filters, a field to add one, and a button for each tag that its results add up. */
export function Filters({ query, results, errorOf, onChange }: Props) {
  const { metric, filters } = query;
  const [added, setAdded] = useState<string>();
  const aggregated = [...new Set(results.flatMap((result) => result.aggregateTags))].sort(compareNames);
  const edit = (position: number, changes: Partial<Filter>) =>
    onChange({ filters: filters.map((filter, at) => (at === position ? { ...filter, ...changes } : filter)) });
  const add = (key: string) => {
    setAdded(key);
    onChange({ filters: [...filters, { key, type: "", value: "*", group: false }] });
  };

  return (
    <div class="filters">
      {filters.map(({ key, type, value, group }, position) => (
        <fieldset
          key={`${key} ${filters.slice(0, position).filter((other) => other.key === key).length}`}
          aria-label={`Filter on ${key}`}
        >
          <div class="filter" data-invalid={errorOf(position) && ""}>
            <b>{key}</b>
            <Select
              label={`Kind of filter on ${key}`}
              value={type}
              options={TYPES}
              onChange={(type) => edit(position, { type, value: type === "regexp" && value === "*" ? ".*" : value })}
            />
            <TextInput
              label={`Value of ${key}`}
              value={value}
              minWidth={4}
              invalid={!!errorOf(position)}
              focused={key === added && position === filters.length - 1 && value === "*"}
              suggest={(typed, signal) => suggestValues(metric, filters, key, typed, signal)}
              onCommit={(value) => edit(position, value ? { value } : { type: "", value: "*" })}
            />
            <IconButton
              icon="split"
              label={`A line for each ${key}`}
              pressed={group}
              onClick={() => edit(position, { group: !group })}
            />
            <IconButton
              icon="close"
              label={`Remove the filter on ${key}`}
              onClick={() => onChange({ filters: filters.toSpliced(position, 1) })}
            />
          </div>
          <ErrorText message={errorOf(position)} />
        </fieldset>
      ))}
      <span class="add-filter">
        <TextInput
          label="Add a filter on a tag"
          value=""
          placeholder="+ Filter by tag"
          suggest={(typed, signal) => suggestKeys(metric, typed, signal)}
          onCommit={add}
        />
      </span>
      {aggregated.length > 0 && <span class="caption">Split by</span>}
      {aggregated.map((key) => (
        <button
          key={key}
          type="button"
          class="chip"
          aria-label={`Split by ${key}`}
          onClick={() => onChange(splitBy(query, key))}
        >
          <Icon name="split" />
          {key}
        </button>
      ))}
    </div>
  );
}

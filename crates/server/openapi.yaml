openapi: 3.1.0
info:
  title: Tidemark
  version: "1"
  summary: OpenTSDB's HTTP API, and a few routes of Tidemark's own.
  description: |
    Paths are read in any letter case, with or without a final slash, and `/api/v1/x` is `/api/x`. A body is read as JSON
    whatever its `Content-Type`, and may be compressed with gzip or deflate. A flag in the query string is on whenever
    it is present. On a GET, `method_override` stands for another method. Annotations, metadata, trees and search also
    take each member of a body as a parameter, such as `display_name` for `displayName`.

    The examples work one after another, on a daemon that has rollups and histograms turned on.
  license: {name: MIT OR Apache-2.0, identifier: MIT OR Apache-2.0}
servers:
  - url: /
security: [{}, {password: []}, {token: []}]
tags:
  - {name: Writes}
  - {name: Queries}
  - {name: Names}
  - {name: Annotations}
  - {name: Metadata}
  - {name: Trees}
  - {name: Daemon}
  - {name: Pages}

paths:
  /api/put:
    post:
      tags: [Writes]
      summary: Store points
      description: Points succeed or fail one by one. Those that a reply counts as stored are on disk.
      parameters: &put-parameters
        - {name: summary, in: query, description: Answer with counts., schema: {type: string}}
        - {name: details, in: query, description: Answer with counts and each refusal., schema: {type: string}, example: ""}
        - {name: sync, in: query, description: Every write is synchronous; this turns on `sync_timeout`., schema: {type: string}}
        - {name: sync_timeout, in: query, description: Milliseconds to wait for storage., schema: {type: integer}}
      requestBody:
        content:
          application/json:
            schema: {oneOf: [{$ref: "#/components/schemas/Point"}, {type: array, items: {$ref: "#/components/schemas/Point"}}]}
            example:
              - {metric: sys.cpu, timestamp: 1704067200, value: 42, tags: {host: web1}}
              - {metric: sys.cpu, timestamp: 1704067260, value: 43.5, tags: {host: web1}}
      responses: &put-responses
        "200": {description: All were stored., content: {application/json: {schema: {$ref: "#/components/schemas/PutSummary"}}}}
        "204": {description: "All were stored, and no summary was asked for."}
        "400":
          description: Some were refused, or the body could not be read.
          content:
            application/json:
              schema: {anyOf: [{$ref: "#/components/schemas/PutSummary"}, {$ref: "#/components/schemas/Error"}]}
        default: {$ref: "#/components/responses/Error"}
  /api/rollup:
    post:
      tags: [Writes]
      summary: Store rollups and pre-aggregates
      parameters: *put-parameters
      requestBody:
        content:
          application/json:
            schema: {oneOf: [{$ref: "#/components/schemas/Rollup"}, {type: array, items: {$ref: "#/components/schemas/Rollup"}}]}
            example: {metric: sys.cpu, timestamp: 1704067200, value: 90, tags: {host: web1}, interval: 1h, aggregator: SUM}
      responses: *put-responses
  /api/histogram:
    post:
      tags: [Writes]
      summary: Store histograms
      parameters: *put-parameters
      requestBody:
        content:
          application/json:
            schema: {oneOf: [{$ref: "#/components/schemas/Histogram"}, {type: array, items: {$ref: "#/components/schemas/Histogram"}}]}
            example: {metric: web.latency, timestamp: 1704067200, tags: {host: web1}, buckets: {"0,10": 7, "10,50": 2}, overflow: 1}
      responses: *put-responses

  /api/query:
    get:
      tags: [Queries]
      summary: Query points
      parameters: &query-parameters
        - {$ref: "#/components/parameters/start"}
        - {$ref: "#/components/parameters/end"}
        - {$ref: "#/components/parameters/m"}
        - {name: tsuid, in: query, description: "A sub-query by TSUIDs, such as `sum:000001000001000001`. May repeat.", schema: {type: string}}
        - {name: timezone, in: query, description: The zone of dates and calendar intervals., schema: {type: string}}
        - {name: ms, in: query, description: Give times in milliseconds., schema: {type: string}}
        - {name: arrays, in: query, description: Give points as pairs., schema: {type: string}}
        - {name: no_annotations, in: query, schema: {type: string}}
        - {name: global_annotations, in: query, schema: {type: string}, example: ""}
        - {name: show_tsuids, in: query, schema: {type: string}, example: ""}
        - {name: show_query, in: query, schema: {type: string}}
        - {name: show_stats, in: query, schema: {type: string}}
        - {name: show_summary, in: query, schema: {type: string}}
      responses: &query-responses
        "200": {description: One result for each group., content: {application/json: {schema: {$ref: "#/components/schemas/Results"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      tags: [Queries]
      summary: Query points
      parameters:
        - {name: arrays, in: query, description: Give points as pairs., schema: {type: string}, example: ""}
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Query"}
            example:
              start: 1704067200
              end: 2024/01/01-01:00:00
              timezone: UTC
              showQuery: true
              showSummary: true
              queries:
                - aggregator: sum
                  metric: sys.cpu
                  downsample: 1m-avg-nan
                  rate: true
                  rateOptions: {counter: true, counterMax: 100}
                  filters: [{type: wildcard, tagk: host, filter: web*, groupBy: true}]
                - {aggregator: sum, metric: web.latency, percentiles: [50, 99], showHistogramBuckets: true}
      responses: *query-responses
    delete:
      tags: [Queries]
      summary: Delete the points that a query selects
      description: Needs `tsd.http.query.allow_delete`. Answers as the query would have.
      parameters: *query-parameters
      responses: *query-responses
  /api/query/last:
    get:
      tags: [Queries]
      summary: The newest point of series
      parameters:
        - {name: timeseries, in: query, description: A metric with some tags. May repeat., schema: {type: string}, example: "sys.cpu{host=web1}"}
        - {name: tsuids, in: query, description: TSUIDs with commas between. May repeat., schema: {type: string}}
        - {name: back_scan, in: query, description: Look only this many hours before the current one., schema: {type: integer}}
        - {name: resolve, in: query, description: Add each series' names., schema: {type: string}, example: ""}
      responses: &last-responses
        "200":
          description: Series with no point are left out.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/LastPoint"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      tags: [Queries]
      summary: The newest point of series
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [queries]
              additionalProperties: false
              properties:
                resolveNames: {type: boolean}
                backScan: {type: integer}
                queries:
                  type: array
                  items:
                    type: object
                    properties:
                      metric: {type: string}
                      tags: {$ref: "#/components/schemas/Strings"}
                      tsuids: {$ref: "#/components/schemas/List"}
            example: {queries: [{metric: sys.cpu, tags: {host: web1}}, {tsuids: ["000001000001000001"]}], backScan: 0}
      responses: *last-responses
  /api/query/exp:
    post:
      tags: [Queries]
      summary: Compute expressions over queries
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ExpressionQuery"}
            example:
              time: {start: "1704067200", end: "1704070800", aggregator: sum, downsampler: {interval: 1m, aggregator: avg}}
              filters: [{id: web, tags: [{type: wildcard, tagk: host, filter: web*, groupBy: true}]}]
              metrics: [{id: a, metric: sys.cpu, filter: web, fillPolicy: {policy: zero}}]
              expressions: [{id: idle, expr: 100 - a, join: {operator: union}}]
              outputs: [{id: idle, alias: Idle time}]
      responses:
        "200": {description: One table for each output., content: {application/json: {schema: {$ref: "#/components/schemas/ExpressionResults"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/query/gexp:
    get: &gexp
      tags: [Queries]
      summary: Apply Graphite-style functions to queries
      parameters:
        - {$ref: "#/components/parameters/start"}
        - {$ref: "#/components/parameters/end"}
        - {name: exp, in: query, required: true, description: May repeat., schema: {type: string}, example: "scale(movingAverage(sum:sys.cpu,2),10)"}
      responses: *query-responses
    post: *gexp

  /api/suggest:
    get: &suggest
      tags: [Names]
      summary: Names that begin with a prefix, in byte order
      parameters:
        - {name: type, in: query, required: true, schema: {enum: [metrics, tagk, tagv]}, example: metrics}
        - {name: q, in: query, description: The prefix. Letter case counts., schema: {type: string}, example: sys}
        - {name: max, in: query, schema: {type: integer, default: 25}, example: 10}
      responses: &list-responses
        "200": {description: The names., content: {application/json: {schema: {$ref: "#/components/schemas/List"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      tags: [Names]
      summary: Names that begin with a prefix, in byte order
      requestBody:
        content:
          application/json:
            schema: {type: object, required: [type], properties: {type: {enum: [metrics, tagk, tagv]}, q: {type: string}, max: {type: integer}}}
            example: {type: tagv, q: web, max: 10}
      responses: *list-responses
  /api/search/lookup:
    get:
      tags: [Names]
      summary: The series that match a pattern
      parameters:
        - {name: m, in: query, required: true, description: "`metric{key=value,key=*,*=value}`", schema: {type: string}, example: "sys.cpu{host=*}"}
        - {$ref: "#/components/parameters/limit"}
      responses: &lookup-responses
        "200": {description: The series., content: {application/json: {schema: {$ref: "#/components/schemas/Lookup"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      tags: [Names]
      summary: The series that match a pattern
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties: {metric: {type: string}, tags: {$ref: "#/components/schemas/TagPatterns"}, limit: {type: integer}}
            example: {metric: sys.cpu, tags: [{key: host, value: web1}], limit: 100}
      responses: *lookup-responses
  /api/uid/assign:
    get:
      tags: [Names]
      summary: Give UIDs to new names
      parameters:
        - {name: metric, in: query, description: Names with commas between., schema: {type: string}, example: "sys.mem,sys.disk"}
        - {name: tagk, in: query, schema: {type: string}}
        - {name: tagv, in: query, schema: {type: string}}
      responses: &assign-responses
        "200": {description: All got UIDs., content: {application/json: {schema: {$ref: "#/components/schemas/Assignments"}}}}
        "400":
          description: Some did not. The others keep theirs.
          content:
            application/json:
              schema: {anyOf: [{$ref: "#/components/schemas/Assignments"}, {$ref: "#/components/schemas/Error"}]}
        default: {$ref: "#/components/responses/Error"}
    post:
      tags: [Names]
      summary: Give UIDs to new names
      requestBody:
        content:
          application/json:
            schema: {type: object, propertyNames: {enum: [metric, tagk, tagv]}, additionalProperties: {$ref: "#/components/schemas/List"}}
            example: {tagk: [rack], tagv: [r1, r2]}
      responses: *assign-responses
  /api/uid/rename:
    get:
      tags: [Names]
      summary: Give a name's UID, and so its points, to a new name
      parameters:
        - {name: metric, in: query, description: The old name. Give one of the three kinds., schema: {type: string}, example: sys.mem}
        - {name: tagk, in: query, schema: {type: string}}
        - {name: tagv, in: query, schema: {type: string}}
        - {name: name, in: query, required: true, description: The new name., schema: {type: string}, example: sys.memory}
      responses: &rename-responses
        "200": {description: Renamed., content: {application/json: {schema: {$ref: "#/components/schemas/Renaming"}}}}
        "400":
          description: Not renamed.
          content:
            application/json:
              schema: {anyOf: [{$ref: "#/components/schemas/Renaming"}, {$ref: "#/components/schemas/Error"}]}
        default: {$ref: "#/components/responses/Error"}
    post:
      tags: [Names]
      summary: Give a name's UID, and so its points, to a new name
      requestBody:
        content:
          application/json:
            schema: {type: object, required: [name], propertyNames: {enum: [metric, tagk, tagv, name]}, additionalProperties: {type: string}}
            example: {tagv: r2, name: r3}
      responses: *rename-responses

  /api/annotation:
    post: &store-annotation
      tags: [Annotations]
      summary: Create an annotation, or change the given members of one
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Annotation"}
            example: {startTime: 1704067230, tsuid: "000001000001000001", description: Deploy, custom: {build: "7"}}
      responses: &annotation-responses
        "200": {description: The annotation., content: {application/json: {schema: {$ref: "#/components/schemas/Annotation"}}}}
        "304": {$ref: "#/components/responses/Unchanged"}
        default: {$ref: "#/components/responses/Error"}
    put: {<<: *store-annotation, summary: Create or replace an annotation}
    get:
      tags: [Annotations]
      summary: Read an annotation
      parameters: &annotation-identity
        - {name: start_time, in: query, required: true, schema: {type: string}, example: "1704067230"}
        - {name: tsuid, in: query, description: Leave it out for a global annotation., schema: {type: string}, example: "000001000001000001"}
      responses: *annotation-responses
    delete:
      tags: [Annotations]
      summary: Delete an annotation, if it exists
      parameters: *annotation-identity
      responses: &done-responses
        "204": {description: Done.}
        default: {$ref: "#/components/responses/Error"}
  /api/annotation/bulk:
    post: &store-annotations
      tags: [Annotations]
      summary: Create or change several annotations
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Annotations"}
            example: [{startTime: 1704067240, endTime: 1704067300, description: Network outage}]
      responses: &annotations-responses
        "200": {description: The annotations., content: {application/json: {schema: {$ref: "#/components/schemas/Annotations"}}}}
        default: {$ref: "#/components/responses/Error"}
    put: {<<: *store-annotations, summary: Create or replace several annotations}
    delete:
      tags: [Annotations]
      summary: Delete the annotations that start in a stretch of time
      parameters:
        - {name: start_time, in: query, required: true, schema: {type: string}, example: "1704067200"}
        - {name: end_time, in: query, schema: {type: string, default: now}}
        - {name: tsuids, in: query, description: TSUIDs with commas between., schema: {type: string}}
        - {name: global, in: query, description: Delete global annotations too., schema: {type: string}, example: ""}
      responses:
        "200":
          description: The request, with its times in milliseconds, and a count.
          content:
            application/json:
              schema:
                type: object
                required: [tsuids, global, startTime, endTime, totalDeleted]
                properties:
                  tsuids: {type: [array, "null"], items: {type: string}}
                  global: {type: boolean}
                  startTime: {type: integer}
                  endTime: {type: integer}
                  totalDeleted: {type: integer}
        default: {$ref: "#/components/responses/Error"}
  /api/annotations:
    post: *store-annotation
    put: {<<: *store-annotation, summary: Create or replace an annotation}
    get:
      tags: [Annotations]
      summary: The global annotations that start and end in a stretch of time
      parameters:
        - {name: start_time, in: query, required: true, schema: {type: string}, example: 2024/01/01}
        - {name: end_time, in: query, schema: {type: string}, example: now}
      responses: *annotations-responses
    delete: {tags: [Annotations], summary: "Delete an annotation, if it exists", parameters: *annotation-identity, responses: *done-responses}

  /api/uid/uidmeta:
    post: &store-uid-meta
      tags: [Metadata]
      summary: Change the given members of a name's metadata
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/UidMeta"}
            example: {uid: "000001", type: METRIC, displayName: CPU, custom: {owner: ops}}
      responses: &uid-meta-responses
        "200": {description: The metadata., content: {application/json: {schema: {$ref: "#/components/schemas/UidMeta"}}}}
        "304": {$ref: "#/components/responses/Unchanged"}
        default: {$ref: "#/components/responses/Error"}
    put: {<<: *store-uid-meta, summary: Replace a name's metadata}
    get:
      tags: [Metadata]
      summary: Read a name's metadata
      parameters: &uid-identity
        - {name: uid, in: query, required: true, schema: {type: string}, example: "000001"}
        - {name: type, in: query, required: true, schema: {enum: [metric, tagk, tagv]}, example: metric}
      responses: *uid-meta-responses
    delete: {tags: [Metadata], summary: Delete a name's metadata, parameters: *uid-identity, responses: *done-responses}
  /api/uid/tsmeta:
    post: &store-series-meta
      tags: [Metadata]
      summary: Change the given members of a series' metadata
      parameters:
        - {name: m, in: query, description: "The series in full, in place of `tsuid`.", schema: {type: string}, example: "sys.cpu{host=web1}"}
        - {name: create, in: query, description: Create the record if there is none., schema: {type: boolean}, example: true}
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/SeriesMeta"}
            example: {units: percent, dataType: gauge, max: 100, retention: 30}
      responses:
        "200": {description: The metadata., content: {application/json: {schema: {$ref: "#/components/schemas/SeriesMeta"}}}}
        "304": {$ref: "#/components/responses/Unchanged"}
        default: {$ref: "#/components/responses/Error"}
    put: {<<: *store-series-meta, summary: Replace a series' metadata}
    get:
      tags: [Metadata]
      summary: Read the metadata of series
      parameters:
        - {name: tsuid, in: query, description: One series., schema: {type: string}}
        - {name: m, in: query, description: "Or a pattern, for a list.", schema: {type: string}, example: sys.cpu}
      responses:
        "200":
          description: The metadata.
          content:
            application/json:
              schema: {oneOf: [{$ref: "#/components/schemas/SeriesMeta"}, {type: array, items: {$ref: "#/components/schemas/SeriesMeta"}}]}
        default: {$ref: "#/components/responses/Error"}
    delete:
      tags: [Metadata]
      summary: Delete a series' metadata
      parameters:
        - {name: tsuid, in: query, required: true, schema: {type: string}, example: "000001000001000001"}
      responses: *done-responses
  /api/search/{type}:
    parameters:
      - {name: type, in: path, required: true, schema: {enum: [uidmeta, tsmeta, tsmeta_summary, tsuids, annotation]}, example: tsmeta}
    get:
      tags: [Metadata]
      summary: Search metadata or annotations
      parameters:
        - {name: query, in: query, required: true, schema: {type: string}, example: "units:percent AND host:web*"}
        - {$ref: "#/components/parameters/limit"}
        - {name: start_index, in: query, schema: {type: integer, default: 0}, example: 0}
      responses: &search-responses
        "200": {description: One page of matches., content: {application/json: {schema: {$ref: "#/components/schemas/Search"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      tags: [Metadata]
      summary: Search metadata or annotations
      requestBody:
        content:
          application/json:
            schema: {type: object, required: [query], properties: {query: {type: string}, limit: {type: integer}, startIndex: {type: integer}}}
            example: {query: cpu OR NOT "disk io", limit: 10, startIndex: 0}
      responses: *search-responses

  /api/tree:
    post:
      tags: [Trees]
      summary: Create a tree, or with `treeId` change the given members of one
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Tree"}
            example: {name: By host, enabled: true}
      responses: &tree-responses
        "200": {description: The tree., content: {application/json: {schema: {$ref: "#/components/schemas/Tree"}}}}
        "304": {$ref: "#/components/responses/Unchanged"}
        default: {$ref: "#/components/responses/Error"}
    put:
      tags: [Trees]
      summary: Create a tree, or with `treeId` replace its definition
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Tree"}
            example: {treeId: 1, name: By host, enabled: true, strictMatch: true, storeFailures: true}
      responses: *tree-responses
    get:
      tags: [Trees]
      summary: Read a tree, or all of them
      parameters:
        - {name: treeid, in: query, schema: {type: integer}, example: 1}
      responses:
        "200":
          description: The tree, or without `treeid` a list.
          content:
            application/json:
              schema: {oneOf: [{$ref: "#/components/schemas/Tree"}, {type: array, items: {$ref: "#/components/schemas/Tree"}}]}
        default: {$ref: "#/components/responses/Error"}
    delete:
      tags: [Trees]
      summary: Empty a tree
      parameters:
        - {$ref: "#/components/parameters/treeid"}
        - {name: definition, in: query, description: Delete the tree and its rules too., schema: {type: boolean}, example: false}
      responses: *done-responses
  /api/tree/rules:
    post: &store-rules
      tags: [Trees]
      summary: Create or change several rules of one tree
      requestBody:
        content:
          application/json:
            schema: {type: array, items: {$ref: "#/components/schemas/Rule"}}
            example: [{treeId: 1, level: 1, order: 0, type: METRIC, separator: "\\."}]
      responses: *done-responses
    put: {<<: *store-rules, summary: Replace all rules of a tree}
    delete: {tags: [Trees], summary: Delete all rules of a tree, parameters: [{$ref: "#/components/parameters/treeid"}], responses: *done-responses}
  /api/tree/rule:
    post: &store-rule
      tags: [Trees]
      summary: Create a rule, or change the given members of one
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Rule"}
            example: {treeId: 1, level: 0, order: 0, type: TAGK, field: host, regex: "^([a-z]+)", displayFormat: "{value} hosts"}
      responses: &rule-responses
        "200": {description: The rule., content: {application/json: {schema: {$ref: "#/components/schemas/Rule"}}}}
        "304": {$ref: "#/components/responses/Unchanged"}
        default: {$ref: "#/components/responses/Error"}
    put: {<<: *store-rule, summary: Create or replace a rule}
    get:
      tags: [Trees]
      summary: Read a rule
      parameters: &rule-identity
        - {$ref: "#/components/parameters/treeid"}
        - {name: level, in: query, required: true, schema: {type: integer}, example: 0}
        - {name: order, in: query, required: true, schema: {type: integer}, example: 0}
      responses: *rule-responses
    delete: {tags: [Trees], summary: Delete a rule, parameters: *rule-identity, responses: *done-responses}
  /api/tree/test:
    get:
      tags: [Trees]
      summary: Where a tree would put series. Nothing is stored
      parameters: &tree-series
        - {$ref: "#/components/parameters/treeid"}
        - {name: tsuids, in: query, description: TSUIDs with commas between., schema: {type: string}, example: "000001000001000001"}
      responses: &test-responses
        "200":
          description: A trial for each TSUID.
          content: {application/json: {schema: {type: object, additionalProperties: {$ref: "#/components/schemas/Trial"}}}}
        default: {$ref: "#/components/responses/Error"}
    post: &test-tree
      tags: [Trees]
      summary: Where a tree would put series. Nothing is stored
      requestBody: &tree-series-body
        content:
          application/json:
            schema: {type: object, required: [treeId], properties: {treeId: {type: integer}, tsuids: {$ref: "#/components/schemas/List"}}}
            example: {treeId: 1, tsuids: ["000001000001000001"]}
      responses: *test-responses
    put: *test-tree
  /api/tree/branch:
    get:
      tags: [Trees]
      summary: Read a branch, with its leaves and the branches directly below it
      parameters:
        - {name: treeid, in: query, description: For the root., schema: {type: integer}, example: 1}
        - {name: branch, in: query, description: A `branchId`., schema: {type: string}}
      responses:
        "200": {description: The branch., content: {application/json: {schema: {$ref: "#/components/schemas/Branch"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/tree/collisions:
    get:
      tags: [Trees]
      summary: Series that found their leaf taken, each with the TSUID that has it
      parameters: *tree-series
      responses: &strings-responses
        "200": {description: Text by key., content: {application/json: {schema: {$ref: "#/components/schemas/Strings"}}}}
        default: {$ref: "#/components/responses/Error"}
    post: &collisions {tags: [Trees], summary: Series that found their leaf taken, requestBody: *tree-series-body, responses: *strings-responses}
    put: *collisions
  /api/tree/notmatched:
    get: {tags: [Trees], summary: "Series that the rules left out, each with the reason", parameters: *tree-series, responses: *strings-responses}
    post: &not-matched {tags: [Trees], summary: Series that the rules left out, requestBody: *tree-series-body, responses: *strings-responses}
    put: *not-matched

  /api/version:
    get: &version
      tags: [Daemon]
      summary: Tidemark's version, and the version of OpenTSDB whose API this is
      responses: *strings-responses
    post: *version
  /api/config:
    get: &config {tags: [Daemon], summary: The settings in force. Secrets are masked, responses: *strings-responses}
    post: *config
  /api/config/filters:
    get: &filters
      tags: [Daemon]
      summary: The types of tag filter
      responses:
        "200":
          description: Each type by name.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: {$ref: "#/components/schemas/Strings", required: [description, examples]}
        default: {$ref: "#/components/responses/Error"}
    post: *filters
  /api/aggregators:
    get: &aggregators {tags: [Daemon], summary: The names of the aggregators, responses: *list-responses}
    post: *aggregators
  /api/serializers:
    get: &serializers
      tags: [Daemon]
      summary: The formats of requests and replies, of which JSON is the only one
      responses:
        "200":
          description: The formats.
          content: {application/json: {schema: {type: array, items: {type: object, required: [serializer, parsers, formatters]}}}}
        default: {$ref: "#/components/responses/Error"}
    post: *serializers
  /api/openapi.yaml:
    get:
      tags: [Daemon]
      summary: This description
      responses:
        "200": {description: OpenAPI 3.1., content: {application/yaml: {}}}
        default: {$ref: "#/components/responses/Error"}
  /api/dropcaches:
    get: &drop-caches {tags: [Daemon], summary: Forget cached names, responses: *strings-responses}
    post: *drop-caches
    delete: *drop-caches
  /api/stats:
    get: &statistics
      tags: [Daemon]
      summary: Counters and gauges, under OpenTSDB's names
      responses:
        "200":
          description: Each as a point, whose value is text.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Point"}}}}
        default: {$ref: "#/components/responses/Error"}
    post: *statistics
  /api/stats/jvm:
    get: &process
      tags: [Daemon]
      summary: The process's load, uptime and memory
      responses:
        "200": {description: The readings., content: {application/json: {schema: {type: object, required: [os, runtime, memory]}}}}
        default: {$ref: "#/components/responses/Error"}
    post: *process
  /api/stats/threads:
    get: &threads
      tags: [Daemon]
      summary: The process's threads
      responses:
        "200":
          description: The threads.
          content: {application/json: {schema: {type: array, items: {type: object, required: [threadID, name, state]}}}}
        default: {$ref: "#/components/responses/Error"}
    post: *threads
  /api/stats/region_clients:
    get: &region-clients
      tags: [Daemon]
      summary: Counters for each HBase region server
      responses:
        "200":
          description: Empty on the embedded store.
          content: {application/json: {schema: {type: array, items: {type: object, required: [endpoint]}}}}
        default: {$ref: "#/components/responses/Error"}
    post: *region-clients
  /api/stats/refusals:
    get: &refusals
      tags: [Daemon]
      summary: The points that were refused most recently
      responses:
        "200": {description: The refusals., content: {application/json: {schema: {$ref: "#/components/schemas/Refusals"}}}}
        default: {$ref: "#/components/responses/Error"}
    post: *refusals
  /api/stats/query:
    get: &queries
      tags: [Daemon]
      summary: Running, recent and slow queries
      responses:
        "200":
          description: The queries.
          content:
            application/json:
              schema: {type: object, required: [running, completed, slow], additionalProperties: {$ref: "#/components/schemas/QueryRecords"}}
        default: {$ref: "#/components/responses/Error"}
    post: *queries
  /api/stats/query/{id}:
    delete:
      tags: [Daemon]
      summary: Cancel a running query
      parameters: [{name: id, in: path, required: true, schema: {type: integer}, example: 1}]
      responses: *done-responses
  /health:
    get:
      tags: [Daemon]
      summary: Whether the process is serving
      security: []
      responses: &text-responses
        "200": {description: Text., content: {text/plain: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/PlainError"}
  /ready:
    get: {tags: [Daemon], summary: Whether storage answers and takes writes, security: [], responses: *text-responses}
  /metrics:
    get: {tags: [Daemon], summary: The statistics in Prometheus's text format, responses: *text-responses}
  /stats:
    get: &plain-statistics
      tags: [Daemon]
      summary: The statistics as telnet gives them
      parameters: [{$ref: "#/components/parameters/json"}]
      responses: &older-responses
        "200":
          description: Text, or JSON.
          content: {text/plain: {schema: {type: string}}, application/json: {schema: {type: [array, object]}}}
        default: {$ref: "#/components/responses/PlainError"}
    post: *plain-statistics
  /version:
    get: &plain-version {tags: [Daemon], summary: The version as telnet gives it, parameters: [{$ref: "#/components/parameters/json"}], responses: *older-responses}
    post: *plain-version
  /suggest:
    get: &plain-suggest {<<: *suggest, summary: The older form of `/api/suggest`, responses: *older-responses}
    post: *plain-suggest
  /aggregators:
    get: &plain-aggregators {tags: [Daemon], summary: The older form of `/api/aggregators`, responses: *older-responses}
    post: *plain-aggregators
  /dropcaches:
    get: &plain-drop-caches {tags: [Daemon], summary: The older form of `/api/dropcaches`, responses: *older-responses}
    post: *plain-drop-caches
  /logs:
    get: &logs
      tags: [Daemon]
      summary: The last lines of the log, newest first
      parameters:
        - {$ref: "#/components/parameters/json"}
        - {name: level, in: query, description: Set the level instead., schema: {enum: [error, warn, info, debug, trace]}}
        - {name: logger, in: query, description: The module whose level is set., schema: {type: string}}
      responses: *older-responses
    post: *logs
  /diediedie:
    get: &stop {tags: [Daemon], summary: Stop the daemon, description: Needs `tsd.no_diediedie=false`., responses: *text-responses}
    post: *stop

  /:
    get:
      tags: [Pages]
      summary: The web UI
      responses: &file-responses
        "200": {description: The file., content: {"*/*": {}}}
        "304": {description: The file has the ETag in `If-None-Match`.}
        default: {$ref: "#/components/responses/PlainError"}
  /s/{file}:
    get:
      tags: [Pages]
      summary: A file of the web UI
      parameters: [{name: file, in: path, required: true, schema: {type: string}, example: style.css}]
      responses: *file-responses
  /favicon.ico:
    get: {tags: [Pages], summary: The web UI's icon, responses: *file-responses}
  /q:
    get: &graph
      tags: [Pages]
      summary: A query as a picture or as text
      description: Takes the parameters of `GET /api/query`, and one of the flags `png`, `svg`, `ascii` and `json`.
      parameters:
        - {$ref: "#/components/parameters/start"}
        - {$ref: "#/components/parameters/end"}
        - {$ref: "#/components/parameters/m"}
        - {name: tz, in: query, description: The zone of dates and of the time axis., schema: {type: string}, example: UTC}
        - {name: png, in: query, schema: {type: string}}
        - {name: svg, in: query, schema: {type: string}, example: ""}
        - {name: ascii, in: query, schema: {type: string}}
        - {name: json, in: query, schema: {type: string}}
        - {name: wxh, in: query, description: The size in pixels., schema: {type: string}, example: 400x300}
        - {name: title, in: query, schema: {type: string}, example: CPU}
        - {name: o, in: query, description: "One for each `m`; `axis x1y2` puts it on the right axis.", schema: {type: string}}
        - {name: style, in: query, schema: {type: string}}
        - {name: smooth, in: query, schema: {type: string}}
        - {name: key, in: query, description: Where the legend goes., schema: {type: string}}
        - {name: nokey, in: query, schema: {type: string}}
        - {name: bgcolor, in: query, schema: {type: string}}
        - {name: fgcolor, in: query, schema: {type: string}}
        - {name: xformat, in: query, schema: {type: string}}
        - {name: ylabel, in: query, description: The right axis has `y2label` and so on., schema: {type: string}}
        - {name: yrange, in: query, schema: {type: string}, example: "[0:100]"}
        - {name: yformat, in: query, schema: {type: string}, example: "%.1f"}
        - {name: ylog, in: query, schema: {type: string}}
      responses:
        "200":
          description: As the flag asks.
          content:
            image/png: {}
            image/svg+xml: {}
            text/plain: {schema: {type: string}}
            application/json: {schema: {type: object, required: [plotted, points, etags, timing]}}
        "302": {description: "With no flag, the graph opens in the web UI."}
        default: {$ref: "#/components/responses/PlainError"}
    post: *graph
  /api/cardinality:
    get:
      tags: [Pages]
      summary: Series per metric, values per tag key, and UIDs used
      parameters:
        - &metric-prefix {name: prefix, in: query, description: Count only the metrics that begin so., schema: {type: string}, example: sys}
        - &rows {name: limit, in: query, schema: {type: integer, default: 25, maximum: 10000}, example: 10}
      responses:
        "200":
          description: The counts, largest first.
          content:
            application/json:
              schema:
                type: object
                required: [complete, metrics, series, byMetric, byTagKey, uids]
                properties:
                  complete: {type: boolean, description: False if time ran out.}
                  metrics: {type: integer}
                  series: {type: integer}
                  byMetric: {type: array, items: {type: object, required: [metric, series]}}
                  byTagKey: {type: array, items: {type: object, required: [key, values, series]}}
                  uids: {type: array, items: {type: object, required: [kind, used, capacity]}}
        default: {$ref: "#/components/responses/Error"}
  /api/cardinality/growth:
    get:
      tags: [Pages]
      summary: The metrics that gained series lately
      parameters: [*metric-prefix, *rows, {name: window, in: query, schema: {type: string, default: 1h}, example: 10y}]
      responses:
        "200":
          description: The metrics, by series added.
          content:
            application/json:
              schema:
                type: object
                required: [complete, byMetric]
                properties: {byMetric: {type: array, items: {type: object, required: [metric, active, added, ended]}}}
        default: {$ref: "#/components/responses/Error"}
  /api/cardinality/tags:
    get:
      tags: [Pages]
      summary: The tag keys of some series, with their most used values
      parameters:
        - {name: m, in: query, required: true, description: A metric and filters., schema: {type: string}, example: "sys.cpu{host=web*}"}
        - {name: key, in: query, description: Only this key., schema: {type: string}}
        - {name: q, in: query, description: Only values that contain this., schema: {type: string}}
        - *rows
      responses:
        "200":
          description: The keys.
          content:
            application/json:
              schema:
                type: object
                required: [metric, series, tags]
                properties: {tags: {type: array, items: {type: object, required: [key, values, series, top]}}}
        default: {$ref: "#/components/responses/Error"}
  /api/status:
    get:
      tags: [Pages]
      summary: What the status page shows
      responses:
        "200": {description: "Ingest rates, refusals, queries and the store's size.", content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    password: {type: http, scheme: basic}
    token: {type: http, scheme: bearer}
  parameters:
    start: {name: start, in: query, required: true, description: "`1h-ago`, `2024/01/01-08:00`, seconds or milliseconds.", schema: {type: string}, example: "1704067200"}
    end: {name: end, in: query, schema: {type: string, default: now}, example: "1704070800"}
    m:
      name: m
      in: query
      description: "A sub-query, `aggregator:[downsampling:][rate:]metric[{grouping filters}[{other filters}]]`. May repeat."
      schema: {type: string}
      example: "sum:1m-avg:sys.cpu{host=*}"
    json: {name: json, in: query, description: Answer in JSON., schema: {type: string}, example: ""}
    limit: {name: limit, in: query, description: 0 for all., schema: {type: integer, default: 25}, example: 100}
    treeid: {name: treeid, in: query, required: true, schema: {type: integer, minimum: 1, maximum: 65535}, example: 1}
  responses:
    Error: {description: Refused or failed., content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}}
    PlainError:
      description: Refused or failed. JSON if the query string has `json`.
      content:
        text/plain: {schema: {type: string}}
        application/json: {schema: {type: object, required: [err], properties: {err: {type: string}}}}
    Unchanged: {description: The request changes nothing.}
  schemas:
    Error:
      type: object
      required: [error]
      properties:
        error:
          type: object
          required: [code, message]
          properties: {code: {type: integer}, message: {type: string, minLength: 1}, details: {type: string}}
    List: {type: array, items: {type: string}}
    Strings: {type: object, additionalProperties: {type: string}}
    Custom: {type: [object, "null"], additionalProperties: {type: string}}
    Time: {type: [string, integer], description: "`1h-ago`, `2024/01/01-08:00`, seconds or milliseconds."}
    Number: {type: [number, string, "null"], pattern: "^(NaN|-?Infinity)$", description: A gap is `NaN` in quotes or null.}

    Measurement:
      type: object
      required: [metric, timestamp, tags]
      properties:
        metric: {type: string}
        timestamp: {type: [integer, string], description: "Seconds if it fits 32 bits, and otherwise milliseconds."}
        tags: {$ref: "#/components/schemas/Strings"}
    Point:
      $ref: "#/components/schemas/Measurement"
      required: [value]
      properties:
        value: {type: [number, string], description: An integer unless it has a point or an exponent.}
    Rollup:
      $ref: "#/components/schemas/Point"
      description: Give `interval` with `aggregator`, or `groupByAggregator`, or all three.
      properties: {interval: {type: string}, aggregator: {type: string}, groupByAggregator: {type: string}}
    Histogram:
      $ref: "#/components/schemas/Measurement"
      description: Give `buckets`, or `id` with `value`.
      properties:
        buckets: {type: object, description: "Counts by `low,high`.", additionalProperties: {type: integer}}
        underflow: {type: integer}
        overflow: {type: integer}
        id: {type: integer, description: The encoding's id in `tsd.core.histograms.config`.}
        value: {type: string, contentEncoding: base64}
    PutSummary:
      type: object
      required: [success, failed]
      additionalProperties: false
      properties:
        success: {type: integer}
        failed: {type: integer}
        timeouts: {type: integer}
        errors: {type: array, items: {type: object, required: [error], properties: {datapoint: {}, error: {type: string}}}}

    Filter:
      type: object
      required: [type, tagk, filter]
      properties:
        type: {enum: [literal_or, iliteral_or, not_literal_or, not_iliteral_or, wildcard, iwildcard, regexp]}
        tagk: {type: string}
        filter: {type: string}
        groupBy: {type: boolean}
    Query:
      type: object
      required: [start, queries]
      properties:
        start: {$ref: "#/components/schemas/Time"}
        end: {$ref: "#/components/schemas/Time"}
        timezone: {type: string}
        useCalendar: {type: boolean}
        msResolution: {type: boolean}
        noAnnotations: {type: boolean}
        globalAnnotations: {type: boolean}
        showTSUIDs: {type: boolean}
        showQuery: {type: boolean}
        showStats: {type: boolean}
        showSummary: {type: boolean}
        delete: {type: boolean, description: Needs `tsd.http.query.allow_delete`.}
        queries:
          type: array
          items:
            type: object
            required: [aggregator]
            properties:
              aggregator: {type: string}
              metric: {type: string}
              tsuids: {$ref: "#/components/schemas/List"}
              tags: {$ref: "#/components/schemas/Strings"}
              filters: {type: array, items: {$ref: "#/components/schemas/Filter"}}
              explicitTags: {type: boolean}
              downsample: {type: string}
              rate: {type: boolean}
              rateOptions:
                type: object
                additionalProperties: false
                properties: {counter: {type: boolean}, counterMax: {type: number}, resetValue: {type: number}, dropResets: {type: boolean}}
              percentiles: {type: array, items: {type: number}}
              showHistogramBuckets: {type: boolean}
              rollupUsage: {enum: [ROLLUP_RAW, ROLLUP_NOFALLBACK, ROLLUP_FALLBACK, ROLLUP_FALLBACK_RAW]}
              preAggregate: {type: boolean}
    Results:
      type: array
      items:
        anyOf:
          - type: object
            required: [metric, tags, aggregateTags, dps]
            additionalProperties: false
            properties:
              metric: {type: string}
              tags: {$ref: "#/components/schemas/Strings"}
              aggregateTags: {$ref: "#/components/schemas/List"}
              query: {type: object, required: [index], properties: {index: {type: integer}}}
              tsuids: {$ref: "#/components/schemas/List"}
              annotations: {$ref: "#/components/schemas/Annotations"}
              globalAnnotations: {$ref: "#/components/schemas/Annotations"}
              stats: {type: object}
              dps:
                type: [object, array]
                description: Values by time, or with `arrays` pairs of time and value, in ascending time.
                additionalProperties: {$ref: "#/components/schemas/Number"}
                items: {type: array, minItems: 2, maxItems: 2, prefixItems: [{type: integer}, {$ref: "#/components/schemas/Number"}]}
          - {type: object, required: [statsSummary], properties: {statsSummary: {type: object}}}
    LastPoint:
      type: object
      required: [timestamp, value, tsuid]
      additionalProperties: false
      properties:
        metric: {type: string}
        tags: {$ref: "#/components/schemas/Strings"}
        timestamp: {type: integer, description: Milliseconds.}
        value: {type: string}
        tsuid: {type: string}
    FillPolicy:
      type: object
      properties: {policy: {enum: [none, zero, nan, "null", scalar]}, value: {type: number}}
    ExpressionQuery:
      type: object
      required: [time, metrics]
      properties:
        time:
          type: object
          required: [start, aggregator]
          properties:
            start: {$ref: "#/components/schemas/Time"}
            end: {$ref: "#/components/schemas/Time"}
            timezone: {type: string}
            aggregator: {type: string}
            rate: {type: boolean}
            downsampler:
              type: object
              properties: {interval: {type: string}, aggregator: {type: string}, fillPolicy: {$ref: "#/components/schemas/FillPolicy"}}
        filters:
          type: array
          items:
            type: object
            properties: {id: {type: string}, tags: {type: array, items: {$ref: "#/components/schemas/Filter"}}, explicitTags: {type: boolean}}
        metrics:
          type: array
          items:
            type: object
            required: [id, metric]
            properties:
              id: {type: string}
              metric: {type: string}
              filter: {type: string}
              aggregator: {type: string}
              timeOffset: {type: string}
              fillPolicy: {$ref: "#/components/schemas/FillPolicy"}
        expressions:
          type: array
          items:
            type: object
            required: [id, expr]
            properties:
              id: {type: string}
              expr: {type: string}
              fillPolicy: {$ref: "#/components/schemas/FillPolicy"}
              join:
                type: object
                properties: {operator: {enum: [union, intersection]}, useQueryTags: {type: boolean}, includeAggTags: {type: boolean}}
        outputs: {type: array, items: {type: object, required: [id], properties: {id: {type: string}, alias: {type: string}}}}
    ExpressionResults:
      type: object
      required: [outputs, query]
      properties:
        query: {type: object}
        outputs:
          type: array
          items:
            type: object
            required: [id, dps, dpsMeta]
            properties:
              id: {type: string}
              alias: {type: [string, "null"]}
              dps:
                type: array
                description: Rows of a time in milliseconds and then each series' value.
                items: {type: array, items: {$ref: "#/components/schemas/Number"}}
              dpsMeta: {type: object, required: [firstTimestamp, lastTimestamp, setCount, series], additionalProperties: {type: integer}}
              meta:
                type: array
                description: What each column holds.
                items:
                  type: object
                  required: [index, metrics]
                  properties:
                    index: {type: integer}
                    metrics: {$ref: "#/components/schemas/List"}
                    commonTags: {$ref: "#/components/schemas/Strings"}
                    aggregatedTags: {$ref: "#/components/schemas/List"}

    TagPatterns:
      type: array
      items: {type: object, properties: {key: {type: [string, "null"]}, value: {type: [string, "null"]}}}
    Series:
      type: object
      required: [tsuid, metric, tags]
      additionalProperties: false
      properties: {tsuid: {type: string}, metric: {type: string}, tags: {$ref: "#/components/schemas/Strings"}}
    Page:
      type: object
      required: [type, limit, time, results, startIndex, totalResults]
      properties:
        type: {type: string}
        limit: {type: integer}
        time: {type: number, description: Milliseconds taken.}
        startIndex: {type: integer}
        totalResults: {type: integer, description: "For a search, the matches on all pages. For a lookup, those returned."}
    Lookup:
      $ref: "#/components/schemas/Page"
      properties:
        metric: {type: string}
        tags: {$ref: "#/components/schemas/TagPatterns"}
        results: {type: array, items: {$ref: "#/components/schemas/Series"}}
    Search:
      $ref: "#/components/schemas/Page"
      properties:
        query: {type: string}
        results:
          type: array
          items:
            anyOf:
              - {$ref: "#/components/schemas/UidMeta"}
              - {$ref: "#/components/schemas/SeriesMeta"}
              - {$ref: "#/components/schemas/Series"}
              - {$ref: "#/components/schemas/Annotation"}
              - {type: string}
    Assignments:
      type: object
      description: UIDs by name, and under `_errors` the reason for each refusal.
      propertyNames: {enum: [metric, tagk, tagv, metric_errors, tagk_errors, tagv_errors]}
      additionalProperties: {$ref: "#/components/schemas/Strings"}
    Renaming: {type: object, required: [result], properties: {result: {enum: ["true", "false"]}, error: {type: string}}}

    Annotation:
      type: object
      required: [startTime]
      additionalProperties: false
      properties:
        tsuid: {type: string, description: Empty for a global annotation.}
        startTime: {type: integer, description: Seconds or milliseconds.}
        endTime: {type: integer}
        description: {type: string}
        notes: {type: string}
        custom: {$ref: "#/components/schemas/Custom"}
    Annotations: {type: array, items: {$ref: "#/components/schemas/Annotation"}}
    UidMeta:
      type: object
      required: [uid, type]
      additionalProperties: false
      properties:
        uid: {type: string}
        type: {enum: [METRIC, TAGK, TAGV]}
        name: {type: string, readOnly: true}
        displayName: {type: string}
        description: {type: string}
        notes: {type: string}
        created: {type: integer}
        custom: {$ref: "#/components/schemas/Custom"}
    SeriesMeta:
      type: object
      additionalProperties: false
      properties:
        tsuid: {type: string}
        metric: {$ref: "#/components/schemas/UidMeta", readOnly: true}
        tags: {type: array, description: Each key and then its value., items: {$ref: "#/components/schemas/UidMeta"}, readOnly: true}
        displayName: {type: string}
        description: {type: string}
        notes: {type: string}
        created: {type: integer}
        custom: {$ref: "#/components/schemas/Custom"}
        units: {type: string}
        dataType: {type: string}
        retention: {type: integer, description: Days. Only a note; nothing acts on it.}
        max: {$ref: "#/components/schemas/Number"}
        min: {$ref: "#/components/schemas/Number"}
        lastReceived: {type: integer, readOnly: true}
        totalDatapoints: {type: integer, readOnly: true}

    Tree:
      type: object
      additionalProperties: false
      properties:
        treeId: {type: integer}
        name: {type: string}
        description: {type: string}
        notes: {type: string}
        enabled: {type: boolean}
        strictMatch: {type: boolean, description: Leave out a series unless it matches a rule on every level.}
        storeFailures: {type: boolean}
        created: {type: integer}
        rules:
          type: [object, "null"]
          description: By level and then by order.
          additionalProperties: {type: object, additionalProperties: {$ref: "#/components/schemas/Rule"}}
          readOnly: true
    Rule:
      type: object
      required: [treeId]
      additionalProperties: false
      properties:
        treeId: {type: integer}
        level: {type: integer}
        order: {type: integer}
        type: {enum: [METRIC, METRIC_CUSTOM, TAGK, TAGK_CUSTOM, TAGV_CUSTOM]}
        field: {type: string}
        customField: {type: string}
        regex: {type: string}
        regexGroupIdx: {type: integer}
        separator: {type: string}
        displayFormat: {type: string}
        description: {type: string}
        notes: {type: string}
    Branch:
      type: object
      required: [treeId, branchId, displayName, path, depth, branches, leaves]
      additionalProperties: false
      properties:
        treeId: {type: integer}
        branchId: {type: string}
        displayName: {type: string}
        path: {$ref: "#/components/schemas/Strings"}
        depth: {type: integer}
        branches: {type: [array, "null"], items: {$ref: "#/components/schemas/Branch"}}
        leaves:
          type: [array, "null"]
          items:
            type: object
            required: [displayName, tsuid, metric, tags]
            properties: {displayName: {type: string}, tsuid: {type: string}, metric: {type: string}, tags: {$ref: "#/components/schemas/Custom"}}
    Trial:
      type: object
      required: [meta, messages, branch]
      properties:
        meta: {anyOf: [{$ref: "#/components/schemas/SeriesMeta"}, {type: "null"}]}
        messages: {$ref: "#/components/schemas/List"}
        branch: {anyOf: [{$ref: "#/components/schemas/Branch"}, {type: "null"}]}

    Refusals:
      type: array
      items:
        type: object
        required: [timeMs, sender, reason, point]
        properties: {timeMs: {type: integer}, sender: {type: string}, reason: {type: string}, point: {type: string}}
    QueryRecords:
      type: array
      items:
        type: object
        required: [id, query, remote, queryStart, elapsed]
        properties:
          id: {type: integer}
          query: {type: string, description: The start of its target and body.}
          remote: {type: string}
          user: {type: [string, "null"]}
          queryStart: {type: integer, description: Milliseconds since 1970.}
          elapsed: {type: number, description: Milliseconds.}
          status: {type: [integer, "null"]}
          exception: {type: [string, "null"]}

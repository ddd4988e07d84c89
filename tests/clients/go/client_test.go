// Every call of bluebreezecf/opentsdb-goclient, against the daemon at $TSD_ADDRESS.
package goclient_test

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bluebreezecf/opentsdb-goclient/client"
	"github.com/bluebreezecf/opentsdb-goclient/config"
)

var (
	tsd   = must(client.NewClient(config.OpenTSDBConfig{OpentsdbHost: os.Getenv("TSD_ADDRESS")}))
	start = time.Now().Unix() - 1800
	hostA = map[string]string{"host": "a"}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

// putOne stores a point, which the client sends as a bare object, and returns the TSUID of its series.
func putOne(t *testing.T, metric string) string {
	point := client.DataPoint{Metric: metric, Timestamp: start, Value: 2.5, Tags: hostA}
	equal(t, must(tsd.Put([]client.DataPoint{point}, client.PutRespWithSummary)).Success, 1)
	queries := []client.SubQueryLast{{Metric: metric, Tags: hostA}}
	last := must(tsd.QueryLast(client.QueryLastParam{Queries: queries, ResolveNames: true, BackScan: 24})).QueryRespCnts[0]
	equal(t, last, client.QueryRespLastItem{Metric: metric, Tags: hostA, Timestamp: start * 1000, Value: "2.5", Tsuid: last.Tsuid})
	return last.Tsuid
}

func TestDaemon(t *testing.T) {
	equal(t, tsd.Ping(), nil)
	equal(t, must(tsd.Version()).VersionInfo["version"] != "", true)
	equal(t, must(tsd.Config()).Configs["tsd.network.bind"], "127.0.0.1")
	equal(t, must(tsd.Dropcaches()).DropcachesInfo["status"], "200")
	equal(t, must(tsd.Serializers()).Serializers[0].SerializerName, "json")
	equal(t, slices.Contains(must(tsd.Aggregators()).Aggregators, "zimsum"), true)
	isRPC := func(metric client.MetricInfo) bool { return metric.Metric == "tsd.rpc.received" }
	equal(t, slices.ContainsFunc(must(tsd.Stats()).Metrics, isRPC), true)
}

func TestPointsInSeveralBodiesComeBack(t *testing.T) {
	var points []client.DataPoint
	want := map[string]interface{}{}
	for step := int64(0); step < 1000; step++ {
		points = append(points, client.DataPoint{Metric: "go.many", Timestamp: start + step, Value: float64(step) / 8, Tags: hostA})
		want[fmt.Sprint(start+step)] = float64(step) / 8
	}
	equal(t, must(tsd.Put(points, client.PutRespWithDetails)).Success, 1000)
	filters := []client.Filter{{Type: "wildcard", Tagk: "host", FilterExp: "*", GroupBy: true}}
	queries := []client.SubQuery{{Aggregator: "sum", Metric: "go.many", Fiters: filters}}
	results := must(tsd.Query(client.QueryParam{Start: start, Queries: queries})).QueryRespCnts
	equal(t, results, []client.QueryRespItem{{Metric: "go.many", Tags: hostA, AggregatedTags: []string{}, Dps: want}})
	equal(t, must(tsd.Suggest(client.SuggestParam{Type: client.TypeMetrics, Q: "go.ma", MaxResultNum: 5})).ResultInfo, []string{"go.many"})
}

func TestErrorsCanBeRead(t *testing.T) {
	bad := client.DataPoint{Metric: "go bad", Timestamp: start, Value: 1, Tags: hostA}
	_, err := tsd.Put([]client.DataPoint{bad}, client.PutRespWithDetails)
	equal(t, strings.Contains(fmt.Sprint(err), `Invalid metric name ("go bad")`), true)
	query := client.QueryParam{Start: "1h-ago", Queries: []client.SubQuery{{Aggregator: "sum", Metric: "go.none"}}}
	equal(t, must(tsd.Query(query)).ErrorMsg["message"], "No such name for 'metrics': 'go.none'")
}

func TestAnnotations(t *testing.T) {
	tsuid := putOne(t, "go.annotated")
	note := client.Annotation{StartTime: start, Tsuid: tsuid, Description: "deploy", Custom: map[string]string{"by": "ci"}}
	read := func(time int64) *client.AnnotationResponse {
		return must(tsd.QueryAnnotation(map[string]interface{}{client.AnQueryStartTime: time, client.AnQueryTSUid: tsuid}))
	}
	equal(t, must(tsd.UpdateAnnotation(note)).Annotation, note)
	equal(t, read(start).Annotation, note)
	equal(t, must(tsd.DeleteAnnotation(note)).StatusCode, 204)
	equal(t, read(start).StatusCode, 404)

	notes := []client.Annotation{{StartTime: start + 1, Tsuid: tsuid, Notes: "1"}, {StartTime: start + 9, Tsuid: tsuid, Notes: "9"}}
	equal(t, must(tsd.BulkUpdateAnnotations(notes)).UpdateAnnotations, notes)
	// The client takes any reply that holds "startTime" for a list, OpenTSDB's too, so only the effect can be checked.
	_, _ = tsd.BulkDeleteAnnotations(client.BulkAnnoDeleteInfo{Tsuids: []string{tsuid}, StartTime: start, EndTime: start + 5})
	equal(t, []int{read(start + 1).StatusCode, read(start + 9).StatusCode}, []int{404, 200})
}

func TestUIDsAndTheirMetadata(t *testing.T) {
	names := client.UIDAssignParam{Metric: []string{"go.assigned"}, Tagv: []string{"go"}}
	uid := must(tsd.AssignUID(names)).Metric["go.assigned"]
	equal(t, must(tsd.AssignUID(names)).MetricErrors["go.assigned"], "Name already exists with UID: "+uid)

	meta := client.UIDMetaData{Uid: uid, Type: "METRIC", DisplayName: "Assigned"}
	read := func() *client.UIDMetaDataResponse {
		return must(tsd.QueryUIDMetaData(map[string]string{"uid": uid, "type": client.TypeMetrics}))
	}
	equal(t, must(tsd.UpdateUIDMetaData(meta)).UIDMetaData, meta)
	equal(t, []string{read().Name, read().DisplayName}, []string{"go.assigned", "Assigned"})
	equal(t, must(tsd.DeleteUIDMetaData(meta)).StatusCode, 204)
	equal(t, read().DisplayName, "")
}

// The daemon runs with tsd.core.meta.enable_realtime_ts, since the client cannot create a record.
func TestSeriesMetadata(t *testing.T) {
	meta := client.TSMetaData{Tsuid: putOne(t, "go.described"), Units: "bytes", Retention: 30, Min: -1, Max: 1.5}
	equal(t, must(tsd.UpdateTSMetaData(meta)).TSMetaData, meta)
	stored := must(tsd.QueryTSMetaData(meta.Tsuid))
	equal(t, stored.TSMetaData, meta)
	equal(t, []string{stored.Metric.Type, stored.Tags[0].Type, stored.Tags[1].Type}, []string{"METRIC", "TAGK", "TAGV"})
	equal(t, must(tsd.DeleteTSMetaData(meta)).StatusCode, 204)
	equal(t, must(tsd.QueryTSMetaData(meta.Tsuid)).StatusCode, 404)
}

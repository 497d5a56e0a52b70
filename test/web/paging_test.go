package web_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/projection/placement"
	"github.com/statusfold/statusfold/internal/query/audit"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/biglog"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

// walk follows a list's JSON to its end, and fails if a row comes twice. Between pages it calls meanwhile.
func walk(t *testing.T, s site, page, query string, meanwhile func()) (rows []string) {
	t.Helper()
	for pages := 0; query != ""; pages++ {
		if pages == 50 {
			t.Fatalf("%s does not end", page)
		}
		list := api[struct {
			Outputs, Objects, Nodes, Changes []audit.Object
			Transitions                      []event.Transition
			Next, Older                      string
		}](t, s, page+query)
		for _, o := range slices.Concat(list.Outputs, list.Objects, list.Nodes, list.Changes) {
			rows = append(rows, o.Cursor())
		}
		for _, transition := range list.Transitions {
			if page != "overview" {
				rows = append(rows, fmt.Sprint(transition.Cluster, transition.Name, transition.Type, transition.At))
			}
		}
		if query = list.Next + list.Older; meanwhile != nil {
			meanwhile()
		}
	}
	ensure.Same(t, "the distinct rows of "+page, len(rows), len(slices.Compact(slices.Sorted(slices.Values(rows)))))
	return rows
}

func TestLongLists(t *testing.T) {
	t.Parallel()
	postgresURL, instant := testenv.Postgres(t), time.Now().Add(-time.Hour)
	resource := func(i int) string { return fmt.Sprintf("r-%03d", i) }
	var log *biglog.Log
	// Two clusters have 500 transitions each, all at one instant.
	for _, cluster := range []string{"a", "b"} {
		log = biglog.New(t, postgresURL, cluster, instant.Add(-time.Minute))
		for _, healthy := range []bool{true, false} {
			for i := range 500 {
				log.Put("", biglog.ManagedResource("garden", resource(i), healthy, ""))
			}
			log.Now = instant
		}
		log.Commit()
	}
	s := serve(t, postgresURL)

	t.Run("transitions of one instant come once each", func(t *testing.T) {
		ensure.Same(t, "the transitions", 1000, len(walk(t, s, "transitions", "?kind=mr", nil)))
		ensure.Same(t, "the transitions", 1000, len(walk(t, s, "transitions", "?page=1", nil)))
	})

	t.Run("a page past the end is the last", func(t *testing.T) {
		last := api[home](t, s, "overview?page=99")
		ensure.Same(t, "the page, and its rows", []int{20, 50}, []int{last.Page, len(last.Outputs)})
		ensure.Same(t, "the transitions", api[home](t, s, "transitions?page=20").Transitions, api[home](t, s, "transitions?page=99").Transitions)
		expectIn(t, s.read(t, "?page=99"), "Page 20 of 20", "r-499")
	})

	t.Run("objects that change between pages come once each", func(t *testing.T) {
		round := 0
		rows := walk(t, s, "overview", "?cluster=b&show=all", func() {
			// One that was shown gets better, and so does one that is yet to be shown, which later fails again.
			round++
			log.Wait(time.Second)
			log.Put("", biglog.ManagedResource("garden", resource(round), true, ""))
			log.Put("", biglog.ManagedResource("garden", resource(300), round%2 == 1, ""))
			log.Put("", biglog.ManagedResource("garden", resource(499-round), true, ""))
			log.Commit()
		})
		ensure.Same(t, "the objects", 500, len(rows))
		ensure.Same(t, "the objects that a search finds", 200, len(walk(t, s, "objects", "?q=r-1", nil)))
	})

	t.Run("nodes and edits", func(t *testing.T) {
		for i := range 120 {
			log.Put("admin", biglog.Node(fmt.Sprint("node-", i), ""))
		}
		log.Commit()
		ensure.Same(t, "the nodes", 120, len(walk(t, s, "nodes", "?cluster=b", nil)))
		ensure.Same(t, "the edits", 120, len(walk(t, s, "changes", "?kind=node", nil)))
		ensure.Same(t, "the nodes on a page past the end", 20, len(api[struct{ Nodes []audit.Object }](t, s, "nodes?page=99").Nodes))
	})

	t.Run("an event leads to all its transitions", func(t *testing.T) {
		for i := range 200 {
			policy := biglog.DNSPolicy("shop", fmt.Sprint("site-", i))
			policy.Object["spec"] = map[string]any{"targetRef": map[string]any{
				"group": "gateway.networking.k8s.io", "kind": "Gateway", "name": "shared", "sectionName": fmt.Sprint("l", i)}}
			log.Put("", policy)
		}
		gateway := biglog.Gateway("shop", "shared")
		var listeners []any
		for i := range 200 {
			listeners = append(listeners, map[string]any{"name": fmt.Sprint("l", i), "hostname": "*.example"})
		}
		gateway.Object["spec"] = map[string]any{"listeners": listeners}
		log.Put("", gateway)
		log.Commit()
		var seq, count int
		ensure.OK(t, log.Store.Pool.QueryRow(t.Context(), `SELECT seq, count(*) FROM audit.transitions GROUP BY cluster, seq ORDER BY 2 DESC LIMIT 1`).Scan(&seq, &count))
		query := fmt.Sprint("?cluster=b&seq=", seq)
		if got := len(walk(t, s, "event", query, nil)); got != count || count < 200 {
			t.Errorf("got %d of %d transitions", got, count)
		}
		expectInOrder(t, s.read(t, "event"+query), fmt.Sprint("Transitions at this event ", count), "Older")
	})

	t.Run("a Policy names its NonCompliant clusters first, and counts once", func(t *testing.T) {
		var clusters []string
		for i := range 60 {
			clusters = append(clusters, fmt.Sprintf("cluster-%02d", i))
		}
		log.Put("", biglog.Policy("etcd", false))
		log.Put("", biglog.Placement("etcd"))
		log.Put("", biglog.Binding("etcd"))
		log.Put("", biglog.Decision("etcd", clusters...))
		for i, cluster := range clusters {
			log.Put("", biglog.Replica("etcd", cluster, map[bool]string{true: placement.NonCompliant, false: placement.Pending}[i >= 58]))
		}
		log.Apply("", `{apiVersion: statusfold.io/v1alpha1, kind: StatusRollup, metadata: {name: policies, uid: r}, spec: {
			parent: {apiVersion: policy.open-cluster-management.io/v1, kind: Policy}, conditions: [{type: Named, status: 'parent.metadata.name != ""'}]}}`)
		log.Close()
		page := s.read(t, "object?cluster=b&kind=policy&namespace=policies&name=etcd&projection=placement")
		expectIn(t, page, "Failing on 60: cluster-58, cluster-59, cluster-00")
		_, inputs, _ := strings.Cut(page, "Inputs that decide it")
		expectInOrder(t, inputs, "NonCompliant on cluster cluster-58", "NonCompliant on cluster cluster-59", "Pending on cluster cluster-00")

		counted := api[home](t, s, "overview?cluster=b&kind=policy&namespace=policies&show=all")
		ensure.Same(t, "the objects, and their statuses", []int{1, 2}, []int{counted.Totals.All, len(counted.Outputs)})
		ensure.Same(t, "the rows", 1, strings.Count(s.get(t, "?cluster=b&kind=policy&namespace=policies&show=all", http.StatusOK), `<td class="object"><a class="name"`))
	})
}

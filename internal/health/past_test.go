package health_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// cronRuns tells the story of a CronJob whose Jobs are deleted as they end, before its status tells how.
type cronRuns struct {
	*world
	// These fields of the status outlast a run.
	scheduled, succeeded string
}

func (c *cronRuns) report(active string) {
	c.apply(manifest("CronJob/c", fmt.Sprintf("status: {%s %s active: [%s]}", c.scheduled, c.succeeded, active)))
}

func (c *cronRuns) start() {
	c.wait(time.Minute)
	c.scheduled = "lastScheduleTime: " + c.log.Now().Format(time.RFC3339) + ","
	c.report("{name: j}")
}

func (c *cronRuns) end(how string) {
	c.apply(strings.Replace(job("j"+ownedBy("CronJob/c"), how), "status:", "spec: {ttlSecondsAfterFinished: 0}, status:", 1))
	c.delete("Job/j")
	c.report("")
}

func TestACronJobRemembersRunsThatAreDeletedAtOnce(t *testing.T) {
	for name, hasSucceeded := range map[string]bool{"new": false, "old": true} {
		t.Run(name, func(t *testing.T) {
			c := &cronRuns{world: newWorld(t)}
			if hasSucceeded {
				c.succeeded = "lastSuccessfulTime: " + c.log.Now().Format(time.RFC3339) + ","
			}
			for range 2 {
				c.start()
				c.end("Failed")
				c.expect("CronJob/c", "degraded BackoffLimitExceeded: its Job j failed, and has been deleted")
			}
			c.start()
			c.expect("CronJob/c", "degraded")
			c.end("Complete")
			c.expect("CronJob/c", "healthy")
			c.wait(quiet + time.Minute)
			c.expectIncidents("Job/j BackoffLimitExceeded ended")
		})
	}
}

func TestAJobRemembersWhyItsDeletedPodNeverRan(t *testing.T) {
	late := manifest("Job/j", "status: {conditions: ["+condition("Failed", "True", "DeadlineExceeded", "too late")+"]}")
	for status, want := range map[string]bool{unpullable: true, ready: false} {
		w := newWorld(t)
		w.apply(job("j", ""), pod("p"+ownedBy("Job/j"), unpullable), pod("p"+ownedBy("Job/j"), status))
		w.delete("Pod/p")
		w.apply(late)
		w.wait(time.Minute)
		w.equal(want, strings.Contains(w.state("Job/j"), "too late; Pod p: ImagePullBackOff"))
	}
}

func TestAServiceRemembersItsDeletedWorkloadWhileThatOnesPodsGo(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile []string
		want      string
	}{
		"pruned":                {want: "Service/db > Deployment/db (missing)"},
		"another Pod took over": {meanwhile: all(database("db", "True"), pod("other, labels: {app: db}"+ownedBy("Database/db"), ready)), want: "Service/db"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.apply(serving("db", "")...)
			w.delete("Deployment/db", "ReplicaSet/db")
			w.apply(c.meanwhile...)
			w.delete("Pod/db-1", "Pod/other")
			w.apply(endpoints("db", false))
			w.equal(c.want, w.chain("Service/db"))
		})
	}
}

func TestOfTwoThatCallEachOtherTheFirstToStopIsTheRoot(t *testing.T) {
	// The engine cuts a cycle by the order of names, which must not decide.
	for _, names := range [][2]string{{"api", "web"}, {"web", "api"}} {
		first, second := names[0], names[1]
		w := newWorld(t)
		w.apply(all(serving(first, second+":80"), serving(second, first+":80"))...)
		w.apply(all(calling(first, second+":80", 0), endpoints(first, false))...)
		w.wait(10 * time.Second)
		w.apply(failing(second, first+":80", unready)...)
		w.apply(replica(first+"-1", crashing))
		w.equal(fmt.Sprintf("Pod/%s-1 > Service/%s > Deployment/%[2]s > ReplicaSet/%[2]s > Pod/%[2]s-1", second, first),
			w.chain("Pod/"+second+"-1"))
	}
}

func TestOnlyAStatefulSetThatWaitsIsSaidToLeaveItsOldPod(t *testing.T) {
	for spec, want := range map[string]bool{
		"": true, "podManagementPolicy: Parallel": false, "updateStrategy: {rollingUpdate: {partition: 1}}": false,
	} {
		w := newWorld(t)
		w.apply(manifest("StatefulSet/db", "spec: {"+spec+"}, status: {updateRevision: good}"),
			pod("db-0, labels: {controller-revision-hash: bad}"+ownedBy("StatefulSet/db"), unpullable))
		w.equal(want, strings.Contains(w.state("Pod/db-0"), "until it is deleted"))
	}
}

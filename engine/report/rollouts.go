package report

import (
	"cmp"
	"fmt"
	"slices"
)

// HostRuns is the history of one host.
type HostRuns struct {
	Host string
	Runs []*Run
}

// Rollouts makes one history of those of several hosts, newest first. The runs of one rollout and mode become
// one, on the hosts where it changed something or failed. A run that a host has made by itself stays apart.
func Rollouts(histories []HostRuns) []*Run {
	type member struct {
		host string
		run  *Run
	}
	var keys []string
	members := map[string][]member{}
	for _, history := range histories {
		for _, run := range history.Runs {
			key := cmp.Or(run.Report.Rollout, fmt.Sprint(history.Host, " ", run.Report.Run)) + " " + run.Report.Mode
			if members[key] == nil {
				keys = append(keys, key)
			}
			members[key] = append(members[key], member{history.Host, run})
		}
	}
	all := make([]*Run, len(keys))
	for i, key := range keys {
		var hosts []string
		for _, m := range members[key] {
			hosts = append(hosts, m.host)
		}
		first := members[key][0].run
		merged := &Run{Format: first.Format}
		merger := NewMerger(first.Report.Mode, hosts)
		for j, m := range members[key] {
			merger.Add(j, m.run.Report, true, nil)
			if m.run.Time.After(merged.Time) {
				merged.Time = m.run.Time
			}
		}
		merged.Report = merger.Document()
		merged.Report.Rollout = first.Report.Rollout
		all[i] = merged
	}
	slices.SortStableFunc(all, func(a, b *Run) int {
		return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(b.Report.Rollout, a.Report.Rollout))
	})
	return all
}

//go:build real

package bench

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// contender is a command to time. Leading NAME=VALUE words are its environment.
type contender struct {
	argv []string
	// before, if set, runs untimed ahead of each run.
	before func()
}

// trueup is a command line with a state directory and a cache of its own.
func trueup(b *testing.B, args ...string) []string {
	dir := b.TempDir()
	return append([]string{"TRUEUP_STATE_DIR=" + dir + "/state", "TRUEUP_CACHE_DIR=" + dir + "/cache", testbed.Trueup(b)}, args...)
}

// race gives each contender's median time. They take turns, so that a change in the machine's speed meets them all.
func race(b *testing.B, rounds int, contenders ...contender) []time.Duration {
	times := make([][]time.Duration, len(contenders))
	for range rounds {
		for i, c := range contenders {
			if c.before != nil {
				c.before()
			}
			started := time.Now()
			testbed.Run(b, c.argv...)
			times[i] = append(times[i], time.Since(started))
		}
	}
	medians := make([]time.Duration, len(contenders))
	for i := range times {
		slices.Sort(times[i])
		medians[i] = times[i][rounds/2]
	}
	return medians
}

// peakMB is the most memory that a command holds. GNU time starts it, since a child's figure starts from its parent's.
func peakMB(b *testing.B, argv []string) float64 {
	out := filepath.Join(b.TempDir(), "peak")
	testbed.Run(b, append([]string{"/usr/bin/time", "-f", "%M", "-o", out, "env"}, argv...)...)
	kib, err := strconv.ParseFloat(strings.TrimSpace(testbed.Read(b, out)), 64)
	testbed.Must(b, err)
	return kib * 1024 / 1e6
}

// result prints one figure. A missed target is reported, and does not stop the others from being measured.
func result(work, measured, target string, met bool) {
	verdict := "met"
	if target == "none" {
		verdict = ""
	} else if !met {
		verdict = "**missed**"
	}
	plain := strings.NewReplacer("at least 1 times", "no slower", " 1 requests", " 1 request")
	fmt.Print(plain.Replace(fmt.Sprintf("| %s | %s | %s | %s |\n", work, measured, target, verdict)))
}

// faster reports how many times as fast as a peer trueup is.
func faster(work, peer string, ours, theirs time.Duration, atLeast float64) {
	ratio := theirs.Seconds() / ours.Seconds()
	result(work, fmt.Sprintf("%s; %s %s: %.1f times as fast", round(ours), peer, round(theirs), ratio), fmt.Sprintf("at least %g times", atLeast), ratio >= atLeast)
}

// within reports how many times a floor's time trueup takes.
func within(work, floor string, ours, theirs time.Duration, atMost float64) {
	ratio := ours.Seconds() / theirs.Seconds()
	result(work, fmt.Sprintf("%s; %s %s: %.1f times the time", round(ours), floor, round(theirs), ratio), fmt.Sprintf("at most %g times", atMost), ratio <= atMost)
}

func round(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
}

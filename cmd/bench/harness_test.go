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
		medians[i] = median(times[i])
	}
	return medians
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// peakMB is the most memory that a command holds. GNU time starts it, since a child's figure starts from its parent's.
func peakMB(b *testing.B, argv []string) float64 {
	out := filepath.Join(b.TempDir(), "peak")
	testbed.Run(b, append([]string{"/usr/bin/time", "-f", "%M", "-o", out, "env"}, argv...)...)
	kib, err := strconv.ParseFloat(strings.TrimSpace(testbed.Read(b, out)), 64)
	testbed.Must(b, err)
	return kib * 1024 / 1e6
}

// row prints one line of the table in docs/performance.md.
func row(work, measured, target, verdict string) {
	fmt.Printf("| %s | %s | %s | %s |\n", work, measured, target, verdict)
}

// result prints a figure that has a target. A missed one is reported, and does not stop the others from being measured.
func result(work, measured, target string, met bool) {
	verdict := "met"
	if !met {
		verdict = "**missed**"
	}
	row(work, measured, target, verdict)
}

// figure prints one that has none.
func figure(work, measured string) { row(work, measured, "none", "") }

// faster reports how many times as fast as a peer trueup is.
func faster(work, peer string, ours, theirs time.Duration, atLeast float64) {
	ratio := theirs.Seconds() / ours.Seconds()
	measured := fmt.Sprintf("%s; %s %s: %.1f times as fast", round(ours), peer, round(theirs), ratio)
	target := fmt.Sprintf("at least %g times", atLeast)
	if atLeast == 1 {
		target = "no slower"
	}
	result(work, measured, target, ratio >= atLeast)
}

// within reports how many times a floor's time trueup takes.
func within(work, floor string, ours, theirs time.Duration, atMost float64) {
	ratio := ours.Seconds() / theirs.Seconds()
	measured := fmt.Sprintf("%s; %s %s: %.1f times the time", round(ours), floor, round(theirs), ratio)
	result(work, measured, fmt.Sprintf("at most %g times", atMost), ratio <= atMost)
}

func round(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
}

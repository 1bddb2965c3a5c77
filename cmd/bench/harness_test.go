//go:build real

package bench

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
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
	wall, _ := raceOnBothClocks(b, rounds, contenders...)
	return wall
}

// raceOnProcessor is race for the time that each has on the processors, with its children.
func raceOnProcessor(b *testing.B, rounds int, contenders ...contender) []time.Duration {
	_, processor := raceOnBothClocks(b, rounds, contenders...)
	return processor
}

func raceOnBothClocks(b *testing.B, rounds int, contenders ...contender) (wall, processor []time.Duration) {
	walls := make([][]time.Duration, len(contenders))
	processors := make([][]time.Duration, len(contenders))
	for range rounds {
		for i, c := range contenders {
			if c.before != nil {
				c.before()
			}
			started, used := time.Now(), usedByChildren(b)
			testbed.Run(b, c.argv...)
			walls[i] = append(walls[i], time.Since(started))
			processors[i] = append(processors[i], usedByChildren(b)-used)
		}
	}
	for i := range contenders {
		wall = append(wall, median(walls[i]))
		processor = append(processor, median(processors[i]))
	}
	return wall, processor
}

func usedByChildren(b *testing.B) time.Duration {
	var usage syscall.Rusage
	testbed.Must(b, syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// calls counts the system calls of a command and its children that pass a filter of strace.
func calls(b *testing.B, filter string, argv []string) int {
	out := filepath.Join(b.TempDir(), "calls")
	testbed.Run(b, append([]string{"strace", "-f", "-c", "-U", "calls,name", "-o", out, "-e", "trace=" + filter, "env"}, argv...)...)
	words := strings.Fields(testbed.Read(b, out))
	return testbed.Sure(strconv.Atoi(words[len(words)-2])) // The last line is the total.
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

// counted reports how many times a floor's count trueup has.
func counted(work, unit, floor string, ours, theirs int, atMost float64) {
	ratio := float64(ours) / float64(theirs)
	measured := fmt.Sprintf("%d %s; %s %d: %.2f times", ours, unit, floor, theirs, ratio)
	result(work, measured, fmt.Sprintf("at most %g times", atMost), ratio <= atMost)
}

func round(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
}

package main

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/engine/scheduled"
	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// checked follows the file out with a service that notes what it is started with, and a check that fails if that is bad.
// The service runs the file hook first, once.
const checked = `  restart:
    command: {run: 'cat "$OUT" >> "$OUT.starts"; if mv "$OUT.hook" "$OUT.hooked"; then . "$OUT.hooked"; fi', env: &env {OUT: '${{ env.OUT }}'}}
    watch: out
  works: {check: {run: '! grep bad "$OUT"', env: *env, within: 0s}}
`

// scheduledRun is the command line of a schedule that takes a failure back.
func (p *puller) scheduledRun() []string {
	return []string{"apply", p.ref, "--undo-on-failure", "--quiet", "--scheduled=site", "--report=prometheus=" + p.dir + "/metrics", "--lock-wait=1m"}
}

func (p *puller) runsQuietly() {
	p.Helper()
	out, complaint := p.run(0, p.scheduledRun()...)
	testbed.Equal(p, "what the run says", out+complaint, "")
}

func (p *puller) hasMetric(name, end string) {
	p.Helper()
	metrics := testbed.Read(p, p.dir+"/metrics")
	for line := range strings.Lines(metrics) {
		if strings.HasPrefix(line, name+"{") && strings.HasSuffix(line, end+"\n") {
			return
		}
	}
	p.Errorf("no %s ends in %s:\n%s", name, end, metrics)
}

// startRun starts a scheduled run, and gives the function that waits for its exit code.
func (p *puller) startRun() func() int {
	cmd := testbed.Command(p.Context(), slices.Concat(p.env, []string{"trueup"}, p.scheduledRun())...)
	testbed.Must(p, cmd.Start())
	return func() int {
		_ = cmd.Wait() // The code tells.
		return cmd.ProcessState.ExitCode()
	}
}

// newTrial gives a host that has applied a good bundle, whose tag has moved on to a bad one.
func newTrial(t *testing.T) (p *puller, good, bad string) {
	p = newPuller(t)
	good = p.publish("good ", checked)
	p.run(0, p.scheduledRun()...)
	return p, good, p.publish("bad ", checked)
}

func TestAnUndoneBundleIsNotTriedAgain(t *testing.T) {
	p, good, bad := newTrial(t)
	p.run(0, "plan", p.ref)
	p.refuses(exitFailed, "this host has undone "+digestOf(bad), p.scheduledRun()...)
	p.hasMetric("trueup_bundle_undone", "} 1")
	p.run(0, "cache", "clean", "--older-than", "0s")
	p.Requests()
	p.runsQuietly()
	testbed.Same(t, "the requests", p.Requests(), "HEAD /v2/states/site/manifests/prod")
	p.holds("out.starts", "good bad good ")
	p.hasMetric("trueup_bundle_info", digestOf(good)+`"} 1`)
	p.hasMetric("trueup_bundle_undone_info", digestOf(bad)+`"} 1`)
	last := testbed.Sure(scheduled.Last(p.dir+"/state", "site"))
	testbed.Equal(t, "the status", last.Bundle.String(), digestOf(good)+" (the last good one, since "+digestOf(bad)+" was undone)")
	p.refuses(0, "this run used the last good bundle", "plan", p.ref, "--detailed-exitcode")
	p.refuses(exitFailed, "this host has undone", "apply", bad)
	p.run(0, "bundle", "pull", bad, "copy")

	// Neither a lost cache nor an outage brings it back.
	testbed.Must(t, os.RemoveAll(p.dir+"/cache"))
	for _, fault := range []func(){func() {}, func() { p.answer(http.StatusServiceUnavailable) }} {
		fault()
		p.write("out", "drift")
		p.run(0, p.scheduledRun()...)
		p.holds("out", "good ")
	}
	p.Inject(nil)

	p.refuses(0, "undone no such bundle", "bundle", "retry", good)
	p.refuses(0, "may try "+digestOf(bad), "bundle", "retry", p.ref)
	p.refuses(exitFailed, "the run was undone", p.scheduledRun()...)
	p.publish("next", checked)
	p.run(0, p.scheduledRun()...)
	p.holds("out", "next")
	p.hasMetric("trueup_bundle_undone", "} 0")
}

func TestAnOutageRightAfterAnUndoRunsTheBundleBefore(t *testing.T) {
	p, good, _ := newTrial(t)
	// A host that 0.1.0 has run has no record of what it has applied.
	testbed.Must(t, os.RemoveAll(p.dir+"/state/bundles"))
	p.run(exitFailed, p.scheduledRun()...)
	p.answer(http.StatusServiceUnavailable)
	testbed.Equal(t, "the bundle", p.report("apply", p.ref).Bundle.Digest, digestOf(good))
}

func TestAHostWhoseOnlyBundleIsUndoneSaysSo(t *testing.T) {
	p := newPuller(t)
	p.publish("bad ", checked)
	p.run(exitFailed, p.scheduledRun()...)
	p.refuses(exitFailed, "no last good bundle to run instead", p.scheduledRun()...)
	p.hasMetric("trueup_bundle_undone", "} 1")
	p.holds("out.starts", "bad ")
}

func TestARunThatIsKilledBeforeItsUndoEndsIsFinished(t *testing.T) {
	t.Parallel()
	const kill = `kill -9 $PPID`
	for when, hook := range map[string]string{"in the apply": kill, "in the undo": `echo '` + kill + `' > "$OUT.hook"`} {
		t.Run(when, func(t *testing.T) {
			p, _, _ := newTrial(t)
			p.write("out.hook", hook)
			testbed.Equal(t, "the killed run's code", p.startRun()(), -1)
			p.refuses(exitFailed, "this host has undone", p.scheduledRun()...)
			p.holds("out", "good ")
			p.runsQuietly()
		})
	}
}

func TestARunThatIsKilledAfterItsUndoHasUndoneTheBundle(t *testing.T) {
	p, _, _ := newTrial(t)
	// The hook keeps the run's note of its trial, so that all it wrote after the undo can be taken away again.
	dir := testbed.Sure(filepath.Glob(p.dir + "/state/bundles/*"))[0]
	p.write("out.hook", "cp "+dir+"/trial "+dir+"/kept")
	p.run(exitFailed, p.scheduledRun()...)
	testbed.Run(t, "env", "-C", dir, "sh", "-ec", "rm undone@*; mv kept trial")
	p.runsQuietly()
	p.holds("out.starts", "good bad good ")
}

func TestARunThatHasWaitedDoesNotTryWhatTheOtherHasUndone(t *testing.T) {
	p, _, _ := newTrial(t)
	p.write("out.hook", `until [ -e "$OUT.go" ]; do sleep 0.05; done`)
	first := p.startRun()
	testbed.Eventually(t, time.Minute, "the first run", func() bool { return durable.PreviousOutput(p.dir+"/out.hooked") != nil })
	time.AfterFunc(500*time.Millisecond, func() { p.write("out.go", "") })
	p.runsQuietly()
	testbed.Equal(t, "the first run's code", first(), exitFailed)
	p.holds("out.starts", "good bad good ")
}

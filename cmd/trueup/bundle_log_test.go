package main

import (
	"encoding/json/v2"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/trueup-dev/trueup/engine/bundle"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// logs requires the tag's log, newest first, as "ACTION REFERENCE".
func (p *puller) logs(want ...string) {
	p.Helper()
	out, _ := p.run(0, "bundle", "log", p.ref, "--format=json")
	var moves []bundle.Move
	testbed.Must(p, json.Unmarshal([]byte(out), &moves))
	var got []string
	for _, move := range moves {
		got = append(got, fmt.Sprintf("%s %s@%s", move.Action, p.ref[:strings.LastIndex(p.ref, ":")], move.Digest))
	}
	testbed.Same(p, "the log", got, want...)
}

func (p *puller) rollsBackTo(want string, flags ...string) {
	p.Helper()
	got, _ := p.run(0, append([]string{"bundle", "rollback", p.ref}, flags...)...)
	testbed.Equal(p, "the bundle after a rollback", got, want)
}

func TestRollbacksGoFurtherAndFurtherBack(t *testing.T) {
	p := newPuller(t)
	p.makeKeys("ours")
	p.refuses(exitFailed, "no such tag", "bundle", "log", p.ref)
	unsigned := p.publish("0", "")
	a := p.publish("a", "", "--sign", "ours.key")
	b := p.publish("b", "", "--sign", "ours.key")
	c := p.publish("c", "", "--sign", "ours.key")
	p.rollsBackTo(b)
	p.run(0, "apply", p.ref, "--verify-key", "ours.pub")
	p.holds("out", "b")
	d := p.publish("d", "", "--sign", "ours.key")
	p.rollsBackTo(b, "--verify-key", "ours.pub")
	p.rollsBackTo(a)
	p.refuses(exitFailed, "is not signed, so hosts with a key would refuse it", "bundle", "rollback", p.ref)
	p.rollsBackTo(unsigned, "--allow-unsigned")
	p.refuses(exitFailed, "no earlier bundle", "bundle", "rollback", p.ref)
	p.logs("rollback "+unsigned, "rollback "+a, "rollback "+b, "push "+d, "rollback "+b, "push "+c, "push "+b, "push "+a, "push "+unsigned)
	p.refuses(0, "rollback  "+digestOf(unsigned)+"  (current)\n", "bundle", "log", p.ref)
	p.refuses(exitInvalid, "name a tag", "bundle", "rollback", a)
}

func TestTheLogKeepsWhatOtherToolsHaveLeft(t *testing.T) {
	p := newPuller(t)
	a := p.publish("a", "")
	b := p.publish("b", "")
	// This tag is too long for its log's to hold it.
	p.ref += strings.Repeat("x", 120)
	p.copyInRegistry(a, p.ref)
	p.logs("found " + a)
	c := p.publish("c", "")
	p.copyInRegistry(b, p.ref)
	p.logs("found "+b, "push "+c, "found "+a)
	p.rollsBackTo(c)

	// The registry refuses an index that lists what it has lost.
	testbed.Must(t, remote.Delete(inRegistry(a)))
	p.refuses(exitFailed, "no longer has it", "bundle", "rollback", p.ref)
	d := p.publish("d", "")
	p.logs("push "+d, "rollback "+c, "found "+b, "push "+c)
}

func TestARollbackThatIsCutShortIsFinishedAndGoesNoFurther(t *testing.T) {
	t.Parallel()
	// The writes are the log and the tag, and then the log again.
	for write := int64(1); write <= 2; write++ {
		t.Run("", func(t *testing.T) {
			p := newPuller(t)
			a := p.publish("a", "")
			b := p.publish("b", "")
			c := p.publish("c", "")
			p.cutAfter(write)
			p.run(exitFailed, "bundle", "rollback", p.ref)
			p.Inject(nil)
			p.refuses(0, "finished a rollback", "bundle", "rollback", p.ref)
			p.logs("rollback "+b, "push "+c, "push "+b, "push "+a)
			p.rollsBackTo(a)
		})
	}
}

func TestANewTagIsWrittenOnceAndSoIsItsLog(t *testing.T) {
	p := newPuller(t)
	pinned := p.publish("a", "")
	var written []string
	for _, request := range p.Requests() {
		if tag, ok := strings.CutPrefix(request, http.MethodPut+" /v2/states/site/manifests/"); ok {
			written = append(written, tag)
		}
	}
	testbed.Same(t, "the manifests", written, digestOf(pinned), "prod", "trueup-log-prod")
}

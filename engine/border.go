package engine

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema"
)

// Peers is the way to the other machines of a state.
type Peers interface {
	// Hear gives the news of what this machine imports, each once.
	Hear() <-chan News
	// Tell passes on the news of an export.
	Tell(News)
	// Idle says that the run can do nothing until it has more news than some number.
	Idle(heard int)
}

// News says how the resources with an id have fared on their machine.
type News struct {
	schema.Ref
	// Status is Failed if any of them has, or was skipped. Culprit is then the resource at the root of that.
	Status  report.Status `json:"status"`
	Culprit string        `json:"culprit,omitempty"`
	// Action is theirs, if there is just one. It is Deferred if any is.
	Action      modules.Action `json:"action,omitempty"`
	Provisional bool           `json:"provisional,omitzero"`
	// Change stands for their latest change, in this run or an earlier one. A watcher's machine
	// keeps the one that it has seen, so no trigger is lost whichever end is cut off.
	Change string `json:"change,omitempty"`
	// Objects is a digest of what they manage. Both ends keep Change under that too, so it outlasts a change of the id.
	Objects string          `json:"objects,omitempty"`
	Outputs modules.Outputs `json:"outputs,omitempty"`
	// Sensitive names those of the outputs that are secrets.
	Sensitive []string `json:"sensitive,omitempty"`
}

// AllDone is the news that every machine has done all but its prune. One that is to prune tells it of itself, and then hears it of all.
var AllDone = schema.Ref{ID: "the other machines"}

// border gives the resources that cross machines their turns.
type border struct {
	*run
	scheduler *scheduler
	recorder  *recorder

	heard   map[schema.Ref]News
	waiting map[schema.Ref]*node
	// removals are those of a prune that wait for AllDone.
	removals []*node
}

// holdsRemoval keeps a prune back until all the machines have done the rest, and reports whether it has seen to the node.
// What is no longer declared here may have moved to another, so a failure there prunes nothing here.
func (b *border) holdsRemoval(ctx context.Context, n *node) bool {
	if b.peers == nil || !n.Pruned || b.scheduler.anyFailed || ctx.Err() != nil {
		return false
	}
	news, isHere := b.heard[AllDone]
	switch {
	case !isHere && b.removals == nil:
		b.peers.Tell(News{Ref: AllDone})
		fallthrough
	case !isHere:
		b.removals = append(b.removals, n)
	case news.Status == report.Failed:
		b.scheduler.skip(n, "nothing is pruned in a run in which something has failed, as on "+news.Culprit)
	default:
		return false
	}
	return true
}

func (b *border) releaseRemovals() {
	b.scheduler.release(b.removals...)
	b.removals = nil
}

func (b *border) waitsForNews() bool { return len(b.waiting) > 0 || b.removals != nil }

// cross takes a crossing whose turn has come.
func (b *border) cross(ctx context.Context, n *node) {
	n.outcome.quiet = true
	switch {
	case b.peers == nil:
		b.scheduler.finishQuietly(n)
	case !n.IsImport():
		b.tell(n)
	case !n.Selected && !b.startsWave(n):
		b.scheduler.finishQuietly(n)
	case ctx.Err() != nil:
		b.scheduler.finish(n, report.Skipped)
	default:
		b.waiting[n.Crossing.Ref] = n
		if news, isHere := b.heard[n.Crossing.Ref]; isHere {
			b.receive(news)
		}
	}
}

// startsWave reports whether an import is one that a wave of `serial` waits for. A narrowed run keeps to the waves too.
func (b *border) startsWave(n *node) bool {
	for next := range b.each(n.Next) {
		for _, need := range next.Needs {
			if need.On == n.Node && need.IsSerial() {
				return true
			}
		}
	}
	return false
}

// incoming is nil while nothing waits for news.
func (b *border) incoming() <-chan News {
	if !b.waitsForNews() {
		return nil
	}
	return b.peers.Hear()
}

// await blocks until there is news, when nothing else can go on. It reports false if nothing waits for any.
func (b *border) await(ctx context.Context) bool {
	if !b.waitsForNews() {
		return false
	}
	b.peers.Idle(len(b.heard))
	select {
	case news := <-b.peers.Hear():
		b.receive(news)
	case <-ctx.Done():
		for _, n := range b.waiting {
			b.scheduler.finish(n, report.Skipped)
		}
		clear(b.waiting)
		b.releaseRemovals()
	}
	return true
}

// receive ends the import that some news is for, as if its resources had been this machine's.
func (b *border) receive(news News) {
	b.heard[news.Ref] = news
	if news.Ref == AllDone {
		b.releaseRemovals()
	}
	n := b.waiting[news.Ref]
	if n == nil {
		return
	}
	delete(b.waiting, news.Ref)
	// What was read ahead may rest on the other machine.
	b.disturbed = b.disturbed || news.Status != report.Unchanged
	n.outcome.Plan = modules.Plan{Action: news.Action, Provisional: news.Provisional, Outputs: news.Outputs, SecretOutputs: news.Sensitive}
	for _, name := range news.Sensitive {
		b.conceal(news.Outputs[name])
	}
	if news.Status == report.Failed {
		n.outcome.culprit = news.Culprit
	} else if n.Watchers != nil {
		b.react(n, news)
	}
	b.scheduler.finish(n, news.Status)
}

// The journal keeps a News.Change as the outputs of a crossing: the change, and the id that it was of.
const (
	changeOutput = "change"
	idOutput     = "id"
)

// objectsKey is where the journal keeps a crossing's change a second time, by what its resources manage.
func (b *border) objectsKey(n *node, objects string) string {
	return "change:" + b.doc.Name + ":" + objects + " on " + n.Crossing.Machine
}

func (b *border) keptText(key, output string) string {
	var text string
	_ = json.Unmarshal(b.journal.Outputs(key)[output], &text) // There may be none.
	return text
}

// lastChange gives the change that is kept for a crossing, or else for the same objects under a former id.
func (b *border) lastChange(n *node, objects string) string {
	own := b.keptText(n.Key, changeOutput)
	if own != "" || objects == "" {
		return own
	}
	key := b.objectsKey(n, objects)
	// Another resource may have the same objects, as two lines of one file have. Its change is not this one's to tell.
	_, isAnothers := b.doc.Members(b.keptText(key, idOutput))
	if isAnothers && !n.IsImport() {
		return ""
	}
	return b.keptText(key, changeOutput)
}

func (b *border) keepChange(n *node, news News) {
	kept := modules.Outputs{changeOutput: modules.JSON(news.Change), idOutput: modules.JSON(news.ID)}
	b.journal.Remember(n.Key, kept)
	if news.Objects != "" {
		b.journal.Remember(b.objectsKey(n, news.Objects), kept)
	}
}

// digestObjects gives the News.Objects of an export. It is empty if that has only commands.
func digestObjects(export *node) string {
	var keys []string
	for _, need := range export.Needs {
		keys = append(keys, need.On.Objects()...)
	}
	if keys == nil {
		return ""
	}
	slices.Sort(keys)
	return fmt.Sprintf("%.12x", sha256.Sum256([]byte(strings.Join(keys, "\x00"))))
}

// react triggers the watchers of an import, if there is a change that this machine has not seen.
func (b *border) react(n *node, news News) {
	if news.Change == "" || news.Change == b.lastChange(n, news.Objects) {
		return
	}
	// The watchers were read ahead without this trigger.
	b.disturbed = true
	b.recorder.recordTriggers(n)
	b.keepChange(n, news)
	if news.Action != modules.Deferred {
		return
	}
	for _, recorded := range n.triggers.recorded {
		recorded.watcher.triggers.doubtful++
	}
}

// tell ends an export, whose resources have all had their turn.
func (b *border) tell(n *node) {
	news := News{Ref: n.Crossing.Ref, Status: report.Unchanged, Objects: digestObjects(n)}
	for _, need := range n.Needs {
		b.add(&news, b.own(need.On))
	}
	owed := b.journal.Owed(n.Key)
	if owed != nil && news.Status != report.Failed {
		news.Change = rand.Text()
		b.keepChange(n, news)
		b.journal.Settle(n.Key, owed...)
	}
	news.Change = b.lastChange(n, news.Objects)
	if len(n.Needs) == 1 {
		b.addOutputs(&news, b.own(n.Needs[0].On), n.Crossing.Export.Wanted)
	}
	// After a prune the others have gone on, and hear of it in their next run.
	if n.Rerun == nil {
		b.peers.Tell(news)
	}
	b.scheduler.finishQuietly(n)
}

// add sums one resource into some news.
func (b *border) add(news *News, member *node) {
	o := &member.outcome
	news.Provisional = news.Provisional || o.Provisional
	if news.Action != modules.Deferred && o.status != report.Unchanged {
		news.Action = o.Action
	}
	switch {
	case news.Status == report.Failed:
	case o.status == report.Failed || o.status == report.Skipped || o.blockedBy != nil:
		news.Status = report.Failed
		news.Culprit = member.culprit()
	case o.status != report.Unchanged:
		news.Status = o.status
	}
}

func (b *border) addOutputs(news *News, member *node, wanted []string) {
	news.Outputs = modules.Outputs{}
	for name, output := range member.outcome.Outputs {
		if !slices.Contains(wanted, name) && !slices.Contains(wanted, "") {
			continue
		}
		news.Outputs[name] = output
		if name != modules.ExitCode && b.isSensitiveOutput(member, name) {
			news.Sensitive = append(news.Sensitive, name)
		}
	}
}

// culprit names the resource at the root of a node's failure, on whichever machine.
func (n *node) culprit() string {
	switch {
	case n.outcome.blockedBy != nil:
		return n.outcome.blockedBy.culprit()
	case n.outcome.culprit != "":
		return n.outcome.culprit
	}
	return n.ID
}

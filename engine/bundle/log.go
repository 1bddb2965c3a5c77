package bundle

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/registry"
)

// A tag's log is an OCI index under a tag of its own, with an entry for each move, oldest first. It lies outside the
// bundles, whose digests so depend on their files alone, and it keeps a registry from collecting them as untagged.
//
// A registry cannot write two tags at once. So a move is first logged as pending, then made, and then logged as
// done; and whoever reads the log settles a pending move by where the tag is.
const (
	logPrefix = "trueup-log-"
	maxTag    = 128
	maxMoves  = 100

	actionAnnotation  = "dev.trueup.log.action"
	timeAnnotation    = "dev.trueup.log.time"
	pendingAnnotation = "dev.trueup.log.pending"
)

// Action is how a tag has come to point at a bundle.
type Action string

// The actions. Found is for a move that has left no record, such as one by another tool.
const (
	Pushed     Action = "push"
	RolledBack Action = "rollback"
	Found      Action = "found"
)

// Move is an entry of a tag's log.
type Move struct {
	Digest string `json:"digest"`
	Action Action `json:"action"`
	// Time is by the clock of the machine that has made the move. It is zero for one that was found.
	Time time.Time `json:"time,omitzero"`

	manifest v1.Descriptor
}

func newMove(manifest v1.Descriptor, action Action, when time.Time) Move {
	return Move{
		Digest:   manifest.Digest.String(),
		Action:   action,
		Time:     when.UTC().Truncate(time.Second),
		manifest: v1.Descriptor{MediaType: manifest.MediaType, Size: manifest.Size, Digest: manifest.Digest},
	}
}

func (m Move) entry() v1.Descriptor {
	entry := m.manifest
	entry.Annotations = map[string]string{actionAnnotation: string(m.Action)}
	if !m.Time.IsZero() {
		entry.Annotations[timeAnnotation] = m.Time.Format(time.RFC3339)
	}
	return entry
}

// tagLog is a tag's log, brought up to date with where the tag is.
type tagLog struct {
	repository *registry.Repository
	tag        string
	// moves are those that were made. If the tag exists, the last one is to its bundle.
	moves     []Move
	tagExists bool
	// interrupted is a rollback that was begun and not logged as done, unless the tag has gone elsewhere since.
	interrupted *Move
	// unsaved is set if the registry's copy says something else than moves.
	unsaved bool
}

func logTag(tag string) string {
	if len(logPrefix+tag) > maxTag {
		return fmt.Sprintf("%s%x", logPrefix, sha256.Sum256([]byte(tag)))
	}
	return logPrefix + tag
}

func readLog(ctx context.Context, repository *registry.Repository, tag string) (*tagLog, error) {
	index, err := readListing(ctx, repository, logTag(tag))
	if err != nil {
		return nil, err
	}
	current, err := repository.Resolve(ctx, tag)
	if err != nil {
		return nil, err
	}
	l := &tagLog{repository: repository, tag: tag, tagExists: current != nil}
	for _, entry := range index.Manifests {
		when, _ := time.Parse(time.RFC3339, entry.Annotations[timeAnnotation]) // There may be none.
		move := newMove(entry, Action(entry.Annotations[actionAnnotation]), when)
		if entry.Annotations[pendingAnnotation] == "" {
			l.moves = append(l.moves, move)
		} else {
			l.settle(move, current)
		}
	}
	if current != nil && !endsAt(l.moves, current.Digest) {
		l.moves = append(l.moves, newMove(*current, Found, time.Time{}))
		l.interrupted = nil
		l.unsaved = true
	}
	return l, nil
}

// settle counts a pending move if the tag shows that it was made.
func (l *tagLog) settle(pending Move, current *v1.Descriptor) {
	l.unsaved = true
	if current != nil && current.Digest == pending.manifest.Digest {
		l.moves = append(l.moves, pending)
	}
	if pending.Action == RolledBack {
		l.interrupted = &pending
	}
}

func endsAt(moves []Move, digest v1.Hash) bool {
	return len(moves) > 0 && moves[len(moves)-1].manifest.Digest == digest
}

// move points the tag at a manifest, and logs that.
func (l *tagLog) move(ctx context.Context, manifest []byte, action Action) error {
	move := newMove(registry.Describe(registry.KindOf(manifest), manifest), action, time.Now())
	if l.tagExists && endsAt(l.moves, move.manifest.Digest) {
		return l.finish(ctx)
	}
	// A new tag has no past to lose. Its log is written just once, as a registry whose tags are immutable requires.
	if l.tagExists {
		pending := move.entry()
		pending.Annotations[pendingAnnotation] = "true"
		if err := l.write(ctx, pending); err != nil {
			return err
		}
	}
	if err := putManifest(ctx, l.repository, l.tag, manifest); err != nil {
		return err
	}
	l.moves = append(l.moves, move)
	l.unsaved = true
	return l.finish(ctx)
}

// finish logs as done the move that has brought the tag where it is.
func (l *tagLog) finish(ctx context.Context) error {
	if !l.unsaved {
		return nil
	}
	if err := l.write(ctx); err != nil {
		return fmt.Errorf("the tag has moved, but its log is not finished, so run this again: %w", err)
	}
	return nil
}

// write stores the log. A registry may refuse an index that lists a deleted manifest, so it then tries without those.
func (l *tagLog) write(ctx context.Context, pending ...v1.Descriptor) error {
	l.moves = l.moves[max(0, len(l.moves)-maxMoves):]
	refusal := l.put(ctx, pending)
	if refusal == nil || registry.Down(refusal) {
		return refusal
	}
	var kept []Move
	for _, move := range l.moves {
		found, err := l.repository.Resolve(ctx, move.Digest)
		if err != nil {
			return refusal
		}
		if found != nil {
			kept = append(kept, move)
		}
	}
	if len(kept) == len(l.moves) {
		return refusal
	}
	l.moves = kept
	return l.put(ctx, pending)
}

func (l *tagLog) put(ctx context.Context, pending []v1.Descriptor) error {
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex}
	for _, move := range l.moves {
		index.Manifests = append(index.Manifests, move.entry())
	}
	index.Manifests = append(index.Manifests, pending...)
	return putManifest(ctx, l.repository, logTag(l.tag), modules.JSON(index))
}

// Log lists what the tag has pointed at, newest first. It writes nothing.
func (r *Remote) Log(ctx context.Context) ([]Move, error) {
	l, err := r.openLog(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r, err)
	}
	slices.Reverse(l.moves)
	return l.moves, nil
}

// openLog reads the log of a tag that exists.
func (r *Remote) openLog(ctx context.Context) (*tagLog, error) {
	repository, err := r.open(0)
	if err != nil {
		return nil, err
	}
	l, err := readLog(ctx, repository, r.ref.Identifier())
	if err == nil && !l.tagExists {
		return nil, errNoTag
	}
	return l, err
}

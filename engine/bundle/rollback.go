package bundle

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trueup-dev/trueup/modules/lib/registry"
)

// Rollback says what the bundle that a tag goes back to must have. A rollback signs nothing, since anyone who can push can write the log.
type Rollback struct {
	// Keys, if there are any, are those of which one must have signed it.
	Keys Keys
	// AllowUnsigned lets a tag go from a signed bundle to one that is not.
	AllowUnsigned bool
}

// RollBack moves the tag to the bundle before its present one, and gives that one's digest.
// If the last rollback was interrupted it only finishes that, and reports so.
func (r *Remote) RollBack(ctx context.Context, terms Rollback) (digest string, resumed bool, err error) {
	l, err := r.openLog(ctx)
	if err != nil {
		return "", false, err
	}
	target := l.interrupted
	if target == nil {
		target = l.previous()
	}
	if target == nil {
		return "", false, errors.New("its log has no earlier bundle to go back to")
	}
	manifest, err := wholeBundle(ctx, l.repository, target.manifest.Digest)
	if err != nil {
		return "", false, fmt.Errorf("cannot go back to %s: %w", target.Digest, err)
	}
	if err := r.checkSigned(ctx, l, target.manifest.Digest, terms); err != nil {
		return "", false, err
	}
	return target.Digest, l.interrupted != nil, l.move(ctx, manifest, RolledBack)
}

// previous is the move before the present one, leaving out those that were rolled back. It is nil if there is none.
func (l *tagLog) previous() *Move {
	var standing []Move
	for _, move := range l.moves {
		// A rollback takes back all that has come since its bundle was last there.
		for move.Action == RolledBack && len(standing) > 0 && !endsAt(standing, move.manifest.Digest) {
			standing = standing[:len(standing)-1]
		}
		if !endsAt(standing, move.manifest.Digest) {
			standing = append(standing, move)
		}
	}
	if len(standing) < 2 {
		return nil
	}
	return &standing[len(standing)-2]
}

// wholeBundle gives the manifest of a bundle whose archive is still there.
func wholeBundle(ctx context.Context, repository *registry.Repository, digest v1.Hash) ([]byte, error) {
	errGone := errors.New("the registry no longer has it; push the files that you want again")
	manifest, err := repository.Manifest(ctx, digest)
	if registry.Status(err) == http.StatusNotFound {
		return nil, errGone
	}
	if err != nil {
		return nil, err
	}
	layer, err := layerOf(manifest)
	if err != nil {
		return nil, err
	}
	isThere, err := repository.HasBlob(ctx, layer)
	if err == nil && !isThere {
		return nil, errGone
	}
	return manifest, err
}

// checkSigned keeps a tag from going to a bundle that the hosts with a key would refuse.
func (r *Remote) checkSigned(ctx context.Context, l *tagLog, target v1.Hash, terms Rollback) error {
	if terms.Keys != nil {
		_, err := findSignature(ctx, l.repository, target, func(s signature) error { return s.verify(terms.Keys, r.ref.Context(), target) })
		return err
	}
	if terms.AllowUnsigned {
		return nil
	}
	wasSigned, err := r.hasSignature(ctx, l.repository, l.moves[len(l.moves)-1].manifest.Digest)
	if err != nil || !wasSigned {
		return err
	}
	isSigned, err := r.hasSignature(ctx, l.repository, target)
	if err != nil || isSigned {
		return err
	}
	return fmt.Errorf("the bundle before, %s, is not signed, so hosts with a key would refuse it; "+
		"push its files with --sign, or pass --allow-unsigned", target)
}

// hasSignature reports whether a digest is signed for this repository, by whichever key.
func (r *Remote) hasSignature(ctx context.Context, repository *registry.Repository, digest v1.Hash) (bool, error) {
	_, err := findSignature(ctx, repository, digest, func(s signature) error { return s.covers(r.ref.Context(), digest) })
	if _, refused := errors.AsType[*refusedError](err); refused {
		return false, nil
	}
	return err == nil, err
}

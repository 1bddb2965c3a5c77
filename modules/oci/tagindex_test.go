package oci

import (
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestRemovalsFromGHCRAreRefusedInThePlan(t *testing.T) {
	// A folder stands in for the registry, so nothing is sent.
	s := &session{family: &family{}}
	folder := &layout{dir: t.TempDir()}
	open := func(p place) (*view, error) { return &view{place: p, store: folder, session: s}, nil }
	refused := func(err error) bool { return err != nil && strings.Contains(err.Error(), "GHCR answers 405") }
	d := testbed.Sure(newDraft(open, "", "ghcr.io/team/app"))
	if err := d.planRemovals(t.Context(), []string{"old"}, declarations{}); !refused(err) {
		t.Errorf("a removal alone gives %v", err)
	}

	d.move("new", nil, &v1.Descriptor{Digest: v1.Hash{Algorithm: "sha256", Hex: strings.Repeat("a", 64)}})
	testbed.Must(t, d.planRemovals(t.Context(), []string{"old", "older"}, declarations{}))
	var step work
	plan := d.finish(modules.Update, &step)
	if len(plan.Changes) != 1 || !strings.Contains(plan.Notice, "old and 1 more cannot be removed") {
		t.Errorf("with a copy, the plan is %s", modules.JSON(plan))
	}
	if err := s.apply(t.Context(), open, &step); !refused(err) {
		t.Errorf("its apply gives %v", err)
	}
}

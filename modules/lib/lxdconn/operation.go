package lxdconn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules/lib/progress"
)

// windDown is how long an operation is watched after it was told to stop.
const windDown = 10 * time.Second

// Wait reports an operation's progress until it ends, and gives its last state. When ctx ends, it cancels the
// operation on the server.
func (s *Server) Wait(ctx context.Context, op *api.Operation) (*api.Operation, error) {
	watch, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	stop := context.AfterFunc(ctx, func() {
		time.AfterFunc(windDown, giveUp)
		s.keepCancelling(watch, op)
	})
	defer stop()

	now := op
	for !now.StatusCode.IsFinal() {
		next, err := s.poll(watch, op)
		if err != nil && ctx.Err() != nil {
			return now, fmt.Errorf("%w; the server may still finish its operation (%s)", context.Cause(ctx), op.Description)
		}
		if err != nil {
			return now, err
		}
		now = next
		reportProgress(ctx, now)
	}
	switch {
	case now.StatusCode == api.Success:
		return now, nil
	case ctx.Err() != nil:
		return now, context.Cause(ctx)
	case now.Err == "":
		return now, fmt.Errorf("the operation was cancelled on the server (%s)", op.Description)
	}
	return now, classify(errors.New(now.Err))
}

// keepCancelling asks until the server agrees or ctx ends. A download can be cancelled only once it has begun, and
// some operations never.
func (s *Server) keepCancelling(ctx context.Context, op *api.Operation) {
	for ctx.Err() == nil {
		if err := s.Cancel(ctx, op); err == nil {
			return
		}
		time.Sleep(200 * time.Millisecond)
	}
}

func reportProgress(ctx context.Context, op *api.Operation) {
	for _, key := range slices.Sorted(maps.Keys(op.Metadata)) {
		text, isText := op.Metadata[key].(string)
		if isText && strings.HasSuffix(key, "_progress") {
			progress.Report(ctx, text)
		}
	}
}

// poll reads an operation once it has ended, or after a second.
func (s *Server) poll(ctx context.Context, op *api.Operation) (*api.Operation, error) {
	now := &api.Operation{}
	_, err := s.Get(ctx, "operations/"+op.ID+"/wait?timeout=1", now)
	if IsAnswer(err) {
		// Some versions answer a wait with an error if it times out, or if the operation fails.
		_, err = s.Get(ctx, "operations/"+op.ID, now)
	}
	return now, err
}

// Cancel asks the server to stop an operation.
func (s *Server) Cancel(ctx context.Context, op *api.Operation) error {
	return s.explain(ctx, s.Client(ctx).DeleteOperation(op.ID))
}

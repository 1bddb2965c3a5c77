package oci

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/hashicorp/go-multierror"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/lib/registry"
)

// apply copies, and removes only if every copy is done.
func (s *session) apply(ctx context.Context, open opener, w *work) (err error) {
	d, err := newDraft(open, w.Source, w.Target)
	if err != nil {
		return modules.Untouched(err)
	}
	d.work = *w
	c := &copier{draft: d}
	if folder, ok := d.target.store.(*layout); ok {
		if err := folder.begin(ctx); err != nil {
			return modules.Untouched(err)
		}
		defer func() { err = errors.Join(err, folder.end()) }()
	}
	err = c.run(ctx, s.writers.Of(string(w.Target)))
	if !c.touched.Load() {
		return modules.Untouched(err)
	}
	return err
}

// run shares the repository's lock while it copies, and has it alone while it removes.
func (c *copier) run(ctx context.Context, lock *sync.RWMutex) error {
	lock.RLock()
	err := c.copyAll(ctx)
	lock.RUnlock()
	switch {
	case err != nil:
		return err
	case c.work.Refusal != "":
		return errors.New(c.work.Refusal)
	case len(c.work.Removals) == 0:
		return nil
	}
	lock.Lock()
	defer lock.Unlock()
	return c.removeAll(ctx)
}

// copier carries out a draft.
type copier struct {
	*draft
	// touched is set once a tag or a referrer may have changed.
	touched atomic.Bool
	// done counts the bytes that were sent, and shown is when that was last reported.
	done, shown atomic.Int64
}

// copyAll goes on past an image that fails, until so many have that the fault cannot be theirs.
func (c *copier) copyAll(ctx context.Context) error {
	const tolerated = 20
	var failures []error
	stopped := each(ctx, len(c.work.Images), func(ctx context.Context, i int) error {
		image := c.work.Images[i]
		err := c.copyImage(ctx, image)
		if err == nil || ctx.Err() != nil {
			return nil //nolint:nilerr // each reports why the context has ended
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		failures = append(failures, fmt.Errorf("%s: %w", image.names(), err))
		if len(failures) > tolerated {
			return errors.New("the other images were not tried")
		}
		return nil
	})
	return errors.Join(Summary(failures), stopped, c.commit(ctx))
}

// commit makes a layout's changes take effect. A registry's have already.
func (c *copier) commit(ctx context.Context) error {
	if folder, ok := c.target.store.(*layout); ok {
		return folder.commit(ctx, c.work.Spared)
	}
	return nil
}

// Summary makes one error of many, whose message shows the first few. It gives nil for none.
func Summary(failures []error) error {
	all := &multierror.Error{Errors: failures, ErrorFormat: firstFew}
	return all.ErrorOrNil()
}

// firstFew is a multierror.ErrorFormatFunc. It never counts just one error, which takes no more room to show.
func firstFew(failures []error) string {
	const shown = 5
	if len(failures) <= shown+1 {
		return errors.Join(failures...).Error()
	}
	return fmt.Sprintf("%v\nand %d more", errors.Join(failures[:shown]...), len(failures)-shown)
}

func (c *copier) copyImage(ctx context.Context, image transfer) error {
	var writes []write
	if len(image.Attached) > 0 && len(image.Tags) > 0 {
		// A registry may refuse a referrer whose subject it lacks.
		writes = []write{{Manifest: image.Manifest}}
	}
	writes = append(writes, image.Attached...)
	for _, tag := range image.Tags {
		writes = append(writes, write{Tag: tag, Manifest: image.Manifest})
	}
	for _, w := range writes {
		skip, err := c.superfluous(ctx, w)
		if err != nil {
			return err
		}
		if skip {
			continue
		}
		if err := c.write(ctx, w); err != nil {
			return err
		}
	}
	return nil
}

// write stores a manifest, after all that it refers to.
func (c *copier) write(ctx context.Context, w write) error {
	return c.once(ctx, w.Tag+"@"+w.Manifest.Digest.String(), func() error {
		m, err := c.read(ctx, w.Manifest)
		if err != nil {
			return err
		}
		err = m.eachPart(ctx, c.sendBlob, func(ctx context.Context, child v1.Descriptor) error {
			if !c.work.Send[child.Digest.String()] {
				return nil
			}
			return c.write(ctx, write{Manifest: child})
		})
		if err != nil {
			return err
		}
		if w.Tag != "" || m.Subject != nil {
			c.touched.Store(true)
		}
		// A registry requires the type that the manifest states, whatever the source served it as.
		w.Manifest.MediaType = registry.KindOf(m.raw)
		return c.target.store.PutManifest(ctx, w.Tag, w.Manifest, m.raw)
	})
}

// once does a job for all the resources that copy between the same two places.
func (c *copier) once(ctx context.Context, what string, job func() error) error {
	return c.target.session.sent.do(ctx, fmt.Sprint(c.work.Source, " ", c.work.Target, " ", what), job)
}

func (c *copier) sendBlob(ctx context.Context, blob v1.Descriptor) error {
	if !c.work.Send[blob.Digest.String()] {
		return nil
	}
	content := c.source.content(blob)
	data := c.made(blob.Digest)
	if data != nil {
		content = registry.Bytes(blob, data)
	}
	// An attempt that starts over takes back what the last one counted.
	var counted atomic.Int64
	reach := func(n int64) { c.advance(ctx, n-counted.Swap(n)) }
	open := content.Open
	content.Open = func(ctx context.Context) (io.ReadCloser, error) {
		body, err := open(ctx)
		return &meter{ReadCloser: body, ctx: ctx, reach: reach}, err
	}
	err := c.once(ctx, blob.Digest.String(), func() error { return c.target.store.PutBlob(ctx, content) })
	if err == nil {
		reach(blob.Size)
	}
	return err
}

// advance counts bytes as sent, and reports the total ten times a second and at the end.
func (c *copier) advance(ctx context.Context, n int64) {
	done := c.done.Add(n)
	now := time.Now().UnixMilli()
	last := c.shown.Load()
	due := now-last >= 100 || done == c.work.Bytes
	if due && c.shown.CompareAndSwap(last, now) {
		progress.Transfer(ctx, "copied", min(done, c.work.Bytes), c.work.Bytes)
	}
}

// meter tells how far a stream has been read, and ends it with its context, which a file does not.
type meter struct {
	io.ReadCloser
	ctx   context.Context
	reach func(int64)
	read  int64
}

func (m *meter) Read(p []byte) (int, error) {
	if m.ctx.Err() != nil {
		return 0, context.Cause(m.ctx)
	}
	n, err := m.ReadCloser.Read(p)
	m.read += int64(n)
	m.reach(m.read)
	return n, err
}

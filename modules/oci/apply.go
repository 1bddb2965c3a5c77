package oci

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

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
	lock := s.writers.Of(string(w.Target))
	lock.RLock()
	err = c.copyAll(ctx)
	lock.RUnlock()
	if err == nil && w.Refusal != "" {
		err = errors.New(w.Refusal)
	}
	if err == nil && len(w.Removals) > 0 {
		lock.Lock()
		err = c.removeAll(ctx)
		lock.Unlock()
	}
	if !c.touched.Load() {
		return modules.Untouched(err)
	}
	return err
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
	stopped := each(ctx, len(c.work.Images), func(ctx context.Context, i int) (stop error) {
		image := c.work.Images[i]
		if err := c.copyImage(ctx, image); err != nil && ctx.Err() == nil {
			c.locked(func() {
				failures = append(failures, fmt.Errorf("%s: %w", strings.Join(append(image.Tags, image.Manifest.Digest.String()), " "), err))
				if len(failures) > tolerated {
					stop = errors.New("the other images were not tried")
				}
			})
		}
		return stop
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

// Summary joins the first few of many errors.
func Summary(failures []error) error {
	const shown = 5
	if len(failures) > shown+1 {
		failures = append(failures[:shown:shown], fmt.Errorf("and %d more", len(failures)-shown))
	}
	return errors.Join(failures...)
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
	if data := c.made(blob.Digest); data != nil {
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

func (c *copier) advance(ctx context.Context, n int64) {
	done, now := c.done.Add(n), time.Now().UnixMilli()
	if last := c.shown.Load(); (now-last >= 100 || done == c.work.Bytes) && c.shown.CompareAndSwap(last, now) {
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

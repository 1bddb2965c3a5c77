// Package sdk makes a plugin of kinds that are written just as built-in ones are.
package sdk

import (
	"bufio"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

// Plugin is kinds, named without the plugin's own name, and definitions for their schemas.
type Plugin struct {
	Kinds       []modules.Kind
	Definitions map[string]jsontext.Value
}

// Main serves trueup until its input ends. From here on os.Stdout leads to standard error, so that a stray print does no harm.
func (p Plugin) Main() {
	debug.SetGCPercent(400) // A plugin lives for one run, so it can spare itself most collections.
	out := os.Stdout
	os.Stdout = os.Stderr
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	err := p.Serve(ctx, os.Stdin, out)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// Serve answers requests until there are no more.
func (p Plugin) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	var writing sync.Mutex
	send := func(line []byte) error {
		writing.Lock()
		defer writing.Unlock()
		_, err := out.Write(append(line, '\n'))
		return err
	}
	ctx = progress.With(ctx, func(id, status string) {
		update := Reply[jsontext.Value]{Protocol: Protocol, Progress: &Progress{ID: id, Status: status}}
		_ = send(modules.JSON(update)) // Sending the answer fails too, and reports it.
	})
	lines := bufio.NewReaderSize(in, 1<<20)
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		var request Request
		if err := json.Unmarshal(line, &request); err != nil {
			return err
		}
		if err := send(p.answer(ctx, &request)); err != nil {
			return err
		}
	}
}

// reply encodes the outcome of a call as the line that answers it.
func reply[T any](result T, err error) []byte {
	r := Reply[T]{Protocol: Protocol, Result: result}
	switch {
	case errors.Is(err, modules.ErrNoExport):
		r.Error = NoExport
	case errors.Is(err, modules.ErrNoNames):
		r.Error = NoNames
	case err != nil:
		r.Error = err.Error()
	}
	return modules.JSON(r)
}

// answer serves one request. It answers "describe" in any protocol, which is how trueup learns of a mismatch.
func (p Plugin) answer(ctx context.Context, r *Request) []byte {
	if r.Method == "describe" {
		return reply(p.describe(), nil)
	}
	i := slices.IndexFunc(p.Kinds, func(kind modules.Kind) bool { return kind.Info().Name == r.Kind })
	if i >= 0 && r.Protocol == Protocol {
		kind := p.Kinds[i]
		switch r.Method {
		case "check":
			return reply(kind.Check(r.Resources), nil)
		case "plan":
			return reply(kind.Plan(ctx, *r.Env, r.Resources), nil)
		case "apply":
			return reply(kind.Apply(ctx, *r.Env, r.Resources, r.Steps), nil)
		case "export":
			return reply(kind.Export(ctx, *r.Env, *r.Export))
		}
	}
	return reply(jsontext.Value(nil), fmt.Errorf("it cannot %s a %s in protocol %d", r.Method, r.Kind, r.Protocol))
}

func (p Plugin) describe() Description {
	description := Description{Kinds: map[string]KindDescription{}, Definitions: p.Definitions}
	for _, kind := range p.Kinds {
		info := kind.Info()
		description.Kinds[info.Name] = KindDescription{
			Schema:  info.Schema(),
			Actions: info.Actions,
			Batches: info.Batches,
			Prune:   info.Prune,
		}
	}
	return description
}

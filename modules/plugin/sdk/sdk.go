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
	debug.SetGCPercent(400) // a plugin lives for one run
	out := os.Stdout
	os.Stdout = os.Stderr
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	err := p.Serve(ctx, os.Stdin, out)
	if stop(); err != nil {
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
		_ = send(modules.JSON(Reply[jsontext.Value]{Protocol: Protocol, Progress: &Progress{id, status}})) // the answer reports it
	})
	for lines := bufio.NewReaderSize(in, 1<<20); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		var request Request
		if err == nil {
			err = json.Unmarshal(line, &request)
		}
		if err == nil {
			err = send(p.answer(ctx, &request))
		}
		if err != nil {
			return err
		}
	}
}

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

func (p Plugin) answer(ctx context.Context, r *Request) []byte {
	description := Description{Kinds: map[string]KindDescription{}, Definitions: p.Definitions}
	for _, kind := range p.Kinds {
		switch info := kind.Info(); {
		case r.Method == "describe":
			description.Kinds[info.Name] = KindDescription{info.Schema(), info.Actions, info.Batches, info.Prune}
		case r.Protocol != Protocol || r.Kind != info.Name:
		case r.Method == "check":
			return reply(kind.Check(r.Resources), nil)
		case r.Method == "plan":
			return reply(kind.Plan(ctx, *r.Env, r.Resources), nil)
		case r.Method == "apply":
			return reply(kind.Apply(ctx, *r.Env, r.Resources, r.Steps), nil)
		case r.Method == "export":
			return reply(kind.Export(ctx, *r.Env, *r.Export))
		}
	}
	if r.Method == "describe" {
		return reply(description, nil)
	}
	return reply(jsontext.Value(nil), fmt.Errorf("it cannot %s a %s in protocol %d", r.Method, r.Kind, r.Protocol))
}

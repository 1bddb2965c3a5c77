package fstab

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// Path is where the table is.
const Path = "/etc/fstab"

// File is the system's table, for one call of a kind. It is safe for concurrent use.
type File struct {
	// Table reads it once, through pending work.
	Table func() (*Table, error)
	// owing is the key of a resource that changed it in a run which ended before systemd was told.
	owing string
}

// Open starts to read the table.
func Open(ctx context.Context, view *tool.View, env modules.Env) *File {
	owing, _ := os.ReadFile(debtFile(env)) // There is nearly never one.
	return &File{
		owing: string(owing),
		Table: sync.OnceValues(func() (*Table, error) {
			text, err := view.KnownText(ctx, Path)
			return Parse(text), err
		}),
	}
}

func debtFile(env modules.Env) string { return filepath.Join(env.StateDir, "fstab-reload") }

// Step is one resource's work on the table.
type Step struct {
	Files fileplan.Step `json:"files"`
	// ReloadFor is the key of the resource, if systemd is to read the table again.
	ReloadFor string `json:"reload_for,omitempty"`
}

// Write plans a new text of the table, for the resource with some key.
func (s *Step) Write(ctx context.Context, o *tool.Outline, key, text string) error {
	if runsSystemd(o.System) {
		s.ReloadFor = key
	}
	return o.Write(ctx, &s.Files, Path, text)
}

// FinishReload plans the reload that a resource still owes from an earlier run, if it owes one.
func (f *File) FinishReload(o *tool.Outline, s *Step, key string) {
	if f.owing == key && s.ReloadFor == "" && runsSystemd(o.System) {
		s.ReloadFor = key
		o.Show("fstab in systemd", "outdated", "reloaded")
	}
}

func runsSystemd(system *tool.System) bool {
	_, err := system.Stat("/run/systemd/system")
	return err == nil
}

// Apply writes the table and tells systemd, which would otherwise go on acting on the old one.
func (s *Step) Apply(ctx context.Context, system *tool.System, env modules.Env, sequence *tool.Sequence) {
	if s.ReloadFor == "" {
		sequence.WriteFiles(ctx, s.Files)
		return
	}
	sequence.Do(func() error { return noteDebt(env, s.ReloadFor) })
	sequence.WriteFiles(ctx, s.Files)
	sequence.Do(func() error {
		_, err := system.RunExplained(ctx, "systemctl daemon-reload", proc.Command{Argv: []string{"systemctl", "daemon-reload"}})
		if err != nil {
			return err
		}
		return os.Remove(debtFile(env))
	})
}

// noteDebt need not be durable, since a boot reads the table anyway.
func noteDebt(env modules.Env, key string) error {
	if err := os.MkdirAll(env.StateDir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(debtFile(env), []byte(key), 0o600)
}

package tool

import (
	"context"

	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// Try is System.Try on the real machine.
func Try(ctx context.Context, c proc.Command) (proc.Result, error) { return Local().Try(ctx, c) }

// Run is System.Run on the real machine.
func Run(ctx context.Context, c proc.Command) (string, error) { return Local().Run(ctx, c) }

// IsFile is System.IsFile on the real machine.
func IsFile(path string) bool { return Local().IsFile(path) }

// ReadFile is System.ReadFile on the real machine.
func ReadFile(path string) ([]byte, error) { return Local().ReadFile(path) }

// Settings is View.Text on the real machine.
func Settings(ctx context.Context, d *fileplan.Draft, path string) (string, error) {
	return (&View{System: Local(), Planner: d.Planner}).Text(ctx, path)
}

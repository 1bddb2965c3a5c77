package fleet

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// awaitBoot returns once a machine that has just been started can take a run. One whose boot
// hangs is run all the same after a while, since the run may be what it needs.
var awaitBoot = Errand[struct{}, struct{}]{Name: "boot", Do: func(ctx context.Context, _ struct{}) (struct{}, error) {
	const limit, poll = 2 * time.Minute, 50 * time.Millisecond
	init, _ := filepath.EvalSymlinks("/sbin/init") // A machine without one has nothing to wait for.
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for filepath.Base(init) == "systemd" && ctx.Err() == nil && isBooting(ctx) {
		time.Sleep(poll)
	}
	return struct{}{}, nil
}}

// isBooting asks systemd, which in its first moments does not answer.
func isBooting(ctx context.Context) bool {
	result, err := proc.Run(ctx, proc.Command{Argv: []string{"systemctl", "is-system-running", "--wait"}})
	state := strings.TrimSpace(string(result.Stdout))
	return err == nil && !slices.Contains([]string{"running", "degraded", "maintenance", "stopping"}, state)
}

package service

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

const (
	scriptDir = "/etc/init.d"
	// scriptGenerator makes a unit of each init script. A system may lack it.
	scriptGenerator = "/lib/systemd/system-generators/systemd-sysv-generator"
)

// scriptPaths are the init scripts from which a unit could be made.
func (l *layout) scriptPaths(name string) []string {
	stem, isService := strings.CutSuffix(name, ".service")
	if !isService || l.isUsers() || templateOf(name) != "" {
		return nil
	}
	return []string{scriptDir + "/" + stem, scriptDir + "/" + stem + ".sh"}
}

// findScript gives the path of the init script from which systemd makes a unit. It is empty if there is none.
func (f unitFiles) findScript(name string) (string, error) {
	for _, path := range f.scriptPaths(name) {
		place, err := f.Find("name", path)
		if err != nil {
			return "", err
		}
		isExecutable := tool.Is(place.Node, hostfs.File) && place.Node.Mode&0o100 != 0
		if isExecutable && f.System.IsFile(scriptGenerator) {
			return path, nil
		}
	}
	return "", nil
}

// scriptState is the file state of an init script. systemd itself only calls it generated.
func scriptState(system *tool.System, script string) string {
	startLinks := system.Glob("/etc/rc[2-5].d/S[0-9][0-9]" + filepath.Base(script))
	if startLinks != nil {
		return "enabled"
	}
	return "disabled"
}

var defaultStartPattern = tool.Pattern(`(?mi)^# Default-Start:.*[2-5]`)

// checkRunlevels fails for an init script that does not say when it is to be started.
func (f unitFiles) checkRunlevels(ctx context.Context, script string) error {
	text, err := f.Text(ctx, script)
	if err != nil {
		return err
	}
	if text != "" && !defaultStartPattern().MatchString(text) {
		return modules.Fail("enabled",
			"%s cannot be enabled: its header has no `# Default-Start:` with a runlevel from 2 to 5", script)
	}
	return nil
}

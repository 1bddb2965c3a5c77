package packages

import (
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// predictUnits gives each shipped unit the state that the scripts leave it in. Whether a program starts cannot be known,
// nor whether a condition holds, so only a plain timer is beyond doubt.
func (o *outlook) predictUnits(operations []Operation, contents []Contents) {
	var enables, starts []string
	upgrades := false
	for i, op := range operations {
		enables = append(enables, contents[i].Enables...)
		starts = append(starts, contents[i].Starts...)
		upgrades = upgrades || (op.wasInstalled() && contents[i].Scripted)
	}
	o.startsUnits = starts != nil
	if o.startsUnits {
		o.doubtLogs()
	}
	for _, name := range tool.SortedSet(slices.Concat(enables, starts)) {
		key := tool.UnitSpace + name
		file, isShipped := o.units[name]
		if slices.Contains(starts, name) {
			o.readDaemon(name, file)
		}
		if !isShipped {
			o.extent.Keys = append(o.extent.Keys, key)
			continue
		}
		state := tool.ShippedUnit{SHA256: file.Node.Content.SHA256, Enabled: slices.Contains(enables, name)}
		state.Running = state.Enabled && slices.Contains(starts, name)
		hasCondition := strings.Contains(string(file.Node.Content.Bytes), "\nCondition")
		isPlainTimer := strings.HasSuffix(name, ".timer") && !hasCondition
		state.Unsure = !isPlainTimer || !state.Running
		o.effects = append(o.effects, modules.Effect{Key: key, Value: modules.JSON(state)})
		if state.Enabled {
			o.doubtMatches("/etc/systemd/system/*.wants/" + name)
		}
		if upgrades {
			o.extent.Keys = append(o.extent.Keys, key)
		}
	}
}

// followers are the settings that name other units which a start also starts, or other names of the unit.
var followers = []string{"Wants", "Requires", "BindsTo", "Sockets", "Alias", "Also"}

// readDaemon finds what a unit that the install starts may change as it runs. Its file is empty unless it is shipped.
func (o *outlook) readDaemon(name string, file File) {
	stem := strings.TrimSuffix(name, path.Ext(name))
	o.doubtMatches("/run/" + stem + "*")
	o.extent.Patterns = append(o.extent.Patterns, tool.UnitSpace+stem+"@*")
	if file.Node == nil {
		return
	}
	for line := range strings.Lines(string(file.Node.Content.Bytes)) {
		setting, value, _ := strings.Cut(line, "=")
		home, namesFolders := tool.UnitFolders[setting]
		for word := range strings.FieldsSeq(value) {
			if namesFolders {
				o.doubtMatches(path.Join(home, word))
			} else if slices.Contains(followers, setting) {
				o.extent.Patterns = append(o.extent.Patterns, tool.UnitSpace+word)
			}
		}
	}
}

// doubtLogs takes the shipped settings of logrotate for the list of the logs that the started programs write.
func (o *outlook) doubtLogs() {
	for _, file := range o.settings {
		if path.Dir(file.Path) != "/etc/logrotate.d" {
			continue
		}
		for word := range strings.FieldsSeq(string(file.Node.Content.Bytes)) {
			if strings.HasPrefix(word, "/var/log/") {
				o.doubtMatches(word)
			}
		}
	}
}

// doubtMatches puts the paths that match a pattern within the packages' reach, unless they are known to bring them.
func (o *outlook) doubtMatches(pattern string) {
	o.extent.Patterns = append(o.extent.Patterns, fileplan.Key(o.view.System.Path(pattern)))
}

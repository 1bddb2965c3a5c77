package tool

import (
	"encoding/json/v2"
	"os"

	"github.com/trueup-dev/trueup/modules"
)

// runningSpace starts the key of an effect that starts or stops one of the system's units. It holds whether the unit then runs.
const runningSpace = "running:"

// RunningEffect tells later plans that a unit is started, restarted or reloaded, or else that it is stopped.
func RunningEffect(unit string, runs bool) modules.Effect {
	return modules.Effect{Key: runningSpace + unit, Value: modules.JSON(runs)}
}

// IsRunning reports whether one of the system's services runs now, without a process: systemd keeps a link for each that does.
func (s *System) IsRunning(unit string) bool {
	_, err := os.Lstat(s.Path("/run/systemd/units/invocation:" + unit))
	return err == nil
}

// WillStart reports whether pending work starts, restarts or reloads a unit.
func (v *View) WillStart(unit string) bool {
	effect, _ := v.Pending.Get(runningSpace + unit)
	return string(effect.Value) == "true"
}

// WillRun reports whether a service runs once the pending work is done, the install of its package included.
func (v *View) WillRun(unit string) bool {
	_, changes := v.Pending.Get(runningSpace + unit)
	if changes {
		return v.WillStart(unit)
	}
	effect, _ := v.Pending.Get(UnitSpace + unit)
	var shipped ShippedUnit
	_ = json.Unmarshal(effect.Value, &shipped) // An effect without a value starts nothing.
	return shipped.Running || v.System.IsRunning(unit)
}

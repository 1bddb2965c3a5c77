package project

import (
	"maps"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/validate"

	"github.com/trueup-dev/trueup/modules"
)

// Settings is the fields of a spec that are declared key by key. A nil device is removed.
type Settings struct {
	Description *string         `json:"description,omitzero"`
	Config      Keys            `json:"config,omitzero"`
	Devices     map[string]Keys `json:"devices,omitzero"`
	Exclusive   *bool           `json:"exclusive,omitzero"`
	Content
}

// Check adds the settings' problems, and orders their resource after what their devices name.
func (s *Settings) Check(client Client, checked *modules.Checked) {
	for _, key := range slices.Sorted(maps.Keys(s.Config)) {
		if IsOwnRecord(key) {
			checked.Refuse("config", "%s cannot be declared: trueup keeps its own records under %s*", key, RecordPrefix)
		}
	}
	client.needForKeys(checked, s.Config)
	for _, name := range slices.Sorted(maps.Keys(s.Devices)) {
		if err := validate.IsDeviceName(name); err != nil {
			checked.Refuse("devices", "%q cannot name a device: %v", name, err)
		}
		client.needForDevice(checked, s.Devices[name])
	}
}

// ApplyTo gives a copy of an object with the settings applied, less what LXD takes only at creation.
// The copy's Config is its own, and is never nil.
func (s *Settings) ApplyTo(class *Class, live *Object) *Object {
	want := *live
	if s.Description != nil {
		want.Description = *s.Description
	}
	want.Config = s.applyConfig(class, live)
	want.Content = s.applyTo(live.Content)
	if s.Devices != nil {
		want.Devices = s.applyDevices(class, live.Devices)
	}
	return &want
}

// isExclusive reports whether what is not declared is removed.
func (s *Settings) isExclusive(class *Class) bool {
	if s.Exclusive != nil {
		return *s.Exclusive
	}
	return class.exclusive
}

func (s *Settings) applyConfig(class *Class, live *Object) map[string]string {
	kept := live.Config
	if s.Config != nil && s.isExclusive(class) {
		kept = Without(live.Config, func(key string) bool { return !s.alwaysKeeps(class, live, key) })
	}
	config := s.Config.ApplyTo(kept)
	for key, declared := range s.Config {
		if satisfies(class, live, key, declared) {
			SetKey(config, key, live.Config[key])
		}
	}
	return config
}

// alwaysKeeps reports whether a key stays though it is not declared.
func (s *Settings) alwaysKeeps(class *Class, live *Object, key string) bool {
	return IsRecord(key) || strings.HasPrefix(key, "security.protection.") || s.leavesToLXD(class, live, key)
}

func (s *Settings) applyDevices(class *Class, live Devices) Devices {
	exclusive := s.isExclusive(class)
	declaresRoot := s.declaresRootDisk()
	devices := Devices{}
	for name, device := range live {
		keepRoot := IsRootDisk(device) && !declaresRoot
		dataDisk := device["type"] == "disk" && !IsRootDisk(device)
		keepData := dataDisk && s.Exclusive == nil
		if !exclusive || keepRoot || keepData {
			devices[name] = device
		}
	}
	for name, declared := range s.Devices {
		if declared == nil {
			delete(devices, name)
			continue
		}
		kept := live[name]
		changesType := declared["type"] != "" && declared["type"] != kept["type"]
		if exclusive || changesType {
			kept = nil
		}
		devices[name] = declared.ApplyTo(kept)
		if class == Instances {
			DropInitial(devices[name])
		}
	}
	return devices
}

func (s *Settings) declaresRootDisk() bool {
	for _, device := range s.Devices {
		if IsRootDisk(device) {
			return true
		}
	}
	return false
}

// RemovesDevice reports whether any device is declared null.
func (s *Settings) RemovesDevice() bool {
	for _, device := range s.Devices {
		if device == nil {
			return true
		}
	}
	return false
}

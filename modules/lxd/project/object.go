package project

import (
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules"
)

// The power states of an instance, as a spec's `status` spells them.
const (
	Running = "running"
	Stopped = "stopped"
	Frozen  = "frozen"
)

// The types of instance.
const (
	Container      = "container"
	VirtualMachine = "virtual-machine"
)

// Devices holds the fields of each device, by its name.
type Devices = map[string]map[string]string

// Object is any of LXD's objects: they spell the fields that they share alike, and ignore the others in a write.
type Object struct {
	Name         string            `json:"name,omitempty"`
	Description  string            `json:"description"`
	Config       map[string]string `json:"config"`
	Devices      Devices           `json:"devices,omitzero"`
	Profiles     []string          `json:"profiles,omitzero"`
	Type         string            `json:"type,omitempty"`
	Driver       string            `json:"driver,omitempty"`
	ContentType  string            `json:"content_type,omitempty"`
	Architecture string            `json:"architecture,omitempty"`
	Ephemeral    bool              `json:"ephemeral,omitzero"`
	Stateful     bool              `json:"stateful,omitzero"`
	Managed      bool              `json:"managed,omitzero"`
	Status       string            `json:"status,omitempty"`
	Location     string            `json:"location,omitempty"`
	Locations    []string          `json:"locations,omitempty"`
	UsedBy       []string          `json:"used_by,omitempty"`
	LastUsed     string            `json:"last_used_at,omitempty"`
	// ExpiresAt is when the server deletes a snapshot.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	Content
	// ListenAddress is the name of a forward or a load balancer.
	ListenAddress string `json:"listen_address,omitempty"`
	// Protocol and Builtin are an image registry's, and S3URL is a bucket's.
	Protocol string `json:"protocol,omitempty"`
	Builtin  bool   `json:"builtin,omitzero"`
	S3URL    string `json:"s3_url,omitempty"`
	// ServerName and Groups are those of a cluster's member.
	ServerName string   `json:"server_name,omitempty"`
	Groups     []string `json:"groups,omitempty"`
	// ExpandedConfig and ExpandedDevices are an instance's, together with those of its profiles.
	ExpandedConfig  map[string]string `json:"expanded_config,omitempty"`
	ExpandedDevices Devices           `json:"expanded_devices,omitempty"`

	// These say what pending work is still to do to the object, and are set only in an effect.
	// A rename counts as a move.
	ToBeCreated bool `json:"trueup_new,omitzero"`
	ToBeMoved   bool `json:"trueup_elsewhere,omitzero"`
	ToBeStarted bool `json:"trueup_starts,omitzero"`

	// namesake is a volume of the same name on another member of the cluster.
	namesake *Object
}

// Expanded gives an instance's keys and devices together with those of its profiles.
func (o *Object) Expanded() *Object {
	return &Object{Config: o.ExpandedConfig, Devices: o.ExpandedDevices}
}

// PowerState is an instance's status as a spec spells it. It is usually Running, Stopped or Frozen.
func (o *Object) PowerState() string {
	if o.Status == "Ready" {
		return Running
	}
	return strings.ToLower(o.Status)
}

// Member is the member of a cluster that holds the object, if one does.
func (o *Object) Member() string {
	if o.Location == "none" {
		return ""
	}
	return o.Location
}

// RootPool is the pool of the root disk among the object's devices, if there is one.
func (o *Object) RootPool() string {
	for _, device := range o.Devices {
		if IsRootDisk(device) {
			return device["pool"]
		}
	}
	return ""
}

// Effect tells the plans that follow how this one would leave the object with a key.
func (o *Object) Effect(key string) modules.Effect {
	return modules.Effect{Key: key, Value: modules.JSON(o)}
}

// Gone is the effect of removing the object with a key.
func Gone(key string) modules.Effect { return modules.Effect{Key: key, Gone: true} }

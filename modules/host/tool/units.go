package tool

// UnitSpace starts the key of a systemd unit. Its effect, if it has one, holds a ShippedUnit.
const UnitSpace = "service:"

// ShippedUnit is a unit as the install of its package leaves it.
type ShippedUnit struct {
	// SHA256 is that of the unit's file, which systemd will have read.
	SHA256  string `json:"sha256"`
	Enabled bool   `json:"enabled,omitzero"`
	Running bool   `json:"running,omitzero"`
	// Unsure is set if Running is only a prediction, since a program may fail to start.
	Unsure bool `json:"unsure,omitzero"`
}

// UnitFolders gives, for each setting that names folders of a unit's own, the folder that those are in.
var UnitFolders = map[string]string{
	"RuntimeDirectory": "/run",
	"StateDirectory":   "/var/lib",
	"LogsDirectory":    "/var/log",
	"CacheDirectory":   "/var/cache",
}

// FirewallChecked is provided by each firewall resource, and sshd's units come after it.
// So sshd is never restarted on a port that the firewall's check has found closed.
const FirewallChecked = "firewall-order:the check that ssh stays open"

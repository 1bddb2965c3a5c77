package fstab

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"unicode"

	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// Tag takes apart a source such as UUID=… or LABEL="…".
func Tag(source string) (name, value string, ok bool) {
	name, value, _ = strings.Cut(source, "=")
	switch name {
	case "UUID", "LABEL", "PARTUUID", "PARTLABEL", "ID":
		return name, strings.Trim(value, `"'`), true
	}
	return "", "", false
}

// DeviceKey is provided by what makes the device that a source names, or the file system on it.
// Both paths of a logical volume, /dev/GROUP/NAME and that in /dev/mapper, have the same.
func DeviceKey(source string) string {
	if name, value, isTag := Tag(source); isTag {
		return "device:" + name + "=" + value
	}
	parts := strings.Split(source, "/")
	mayBeVolume := len(parts) == 4 && parts[1] == "dev" && parts[2] != "mapper"
	if mayBeVolume {
		source = "/dev/mapper/" + strings.ReplaceAll(parts[2], "-", "--") + "-" + strings.ReplaceAll(parts[3], "-", "--")
	}
	return "device:at " + source
}

// Devices finds what the sources of entries stand for, for one call of a kind. It is safe for concurrent use.
type Devices struct {
	system *tool.System
	// probe gives the device of each NAME=VALUE.
	probe func() (map[string]string, error)
}

// OpenDevices starts to look at the devices as they are now.
func OpenDevices(ctx context.Context, system *tool.System) *Devices {
	return &Devices{
		system: system,
		probe:  sync.OnceValues(func() (map[string]string, error) { return probe(ctx, system) }),
	}
}

// Resolve gives the real path of a source that is a path or a tag. It is empty if there is no such thing.
// A tag is looked up in udev's links, and only if it is not there by blkid.
func (d *Devices) Resolve(source string) (string, error) {
	name, value, isTag := Tag(source)
	if !isTag {
		return d.realPath(source)
	}
	device, err := d.realPath("/dev/disk/by-" + strings.ToLower(name) + "/" + udevName(value))
	if device != "" || err != nil {
		return device, err
	}
	tagged, err := d.probe()
	if err != nil {
		return "", err
	}
	return d.realPath(tagged[name+"="+value])
}

func (d *Devices) realPath(path string) (string, error) {
	if !filepath.IsAbs(path) {
		return "", nil
	}
	real, err := filepath.EvalSymlinks(d.system.Path(path))
	return strings.TrimPrefix(real, d.system.Root), tool.IgnoreNotExist(err)
}

// udevName spells a label as udev does in the name of a link.
func udevName(value string) string {
	var name strings.Builder
	for _, r := range value {
		if r > unicode.MaxASCII || unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("#+-.:=@_", r) {
			name.WriteRune(r)
		} else {
			fmt.Fprintf(&name, `\x%02x`, r)
		}
	}
	return name.String()
}

var backslashed = tool.Pattern(`\\(.)`)

// probe asks blkid, without its cache, which a plan must not write.
func probe(ctx context.Context, system *tool.System) (map[string]string, error) {
	const foundNothing = 2
	result, err := system.Try(ctx, proc.Command{Argv: []string{"blkid", "-c", "/dev/null", "-d", "-o", "export"}})
	switch {
	case tool.IsMissing(err):
		return nil, nil
	case err != nil:
		return nil, err
	case result.ExitCode != 0 && result.ExitCode != foundNothing:
		return nil, tool.Refused("blkid", result)
	}
	tagged := map[string]string{}
	found := ParseBlkid(string(result.Stdout))
	for _, device := range lists.SortedKeys(found) {
		for name, value := range found[device] {
			tagged[name+"="+value] = device
		}
	}
	return tagged, nil
}

// ParseBlkid gives the tags of each device in the output of `blkid -o export`.
func ParseBlkid(output string) map[string]map[string]string {
	devices := map[string]map[string]string{}
	tags := map[string]string{}
	for line := range strings.Lines(output) {
		pair := backslashed().ReplaceAllString(strings.TrimSuffix(line, "\n"), "$1")
		name, value, isPair := strings.Cut(pair, "=")
		if name == "DEVNAME" {
			tags = map[string]string{}
			devices[value] = tags
		} else if isPair {
			tags[name] = value
		}
	}
	return devices
}

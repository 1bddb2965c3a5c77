package firewall

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

// zoneFile is what matters here of one of firewalld's zones or services.
type zoneFile struct {
	Target string `xml:"target,attr"`
	Ports  []struct {
		Port     string `xml:"port,attr"`
		Protocol string `xml:"protocol,attr"`
	} `xml:"port"`
	Services []struct {
		Name string `xml:"name,attr"`
	} `xml:"service"`
}

// readDefaultZone gives the ports and services that the zone opens, and last its target. What its rich rules or
// another zone may open is not counted on.
func readDefaultZone(ctx context.Context, view *tool.View) ([]rule, error) {
	config, err := view.Text(ctx, "/etc/firewalld/firewalld.conf")
	if err != nil {
		return nil, err
	}
	zone, err := readZoneFile(ctx, view, "zones/"+cmp.Or(variable(config, "DefaultZone"), "public"))
	if err != nil {
		return nil, err
	}
	for _, named := range zone.Services {
		service, err := readZoneFile(ctx, view, "services/"+named.Name)
		if err != nil {
			return nil, err
		}
		zone.Ports = append(zone.Ports, service.Ports...)
	}
	var rules []rule
	for _, open := range zone.Ports {
		ports, err := parsePorts(open.Port)
		if err == nil {
			rules = append(rules, rule{direction: incoming, protocol: open.Protocol, ports: ports, action: allow})
		}
	}
	target := rule{direction: incoming, action: reject}
	if zone.Target == "ACCEPT" {
		target.action = allow
	}
	return append(rules, target), nil
}

// readZoneFile reads the administrator's file of some name, or else the package's. It is empty if there is neither.
func readZoneFile(ctx context.Context, view *tool.View, name string) (zoneFile, error) {
	var parsed zoneFile
	for _, dir := range []string{"/etc/firewalld/", "/usr/lib/firewalld/"} {
		path := dir + name + ".xml"
		text, err := view.Text(ctx, path)
		if err != nil {
			return parsed, err
		}
		if text == "" {
			continue
		}
		if err := xml.Unmarshal([]byte(text), &parsed); err != nil {
			return parsed, fmt.Errorf("%s: %w", path, err)
		}
		break
	}
	return parsed, nil
}

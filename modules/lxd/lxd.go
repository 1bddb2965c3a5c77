// Package lxd is the family of kinds for LXD and Incus servers. It holds those for a server's own settings: its configuration and
// trusted clients, and its projects, pools, networks, volumes and profiles with all that belongs to those.
//
// The packages below it hold the rest, and each imports only those before it: project is the API that all kinds use,
// then come image, instance and guest. Tests run against the server in fakelxd.
package lxd

import (
	"context"
	_ "embed"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lxd/guest"
	"github.com/trueup-dev/trueup/modules/lxd/image"
	"github.com/trueup-dev/trueup/modules/lxd/instance"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// schemaSource has the schemas of the whole family, since they share many fields.
//
//go:embed schemas.yaml
var schemaSource []byte

var schemas = &modules.Schemas{Source: schemaSource}

// objectSchemaSource has those of the classes that came with API extensions.
//
//go:embed objects.yaml
var objectSchemaSource []byte

var objectSchemas = &modules.Schemas{Source: objectSchemaSource}

// Family lists the kinds, in the order of an export.
func Family() modules.Family {
	return modules.Family{
		Name: "lxd",
		Kinds: []modules.Kind{
			serverKind(),
			trustKind(),
			clusterGroupKind.define(),
			imageRegistryKind.define(),
			projectKind.define(),
			poolKind.define(),
			aclKind.define(),
			zoneKind.define(),
			networkKind.define(),
			forwardKind.define(),
			loadBalancerKind.define(),
			peerKind.define(),
			volumeKind.define(),
			volumeSnapshotKind(),
			bucketKind.define(),
			bucketKeyKind.define(),
			profileKind.define(),
			image.Kind(schemas, instance.WhileStopped),
			instance.Kind(schemas),
			instance.SnapshotKind(schemas),
			instance.RestartKind(schemas),
			instance.RestoreKind(schemas),
			instance.BackupKind(schemas),
			guest.FileKind(schemas),
			guest.FetchKind(schemas),
			guest.CommandKind(schemas),
		},
		Connections: map[string]func() jsontext.Value{"lxd": schemas.Of("connection"), "incus": schemas.Of("connection.incus")},
		Facts:       facts,
	}
}

type serverFacts struct {
	Product   string `json:"product"`
	Version   string `json:"version"`
	Name      string `json:"name"`
	Clustered bool   `json:"clustered"`
}

// facts describes the local server, if there is one.
func facts(ctx context.Context) map[string]jsontext.Value {
	ctx, cancel := context.WithTimeoutCause(ctx, 5*time.Second, fmt.Errorf("%s did not answer", lxdconn.Spec{}.Place()))
	defer cancel()
	session := project.NewSession(modules.Env{})
	defer session.Close()
	info, err := session.Client(&modules.Resource{}, project.Location{}).Info(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return map[string]jsontext.Value{"lxd": modules.JSON(map[string]string{"error": err.Error()})}
	}
	return map[string]jsontext.Value{"lxd": modules.JSON(serverFacts{
		Product:   lxdconn.ProductOf(info).ID,
		Version:   info.Environment.ServerVersion,
		Name:      info.Environment.ServerName,
		Clustered: info.Environment.ServerClustered,
	})}
}

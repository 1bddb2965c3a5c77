package instance

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/lxd/image"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// creation is the making of an instance.
type creation struct {
	Instance *project.Object    `json:"instance"`
	Source   api.InstanceSource `json:"source"`
	// Import is the image, if that must be brought to the server first.
	Import *image.Import `json:"import,omitzero"`
	// Original is set for a copy, and holds the settings that LXD adds to those that it is sent.
	Original *project.Object `json:"original,omitzero"`
	// Remote is set if the original is on another server.
	Remote *remoteOriginal `json:"remote,omitzero"`
	// Unset are keys that the server may fill in from an OCI image, and that are declared null.
	Unset project.Keys `json:"unset,omitempty"`
	// OldStatus is set for a rebuild, and is the status of the instance that is replaced.
	OldStatus string `json:"old_status,omitempty"`
}

// creationRequest asks for a new instance.
func creationRequest(o *project.Object, from api.InstanceSource) api.InstancesPost {
	return api.InstancesPost{
		Name:   o.Name,
		Type:   api.InstanceType(o.Type),
		Source: from,
		InstancePut: api.InstancePut{
			Architecture: o.Architecture,
			Config:       o.Config,
			Devices:      o.Devices,
			Ephemeral:    o.Ephemeral,
			Profiles:     o.Profiles,
			Description:  o.Description,
		},
	}
}

func (step *instanceStep) create(ctx context.Context, h *handle) error {
	c := step.Create
	if c.Import != nil {
		if err := c.Import.Run(ctx, h.client); err != nil {
			return err
		}
	}
	if c.OldStatus != "" {
		return step.rebuild(ctx, h)
	}
	if err := step.sendCreation(ctx, h.client, creationRequest(c.Instance, c.Source)); err != nil {
		return err
	}
	ctx, cancel := lxdconn.Steady(ctx)
	defer cancel()
	if c.Original != nil || len(c.Unset) > 0 {
		if err := c.correctSettings(ctx, h); err != nil {
			return err
		}
	}
	return h.setStatus(ctx, step.WantStatus)
}

// rebuild builds the replacement under another name first, so that the old instance goes only once the new one exists.
func (step *instanceStep) rebuild(ctx context.Context, h *handle) error {
	c := step.Create
	old := h.named(step.Name)
	old.status = c.OldStatus
	h.name = replacementName(step.Name)
	c.Instance.Config[replacesKey] = step.Name

	request := creationRequest(c.Instance, c.Source)
	request.Name = h.name
	request.Devices = withoutNICs(c.Instance.Devices) // two instances cannot hold one address, so those come later
	if err := step.sendCreation(ctx, h.client, request); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	ctx, cancel := lxdconn.Steady(ctx)
	defer cancel()
	if err := old.remove(ctx); err != nil {
		return err
	}
	if err := c.correctSettings(ctx, h); err != nil {
		return err
	}
	if err := h.rename(ctx, step.Name); err != nil {
		return err
	}
	return h.setStatus(ctx, step.WantStatus)
}

func withoutNICs(devices project.Devices) project.Devices {
	devices = maps.Clone(devices)
	maps.DeleteFunc(devices, func(_ string, device map[string]string) bool { return device["type"] == "nic" })
	return devices
}

func (step *instanceStep) sendCreation(ctx context.Context, client project.Client, request api.InstancesPost) error {
	if step.Create.Remote != nil {
		return step.Create.Remote.copyTo(ctx, client, step.Member, request)
	}
	progress.Report(ctx, "creating")
	if err := client.Do(ctx, http.MethodPost, project.OnMember(project.Instances.Collection, step.Member), request); err != nil {
		return fmt.Errorf("cannot create %s: %w", step.Name, err)
	}
	return nil
}

// correctSettings gives a copy or a replacement exactly the planned settings, which its creation could not.
func (c *creation) correctSettings(ctx context.Context, h *handle) error {
	edit := &project.Edit{From: cmp.Or(c.Original, &project.Object{}), To: c.Instance}
	return h.update(ctx, func(now *project.Object) {
		architecture := now.Architecture
		// The original of a copy may have been in the middle of something itself.
		now.Config = project.Without(now.Config, project.IsOwnRecord)
		fromImage := imageKeys(now)
		edit.Replay(now)
		if c.Original == nil {
			now.Config = c.Unset.ApplyTo(project.Keys(now.Config).ApplyTo(fromImage))
		}
		now.Architecture = architecture
		for _, device := range now.Devices {
			project.DropInitial(device)
		}
	})
}

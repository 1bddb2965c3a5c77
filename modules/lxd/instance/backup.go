package instance

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

const (
	// backupMode keeps the file private, since it holds all the secrets of its instance.
	backupMode = 0o600
	// backupExpiry is when a server removes by itself a backup that a killed run has left there.
	backupExpiry = 24 * time.Hour
)

// backupSpec has either an Instance, or a Volume with its Pool.
type backupSpec struct {
	Ref
	occasion
	Volume      string           `json:"volume,omitempty"`
	Pool        string           `json:"pool,omitempty"`
	Target      string           `json:"target,omitempty"`
	Path        string           `json:"path"`
	Every       modules.Duration `json:"every,omitzero"`
	Snapshots   *bool            `json:"snapshots,omitzero"`
	Compression string           `json:"compression,omitempty"`
}

type backupStep struct {
	// File is the path without its links.
	File string `json:"file"`
	// Member is the member of a cluster that holds the volume.
	Member string `json:"member,omitempty"`
}

// BackupKind makes lxd.backup. Its file holds data, so it is never pruned.
func BackupKind(schemas *modules.Schemas) modules.Kind {
	return project.Definition[backupSpec, backupStep]{
		Info:  modules.Info{Name: "lxd.backup", Actions: []string{"restart"}},
		Check: checkBackup,
		Plan:  planBackup,
		Apply: applyBackup,
	}.Define(schemas)
}

// subject is what is backed up.
func (s *backupSpec) subject() (class *project.Class, name string) {
	if s.Volume != "" {
		return project.Volumes, s.Pool + "/" + s.Volume
	}
	return project.Instances, s.Instance
}

func checkBackup(client project.Client, spec *backupSpec) modules.Checked {
	checked := modules.Checked{Object: fileplan.Key(spec.Path)}
	switch {
	case spec.Volume != "":
		project.Volumes.CheckName(&checked, "volume", spec.Volume)
		project.Pools.CheckName(&checked, "pool", spec.Pool)
		client.Need(&checked, project.Volumes, spec.Pool+"/"+spec.Volume)
	case spec.Instance != "":
		// As with a snapshot, what it holds depends on all that is done in the instance before it.
		spec.NeedInstance(client, &checked)
		checked.Barrier = spec.InstanceKey(client)
		checked.Affects = &modules.Extent{Complete: true}
	default:
		checked.Refuse("", "say what is backed up, with `instance`, or with `volume` and `pool`")
	}
	return checked
}

// planBackup asks the server nothing unless a backup is due, so the file outlives what it was made from.
func planBackup(ctx context.Context, client project.Client, spec *backupSpec, step *backupStep) (modules.Plan, error) {
	place, err := spec.locate(client)
	if err != nil {
		return modules.Plan{}, err
	}
	_, name := spec.subject()
	plan := modules.Plan{Action: modules.Create, Changes: []modules.Change{modules.Added("backup", name)}}
	if place.Node != nil {
		isOld := spec.Every > 0 && time.Since(time.Unix(0, place.Node.Modified)) >= time.Duration(spec.Every)
		if !isOld && !spec.isDue(client) {
			return modules.Plan{}, nil
		}
		plan.Action = modules.Run
		plan.Reason = "it takes the place of the file that is there, once it is whole"
	}
	if err := requireWritable(place); err != nil {
		return modules.Plan{}, err
	}
	if err := spec.requireSubject(ctx, client, step); err != nil {
		return modules.Plan{}, err
	}
	step.File = place.Path
	written := hostfs.UnknownFile()
	written.Mode = backupMode
	plan.Effects = []modules.Effect{{Key: fileplan.Key(place.Path), Value: modules.JSON(written)}}
	return plan, nil
}

func (s *backupSpec) locate(client project.Client) (*hostfs.Place, error) {
	place, err := client.Host().Locate("path", s.Path, true, false)
	switch {
	case err != nil:
		return nil, err
	case len(place.Missing) > 0:
		dir := place.Missing[len(place.Missing)-1]
		return nil, modules.Lacks("path", fileplan.Key(dir), "the directory "+dir)
	case place.Node != nil && place.Node.Type != hostfs.File:
		return nil, modules.Fail("path", "%s is a %s; name the file that the backup is to be", s.Path, place.Node.Type)
	}
	return place, nil
}

func requireWritable(place *hostfs.Place) error {
	err := errors.Join(place.CheckWritable(), hostfs.CanWriteIn(filepath.Dir(place.Path), place.Parent))
	if err != nil {
		return modules.Fail("path", "%v", err)
	}
	return nil
}

func (s *backupSpec) requireSubject(ctx context.Context, client project.Client, step *backupStep) error {
	class, name := s.subject()
	if class == project.Instances {
		_, err := s.Require(ctx, client)
		return err
	}
	if _, err := client.Require(ctx, "volume", class, name); err != nil {
		return err
	}
	volume, err := client.FindVolume(ctx, name, s.Target)
	step.Member = s.Target
	if volume != nil { // it may still have to be created
		step.Member = volume.Member()
	}
	return err
}

// serverBackup is a backup while the server holds it.
type serverBackup struct {
	client project.Client
	// collection lists it, below /1.0.
	collection string
	name       string
	member     string
}

func (b serverBackup) path(suffix string) string {
	return project.OnMember(b.collection+"/"+b.name+suffix, b.member)
}

// applyBackup gives the backup on the server the same name in each run, so that it removes what a killed one has left.
func applyBackup(ctx context.Context, client project.Client, spec *backupSpec, step *backupStep) (modules.Outputs, error) {
	class, name := spec.subject()
	host, _ := os.Hostname() // it only tells hosts apart that back up to the same path
	backup := serverBackup{
		client:     client,
		collection: class.Path(name) + "/backups",
		name:       fmt.Sprintf("trueup-%.8x", sha256.Sum256([]byte(host+":"+step.File))),
		member:     step.Member,
	}
	if err := backup.removeLeftover(ctx, class, name); err != nil {
		return nil, modules.Untouched(err)
	}
	// The file gets its name last, so that a run which is killed before the server is clean is done again.
	err := durable.Write(step.File, backupMode, func(file io.Writer) error {
		steady, cancel := lxdconn.Steady(ctx) // a server cannot be told to stop packing
		defer cancel()
		err := backup.create(steady, spec)
		if err == nil {
			err = backup.download(ctx, file)
		}
		return errors.Join(err, backup.remove(ctx))
	})
	if err != nil {
		return nil, fmt.Errorf("cannot back up %s: %w", name, err)
	}
	return nil, nil
}

func (b serverBackup) removeLeftover(ctx context.Context, class *project.Class, name string) error {
	_, err := b.client.Get(ctx, b.path(""), &struct{}{})
	if lxdconn.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := b.client.FinishOperations(ctx, class, name); err != nil {
		return err
	}
	return b.remove(ctx)
}

func (b serverBackup) create(ctx context.Context, spec *backupSpec) error {
	progress.Report(ctx, "packing")
	withoutSnapshots := spec.Snapshots != nil && !*spec.Snapshots
	return b.client.Do(ctx, http.MethodPost, project.OnMember(b.collection, b.member), map[string]any{
		"name":                  b.name,
		"expires_at":            time.Now().Add(backupExpiry),
		"compression_algorithm": spec.Compression,
		"instance_only":         withoutSnapshots,
		"volume_only":           withoutSnapshots,
	})
}

func (b serverBackup) download(ctx context.Context, file io.Writer) error {
	server, err := b.client.Open(ctx)
	if err != nil {
		return err
	}
	response, err := server.Stream(ctx, http.MethodGet, b.path("/export"), "", nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = progress.Copy(ctx, file, response.Body, "downloading", response.ContentLength)
	return err
}

// remove deletes the backup from the server, if it is there, even after an interrupt or a timeout.
func (b serverBackup) remove(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rollBackLimit)
	defer cancel()
	err := b.client.Do(ctx, http.MethodDelete, b.path(""), nil)
	if err == nil || lxdconn.IsNotFound(err) {
		return nil
	}
	return fmt.Errorf("the server keeps its copy %s until the next backup, or for a day: %w", b.name, err)
}
